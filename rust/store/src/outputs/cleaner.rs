//! Takes a node's files away, or replaces them with a stored result.
//!
//! A file is deleted only if the node made it and the store has a copy. Otherwise it is moved: into
//! the run's record if the node made it, and aside, for good, if anyone else did.

use std::cell::LazyCell;
use std::fs;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use edgewise_core::paths::Pattern;
use edgewise_core::paths::bytes::{ancestors, is_within};
use edgewise_core::table::{Map, Set};
use edgewise_process::Log;

use super::bytecode::{self, is_bytecode};
use super::collect::has_mode_of;
use super::tree::{FetchedTree, link_paths, set_folder_modes};
use super::{Collector, OwnedFiles};
use crate::budget::IoBudget;
use crate::host::Host;
use crate::receipt::{File, Receipt};
use crate::shown;
use crate::store::DiskStore;
use crate::system::{self, Kind, about, os_path, relocate};
use crate::walk::{self, Found};

/// Up to this many folders, git is asked about each, and past it about the whole root.
const FEW_FOLDERS: usize = 4;

/// Changes what is in a root, for one node.
pub(crate) struct Cleaner<'a> {
    pub host: &'a Host,
    pub store: &'a DiskStore,
    pub owned: &'a OwnedFiles<'a>,
    /// The files of the node's latest result in this root.
    pub made: Map<&'a [u8], File<'a>>,
    /// The paths in its earlier results. Finding them takes a search.
    pub made_earlier: &'a dyn Fn() -> Set<Vec<u8>>,
    /// Where the user's files go.
    pub aside: PathBuf,
    /// Where the node's own files go, if the store has no copy.
    pub retired: PathBuf,
    /// The paths that have been moved aside.
    pub moved: Vec<Vec<u8>>,
}

/// The first of `base`, `base.1`, ... that has none of these files yet.
fn free_folder(base: &Path, files: &[&Found]) -> PathBuf {
    let is_free = |folder: &Path, file: &Found| {
        let place = folder.join(os_path(&file.path));
        file.stat.kind == Kind::Folder
            || place.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound)
    };
    let mut folder = base.to_path_buf();
    for number in 1..1000 {
        if files.iter().all(|file| is_free(&folder, file)) {
            break;
        }
        folder = os_path(&[system::bytes(base), format!(".{number}").as_bytes()].concat()).into();
    }
    folder
}

impl Cleaner<'_> {
    fn made(&self, found: &Found) -> Option<&File<'_>> {
        self.made.get(&*self.host.without_secrets(&found.path))
    }

    /// The tracked paths in some folders of the root.
    fn tracked(&self, folders: Set<&[u8]>) -> io::Result<Vec<Vec<u8>>> {
        let Host { root, project, .. } = self.host;
        let real_root = fs::canonicalize(&root.path)?;
        let mut tracked = Vec::new();
        let mut plain = Vec::new();
        for folder in folders {
            let real = fs::canonicalize(root.join(folder))?;
            if real == real_root.join(os_path(folder)) {
                plain.push(folder);
            } else {
                // Git knows nothing of a path that leads through a link.
                tracked.extend(project.tracked_files(&real, b"")?.iter().map(|path| walk::join(folder, path)));
            }
        }
        if plain.len() > FEW_FOLDERS {
            plain = vec![b""];
        }
        for folder in plain {
            tracked.extend(project.tracked_files(&root.path, folder)?);
        }
        Ok(tracked)
    }

    /// Refuses an output folder in which git tracks a file that the node never made, and which is not `coming`.
    pub fn refuse_sources(&self, coming: &Map<&[u8], File>) -> io::Result<()> {
        let mut strangers = Map::default();
        for found in self.owned.found() {
            if found.stat.kind != Kind::Folder
                && self.made(found).is_none()
                && !coming.contains_key(&found.path[..])
                && let Some(owner) = self.owned.owner(&found.path)
                && owner.covers(ancestors(&found.path).next_back().unwrap_or_default())
            {
                strangers.insert(&found.path[..], owner);
            }
        }
        if strangers.is_empty() {
            return Ok(());
        }
        let tracked = self.tracked(strangers.values().map(|owner| owner.prefix()).collect()).map_err(|error| {
            io::Error::other(format!("its outputs were left alone, since they may hold files that git tracks: {error}"))
        })?;
        let made_earlier = LazyCell::new(self.made_earlier);
        for path in &tracked {
            if let Some(owner) = strangers.get(&path[..]).filter(|_| !made_earlier.contains(path)) {
                return Err(io::Error::other(format!(
                    "its output {} holds {}, which git tracks and this node never made; a node starts without its outputs, so name only the generated files, by a glob such as {}",
                    shown(owner.bytes()),
                    shown(path),
                    shown(&walk::join(owner.prefix(), b"**/*.gen.*")),
                )));
            }
        }
        Ok(())
    }

    /// Lets the owner change what is inside each folder, whatever mode the node gave it.
    fn open_folders(&self) {
        for folder in self.owned.found().filter(|found| found.stat.kind == Kind::Folder) {
            if folder.stat.mode & 0o700 != 0o700 {
                let _ = system::set_mode(&self.host.root.join(&folder.path), folder.stat.mode | 0o700);
            }
        }
    }

    /// Removes a folder that has been emptied. One that is a mount point or a user's link stays.
    fn remove_folder(&self, folder: &Found) -> io::Result<()> {
        match fs::remove_dir(self.host.root.join(&folder.path)) {
            Err(error) if matches!(error.kind(), ErrorKind::ResourceBusy | ErrorKind::NotADirectory) => Ok(()),
            // It holds something that stays, such as a report or a mount point.
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(()),
            removed => removed,
        }
    }

    /// Moves a file of the node's own making into the state, which holds no secret.
    fn retire(&self, file: &Found, folder: &Path) -> io::Result<()> {
        let from = self.host.root.join(&file.path);
        let to = folder.join(os_path(&self.host.secrets.mask(&file.path)));
        if !Collector::new(self.host, &IoBudget::unlimited()).has_secret(file)? {
            return relocate(&from, &to);
        }
        if file.stat.kind.is_file() {
            let mut source = fs::File::open(&from)?;
            let mut masked = Log::new(to, self.host.secrets.clone());
            let mut buffer = vec![0; 1 << 16];
            while let length @ 1.. = source.read(&mut buffer)? {
                masked.write(&buffer[..length])?;
            }
            masked.close()?;
        }
        fs::remove_file(from)
    }

    fn remove(&mut self, mut unwanted: Vec<&Found>) -> io::Result<()> {
        // What is inside a folder goes before the folder.
        unwanted.sort_unstable_by(|a, b| b.path.cmp(&a.path));
        let budget = IoBudget::unlimited();
        let collector = Collector::new(self.host, &budget);
        let aside = LazyCell::new(|| free_folder(&self.aside, &unwanted));
        let mut moved = Vec::new();
        for &file in &unwanted {
            let path = self.host.root.join(&file.path);
            let own = self.made(file).filter(|own| collector.has_content_of(file, own).unwrap_or(false));
            let removed = if file.stat.kind == Kind::Folder {
                self.remove_folder(file)
            } else if own.is_some_and(|own| self.store.holds(&own.digest)) {
                fs::remove_file(path)
            } else if own.is_some() || is_bytecode(&file.path) {
                self.retire(file, &self.retired)
            } else {
                relocate(&path, &aside.join(os_path(&file.path))).inspect(|()| moved.push(file.path.clone()))
            };
            if let Err(error) = removed {
                self.moved.append(&mut moved);
                return Err(about(&self.host.secrets.mask(&file.path), error));
            }
        }
        // A tree such as a git repository is broken without its empty folders.
        for &folder in unwanted.iter().filter(|found| !moved.is_empty() && found.stat.kind == Kind::Folder) {
            if self.made(folder).is_none() {
                fs::create_dir_all(aside.join(os_path(&folder.path)))?;
            }
        }
        self.moved.append(&mut moved);
        Ok(())
    }

    /// Removes all that the node owns.
    pub fn clear(&mut self) -> io::Result<()> {
        self.refuse_sources(&Map::default())?;
        self.open_folders();
        self.remove(self.owned.found().collect())
    }

    /// Moves the outputs of an attempt that does not count into a folder. Returns the paths of the files among them.
    pub fn withdraw(&self, folder: &Path) -> io::Result<Vec<Vec<u8>>> {
        let found = &self.owned.outputs.found;
        let files = found.iter().filter(|found| found.stat.kind != Kind::Folder);
        let paths: Vec<Vec<u8>> = files.map(|file| file.path.clone()).collect();
        self.open_folders();
        for file in found.iter().rev() {
            let masked = self.host.secrets.mask(&file.path);
            let withdrawn = match file.stat.kind {
                Kind::Folder if paths.is_empty() => self.remove_folder(file),
                Kind::Folder => {
                    fs::create_dir_all(folder.join(os_path(&masked))).and_then(|()| self.remove_folder(file))
                }
                _ => self.retire(file, folder),
            };
            withdrawn.map_err(|error| about(&masked, error))?;
        }
        Ok(paths)
    }

    /// Leaves exactly the receipt's files. Nothing is touched until each has been copied into `temporary` and checked.
    pub fn restore(&mut self, receipt: &Receipt, temporary: &Path, budget: &IoBudget) -> io::Result<()> {
        let root = &self.host.root;
        let owned = self.owned;
        owned.refuse_virtual_environment()?;
        if let Some(file) = receipt.files().find(|file| owned.owner(file.path).is_none()) {
            return Err(io::Error::other(format!("it names {}, which is no declared output", shown(file.path))));
        }
        let mut coming: Map<&[u8], File> = receipt.files().map(|file| (file.path, file)).collect();
        self.refuse_sources(&coming)?;

        let collector = Collector::new(self.host, budget);
        let mut unwanted = Vec::new();
        let mut wrong_modes = Vec::new();
        for found in owned.found() {
            match coming.get(&found.path[..]) {
                Some(file) if collector.has_content_of(found, file)? => {
                    if file.kind.is_file() && !has_mode_of(found, file) {
                        wrong_modes.push(*file);
                    }
                    coming.remove(&found.path[..]);
                }
                _ => unwanted.push(found),
            }
        }
        let mut missing: Vec<File> = coming.into_values().collect();
        missing.sort_unstable_by_key(|file| file.path);
        missing.iter().try_for_each(|file| budget.spend(file.size))?;
        unwanted.iter().try_for_each(|_| budget.spend(0))?;
        let fetched = FetchedTree::fetch(self.store, missing.clone(), temporary)?;

        self.open_folders();
        self.remove(unwanted)?;
        let links = link_paths(receipt.files());
        // A link is the user's if an output lies in it, or if it stands for an output folder.
        let is_users = |folder: &[u8]| {
            let leads_through = |pattern: &Pattern| is_within(pattern.prefix(), folder);
            !links.contains(&folder.to_ascii_lowercase()) && owned.patterns().any(leads_through)
        };
        fetched.install(root, is_users)?;
        for file in wrong_modes {
            system::set_mode(&root.join(file.path), file.mode).map_err(|error| about(file.path, error))?;
        }
        let mut all: Vec<File> = receipt.files().collect();
        all.sort_unstable_by_key(|file| file.path);
        // Bytecode that is itself among the outputs belongs to these sources.
        if !all.iter().any(|file| is_bytecode(file.path)) {
            bytecode::remove_outdated(root, missing.iter().map(|file| (file.path, i64::MAX)));
        }
        set_folder_modes(root, all.iter());
        Ok(())
    }
}
