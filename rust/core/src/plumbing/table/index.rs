use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;

use super::{Texts, prefetch};
use crate::plumbing::pages;

/// Finds a text's position in a [`Texts`].
///
/// A general hash map can't split a lookup into stages. This one can, so that a batch of lookups
/// waits for memory once instead of three times each.
#[derive(Clone, Debug)]
pub struct Index {
    /// The hash's upper half beside the position plus one. Zero is an empty slot.
    slots: Vec<u64>,
    hasher: RandomState,
}

const TAG: u64 = !0 << 32;

impl Index {
    /// What [`Index::find_all`] gives for an absent text.
    pub const ABSENT: u32 = u32::MAX;

    /// Of equal texts, the first is the one found.
    pub fn new(texts: &Texts) -> Self {
        let size = (texts.len() * 2).next_power_of_two().max(8);
        let mut index = Self { slots: pages::filled(0, size), hasher: RandomState::default() };
        let mut hashes = [0; 64];
        for first in (0..texts.len() as u32).step_by(hashes.len()) {
            let batch = first..(first + hashes.len() as u32).min(texts.len() as u32);
            for (hash, at) in hashes.iter_mut().zip(batch.clone()) {
                *hash = index.hash(texts.bytes(at));
                prefetch(&index.slots, index.home(*hash));
            }
            for (&hash, at) in hashes.iter().zip(batch) {
                let mut slot = index.home(hash);
                while index.slots[slot] != 0 {
                    slot = (slot + 1) & (size - 1);
                }
                index.slots[slot] = (hash & TAG) | u64::from(at + 1);
            }
        }
        index
    }

    #[inline]
    fn hash(&self, text: &[u8]) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(text);
        hasher.finish()
    }

    #[inline]
    fn home(&self, hash: u64) -> usize {
        hash as usize & (self.slots.len() - 1)
    }

    #[inline]
    fn probe(&self, hash: u64, accept: impl Fn(u32) -> bool) -> Option<u32> {
        let mut slot = self.home(hash);
        loop {
            let entry = self.slots[slot];
            let at = (entry as u32).checked_sub(1)?;
            if entry & TAG == hash & TAG && accept(at) {
                return Some(at);
            }
            slot = (slot + 1) & (self.slots.len() - 1);
        }
    }

    pub fn find(&self, texts: &Texts, text: &str) -> Option<u32> {
        self.probe(self.hash(text.as_bytes()), |at| texts.bytes(at) == text.as_bytes())
    }

    /// Replaces `found` with the position of each of `wanted`.
    pub fn find_all(&self, texts: &Texts, wanted: &[impl AsRef<str>], found: &mut Vec<u32>) {
        found.clear();
        let mut hashes = [0; 128];
        for batch in wanted.chunks(hashes.len()) {
            for (hash, text) in hashes.iter_mut().zip(batch) {
                *hash = self.hash(text.as_ref().as_bytes());
                prefetch(&self.slots, self.home(*hash));
            }
            let first = found.len();
            found.extend(hashes[..batch.len()].iter().map(|&hash| {
                let guess = self.probe(hash, |_| true).unwrap_or(Self::ABSENT);
                texts.prefetch_bounds(guess);
                guess
            }));
            let guesses = &mut found[first..];
            guesses.iter().filter(|&&guess| guess != Self::ABSENT).for_each(|&guess| texts.prefetch_text(guess));
            for (guess, text) in guesses.iter_mut().zip(batch) {
                if *guess != Self::ABSENT && texts.bytes(*guess) != text.as_ref().as_bytes() {
                    *guess = self.find(texts, text.as_ref()).unwrap_or(Self::ABSENT);
                }
            }
        }
    }
}
