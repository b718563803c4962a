//! Chains that a `[[forbid]]` or `[[layers]]` rule does not allow.
//!
//! Every edge of such a chain offends, and is a line of the baseline. Findings go to as few of the
//! edges as show every chain, so that one wrong edge is one finding.

use super::{Link, chain_problem, links};
use crate::analysis::chains::{Arrival, Trails};
use crate::draft::Draft;
use crate::findings::{Code, Problem, quote};
use crate::plumbing::parallel;
use crate::plumbing::table::{Map, Rows};
use crate::settings::{Demand, Rule};
use crate::structure::nodes::NodeId;
use crate::structure::select;

/// Nodes on each side of an edge that a finding lists, beside the chain's ends.
const LISTED: usize = 100;
const NO_LAYER: u32 = u32::MAX;

type IsExcused<'a> = &'a mut dyn FnMut(Link) -> bool;

/// `groups` are the nodes of the rule's own. Fails if a node lies in two layers.
pub fn check(
    draft: &Draft,
    rule: &Rule,
    groups: &[Vec<NodeId>],
    is_excused: IsExcused,
) -> Result<Vec<Problem>, Box<Problem>> {
    let name = quote(&rule.name);
    let help = |own: &str| rule.why.as_ref().map_or(own.into(), |why| format!("{why}; {own}"));
    let counts_dev = rule.counts_dev;
    if let Demand::Forbid { is_transitive } = rule.demand {
        let ban = Ban {
            draft,
            sources: &groups[0],
            targets: &groups[1],
            is_passable: |_| is_transitive,
            groups: &[],
            is_exempt: &[],
            counts_dev,
        };
        let help = help("remove the edge, or move what is needed to a node that is allowed");
        return Ok(ban.problems(is_excused, &format!(", against the rule {name}"), &help));
    }
    let mut layers = vec![NO_LAYER; draft.nodes.len()];
    for (layer, group) in (0..).zip(groups) {
        for &node in group {
            let earlier = std::mem::replace(&mut layers[node as usize], layer);
            if earlier != NO_LAYER {
                let id = draft.nodes.id(node);
                return Err(Box::new(
                    Problem::new(Code::InvalidValue, format!("{} lies in two layers", quote(id)))
                        .at(rule.groups[layer as usize][0].1)
                        .see(rule.groups[earlier as usize][0].1, "the other layer")
                        .about([id])
                        .help("leave it out of one with `!`, as in `[\"libs/*\", \"!libs/core\"]`"),
                ));
            }
        }
    }
    let mut problems = Vec::new();
    let mut above = Vec::new();
    for pair in groups.windows(2) {
        above.extend(&pair[0]);
        let is_passable = |node: NodeId| layers[node as usize] == NO_LAYER;
        let ban =
            Ban { draft, sources: &pair[1], targets: &above, is_passable, groups: &[], is_exempt: &[], counts_dev };
        problems.extend(ban.problems(
            is_excused,
            &format!(", which is in a higher layer of {name}"),
            &help("a layer may need only those below it: remove the edge, or move what is needed down"),
        ));
    }
    Ok(problems)
}

/// No source may need a target, directly or through nodes that are passable.
pub(super) struct Ban<'a, P> {
    pub draft: &'a Draft,
    pub sources: &'a [NodeId],
    pub targets: &'a [NodeId],
    pub is_passable: P,
    /// By node. A source may need the targets of its own group. If this is empty, each node is a group.
    pub groups: &'a [u32],
    /// By edge, whether to pass it over. It may be empty.
    pub is_exempt: &'a [bool],
    pub counts_dev: bool,
}

impl<P: Fn(NodeId) -> bool + Sync> Ban<'_, P> {
    pub fn problems(&self, is_excused: IsExcused, ending: &str, help: &str) -> Vec<Problem> {
        if self.sources.is_empty() || self.targets.is_empty() {
            return Vec::new();
        }
        let nodes = &*self.draft.nodes;
        let is_source = self.marks(self.sources);
        let is_target = self.marks(self.targets);
        // What a node needs only for its own tests does not pass on to its dependents.
        let imported = self.draft.imported.as_deref();
        let is_dev = |dependent, dependency| {
            imported.is_some_and(|imported| nodes.edge(dependency, dependent).is_some_and(|edge| imported.is_dev(edge)))
        };
        let is_exempt = |dependent, dependency| {
            !self.is_exempt.is_empty() && nodes.edge(dependency, dependent).is_some_and(|edge| self.is_exempt[edge])
        };
        let counts = |dependent: NodeId, dependency| {
            let may_be_dev = self.counts_dev && is_source[dependent as usize];
            (may_be_dev || !is_dev(dependent, dependency)) && !is_exempt(dependent, dependency)
        };
        let is_between = |node: NodeId| (self.is_passable)(node) && !is_target[node as usize];
        // A node that is both may come back to itself, which is a cycle and no violation.
        let may_return = !self.draft.is_acyclic() || !self.groups.is_empty();
        let overlaps = may_return && self.sources.iter().any(|&node| is_target[node as usize]);
        let group = |node: NodeId| self.groups.get(node as usize).copied().unwrap_or(node);
        let is_other = |first, second| overlaps && group(first) != group(second);
        let (below, above) = parallel::join(
            nodes.len(),
            || {
                let may_step = |from, to| is_between(to) && !is_source[to as usize] && counts(from, to);
                Trails::with_second(&nodes.needs, self.sources, is_other, may_step)
            },
            || {
                let may_step = |from, to| is_between(to) && !is_dev(to, from) && !is_exempt(to, from);
                Trails::with_second(nodes.dependents(), self.targets, is_other, may_step)
            },
        );
        let ends = |link: Link| -> Option<(Arrival, Arrival)> {
            let differing = |source: Arrival| {
                Some((source, above.at(link.dependency).find(|to| group(to.start) != group(source.start))?))
            };
            below.at(link.dependent).find_map(differing)
        };
        let offends = |&link: &Link| {
            above.has(link.dependency)
                && link.dependent != link.dependency
                && counts(link.dependent, link.dependency)
                && ends(link).is_some()
        };
        let offending = nodes.all().filter(|&node| below.has(node)).flat_map(|node| links(nodes, node)).filter(offends);
        let (old, new): (Vec<Link>, Vec<Link>) = offending.partition(|&link| is_excused(link));
        let report = |link: Link| {
            let (source, target) = ends(link)?;
            let side = |trails: &Trails, arrival: Arrival| {
                let mut side: Vec<NodeId> = trails.back_from(arrival).take(LISTED).collect();
                side.extend((side.last() != Some(&arrival.start)).then_some(arrival.start));
                side
            };
            let chain: Vec<NodeId> = side(&below, source).into_iter().rev().chain(side(&above, target)).collect();
            Some(chain_problem(self.draft, Code::ForbiddenEdge, &chain, link, ending).help(help))
        };
        self.blame(&old, new).into_iter().filter_map(report).collect()
    }

    fn marks(&self, list: &[NodeId]) -> Vec<bool> {
        let mut marks = vec![false; self.draft.nodes.len()];
        list.iter().for_each(|&node| marks[node as usize] = true);
        marks
    }

    /// The `new` edges to report: of each knot of nodes between sources and targets, those that enter
    /// it or those that leave it, whichever are fewer. `old` edges widen the sources and the targets.
    fn blame(&self, old: &[Link], new: Vec<Link>) -> Vec<Link> {
        if new.len() <= 1 {
            return new;
        }
        let count = self.draft.nodes.len();
        let downward = Rows::grouped(count, old.iter().map(|link| (link.dependent, link.dependency)));
        let is_start = downward.reachable(self.sources.iter().copied());
        let is_end = downward.reversed().reachable(self.targets.iter().copied());
        let is_inside = |node: NodeId| !is_start[node as usize] && !is_end[node as usize];
        let mut knots = Knots((0..count as NodeId).collect());
        for link in old.iter().chain(&new).filter(|link| is_inside(link.dependent) && is_inside(link.dependency)) {
            knots.join(link.dependent, link.dependency);
        }
        let mut is_blamed = vec![false; new.len()];
        let mut borders: Map<NodeId, [Vec<usize>; 2]> = Map::default();
        for (at, &Link { dependent, dependency, .. }) in new.iter().enumerate() {
            match (is_start[dependent as usize], is_end[dependency as usize]) {
                (true, true) => is_blamed[at] = true,
                (true, _) if is_inside(dependency) => borders.entry(knots.of(dependency)).or_default()[0].push(at),
                (_, true) if is_inside(dependent) => borders.entry(knots.of(dependent)).or_default()[1].push(at),
                _ => {}
            }
        }
        for [entering, leaving] in borders.into_values() {
            let fewer = if leaving.len() < entering.len() { leaving } else { entering };
            fewer.into_iter().for_each(|at| is_blamed[at] = true);
        }
        let blamed: Vec<Link> = select::marked(&is_blamed).into_iter().map(|at| new[at as usize]).collect();
        // Chains that go round a cycle may cross no border.
        if blamed.is_empty() { new } else { blamed }
    }
}

/// Disjoint sets of nodes.
struct Knots(Vec<NodeId>);

impl Knots {
    fn of(&mut self, mut node: NodeId) -> NodeId {
        while self.0[node as usize] != node {
            self.0[node as usize] = self.0[self.0[node as usize] as usize];
            node = self.0[node as usize];
        }
        node
    }

    fn join(&mut self, one: NodeId, other: NodeId) {
        let one = self.of(one);
        let other = self.of(other);
        self.0[one.max(other) as usize] = one.min(other);
    }
}
