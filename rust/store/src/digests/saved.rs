//! The rows that earlier runs saved, by the identity of their files.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::ROW;
use crate::journal::Frames;

/// Files that were made together have neighbouring inodes, and are mostly asked for together. So this many
/// neighbours share a cache line, which a general hash map would scatter.
const NEIGHBOURS: usize = 16;

#[derive(Default)]
pub(super) struct Saved {
    bytes: Vec<u8>,
    /// Where a row starts in `bytes`, in eights of bytes. Zero is an empty slot.
    slots: Vec<u32>,
    /// By a row's start, in rows.
    is_used: Vec<AtomicBool>,
    pub count: usize,
}

pub(super) fn identity(row: &[u8]) -> u64 {
    row.first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes))
}

impl Saved {
    /// Of the rows for one identity, the latest counts.
    pub fn new(Frames { bytes, payloads }: Frames) -> Self {
        let most = bytes.len() / ROW;
        let slots = vec![0; (2 * most).next_power_of_two().max(NEIGHBOURS)];
        let mut saved = Self { bytes, slots, is_used: (0..most).map(|_| false.into()).collect(), count: 0 };
        for start in payloads.into_iter().flat_map(|range| (range.start..range.end + 1 - ROW).step_by(ROW)) {
            let slot = saved.slot(identity(&saved.bytes[start..]));
            if saved.slots[slot] == 0 {
                saved.count += 1;
            }
            saved.slots[slot] = (start / 8) as u32;
        }
        saved
    }

    fn row(&self, place: u32) -> &[u8] {
        &self.bytes[place as usize * 8..][..ROW]
    }

    fn use_of(&self, place: u32) -> &AtomicBool {
        &self.is_used[place as usize * 8 / ROW]
    }

    /// The slot that holds this identity, or else the empty one where it belongs.
    #[inline]
    fn slot(&self, wanted: u64) -> usize {
        let mixed = ((wanted / NEIGHBOURS as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize;
        let mut slot = (mixed.wrapping_mul(NEIGHBOURS) + wanted as usize % NEIGHBOURS) & (self.slots.len() - 1);
        while self.slots[slot] != 0 && identity(self.row(self.slots[slot])) != wanted {
            // An odd step reaches every slot, and this one leaves the neighbours behind.
            slot = (slot + NEIGHBOURS + 1) & (self.slots.len() - 1);
        }
        slot
    }

    /// The rest of the row that starts with `head`, which then counts as used.
    #[inline]
    pub fn recall(&self, head: &[u8]) -> Option<&[u8]> {
        let place = (self.count > 0).then(|| self.slots[self.slot(identity(head))]).filter(|&place| place != 0)?;
        self.row(place).strip_prefix(head).inspect(|_| self.use_of(place).store(true, Relaxed))
    }

    /// In the order in which they were saved.
    pub fn rows(&self, only_used: bool) -> Vec<&[u8]> {
        let is_wanted = |&place: &u32| place != 0 && (!only_used || self.use_of(place).load(Relaxed));
        let mut places: Vec<u32> = self.slots.iter().copied().filter(is_wanted).collect();
        places.sort_unstable();
        places.into_iter().map(|place| self.row(place)).collect()
    }

    pub fn used(&self) -> usize {
        self.is_used.iter().filter(|is_used| is_used.load(Relaxed)).count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_row_of_each_identity_is_found_however_they_collide() {
        for stride in [1, 16, 17, 1 << 32] {
            let row = |file: u64, mark: u8| [&(file * stride).to_le_bytes()[..], &[mark; ROW - 8]].concat();
            let rows = (0..1000).map(|file| row(file, 1)).chain((0..24).map(|file| row(file, 2)));
            let bytes: Vec<u8> = [0; 24].into_iter().chain(rows.flatten()).collect();
            let saved = Saved::new(Frames { payloads: vec![24..24 + ROW, 24 + ROW..bytes.len()], bytes });
            for (file, mark) in (0..1100).flat_map(|file| [(file, 1), (file, 2)]) {
                let is_latest = file < 1000 && (file < 24) == (mark == 2);
                assert_eq!(saved.recall(&row(file, mark)[..32]), is_latest.then_some(&[mark; 32][..]));
            }
            assert_eq!((saved.count, saved.used(), saved.rows(true).len()), (1000, 1000, 1000));
        }
    }
}
