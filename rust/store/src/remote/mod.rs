//! A cache that machines share. It is a set of objects that are only ever read and written whole.
//!
//! What is fetched goes into the local store, and the rest of the cache reads it from there. No call here waits for
//! the network unless its name says so: a lookup is given [`Ticket`]s, and is made again once those are done.
//!
//! Round trips are few because of two listings. One has each node's latest entry, and the other all the entries of
//! the run that uploaded a result which has just hit. They are only hints: the truth is under each key.

mod access;
mod connection;
mod download;
mod entry;
mod object;
mod pool;
mod transport;
mod upload;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use edgewise_process::Secrets;

pub use self::access::{Access, test};
use self::connection::{Connection, Trouble};
pub(crate) use self::download::Fetch;
pub(crate) use self::entry::{Entry, Section, platform_of};
use self::object::SigningKey;
use self::pool::Pool;
pub use self::transport::{Folder, Transport};
use crate::store::DiskStore;

/// Small objects cost a round trip and little memory, so many go at once.
const SMALL_OBJECT: u64 = 256 << 10;
const SMALL_AT_ONCE: usize = 32;
const LARGE_AT_ONCE: usize = 8;

pub struct Settings {
    pub transport: Box<dyn Transport>,
    pub writes: bool,
    pub signing_key: Option<Vec<u8>>,
    /// Those of the remote itself. A result that holds one stays here.
    pub credentials: Secrets,
}

/// Stands for work that is under way.
#[derive(Clone, Default)]
pub(crate) struct Ticket(Arc<AtomicBool>);

impl Ticket {
    fn is_done(&self) -> bool {
        self.0.load(SeqCst)
    }
}

/// Marks a ticket as done when it is dropped, so also after a panic.
struct Task {
    remote: Arc<Remote>,
    ticket: Ticket,
}

impl Drop for Task {
    fn drop(&mut self) {
        self.ticket.0.store(true, SeqCst);
        self.remote.connection.wake();
    }
}

/// One run's use of a remote.
pub struct Remote {
    connection: Connection,
    store: Arc<DiskStore>,
    /// A forecast writes nothing, so it keeps what it fetches in memory.
    is_forecast: bool,
    /// No larger result is fetched.
    largest_result: u64,
    credentials: Secrets,
    small_objects: Pool,
    large_objects: Pool,
    downloads: Mutex<download::Downloads>,
    /// Nothing if the remote is only read.
    uploads: Option<upload::Uploads>,
    bytes_to_upload: AtomicU64,
}

impl Remote {
    /// It does not connect yet. Without a `run`, it is for a forecast.
    pub(crate) fn new(settings: Settings, store: Arc<DiskStore>, store_size: u64, run: Option<&str>) -> Arc<Self> {
        Arc::new(Self {
            connection: Connection::new(settings.transport, settings.signing_key.as_deref().map(SigningKey::new)),
            store,
            is_forecast: run.is_none(),
            largest_result: store_size,
            credentials: settings.credentials,
            small_objects: Pool::new(SMALL_AT_ONCE),
            large_objects: Pool::new(LARGE_AT_ONCE),
            downloads: Mutex::default(),
            uploads: run.filter(|_| settings.writes).map(upload::Uploads::new),
            bytes_to_upload: AtomicU64::new(0),
        })
    }

    fn task(self: &Arc<Self>) -> Task {
        Task { remote: self.clone(), ticket: Ticket::default() }
    }

    fn pool(&self, size: u64) -> &Pool {
        if size <= SMALL_OBJECT { &self.small_objects } else { &self.large_objects }
    }

    /// Has a thread do `work`, which moves about `size` bytes.
    fn start(self: &Arc<Self>, size: u64, work: impl FnOnce(&Arc<Self>) + Send + 'static) -> Ticket {
        let task = self.task();
        let ticket = task.ticket.clone();
        self.pool(size).add(move || work(&task.remote));
        ticket
    }

    /// Whether there is nothing more to wait for.
    pub(crate) fn are_done(&self, tickets: &[Ticket]) -> bool {
        self.connection.is_closed() || tickets.iter().all(Ticket::is_done)
    }

    /// Waits for a moment, unless `is_done`.
    pub(crate) fn wait(&self, is_done: impl FnOnce() -> bool) {
        self.connection.wait(is_done);
    }

    /// What the user should be told.
    pub fn take_notices(&self) -> Vec<String> {
        self.connection.take_notices().iter().map(|notice| masked(notice, &self.credentials)).collect()
    }

    /// Why results may have been missed that the remote has.
    pub(crate) fn problem(&self) -> Option<String> {
        self.connection.problem().map(|problem| masked(&problem, &self.credentials))
    }

    pub(crate) fn tell_unusable(&self, notice: String) {
        if !self.connection.is_closed() {
            self.connection.tell(Trouble::Unusable, notice);
        }
    }

    /// Drops all that is under way.
    pub fn close(&self) {
        self.connection.tell_of_refusals();
        self.connection.close();
    }
}

fn masked(text: &str, credentials: &Secrets) -> String {
    String::from_utf8_lossy(&credentials.mask(text.as_bytes())).into()
}
