//! Which changed files the latest results depend on.

use edgewise_core::affected::{Changes, Readers};
use edgewise_core::paths;
use edgewise_core::paths::bytes::ancestors;
use edgewise_core::table::{Map, Set};

use super::{Latest, has_changed};
use crate::key::Scan;
use crate::reads::{Access, Inspector, Read, is_shared};

/// The changed paths, by the paths of the reads that they bear on.
#[derive(Default)]
struct Index<'c> {
    files: Map<&'c [u8], &'c str>,
    /// Links and submodules, below which anything may have changed.
    folders: Map<&'c [u8], &'c str>,
    /// By folder: the changed files in it, at any depth.
    inside: Map<&'c [u8], Vec<&'c str>>,
    /// The files and folders that the change adds or removes.
    turned: Set<&'c [u8]>,
}

impl<'c> Index<'c> {
    fn new(changes: &'c Changes, turned: &'c [String]) -> Self {
        let mut index = Self::default();
        for file in changes.files.iter().filter(|file| !file.starts_with("../")) {
            index.files.insert(file.as_bytes(), file);
            for folder in paths::ancestors(file).chain([""]) {
                index.inside.entry(folder.as_bytes()).or_default().push(file);
            }
        }
        index.folders.extend(changes.folders.iter().map(|folder| (folder.as_bytes(), folder.as_str())));
        index.turned.extend(turned.iter().map(String::as_bytes));
        index
    }

    /// The changed paths that a read depends on.
    fn causes(&self, inspector: &Inspector, read: &Read) -> Vec<&'c str> {
        let mut causes = Vec::from_iter(self.files.get(read.path).copied());
        if !self.folders.is_empty() {
            causes.extend(ancestors(read.path).chain([read.path]).filter_map(|folder| self.folders.get(folder)));
        }
        let Some(inside) = self.inside.get(read.path) else { return causes };
        if self.turned.contains(read.path) {
            causes.extend(inside);
        } else if read.access == Access::Listed {
            let start = read.path.len() + usize::from(!read.path.is_empty());
            causes.extend(inside.iter().filter(|file| {
                let entry = &file.as_bytes()[..file[start..].find('/').map_or(file.len(), |end| start + end)];
                let is_folder = entry.len() < file.len();
                self.turned.contains(entry)
                    && inspector.counts_in_listing(entry, is_folder, is_shared(read.path, read.access))
            }));
        }
        // A list of files does not say which of them are new.
        if causes.is_empty() && has_changed(inspector, read) {
            causes.extend(inside);
        }
        causes
    }
}

impl Latest<'_> {
    /// `turned` has the changed files that the change adds or removes, and such folders around them.
    pub fn readers(&self, changes: &Changes, turned: &[String]) -> Readers {
        let scan = Scan::new(&self.host);
        let index = Index::new(changes, turned);
        let mut readers = Readers::default();
        let mut owned = Set::default();
        let mut has_undeclared = false;
        let mut others = Vec::new();
        for observed in self.all_observed() {
            let node = observed.node;
            let inspector = self.inspector(&scan, node);
            let mut first: Option<&str> = None;
            for read in observed.reads().filter(|read| read.access != Access::Notes) {
                let causes = index.causes(&inspector, &read);
                first = first.into_iter().chain(causes.iter().copied()).min();
                has_undeclared |= !read.is_declared && !causes.is_empty();
                // Many tools list the root, which says nothing of who uses a new file there.
                if !read.path.is_empty() {
                    owned.extend(causes);
                }
                let is_unordered = |&producer: &_| producer != node && !inspector.has_ancestor(producer);
                if !read.is_declared
                    && let Some(producer) = inspector.producers().of(read.path).filter(is_unordered)
                {
                    let known = readers.by_hidden_producer.entry(producer).or_default();
                    known.extend((known.last() != Some(&node)).then_some(node));
                }
            }
            if let Some(file) = first {
                readers.first_files.push((node, file.into()));
            } else {
                others.push(observed);
            }
        }
        for observed in others {
            let inspector = self.inspector(&scan, observed.node);
            // The check looks at each of its files, so it is made only where it may matter.
            let may_matter = has_undeclared || inspector.inputs().is_auto();
            if may_matter && self.is_complete(&observed, &inspector) {
                readers.untouched.insert(observed.node);
            }
        }
        readers.owned = owned.into_iter().map(String::from).collect();
        readers
    }
}
