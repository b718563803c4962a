//! Import graphs: source files become nodes, and their imports edges.
//!
//! The files stay with the draft. So it can be folded to packages, and still name the lines behind each edge.

use std::sync::Arc;

use super::{Family, FileNumber, Import, Kinds, Outline, SourceFile, Target};
use crate::draft::Draft;
use crate::findings::{Code, Problem, quote};
use crate::nodes::NodeId;
use crate::source::Place;
use crate::table::{Map, Rows};

/// What the id of an outside package starts with, in a rule.
pub const OUTSIDE: &str = "outside:";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// An id is a dotted name, or a path if two modules share the name.
    Python,
    /// An id is a path.
    JavaScript,
}

/// Everything that an importer found in the source files.
#[derive(Debug)]
pub struct Codebase {
    pub language: Language,
    pub files: Vec<SourceFile>,
    /// By file, the place of its first byte.
    starts: Vec<Place>,
}

/// The part of a draft that only an import graph has.
#[derive(Clone, Debug)]
pub struct Modules {
    pub codebase: Arc<Codebase>,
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
        self.finish_view(&codebase, |file| &file.id, false)
    }

    /// Files for which `id_of` gives one id are one node.
    fn finish_view(
        mut self,
        codebase: &Arc<Codebase>,
        id_of: impl Fn(&SourceFile) -> &str,
        has_outside: bool,
    ) -> Draft {
        let mut numbers = Map::<&str, u32>::default();
        let mut added = Vec::with_capacity(codebase.files.len());
        for (file, &start) in codebase.files.iter().zip(&codebase.starts) {
            let id = id_of(file);
            added.push(*numbers.entry(id).or_insert_with(|| self.node(id, start)));
        }
        let mut outside = Map::<&str, u32>::default();
        for (number, file) in (0..).zip(&codebase.files) {
            let dependent = added[number as usize];
            for import in &file.imports {
                if import.kind.is_within(self.origin.left_out) {
                    continue;
                }
                let place = codebase.place(number, import);
                let dependency = match &import.target {
                    // Only a module that imports itself is a cycle. Imports inside a folded package are none.
                    Target::File(other) if *other != number && added[*other as usize] == dependent => continue,
                    Target::File(_) if id_of(file) != file.id && import.target == Target::File(number) => continue,
                    Target::File(other) => added[*other as usize],
                    Target::Outside(name) if has_outside => {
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
                let first = files_of.row(node).first();
                nodes.folders.extend(first.map(|&file| (node, codebase.files[file as usize].path.clone())));
            }
            imported.modules = Some(Arc::new(Modules { codebase: codebase.clone(), node_of, files_of }));
        })
    }
}

impl Codebase {
    pub fn place(&self, file: FileNumber, import: &Import) -> Place {
        self.starts[file as usize] + import.position.offset
    }
}

impl Modules {
    pub fn node_of(&self, file: FileNumber) -> NodeId {
        self.node_of[file as usize]
    }

    /// The files that a node stands for.
    pub fn files(&self, node: NodeId) -> impl Iterator<Item = (FileNumber, &SourceFile)> {
        self.files_of.row(node).iter().map(|&file| (file, &self.codebase.files[file as usize]))
    }

    /// The imports that make an edge, each with the file that holds it.
    pub fn behind(&self, dependency: NodeId, dependent: NodeId) -> impl Iterator<Item = (FileNumber, &Import)> {
        let all = self.files(dependent).flat_map(|(number, file)| file.imports.iter().map(move |own| (number, own)));
        all.filter(move |(_, import)| matches!(import.target, Target::File(file) if self.node_of(file) == dependency))
    }
}
