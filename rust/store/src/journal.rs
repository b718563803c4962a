//! A file that only grows, in checked frames, so that a write which was cut short costs only itself.
//!
//! A frame is the length of its payload, that length inverted, and the first bytes of the payload's
//! hash, in eight bytes each; then the payload. Only the holder of the root's lock writes.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;

use edgewise_core::parallel::BYTE_GRAIN;

use crate::codec::Reader;
use crate::spread::spread;
use crate::system::{is_absent, read_whole};

const HEAD: usize = 24;

pub struct Journal {
    path: PathBuf,
    file: Option<File>,
    /// Where the sound frames end.
    length: u64,
    /// What the next flush appends.
    pub unsaved: Vec<u8>,
}

#[derive(Default)]
pub struct Frames {
    pub bytes: Vec<u8>,
    pub payloads: Vec<Range<usize>>,
}

impl Frames {
    /// How many of its frames are worth a thread.
    pub fn grain(&self) -> usize {
        grain(self.payloads.len(), &self.bytes)
    }
}

fn grain(frames: usize, bytes: &[u8]) -> usize {
    (frames * BYTE_GRAIN / bytes.len().max(1)).max(1)
}

fn check(payload: &[u8]) -> [u8; 8] {
    let hash = blake3::hash(payload);
    std::array::from_fn(|at| hash.as_bytes()[at])
}

fn frame(payload: &[u8]) -> Vec<u8> {
    let length = payload.len() as u64;
    [&length.to_le_bytes()[..], &(!length).to_le_bytes(), &check(payload), payload].concat()
}

/// Nothing if a frame is damaged: it may have revoked what an earlier one says.
fn payloads(bytes: &[u8]) -> Option<Vec<Range<usize>>> {
    let mut found = Vec::new();
    let mut reader = Reader(bytes);
    while let (Some(length), Some(inverse), Some(sum)) = (reader.array(), reader.array(), reader.array::<8>()) {
        let length = u64::from_le_bytes(length);
        if length != !u64::from_le_bytes(inverse) {
            return None;
        }
        let start = bytes.len() - reader.0.len();
        let Some(payload) = reader.0.split_off(..length as usize) else { break };
        found.push((start..start + payload.len(), sum));
    }
    let are_sound = spread(&found, grain(found.len(), bytes), |(range, sum)| check(&bytes[range.clone()]) == *sum);
    (!are_sound.contains(&false)).then(|| found.into_iter().map(|frame| frame.0).collect())
}

impl Journal {
    pub fn open(path: PathBuf) -> io::Result<(Self, Frames)> {
        let bytes = match File::open(&path) {
            Err(error) if is_absent(&error) => Vec::new(),
            Err(error) => return Err(error),
            Ok(file) => file.metadata().and_then(|known| read_whole(file, known.len() as usize, u64::MAX))?,
        };
        let payloads = payloads(&bytes).unwrap_or_default();
        let length = payloads.last().map_or(0, |last| last.end as u64);
        Ok((Self { path, file: None, length, unsaved: Vec::new() }, Frames { bytes, payloads }))
    }

    /// Writes a whole journal, in which each payload has a frame of its own.
    pub fn write_frames(file: &mut File, payloads: &[&[u8]]) -> io::Result<()> {
        payloads.iter().try_for_each(|payload| file.write_all(&frame(payload)))
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn flush(&mut self) -> io::Result<()> {
        if self.unsaved.is_empty() {
            return Ok(());
        }
        // After a failure the file is opened anew, which cuts off what was half written.
        let mut file = match self.file.take() {
            Some(file) => file,
            None => {
                let mut file = File::options().write(true).create(true).truncate(false).open(&self.path)?;
                file.set_len(self.length)?;
                file.seek(SeekFrom::Start(self.length))?;
                file
            }
        };
        file.write_all(&frame(&self.unsaved))?;
        self.length += (HEAD + self.unsaved.len()) as u64;
        self.unsaved.clear();
        self.file = Some(file);
        Ok(())
    }

    /// Replaces the whole file, at once.
    pub fn rewrite<'a>(&mut self, items: impl Iterator<Item = &'a [u8]>) -> io::Result<()> {
        let temporary = self.path.with_extension("new");
        let mut fresh = Self { path: temporary.clone(), file: None, length: 0, unsaved: Vec::new() };
        File::create(&temporary)?;
        for item in items {
            fresh.unsaved.extend_from_slice(item);
            if fresh.unsaved.len() > BYTE_GRAIN {
                fresh.flush()?;
            }
        }
        fresh.flush()?;
        fs::rename(temporary, &self.path)?;
        self.file = None;
        self.length = fresh.length;
        Ok(())
    }

    /// Flushes, and lets go of the file descriptor.
    pub fn close(&mut self) -> io::Result<()> {
        self.flush()?;
        self.file = None;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_costs_the_last_frame_and_damage_costs_all() {
        let whole = [frame(b"first"), frame(b"second")].concat();
        for length in 0..=whole.len() {
            let expected = usize::from(length >= HEAD + 5) + usize::from(length == whole.len());
            assert_eq!(payloads(&whole[..length]).unwrap().len(), expected, "cut at {length}");
        }
        for at in 0..whole.len() {
            let mut damaged = whole.clone();
            damaged[at] ^= 1;
            assert!(payloads(&damaged).is_none(), "damage at {at}");
        }
    }
}
