//! A remote cache's settings, and the transport that Python gives for it.

use std::io::{self, Cursor, ErrorKind, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use edgewise_store::remote::{self, Folder, Settings, Transport};
use pyo3::exceptions::{PyFileNotFoundError, PyPermissionError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyIterator};

use crate::process::Secrets;
use crate::release::released;

/// Set once Python is about to exit.
static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// How many threads are in a call to Python, and how many of those are connecting.
static CALLS: AtomicUsize = AtomicUsize::new(0);
static CONNECTING: AtomicUsize = AtomicUsize::new(0);

fn counted<T>(count: &AtomicUsize, work: impl FnOnce() -> T) -> T {
    count.fetch_add(1, SeqCst);
    let result = work();
    count.fetch_sub(1, SeqCst);
    result
}

/// For `atexit`. Python ends a thread that is still running its code by unwinding it, which Rust answers with an abort.
///
/// A call that outlasts this wait is blocked on the network, and never comes back to Python.
#[pyfunction]
fn end_remote_calls(py: Python) {
    IS_EXITING.store(true, SeqCst);
    let wait_for = |count: &AtomicUsize, most: Duration| {
        let began = Instant::now();
        while count.load(SeqCst) > 0 && began.elapsed() < most {
            std::thread::sleep(Duration::from_millis(1));
        }
    };
    py.detach(|| {
        wait_for(&CONNECTING, Duration::from_secs(5));
        wait_for(&CALLS, Duration::from_millis(200));
    });
}

/// Calls Python from a thread that may outlive it.
fn call<T>(work: impl FnOnce(Python) -> PyResult<T>) -> io::Result<T> {
    let converted = |py: Python, error: PyErr| {
        let kind = if error.is_instance_of::<PyFileNotFoundError>(py) {
            ErrorKind::NotFound
        } else if error.is_instance_of::<PyPermissionError>(py) {
            ErrorKind::PermissionDenied
        } else {
            ErrorKind::Other
        };
        io::Error::new(kind, error.value(py).to_string())
    };
    let attach = || Python::try_attach(|py| work(py).map_err(|error| converted(py, error)));
    let result = counted(&CALLS, || if IS_EXITING.load(SeqCst) { None } else { attach() });
    result.unwrap_or_else(|| Err(io::Error::other("Python has ended")))
}

/// An `edgewise.remote.ObjectStore`.
#[derive(Clone)]
struct PythonTransport(Arc<Py<PyAny>>);

/// An iterator of bytes.
struct Body {
    chunks: Py<PyIterator>,
    current: Cursor<Vec<u8>>,
}

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64 {
            let next = call(|py| match self.chunks.bind(py).clone().next() {
                Some(chunk) => Ok(chunk?.cast::<PyBytes>()?.as_bytes().to_vec()),
                None => Ok(Vec::new()),
            });
            self.current = Cursor::new(next?);
        }
        self.current.read(buffer)
    }
}

impl Transport for PythonTransport {
    fn connect(&self) -> io::Result<()> {
        counted(&CONNECTING, || call(|py| self.0.call_method0(py, "connect").map(drop)))
    }

    fn get(&self, name: &str) -> io::Result<(u64, Box<dyn Read>)> {
        call(|py| {
            let (size, chunks): (u64, Bound<PyAny>) = self.0.bind(py).call_method1("get", (name,))?.extract()?;
            Ok((size, Box::new(Body { chunks: chunks.try_iter()?.unbind(), current: Cursor::default() }) as _))
        })
    }

    fn put(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        call(|py| self.0.call_method1(py, "put", (name, PyBytes::new(py, bytes))).map(drop))
    }
}

enum Place {
    Folder(PathBuf),
    Python(PythonTransport),
}

#[pyclass(frozen, module = "edgewise._kernel")]
pub struct Remote {
    place: Place,
    writes: bool,
    signing_key: Option<Vec<u8>>,
    credentials: edgewise_process::Secrets,
}

impl Remote {
    pub fn settings(&self) -> Settings {
        Settings {
            transport: match &self.place {
                Place::Folder(folder) => Box::new(Folder(folder.clone())),
                Place::Python(transport) => Box::new(transport.clone()),
            },
            writes: self.writes,
            signing_key: self.signing_key.clone(),
            credentials: self.credentials.clone(),
        }
    }
}

#[pymethods]
impl Remote {
    /// `transport` may be the path of a folder.
    #[new]
    #[pyo3(signature = (transport, *, writes, signing_key, credentials))]
    fn new(transport: Bound<PyAny>, writes: bool, signing_key: Option<Vec<u8>>, credentials: &Secrets) -> Self {
        let place = match transport.extract() {
            Ok(folder) => Place::Folder(folder),
            Err(_) => Place::Python(PythonTransport(Arc::new(transport.unbind()))),
        };
        Self { place, writes, signing_key, credentials: credentials.0.clone() }
    }

    /// Why it can't be read, why it can't be written, and of how many nodes it lists a result.
    fn test(&self, py: Python) -> PyResult<(Option<String>, Option<String>, usize)> {
        let access = released(py, || remote::test(self.settings()))?;
        Ok((access.read_problem, access.write_problem, access.nodes))
    }
}

/// What is wrong with a remote's address, and the cure.
#[pyfunction]
fn remote_problem(address: &str) -> Option<(&'static str, &'static str)> {
    edgewise_core::settings::remote_problem(address)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Remote>()?;
    module.add_function(wrap_pyfunction!(end_remote_calls, module)?)?;
    module.add_function(wrap_pyfunction!(remote_problem, module)?)
}
