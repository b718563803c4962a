//! One look at the host, which many descriptions share.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use edgewise_core::definition::Definition;
use edgewise_core::hash::Digest;
use edgewise_core::schema::{Field, Fields};

use super::remote::RemoteHost;
use super::{Description, LargeInput, Overlay, Topic};
use crate::budget::IoBudget;
use crate::host::Host;
use crate::members::MemberParts;
use crate::memo::Memo;
use crate::reads::ReadMemo;
use crate::spread::LANES;
use crate::system::Stat;
use crate::walk::Found;

/// The node that is being described.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub definition: Definition<'a>,
    /// Set if the node may run on another machine.
    pub remote: Option<RemoteHost<'a>>,
    pub has_parents: bool,
    /// A literal input need not exist, since a parent that makes it may not have succeeded.
    pub may_lack_inputs: bool,
    /// Walks that are taken in place of new ones.
    pub earlier_walks: &'a [Arc<LargeInput>],
    pub budget: &'a IoBudget<'a>,
}

/// What a scan has seen it does not look at again, so it must not outlive a change to the root.
pub struct Scan<'h> {
    pub host: &'h Host,
    /// No other scan has the same.
    pub(super) number: u64,
    pub(crate) reads: ReadMemo,
    /// In a forecast, the files that hits would put back.
    pub(crate) overlay: Option<&'h Overlay>,
    pub(super) keeps_stamps: bool,
    stats: Memo<Option<Stat>>,
    /// Those from before the last [`Scan::next_batch`].
    older_stats: Memo<Option<Stat>>,
    /// The files of each input that is a glob or a folder.
    pub(super) walks: Memo<Arc<Description>>,
    /// The files of each member.
    pub(crate) members: Memo<Arc<MemberParts>>,
    /// What is at each place where a program was looked for. Nodes with their own `PATH` still share most of it.
    pub(super) candidates: Memo<Option<Stat>>,
    /// By lane, since most nodes ask for the same few.
    pub(super) programs: [Memo<Option<Digest>, 1>; LANES],
}

impl<'h> Scan<'h> {
    pub fn new(host: &'h Host) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self {
            host,
            number: COUNT.fetch_add(1, Ordering::Relaxed),
            overlay: None,
            keeps_stamps: false,
            reads: ReadMemo::default(),
            stats: Memo::default(),
            older_stats: Memo::default(),
            walks: Memo::default(),
            members: Memo::default(),
            candidates: Memo::default(),
            programs: Default::default(),
        }
    }

    /// A scan whose descriptions also have the stamp of each file.
    pub fn with_stamps(host: &'h Host) -> Self {
        Self { keeps_stamps: true, ..Self::new(host) }
    }

    /// Does not follow a link. The answer is kept for the other nodes that are likely to ask.
    #[inline]
    pub(crate) fn shared_stat(&self, path: &[u8]) -> io::Result<Option<Stat>> {
        match self.older_stats.peek(path) {
            Some(stat) => Ok(stat),
            None => self.stats.get(path, || self.host.root.stat(path, false)),
        }
    }

    /// Forgets the files of the batch before the last. Children mostly follow at once, and a small table is a fast one.
    pub(crate) fn next_batch(&mut self) {
        std::mem::swap(&mut self.stats, &mut self.older_stats);
        self.stats.clear();
    }

    /// Spares a node's children from looking at its outputs again.
    pub(crate) fn remember(&self, outputs: &[Found]) {
        for file in outputs.iter().filter(|file| file.stat.kind.is_file()).take(64) {
            self.stats.put(&file.path, Some(file.stat));
        }
    }

    /// Adds all that does not come from other nodes.
    pub(crate) fn describe(&self, subject: Subject, out: &mut Description) -> io::Result<()> {
        for (field, json) in subject.definition.fields() {
            if field == Field::Call {
                // The number that tells lambdas apart changes when another is added, and their code says it all.
                let name = json.split(|&byte| byte == b'#').next().unwrap_or(json);
                out.add(Topic::Definition, field.name().as_bytes(), name);
            } else if Fields::RESULT.has(field) {
                out.add(Topic::Definition, field.name().as_bytes(), &self.host.without_secrets(json));
            }
        }
        if !subject.definition.is_barrier() {
            self.add_machine(subject, out)?;
        }
        self.add_inputs(subject, out)
    }
}
