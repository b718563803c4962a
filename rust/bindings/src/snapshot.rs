use std::path::PathBuf;
use std::sync::Mutex;

use edgewise_store::snapshot;
use edgewise_store::snapshot::probes::{self, Question};
use pyo3::prelude::*;

use crate::cache::Cache;
use crate::release::released;
use crate::store::failure;

/// Asks a snapshot's questions again. After `resume` it is spent.
#[pyclass(frozen, module = "edgewise._kernel")]
pub struct Sweep(Mutex<Option<snapshot::Sweep>>);

impl Sweep {
    fn with<T: Send>(&self, py: Python, work: impl FnOnce(&mut Option<snapshot::Sweep>) -> T + Send) -> PyResult<T> {
        released(py, || work(&mut self.0.lock().expect("nothing is done with a sweep that has failed")))
    }
}

#[pymethods]
impl Sweep {
    #[staticmethod]
    fn open(py: Python, root: PathBuf, path: PathBuf) -> PyResult<Option<Self>> {
        Ok(released(py, || snapshot::Sweep::open(root, &path))?.map(|sweep| Self(Mutex::new(Some(sweep)))))
    }

    fn unchanged_report(&self, py: Python) -> PyResult<Option<Vec<u8>>> {
        self.with(py, |sweep| sweep.as_ref()?.unchanged_report().map(Vec::from))
    }

    fn go_on(&self, py: Python) -> PyResult<()> {
        self.with(py, |sweep| sweep.iter_mut().for_each(snapshot::Sweep::go_on))
    }

    fn confirm(&self, py: Python) -> PyResult<()> {
        self.with(py, |sweep| sweep.iter_mut().for_each(snapshot::Sweep::confirm))
    }

    fn resume(&self, py: Python, cache: &Cache) -> PyResult<()> {
        self.with(py, |sweep| sweep.take().into_iter().for_each(|sweep| cache.0.resume(sweep)))
    }
}

#[pyfunction]
fn start_probes() {
    edgewise_import::on_path(|path| probes::note_path(Question::Contents, path));
    probes::start();
}

#[pyfunction]
fn stop_probes() {
    probes::stop();
}

/// Notes files that are about to be read or looked for, and the names or patterns of variables.
#[pyfunction]
fn note_probes(paths: Vec<PathBuf>, variables: Vec<String>) {
    paths.iter().for_each(|path| probes::note_path(Question::Target, path));
    variables.iter().for_each(|pattern| probes::note_variables(pattern.as_bytes()));
}

#[pyfunction]
fn save_snapshot(py: Python, cache: &Cache, path: PathBuf, report: &[u8]) -> PyResult<()> {
    released(py, || cache.0.save_snapshot(&path, report))?.map_err(failure)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Sweep>()?;
    module.add_function(wrap_pyfunction!(note_probes, module)?)?;
    module.add_function(wrap_pyfunction!(save_snapshot, module)?)?;
    module.add_function(wrap_pyfunction!(start_probes, module)?)?;
    module.add_function(wrap_pyfunction!(stop_probes, module)?)
}
