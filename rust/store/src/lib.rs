//! The cache of Edgewise.
//!
//! ```text
//! walk -> digests -> key -> receipt -> blobs    shared between roots, addressed by content
//!                                   -> ledger   this root's latest receipt of each node
//! ```
//!
//! A [`Session`] serves one run: it answers the scheduler's lookups, clears and gathers the outputs of
//! attempts, and commits those that end as succeeded. docs/formats.md describes what is on disk.

pub mod blobs;
mod bytecode;
pub mod changes;
mod codec;
pub mod digests;
pub mod events;
mod journal;
pub mod key;
pub mod ledger;
pub mod outputs;
pub mod receipt;
pub mod session;
mod spread;
pub mod system;
mod walk;

pub use blobs::Store;
pub use session::Session;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic elsewhere is reported there, and must not cause a second one here.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A path or a name, for a message.
fn shown(name: &[u8]) -> String {
    edgewise_core::findings::quote(&String::from_utf8_lossy(name))
}
