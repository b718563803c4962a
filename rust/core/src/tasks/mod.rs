//! Writes a graph file's `tasks` out as ordinary nodes, one for each member of its workspace.
//!
//! The result is a tree like that of any graph file, whose values keep the places of the tasks' lines. So it passes
//! through the one resolver, and a finding points at the task. The loader finds the members and hands them in.

mod body;
mod needs;
mod table;

use std::sync::Arc;

use self::body::Bodies;
use self::needs::Needs;
use self::table::Table;
use crate::draft::Draft;
use crate::findings::{self, Code, Problem};
use crate::language::template;
use crate::resolve::{Layout, Options};
use crate::source::{Kind, Sources, Tree, Value, Writer};
use crate::structure::members::{self, Companions};
use crate::structure::nodes::NodeId;

/// The name of the member that stands for the root. It has only the tasks that are written `//#TASK`.
pub const ROOT: &str = "//";

/// How a script of package.json is run.
#[derive(Clone, Debug)]
pub struct Script {
    pub command: Command,
    /// The values are templates.
    pub env: Vec<(String, String)>,
    /// The variables that the member's framework builds into its outputs.
    pub reads_env: Vec<&'static str>,
}

#[derive(Clone, Debug)]
pub enum Command {
    Shell(String),
    Arguments(Vec<String>),
}

/// What a member's lockfiles say of it.
#[derive(Clone, Debug, Default)]
pub struct Slice {
    /// Of the entries that it depends on. Empty if it has no lockfile.
    pub digest: String,
    /// The files that the digest stands in for.
    pub files: Vec<String>,
}

/// What the loader knows beyond the graph of members.
pub trait Manifests {
    fn script(&self, member: NodeId, name: &str) -> Option<Script>;
    fn slice(&self, member: NodeId) -> Option<&Slice>;
}

struct NoManifests;

impl Manifests for NoManifests {
    fn script(&self, _: NodeId, _: &str) -> Option<Script> {
        None
    }

    fn slice(&self, _: NodeId) -> Option<&Slice> {
        None
    }
}

/// Whose rules the tasks follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Own,
    /// A member without a task passes on only what that task needs, and selecting the task selects that.
    Turbo,
    /// There is one task, and each node has its member's id.
    Each,
}

pub struct Workspace<'w> {
    /// An imported graph, in which the nodes that have a folder are the members.
    pub members: Arc<Draft>,
    pub manifests: &'w dyn Manifests,
    pub dialect: Dialect,
}

/// Whether a document asks for a workspace, so that the loader must call [`expand`].
pub fn has_workspace(tree: &Tree) -> bool {
    let top = tree.root();
    let is_mapping = |key| top.get(key).is_some_and(|value| value.kind() == Kind::Map);
    // A large mapping of ids should not pay for the search.
    top.count() < 32
        && top.get("workspace").is_some()
        && (is_mapping("tasks") || is_mapping("nodes"))
        && tree.tagged().next().is_none()
}

/// The draft of a document that has `tasks`. Its places lie in `sources`.
pub fn expand(document: Value, workspace: &Workspace, sources: Sources, options: &Options) -> Draft {
    let mut problems = Vec::new();
    let table = match Table::read(document, workspace, &mut problems) {
        Ok(table) => table,
        Err(problem) => return Draft::unread(vec![*problem], sources),
    };
    let mut needs = Needs::new(&table, &mut problems);
    let tree = match write(document, &table, &mut needs) {
        Ok(tree) => tree,
        Err(problem) => return Draft::unread(vec![*problem], sources),
    };
    let mut draft = Draft::from_tree(&tree, sources, &Options { layout: Layout::Full, ..options.clone() });
    draft.findings.extend(findings::settle(problems, &draft.sources));
    draft.findings.extend(workspace.members.findings.iter().filter(|found| found.code != Code::Cycle).cloned());
    findings::sort(&mut draft.findings);

    let mut companions = Vec::new();
    for (slot, others) in needs.companions() {
        let nodes = others.into_iter().filter_map(|other| draft.nodes.find(&table.id(other))).collect();
        companions.push(Companions { member: table.member(slot), task: table.name(slot).into(), nodes });
    }
    let members = workspace.members.nodes.clone();
    Arc::make_mut(&mut draft.nodes).workspace = Some(Arc::new(members::Workspace { members, companions }));
    draft.workspace = Some(workspace.members.clone());
    draft
}

fn write(document: Value, table: &Table, needs: &mut Needs) -> Result<Tree<'static>, Box<Problem>> {
    let mut bodies = Bodies::new(table, document.get("defaults"));
    let nodes = document.get("nodes");
    let mut out = Writer::default();
    out.map(document.place(), |out| {
        let is_kept = |(key, _): &(Value, Value)| !matches!(key.text(), "workspace" | "tasks" | "nodes");
        document.entries().filter(is_kept).for_each(|entry| out.copy_entry(entry));
        let out = out.key("nodes", document.place());
        if let Some(wrong) = nodes.filter(|nodes| !matches!(nodes.kind(), Kind::Map | Kind::Null)) {
            return out.copy(wrong);
        }
        out.map(nodes.unwrap_or(document).place(), |out| {
            for (id, body) in nodes.into_iter().flat_map(Value::entries) {
                out.copy(id);
                needs.write_node(body, out);
            }
            for slot in table.present() {
                bodies.write(slot, needs, out);
            }
        });
    });
    out.finish()
}

impl Draft {
    /// The graph in which each member runs a shell command in its folder, after the members that it depends on.
    ///
    /// An imported graph keeps its edges, and what is known of them. Nothing if there are no members.
    pub fn with_command(&self, command: &str) -> Option<Draft> {
        let members = self.workspace.clone().unwrap_or_else(|| Arc::new(self.clone()));
        members.imported.as_ref()?.members().next()?;
        let mut out = Writer::default();
        out.map(0, |out| {
            out.key("tasks", 0).map(0, |out| {
                out.key("each", 0).map(0, |out| {
                    out.key("run", 0).text(&template::escape(command), 0);
                    out.key("needs", 0).text("^each", 0);
                    out.key("cache", 0).flag(false, 0);
                });
            });
        });
        let workspace = Workspace { members, manifests: &NoManifests, dialect: Dialect::Each };
        let draft = expand(out.finish().ok()?.root(), &workspace, Sources::default(), &Options::default());
        if self.imported.is_some() {
            return self.with_definitions_of(&draft.nodes);
        }
        Some(draft)
    }
}
