//! Which modules of an import graph a changed file concerns.

use super::search::Search;
use super::{Changes, FileId, Reason};
use crate::imported::{FileNumber, Language, Modules, is_loaded_for_js_tests};
use crate::language::paths;
use crate::plumbing::table::{Map, Rows, Set};
use crate::structure::nodes::NodeId;

/// A module owns its files. A deleted source file concerns those who would have imported or run it.
pub(super) fn claim(search: &mut Search, modules: &Modules, changes: &Changes) {
    let codebase = &*modules.codebase;
    let numbers: Map<&str, FileNumber> = codebase.files.iter().map(|file| &*file.path).zip(0..).collect();
    let deleted: Set<&str> = changes.deleted_modules.iter().map(String::as_str).collect();
    // The reasons for the files that sought a name, and for those in a folder.
    let mut by_name = Map::<&str, Reason>::default();
    let mut by_folder = Map::<&str, Reason>::default();
    let changed = search.found.files.clone();
    for (file, path) in (0..).zip(changed.iter()) {
        if search.found.states[file as usize].is_ignored {
            continue;
        }
        if let Some(&number) = numbers.get(path) {
            search.mark_owner(modules.node_of(number), file, search.is_local(file));
        } else if let Some(stem) = codebase.language.stem(path).filter(|_| deleted.contains(path)) {
            let reason = Reason::Needed(search.found.entries.len() as u32);
            search.found.entries.push(path.into());
            by_name.extend(names(codebase.language, stem, &numbers).into_iter().map(|name| (name, reason)));
            by_folder.extend(served_folder(codebase.language, stem).map(|folder| (folder, reason)));
        } else {
            continue;
        }
        search.found.states[file as usize].is_owned = true;
    }
    for &folder in search.folders.iter().filter(|&&folder| !search.found.states[folder as usize].is_ignored) {
        by_folder.insert(changed.get(folder), Reason::File(folder));
    }
    if by_name.is_empty() && by_folder.is_empty() {
        return;
    }
    for (number, file) in (0..).zip(&codebase.files) {
        let sought = file.sought.lines().find_map(|name| by_name.get(name));
        let around = || paths::ancestors(&file.path).chain([""]).find_map(|folder| by_folder.get(folder));
        if let Some(&reason) = sought.or_else(around) {
            search.mark(modules.node_of(number), reason);
        }
    }
}

/// A file whose imports are unknown may import whatever changed.
pub(super) fn claim_for_unread(search: &mut Search, modules: &Modules) {
    let Some(changed): Option<FileId> = search.found.counted().next() else { return };
    for (number, file) in (0..).zip(&modules.codebase.files) {
        if file.fault.is_some() || file.has_unknown_import {
            search.mark(modules.node_of(number), Reason::Possible(changed));
        }
    }
}

/// The folder whose files a file may run with, because of its name alone.
fn served_folder(language: Language, stem: &str) -> Option<&str> {
    let (folder, name) = stem.rsplit_once('/').unwrap_or(("", stem));
    match language {
        Language::Python => ["__init__", "conftest"].contains(&name).then_some(folder),
        // Which package's tests loaded it is no longer known.
        Language::JavaScript => is_loaded_for_js_tests(stem).then_some(""),
    }
}

/// Every form in which an import may have sought a file that is gone.
fn names<'p>(language: Language, stem: &'p str, files: &Map<&str, FileNumber>) -> Vec<&'p str> {
    let mut names = vec![stem];
    match language {
        Language::JavaScript => {
            // `button.ios` answers to `button`, and a glob seeks a whole folder, which ends in a slash.
            names.extend(stem.rsplit_once('.').map(|(shared, _)| shared));
            names.extend(stem.match_indices('/').map(|(at, _)| &stem[..=at]).chain([""]));
        }
        Language::Python => {
            // Imports may start in any folder that is no package, and in a `src` that is one by mistake.
            let module = stem.strip_suffix("/__init__").unwrap_or(stem);
            let is_package = |folder: &str| files.contains_key(&*format!("{folder}/__init__.py"));
            let starts = paths::ancestors(module).filter(|folder| !is_package(folder) || folder.ends_with("src"));
            for name in starts.map(|folder| &module[folder.len() + 1..]).chain([module]) {
                names.push(name);
                // A computed name seeks a whole package, which ends in a slash.
                names.extend(name.match_indices('/').map(|(at, _)| &name[..=at]));
            }
        }
    }
    names
}

/// For each node, those that run with it though they don't import it.
pub(super) fn loaded_with(modules: &Modules, count: usize) -> Rows<NodeId> {
    let pairs = (0..).zip(&modules.codebase.files).flat_map(|(number, file)| {
        file.also_needs.iter().map(move |&needed| (modules.node_of(needed), modules.node_of(number)))
    });
    Rows::grouped(count, pairs)
}
