//! Node fingerprints: a Merkle hash over correctness edges.
//!
//! A node's fingerprint is the BLAKE3 hash of: the number of its correctness parents, as four bytes,
//! little-endian; their fingerprints, in id order; `"id":{...}` in canonical JSON with the keys that
//! decide its result; and zeros up to a multiple of 64 bytes.

use crate::identity::canonical::{NodeWriter, View};
use crate::plumbing::hash::{Digest, PaddedBatch};
use crate::plumbing::pages;
use crate::plumbing::parallel::{self, NODE_GRAIN};
use crate::plumbing::table::prefetch;
use crate::structure::nodes::{NodeId, Nodes};
use crate::structure::order;

/// Every node's fingerprint. `order` is a topological order of all the nodes.
pub fn of_nodes(nodes: &Nodes, order: &[NodeId]) -> Vec<Digest> {
    // Nodes at one depth don't need each other, so they can share vector lanes and threads.
    let (levels, writer) =
        parallel::join(nodes.len(), || order::levels(&nodes.needs, order), || NodeWriter::for_all(nodes, View::Result));
    let inputs = Inputs { nodes, writer, sequence: &levels.items };
    let mut digests = pages::filled(Digest::default(), nodes.len());
    let mut fresh = Vec::new();
    let mut input = Vec::new();
    let mut batch = PaddedBatch::default();
    for level in 0..levels.len() as u32 {
        let span = levels.span(level);
        if span.len() == 1 {
            inputs.write(span.start, &digests, &mut input);
            digests[levels.items[span.start] as usize] = PaddedBatch::hash_one(&mut input);
            continue;
        }
        fresh.resize(span.len(), Digest::default());
        if parallel::threads_for(span.len(), NODE_GRAIN) == 1 {
            inputs.hash(span.start, &digests, &mut fresh, &mut batch, &mut input);
        } else {
            let ranges = parallel::split(span.len(), NODE_GRAIN);
            let pieces = parallel::carve(&mut fresh, ranges.iter().map(|range| range.len()));
            parallel::map(ranges.iter().zip(pieces), |(range, piece)| {
                inputs.hash(span.start + range.start, &digests, piece, &mut PaddedBatch::default(), &mut Vec::new())
            });
        }
        levels.items[span].iter().zip(&fresh).for_each(|(&node, digest)| digests[node as usize] = *digest);
    }
    digests
}

struct Inputs<'a> {
    nodes: &'a Nodes,
    writer: NodeWriter<'a>,
    /// The nodes in the order in which they are hashed.
    sequence: &'a [NodeId],
}

impl Inputs<'_> {
    fn hash(&self, first: usize, known: &[Digest], fresh: &mut [Digest], batch: &mut PaddedBatch, input: &mut Vec<u8>) {
        for slot in 0..fresh.len() {
            self.write(first + slot, known, input);
            batch.add(input, slot, fresh);
        }
        batch.flush(fresh);
    }

    #[inline]
    fn write(&self, step: usize, known: &[Digest], input: &mut Vec<u8>) {
        let nodes = self.nodes;
        let node = self.sequence[step];
        nodes.ids.prefetch_ahead(self.sequence, step);
        nodes.definitions.prefetch_ahead(self.sequence, step);
        nodes.needs.prefetch_ahead(self.sequence, step);
        if let Some(&soon) = self.sequence.get(step + 4) {
            nodes.needs.row(soon).iter().for_each(|&parent| prefetch(known, parent as usize));
        }
        input.clear();
        input.extend([0; 4]);
        nodes.correctness_parents(node).for_each(|parent| input.extend_from_slice(&known[parent as usize]));
        let parents = (input.len() / size_of::<Digest>()) as u32;
        input[..4].copy_from_slice(&parents.to_le_bytes());
        self.writer.member(node, input);
    }
}
