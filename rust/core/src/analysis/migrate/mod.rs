//! Load edges, rewritten as resources in the graph and pools in one host's profile.

mod edges;
mod pools;

use std::sync::Arc;

pub use edges::{Kept, MOST_PAIRS};
pub use pools::Pool;

use crate::analysis::audit::roles::Roles;
use crate::analysis::audit::{self, Evidence, evidence};
use crate::draft::Draft;
use crate::findings::{self, Code, Finding, Problem, Severity};
use crate::graph::Graph;
use crate::identity::canonical::{Document, View};
use crate::imported::Family;
use crate::language::data::Data;
use crate::language::definition;
use crate::language::schema::Field;
use crate::plan::{Plan, Request};
use crate::plumbing::table::{Map, Rows};
use crate::plumbing::units::{self, Time};
use crate::resolve::Options;
use crate::scheduler::Scheduler;
use crate::settings::Profile;
use crate::simulate::{Scenario, simulate};
use crate::source::{Format, Line, Sources};
use crate::structure::nodes::{NodeId, Nodes};

/// One edit to the graph's file.
#[derive(Clone, Debug)]
pub enum Change {
    Remove {
        from: NodeId,
        to: NodeId,
    },
    /// With `replaces`, the file has the edge already, with another intent.
    Keep {
        edge: Kept,
        replaces: bool,
        evidence: Vec<Evidence>,
    },
    Demand {
        node: NodeId,
        pool: usize,
        amount: u32,
    },
}

/// Each pair of figures is for the old graph, then the new.
#[derive(Debug)]
pub struct Migration {
    /// In the order of the file.
    pub changes: Vec<(Change, Option<Line>)>,
    pub pools: Vec<Pool>,
    /// The graph with every change made.
    pub graph: Graph,
    /// The rationed host's, with the new pools.
    pub profile: Profile,
    pub workers: u32,
    /// No node has a duration, so each counts as one second, and lengths are steps.
    pub counts_steps: bool,
    pub rationed: [Time; 2],
    /// With unlimited workers and no pools.
    pub large: [Time; 2],
    /// The most members that run at once on the rationed host: of each pool, and last of all together.
    pub peaks: Vec<[u32; 2]>,
}

impl Migration {
    /// `profile` is that of the host which the load edges were written for.
    pub fn new(draft: &Draft, profile: Profile, mut request: Request) -> Result<Migration, Vec<Finding>> {
        let draft = draft.for_order().unwrap_or(draft);
        let errors = || draft.findings.iter().filter(|found| found.severity == Severity::Error);
        let other_errors = || Vec::from_iter(errors().filter(|found| found.code != Code::LoadEdge).cloned());
        // A path through a load edge is no correctness path, so these may be the load edges' doing.
        let may_go =
            |found: &Finding| matches!(found.code, Code::LoadEdge | Code::MissingEdge | Code::UnresolvedReference);
        if !errors().all(may_go) || !draft.is_acyclic() {
            return Err(other_errors());
        }
        let refuse = |problem: Box<Problem>| findings::settle(vec![*problem], &Sources::default());
        let old = Graph::new(draft.nodes.clone(), draft.order.clone());
        let nodes = &*draft.nodes;
        let roles = Roles::new(&old, Some(draft));
        let steps = audit::steps(nodes, &roles, &request);
        let counts_steps = steps.is_some();
        request.timings = steps.unwrap_or(request.timings);
        // What a budget leaves out today may run tomorrow.
        let run = |graph: &Graph, profile: &Profile| -> Result<Scheduler, Vec<Finding>> {
            let plan = Plan::of_everything(graph, Profile { budget: None, ..profile.clone() }, &request)?;
            Ok(simulate(&Arc::new(plan), &Scenario::default()))
        };

        let rivals = edges::rivals(nodes, &roles).map_err(refuse)?;
        let kept = edges::to_keep(&old, draft, &roles, &rivals).map_err(refuse)?;
        let before = run(&old, &profile)?;
        let mut crowds = pools::crowds(&rivals, &roles);
        let is_pipeline = draft.imported.as_ref().is_some_and(|imported| imported.origin.family == Family::Pipeline);
        let (pools, graph, rationed, after, peaks) = loop {
            let mut company = pools::company(&before, &crowds);
            if is_pipeline {
                // A pipeline's groups let in one job at a time.
                company.iter_mut().for_each(|counts| counts.fill(1));
            }
            let pools = pools::size(nodes, &draft.node_places, &profile, &crowds, &company);
            let graph = validated(edges::rewired(nodes, &kept), &pools)
                .map_err(|found| Some(other_errors()).filter(|own| !own.is_empty()).unwrap_or(found))?;
            let mut rationed = profile.clone();
            rationed.pools.extend(pools.iter().map(|pool| (pool.name.clone(), units::amount(pool.capacity.into()))));
            rationed.pools.sort();
            let after = run(&graph, &rationed)?;
            let mut everyone = crowds.concat();
            everyone.sort_unstable();
            let everyone = vec![everyone];
            let peaks = [&crowds, &everyone].map(|crowds| peaks(&before, &after, crowds)).concat();
            if crowds.len() <= 1 || peaks.iter().all(|[before, after]| after <= before) {
                break (pools, graph, rationed, after, peaks);
            }
            // Each pool holds, but together they would load the host more than it was.
            crowds = everyone;
        };
        let large = Profile { workers: Some(u32::MAX), gates: profile.gates, ..Profile::default() };
        Ok(Migration {
            changes: changes(draft, &graph, kept, &pools),
            large: [run(&old, &large)?.makespan(), run(&graph, &large)?.makespan()],
            rationed: [before.makespan(), after.makespan()],
            workers: before.plan().workers,
            profile: rationed,
            pools,
            graph,
            counts_steps,
            peaks,
        })
    }

    pub fn is_no_more_loaded(&self) -> bool {
        self.peaks.iter().all(|[before, after]| after <= before)
    }
}

fn peaks(before: &Scheduler, after: &Scheduler, crowds: &[Vec<NodeId>]) -> Vec<[u32; 2]> {
    // A member of a branch that is not taken counts too: it would have run alone.
    let [before, after] = [before, after]
        .map(|run| pools::company(run, crowds).into_iter().map(|company| company.into_iter().fold(1, u32::max)));
    before.zip(after).map(Into::into).collect()
}

/// Gives the members their resources, and reads the result as any file is read.
fn validated(mut nodes: Nodes, pools: &[Pool]) -> Result<Graph, Vec<Finding>> {
    let demands: Map<NodeId, (&str, u32)> = pools
        .iter()
        .flat_map(|pool| pool.members.iter().map(|&(node, amount)| (node, (&*pool.name, amount))))
        .collect();
    let mut definitions = Rows::default();
    for node in nodes.all() {
        let definition = nodes.definition(node);
        if let Some(&(name, amount)) = demands.get(&node) {
            let tree = definition.tree(Field::Resources);
            let own = tree.iter().flat_map(|tree| tree.root().entries());
            let mut resources: Vec<_> = own.map(|(key, amount)| (key.text().into(), Data::literal(amount))).collect();
            resources.push((name.into(), Data::number(amount.into())));
            definition::pack_with(definition, Field::Resources, &Data::Map(resources), &mut definitions.items);
        } else {
            definitions.items.extend_from_slice(definition.0);
        }
        definitions.end_row();
    }
    nodes.definitions = definitions;
    let document = Document::new(&nodes, View::Full).to_vec();
    Draft::read("<migrated>", document, Some(Format::Json), &Options::default()).validate().map_err(Vec::from)
}

fn changes(draft: &Draft, graph: &Graph, kept: Vec<Kept>, pools: &[Pool]) -> Vec<(Change, Option<Line>)> {
    let old = &*draft.nodes;
    let new = graph.nodes();
    let gone = audit::links(old).filter(|&(edge, from, to)| edges::is_load(old, edge) && new.edge(from, to).is_none());
    let mut changes: Vec<_> =
        gone.map(|(edge, from, to)| (draft.edge_places[edge], Change::Remove { from, to })).collect();
    let source = Some(draft).filter(|draft| draft.imported.is_some());
    let mut found = evidence::gather(graph, source, &Roles::new(graph, source), Vec::new());
    for edge in kept {
        let written = old.edge(edge.from, edge.to).map(|edge| draft.edge_places[edge]);
        let evidence = new.edge(edge.from, edge.to).map(|edge| std::mem::take(&mut found[edge])).unwrap_or_default();
        let place = written.unwrap_or(draft.node_places[edge.to as usize]);
        changes.push((place, Change::Keep { edge, replaces: written.is_some(), evidence }));
    }
    for (pool, members) in pools.iter().map(|pool| &pool.members).enumerate() {
        let demand =
            |&(node, amount): &(NodeId, u32)| (draft.node_places[node as usize], Change::Demand { node, pool, amount });
        changes.extend(members.iter().map(demand));
    }
    changes.sort_by_key(|change| change.0);
    let lines = draft.sources.lines(&changes.iter().map(|change| change.0).collect::<Vec<_>>());
    let mut changes: Vec<_> = changes.into_iter().map(|change| change.1).zip(lines).collect();
    // Where a node is listed twice, the other entry wins, and the load edge is only in the findings.
    for finding in draft.findings.iter().filter(|finding| finding.code == Code::LoadEdge) {
        let end = |at: usize| old.find(finding.nodes.get(at)?);
        if let Some((from, to)) = end(0).zip(end(1))
            && old.edge(from, to).is_some_and(|edge| !edges::is_load(old, edge))
        {
            let line = finding.location.as_ref().map(|at| (at.file.clone(), at.line));
            changes.push((Change::Remove { from, to }, line));
        }
    }
    changes.sort_by(|first, second| first.1.cmp(&second.1));
    changes
}
