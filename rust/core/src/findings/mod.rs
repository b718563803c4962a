//! What is wrong with a graph, as data.

mod codes;
mod render;
mod suggest;

pub use codes::{Code, Severity, reference_page};
pub use render::render;
pub use suggest::{Suggester, closest, did_you_mean};

use crate::source::{Location, Place, Sources};

/// A finding while it is being made: its places are still byte offsets.
#[derive(Clone, Debug)]
pub struct Problem {
    pub code: Code,
    pub severity: Severity,
    pub is_harmless: bool,
    pub message: String,
    pub help: String,
    pub nodes: Vec<String>,
    pub place: Option<Place>,
    pub related: Vec<(Place, String)>,
}

impl Problem {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            severity: code.severity(),
            is_harmless: false,
            message: message.into(),
            help: String::new(),
            nodes: Vec::new(),
            place: None,
            related: Vec::new(),
        }
    }

    pub fn at(self, place: Place) -> Self {
        Self { place: Some(place), ..self }
    }

    /// Makes it a warning that asks for no change.
    pub fn harmless(self) -> Self {
        Self { severity: Severity::Warning, is_harmless: true, ..self }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: help.into(), ..self }
    }

    pub fn about<'a>(mut self, nodes: impl IntoIterator<Item = &'a str>) -> Self {
        self.nodes.extend(nodes.into_iter().map(String::from));
        self
    }

    /// Adds a second place that helps to explain it.
    pub fn see(mut self, place: Place, label: impl Into<String>) -> Self {
        self.related.push((place, label.into()));
        self
    }

    pub fn duplicate_key(key: &str, again: Place, first: Place) -> Self {
        Self::new(Code::DuplicateKey, format!("the key {} is given twice", quote(key)))
            .at(again)
            .see(first, "first given here")
            .help("remove or rename one of the two")
    }
}

/// One thing that is wrong, where it is, and how to mend it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    /// A warning that asks for no change, such as a cycle through dev dependencies.
    pub is_harmless: bool,
    pub message: String,
    pub help: String,
    pub nodes: Vec<String>,
    pub location: Option<Location>,
    pub related: Vec<(Location, String)>,
}

/// Puts problems in file order and locates them.
///
/// A line that many nodes share, through `defaults`, an alias, a matrix or a subgraph, is one
/// cause: its problems of one code become one finding that names all the nodes.
pub fn settle(mut problems: Vec<Problem>, sources: &Sources) -> Vec<Finding> {
    problems.sort_by_key(|problem| (problem.place, problem.code));
    problems.dedup_by(|later, first| {
        let is_same_cause = later.place.is_some()
            && (later.place, later.code) == (first.place, first.code)
            && (later.nodes.first() != first.nodes.first() || later.message == first.message);
        if is_same_cause {
            first.nodes.append(&mut later.nodes);
        }
        is_same_cause
    });
    let places: Vec<Place> = problems
        .iter()
        .flat_map(|problem| problem.place.into_iter().chain(problem.related.iter().map(|related| related.0)))
        .collect();
    let mut locations = sources.locate(&places).into_iter();
    let settle_one = |Problem { code, severity, is_harmless, message, help, mut nodes, place, related }| {
        let location = place.and_then(|_| locations.next()?);
        let related: Vec<_> = related.into_iter().filter_map(|(_, label)| Some((locations.next()??, label))).collect();
        if nodes.len() > 1 {
            let mut seen = crate::plumbing::table::Set::default();
            nodes.retain(|node| seen.insert(node.clone()));
        }
        Finding { code, severity, is_harmless, message, help, nodes, location, related }
    };
    problems.into_iter().map(settle_one).collect()
}

/// Puts findings from several sources in order of file and place.
pub fn sort(findings: &mut [Finding]) {
    findings.sort_by_cached_key(|found| found.location.as_ref().map(|at| (at.file.clone(), at.line, at.column)));
}

pub fn has_errors(findings: &[Finding]) -> bool {
    findings.iter().any(|finding| finding.severity == Severity::Error)
}

/// A user's text inside a message: in backticks, short, and with no control characters.
pub fn quote(text: &str) -> String {
    const LONGEST: usize = 200;
    let mut quoted = String::from("`");
    for (count, character) in text.chars().enumerate() {
        match character {
            _ if count == LONGEST => return quoted + "…`",
            _ if character.is_control() => quoted.extend(character.escape_default()),
            _ => quoted.push(character),
        }
    }
    quoted + "`"
}

/// The texts that [`quote`] put into a message.
pub fn quoted_names(message: &str) -> impl Iterator<Item = &str> {
    message.split('`').skip(1).step_by(2)
}

/// Quotes the first few names and counts the rest.
pub fn quote_all<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 12;
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(SHOWN).map(|name| quote(name.as_ref())).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
