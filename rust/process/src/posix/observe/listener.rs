//! The descriptor at which the kernel reports a filter's calls. See seccomp_unotify(2).

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use libc::{seccomp_notif, seccomp_notif_resp};
use linux_raw_sys::ptrace::SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

pub struct Listener(OwnedFd);

impl Listener {
    pub fn new(descriptor: OwnedFd) -> Self {
        // The caller and the observer then take turns on one processor, which is much faster. It needs Linux 6.6.
        let flags = u64::from(SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
        // SAFETY: takes an integer.
        unsafe { libc::ioctl(descriptor.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, flags) };
        Self(descriptor)
    }

    pub fn resume(&self, call: u64) -> bool {
        resume(self.as_fd(), call)
    }

    /// Returns true if no process is left under the filter.
    pub fn is_unused(&self) -> bool {
        let mut watched = [PollFd::new(&self.0, PollFlags::empty())];
        let _ = poll(&mut watched, Some(&Timespec::default()));
        watched[0].revents().contains(PollFlags::HUP)
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub fn blank_notice() -> seccomp_notif {
    // SAFETY: it holds only integers.
    unsafe { std::mem::zeroed() }
}

/// Takes the next call, once the listener is readable. Returns false if a signal has withdrawn it.
pub fn receive(listener: BorrowedFd, notice: &mut seccomp_notif) -> bool {
    *notice = blank_notice();
    // SAFETY: the kernel fills in one notice.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, notice) == 0 }
}

/// Lets a call go on. Returns false if it no longer waits.
pub fn resume(listener: BorrowedFd, call: u64) -> bool {
    let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
    let answer = seccomp_notif_resp { id: call, val: 0, error: 0, flags };
    // SAFETY: the kernel reads one answer.
    let send = || unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &answer) };
    rustix::io::retry_on_intr(|| super::launch::checked(send().into())).is_ok()
}
