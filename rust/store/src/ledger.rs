//! The latest receipt of each node in one root. With it, a run with nothing to do never opens the store.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Mutex;

use edgewise_core::hash::Digest;
use edgewise_core::table::{Map, prefetch};
use edgewise_core::{NodeId, Nodes};

use crate::codec::{Reader, put};
use crate::journal::{Frames, Journal};
use crate::locked;
use crate::receipt::Receipt;
use crate::spread::spread;

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub receipt: &'a [u8],
    pub digest: Digest,
    /// The generation in which the store was last seen to hold all of it.
    pub generation: u64,
}

impl<'a> Entry<'a> {
    #[inline]
    fn read(reader: &mut Reader<'a>) -> Option<Self> {
        Some(Self {
            receipt: reader.bytes()?,
            digest: reader.array()?,
            generation: u64::from_le_bytes(reader.array()?),
        })
    }

    pub fn id(&self) -> &'a str {
        Receipt::id_of(self.receipt).unwrap_or("")
    }
}

/// Each entry, oldest first, with its start and its bytes.
fn entries(frames: &Frames) -> impl Iterator<Item = (Entry<'_>, usize, &[u8])> {
    frames.payloads.iter().flat_map(move |payload| entries_in(frames, payload))
}

fn entries_in<'f>(
    frames: &'f Frames,
    payload: &Range<usize>,
) -> impl Iterator<Item = (Entry<'f>, usize, &'f [u8])> + use<'f> {
    let mut reader = Reader(&frames.bytes[payload.clone()]);
    let end = payload.end;
    std::iter::from_fn(move || {
        let start = end - reader.0.len();
        Some((Entry::read(&mut reader)?, start, &frames.bytes[start..end - reader.0.len()]))
    })
}

fn latest(frames: &Frames) -> Vec<(Entry<'_>, usize, &[u8])> {
    let by_id: Map<&str, _> = entries(frames).map(|entry| (entry.0.id(), entry)).collect();
    let mut latest: Vec<_> = by_id.into_values().collect();
    latest.sort_unstable_by_key(|entry| entry.1);
    latest
}

/// The digest of each node's latest receipt.
pub fn current(path: PathBuf) -> io::Result<Vec<Digest>> {
    Ok(latest(&Journal::open(path)?.1).iter().map(|entry| entry.0.digest).collect())
}

pub(crate) struct Ledger {
    pub path: PathBuf,
    frames: Frames,
    /// By node: where its entry starts in `frames`, or 0.
    starts: Vec<usize>,
    /// Where the entries start whose ids the graph lacks.
    strangers: Vec<usize>,
    /// How many bytes of `frames` later entries have replaced.
    replaced: usize,
    journal: Mutex<Journal>,
}

impl Ledger {
    pub fn open(path: PathBuf, nodes: &Nodes) -> io::Result<Self> {
        let (journal, frames) = Journal::open(path.clone())?;
        let find_nodes = |payload: &Range<usize>| {
            let (ids, spans): (Vec<_>, Vec<_>) =
                entries_in(&frames, payload).map(|(entry, start, bytes)| (entry.id(), (start, bytes.len()))).unzip();
            nodes.find_all(&ids).into_iter().zip(spans).collect::<Vec<_>>()
        };
        let mut starts = vec![0; nodes.len()];
        let mut strangers = Vec::new();
        let mut replaced = 0;
        for (node, (start, length)) in spread(&frames.payloads, frames.grain(), find_nodes).into_iter().flatten() {
            if let Some(latest) = starts.get_mut(node as usize) {
                if *latest > 0 {
                    replaced += length;
                }
                *latest = start;
            } else {
                strangers.push(start);
            }
        }
        Ok(Self { path, frames, starts, strangers, replaced, journal: Mutex::new(journal) })
    }

    /// As it was when the run began.
    #[inline]
    pub fn entry(&self, node: NodeId) -> Option<Entry<'_>> {
        let start = Some(self.starts[node as usize]).filter(|&start| start > 0)?;
        Entry::read(&mut Reader(&self.frames.bytes[start..]))
    }

    /// Asks the processor to load the entry of a node that is read `soon`, and the offset of one that is `far` off.
    #[inline]
    pub fn prefetch(&self, soon: NodeId, far: NodeId) {
        prefetch(&self.starts, far as usize);
        (0..8).for_each(|line| prefetch(&self.frames.bytes, self.starts[soon as usize] + 64 * line));
    }

    /// The latest receipt of each copy of a matrix that the graph does not have, by id.
    pub fn former_copies(&self) -> impl Iterator<Item = Receipt<'_>> {
        let entries = self.strangers.iter().filter_map(|&start| Entry::read(&mut Reader(&self.frames.bytes[start..])));
        let copies = entries.filter(|entry| entry.id().contains('['));
        let by_id: BTreeMap<&str, &[u8]> = copies.map(|entry| (entry.id(), entry.receipt)).collect();
        by_id.into_values().filter_map(Receipt::read)
    }

    /// All the receipts of a node that the ledger still had when the run began.
    pub fn history<'l>(&'l self, id: &'l str) -> impl Iterator<Item = &'l [u8]> {
        entries(&self.frames).filter(move |entry| entry.0.id() == id).map(|entry| entry.0.receipt)
    }

    pub fn add(&self, entry: Entry) {
        let unsaved = &mut locked(&self.journal).unsaved;
        put(entry.receipt, unsaved);
        unsaved.extend(entry.digest);
        unsaved.extend(entry.generation.to_le_bytes());
    }

    pub fn flush(&self) -> io::Result<()> {
        locked(&self.journal).flush()
    }

    /// Appends what is unsaved to a file that other runs have changed since it was opened.
    pub fn close_after_others(&self) -> io::Result<()> {
        let mut journal = Journal::open(self.path.clone())?.0;
        journal.unsaved = std::mem::take(&mut locked(&self.journal).unsaved);
        journal.close()
    }

    /// Drops replaced entries, once they may be a third of the file.
    pub fn close(&self) -> io::Result<()> {
        let mut journal = locked(&self.journal);
        journal.close()?;
        let added = (journal.length() as usize).saturating_sub(self.frames.bytes.len());
        if 3 * (self.replaced + added.min(self.frames.bytes.len())) > journal.length() as usize + (1 << 18) {
            let frames = Journal::open(self.path.clone())?.1;
            journal.rewrite(latest(&frames).into_iter().map(|entry| entry.2))?;
        }
        Ok(())
    }
}
