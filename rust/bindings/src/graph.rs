use std::ops::Range;

use edgewise_core::NodeId;
use edgewise_core::canonical::{Document, View};
use edgewise_core::hash;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyString};

use crate::nodes::{Nodes, id_list};
use crate::release::{interruptible, released};

#[pyclass(frozen, module = "edgewise._kernel")]
pub struct Graph(pub edgewise_core::Graph);

/// Has `write` fill a new `bytes` object, so that a large document is never copied.
fn filled<'py>(py: Python<'py>, size: usize, write: impl FnOnce(&mut [u8]) + Send) -> PyResult<Bound<'py, PyBytes>> {
    // `bytes(size)` takes zeroed pages from the system without touching them. `PyBytes::new_with` would write the
    // zeros itself, on one thread.
    let bytes = py.get_type::<PyBytes>().call1((size,))?.cast_into::<PyBytes>()?;
    // SAFETY: the object holds `size` initialized bytes. Unless it is empty it is new, so nobody else sees it yet.
    let buffer = unsafe { std::slice::from_raw_parts_mut(ffi::PyBytes_AsString(bytes.as_ptr()).cast::<u8>(), size) };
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

    fn levels<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyList>>> {
        let levels = self.work(py, |graph| edgewise_core::order::levels(&graph.nodes().needs, graph.order()))?;
        (0..levels.len() as u32).map(|level| id_list(py, self.0.nodes(), levels.row(level))).collect()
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
        let texts = all[range].iter().map(|digest| PyString::from_bytes(py, &hash::hex(digest)));
        PyList::new(py, texts.collect::<PyResult<Vec<_>>>()?)
    }

    fn stats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        crate::draft::stats_dict(py, self.work(py, edgewise_core::Graph::stats)?)
    }
}
