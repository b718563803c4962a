//! Which members of an imported graph a changed file belongs to.

use super::search::Search;
use super::{FileId, Reason};
use crate::imported::{Family, Imported, Origin};
use crate::language::paths;
use crate::plumbing::table::{Map, Set};
use crate::structure::nodes::NodeId;

/// A file belongs to the innermost member around it, and to those that read its folder.
pub(super) fn claim(search: &mut Search, imported: &Imported) {
    let origin = &imported.origin;
    let mut owners = Map::<&str, Vec<NodeId>>::default();
    let mut readers = Map::<&str, Vec<NodeId>>::default();
    let mut strays = Vec::new();
    for (node, folder) in imported.members() {
        let details = imported.details(node);
        owners.entry(folder).or_default().push(node);
        details.also_reads.iter().for_each(|folder| readers.entry(folder).or_default().push(node));
        strays.extend(details.stray_sources.iter().map(|pattern| (node, pattern)));
    }
    // A member that the root needs is followed like an edge, so these are only the other packages.
    let root_reads: Set<&str> =
        origin.root_needs.iter().map(String::as_str).filter(|folder| !owners.contains_key(folder)).collect();
    // A folder's nodes are marked once for its local files, and once for the rest.
    let mut marked = Set::default();

    let files = search.found.files.clone();
    for (file, path) in (0..).zip(files.iter()) {
        let state = search.found.states[file as usize];
        if state.is_compared || state.is_ignored {
            continue;
        }
        let around =
            || [path].into_iter().chain(paths::ancestors(path)).chain((!path.starts_with("../")).then_some(""));
        let mut is_owned = state.is_owned;
        for (node, _) in strays.iter().filter(|(_, pattern)| paths::matches_glob(pattern, path.as_bytes())) {
            search.mark(*node, Reason::File(file));
            is_owned = true;
        }
        for folder in around() {
            if let Some(nodes) = readers.get_mut(folder) {
                nodes.drain(..).for_each(|node| search.mark(node, Reason::File(file)));
                is_owned |= !folder.is_empty();
            }
        }
        if let Some(innermost) = around().find(|folder| owners.contains_key(folder)) {
            let is_own =
                !innermost.is_empty() || origin.root_sources.iter().any(|source| paths::is_within(path, source));
            let is_local = search.is_local(file);
            // A member at the root may read any file that is nobody's, but so may the others.
            if (is_own || !is_owned || origin.family == Family::Dump) && marked.insert((innermost, is_local)) {
                owners[innermost].iter().for_each(|&node| search.mark_owner(node, file, is_local));
            }
            is_owned |= is_own;
        }
        // In a ninja graph, a source file is a node.
        if let Some(node) = search.nodes.find(path).filter(|_| origin.family == Family::Dump && owners.is_empty()) {
            search.mark(node, Reason::File(file));
            is_owned = true;
        }
        if is_shared(origin, path) || around().any(|folder| root_reads.contains(folder)) {
            search.for_all.get_or_insert(Reason::Shared(file));
            is_owned = true;
        }
        search.found.states[file as usize].is_owned = is_owned;
    }
    claim_folders(search, imported);
}

/// A changed link or submodule affects those who have, or read, a folder inside it.
fn claim_folders(search: &mut Search, imported: &Imported) {
    let is_heeded = |&&file: &&FileId| !search.found.states[file as usize].is_ignored;
    let changed: Map<String, FileId> =
        search.folders.iter().filter(is_heeded).map(|&file| (search.found.files.get(file).into(), file)).collect();
    if changed.is_empty() {
        return;
    }
    for (node, own) in imported.members() {
        let read = imported.details(node).also_reads.iter().map(String::as_str);
        if let Some(&file) = read.chain([own]).flat_map(paths::ancestors).find_map(|folder| changed.get(folder)) {
            search.mark(node, Reason::File(file));
        }
    }
}

fn is_shared(origin: &Origin, path: &str) -> bool {
    // Tools also look for their settings in the folders around the root.
    let around_root = path.trim_start_matches("../");
    origin.shared_files.iter().any(|pattern| paths::matches(pattern, path) || paths::matches(pattern, around_root))
        || origin.lockfiles.iter().any(|pattern| paths::matches(pattern, path))
}

/// Whether the workspace would look for members at a folder or below it. One inside a member counts as its files.
pub fn may_hold_members(imported: &Imported, folder: &str) -> bool {
    let leads_there = |pattern: &String| {
        let mut parts = pattern.split('/');
        for name in folder.split('/') {
            match parts.next() {
                Some("**") => break,
                Some(part) if paths::matches_glob(part, name.as_bytes()) => {}
                _ => return false,
            }
        }
        true
    };
    let is_in_member = imported.members().any(|(_, member)| !member.is_empty() && paths::is_within(folder, member));
    !is_in_member && imported.origin.member_patterns.iter().any(leads_there)
}
