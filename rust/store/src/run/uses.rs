//! The files that a run's nodes have used beyond their inputs, for a watcher.

use edgewise_core::NodeId;
use edgewise_process::trace::Uses;

use super::Run;
use crate::key::{self, Topic};
use crate::locked;
use crate::reads::{self, Access};
use crate::receipt::Receipt;
use crate::watch::Interests;

impl Run {
    pub fn add_uses(&self, interests: &mut Interests) {
        for &node in self.plan.ranking.iter().filter(|&&node| self.nodes().definition(node).is_cached()) {
            self.add_recorded_uses(node, interests);
        }
        // Its dependents would be checked against a service that still has the old files in its memory.
        for (&service, control) in locked(&self.services).iter() {
            let Some(snapshot) = control.snapshot() else { continue };
            for entry in snapshot.trace.entries.with(Uses::READ | Uses::EXECUTED) {
                if let Some(path) = self.host.places().in_root(&entry.path)
                    && !entry.uses.contains(Uses::WRITTEN)
                {
                    interests.add_use(service, path, false);
                }
            }
        }
    }

    fn add_recorded_uses(&self, node: NodeId, interests: &mut Interests) {
        let latest = self.latest(node);
        let Some(receipt) = latest.as_deref().and_then(Receipt::read) else { return };
        for part in key::parts(&self.expanded(receipt.description)).filter(|part| part.topic == Topic::Code) {
            interests.add_use(node, part.name, false);
        }
        for read in reads::reads(&self.expanded(receipt.reads)).filter(|read| !reads::is_shared(read.path, read.access))
        {
            match read.access {
                Access::Listed => interests.add_use(node, read.path, true),
                Access::Named
                | Access::Opened
                | Access::Executed
                | Access::Examined
                | Access::Absent
                | Access::Followed => interests.add_use(node, read.path, false),
                _ => {}
            }
        }
    }
}
