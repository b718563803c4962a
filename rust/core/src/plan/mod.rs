//! A graph under one profile and one selection: pure data, known before anything runs.

mod policy;
mod priority;
mod shards;
mod what_if;

pub use policy::{Policies, Policy, PoolId};
pub use priority::Wait;

use crate::findings::{self, Code, Finding, Problem, Severity, quote, quote_all};
use crate::graph::Graph;
use crate::language::schema::Field;
use crate::plumbing::hash::{self, Digest};
use crate::plumbing::jcs::{self, Sink};
use crate::plumbing::table::Map;
use crate::plumbing::units::{self, Amount, Time};
use crate::settings::{Profile, Settings};
use crate::source::{Place, Sources};
use crate::structure::nodes::{NodeId, Nodes};
use crate::structure::select::{self, Selection};

/// What a caller asks of a graph, beyond the profile.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub select: Vec<String>,
    pub exclude: Vec<String>,
    /// For the one selected command, or for each selected task.
    pub arguments: Vec<String>,
    /// Durations that stand in for `estimate`.
    pub timings: Vec<(NodeId, Time)>,
    /// The number of workers, if the profile gives none.
    pub cpus: u32,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub graph: Graph,
    pub profile: Profile,
    pub workers: u32,
    pub selection: Selection,
    /// The selected nodes, in the order in which ready ones start.
    pub ranking: Vec<NodeId>,
    pub policies: Policies,
    /// The commands that get extra arguments, sorted, and those.
    pub arguments: Arguments,
    /// What the funded nodes' first attempts cost.
    pub reserved: Amount,
    pub warnings: Vec<Finding>,
    /// It lacks edges, or holds effects that nobody named, so it is only for the simulator.
    pub is_what_if: bool,
    /// By node. Empty if none has one.
    estimates: Vec<Time>,
    /// Each node that was passed over, with what was left of the budget at its turn.
    unfunded: Map<NodeId, Amount>,
}

impl Plan {
    pub fn new(graph: &Graph, profile: Profile, request: &Request) -> Result<Plan, Vec<Finding>> {
        let selection = select::select(graph.nodes(), &request.select, &request.exclude);
        Self::of(graph, profile, request, selection.map_err(settle)?)
    }

    /// A plan that selects no node, as when a change affects none.
    pub fn of_nothing(graph: &Graph, profile: Profile, request: &Request) -> Result<Plan, Vec<Finding>> {
        let selection = Selection { targets: Vec::new(), is_selected: vec![false; graph.nodes().len()] };
        Self::of(graph, profile, request, selection)
    }

    fn of(graph: &Graph, profile: Profile, request: &Request, selection: Selection) -> Result<Plan, Vec<Finding>> {
        let nodes = graph.nodes();
        let order: Vec<NodeId> =
            graph.order().iter().copied().filter(|&node| selection.is_selected[node as usize]).collect();
        let mut problems: Vec<Problem> = profile.contradiction().into_iter().collect();
        let arguments = recipients(nodes, &selection, request).map_err(|problem| problems.push(*problem));
        let mut plan = Plan {
            graph: graph.clone(),
            workers: profile.workers.unwrap_or(request.cpus).max(1),
            selection,
            ranking: Vec::new(),
            policies: Policies::new(nodes, &profile),
            profile,
            arguments: arguments.unwrap_or_default(),
            reserved: 0,
            warnings: Vec::new(),
            is_what_if: false,
            estimates: estimates(nodes, &request.timings),
            unfunded: Map::default(),
        };
        plan.fund(&order);
        // A node that is not paid for never starts, so a small host need not have room for it.
        problems.extend(plan.policies.check(
            nodes,
            &plan.profile,
            order.iter().copied().filter(|&node| plan.is_funded(node)),
        ));
        if problems.iter().any(|problem| problem.severity == Severity::Error) {
            return Err(settle(problems));
        }
        Ok(Plan { ranking: plan.rank(order), warnings: settle(problems), ..plan })
    }

    #[inline]
    pub fn nodes(&self) -> &Nodes {
        self.graph.nodes()
    }

    /// How long an attempt is expected to take. Zero if nobody has said.
    #[inline]
    pub fn estimate(&self, node: NodeId) -> Time {
        self.estimates.get(node as usize).copied().unwrap_or(0)
    }

    pub fn has_estimates(&self) -> bool {
        !self.estimates.is_empty()
    }

    fn fund(&mut self, order: &[NodeId]) {
        let Some(budget) = self.profile.budget else {
            if !self.policies.numbers.is_empty() {
                self.reserved = order.iter().map(|&node| self.policies.of(node).cost).sum();
            }
            return;
        };
        for &node in order {
            let cost = self.policies.of(node).cost;
            let left = budget - self.reserved;
            if cost > left || budget == 0 && self.nodes().edges(node).any(|edge| edge.1.is_gate()) {
                self.unfunded.insert(node, left);
            } else {
                self.reserved += cost;
            }
        }
    }

    #[inline]
    pub fn is_funded(&self, node: NodeId) -> bool {
        self.unfunded.is_empty() || !self.unfunded.contains_key(&node)
    }

    /// Why a node is not paid for, if it is not.
    pub fn why_unfunded(&self, node: NodeId) -> Option<String> {
        let text = |amount| jcs::number_text(units::quantity(amount));
        let left = *self.unfunded.get(&node)?;
        let cost = self.policies.of(node).cost;
        let budget = self.profile.budget?;
        Some(match (cost, budget) {
            (0, _) => "it stands behind a cost gate, and the budget is 0".into(),
            _ if left == budget => format!("it costs {}, and the budget is {}", text(cost), text(budget)),
            _ => format!("it costs {}, and {} is left of the budget of {}", text(cost), text(left), text(budget)),
        })
    }

    /// The hash of the graph's fingerprint, of what the profile decides, and of the selection in
    /// priority order. The profile's name is no part of it.
    pub fn fingerprint(&self) -> Digest {
        let nodes = self.nodes();
        let amount = |amount, out: &mut Vec<u8>| jcs::number(units::quantity(amount), out);
        let mut json = b"{\"arguments\":".to_vec();
        let arguments = self.arguments.iter().flat_map(|(recipients, arguments)| {
            recipients.iter().map(|&node| nodes.ids.get(node)).chain(arguments.iter().map(String::as_str))
        });
        jcs::sequence(b"[]", arguments, &mut json, jcs::string);
        json.put(b",\"budget\":");
        match self.profile.budget {
            Some(budget) => amount(budget, &mut json),
            None => json.put(b"null"),
        }
        let graph = hash::hex_text(&self.graph.fingerprint());
        json.put(format!(r#","gates":"{}","graph":"{graph}","nodes":"#, self.profile.gates.name()).as_bytes());
        jcs::sequence(b"[]", self.ranking.iter().enumerate(), &mut json, |(step, &node), out| {
            nodes.ids.prefetch_ahead(&self.ranking, step);
            jcs::string(nodes.ids.get(node), out)
        });
        json.put(b",\"pools\":");
        jcs::sequence(b"{}", self.policies.used_pools(&self.profile), &mut json, |(name, capacity), out| {
            jcs::string(name, out);
            out.put(b":");
            amount(*capacity, out);
        });
        json.put(format!(r#","workers":{}}}"#, self.workers).as_bytes());
        hash::hash(&json)
    }
}

fn settle(problems: Vec<Problem>) -> Vec<Finding> {
    findings::settle(problems, &Sources::default())
}

/// What is wrong with each profile, whatever is selected.
pub fn check_profiles(nodes: &Nodes, settings: &Settings) -> Vec<Finding> {
    let check = |(profile, &place): (&Profile, &Place)| {
        let unused =
            (!profile.pools.is_empty()).then(|| Policies::new(nodes, profile).check(nodes, profile, [].into_iter()));
        profile.contradiction().into_iter().chain(unused.into_iter().flatten()).map(move |problem| problem.at(place))
    };
    findings::settle(
        settings.profiles.iter().zip(&settings.profile_places).flat_map(check).collect(),
        &settings.sources,
    )
}

fn estimates(nodes: &Nodes, timings: &[(NodeId, Time)]) -> Vec<Time> {
    if timings.is_empty() && !nodes.any_has(Field::Estimate) {
        return Vec::new();
    }
    let mut estimates: Vec<Time> =
        nodes.all().map(|node| nodes.definition(node).number(Field::Estimate).map_or(0, units::time)).collect();
    timings.iter().for_each(|&(node, time)| estimates[node as usize] = time);
    estimates
}

type Arguments = Option<(Vec<NodeId>, Vec<String>)>;

/// The commands that the request's arguments go to.
fn recipients(nodes: &Nodes, selection: &Selection, request: &Request) -> Result<Arguments, Box<Problem>> {
    if request.arguments.is_empty() {
        return Ok(None);
    }
    // What only goes with a task was not asked for.
    let mut asked = select::listing(nodes, &request.select).unwrap_or_default();
    asked.retain(|node| selection.targets.binary_search(node).is_ok());
    let is_task = |&node: &NodeId| nodes.definition(node).has(Field::Member) && nodes.definition(node).has(Field::Run);
    let (message, help) = match asked[..] {
        _ if request.arguments.iter().any(|argument| argument.contains('\0')) => {
            ("an argument holds a NUL character, which no process can be given".into(), "remove it")
        }
        [node] if nodes.definition(node).has(Field::Run) => return Ok(Some((asked, request.arguments.clone()))),
        [_, ..] if asked.iter().all(is_task) => return Ok(Some((asked, request.arguments.clone()))),
        [node] => (
            format!("{} is not a command, so it takes no arguments", quote(nodes.id(node))),
            "select a node that has `run`, or use `--param`",
        ),
        ref targets => (
            format!(
                "arguments after `--` go to one command, and {} are selected: {}",
                targets.len(),
                quote_all(targets.iter().map(|&node| nodes.id(node)))
            ),
            "select just the node that they are for",
        ),
    };
    Err(Box::new(Problem::new(Code::InvalidSelector, message).help(help)))
}
