//! The folders that `.gitignore` files leave out.

use std::path::Path;

use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;

use crate::{Root, folders};

#[derive(Default)]
pub(crate) struct Ignored(Search);

impl Ignored {
    /// Takes in a folder's `.gitignore`. Those of the folders around it must come first.
    pub fn enter(&mut self, root: &Root, folder: &str) {
        let path = folders::child(folder, ".gitignore");
        if let Some(file) = root.load(&path) {
            // This fails only for a path that is not text, and then nothing more is ignored.
            _ = self.0.add_patterns_buffer(file.text.as_bytes(), path, Some(Path::new("")), Default::default());
        }
    }

    pub fn covers(&self, folder: &str) -> bool {
        self.verdict(folder) == Some(true)
    }

    /// Whether the last pattern that matches a folder leaves it out. Nothing if none matches.
    pub fn verdict(&self, folder: &str) -> Option<bool> {
        let found = self.0.pattern_matching_relative_path(folder.into(), Some(true), Case::Sensitive);
        found.map(|found| !found.pattern.is_negative())
    }
}
