//! Runs kernel work without the GIL, and turns a panic into an ordinary exception.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use pyo3::prelude::*;

pyo3::import_exception!(edgewise.errors, InternalError);

/// From this many nodes, work may last long enough for a person to press Ctrl-C.
pub const LONG: usize = 200_000;

/// The library prints nothing: a panic's message travels in its exception.
pub fn silence_panics() {
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        panic::set_hook(Box::new(|_| {}));
    }
}

fn internal_error(panic: Box<dyn Any + Send>) -> PyErr {
    let message = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    InternalError::new_err(format!("a fault in Edgewise itself: {}", message.unwrap_or("unknown")))
}

/// For work that keeps the GIL.
pub fn guarded<T>(work: impl FnOnce() -> T) -> PyResult<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(internal_error)
}

/// For work that borrows.
pub fn released<T: Send>(py: Python, work: impl FnOnce() -> T + Send) -> PyResult<T> {
    py.detach(|| guarded(work))
}

/// For work on about `size` nodes. If a signal's handler raises meanwhile, the call returns at
/// once, and the work ends unseen.
pub fn interruptible<T: Send + 'static>(
    py: Python,
    size: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> PyResult<T> {
    if size < LONG {
        return released(py, work);
    }
    py.detach(|| {
        let (sender, receiver) = mpsc::channel();
        std::thread::Builder::new().spawn(move || drop(sender.send(guarded(work))))?;
        wait_for(&receiver)
    })
}

/// For work that borrows, and that `cancel` can end early. If a signal's handler raises meanwhile, it is cancelled.
pub fn cancellable<T: Send>(py: Python, work: impl FnOnce() -> T + Send, cancel: impl FnOnce() + Send) -> PyResult<T> {
    py.detach(|| {
        std::thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            std::thread::Builder::new().spawn_scoped(scope, move || drop(sender.send(guarded(work))))?;
            wait_for(&receiver).inspect_err(|_| cancel())
        })
    })
}

fn wait_for<T>(receiver: &mpsc::Receiver<PyResult<T>>) -> PyResult<T> {
    loop {
        match receiver.recv_timeout(Duration::from_millis(50)) {
            Ok(result) => return result,
            Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())?,
            Err(RecvTimeoutError::Disconnected) => return Err(internal_error(Box::new(()))),
        }
    }
}
