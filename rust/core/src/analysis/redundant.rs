//! The edges that a longer path implies: those that a transitive reduction drops.

use crate::draft::Draft;
use crate::plumbing::parallel;
use crate::plumbing::table::{MinQueue, Rows, prefetch};
use crate::structure::nodes::{EdgeId, NodeId};
use crate::structure::order;

/// Dependencies that one sweep follows, in words of 64. A node's bits fill one cache line.
const WORDS: usize = 8;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Bits([u64; WORDS]);

/// The edges that a longer path implies, whatever its intents. Nothing if there is a cycle.
pub fn edges(draft: &Draft) -> Option<Vec<EdgeId>> {
    let answers = draft.is_acyclic().then(|| implied(&draft.nodes.needs, &draft.order))?;
    Some((0..answers.len()).filter(|&edge| answers[edge]).collect())
}

/// For each edge of `needs`, whether another path joins its ends. `order` is a topological order of
/// all the nodes.
///
/// Depths and a spanning forest settle many edges at once. For the rest, each sweep carries one bit
/// for each of 512 dependencies through just their dependents, so memory stays linear.
pub fn implied(needs: &Rows, order: &[NodeId]) -> Vec<bool> {
    let depths = order::depths(needs, order);
    let deepest_parent = |node: NodeId| needs.row(node).iter().copied().max_by_key(|&parent| depths[parent as usize]);
    let forest = crate::structure::reach::Forest::new(
        &(0..needs.len() as NodeId).map(deepest_parent).collect::<Vec<_>>(),
        order,
    );
    let levels = depths.iter().max().map_or(0, |&deepest| deepest as usize + 1);
    let by_depth = Rows::grouped(levels, order.iter().map(|&node| (depths[node as usize], node))).items;
    let positions = order::positions(&by_depth, needs.len());

    let mut answers = vec![false; needs.items.len()];
    // From here on, a node is its position by depth.
    let mut edges = Vec::with_capacity(needs.items.len());
    let mut open = Vec::new();
    for (dependent, &node) in (0..).zip(&by_depth) {
        needs.prefetch_ahead(&by_depth, dependent as usize);
        for edge in needs.span(node) {
            let parent = needs.items[edge];
            let skips_a_level = depths[parent as usize] + 1 < depths[node as usize];
            answers[edge] = skips_a_level && forest.leads(parent, node);
            // An implied edge adds nothing to what reaches what.
            if !answers[edge] {
                edges.push((positions[parent as usize], dependent));
                open.extend(skips_a_level.then_some((positions[parent as usize], dependent, edge as u32)));
            }
        }
    }
    if open.is_empty() {
        return answers;
    }
    let dependents = Rows::grouped(needs.len(), edges.iter().copied());
    drop(edges);
    let questions = Rows::grouped(needs.len(), open.iter().zip(0..).map(|(question, at)| (question.0, at)));
    let sources: Vec<u32> = (0..needs.len() as u32).filter(|&source| !questions.row(source).is_empty()).collect();
    let threads = parallel::threads_for(sources.len(), 4 * WORDS * 64);
    let found = parallel::map(0..threads, |thread| {
        let mut sweep = Sweep::new(&dependents);
        let mut found = Vec::new();
        for batch in sources.chunks(WORDS * 64).skip(thread).step_by(threads) {
            let asked = |source: u32| questions.row(source).iter().map(|&at| open[at as usize]);
            sweep.run(batch, batch.iter().filter_map(|&source| asked(source).next_back()).map(|last| last.1).max());
            for (bit, &source) in batch.iter().enumerate() {
                found.extend(asked(source).filter(|question| sweep.has(question.1, bit)).map(|question| question.2));
            }
        }
        found
    });
    found.into_iter().flatten().for_each(|edge| answers[edge as usize] = true);
    answers
}

struct Sweep<'a> {
    dependents: &'a Rows,
    /// For each node, the sources that reach it by two edges or more.
    far: Vec<Bits>,
    pending: MinQueue,
    touched: Vec<u32>,
}

impl<'a> Sweep<'a> {
    fn new(dependents: &'a Rows) -> Self {
        let count = dependents.len();
        Self { dependents, far: vec![Bits::default(); count], pending: MinQueue::new(count), touched: Vec::new() }
    }

    fn has(&self, node: u32, bit: usize) -> bool {
        self.far[node as usize].0[bit / 64] >> (bit % 64) & 1 == 1
    }

    /// Follows the `sources` as far as the node `last`.
    fn run(&mut self, sources: &[u32], last: Option<u32>) {
        self.touched.drain(..).for_each(|node| self.far[node as usize] = Bits::default());
        let dependents = self.dependents;
        let within = |node: u32| dependents.row(node).iter().copied().take_while(|&next| Some(next) <= last);
        let mut direct: Vec<(u32, u16)> =
            sources.iter().zip(0..).flat_map(|(&source, bit)| within(source).map(move |next| (next, bit))).collect();
        direct.sort_unstable();
        direct.iter().for_each(|&(node, _)| self.pending.insert(node));
        let mut direct = direct.into_iter().peekable();
        while let Some(node) = self.pending.pop() {
            self.touched.push(node);
            let ahead = dependents.span(node).end;
            dependents.items[ahead..].iter().take(8).for_each(|&soon| prefetch(&self.far, soon as usize));
            let mut reached = self.far[node as usize].0;
            while let Some((_, bit)) = direct.next_if(|&(next, _)| next == node) {
                reached[usize::from(bit / 64)] |= 1 << (bit % 64);
            }
            for next in within(node) {
                let far = &mut self.far[next as usize].0;
                *far = std::array::from_fn(|word| far[word] | reached[word]);
                self.pending.insert(next);
            }
        }
    }
}
