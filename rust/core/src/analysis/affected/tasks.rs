//! Which tasks a changed file belongs to, through their members.

use std::convert::Infallible;

use super::search::Search;
use super::{Affected, FileId};
use crate::language::paths::{self, Inputs};
use crate::structure::condensed::Condensed;
use crate::structure::members::MemberFolders;
use crate::structure::nodes::NodeId;

pub(super) struct Members {
    folders: MemberFolders,
    /// By folder: the changed files in it.
    changed: Vec<Vec<FileId>>,
    /// By folder: a changed file in some other folder that it uses, directly or not.
    used: Vec<Option<FileId>>,
}

impl Members {
    /// Marks the files in members' folders as owned.
    pub fn claim(search: &mut Search) -> Self {
        let mut folders = MemberFolders::new(search.nodes);
        let graph = Condensed::new(&folders.uses);
        let known = folders.paths.len() as u32;
        // A member without tasks owns its files too, and so keeps them from affecting everything.
        for (_, folder) in search.nodes.workspace.iter().flat_map(|workspace| &workspace.members.folders) {
            folders.add(folder.clone());
        }
        let found = &mut search.found;
        let mut changed = vec![Vec::new(); folders.paths.len()];
        for (file, path) in (0..).zip(found.files.iter()) {
            let state = &mut found.states[file as usize];
            if let Some(folder) = folders.around(path).filter(|_| !state.is_compared) {
                let is_root = folders.paths[folder as usize].is_empty();
                // Any member may read a file that lies in none but the root.
                state.is_owned |= !is_root || state.is_ignored && folder < known;
                changed[folder as usize].push(file);
            }
        }
        for &file in &search.folders {
            let inside = (0..).zip(&folders.paths).filter(|(_, path)| paths::is_within(path, found.files.get(file)));
            inside.for_each(|(folder, _): (usize, _)| changed[folder].push(file));
        }
        let mut sums = graph.no_sums();
        let mut reached = |folder| {
            let Ok(first) = graph.sum(folder, &mut sums, |group, beyond| {
                let own = group.iter().filter_map(|&folder| changed[folder as usize].first());
                Ok::<Option<FileId>, Infallible>(own.chain(beyond.into_iter().flatten()).min().copied())
            });
            *first
        };
        let used = (0..known).map(|folder| folders.uses.row(folder).iter().filter_map(|&used| reached(used)).min());
        Self { used: used.collect(), folders, changed }
    }

    /// For a task: a changed file that is one of its inputs, and one that it may read.
    pub fn changed_files(
        &self,
        node: NodeId,
        inputs: &Inputs,
        found: &Affected,
    ) -> Option<(Option<FileId>, Option<FileId>)> {
        let (folder, has_files) = self.folders.of_task(node)?;
        let is_kept = |&file: &FileId| {
            !inputs.exclusions().iter().any(|exclusion| exclusion.matches(found.files.get(file).as_bytes()))
        };
        let own = self.changed[folder as usize].iter().copied().find(is_kept);
        let used = self.used[folder as usize];
        Some(if has_files { (own, used) } else { (None, own.or(used)) })
    }
}
