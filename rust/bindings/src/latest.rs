//! What observation shows: a run's findings, and what the latest results read.

use std::ffi::OsString;
use std::path::PathBuf;

use edgewise_core::NodeId;
use edgewise_core::analysis::mismatch::{self, Mismatch};
use edgewise_core::findings::Code;
use edgewise_store::latest::Latest;
use edgewise_store::reads::{FindingCode, Producers};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::draft::Draft;
use crate::finding::Finding;
use crate::nodes::{Nodes, checked};
use crate::release::released;
use crate::settings::Settings;

/// A root that has results, and their store.
pub type StateFolders = (PathBuf, PathBuf);
/// The code, the node whose output was read, the number of paths, and the first of them.
type NotedFinding = (String, String, usize, Vec<OsString>);

/// State that can't be read says nothing, which is always safe.
pub fn open(folders: Option<StateFolders>, nodes: &edgewise_core::Nodes) -> Option<Latest<'_>> {
    let (root, store) = folders?;
    Latest::open(root, store, nodes).ok()
}

/// Words the findings that the cache has noted. Each is `None` if the settings turn it off.
#[pyfunction]
fn run_findings(
    py: Python,
    nodes: &Nodes,
    source: Option<&Draft>,
    settings: &Settings,
    rows: Vec<(NodeId, NotedFinding)>,
) -> PyResult<Vec<Option<Finding>>> {
    let mut all = Vec::new();
    for (node, (code, producer, count, paths)) in rows {
        let noted = FindingCode::named(&code).ok_or_else(|| PyValueError::new_err("there is no such finding code"))?;
        all.push(Mismatch {
            code: match noted {
                FindingCode::UndeclaredInput => Code::UndeclaredInput,
                FindingCode::UndeclaredOutput | FindingCode::EditedFile => Code::UndeclaredOutput,
                FindingCode::HiddenEdge => Code::HiddenEdge,
            },
            is_edit: noted == FindingCode::EditedFile,
            node: checked(&nodes.0, node)?,
            producer: nodes.0.find(&producer),
            count,
            paths: paths.iter().map(|path| path.to_string_lossy().into()).collect(),
        });
    }
    let source = source.map(|draft| &*draft.0);
    let found = released(py, || mismatch::findings(&nodes.0, source, &settings.0.levels, &all))?;
    Ok(found.into_iter().map(|finding| finding.map(Finding)).collect())
}

/// Tells which node's outputs or reports cover a path.
#[pyclass(frozen, module = "edgewise._kernel", name = "Producers")]
struct ProducerIndex(Producers);

#[pymethods]
impl ProducerIndex {
    #[new]
    fn new(py: Python, nodes: &Nodes) -> PyResult<Self> {
        released(py, || Self(Producers::new(&nodes.0)))
    }

    fn of(&self, path: OsString) -> Option<NodeId> {
        self.0.of(path.as_encoded_bytes())
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<ProducerIndex>()?;
    module.add_function(wrap_pyfunction!(run_findings, module)?)
}
