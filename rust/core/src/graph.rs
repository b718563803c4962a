//! A valid, frozen graph: the only thing that has an identity or a plan.

use std::sync::{Arc, OnceLock};

use crate::draft::Stats;
use crate::identity::canonical::{Document, View};
use crate::identity::fingerprint;
use crate::plumbing::hash::{self, Digest};
use crate::structure::nodes::{NodeId, Nodes};

/// Only [`crate::Draft::validate`] makes one. A clone shares everything.
#[derive(Clone, Debug)]
pub struct Graph {
    nodes: Arc<Nodes>,
    pub(crate) order: Arc<Vec<NodeId>>,
    identity: Arc<Identity>,
}

#[derive(Debug, Default)]
struct Identity {
    graph: OnceLock<Digest>,
    nodes: OnceLock<Vec<Digest>>,
}

impl Graph {
    pub(crate) fn new(nodes: Arc<Nodes>, order: Arc<Vec<NodeId>>) -> Self {
        Self { nodes, order, identity: Arc::default() }
    }

    pub fn nodes(&self) -> &Arc<Nodes> {
        &self.nodes
    }

    /// The topological order that always takes the smallest ready id.
    pub fn order(&self) -> &[NodeId] {
        &self.order
    }

    pub fn stats(&self) -> Stats {
        Stats::of(&self.nodes, &self.order)
    }

    /// The canonical form, measured, for [`Graph::write_canonical`].
    pub fn canonical_document(&self) -> Document<'_> {
        Document::new(&self.nodes, View::Canonical)
    }

    /// Fills a buffer of the document's size. The fingerprint is taken on the way, since writing
    /// the bytes a second time would cost more than hashing them now.
    pub fn write_canonical(&self, document: &Document, buffer: &mut [u8]) {
        document.write(buffer);
        self.identity.graph.get_or_init(|| hash::hash(buffer));
    }

    pub fn canonical(&self) -> Vec<u8> {
        let document = self.canonical_document();
        let mut bytes = vec![0; document.size()];
        self.write_canonical(&document, &mut bytes);
        bytes
    }

    /// The BLAKE3 hash of the canonical form.
    pub fn fingerprint(&self) -> Digest {
        *self.identity.graph.get_or_init(|| hash::hash(&self.canonical_document().to_vec()))
    }

    /// Each node's fingerprint, by node.
    pub fn fingerprints(&self) -> &[Digest] {
        self.identity.nodes.get_or_init(|| fingerprint::of_nodes(&self.nodes, &self.order))
    }
}
