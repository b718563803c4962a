//! The workspace members that a graph's tasks belong to.

use std::sync::Arc;

use super::nodes::{NodeId, Nodes};
use crate::language::definition::Definition;
use crate::language::paths;
use crate::language::schema::Field;
use crate::language::template;
use crate::plumbing::table::{Map, Rows};
use crate::source::Value;

/// What selectors need of a workspace. Like `default`, it is no part of the canonical form.
#[derive(Debug)]
pub struct Workspace {
    /// One node for each member, with its folder and tags.
    pub members: Arc<Nodes>,
    pub companions: Vec<Companions>,
}

/// The nodes that are selected along with one member's task, or in its place if the member lacks it.
#[derive(Debug)]
pub struct Companions {
    pub member: NodeId,
    pub task: String,
    pub nodes: Vec<NodeId>,
}

/// A node's `member` key.
#[derive(Debug)]
pub struct Member {
    pub folder: String,
    /// The folders whose files it may read. It may also read what the members there use.
    pub uses: Vec<String>,
    /// If not, the node's `inputs` have taken the place of the member's files.
    pub has_files: bool,
}

impl Member {
    pub fn of(definition: Definition) -> Option<Member> {
        let tree = definition.tree(Field::Member)?;
        let keys = tree.root();
        let text = |value: Value| {
            let path = template::unescape(value.text().into());
            // A folder that is used may lie outside the root.
            paths::clean(&path).map_or_else(|| path.to_string(), String::from)
        };
        Some(Member {
            folder: keys.get("folder").map(text).unwrap_or_default(),
            uses: keys.get("uses").into_iter().flat_map(Value::items).map(text).collect(),
            has_files: keys.get("files").is_none(),
        })
    }
}

/// The folders that the nodes' `member` keys name, by number.
#[derive(Debug, Default)]
pub struct MemberFolders {
    pub paths: Vec<String>,
    /// For each folder, those that it uses.
    pub uses: Rows,
    numbers: Map<Vec<u8>, u32>,
    /// For each task, its folder and [`Member::has_files`].
    tasks: Map<NodeId, (u32, bool)>,
}

impl MemberFolders {
    pub fn new(nodes: &Nodes) -> Self {
        let mut folders = Self::default();
        let mut pairs = Vec::new();
        // The tasks of one member have the same key.
        let mut known = Map::default();
        for node in nodes.having(Field::Member) {
            let definition = nodes.definition(node);
            let task = *known.entry(definition.json(Field::Member)).or_insert_with(|| {
                let member = Member::of(definition).expect("the node has the key");
                let own = folders.add(member.folder);
                pairs.extend(member.uses.into_iter().map(|used| (own, folders.add(used))));
                (own, member.has_files)
            });
            folders.tasks.insert(node, task);
        }
        pairs.sort_unstable();
        pairs.dedup();
        folders.uses = Rows::grouped(folders.paths.len(), pairs.into_iter());
        folders
    }

    /// Returns the folder's number. One that is added after [`MemberFolders::new`] has no row in `uses`.
    pub fn add(&mut self, path: String) -> u32 {
        *self.numbers.entry(path.as_bytes().into()).or_insert_with(|| {
            self.paths.push(path);
            self.paths.len() as u32 - 1
        })
    }

    pub fn find(&self, path: &[u8]) -> Option<u32> {
        self.numbers.get(path).copied()
    }

    /// The innermost folder that is the path, or lies around it.
    pub fn around(&self, path: &str) -> Option<u32> {
        let root = (!path.starts_with("../")).then_some("");
        [path].into_iter().chain(paths::ancestors(path)).chain(root).find_map(|folder| self.find(folder.as_bytes()))
    }

    /// A task's folder, and [`Member::has_files`].
    pub fn of_task(&self, node: NodeId) -> Option<(u32, bool)> {
        self.tasks.get(&node).copied()
    }
}
