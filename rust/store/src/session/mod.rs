//! The cache's part in one run.
//!
//! The driver shows the session every event ([`Session::observe`]) before it acts on what follows
//! from it. So a node's share is known before its children are looked up, a skipped node's outputs
//! are gone before they start, and only what the scheduler accepts as a success is committed.

mod attempt;
mod forecast;
mod lookup;
mod round;

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use edgewise_core::definition::Definition;
use edgewise_core::hash::Digest;
use edgewise_core::scheduler::{Event, EventKind, State};
use edgewise_core::schema::Field;
use edgewise_core::table::{Map, Set};
use edgewise_core::template::{self, Piece, Subject};
use edgewise_core::{NodeId, Nodes, Plan, jcs, parallel};
use edgewise_process::Secrets;

pub use attempt::Ending;
pub use forecast::{Expected, Forecast};
pub use lookup::Answer;
pub use round::Round;

use self::attempt::Work;
use crate::blobs::{self, Store};
use crate::changes::{self, Change, Params};
use crate::digests::{Digests, Patience};
use crate::key::{self, Ask, Description, Elsewhere, FindImports, Host, Scan, Setting, Topic};
use crate::ledger::Ledger;
use crate::outputs::{Keeper, Owned, Tree};
use crate::receipt::Receipt;
use crate::system::{Root, bytes};
use crate::{locked, shown};

pub struct Setup {
    pub root: PathBuf,
    pub store: PathBuf,
    /// The bytes that the store is held to.
    pub store_size: u64,
    /// The run's id. Without one, nothing is written.
    pub run: Option<String>,
    pub variables: Map<Vec<u8>, Vec<u8>>,
    pub secrets: Secrets,
    pub params: Params,
    /// Whether the nodes that were asked for run in any case.
    pub forces: bool,
    pub find_imports: FindImports,
    /// If nodes may run on other machines.
    pub ask: Option<Ask>,
}

/// The flaw in the receipt of a node that is not cached.
const UNCACHED: &str = "was not cached";

/// What a node adds to the keys of its children.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Share {
    /// Nothing says what it did, so they always run.
    #[default]
    None,
    /// In a forecast: it has to run first.
    Pending,
    Known(Digest),
}

#[derive(Default)]
struct Slot {
    share: Share,
    is_unsuccessful: bool,
    /// The digest of the receipt that stands for it in this run.
    receipt: Option<Digest>,
    more: Option<Box<More>>,
}

/// What a node that is up to date seldom needs.
#[derive(Default)]
struct More {
    /// A receipt that is newer than the ledger was at the start.
    latest: Option<Vec<u8>>,
    /// As JSON.
    value: Option<Vec<u8>>,
    has_opaque_value: bool,
    work: Option<Work>,
}

impl Slot {
    fn more(&mut self) -> &mut More {
        self.more.get_or_insert_default()
    }
}

/// What the run's record has not been given yet.
#[derive(Default)]
pub struct Notes {
    /// Rows of a node's number, in four bytes, and its receipt's digest.
    pub receipts: Vec<u8>,
    /// Lines of JSON: a node, and why it ran.
    pub reasons: Vec<u8>,
    /// What the user should be told.
    pub notices: Vec<(NodeId, String)>,
}

pub struct Session {
    plan: Arc<Plan>,
    pub host: Host,
    ask: Option<Ask>,
    pub store: Store,
    store_size: u64,
    ledger: Ledger,
    state: PathBuf,
    aside: PathBuf,
    run: Option<String>,
    params: Params,
    slots: Vec<Mutex<Slot>>,
    /// By node: some selected node with a key lies downstream.
    is_upstream: Vec<bool>,
    /// By node. Empty if none is.
    is_forced: Vec<bool>,
    notes: Mutex<Notes>,
    /// Counts the changes that lookups make to the root, after which a scan is out of date.
    epoch: AtomicU32,
    staged: AtomicU64,
    /// The contents in which secrets have been looked for.
    searched: Mutex<Set<Digest>>,
}

/// Whether Edgewise looks at what it reads.
fn is_described(definition: Definition) -> bool {
    definition.has(Field::Inputs) || definition.is_cached()
}

/// Whether its description covers all that it depends on: it is cached, or has the installer form.
fn has_key(definition: Definition) -> bool {
    let is_local = || definition.json(Field::Call).is_some_and(|name| name.contains('<'));
    is_described(definition) && !is_local() && !definition.has(Field::Effect) && !definition.has(Field::Interactive)
}

/// The targets, and the nodes that those which are barriers stand for.
fn forced(plan: &Plan) -> Vec<bool> {
    let (nodes, mut left) = (plan.nodes(), plan.selection.targets.clone());
    let mut is_forced = vec![false; nodes.len()];
    while let Some(node) = left.pop() {
        if !std::mem::replace(&mut is_forced[node as usize], true) && nodes.definition(node).is_barrier() {
            left.extend(nodes.correctness_parents(node));
        }
    }
    is_forced
}

/// The nodes whose values a definition refers to, sorted.
pub fn referred(nodes: &Nodes, definition: Definition) -> Vec<NodeId> {
    let mut found = Vec::new();
    let has_templates =
        |field: &(Field, &[u8])| matches!(field.0, Field::Run | Field::Env | Field::With) && field.1.contains(&b'$');
    for tree in definition.fields().filter(has_templates).filter_map(|field| definition.tree(field.0)) {
        let mut values = vec![tree.root()];
        while let Some(value) = values.pop() {
            match value.kind() {
                edgewise_core::source::Kind::List => values.extend(value.items()),
                edgewise_core::source::Kind::Map => values.extend(value.entries().map(|entry| entry.1)),
                _ => found.extend(template::pieces(value.text()).filter_map(|piece| match piece {
                    Ok(Piece::Reference(template::Reference { subject: Subject::Node(id), .. })) => nodes.find(&id),
                    _ => None,
                })),
            }
        }
    }
    found.sort_unstable();
    found.dedup();
    found
}

/// A parent that keeps a description from being a key.
#[derive(Clone, Copy, Debug)]
struct Gap {
    node: NodeId,
    is_pending: bool,
}

impl Session {
    pub fn open(plan: Arc<Plan>, setup: Setup) -> io::Result<Self> {
        let (nodes, state) = (plan.nodes(), setup.root.join(".edgewise"));
        blobs::check_format(&state, setup.run.is_some())?;
        let store = Store::open(setup.store)?;
        let others = || {
            let keyed = plan
                .ranking
                .iter()
                .filter(|&&node| !nodes.needs.row(node).is_empty() && has_key(nodes.definition(node)));
            let is_upstream = nodes.needs.reachable(keyed.flat_map(|&node| nodes.correctness_parents(node)));
            (Digests::open(state.join("digests")), is_upstream, nodes.all().map(|_| Mutex::default()).collect())
        };
        let (ledger, (digests, is_upstream, slots)) =
            parallel::join(nodes.len(), || Ledger::open(state.join("ledger"), nodes), others);
        let host = Host {
            store: store.folder.strip_prefix(&setup.root).map_or(Vec::new(), |path| bytes(path).into()),
            root: Root::open(setup.root)?,
            digests: digests?,
            variables: setup.variables,
            find_imports: setup.find_imports,
            secrets: setup.secrets,
            binaries: Mutex::default(),
            shims: Default::default(),
        };
        let session = Self {
            is_forced: if setup.forces { forced(&plan) } else { Vec::new() },
            ledger: ledger?,
            aside: state.join("aside").join(setup.run.as_deref().unwrap_or("")),
            plan,
            host,
            ask: setup.ask,
            store,
            store_size: setup.store_size,
            state,
            run: setup.run,
            params: setup.params,
            slots,
            is_upstream,
            notes: Mutex::default(),
            epoch: AtomicU32::new(0),
            staged: AtomicU64::new(0),
            searched: Mutex::default(),
        };
        // A store that can only be read still gives hits. Whatever can't be put there is told of then.
        if session.run.is_some() {
            let _ = session.store.join(&session.state.join("ledger"));
        }
        Ok(session)
    }

    pub fn nodes(&self) -> &Nodes {
        self.plan.nodes()
    }

    fn slot(&self, node: NodeId) -> MutexGuard<'_, Slot> {
        locked(&self.slots[node as usize])
    }

    /// A scan is good for as long as this stays the same, and no attempt is reported.
    pub fn epoch(&self) -> u32 {
        self.epoch.load(Relaxed)
    }

    /// The bytes of the node's latest receipt in this root.
    pub fn latest(&self, node: NodeId) -> Option<Vec<u8>> {
        let newer = self.slot(node).more.as_ref().and_then(|more| more.latest.clone());
        newer.or_else(|| Some(self.ledger.entry(node)?.receipt.into()))
    }

    /// The value of a node that was looked up or has run, as JSON.
    pub fn value(&self, node: NodeId) -> Option<Vec<u8>> {
        self.slot(node).more.as_ref()?.value.clone()
    }

    /// The nodes that have a [`Session::value`].
    pub fn valued(&self) -> Vec<NodeId> {
        self.nodes()
            .all()
            .filter(|&node| self.slot(node).more.as_ref().is_some_and(|more| more.value.is_some()))
            .collect()
    }

    /// Adds what is a node's own, to which [`Session::describe_parents`] adds the rest.
    #[inline]
    fn describe_own(&self, scan: &Scan, node: NodeId, patience: &Patience, out: &mut Description) -> io::Result<()> {
        let (nodes, definition) = (self.nodes(), self.nodes().definition(node));
        out.bytes.reserve(512);
        out.add(Topic::Id, b"", nodes.ids.bytes(node));
        if let Some((_, arguments)) = self.plan.arguments.as_ref().filter(|arguments| arguments.0 == node) {
            let mut json = Vec::new();
            jcs::sequence(b"[]", arguments, &mut json, |argument, out| jcs::string(argument, out));
            out.add(Topic::Arguments, b"", &self.host.without_secrets(&json));
        }
        // An input may be the output of a node that did not succeed, or has yet to.
        let is_lacking = |parent| {
            let slot = self.slot(parent);
            slot.is_unsuccessful || self.run.is_none() && !matches!(slot.share, Share::Known(_))
        };
        let may_lack = definition.is_barrier()
            || (self.run.is_none() || definition.has(Field::Trigger))
                && nodes.correctness_parents(node).any(is_lacking);
        let there = self.ask.as_ref().map(|ask| Elsewhere { ask, node });
        scan.describe(
            definition,
            there,
            Setting { has_parents: !nodes.needs.row(node).is_empty(), may_lack },
            patience,
            out,
        )
    }

    #[inline]
    fn describe_parents(&self, node: NodeId, out: &mut Description) -> Option<Gap> {
        let (nodes, mut gap) = (self.nodes(), None::<Gap>);
        if nodes.needs.row(node).is_empty() {
            return None;
        }
        let mut note = |node, is_pending: bool| {
            gap = gap.filter(|known| is_pending || !known.is_pending).or(Some(Gap { node, is_pending }));
        };
        for (parent, terms) in nodes.edges(node).filter(|edge| edge.1.is_correctness()) {
            let id = nodes.ids.bytes(parent);
            match self.slot(parent).share {
                Share::Known(share) if terms.is_conditional() => {
                    let choices: Vec<&str> = terms.conditions().flat_map(|when| &when.0).map(String::as_str).collect();
                    out.add(Topic::Parent, id, &[&share, choices.join("\0").as_bytes()].concat())
                }
                Share::Known(share) => out.add(Topic::Parent, id, &share),
                share => {
                    out.add(Topic::Parent, id, b"");
                    note(parent, share == Share::Pending);
                }
            }
        }
        for other in referred(nodes, nodes.definition(node)) {
            let slot = self.slot(other);
            let more = slot.more.as_ref().filter(|_| !slot.is_unsuccessful);
            let digest = more.and_then(|more| more.value.as_ref()).map(|value| Digest::from(blake3::hash(value)));
            out.add(Topic::Value, nodes.ids.bytes(other), digest.as_ref().map_or(&[], |digest| digest));
            if slot.share == Share::Pending || more.is_some_and(|more| more.has_opaque_value) {
                note(other, slot.share == Share::Pending);
            }
        }
        gap
    }

    fn describe(
        &self,
        scan: &Scan,
        node: NodeId,
        patience: &Patience,
        out: &mut Description,
    ) -> io::Result<Option<Gap>> {
        self.describe_own(scan, node, patience, out)?;
        Ok(self.describe_parents(node, out))
    }

    /// The share of a node that has neither outputs nor a value.
    fn share_by_key(&self, scan: &Scan, node: NodeId) -> Share {
        let mut description = Description::default();
        match self.describe(scan, node, &Patience::endless(), &mut description) {
            Ok(None) => Share::Known(key::key(&description.bytes)),
            Ok(Some(Gap { is_pending: true, .. })) => Share::Pending,
            _ => Share::None,
        }
    }

    /// For a node that runs in any case: what has changed, and so may make its children run.
    fn changes_since_last(&self, node: NodeId, description: &[u8]) -> Vec<Change> {
        let last = self.ledger.entry(node).and_then(|entry| Receipt::read(entry.receipt));
        last.map_or(Vec::new(), |last| changes::between(&last, description, &self.params))
    }

    fn tree<'a>(&'a self, patience: &'a Patience) -> Tree<'a> {
        Tree { root: &self.host.root, digests: &self.host.digests, patience }
    }

    fn run_folder(&self, kind: &str) -> PathBuf {
        self.state.join(kind).join(self.run.as_deref().unwrap_or(""))
    }

    /// Has `work` change a node's files, and tells of those that it moved aside. `attempt` is the one that wrote them.
    fn keep<T>(&self, node: NodeId, attempt: u32, patience: &Patience, work: impl FnOnce(&mut Keeper) -> T) -> T {
        let last = self.latest(node);
        let once_made = || {
            let receipts = self.ledger.history(self.nodes().ids.get(node)).filter_map(Receipt::read);
            let owned = receipts.filter(|receipt| receipt.flaw != UNCACHED);
            owned.flat_map(|receipt| receipt.outputs.chain(receipt.reports)).map(|file| file.path.to_vec()).collect()
        };
        let mut keeper = Keeper {
            tree: self.tree(patience),
            store: &self.store,
            secrets: &self.host.secrets,
            // What lay in the outputs of a node that was not cached may be anyone's.
            last: last.as_deref().and_then(Receipt::read).filter(|last| last.flaw != UNCACHED),
            once_made: &once_made,
            aside: &self.aside,
            retired: self.run_folder("runs").join(format!("outputs/{node}.{attempt}")),
            moved: Vec::new(),
        };
        let result = work(&mut keeper);
        if let Some(first) = keeper.moved.last() {
            let others = match keeper.moved.len() - 1 {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            let place = self.aside.strip_prefix(&self.host.root.path).unwrap_or(&self.aside).display();
            self.tell(
                node,
                format!(
                    "moved {}{others} aside, to {place}, since no finished attempt of this node wrote that",
                    shown(first)
                ),
            );
        }
        result
    }

    fn tell(&self, node: NodeId, notice: String) {
        locked(&self.notes).notices.push((node, notice));
    }

    fn note_reasons(&self, node: NodeId, changes: &[Change]) {
        let out = &mut locked(&self.notes).reasons;
        out.extend(format!("[{node},").as_bytes());
        jcs::sequence(b"[]", changes, out, |change, out| {
            jcs::sequence(b"[]", [change.kind, &change.name, &change.text], out, jcs::string)
        });
        out.extend(b"]\n");
    }

    /// Takes in the events that are new, in order.
    pub fn observe(&self, scan: &Scan, events: &[Event]) {
        let mut receipts = Vec::new();
        for &Event { node, kind, attempt, .. } in events {
            match kind {
                EventKind::Ended(State::Cached) => {}
                EventKind::Ended(state) => self.conclude(scan, node, attempt, state),
                EventKind::Retrying => {
                    self.discard(node, attempt, "failed");
                    continue;
                }
                _ => continue,
            }
            if let Some(digest) = self.slot(node).receipt {
                receipts.extend(node.to_le_bytes());
                receipts.extend(digest);
            }
        }
        locked(&self.notes).receipts.append(&mut receipts);
    }

    fn conclude(&self, scan: &Scan, node: NodeId, attempt: u32, state: State) {
        let definition = self.nodes().definition(node);
        if state == State::Succeeded {
            if !definition.is_barrier() {
                return self.commit(node);
            }
            if self.is_upstream[node as usize] {
                let share = self.share_by_key(scan, node);
                let is_lacking = self.nodes().correctness_parents(node).any(|parent| self.slot(parent).is_unsuccessful);
                *self.slot(node) = Slot { share, is_unsuccessful: is_lacking, ..Slot::default() };
            }
            return;
        }
        let mut slot = self.slot(node);
        // To a trigger, all that is no success is either a skip or a failure.
        let outcome: &[u8] = if state == State::Skipped { b"skipped" } else { b"failed" };
        (slot.share, slot.is_unsuccessful) = (Share::Known(blake3::hash(outcome).into()), true);
        if attempt == 0 {
            slot.receipt = None;
        }
        drop(slot);
        self.discard(node, attempt, if state == State::Failed { "failed" } else { "was cancelled" });
        if state == State::Skipped && definition.is_cached() {
            let cleared = Owned::find(&self.host.root, definition).and_then(|owned| match &scan.overlay {
                _ if owned.iter().all(|owned| owned.found.is_empty()) => Ok(()),
                Some(overlay) => {
                    owned.iter().for_each(|owned| overlay.replace(&owned.found, [].into_iter()));
                    Ok(())
                }
                None => {
                    self.epoch.fetch_add(1, Relaxed);
                    self.keep(node, 0, &Patience::endless(), |keeper| keeper.clear(&owned))
                }
            });
            cleared.unwrap_or_else(|error| {
                self.tell(node, format!("it was skipped, and its outputs can't be removed: {error}"))
            });
        }
    }

    pub fn take_notes(&self) -> Notes {
        std::mem::take(&mut locked(&self.notes))
    }

    /// Writes what has been committed. The store goes first, since the ledger refers to it.
    pub fn flush(&self) -> io::Result<()> {
        self.store.flush().and(self.ledger.flush()).and(self.host.digests.flush())
    }

    pub fn close(&self) -> io::Result<()> {
        let has_seen_all = self.plan.ranking.len() == self.nodes().len()
            && !self.nodes().all().any(|node| self.slot(node).is_unsuccessful);
        self.flush()?;
        self.ledger.close()?;
        self.host.digests.close(&self.host.root, has_seen_all)?;
        self.store.bound(self.store_size, &self.state.join("ledger"))
    }
}
