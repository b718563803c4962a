//! What importers add to a draft, and the search for graphs in a folder.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use edgewise_core::NodeId;
use edgewise_core::findings::{Code, did_you_mean};
use edgewise_core::imported::{self, Import, Kinds, Target, View};
use edgewise_core::settings::Level;
use edgewise_import::Importer;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::draft::Draft;
use crate::finding::{self, InvalidGraph};
use crate::nodes::checked;
use crate::release::{interruptible, released};
use crate::settings::Settings;

pyo3::import_exception!(edgewise.errors, UsageError);

#[pyclass(frozen, module = "edgewise._kernel")]
pub struct Imported {
    pub draft: Arc<edgewise_core::Draft>,
    pub data: Arc<imported::Imported>,
}

/// The names of an edge's kinds, and each piece of evidence as its kind and detail.
type EdgeDetails = (Vec<&'static str>, Vec<(&'static str, String)>);

/// The importing module, the imported one, the kind, the file's path from the root, and the line's number and text.
type ImportLine<'a> = (&'a str, &'a str, &'static str, &'a str, u32, &'a str);

pub fn kinds_named(names: &[String]) -> PyResult<Kinds> {
    names.iter().try_fold(Kinds::NONE, |all, name| {
        let help = || did_you_mean(name, Kinds::NAMES.into_iter());
        let unknown = || UsageError::new_err(format!("there is no kind of edge {name:?}; {}", help()));
        Ok(all.and(Kinds::named(name).ok_or_else(unknown)?))
    })
}

#[pymethods]
impl Imported {
    #[getter]
    fn importer(&self) -> &str {
        &self.data.origin.importer
    }

    #[getter]
    fn family(&self) -> &'static str {
        self.data.origin.family.name()
    }

    #[getter]
    fn looked_for(&self) -> Vec<String> {
        self.data.origin.looked_for.clone()
    }

    #[getter]
    fn lockfiles(&self) -> Vec<String> {
        self.data.origin.lockfiles.clone()
    }

    #[getter]
    fn has_members(&self) -> bool {
        self.data.members().next().is_some()
    }

    /// The folder that the paths in the file at `path` are relative to. Nothing for another package's importer.
    fn root(&self, path: PathBuf) -> Option<OsString> {
        let folders: Vec<&str> = self.data.members().map(|(_, folder)| folder).collect();
        Some(Importer::named(&self.data.origin.importer).first()?.root(&path, &folders).into())
    }

    /// The same, with the links between members that only a lockfile or their sources show.
    fn with_hidden_links(&self, py: Python, root: PathBuf) -> PyResult<Imported> {
        let Some(data) = released(py, || edgewise_import::with_hidden_links(&self.draft, &root))?.map(Arc::new) else {
            return Ok(Imported { draft: self.draft.clone(), data: self.data.clone() });
        };
        let mut draft = edgewise_core::Draft::clone(&self.draft);
        draft.imported = Some(data.clone());
        Ok(Imported { draft: Arc::new(draft), data })
    }

    /// Whether one of the files has this text in it.
    fn mentions(&self, text: &str) -> bool {
        self.draft.sources.mention(text)
    }

    fn folder(&self, node: NodeId) -> Option<&str> {
        self.data.details(node).folder.as_deref()
    }

    fn node<'py>(&self, py: Python<'py>, node: NodeId) -> PyResult<Bound<'py, PyDict>> {
        let details = self.data.details(checked(&self.draft.nodes, node)?);
        let dict = PyDict::new(py);
        dict.set_item("id", self.draft.nodes.id(node))?;
        dict.set_item("name", &details.name)?;
        dict.set_item("version", &details.version)?;
        dict.set_item("folder", &details.folder)?;
        dict.set_item("tags", PyTuple::new(py, &details.tags)?)?;
        dict.set_item("is_conditional", details.is_conditional)?;
        dict.set_item("has_matrix", details.has_matrix)?;
        dict.set_item("has_environment", details.has_environment)?;
        dict.set_item("has_write_permissions", details.has_write_permissions)?;
        dict.set_item("has_secrets", details.has_secrets)?;
        dict.set_item("only_collects", details.only_collects)?;
        dict.set_item("is_opaque", details.is_opaque())?;
        dict.set_item("is_unread", details.is_unread())?;
        dict.set_item("gaps", PyTuple::new(py, details.gaps.iter().map(ToString::to_string))?)?;
        dict.set_item("is_manual", details.is_manual)?;
        dict.set_item("may_fail", details.may_fail)?;
        dict.set_item("publishes", details.publishes)?;
        Ok(dict)
    }

    fn needs(&self, node: NodeId) -> PyResult<Vec<NodeId>> {
        Ok(self.draft.nodes.needs.row(checked(&self.draft.nodes, node)?).into())
    }

    fn edge(&self, dependency: NodeId, dependent: NodeId) -> PyResult<Option<EdgeDetails>> {
        let nodes = &self.draft.nodes;
        Ok(nodes.edge(dependency, checked(nodes, dependent)?).map(|edge| {
            let evidence = self.data.evidence(nodes, dependency, dependent).into_iter();
            let evidence = evidence.map(|found| (found.kind.name(), found.detail.to_string()));
            (self.data.kinds[edge].names().collect(), evidence.collect())
        }))
    }

    fn dev_edges_in_cycles(&self, py: Python) -> PyResult<Vec<(&str, &str)>> {
        let found = released(py, || self.draft.dev_edges_in_cycles())?;
        let nodes = &self.draft.nodes;
        Ok(found.into_iter().map(|(dependency, dependent)| (nodes.id(dependency), nodes.id(dependent))).collect())
    }

    fn without(&self, py: Python, kinds: Vec<String>) -> PyResult<Option<Draft>> {
        let draft = self.draft.clone();
        let kinds = kinds_named(&kinds)?;
        interruptible(py, draft.nodes.len(), move || draft.without(kinds).map(Draft::from))
    }

    /// Nothing unless this is an import graph.
    fn folded(&self, py: Python, depth: NonZeroUsize) -> PyResult<Option<Draft>> {
        let view = self.data.modules.as_ref().map(|modules| View { depth: Some(depth), ..modules.view });
        released(py, || self.draft.with_view(view?).map(Draft::from))
    }

    /// The imports that make an edge.
    fn imports(&self, dependency: NodeId, dependent: NodeId) -> PyResult<Vec<ImportLine<'_>>> {
        let Some(modules) = &self.data.modules else { return Ok(Vec::new()) };
        let files = &modules.codebase.files;
        let describe = |(file, import): (u32, &Import)| {
            let Target::File(target) = import.target else { return None };
            let file = &files[file as usize];
            let text = file.line_at(import.position);
            Some((
                &*file.id,
                &*files[target as usize].id,
                import.kind.names().next()?,
                &*file.path,
                import.position.line,
                text,
            ))
        };
        Ok(modules.behind(dependency, checked(&self.draft.nodes, dependent)?).filter_map(describe).collect())
    }

    /// The paths of the source files that a node stands for.
    fn files(&self, node: NodeId) -> PyResult<Vec<&str>> {
        let node = checked(&self.draft.nodes, node)?;
        Ok(self.data.modules.iter().flat_map(|modules| modules.files(node)).map(|(_, file)| &*file.path).collect())
    }

    /// Whether this is an import graph, and a file of that name could be one of its nodes.
    fn is_source(&self, path: &str) -> bool {
        self.data.modules.as_ref().is_some_and(|modules| modules.codebase.language.stem(path).is_some())
    }
}

/// The path of each graph in a folder, and its importer.
#[pyfunction]
fn discover(py: Python, folder: PathBuf, only_workspaces: bool) -> PyResult<Vec<(OsString, &'static str)>> {
    let found = released(py, || edgewise_import::discover(&folder, only_workspaces))?;
    Ok(found.into_iter().map(|found| (found.path.into(), found.importer.name())).collect())
}

/// The text of a graph file with tasks for the workspaces in a folder, if there is any task to write.
#[pyfunction]
fn first_tasks(py: Python, folder: PathBuf) -> PyResult<Option<String>> {
    let text = released(py, || edgewise_import::first_tasks(&folder))?;
    text.map_err(|findings| InvalidGraph::new_err((finding::wrap(findings),)))
}

/// The built-in importers that a name stands for, or all of them.
#[pyfunction]
#[pyo3(signature = (name=None))]
fn importers(name: Option<&str>) -> Vec<&'static str> {
    name.map_or(Importer::ALL.into(), Importer::named).into_iter().map(Importer::name).collect()
}

/// The names of the files that importers read beside the one that they are given.
#[pyfunction]
fn manifest_names() -> Vec<&'static str> {
    edgewise_import::MANIFESTS.into()
}

/// A workspace with its members' imports as its evidence. Nothing for any other graph.
#[pyfunction]
fn with_import_evidence(py: Python, draft: &Draft, root: PathBuf) -> PyResult<Option<Draft>> {
    released(py, || edgewise_import::with_import_evidence(&draft.0, &root).map(Draft::from))
}

/// A workspace with its findings of `undeclared-dependency`. No source is read if the settings turn those off.
#[pyfunction]
fn with_undeclared_dependencies(
    py: Python,
    draft: &Draft,
    root: PathBuf,
    settings: &Settings,
) -> PyResult<Option<Draft>> {
    if settings.0.levels.of(Code::UndeclaredDependency) == Some(Level::Off) {
        return Ok(None);
    }
    released(py, || edgewise_import::with_undeclared_dependencies(&draft.0, &root).map(Draft::from))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Imported>()?;
    module.add_function(wrap_pyfunction!(discover, module)?)?;
    module.add_function(wrap_pyfunction!(first_tasks, module)?)?;
    module.add_function(wrap_pyfunction!(with_import_evidence, module)?)?;
    module.add_function(wrap_pyfunction!(with_undeclared_dependencies, module)?)?;
    module.add_function(wrap_pyfunction!(manifest_names, module)?)?;
    module.add_function(wrap_pyfunction!(importers, module)?)
}
