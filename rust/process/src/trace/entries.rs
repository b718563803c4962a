//! A trace's entries, packed: a command may use very many files, in few folders.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::{HashMap, HashTable};
use serde::{Deserialize, Serialize, Serializer};

use super::{Entry, Kind, Stat, Usage, Uses};

/// One entry for each path, in the order of first sight.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "Vec<Entry>")]
pub struct Entries {
    rows: Vec<Row>,
    /// The names, and each folder's path once.
    text: Vec<u8>,
    /// Positions in `rows`, by path.
    index: HashTable<u32>,
    folders: HashTable<Span>,
    /// By position in `rows`.
    listings: HashMap<usize, Names, RandomState>,
    hasher: RandomState,
}

#[derive(Clone)]
struct Row {
    /// With its last slash.
    folder: Span,
    name: Span,
    usage: Usage,
}

/// A stretch of the text.
#[derive(Clone, Copy)]
struct Span {
    start: u32,
    end: u32,
}

impl Span {
    fn append(piece: &[u8], text: &mut Vec<u8>) -> Self {
        let start = text.len() as u32;
        text.extend_from_slice(piece);
        Self { start, end: text.len().try_into().expect("the names in a trace take less than 4 GB") }
    }

    fn of(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize..self.end as usize]
    }
}

impl Row {
    fn split_path<'t>(&self, text: &'t [u8]) -> (&'t [u8], &'t [u8]) {
        (self.folder.of(text), self.name.of(text))
    }
}

fn split(path: &[u8]) -> (&[u8], &[u8]) {
    path.split_at(memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1))
}

impl Entries {
    pub fn get(&self, path: &[u8]) -> Option<Usage> {
        self.position(path).map(|position| self.rows[position].usage)
    }

    pub fn iter(&self) -> impl Iterator<Item = Entry> {
        (0..self.rows.len()).map(|position| self.entry(position))
    }

    /// The entries that have any of these uses.
    pub fn with(&self, uses: Uses) -> impl Iterator<Item = Entry> {
        let has_use = move |&position: &usize| self.rows[position].usage.uses.intersects(uses);
        (0..self.rows.len()).filter(has_use).map(|position| self.entry(position))
    }

    /// Notes a use of a path, at which `now` is what there is. Returns all its uses so far.
    pub fn note(&mut self, path: &[u8], now: Option<Stat>, mut uses: Uses) -> Uses {
        // Paths in /dev are resolved like any other, since some are links to descriptors.
        if is_device(path) {
            return uses;
        }
        let position = self.position(path).unwrap_or_else(|| self.add(path, now));
        let usage = &mut self.rows[position].usage;
        if !Uses::EXAMINED.contains(usage.uses) {
            uses.remove(Uses::REPLACED);
        }
        // A call is noted before it happens. If the old content is still there, the call that was to replace it failed.
        let takes_content = uses.intersects(Uses::READ | Uses::EXECUTED | Uses::LISTED | Uses::FOLLOWED);
        if takes_content && usage.before.zip(now).is_some_and(|(before, now)| is_same(before, now)) {
            usage.uses.remove(Uses::REPLACED);
        }
        usage.uses |= uses;
        usage.uses
    }

    /// Only a folder's first listing is kept.
    pub fn note_listing(&mut self, folder: &[u8], now: Option<Stat>, names: Names) {
        self.note(folder, now, Uses::LISTED);
        if let Some(position) = self.position(folder) {
            self.listings.entry(position).or_insert(names);
        }
    }

    fn entry(&self, position: usize) -> Entry {
        let row = &self.rows[position];
        let (folder, name) = row.split_path(&self.text);
        Entry {
            path: [folder, name].concat(),
            uses: row.usage.uses,
            before: row.usage.before,
            names: self.listings.get(&position).cloned(),
        }
    }

    fn position(&self, path: &[u8]) -> Option<usize> {
        let wanted = split(path);
        let is_wanted = |&position: &u32| self.rows[position as usize].split_path(&self.text) == wanted;
        self.index.find(self.hasher.hash_one(wanted), is_wanted).map(|&position| position as usize)
    }

    fn add(&mut self, path: &[u8], before: Option<Stat>) -> usize {
        let (folder, name) = split(path);
        let row = Row {
            folder: self.folder(folder),
            name: Span::append(name, &mut self.text),
            usage: Usage { uses: Uses::empty(), before },
        };
        let position = self.rows.len();
        self.rows.push(row);
        let hash_at = |&position: &u32| self.hasher.hash_one(self.rows[position as usize].split_path(&self.text));
        self.index.insert_unique(self.hasher.hash_one((folder, name)), position as u32, hash_at);
        position
    }

    fn folder(&mut self, path: &[u8]) -> Span {
        let hash = self.hasher.hash_one(path);
        if let Some(&known) = self.folders.find(hash, |known| known.of(&self.text) == path) {
            return known;
        }
        let folder = Span::append(path, &mut self.text);
        self.folders.insert_unique(hash, folder, |known| self.hasher.hash_one(known.of(&self.text)));
        folder
    }
}

fn is_device(path: &[u8]) -> bool {
    let rest_after = |folder: &[u8]| path.strip_prefix(folder).filter(|rest| matches!(rest, [] | [b'/', ..]));
    rest_after(b"/dev").is_some() && rest_after(b"/dev/shm").is_none()
}

fn is_same(before: Stat, now: Stat) -> bool {
    match (before.kind, now.kind) {
        (Kind::Folder, Kind::Folder) => before.inode == now.inode,
        _ => before == now,
    }
}

/// Entries from several traces may have one path. All of them are kept, and [`Entries::get`] finds any one.
impl FromIterator<Entry> for Entries {
    fn from_iter<I: IntoIterator<Item = Entry>>(list: I) -> Self {
        let mut entries = Self::default();
        for entry in list {
            let position = entries.add(&entry.path, entry.before);
            entries.rows[position].usage.uses = entry.uses;
            entries.listings.extend(entry.names.map(|names| (position, names)));
        }
        entries
    }
}

impl From<Vec<Entry>> for Entries {
    fn from(list: Vec<Entry>) -> Self {
        Self::from_iter(list)
    }
}

impl Serialize for Entries {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.iter())
    }
}

impl PartialEq for Entries {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Eq for Entries {}

impl std::fmt::Debug for Entries {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_list().entries(self.iter()).finish()
    }
}

/// The sorted names in a folder, without `.` and `..`. A zero byte parts them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Names(Vec<u8>);

impl Names {
    pub fn new(mut names: Vec<&[u8]>) -> Self {
        names.sort_unstable();
        Self(names.join(&0))
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.0.split(|&byte| byte == 0).filter(|name| !name.is_empty())
    }
}
