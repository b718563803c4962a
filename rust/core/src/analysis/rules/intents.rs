//! `[[intents]]`: reasons for the edges of a file that has no place for them.

use std::sync::{Arc, OnceLock};

use super::baseline::{Charge, Ledger};
use super::selectors::Usage;
use super::{Link, Subject, links};
use crate::draft::Draft;
use crate::findings::{self, Code, Finding, Problem, quote};
use crate::language::edge::{Intent, Terms};
use crate::resolve::load_edge;
use crate::settings::{Demand, Rule, Settings};
use crate::structure::nodes::{NodeId, Nodes};

/// The edges by which the first group needs the second.
pub(super) fn matching<'a>(nodes: &'a Nodes, groups: &'a [Vec<NodeId>]) -> impl Iterator<Item = Link> + 'a {
    let mut is_needed = vec![false; nodes.len()];
    groups[1].iter().for_each(|&node| is_needed[node as usize] = true);
    groups[0].iter().flat_map(|&node| links(nodes, node)).filter(move |link| is_needed[link.dependency as usize])
}

/// The draft with the intents of the settings, and their findings. Nothing if no rule concerns it.
pub fn with_intents(subject: Subject, settings: &Settings) -> Option<Draft> {
    let draft = subject.draft;
    let rules: Vec<(&Rule, Intent)> = (settings.rules.iter().filter(|rule| rule.covers(subject.name)))
        .filter_map(|rule| if let Demand::Intent(intent) = rule.demand { Some((rule, intent)) } else { None })
        .collect();
    if rules.is_empty() || subject.is_graph_file() {
        return None;
    }
    let mut nodes = Nodes::clone(&draft.nodes);
    let first = nodes.terms.len() as u32;
    nodes.edge_terms.resize(nodes.needs.items.len(), 0);
    let mut conflicts = Vec::new();
    for (number, &(rule, intent)) in (first..).zip(&rules) {
        let counted = Terms::PLAIN.counted.filter(|_| intent == Intent::Correctness);
        let terms = Terms { intent, counted, required: None, why: rule.why.clone() };
        let is_plain = terms == Terms::PLAIN;
        nodes.terms.push(terms);
        let mut conflict = None;
        for link in matching(&draft.nodes, &Usage::new(rule).resolve(draft)) {
            match nodes.edge_terms[link.edge].checked_sub(first).map(|earlier| rules[earlier as usize]) {
                Some((other, theirs)) if theirs != intent => conflict = conflict.or(Some((link, other))),
                Some(_) if is_plain => {}
                _ => nodes.edge_terms[link.edge] = number,
            }
        }
        conflicts.extend(conflict.map(|(link, other)| {
            let dependent = nodes.id(link.dependent);
            let dependency = nodes.id(link.dependency);
            let message = format!("two rules differ on why {} needs {}", quote(dependent), quote(dependency));
            Problem::new(Code::ConflictingIntent, message)
                .at(rule.place)
                .see(other.place, "the other rule")
                .about([dependency, dependent])
                .help("leave the edge out of one of them, with a selector that starts with `!`")
        }));
    }
    let Nodes { edge_terms, terms, .. } = &mut nodes;
    edge_terms.iter_mut().filter(|number| terms[**number as usize] == Terms::PLAIN).for_each(|number| *number = 0);
    let mut changed = Draft { nodes: Arc::new(nodes), ordered: OnceLock::new(), ..draft.clone() };
    let problems = load_edges(&changed.nodes).map(|link| load_problem(&changed, link)).collect();
    changed.findings.extend(findings::settle(problems, &draft.sources));
    changed.findings.extend(findings::settle(conflicts, &settings.sources));
    findings::sort(&mut changed.findings);
    Some(changed)
}

fn load_edges(nodes: &Nodes) -> impl Iterator<Item = Link> {
    nodes.all().flat_map(|node| links(nodes, node)).filter(|link| nodes.terms(link.edge).intent == Intent::Load)
}

fn load_problem(draft: &Draft, link: Link) -> Problem {
    let dependent = draft.nodes.id(link.dependent);
    let dependency = draft.nodes.id(link.dependency);
    let problem = load_edge(dependent, dependency).about([dependent]).at(draft.edge_places[link.edge]);
    if draft.imported.is_none() {
        return problem;
    }
    let why = draft.nodes.terms(link.edge).why.as_ref().map(|why| format!("{why}; ")).unwrap_or_default();
    problem.help(why + "remove the edge, and limit how many run at once only on the host that needs it")
}

/// If the baseline excuses any load edge, takes their findings out of `found` and gives those that stand.
pub(super) fn excuse(subject: Subject, ledger: &mut Ledger, found: &mut Vec<Finding>) -> Vec<Problem> {
    let nodes = &subject.draft.nodes;
    let is_about_edge = |finding: &Finding| {
        let end = |at: usize| nodes.find(finding.nodes.get(at)?);
        let intent = || Some(nodes.terms(nodes.edge(end(0)?, end(1)?)?).intent);
        finding.code == Code::LoadEdge && intent() == Some(Intent::Load)
    };
    let mut excuses = ledger.excuses(subject, Charge::Code(Code::LoadEdge));
    if excuses.are_none() || !found.iter().any(is_about_edge) {
        return Vec::new();
    }
    found.retain(|finding| !is_about_edge(finding));
    load_edges(nodes).filter(|&link| !excuses.cover(link)).map(|link| load_problem(subject.draft, link)).collect()
}
