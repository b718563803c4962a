//! An outline for importers that know nodes by id and places by line, as those of other packages do.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use edgewise_core::Draft;
use edgewise_core::findings::{Code, Problem, Severity, quote};
use edgewise_core::imported::{Crossing, Details, Kinds, Outline};
use edgewise_core::nodes::normalize;
use edgewise_core::source::Place;
use edgewise_core::table::Map;

use crate::names::Unknowns;
use crate::{File, files};

/// Lines and columns count from 1.
#[derive(Clone, Copy, Debug)]
pub struct Spot<'p> {
    pub path: &'p Path,
    pub line: u32,
    pub column: u32,
}

struct Lines {
    text: Arc<String>,
    base: Place,
    starts: Vec<usize>,
}

struct Edge {
    dependency: String,
    dependent: String,
    place: Place,
    kinds: Kinds,
    evidence: Vec<(Crossing, String)>,
}

#[derive(Default)]
pub struct Named {
    pub outline: Outline,
    files: Map<PathBuf, Lines>,
    numbers: Map<String, u32>,
    count: usize,
    edges: Vec<Edge>,
}

impl Named {
    pub fn node(&mut self, id: &str, spot: Spot, details: Details) {
        let place = self.place(spot);
        let node = self.outline.node(id, place);
        self.numbers.entry(normalize(id).into()).or_insert(node);
        self.count += 1;
        if details != Details::default() {
            *self.outline.details(node) = details;
        }
    }

    /// Either node may be added later.
    pub fn edge(
        &mut self,
        dependency: String,
        dependent: String,
        spot: Spot,
        kinds: Kinds,
        evidence: Vec<(Crossing, String)>,
    ) {
        let place = self.place(spot);
        self.edges.push(Edge { dependency, dependent, place, kinds, evidence });
    }

    pub fn report(&mut self, problem: Problem, spot: Spot) {
        let place = self.place(spot);
        self.outline.problems.push(problem.at(place));
    }

    pub fn finish(self) -> Draft {
        let mut outline = self.outline;
        let mut unknown = Unknowns::default();
        let find = |id: &str| self.numbers.get(&*normalize(id)).copied();
        for edge in self.edges {
            match (find(&edge.dependency), find(&edge.dependent)) {
                (Some(dependency), Some(dependent)) => {
                    outline.edge(dependency, dependent, edge.kinds, edge.place);
                    edge.evidence
                        .into_iter()
                        .for_each(|(kind, detail)| outline.evidence(dependency, dependent, kind, detail));
                }
                (None, Some(dependent)) => unknown.add(&edge.dependency, dependent, edge.place),
                (_, None) => {
                    let message = format!("an edge leads to {}, which is not a node", quote(&edge.dependent));
                    outline.problems.push(
                        Problem::new(Code::UnknownNode, message).at(edge.place).help("declare it, or remove the edge"),
                    );
                }
            }
        }
        unknown.report(&mut outline, self.count, "a node", "declare it, or remove the edge", Severity::Error);
        outline.finish()
    }

    /// A spot past the end of its line or file lies at that end.
    fn place(&mut self, Spot { path, line, column }: Spot) -> Place {
        if !self.files.contains_key(path) {
            let file = File::decode(files::shown(path), std::fs::read(path).unwrap_or_default());
            let starts =
                [0].into_iter().chain(memchr::memchr_iter(b'\n', file.text.as_bytes()).map(|end| end + 1)).collect();
            let base = file.add_to(&mut self.outline);
            self.files.insert(path.into(), Lines { text: file.text, base, starts });
        }
        let Lines { text, base, starts } = &self.files[path];
        let start = starts[(line.saturating_sub(1) as usize).min(starts.len() - 1)];
        let before = text[start..].chars().take(column.saturating_sub(1) as usize).take_while(|&next| next != '\n');
        base.saturating_add((start + before.map(char::len_utf8).sum::<usize>()) as Place)
    }
}
