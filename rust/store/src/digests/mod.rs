//! The digests of files, remembered for as long as their stamps stay the same.

mod saved;

use std::io::{self, ErrorKind, Read, Write};
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use edgewise_core::hash::Digest;
use edgewise_core::table::Map;

use self::saved::Saved;
use crate::journal::Journal;
use crate::locked;
use crate::spread::spread;
use crate::system::{self, Root, Stamp, about};

const ROW: usize = 64;
const CHUNK: u64 = 1 << 18;
/// From this size, waiting until a stamp can be trusted costs less than reading the file again.
const LARGE: u64 = 16 << 20;
const SECOND: i64 = 1_000_000_000;

/// How much reading a caller can wait for. Past it, work fails with [`ErrorKind::WouldBlock`].
pub struct Patience(AtomicI64);

impl Patience {
    pub fn brief() -> Self {
        Self(AtomicI64::new(8 << 20))
    }

    pub fn endless() -> Self {
        Self(AtomicI64::new(i64::MAX))
    }

    pub fn spend(&self, size: u64) -> io::Result<()> {
        const OPENING: i64 = 16 << 10;
        let cost = size.min(1 << 44) as i64 + OPENING;
        if self.0.fetch_sub(cost, Relaxed) < cost { Err(ErrorKind::WouldBlock.into()) } else { Ok(()) }
    }
}

#[derive(Default)]
pub struct Digests {
    saved: Saved,
    learnt: Mutex<Learnt>,
    /// Ends all reading, so that a large file does not delay Ctrl-C.
    pub is_halted: AtomicBool,
}

#[derive(Default)]
struct Learnt {
    journal: Option<Journal>,
    rows: Map<u64, [u8; ROW]>,
    /// Files that were read too soon after they were written.
    young: Vec<Vec<u8>>,
}

fn head(stamp: &Stamp) -> [u8; ROW / 2] {
    let numbers = [stamp.identity, stamp.size, stamp.modified as u64, stamp.changed as u64].map(u64::to_le_bytes);
    std::array::from_fn(|at| numbers[at / 8][at % 8])
}

/// The nanoseconds until a write would surely change the stamp: file times advance in ticks.
fn youth(stamp: &Stamp) -> i64 {
    let tick = if stamp.changed % SECOND == 0 { 2 * SECOND } else { 0 } + SECOND / 50;
    let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_nanos() as i64);
    stamp.changed.saturating_add(tick).saturating_sub(now)
}

impl Digests {
    pub fn open(path: PathBuf) -> io::Result<Self> {
        let (journal, frames) = Journal::open(path)?;
        let learnt = Mutex::new(Learnt { journal: Some(journal), ..Learnt::default() });
        Ok(Self { saved: Saved::new(frames), learnt, is_halted: AtomicBool::new(false) })
    }

    #[inline]
    pub(crate) fn recall(&self, stamp: &Stamp) -> Option<Digest> {
        let head = head(stamp);
        match self.saved.recall(&head) {
            Some(digest) => digest.try_into().ok(),
            None => locked(&self.learnt).rows.get(&stamp.identity)?.strip_prefix(&head)?.try_into().ok(),
        }
    }

    /// The digest of the file that has this stamp.
    #[inline]
    pub fn of(&self, root: &Root, path: &[u8], stamp: &Stamp, patience: &Patience) -> io::Result<Digest> {
        if let Some(digest) = self.recall(stamp) {
            return Ok(digest);
        }
        patience.spend(stamp.size)?;
        self.read(root, path, stamp, &mut io::sink())
    }

    /// Reads a file into `copy`, in constant memory, and returns the digest of what was read.
    pub fn read(&self, root: &Root, path: &[u8], stamp: &Stamp, copy: &mut dyn Write) -> io::Result<Digest> {
        if stamp.size >= LARGE
            && let wait @ 1..100_000_000 = youth(stamp)
        {
            std::thread::sleep(Duration::from_nanos(wait as u64));
        }
        let is_young = youth(stamp) > 0;
        let mut file = system::read(root, path).map_err(|error| about(path, error))?;
        let (mut hasher, mut buffer) = (blake3::Hasher::new(), vec![0; (stamp.size + 1).clamp(512, CHUNK) as usize]);
        loop {
            if self.is_halted.load(Relaxed) {
                return Err(io::Error::other("the run was stopped"));
            }
            let length = file.read(&mut buffer).map_err(|error| about(path, error))?;
            hasher.update(&buffer[..length]);
            copy.write_all(&buffer[..length])?;
            if length == 0 || length < buffer.len() && hasher.count() == stamp.size {
                break;
            }
        }
        let digest: Digest = hasher.finalize().into();
        if is_young {
            locked(&self.learnt).young.push(path.into());
        } else if hasher.count() == stamp.size && system::stat_of(&file)?.stamp == *stamp {
            let (head, learnt) = (head(stamp), &mut *locked(&self.learnt));
            let row = std::array::from_fn(|at| if at < head.len() { head[at] } else { digest[at - head.len()] });
            if learnt.rows.insert(stamp.identity, row) != Some(row) {
                learnt.journal.iter_mut().for_each(|journal| journal.unsaved.extend(row));
            }
        }
        Ok(digest)
    }

    pub fn flush(&self) -> io::Result<()> {
        locked(&self.learnt).journal.as_mut().map_or(Ok(()), Journal::flush)
    }

    /// Saves what was learnt. If every file was asked for, those that were not may be forgotten.
    pub fn close(&self, root: &Root, has_seen_all: bool) -> io::Result<()> {
        let mut young = std::mem::take(&mut locked(&self.learnt).young);
        young.sort_unstable();
        young.dedup();
        // They are still in memory now, and may not be for the next run.
        spread(&young, 256, |path| {
            let stat = root.stat(path, true).ok()??;
            (stat.kind.is_file() && youth(&stat.stamp) <= 0)
                .then(|| self.of(root, path, &stat.stamp, &Patience::endless()))
        });
        let Learnt { journal: Some(journal), rows: learnt, .. } = &mut *locked(&self.learnt) else { return Ok(()) };
        journal.flush()?;
        let forgets = has_seen_all || self.saved.count > 4 << 20;
        let most_kept = if forgets { self.saved.used() } else { self.saved.count } + learnt.len();
        if journal.length() as usize / ROW > 2 * most_kept + 4096 {
            let kept = self.saved.rows(forgets).into_iter().filter(|row| !learnt.contains_key(&saved::identity(row)));
            journal.rewrite(kept.chain(learnt.values().map(|row| &row[..])))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_was_just_written_is_read_again() {
        let folder = std::env::temp_dir().join(format!("edgewise-digests-{}", std::process::id()));
        std::fs::create_dir_all(&folder).unwrap();
        let (root, digests) = (Root::open(folder.clone()).unwrap(), Digests::default());
        let stamp = loop {
            std::fs::write(folder.join("a"), "one").unwrap();
            let stamp = root.stat(b"a", true).unwrap().unwrap().stamp;
            let digests = Digests::default();
            digests.of(&root, b"a", &stamp, &Patience::endless()).unwrap();
            // On a busy machine the tick may have passed already.
            if youth(&stamp) > 0 {
                assert_eq!(digests.recall(&stamp), None);
                break stamp;
            }
        };
        std::thread::sleep(Duration::from_nanos(youth(&stamp).max(0) as u64 + 1));
        digests.of(&root, b"a", &stamp, &Patience::endless()).unwrap();
        assert_eq!(digests.recall(&stamp), Some(blake3::hash(b"one").into()));
        assert_eq!(digests.recall(&Stamp { changed: stamp.changed + 1, ..stamp }), None);
        std::fs::remove_dir_all(folder).unwrap();
    }
}
