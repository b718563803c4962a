//! The small parts of the cache that Python calls on their own.

use std::ffi::OsString;
use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use edgewise_core::NodeId;
use edgewise_core::hash::{self, hex_text};
use edgewise_store::budget::IoBudget;
use edgewise_store::host::Host;
use edgewise_store::key::{Answer, Question, Scan, Variables};
use edgewise_store::receipt::Files;
use edgewise_store::snapshot::probes::{self, NOBODY};
use edgewise_store::system::{bytes, os_path};
use edgewise_store::{format, ledger, outputs};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::nodes::{Nodes, checked};
use crate::process::Secrets;
use crate::receipts::{self, FileRow, file_rows};
use crate::release::released;

pyo3::import_exception!(edgewise.errors, RecordError);
pyo3::import_exception!(edgewise.errors, CorruptBlob);

/// Two kinds of the cache's own errors have classes of their own. The system's errors stay as they are.
pub fn failure(error: io::Error) -> PyErr {
    match error.kind() {
        _ if error.raw_os_error().is_some() => error.into(),
        ErrorKind::Unsupported => RecordError::new_err(error.to_string()),
        ErrorKind::InvalidData => CorruptBlob::new_err(error.to_string()),
        _ => error.into(),
    }
}

/// The outputs and the reports of a node, as they are in `root`.
#[pyfunction]
fn survey_written(py: Python, nodes: &Nodes, node: NodeId, root: PathBuf) -> PyResult<(Vec<FileRow>, Vec<FileRow>)> {
    let definition = nodes.0.definition(checked(&nodes.0, node)?);
    let [outputs, reports] = released(py, || outputs::survey(&Host::new(root), definition, &IoBudget::unlimited()))??;
    Ok((file_rows(Files(&outputs))?, file_rows(Files(&reports))?))
}

/// This machine's answer to a question that another asks for a key. Relative paths start at `root`.
#[pyfunction]
#[pyo3(signature = (kind, name, search, root))]
fn describe_host(py: Python, kind: &str, name: PathBuf, search: Option<PathBuf>, root: PathBuf) -> PyResult<Answer> {
    let question = Question::ALL.into_iter().find(|question| question.name() == kind);
    let question = question.ok_or_else(|| PyValueError::new_err("no question is of that kind"))?;
    let mut host = Host::new(root);
    host.variables = Variables::of_this_process(&[]);
    Ok(released(py, || Scan::new(&host).answer(question, bytes(&name), search.as_deref().map(bytes)))??)
}

/// This process's variables as they are now. `passed` is the profile's `pass_env`.
#[pyclass(frozen, module = "edgewise._kernel")]
struct HostVariables(Variables);

#[pymethods]
impl HostVariables {
    #[new]
    fn new(passed: Vec<String>) -> Self {
        Self(Variables::of_this_process(&passed))
    }

    /// Those that a cached node gets.
    fn seen_by(&self, nodes: &Nodes, node: NodeId) -> PyResult<Vec<(OsString, OsString)>> {
        let seen = self.0.seen_by(nodes.0.definition(checked(&nodes.0, node)?));
        Ok(seen.into_iter().map(|(name, value)| (os_path(name).into(), os_path(value).into())).collect())
    }
}

/// The nodes whose values a node refers to.
#[pyfunction]
fn referred(nodes: &Nodes, node: NodeId) -> PyResult<Vec<NodeId>> {
    Ok(edgewise_store::run::referred(&nodes.0, nodes.0.definition(checked(&nodes.0, node)?)))
}

#[pyfunction]
fn digest_bytes(py: Python, data: &[u8]) -> PyResult<String> {
    released(py, || hex_text(&hash::hash(data)))
}

#[pyfunction]
fn digest_file(py: Python, path: PathBuf) -> PyResult<String> {
    let read = || {
        let host = Host::new(".".into());
        let stat = host.root.stat(bytes(&path), true)?.ok_or(ErrorKind::NotFound)?;
        if !stat.kind.is_file() {
            return Err(ErrorKind::InvalidInput.into());
        }
        host.digest(bytes(&path), &stat.stamp, &IoBudget::unlimited())
    };
    // No lookup depends on it, and a record's files are too fresh for a snapshot.
    Ok(hex_text(&released(py, || probes::owned_by(NOBODY, read))??))
}

#[pyfunction]
fn has_secret(py: Python, path: PathBuf, secrets: &Secrets) -> PyResult<bool> {
    Ok(released(py, || io::Result::Ok(!secrets.0.is_empty() && secrets.0.occur_in(File::open(path)?)?))??)
}

/// Refuses a folder of a later format. With `marks`, makes the folder.
#[pyfunction]
fn check_format(folder: PathBuf, marks: bool) -> PyResult<()> {
    if marks { format::claim(&folder) } else { format::check(&folder).map(drop) }.map_err(failure)
}

/// The digest of each node's latest receipt in a root.
#[pyfunction]
fn current_receipts(py: Python, ledger: PathBuf) -> PyResult<Vec<String>> {
    Ok(released(py, || ledger::current(ledger))??.iter().map(hex_text).collect())
}

/// A lock on a file. It ends with the process, however that ends.
#[pyclass(frozen, module = "edgewise._kernel")]
pub struct FileLock(File);

#[pymethods]
impl FileLock {
    #[new]
    fn new(path: PathBuf, creates: bool) -> PyResult<Self> {
        Ok(Self(File::options().read(true).append(creates).create(creates).open(path)?))
    }

    /// Says whether it got the lock.
    fn take(&self, is_shared: bool) -> PyResult<bool> {
        match if is_shared { self.0.try_lock_shared() } else { self.0.try_lock() } {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    fn release(&self) -> PyResult<()> {
        Ok(self.0.unlock()?)
    }
}

/// Takes a digest of what is written to it. The box gives the alignment that a Python object lacks.
#[pyclass(module = "edgewise._kernel")]
#[derive(Default)]
pub struct Hasher(Box<blake3::Hasher>);

#[pymethods]
impl Hasher {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn write(&mut self, data: &[u8]) {
        self.0.update(data);
    }

    fn hex(&self) -> String {
        self.0.finalize().to_string()
    }
}

/// A number of bytes, such as `10GiB`.
#[pyfunction]
fn parse_size(text: &str) -> Option<f64> {
    edgewise_core::units::parse_quantity(text)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("FORMAT", format::FORMAT)?;
    module.add_class::<crate::cache::Cache>()?;
    module.add("UNLOADABLE_FOLDER", edgewise_store::run::UNLOADABLE_FOLDER)?;
    module.add("ROOT_MARK", edgewise_store::reads::ROOT_MARK)?;
    module.add_class::<crate::tree::Tree>()?;
    module.add_class::<FileLock>()?;
    module.add_class::<Hasher>()?;
    module.add_class::<HostVariables>()?;
    module.add_class::<crate::blobs::Blobs>()?;
    module.add_class::<crate::blobs::Store>()?;
    module.add_class::<crate::cache::Batch>()?;
    module.add_function(wrap_pyfunction!(check_format, module)?)?;
    module.add_function(wrap_pyfunction!(current_receipts, module)?)?;
    module.add_function(wrap_pyfunction!(digest_bytes, module)?)?;
    module.add_function(wrap_pyfunction!(digest_file, module)?)?;
    module.add_function(wrap_pyfunction!(has_secret, module)?)?;
    module.add_function(wrap_pyfunction!(parse_size, module)?)?;
    module.add_function(wrap_pyfunction!(receipts::read_parts, module)?)?;
    module.add_function(wrap_pyfunction!(receipts::read_reads, module)?)?;
    module.add_function(wrap_pyfunction!(receipts::read_receipt, module)?)?;
    module.add_function(wrap_pyfunction!(referred, module)?)?;
    module.add_function(wrap_pyfunction!(describe_host, module)?)?;
    module.add_function(wrap_pyfunction!(survey_written, module)?)
}
