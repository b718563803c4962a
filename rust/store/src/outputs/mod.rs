//! The files that a cached node owns: finding, comparing, collecting, clearing and writing them.

pub(crate) mod bytecode;
mod cleaner;
mod collect;
mod owners;
mod tree;

use std::io;

use edgewise_core::definition::Definition;
use edgewise_core::paths::bytes::{is_within, name};
use edgewise_core::paths::{self, Pattern};
use edgewise_core::schema::Field;

pub(crate) use self::cleaner::Cleaner;
pub(crate) use self::collect::Collector;
pub(crate) use self::owners::Owners;
pub use self::tree::write_tree;
use crate::budget::IoBudget;
use crate::host::Host;
use crate::receipt::Receipt;
use crate::system::Kind;
use crate::walk::{self, Found};

/// A node's `outputs` or its `reports`, and what is there now, sorted.
pub(crate) struct Declared<'a> {
    pub owners: Owners<'a>,
    pub found: Vec<Found>,
    /// One task serves many members, so a glob of its may match nothing.
    is_of_task: bool,
}

impl<'a> Declared<'a> {
    fn find(
        host: &Host,
        definition: Definition<'a>,
        field: Field,
        stands_for_folder: &dyn Fn(&[u8]) -> bool,
    ) -> io::Result<Self> {
        let owners = Owners::new(paths::patterns(definition, field).collect());
        let mut found = Vec::new();
        for pattern in &owners.patterns {
            walk::output(host, pattern, &|path| owners.leaves_out(path), stands_for_folder, &mut found)?;
        }
        found.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        found.dedup_by(|a, b| a.path == b.path);
        Ok(Self { owners, found, is_of_task: definition.has(Field::Member) })
    }

    pub fn get(&self, path: &[u8]) -> Option<&Found> {
        let place = self.found.binary_search_by(|file| file.path[..].cmp(path)).ok()?;
        Some(&self.found[place])
    }

    /// A pattern that nothing answers to.
    pub fn unwritten(&self) -> Option<&Pattern<'a>> {
        let is_written = |pattern: &Pattern| {
            if !pattern.is_glob {
                return self.get(pattern.bytes()).is_some();
            }
            let first = self.found.partition_point(|file| &file.path[..] < pattern.prefix());
            self.is_of_task || self.found[first..].iter().any(|file| pattern.owns(&file.path))
        };
        self.owners.patterns.iter().find(|pattern| !is_written(pattern))
    }
}

/// All that one node owns.
pub(crate) struct OwnedFiles<'a> {
    /// Without the reports that lie among them, which enter no key.
    pub outputs: Declared<'a>,
    pub reports: Declared<'a>,
}

impl<'a> OwnedFiles<'a> {
    /// `stands_for_folder` is asked about each output that is itself a link to a folder.
    pub fn find(
        host: &Host,
        definition: Definition<'a>,
        stands_for_folder: &dyn Fn(&[u8]) -> bool,
    ) -> io::Result<Self> {
        let mut outputs = Declared::find(host, definition, Field::Outputs, stands_for_folder)?;
        let reports = Declared::find(host, definition, Field::Reports, stands_for_folder)?;
        if !reports.found.is_empty() {
            outputs.found.retain(|file| !reports.owners.owns(&file.path));
        }
        Ok(Self { outputs, reports })
    }

    /// As [`OwnedFiles::find`], between two attempts.
    ///
    /// A user may link an output folder to another disk, and a node may make a link as its output. A link that the
    /// node's `last` result does not have is the user's if its target is empty, or holds that result's files.
    pub fn find_after(host: &Host, definition: Definition<'a>, last: &dyn Fn() -> Option<Vec<u8>>) -> io::Result<Self> {
        let stands_for_folder = |path: &[u8]| {
            let last = last();
            let last = last.as_deref().and_then(Receipt::read);
            let mut made = last.iter().flat_map(Receipt::files).filter(|file| is_within(file.path, path));
            if made.next().is_some_and(|file| file.kind == Kind::Link) {
                return false;
            }
            // Nothing of a node that keeps its files is ever cleared.
            definition.has(Field::Keep)
                || made.any(|file| matches!(host.root.stat(file.path, false), Ok(Some(_))))
                || host.listings.of(&host.root, path).is_ok_and(|listing| listing.is_empty())
        };
        Self::find(host, definition, &stands_for_folder)
    }

    /// What lies at these paths, which no pattern declares.
    pub fn at<'p>(host: &Host, paths: impl Iterator<Item = &'p [u8]>) -> io::Result<Self> {
        let undeclared = |found| Declared { owners: Owners::new(Vec::new()), found, is_of_task: false };
        let mut found = Vec::new();
        walk::stat_all(&host.root, paths.map(Vec::from).collect(), &mut found)?;
        Ok(Self { outputs: undeclared(found), reports: undeclared(Vec::new()) })
    }

    pub fn found(&self) -> impl Iterator<Item = &Found> {
        self.outputs.found.iter().chain(&self.reports.found)
    }

    pub fn patterns(&self) -> impl Iterator<Item = &Pattern<'a>> {
        self.outputs.owners.patterns.iter().chain(&self.reports.owners.patterns)
    }

    pub fn owner(&self, path: &[u8]) -> Option<&Pattern<'a>> {
        self.outputs.owners.owner(path).or_else(|| self.reports.owners.owner(path))
    }

    pub fn refuse_virtual_environment(&self) -> io::Result<()> {
        let marked = self.outputs.found.iter().find_map(|file| file.path.strip_suffix(b"/pyvenv.cfg"));
        let named = || self.outputs.owners.patterns.iter().map(Pattern::prefix).find(|path| name(path) == b".venv");
        let Some(path) = marked.or_else(named) else { return Ok(()) };
        Err(io::Error::other(format!(
            "its output {} is a virtual environment, which holds absolute paths and can't be restored; drop `outputs` and use the installer form, as in `{{run: uv sync, inputs: [pyproject.toml, uv.lock], cache: false}}`",
            crate::shown(path)
        )))
    }
}

/// The outputs and the reports of a node as they are now, as lists that [`crate::receipt::Files`] reads.
pub fn survey(host: &Host, definition: Definition, budget: &IoBudget) -> io::Result<[Vec<u8>; 2]> {
    let owned = OwnedFiles::find(host, definition, &|_| false)?;
    let collector = Collector::new(host, budget);
    Ok([collector.list(&owned.outputs.found)?, collector.list(&owned.reports.found)?])
}
