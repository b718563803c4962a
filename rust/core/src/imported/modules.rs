//! Import graphs: source files become nodes, and their imports edges.
//!
//! The files stay with the draft. So it can be folded to packages, and still name the lines behind each edge.

use std::num::NonZeroUsize;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Family, FileNumber, Import, Kinds, Origin, Outline, SourceFile, Target};
use crate::draft::Draft;
use crate::findings::{self, Code, Problem, quote};
use crate::plumbing::table::{Map, Rows};
use crate::source::Place;
use crate::structure::nodes::{NodeId, Nodes};

/// What the id of an outside package starts with, in a rule.
pub const OUTSIDE: &str = "outside:";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Language {
    /// An id is a dotted name, or a path if two modules share the name.
    Python,
    /// An id is a path.
    JavaScript,
}

impl Language {
    /// A source file's path without its extension. Nothing for any other file.
    pub fn stem(self, path: &str) -> Option<&str> {
        let extensions: &[&str] = match self {
            Self::Python => &[".py", ".pyi"],
            Self::JavaScript => &[
                ".d.ts", ".d.mts", ".d.cts", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue",
                ".svelte", ".astro",
            ],
        };
        extensions.iter().find_map(|extension| path.strip_suffix(extension))
    }

    /// The id of the package or folder that holds a file, `depth` names down. A file above that keeps its own.
    fn folded_id(self, file: &SourceFile, depth: NonZeroUsize) -> &str {
        let separator = if self == Self::Python { '.' } else { '/' };
        let name = file.name();
        match name.match_indices(separator).nth(depth.get() - 1) {
            Some((end, _)) => &name[..end],
            None if file.path.ends_with("/__init__.py") => name,
            None => &file.id,
        }
    }
}

/// Which graph is made of the files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct View {
    /// The nodes are packages or folders, this many names deep.
    pub depth: Option<NonZeroUsize>,
    pub left_out: Kinds,
    /// Each outside package is a node.
    pub has_outside: bool,
}

/// Everything that an importer found in the source files.
#[derive(Debug, Serialize, Deserialize)]
pub struct Codebase {
    pub language: Language,
    pub files: Vec<SourceFile>,
    /// By file, the place of its first byte.
    starts: Vec<Place>,
}

/// The part of a draft that only an import graph has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Modules {
    pub codebase: Arc<Codebase>,
    pub view: View,
    /// By file.
    node_of: Vec<NodeId>,
    /// By node.
    files_of: Rows<FileNumber>,
}

impl Outline {
    /// Makes an import graph. `shown` gives the name by which findings call the file at a path from the root.
    ///
    /// The outline has no nodes yet. Its importer, its problems and the files that those lie in are kept.
    pub fn finish_imports(
        mut self,
        language: Language,
        files: Vec<SourceFile>,
        shown: impl Fn(&str) -> String,
    ) -> Draft {
        self.origin.family = Family::Imports;
        self.origin.tolerated = Kinds::ALL;
        self.origin.looked_for.push("an import".into());
        let mut starts = Vec::with_capacity(files.len());
        for file in &files {
            let start = self.sources.add(&shown(&file.path), file.excerpt.clone());
            starts.push(start);
            if let Some(fault) = &file.fault {
                let message = format!("the imports of {} can't be read: {}", quote(&file.path), fault.reason);
                let problem = Problem::new(Code::UnresolvedImport, message).at(start + fault.position.offset);
                self.problems.push(problem.about([&*file.id]).help("until it is mended, any change affects it"));
            }
        }
        let codebase = Arc::new(Codebase { language, files, starts });
        self.finish_view(&codebase, View::default())
    }

    fn finish_view(mut self, codebase: &Arc<Codebase>, view: View) -> Draft {
        self.origin.left_out = view.left_out;
        let mut numbers = Map::<&str, u32>::default();
        let mut added = Vec::with_capacity(codebase.files.len());
        for (file, &start) in codebase.files.iter().zip(&codebase.starts) {
            let id = view.depth.map_or(&*file.id, |depth| codebase.language.folded_id(file, depth));
            added.push(*numbers.entry(id).or_insert_with(|| self.node(id, start)));
        }
        let mut outside = Map::<&str, u32>::default();
        for (number, file) in (0..).zip(&codebase.files) {
            let dependent = added[number as usize];
            for import in &file.imports {
                if import.kind.is_within(view.left_out) {
                    continue;
                }
                let place = codebase.place(number, import);
                let dependency = match &import.target {
                    // Imports inside a folded package are no cycle.
                    Target::File(other) if view.depth.is_some() && added[*other as usize] == dependent => continue,
                    Target::File(other) => added[*other as usize],
                    Target::Outside(name) if view.has_outside => {
                        *outside.entry(name).or_insert_with(|| self.node(&[OUTSIDE, name].concat(), place))
                    }
                    Target::Outside(_) => continue,
                };
                self.edge(dependency, dependent, import.kind, place);
            }
        }
        self.finish_with(|nodes, imported, numbers| {
            let node_of: Vec<NodeId> = added.iter().map(|&node| numbers[node as usize]).collect();
            let files_of = Rows::grouped(nodes.len(), node_of.iter().copied().zip(0..));
            for node in nodes.all() {
                for file in files_of.row(node).iter().map(|&file| &codebase.files[file as usize]) {
                    nodes.folders.push((node, file.path.clone()));
                    let is_named_by_path = nodes.id(node) == file.id;
                    nodes
                        .bare_names
                        .extend(file.shared_name.clone().filter(|_| is_named_by_path).map(|name| (node, name)));
                }
            }
            imported.modules = Some(Arc::new(Modules { codebase: codebase.clone(), view, node_of, files_of }));
        })
    }
}

impl Draft {
    pub fn modules(&self) -> Option<&Modules> {
        self.imported.as_deref()?.modules.as_deref()
    }

    /// Another graph of the same files. Nothing unless this is an import graph.
    pub fn with_view(&self, view: View) -> Option<Draft> {
        self.remade(view, self.imported.as_deref()?.origin.clone())
    }

    /// Like [`Draft::with_view`], for a rule, which has no use for findings.
    pub(crate) fn for_rule(&self, view: View) -> Option<Draft> {
        self.remade(view, Origin { allows_cycles: true, ..self.imported.as_deref()?.origin.clone() })
    }

    fn remade(&self, view: View, origin: Origin) -> Option<Draft> {
        let mut outline = Outline::default();
        outline.origin = origin;
        outline.sources = self.sources.clone();
        let mut draft = outline.finish_view(&self.modules()?.codebase, view);
        draft.findings.extend(self.findings.iter().filter(|finding| finding.code != Code::Cycle).cloned());
        findings::sort(&mut draft.findings);
        Some(draft)
    }
}

impl Codebase {
    /// The place of a file's first byte.
    pub fn start(&self, file: FileNumber) -> Place {
        self.starts[file as usize]
    }

    pub fn place(&self, file: FileNumber, import: &Import) -> Place {
        self.start(file) + import.position.offset
    }
}

impl Modules {
    /// For a graph of just these sorted nodes. The other files belong to no node there.
    pub(super) fn keeping(&self, kept: &[NodeId]) -> Modules {
        let renumbered = |node: &NodeId| kept.binary_search(node).map_or(NodeId::MAX, |found| found as NodeId);
        let node_of: Vec<NodeId> = self.node_of.iter().map(renumbered).collect();
        let files = node_of.iter().copied().zip(0..).filter(|(node, _)| *node != NodeId::MAX);
        Modules {
            codebase: self.codebase.clone(),
            view: self.view,
            files_of: Rows::grouped(kept.len(), files),
            node_of,
        }
    }

    pub fn node_of(&self, file: FileNumber) -> NodeId {
        self.node_of[file as usize]
    }

    /// The files that a node stands for.
    pub fn files(&self, node: NodeId) -> impl Iterator<Item = (FileNumber, &SourceFile)> {
        self.files_of.row(node).iter().map(|&file| (file, &self.codebase.files[file as usize]))
    }

    /// By edge, how many lines make it.
    pub fn line_counts(&self, nodes: &Nodes) -> Vec<u32> {
        let mut counts = vec![0; nodes.needs.items.len()];
        for (number, file) in (0..).zip(&self.codebase.files) {
            let mut lines = Vec::new();
            for import in file.imports.iter().filter(|import| !import.kind.is_within(self.view.left_out)) {
                let Target::File(target) = import.target else { continue };
                let edge = nodes.edge(self.node_of(target), self.node_of(number));
                lines.extend(edge.map(|edge| (edge, import.position.line)));
            }
            lines.sort_unstable();
            lines.dedup();
            lines.into_iter().for_each(|(edge, _)| counts[edge] += 1);
        }
        counts
    }

    /// The imports that make an edge, each with the file that holds it.
    pub fn behind(&self, dependency: NodeId, dependent: NodeId) -> impl Iterator<Item = (FileNumber, &Import)> {
        let all = self.files(dependent).flat_map(|(number, file)| file.imports.iter().map(move |own| (number, own)));
        all.filter(move |(_, import)| {
            let leads_there = matches!(import.target, Target::File(file) if self.node_of(file) == dependency);
            leads_there && !import.kind.is_within(self.view.left_out)
        })
    }
}
