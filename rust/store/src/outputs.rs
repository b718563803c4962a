//! The files that a cached node owns: comparing, clearing, gathering and restoring them.
//!
//! A file is deleted only if the node made it and the store has a copy. Otherwise it is moved: into
//! the run's record if the node made it, and aside, for good, if anyone else did.

use std::cell::LazyCell;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use edgewise_core::definition::Definition;
use edgewise_core::hash::Digest;
use edgewise_core::schema::Field;
use edgewise_core::table::{Map, Set};
use edgewise_process::{Log, Secrets};

use crate::blobs::{Role, Store};
use crate::digests::{Digests, Patience};
use crate::receipt::{self, File, Files, Receipt};
use crate::shown;
use crate::spread::spread;
use crate::system::{self, Kind, Root, about, os_path, relocate};
use crate::walk::{self, Found, Pattern, ancestors, name};

/// One node's `outputs`, or its `reports`, and what is there now.
pub(crate) struct Owned<'a> {
    pub patterns: Vec<Pattern<'a>>,
    pub found: Vec<Found>,
}

/// Python writes these wherever it imports from. Nobody else does, and nobody misses them.
fn is_bytecode(path: &[u8]) -> bool {
    name(path) == b"__pycache__"
        || path.ends_with(b".pyc") && ancestors(path).next_back().is_some_and(|folder| name(folder) == b"__pycache__")
}

impl<'a> Owned<'a> {
    /// Outputs, and the reports that are no outputs.
    pub fn find(root: &Root, definition: Definition<'a>) -> io::Result<[Self; 2]> {
        let find = |field| {
            let patterns = walk::patterns(definition, field);
            io::Result::Ok(Self { found: walk::outputs(root, &patterns)?, patterns })
        };
        let (mut outputs, reports) = (find(Field::Outputs)?, find(Field::Reports)?);
        // A report may lie in an output folder, and still enters no key.
        if !reports.found.is_empty() {
            outputs.found.retain(|file| !reports.patterns.iter().any(|report| report.owns(&file.path)));
        }
        Ok([outputs, reports])
    }

    pub fn drop_bytecode(&mut self) {
        self.found.retain(|file| !is_bytecode(&file.path));
    }

    /// A pattern that nothing answers to.
    pub fn unwritten(&self) -> Option<&Pattern<'a>> {
        let is_written = |pattern: &Pattern| match pattern.is_glob {
            true => self.found.iter().any(|file| pattern.owns(&file.path)),
            false => self.found.binary_search_by(|file| file.path[..].cmp(pattern.bytes())).is_ok(),
        };
        self.patterns.iter().find(|pattern| !is_written(pattern))
    }

    pub fn refuse_environment(&self) -> io::Result<()> {
        let marked = self.found.iter().find_map(|file| file.path.strip_suffix(b"/pyvenv.cfg"));
        let Some(path) =
            marked.or_else(|| self.patterns.iter().map(Pattern::prefix).find(|path| name(path) == b".venv"))
        else {
            return Ok(());
        };
        Err(io::Error::other(format!(
            "its output {} is a virtual environment, which holds absolute paths and can't be restored; drop `outputs` and use the installer form, as in `{{run: uv sync, inputs: [pyproject.toml, uv.lock], cache: false}}`",
            shown(path)
        )))
    }
}

/// Reads and hashes what is in a root.
#[derive(Clone, Copy)]
pub(crate) struct Tree<'a> {
    pub root: &'a Root,
    pub digests: &'a Digests,
    pub patience: &'a Patience,
}

impl Tree<'_> {
    /// With a store, the file's content is put there too.
    fn file<'f>(&self, found: &'f Found, store: Option<&Store>) -> io::Result<File<'f>> {
        let (path, stat) = (&found.path[..], found.stat);
        let (digest, size) = match (stat.kind, store) {
            (Kind::Folder | Kind::Other, _) => (Digest::default(), 0),
            (Kind::Link, _) => {
                let target = self.root.link_target(path)?;
                store.map(|store| store.put(Role::Blob, &target)).transpose()?;
                (blake3::hash(&target).into(), stat.stamp.size)
            }
            (_, None) => (self.digests.of(self.root, path, &stat.stamp, self.patience)?, stat.stamp.size),
            (_, Some(store)) => {
                let fill = |out: &mut dyn Write| self.digests.read(self.root, path, &stat.stamp, out);
                (store.put_from(Role::Blob, stat.stamp.size, fill)?, stat.stamp.size)
            }
        };
        Ok(File { path, kind: stat.kind, mode: stat.mode, size, digest })
    }

    /// A list as [`Files`] reads it.
    pub fn gather(&self, found: &[Found], store: Option<&Store>) -> io::Result<Vec<u8>> {
        let mut list = Vec::new();
        for file in spread(found, 64, |found| self.file(found, store)) {
            file?.write(&mut list);
        }
        Ok(list)
    }

    #[inline]
    fn is_same(&self, found: &Found, file: &File) -> io::Result<bool> {
        let is_alike = found.stat.kind == file.kind && (!file.has_content() || found.stat.stamp.size == file.size);
        Ok(is_alike && self.file(found, None)?.digest == file.digest)
    }

    /// Whether exactly these files are there.
    #[inline]
    pub fn holds(&self, found: &[Found], files: Files) -> io::Result<bool> {
        let mut files = files.peekable();
        for found in found {
            match files.next_if(|file| file.path == found.path) {
                Some(file) if self.is_same(found, &file)? => {}
                None if is_bytecode(&found.path) => {}
                _ => return Ok(false),
            }
        }
        Ok(files.next().is_none())
    }

    pub fn has_secret(&self, found: &Found, secrets: &Secrets) -> io::Result<bool> {
        Ok(!secrets.is_empty()
            && found.stat.kind.is_file()
            && secrets.occur_in(system::read(self.root, &found.path)?)?)
    }
}

/// The outputs and the reports of a node in any folder, as lists that [`Files`] reads.
pub fn survey(root: &Root, definition: Definition) -> io::Result<[Vec<u8>; 2]> {
    let [outputs, reports] = Owned::find(root, definition)?;
    let tree = Tree { root, digests: &Digests::default(), patience: &Patience::endless() };
    Ok([tree.gather(&outputs.found, None)?, tree.gather(&reports.found, None)?])
}

/// Changes what is in a root, for one node.
pub(crate) struct Keeper<'a> {
    pub tree: Tree<'a>,
    pub store: &'a Store,
    pub secrets: &'a Secrets,
    /// The latest receipt in this root.
    pub last: Option<Receipt<'a>>,
    /// The paths in its earlier receipts, which a failure or another result has replaced. It takes a search.
    pub once_made: &'a dyn Fn() -> Set<Vec<u8>>,
    /// Where the user's files go.
    pub aside: &'a Path,
    /// Where the node's own files go, in the record.
    pub retired: PathBuf,
    /// The paths that were moved aside.
    pub moved: Vec<Vec<u8>>,
}

/// The first of `base`, `base.1`, ... under which `path` is free.
fn free_place(base: &Path, path: &[u8]) -> PathBuf {
    let mut place = base.join(os_path(path));
    for number in 1..1000 {
        if place.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            break;
        }
        place = os_path(&[system::bytes(base), format!(".{number}").as_bytes()].concat()).join(os_path(path));
    }
    place
}

impl Keeper<'_> {
    /// Refuses to touch a folder in which git tracks a file that the node never made.
    fn refuse_sources(&self, owned: &Owned, made: &Map<&[u8], File>, coming: &Map<&[u8], File>) -> io::Result<()> {
        let is_stranger = |file: &&Found| {
            file.stat.kind != Kind::Folder && !made.contains_key(&file.path[..]) && !coming.contains_key(&file.path[..])
        };
        for pattern in &owned.patterns {
            let is_in_folder =
                |file: &&Found| ancestors(&file.path).any(|folder| pattern.matches(folder) || pattern.covers(folder));
            let strangers: Set<&[u8]> =
                owned.found.iter().filter(is_stranger).filter(is_in_folder).map(|file| &file.path[..]).collect();
            if strangers.is_empty() {
                continue;
            }
            let mut git = Command::new("git");
            git.args(["--literal-pathspecs", "ls-files", "-z", "--recurse-submodules", "--"])
                .arg(Path::new(".").join(os_path(pattern.prefix())));
            let listed = git
                .current_dir(&self.tree.root.path)
                .stdin(Stdio::null())
                .output()
                .map(|ended| ended.stdout)
                .unwrap_or_default();
            let once_made = LazyCell::new(self.once_made);
            let is_source = |path: &&[u8]| strangers.contains(path) && !once_made.contains(*path);
            if let Some(path) = listed.split(|&byte| byte == 0).find(is_source) {
                let folder = String::from_utf8_lossy(pattern.prefix());
                return Err(io::Error::other(format!(
                    "its output {} holds {}, which git tracks and this node never made; a node starts without its outputs, so name only the generated files, by a glob such as {}",
                    shown(pattern.bytes()),
                    shown(path),
                    shown(format!("{folder}/**/*.gen.*").trim_start_matches('/').as_bytes()),
                )));
            }
        }
        Ok(())
    }

    /// Moves a file of the node's own making into the record, which holds no secret.
    fn retire(&self, file: &Found) -> io::Result<()> {
        let (from, to) = (self.tree.root.join(&file.path), free_place(&self.retired, &file.path));
        if !self.tree.has_secret(file, self.secrets)? {
            return relocate(&from, &to);
        }
        let (mut source, mut masked, mut buffer) =
            (fs::File::open(&from)?, Log::new(to, self.secrets.clone()), vec![0; 1 << 16]);
        while let length @ 1.. = io::Read::read(&mut source, &mut buffer)? {
            masked.write(&buffer[..length])?;
        }
        masked.close()?;
        fs::remove_file(from)
    }

    fn dispose(&mut self, file: &Found, made: &Map<&[u8], File>) -> io::Result<()> {
        let (path, own) = (self.tree.root.join(&file.path), made.get(&file.path[..]));
        let endless = Patience::endless();
        match own {
            _ if file.stat.kind == Kind::Folder => fs::remove_dir(path),
            Some(own) if (Tree { patience: &endless, ..self.tree }).is_same(file, own).unwrap_or(false) => {
                if self.store.holds(&own.digest) { fs::remove_file(path) } else { self.retire(file) }
            }
            _ if is_bytecode(&file.path) => self.retire(file),
            _ => relocate(&path, &free_place(self.aside, &file.path)).map(|()| self.moved.push(file.path.clone())),
        }
        .map_err(|error| about(&file.path, error))
    }

    /// Removes all that the node owns.
    pub fn clear(&mut self, owned: &[Owned; 2]) -> io::Result<()> {
        self.replace(owned, &Map::default(), |_| Ok(()))
    }

    /// Removes all but what is `coming`. `prepare` is given the paths that are right already, and can still refuse.
    fn replace(
        &mut self,
        owned: &[Owned; 2],
        coming: &Map<&[u8], File>,
        prepare: impl FnOnce(&Set<&[u8]>) -> io::Result<()>,
    ) -> io::Result<()> {
        owned[0].refuse_environment()?;
        let last = self.last;
        let made = last.iter().flat_map(Receipt::files).map(|file| (file.path, file)).collect();
        owned.iter().try_for_each(|owned| self.refuse_sources(owned, &made, coming))?;
        let (mut right, mut wrong) = (Set::default(), Vec::new());
        for found in owned.iter().flat_map(|owned| &owned.found) {
            match coming.get(&found.path[..]) {
                Some(file) if self.tree.is_same(found, file)? => drop(right.insert(&found.path[..])),
                _ => wrong.push(found),
            }
        }
        prepare(&right)?;
        // What is inside a folder goes before the folder.
        wrong.sort_unstable_by(|a, b| b.path.cmp(&a.path));
        wrong.into_iter().try_for_each(|file| self.dispose(file, &made))
    }

    /// Moves what a failed attempt wrote into the record. Reports stay, and so do the folders around them.
    pub fn withdraw(&self, outputs: &Owned) -> io::Result<()> {
        for file in outputs.found.iter().rev() {
            match file.stat.kind {
                Kind::Folder => drop(fs::remove_dir(self.tree.root.join(&file.path))),
                _ => self.retire(file).map_err(|error| about(&file.path, error))?,
            }
        }
        Ok(())
    }

    /// Leaves exactly the receipt's files. Nothing is touched until each has been copied to `staging` and checked.
    pub fn restore(&mut self, owned: &[Owned; 2], receipt: &Receipt, staging: &Path) -> io::Result<()> {
        let mut files = Vec::new();
        for (owned, listed) in owned.iter().zip([receipt.outputs, receipt.reports]) {
            for file in listed {
                let owner =
                    owned.patterns.iter().find(|pattern| receipt::is_safe(file.path) && pattern.owns(file.path));
                let owner = owner.ok_or_else(|| {
                    io::Error::other(format!("it names {}, which is no declared output", shown(file.path)))
                })?;
                // Folders from this length on belong to the output, so they must be no links.
                files.push((file, owner.prefix().len() + usize::from(owner.is_glob)));
            }
        }
        files.sort_by_key(|file| file.0.path);
        let coming = files.iter().map(|file| (file.0.path, file.0)).collect();
        let (store, patience, mut needed) = (self.store, self.tree.patience, Vec::new());
        let staged =
            |number: usize| PathBuf::from(os_path(&[system::bytes(staging), format!(".{number}").as_bytes()].concat()));
        self.replace(owned, &coming, |right| {
            needed.extend(files.iter().filter(|file| !right.contains(file.0.path)).enumerate());
            needed.iter().try_for_each(|(_, (file, _))| patience.spend(file.size))?;
            spread(&needed, 16, |(number, (file, _))| stage(store, file, &staged(*number))).into_iter().collect()
        })?;
        let (root, mut sound): (_, &[u8]) = (self.tree.root, b"");
        for (number, (file, owned_from)) in needed {
            for folder in
                ancestors(file.path).filter(|folder| folder.len() >= *owned_from && !walk::is_within(sound, folder))
            {
                if root.stat(folder, false)?.is_some_and(|stat| stat.kind != Kind::Folder) {
                    return Err(io::Error::other(format!("{} is no folder", shown(folder))));
                }
            }
            sound = ancestors(file.path).next_back().unwrap_or_default();
            let path = root.join(file.path);
            if file.has_content() { relocate(&staged(number), &path) } else { system::create_folder(&path, file.mode) }
                .map_err(|error| about(file.path, error))?;
        }
        Ok(())
    }
}

fn stage(store: &Store, file: &File, path: &Path) -> io::Result<()> {
    let copied = match file.kind {
        Kind::Link => store.read(&file.digest).and_then(|target| system::link(os_path(&target), path)),
        Kind::Folder | Kind::Other => Ok(()),
        _ => store.copy(&file.digest, &mut system::create(path, file.mode)?),
    };
    copied.map_err(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::InvalidData => {
            io::Error::other(format!("the stored copy of {} {error}", shown(file.path)))
        }
        _ => about(file.path, error),
    })
}
