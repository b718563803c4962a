use std::ffi::OsString;
use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use edgewise_core::NodeId;
use edgewise_core::hash::{self, Digest, hex_text};
use edgewise_store::blobs::{self, Limits};
use edgewise_store::digests::Digests;
use edgewise_store::key::{self, Topic};
use edgewise_store::receipt::{self, Files, Receipt};
use edgewise_store::system::{Root, bytes, os_path};
use edgewise_store::{ledger, outputs};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::nodes::{Nodes, checked};
use crate::process::Secrets;
use crate::release::released;

pyo3::import_exception!(edgewise.errors, RecordError);

/// The path, kind, mode, size and digest.
type FileRow = (OsString, &'static str, u16, u64, String);
/// The topic, name, a file's kind, and the value: a digest in hex, or a text.
pub type PartRow = (&'static str, OsString, Option<&'static str>, String);

pub fn failure(error: io::Error) -> PyErr {
    let is_format = error.kind() == ErrorKind::Unsupported && error.raw_os_error().is_none();
    if is_format { RecordError::new_err(error.to_string()) } else { error.into() }
}

fn digest(hex: &str) -> PyResult<Digest> {
    hash::from_hex(hex).ok_or_else(|| PyValueError::new_err("a digest is 64 hexadecimal digits"))
}

fn safe(path: &[u8]) -> PyResult<OsString> {
    if receipt::is_safe(path) {
        return Ok(os_path(path).into());
    }
    let name = edgewise_core::findings::quote(&String::from_utf8_lossy(path));
    Err(RecordError::new_err(format!("a stored result names the path {name}, which leaves its folder")))
}

fn file_rows(files: Files) -> PyResult<Vec<FileRow>> {
    files.map(|file| Ok((safe(file.path)?, file.kind.name(), file.mode, file.size, hex_text(&file.digest)))).collect()
}

pub fn part_rows(description: &[u8]) -> PyResult<Vec<PartRow>> {
    let row = |part: key::Part| {
        let is_text = match part.topic {
            Topic::Variable | Topic::Program | Topic::Parent | Topic::Value => false,
            Topic::Library => part.value.iter().all(u8::is_ascii_graphic),
            _ => true,
        };
        Ok(match part.file() {
            Some((kind, digest)) => (part.topic.name(), safe(part.name)?, Some(kind.name()), hex_text(&digest)),
            None if is_text => {
                (part.topic.name(), os_path(part.name).into(), None, String::from_utf8_lossy(part.value).into())
            }
            None => (
                part.topic.name(),
                os_path(part.name).into(),
                None,
                part.value.first_chunk().map_or(String::new(), hex_text),
            ),
        })
    };
    key::parts(description).map(row).collect()
}

/// A receipt's fields. Every path in it stays inside the folder that it is joined to.
#[pyfunction]
fn read_receipt<'py>(py: Python<'py>, data: &[u8]) -> PyResult<Bound<'py, PyDict>> {
    let receipt = Receipt::read(data).ok_or_else(|| RecordError::new_err("a stored result can't be read"))?;
    let fields = PyDict::new(py);
    fields.set_item("id", receipt.id)?;
    fields.set_item("key", (!receipt.description.is_empty()).then(|| hex_text(&key::key(receipt.description))))?;
    fields.set_item("parts", part_rows(receipt.description)?)?;
    fields.set_item("flaw", Some(receipt.flaw).filter(|flaw| !flaw.is_empty()))?;
    fields.set_item("has_copies", receipt.has_copies)?;
    fields.set_item("outputs", file_rows(receipt.outputs)?)?;
    fields.set_item("reports", file_rows(receipt.reports)?)?;
    fields.set_item("value", receipt.value.as_ref().map(hex_text))?;
    fields.set_item("log", receipt.log.as_ref().map(hex_text))?;
    fields.set_item("run", receipt.run)?;
    fields.set_item("duration", edgewise_core::units::seconds(receipt.duration))?;
    Ok(fields)
}

/// The outputs and the reports of a node, as they are in `root`.
#[pyfunction]
fn survey_written(py: Python, nodes: &Nodes, node: NodeId, root: PathBuf) -> PyResult<(Vec<FileRow>, Vec<FileRow>)> {
    let definition = nodes.0.definition(checked(&nodes.0, node)?);
    let [outputs, reports] = released(py, || outputs::survey(&Root::open(root)?, definition))??;
    Ok((file_rows(Files(&outputs))?, file_rows(Files(&reports))?))
}

/// This machine's answer to a question that another asks for a key. Relative paths start at `root`.
#[pyfunction]
#[pyo3(signature = (kind, name, search, root))]
fn describe_host(
    py: Python,
    kind: &str,
    name: PathBuf,
    search: Option<PathBuf>,
    root: PathBuf,
) -> PyResult<key::Answer> {
    let answer = || {
        let host = key::Host {
            root: Root::open(root)?,
            digests: Digests::default(),
            variables: crate::cache::variables(),
            store: Vec::new(),
            find_imports: Box::new(|_| Err(ErrorKind::Unsupported.into())),
            secrets: edgewise_process::Secrets::new(std::iter::empty()),
            binaries: Default::default(),
            shims: Default::default(),
        };
        key::Scan::new(&host).answer(kind, bytes(&name), search.as_deref().map(bytes))
    };
    Ok(released(py, answer)??)
}

/// The nodes whose values a node refers to.
#[pyfunction]
fn referred(nodes: &Nodes, node: NodeId) -> PyResult<Vec<NodeId>> {
    Ok(edgewise_store::session::referred(&nodes.0, nodes.0.definition(checked(&nodes.0, node)?)))
}

#[pyfunction]
fn digest_bytes(py: Python, data: &[u8]) -> PyResult<String> {
    released(py, || hex_text(&hash::hash(data)))
}

#[pyfunction]
fn digest_file(py: Python, path: PathBuf) -> PyResult<String> {
    let read = || {
        let root = Root::open(".".into())?;
        let stat = root.stat(bytes(&path), true)?.ok_or(ErrorKind::NotFound)?;
        if !stat.kind.is_file() {
            return Err(ErrorKind::InvalidInput.into());
        }
        Digests::default().read(&root, bytes(&path), &stat.stamp, &mut io::sink())
    };
    Ok(hex_text(&released(py, read)??))
}

#[pyfunction]
fn has_secret(py: Python, path: PathBuf, secrets: &Secrets) -> PyResult<bool> {
    Ok(released(py, || io::Result::Ok(!secrets.0.is_empty() && secrets.0.occur_in(File::open(path)?)?))??)
}

/// Refuses a folder of another format. With `marks`, makes the folder.
#[pyfunction]
fn check_format(folder: PathBuf, marks: bool) -> PyResult<()> {
    blobs::check_format(&folder, marks).map_err(failure)
}

/// The digest of each node's latest receipt in a root.
#[pyfunction]
fn current_receipts(py: Python, ledger: PathBuf) -> PyResult<Vec<String>> {
    Ok(released(py, || ledger::current(ledger))??.iter().map(hex_text).collect())
}

#[pyclass(frozen, module = "edgewise._kernel")]
pub struct Store(edgewise_store::Store);

#[pymethods]
impl Store {
    #[new]
    fn new(folder: PathBuf) -> PyResult<Self> {
        edgewise_store::Store::open(folder).map(Self).map_err(failure)
    }

    fn read(&self, py: Python, name: &str) -> PyResult<Vec<u8>> {
        let name = digest(name)?;
        Ok(released(py, || self.0.read(&name))??)
    }

    /// The last `most` bytes of a blob, in constant memory.
    fn read_end(&self, py: Python, name: &str, most: usize) -> PyResult<Vec<u8>> {
        let name = digest(name)?;
        Ok(released(py, || self.0.read_end(&name, most))??)
    }

    /// Copies a blob into a new file, or only checks it.
    #[pyo3(signature = (name, path))]
    fn copy(&self, py: Python, name: &str, path: Option<PathBuf>) -> PyResult<()> {
        let name = digest(name)?;
        Ok(released(py, || match path {
            Some(path) => self.0.copy(&name, &mut File::create_new(path)?),
            None => self.0.copy(&name, &mut io::sink()),
        })??)
    }

    /// The bytes, results and blobs that it holds.
    fn usage(&self, py: Python) -> PyResult<(u64, usize, usize)> {
        let usage = released(py, || self.0.usage())??;
        Ok((usage.size, usage.results, usage.blobs))
    }

    #[pyo3(signature = (size, age, spares_current, ledger))]
    fn collect(
        &self,
        py: Python,
        size: Option<u64>,
        age: Option<u32>,
        spares_current: bool,
        ledger: PathBuf,
    ) -> PyResult<()> {
        Ok(released(py, || self.0.collect(Limits { size, age, spares_current }, &ledger))??)
    }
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
    module.add("FORMAT", blobs::FORMAT)?;
    module.add_class::<crate::cache::Cache>()?;
    module.add_class::<FileLock>()?;
    module.add_class::<Hasher>()?;
    module.add_class::<Store>()?;
    module.add_function(wrap_pyfunction!(check_format, module)?)?;
    module.add_function(wrap_pyfunction!(current_receipts, module)?)?;
    module.add_function(wrap_pyfunction!(digest_bytes, module)?)?;
    module.add_function(wrap_pyfunction!(digest_file, module)?)?;
    module.add_function(wrap_pyfunction!(has_secret, module)?)?;
    module.add_function(wrap_pyfunction!(parse_size, module)?)?;
    module.add_function(wrap_pyfunction!(read_receipt, module)?)?;
    module.add_function(wrap_pyfunction!(referred, module)?)?;
    module.add_function(wrap_pyfunction!(describe_host, module)?)?;
    module.add_function(wrap_pyfunction!(survey_written, module)?)
}
