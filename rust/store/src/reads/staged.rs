//! The reads of an attempt that ran in a staging folder on another machine, and the files that such a folder needs.
//!
//! The worker records the reads, with its staging folder as the root. What lies in the root is then compared with the
//! real one, and what lies outside it is the worker's affair, also in a later lookup.

use std::io::{self, Read as _};
use std::sync::OnceLock;

use edgewise_core::hash::Digest;
use edgewise_core::paths::bytes::is_within;
use edgewise_core::{NodeId, Nodes};
use edgewise_process::trace::{Entry, Trace, Uses};

use super::places::is_outside;
use super::portable::LARGEST_TEXT;
use super::{Access, Coverage, Inspector, Read, ReadSet, Recorder, State, is_shared, reads};
use crate::budget::IoBudget;
use crate::codec::{Reader, put};
use crate::host::Host;
use crate::key::changes::Change;
use crate::key::lists::Chunker;
use crate::key::{Description, Part, Question, RemoteHost, Scan, Topic, lists};
use crate::latest::Summary;
use crate::receipt::{FlawKind, is_safe};
use crate::system::{self, Kind};
use crate::walk;

impl Read<'_> {
    /// Whether it is about a path in the root, or the root itself.
    pub fn is_in_root(&self) -> bool {
        !self.is_of_machine() && !matches!(self.access, Access::Above | Access::Named | Access::Matched)
    }

    /// Whether only the machine that runs the node knows its state.
    fn is_of_machine(&self) -> bool {
        is_outside(self.path) || matches!(self.access, Access::Probed | Access::Searched)
    }
}

impl ReadSet {
    /// One of its lists, with the chunks in place.
    pub(crate) fn expanded(&self, list: &[u8]) -> Vec<u8> {
        let add_chunk = |digest: &Digest, out: &mut Vec<u8>| {
            let chunk = self.chunks.iter().find(|chunk| chunk.digest == *digest);
            out.extend_from_slice(chunk.map_or(&[], |chunk| &chunk.parts));
            Ok(())
        };
        lists::expand(list, add_chunk).unwrap_or_default()
    }

    /// From the bytes that [`Tree::record`] gave on a worker.
    pub(crate) fn from_worker(message: &[u8]) -> Option<Self> {
        let mut reader = Reader(message);
        let mut set = Self { coverage: *Coverage::ALL.get(usize::from(reader.byte()?))?, ..Self::default() };
        let all = reader.bytes()?;
        set.evidence = reader.bytes()?.into();
        let summary = reader.bytes()?;
        set.findings = reader.bytes()?.into();
        if let Some(kind) = reader.byte() {
            set.flaw = Some(FlawKind::numbered(kind)?.about(reader.text()?.into()));
        }
        let (shared, own): (Vec<_>, Vec<_>) = reads(all).partition(|read| is_shared(read.path, read.access));
        own.iter().for_each(|read| read.write(&mut set.reads));
        set.chunks = lists::fold(&mut set.reads, 0);
        let start = set.reads.len();
        shared.iter().for_each(|read| read.write(&mut set.reads));
        set.chunks.extend(lists::fold_always(&mut set.reads, start));
        set.chunks.extend(lists::fold(&mut set.evidence, 0));
        set.evidence.extend(summary);
        Some(set)
    }
}

fn summary(inspector: &Inspector, trace: &Trace) -> Vec<u8> {
    let mut part = Vec::new();
    Summary::of(inspector, trace).write(&mut part);
    part
}

fn state_bytes(state: State) -> Vec<u8> {
    state.map_or(Vec::new(), |(kind, digest)| [&[kind as u8], &digest[..]].concat())
}

fn state_from(bytes: &[u8]) -> State {
    let mut reader = Reader(bytes);
    Some((*Kind::ALL.get(usize::from(reader.byte()?))?, reader.array()?))
}

/// Asks for all the states at once. The question holds no state, so many lists share it.
fn remote_states(remote: RemoteHost, asked: &[Read]) -> io::Result<Vec<State>> {
    if asked.is_empty() {
        return Ok(Vec::new());
    }
    let lines: Vec<_> = asked.iter().map(|read| [read.access.name().as_bytes(), b" ", read.path].concat()).collect();
    let answer = remote.ask(Question::Reads, &lines.join(&0), None)?;
    if answer.len() != asked.len() {
        return Err(io::Error::other("a worker did not say what its files are"));
    }
    Ok(answer.iter().map(|part| state_from(&part.1)).collect())
}

impl Inspector<'_> {
    pub(super) fn compare_remotely(
        &self,
        remote: RemoteHost,
        list: &[u8],
        most: usize,
        out: &mut Vec<Change>,
    ) -> io::Result<()> {
        let (there, here): (Vec<_>, Vec<_>) = reads(list).partition(Read::is_of_machine);
        self.compare(here.into_iter(), most, out)?;
        if out.len() < most {
            let states = there.iter().zip(remote_states(remote, &there)?);
            out.extend(states.filter(|(read, now)| read.state != *now).map(|(read, now)| read.change(now)));
        }
        Ok(())
    }

    /// Puts the questions that a lookup of these reads will, so that a forecast finds them answered.
    pub(crate) fn ask_ahead(&self, set: &ReadSet) -> io::Result<()> {
        let Some(remote) = self.remote else { return Ok(()) };
        for chunk in &set.chunks {
            remote_states(remote, &Vec::from_iter(reads(&chunk.parts).filter(Read::is_of_machine)))?;
        }
        Ok(())
    }

    /// The reads of a staged attempt that found something else than the real root has.
    pub(crate) fn unlike_root(&self, set: &ReadSet) -> io::Result<Vec<(Vec<u8>, Access)>> {
        let mut found = Vec::new();
        for read in reads(&set.expanded(&set.reads)).filter(Read::is_in_root) {
            if self.state(read.path, read.access)? != read.state {
                found.push((read.path.to_vec(), read.access));
            }
        }
        Ok(found)
    }

    /// The paths that count in the listing of a folder in the root, each with its kind.
    pub(crate) fn entries(&self, folder: &[u8]) -> Vec<(Vec<u8>, Kind)> {
        let names = self.listed_names(folder, is_shared(folder, Access::Listed)).unwrap_or_default();
        let paths = names.iter().map(|name| walk::join(folder, name));
        paths.filter_map(|path| self.stat(&path, false).map(|stat| (path, stat.kind))).collect()
    }

    /// Adds the entries of the project's folders that an attempt listed to its evidence, as files with no digest.
    ///
    /// A listing's state is only a digest, and a replay must find the same names.
    pub(crate) fn add_entries(&self, set: &mut ReadSet) {
        let mut entries = Chunker::default();
        let lists = set.chunks.iter().map(|chunk| &chunk.parts[..]);
        let all = [&set.reads[..]].into_iter().chain(lists).flat_map(reads);
        let is_own_listing = |read: &Read| read.access == Access::Listed && !is_shared(read.path, read.access);
        for listing in all.filter(is_own_listing) {
            for (path, kind) in self.entries(listing.path) {
                if is_safe(&path) && (kind == Kind::Folder || !self.inputs().takes(&path)) {
                    let name = &self.scan.host.without_secrets(&path);
                    let value = &state_bytes(Some((kind, Digest::default())));
                    entries.push(Part { topic: Topic::Input, name, value });
                }
            }
        }
        set.chunks.extend(entries.finish(&mut set.evidence));
    }
}

/// A root or a staging folder, as one node would be seen to read it.
pub struct Tree<'a> {
    pub host: &'a Host,
    pub nodes: &'a Nodes,
    pub producers: &'a OnceLock<super::Producers>,
    pub node: NodeId,
}

impl Tree<'_> {
    fn inspect<T>(&self, look: impl FnOnce(&Inspector) -> T) -> T {
        let scan = Scan::new(self.host);
        let budget = IoBudget::unlimited();
        look(&Inspector::new(&scan, self.nodes, self.producers, self.node, &budget))
    }

    /// The answer to [`Question::Reads`].
    pub fn states(&self, question: &[u8]) -> io::Result<Vec<Vec<u8>>> {
        let state = |inspector: &Inspector, line: &[u8]| {
            let path_after = |name: &str| line.strip_prefix(name.as_bytes())?.strip_prefix(b" ");
            let read = super::ACCESSES.iter().find_map(|(access, name)| Some((path_after(name)?, *access)));
            let (path, access) = read.ok_or(io::ErrorKind::InvalidInput)?;
            Ok(state_bytes(inspector.state(path, access)?))
        };
        self.inspect(|inspector| question.split(|&byte| byte == 0).map(|line| state(inspector, line)).collect())
    }

    /// What a read of a path would record.
    pub fn state(&self, path: &[u8]) -> io::Result<State> {
        self.inspect(|inspector| inspector.state_of(path, inspector.stat(path, false)))
    }

    /// A link's target or a small text, with a mark in place of the root's path. Any other file travels as it is.
    pub fn portable_content(&self, path: &[u8]) -> io::Result<Option<Vec<u8>>> {
        let root = &self.host.root;
        let stat = root.stat(path, false)?.ok_or(io::ErrorKind::NotFound)?;
        let mut content = Vec::new();
        if stat.kind == Kind::Link {
            content = root.link_target(path)?;
        } else if stat.kind.is_file() && stat.stamp.size <= LARGEST_TEXT {
            system::read(root, path)?.read_to_end(&mut content)?;
        } else {
            return Ok(None);
        }
        let is_text = memchr::memchr(0, &content).is_none();
        Ok(is_text.then(|| self.host.without_root(content)))
    }

    /// The reads of an attempt in this staging folder, for [`ReadSet::from_worker`].
    ///
    /// `keyed` has the paths in the node's key. Nothing in the `own_folders` of Edgewise counts.
    pub fn record(&self, trace: &Trace, keyed: Vec<Vec<u8>>, own_folders: &[Vec<u8>]) -> io::Result<Vec<u8>> {
        let counts = |entry: &Entry| !own_folders.iter().any(|folder| is_within(&entry.path, folder));
        let trace = Trace { entries: trace.entries.iter().filter(counts).collect(), ..trace.clone() };
        let with_stamp = |path: Vec<u8>| self.host.root.stat(&path, false).ok()?.map(|stat| (path, stat.stamp));
        let keyed =
            Description { stamps: keyed.into_iter().filter_map(with_stamp).collect(), ..Description::default() };
        let scan = Scan::new(self.host);
        let budget = IoBudget::unlimited();
        let inspector = Inspector::new(&scan, self.nodes, self.producers, self.node, &budget);
        let set = Recorder::record(&inspector, &trace, &keyed)?;

        let places = self.host.places();
        let written = trace.entries.with(Uses::CHANGES);
        let written: edgewise_core::table::Map<_, _> =
            written.map(|entry| (places.portable(&entry.path), entry)).collect();
        let mut kept = Vec::new();
        for mut read in reads(&set.expanded(&set.reads)) {
            // The staging folder has no neighbours, and what the attempt leaves in it goes with it.
            if read.access == Access::Above {
                continue;
            }
            if let Some(entry) = written.get(read.path).filter(|_| read.access == Access::Left && read.is_in_root()) {
                if entry.before.is_none() && entry.uses.contains(Uses::EXAMINED) {
                    read = Read { access: Access::Absent, state: None, ..read };
                } else if entry.before.is_none() || entry.uses.contains(Uses::REPLACED) {
                    continue;
                }
            }
            read.write(&mut kept);
        }

        let mut message = vec![set.coverage as u8];
        put(&kept, &mut message);
        put(&set.expanded(&set.evidence), &mut message);
        put(&summary(&inspector, &trace), &mut message);
        put(&set.findings, &mut message);
        if let Some(flaw) = &set.flaw {
            message.push(flaw.kind as u8);
            put(flaw.subject.as_bytes(), &mut message);
        }
        Ok(message)
    }
}
