//! The system calls that are observed, and what their arguments mean. The filter is made from this one table.

use libc::{AT_FDCWD, AT_SYMLINK_FOLLOW, AT_SYMLINK_NOFOLLOW, seccomp_data};
use linux_raw_sys::general as linux;

use crate::trace::Gap;

#[cfg(target_arch = "x86_64")]
pub const ARCHITECTURE: u32 = linux_raw_sys::ptrace::AUDIT_ARCH_X86_64;
#[cfg(target_arch = "aarch64")]
pub const ARCHITECTURE: u32 = linux_raw_sys::ptrace::AUDIT_ARCH_AARCH64;
/// The numbers of x32 calls start here.
pub const FIRST_FOREIGN: u32 = 0x4000_0000;
/// No observed call has a higher number.
pub const LAST: u32 = linux::__NR_file_setattr;

/// A path among a call's arguments.
#[derive(Clone, Copy)]
pub struct Place {
    /// The descriptor at which a relative path starts.
    pub folder: i32,
    /// The path's address in the caller's memory.
    pub path: u64,
    /// Whether a link at the path's end is followed.
    pub follows: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Examine,
    ReadLink,
    Execute,
    /// Changes what exists, and keeps some of it.
    Change,
    /// Fails if the path exists.
    Make,
    Unlink,
    RemoveFolder,
    Open {
        flags: i32,
    },
}

pub enum Call {
    Path(Place, Action),
    /// `openat2`, with the address of its `open_how`.
    OpenHow(Place, u64),
    Rename {
        from: Place,
        to: Place,
        flags: u32,
    },
    Link {
        from: Place,
        to: Place,
    },
    List {
        descriptor: i32,
    },
    Bind {
        address: u64,
        length: usize,
    },
    Connect {
        address: u64,
        length: usize,
    },
    /// `fchdir` has no place.
    ChangeFolder(Option<Place>),
    ChangeRoot(Place),
    /// Sets the handler of SIGCHLD, with the address of its `sigaction`.
    HandleChildren(u64),
    Unobservable(Gap),
}

pub fn of(data: &seccomp_data) -> Option<Call> {
    let number = data.nr as u32;
    if data.arch != ARCHITECTURE || number >= FIRST_FOREIGN {
        return Some(Call::Unobservable(Gap::ForeignAbi));
    }
    decode(number, Arguments(data.args))
}

pub fn is_observed(number: u32) -> bool {
    decode(number, Arguments([0; 6])).is_some()
}

#[derive(Clone, Copy)]
struct Arguments([u64; 6]);

impl Arguments {
    fn int(self, index: usize) -> i32 {
        self.0[index] as i32
    }

    fn has(self, index: usize, flag: i32) -> bool {
        self.int(index) & flag != 0
    }

    fn path(self, index: usize) -> Place {
        Place { folder: AT_FDCWD, path: self.0[index], follows: true }
    }

    /// A descriptor, and the path after it.
    fn at(self, index: usize) -> Place {
        Place { folder: self.int(index), path: self.0[index + 1], follows: true }
    }

    /// A descriptor and a path as the first arguments, with `AT_` flags at `flags`.
    fn at_with(self, flags: usize) -> Place {
        self.at(0).following(!self.has(flags, AT_SYMLINK_NOFOLLOW))
    }
}

impl Place {
    pub fn following(self, follows: bool) -> Self {
        Self { follows, ..self }
    }

    fn itself(self) -> Self {
        self.following(false)
    }
}

fn open(place: Place, flags: i32) -> Call {
    Call::Path(place, Action::Open { flags })
}

fn decode(number: u32, args: Arguments) -> Option<Call> {
    use Action::*;
    use Call::Path;
    Some(match number {
        linux::__NR_openat => open(args.at(0), args.int(2)),
        linux::__NR_openat2 => Call::OpenHow(args.at(0), args.0[2]),
        linux::__NR_execve => Path(args.path(0), Execute),
        linux::__NR_execveat => Path(args.at_with(4), Execute),
        linux::__NR_getdents64 => Call::List { descriptor: args.int(0) },
        // `realpath` learns of links by this call alone, and the program then opens only the real path.
        linux::__NR_readlinkat => Path(args.at(0).itself(), ReadLink),

        linux::__NR_newfstatat | linux::__NR_faccessat2 => Path(args.at_with(3), Examine),
        linux::__NR_statx | linux::__NR_getxattrat | linux::__NR_listxattrat => Path(args.at_with(2), Examine),
        linux::__NR_open_tree | linux::__NR_open_tree_attr => Path(args.at_with(2), Examine),
        linux::__NR_file_getattr => Path(args.at_with(4), Examine),
        linux::__NR_faccessat => Path(args.at(0), Examine),
        linux::__NR_statfs => Path(args.path(0), Examine),
        linux::__NR_getxattr | linux::__NR_listxattr => Path(args.path(0), Examine),
        linux::__NR_lgetxattr | linux::__NR_llistxattr => Path(args.path(0).itself(), Examine),
        linux::__NR_inotify_add_watch => Path(args.path(1), Examine),
        linux::__NR_name_to_handle_at => Path(args.at(0).following(args.has(4, AT_SYMLINK_FOLLOW)), Examine),

        linux::__NR_truncate if args.0[1] == 0 => open(args.path(0), libc::O_WRONLY | libc::O_TRUNC),
        linux::__NR_truncate | linux::__NR_setxattr | linux::__NR_removexattr => Path(args.path(0), Change),
        linux::__NR_lsetxattr | linux::__NR_lremovexattr => Path(args.path(0).itself(), Change),
        linux::__NR_setxattrat | linux::__NR_removexattrat => Path(args.at_with(2), Change),
        linux::__NR_fchmodat => Path(args.at(0), Change),
        linux::__NR_fchmodat2 | linux::__NR_utimensat => Path(args.at_with(3), Change),
        linux::__NR_fchownat | linux::__NR_file_setattr => Path(args.at_with(4), Change),

        linux::__NR_mkdirat | linux::__NR_mknodat => Path(args.at(0).itself(), Make),
        linux::__NR_symlinkat => Path(args.at(1).itself(), Make),
        linux::__NR_linkat => {
            Call::Link { from: args.at(0).following(args.has(4, AT_SYMLINK_FOLLOW)), to: args.at(2).itself() }
        }
        linux::__NR_unlinkat if args.has(2, libc::AT_REMOVEDIR) => Path(args.at(0).itself(), RemoveFolder),
        linux::__NR_unlinkat => Path(args.at(0).itself(), Unlink),
        linux::__NR_renameat => Call::Rename { from: args.at(0).itself(), to: args.at(2).itself(), flags: 0 },
        linux::__NR_renameat2 => {
            Call::Rename { from: args.at(0).itself(), to: args.at(2).itself(), flags: args.0[4] as u32 }
        }

        linux::__NR_bind => Call::Bind { address: args.0[1], length: args.int(2) as usize },
        linux::__NR_connect => Call::Connect { address: args.0[1], length: args.int(2) as usize },
        linux::__NR_rt_sigaction => Call::HandleChildren(args.0[1]),
        linux::__NR_chdir => Call::ChangeFolder(Some(args.path(0))),
        linux::__NR_fchdir => Call::ChangeFolder(None),
        linux::__NR_chroot => Call::ChangeRoot(args.path(0)),
        linux::__NR_setns if args.int(1) == 0 || args.has(1, libc::CLONE_NEWNS) => Call::Unobservable(Gap::OtherMounts),
        linux::__NR_mount | linux::__NR_umount2 | linux::__NR_move_mount | linux::__NR_fsmount => {
            Call::Unobservable(Gap::OtherMounts)
        }
        linux::__NR_pivot_root => Call::Unobservable(Gap::OtherMounts),
        linux::__NR_open_by_handle_at => Call::Unobservable(Gap::FileHandle),
        #[cfg(target_arch = "x86_64")]
        _ => return decode_older(number, args),
        #[cfg(not(target_arch = "x86_64"))]
        _ => return None,
    })
}

/// The calls that newer architectures have only in their `at` form.
#[cfg(target_arch = "x86_64")]
fn decode_older(number: u32, args: Arguments) -> Option<Call> {
    use Action::*;
    use Call::Path;
    let first = args.path(0);
    Some(match number {
        linux::__NR_open => open(first, args.int(1)),
        linux::__NR_creat => open(first, libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC),
        linux::__NR_getdents => Call::List { descriptor: args.int(0) },
        linux::__NR_readlink => Path(first.itself(), ReadLink),
        linux::__NR_stat | linux::__NR_access => Path(first, Examine),
        linux::__NR_lstat => Path(first.itself(), Examine),
        linux::__NR_chmod | linux::__NR_chown | linux::__NR_utime | linux::__NR_utimes => Path(first, Change),
        linux::__NR_lchown => Path(first.itself(), Change),
        linux::__NR_futimesat => Path(args.at(0), Change),
        linux::__NR_mkdir | linux::__NR_mknod => Path(first.itself(), Make),
        linux::__NR_symlink => Path(args.path(1).itself(), Make),
        linux::__NR_link => Call::Link { from: first.itself(), to: args.path(1).itself() },
        linux::__NR_unlink => Path(first.itself(), Unlink),
        linux::__NR_rmdir => Path(first.itself(), RemoveFolder),
        linux::__NR_rename => Call::Rename { from: first.itself(), to: args.path(1).itself(), flags: 0 },
        _ => return None,
    })
}
