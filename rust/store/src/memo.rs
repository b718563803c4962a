//! Answers that many nodes of a batch share.

use std::io;
use std::sync::RwLock;

use edgewise_core::table::Map;

use crate::snapshot::probes::{self, Owner};

/// Failures are not kept. Two threads may work out the same answer; neither waits for the other.
///
/// An answer is kept with the owner of the probes behind it, on which whoever takes the answer then depends.
pub struct Memo<T, const SHARDS: usize = 16>([Shard<T>; SHARDS]);

/// Each lock has a cache line of its own.
#[repr(align(64))]
struct Shard<T>(RwLock<Answers<T>>);

type Answers<T> = Map<Box<[u8]>, (T, Owner)>;

impl<T, const SHARDS: usize> Default for Memo<T, SHARDS> {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Shard(RwLock::default())))
    }
}

impl<T: Clone, const SHARDS: usize> Memo<T, SHARDS> {
    #[inline]
    fn shard(&self, name: &[u8]) -> &RwLock<Answers<T>> {
        &self.0[name.iter().map(|&byte| usize::from(byte)).sum::<usize>() % SHARDS].0
    }

    #[inline]
    pub fn peek(&self, name: &[u8]) -> Option<T> {
        let (answer, lender) = self.shard(name).read().ok()?.get(name).cloned()?;
        probes::borrow_from(lender);
        Some(answer)
    }

    pub fn clear(&mut self) {
        self.0.iter_mut().flat_map(|shard| shard.0.get_mut()).for_each(Map::clear);
    }

    pub fn put(&self, name: &[u8], answer: T) {
        if let Ok(mut known) = self.shard(name).write() {
            known.insert(name.into(), (answer, probes::owner()));
        }
    }

    #[inline]
    pub fn get(&self, name: &[u8], work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        if let Some(known) = self.peek(name) {
            return Ok(known);
        }
        let answer = work()?;
        self.put(name, answer.clone());
        Ok(answer)
    }
}
