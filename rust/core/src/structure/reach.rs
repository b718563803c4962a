//! Whether one node leads to another, for many pairs at once and without a full closure.

use crate::structure::nodes::{NodeId, Nodes};
use crate::structure::order;

/// Edges that one search may look at before the question joins a batch.
const PATIENCE: usize = 48;
/// Sources in a batch, in words of 64.
const WORDS: usize = 8;

/// For each `(dependency, dependent)`, whether a path of correctness edges leads from the first to
/// the second. `order` is a topological order that holds each dependent and all that it needs.
///
/// Most answers come from a direct edge, a spanning forest or a short search. The rest go in
/// batches, each of which sweeps just the stretch of the order that its pairs span.
pub fn correctness_paths(nodes: &Nodes, order: &[NodeId], pairs: &[(NodeId, NodeId)]) -> Vec<bool> {
    let is_direct =
        |&(from, to): &(NodeId, NodeId)| nodes.edge(from, to).is_some_and(|edge| nodes.terms(edge).is_correctness());
    let mut answers: Vec<bool> = pairs.iter().map(is_direct).collect();
    if answers.iter().all(|&answer| answer) {
        return answers;
    }
    let positions = order::positions(order, nodes.len());
    let latest_parent = |node| nodes.correctness_parents(node).max_by_key(|&parent| positions[parent as usize]);
    let forest = Forest::new(&nodes.all().map(latest_parent).collect::<Vec<_>>(), order);
    let mut hard = Vec::new();
    let mut stack = Vec::new();
    for (number, (answer, &(from, to))) in
        answers.iter_mut().zip(pairs).enumerate().filter(|(_, (answer, _))| !**answer)
    {
        match search(nodes, &positions, &forest, from, to, &mut stack) {
            Some(found) => *answer = found,
            None => hard.push((positions[from as usize] as usize, positions[to as usize] as usize, number)),
        }
    }
    hard.sort_unstable();
    let sources: Vec<_> = hard.chunk_by(|a, b| a.0 == b.0).collect();
    let mut reached: Vec<[u64; WORDS]> = Vec::new();
    for batch in sources.chunks(WORDS * 64) {
        let first = batch[0][0].0;
        let last =
            batch.iter().flat_map(|questions| questions.iter()).map(|question| question.1).max().unwrap_or(first);
        reached.clear();
        reached.resize(last - first + 1, [0; WORDS]);
        batch
            .iter()
            .enumerate()
            .for_each(|(bit, questions)| reached[questions[0].0 - first][bit / 64] |= 1 << (bit % 64));
        for (step, &node) in order[first..=last].iter().enumerate() {
            for from in nodes
                .correctness_parents(node)
                .filter_map(|parent| (positions[parent as usize] as usize).checked_sub(first))
            {
                reached[step] = std::array::from_fn(|word| reached[step][word] | reached[from][word]);
            }
        }
        for (bit, questions) in batch.iter().enumerate() {
            questions
                .iter()
                .for_each(|&(_, to, number)| answers[number] = reached[to - first][bit / 64] >> (bit % 64) & 1 == 1);
        }
    }
    answers
}

/// Walks up from `to` for a short while. `None` if that settles nothing.
fn search(
    nodes: &Nodes,
    positions: &[u32],
    forest: &Forest,
    from: NodeId,
    to: NodeId,
    stack: &mut Vec<NodeId>,
) -> Option<bool> {
    let is_later = |node: NodeId| positions[node as usize] > positions[from as usize];
    stack.clear();
    stack.extend(is_later(to).then_some(to));
    let mut patience = PATIENCE;
    while let Some(node) = stack.pop() {
        if forest.leads(from, node) || nodes.edge(from, node).is_some_and(|edge| nodes.terms(edge).is_correctness()) {
            return Some(true);
        }
        patience = patience.checked_sub(nodes.needs.row(node).len())?;
        stack.extend(nodes.correctness_parents(node).filter(|&parent| is_later(parent)));
    }
    Some(false)
}

/// Each node hangs under one of its parents, and its subtree is one range of numbers.
pub(crate) struct Forest {
    /// The node's own number, and the size of its subtree.
    ranges: Vec<(u32, u32)>,
}

impl Forest {
    pub fn new(parents: &[Option<NodeId>], order: &[NodeId]) -> Self {
        let mut ranges = vec![(0, 1); parents.len()];
        for &node in order.iter().rev() {
            if let Some(parent) = parents[node as usize] {
                ranges[parent as usize].1 += ranges[node as usize].1;
            }
        }
        let mut free = vec![0; parents.len()];
        let mut free_root = 0;
        for &node in order {
            let next = parents[node as usize].map_or(&mut free_root, |parent| &mut free[parent as usize]);
            ranges[node as usize].0 = *next;
            *next += ranges[node as usize].1;
            free[node as usize] = ranges[node as usize].0 + 1;
        }
        Self { ranges }
    }

    pub fn leads(&self, from: NodeId, to: NodeId) -> bool {
        let (first, size) = self.ranges[from as usize];
        self.ranges[to as usize].0.wrapping_sub(first) < size
    }
}
