//! For each edge: what crosses it, what it costs, and what it should be.

mod advice;
pub(crate) mod evidence;
mod groups;
mod json;
mod observed;
mod paths;
mod pricing;
pub(crate) mod reads;
pub(crate) mod roles;

use std::cmp::Reverse;
use std::sync::Arc;

pub use advice::{Balance, Stance};
pub use evidence::Evidence;
pub use groups::{Bond, Group};
pub use observed::{Conduct, Doubt, Handover, Observations, Sighting, Usage};
pub use pricing::{Price, Saving};
pub use roles::Protection;

use self::observed::{OBSERVED, Witness};
use self::pricing::Pricer;
use self::roles::Roles;
use crate::analysis::redundant;
use crate::draft::Draft;
use crate::findings::Finding;
use crate::graph::Graph;
use crate::imported::{Family, Gap, Kinds};
use crate::language::schema::Field;
use crate::plan::{Plan, Request};
use crate::plumbing::table::Map;
use crate::plumbing::units::{self, Time};
use crate::settings::Profile;
use crate::source::Line;
use crate::structure::nodes::{EdgeId, NodeId, Nodes};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// With no selector and no exclusion, every node is audited, effects too.
    pub request: Request,
    /// The share of runs in which each node does not pass.
    pub failure_rates: Map<NodeId, f64>,
    /// By dependency and dependent.
    pub proofs: Map<(NodeId, NodeId), Proof>,
    /// The most edges that get a simulation of their own. Nothing lets the size of the graph decide.
    pub limit: Option<usize>,
    pub observations: Observations,
}

/// What came of running a node without a parent's outputs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Proof {
    /// It gave the same result.
    Unused,
    /// It failed or gave another result, which it does not with them.
    Used(String),
    Untested(String),
}

impl Proof {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Unused => "unused",
            Self::Used(_) => "used",
            Self::Untested(_) => "untested",
        }
    }

    pub fn detail(&self) -> Option<&str> {
        if let Self::Used(detail) | Self::Untested(detail) = self { Some(detail) } else { None }
    }
}

#[derive(Clone, Debug)]
pub struct Audited {
    pub edge: EdgeId,
    pub from: NodeId,
    pub to: NodeId,
    pub evidence: Vec<Evidence>,
    /// Nothing if there was no time to simulate it.
    pub price: Option<Price>,
    /// For an edge that is or could be a gate.
    pub saving: Option<Saving>,
    /// For an unused dependency, how many members depend on it only through this edge.
    pub freed: Option<usize>,
    /// Another path joins its ends; for a correctness edge, a path of correctness edges.
    pub is_implied: bool,
    /// Nobody wrote it: only the stages of a pipeline imply it.
    pub is_by_stage: bool,
    pub stance: Stance,
    pub sighting: Sighting,
    pub proof: Option<Proof>,
    /// The file and line that it is written on.
    pub line: Option<Line>,
}

#[derive(Debug)]
pub struct Audit {
    /// Costliest first, and those without a price last.
    pub edges: Vec<Audited>,
    pub groups: Vec<Group>,
    pub unpriced_groups: usize,
    /// Files that were seen to pass between nodes which no path of correctness edges joins.
    pub hidden: Vec<Handover>,
    /// No node has a duration, so each counts as one second, and lengths are steps.
    pub counts_steps: bool,
    pub makespan: Time,
    /// The nodes that count as no time, since they have no duration while others do.
    pub untimed: Vec<NodeId>,
    pub looked_for: Vec<String>,
    pub plan: Arc<Plan>,
    roles: Roles,
    failure_rates: Map<NodeId, f64>,
    is_imported: bool,
}

/// An edge, with its dependency and its dependent.
pub(crate) type Link = (EdgeId, NodeId, NodeId);

pub(crate) fn links(nodes: &Nodes) -> impl Iterator<Item = Link> {
    nodes.all().flat_map(move |to| nodes.needs.span(to).map(move |edge| (edge, nodes.needs.items[edge], to)))
}

/// The timings under which each node that does work takes one step, if no node has a duration.
pub(crate) fn steps(nodes: &Nodes, roles: &Roles, request: &Request) -> Option<Vec<(NodeId, Time)>> {
    let step = |node| (node, if roles.of(node).is_hollow { 0 } else { units::time(1.0) });
    (request.timings.is_empty() && !nodes.any_has(Field::Estimate)).then(|| nodes.all().map(step).collect())
}

/// Small graphs are priced in full. From 10,000 nodes up, the whole audit takes a fixed number of simulations.
fn usual_limit(nodes: &Nodes) -> usize {
    const LEAST: usize = 40;
    const LARGE: usize = 10_000;
    const WORK: usize = 20_000_000;
    let by_nodes = LEAST as u64 * (LARGE as u64).pow(2) / (nodes.len() as u64).pow(2).max(1);
    (by_nodes as usize).min(WORK / (nodes.len() + nodes.needs.items.len() + 1)).max(LEAST)
}

impl Audit {
    /// `draft` is the one that the graph was made from. It adds lines, and what an importer learned.
    pub fn new(
        graph: &Graph,
        draft: Option<&Draft>,
        mut profile: Profile,
        options: Options,
    ) -> Result<Audit, Vec<Finding>> {
        let Options { mut request, failure_rates, mut proofs, limit, observations } = options;
        let nodes = &**graph.nodes();
        let roles = Roles::new(graph, draft);
        let imported = draft.and_then(|draft| draft.imported.as_deref());
        if imported.is_some_and(|imported| imported.origin.family == Family::Pipeline) {
            profile.workers.get_or_insert(u32::MAX);
        }
        let steps = steps(nodes, &roles, &request);
        let counts_steps = steps.is_some();
        request.timings = steps.unwrap_or(request.timings);
        let is_whole = request.select.is_empty() && request.exclude.is_empty();
        let plan = Arc::new(if is_whole { Plan::of_everything } else { Plan::new }(graph, profile, &request)?);

        let mut looked_for = evidence::looked_for(draft);
        if !observations.complete.is_empty() {
            looked_for.push("a file that an observed attempt used".into());
        }
        let mut witness = Witness::new(graph, &roles, &observations);
        let gathered = evidence::gather(graph, draft, &roles, std::mem::take(&mut witness.reads));
        let implied = implied(nodes, graph.order());
        let pricer = Pricer::new(&plan, &roles);
        let audit = |((edge, from, to), mut evidence): (Link, Vec<Evidence>)| {
            let proof = proofs.remove(&(from, to));
            if let Some(Proof::Used(detail)) = &proof {
                evidence.push(Evidence { kind: "proof", detail: detail.clone() });
            }
            let sighting = if evidence.iter().any(|found| found.kind == OBSERVED) {
                Sighting::Crossed
            } else {
                witness.sighting((edge, from, to), evidence.is_empty())
            };
            let stance = if evidence.is_empty() {
                let is_unused = proof == Some(Proof::Unused);
                Stance::of(nodes, &roles, (edge, from, to), !looked_for.is_empty(), is_unused, sighting)
            } else {
                Stance::Evident
            };
            let price = pricer.foregone(edge, from, to);
            let is_implied = implied[edge];
            let is_by_stage = draft.is_some_and(|draft| is_by_stage(draft, from, to));
            Audited {
                edge,
                from,
                to,
                evidence,
                price,
                saving: None,
                freed: None,
                is_implied,
                is_by_stage,
                stance,
                sighting,
                proof,
                line: None,
            }
        };
        let all = links(nodes).zip(gathered);
        let mut edges: Vec<Audited> =
            all.filter(|((.., to), _)| plan.selection.is_selected[*to as usize]).map(audit).collect();

        let limit = limit.unwrap_or_else(|| usual_limit(nodes));
        price(&mut edges, &pricer, limit);
        let (groups, unpriced_groups) = groups::find(&edges, &pricer, nodes.len(), limit.div_ceil(5));
        edges.sort_by_cached_key(|edge| {
            // At one price, suggestions come first. To remove an implied edge changes nothing, so those come last.
            let is_relaxable = edge.stance.is_relaxable();
            let delay = edge.price.map(|price| price.delay);
            (Reverse(delay), !is_relaxable, is_relaxable && edge.is_implied, edge.from, edge.to)
        });
        weigh(&mut edges, &pricer, limit.div_ceil(8));
        count_freed(&mut edges, nodes, limit);
        draft.into_iter().for_each(|draft| locate(&mut edges, draft));

        let mut is_timed = vec![false; nodes.len()];
        request.timings.iter().for_each(|timing| is_timed[timing.0 as usize] = true);
        nodes.having(Field::Estimate).for_each(|node| is_timed[node as usize] = true);
        let lacks_time = |&node: &NodeId| !is_timed[node as usize] && !roles.of(node).is_hollow;
        let untimed =
            nodes.all().filter(|&node| plan.selection.is_selected[node as usize]).filter(lacks_time).collect();
        let makespan = pricer.makespan();
        let mut hidden = witness.hidden;
        hidden.retain(|handover| plan.selection.is_selected[handover.to as usize]);
        Ok(Audit {
            edges,
            groups,
            unpriced_groups,
            hidden,
            counts_steps,
            makespan,
            untimed,
            looked_for,
            plan,
            roles,
            failure_rates,
            is_imported: imported.is_some(),
        })
    }

    pub fn nodes(&self) -> &Nodes {
        self.plan.nodes()
    }

    /// What was not understood at the ends of an edge for which no evidence was found.
    fn gaps(&self, edge: &Audited) -> impl Iterator<Item = (NodeId, &Gap)> {
        let is_bare = edge.evidence.is_empty();
        self.roles.gaps(edge.from, edge.to).filter(move |_| is_bare)
    }
}

/// By edge: see [`Audited::is_implied`].
pub(crate) fn implied(nodes: &Nodes, order: &[NodeId]) -> Vec<bool> {
    let mut implied = redundant::implied(&nodes.needs, order);
    // A profile may relax a gate, so no path through one stands in for a correctness edge.
    if nodes.terms.iter().any(|terms| terms.is_gate()) {
        let is_binding = |edge: EdgeId| nodes.terms(edge).is_correctness();
        let binding = redundant::implied(&nodes.keeping(is_binding).needs, order);
        (0..implied.len()).filter(|&edge| is_binding(edge)).zip(binding).for_each(|(edge, is)| implied[edge] = is);
    }
    implied
}

fn is_by_stage(draft: &Draft, from: NodeId, to: NodeId) -> bool {
    let Some(imported) = &draft.imported else { return false };
    draft.nodes.edge(from, to).is_some_and(|edge| imported.kinds[edge] == Kinds::STAGE)
}

/// Simulates the most promising of the edges that have no price yet.
fn price(edges: &mut [Audited], pricer: &Pricer, limit: usize) {
    let mut open: Vec<&mut Audited> = edges.iter_mut().filter(|edge| edge.price.is_none()).collect();
    if open.len() > limit {
        open.sort_by_cached_key(|edge| pricer.promise(edge.edge, edge.from, edge.to));
        open.truncate(limit);
    }
    let prices = pricer.each(&open, |edge| pricer.simulated(&[edge.edge], [edge.from, edge.to]));
    open.into_iter().zip(prices).for_each(|(edge, price)| edge.price = Some(price));
}

/// Works out what the first few gates save.
fn weigh(edges: &mut [Audited], pricer: &Pricer, limit: usize) {
    let is_wanted = |edge: &&mut Audited| edge.stance.is_possible_gate() && edge.price.is_some() && !edge.is_implied;
    let gates: Vec<&mut Audited> = edges.iter_mut().filter(is_wanted).take(limit).collect();
    let savings = pricer.each(&gates, |edge| pricer.saving(edge.from, &[edge.edge]));
    gates.into_iter().zip(savings).for_each(|(edge, saving)| edge.saving = Some(saving));
}

/// Works out [`Audited::freed`] for the first few unused dependencies. Each takes two walks of the graph.
fn count_freed(edges: &mut [Audited], nodes: &Nodes, limit: usize) {
    let dependents = nodes.dependents();
    for edge in edges.iter_mut().filter(|edge| edge.stance == Stance::Unused).take(limit) {
        let direct = dependents.row(edge.from).iter().copied();
        let with = dependents.reachable(direct.clone());
        let without = dependents.reachable(direct.filter(|&node| node != edge.to));
        edge.freed = Some(with.iter().zip(without).filter(|&(&was, is)| was && !is).count());
    }
}

fn locate(edges: &mut [Audited], draft: &Draft) {
    let place = |edge: &Audited| draft.nodes.edge(edge.from, edge.to).map_or(0, |edge| draft.edge_places[edge]);
    let lines = draft.sources.lines(&edges.iter().map(place).collect::<Vec<_>>());
    edges.iter_mut().zip(lines).for_each(|(edge, line)| edge.line = line);
}
