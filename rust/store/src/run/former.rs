//! The outputs of copies that a matrix no longer has.
//!
//! They go if the copy's file has gone, or if a node that follows the matrix would take them in with the other
//! copies' outputs. All others stay: they are the results of other parameter values.

use std::collections::BTreeMap;
use std::io;

use edgewise_core::NodeId;
use edgewise_core::paths::Inputs;
use edgewise_core::paths::bytes::ancestors;
use edgewise_core::table::Set;

use super::Run;
use crate::outputs::OwnedFiles;
use crate::reads::{self, Access, Producers};
use crate::receipt::{Files, FlawKind, Receipt, is_safe};

/// What the selected nodes that follow a matrix read.
#[derive(Default)]
struct Followers<'n> {
    inputs: Vec<Inputs<'n>>,
    /// The folders that they were last observed to list.
    listed: Set<Vec<u8>>,
}

impl Followers<'_> {
    fn would_take(&self, path: &[u8]) -> bool {
        self.inputs.iter().any(|inputs| inputs.takes(path))
            || ancestors(path).next_back().is_some_and(|folder| self.listed.contains(folder))
    }

    /// A file that is an input by its own name is wanted, whoever made it.
    fn name(&self, path: &[u8]) -> bool {
        self.inputs.iter().flat_map(Inputs::iter).any(|input| input.pattern.bytes() == path)
    }
}

impl Run {
    pub(super) fn clear_former_copies(&self) -> io::Result<()> {
        let mut by_matrix = BTreeMap::<NodeId, Vec<Receipt>>::new();
        for receipt in self.state.ledger.former_copies().filter(|receipt| receipt.files().next().is_some()) {
            if let Some(matrix) = self.matrix_of(receipt.id) {
                by_matrix.entry(matrix).or_default().push(receipt);
            }
        }
        for (matrix, receipts) in by_matrix {
            let followers = self.followers(matrix);
            let mut removed = Vec::new();
            for receipt in receipts {
                if self.has_lost_file(matrix, receipt.id) || receipt.files().any(|file| followers.would_take(file.path))
                {
                    removed.extend(self.clear_former(matrix, &receipt, &followers)?);
                }
            }
            if !removed.is_empty() {
                let files = self.first_of(&removed);
                self.notebook.tell(matrix, &format!("removed {files}, which copies that it no longer has had made"));
            }
        }
        Ok(())
    }

    /// The selected matrix that an id would be a copy of, or a member of a copy.
    fn matrix_of(&self, id: &str) -> Option<NodeId> {
        let nodes = self.nodes();
        let bare = id.rmatch_indices('[').find_map(|(end, _)| nodes.find(&id[..end]))?;
        (self.plan.selection.is_selected[bare as usize] && nodes.definition(bare).is_barrier()).then_some(bare)
    }

    fn has_lost_file(&self, matrix: NodeId, id: &str) -> bool {
        let suffix = id.strip_prefix(self.nodes().id(matrix)).unwrap_or(id);
        self.nodes().listed_axes.iter().any(|axis| axis.matrix == matrix && !axis.has_value_in(suffix))
    }

    fn followers(&self, matrix: NodeId) -> Followers<'_> {
        let nodes = self.nodes();
        let is_downstream = nodes.dependents().reachable([matrix]);
        let mut followers = Followers::default();
        for &node in self.plan.ranking.iter().filter(|&&node| is_downstream[node as usize]) {
            followers.inputs.push(Inputs::new(nodes.definition(node)));
            let reads = self.last_receipt(node).map(|last| self.expanded(last.reads)).unwrap_or_default();
            let listings = reads::reads(&reads).filter(|read| read.access == Access::Listed);
            followers.listed.extend(listings.map(|read| read.path.to_vec()));
        }
        followers
    }

    /// Returns the paths that a run has removed.
    fn clear_former(&self, matrix: NodeId, receipt: &Receipt, followers: &Followers) -> io::Result<Vec<Vec<u8>>> {
        let producers = self.producers.get_or_init(|| Producers::new(self.nodes()));
        let is_left = |path: &&[u8]| is_safe(path) && producers.of(path).is_none() && !followers.name(path);
        let left = OwnedFiles::at(&self.host, receipt.files().map(|file| file.path).filter(is_left))?;
        if let Some(overlay) = &self.overlay {
            overlay.replace(left.found(), Files::default());
            return Ok(Vec::new());
        }
        self.clean_after(matrix, Some(receipt), &left, |cleaner| cleaner.clear())?;
        // Whatever comes to lie at these paths from now on is not the copy's.
        let cleared = Receipt { id: receipt.id, flaw: Some(FlawKind::Uncached.into()), ..Receipt::default() };
        self.state.ledger.add(self.state.store_receipt(&cleared.to_bytes()));
        Ok(left.found().map(|file| file.path.clone()).collect())
    }
}
