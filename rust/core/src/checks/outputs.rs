//! Every declared output, indexed so that no two paths are compared without reason.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use crate::language::paths::{self, Pattern};
use crate::language::schema::Field;
use crate::plumbing::table::{Index, Map, Texts, sorted_positions};
use crate::structure::nodes::{NodeId, Nodes};

/// A position among the outputs.
pub type OutputId = u32;

/// The outputs of a graph, as clean paths and globs in sorted order.
pub struct Outputs {
    pub paths: Texts,
    pub owners: Vec<NodeId>,
    index: Index,
    /// Bit `n` is set if a literal output has `n` slashes. Most folders need no lookup.
    depths: u64,
    /// The outputs that are globs, by the texts that their matches start and end with. Of equal
    /// ones, only the first.
    globs: Map<String, Map<String, Middles>>,
    /// The distinct lengths of those starts and ends.
    lengths: Vec<(usize, usize)>,
    /// The end of each path and of each folder around it, written backwards and sorted, with its position.
    backwards: OnceLock<(Texts, Vec<OutputId>)>,
    /// The outputs by the name of each folder or file on their path.
    names: OnceLock<Map<String, Vec<OutputId>>>,
}

/// Globs that start and end alike, by the text that their matches hold in between.
#[derive(Default)]
struct Middles {
    globs: Map<String, Vec<OutputId>>,
    lengths: BTreeSet<usize>,
}

impl Middles {
    fn add(&mut self, middle: &str, output: OutputId) {
        self.globs.entry(middle.into()).or_default().push(output);
        self.lengths.insert(middle.len());
    }

    /// One may come more than once.
    fn held_by<'a>(&'a self, path: &'a str) -> impl Iterator<Item = OutputId> {
        let windows = move |&length: &usize| {
            (0..if length == 0 { 1 } else { path.len() }).filter_map(move |at| path.get(at..at + length))
        };
        self.lengths.iter().flat_map(windows).filter_map(|window| self.globs.get(window)).flatten().copied()
    }
}

fn depth_bit(path: &str) -> u64 {
    1 << path.bytes().filter(|&byte| byte == b'/').count().min(63)
}

/// The end of a text, backwards. It is cut short, so that a deep path's many folders take little room.
fn reversed(text: &str) -> String {
    text.chars().rev().take(64).collect()
}

fn with_ancestors(path: &str) -> impl Iterator<Item = &str> {
    [path].into_iter().chain(paths::ancestors(path))
}

impl Outputs {
    /// `fields` are `outputs`, and perhaps `reports`.
    pub fn new(nodes: &Nodes, fields: &[Field]) -> Self {
        let mut paths = Texts::default();
        let mut owners = Vec::new();
        for node in nodes.all() {
            for written in fields.iter().flat_map(|&field| nodes.definition(node).texts(field)) {
                if written.starts_with('!') {
                    continue;
                }
                paths.push(&paths::clean(&written).unwrap_or_default());
                owners.push(node);
            }
        }
        let positions = sorted_positions(&paths);
        let paths = paths.gather(&positions);
        let mut globs = Map::<_, Map<_, Middles>>::default();
        let mut lengths = Vec::new();
        let mut depths = 0;
        for (output, path) in (0..).zip(paths.iter()) {
            if !paths::is_glob(path) {
                depths |= depth_bit(path)
            } else if output == 0 || paths.get(output - 1) != path {
                let (start, end) = (paths::literal_start(path), paths::literal_end(path));
                globs
                    .entry(start.into())
                    .or_default()
                    .entry(end.into())
                    .or_default()
                    .add(paths::literal_middle(path), output);
                lengths.push((start.len(), end.len()));
            }
        }
        lengths.sort_unstable();
        lengths.dedup();
        let owners = positions.iter().map(|&at| owners[at as usize]).collect();
        Self {
            index: Index::new(&paths),
            paths,
            owners,
            depths,
            globs,
            lengths,
            backwards: OnceLock::new(),
            names: OnceLock::new(),
        }
    }

    /// The literal outputs that are `path` or a folder around it. Of equal ones, only the first.
    pub fn around<'a>(&'a self, path: &'a str) -> impl Iterator<Item = OutputId> {
        with_ancestors(path)
            .filter(|path| self.depths & depth_bit(path) != 0)
            .filter_map(|path| self.index.find(&self.paths, path))
    }

    /// The glob outputs that own a path or all of another glob. One may come more than once.
    pub fn matching<'a>(&'a self, path: &'a str) -> impl Iterator<Item = OutputId> {
        let candidates = self.lengths.iter().flat_map(move |&(start, end)| {
            let by_end = path.get(..start).and_then(|start| self.globs.get(start));
            // A glob also owns what lies in a folder that it matches.
            let tried = if by_end.is_none() {
                0
            } else if end == 0 {
                1
            } else {
                usize::MAX
            };
            with_ancestors(path)
                .take(tried)
                .filter_map(move |matched| by_end?.get(matched.get(matched.len().checked_sub(end)?..)?))
        });
        candidates
            .flat_map(|middles| middles.held_by(path))
            .filter(|&output| Pattern::from_clean(self.paths.get(output)).contains(path))
    }

    /// The outputs that a glob takes in, or that lie inside a literal folder.
    fn taken_in_by(&self, input: &Pattern) -> Vec<OutputId> {
        let pattern = &*input.text;
        let is_glob = input.is_glob;
        // No output lies deeper than this path, so none lies inside it.
        if !is_glob
            && !pattern.is_empty()
            && self.globs.is_empty()
            && self.depths < depth_bit(pattern).saturating_mul(2)
        {
            return Vec::new();
        }
        let start =
            if is_glob || pattern.is_empty() { paths::literal_start(pattern).into() } else { format!("{pattern}/") };
        let by_start = self.paths.starting_with(&start);
        let is_taken = |&output: &OutputId| input.reaches(self.paths.get(output));
        if by_start.len() > 64
            && let Some(by_name) = self.by_rarest_name(pattern).filter(|by_name| by_name.len() <= 64)
        {
            return by_name.iter().copied().filter(is_taken).collect();
        }
        // What `X/**` takes in lies in a folder that ends as `X` does.
        let end = paths::literal_end(input.whole_folder().unwrap_or(pattern));
        if is_glob && by_start.len() > 64 && !end.is_empty() {
            let (backwards, outputs) = self.backwards.get_or_init(|| self.index_ends());
            let by_end = backwards.starting_with(&reversed(end));
            if by_end.len() < by_start.len() {
                return by_end.map(|at| outputs[at as usize]).filter(is_taken).collect();
            }
        }
        by_start.filter(is_taken).collect()
    }

    fn index_ends(&self) -> (Texts, Vec<OutputId>) {
        let mut ends = Texts::default();
        let mut outputs = Vec::new();
        for (output, path) in (0..).zip(self.paths.iter()) {
            for matched in with_ancestors(path) {
                ends.push(&reversed(matched));
                outputs.push(output);
            }
        }
        let positions = sorted_positions(&ends);
        (ends.gather(&positions), positions.iter().map(|&at| outputs[at as usize]).collect())
    }

    /// For a glob such as `**/name/**`, the outputs that have that name on their path.
    fn by_rarest_name(&self, pattern: &str) -> Option<&[OutputId]> {
        let (inside, _) = pattern.rsplit_once('/').filter(|_| !pattern.contains(['[', '{', '\\']))?;
        let wanted = inside.split('/').skip_while(|part| !paths::is_glob(part)).filter(|part| !paths::is_glob(part));
        let index = || {
            let mut names = Map::<String, Vec<OutputId>>::default();
            for (output, path) in (0..).zip(self.paths.iter()) {
                path.split('/').for_each(|name| names.entry(name.into()).or_default().push(output));
            }
            names.values_mut().for_each(Vec::dedup);
            names
        };
        let having = |name| self.names.get_or_init(index).get(name).map_or(&[][..], Vec::as_slice);
        wanted.map(having).min_by_key(|outputs| outputs.len())
    }

    /// The outputs that the first pattern surely reaches, less those that the others exclude. They are sorted.
    pub fn read_by(&self, patterns: &[Pattern]) -> Vec<OutputId> {
        let input = &patterns[0];
        let exclusions = &patterns[1..];
        let mut reached = self.taken_in_by(input);
        reached.extend(self.around(paths::literal_prefix(&input.text)));
        reached.extend(self.matching(&input.text));
        reached.sort_unstable();
        reached.dedup();
        reached.retain(|&output| {
            let path = self.paths.get(output);
            !exclusions.iter().any(|exclusion| exclusion.reaches(path) || exclusion.reaches(&input.text))
        });
        reached
    }
}
