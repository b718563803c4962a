use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use edgewise_core::NodeId;
use edgewise_core::scheduler::{Action, Outcome};
use edgewise_core::table::Map;
use edgewise_core::units::Time;
use edgewise_store::Session;
use edgewise_store::key::{Ask, Imports, Scan};
use edgewise_store::session::{self, Answer, Ending, Setup};
use edgewise_store::system::os_path;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString};

use crate::nodes::checked;
use crate::plan::Plan;
use crate::process::Secrets;
use crate::release::released;
use crate::scheduler::{ActionRow, Scheduler, kept};
use crate::store::{PartRow, failure, part_rows};

/// The cache's part in one run, or in one forecast.
#[pyclass(frozen, module = "edgewise._kernel")]
pub struct Cache {
    /// Boxed, since it is aligned to a cache line and a Python object is not.
    session: Box<Session>,
    /// How many of the scheduler's events the session has seen.
    seen: AtomicUsize,
    /// The answers to slow lookups, until the next poll.
    answers: Mutex<Vec<(NodeId, Answer)>>,
}

type ImportRows = (Vec<OsString>, Vec<(String, OsString)>, Vec<(String, String)>);
/// The kind, name and text.
type ChangeRow<'a> = (&'static str, &'a str, &'a str);
type ForecastRows<'py> = (Vec<Bound<'py, PyString>>, Bound<'py, PyDict>);
type NoteRows<'py> = (Bound<'py, PyBytes>, Bound<'py, PyBytes>, Vec<(NodeId, String)>);

fn imports(find: &Py<PyAny>, module: &str) -> io::Result<Imports> {
    let rows: PyResult<ImportRows> = Python::attach(|py| find.bind(py).call1((module,))?.extract());
    let (files, modules, versions) =
        rows.map_err(|error| io::Error::other(format!("its imports can't be read: {error}")))?;
    Ok(Imports {
        files: files.into_iter().map(OsString::into_encoded_bytes).collect(),
        modules: modules.into_iter().map(|(name, path)| (name, path.into_encoded_bytes())).collect(),
        versions,
    })
}

pub fn variables() -> Map<Vec<u8>, Vec<u8>> {
    std::env::vars_os().map(|(name, value)| (name.into_encoded_bytes(), value.into_encoded_bytes())).collect()
}

fn asking(ask: Py<PyAny>) -> Ask {
    Box::new(move |node, kind, name, search| {
        let question = (kind, os_path(name).as_os_str(), search.map(|search| os_path(search).as_os_str()));
        Python::attach(|py| {
            let answer = ask.bind(py).call1((node, question)).and_then(|answer| answer.extract());
            answer.map_err(|error| io::Error::other(error.value(py).to_string()))
        })
    })
}

impl Cache {
    fn node(&self, node: NodeId) -> PyResult<NodeId> {
        checked(self.session.nodes(), node)
    }

    fn work<T: Send>(&self, py: Python, work: impl FnOnce(&Session) -> io::Result<T> + Send) -> PyResult<T> {
        released(py, || work(&self.session))?.map_err(failure)
    }
}

#[pymethods]
impl Cache {
    /// `params` is JSON. `find_imports` gives a module's files in the root, those outside, and versions.
    /// `ask` answers for the machine of a node that runs elsewhere.
    #[new]
    #[pyo3(signature = (plan, *, root, store, store_size, run, secrets, params, force, find_imports, ask))]
    #[expect(clippy::too_many_arguments, reason = "they are the fields of a setup")]
    fn new(
        py: Python,
        plan: &Plan,
        root: PathBuf,
        store: PathBuf,
        store_size: u64,
        run: Option<String>,
        secrets: &Secrets,
        params: &str,
        force: bool,
        find_imports: Py<PyAny>,
        ask: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let setup = Setup {
            root,
            store,
            store_size,
            run,
            variables: variables(),
            secrets: secrets.0.clone(),
            params: edgewise_store::changes::read_params(params),
            forces: force,
            find_imports: Box::new(move |module| imports(&find_imports, module)),
            ask: ask.map(asking),
        };
        let session = released(py, || Session::open(plan.0.clone(), setup))?.map_err(failure)?;
        Ok(Self { session: Box::new(session), seen: AtomicUsize::new(0), answers: Mutex::default() })
    }

    /// Polls the scheduler, and answers its lookups until it has none. Returns the other actions, the nodes for
    /// [`Cache::look_up`], and the time by then.
    fn poll<'py>(
        &self,
        scheduler: &Bound<'py, Scheduler>,
        mut now: Time,
    ) -> PyResult<(Vec<ActionRow<'py>>, Vec<NodeId>, Time)> {
        let (py, session, began, start) = (scheduler.py(), &self.session, Instant::now(), now);
        let mut answers = std::mem::take(&mut *self.answers.lock().unwrap_or_else(PoisonError::into_inner));
        let (mut actions, mut slow, mut lookups, mut events) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut round = session::Round::new(session);
        loop {
            // The borrow ends before the GIL is let go, since other threads read the scheduler too.
            let mut borrowed = scheduler.try_borrow_mut()?;
            let inner = &mut borrowed.inner;
            kept(|| {
                for (node, answer) in answers.drain(..) {
                    match answer {
                        _ if !inner.awaits_lookup(node) => {}
                        Answer::Hit(choice) => inner.finish(node, Outcome::Cached(choice), now)?,
                        Answer::Miss => inner.miss(node, now)?,
                        Answer::Slow => slow.push(node),
                    }
                }
                inner.expire(now, &mut actions)
            })?;
            lookups.clear();
            actions.retain(|action| {
                if let Action::Lookup(node) = *action {
                    lookups.push(node);
                    false
                } else {
                    true
                }
            });
            events.clear();
            events.extend_from_slice(&inner.events()[self.seen.swap(inner.events().len(), Relaxed)..]);
            if lookups.is_empty() && events.is_empty() {
                kept(|| inner.poll(now, &mut actions))?;
                return Ok((
                    actions.into_iter().map(|action| crate::scheduler::action_row(py, action)).collect(),
                    slow,
                    now,
                ));
            }
            drop(borrowed);
            answers.extend(lookups.iter().copied().zip(released(py, || round.answer(&events, &lookups))?));
            now = start + began.elapsed().as_micros() as Time;
        }
    }

    /// Answers slow lookups, for the next poll.
    fn look_up(&self, py: Python, nodes: Vec<NodeId>) -> PyResult<()> {
        nodes.iter().try_for_each(|&node| self.node(node).map(drop))?;
        let answers = released(py, || self.session.look_up(&Scan::new(&self.session.host), &nodes, true))?;
        self.answers.lock().unwrap_or_else(PoisonError::into_inner).extend(nodes.into_iter().zip(answers));
        Ok(())
    }

    /// Says whether [`Cache::end`] wants to hear of the attempt.
    fn begin(&self, py: Python, node: NodeId) -> PyResult<bool> {
        let node = self.node(node)?;
        self.work(py, |session| session.begin(node))
    }

    /// What the key of an attempt under way is made of.
    fn parts(&self, node: NodeId) -> PyResult<Vec<PartRow>> {
        part_rows(&self.session.description(self.node(node)?).unwrap_or_default())
    }

    #[pyo3(signature = (node, value, has_opaque_value, flaw, log))]
    fn end(
        &self,
        py: Python,
        node: NodeId,
        value: Option<&[u8]>,
        has_opaque_value: bool,
        flaw: Option<String>,
        log: Option<PathBuf>,
    ) -> PyResult<()> {
        let (node, ending) = (self.node(node)?, Ending { value: value.map(Vec::from), has_opaque_value, flaw, log });
        self.work(py, |session| session.end(node, ending))
    }

    /// As JSON.
    fn value(&self, node: NodeId) -> PyResult<Option<Vec<u8>>> {
        Ok(self.session.value(self.node(node)?))
    }

    fn valued(&self) -> Vec<NodeId> {
        self.session.valued()
    }

    /// The stored log of the node's latest receipt.
    fn log(&self, py: Python, node: NodeId, most: usize) -> PyResult<Vec<u8>> {
        let receipt = self.session.latest(self.node(node)?);
        let log = receipt.as_deref().and_then(edgewise_store::receipt::Receipt::read).and_then(|receipt| receipt.log);
        released(py, || log.and_then(|log| self.session.store.read_end(&log, most).ok()).unwrap_or_default())
    }

    /// The node's latest receipt in this root.
    fn latest(&self, node: NodeId) -> PyResult<Option<Vec<u8>>> {
        Ok(self.session.latest(self.node(node)?))
    }

    /// What is expected of each node, and the reasons of those that have any.
    fn forecast<'py>(&self, py: Python<'py>) -> PyResult<ForecastRows<'py>> {
        let (forecast, reasons) = (released(py, || self.session.forecast())?, PyDict::new(py));
        for (node, changes) in forecast.changes.iter().enumerate().filter(|(_, changes)| !changes.is_empty()) {
            let rows: Vec<ChangeRow> =
                changes.iter().map(|change| (change.kind, &change.name[..], &change.text[..])).collect();
            reasons.set_item(node, rows)?;
        }
        Ok((forecast.expected.iter().map(|expected| PyString::intern(py, expected.name())).collect(), reasons))
    }

    /// The receipts, reasons and notices since the last call.
    fn take_notes<'py>(&self, py: Python<'py>) -> NoteRows<'py> {
        let notes = self.session.take_notes();
        (PyBytes::new(py, &notes.receipts), PyBytes::new(py, &notes.reasons), notes.notices)
    }

    /// Makes all reading of files fail from now on.
    fn halt(&self) {
        self.session.host.digests.is_halted.store(true, Relaxed);
    }

    fn flush(&self, py: Python) -> PyResult<()> {
        self.work(py, Session::flush)
    }

    fn close(&self, py: Python) -> PyResult<()> {
        self.work(py, Session::close)
    }
}
