//! Starts a command under the filter. It does what `posix_spawn` does, which has no step for a filter.

use std::collections::BTreeMap;
use std::ffi::{CString, OsString, c_char, c_int, c_long, c_void};
use std::mem::{self, MaybeUninit};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{io, ptr};

use rustix::io::{Errno, Result, retry_on_intr};
use rustix::process::{Pid, WaitOptions, chdir, setpgid, waitpid};

use super::filter::{FIRST_EXEC, Filter, Filtered};
use crate::posix::spawn::Streams;
use crate::{Command, MARKS};

const STACK_SIZE: usize = 64 << 10;

/// The second value is `None` if the system refused the filter.
pub fn launch(
    command: &Command,
    program: &Path,
    marks: OsString,
    mut streams: Streams,
) -> io::Result<(Pid, Option<Filtered>)> {
    let program = CString::new(program.as_os_str().as_bytes())?;
    let folder = CString::new(command.folder.as_os_str().as_bytes())?;
    let arguments = Strings::new(command.arguments.iter().map(|argument| argument.as_bytes().to_vec()))?;
    let variables = variables(command, marks)?;
    // A stream with the number of a standard one could be overwritten before its turn.
    for stream in streams.iter_mut().flatten().filter(|stream| stream.as_raw_fd() <= 2) {
        *stream = stream.try_clone()?;
    }
    let filter = Filter::get();
    let mut filtered = None;
    let child = in_child(|mask| {
        reset_signal_handlers();
        setpgid(None, None)?;
        chdir(folder.as_c_str())?;
        // From here on, an observed call would wait forever.
        match filter.install() {
            Ok(installed) => filtered = Some(installed),
            Err(error @ (Errno::MFILE | Errno::NFILE)) => return Err(error),
            Err(_) => {}
        }
        unshare_descriptors()?;
        // SAFETY: the descriptors are now the child's own, and both lists end with a null pointer.
        unsafe {
            for (number, stream) in streams.iter().enumerate() {
                if let Some(stream) = stream {
                    checked(libc::dup2(stream.as_raw_fd(), number as c_int).into())?;
                }
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, mask, ptr::null_mut());
            let arguments = arguments.pointers.as_ptr();
            let variables = variables.pointers.as_ptr();
            checked(libc::syscall(libc::SYS_execve, program.as_ptr(), arguments, variables, FIRST_EXEC)).map(drop)
        }
    })?;
    Ok((child, filtered))
}

/// Takes the steps that a sandbox may forbid, in a child that ends at once.
pub fn try_filter() -> Result<()> {
    let filter = Filter::get();
    let mut outcome = Err(Errno::PERM);
    let child = in_child(|_| {
        outcome = unshare_descriptors().and_then(|()| filter.install()).map(drop);
        Ok(())
    })?;
    reap(child);
    outcome
}

/// Runs `work` in a child that shares this process's memory and descriptors, and returns when the child has started a
/// program or ended. So the cost does not grow with this process's memory.
///
/// `work` must not allocate, lock or panic. All signals are blocked, and it is given the mask from before.
pub fn in_child(mut work: impl FnMut(&libc::sigset_t) -> Result<()>) -> Result<Pid> {
    extern "C" fn enter(run: *mut c_void) -> c_int {
        // SAFETY: this is `run` below, whose thread sleeps meanwhile.
        unsafe { (*run.cast::<&mut dyn FnMut()>())() };
        0
    }
    let mut stack = MaybeUninit::<[u128; STACK_SIZE / 16]>::uninit();
    let mut outcome = Ok(());
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::CLONE_FILES | libc::SIGCHLD;
    // SAFETY: the child has a stack of its own, and no handler can run on it. It is done with this thread's memory
    // before `clone` returns.
    let child = unsafe {
        let mut all = mem::zeroed();
        let mut mask = mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut mask);
        let mut run: &mut dyn FnMut() = &mut || outcome = work(&mask);
        let child = checked(libc::clone(enter, stack.as_mut_ptr().add(1).cast(), flags, (&raw mut run).cast()).into());
        libc::pthread_sigmask(libc::SIG_SETMASK, &mask, ptr::null_mut());
        Pid::from_raw_unchecked(child? as i32)
    };
    outcome.inspect_err(|_| reap(child))?;
    Ok(child)
}

pub fn reap(child: Pid) {
    let _ = retry_on_intr(|| waitpid(Some(child), WaitOptions::empty()));
}

/// The result of a call of the C library.
pub fn checked(result: c_long) -> Result<c_long> {
    if result < 0 { Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)) } else { Ok(result) }
}

/// Gives the child its own copy of the descriptors. Docker forbids `unshare`, so this closes an empty range.
fn unshare_descriptors() -> Result<()> {
    // SAFETY: no descriptor has this number.
    checked(unsafe { libc::syscall(libc::SYS_close_range, u32::MAX, u32::MAX, libc::CLOSE_RANGE_UNSHARE) }).map(drop)
}

/// A handler would run on this process's memory. SIGPIPE is reset as the standard library does, since Python ignores it.
fn reset_signal_handlers() {
    for signal in 1..=libc::SIGRTMAX() {
        // SAFETY: a zeroed `sigaction` asks for the default action, and only the child's handlers change.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            if signal == libc::SIGPIPE || !matches!(action.sa_sigaction, libc::SIG_DFL | libc::SIG_IGN) {
                libc::sigaction(signal, &mem::zeroed(), ptr::null_mut());
            }
        }
    }
}

fn variables(command: &Command, marks: OsString) -> io::Result<Strings> {
    let mut variables = BTreeMap::new();
    if command.inherits {
        variables.extend(std::env::vars_os());
    }
    variables.extend(command.variables.iter().cloned());
    variables.insert(MARKS.into(), marks);
    Strings::new(variables.iter().map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat()))
}

/// A list as `execve` takes it.
struct Strings {
    pointers: Vec<*const c_char>,
    _owner: Vec<CString>,
}

impl Strings {
    fn new(strings: impl Iterator<Item = Vec<u8>>) -> io::Result<Self> {
        let strings = strings.map(CString::new).collect::<std::result::Result<Vec<_>, _>>()?;
        let pointers = strings.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect();
        Ok(Self { pointers, _owner: strings })
    }
}
