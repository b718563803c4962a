//! What a command and its descendants were seen to do with files. These types exist on every platform.

mod entries;

use std::ffi::OsString;
use std::fmt;
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use entries::{Entries, Names};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trace {
    /// Nothing in /proc, /sys or /dev is here, except for the ordinary files in /dev/shm.
    pub entries: Entries,
    /// Why the entries may not be all that the command used. Each reason is here once.
    pub gaps: Vec<Gap>,
    /// The first program that it ran without the rights that the program's set-user-id or set-group-id bit asks for.
    #[serde(with = "optional_path")]
    pub set_id_program: Option<PathBuf>,
    /// A signal cut a call short before it was seen. The kernel repeats such a call, unless the signal's handler asks
    /// for EINTR, which the program may not expect from a call on a file. It can go unnoticed in the very last call.
    pub was_interrupted: bool,
    /// It connected to, or bound, an address that is not a Unix socket's name.
    pub uses_network: bool,
}

/// What a service has done so far.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub trace: Trace,
    /// The abstract sockets that it has bound, as [`Gap::Socket`] names them.
    pub sockets: Vec<OsString>,
}

impl Trace {
    pub fn is_complete(&self) -> bool {
        self.gaps.is_empty()
    }

    /// The trace of a process that did what this one did, and then what `later` did.
    pub fn followed_by(&self, later: &Self) -> Self {
        let mut entries = self.entries.clone();
        for entry in later.entries.iter() {
            entries.note(&entry.path, entry.before, entry.uses);
            if let Some(names) = entry.names {
                entries.note_listing(&entry.path, entry.before, names);
            }
        }
        let new_gaps = later.gaps.iter().filter(|gap| !self.gaps.contains(gap));
        Self {
            entries,
            gaps: self.gaps.iter().chain(new_gaps).cloned().collect(),
            set_id_program: later.set_id_program.clone(),
            was_interrupted: later.was_interrupted,
            uses_network: self.uses_network || later.uses_network,
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("a vector has room for any trace")
    }

    pub fn from_bytes(bytes: &[u8]) -> io::Result<Self> {
        postcard::from_bytes(bytes).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// Absolute, with no `.`, `..` or link among its folders. A link that was followed is an entry of its own, and a
    /// folder that was only passed through is none. An absent path goes on past a missing folder, up to any `..`.
    pub path: Vec<u8>,
    pub uses: Uses,
    /// What was there at first sight, before the call went on. `None` if the path was absent.
    pub before: Option<Stat>,
    /// What was in a folder when it was first listed.
    pub names: Option<Names>,
}

/// The same fields as in an [`Entry`].
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub uses: Uses,
    pub before: Option<Stat>,
}

bitflags::bitflags! {
    /// How a path was ever used. A call is seen before it happens, so it may have failed. A call that had to fail, such
    /// as reading or removing an absent path, or creating one that exists, counts only as `EXAMINED`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
    pub struct Uses: u8 {
        /// A file was opened for reading, or was the source of a rename or a hard link.
        const READ = 1;
        /// It was run as a program, or the kernel loaded it as a `#!` or ELF interpreter.
        const EXECUTED = 1 << 1;
        /// `stat`, `access`, `O_PATH`, `chdir`, opening a folder, and the like.
        const EXAMINED = 1 << 2;
        const LISTED = 1 << 3;
        /// A link was followed or read.
        const FOLLOWED = 1 << 4;
        /// It was opened for writing, truncated, given another mode or time, made, or was the target of a rename.
        const WRITTEN = 1 << 5;
        /// It was unlinked, or was the source of a rename.
        const REMOVED = 1 << 6;
        /// It was made, emptied, renamed onto or unlinked, with at most an examination before. So any other use was
        /// of the command's own content. The rename of a folder counts as a rename of each path in it.
        const REPLACED = 1 << 7;
    }
}

impl Uses {
    pub const CHANGES: Self = Self::WRITTEN.union(Self::REMOVED);

    pub fn has_changes(self) -> bool {
        self.intersects(Self::CHANGES)
    }
}

/// What `lstat` gave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stat {
    pub kind: Kind,
    /// The permission bits, up to 0o7777.
    pub mode: u32,
    pub device: u64,
    pub inode: u64,
    pub size: u64,
    /// Nanoseconds since 1970.
    pub mtime_ns: i64,
    pub ctime_ns: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    File,
    Folder,
    Link,
    /// A socket, a named pipe or a device.
    Other,
}

/// Why a trace is not complete.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Gap {
    /// It connected to a Unix socket of a process that it did not start. The address is a real path, or `@` and an
    /// abstract name.
    Socket(OsString),
    /// A path could not be read from a process, or could not be resolved as that process would.
    UnreadablePath,
    /// A process made a call of another ABI, such as i386 or x32.
    ForeignAbi,
    /// A process changed its root folder or its mounts, so its paths may name other files than ours.
    OtherMounts,
    /// A process opened a file by a handle, which has no path.
    FileHandle,
}

impl fmt::Display for Gap {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Socket(address) => write!(out, "it connected to {}, which it did not start", address.display()),
            Self::UnreadablePath => out.write_str("one of its processes used a path that could not be read"),
            Self::ForeignAbi => out.write_str("it ran a program for another kind of processor"),
            Self::OtherMounts => out.write_str("it changed its root folder or its mounts"),
            Self::FileHandle => out.write_str("it opened a file by a handle"),
        }
    }
}

/// Why commands can't be observed here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// `EDGEWISE_OBSERVE` is 0.
    TurnedOff,
    /// This is not Linux on x86-64 or aarch64.
    Platform,
    OldKernel,
    /// The system forbids the filter, or looking into a child process.
    Sandbox,
    /// Another program already observes this process.
    OtherListener,
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::TurnedOff => "EDGEWISE_OBSERVE is 0",
            Self::Platform => "it needs Linux on x86-64 or aarch64",
            Self::OldKernel => "it needs Linux 5.19 or later",
            Self::Sandbox => "a sandbox forbids it",
            Self::OtherListener => "another program already observes this one, as in WSL2 or inside an observed node",
        })
    }
}

/// Serde's own form for a path refuses one that is not UTF-8.
mod optional_path {
    use super::*;

    pub fn serialize<S: serde::Serializer>(path: &Option<PathBuf>, out: S) -> Result<S::Ok, S::Error> {
        path.as_ref().map(|path| path.as_os_str()).serialize(out)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(source: D) -> Result<Option<PathBuf>, D::Error> {
        Ok(Option::<OsString>::deserialize(source)?.map(PathBuf::from))
    }
}
