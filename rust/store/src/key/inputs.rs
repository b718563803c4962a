//! A node's input files, as parts of its key.

use std::cell::LazyCell;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use edgewise_core::hash::Digest;
use edgewise_core::paths::bytes::is_within;
use edgewise_core::paths::{self, Input, Inputs, Pattern};
use edgewise_core::schema::Field;

use super::large::{self, LARGE_INPUT, LargeInput};
use super::parts::write_file;
use super::{Description, Scan, Subject, Topic, WholeFolder};
use crate::budget::IoBudget;
use crate::outputs::Owners;
use crate::spread::spread;
use crate::system::{self, Kind, Stamp, Stat, is_absent};
use crate::walk::{self, Found};

/// A walk that lists fewer entries costs less to repeat than to remember.
const SMALL_WALK: usize = 16;

/// A file as a key sees it: through a link, and with the link's own text.
struct Content {
    link: Option<Vec<u8>>,
    file: Option<(Stat, Digest)>,
}

impl Scan<'_> {
    fn content(&self, found: &Found, budget: &IoBudget) -> io::Result<Content> {
        let root = &self.host.root;
        let mut link = None;
        let mut stat = Some(found.stat);
        if found.stat.kind == Kind::Link {
            link = Some(root.link_target(&found.path)?);
            stat = root.stat(&found.path, true).unwrap_or(None).filter(|stat| stat.kind.is_file());
        }
        let file = match stat {
            Some(stat) if stat.kind.is_file() => match self.host.digest(&found.path, &stat.stamp, budget) {
                // The command can't read it either.
                Err(error) if error.kind() == ErrorKind::PermissionDenied => Some((stat, Digest::default())),
                digest => Some((stat, digest?)),
            },
            stat => stat.map(|stat| (stat, Digest::default())),
        };
        Ok(Content { link, file })
    }

    pub(super) fn add_stamp(&self, path: &[u8], stamp: Stamp, out: &mut Description) {
        if self.keeps_stamps {
            out.stamps.push((path.into(), stamp));
        }
    }

    fn add_file(&self, topic: Topic, path: &[u8], kind: Kind, digest: &Digest, out: &mut Description) {
        write_file(topic, &self.host.without_secrets(path), kind, digest, &mut out.bytes);
    }

    pub(crate) fn add_files(
        &self,
        topic: Topic,
        found: &[Found],
        budget: &IoBudget,
        out: &mut Description,
    ) -> io::Result<()> {
        let mut add = |found: &Found, content: io::Result<Content>| {
            let Content { link, file } = match content {
                Err(error) if is_absent(&error) => return Ok(()),
                content => content?,
            };
            if let Some(target) = link {
                out.add(Topic::Link, &self.host.without_secrets(&found.path), &self.host.without_secrets(&target));
                self.add_stamp(&found.path, found.stat.stamp, out);
            }
            if let Some((stat, digest)) = file {
                self.add_file(topic, &found.path, stat.kind, &digest, out);
                if stat.kind.is_file() {
                    self.add_stamp(&found.path, stat.stamp, out);
                }
            }
            Ok(())
        };
        if found.len() < 16 {
            return found.iter().try_for_each(|found| add(found, self.content(found, budget)));
        }
        let size: u64 = found.iter().map(|found| found.stat.stamp.size).sum();
        let grain = if size > 64 << 20 { 1 } else { 512 };
        let contents = spread(found, grain, |found| self.content(found, budget));
        found.iter().zip(contents).try_for_each(|(found, content)| add(found, content))
    }

    pub(super) fn add_inputs(&self, subject: Subject, out: &mut Description) -> io::Result<()> {
        let inputs = Inputs::new(subject.definition);
        let is_shared = subject.has_parents || inputs.iter().len() > 1;
        let own = LazyCell::new(|| paths::own_patterns(subject.definition));
        let start = out.bytes.len();
        for input in inputs.iter() {
            if !input.pattern.is_glob && !self.add_literal(input, is_shared, subject, out)? {
                continue;
            }
            let files = self.walk(input, &own, subject.earlier_walks, subject.budget)?;
            if files.bytes.is_empty() && input.pattern.is_glob && !subject.definition.has(Field::Member) {
                out.unmatched.push(input.pattern.text.to_string());
            }
            out.append(&files);
        }
        out.matches_nothing = out.bytes.len() == start && !out.unmatched.is_empty();
        Ok(())
    }

    /// Returns true if the input is a folder, whose files the caller must add.
    fn add_literal(&self, input: Input, is_shared: bool, subject: Subject, out: &mut Description) -> io::Result<bool> {
        let path = input.pattern.bytes();
        let root = &self.host.root;
        if input.exclusions().any(|exclusion| exclusion.matches(path)) {
            return Ok(false);
        }
        let foreseen = self.overlay.and_then(|overlay| overlay.get(path));
        if let Some(file) = foreseen {
            file.inspect(|(kind, digest)| self.add_file(Topic::Input, path, *kind, digest, out));
            return Ok(file.is_some_and(|file| file.0 == Kind::Folder));
        }
        let stat = if is_shared { self.shared_stat(path)? } else { root.stat(path, false)? };
        let target = match stat {
            Some(Stat { kind: Kind::Link, .. }) => root.stat(path, true)?,
            stat => stat,
        };
        let (Some(stat), Some(target)) = (stat, target) else {
            if self.overlay.is_some_and(|overlay| !overlay.files(&[path, b"/"].concat()).is_empty()) {
                self.add_file(Topic::Input, path, Kind::Folder, &Digest::default(), out);
                return Ok(true);
            }
            if subject.may_lack_inputs {
                return Ok(false);
            }
            return Err(io::Error::other(format!("its input {} does not exist", self.host.shown(path))));
        };
        if target.kind == Kind::Other {
            let message = format!("its input {} is no file, so its content can't enter a key", self.host.shown(path));
            return Err(io::Error::new(ErrorKind::InvalidInput, message));
        }
        if !path.is_empty() {
            self.add_files(Topic::Input, &[Found { path: path.into(), stat }], subject.budget, out)?;
        }
        Ok(target.kind == Kind::Folder)
    }

    /// The files of a glob or a folder, less the node's `own` outputs and reports.
    pub(crate) fn walk(
        &self,
        input: Input,
        own: &[Pattern],
        earlier: &[Arc<LargeInput>],
        budget: &IoBudget,
    ) -> io::Result<Arc<Description>> {
        let prefix = input.pattern.prefix();
        // Patterns that can't matter are left out of the name, so that more nodes share one walk.
        let own: Vec<Pattern> = own.iter().filter(|own| input.pattern.may_overlap(own)).cloned().collect();
        let mut name = input.pattern.bytes().to_vec();
        for other in input.exclusions().filter(|exclusion| input.pattern.may_overlap(exclusion)).chain(&own) {
            name.extend([0, other.excludes.into()]);
            name.extend(other.bytes());
        }
        name.extend(self.overlay.map_or(0, |overlay| overlay.version(prefix)).to_le_bytes());
        if let Some(known) = self.walks.peek(&name) {
            return Ok(known);
        }
        if let Some(files) = large::find(earlier, &name) {
            return Ok(Arc::new(files));
        }

        let began = system::now();
        let mut walk = walk::input(self.host, input, budget)?;
        let own = Owners::new(own);
        walk.found.retain(|file| !own.owns(&file.path));
        let mut files = Description::default();
        let mut rest = &walk.found[..];
        if let Some(overlay) = self.overlay {
            walk.found.retain(|file| overlay.get(&file.path).is_none());
            rest = &walk.found[..];
            for (path, kind, digest) in overlay.files(prefix) {
                if input.takes(&path) && !own.owns(&path) {
                    let before = rest.split_off(..rest.partition_point(|file| file.path < path)).unwrap_or_default();
                    self.add_files(Topic::Input, before, budget, &mut files)?;
                    self.add_file(Topic::Input, &path, kind, &digest, &mut files);
                }
            }
        }
        self.add_files(Topic::Input, rest, budget, &mut files)?;
        files.fold(0);
        // What came and went has left no name to hold against an exclusion.
        if self.keeps_stamps && input.exclusions().next().is_none() {
            files.folders = self.whole_folders(input, &walk.folders, &own.patterns);
        }
        if files.stamps.len() >= LARGE_INPUT {
            files = Arc::new(LargeInput::new(self.host, &name, input, &walk, files, began)).described();
        }
        let files = Arc::new(files);
        if walk.folders.iter().map(|folder| folder.1).sum::<usize>() >= SMALL_WALK {
            self.walks.put(&name, files.clone());
        }
        Ok(files)
    }

    /// The folders in which an input takes in every file, less those that the node itself writes into.
    fn whole_folders(&self, input: Input, listed: &[(Vec<u8>, usize)], own: &[Pattern]) -> Vec<WholeFolder> {
        let mut folders = Vec::new();
        for (path, entries) in listed {
            let takes_any_name = input.takes(&walk::join(path, b"\x01"));
            let is_written = own.iter().any(|output| is_within(output.prefix(), path) || output.may_own_inside(path));
            if takes_any_name
                && !is_written
                && let Ok(Some(stat)) = self.host.root.stat(path, true)
            {
                folders.push(WholeFolder { path: path.clone(), stamp: stat.stamp, entries: *entries });
            }
        }
        folders
    }
}
