use std::ops::Range;

use edgewise_core::NodeId;
use edgewise_core::canonical::{Document, View};
use edgewise_core::hash;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyString};

use crate::memory;
use crate::nodes::{Nodes, id_list};
use crate::release::{interruptible, released};

#[pyclass(frozen, module = "edgewise._kernel")]
pub struct Graph(pub edgewise_core::Graph);

/// Has `write` fill a new `bytes` object, so that a large document is never copied.
fn filled<'py>(py: Python<'py>, size: usize, write: impl FnOnce(&mut [u8]) + Send) -> PyResult<Bound<'py, PyBytes>> {
    // SAFETY: given no source, this makes an object with `size` bytes for its creator to fill. No
    // one else sees it until then, and `write` only writes.
    let (bytes, buffer) = unsafe {
        let bytes = Bound::from_owned_ptr_or_err(py, ffi::PyBytes_FromStringAndSize(std::ptr::null(), size as isize))?;
        let start = memory::advise(ffi::PyBytes_AsString(bytes.as_ptr()).cast(), size);
        (bytes.cast_into_unchecked(), std::slice::from_raw_parts_mut(start, size))
    };
    released(py, || write(buffer))?;
    Ok(bytes)
}

impl Graph {
    fn work<T: Send + 'static>(&self, py: Python, work: fn(&edgewise_core::Graph) -> T) -> PyResult<T> {
        let graph = self.0.clone();
        interruptible(py, graph.nodes().len(), move || work(&graph))
    }
}

#[pymethods]
impl Graph {
    #[getter]
    fn nodes(&self) -> Nodes {
        Nodes(self.0.nodes().clone())
    }

    /// The same nodes, for the questions that a draft answers.
    fn draft(&self) -> crate::draft::Draft {
        edgewise_core::Draft::from(&self.0).into()
    }

    fn only(&self, py: Python, selectors: Vec<String>) -> PyResult<Self> {
        released(py, || crate::nodes::matching(self.0.nodes(), &selectors).map(|members| Self(self.0.only(&members))))?
    }

    fn order<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        id_list(py, self.0.nodes(), self.0.order())
    }

    fn canonical<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let document = released(py, || self.0.canonical_document())?;
        py.check_signals()?;
        filled(py, document.size(), |buffer| self.0.write_canonical(&document, buffer))
    }

    /// The resolved graph as JSON, with all that the canonical form drops.
    fn document<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let document = released(py, || Document::new(self.0.nodes(), View::Full))?;
        filled(py, document.size(), |buffer| document.write(buffer))
    }

    fn fingerprint(&self, py: Python) -> PyResult<String> {
        self.work(py, |graph| hash::hex_text(&graph.fingerprint()))
    }

    /// Works out every node's fingerprint, for [`Graph::fingerprints`].
    fn hash_nodes(&self, py: Python) -> PyResult<()> {
        self.work(py, |graph| _ = graph.fingerprints())
    }

    /// The fingerprints of the nodes from `start` up to `stop`.
    fn fingerprints<'py>(&self, py: Python<'py>, start: NodeId, stop: NodeId) -> PyResult<Bound<'py, PyList>> {
        let all = self.0.fingerprints();
        let range: Range<usize> = (start as usize).min(all.len())..(stop.max(start) as usize).min(all.len());
        // SAFETY: hexadecimal digits are ASCII.
        PyList::new(
            py,
            all[range].iter().map(hash::hex).map(|hex| PyString::new(py, unsafe { str::from_utf8_unchecked(&hex) })),
        )
    }

    fn stats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        crate::draft::stats_dict(py, self.work(py, edgewise_core::Graph::stats)?)
    }
}
