//! Ctrl-Z. The terminal suspends only this process's group, so the commands have to be paused from here.

use std::sync::{Arc, LazyLock, Mutex, PoisonError, RwLock, RwLockReadGuard};
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::{State, lock};

/// The length of all pauses so far. It is locked for writing during a pause.
static PAUSED: RwLock<Duration> = RwLock::new(Duration::ZERO);
static RUNNING: Mutex<Vec<Arc<Mutex<State>>>> = Mutex::new(Vec::new());
static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Keeps a command on the list of those that run, until it is dropped.
pub struct Entry(Arc<Mutex<State>>);

impl Entry {
    pub(super) fn new(state: Arc<Mutex<State>>) -> Self {
        lock(&RUNNING).push(state.clone());
        Self(state)
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        lock(&RUNNING).retain(|state| !Arc::ptr_eq(state, &self.0));
    }
}

pub fn any_running() -> bool {
    !lock(&RUNNING).is_empty()
}

/// No pause begins while the guard lives. Take it before a command's `State`.
pub fn prevent() -> RwLockReadGuard<'static, Duration> {
    PAUSED.read().unwrap_or_else(PoisonError::into_inner)
}

/// A monotonic clock that stands still during [`suspend`].
pub fn running_time() -> Duration {
    let paused = prevent();
    ORIGIN.elapsed().saturating_sub(*paused)
}

/// Pauses all commands and suspends this process. Returns when the process and the commands go on again.
pub fn suspend() {
    let mut paused = PAUSED.write().unwrap_or_else(PoisonError::into_inner);
    LazyLock::force(&ORIGIN);
    let began = Instant::now();
    // STOP, since a process with a session of its own would discard TSTP.
    signal_all(Signal::STOP);
    // This one reaches the children that were started meanwhile.
    signal_all(Signal::STOP);
    suspend_this_process();
    signal_all(Signal::CONT);
    *paused += began.elapsed();
}

fn signal_all(signal: Signal) {
    let now = Instant::now();
    let running = lock(&RUNNING).clone();
    for state in running {
        if let Some(tree) = &mut lock(&state).tree {
            tree.signal(signal, now);
        }
    }
}

/// Takes the default action of TSTP, whatever handler is installed.
fn suspend_this_process() {
    // SAFETY: a zeroed `sigaction` asks for the default action, and the earlier one is put back as it was.
    unsafe {
        let default: libc::sigaction = std::mem::zeroed();
        let mut before: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGTSTP, &default, &mut before);
        if before.sa_sigaction != libc::SIG_IGN {
            libc::raise(libc::SIGTSTP);
        }
        libc::sigaction(libc::SIGTSTP, &before, std::ptr::null_mut());
    }
}
