//! Limits on the file work that one call may do.

use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

/// What opening a file counts for, in bytes.
const OPENING: i64 = 16 << 10;

/// How much a caller is willing to read or write, and the flags by which it can be stopped.
pub struct IoBudget<'a> {
    bytes: AtomicI64,
    stops: [Option<&'a AtomicBool>; 2],
}

impl<'a> IoBudget<'a> {
    /// For work that nothing can stop.
    pub fn unlimited() -> Self {
        Self { bytes: AtomicI64::new(i64::MAX), stops: [None; 2] }
    }

    /// For one node of a run. Either flag stops the work.
    pub fn stoppable(run: &'a AtomicBool, node: &'a AtomicBool) -> Self {
        Self { stops: [Some(run), Some(node)], ..Self::unlimited() }
    }

    /// The same, but for only a few milliseconds of work.
    pub fn small(self) -> Self {
        Self { bytes: AtomicI64::new(8 << 20), ..self }
    }

    /// Fails with [`ErrorKind::WouldBlock`] if a file of this size is more than is left.
    pub fn spend(&self, size: u64) -> io::Result<()> {
        let cost = size.min(1 << 44) as i64 + OPENING;
        if self.bytes.fetch_sub(cost, Relaxed) < cost { Err(ErrorKind::WouldBlock.into()) } else { Ok(()) }
    }

    /// Fails if the work has been stopped.
    pub fn check(&self) -> io::Result<()> {
        if self.stops.iter().flatten().any(|is_stopped| is_stopped.load(Relaxed)) {
            return Err(io::Error::other("it was stopped"));
        }
        Ok(())
    }
}

/// Whether an error only says that the work needs a larger budget.
pub fn is_over_budget(error: &io::Error) -> bool {
    error.kind() == ErrorKind::WouldBlock
}
