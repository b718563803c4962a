//! The source files of a folder, found by what an import calls them.

use std::ops::Range;

use edgewise_core::imported::FileNumber;
use edgewise_core::table::Map;

use super::dialect::{Dialect, SourceName};
use crate::folders;

/// React Native picks `button.ios.js` for `./button`.
const PLATFORMS: [&str; 4] = [".native", ".ios", ".android", ".web"];

/// Which file is meant where several have one stem.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Preference {
    JavaScript,
    TypeScript,
    Types,
}

pub(super) struct Sources<'p> {
    /// Sorted.
    pub paths: Vec<&'p str>,
    pub names: Vec<SourceName<'p>>,
    by_stem: Map<&'p str, Vec<FileNumber>>,
}

impl<'p> Sources<'p> {
    /// `files` is sorted, and may hold any kind of file.
    pub fn new(files: &'p [String]) -> Self {
        let mut sources = Sources { paths: Vec::new(), names: Vec::new(), by_stem: Map::default() };
        for path in files {
            let Some(name) = SourceName::of(path) else { continue };
            let number = sources.paths.len() as FileNumber;
            let shared = PLATFORMS.iter().find_map(|platform| name.stem.strip_suffix(platform));
            for stem in [name.stem].into_iter().chain(shared) {
                sources.by_stem.entry(stem).or_default().push(number);
            }
            sources.paths.push(path);
            sources.names.push(name);
        }
        sources
    }

    /// The files that a path may mean, the likeliest first. It may lack its extension.
    pub fn file(&self, path: &str, preference: Preference) -> Vec<FileNumber> {
        let mut found = Vec::new();
        if let Some(written) = SourceName::of(path) {
            found = self.with_stem(written.stem, preference);
            found.retain(|&file| self.names[file as usize].answers_to(written.extension));
        }
        if found.is_empty() { self.with_stem(path, preference) } else { found }
    }

    pub fn with_stem(&self, stem: &str, preference: Preference) -> Vec<FileNumber> {
        let mut found = self.by_stem.get(stem).cloned().unwrap_or_default();
        found.sort_by_key(|&file| {
            let name = &self.names[file as usize];
            let is_preferred = match preference {
                Preference::JavaScript => name.dialect == Dialect::JavaScript,
                Preference::TypeScript => false,
                Preference::Types => name.dialect != Dialect::JavaScript,
            };
            (name.stem != stem, !is_preferred, name.rank)
        });
        found
    }

    /// The files whose paths start with a text.
    pub fn starting_with(&self, start: &str) -> Range<FileNumber> {
        let first = self.paths.partition_point(|path| *path < start);
        let count = self.paths[first..].partition_point(|path| path.starts_with(start));
        first as FileNumber..(first + count) as FileNumber
    }

    pub fn inside(&self, folder: &str) -> Range<FileNumber> {
        self.starting_with(&folders::child(folder, ""))
    }
}
