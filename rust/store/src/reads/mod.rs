//! What an attempt used beyond its key. A result is reused only while all of that is unchanged.
//!
//! For an observed attempt, `Recorder` works that out from its trace. For any other, it is the files that the
//! command's words name. `Inspector` looks at what is there now, both to record and to compare.

mod findings;
mod inspect;
mod list;
mod named;
mod places;
mod policy;
mod portable;
mod producers;
mod record;
mod staged;

use edgewise_core::hash::Digest;

pub use self::findings::{Finding, FindingCode};
pub(crate) use self::inspect::{Inspector, ReadMemo, is_shared};
pub(crate) use self::named::Named;
pub(crate) use self::places::Places;
pub(crate) use self::policy::is_notes;
pub use self::portable::ROOT_MARK;
pub use self::producers::Producers;
pub use self::record::ReadSet;
pub(crate) use self::record::{Recorder, hidden_change};
pub use self::staged::Tree;
use crate::key::changes::{self, Change};
use crate::key::{Part, Topic, parts};
use crate::shown;
use crate::system::Kind;

/// How much of an attempt was seen. The numbers are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Coverage {
    #[default]
    Unobserved,
    /// It may have had work done by a process that was not observed.
    Partial,
    Full,
}

impl Coverage {
    pub const ALL: [Self; 3] = [Self::Unobserved, Self::Partial, Self::Full];

    pub fn name(self) -> &'static str {
        ["unobserved", "partial", "full"][self as usize]
    }
}

/// How an attempt used a path. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A word of the command names it.
    Named,
    /// A word of the command is this glob.
    Matched,
    /// The attempt wrote or removed it, although it is no declared output.
    Left,
    Opened,
    Executed,
    Examined,
    /// The attempt looked for it, and it was not there.
    Absent,
    Listed,
    Followed,
    /// The attempt looked for this name in the folders above the root.
    Probed,
    /// The attempt used a file beside the root, which it may have reached through this many `..`.
    Above,
    /// The attempt started a program of this name from the `PATH`.
    Searched,
    /// The attempt wrote a compiler's notes on what it has built.
    Notes,
}

const ACCESSES: [(Access, &str); 13] = [
    (Access::Named, "named"),
    (Access::Matched, "matched"),
    (Access::Left, "left"),
    (Access::Opened, "opened"),
    (Access::Executed, "executed"),
    (Access::Examined, "examined"),
    (Access::Absent, "absent"),
    (Access::Listed, "listed"),
    (Access::Followed, "followed"),
    (Access::Probed, "probed"),
    (Access::Above, "above"),
    (Access::Searched, "searched"),
    (Access::Notes, "notes"),
];

impl Access {
    pub fn name(self) -> &'static str {
        ACCESSES[self as usize].1
    }
}

/// What is at a path, if anything is. For a listing, the digest is that of the names.
pub type State = Option<(Kind, Digest)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Read<'a> {
    /// From the root. Outside the root it is absolute, or starts with `~/`.
    pub path: &'a [u8],
    pub access: Access,
    /// The node's inputs or an ancestor's outputs cover it.
    pub is_declared: bool,
    pub state: State,
}

/// The reads among some parts, whose lists have been expanded.
pub fn reads(bytes: &[u8]) -> impl Iterator<Item = Read<'_>> + Clone {
    parts(bytes).filter_map(Read::from_part)
}

impl<'a> Read<'a> {
    pub fn from_part(part: Part<'a>) -> Option<Self> {
        let (Topic::Read, [access, is_declared, state @ ..]) = (part.topic, part.value) else { return None };
        let state = match state.split_first() {
            Some((&kind, digest)) => Some((*Kind::ALL.get(usize::from(kind))?, digest.try_into().ok()?)),
            None => None,
        };
        Some(Self {
            path: part.name,
            access: ACCESSES.get(usize::from(*access))?.0,
            is_declared: *is_declared == 1,
            state,
        })
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        let mut value = [0; 35];
        value[0] = self.access as u8;
        value[1] = self.is_declared.into();
        if let Some((kind, digest)) = self.state {
            value[2] = kind as u8;
            value[3..].copy_from_slice(&digest);
        }
        let length = if self.state.is_some() { value.len() } else { 2 };
        Part { topic: Topic::Read, name: self.path, value: &value[..length] }.write(out);
    }

    fn change(&self, now: State) -> Change {
        let verb = match (self.state, now) {
            (Some(before), Some(after)) => changes::file_verb(before, after),
            (Some(_), None) => "was deleted".into(),
            (None, _) => "now exists".into(),
        };
        let path = shown(if self.path.is_empty() { b"." } else { self.path });
        let text = match self.access {
            Access::Named => format!("{path}, which its command names, {verb}"),
            Access::Matched => format!("the files of {path} in its command changed"),
            Access::Left | Access::Notes => format!("{path}, which it wrote, {verb}"),
            Access::Opened => format!("{path}, which it read, {verb}"),
            Access::Executed => format!("{path}, which it ran, {verb}"),
            Access::Examined => format!("{path}, which it examined, {verb}"),
            Access::Absent => format!("{path}, which it looked for, {verb}"),
            Access::Listed => format!("the folder {path}, which it listed, has other entries"),
            Access::Followed => format!("the link {path}, which it followed, {verb}"),
            Access::Probed => format!("{path} above the root, which it looked for, {verb}"),
            Access::Above => format!("it used files in {path}, which is another folder from this root"),
            Access::Searched => format!("the `PATH` leads to another {path}"),
        };
        let topic =
            if matches!(self.access, Access::Executed | Access::Searched) { Topic::Program } else { Topic::Read };
        Change { is_removal: now.is_none(), ..Change::of(topic, self.path, text) }
    }
}
