//! How a service counts for the nodes that need it.
//!
//! They are looked up before it starts, so its key stands for its result. What it was seen to read is only known
//! afterwards. So when one of them ends, all that the service has read until then goes into that node's own reads.

use std::io;

use edgewise_core::NodeId;
use edgewise_core::findings::quote;
use edgewise_core::paths::Inputs;
use edgewise_core::paths::bytes::{ancestors, name};
use edgewise_core::schema::Field;
use edgewise_core::table::{Map, Set};
use edgewise_process::trace::{Entry, Gap, Names, Snapshot, Uses};
use edgewise_process::{Control, Trace};

use super::begin::Attempt;
use super::{NodeResult, Run};
use crate::budget::IoBudget;
use crate::key::Scan;
use crate::locked;
use crate::reads::{self, ReadSet, Recorder};
use crate::receipt::FlawKind;
use crate::system::{bytes, os_path};
use crate::walk;

/// Whether nothing that was there before is left in it.
fn is_made(entry: &Entry) -> bool {
    entry.uses.has_changes() && (entry.before.is_none() || entry.uses.contains(Uses::REPLACED))
}

/// The paths that a node and its services wrote, by folder. Neither side takes the other's for an outside change.
struct Written<'t>(Map<&'t [u8], Set<&'t [u8]>>);

impl<'t> Written<'t> {
    fn new(changes: impl Iterator<Item = &'t Entry>) -> Self {
        let mut by_folder: Map<&[u8], Set<&[u8]>> = Map::default();
        for entry in changes {
            let folder = ancestors(&entry.path).next_back().unwrap_or_default();
            by_folder.entry(folder).or_default().insert(name(&entry.path));
        }
        Self(by_folder)
    }

    /// The entry, as if it had listed its folder after those writes.
    fn caught_up(&self, entry: Entry) -> Entry {
        let (Some(names), Some(written)) = (&entry.names, self.0.get(&entry.path[..])) else { return entry };
        let others = names.iter().filter(|name| !written.contains(name));
        let is_present = |name: &&[u8]| os_path(&walk::join(&entry.path, name)).symlink_metadata().is_ok();
        let names = Names::new(others.chain(written.iter().copied().filter(is_present)).collect());
        Entry { names: Some(names), ..entry }
    }
}

impl Run {
    /// For a service that its parents let run.
    pub(super) fn offer_service(&self, node: NodeId) {
        self.progress(node).is_offered = true;
        if self.is_upstream[node as usize] {
            let definition = self.nodes().definition(node);
            let is_declared =
                definition.has(Field::Inputs) && (definition.has(Field::Member) || !Inputs::new(definition).is_auto());
            let result =
                if is_declared || self.observes(node) { self.key_as_result(node) } else { NodeResult::Unknown };
            let ancestors = self.ancestors_digest(node);
            let mut progress = self.progress(node);
            progress.result = result;
            progress.ancestors = ancestors;
        }
    }

    /// For a service that is about to start.
    pub fn follow_service(&self, node: NodeId, control: Control) {
        locked(&self.services).insert(node, control);
    }

    /// As [`Run::reads_of`], with what the services above the node have read.
    pub(super) fn reads_with_services(
        &self,
        node: NodeId,
        attempt: &Attempt,
        trace: Option<&Trace>,
        scan: &Scan,
        budget: &IoBudget,
    ) -> io::Result<ReadSet> {
        let mut services = locked(&self.services).clone();
        if services.is_empty() || !self.nodes().definition(node).is_cached() {
            return self.reads_of(node, attempt, trace, scan, budget);
        }
        let inspector = self.inspector(scan, node, budget);
        services.retain(|&service, _| inspector.has_ancestor(service));
        let snapshots: Vec<Snapshot> = services.values().filter_map(Control::snapshot).collect();
        let own_changes: Vec<Entry> = trace.iter().flat_map(|trace| trace.entries.with(Uses::CHANGES)).collect();
        let their_changes: Vec<Entry> = snapshots.iter().flat_map(|it| it.trace.entries.with(Uses::CHANGES)).collect();
        let written = Written::new(own_changes.iter().chain(&their_changes));

        // What a service has made, such as its socket, is gone or outdated by the next lookup.
        let made: Set<&[u8]> = their_changes.iter().filter(|entry| is_made(entry)).map(|it| &it.path[..]).collect();
        let is_open_gap = |gap: &&Gap| match gap {
            Gap::Socket(address) => {
                !made.contains(bytes(address)) && !snapshots.iter().any(|snapshot| snapshot.sockets.contains(address))
            }
            _ => true,
        };
        let own = trace.map(|trace| {
            let entries = trace.entries.iter().filter(|it| it.uses.has_changes() || !made.contains(&it.path[..]));
            let all_gaps =
                [trace].into_iter().chain(snapshots.iter().map(|snapshot| &snapshot.trace)).flat_map(|it| &it.gaps);
            Trace {
                entries: entries.map(|entry| written.caught_up(entry)).collect(),
                gaps: all_gaps.filter(is_open_gap).cloned().collect(),
                set_id_program: None,
                ..*trace
            }
        });
        let mut reads = self.reads_of(node, attempt, own.as_ref(), scan, budget)?;
        if own.is_none() {
            let made: Set<&[u8]> = made.iter().filter_map(|path| self.host.places().in_root(path)).collect();
            let named = std::mem::take(&mut reads.reads);
            reads::reads(&named).filter(|read| !made.contains(read.path)).for_each(|read| read.write(&mut reads.reads));
        }

        // The files that a service changes are its state, which no result can be held to.
        let changed: Set<&[u8]> = own_changes.iter().chain(&their_changes).map(|entry| &entry.path[..]).collect();
        let their_entries = snapshots.iter().flat_map(|snapshot| snapshot.trace.entries.iter());
        let read_only = their_entries.filter(|entry| !changed.contains(&entry.path[..]));
        let theirs = Trace { entries: read_only.map(|entry| written.caught_up(entry)).collect(), ..Trace::default() };
        let theirs = Recorder::record(&inspector, &theirs, &attempt.key.description)?;
        reads.reads.extend(theirs.reads);
        reads.chunks.extend(theirs.chunks);
        reads.flaw = reads.flaw.or(theirs.flaw);
        if snapshots.len() < services.keys().filter(|&&service| self.observes(service)).count() {
            reads.flaw = Some(FlawKind::InputChanged.about("a service that it needs went unobserved".into()));
        }
        for &service in services.keys() {
            let offered = self.progress(service).result;
            if offered != NodeResult::Unknown && offered != self.key_as_result(service) {
                let change = format!("the inputs of the service {} changed", quote(self.nodes().id(service)));
                reads.flaw = Some(FlawKind::InputChanged.about(change));
            }
        }
        Ok(reads)
    }
}
