//! Looks into a thread that waits in an observed call.
//!
//! `Ok(None)` means that the call has a bad argument, and will fail without using any file.

use std::ffi::c_void;
use std::mem::offset_of;

use linux_raw_sys::general::kernel_sigaction;
use rustix::io::{Errno, Result};

use super::launch::checked;

const LONGEST_PATH: usize = libc::PATH_MAX as usize;
/// Most paths are shorter, and a longer read costs more.
const PIECE: usize = 256;
const SMALLEST_PAGE: usize = 4096;

/// A thread's id.
#[derive(Clone, Copy)]
pub struct Tracee(pub i32);

impl Tracee {
    pub fn path(self, address: u64) -> Result<Option<Vec<u8>>> {
        let mut path = Vec::new();
        while address != 0 && path.len() < LONGEST_PATH {
            let start = path.len();
            let next = address.wrapping_add(start as u64);
            // The next page may not be mapped.
            path.resize(start + PIECE.min(SMALLEST_PAGE - next as usize % SMALLEST_PAGE), 0);
            if !self.read(next, &mut path[start..])? {
                break;
            }
            if let Some(end) = memchr::memchr(0, &path[start..]) {
                path.truncate(start + end);
                return Ok(Some(path));
            }
        }
        Ok(None)
    }

    /// The address of a Unix socket: a path, or a zero byte and an abstract name.
    pub fn socket_address(self, address: u64, length: usize) -> Result<Option<Vec<u8>>> {
        let mut bytes = vec![0; length.min(size_of::<libc::sockaddr_un>())];
        if !self.read(address, &mut bytes)? {
            return Ok(None);
        }
        Ok(match bytes.strip_prefix(&(libc::AF_UNIX as u16).to_ne_bytes()) {
            None | Some([]) => None,
            Some(name @ [0, ..]) => Some(name.to_vec()),
            Some(path) => path.split(|&byte| byte == 0).next().map(<[u8]>::to_vec),
        })
    }

    pub fn word(self, address: u64) -> Result<Option<u64>> {
        let mut bytes = [0; 8];
        Ok(self.read(address, &mut bytes)?.then(|| u64::from_ne_bytes(bytes)))
    }

    /// The real path of a descriptor or of `AT_FDCWD`. `None` also for what has no path, such as a pipe.
    pub fn descriptor(self, descriptor: i32) -> Result<Option<Vec<u8>>> {
        match descriptor {
            libc::AT_FDCWD => self.link("cwd"),
            _ => self.link(&format!("fd/{descriptor}")),
        }
    }

    pub fn link(self, name: &str) -> Result<Option<Vec<u8>>> {
        proc_link(format!("/proc/{}/{name}", self.0).as_bytes())
    }

    /// Adds `SA_RESTART` to the handler for SIGCHLD that a shell is about to set.
    ///
    /// A signal can cut a call short until the observer has received it. Dash and BusyBox's shell don't ask for such a
    /// call to be repeated, so a job that ends at that moment would make them miss a program or a file. They wait with
    /// `sigsuspend`, which is never repeated, so nothing else changes. Other programs may rely on EINTR, and are
    /// left alone.
    pub fn restart_calls_in_shell(self, action: u64) -> Result<()> {
        if !self.is_small_shell()? {
            return Ok(());
        }
        let address = action.wrapping_add(offset_of!(kernel_sigaction, sa_flags) as u64);
        let Some(flags) = self.word(address)? else { return Ok(()) };
        let mut bytes = (flags | libc::SA_RESTART as u64).to_ne_bytes();
        let (local, remote) = vectors(&mut bytes, address);
        // SAFETY: only reads `bytes` here. There, it changes the C library's own copy of the action.
        checked(unsafe { libc::process_vm_writev(self.0, &local, 1, &remote, 1, 0) } as _).map(drop)
    }

    fn is_small_shell(self) -> Result<bool> {
        let program = self.link("exe")?.unwrap_or_default();
        if !program.ends_with(b"/busybox") {
            return Ok(["/dash", "/ash", "/sh"].iter().any(|name| program.ends_with(name.as_bytes())));
        }
        let arguments = std::fs::read(format!("/proc/{}/cmdline", self.0)).unwrap_or_default();
        let mut names = arguments.split(|&byte| byte == 0).filter(|name| !name.ends_with(b"busybox"));
        Ok(names.next().is_some_and(|name| name.ends_with(b"sh")))
    }

    /// Returns false if the address is bad.
    fn read(self, address: u64, bytes: &mut [u8]) -> Result<bool> {
        let (local, remote) = vectors(bytes, address);
        // SAFETY: the kernel writes only to `bytes`.
        match checked(unsafe { libc::process_vm_readv(self.0, &local, 1, &remote, 1, 0) } as _) {
            Ok(count) => Ok(count as usize == bytes.len()),
            Err(Errno::FAULT) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

fn vectors(bytes: &mut [u8], address: u64) -> (libc::iovec, libc::iovec) {
    // On aarch64 a pointer's top byte is a tag.
    let address = if cfg!(target_arch = "aarch64") { address & (u64::MAX >> 8) } else { address };
    let local = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    let remote = libc::iovec { iov_base: address as *mut c_void, iov_len: bytes.len() };
    (local, remote)
}

/// The real path that one of a process's links in /proc names, if it still has one.
pub fn proc_link(link: &[u8]) -> Result<Option<Vec<u8>>> {
    let target = match rustix::fs::readlink(link, Vec::new()) {
        Ok(target) => target.into_bytes(),
        Err(Errno::NOENT) => return Ok(None),
        Err(error) => return Err(error),
    };
    let is_deleted = target.ends_with(b" (deleted)") && rustix::fs::lstat(&target[..]).is_err();
    Ok((target.starts_with(b"/") && !is_deleted).then_some(target))
}
