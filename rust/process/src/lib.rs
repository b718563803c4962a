//! Runs one command in a process group of its own, with a masked log.
//!
//! Every POSIX call of Edgewise's executor is in [`posix`]. Elsewhere, commands are refused.

mod log;
#[cfg(unix)]
mod posix;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

pub use log::{Log, Secrets};

#[derive(Clone, Debug)]
pub struct Command {
    /// The program first.
    pub arguments: Vec<OsString>,
    pub folder: PathBuf,
    /// Whether it also gets this process's own variables.
    pub inherits: bool,
    pub variables: Vec<(OsString, OsString)>,
    /// It gets the terminal in place of a log.
    pub is_interactive: bool,
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Status(i32),
    Signal(i32),
    /// It was told to stop, so its own status says nothing.
    Stopped,
}

/// Lets another thread stop a command, before or while it runs.
#[derive(Debug, Default)]
pub struct Control(Mutex<Controlled>);

#[derive(Debug, Default)]
struct Controlled {
    /// Set only while the number can't have passed to another process.
    group: Option<i32>,
    kill_at: Option<Instant>,
}

impl Control {
    fn lock(&self) -> std::sync::MutexGuard<'_, Controlled> {
        self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    /// Sends TERM to the whole group now, and KILL once `grace` has passed.
    pub fn stop(&self, grace: Duration) {
        let (mut controlled, kill_at) = (self.lock(), Instant::now() + grace);
        #[cfg(unix)]
        if let (Some(group), None) = (controlled.group, controlled.kill_at) {
            posix::terminate(group);
        }
        controlled.kill_at = Some(controlled.kill_at.map_or(kill_at, |earlier| earlier.min(kill_at)));
    }
}

impl Command {
    /// Returns when the process has ended, whatever its children do. If it was stopped, they have
    /// ended too.
    pub fn run(&self, control: &Control, log: &mut Log) -> io::Result<Exit> {
        #[cfg(unix)]
        return posix::run(self, control, log);
        #[cfg(not(unix))]
        {
            let _ = (control.lock().group, log);
            Err(io::Error::new(io::ErrorKind::Unsupported, "commands run only on Linux and macOS"))
        }
    }
}
