//! Turns the trace of an observed attempt into the reads that its result depends on, and into findings.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::sync::Arc;

use edgewise_core::NodeId;
use edgewise_core::paths;
use edgewise_core::paths::bytes::{ancestors, is_within, name, names};
use edgewise_core::schema::Field;
use edgewise_core::table::{Map, Set};
use edgewise_process::trace::{self, Entry, Trace, Uses};

use super::inspect::{is_shared, text_state};
use super::list::ReadList;
use super::places::inside;
use super::{Access, Coverage, Finding, FindingCode, Inspector, Places, Read, State, policy};
use crate::key::lists::Chunk;
use crate::key::{Description, LargeInput};
use crate::receipt::{Flaw, FlawKind};
use crate::state::STATE_FOLDER;
use crate::system::{Kind, Stamp, Stat};
use crate::walk;

/// What is known of an attempt beside its outputs. The first four fields go into its receipt.
#[derive(Default)]
pub struct ReadSet {
    pub coverage: Coverage,
    /// What a lookup must compare.
    pub reads: Vec<u8>,
    /// What is kept only as evidence: the reads that the key covers, and a compiler's notes.
    pub evidence: Vec<u8>,
    pub findings: Vec<u8>,
    /// The chunks that `reads` and `evidence` name.
    pub chunks: Vec<Chunk>,
    /// Why the result must not be stored.
    pub flaw: Option<Flaw<'static>>,
    /// If that is a backdated input: the start of the earlier attempt that it is dated before.
    pub backdated_before: Option<i64>,
    /// Why the attempt must fail.
    pub failure: Option<String>,
    /// The known notes of an earlier build that it read, each with whether it wrote them too.
    pub old_notes: Vec<(Vec<u8>, bool)>,
    /// The other undeclared files in the root that it read and then wrote. They may be such notes.
    pub rewritten: Vec<Vec<u8>>,
    /// If it used a tool's warm cache: the files in the root that it examined and did not read, and that may
    /// be backdated.
    pub only_examined: Vec<(Vec<u8>, Stamp, State)>,
}

/// Where a path lies that may count.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place<'p> {
    /// With its path from the root.
    InRoot(&'p [u8]),
    Outside,
}

#[derive(Default)]
struct Paths {
    undeclared_inputs: Vec<Vec<u8>>,
    undeclared_outputs: Vec<Vec<u8>>,
    edited_files: Vec<Vec<u8>>,
    by_hidden_producer: BTreeMap<NodeId, Vec<Vec<u8>>>,
}

pub(crate) struct Recorder<'a> {
    inspector: &'a Inspector<'a>,
    places: &'a Places,
    trace: &'a Trace,
    /// The paths in the node's key, and the identities of those files.
    keyed_paths: Set<&'a [u8]>,
    keyed_files: Set<u64>,
    /// These have the rest of both.
    large_inputs: &'a [Arc<LargeInput>],
    /// For each folder that has been asked about, the length of the path of the cache that it lies in.
    caches: RefCell<Map<Vec<u8>, Option<usize>>>,
    /// For each such cache, whether the attempt wrote in it.
    kept_caches: RefCell<Map<Vec<u8>, bool>>,
    has_warm_cache: bool,
    own: ReadList,
    shared: ReadList,
    evidence: ReadList,
    paths: Paths,
    set: ReadSet,
}

fn parent_of(path: &[u8]) -> &[u8] {
    ancestors(path).next_back().unwrap_or_default()
}

/// Whether it used what was in the file before the attempt.
fn has_used_content(entry: &Entry) -> bool {
    entry.uses.intersects(Uses::READ | Uses::EXECUTED) && !entry.uses.contains(Uses::REPLACED) && entry.before.is_some()
}

/// Whether what is at a path now is what was there at first sight. A folder's times say nothing.
fn is_unchanged(before: Option<trace::Stat>, now: Option<Stat>) -> bool {
    let (Some(before), Some(now)) = (before, now) else { return before.is_none() && now.is_none() };
    match before.kind {
        trace::Kind::Folder => now.kind == Kind::Folder,
        trace::Kind::Other => now.kind == Kind::Other,
        trace::Kind::File | trace::Kind::Link => {
            let is_same_file = now.stamp.identity == Stamp::identity_of(before.device, before.inode);
            // Installers link one file into many environments, and each new link moves its time of change.
            let is_unwritten = now.stamp.changed == before.ctime_ns || now.links > 1;
            is_same_file && is_unwritten && now.stamp.size == before.size && now.stamp.modified == before.mtime_ns
        }
    }
}

impl<'a> Recorder<'a> {
    /// `keyed` has the files in the node's key.
    pub(crate) fn record(
        inspector: &'a Inspector<'a>,
        trace: &'a Trace,
        keyed: &'a Description,
    ) -> io::Result<ReadSet> {
        let mut recorder = Self {
            inspector,
            places: inspector.scan.host.places(),
            trace,
            keyed_paths: keyed.stamps.iter().map(|file| &file.0[..]).collect(),
            keyed_files: keyed.stamps.iter().chain(inspector.sources).map(|file| file.1.identity).collect(),
            large_inputs: &keyed.large,
            caches: RefCell::default(),
            kept_caches: RefCell::default(),
            has_warm_cache: false,
            own: ReadList::default(),
            shared: ReadList::default(),
            evidence: ReadList::default(),
            paths: Paths::default(),
            set: ReadSet::default(),
        };
        for entry in trace.entries.iter() {
            inspector.budget.check()?;
            recorder.take(&entry)?;
        }
        Ok(recorder.finish())
    }

    fn take(&mut self, entry: &Entry) -> io::Result<()> {
        let path = &entry.path[..];
        let Some(place) = self.place(entry) else { return Ok(()) };
        if let Place::InRoot(relative) = place
            && policy::is_notes(relative)
            && self.inspector.producers().of(relative).is_none()
        {
            self.take_notes(entry, relative);
            return Ok(());
        }
        if self.is_scratch(entry, place) {
            self.has_warm_cache |= has_used_content(entry);
            return Ok(());
        }
        if place == Place::Outside && !self.take_above_root(entry)? {
            return Ok(());
        }
        let portable = self.places.portable(path);
        let now = self.inspector.stat(&self.places.local(&portable), false);
        let is_unchanged = is_unchanged(entry.before, now);
        if entry.uses.has_changes() && (!is_unchanged || entry.uses.contains(Uses::REPLACED)) {
            return self.take_written(entry, place, &portable, now);
        }
        // The attempt itself made it appear, with a link on its way.
        let is_own_link =
            |folder| self.trace.entries.get(folder).is_some_and(|it| it.uses.has_changes()) && self.is_link(folder);
        if entry.before.is_none() && now.is_some() && ancestors(path).any(is_own_link) {
            return Ok(());
        }
        self.take_search(entry)?;
        self.take_read(entry, place, &portable, now, is_unchanged)
    }

    fn is_keyed(&self, relative: &[u8]) -> bool {
        self.keyed_paths.contains(relative) || self.large_inputs.iter().any(|input| input.stamp_of(relative).is_some())
    }

    fn is_keyed_file(&self, identity: u64) -> bool {
        self.keyed_files.contains(&identity) || self.large_inputs.iter().any(|input| input.has_identity(identity))
    }

    fn is_link(&self, path: &[u8]) -> bool {
        self.inspector.stat(path, false).is_some_and(|stat| stat.kind == Kind::Link)
    }

    /// Nothing if the path never counts.
    fn place<'e>(&self, entry: &'e Entry) -> Option<Place<'e>> {
        let path = &entry.path[..];
        if self.places.is_in_store(path) {
            return None;
        }
        let Some(relative) = self.places.in_root(path) else {
            let leads_to_root = self.inspector.scan.host.root.spellings().any(|root| inside(root, path).is_some());
            let is_passage = self.places.leads_to_cache(path) && !entry.uses.intersects(Uses::LISTED | Uses::FOLLOWED);
            return (!leads_to_root && !is_passage && !policy::describes_host(path)).then_some(Place::Outside);
        };
        // The root itself is always there.
        if relative.is_empty() && !entry.uses.contains(Uses::LISTED) {
            return None;
        }
        let producers = self.inspector.producers();
        // What a `!` leaves out of its outputs is its own to write. A file there that it only reads still counts.
        let is_at_work =
            entry.uses.has_changes() || entry.before.is_some_and(|before| before.kind == trace::Kind::Folder);
        let is_own = || {
            producers.of(relative) == Some(self.inspector.node)
                || is_at_work && producers.is_left_out_by(self.inspector.node, relative)
        };
        let is_left_out =
            is_within(relative, STATE_FOLDER.as_bytes()) || is_own() || self.inspector.is_ignored(relative);
        (!is_left_out).then_some(Place::InRoot(relative))
    }

    /// The length of the path of the tool's cache that a folder is, or lies in. The nearest mark decides.
    fn cache_length(&self, folder: &[u8]) -> Option<usize> {
        if inside(&self.places.root, folder).is_some() {
            return None;
        }
        if let Some(&known) = self.caches.borrow().get(folder) {
            return known;
        }
        let has = |name: &[u8]| self.inspector.stat(&walk::join(folder, name), false).is_some();
        let length = if has(b"pyvenv.cfg") {
            None
        } else if self.places.cache_around(folder) == Some(folder) || has(b"CACHEDIR.TAG") {
            Some(folder.len())
        } else {
            self.cache_length(parent_of(folder))
        };
        self.caches.borrow_mut().insert(folder.into(), length);
        length
    }

    fn is_scratch(&self, entry: &Entry, place: Place) -> bool {
        let path = &entry.path[..];
        let is_named_scratch = match place {
            _ if policy::is_git_index(path) => return false,
            Place::InRoot(relative) if self.is_declared(relative) => return false,
            Place::InRoot(relative) => paths::is_scratch(relative),
            Place::Outside => paths::is_scratch(path),
        };
        // No cache lies there, and looking for marks would be most of the cost of observing a small command.
        let is_system = ["/usr/", "/etc/", "/lib"].iter().any(|start| path.starts_with(start.as_bytes()));
        let is_passed_over = entry.before.is_none() && self.places.search_path.iter().any(|it| it == parent_of(path));
        let is_file = entry.before.is_some_and(|before| before.kind != trace::Kind::Folder);
        let cache = match place {
            Place::Outside if is_system || is_passed_over => None,
            _ => self.cache_length(if is_file { parent_of(path) } else { path }),
        };
        if !is_named_scratch && cache.is_none() {
            return false;
        }
        let cache = cache.map_or(parent_of(path), |length| &path[..length]);
        if !is_named_scratch && self.places.is_common_cache(cache) && self.is_input_in_common_folder(entry) {
            return false;
        }
        if !has_used_content(entry) {
            return true;
        }
        if entry.uses.contains(Uses::EXECUTED) || policy::is_library(path) {
            return self.is_at_work_in(cache) && self.has_checked_sources(path);
        }
        // To any other tool, a build folder's files are inputs, as in `cp target/release/app dist`.
        is_named_scratch || place == Place::Outside || self.is_at_work_in(cache)
    }

    /// Whether something in a temporary folder or a common cache was there before, and the attempt only used it.
    fn is_input_in_common_folder(&self, entry: &Entry) -> bool {
        let Some(before) = entry.before else { return false };
        let Some(top) = self.places.entry_of_common_folder(&entry.path) else { return false };
        if entry.uses.has_changes() || policy::is_tools_own(name(top)) {
            return false;
        }
        match before.kind {
            trace::Kind::Other => false,
            trace::Kind::Folder if !entry.uses.contains(Uses::LISTED) => false,
            _ if entry.uses.intersects(Uses::READ | Uses::EXECUTED | Uses::FOLLOWED) => true,
            // A tool looks around where it keeps its own files, as pytest does for its old folders.
            _ => !self.is_at_work_in(top),
        }
    }

    /// Whether the attempt ran a cache's own tool, which at least opens its lock or its records for writing.
    fn is_at_work_in(&self, cache: &[u8]) -> bool {
        let has_record = || self.trace.entries.with(Uses::CHANGES).any(|entry| is_within(&entry.path, cache));
        *self.kept_caches.borrow_mut().entry(cache.into()).or_insert_with(has_record)
    }

    /// False if a program in a cache is known to have sources at which the attempt did not look.
    fn has_checked_sources(&self, program: &[u8]) -> bool {
        let stem = name(program).split(|&byte| byte == b'.').next().unwrap_or_default();
        let stems = [stem, stem.strip_prefix(b"lib").unwrap_or(stem)];
        let rule = stems.into_iter().find_map(|stem| {
            fs::read(self.inspector.scan.host.root.join(&[parent_of(program), b"/", stem, b".d"].concat())).ok()
        });
        // Cargo and C compilers write the sources of a program beside it, as a rule for make.
        let Some(rule) = rule else { return true };
        let first_line = rule.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let first = first_line.split(|&byte| byte == b' ').nth(1).unwrap_or_default();
        let was_seen =
            |entry: Entry| entry.path.strip_suffix(first).is_some_and(|rest| matches!(rest, [] | [.., b'/']));
        let is_downloaded = first.starts_with(b"/") && self.places.in_root(first).is_none();
        is_downloaded || self.trace.entries.iter().any(was_seen)
    }

    /// Whether `inputs`, or any node's outputs, cover a path in the root.
    fn is_declared(&self, relative: &[u8]) -> bool {
        self.is_keyed(relative) || !paths::is_scratch(relative) && self.inspector.producers().of(relative).is_some()
    }

    fn take_notes(&mut self, entry: &Entry, relative: &[u8]) {
        if has_used_content(entry) {
            self.has_warm_cache = true;
            self.set.old_notes.push((relative.into(), entry.uses.has_changes()));
        }
        if entry.uses.has_changes() {
            self.evidence.push(Read { path: relative, access: Access::Notes, is_declared: false, state: None });
        }
    }

    fn add(&mut self, path: &[u8], access: Access) -> io::Result<()> {
        let state = self.inspector.state(path, access)?;
        self.push(Read { path, access, is_declared: false, state });
        Ok(())
    }

    fn push(&mut self, read: Read) {
        let path = self.inspector.scan.host.without_secrets(read.path);
        let list = if is_shared(read.path, read.access) { &mut self.shared } else { &mut self.own };
        list.push(Read { path: &path, ..read });
    }

    /// Adds what ties a path outside the root to the root's place. Returns false if that is all there is to it.
    fn take_above_root(&mut self, entry: &Entry) -> io::Result<bool> {
        let path = &entry.path[..];
        let mut folders = self.places.above_root().enumerate();
        let Some((level, folder, rest)) =
            folders.find_map(|(level, folder)| Some((level, folder, inside(path, folder)?)))
        else {
            return Ok(true);
        };
        // A search upwards begins in the root.
        let first = names(rest).next().unwrap_or_default();
        let in_root = |relative: &[u8]| self.trace.entries.get(&walk::join(&self.places.root, relative));
        let is_short = names(rest).count() <= 2 || first == b"node_modules";
        let began_in_root = match in_root(rest) {
            Some(own) => is_short || own.before.is_none(),
            None => is_short && in_root(first).is_some_and(|own| own.before.is_none()),
        };
        // A tool that has listed the root need not look there.
        let has_tried = |folder: &&[u8]| self.trace.entries.get(&[folder, &b"/"[..], rest].concat()).is_some();
        let went_up = || (is_short || entry.before.is_none()) && self.places.above_root().filter(has_tried).count() > 1;
        let is_probe = (began_in_root || went_up()) && !entry.uses.has_changes() && !entry.uses.contains(Uses::LISTED);
        let is_home = self.places.is_home(folder);
        if is_probe {
            self.add(rest, Access::Probed)?;
            if !is_unchanged(entry.before, self.inspector.stat(path, false)) {
                self.note_change(path);
            }
            // Tools also look in the home folder wherever the root is.
            return Ok(is_home || entry.uses.contains(Uses::FOLLOWED));
        }
        let has_run_it = entry.uses.contains(Uses::EXECUTED) && has_used_content(entry);
        let counts_anyway = || has_run_it || policy::is_installed(path) || self.is_input_in_common_folder(entry);
        if self.places.is_temporary(path) && !counts_anyway() {
            return Ok(false);
        }
        let is_users = is_home && (first.starts_with(b".") || self.places.is_installation(&walk::join(folder, first)));
        if !folder.is_empty() && !is_users && entry.before.is_some() && !self.places.is_temporary(path) {
            self.add(&vec![&b".."[..]; level + 1].join(&b'/'), Access::Above)?;
        }
        Ok(true)
    }

    /// Another `PATH` may lead to another program, although all that the attempt saw is unchanged.
    fn take_search(&mut self, entry: &Entry) -> io::Result<()> {
        let path = &entry.path[..];
        let may_be_program = entry.uses.intersects(Uses::EXECUTED | Uses::FOLLOWED);
        let folders = &self.places.search_path;
        let Some(position) = folders.iter().position(|folder| may_be_program && folder == parent_of(path)) else {
            return Ok(());
        };
        let tried = |folder: &Vec<u8>| self.trace.entries.get(&walk::join(folder, name(path)));
        let earlier: Vec<_> = folders[..position].iter().map(tried).collect();
        let found = Some(text_state(&self.places.portable(path)));
        // A search leaves its tries in the trace. If it has left them all, it need not be repeated.
        let was_searched = earlier.is_empty() || earlier.iter().any(Option::is_some);
        let is_first = earlier.iter().all(|tried| tried.is_some_and(|it| it.before.is_none()));
        let is_sure = is_first && entry.uses.contains(Uses::EXECUTED);
        if is_sure || was_searched && self.inspector.state(name(path), Access::Searched)? == found {
            self.push(Read { path: name(path), access: Access::Searched, is_declared: false, state: found });
        }
        Ok(())
    }

    fn take_written(&mut self, entry: &Entry, place: Place, portable: &[u8], now: Option<Stat>) -> io::Result<()> {
        let was_file = entry.before.is_some_and(|before| before.kind != trace::Kind::Folder);
        let is_file = now.is_some_and(|now| now.kind.is_file() || now.kind == Kind::Link);
        let Place::InRoot(relative) = place else {
            // What it made outside the root is scratch. What it built on still counts, as it left that.
            return if has_used_content(entry) && was_file { self.add(portable, Access::Left) } else { Ok(()) };
        };
        if !was_file && !is_file || self.is_keyed(relative) {
            return Ok(());
        }
        if is_file && !policy::gives_no_finding(relative) {
            let is_edited = was_file && !entry.uses.contains(Uses::REPLACED);
            let paths = if is_edited { &mut self.paths.edited_files } else { &mut self.paths.undeclared_outputs };
            paths.push(relative.into());
            if has_used_content(entry) {
                self.set.rewritten.push(relative.into());
            }
        }
        self.add(portable, Access::Left)
    }

    fn take_read(
        &mut self,
        entry: &Entry,
        place: Place,
        portable: &[u8],
        now: Option<Stat>,
        is_unchanged: bool,
    ) -> io::Result<()> {
        let is_folder = |stat: Stat| stat.kind == Kind::Folder;
        // Walkers open `.git` before they skip it, and its names differ from clone to clone.
        let is_listed = entry.uses.contains(Uses::LISTED) && name(portable) != b".git";
        let access = match entry.before.map(|before| before.kind) {
            None => Access::Absent,
            Some(trace::Kind::Folder) if is_listed => Access::Listed,
            Some(trace::Kind::Link) => Access::Followed,
            Some(trace::Kind::File) if entry.uses.contains(Uses::EXECUTED) => Access::Executed,
            Some(trace::Kind::File) if entry.uses.contains(Uses::READ) => Access::Opened,
            Some(_) => Access::Examined,
        };
        let mut read = Read { path: portable, access, is_declared: false, state: None };
        let mut is_keyed = false;
        if let Place::InRoot(relative) = place {
            let is_or_was_folder =
                now.is_some_and(is_folder) || entry.before.is_some_and(|it| it.kind == trace::Kind::Folder);
            // Whether such a folder is there depends on which nodes have run. Its files count on their own.
            if is_or_was_folder && self.inspector.is_unordered_output(relative) {
                return Ok(());
            }
            is_keyed = self.is_keyed(relative);
            read.is_declared = is_keyed || self.judge(entry, relative, now, is_unchanged);
        }
        read.state = match access {
            // The key has the file's digest, and has been checked for changes during the attempt.
            _ if is_keyed && access != Access::Listed => {
                self.evidence.push(Read { path: &self.inspector.scan.host.without_secrets(portable), ..read });
                self.note_examined(entry, portable, now)?;
                return Ok(());
            }
            Access::Listed => self.inspector.state(portable, access)?,
            _ if now.is_some_and(is_folder) => self.inspector.state(portable, access)?,
            _ => self.inspector.state_of(&self.places.local(portable), now)?,
        };
        // A folder that Edgewise has made for another node's outputs is as good as absent.
        let is_as_absent = entry.before.is_none() && read.state.is_none();
        if !is_unchanged && !is_as_absent || access == Access::Listed && self.has_other_names(entry, portable)? {
            self.note_change(portable);
        }
        self.note_examined(entry, portable, now)?;
        self.push(read);
        Ok(())
    }

    fn note_change(&mut self, path: &[u8]) {
        let change = format!("{}, which it used, changed", self.inspector.scan.host.shown(path));
        self.set.flaw = Some(FlawKind::InputChanged.about(change));
    }

    fn note_examined(&mut self, entry: &Entry, portable: &[u8], now: Option<Stat>) -> io::Result<()> {
        if let Some(now) = now.filter(|now| now.kind.is_file())
            && now.stamp.modified < now.stamp.changed
            && !has_used_content(entry)
            && !is_shared(portable, Access::Examined)
        {
            self.set.only_examined.push((portable.into(), now.stamp, self.inspector.state_of(portable, Some(now))?));
        }
        Ok(())
    }

    /// Notes the finding that a read in the root gives, if any. Returns true if the graph accounts for the read.
    fn judge(&mut self, entry: &Entry, relative: &[u8], now: Option<Stat>, is_unchanged: bool) -> bool {
        let inspector = self.inspector;
        let is_opened = has_used_content(entry) && entry.before.is_some_and(|before| before.kind == trace::Kind::File);
        if let Some(producer) = inspector.producers().of(relative) {
            let is_ancestor = inspector.has_ancestor(producer);
            if is_opened && !is_ancestor {
                self.paths.by_hidden_producer.entry(producer).or_default().push(relative.into());
                if !is_unchanged {
                    self.set.failure = Some(hidden_change(inspector, producer, relative));
                }
            }
            return is_ancestor;
        }
        // An input may lead here through a link.
        let is_input = now.is_some_and(|now| self.is_keyed_file(now.stamp.identity));
        if is_opened && !is_input && !policy::gives_no_finding(relative) && !self.is_in_environment(&entry.path) {
            self.paths.undeclared_inputs.push(relative.into());
        }
        is_input || inspector.inputs().takes(relative)
    }

    /// Whether a path lies in a virtual environment, whatever that is called.
    fn is_in_environment(&self, path: &[u8]) -> bool {
        let mut folders = ancestors(path).filter(|folder| folder.len() > self.places.root.len());
        folders.any(|folder| {
            self.trace.entries.get(&walk::join(folder, b"pyvenv.cfg")).is_some_and(|it| it.before.is_some())
        })
    }

    /// Whether something other than the attempt has added to a folder that it listed, or taken from it.
    fn has_other_names(&self, entry: &Entry, portable: &[u8]) -> io::Result<bool> {
        let host = self.inspector.scan.host;
        let local = self.places.local(portable);
        let (Some(before), Ok(now)) = (&entry.names, host.listings.of_observed(&host.root, &local)) else {
            return Ok(false);
        };
        let counts = |name: &[u8], is_folder: bool| {
            let was_written =
                self.trace.entries.get(&walk::join(&entry.path, name)).is_some_and(|it| it.uses.has_changes());
            let is_shared = is_shared(portable, Access::Listed);
            !was_written && self.inspector.counts_in_listing(&walk::join(&local, name), is_folder, is_shared)
        };
        let before: Vec<&[u8]> = before.iter().collect();
        let is_new = |name: &[u8]| before.binary_search(&name).is_err();
        let is_gone = |name: &[u8]| now.binary_search_by(|(known, _)| known[..].cmp(name)).is_err();
        Ok(now.iter().any(|(name, kind)| is_new(name) && counts(name, kind.is_dir()))
            || before.iter().any(|name| is_gone(name) && counts(name, true)))
    }

    fn findings(&mut self) -> Vec<Finding> {
        let inspector = self.inspector;
        let definition = inspector.definition();
        let mut paths = std::mem::take(&mut self.paths);
        if !definition.has(Field::Inputs) && !definition.is_cached() || inspector.inputs().is_auto() {
            paths.undeclared_inputs.clear();
        }
        if !definition.has(Field::Outputs) && !definition.is_cached() {
            paths.undeclared_outputs.clear();
            paths.edited_files.clear();
        }
        let masked = |paths: Vec<Vec<u8>>| paths.iter().map(|path| inspector.scan.host.secrets.mask(path)).collect();
        let mut findings = Vec::new();
        findings.extend(Finding::of(FindingCode::UndeclaredInput, "", masked(paths.undeclared_inputs)));
        findings.extend(Finding::of(FindingCode::UndeclaredOutput, "", masked(paths.undeclared_outputs)));
        findings.extend(Finding::of(FindingCode::EditedFile, "", masked(paths.edited_files)));
        for (producer, read) in paths.by_hidden_producer {
            findings.extend(Finding::of(FindingCode::HiddenEdge, inspector.nodes.id(producer), masked(read)));
        }
        findings
    }

    fn finish(mut self) -> ReadSet {
        for finding in self.findings() {
            finding.write(&mut self.set.findings);
        }
        let mut set = self.set;
        set.coverage = if self.trace.is_complete() { Coverage::Full } else { Coverage::Partial };
        if !self.has_warm_cache {
            set.only_examined.clear();
        }
        // A node's own reads come first, since they are the likeliest to have changed.
        set.chunks = self.own.fold(&mut set.reads);
        set.chunks.extend(self.shared.fold_always(&mut set.reads));
        set.chunks.extend(self.evidence.fold(&mut set.evidence));
        set
    }
}

/// Why a node fails that read another's output, which then changed in the same run.
pub(crate) fn hidden_change(inspector: &Inspector, producer: NodeId, path: &[u8]) -> String {
    let producer = edgewise_core::findings::quote(inspector.nodes.id(producer));
    let path = inspector.scan.host.shown(path);
    format!("it read {path}, which {producer} then changed; add {producer} to its `needs`")
}
