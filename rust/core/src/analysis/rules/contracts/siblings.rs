//! The contract `acyclic_siblings`: the children of a package, each with all below it, form no cycle.

use std::collections::BTreeMap;

use super::super::baseline::Excuses;
use super::{Check, Link, Step, graph, links};
use crate::analysis::cut::{self, WeightedEdge};
use crate::draft::Draft;
use crate::findings::{Code, Problem, quote};
use crate::imported::contract::Written;
use crate::plumbing::table::{Map, Rows, Set};
use crate::structure::cycles;
use crate::structure::nodes::{NodeId, Nodes};

/// The imports by which one child needs another, each child by its position among its siblings.
type Crossings = BTreeMap<(u32, u32), Vec<Link>>;

impl Check<'_, '_> {
    pub(super) fn acyclic_siblings(&mut self, ancestors: &[Written], skipped: &[Written], depth: usize) -> Step {
        let draft = self.draft();
        let skipped = self.find_each(skipped)?;
        let mut level = self.find_each(ancestors)?;
        let ending = self.ending();
        let help = self.help("remove these imports, or move what they need to a module that both may import");
        let mut excuses = self.ledger.excuses(self.subject, self.charge());
        let mut seen: Set<NodeId> = level.iter().copied().collect();
        for _ in 0..=depth {
            for package in std::mem::take(&mut level) {
                let children = graph::children(&draft.nodes, package);
                let crossings = crossings(&draft.nodes, &children, &self.is_exempt);
                for (from, to) in to_remove(children.len(), &crossings, &mut excuses) {
                    let ends = [from, to].map(|child| children[child as usize]);
                    self.problems.push(problem(draft, ends, &crossings[&(from, to)], &ending).help(&help));
                }
                level.extend(
                    children.iter().filter(|&child| skipped.binary_search(child).is_err() && seen.insert(*child)),
                );
            }
            if level.is_empty() {
                break;
            }
        }
        Ok(())
    }
}

fn crossings(nodes: &Nodes, children: &[NodeId], is_exempt: &[bool]) -> Crossings {
    let mut owners = Map::<NodeId, u32>::default();
    for (position, &child) in (0..).zip(children) {
        owners.extend(graph::whole(nodes, child).map(|module| (module, position)));
    }
    let mut crossings = Crossings::new();
    for (from, &child) in (0..).zip(children) {
        for link in graph::whole(nodes, child).flat_map(|module| links(nodes, module)) {
            if let Some(&to) = owners.get(&link.dependency).filter(|&&to| to != from && !is_exempt[link.edge]) {
                crossings.entry((from, to)).or_default().push(link);
            }
        }
    }
    crossings
}

/// The crossings to report. Every import on a cycle offends. Where the baseline accepts some of a component's, the
/// others are to blame. Otherwise it is as few imports as break its cycles.
fn to_remove(count: usize, crossings: &Crossings, excuses: &mut Excuses) -> Vec<(u32, u32)> {
    let components = cycles::components(&Rows::grouped(count, crossings.keys().copied()));
    let owners = cycles::owners(&components, count);
    let mut inner = vec![Vec::new(); components.len()];
    for &(from, to) in crossings.keys() {
        if owners[from as usize] == owners[to as usize] && owners[from as usize] != u32::MAX {
            inner[owners[from as usize] as usize].push((from, to));
        }
    }
    let mut found = Vec::new();
    for pairs in inner {
        let excused: Vec<usize> =
            pairs.iter().map(|pair| crossings[pair].iter().filter(|&&link| excuses.cover(link)).count()).collect();
        if excused.iter().any(|&count| count > 0) {
            found.extend(
                pairs.iter().zip(excused).filter(|(pair, count)| *count < crossings[pair].len()).map(|it| it.0),
            );
        } else {
            let edge =
                |&(from, to): &(u32, u32)| WeightedEdge { from, to, weight: crossings[&(from, to)].len() as u32 };
            let edges: Vec<WeightedEdge> = pairs.iter().map(edge).collect();
            found.extend(cut::lightest(&edges).edges.into_iter().map(|at| pairs[at]));
        }
    }
    found
}

fn problem(draft: &Draft, [from, to]: [NodeId; 2], imports: &[Link], ending: &str) -> Problem {
    const SHOWN: usize = 8;
    let nodes = &draft.nodes;
    let name = |node| quote(nodes.id(node));
    let count = if imports.len() == 1 { "one import".into() } else { format!("{} imports", imports.len()) };
    let message = format!("{} needs {} through {count}, which closes a cycle{ending}", name(from), name(to));
    let mut problem = Problem::new(Code::ForbiddenEdge, message).at(draft.edge_places[imports[0].edge]);
    for link in imports[1..].iter().take(SHOWN) {
        let label = format!("{} needs {}", name(link.dependent), name(link.dependency));
        problem = problem.see(draft.edge_places[link.edge], label);
    }
    problem.about([nodes.id(to), nodes.id(from)])
}
