//! Spreads work on source files over the threads. Files differ much in size, so each takes a batch when it is free.

use std::sync::Mutex;

use edgewise_core::parallel;

const BATCH: usize = 32;

/// The items that one thread gets, each with its position.
pub(crate) type Share<'s, 'i, T> = &'s mut (dyn Iterator<Item = (usize, &'i mut T)> + Send);

/// Calls `work` once on each thread.
pub(crate) fn share_out<'i, T: Send>(items: &'i mut [T], work: impl Fn(Share<'_, 'i, T>) + Sync) {
    let threads = parallel::threads_for(items.len(), BATCH);
    let batches = Mutex::new((0..).step_by(BATCH).zip(items.chunks_mut(BATCH)));
    let next_batch = || batches.lock().expect("nothing panics with this lock").next();
    parallel::map(0..threads, |_| {
        work(&mut std::iter::from_fn(next_batch).flat_map(|(first, batch)| (first..).zip(batch)));
    });
}
