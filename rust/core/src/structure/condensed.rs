//! Sums up all that a node reaches, in a graph that may have cycles, visiting each edge once.

use super::cycles;
use crate::plumbing::table::Rows;

/// A graph in which each cyclic component is one group, and so is every other node.
#[derive(Clone, Debug)]
pub struct Condensed {
    /// By node. A group has the number of its first node.
    group_of: Vec<u32>,
    nodes: Rows,
    needs: Rows,
}

impl Condensed {
    pub fn new(edges: &Rows) -> Self {
        let count = edges.len();
        let mut group_of: Vec<u32> = (0..count as u32).collect();
        for component in cycles::components(edges) {
            component.iter().for_each(|&node| group_of[node as usize] = component[0]);
        }
        let nodes = Rows::grouped(count, group_of.iter().copied().zip(0..));
        let mut needs = Rows::default();
        for group in 0..count as u32 {
            let reached = nodes.row(group).iter().flat_map(|&node| edges.row(node));
            let mut others: Vec<u32> = reached.map(|&node| group_of[node as usize]).collect();
            others.retain(|&other| other != group);
            others.sort_unstable();
            others.dedup();
            needs.items.extend(others);
            needs.end_row();
        }
        Self { group_of, nodes, needs }
    }

    /// Room for the sums that [`Condensed::sum`] works out.
    pub fn no_sums<T: Clone>(&self) -> Vec<Option<T>> {
        vec![None; self.group_of.len()]
    }

    /// `add` gets a group's nodes, and the sums of the groups that they need. It is called once for each group.
    pub fn sum<'s, T, E>(
        &self,
        node: u32,
        sums: &'s mut [Option<T>],
        mut add: impl FnMut(&[u32], Vec<&T>) -> Result<T, E>,
    ) -> Result<&'s T, E> {
        let start = self.group_of[node as usize];
        let mut pending = vec![start];
        while let Some(&group) = pending.last() {
            if sums[group as usize].is_some() {
                pending.pop();
                continue;
            }
            let needs = self.needs.row(group);
            let waiting = pending.len();
            pending.extend(needs.iter().filter(|&&other| sums[other as usize].is_none()));
            if pending.len() == waiting {
                let needed = needs.iter().flat_map(|&other| &sums[other as usize]).collect();
                sums[group as usize] = Some(add(self.nodes.row(group), needed)?);
            }
        }
        Ok(sums[start as usize].as_ref().expect("the loop ends once it is known"))
    }
}

/// Looks through the nodes that only pass their needs on, to the nearest ones that count.
pub(crate) struct Nearest {
    graph: Condensed,
    counts: Vec<bool>,
    known: Vec<Option<Vec<u32>>>,
}

impl Nearest {
    /// A node that `counts` and has edges is among the answers, and so is what lies beyond it.
    pub fn new(edges: &Rows, counts: Vec<bool>) -> Self {
        let graph = Condensed::new(edges);
        Self { known: graph.no_sums(), graph, counts }
    }

    /// Sorted.
    pub fn from(&mut self, node: u32) -> &[u32] {
        let Ok(found) = self.graph.sum(node, &mut self.known, |nodes, beyond| {
            let own = nodes.iter().filter(|&&node| self.counts[node as usize]);
            let mut found: Vec<u32> = own.chain(beyond.into_iter().flatten()).copied().collect();
            found.sort_unstable();
            found.dedup();
            Ok::<_, std::convert::Infallible>(found)
        });
        found
    }
}
