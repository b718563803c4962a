//! The reads of an attempt that is not observed: the files that its command's words name, such as
//! `settings.ini` in `tool --config settings.ini`.

use std::cell::Cell;
use std::io;

use edgewise_core::paths;

use super::{Access, Inspector, Read, ReadSet, State, reads};
use crate::outputs::Owners;
use crate::receipt::FlawKind;
use crate::system::Stamp;

/// A path that a command names, as it was before the attempt.
#[derive(Debug)]
pub(crate) struct Named {
    path: Vec<u8>,
    access: Access,
    state: State,
    stamp: Option<Stamp>,
}

impl Inspector<'_> {
    fn file_stamp(&self, path: &[u8]) -> Option<Stamp> {
        self.stat(path, true).filter(|stat| stat.kind.is_file()).map(|stat| stat.stamp)
    }

    /// What the command's words name, less all that the node declares.
    pub fn named(&self) -> io::Result<Vec<Named>> {
        let has_variables = Cell::new(false);
        let uses = self.scan.uses(self.definition(), || has_variables.set(true));
        let inputs = self.inputs();
        let own = Owners::new(paths::own_patterns(self.definition()));
        let is_ruled_out = |path: &[u8]| {
            let has_secret = self.scan.host.without_secrets(path) != path;
            has_secret || self.is_ignored(path) || own.owns(path) || paths::is_scratch(path)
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
            let state = self.state(&path, access)?;
            // A word that names no file may be the value of a variable, which no receipt may show.
            if state.is_some() || !has_variables.get() {
                named.push(Named { stamp: self.file_stamp(&path), path, access, state });
            }
        }
        Ok(named)
    }

    /// The reads of an attempt that has ended.
    ///
    /// A file that changed is taken for the attempt's own if it was not there before, or if it also changed during
    /// the last attempt, whose reads are `earlier`.
    pub fn named_reads(&self, before: &[Named], earlier: &[u8]) -> io::Result<ReadSet> {
        let was_left = |path: &[u8]| reads(earlier).any(|read| read.access == Access::Left && read.path == path);
        let mut set = ReadSet::default();
        for Named { path, access, state: state_before, stamp } in before {
            let mut read = Read { path, access: *access, is_declared: false, state: self.state(path, *access)? };
            // A glob in a command may well match what the command itself makes.
            if read.access == Access::Named && (read.state != *state_before || self.file_stamp(path) != *stamp) {
                read.access = Access::Left;
                read.state = self.state(path, Access::Left)?;
                if state_before.is_some() && !was_left(path) {
                    let change = format!("{}, which its command names, changed", self.scan.host.shown(path));
                    set.flaw = Some(FlawKind::InputChanged.about(change));
                }
            }
            read.write(&mut set.reads);
        }
        Ok(set)
    }
}
