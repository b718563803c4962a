use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use edgewise_process::{self as process, Control, Exit};
use pyo3::prelude::*;

use crate::release::released;

#[pyclass(frozen, module = "edgewise._kernel")]
pub struct Secrets(pub process::Secrets);

#[pymethods]
impl Secrets {
    #[new]
    fn new(values: Vec<OsString>) -> Self {
        Self(process::Secrets::new(values.iter().map(|value| value.as_encoded_bytes())))
    }

    fn __bool__(&self) -> bool {
        !self.0.is_empty()
    }

    fn mask(&self, text: &[u8]) -> Vec<u8> {
        self.0.mask(text)
    }
}

#[pyclass(frozen, module = "edgewise._kernel")]
pub struct Log(Mutex<process::Log>);

impl Log {
    fn lock(&self) -> MutexGuard<'_, process::Log> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Log {
    #[new]
    fn new(path: PathBuf, secrets: &Secrets) -> Self {
        Self(Mutex::new(process::Log::new(path, secrets.0.clone())))
    }

    fn write(&self, py: Python, data: &[u8]) -> PyResult<()> {
        Ok(py.detach(|| self.lock().write(data))?)
    }

    /// Writes what is held back, and says whether the log has a file.
    fn close(&self) -> PyResult<bool> {
        Ok(self.lock().close()?)
    }
}

#[pyclass(frozen, module = "edgewise._kernel")]
pub struct Command {
    command: process::Command,
    control: Control,
}

#[pymethods]
impl Command {
    #[new]
    fn new(
        arguments: Vec<OsString>,
        folder: PathBuf,
        inherits: bool,
        variables: Vec<(OsString, OsString)>,
        is_interactive: bool,
    ) -> Self {
        Self {
            command: process::Command { arguments, folder, inherits, variables, is_interactive },
            control: Control::default(),
        }
    }

    /// The exit status, or the negated signal that ended it. Nothing if it was stopped.
    fn run(&self, py: Python, log: &Log) -> PyResult<Option<i32>> {
        Ok(match released(py, || self.command.run(&self.control, &mut log.lock()))?? {
            Exit::Status(status) => Some(status),
            Exit::Signal(signal) => Some(-signal),
            Exit::Stopped => None,
        })
    }

    /// Sends TERM to the whole process group now, and KILL after `grace` seconds.
    fn stop(&self, grace: f64) {
        const LONGEST: f64 = 86_400.0;
        self.control.stop(Duration::try_from_secs_f64(grace.min(LONGEST)).unwrap_or_default());
    }
}
