//! Collects reads, and brings them into the form in which they are stored.

use super::Read;
use crate::key::lists::{Chunk, Chunker, LONGEST_INLINE};
use crate::key::{Part, parts};

/// Reads as parts, in one buffer, since there may be very many.
#[derive(Default)]
pub(super) struct ReadList {
    bytes: Vec<u8>,
    starts: Vec<usize>,
}

impl ReadList {
    pub fn push(&mut self, read: Read) {
        self.starts.push(self.bytes.len());
        read.write(&mut self.bytes);
    }

    /// Writes the reads, or if they are many a part that names their chunks, and returns those.
    pub fn fold(mut self, out: &mut Vec<u8>) -> Vec<Chunk> {
        let sorted = self.sorted();
        if sorted.len() > LONGEST_INLINE {
            return Chunker::from_iter(sorted).finish(out);
        }
        sorted.for_each(|part| part.write(out));
        Vec::new()
    }

    /// For a list that many receipts share, however short it is.
    pub fn fold_always(mut self, out: &mut Vec<u8>) -> Vec<Chunk> {
        Chunker::from_iter(self.sorted()).finish(out)
    }

    /// By path, so that the files of one folder fall into the same chunks.
    fn sorted(&mut self) -> impl ExactSizeIterator<Item = Part<'_>> {
        let bytes = &self.bytes;
        let part_at = |start: &usize| parts(&bytes[*start..]).next().expect("a part was written there");
        let order = |start: &usize| {
            let part = part_at(start);
            (part.name, part.value)
        };
        self.starts.sort_unstable_by_key(order);
        self.starts.dedup_by_key(|start| order(start));
        self.starts.iter().map(part_at)
    }
}
