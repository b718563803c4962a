//! Graphs that other tools define: what is known of them beyond nodes and edges.
//!
//! An importer fills an [`Outline`], which becomes a [`crate::Draft`] like any other. That draft's
//! `imported` holds the rest, as plain data.

pub mod contract;
mod copies;
mod job;
mod js_tests;
mod modules;
mod outline;
mod source_file;
mod variants;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use job::{Gap, Hints};
pub use js_tests::is_loaded_for_js_tests;
pub use modules::{Codebase, Language, Modules, OUTSIDE, View};
pub use outline::{MOST_EDGES, Outline};
pub use source_file::{Excerpt, Fault, FileNumber, Import, Position, SourceFile, Target};

use crate::language::edge::Trigger;
use crate::structure::nodes::{EdgeId, NodeId, Nodes};

/// The ways in which one node depends on another, as a set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Kinds(u8);

impl Kinds {
    pub const NONE: Kinds = Kinds(0);
    /// An ordinary dependency, or an entry of `needs`.
    pub const REQUIRED: Kinds = Kinds(1);
    pub const BUILD: Kinds = Kinds(2);
    /// An optional dependency, or one that an extra brings in.
    pub const OPTIONAL: Kinds = Kinds(4);
    pub const PEER: Kinds = Kinds(8);
    /// Only the dependent's own tests and tools use it.
    pub const DEV: Kinds = Kinds(16);
    /// Nobody wrote the edge: the dependency is in an earlier stage of the pipeline.
    pub const STAGE: Kinds = Kinds(32);
    /// An import that happens when a function is called, and not when the module is loaded.
    pub const LAZY: Kinds = Kinds(64);
    /// An import that only a type checker follows.
    pub const TYPING: Kinds = Kinds(128);
    pub const ALL: Kinds = Kinds(255);
    pub const NAMES: [&str; 8] = ["required", "build", "optional", "peer", "dev", "stage", "lazy", "typing"];

    pub fn named(name: &str) -> Option<Kinds> {
        Self::NAMES.iter().position(|&known| known == name).map(|bit| Kinds(1 << bit))
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        (0..8).zip(Self::NAMES).filter(move |(bit, _)| self.0 >> bit & 1 == 1).map(|(_, name)| name)
    }

    pub const fn and(self, other: Kinds) -> Kinds {
        Kinds(self.0 | other.0)
    }

    pub const fn less(self, other: Kinds) -> Kinds {
        Kinds(self.0 & !other.0)
    }

    pub const fn is_within(self, other: Kinds) -> bool {
        self.less(other).0 == 0
    }
}

/// What the nodes of an imported graph are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Family {
    /// The jobs of a CI pipeline.
    Pipeline,
    /// Packages that each have a folder in the repository.
    Workspace,
    /// Resolved packages, local and fetched.
    Lockfile,
    /// Targets, tasks or resources, as some tool printed them.
    #[default]
    Dump,
    /// Source files, and the imports between them.
    Imports,
}

impl Family {
    /// Those that another package's importer may give.
    pub const ALL: [Family; 4] = [Self::Pipeline, Self::Workspace, Self::Lockfile, Self::Dump];

    pub fn name(self) -> &'static str {
        ["pipeline", "workspace", "lockfile", "dump", "imports"][self as usize]
    }
}

/// What holds for a whole imported graph.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Origin {
    /// The name that `--from` takes.
    pub importer: String,
    pub family: Family,
    /// A cycle through an edge of only these kinds is a warning: healthy repositories have them.
    pub tolerated: Kinds,
    /// Each sort of [`Evidence`] that was looked for, in words.
    pub looked_for: Vec<String>,
    /// Paths or globs inside the root on which every node depends, such as the root manifest.
    pub shared_files: Vec<String>,
    /// The lockfiles inside the root that pin what the nodes depend on.
    pub lockfiles: Vec<String>,
    /// The paths that a member at the root has to itself. Any other file there may concern every member.
    pub root_sources: Vec<String>,
    /// The folders of the members and other local packages that a JavaScript workspace's root package depends on.
    pub root_needs: Vec<String>,
    /// The globs by which a workspace's members were looked for.
    pub member_patterns: Vec<String>,
    /// A member's dev dependencies may reach its dependents, as they do through a bundler.
    pub passes_dev_on: bool,
    /// The kinds of edge that were left out on request.
    pub left_out: Kinds,
    /// No cycle is a finding, since nobody will see the draft's findings.
    pub allows_cycles: bool,
    /// The import-linter contracts that lie beside a Python import graph.
    #[serde(skip)]
    pub contracts: Option<Arc<contract::Contracts>>,
}

/// What is known of one node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Details {
    /// A job's display name, with any expression left as written, or a package's bare name.
    pub name: Option<String>,
    pub version: Option<String>,
    /// Relative to the root, which is empty. A node with a folder is a member.
    pub folder: Option<String>,
    /// The folders of local dependencies that are no members.
    pub also_reads: Vec<String>,
    /// Globs for its own source files that lie outside its folder.
    pub stray_sources: Vec<String>,
    /// The folders of members that it may reach with no edge, as through a patch or a package that is no member.
    pub may_need: Vec<(String, Kinds)>,
    /// The manifests of members that it asks for by name, in a version that they don't have.
    pub near_misses: Vec<(String, Kinds)>,
    pub tags: Vec<String>,
    /// It does not run in every pipeline.
    pub is_conditional: bool,
    /// Whether it also runs after a job that it needs has failed or was skipped.
    pub trigger: Trigger,
    /// It may wait for someone to start it.
    pub is_manual: bool,
    /// Its failure stops no other job.
    pub may_fail: bool,
    /// Any failure above it stops it, even one that the jobs in between ran on after.
    pub heeds_ancestors: bool,
    /// It stands for several jobs.
    pub has_matrix: bool,
    /// It deploys to an environment.
    pub has_environment: bool,
    /// Its token may write, or it makes a release.
    pub has_write_permissions: bool,
    pub has_secrets: bool,
    /// It runs a command or an action that is known to publish or deploy.
    pub publishes: bool,
    /// It does no work of its own, and only passes on how the jobs that it needs ended.
    pub only_collects: bool,
    /// It runs on a machine that keeps its files between jobs.
    pub is_self_hosted: bool,
    pub uses_local_action: bool,
    /// What was not understood.
    pub gaps: Vec<Gap>,
    pub hints: Hints,
}

impl Details {
    /// Whether its own text does not show all that it does.
    pub fn is_opaque(&self) -> bool {
        self.uses_local_action || !self.gaps.is_empty()
    }

    /// Whether it starts a whole workflow or pipeline that was not read.
    pub fn is_unread(&self) -> bool {
        self.gaps.iter().any(Gap::is_unread)
    }
}

/// What crosses an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Crossing {
    /// A job output is referenced.
    Output,
    /// How the job ended is tested.
    Result,
    /// Files are uploaded and downloaded.
    Artifact,
    /// Variables are passed in a GitLab dotenv report.
    Dotenv,
    /// A cache is saved, and may be restored.
    Cache,
    /// One package depends on the other.
    Package,
    /// A manual job holds the other back until someone starts it.
    Approval,
    /// A container image is built, and may be used.
    Image,
    /// A job is skipped whenever the `if` of one above it is false.
    Condition,
    /// A source file imports another.
    Import,
    /// A script, a setting or a string names the other package.
    Mention,
}

impl Crossing {
    pub const ALL: [Crossing; 11] = [
        Self::Output,
        Self::Result,
        Self::Artifact,
        Self::Dotenv,
        Self::Cache,
        Self::Package,
        Self::Approval,
        Self::Image,
        Self::Condition,
        Self::Import,
        Self::Mention,
    ];

    pub fn name(self) -> &'static str {
        [
            "output",
            "result",
            "artifact",
            "dotenv",
            "cache",
            "package",
            "approval",
            "image",
            "condition",
            "import",
            "mention",
        ][self as usize]
    }
}

/// One sign that something crosses an edge.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Evidence {
    pub kind: Crossing,
    /// The expression, the artifact's name, or the kinds of dependency.
    pub detail: Arc<str>,
}

/// The part of a draft that only an imported one has.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Imported {
    pub origin: Origin,
    /// By edge.
    pub kinds: Vec<Kinds>,
    /// The files and their imports, if this is an import graph.
    pub modules: Option<Arc<Modules>>,
    /// By node, or empty if no node has any.
    details: Arc<Vec<Details>>,
    /// Sorted by dependent, then dependency.
    evidence: Arc<Vec<(NodeId, NodeId, Evidence)>>,
    /// Every edge is a package dependency, so that none needs evidence stored.
    are_packages: bool,
    /// The members' files were searched, so an edge without evidence is a dependency that nothing uses.
    #[serde(skip)]
    pub knows_uses: bool,
}

impl Imported {
    pub fn details(&self, node: NodeId) -> &Details {
        static NONE: std::sync::LazyLock<Details> = std::sync::LazyLock::new(Details::default);
        self.details.get(node as usize).unwrap_or(&NONE)
    }

    /// The node must be a member.
    pub fn details_mut(&mut self, node: NodeId) -> &mut Details {
        &mut Arc::make_mut(&mut self.details)[node as usize]
    }

    /// The nodes that have a folder, each with it.
    pub fn members(&self) -> impl Iterator<Item = (NodeId, &str)> {
        (0..).zip(self.details.iter()).filter_map(|(node, details)| Some((node, details.folder.as_deref()?)))
    }

    pub fn is_dev(&self, edge: EdgeId) -> bool {
        self.kinds[edge] == Kinds::DEV
    }

    pub fn has_dev_edges(&self) -> bool {
        self.kinds.contains(&Kinds::DEV)
    }

    /// Whether a cycle through this edge is only a warning.
    pub fn is_tolerated(&self, edge: EdgeId) -> bool {
        self.kinds[edge].is_within(self.origin.tolerated)
    }

    /// What was found to cross an edge. Nothing found does not mean that nothing crosses.
    pub fn evidence(&self, nodes: &Nodes, dependency: NodeId, dependent: NodeId) -> Vec<Evidence> {
        let Some(edge) = nodes.edge(dependency, dependent) else { return Vec::new() };
        if let Some(modules) = &self.modules {
            let describe = |(file, import): (FileNumber, &Import)| Evidence {
                kind: Crossing::Import,
                detail: format!("{}:{}", modules.codebase.files[file as usize].path, import.position.line).into(),
            };
            let mut found: Vec<Evidence> = modules.behind(dependency, dependent).map(describe).collect();
            found.dedup();
            return found;
        }
        if self.are_packages {
            let kinds: Vec<&str> = self.kinds[edge].names().collect();
            return vec![Evidence {
                kind: Crossing::Package,
                detail: format!("{} dependency", kinds.join(" and ")).into(),
            }];
        }
        let first = self.evidence.partition_point(|found| (found.0, found.1) < (dependent, dependency));
        let found = self.evidence[first..].iter().take_while(|found| (found.0, found.1) == (dependent, dependency));
        found.map(|found| found.2.clone()).collect()
    }
}
