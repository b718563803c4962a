use std::ops::Range;

use super::{Rows, prefetch};
use crate::plumbing::pages;
use crate::plumbing::parallel::{self, NODE_GRAIN};

/// Puts rows that were made in parts, and in another order, into one table.
pub struct Gather {
    /// Where each row of the result starts among the items of all the parts.
    sources: Vec<u32>,
    bounds: Vec<u32>,
    /// Where each part starts among those items.
    firsts: Vec<u32>,
}

/// The part that holds a position, and the position inside it.
#[inline]
fn locate(firsts: &[u32], position: u32) -> (usize, u32) {
    let part = firsts[1..].iter().filter(|&&first| first <= position).count();
    (part, position - firsts[part])
}

fn firsts(lengths: impl Iterator<Item = usize>) -> Vec<u32> {
    lengths.scan(0, |total, length| Some(std::mem::replace(total, *total + length as u32))).collect()
}

impl Gather {
    /// `positions` numbers the parts' rows end to end. The caller keeps their items below 2^32.
    pub fn new<T: Copy + Sync>(parts: &[&Rows<T>], positions: &[u32]) -> Self {
        let first_rows = firsts(parts.iter().map(|part| part.len()));
        let firsts = firsts(parts.iter().map(|part| part.items.len()));
        let mut sources = pages::filled(0, positions.len());
        let mut bounds = pages::filled(0, positions.len() + 1);
        let ranges = parallel::split(positions.len(), NODE_GRAIN);
        let lengths = || ranges.iter().map(Range::len);
        let pieces =
            parallel::carve(&mut sources, lengths()).into_iter().zip(parallel::carve(&mut bounds[1..], lengths()));
        parallel::map(ranges.iter().zip(pieces), |(range, (sources, lengths))| {
            for ((&position, source), length) in positions[range.clone()].iter().zip(sources).zip(lengths) {
                let (part, row) = locate(&first_rows, position);
                let span = parts[part].span(row);
                (*source, *length) = (firsts[part] + span.start as u32, span.len() as u32);
            }
        });
        let mut total = 0u32;
        for bound in &mut bounds {
            total = total.checked_add(*bound).expect("there are fewer than 2^32 items");
            *bound = total;
        }
        Self { sources, bounds, firsts }
    }

    /// Rearranges the parts' items, or anything that runs parallel to them.
    pub fn items<T: Copy + Default + Send + Sync>(&self, parts: &[&[T]]) -> Vec<T> {
        let mut items = vec![T::default(); self.bounds[self.sources.len()] as usize];
        let ranges = parallel::split(self.sources.len(), NODE_GRAIN);
        let length = |rows: Range<usize>| (self.bounds[rows.end] - self.bounds[rows.start]) as usize;
        let pieces = parallel::carve(&mut items, ranges.iter().cloned().map(length));
        parallel::map(ranges.into_iter().zip(pieces), |(range, mut rest)| {
            pages::populate(rest);
            for row in range {
                if let Some(&far) = self.sources.get(row + 16) {
                    let (part, start) = locate(&self.firsts, far);
                    prefetch(parts[part], start as usize);
                    prefetch(parts[part], start as usize + length(row + 16..row + 17));
                }
                let (part, start) = locate(&self.firsts, self.sources[row]);
                let piece = rest.split_off_mut(..length(row..row + 1)).expect("the rows were measured");
                piece.copy_from_slice(&parts[part][start as usize..][..piece.len()]);
            }
        });
        items
    }

    pub fn rows<T: Copy + Default + Send + Sync>(self, parts: &[&Rows<T>]) -> Rows<T> {
        let items = self.items(&parts.iter().map(|part| &part.items[..]).collect::<Vec<_>>());
        Rows { bounds: self.bounds, items }
    }
}
