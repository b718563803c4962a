//! Takes charge of a process that a warm worker has forked, as if it had been started here.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};

use rustix::process::{Pid, Signal};

use super::observe;
use super::spawn::Spawned;
use crate::Forked;

fn copy_of(descriptor: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: the caller keeps the descriptors of a `Forked` open while it runs, and this only copies one.
    unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned()
}

pub fn adopt(forked: &Forked) -> io::Result<Spawned> {
    let leader = Pid::from_raw(forked.process).ok_or(ErrorKind::InvalidInput)?;
    let status = copy_of(forked.status)?;
    rustix::io::ioctl_fionbio(&status, true)?;
    Ok(Spawned {
        leader,
        observer: forked.listener.map(|listener| observe::adopt(copy_of(listener)?)).transpose()?,
        pipe: Some(copy_of(forked.output)?.into()),
        mark: forked.mark.clone(),
        status: Some(status.into()),
    })
}

/// The wait status, once it has been sent. If nobody is left to send it, the process was killed with its parent.
pub fn sent_status(mut source: &File) -> io::Result<Option<i32>> {
    let mut status = [0; 4];
    match source.read(&mut status) {
        Ok(4) => Ok(Some(i32::from_ne_bytes(status))),
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Ok(None),
        _ => Ok(Some(Signal::KILL.as_raw())),
    }
}
