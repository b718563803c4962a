//! `--restore needed`: a hit whose files nobody has asked for leaves them where they are stored.
//!
//! Later lookups see those files through an overlay, as a forecast's do. A node that misses first has the files of
//! its ancestors restored, and is then looked up again. If they are lost by then, its attempt begins by remaking them.

use std::io;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use edgewise_core::hash::Digest;
use edgewise_core::schema::Field;
use edgewise_core::table::{Map, Set};
use edgewise_core::{NodeId, Plan};

use super::describe::NodeKey;
use super::lookup::Lookup;
use super::{Run, forced_nodes};
use crate::budget::{IoBudget, is_over_budget};
use crate::key::{Overlay, Scan};
use crate::receipt::{FlawKind, Receipt};
use crate::remote::{self, Fetch, Section};
use crate::system::Kind;
use crate::{ledger, locked};

pub(super) struct Deferrals {
    /// By node.
    is_allowed: Vec<bool>,
    pub overlay: Overlay,
    /// Counts the results that have been restored late.
    restored: AtomicU32,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    results: Map<NodeId, Deferred>,
    /// The nodes that have their files in place, as all their ancestors do.
    complete: Set<NodeId>,
}

struct Deferred {
    receipt: Vec<u8>,
    /// Nothing if its files are in the store.
    entry: Option<Arc<remote::Entry>>,
    is_lost: bool,
}

impl Deferrals {
    pub fn new(plan: &Plan) -> Self {
        let nodes = plan.nodes();
        let selected = || plan.ranking.iter().copied();
        let always_runs = |&node: &NodeId| !nodes.definition(node).is_cached() && !nodes.definition(node).is_barrier();
        let is_read =
            nodes.needs.reachable(selected().filter(always_runs).flat_map(|it| nodes.correctness_parents(it)));
        let is_target = forced_nodes(plan);
        let is_served = nodes.dependents().reachable(selected().filter(|&node| plan.policies.of(node).is_service));
        let is_allowed = |node: NodeId| {
            let policy = plan.policies.of(node);
            // It may have to be remade without the scheduler, which alone hands out these.
            let needs_scheduler = !policy.demands.is_empty() || policy.cost > 0 || is_served[node as usize];
            !is_target[node as usize] && !is_read[node as usize] && !needs_scheduler
        };
        Self {
            is_allowed: nodes.all().map(is_allowed).collect(),
            overlay: Overlay::default(),
            restored: AtomicU32::new(0),
            state: Mutex::default(),
        }
    }
}

impl Run {
    pub(super) fn may_defer(&self, node: NodeId) -> bool {
        self.deferrals.as_ref().is_some_and(|deferrals| deferrals.is_allowed[node as usize])
    }

    /// A number that changes whenever files have come that lookups saw only in the overlay.
    pub(super) fn late_restores(&self) -> u32 {
        self.deferrals.as_ref().map_or(0, |deferrals| deferrals.restored.load(SeqCst))
    }

    /// The correctness ancestors that are not complete, each after its parents.
    fn open_ancestors(&self, node: NodeId, state: &State) -> Vec<NodeId> {
        let mut found = Vec::new();
        let mut seen = Set::default();
        let mut pending: Vec<_> = self.nodes().correctness_parents(node).map(|parent| (parent, false)).collect();
        while let Some((node, has_parents_found)) = pending.pop() {
            if has_parents_found {
                found.push(node);
            } else if !state.complete.contains(&node) && seen.insert(node) {
                pending.push((node, true));
                pending.extend(self.nodes().correctness_parents(node).map(|parent| (parent, false)));
            }
        }
        found
    }

    /// Puts the files in place that an attempt of the node may read, as far as they can still be had.
    pub(super) fn restore_ancestors(&self, scan: &Scan, node: NodeId, budget: &IoBudget) -> io::Result<Fetch<()>> {
        let Some(deferrals) = &self.deferrals else { return Ok(Fetch::Done(())) };
        let state = &mut *locked(&deferrals.state);
        let ancestors = self.open_ancestors(node, state);
        let mut tickets = Vec::new();
        for &ancestor in &ancestors {
            let Some(deferred) = state.results.get_mut(&ancestor).filter(|it| !it.is_lost) else { continue };
            let Some(receipt) = Receipt::read(&deferred.receipt) else { continue };
            if let (Some(remote), Some(entry)) = (self.remote(), &deferred.entry)
                && let Fetch::Pending(more) = remote.fetch(entry, &receipt, Section::Files)
            {
                tickets.extend(more);
                continue;
            }
            let definition = self.nodes().definition(ancestor);
            let lookup = Lookup { run: self, scan, budget, node: ancestor, definition, key: NodeKey::default() };
            match lookup.adopt_fetched(&deferred.receipt, &receipt) {
                Ok(()) => self.end_deferral(ancestor, deferrals, state),
                Err(error) if is_over_budget(&error) => return Err(error),
                Err(error) => {
                    budget.check()?;
                    self.notebook.tell(ancestor, &format!("it runs after all, since {error}"));
                    deferred.is_lost = true;
                }
            }
        }
        if !tickets.is_empty() {
            return Ok(Fetch::Pending(tickets));
        }
        if !ancestors.iter().any(|ancestor| state.results.contains_key(ancestor)) {
            state.complete.extend(ancestors);
        }
        Ok(Fetch::Done(()))
    }

    /// The node's files are now in place.
    fn end_deferral(&self, node: NodeId, deferrals: &Deferrals, state: &mut State) {
        let deferred = state.results.remove(&node);
        if let Some(receipt) = deferred.as_ref().and_then(|deferred| Receipt::read(&deferred.receipt)) {
            deferrals.overlay.forget(receipt.files());
        }
        let receipt: Option<Digest> = self.progress(node).receipt;
        self.notebook.add_receipts(&Vec::from_iter(receipt.map(|digest| (node, digest))));
        self.epoch.fetch_add(1, SeqCst);
        deferrals.restored.fetch_add(1, SeqCst);
    }

    /// The ancestors that counted as hits, and whose files could then not be had. Parents come first.
    ///
    /// Before an attempt of the node, the caller must make one of each, and call [`Run::settle_remade`].
    pub fn lost_ancestors(&self, node: NodeId) -> Vec<NodeId> {
        let Some(deferrals) = &self.deferrals else { return Vec::new() };
        let state = locked(&deferrals.state);
        let mut ancestors = self.open_ancestors(node, &state);
        ancestors.retain(|ancestor| state.results.contains_key(ancestor));
        ancestors
    }

    /// Commits or discards the attempt of a lost ancestor.
    pub fn settle_remade(&self, node: NodeId, has_succeeded: bool) {
        let Some(deferrals) = &self.deferrals else { return };
        if has_succeeded {
            self.commit(node);
            self.end_deferral(node, deferrals, &mut locked(&deferrals.state));
        } else {
            self.discard(node, 1, FlawKind::Failed);
        }
    }
}

impl Lookup<'_> {
    /// Adopts a result without its files, if the run can do without those. Returns whether it has.
    pub(super) fn defer(&self, receipt: &Receipt, entry: Option<&Arc<remote::Entry>>) -> io::Result<bool> {
        let run = self.run;
        let Some(deferrals) = run.deferrals.as_ref().filter(|_| run.may_defer(self.node)) else { return Ok(false) };
        // The overlay can't show what a link leads to.
        if receipt.files().any(|file| file.kind == Kind::Link) {
            return Ok(false);
        }
        let owned = run.owned_files(self.node)?;
        if self.is_in_place(&owned, receipt)? {
            return Ok(false);
        }
        let has_files = owned.found().next().is_some();
        if has_files && (run.last_receipt(self.node).is_none() || self.definition.has(Field::Keep)) {
            return Ok(false);
        }
        // The record says that it has no copies, so that nobody takes them for lost.
        let without_files = Receipt { has_copies: false, ..receipt.clone() };
        let bytes = without_files.to_bytes();
        let stored: ledger::Entry = run.state.store_receipt(&bytes);
        self.check_copies(&stored.digest, &without_files)?;
        let value = receipt.value.map(|digest| run.stored_value(digest)).transpose()?;
        if has_files {
            owned.refuse_virtual_environment()?;
            run.clean(self.node, &owned, |cleaner| cleaner.clear())?;
            run.remove_notes(self.node)?;
        }
        deferrals.overlay.replace([].into_iter(), receipt.files());
        let deferred = Deferred { receipt: receipt.to_bytes(), entry: entry.cloned(), is_lost: false };
        locked(&deferrals.state).results.insert(self.node, deferred);
        self.run.take_result(self.node, stored, receipt, value, true);
        Ok(true)
    }
}
