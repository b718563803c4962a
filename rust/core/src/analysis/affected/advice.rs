//! What to write into the settings for the files that no node owns.

use std::collections::BTreeSet;

use super::Affected;
use crate::imported::Imported;
use crate::language::paths;
use crate::language::schema::Field;
use crate::plumbing::table::Set;
use crate::structure::nodes::Nodes;

impl Affected {
    /// A few sorted patterns that cover the unowned files, and hide nothing from a node that owns it.
    pub fn unowned_patterns(&self, nodes: &Nodes, imported: Option<&Imported>) -> Vec<String> {
        let owned = owned_paths(nodes, imported);
        let in_use: Set<&str> = owned.iter().flat_map(|path| paths::ancestors(path)).collect();
        let mut patterns = BTreeSet::new();
        for path in self.unowned().map(|file| self.files.get(file)) {
            let widest = paths::ancestors(path).take_while(|folder| !in_use.contains(folder)).last();
            let name = path.rsplit('/').next().unwrap_or(path);
            let pattern = match (widest, name.rsplit_once('.')) {
                (Some(folder), _) if imported.is_some() => paths::escape(folder),
                // In a graph file's project the folder may well hold sources, so only this kind of file is named.
                (Some(folder), Some((_, extension))) => {
                    format!("{}/**/*.{}", paths::escape(folder), paths::escape(extension))
                }
                _ => paths::escape(path),
            };
            patterns.insert(if pattern.starts_with(['!', '~']) { format!("\\{pattern}") } else { pattern });
        }
        patterns.into_iter().collect()
    }
}

/// The files and folders that `ignore` could take away from a node.
fn owned_paths(nodes: &Nodes, imported: Option<&Imported>) -> Vec<String> {
    let Some(imported) = imported else {
        let folders = nodes.having(Field::Cwd).filter_map(|node| nodes.definition(node).text(Field::Cwd));
        return folders.filter_map(|folder| paths::clean(&folder).map(String::from)).collect();
    };
    let origin = &imported.origin;
    let mut owned: Vec<String> =
        [&origin.shared_files, &origin.lockfiles, &origin.root_sources, &origin.root_needs].map(Vec::as_slice).concat();
    for (node, folder) in imported.members() {
        let details = imported.details(node);
        owned.push(folder.into());
        owned.extend(details.also_reads.iter().chain(&details.stray_sources).cloned());
    }
    owned.extend(imported.modules.iter().flat_map(|modules| &modules.codebase.files).map(|file| file.path.clone()));
    if owned.is_empty() {
        // In a ninja graph, a source file is a node.
        owned.extend(nodes.ids.iter().filter(|id| id.contains('/')).map(String::from));
    }
    owned
}
