//! The Python imports that lead from one member of a uv workspace into another.

use edgewise_core::NodeId;
use edgewise_core::imported::{Import, Kinds, SourceFile, Target};
use edgewise_core::table::Set;

use super::{Members, Role, Use, Way};
use crate::folders::{self, around, folder_of, is_inside, name_of};
use crate::python_imports;

pub(super) fn uses(members: &Members, is_wanted: &(dyn Fn(NodeId, NodeId) -> bool + Sync)) -> Vec<Use> {
    let files = python_imports::source_files(members.root);
    let owners: Vec<Option<(NodeId, Role)>> = files.iter().map(|file| owner(members, &file.path)).collect();
    let ships = |own: &Option<(NodeId, Role)>| own.filter(|own| own.1 == Role::Shipped).map(|own| own.0);
    let with_code: Set<NodeId> = owners.iter().filter_map(ships).collect();
    let mut found = Vec::new();
    for (file, &own) in files.iter().zip(&owners) {
        let Some((user, role)) = own else { continue };
        for import in &file.imports {
            let Target::File(target) = import.target else { continue };
            // Only what a member ships comes with a dependency on it.
            let Some((needed, Role::Shipped)) = owners[target as usize] else { continue };
            if needed == user {
                continue;
            }
            let needed = bundle_of(members, &with_code, user, needed).unwrap_or(needed);
            if !is_wanted(user, needed) || is_in_other_project(members, &file.path) {
                continue;
            }
            let is_ambiguous = files[target as usize].shared_name.is_some();
            found.push(Use {
                user,
                needed,
                way: if is_ambiguous { Way::SharedName } else { Way::Name },
                kind: if is_conditional(file, import) { Kinds::LAZY } else { import.kind },
                path: file.path.clone(),
                excerpt: file.excerpt.clone(),
                position: import.position,
                role,
            });
        }
    }
    found
}

/// A member with no code of its own stands for its dependencies. This is the one through which `user` gets `needed`.
fn bundle_of(members: &Members, with_code: &Set<NodeId>, user: NodeId, needed: NodeId) -> Option<NodeId> {
    let nodes = &members.draft.nodes;
    if nodes.edge(needed, user).is_some() {
        return None;
    }
    let passes_it_on = |bundle| nodes.edge(needed, bundle).is_some_and(|edge| !members.imported.is_dev(edge));
    nodes.needs.row(user).iter().copied().find(|other| !with_code.contains(other) && passes_it_on(*other))
}

fn owner(members: &Members, path: &str) -> Option<(NodeId, Role)> {
    let (member, home) = members.owner(path)?;
    let name = name_of(path);
    let is_test = name.starts_with("test_") || name.ends_with("_test.py");
    let is_tool = ["conftest.py", "noxfile.py", "setup.py", "hatch_build.py"].contains(&name);
    // Much of what lies in the root is not the root member's own code.
    let is_stray = home.is_empty() && !members.imported.origin.root_sources.iter().any(|own| is_inside(path, own));
    Some((member, Role::of(&path[home.len()..], is_test || is_tool || is_stray)))
}

/// A project that is no member has dependencies of its own.
fn is_in_other_project(members: &Members, path: &str) -> bool {
    let mut inner = around(folder_of(path)).take_while(|folder| members.at(folder).is_none());
    inner.any(|folder| members.root.path(&folders::child(folder, "pyproject.toml")).is_file())
}

/// An import under `try` or `if` may be of something optional.
fn is_conditional(file: &SourceFile, import: &Import) -> bool {
    let before = file.excerpt.get(..import.position.offset as usize).unwrap_or_default();
    import.kind == Kinds::REQUIRED && before.ends_with([' ', '\t'])
}

/// The first names of the modules that the member in `home` ships.
pub(super) fn top_level_names(home: &str, files: &[&str]) -> Vec<String> {
    let inside = files.iter().filter_map(|path| Some(path[home.len()..].strip_suffix(".py")?.trim_start_matches('/')));
    let shipped = inside.filter(|path| Role::of(path, false) == Role::Shipped);
    let first = shipped.filter_map(|path| path.strip_prefix("src/").unwrap_or(path).split('/').next());
    let mut names: Vec<String> = first.map(String::from).collect();
    names.dedup();
    names
}
