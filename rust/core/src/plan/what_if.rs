//! Plans that answer a question, and are never run.

use std::sync::Arc;

use super::{Plan, Request};
use crate::findings::Finding;
use crate::graph::Graph;
use crate::plumbing::table::Map;
use crate::plumbing::units::Time;
use crate::settings::Profile;
use crate::structure::nodes::{EdgeId, NodeId};
use crate::structure::order;
use crate::structure::select::Selection;

impl Plan {
    /// A plan of every node, effects included, whatever the graph's `default` is.
    pub fn of_everything(graph: &Graph, profile: Profile, request: &Request) -> Result<Plan, Vec<Finding>> {
        let nodes = graph.nodes();
        let selection = Selection { targets: nodes.all().collect(), is_selected: vec![true; nodes.len()] };
        Ok(Plan { is_what_if: true, ..Self::of(graph, profile, request, selection)? })
    }

    /// The plan that the same nodes would have under another profile, and with some other durations.
    pub fn under(&self, profile: Profile, cpus: u32, timings: &[(NodeId, Time)]) -> Result<Plan, Vec<Finding>> {
        let timings = (0..).zip(self.estimates.iter().copied()).chain(timings.iter().copied()).collect();
        let plan =
            Self::of(&self.graph, profile, &Request { timings, cpus, ..Request::default() }, self.selection.clone())?;
        Ok(Plan { is_what_if: true, ..plan })
    }

    /// The same plan, in which every node has this many attempts, and waits this long after the first.
    pub fn retrying(mut self, attempts: Option<u32>, delay: Option<Time>) -> Plan {
        for policy in &mut self.policies.distinct {
            (policy.attempts, policy.delay) = (attempts.unwrap_or(policy.attempts), delay.unwrap_or(policy.delay));
        }
        Plan { is_what_if: true, ..self }
    }

    /// The plan that the same nodes would have without these edges. Order, funding and priorities
    /// are worked out anew.
    pub fn without_edges(&self, edges: &[EdgeId]) -> Plan {
        let mut is_dropped = vec![false; self.nodes().needs.items.len()];
        edges.iter().for_each(|&edge| is_dropped[edge] = true);
        let nodes = self.nodes().keeping(|edge| !is_dropped[edge]);
        let order = order::topological(&nodes.needs, nodes.dependents());
        let mut plan = Plan {
            graph: Graph::new(Arc::new(nodes), Arc::new(order)),
            reserved: 0,
            is_what_if: self.is_what_if || !edges.is_empty(),
            unfunded: Map::default(),
            ..self.clone()
        };
        let selected = plan.selected_in_order();
        plan.fund(&selected);
        Plan { ranking: plan.rank(selected), ..plan }
    }
}
