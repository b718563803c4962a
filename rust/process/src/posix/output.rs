//! Waits for a command, and meanwhile copies its output to its log and answers its observed calls.

use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Pid;

use super::observe::Observer;
use crate::{Log, Trace};

/// The longest wait, where the process's end interrupts it.
const LONG_WAIT: Duration = Duration::from_millis(50);
/// The longest wait, where it does not.
const SHORT_WAIT: Duration = Duration::from_millis(2);

pub struct Output<'l> {
    pipe: Option<PipeReader>,
    /// Becomes readable when the process ends, where the system has such a thing.
    pidfd: Option<OwnedFd>,
    observer: Option<Observer>,
    log: &'l mut Log,
    failure: Option<io::Error>,
}

impl<'l> Output<'l> {
    /// `status` becomes readable in place of the process's end.
    pub fn new(
        pipe: Option<PipeReader>,
        process: Pid,
        status: Option<&File>,
        observer: Option<Observer>,
        log: &'l mut Log,
    ) -> Self {
        let pidfd = status.map_or_else(|| pidfd(process), |status| status.as_fd().try_clone_to_owned().ok());
        Self { pipe, pidfd, observer, log, failure: None }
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

    /// Logs the rest, and returns the trace, or the first error of all writes.
    pub fn finish(mut self) -> io::Result<Option<Trace>> {
        self.drain();
        self.failure.map_or(Ok(self.observer.map(Observer::finish)), Err)
    }

    /// Observed calls don't end the wait: there are far too many to look after the process at each.
    fn poll(&mut self, longest: Duration) {
        let deadline = Instant::now() + longest;
        loop {
            let [output, end, call] = self.events(longest);
            if let Some(observer) = &mut self.observer {
                observer.handle(call);
            }
            // A pipe that is ready and empty has no writer left.
            if !output.is_empty() && self.drain() == 0 {
                self.pipe = None;
            }
            let is_only_call = !call.is_empty() && output.is_empty() && end.is_empty();
            if !is_only_call || Instant::now() >= deadline {
                return;
            }
        }
    }

    /// Waits for an event, and returns those of the pipe, the process and the observer.
    fn events(&self, longest: Duration) -> [PollFlags; 3] {
        let sources = [
            self.pipe.as_ref().map(AsFd::as_fd),
            self.pidfd.as_ref().map(AsFd::as_fd),
            self.observer.as_ref().and_then(Observer::descriptor),
        ];
        let mut watched: Vec<_> = sources.iter().flatten().map(|source| PollFd::new(source, PollFlags::IN)).collect();
        if watched.is_empty() {
            std::thread::sleep(longest);
        } else {
            // A signal only ends the wait early.
            let _ = poll(&mut watched, Some(&Timespec::try_from(longest).unwrap_or_default()));
        }
        let mut events = watched.iter().map(PollFd::revents);
        sources.map(|source| source.and_then(|_| events.next()).unwrap_or(PollFlags::empty()))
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
