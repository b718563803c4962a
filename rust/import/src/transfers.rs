//! What one job of a pipeline leaves for another, which need not be the next.

use std::collections::VecDeque;
use std::sync::Arc;

use edgewise_core::imported::{Crossing, Outline};
use edgewise_core::table::Rows;

/// An artifact, a cache or the like, by its name.
pub(crate) type Handed = (Crossing, Arc<str>);

#[derive(Clone, Debug, PartialEq)]
enum Piece {
    Character(char),
    /// An expression or a variable, as written.
    Unknown(String),
}

/// The key of a cache, of which some parts are known only when the pipeline runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Key(Vec<Piece>);

impl Key {
    pub fn push_text(&mut self, text: &str) {
        self.0.extend(text.chars().map(Piece::Character));
    }

    pub fn push_unknown(&mut self, written: &str) {
        self.0.push(Piece::Unknown(written.split_whitespace().collect()));
    }

    /// What both write alike is taken to have one value, so `$OS-cargo` is never `$OS-npm`.
    pub fn may_equal(&self, other: &Key) -> bool {
        let (mut own, mut theirs) = (&self.0[..], &other.0[..]);
        while !own.is_empty() && own.first() == theirs.first() {
            (own, theirs) = (&own[1..], &theirs[1..]);
        }
        while !own.is_empty() && own.last() == theirs.last() {
            (own, theirs) = (&own[..own.len() - 1], &theirs[..theirs.len() - 1]);
        }
        let is_open = |ends: [Option<&Piece>; 2]| ends.iter().any(|end| matches!(end, Some(Piece::Unknown(_))));
        own == theirs || is_open([own.first(), theirs.first()]) && is_open([own.last(), theirs.last()])
    }
}

/// A job that a search came to, by an edge into the job of an earlier step.
#[derive(Clone, Copy)]
struct Step {
    job: u32,
    edge: usize,
    previous: usize,
}

/// What a job takes from one that it does not list crosses each edge on the way. One way is marked, so
/// that the pipeline still works without all the edges that end up with no evidence.
///
/// `needs` has sorted rows, and `taken` tells what its second job takes from its first.
pub(crate) fn mark_ways(
    needs: &Rows,
    readers: impl Iterator<Item = u32>,
    taken: impl Fn(u32, u32) -> Option<Handed>,
    outline: &mut Outline,
) {
    let edge = |from, to| Some(needs.span(to).start + needs.row(to).binary_search(&from).ok()?);
    let mut is_evident = vec![false; needs.items.len()];
    outline.evident_edges().filter_map(|(from, to)| edge(from, to)).for_each(|edge| is_evident[edge] = true);
    for reader in readers {
        let steps = walk_up(needs, reader, &is_evident);
        let mut loads: Vec<Option<(u32, Handed)>> = vec![None; steps.len()];
        for (at, step) in steps.iter().enumerate().skip(1).rev() {
            let own = || edge(step.job, reader).is_none().then(|| Some((step.job, taken(step.job, reader)?)))?;
            let Some((sender, (kind, name))) = loads[at].take().or_else(own) else { continue };
            if !std::mem::replace(&mut is_evident[step.edge], true) {
                let detail = match step.previous {
                    0 => format!("{name}, from {} upstream", outline.id(sender)),
                    _ => format!("{name}, on its way from {} to {}", outline.id(sender), outline.id(reader)),
                };
                outline.evidence(step.job, steps[step.previous].job, kind, detail);
            }
            loads[step.previous] = Some((sender, (kind, name)));
        }
    }
}

/// Comes to each job above the reader once, and prefers edges that have evidence already.
fn walk_up(needs: &Rows, reader: u32, is_evident: &[bool]) -> Vec<Step> {
    let (mut is_reached, mut is_queued) = (vec![false; needs.len()], vec![false; needs.len()]);
    let (mut steps, mut queue) = (Vec::new(), VecDeque::from([Step { job: reader, edge: 0, previous: 0 }]));
    while let Some(step) = queue.pop_front() {
        if std::mem::replace(&mut is_reached[step.job as usize], true) {
            continue;
        }
        for edge in needs.span(step.job).filter(|&edge| !is_reached[needs.items[edge] as usize]) {
            let next = Step { job: needs.items[edge], edge, previous: steps.len() };
            if is_evident[edge] {
                queue.push_front(next);
            } else if !std::mem::replace(&mut is_queued[next.job as usize], true) {
                queue.push_back(next);
            }
        }
        steps.push(step);
    }
    steps
}
