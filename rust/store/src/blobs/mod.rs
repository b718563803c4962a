//! The content store, which any number of roots and processes may share.

mod collect;
mod index;

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};

use edgewise_core::hash::{Digest, hex_text};
use edgewise_core::table::Map;

pub use collect::{Limits, Usage};
pub use index::Role;

use self::index::{Index, Row, Turn};
use crate::locked;
use crate::system::{self, is_absent};

/// The version of every stored format: the store, a root's state, records and bundles.
pub const FORMAT: u32 = 1;
/// Up to this size a blob goes into the pack, since making a file costs more than all else about it.
pub const SMALL: u64 = 16 << 10;

/// Refuses a folder that another format wrote. With `marks`, makes the folder and says whose it is.
pub fn check_format(folder: &Path, marks: bool) -> io::Result<()> {
    let path = folder.join("format");
    let text = match fs::read(&path) {
        Err(error) if is_absent(&error) => Vec::new(),
        text => text?,
    };
    match String::from_utf8_lossy(&text).trim().strip_prefix("edgewise ").and_then(|number| number.parse::<u32>().ok())
    {
        Some(FORMAT) => Ok(()),
        Some(other) => Err(io::Error::new(
            ErrorKind::Unsupported,
            format!(
                "{} has format {other}, and this release of Edgewise reads format {FORMAT}; upgrade Edgewise, or remove the folder",
                folder.display()
            ),
        )),
        None if marks => {
            fs::create_dir_all(folder)?;
            if fs::read_dir(folder)?.next().is_none() || folder.ends_with(".edgewise") {
                fs::write(folder.join(".gitignore"), "*\n")?;
            }
            fs::write(path, format!("edgewise {FORMAT}\n"))
        }
        None => Ok(()),
    }
}

pub struct Store {
    pub folder: PathBuf,
    /// It changes whenever something is removed.
    generation: AtomicU64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    index: Index,
    is_loaded: bool,
    /// What the next flush adds.
    pack: Vec<u8>,
    rows: Map<Digest, Row>,
    has_added: bool,
}

impl State {
    /// The content too, if it is in a pack.
    fn find(&self, name: &Digest) -> Option<(Row, Option<Vec<u8>>)> {
        match self.rows.get(name) {
            Some(row) => Some((*row, row.offset.map(|start| self.pack[start as usize..][..row.size as usize].into()))),
            None => self.index.rows.get(name).map(|row| (*row, self.index.packed(row))),
        }
    }

    fn pack(&mut self, name: Digest, role: Role, content: &[u8]) {
        let row = Row { role, offset: Some(self.pack.len() as u64), size: content.len() as u64, time: index::now() };
        self.pack.extend_from_slice(content);
        self.rows.insert(name, row);
    }
}

/// A file that is removed unless it has been moved.
struct Passing(PathBuf);

impl Drop for Passing {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

impl Store {
    /// Writes nothing.
    pub fn open(folder: PathBuf) -> io::Result<Self> {
        check_format(&folder, false)?;
        let has = |name: &str| folder.join(name).symlink_metadata().is_ok();
        // A store's marker is made first, so it is looked for last.
        let taken = ["index", "blobs", "roots", "incoming", "lock"].into_iter().find(|name| has(name));
        let is_marked = || has("format") || folder.parent().is_some_and(|parent| parent.ends_with(".edgewise"));
        if let Some(name) = taken.filter(|_| !is_marked()) {
            let message = format!(
                "{} is no cache of Edgewise, and holds a `{name}` already; give `cache_dir` a folder of its own",
                folder.display()
            );
            return Err(io::Error::new(ErrorKind::Unsupported, message));
        }
        Ok(Self { generation: index::generation(&folder).into(), folder, state: Mutex::default() })
    }

    /// Makes the store if there is none, and notes a ledger whose results a collection should spare.
    pub fn join(&self, ledger: &Path) -> io::Result<()> {
        check_format(&self.folder, true)?;
        if self.generation() == 0 {
            let turn = Turn::take(&self.folder)?;
            let state = &mut *locked(&self.state);
            state.index.append(&self.folder, &[], &Map::default(), &turn)?;
            self.generation.store(state.index.generation, Ordering::Relaxed);
        }
        let note = self.folder.join("roots").join(&hex_text(&blake3::hash(system::bytes(ledger)).into())[..32]);
        if !note.exists() && ledger.parent() != self.folder.parent() {
            fs::create_dir_all(self.folder.join("roots"))?;
            fs::write(note, system::bytes(ledger))?;
        }
        Ok(())
    }

    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Relaxed)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        let mut state = locked(&self.state);
        if !std::mem::replace(&mut state.is_loaded, true) {
            // An index that can't be read is an empty one.
            let _ = state.index.refresh(&self.folder);
        }
        state
    }

    fn path(&self, digest: &Digest) -> PathBuf {
        let name = hex_text(digest);
        self.folder.join("blobs").join(&name[..2]).join(name)
    }

    /// Whether a blob is there. A large one is not read.
    pub fn holds(&self, digest: &Digest) -> bool {
        let found = self.state().find(digest);
        match found {
            Some((_, Some(content))) => blake3::hash(&content) == *digest,
            Some((row, None)) => fs::metadata(self.path(digest)).is_ok_and(|file| file.len() == row.size),
            None => false,
        }
    }

    /// The last `most` bytes of a blob, in memory that does not grow with the rest.
    pub fn read_end(&self, digest: &Digest, most: usize) -> io::Result<Vec<u8>> {
        struct End(VecDeque<u8>, usize);
        impl Write for End {
            fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
                self.0.extend(bytes);
                self.0.drain(..self.0.len().saturating_sub(self.1));
                Ok(bytes.len())
            }

            fn flush(&mut self) -> io::Result<()> {
                Ok(())
            }
        }
        let mut end = End(VecDeque::new(), most);
        self.copy(digest, &mut end).map(|()| end.0.into())
    }

    /// Copies a blob. It fails with `NotFound` if it is missing, and at the end with `InvalidData` if it is corrupt.
    pub fn copy(&self, digest: &Digest, out: &mut dyn Write) -> io::Result<()> {
        let corrupt = || io::Error::new(ErrorKind::InvalidData, "is corrupt");
        let found = self.state().find(digest);
        if let Some((Row { offset: Some(_), .. }, content)) = found {
            return out.write_all(&content.filter(|content| blake3::hash(content) == *digest).ok_or_else(corrupt)?);
        }
        let mut file = File::open(self.path(digest)).map_err(|_| io::Error::new(ErrorKind::NotFound, "is missing"))?;
        let (mut hasher, mut buffer) = (blake3::Hasher::new(), vec![0; 1 << 18]);
        while let length @ 1.. = file.read(&mut buffer)? {
            hasher.update(&buffer[..length]);
            out.write_all(&buffer[..length])?;
        }
        if hasher.finalize() == *digest { Ok(()) } else { Err(corrupt()) }
    }

    pub fn read(&self, digest: &Digest) -> io::Result<Vec<u8>> {
        let mut content = Vec::new();
        self.copy(digest, &mut content).map(|()| content)
    }

    /// The digest of the receipt that was stored under a key.
    pub fn receipt_for(&self, key: &Digest) -> Option<Digest> {
        self.state().find(key)?.1?.try_into().ok()
    }

    pub fn put_key(&self, key: Digest, receipt: &Digest) {
        self.state().pack(key, Role::Key, receipt);
    }

    pub fn put(&self, role: Role, content: &[u8]) -> io::Result<Digest> {
        let digest = blake3::hash(content).into();
        self.put_from(role, content.len() as u64, |out| out.write_all(content).map(|()| digest))
    }

    /// Stores what `fill` writes, which is about `size` bytes, under the digest that it returns.
    pub fn put_from(
        &self,
        role: Role,
        size: u64,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<Digest>,
    ) -> io::Result<Digest> {
        if size > SMALL {
            return self.put_file(role, fill);
        }
        let mut content = Vec::with_capacity(size as usize);
        let digest = fill(&mut content)?;
        if content.len() as u64 > SMALL {
            return self.put(role, &content);
        }
        let mut state = self.state();
        if role != Role::Blob || state.find(&digest).and_then(|found| found.1).is_none_or(|known| known != content) {
            state.pack(digest, role, &content);
        }
        if state.pack.len() > 4 << 20 {
            drop(state);
            self.flush()?;
        }
        Ok(digest)
    }

    fn put_file(&self, role: Role, fill: impl FnOnce(&mut dyn Write) -> io::Result<Digest>) -> io::Result<Digest> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let name =
            format!("{}-{:x}-{}", std::process::id(), index::new_generation(), COUNT.fetch_add(1, Ordering::Relaxed));
        let passing = Passing(self.folder.join("incoming").join(name));
        let mut file = File::create_new(&passing.0).or_else(|_| {
            fs::create_dir_all(self.folder.join("incoming")).and_then(|()| File::create_new(&passing.0))
        })?;
        // The lock tells a collection that this is no leftover.
        let _ = file.try_lock();
        let digest = fill(&mut file)?;
        let row = Row { role, offset: None, size: file.metadata()?.len(), time: index::now() };
        system::relocate(&passing.0, &self.path(&digest))?;
        self.state().rows.insert(digest, row);
        Ok(digest)
    }

    /// Makes what was put last, and lets other processes see it.
    pub fn flush(&self) -> io::Result<()> {
        let State { index, pack, rows, has_added, .. } = &mut *locked(&self.state);
        if !rows.is_empty() {
            index.append(&self.folder, pack, rows, &Turn::take(&self.folder)?)?;
            pack.clear();
            rows.clear();
            *has_added = true;
        }
        Ok(())
    }
}
