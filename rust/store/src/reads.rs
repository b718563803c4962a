//! The files that an attempt used beyond its declared inputs. A result is reused only while they are unchanged.
//!
//! They are the files that the command's words name, such as `settings.ini` in `tool --config settings.ini`.

use std::cell::Cell;
use std::io::{self, ErrorKind};

use edgewise_core::definition::Definition;
use edgewise_core::hash::Digest;
use edgewise_core::paths::{self, Inputs, Pattern};

use crate::budget::IoBudget;
use crate::key::changes::{self, Change};
use crate::key::{Part, Scan, Topic, lists, parts};
use crate::outputs::Owners;
use crate::shown;
use crate::store::Blobs;
use crate::system::{Kind, Stamp};

/// How an attempt used a path. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A word of the command names it.
    Named,
    /// A word of the command is this glob.
    Matched,
    /// The attempt wrote it, although it is no declared output.
    Left,
}

impl Access {
    const ALL: [Self; 3] = [Self::Named, Self::Matched, Self::Left];
}

/// What is at a path. A folder has no digest.
pub type State = Option<(Kind, Digest)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Read<'a> {
    pub path: &'a [u8],
    pub access: Access,
    pub state: State,
}

impl<'a> Read<'a> {
    pub fn from_part(part: Part<'a>) -> Option<Self> {
        let (&access, state) = part.value.split_first().filter(|_| part.topic == Topic::Read)?;
        let state = match state.split_first() {
            Some((&kind, digest)) => Some((*Kind::ALL.get(usize::from(kind))?, digest.try_into().ok()?)),
            None => None,
        };
        Some(Self { path: part.name, access: *Access::ALL.get(usize::from(access))?, state })
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        let mut value = vec![self.access as u8];
        if let Some((kind, digest)) = self.state {
            value.push(kind as u8);
            value.extend(digest);
        }
        Part { topic: Topic::Read, name: self.path, value: &value }.write(out);
    }

    fn change(&self, now: State) -> Change {
        let verb = match (self.state, now) {
            (Some(before), Some(after)) => changes::file_verb(before, after),
            (Some(_), None) => "was deleted".into(),
            (None, _) => "now exists".into(),
        };
        let text = match self.access {
            Access::Named => format!("{}, which its command names, {verb}", shown(self.path)),
            Access::Matched => format!("the files of {} in its command changed", shown(self.path)),
            Access::Left => format!("{}, which it wrote, {verb}", shown(self.path)),
        };
        Change { is_removal: now.is_none(), ..Change::of(Topic::Read, self.path, text) }
    }
}

/// Looks at what is at the paths of one node's reads.
pub(crate) struct Inspector<'a> {
    pub scan: &'a Scan<'a>,
    pub definition: Definition<'a>,
    pub budget: &'a IoBudget<'a>,
}

/// A path that a command names, as it was before or after the attempt.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Named {
    pub path: Vec<u8>,
    pub access: Access,
    pub state: State,
    stamp: Option<Stamp>,
}

impl Inspector<'_> {
    fn look(&self, path: &[u8], access: Access) -> io::Result<(State, Option<Stamp>)> {
        if access == Access::Matched {
            let glob = String::from_utf8_lossy(path);
            let inputs = Inputs::from_iter([Pattern::from_clean(&glob)]);
            let own = paths::own_patterns(self.definition);
            let mut digest = blake3::Hasher::new();
            for input in inputs.iter() {
                digest.update(&self.scan.walk(input, &own, self.budget)?.bytes);
            }
            return Ok((Some((Kind::Other, digest.finalize().into())), None));
        }
        if let Some(foreseen) = self.scan.overlay.and_then(|overlay| overlay.get(path)) {
            return Ok((foreseen, None));
        }
        // A word that is too long for a path, or leads into a closed folder, names nothing.
        let Ok(Some(stat)) = self.scan.host.root.stat(path, true) else { return Ok((None, None)) };
        if !stat.kind.is_file() {
            return Ok((Some((stat.kind, Digest::default())), None));
        }
        let digest = match self.scan.host.digest(path, &stat.stamp, self.budget) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Digest::default(),
            digest => digest?,
        };
        Ok((Some((stat.kind, digest)), Some(stat.stamp)))
    }

    /// What differs from a receipt's reads, up to `most` of it.
    pub fn changes(&self, reads: &[u8], blobs: &dyn Blobs, most: usize) -> io::Result<Vec<Change>> {
        let mut found = Vec::new();
        if reads.is_empty() {
            return Ok(found);
        }
        for read in parts(&lists::expand_from(reads, blobs)?).filter_map(Read::from_part) {
            let (now, _) = self.look(read.path, read.access)?;
            if now != read.state {
                found.push(read.change(now));
            }
            if found.len() == most {
                break;
            }
        }
        Ok(found)
    }

    /// What the command's words name, less all that the node declares.
    pub fn named(&self) -> io::Result<Vec<Named>> {
        let has_variables = Cell::new(false);
        let uses = self.scan.uses(self.definition, || has_variables.set(true));
        let inputs = Inputs::new(self.definition);
        let own = Owners::new(paths::own_patterns(self.definition));
        let is_ruled_out = |path: &[u8]| {
            let is_excluded = inputs.exclusions().iter().any(|exclusion| exclusion.matches(path));
            let has_secret = self.scan.host.without_secrets(path) != path;
            is_excluded || has_secret || own.owns(path) || paths::is_scratch(path)
        };
        let is_covered = |glob: &str| inputs.iter().any(|input| input.pattern.contains(glob));
        let files = uses.files.into_iter().filter(|path| !inputs.takes(path.as_bytes()));
        let globs = uses.globs.into_iter().filter(|glob| !is_covered(glob));
        let mut named = Vec::new();
        for (path, access) in files.map(|path| (path, Access::Named)).chain(globs.map(|glob| (glob, Access::Matched))) {
            let path = path.into_bytes();
            if is_ruled_out(&path) {
                continue;
            }
            let (state, stamp) = self.look(&path, access)?;
            // A word that names no file may be the value of a variable, which no receipt may show.
            if state.is_some() || !has_variables.get() {
                named.push(Named { path, access, state, stamp });
            }
        }
        Ok(named)
    }

    /// The reads of an attempt that has ended, and a path that something else may have changed meanwhile.
    ///
    /// A file that changed is taken for the attempt's own if it was not there before, or if it also changed during
    /// the last attempt, whose reads are `earlier`.
    pub fn after_attempt(&self, before: &[Named], earlier: &[u8]) -> io::Result<(Vec<u8>, Option<Vec<u8>>)> {
        let was_left = |path: &[u8]| {
            parts(earlier).filter_map(Read::from_part).any(|read| read.access == Access::Left && read.path == path)
        };
        let mut reads = Vec::new();
        let mut disturbed = None;
        for named in before {
            let (state, stamp) = self.look(&named.path, named.access)?;
            let mut access = named.access;
            // A glob in a command may well match what the command itself makes.
            if access == Access::Named && (state, stamp) != (named.state, named.stamp) {
                access = Access::Left;
                if named.state.is_some() && !was_left(&named.path) {
                    disturbed = Some(named.path.clone());
                }
            }
            Read { path: &named.path, access, state }.write(&mut reads);
        }
        Ok((reads, disturbed))
    }
}
