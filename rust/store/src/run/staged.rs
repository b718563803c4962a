//! A run's use of what its attempts read in staging folders on other machines.

use std::io;

use edgewise_core::NodeId;

use super::Run;
use crate::key::RemoteHost;
use crate::reads::{self, Access, Coverage, Inspector, Read, ReadSet};
use crate::receipt::{FlawKind, Receipt};
use crate::system::Kind;

/// A path in the root, and how it was used.
pub type Use = (Vec<u8>, Access);

fn from_worker(message: &[u8]) -> io::Result<ReadSet> {
    ReadSet::from_worker(message).ok_or_else(|| io::Error::other("its worker's list of reads can't be read"))
}

/// The reads of an attempt that has ended on a worker. They have a flaw unless it found all as the root has it.
pub(super) fn checked_reads(inspector: &Inspector, message: &[u8]) -> io::Result<ReadSet> {
    let mut set = from_worker(message)?;
    if let Some((path, _)) = inspector.unlike_root(&set)?.first() {
        let path = if path.is_empty() { b"." } else { &path[..] };
        set.flaw = Some(FlawKind::NotStaged.about(inspector.scan.host.shown(path)));
    }
    inspector.ask_ahead(&set)?;
    inspector.add_entries(&mut set);
    Ok(set)
}

impl Run {
    /// Nothing if the node runs here.
    pub(super) fn remote_host(&self, node: NodeId) -> Option<RemoteHost<'_>> {
        let remote = RemoteHost { hosts: self.options.remote_hosts.as_deref()?, node };
        (!matches!(remote.platform(), Ok(None))).then_some(remote)
    }

    /// What the node's last attempt used in the root beyond its key, if that was observed in full.
    pub fn last_uses(&self, node: NodeId) -> Option<Vec<Use>> {
        let latest = self.latest(node)?;
        let last = Receipt::read(&latest).filter(|last| last.coverage == Coverage::Full)?;
        let recorded = self.expanded(last.reads);
        let was_there = |read: &Read| read.is_in_root() && read.state.is_some() && read.access != Access::Left;
        Some(reads::reads(&recorded).filter(was_there).map(|read| (read.path.to_vec(), read.access)).collect())
    }

    /// The paths that count when the node lists a folder, each with its kind.
    pub fn entries(&self, node: NodeId, folder: &[u8]) -> Vec<(Vec<u8>, Kind)> {
        self.inspector(&self.scan(), node, &self.budget(node)).entries(folder)
    }

    /// Keeps a worker's reads for [`Run::end`]. Returns those that found something else than the root has.
    pub fn take_staged_reads(&self, node: NodeId, message: Vec<u8>) -> io::Result<Vec<Use>> {
        let set = from_worker(&message)?;
        if let Some(attempt) = &mut self.progress(node).details().attempt {
            attempt.staged_reads = Some(message);
        }
        self.inspector(&self.scan(), node, &self.budget(node)).unlike_root(&set)
    }
}
