//! Process groups, signals and the terminal.

use std::ffi::OsStr;
use std::io::{self, ErrorKind, IsTerminal, PipeReader, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{self, Stdio};
use std::time::Instant;

use crate::{Command, Control, Exit, Log};

/// Milliseconds between looks at the time to kill, when the process's end wakes the wait by itself.
const LONG_NAP: i32 = 50;
/// The same, when it does not.
const SHORT_NAP: i32 = 2;

fn signal(group: i32, signal: i32) -> bool {
    // SAFETY: takes two integers.
    unsafe { libc::kill(-group, signal) == 0 }
}

pub fn terminate(group: i32) {
    signal(group, libc::SIGTERM);
    // A suspended process handles nothing until it goes on.
    signal(group, libc::SIGCONT);
}

/// The program's file, by the command's own `PATH` and folder. Given a bare name with changed
/// variables, the standard library would fork this whole process to search for it.
fn locate(command: &Command) -> io::Result<PathBuf> {
    let program = command.arguments.first().ok_or(ErrorKind::InvalidInput)?;
    if program.as_bytes().contains(&b'/') {
        return Ok(command.folder.join(program));
    }
    let given = command.variables.iter().rfind(|variable| variable.0 == "PATH").map(|variable| variable.1.clone());
    let search = given.or_else(|| std::env::var_os("PATH").filter(|_| command.inherits));
    let is_program =
        |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    std::env::split_paths(search.as_deref().unwrap_or(OsStr::new("/usr/bin:/bin")))
        .map(|folder| command.folder.join(folder).join(program))
        .find(is_program)
        .ok_or_else(|| io::Error::new(ErrorKind::NotFound, "there is no such program on the PATH"))
}

fn spawn(command: &Command) -> io::Result<(process::Child, Option<PipeReader>)> {
    let mut builder = process::Command::new(locate(command)?);
    builder.arg0(&command.arguments[0]).args(&command.arguments[1..]).current_dir(&command.folder).process_group(0);
    if !command.inherits {
        builder.env_clear();
    }
    builder.envs(command.variables.iter().map(|(name, value)| (name, value)));
    if command.is_interactive {
        if !io::stdout().is_terminal() {
            builder.stdout(io::stderr());
        }
        return Ok((builder.spawn()?, None));
    }
    let (reader, writer) = io::pipe()?;
    Ok((builder.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).spawn()?, Some(reader)))
}

pub fn run(command: &Command, control: &Control, log: &mut Log) -> io::Result<Exit> {
    if control.lock().kill_at.is_some() {
        return Ok(Exit::Stopped);
    }
    let (mut child, pipe) = spawn(command)?;
    let group = child.id() as i32;
    let mut controlled = control.lock();
    controlled.group = Some(group);
    if controlled.kill_at.is_some() {
        terminate(group);
    }
    drop(controlled);
    let terminal = command.is_interactive.then(|| Terminal::hand_to(group)).flatten();
    let mut output = Output { pipe, log, failure: None };
    let (ending, mut wants_terminal) = (ending_of(group), false);
    let (status, was_stopped) = loop {
        output.wait(ending.as_ref());
        let mut controlled = control.lock();
        if let Some(status) = child.try_wait().transpose() {
            controlled.group = None;
            break (status?, controlled.kill_at.is_some());
        }
        // Nobody would ever let it go on.
        wants_terminal |= !command.is_interactive && matches!(suspension(group), Some(libc::SIGTTIN | libc::SIGTTOU));
        if wants_terminal
            || output.failure.is_some()
            || controlled.kill_at.is_some_and(|kill_at| kill_at <= Instant::now())
        {
            signal(group, libc::SIGKILL);
        }
        drop(controlled);
        terminal.iter().for_each(Terminal::follow_suspension);
    };
    drop(terminal);
    // The group's number stays taken for as long as it has a member.
    while was_stopped && has_live_member(group) {
        if control.lock().kill_at.is_some_and(|kill_at| kill_at <= Instant::now()) {
            signal(group, libc::SIGKILL);
            break;
        }
        output.wait(None);
    }
    output.drain();
    match (output.failure, status.code(), status.signal()) {
        (Some(error), ..) => Err(io::Error::new(error.kind(), format!("its log can't be written: {error}"))),
        _ if was_stopped => Ok(Exit::Stopped),
        _ if wants_terminal => Ok(Exit::Signal(libc::SIGTTIN)),
        (_, Some(code), _) => Ok(Exit::Status(code)),
        (_, _, signal) => Ok(Exit::Signal(signal.unwrap_or(0))),
    }
}

/// The signal that has suspended a child since the last look, if one has.
fn suspension(process: i32) -> Option<i32> {
    // SAFETY: `waitid` fills the zeroed record, and leaves it so if nothing was suspended.
    unsafe {
        let mut change: libc::siginfo_t = std::mem::zeroed();
        libc::waitid(libc::P_PID, process as libc::id_t, &mut change, libc::WSTOPPED | libc::WNOHANG);
        (change.si_signo != 0).then(|| change.si_status())
    }
}

/// A descriptor that becomes readable when the process ends, where the system has such a thing.
fn ending_of(process: i32) -> Option<OwnedFd> {
    #[cfg(target_os = "linux")]
    // SAFETY: the call takes two integers, and a result from zero up is a descriptor of our own.
    unsafe {
        let descriptor = libc::syscall(libc::SYS_pidfd_open, process, 0) as i32;
        (descriptor >= 0).then(|| std::os::fd::FromRawFd::from_raw_fd(descriptor))
    }
    #[cfg(not(target_os = "linux"))]
    {
        let _ = process;
        None
    }
}

/// A container often has no process that collects orphans, so the dead ones must not count.
fn has_live_member(group: i32) -> bool {
    let is_live_member = |stat: String| {
        let mut fields = stat.rsplit_once(") ").map_or("", |(_, fields)| fields).split(' ');
        fields.next() != Some("Z") && fields.nth(1).and_then(|own| own.parse().ok()) == Some(group)
    };
    signal(group, 0)
        && std::fs::read_dir("/proc").map_or(true, |processes| {
            processes
                .flatten()
                .any(|process| std::fs::read_to_string(process.path().join("stat")).is_ok_and(is_live_member))
        })
}

struct Output<'l> {
    pipe: Option<PipeReader>,
    log: &'l mut Log,
    failure: Option<io::Error>,
}

impl Output<'_> {
    /// Waits briefly for output or for the process's end, and logs what has come.
    fn wait(&mut self, ending: Option<&OwnedFd>) {
        let watch = |fd: Option<i32>| libc::pollfd { fd: fd.unwrap_or(-1), events: libc::POLLIN, revents: 0 };
        let mut watched = [self.pipe.as_ref().map(AsRawFd::as_raw_fd), ending.map(AsRawFd::as_raw_fd)].map(watch);
        // SAFETY: the array holds two entries, and a negative descriptor is skipped.
        unsafe { libc::poll(watched.as_mut_ptr(), 2, if ending.is_some() { LONG_NAP } else { SHORT_NAP }) };
        if watched[0].revents != 0 && self.drain() == 0 {
            self.pipe = None;
        }
    }

    /// Logs what the pipe holds now, and no more: a child that was left behind may never stop.
    fn drain(&mut self) -> usize {
        let Some(pipe) = &mut self.pipe else { return 0 };
        let mut waiting: libc::c_int = 0;
        // SAFETY: `FIONREAD` writes one integer.
        unsafe { libc::ioctl(pipe.as_raw_fd(), libc::FIONREAD, &mut waiting) };
        let mut bytes = vec![0; waiting as usize];
        if let Err(error) = pipe.read_exact(&mut bytes).and_then(|()| self.log.write(&bytes)) {
            self.failure.get_or_insert(error);
        }
        bytes.len()
    }
}

/// The terminal, while a command's group has it.
struct Terminal {
    group: i32,
}

impl Terminal {
    fn hand_to(group: i32) -> Option<Self> {
        // SAFETY: both calls take integers.
        let is_ours = unsafe { libc::tcgetpgrp(0) == libc::getpgrp() };
        is_ours.then(|| {
            Self::set_foreground(group);
            // It may have reached for the terminal too early, and been suspended for that.
            signal(group, libc::SIGCONT);
            Self { group }
        })
    }

    fn set_foreground(group: i32) {
        // SAFETY: the sets are initialized by the calls that take them. Unless TTOU is blocked,
        // taking the terminal back from the background would suspend this process.
        unsafe {
            let (mut blocked, mut before) = (std::mem::zeroed(), std::mem::zeroed());
            libc::sigemptyset(&mut blocked);
            libc::sigaddset(&mut blocked, libc::SIGTTOU);
            libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
            libc::tcsetpgrp(0, group);
            libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        }
    }

    /// After Ctrl-Z, suspends this process too, so that the shell comes back.
    fn follow_suspension(&self) {
        let Some(cause) = suspension(self.group) else { return };
        if cause == libc::SIGTSTP {
            // SAFETY: both calls take integers.
            unsafe {
                Self::set_foreground(libc::getpgrp());
                libc::raise(libc::SIGTSTP);
            }
            Self::set_foreground(self.group);
        }
        signal(self.group, libc::SIGCONT);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // SAFETY: takes nothing.
        Self::set_foreground(unsafe { libc::getpgrp() });
    }
}
