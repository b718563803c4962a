//! What a test runner loads for a test file, beside what that file imports.

use edgewise_core::imported::{FileNumber, is_loaded_for_js_tests};
use edgewise_core::table::{Map, Set};

use super::dialect::stem;
use super::project::Project;
use crate::folders::{around, folder_of, name_of};

/// The keys of vitest's and Jest's settings that name files to load.
pub(super) const SETUP_KEYS: [&str; 6] =
    ["setupFiles", "setupFilesAfterEnv", "globalSetup", "globalTeardown", "snapshotSerializers", "testEnvironment"];
/// The methods of `vi` and `jest` that take a module's name.
pub(super) const MOCKING: [&str; 6] = ["mock", "doMock", "importActual", "importMock", "requireActual", "requireMock"];

pub(super) fn is_test(path: &str) -> bool {
    let ending = name_of(stem(path)).rsplit(['.', '_']).next();
    matches!(ending, Some("test" | "spec" | "test-d" | "spec-d" | "bench")) || path.contains("__tests__/")
}

/// By folder, the files that are loaded for each test below it.
pub(super) struct Runners<'p>(Map<&'p str, Vec<FileNumber>>);

impl<'p> Runners<'p> {
    /// `setups` are the texts under the [`SETUP_KEYS`] of any file.
    ///
    /// Settings are often shared, and then a path in them starts at each package that uses them. So a setup file is any
    /// whose path ends in one of these texts.
    pub fn new(project: &Project<'p>, setups: &[&str]) -> Self {
        let ending =
            |text: &&'_ str| stem(text.trim_start_matches("<rootDir>").trim_start_matches(['.', '/'])).to_owned();
        let endings: Set<String> = setups.iter().filter(|text| text.contains(['.', '/'])).map(ending).collect();
        let mut loaded = Map::<&str, Vec<FileNumber>>::default();
        for (file, (&path, name)) in (0..).zip(project.sources.paths.iter().zip(&project.sources.names)) {
            let stem = name.stem;
            let mut own_endings = [stem].into_iter().chain(stem.match_indices('/').map(|(at, _)| &stem[at + 1..]));
            let is_setup = own_endings.any(|own| endings.contains(own.trim_start_matches('.')));
            if is_setup || is_loaded_for_js_tests(stem) {
                let home = project.owner(folder_of(path)).unwrap_or_default();
                loaded.entry(home).or_default().push(file);
            }
        }
        Runners(loaded)
    }

    pub fn loaded_for(&self, test: &'p str) -> impl Iterator<Item = FileNumber> {
        around(folder_of(test)).filter_map(|folder| self.0.get(folder)).flatten().copied()
    }
}
