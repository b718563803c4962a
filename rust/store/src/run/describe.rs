//! A node's whole description: its own parts, and those that come from other nodes.

use std::io;
use std::sync::Arc;

use edgewise_core::definition::Definition;
use edgewise_core::hash::Digest;
use edgewise_core::schema::{Field, Fields};
use edgewise_core::source::Kind;
use edgewise_core::template::{self, Piece};
use edgewise_core::{NodeId, Nodes, jcs};

use super::{NodeResult, Run};
use crate::budget::IoBudget;
use crate::key::changes::{self, Change};
use crate::key::{self, Description, LargeInput, RemoteHost, Scan, Subject, Topic};
use crate::members::{Digests, Members};
use crate::reads::Coverage;
use crate::reads::Producers;
use crate::receipt::Receipt;

/// A parent whose result can't be compared. Its children can't be cached either.
#[derive(Clone, Copy, Debug)]
pub(super) struct KeylessParent {
    pub node: NodeId,
    /// In a forecast: it only has to run first.
    pub is_pending: bool,
}

#[derive(Default)]
pub(super) struct NodeKey {
    pub description: Description,
    /// Where the parts about ancestors start. They come last.
    pub ancestors_start: usize,
    pub keyless_parent: Option<KeylessParent>,
}

impl NodeKey {
    /// The parts that count for a result. Observation in full shows which results of ancestors it used.
    #[inline]
    pub fn parts_for(&self, coverage: Coverage) -> &[u8] {
        let bytes = &self.description.bytes;
        if coverage == Coverage::Full { &bytes[..self.ancestors_start] } else { bytes }
    }

    /// A parent that has no key for good counts before one that is pending.
    fn note_keyless(&mut self, node: NodeId, result: NodeResult) {
        if self.keyless_parent.is_none_or(|known| known.is_pending && result != NodeResult::Pending) {
            self.keyless_parent = Some(KeylessParent { node, is_pending: result == NodeResult::Pending });
        }
    }
}

/// The nodes whose values a definition refers to, sorted.
pub fn referred(nodes: &Nodes, definition: Definition) -> Vec<NodeId> {
    let mut found = Vec::new();
    for (field, json) in definition.fields() {
        if !Fields::TEMPLATED.has(field) || !json.contains(&b'$') {
            continue;
        }
        let Some(tree) = definition.tree(field) else { continue };
        let mut pending = vec![tree.root()];
        while let Some(value) = pending.pop() {
            match value.kind() {
                Kind::List => pending.extend(value.items()),
                Kind::Map => pending.extend(value.entries().map(|entry| entry.1)),
                _ => {
                    for piece in template::pieces(value.text()) {
                        if let Ok(Piece::Reference(reference)) = piece {
                            found.extend(reference.subject.ids().iter().filter_map(|id| nodes.find(id)));
                        }
                    }
                }
            }
        }
    }
    found.sort_unstable();
    found.dedup();
    found
}

impl Run {
    pub(super) fn subject<'a>(&'a self, node: NodeId, budget: &'a IoBudget) -> Subject<'a> {
        let nodes = self.nodes();
        let definition = nodes.definition(node);
        let is_forecast = self.overlay.is_some();
        let may_not_have_written = |parent| {
            let parent = self.progress(parent);
            parent.is_unsuccessful || is_forecast && !matches!(parent.result, NodeResult::Known(_))
        };
        let may_start_anyway = is_forecast || definition.has(Field::Trigger);
        Subject {
            definition,
            remote: self.options.remote_hosts.as_deref().map(|hosts| RemoteHost { hosts, node }),
            has_parents: !nodes.needs.row(node).is_empty(),
            may_lack_inputs: definition.is_barrier()
                || definition.has(Field::Member)
                || may_start_anyway && nodes.correctness_parents(node).any(may_not_have_written),
            earlier_walks: &[],
            budget,
        }
    }

    pub(super) fn describe(&self, scan: &Scan, node: NodeId, budget: &IoBudget) -> io::Result<NodeKey> {
        self.describe_with(scan, node, budget, None, &[])
    }

    /// With `fresh`, what a task's member uses is looked at again, and not taken as the run last saw it.
    pub(super) fn describe_with(
        &self,
        scan: &Scan,
        node: NodeId,
        budget: &IoBudget,
        fresh: Option<&Digests>,
        earlier_walks: &[Arc<LargeInput>],
    ) -> io::Result<NodeKey> {
        let mut key = NodeKey::default();
        let description = &mut key.description;
        description.bytes.reserve(512);
        description.add(Topic::Id, b"", self.nodes().ids.bytes(node));
        if let Some((_, arguments)) =
            self.plan.arguments.as_ref().filter(|arguments| arguments.0.binary_search(&node).is_ok())
        {
            let mut json = Vec::new();
            jcs::sequence(b"[]", arguments, &mut json, |argument, out| jcs::string(argument, out));
            description.add(Topic::Arguments, b"", &self.host.without_secrets(&json));
        }
        let subject = Subject { earlier_walks, ..self.subject(node, budget) };
        scan.describe(subject, description)?;
        let is_task = subject.definition.has(Field::Member) && !subject.definition.is_barrier();
        let members = is_task.then(|| self.members.get_or_init(|| Members::new(self.nodes())));
        let task = members.and_then(|members| {
            members.task(scan, self.nodes(), node, self.producers.get_or_init(|| Producers::new(self.nodes())), budget)
        });
        let own_files = task.as_ref().map(|task| task.add_declared(description)).transpose()?;
        if subject.has_parents {
            self.add_parents(node, &mut key);
            self.add_values(node, &mut key);
        }
        key.ancestors_start = key.description.bytes.len();
        for parent in self.nodes().correctness_parents(node) {
            if let Some(ancestors) = &self.progress(parent).ancestors {
                key.description.add(Topic::Ancestors, self.nodes().ids.bytes(parent), ancestors);
            }
        }
        if let (Some(members), Some(task), Some(own_files)) = (members, task, own_files) {
            task.add_unobserved(&own_files, fresh.unwrap_or(&members.known), &mut key.description)?;
        }
        Ok(key)
    }

    fn add_parents(&self, node: NodeId, key: &mut NodeKey) {
        for (parent, terms) in self.nodes().edges(node).filter(|edge| edge.1.is_correctness()) {
            let id = self.nodes().ids.bytes(parent);
            let result = self.progress(parent).result;
            match result {
                NodeResult::Known(digest) if terms.is_conditional() => {
                    let choices: Vec<&str> = terms.conditions().flat_map(|when| &when.0).map(String::as_str).collect();
                    key.description.add(Topic::Parent, id, &[&digest, choices.join("\0").as_bytes()].concat());
                }
                NodeResult::Known(digest) => key.description.add(Topic::Parent, id, &digest),
                NodeResult::Unknown | NodeResult::Pending => {
                    key.description.add(Topic::Parent, id, b"");
                    key.note_keyless(parent, result);
                }
            }
        }
    }

    fn add_values(&self, node: NodeId, key: &mut NodeKey) {
        for other in referred(self.nodes(), self.nodes().definition(node)) {
            let progress = self.progress(other);
            let details = progress.details.as_ref().filter(|_| !progress.is_unsuccessful);
            let value = details.and_then(|details| details.value.as_ref());
            let digest: &[u8] = value.map_or(&[], |value| &value.digest);
            key.description.add(Topic::Value, self.nodes().ids.bytes(other), digest);
            if progress.result == NodeResult::Pending || details.is_some_and(|details| details.has_opaque_value) {
                key.note_keyless(other, progress.result);
            }
        }
    }

    /// One digest of the results of all the node's correctness ancestors that have one.
    pub(super) fn ancestors_digest(&self, node: NodeId) -> Option<Digest> {
        let mut digests = Vec::new();
        for parent in self.nodes().correctness_parents(node) {
            let parent = self.progress(parent);
            if let NodeResult::Known(digest) = parent.result {
                digests.push(digest);
            }
            digests.extend(parent.ancestors);
        }
        (!digests.is_empty()).then(|| blake3::hash(digests.as_flattened()).into())
    }

    /// The result of a barrier, or in a forecast of an installer: it has no outputs, so its key stands for it.
    pub(super) fn key_as_result(&self, node: NodeId) -> NodeResult {
        let Ok(key) = self.describe(&self.scan(), node, &self.budget(node)) else { return NodeResult::Unknown };
        // A barrier does nothing with what lies further up.
        let is_barrier = self.nodes().definition(node).is_barrier();
        let end = if is_barrier { key.ancestors_start } else { key.description.bytes.len() };
        match key.keyless_parent {
            None => NodeResult::Known(key::key(&key.description.bytes[..end])),
            Some(KeylessParent { is_pending: true, .. }) => NodeResult::Pending,
            Some(_) => NodeResult::Unknown,
        }
    }

    pub(super) fn changes_since(&self, last: &Receipt, key: &NodeKey) -> Vec<Change> {
        let bytes = key.parts_for(last.coverage).into();
        let now = Description { bytes, lists: key.description.lists.clone(), ..Description::default() };
        changes::since(last, &now, &self.options.params, self.store())
    }

    /// For a node that runs in any case: what has changed, and so may make its children run.
    pub(super) fn changes_since_last(&self, node: NodeId, key: &NodeKey) -> Vec<Change> {
        self.last_receipt(node).map_or(Vec::new(), |last| changes::shortened(self.changes_since(&last, key)))
    }
}
