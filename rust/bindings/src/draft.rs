use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use edgewise_core::data::Data;
use edgewise_core::draft::Stats;
use edgewise_core::resolve::{Given, Layout, Options};
use edgewise_core::source::{self, Sources};
use edgewise_core::{jcs, limits};
use edgewise_import::{AxisFiles, Reading};
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::convert;
use crate::finding::{self, Finding, InvalidGraph};
use crate::graph::Graph;
use crate::imported::{Imported, UsageError};
use crate::nodes::Nodes;
use crate::release::{self, interruptible, released};

/// About how many bytes of a file make one node.
const NODE_BYTES: usize = 100;

/// With a matrix or a subgraph, a small file may be any number of nodes.
fn likely_nodes(text: &[u8]) -> usize {
    let nodes = text.len() / NODE_BYTES;
    if nodes < release::LONG && edgewise_core::resolve::may_expand(text) { release::LONG } else { nodes }
}

#[pyclass(frozen, module = "edgewise._kernel")]
pub struct Draft(pub Arc<edgewise_core::Draft>);

impl From<edgewise_core::Draft> for Draft {
    fn from(draft: edgewise_core::Draft) -> Self {
        Self(Arc::new(draft))
    }
}

/// A string is read as on a command line, by the parameter's type.
fn options(params: Option<&Bound<PyDict>>, implicit_nodes: bool, root: Option<&Path>) -> PyResult<Options> {
    let given = |(name, value): (Bound<PyAny>, Bound<PyAny>)| {
        let given = match convert::to_tree(&value, false)? {
            Ok(tree) if value.is_instance_of::<PyString>() => Given::Text(tree.root().text().into()),
            Ok(tree) => Given::Typed(Data::literal(tree.root()).into_owned()),
            Err(problem) => return Err(InvalidGraph::new_err(finding::unlocated(vec![*problem]))),
        };
        Ok((name.extract()?, given))
    };
    let params = params.into_iter().flatten().map(given).collect::<PyResult<_>>()?;
    let files = Arc::new(AxisFiles::new(root.unwrap_or(Path::new("")).into()));
    Ok(Options { params, implicit_nodes, files: Some(files), ..Options::default() })
}

fn reading_named(name: Option<&str>, path: &Path) -> PyResult<Reading> {
    let unknown = |name| UsageError::new_err(format!("there is no format {name:?}"));
    name.map_or(Ok(Reading::Whichever), |name| Reading::named(name, path).ok_or_else(|| unknown(name)))
}

/// The exception that Python's own `open` would raise.
pub fn os_error(error: io::Error, path: &Path) -> PyErr {
    let message = error.to_string();
    let message = message.split(" (os error").next().unwrap_or_default().to_owned();
    PyOSError::new_err((error.raw_os_error(), message, path.as_os_str().to_owned()))
}

pub fn stats_dict(py: Python<'_>, stats: Stats) -> PyResult<Bound<'_, PyDict>> {
    let dict = PyDict::new(py);
    dict.set_item("nodes", stats.nodes)?;
    dict.set_item("edges", stats.edges)?;
    dict.set_item("self_edges", stats.self_edges)?;
    dict.set_item("cyclic_sccs", stats.cyclic_sccs)?;
    dict.set_item("largest_cyclic_scc", stats.largest_cyclic_scc)?;
    dict.set_item("longest_chain", stats.longest_chain)?;
    Ok(dict)
}

#[pymethods]
impl Draft {
    #[staticmethod]
    #[pyo3(signature = (path, name, format, params, implicit_nodes))]
    fn read_file(
        py: Python,
        path: PathBuf,
        name: String,
        format: Option<&str>,
        params: Option<&Bound<PyDict>>,
        implicit_nodes: bool,
    ) -> PyResult<Self> {
        let format = reading_named(format, &path)?;
        let options = options(params, implicit_nodes, path.parent().filter(|_| path.is_file()))?;
        if matches!(format, Reading::Imported(importer) if importer.reads_sources()) {
            let read = move || edgewise_import::read(&path, &name, Vec::new(), format, &options).into();
            return interruptible(py, usize::MAX, read);
        }
        let opened = py.detach(|| File::open(&path).and_then(|file| Ok((file.metadata()?.len() as usize, file))));
        let (size, file) = opened.map_err(|error| os_error(error, &path))?;
        if size > limits::BYTES {
            return Ok(edgewise_core::Draft::unread(vec![source::too_large()], Sources::default()).into());
        }
        // A pipe has no size, and may keep us waiting.
        let bytes = interruptible(py, if size == 0 { usize::MAX } else { size / NODE_BYTES }, move || {
            edgewise_store::system::read_whole(file, size, limits::BYTES as u64 + 1)
        });
        let bytes = bytes?.map_err(|error| os_error(error, &path))?;
        interruptible(py, likely_nodes(&bytes), move || {
            edgewise_import::read(&path, &name, bytes, format, &options).into()
        })
    }

    #[staticmethod]
    #[pyo3(signature = (data, name, format, params, implicit_nodes, path=None))]
    fn read_bytes(
        py: Python,
        data: &[u8],
        name: String,
        format: Option<&str>,
        params: Option<&Bound<PyDict>>,
        implicit_nodes: bool,
        path: Option<PathBuf>,
    ) -> PyResult<Self> {
        let path = path.unwrap_or_else(|| name.clone().into());
        let bytes = data.to_vec();
        let format = reading_named(format, &path)?;
        let options = options(params, implicit_nodes, path.parent())?;
        interruptible(py, likely_nodes(&bytes), move || {
            edgewise_import::read(&path, &name, bytes, format, &options).into()
        })
    }

    /// From a document as Python data, or with `is_mapping`, from `{id: [ids it needs]}`.
    #[staticmethod]
    #[pyo3(signature = (data, is_mapping, params, implicit_nodes, root=None))]
    fn from_data(
        data: &Bound<PyAny>,
        is_mapping: bool,
        params: Option<&Bound<PyDict>>,
        implicit_nodes: bool,
        root: Option<PathBuf>,
    ) -> PyResult<Self> {
        let layout = if is_mapping { Layout::Mapping } else { Layout::Full };
        let options = Options { layout, ..options(params, implicit_nodes, root.as_deref())? };
        match convert::to_tree(data, is_mapping)? {
            Ok(tree) => {
                interruptible(data.py(), likely_nodes(tree.copied_text().as_bytes()).max(tree.size() / 8), move || {
                    edgewise_core::Draft::from_tree(&tree, Sources::default(), &options).into()
                })
            }
            Err(problem) => Ok(edgewise_core::Draft::unread(vec![*problem], Sources::default()).into()),
        }
    }

    #[staticmethod]
    fn unpack(py: Python, data: &[u8]) -> PyResult<Self> {
        let draft = released(py, || edgewise_core::Draft::unpack(data))?;
        draft
            .map(Self::from)
            .ok_or_else(|| UsageError::new_err("this graph was pickled by another version of Edgewise"))
    }

    /// Nothing unless it is imported.
    fn pack(&self, py: Python) -> PyResult<Option<Vec<u8>>> {
        released(py, || self.0.pack())
    }

    /// The graph as a draft, with what the importer of this one learned.
    fn applied_to(&self, py: Python, graph: &Graph) -> PyResult<Option<Self>> {
        released(py, || self.0.applied_to(&graph.0).map(Self::from))
    }

    #[getter]
    fn is_parsed(&self) -> bool {
        self.0.is_parsed
    }

    #[getter]
    fn nodes(&self) -> Nodes {
        Nodes(self.0.nodes.clone())
    }

    fn findings(&self) -> Vec<Finding> {
        finding::wrap(self.0.findings.iter().cloned())
    }

    #[getter]
    fn imported(&self) -> Option<Imported> {
        Some(Imported { draft: self.0.clone(), data: self.0.imported.clone()? })
    }

    #[getter]
    fn has_workspace(&self) -> bool {
        self.0.workspace.is_some()
    }

    /// The folder of each member that its tasks were made for, by name.
    fn members(&self) -> Vec<(&str, &str)> {
        let Some(workspace) = &self.0.workspace else { return Vec::new() };
        let members = workspace.imported.iter().flat_map(|imported| imported.members());
        members.map(|(member, folder)| (workspace.nodes.id(member), folder)).collect()
    }

    /// The lockfiles that its tasks follow from.
    fn lockfiles(&self) -> Vec<String> {
        let imported = self.0.workspace.iter().flat_map(|workspace| &workspace.imported);
        imported.flat_map(|imported| imported.origin.lockfiles.clone()).collect()
    }

    /// Nothing if there are no members.
    fn with_command(&self, py: Python, command: &str) -> PyResult<Option<Draft>> {
        released(py, || self.0.with_command(command).map(Draft::from))
    }

    fn validate(&self, py: Python) -> PyResult<Graph> {
        let refuse = |findings: &[_]| InvalidGraph::new_err((finding::wrap(findings.iter().cloned()),));
        released(py, || self.0.validate())?.map(Graph).map_err(refuse)
    }

    fn stats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let draft = self.0.clone();
        stats_dict(py, interruptible(py, self.0.nodes.len(), move || draft.stats())?)
    }

    /// Each top-level parameter's declaration, with the value that it has.
    fn params<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let describe = |(param, value): &(edgewise_core::resolve::Param, Data)| {
            let dict = PyDict::new(py);
            let number = |bound: Option<f64>| bound.map(|bound| convert::number(py, bound));
            let choice = |text: &String| match (param.items.or(param.kind), text.parse::<f64>()) {
                (Some("integer" | "number"), Ok(number)) => convert::json_to_python(py, &jcs::number_text(number)),
                _ => Ok(PyString::new(py, text).into_any()),
            };
            dict.set_item("name", &*param.name)?;
            dict.set_item("type", param.kind)?;
            dict.set_item("value", convert::json_to_python(py, &value.to_json())?)?;
            dict.set_item("items", param.items)?;
            dict.set_item("choices", param.choices.iter().map(choice).collect::<PyResult<Vec<_>>>()?)?;
            dict.set_item("min", number(param.bounds[0]))?;
            dict.set_item("max", number(param.bounds[1]))?;
            dict.set_item("min_items", number(param.length[0]))?;
            dict.set_item("max_items", number(param.length[1]))?;
            dict.set_item("description", &param.description)?;
            Ok(dict)
        };
        self.0.params.iter().map(describe).collect()
    }
}
