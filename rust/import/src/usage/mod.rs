//! What the members of a uv or JavaScript workspace declare, against what their sources import.
//!
//! This reads every source file, so it is left until `check` or `audit` asks.

mod evidence;
mod mentions;
mod python;
mod undeclared;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use edgewise_core::imported::{Family, Imported, Kinds, Language, Position};
use edgewise_core::table::{Map, Set};
use edgewise_core::{Draft, NodeId};

pub use evidence::with_import_evidence;
pub use undeclared::with_undeclared_dependencies;

use crate::folders::{around, folder_of};
use crate::{Importer, Root, js_imports, walk};

/// What a source file is to its member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    /// Part of what the member gives to others.
    Shipped,
    /// A test, a script or an example.
    Development,
    /// Code that is only text, such as a generator's template or a compiler's test case.
    Data,
}

impl Role {
    /// To judge by its path inside the member. `is_for_development` is what the name says, in its language.
    pub fn of(path: &str, is_for_development: bool) -> Role {
        const DATA: &str = "fixtures snapshots templates template testdata test-data test-files";
        const DEVELOPMENT: &str = "test tests mocks e2e scripts examples docs bench benches benchmarks stories";
        let lies_in = |names: &str| {
            let is_named = |folder: &str| names.split(' ').any(|name| name == folder.trim_matches('_'));
            folder_of(path).split('/').any(is_named)
        };
        let is_hidden = path.split('/').any(|name| name.starts_with('.'));
        let is_for_development = is_for_development || is_hidden || lies_in(DEVELOPMENT);
        // Among a member's own code, a folder of templates may well hold modules.
        if lies_in(DATA) && (is_for_development || !path.contains("src/")) {
            Role::Data
        } else if is_for_development {
            Role::Development
        } else {
            Role::Shipped
        }
    }
}

/// How an import reaches another member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Way {
    /// By the name that the member is installed under.
    Name,
    /// By a name that several members have, so it may mean another of them.
    SharedName,
    /// By a relative path or an alias, which needs no installation.
    Path,
}

/// An import in one member that leads into another.
#[derive(Clone, Debug)]
pub(crate) struct Use {
    pub user: NodeId,
    pub needed: NodeId,
    pub way: Way,
    pub kind: Kinds,
    pub path: String,
    pub excerpt: Arc<String>,
    pub position: Position,
    pub role: Role,
}

/// A workspace's members, and the files in it.
pub(crate) struct Members<'m> {
    pub root: &'m Root,
    files: OnceLock<Vec<String>>,
    draft: &'m Draft,
    imported: &'m Imported,
    language: Language,
    by_folder: Map<&'m str, NodeId>,
    /// The folders that have a member somewhere below them.
    outer: Set<&'m str>,
}

/// Calls `work` if the draft is a workspace of several members, whose language is known.
fn with_members<R>(draft: &Draft, root: &Path, work: impl FnOnce(&Members) -> Option<R>) -> Option<R> {
    let imported = draft.imported.as_deref().filter(|imported| imported.origin.family == Family::Workspace)?;
    let language = match Importer::named(&imported.origin.importer)[..] {
        [Importer::Js] => Language::JavaScript,
        [Importer::UvWorkspace] => Language::Python,
        _ => return None,
    };
    let by_folder: Map<&str, NodeId> = imported.members().map(|(node, folder)| (folder, node)).collect();
    if by_folder.len() < 2 {
        return None;
    }
    let root = Root::new(root.into());
    let outer = by_folder.keys().flat_map(|folder| around(folder).skip(1)).collect();
    let members = Members { root: &root, files: OnceLock::new(), draft, imported, language, by_folder, outer };
    work(&members)
}

impl<'m> Members<'m> {
    /// Every file in the root, sorted.
    pub fn files(&self) -> &[String] {
        self.files.get_or_init(|| walk::files(self.root))
    }

    fn has_sources(&self) -> bool {
        self.files().iter().any(|path| self.is_source(path))
    }

    pub fn at(&self, folder: &str) -> Option<NodeId> {
        self.by_folder.get(folder).copied()
    }

    /// The innermost member around a file, and its folder.
    pub fn owner<'p>(&self, path: &'p str) -> Option<(NodeId, &'p str)> {
        around(folder_of(path)).find_map(|folder| Some((self.at(folder)?, folder)))
    }

    pub fn has_inner(&self, folder: &str) -> bool {
        self.outer.contains(folder)
    }

    fn folder(&self, member: NodeId) -> &'m str {
        self.imported.details(member).folder.as_deref().unwrap_or_default()
    }

    fn is_source(&self, path: &str) -> bool {
        match self.language {
            Language::JavaScript => js_imports::is_source(path),
            Language::Python => path.ends_with(".py") || path.ends_with(".pyi"),
        }
    }

    /// The imports between those pairs of a user and a needed member that are wanted, by pair and then in file order.
    fn uses(&self, is_wanted: &(dyn Fn(NodeId, NodeId) -> bool + Sync)) -> Vec<Use> {
        let mut found = match self.language {
            Language::JavaScript if !self.has_sources() => Vec::new(),
            Language::JavaScript => js_imports::uses(self, is_wanted),
            Language::Python => python::uses(self, is_wanted),
        };
        found.sort_by_key(|found| (found.user, found.needed));
        found
    }
}

fn by_pair(uses: &[Use]) -> impl Iterator<Item = &[Use]> {
    uses.chunk_by(|a, b| (a.user, a.needed) == (b.user, b.needed))
}
