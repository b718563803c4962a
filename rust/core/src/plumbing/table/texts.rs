use std::ops::Range;

use super::prefetch;
use crate::plumbing::parallel::{self, NODE_GRAIN};

/// A list of strings in one buffer.
#[derive(Clone, Debug)]
pub struct Texts {
    buffer: String,
    bounds: Vec<u32>,
}

impl Default for Texts {
    fn default() -> Self {
        Self::with_capacity(0, 0)
    }
}

impl Texts {
    pub fn with_capacity(count: usize, bytes: usize) -> Self {
        let mut bounds = Vec::with_capacity(count + 1);
        bounds.push(0);
        Self { buffer: String::with_capacity(bytes), bounds }
    }

    /// Panics past 4 GiB in all. Callers refuse such input first, at [`crate::plumbing::limits::BYTES`].
    #[inline]
    pub fn push(&mut self, text: &str) {
        self.buffer.push_str(text);
        self.bounds.push(self.end());
    }

    /// A bound that wrapped round could lie inside a character, and [`Texts::get`] relies on none doing so.
    #[inline]
    fn end(&self) -> u32 {
        u32::try_from(self.buffer.len()).expect("texts take less than 4 GiB")
    }

    pub fn append(&mut self, other: &Texts) {
        self.buffer.push_str(&other.buffer);
        let base = self.end() - other.end();
        self.bounds.extend(other.bounds[1..].iter().map(|bound| base + bound));
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(&self, at: u32) -> &str {
        // SAFETY: bounds lie between whole texts. Checking that would wait for the text's memory.
        unsafe { str::from_utf8_unchecked(self.bytes(at)) }
    }

    #[inline]
    pub fn bytes(&self, at: u32) -> &[u8] {
        &self.buffer.as_bytes()[self.span(at)]
    }

    #[inline]
    fn span(&self, at: u32) -> Range<usize> {
        self.bounds[at as usize] as usize..self.bounds[at as usize + 1] as usize
    }

    /// Every text, end to end.
    pub fn joined(&self) -> &str {
        &self.buffer
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.len() as u32).map(|at| self.get(at))
    }

    #[inline]
    pub fn prefetch_bounds(&self, at: u32) {
        prefetch(&self.bounds, at as usize);
    }

    #[inline]
    pub fn prefetch_text(&self, at: u32) {
        let span = self.span(at);
        prefetch(self.buffer.as_bytes(), span.start);
        prefetch(self.buffer.as_bytes(), span.end);
    }

    /// Fetches the texts that follow `positions[step]`, for a loop that reads them in that order.
    #[inline]
    pub fn prefetch_ahead(&self, positions: &[u32], step: usize) {
        if let Some(&far) = positions.get(step + 32) {
            self.prefetch_bounds(far);
            self.prefetch_text(positions[step + 16]);
        }
    }

    /// The texts at `positions`, in that order.
    pub fn gather(&self, positions: &[u32]) -> Texts {
        let parts = parallel::map(parallel::split(positions.len(), NODE_GRAIN), |range| {
            // The first part has room for the others.
            let mut part = if range.start == 0 {
                Texts::with_capacity(positions.len(), self.buffer.len())
            } else {
                Texts::default()
            };
            for step in range {
                self.prefetch_ahead(positions, step);
                part.push(self.get(positions[step]));
            }
            part
        });
        let mut parts = parts.into_iter();
        let mut all = parts.next().unwrap_or_default();
        parts.for_each(|part| all.append(&part));
        all
    }

    /// For sorted texts: how many come before the first that fails `is_before`.
    pub fn partition_point(&self, is_before: impl Fn(&str) -> bool) -> u32 {
        let mut low = 0;
        let mut high = self.len() as u32;
        while low < high {
            let middle = low + (high - low) / 2;
            if is_before(self.get(middle)) { low = middle + 1 } else { high = middle }
        }
        low
    }

    /// For sorted texts: the positions of those that start with `prefix`.
    pub fn starting_with(&self, prefix: &str) -> Range<u32> {
        self.partition_point(|text| text < prefix)
            ..self.partition_point(|text| text < prefix || text.starts_with(prefix))
    }
}
