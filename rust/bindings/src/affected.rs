//! The nodes that changed files affect.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use edgewise_core::affected::{self, Changes, Difference, Reason};
use edgewise_core::{NodeId, select};
use edgewise_import::{File, lock};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::finding::{self, InvalidPlan};
use crate::graph::Graph;
use crate::imported::Imported;
use crate::latest::{self, StateFolders};
use crate::nodes::{Nodes, checked, id_list};
use crate::release::{interruptible, released};
use crate::settings::Settings;

#[pyclass(frozen, module = "edgewise._kernel")]
pub struct Affected {
    nodes: Arc<edgewise_core::Nodes>,
    draft: Option<Arc<edgewise_core::Draft>>,
    found: affected::Affected,
}

/// A file that the graph comes from, before and after the change.
#[derive(FromPyObject)]
enum Versions<'py> {
    Graphs(Bound<'py, Graph>, Bound<'py, Graph>),
    Lockfiles(Vec<u8>, Vec<u8>),
}

enum Comparison {
    Graphs(edgewise_core::Graph, edgewise_core::Graph),
    Lockfiles(Vec<u8>, Vec<u8>),
}

/// The fields of `Changes` that Python finds on the disk and in git.
#[derive(FromPyObject)]
struct ChangedPaths {
    files: Vec<String>,
    aliases: Vec<String>,
    folders: Vec<String>,
    imports: HashMap<String, Vec<String>>,
    deleted_modules: Vec<String>,
    root: String,
    variables: HashMap<String, String>,
    state: Option<StateFolders>,
    turned: Vec<String>,
}

/// A reason's kind, file, lockfile entry and node, and all that as a sentence.
type Parts<'a> = (&'static str, Option<&'a str>, Option<&'a str>, Option<&'a str>, String);

#[pymethods]
impl Affected {
    #[new]
    #[expect(clippy::too_many_arguments, reason = "they are the changes, and the settings with their overrides")]
    fn new(
        py: Python,
        nodes: &Nodes,
        imported: Option<&Imported>,
        paths: ChangedPaths,
        sources: Vec<(String, Option<Versions>)>,
        earlier: Option<&Imported>,
        settings: &Settings,
        ignore: Vec<String>,
        do_unowned_count: bool,
    ) -> PyResult<Self> {
        let mut settings = settings.0.affected.clone();
        settings.ignore.extend(ignore);
        settings.unowned = if do_unowned_count { "affect" } else { "ignore" };
        let earlier = earlier.map(|earlier| earlier.draft.clone());
        let nodes = nodes.0.clone();
        let draft = imported.map(|imported| imported.draft.clone());
        let own = |versions| match versions {
            Versions::Graphs(old, new) => Comparison::Graphs(old.get().0.clone(), new.get().0.clone()),
            Versions::Lockfiles(old, new) => Comparison::Lockfiles(old, new),
        };
        let sources: Vec<_> = sources.into_iter().map(|(path, versions)| (path, versions.map(own))).collect();
        interruptible(py, nodes.len(), move || {
            let compare = |path: &str, comparison| match comparison {
                Comparison::Graphs(old, new) => Some(Difference::Definitions(affected::redefined(&old, &new))),
                Comparison::Lockfiles(old, new) => {
                    let [old, new] = [old, new].map(|bytes| File::decode(path.into(), bytes));
                    lock::changed_entries(draft.as_deref()?, path, &old, &new).map(Difference::Entries)
                }
            };
            let differences = sources.into_iter().map(|(path, comparison)| {
                let difference = comparison.and_then(|comparison| compare(&path, comparison));
                (path, difference.unwrap_or(Difference::Unknown))
            });
            let mut changes = Changes {
                files: paths.files,
                aliases: paths.aliases,
                folders: paths.folders,
                imports: paths.imports.into_iter().collect(),
                deleted_modules: paths.deleted_modules,
                root: paths.root,
                variables: paths.variables.into_iter().collect(),
                differences: differences.collect(),
                earlier,
                readers: affected::Readers::default(),
            };
            if let Some(latest) = latest::open(paths.state, &nodes) {
                changes.readers = latest.readers(&changes, &paths.turned);
            }
            let imported = draft.as_ref().and_then(|draft| draft.imported.as_deref());
            Self { found: affected::affected(&nodes, imported, &changes, &settings), nodes, draft }
        })
    }

    /// The modules that the nodes' `call`s name.
    #[staticmethod]
    fn called_modules(nodes: &Nodes) -> BTreeSet<String> {
        let calls = nodes.0.having(edgewise_core::schema::Field::Call);
        calls.filter_map(|node| affected::called_module(nodes.0.definition(node))).collect()
    }

    #[staticmethod]
    fn may_hold_members(imported: &Imported, folder: &str) -> bool {
        imported.draft.imported.as_deref().is_some_and(|imported| affected::may_hold_members(imported, folder))
    }

    fn only(&self, kept: Vec<NodeId>) -> PyResult<Self> {
        kept.iter().try_for_each(|&node| checked(&self.nodes, node).map(drop))?;
        Ok(Self { nodes: self.nodes.clone(), draft: self.draft.clone(), found: self.found.only(&kept) })
    }

    fn __len__(&self) -> usize {
        self.found.nodes().count()
    }

    fn ids<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        id_list(py, &self.nodes, &self.found.nodes().collect::<Vec<_>>())
    }

    fn changed<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        id_list(py, &self.nodes, &self.found.changed().collect::<Vec<_>>())
    }

    fn files(&self) -> Vec<&str> {
        self.found.counted().map(|file| self.found.files.get(file)).collect()
    }

    fn unowned(&self) -> Vec<&str> {
        self.found.unowned().map(|file| self.found.files.get(file)).collect()
    }

    fn unowned_patterns(&self) -> Vec<String> {
        self.found.unowned_patterns(&self.nodes, self.draft.as_ref().and_then(|draft| draft.imported.as_deref()))
    }

    fn unknown_owners(&self) -> Vec<String> {
        self.found.unknown_owners.clone()
    }

    fn reason(&self, node: NodeId) -> PyResult<Option<Parts<'_>>> {
        Ok(self.found.reasons[checked(&self.nodes, node)? as usize].map(|reason| self.parts(reason)))
    }

    /// A line for each affected node, with its id and its reason.
    fn text(&self, py: Python) -> PyResult<String> {
        released(py, || self.found.text(&self.nodes))
    }

    /// Each affected node's reason, as one JSON object.
    fn reasons_json(&self, py: Python) -> PyResult<String> {
        released(py, || self.found.reasons_json(&self.nodes))
    }

    /// The affected ids among what the selectors bring in. `nodes` has the same ids, and perhaps commands.
    fn within<'py>(
        &self,
        py: Python<'py>,
        nodes: &Nodes,
        selectors: Vec<String>,
        exclude: Vec<String>,
    ) -> PyResult<Bound<'py, PyList>> {
        if nodes.0.ids.joined() != self.nodes.ids.joined() || nodes.0.len() != self.nodes.len() {
            return Err(crate::imported::UsageError::new_err("the changes were worked out for another graph"));
        }
        let found = released(py, || {
            select::select(&nodes.0, &selectors, &exclude).map(|selection| self.found.within(&nodes.0, &selection))
        })?;
        id_list(py, &self.nodes, &found.map_err(|problems| InvalidPlan::new_err(finding::unlocated(problems)))?)
    }
}

impl Affected {
    fn parts(&self, reason: Reason) -> Parts<'_> {
        let parts = self.found.parts(&self.nodes, reason);
        (reason.name(), parts.file, parts.entry, parts.node, self.found.sentence(&self.nodes, reason))
    }
}
