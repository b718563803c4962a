//! Holds graphs to the rules in the settings, less what a baseline accepts.

mod baseline;
mod contracts;
mod forbidden;
mod intents;
mod selectors;
mod tangles;
mod warnings;

pub use baseline::Baseline;
pub use intents::with_intents;

use self::baseline::{Charge, Ledger};
use self::selectors::Usage;
use crate::draft::Draft;
use crate::findings::{self, Code, Finding, Problem, quote};
use crate::imported::View;
use crate::plan;
use crate::plumbing::table::Map;
use crate::settings::{Demand, Rule, Settings};
use crate::source::Format;
use crate::structure::nodes::{EdgeId, NodeId, Nodes};

/// A draft, and its file's path from the folder of the settings.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub name: &'a str,
    pub draft: &'a Draft,
}

impl Subject<'_> {
    /// Neither imported nor an edge list. It states its own intents, and no settings may weaken them.
    pub fn is_graph_file(self) -> bool {
        self.draft.imported.is_none() && !matches!(Format::by_extension(self.name), Some(Format::Edges(_)))
    }
}

/// Graphs that share their settings and their baseline.
pub struct Inspection<'a> {
    pub subjects: &'a [Subject<'a>],
    pub settings: &'a Settings,
    pub baseline: &'a Baseline,
    /// Whether there is something at a path from the folder of the settings.
    pub exists: &'a dyn Fn(&str) -> bool,
    /// Some edges were left out on request, so a rule or a line of the baseline may only seem unused.
    pub is_partial: bool,
    /// For each subject, whether it is a DOT file that nobody named, and so may be only a drawing.
    pub are_drawings: &'a [bool],
}

pub struct Report {
    /// For each subject: its own findings and its violations, less what is accepted, in file order.
    pub findings: Vec<Vec<Finding>>,
    /// What is wrong with the rules or the baseline themselves.
    pub upkeep: Vec<Finding>,
    /// How many lines of the baseline excuse something.
    pub accepted: usize,
}

/// A baseline's new text, and how it differs from the old.
pub struct Revision {
    pub text: String,
    pub kept: usize,
    pub added: usize,
    pub removed: usize,
}

/// An edge with its ends.
#[derive(Clone, Copy, Debug)]
struct Link {
    edge: EdgeId,
    dependent: NodeId,
    dependency: NodeId,
}

fn links(nodes: &Nodes, dependent: NodeId) -> impl Iterator<Item = Link> {
    nodes.needs.span(dependent).map(move |edge| Link { edge, dependent, dependency: nodes.needs.items[edge] })
}

impl<'a> Inspection<'a> {
    pub fn report(&self) -> Report {
        let (findings, mut upkeep, ledger) = self.run(false);
        upkeep.extend(ledger.stale_findings(|name| self.can_judge(name)));
        warnings::apply_levels(&self.settings.levels, None, &mut upkeep);
        Report { findings, upkeep, accepted: ledger.accepted() }
    }

    /// The baseline without what was fixed, and with `accepts_new`, with all of today's violations.
    /// Fails if a rule is at fault, since its violations would seem to be fixed.
    pub fn revise(&self, accepts_new: bool) -> Result<Revision, Vec<Finding>> {
        let (_, mut faults, ledger) = self.run(accepts_new);
        warnings::apply_levels(&self.settings.levels, None, &mut faults);
        if findings::has_errors(&faults) { Err(faults) } else { Ok(ledger.revise(|name| self.can_judge(name))) }
    }

    /// Whether a graph's violations are all known: it was read whole, or it is gone.
    fn can_judge(&self, name: &str) -> bool {
        let subject = self.subjects.iter().find(|subject| subject.name == name);
        subject.map_or_else(|| !(self.exists)(name), |subject| subject.draft.is_parsed && !self.is_partial)
    }

    fn run(&self, accepts_new: bool) -> (Vec<Vec<Finding>>, Vec<Finding>, Ledger<'a>) {
        let mut ledger = Ledger::new(self.baseline, &self.settings.levels, accepts_new);
        let mut usages: Vec<Usage> = self.settings.rules.iter().map(Usage::new).collect();
        let mut upkeep = Vec::new();
        let mut contract_upkeep = Vec::new();
        let mut findings = Vec::new();
        for (&subject, &is_drawing) in self.subjects.iter().zip(self.are_drawings) {
            let mut found = self.inspect(subject, &mut ledger, &mut usages, &mut upkeep);
            let mut outcome = contracts::check(subject, &mut ledger);
            if !outcome.violations.is_empty() {
                found.append(&mut outcome.violations);
                findings::sort(&mut found);
            }
            contract_upkeep.extend(findings::settle(outcome.upkeep, &subject.draft.sources));
            if is_drawing {
                warnings::forgive_drawing(&mut found);
            }
            // An imported graph asks for no resources, so no pool is any concern of its.
            if subject.draft.is_parsed && subject.draft.imported.is_none() {
                found.extend(plan::check_profiles(&subject.draft.nodes, self.settings));
            }
            warnings::excuse(subject, &mut ledger, &mut found);
            warnings::apply_levels(&self.settings.levels, Some(subject), &mut found);
            findings.push(found);
        }
        upkeep.extend(usages.into_iter().flat_map(|usage| usage.problems(self)));
        (findings, [findings::settle(upkeep, &self.settings.sources), contract_upkeep].concat(), ledger)
    }

    fn inspect(
        &self,
        subject: Subject,
        ledger: &mut Ledger,
        usages: &mut [Usage],
        upkeep: &mut Vec<Problem>,
    ) -> Vec<Finding> {
        let draft = subject.draft;
        let mut found = draft.findings.clone();
        // Nearly every codebase has import cycles, so they are findings only on request.
        if draft.modules().is_some() && self.settings.levels.of(Code::Cycle).is_none() {
            found.retain(|finding| finding.code != Code::Cycle);
        }
        let mut renewed = tangles::excuse(subject, ledger, &mut found);
        renewed.extend(tangles::excuse_harmless(subject, ledger, &mut found));
        renewed.extend(intents::excuse(subject, ledger, &mut found));
        let mut fresh = findings::settle(renewed, &draft.sources);
        let mut views = Map::<View, Option<Draft>>::default();
        for usage in usages.iter_mut().filter(|usage| usage.rule.covers(subject.name)) {
            let rule = usage.rule;
            let view = rule_view(draft, rule)
                .and_then(|view| views.entry(view).or_insert_with(|| draft.for_rule(view)).as_ref());
            let draft = view.unwrap_or(draft);
            let subject = Subject { draft, ..subject };
            let groups = usage.resolve(draft);
            if let Demand::Intent(_) = rule.demand {
                usage.is_used |= !subject.is_graph_file() && intents::matching(&draft.nodes, &groups).next().is_some();
                continue;
            }
            // An outside package that nothing imports is what its rule asks for.
            let needed_groups = if rule.names_outside() { 1 } else { groups.len().min(2) };
            usage.is_used |= groups.iter().filter(|group| !group.is_empty()).count() >= needed_groups;
            let mut excuses = ledger.excuses(subject, Charge::Rule(&rule.name));
            let outcome = match rule.demand {
                Demand::Acyclic { .. } => Ok(tangles::check(draft, rule, &groups[0], &mut excuses)),
                _ => forbidden::check(draft, rule, &groups, &mut |link| excuses.cover(link)),
            };
            match outcome {
                Ok(problems) if problems.is_empty() => {}
                Ok(problems) => {
                    let stated = self.settings.sources.locate(&[rule.place]).pop().flatten();
                    fresh.extend(findings::settle(problems, &draft.sources).into_iter().map(|mut finding| {
                        finding.related.extend(stated.clone().map(|at| (at, "the rule".into())));
                        finding
                    }));
                }
                Err(problem) => upkeep.push(*problem),
            }
        }
        if !fresh.is_empty() {
            found.append(&mut fresh);
            findings::sort(&mut found);
        }
        found
    }
}

/// The graph of modules that a rule is about, if that is not the one at hand.
fn rule_view(draft: &Draft, rule: &Rule) -> Option<View> {
    let own = draft.modules()?.view;
    let depth = if let Demand::Acyclic { depth } = rule.demand { depth } else { None };
    let view = View { depth, left_out: own.left_out.and(rule.left_out), has_outside: rule.names_outside() };
    (view != own).then_some(view)
}

/// A finding about a chain, given from dependent to dependency. It stands at `link`, and shows where
/// the first few of the other edges are.
fn chain_problem(draft: &Draft, code: Code, chain: &[NodeId], link: Link, ending: &str) -> Problem {
    const SHOWN: usize = 8;
    let nodes = &draft.nodes;
    let name = |node: NodeId| quote(nodes.id(node));
    let mut steps: Vec<String> = chain[1..].iter().take(SHOWN).map(|&node| name(node)).collect();
    if chain.len() > SHOWN + 1 {
        steps.push(format!("others, and in the end {}", name(chain[chain.len() - 1])));
    }
    let message = format!("{} needs {}{ending}", name(chain[0]), steps.join(", which needs "));
    let problem = Problem::new(code, message).about(chain.iter().rev().map(|&node| nodes.id(node)));
    let others = chain.windows(2).filter_map(|pair| Some((nodes.edge(pair[1], pair[0])?, pair)));
    others.filter(|other| other.0 != link.edge).take(4).fold(
        problem.at(draft.edge_places[link.edge]),
        |problem, (edge, pair)| {
            problem.see(draft.edge_places[edge], format!("{} needs {}", name(pair[0]), name(pair[1])))
        },
    )
}
