//! What one job of a pipeline leaves for another, which need not be the next.

use std::collections::VecDeque;
use std::sync::Arc;

use edgewise_core::imported::{Crossing, Outline};
use edgewise_core::table::Rows;

/// An artifact, a cache or the like, by its name.
pub(crate) type Transfer = (Crossing, Arc<str>);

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
    taken: impl Fn(u32, u32) -> Option<Transfer>,
    outline: &mut Outline,
) {
    let edge = |from, to| Some(needs.span(to).start + needs.row(to).binary_search(&from).ok()?);
    let mut is_evident = vec![false; needs.items.len()];
    for edge in outline.evident_edges().filter_map(|(from, to)| edge(from, to)) {
        is_evident[edge] = true;
    }
    for reader in readers {
        let steps = walk_up(needs, reader, &is_evident);
        let mut loads: Vec<Option<(u32, Transfer)>> = vec![None; steps.len()];
        for (at, step) in steps.iter().enumerate().skip(1).rev() {
            let mut load = loads[at].take();
            if load.is_none() && edge(step.job, reader).is_none() {
                load = taken(step.job, reader).map(|transfer| (step.job, transfer));
            }
            let Some((sender, (kind, name))) = load else { continue };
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
    let mut is_reached = vec![false; needs.len()];
    let mut is_queued = vec![false; needs.len()];
    let mut steps = Vec::new();
    let mut queue = VecDeque::from([Step { job: reader, edge: 0, previous: 0 }]);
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
