use std::ffi::OsString;
use std::path::PathBuf;

use edgewise_core::NodeId;
use edgewise_store::system::{bytes, os_path};
use edgewise_store::watch::{self, Change, ChangeKind};
use pyo3::prelude::*;

use crate::cache::Cache;
use crate::plan::Plan;
use crate::release::released;

/// The path, whether it was there before and is now, and whether git ignores it.
type ChangeRow = (OsString, bool, bool, bool);

#[pyclass(module = "edgewise._kernel")]
pub struct Interests(watch::Interests);

#[pymethods]
impl Interests {
    #[new]
    fn new(plan: &Plan, is_partial: bool) -> Self {
        let mut interests = watch::Interests::new(plan.0.clone());
        interests.is_partial = is_partial;
        Self(interests)
    }

    fn add_files(&mut self, node: NodeId, paths: Vec<OsString>) {
        paths.iter().for_each(|path| self.0.add_use(node, bytes(path), false));
    }

    /// Takes in what a run's nodes have used.
    fn learn(&mut self, py: Python, cache: &Cache, failed: Vec<NodeId>) -> PyResult<()> {
        self.0.failed = failed.into_iter().collect();
        released(py, || cache.0.add_uses(&mut self.0))
    }

    /// The nodes, with all that needs them or `also`. For each change, whether it matters, and whether it is read.
    fn concerned(
        &self,
        py: Python,
        changes: Vec<ChangeRow>,
        also: Vec<NodeId>,
    ) -> PyResult<(Vec<NodeId>, Vec<bool>, Vec<bool>)> {
        let change = |(path, was_there, is_there, is_ignored): ChangeRow| {
            let kind = match (was_there, is_there) {
                (true, true) => ChangeKind::Edited,
                (false, _) => ChangeKind::Added,
                (true, false) => ChangeKind::Removed,
            };
            Change { path: bytes(&path).into(), kind, is_ignored }
        };
        let changes: Vec<Change> = changes.into_iter().map(change).collect();
        let found = released(py, || self.0.concerned(&changes, &also))?;
        Ok((found.nodes, found.matters, found.is_read))
    }
}

#[pyclass(frozen, module = "edgewise._kernel")]
pub struct Watcher(watch::Watcher);

#[pymethods]
impl Watcher {
    #[new]
    fn new(root: PathBuf) -> PyResult<Self> {
        Ok(Self(watch::Watcher::new(&root)?))
    }

    fn cover(&self, py: Python, interests: &Interests) -> PyResult<()> {
        Ok(released(py, || self.0.cover(&interests.0))??)
    }

    fn cover_uses(&self, py: Python, interests: &Interests) -> PyResult<()> {
        Ok(released(py, || self.0.cover_uses(&interests.0))??)
    }

    /// Sleeps until there are events. Returns false after `stop`.
    fn wait(&self, py: Python) -> PyResult<bool> {
        released(py, || self.0.wait())
    }

    fn stop(&self) {
        self.0.stop();
    }

    fn take(&self, py: Python, interests: &Interests) -> PyResult<Vec<ChangeRow>> {
        let row = |Change { path, kind, is_ignored }| {
            (os_path(&path).into(), kind != ChangeKind::Added, kind != ChangeKind::Removed, is_ignored)
        };
        Ok(released(py, || self.0.take(&interests.0))??.into_iter().map(row).collect())
    }
}
