use std::ops::Range;

use super::prefetch;
use crate::parallel::{self, NODE_GRAIN};

/// A list of lists in two arrays. With node numbers as items, it is an adjacency list.
#[derive(Clone, Debug)]
pub struct Rows<T = u32> {
    bounds: Vec<u32>,
    /// Every row, end to end. Items pushed here join the row that [`Rows::end_row`] ends next.
    pub items: Vec<T>,
}

impl<T> Default for Rows<T> {
    fn default() -> Self {
        Self { bounds: vec![0], items: Vec::new() }
    }
}

impl<T: Copy> Rows<T> {
    #[inline]
    pub fn end_row(&mut self) {
        self.bounds.push(self.items.len() as u32);
    }

    pub fn append(&mut self, other: &Self) {
        let base = self.items.len() as u32;
        self.items.extend_from_slice(&other.items);
        self.bounds.extend(other.bounds[1..].iter().map(|bound| base + bound));
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Where a row lies in `items`.
    #[inline]
    pub fn span(&self, row: u32) -> Range<usize> {
        self.bounds[row as usize] as usize..self.bounds[row as usize + 1] as usize
    }

    #[inline]
    pub fn row(&self, row: u32) -> &[T] {
        &self.items[self.span(row)]
    }

    #[inline]
    pub fn prefetch_bounds(&self, row: u32) {
        prefetch(&self.bounds, row as usize);
    }

    #[inline]
    pub fn prefetch_row(&self, row: u32) {
        prefetch(&self.items, self.bounds[row as usize] as usize);
    }

    /// Fetches the rows that follow `rows[step]`, for a loop that reads them in that order.
    #[inline]
    pub fn prefetch_ahead(&self, rows: &[u32], step: usize) {
        if let Some(&far) = rows.get(step + 16) {
            self.prefetch_bounds(far);
            self.prefetch_row(rows[step + 8]);
        }
    }
}

impl<T: Copy + Default> Rows<T> {
    /// Puts each `(row, item)` pair into its row, in the order given.
    pub fn grouped(rows: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        // Counted two places ahead, so that filling moves each bound into its own place.
        let mut bounds = vec![0u32; rows + 2];
        pairs.clone().for_each(|(row, _)| bounds[row as usize + 2] += 1);
        for row in 2..bounds.len() {
            bounds[row] += bounds[row - 1];
        }
        let mut items = vec![T::default(); bounds[rows + 1] as usize];
        pairs.for_each(|(row, item)| {
            let next = &mut bounds[row as usize + 1];
            items[*next as usize] = item;
            *next += 1;
        });
        bounds.pop();
        Rows { bounds, items }
    }
}

impl Rows {
    /// The same edges, the other way round. Each row comes out sorted.
    pub fn reversed(&self) -> Rows {
        // Each thread scans every edge and keeps those of its own rows, so no two share a write.
        let ranges = parallel::split(self.len(), 16 * NODE_GRAIN);
        let mut parts = parallel::map(ranges, |range| {
            let (first, count) = (range.start as u32, range.len() as u32);
            let mut kept = vec![(0, 0); self.items.len() + 1];
            let mut length = 0;
            for row in 0..self.len() as u32 {
                for &item in self.row(row) {
                    let local = item.wrapping_sub(first);
                    kept[length] = (local, row);
                    length += usize::from(local < count);
                }
            }
            Rows::grouped(range.len(), kept[..length].iter().copied())
        })
        .into_iter();
        let mut all = parts.next().unwrap_or_default();
        parts.for_each(|part| all.append(&part));
        all
    }

    /// Marks every row that the `starts` lead to, themselves included.
    pub fn reachable(&self, starts: impl IntoIterator<Item = u32>) -> Vec<bool> {
        let mut seen = vec![false; self.len()];
        let mut queue: Vec<u32> =
            starts.into_iter().filter(|&start| !std::mem::replace(&mut seen[start as usize], true)).collect();
        let mut step = 0;
        while let Some(&row) = queue.get(step) {
            self.prefetch_ahead(&queue, step);
            queue.extend(self.row(row).iter().filter(|&&next| !std::mem::replace(&mut seen[next as usize], true)));
            step += 1;
        }
        seen
    }
}
