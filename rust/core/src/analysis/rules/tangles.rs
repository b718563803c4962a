//! Cycles under a baseline. Every edge inside a cyclic component is a violation of its own.

use std::sync::Arc;

use super::baseline::{Charge, Excuses, Ledger};
use super::{Link, Subject, chain_problem, links};
use crate::analysis::chains::Trails;
use crate::analysis::cut;
use crate::checks;
use crate::draft::Draft;
use crate::findings::{Code, Finding, Problem, Severity, quote};
use crate::plumbing::table::Set;
use crate::settings::Rule;
use crate::source::Sources;
use crate::structure::cycles;
use crate::structure::nodes::{NodeId, Nodes};

/// If the baseline excuses any edge, takes the cycle errors out of `found` and gives those that stand.
pub fn excuse(subject: Subject, ledger: &mut Ledger, found: &mut Vec<Finding>) -> Vec<Problem> {
    let is_cycle_error = |finding: &Finding| finding.code == Code::Cycle && finding.severity == Severity::Error;
    let mut excuses = ledger.excuses(subject, Charge::Code(Code::Cycle));
    if excuses.are_none() || !found.iter().any(is_cycle_error) {
        return Vec::new();
    }
    found.retain(|finding| !is_cycle_error(finding));
    // The edges of a cycle that is only a warning get no excuse here for the day it becomes an error.
    let whole = subject.draft;
    let binding = whole.imported.as_deref().and_then(|imported| whole.without(imported.origin.tolerated));
    let draft = binding.as_ref().unwrap_or(whole);
    unexcused(draft, &cycles::components(&draft.nodes.needs), &mut excuses)
}

/// Like [`excuse`], for the cycles that are only warnings.
pub fn excuse_harmless(subject: Subject, ledger: &mut Ledger, found: &mut Vec<Finding>) -> Vec<Problem> {
    let is_harmless_cycle = |finding: &Finding| finding.code == Code::Cycle && finding.is_harmless;
    let mut excuses = ledger.excuses(subject, Charge::Warning(Code::Cycle));
    let Some(first) = found.iter().find(|finding| is_harmless_cycle(finding)).filter(|_| !excuses.are_none()) else {
        return Vec::new();
    };
    let help = first.help.clone();
    let nodes = &subject.draft.nodes;
    let harmless = found.extract_if(.., |finding| is_harmless_cycle(finding));
    let reported: Set<NodeId> = harmless.flat_map(|finding| finding.nodes).filter_map(|id| nodes.find(&id)).collect();
    let mut components = cycles::components(&nodes.needs);
    components.retain(|component| component.iter().any(|node| reported.contains(node)));
    let problems = unexcused(subject.draft, &components, &mut excuses);
    problems.into_iter().map(|problem| problem.help(&help).harmless()).collect()
}

/// The cycles among the sorted `members` that an `[[acyclic]]` rule does not allow. A node may need itself.
pub fn check(draft: &Draft, rule: &Rule, members: &[NodeId], excuses: &mut Excuses) -> Vec<Problem> {
    let is_member = |node: NodeId| members.binary_search(&node).is_ok();
    let needs = &draft.nodes.needs;
    let is_kept = |edge| {
        let dependent = needs.row_of(edge);
        dependent != needs.items[edge] && is_member(dependent) && is_member(needs.items[edge])
    };
    let mut part = Draft::unread(Vec::new(), Sources::default());
    part.nodes = Arc::new(draft.nodes.keeping(is_kept));
    part.edge_places =
        (0..needs.items.len()).filter(|&edge| is_kept(edge)).map(|edge| draft.edge_places[edge]).collect();
    let against_rule = |mut problem: Problem| {
        problem.code = Code::ForbiddenEdge;
        problem.message += &format!(", against the rule {}", quote(&rule.name));
        problem.help = rule.why.iter().map(|why| format!("{why}; ")).chain([problem.help]).collect();
        problem
    };
    unexcused(&part, &cycles::components(&part.nodes.needs), excuses).into_iter().map(against_rule).collect()
}

/// One problem for each component that has an edge without an excuse.
fn unexcused(draft: &Draft, components: &[Vec<NodeId>], excuses: &mut Excuses) -> Vec<Problem> {
    let owners = cycles::owners(components, draft.nodes.len());
    let mut problems = Vec::new();
    let mut grown = Vec::new();
    for component in components {
        let inner = component.iter().flat_map(|&node| links(&draft.nodes, node));
        let inner = inner.filter(|link| owners[link.dependency as usize] == owners[link.dependent as usize]);
        let (old, new): (Vec<Link>, Vec<Link>) = inner.partition(|&link| excuses.cover(link));
        if old.is_empty() {
            problems.push(checks::cycle(&draft.nodes, &draft.edge_places, component));
        } else if !new.is_empty() {
            grown.push((&component[..], new));
        }
    }
    // One edge can draw many old ones into a cycle. A cut tells it from them.
    let cuts = cut::cuts(&draft.nodes, &grown.iter().map(|grown| grown.0).collect::<Vec<_>>());
    let culprits: Vec<Link> = (grown.iter().zip(cuts))
        .map(|((_, new), cut)| *new.iter().find(|link| cut.edges.binary_search(&link.edge).is_ok()).unwrap_or(&new[0]))
        .collect();
    let trails = ways_round(&draft.nodes, &culprits, &owners);
    problems.extend(culprits.iter().zip(&grown).map(|(&link, (_, new))| growth(draft, link, new, &trails)));
    problems
}

/// In each component, the ways from any node to its culprit's dependent.
fn ways_round(nodes: &Nodes, culprits: &[Link], owners: &[u32]) -> Trails {
    let starts: Vec<NodeId> = culprits.iter().map(|link| link.dependent).collect();
    Trails::new(nodes.dependents(), &starts, |from, to| owners[from as usize] == owners[to as usize])
}

fn growth(draft: &Draft, culprit: Link, new: &[Link], trails: &Trails) -> Problem {
    let way = trails.at(culprit.dependency).flat_map(|arrival| trails.back_from(arrival));
    let chain: Vec<NodeId> = [culprit.dependent].into_iter().chain(way).collect();
    let help = match new.len() {
        1 => "remove this edge: the baseline accepts the component's others".into(),
        count => format!("remove one of these edges: {count} edges on cycles here are not in the baseline"),
    };
    let problem =
        chain_problem(draft, Code::Cycle, &chain, culprit, "; the first of these edges is not in the baseline");
    // No second edge is hidden behind the first: those that are off this cycle are shown too.
    let on_cycle: Set<(NodeId, NodeId)> = chain.windows(2).map(|pair| (pair[0], pair[1])).collect();
    let others = new.iter().filter(|link| !on_cycle.contains(&(link.dependent, link.dependency))).take(4);
    others.fold(problem.help(help), |problem, link| {
        problem.see(draft.edge_places[link.edge], "not in the baseline either")
    })
}
