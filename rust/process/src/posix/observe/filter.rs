//! The seccomp filter: a BPF program that says which calls wait for the observer.

use std::ffi::c_ulong;
use std::mem::offset_of;
use std::os::fd::{FromRawFd, OwnedFd};
use std::sync::LazyLock;

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W, seccomp_data, sock_filter};
use linux_raw_sys::general as linux;
use rustix::io::{Errno, Result};

use super::{calls, launch};

/// An `execve` with this in its unused fourth argument passes. Nobody could answer the command's first one, since the
/// thread that starts the command sleeps until it is through.
pub const FIRST_EXEC: u64 = 0x6564_6765_7769_7365;

/// A call that a signal cuts short before it is received is repeated, whatever the handler asks for. Linux 7.3 and
/// older refuse the flag.
const RESTART_BEFORE_RECV: c_ulong = 1 << 6;

static PROGRAM: LazyLock<Vec<sock_filter>> = LazyLock::new(program);

const ALLOW: sock_filter = statement(BPF_RET, libc::SECCOMP_RET_ALLOW);
const NOTIFY: sock_filter = statement(BPF_RET, libc::SECCOMP_RET_USER_NOTIF);

#[derive(Clone, Copy)]
pub struct Filter(&'static [sock_filter]);

pub struct Filtered {
    pub listener: OwnedFd,
    /// Whether set-user-id programs get their rights.
    pub grants_rights: bool,
}

impl Filter {
    pub fn get() -> Self {
        Self(&PROGRAM)
    }

    /// Puts the calling thread under the filter for good. It allocates nothing.
    pub fn install(self) -> Result<Filtered> {
        match self.load() {
            Ok(listener) => Ok(Filtered { listener, grants_rights: true }),
            // Only an administrator may filter a process that can gain rights.
            Err(Errno::ACCESS) => {
                rustix::thread::set_no_new_privs(true)?;
                Ok(Filtered { listener: self.load()?, grants_rights: false })
            }
            Err(error) => Err(error),
        }
    }

    fn load(self) -> Result<OwnedFd> {
        match self.load_with(RESTART_BEFORE_RECV) {
            Err(Errno::INVAL) => self.load_with(0),
            loaded => loaded,
        }
    }

    fn load_with(self, newer_flags: c_ulong) -> Result<OwnedFd> {
        let program = libc::sock_fprog { len: self.0.len() as u16, filter: self.0.as_ptr().cast_mut() };
        // Once a call is received, only a fatal signal cuts it short. And the command keeps its speculation, which
        // some kernels take from any process with a filter.
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER
            | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
            | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW
            | newer_flags;
        // SAFETY: the kernel only reads the program, and returns a new descriptor.
        unsafe {
            let listener = libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program);
            Ok(OwnedFd::from_raw_fd(launch::checked(listener)? as i32))
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rule {
    Allow,
    Notify,
    /// ENOSYS, so that the program falls back on calls that can be observed.
    Missing,
    /// The C library's `fstat` is this call with `AT_EMPTY_PATH`, and the descriptor's path was seen at its opening.
    NotifyUnlessOnDescriptor {
        flags: usize,
    },
    NotifyUnlessFirstExec,
    NotifyIfHandlingChildren,
}

fn rule(number: u32) -> Rule {
    match number {
        linux::__NR_io_uring_setup => Rule::Missing,
        linux::__NR_newfstatat => Rule::NotifyUnlessOnDescriptor { flags: 3 },
        linux::__NR_statx => Rule::NotifyUnlessOnDescriptor { flags: 2 },
        linux::__NR_execve => Rule::NotifyUnlessFirstExec,
        linux::__NR_rt_sigaction => Rule::NotifyIfHandlingChildren,
        _ if calls::is_observed(number) => Rule::Notify,
        _ => Rule::Allow,
    }
}

fn program() -> Vec<sock_filter> {
    let mut ranges: Vec<_> = (0..=calls::LAST + 1).map(|number| (number, rule(number))).collect();
    ranges.dedup_by_key(|(_, rule)| *rule);
    ranges.push((calls::FIRST_FOREIGN, Rule::Notify));
    // A debugger cancels a call by giving it the number -1.
    ranges.push((u32::MAX, Rule::Allow));
    let mut program = vec![
        load(offset_of!(seccomp_data, arch)),
        jump(BPF_JEQ, calls::ARCHITECTURE, 1, 0),
        NOTIFY,
        load(offset_of!(seccomp_data, nr)),
    ];
    let mut backwards = vec![ALLOW, NOTIFY];
    search(&ranges, &mut backwards);
    program.extend(backwards.iter().rev());
    program
}

/// Adds a binary search among ranges of numbers, each given by its first, and returns where that starts.
///
/// The program is written `backwards`, since jumps only lead to later instructions. Each start of a command pays for
/// each instruction, as the kernel compiles the program and tries it on every number. So the first two are shared.
fn search(ranges: &[(u32, Rule)], backwards: &mut Vec<sock_filter>) -> usize {
    match ranges {
        [(_, Rule::Allow)] => return 0,
        [(_, Rule::Notify)] => return 1,
        [(_, rule)] => backwards.extend(instructions(*rule).iter().rev()),
        _ => {
            let (lower, upper) = ranges.split_at(ranges.len() / 2);
            let upper_start = search(upper, backwards);
            let lower_start = search(lower, backwards);
            let skip_to = |start| u8::try_from(backwards.len() - start - 1).expect("the filter is short");
            backwards.push(jump(BPF_JGE, upper[0].0, skip_to(upper_start), skip_to(lower_start)));
        }
    }
    backwards.len() - 1
}

fn instructions(rule: Rule) -> Vec<sock_filter> {
    match rule {
        Rule::Allow => vec![ALLOW],
        Rule::Notify => vec![NOTIFY],
        Rule::Missing => vec![statement(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32)],
        Rule::NotifyUnlessOnDescriptor { flags } => vec![
            load(low_half(flags)),
            jump(BPF_JSET, libc::AT_EMPTY_PATH as u32, 0, 3),
            load(low_half(0)),
            jump(BPF_JEQ, libc::AT_FDCWD as u32, 1, 0),
            ALLOW,
            NOTIFY,
        ],
        Rule::NotifyUnlessFirstExec => vec![
            load(low_half(3)),
            jump(BPF_JEQ, FIRST_EXEC as u32, 0, 3),
            load(high_half(3)),
            jump(BPF_JEQ, (FIRST_EXEC >> 32) as u32, 0, 1),
            ALLOW,
            NOTIFY,
        ],
        Rule::NotifyIfHandlingChildren => vec![
            load(low_half(0)),
            jump(BPF_JEQ, libc::SIGCHLD as u32, 0, 2),
            load(low_half(1)),
            jump(BPF_JEQ, 0, 0, 1),
            ALLOW,
            NOTIFY,
        ],
    }
}

fn low_half(argument: usize) -> usize {
    offset_of!(seccomp_data, args) + 8 * argument
}

fn high_half(argument: usize) -> usize {
    low_half(argument) + 4
}

fn load(offset: usize) -> sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, offset as u32)
}

/// Compares what was loaded with `value`, and skips one number of instructions or the other.
fn jump(test: u32, value: u32, if_true: u8, if_false: u8) -> sock_filter {
    sock_filter { code: (BPF_JMP | test) as u16, jt: if_true, jf: if_false, k: value }
}

const fn statement(code: u32, value: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k: value }
}
