//! Lends the terminal to an interactive command, as a shell does to a job.

use std::io::stdin;

use rustix::process::{Pid, Signal, kill_process_group};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr, tcsetpgrp};

use super::pause;
use super::table::own_group;

/// When it is dropped, this process has the terminal again, with the modes that it had before the command.
pub struct Terminal {
    /// Set while the command has the terminal.
    own_modes: Option<Termios>,
    /// Set while the command is suspended.
    command_modes: Option<Termios>,
}

impl Terminal {
    /// Returns `None` unless standard input is this process's terminal. Call it before the command starts.
    pub fn open() -> Option<Self> {
        tcgetpgrp(stdin()).ok()?;
        let own_modes = if is_foreground() { tcgetattr(stdin()).ok() } else { None };
        Some(Self { own_modes, command_modes: None })
    }

    /// In the background there is nothing to lend, and the command runs until it needs the terminal.
    pub fn hand_to(&mut self, group: Pid) {
        if is_foreground() {
            self.own_modes = self.own_modes.take().or_else(|| tcgetattr(stdin()).ok());
            set_foreground(group, self.command_modes.take());
        }
        // It may have reached for the terminal too early, and been suspended for that.
        let _ = kill_process_group(group, Signal::CONT);
    }

    /// After Ctrl-Z, suspends the whole run too, so that the shell comes back.
    pub fn follow_suspension(&mut self, group: Pid, cause: Signal) {
        let wants_terminal = cause == Signal::TTIN || cause == Signal::TTOU;
        let can_have_it = self.own_modes.is_some() || is_foreground();
        if !(wants_terminal && can_have_it) {
            if self.own_modes.is_some() {
                self.command_modes = tcgetattr(stdin()).ok();
            }
            self.take_back();
            pause::suspend();
        }
        self.hand_to(group);
    }

    fn take_back(&mut self) {
        if let Some(modes) = self.own_modes.take()
            && let Some(group) = own_group()
        {
            set_foreground(group, Some(modes));
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.take_back();
    }
}

fn is_foreground() -> bool {
    tcgetpgrp(stdin()).is_ok_and(|group| Some(group) == own_group())
}

/// After a hang-up both calls fail, and nothing is left to restore.
fn set_foreground(group: Pid, modes: Option<Termios>) {
    without_ttou(|| {
        if let Some(modes) = modes {
            let _ = tcsetattr(stdin(), OptionalActions::Now, &modes);
        }
        let _ = tcsetpgrp(stdin(), group);
    });
}

/// Unless TTOU is blocked, a change to the terminal from the background suspends this process.
fn without_ttou(change: impl FnOnce()) {
    // SAFETY: `sigemptyset` initializes one set, and `pthread_sigmask` the other.
    let before = unsafe {
        let mut blocked = std::mem::zeroed();
        let mut before = std::mem::zeroed();
        libc::sigemptyset(&mut blocked);
        libc::sigaddset(&mut blocked, libc::SIGTTOU);
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
        before
    };
    change();
    // SAFETY: `before` is this thread's earlier mask.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut()) };
}
