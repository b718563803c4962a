//! The one writer of stored files: for hits, staging folders, and what comes back from a cluster.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use edgewise_core::paths::bytes::{ancestors, is_within};
use edgewise_core::table::Set;

use crate::receipt::{File, is_safe};
use crate::shown;
use crate::spread::spread;
use crate::store::Blobs;
use crate::system::{self, Kind, Root, about, os_path, relocate};

/// Files that have been copied out of a store and checked, and are not yet in their places.
pub(crate) struct FetchedTree<'a> {
    /// Sorted by path. Each one's content is at `prefix`, with its number added.
    files: Vec<File<'a>>,
    prefix: OsString,
    /// How many of them have been moved into their places.
    installed: usize,
}

impl Drop for FetchedTree<'_> {
    fn drop(&mut self) {
        for number in self.installed..self.files.len() {
            let _ = fs::remove_file(self.place(number));
        }
    }
}

fn fetch_file(blobs: &dyn Blobs, file: &File, place: &Path) -> io::Result<()> {
    let fetched = match file.kind {
        Kind::Folder | Kind::Other => Ok(()),
        Kind::Link => blobs.read(&file.digest).and_then(|target| system::link(os_path(&target), place)),
        Kind::File | Kind::Executable => blobs.copy(&file.digest, &mut system::create(place, file.mode)?),
    };
    fetched.map_err(|error| match error.kind() {
        kind @ (ErrorKind::NotFound | ErrorKind::InvalidData) => {
            io::Error::new(kind, format!("the stored copy of {} {error}", shown(file.path)))
        }
        _ => about(file.path, error),
    })
}

impl<'a> FetchedTree<'a> {
    /// The copies wait in `temporary`. A folder of their own would take longer to make than a few files do.
    pub fn fetch(blobs: &dyn Blobs, files: Vec<File<'a>>, temporary: &Path) -> io::Result<Self> {
        if let Some(file) = files.iter().find(|file| !is_safe(file.path)) {
            let message = format!("a stored result names the path {}, which leaves its folder", shown(file.path));
            return Err(io::Error::new(ErrorKind::Unsupported, message));
        }
        if !temporary.is_dir() {
            fs::create_dir_all(temporary)?;
        }
        let unique = RandomState::new().hash_one(std::process::id());
        let tree = Self { files, prefix: temporary.join(format!(".edgewise-{unique:016x}-")).into(), installed: 0 };
        let numbers = Vec::from_iter(0..tree.files.len());
        for fetched in spread(&numbers, 16, |&number| fetch_file(blobs, &tree.files[number], &tree.place(number))) {
            fetched?;
        }
        Ok(tree)
    }

    fn place(&self, number: usize) -> PathBuf {
        let mut place = self.prefix.clone();
        place.push(number.to_string());
        place.into()
    }

    /// Moves the files into the root. Nothing is written through a link, unless `may_follow` says so of it.
    pub fn install(mut self, root: &Root, may_follow: impl Fn(&[u8]) -> bool) -> io::Result<()> {
        let mut checked: &[u8] = b"";
        for (number, file) in self.files.iter().enumerate() {
            for folder in ancestors(file.path).filter(|folder| !is_within(checked, folder)) {
                let is_sound = root.stat(folder, false)?.is_none_or(|stat| stat.kind == Kind::Folder);
                if !is_sound && !may_follow(folder) {
                    let message = format!("the path {} leads through a link or a file", shown(file.path));
                    return Err(io::Error::new(ErrorKind::Unsupported, message));
                }
            }
            checked = ancestors(file.path).next_back().unwrap_or_default();
            let path = root.join(file.path);
            let placed = match file.kind {
                Kind::Folder => fs::create_dir_all(path),
                Kind::Other => Ok(()),
                _ => relocate(&self.place(number), &path),
            };
            placed.map_err(|error| about(file.path, error))?;
            self.installed = number + 1;
        }
        Ok(())
    }
}

/// In lower case, since on some file systems two paths that differ in case are one.
pub(super) fn link_paths<'a>(files: impl Iterator<Item = File<'a>>) -> Set<Vec<u8>> {
    files.filter(|file| file.kind == Kind::Link).map(|file| file.path.to_ascii_lowercase()).collect()
}

/// Gives folders their modes. The innermost go first, since a mode may shut even its owner out.
pub(super) fn set_folder_modes<'a>(root: &Root, sorted: impl DoubleEndedIterator<Item = &'a File<'a>>) {
    for folder in sorted.rev().filter(|file| file.kind == Kind::Folder) {
        let found = root.stat(folder.path, true).ok().flatten();
        if found.is_some_and(|stat| stat.kind == Kind::Folder && stat.mode != folder.mode) {
            // A mount point may belong to someone else.
            let _ = system::set_mode(&root.join(folder.path), folder.mode);
        }
    }
}

/// Writes files into a folder. Nothing there changes until all have been fetched and checked.
///
/// Of two files with one path the later counts, and a link gives way to the files that were read through it.
/// Links that are in the folder already are followed only with `follows_links`.
pub fn write_tree(blobs: &dyn Blobs, root: &Root, files: &[File], follows_links: bool) -> io::Result<()> {
    let mut by_path: BTreeMap<&[u8], File> = files.iter().map(|file| (file.path, *file)).collect();
    let folders: Set<&[u8]> = files.iter().flat_map(|file| ancestors(file.path)).collect();
    by_path.retain(|path, file| file.kind != Kind::Link || !folders.contains(path));
    let files: Vec<File> = by_path.values().copied().collect();
    let links = link_paths(files.iter().copied());
    let may_follow = |folder: &[u8]| follows_links && !links.contains(&folder.to_ascii_lowercase());
    FetchedTree::fetch(blobs, files.clone(), &root.path)?.install(root, may_follow)?;
    set_folder_modes(root, files.iter());
    Ok(())
}
