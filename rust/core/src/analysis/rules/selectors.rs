//! What a rule's selectors match, and whether the rule has any effect.

use super::Inspection;
use crate::draft::Draft;
use crate::findings::{Code, Problem, quote};
use crate::imported::{Language, OUTSIDE};
use crate::language::paths;
use crate::settings::{Demand, Rule};
use crate::structure::nodes::NodeId;
use crate::structure::select;

#[derive(Clone)]
enum Outcome {
    Untried,
    /// With help for the first graph in which it missed.
    Missed(String),
    Matched,
}

/// How one rule has fared over the graphs so far. It need only suit one of them.
pub struct Usage<'a> {
    pub rule: &'a Rule,
    pub is_used: bool,
    /// For each selector, through all the groups.
    outcomes: Vec<Outcome>,
}

impl<'a> Usage<'a> {
    pub fn new(rule: &'a Rule) -> Self {
        Self { rule, is_used: false, outcomes: vec![Outcome::Untried; rule.groups.iter().flatten().count()] }
    }

    /// The nodes of each group, sorted: what its selectors match, less what those with a `!` match.
    pub fn resolve(&mut self, draft: &Draft) -> Vec<Vec<NodeId>> {
        let nodes = &draft.nodes;
        let mut outcomes = self.outcomes.iter_mut();
        let resolve_group = |group: &Vec<(String, _)>| {
            let mut wanted = Vec::new();
            let mut unwanted = Vec::new();
            let mut has_wanted = false;
            for ((selector, _), outcome) in group.iter().zip(&mut outcomes) {
                let negated = selector.strip_prefix('!').filter(|_| nodes.find(selector).is_none());
                has_wanted |= negated.is_none();
                match (matching(draft, negated.unwrap_or(selector)), &*outcome) {
                    (Ok(mut matches), _) => {
                        (if negated.is_some() { &mut unwanted } else { &mut wanted }).append(&mut matches);
                        *outcome = Outcome::Matched;
                    }
                    (Err(help), Outcome::Untried) => *outcome = Outcome::Missed(help),
                    _ => {}
                }
            }
            wanted.extend(nodes.all().filter(|&node| !has_wanted && !is_outside(draft, node)));
            wanted.sort();
            wanted.dedup();
            unwanted.sort();
            wanted.retain(|node| unwanted.binary_search(node).is_err());
            wanted
        };
        self.rule.groups.iter().map(resolve_group).collect()
    }

    pub fn problems(self, inspection: &Inspection) -> Vec<Problem> {
        let rule = self.rule;
        let unmatched = |message: String| Problem::new(Code::UnmatchedRule, message);
        let covered: Vec<_> = inspection.subjects.iter().filter(|subject| rule.covers(subject.name)).collect();
        let mut problems: Vec<Problem> = (rule.graphs.iter())
            .filter(|(pattern, _)| !(inspection.exists)(paths::literal_prefix(pattern)))
            .map(|(pattern, place)| {
                unmatched(format!("there is no graph at {}", quote(pattern)))
                    .at(*place)
                    .help("give the path of the graph's file, from the folder of the settings")
            })
            .collect();
        if covered.is_empty() || covered.iter().any(|subject| !subject.draft.is_parsed) {
            return problems;
        }
        for ((selector, place), outcome) in rule.groups.iter().flatten().zip(self.outcomes) {
            if let Outcome::Missed(mut help) = outcome {
                if rule.graphs.is_empty() {
                    help += " (if the rule is for another graph, name that with `graph = \"PATH\"`)";
                }
                problems.push(unmatched(format!("{} matches no node", quote(selector))).at(*place).help(help));
            }
        }
        if problems.is_empty() && !self.is_used && !inspection.is_partial {
            let help = match rule.demand {
                Demand::Intent(_) if covered.iter().all(|subject| subject.is_graph_file()) => {
                    "a graph file states its own intents: write `{node: ID, intent: cost_gate}` under `needs`"
                }
                Demand::Intent(_) => "`nodes` selects the dependents, and `needs` what they need directly",
                _ => "its selectors leave no two groups of nodes in one graph; mend them, or remove the rule",
            };
            let message = format!("the rule {} applies to no edge", quote(&rule.name));
            problems.push(unmatched(message).at(rule.place).help(help));
        }
        problems
    }
}

fn is_outside(draft: &Draft, node: NodeId) -> bool {
    draft.modules().is_some_and(|modules| modules.files(node).next().is_none())
}

/// The nodes that a rule's selector matches, or else help. Only `outside:` matches outside packages, and it need not.
fn matching(draft: &Draft, selector: &str) -> Result<Vec<NodeId>, String> {
    let found = select::matching(&draft.nodes, selector).map(|matches| matches.nodes).map_err(|problem| problem.help);
    let (Some(name), Some(modules)) = (selector.strip_prefix(OUTSIDE), draft.modules()) else {
        return found.map(|nodes| nodes.into_iter().filter(|&node| !is_outside(draft, node)).collect());
    };
    if modules.codebase.language == Language::Python && found.is_err() {
        if name.contains(['.', '-']) {
            return Err("name an outside package as `import` does, and only by its top-level name".into());
        }
        if draft.nodes.find(name).is_some() {
            return Err(format!("it is one of this graph's own packages: write {}", quote(&format!("package:{name}"))));
        }
    }
    Ok(found.unwrap_or_default())
}
