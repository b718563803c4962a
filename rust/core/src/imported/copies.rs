//! Carries what an importer learned over to a changed graph, or to another process.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Gap, Imported, Kinds};
use crate::draft::Draft;
use crate::graph::Graph;
use crate::identity::canonical::{Document, View};
use crate::resolve::Options;
use crate::source::{Format, Place, Sources};
use crate::structure::nodes::{NodeId, Nodes};

/// An imported draft, less its findings. Only the release that wrote it need read it.
#[derive(Serialize, Deserialize)]
struct Packed {
    document: String,
    sources: Sources,
    node_places: Vec<Place>,
    edge_places: Vec<Place>,
    imported: Imported,
}

impl Draft {
    /// The nodes and edges of `graph`, with what this draft knows of them. Nothing if it lacks one of the nodes.
    pub fn applied_to(&self, graph: &Graph) -> Option<Draft> {
        let known = self.imported.as_deref()?;
        let nodes = graph.nodes();
        // By node of `graph`, its number here. Both are in id order, so this is sorted.
        let old: Vec<NodeId> = nodes.all().map(|node| self.nodes.find(nodes.id(node))).collect::<Option<_>>()?;
        let renumbered = |node: NodeId| old.binary_search(&node).ok().map(|found| found as NodeId);

        let mut details = Vec::with_capacity(old.len());
        let mut kinds = Vec::new();
        let mut edge_places = Vec::new();
        for (node, &old_node) in nodes.all().zip(&old) {
            let mut own = known.details(old_node).clone();
            if !known.are_packages {
                // Anything may have reached it through such a node, so an audit must keep its edges.
                let left_out = self.nodes.needs.row(old_node).iter().filter(|&&other| renumbered(other).is_none());
                own.gaps.extend(left_out.map(|&other| Gap::LeftOut(self.nodes.id(other).into())));
            }
            details.push(own);
            for &needed in nodes.needs.row(node) {
                let edge = self.nodes.edge(old[needed as usize], old_node);
                kinds.push(edge.map_or(Kinds::REQUIRED, |edge| known.kinds[edge]));
                edge_places.push(edge.map_or(self.node_places[old_node as usize], |edge| self.edge_places[edge]));
            }
        }
        let evidence = known.evidence.iter().filter_map(|(dependent, dependency, found)| {
            Some((renumbered(*dependent)?, renumbered(*dependency)?, found.clone()))
        });
        let imported = Imported {
            knows_uses: false,
            origin: known.origin.clone(),
            kinds,
            modules: known.modules.as_ref().map(|modules| Arc::new(modules.keeping(&old))),
            details: Arc::new(details),
            evidence: Arc::new(evidence.collect()),
            are_packages: known.are_packages,
        };
        let mut draft = self.shell();
        draft.findings.clear();
        draft.node_places = old.iter().map(|&node| self.node_places[node as usize]).collect();
        Some(draft.with_edges(Nodes::clone(nodes), edge_places, imported))
    }

    /// Bytes for [`Draft::unpack`]. Nothing unless the draft is imported.
    pub fn pack(&self) -> Option<Vec<u8>> {
        let packed = Packed {
            imported: self.imported.as_deref()?.clone(),
            document: String::from_utf8(Document::new(&self.nodes, View::Full).to_vec()).ok()?,
            sources: self.sources.clone(),
            node_places: self.node_places.clone(),
            edge_places: self.edge_places.clone(),
        };
        serde_json::to_vec(&packed).ok()
    }

    /// Nothing if the bytes are not from [`Draft::pack`].
    pub fn unpack(bytes: &[u8]) -> Option<Draft> {
        let packed: Packed = serde_json::from_slice(bytes).ok()?;
        let read = Draft::read("", packed.document.into(), Some(Format::Json), &Options::default());
        let nodes = Arc::unwrap_or_clone(read.nodes);
        if nodes.len() != packed.node_places.len() || nodes.needs.items.len() != packed.edge_places.len() {
            return None;
        }
        let mut draft = Draft::unread(Vec::new(), packed.sources);
        draft.is_parsed = true;
        draft.node_places = packed.node_places;
        Some(draft.with_edges(nodes, packed.edge_places, packed.imported))
    }
}
