//! Single requests, and what is made of their failures: a notice, and never an error.

use std::io::{self, ErrorKind, Read};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Condvar, Mutex, Once, PoisonError};
use std::time::{Duration, Instant};

use edgewise_core::table::Map;

use super::SMALL_OBJECT;
use super::object::{self, Defect, Name, SigningKey};
use super::transport::Transport;
use crate::locked;

/// A request is overdue after this time, and that of its bytes at [`SLOWEST_RATE`].
const ROUND_TRIP: Duration = Duration::from_millis(300);
/// In bytes a second, for each of the requests that share the line.
const SLOWEST_RATE: f64 = 32_000.0;
/// For how long a run waits for overdue requests. It gains a fiftieth of its own time, so a long one survives hiccups.
const PATIENCE: Duration = Duration::from_millis(3500);
/// In bytes a second. What has been moved makes up for the time that it would take at this rate.
const FAIR_RATE: f64 = 1e6;
const TICK: Duration = Duration::from_millis(20);

/// Each is told at most once in a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trouble {
    Unreachable,
    Unusable,
    NotUploaded,
    Withheld,
}

/// Why an object was not had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    Missing,
    Refused,
    Defect(Defect),
    /// The remote has been given up.
    Unreachable,
}

/// A request under way.
#[derive(Clone, Copy)]
struct Request {
    began: Instant,
    /// For a read, it is 0 until the answer has begun.
    size: u64,
}

impl Request {
    fn due(&self) -> Instant {
        self.began + ROUND_TRIP + Duration::from_secs_f64(self.size as f64 / SLOWEST_RATE)
    }
}

#[derive(Default)]
struct State {
    /// By their numbers.
    open: Map<u64, Request>,
    requests: u64,
    /// How long the run has waited for overdue requests, and until when that has been counted.
    overtime: Duration,
    counted_until: Option<Instant>,
    told: Vec<Trouble>,
    notices: Vec<String>,
    /// Whether a read has ever been answered, other than by a refusal.
    may_read: bool,
    read_refusal: Option<String>,
    defect: Option<Defect>,
    /// Why the remote has been given up.
    failure: Option<String>,
}

pub struct Connection {
    transport: Box<dyn Transport>,
    key: Option<SigningKey>,
    connecting: Once,
    is_closed: AtomicBool,
    opened: Instant,
    state: Mutex<State>,
    progress: Condvar,
}

impl State {
    /// A large object fills the line, and so excuses the other requests for as long as it may take itself.
    fn overdue_from(&self) -> Option<Instant> {
        let first = self.open.values().map(Request::due).min();
        let large = self.open.values().filter(|request| request.size > SMALL_OBJECT);
        first.max(large.map(Request::due).max())
    }
}

impl Connection {
    pub fn new(transport: Box<dyn Transport>, key: Option<SigningKey>) -> Self {
        Self {
            transport,
            key,
            connecting: Once::new(),
            is_closed: AtomicBool::new(false),
            opened: Instant::now(),
            state: Mutex::default(),
            progress: Condvar::new(),
        }
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(SeqCst)
    }

    /// No request starts from now on, and nobody waits for those under way.
    pub fn close(&self) {
        self.is_closed.store(true, SeqCst);
        self.wake();
    }

    fn give_up(&self, why: String) {
        let mut state = locked(&self.state);
        if self.is_closed() || state.failure.is_some() {
            return;
        }
        state.failure = Some(why.clone());
        drop(state);
        self.tell(Trouble::Unreachable, format!("the run goes on without the remote cache: {why}"));
        self.close();
    }

    /// Why results may have been missed that the remote has.
    pub fn problem(&self) -> Option<String> {
        let failure = locked(&self.state).failure.clone();
        let defect = locked(&self.state).defect.map(|defect| format!("some of what it holds {defect}"));
        failure.or_else(|| self.read_refusal()).or(defect)
    }

    pub fn tell(&self, trouble: Trouble, notice: String) {
        let mut state = locked(&self.state);
        if !state.told.contains(&trouble) {
            state.told.push(trouble);
            state.notices.push(notice);
        }
    }

    pub fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut locked(&self.state).notices)
    }

    /// S3 refuses to say that an object is missing unless the bucket may be listed. So one refusal means nothing.
    pub fn read_refusal(&self) -> Option<String> {
        let state = locked(&self.state);
        state.read_refusal.clone().filter(|_| !state.may_read)
    }

    /// For the end of a run.
    pub fn tell_of_refusals(&self) {
        let has_told = !locked(&self.state).told.is_empty();
        if let Some(refusal) = self.read_refusal().filter(|_| !has_told) {
            self.tell(Trouble::Unreachable, format!("the remote cache refused every read: {refusal}"));
        }
    }

    /// `work` is given a function by which it can say how many bytes are coming.
    fn request<T>(&self, size: u64, work: impl FnOnce(&dyn Fn(u64)) -> io::Result<T>) -> Option<io::Result<T>> {
        self.connecting.call_once(|| {
            if let Err(error) = self.transport.connect() {
                self.give_up(error.to_string());
            }
        });
        if self.is_closed() {
            return None;
        }
        let began = Instant::now();
        let mut state = locked(&self.state);
        state.requests += 1;
        let number = state.requests;
        state.open.insert(number, Request { began, size });
        drop(state);
        let result = work(&|size| {
            locked(&self.state).open.insert(number, Request { began, size });
        });
        let mut state = locked(&self.state);
        let moved = state.open.remove(&number).map_or(0, |request| request.size);
        state.overtime = state.overtime.saturating_sub(Duration::from_secs_f64(moved as f64 / FAIR_RATE));
        Some(result)
    }

    /// The content of an object, once that has been checked.
    pub fn get(&self, name: Name) -> Result<Vec<u8>, Absence> {
        let fetched = self.request(0, |expect| {
            let (size, body) = self.transport.get(&name.to_string())?;
            let mut object = Vec::new();
            if size <= name.largest() {
                expect(size);
                object.reserve_exact(size as usize);
                body.take(size).read_to_end(&mut object)?;
            }
            Ok(object)
        });
        let object = match fetched.ok_or(Absence::Unreachable)? {
            Ok(object) => Some(object),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                locked(&self.state).read_refusal = Some(error.to_string());
                return Err(Absence::Refused);
            }
            Err(error) => {
                self.give_up(error.to_string());
                return Err(Absence::Unreachable);
            }
        };
        locked(&self.state).may_read = true;
        let content = object::unseal(name, &object.ok_or(Absence::Missing)?, self.key.as_ref());
        content.inspect_err(|defect| locked(&self.state).defect = Some(*defect)).map_err(Absence::Defect)
    }

    /// An error is a refusal. It gives nothing if the remote has been given up.
    pub fn put(&self, name: Name, content: Vec<u8>) -> Option<io::Result<()>> {
        let object = object::seal(name, &content, self.key.as_ref());
        drop(content);
        let is_refusal = |error: &io::Error| {
            use ErrorKind::{NotFound, PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull};
            matches!(error.kind(), PermissionDenied | NotFound | ReadOnlyFilesystem | StorageFull | QuotaExceeded)
        };
        match self.request(object.len() as u64, |_| self.transport.put(&name.to_string(), &object))? {
            Err(error) if !is_refusal(&error) => {
                self.give_up(error.to_string());
                None
            }
            result => Some(result),
        }
    }

    /// Has those who wait look again.
    pub fn wake(&self) {
        let _state = locked(&self.state);
        self.progress.notify_all();
    }

    /// Waits until `is_done`, or until the remote is given up.
    pub fn wait_idly(&self, is_done: impl Fn() -> bool) {
        drop(self.progress.wait_while(locked(&self.state), |_| !self.is_closed() && !is_done()));
    }

    /// Waits for a moment, unless `is_done`. Only time that is spent here can make the remote too slow.
    pub fn wait(&self, is_done: impl FnOnce() -> bool) {
        let state = locked(&self.state);
        if self.is_closed() || is_done() {
            return;
        }
        let began = Instant::now();
        let overdue_from = state.overdue_from();
        let mut state = self.progress.wait_timeout(state, TICK).unwrap_or_else(PoisonError::into_inner).0;
        let Some(overdue_from) = overdue_from else { return };
        let now = Instant::now();
        let from = overdue_from.max(began).max(state.counted_until.unwrap_or(began));
        // A process that was paused has not waited.
        state.overtime += now.saturating_duration_since(from).min(5 * TICK);
        state.counted_until = Some(now);
        if state.overtime > PATIENCE + self.opened.elapsed() / 50 {
            drop(state);
            self.give_up("it answers too slowly, or not at all".into());
        }
    }
}
