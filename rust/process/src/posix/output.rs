//! Waits for a command, and meanwhile copies its output to its log.

use std::io::{self, PipeReader, Read};
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Pid;

use crate::Log;

/// The longest wait, where the process's end interrupts it.
const LONG_WAIT: Duration = Duration::from_millis(50);
/// The longest wait, where it does not.
const SHORT_WAIT: Duration = Duration::from_millis(2);

pub struct Output<'l> {
    pipe: Option<PipeReader>,
    /// Becomes readable when the process ends, where the system has such a thing.
    pidfd: Option<OwnedFd>,
    log: &'l mut Log,
    failure: Option<io::Error>,
}

impl<'l> Output<'l> {
    pub fn new(pipe: Option<PipeReader>, process: Pid, log: &'l mut Log) -> Self {
        Self { pipe, pidfd: pidfd(process), log, failure: None }
    }

    /// Waits briefly for output or for the process's end, and logs what has come.
    pub fn wait(&mut self) {
        self.poll(if self.pidfd.is_some() { LONG_WAIT } else { SHORT_WAIT });
    }

    /// The same, once the process has ended.
    pub fn wait_for_output(&mut self, longest: Duration) {
        self.pidfd = None;
        self.poll(longest);
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    /// Logs the rest, and returns the first error of all writes.
    pub fn finish(mut self) -> io::Result<()> {
        self.drain();
        self.failure.map_or(Ok(()), Err)
    }

    fn poll(&mut self, longest: Duration) {
        let mut watched = Vec::with_capacity(2);
        watched.extend(self.pipe.as_ref().map(|pipe| PollFd::new(pipe, PollFlags::IN)));
        watched.extend(self.pidfd.as_ref().map(|pidfd| PollFd::new(pidfd, PollFlags::IN)));
        if watched.is_empty() {
            return std::thread::sleep(longest);
        }
        // A signal only ends the wait early.
        let _ = poll(&mut watched, Some(&Timespec::try_from(longest).unwrap_or_default()));
        let is_pipe_ready = self.pipe.is_some() && !watched[0].revents().is_empty();
        // A pipe that is ready and empty has no writer left.
        if is_pipe_ready && self.drain() == 0 {
            self.pipe = None;
        }
    }

    /// Logs what the pipe holds now, and no more: a child that was left behind may never stop.
    fn drain(&mut self) -> usize {
        let Some(pipe) = &mut self.pipe else { return 0 };
        let waiting = rustix::io::ioctl_fionread(&*pipe).unwrap_or(0);
        let mut bytes = vec![0; waiting as usize];
        if let Err(error) = pipe.read_exact(&mut bytes).and_then(|()| self.log.write(&bytes)) {
            self.failure.get_or_insert(error);
        }
        bytes.len()
    }
}

#[cfg(target_os = "linux")]
fn pidfd(process: Pid) -> Option<OwnedFd> {
    rustix::process::pidfd_open(process, rustix::process::PidfdFlags::empty()).ok()
}

#[cfg(not(target_os = "linux"))]
fn pidfd(_: Pid) -> Option<OwnedFd> {
    None
}
