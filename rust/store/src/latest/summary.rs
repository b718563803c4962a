//! What a receipt says of an observed attempt as a whole.

use edgewise_core::hash::Digest;
use edgewise_core::paths::bytes::{ancestors, is_within};
use edgewise_core::paths::is_scratch;
use edgewise_core::schema::Fields;
use edgewise_core::{NodeId, Nodes};
use edgewise_process::trace::{self, Entry, Trace, Uses};

use crate::codec::put;
use crate::key::{self, Part, Topic};
use crate::reads::Inspector;
use crate::state::STATE_FOLDER;
use crate::system::Kind;

/// It is one part among the receipt's evidence.
pub(crate) struct Summary {
    /// Of the node's definition and its parents' ids. A node without a key has no other trace of them.
    definition: Digest,
    pub uses_network: bool,
    pub writes_elsewhere: bool,
}

fn definition_digest(nodes: &Nodes, node: NodeId) -> Digest {
    let mut content = Vec::new();
    for (field, json) in nodes.definition(node).fields().filter(|(field, _)| Fields::RESULT.has(*field)) {
        put(field.name().as_bytes(), &mut content);
        put(json, &mut content);
    }
    content.push(0);
    for parent in nodes.correctness_parents(node) {
        put(nodes.ids.bytes(parent), &mut content);
    }
    blake3::hash(&content).into()
}

/// Whether the attempt changed a file of which its outputs and its reads say nothing, other than a tool's cache.
fn is_unlisted_write(inspector: &Inspector, entry: &Entry) -> bool {
    let places = inspector.scan.host.places();
    let path = &entry.path[..];
    if places.is_in_store(path) {
        return false;
    }
    let relative = places.in_root(path);
    let is_own = |relative| {
        is_within(relative, STATE_FOLDER.as_bytes()) || inspector.producers().of(relative) == Some(inspector.node)
    };
    if relative.is_some_and(is_own) {
        return false;
    }
    let now = inspector.stat(path, false).map(|stat| stat.kind);
    let was_file = entry.before.is_some_and(|before| before.kind != trace::Kind::Folder);
    if !was_file && matches!(now, None | Some(Kind::Folder)) {
        return false;
    }
    let is_in_cache = is_scratch(relative.unwrap_or(path))
        || places.cache_around(path).is_some()
        || ancestors(path).any(|folder| !is_within(&places.root, folder) && inspector.is_cache_folder(folder));
    match relative {
        // Another node may run a program from there.
        _ if is_in_cache => now == Some(Kind::Executable),
        Some(relative) => {
            inspector.is_ignored(relative)
                || inspector.inputs().takes(relative)
                || inspector.producers().is_left_out_by(inspector.node, relative)
        }
        None => true,
    }
}

impl Summary {
    pub fn of(inspector: &Inspector, trace: &Trace) -> Self {
        Self {
            definition: definition_digest(inspector.nodes, inspector.node),
            uses_network: trace.uses_network,
            writes_elsewhere: trace.entries.with(Uses::CHANGES).any(|entry| is_unlisted_write(inspector, &entry)),
        }
    }

    pub fn is_of(&self, nodes: &Nodes, node: NodeId) -> bool {
        self.definition == definition_digest(nodes, node)
    }

    pub fn write(&self, evidence: &mut Vec<u8>) {
        let value = [&self.definition[..], &[self.uses_network.into(), self.writes_elsewhere.into()]].concat();
        Part { topic: Topic::Definition, name: b"", value: &value }.write(evidence);
    }

    pub fn read(evidence: &[u8]) -> Option<Self> {
        let part = key::parts(evidence).find(|part| part.topic == Topic::Definition)?;
        let (definition, &[uses_network, writes_elsewhere]) = part.value.split_first_chunk()? else { return None };
        Some(Self { definition: *definition, uses_network: uses_network == 1, writes_elsewhere: writes_elsewhere == 1 })
    }
}
