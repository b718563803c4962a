//! Warnings under a baseline, and the levels that the settings give to findings.

use super::Subject;
use super::baseline::{Charge, Ledger};
use crate::findings::{Code, Finding, Severity, quoted_names};
use crate::settings::{Level, Levels};

/// Takes the warnings and undeclared dependencies that the baseline accepts out of `found`. Cycles are accepted edge
/// by edge, and not here.
pub fn excuse(subject: Subject, ledger: &mut Ledger, found: &mut Vec<Finding>) {
    found.retain(|finding| {
        let charge = match (finding.code, finding.severity) {
            (Code::UndeclaredDependency, Severity::Error) => Charge::Code(finding.code),
            (Code::Cycle, _) | (_, Severity::Error) => return true,
            (code, Severity::Warning) => Charge::Warning(code),
        };
        let mut is_new = false;
        for [node, names] in identity(finding) {
            is_new |= !ledger.cover(subject, charge, &node, &names);
        }
        is_new
    });
}

/// The last two columns of a warning's lines. They hold only the user's own names, so they outlast a moved line or
/// a reworded message. Each further node has a line, so that a warning which gains a node is new.
fn identity(finding: &Finding) -> Vec<[String; 2]> {
    let is_node = |name: &str| finding.nodes.iter().any(|node| node == name);
    let names: Vec<&str> = quoted_names(&finding.message).filter(|name| !is_node(name)).collect();
    let line = |other: Option<&String>| {
        let node = finding.nodes.first().map_or("", String::as_str);
        let rest: Vec<&str> = other.map(String::as_str).into_iter().chain(names.iter().copied()).collect();
        [column(node), column(&rest.join(", "))]
    };
    match (&finding.nodes[..], &finding.location) {
        ([], Some(location)) if names.is_empty() => vec![[column(""), column(&location.after)]],
        ([] | [_], _) => vec![line(None)],
        ([_, others @ ..], _) => others.iter().map(Some).map(line).collect(),
    }
}

fn column(text: &str) -> String {
    let text = text.trim();
    if text.is_empty() { "-".into() } else { text.replace(char::is_control, " ") }
}

/// A DOT file that nobody named may be any drawing, so only the user's own rules can fail it.
pub fn forgive_drawing(found: &mut [Finding]) {
    for finding in found.iter_mut().filter(|finding| matches!(finding.code, Code::Cycle | Code::Syntax)) {
        finding.severity = Severity::Warning;
        finding.is_harmless = finding.code == Code::Cycle;
        finding.help =
            "this file may be only a drawing; if it is a dependency graph, name it to make this an error".into();
    }
}

/// A graph file is there to be run, so no level lets `check` pass what `run` would refuse.
pub fn stays_error(subject: Subject, code: Code) -> bool {
    matches!(code, Code::Cycle | Code::LoadEdge) && subject.is_graph_file()
}

/// Gives each finding the level that the settings have for its code. `subject` is the graph that they are about.
pub fn apply_levels(levels: &Levels, subject: Option<Subject>, found: &mut Vec<Finding>) {
    found.retain_mut(|finding| {
        let Some(level) = levels.of(finding.code) else { return true };
        let is_lowered = finding.severity == Severity::Error && level != Level::Report(Severity::Error);
        if is_lowered && subject.is_some_and(|subject| stays_error(subject, finding.code)) {
            finding.help += "; `[levels]` can't lower this in a graph file, which can't run with it";
            return true;
        }
        let Level::Report(severity) = level else { return false };
        finding.severity = severity;
        finding.is_harmless = false;
        true
    });
}
