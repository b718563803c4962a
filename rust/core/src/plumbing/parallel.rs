//! Fork-join helpers. Threads live for one call, so a process may fork between calls.

use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

static THREADS: AtomicUsize = AtomicUsize::new(1);

/// Sets how many threads large jobs use (one, until this is called). No result depends on it.
pub fn set_threads(count: usize) {
    THREADS.store(count.max(1), Ordering::Relaxed);
}

/// How many threads a job of `size` deserves, if each should get at least `grain` of it.
pub fn threads_for(size: usize, grain: usize) -> usize {
    (size / grain).clamp(1, THREADS.load(Ordering::Relaxed))
}

/// Cuts `0..size` into one range for each thread that the job deserves.
pub fn split(size: usize, grain: usize) -> Vec<Range<usize>> {
    let parts = threads_for(size, grain);
    (0..parts).map(|part| size * part / parts..size * (part + 1) / parts).collect()
}

/// Applies `work` to each job on a thread of its own, and keeps the jobs' order.
pub fn map<J: Send, R: Send>(jobs: impl IntoIterator<Item = J>, work: impl Fn(J) -> R + Sync) -> Vec<R> {
    let mut jobs = jobs.into_iter().peekable();
    let Some(first) = jobs.next() else { return Vec::new() };
    if jobs.peek().is_none() {
        return vec![work(first)];
    }
    thread::scope(|scope| {
        let work = &work;
        let others: Vec<_> = jobs.map(|job| scope.spawn(move || work(job))).collect();
        let mut results = vec![work(first)];
        results.extend(others.into_iter().map(|other| other.join().unwrap_or_else(|panic| resume_unwind(panic))));
        results
    })
}

/// Runs two jobs, side by side if `size` makes that pay.
pub fn join<A, B: Send>(size: usize, first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    if threads_for(size, NODE_GRAIN) == 1 {
        return (first(), second());
    }
    thread::scope(|scope| {
        let other = scope.spawn(second);
        (first(), other.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })
}

/// Cuts `buffer` into consecutive pieces of the given lengths.
pub fn carve<T>(mut buffer: &mut [T], lengths: impl IntoIterator<Item = usize>) -> Vec<&mut [T]> {
    lengths.into_iter().map(|length| buffer.split_off_mut(..length).expect("the pieces fit the buffer")).collect()
}

/// The fewest nodes that are worth starting a thread for.
pub const NODE_GRAIN: usize = 2048;
/// The fewest bytes that are worth starting a thread for.
pub const BYTE_GRAIN: usize = 1 << 19;
