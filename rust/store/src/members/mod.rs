//! What a task's member adds to its description.
//!
//! The member's own files are in the key. Where an attempt is not observed in full, more counts: the files of all
//! that the member uses, directly or not, and the settings in the folders above it.

mod git;
mod walk;

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use edgewise_core::condensed::Condensed;
use edgewise_core::definition::Definition;
use edgewise_core::hash::Digest;
use edgewise_core::members::MemberFolders;
use edgewise_core::paths::bytes::ancestors;
use edgewise_core::paths::{self, Inputs, Pattern};
use edgewise_core::schema::Field;
use edgewise_core::table::Map;
use edgewise_core::{NodeId, Nodes};

use self::git::{Repository, Rules};
use crate::budget::IoBudget;
use crate::host::Host;
use crate::key::{Description, Scan, Topic};
use crate::locked;
use crate::memo::Memo;
use crate::outputs::Owners;
use crate::reads::Producers;
use crate::walk::join;

pub(crate) struct Members {
    folders: MemberFolders,
    graph: Condensed,
    repository: OnceLock<Repository>,
    /// For each folder above a member, the rules that apply inside it.
    rules: Memo<Rules>,
    /// It outlives a scan, or each attempt would walk all that its member uses.
    pub known: Digests,
}

/// What is known of the files that count only without observation.
#[derive(Default)]
pub(crate) struct Digests {
    state: Mutex<Known>,
    /// Held while the sums are worked out, which may take walks.
    sums: Mutex<Vec<Option<Digest>>>,
    are_sums_outdated: AtomicBool,
}

#[derive(Default)]
struct Known {
    /// By folder: the digest of its own files.
    files: Map<u32, Digest>,
    /// By the path of a folder above a member.
    settings: Map<Vec<u8>, Arc<Description>>,
}

impl Digests {
    fn note(&self, folder: u32, digest: Digest) {
        if locked(&self.state).files.insert(folder, digest).is_some_and(|before| before != digest) {
            self.are_sums_outdated.store(true, Ordering::SeqCst);
        }
    }

    pub fn forget(&self) {
        *locked(&self.state) = Known::default();
        self.are_sums_outdated.store(true, Ordering::SeqCst);
    }
}

/// A member's files, as parts of a description.
#[derive(Default)]
pub(crate) struct MemberParts {
    files: Description,
    digest: Digest,
    ignored_settings: Description,
}

/// One task, as one scan sees it.
pub(crate) struct Task<'a> {
    members: &'a Members,
    scan: &'a Scan<'a>,
    producers: &'a Producers,
    budget: &'a IoBudget<'a>,
    definition: Definition<'a>,
    folder: u32,
    has_files: bool,
}

impl Members {
    pub fn new(nodes: &Nodes) -> Self {
        let folders = MemberFolders::new(nodes);
        let graph = Condensed::new(&folders.uses);
        Self { folders, graph, repository: OnceLock::new(), rules: Memo::default(), known: Digests::default() }
    }

    fn repository(&self, host: &Host) -> &Repository {
        self.repository.get_or_init(|| Repository::around(&host.root))
    }

    pub fn task<'a>(
        &'a self,
        scan: &'a Scan<'a>,
        nodes: &'a Nodes,
        node: NodeId,
        producers: &'a Producers,
        budget: &'a IoBudget<'a>,
    ) -> Option<Task<'a>> {
        let (folder, has_files) = self.folders.of_task(node)?;
        Some(Task { members: self, scan, producers, budget, definition: nodes.definition(node), folder, has_files })
    }
}

impl Task<'_> {
    fn path(&self, folder: u32) -> &[u8] {
        self.members.folders.paths[folder as usize].as_bytes()
    }

    fn walk(&self, folder: u32, is_left_out: impl Fn(&[u8]) -> bool) -> io::Result<Arc<MemberParts>> {
        let mut found = self.members.find_files(self.scan.host, self.producers, self.path(folder), self.budget)?;
        let mut parts = MemberParts::default();
        for (files, out) in
            [(&mut found.files, &mut parts.files), (&mut found.ignored_settings, &mut parts.ignored_settings)]
        {
            files.retain(|file| !is_left_out(&file.path));
            self.scan.add_files(Topic::Input, files, self.budget, out)?;
        }
        parts.files.fold(0);
        parts.digest = blake3::hash(&parts.files.bytes).into();
        Ok(Arc::new(parts))
    }

    fn all_files(&self, folder: u32) -> io::Result<Arc<MemberParts>> {
        self.scan.members.get(self.path(folder), || {
            let parts = self.walk(folder, |_| false)?;
            self.members.known.note(folder, parts.digest);
            Ok(parts)
        })
    }

    /// Its member's files, less those that it excludes, ignores or writes.
    fn own_files(&self) -> io::Result<Arc<MemberParts>> {
        let inputs = Inputs::new(self.definition);
        let own = Owners::new(paths::own_patterns(self.definition));
        let repository = self.members.repository(self.scan.host);
        let may_be_tracked =
            |output: &Pattern| repository.tracks(output.bytes()) || repository.tracks_inside(output.prefix());
        let ignores =
            paths::patterns(self.definition, Field::Ignores).map(|pattern| Pattern { excludes: true, ..pattern });
        let mut left_out: Vec<Pattern> = inputs.exclusions().iter().cloned().chain(ignores).collect();
        left_out.retain(|pattern| pattern.may_own_inside(self.path(self.folder)));
        if left_out.is_empty() && !own.patterns.iter().any(may_be_tracked) {
            return self.all_files(self.folder);
        }
        self.walk(self.folder, |path| own.owns(path) || left_out.iter().any(|pattern| pattern.matches(path)))
    }

    /// Adds what is in the key. Returns what [`Task::add_unobserved`] takes.
    pub fn add_declared(&self, out: &mut Description) -> io::Result<Arc<MemberParts>> {
        let own = self.own_files()?;
        if self.has_files {
            out.append(&own.files);
        }
        Ok(own)
    }

    /// Adds what counts only for a result that was not observed in full.
    pub fn add_unobserved(&self, own: &MemberParts, known: &Digests, out: &mut Description) -> io::Result<()> {
        if !self.has_files {
            out.add(Topic::Member, self.path(self.folder), &own.digest);
        }
        out.bytes.extend_from_slice(&own.ignored_settings.bytes);
        let path = self.path(self.folder);
        for above in [&b""[..]].into_iter().chain(ancestors(path)).filter(|_| !path.is_empty()) {
            out.bytes.extend_from_slice(&self.settings_in(above, known)?.bytes);
        }
        let used = self.members.folders.uses.row(self.folder);
        if used.is_empty() {
            return Ok(());
        }
        let mut sums = locked(&known.sums);
        if known.are_sums_outdated.swap(false, Ordering::SeqCst) || sums.is_empty() {
            *sums = self.members.graph.no_sums();
        }
        for &folder in used {
            let sum = self.members.graph.sum(folder, &mut sums, |group, beyond| {
                let mut digests: Vec<Digest> = beyond.into_iter().copied().collect();
                for &folder in group {
                    digests.push(self.digest_of(folder, known)?);
                }
                // Folders' numbers change with the graph.
                digests.sort_unstable();
                io::Result::Ok(blake3::hash(digests.as_flattened()).into())
            })?;
            out.add(Topic::Member, self.path(folder), sum);
        }
        Ok(())
    }

    fn digest_of(&self, folder: u32, known: &Digests) -> io::Result<Digest> {
        if let Some(&digest) = locked(&known.state).files.get(&folder) {
            return Ok(digest);
        }
        let digest = self.all_files(folder)?.digest;
        known.note(folder, digest);
        Ok(digest)
    }

    fn settings_in(&self, folder: &[u8], known: &Digests) -> io::Result<Arc<Description>> {
        if let Some(settings) = locked(&known.state).settings.get(folder) {
            return Ok(settings.clone());
        }
        let host = self.scan.host;
        let listing = host.listings.of(&host.root, folder)?;
        let names = listing.iter().filter(|(name, kind)| !kind.is_dir() && walk::is_settings(name));
        let paths = names.map(|(name, _)| join(folder, name)).filter(|path| self.producers.of(path).is_none());
        let mut found = Vec::new();
        crate::walk::stat_all(&host.root, paths.collect(), &mut found)?;
        let mut settings = Description::default();
        self.scan.add_files(Topic::Input, &found, self.budget, &mut settings)?;
        let settings = Arc::new(settings);
        locked(&known.state).settings.insert(folder.into(), settings.clone());
        Ok(settings)
    }
}
