//! Numbers hashable Python objects as they first appear, under a `dict`'s rules of equality.
//!
//! `__hash__` and `__eq__` may run any code, and switch threads, so the table is never borrowed
//! while they do: each function takes a way to borrow it.

use std::ops::DerefMut;

use edgewise_core::table::{prefetch, prefetch_address};
use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;

/// Objects that are numbered at a time, so that their waits for memory overlap.
pub const BATCH: usize = 128;
const TAG: u64 = !0 << 32;
/// Leaves room for the sorter's marks.
pub const MOST: usize = u32::MAX as usize - 2;

#[derive(Default)]
pub struct Objects {
    /// Part of the hash beside the number plus one. Zero is an empty slot.
    slots: Vec<u64>,
    entries: Vec<(Py<PyAny>, u64)>,
}

enum Probe<'py> {
    Same(u32),
    /// Another object with the same hash.
    Candidate(u32, Bound<'py, PyAny>),
    Absent,
}

/// Python hashes a small integer to itself, and so runs of them would crowd the table.
#[inline]
fn hash(object: &Bound<PyAny>) -> PyResult<u64> {
    let mixed = (object.hash()? as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    Ok(mixed ^ (mixed >> 32))
}

pub fn too_many() -> PyErr {
    PyOverflowError::new_err(format!("a graph has at most {MOST} nodes, and as many edges"))
}

/// Fetches an object's header, which counting a reference to it will write.
#[inline]
pub fn prefetch_object(object: &Py<PyAny>) {
    prefetch_address(object.as_ptr());
}

impl Objects {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn get(&self, number: u32) -> &Py<PyAny> {
        &self.entries[number as usize].0
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Py<PyAny>> {
        self.entries.iter().map(|entry| &entry.0)
    }

    #[inline]
    fn home(&self, hash: u64) -> usize {
        hash as usize & self.slots.len().wrapping_sub(1)
    }

    /// The numbers that may have this hash. They come in rising order, since nothing is ever removed.
    #[inline]
    fn guesses(&self, hash: u64) -> impl Iterator<Item = u32> {
        (self.home(hash)..)
            .map_while(|slot| self.slots.get(slot & self.slots.len().wrapping_sub(1)).filter(|&&entry| entry != 0))
            .filter(move |&entry| entry & TAG == hash & TAG)
            .map(|&entry| entry as u32 - 1)
    }

    #[inline]
    fn probe<'py>(&self, object: &Bound<'py, PyAny>, hash: u64, from: u32) -> Probe<'py> {
        match self.guesses(hash).find(|&number| number >= from && self.entries[number as usize].1 == hash) {
            Some(number) if self.get(number).is(object) => Probe::Same(number),
            Some(number) => Probe::Candidate(number, self.get(number).bind(object.py()).clone()),
            None => Probe::Absent,
        }
    }

    fn place(&mut self, number: usize) {
        let hash = self.entries[number].1;
        let mut slot = self.home(hash);
        while self.slots[slot] != 0 {
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        self.slots[slot] = (hash & TAG) | (number as u64 + 1);
    }

    fn push(&mut self, object: &Bound<PyAny>, hash: u64) -> PyResult<u32> {
        let number = self.entries.len();
        if number == MOST {
            return Err(too_many());
        }
        self.entries.push((object.clone().unbind(), hash));
        if self.entries.len() * 2 > self.slots.len() {
            self.slots = vec![0; (self.slots.len() * 4).max(64)];
            (0..number).for_each(|earlier| self.place(earlier));
        }
        self.place(number);
        Ok(number as u32)
    }
}

/// The object's number, or what `absent` makes of its having none.
#[inline]
fn settle<T: DerefMut<Target: AsMut<Objects>>, N: From<u32>>(
    borrow: &impl Fn() -> PyResult<T>,
    object: &Bound<PyAny>,
    hash: u64,
    absent: impl FnOnce(&mut Objects) -> PyResult<N>,
) -> PyResult<N> {
    let mut from = 0;
    loop {
        let mut owner = borrow()?;
        match owner.as_mut().probe(object, hash, from) {
            Probe::Same(number) => return Ok(number.into()),
            Probe::Absent => return absent(owner.as_mut()),
            Probe::Candidate(number, other) => {
                drop(owner);
                if other.eq(object)? {
                    return Ok(number.into());
                }
                from = number + 1;
            }
        }
    }
}

pub fn find<T: DerefMut<Target: AsMut<Objects>>>(
    borrow: impl Fn() -> PyResult<T>,
    object: &Bound<PyAny>,
) -> PyResult<Option<u32>> {
    settle(&borrow, object, hash(object)?, |_| Ok(None))
}

/// Appends each object's number to `numbers`. A new object gets the next one.
pub fn number<T: DerefMut<Target: AsMut<Objects>>>(
    borrow: impl Fn() -> PyResult<T>,
    objects: &[Bound<PyAny>],
    numbers: &mut Vec<u32>,
) -> PyResult<()> {
    let mut hashes = [0; BATCH];
    let mut guesses = [None; BATCH];
    for batch in objects.chunks(BATCH) {
        let hashes = &mut hashes[..batch.len()];
        hashes.iter_mut().zip(batch).try_for_each(|(slot, object)| hash(object).map(|hash| *slot = hash))?;
        {
            let mut owner = borrow()?;
            let table: &Objects = owner.as_mut();
            hashes.iter().for_each(|&hash| prefetch(&table.slots, table.home(hash)));
            for (guess, &hash) in guesses.iter_mut().zip(&*hashes) {
                *guess = table.guesses(hash).next().inspect(|&guess| prefetch(&table.entries, guess as usize));
            }
            for (guess, object) in guesses.iter_mut().zip(batch) {
                guess.inspect(|&guess| prefetch_object(table.get(guess)));
                *guess = guess.filter(|&guess| table.get(guess).is(object));
            }
        }
        for ((object, &hash), guess) in batch.iter().zip(&*hashes).zip(&guesses) {
            numbers.push(match guess {
                Some(number) => *number,
                None => settle(&borrow, object, hash, |table| table.push(object, hash))?,
            });
        }
    }
    Ok(())
}

impl AsMut<Objects> for Objects {
    fn as_mut(&mut self) -> &mut Objects {
        self
    }
}
