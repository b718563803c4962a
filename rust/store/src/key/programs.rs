//! What identifies an installed program.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use edgewise_core::hash::Digest;
use edgewise_core::paths::bytes::name;

use super::{Scan, shims};
use crate::budget::IoBudget;
use crate::codec::put;
use crate::locked;
use crate::snapshot::fs;
use crate::system::{self, Kind, Stat, bytes, os_path};

/// Keeps the digests of `RECORD` files apart from those of their plain content.
const RECORD_SALT: u64 = 0x5245_434f_5244 << 16;

/// Where a program is looked for.
#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    /// A `PATH`.
    pub path: &'a [u8],
    /// The current folder, from the root.
    pub folder: &'a [u8],
    pub budget: &'a IoBudget<'a>,
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let mut found: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    found.sort_unstable();
    found
}

fn is_python(program: &[u8]) -> bool {
    name(program).starts_with(b"python")
}

/// The digest of a distribution's list of files, less the lines that depend on where or how it was installed.
pub(crate) fn installed_files(record: &Path) -> io::Result<Digest> {
    let text = fs::read(record)?;
    let is_portable = |line: &&[u8]| {
        let path = line.split(|&byte| byte == b',').next().unwrap_or_default();
        let first = path.split(|&byte| byte == b'/').next().unwrap_or_default();
        let is_launcher = first == b"..";
        let is_editable = first.starts_with(b"__editable__") || first.ends_with(b".pth");
        !(is_launcher || is_editable || first.ends_with(b".dist-info") || path.ends_with(b".pyc"))
    };
    let mut lines: Vec<&[u8]> = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).filter(is_portable).collect();
    lines.sort_unstable();
    Ok(blake3::hash(&lines.join(&b'\n')).into())
}

impl Scan<'_> {
    /// The `PATH` of a node, which may have its own.
    pub(super) fn search_path<'a>(&'a self, own: Option<&'a [u8]>) -> &'a [u8] {
        own.or_else(|| self.host.variables.get(b"PATH")).unwrap_or(b"/usr/bin:/bin")
    }

    fn locate(&self, program: &[u8], search: Search) -> Option<(PathBuf, Stat)> {
        let is_path = program.contains(&b'/');
        for folder in std::env::split_paths(os_path(if is_path { b"" } else { search.path })) {
            let path = os_path(search.folder).join(folder).join(os_path(program));
            let Ok(Some(stat)) = self.candidates.get(bytes(&path), || self.host.root.stat(bytes(&path), true)) else {
                continue;
            };
            if stat.kind == Kind::Executable || stat.kind.is_file() && (is_path || stat.mode & 0o111 != 0) {
                if self.host.toolchain.is_some() {
                    return Some((path, stat));
                }
                return shims::behind(self.host, &path, &stat, search.folder).or(Some((path, stat)));
            }
        }
        None
    }

    /// Whether a `toolchain` stands in for what a path leads to.
    fn is_of_toolchain(&self, path: &Path) -> bool {
        let is_outside = |real: PathBuf| self.host.places().in_root(bytes(&real)).is_none();
        self.host.toolchain.is_some() && fs::canonicalize(self.host.root.path.join(path)).is_ok_and(is_outside)
    }

    /// The interpreter that a script names.
    fn interpreter(&self, path: &Path) -> Option<Vec<u8>> {
        let mut start = [0; 512];
        let length = system::read(&self.host.root, bytes(path)).and_then(|mut file| file.read(&mut start)).ok()?;
        let script = start[..length].strip_prefix(b"#!")?;
        // Where the path is long or has spaces, pip and uv start the interpreter from a shell.
        if let Some(rest) = script.strip_prefix(b"/bin/sh\n'''exec' ") {
            let is_quoted = matches!(rest, [b'"' | b'\'', ..]);
            let end = if is_quoted { rest[0] } else { b' ' };
            return rest[usize::from(is_quoted)..].split(|&byte| byte == end).next().map(Vec::from);
        }
        let mut words = script.split(|&byte| byte == b'\n').next()?.split(u8::is_ascii_whitespace);
        words.find(|word| !word.is_empty() && name(word) != b"env" && word[0] != b'-').map(Vec::from)
    }

    /// Adds the distributions that a Python in this place imports from: each one's name, version and files.
    fn put_distributions(&self, program: &Path, out: &mut Vec<u8>) {
        let Some(prefix) = program.parent().and_then(Path::parent) else { return };
        if self.is_of_toolchain(prefix) {
            return;
        }
        let libraries = ["lib", "local/lib"].into_iter().flat_map(|lib| children(&prefix.join(lib)));
        let homes = libraries.filter(|path| is_python(bytes(path)));
        let sites = homes.flat_map(|home| ["site-packages", "dist-packages"].map(|site| home.join(site)));
        for path in sites.flat_map(|site| children(&site)) {
            if !path.extension().is_some_and(|end| end == "dist-info" || end == "egg-info") {
                continue;
            }
            put(name(bytes(&path)), out);
            let record = path.join("RECORD");
            if let Ok(Some(stat)) = self.host.root.stat(bytes(&record), true)
                && let Ok(digest) = self.host.digests.derived(&stat.stamp, RECORD_SALT, || installed_files(&record))
            {
                out.extend(digest);
            }
        }
    }

    fn put_program(&self, path: &Path, stat: &Stat, budget: &IoBudget, out: &mut Vec<u8>) -> io::Result<()> {
        if !self.is_of_toolchain(path) {
            return self.put_content(path, stat, self.host.digest(bytes(path), &stat.stamp, budget), out);
        }
        // The Python of a virtual environment is a link out of the root, and its distributions are inside.
        if is_python(bytes(path)) {
            self.put_distributions(&self.host.root.path.join(path), out);
        }
        Ok(())
    }

    fn put_content(&self, path: &Path, stat: &Stat, digest: io::Result<Digest>, out: &mut Vec<u8>) -> io::Result<()> {
        match digest {
            // It may be executable and not readable.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                out.extend(stat.stamp.size.to_le_bytes());
                out.extend(stat.stamp.modified.to_le_bytes());
            }
            digest => out.extend(digest?),
        }
        if is_python(bytes(path)) {
            self.put_distributions(&self.host.root.path.join(path), out);
        }
        Ok(())
    }

    /// The digest of a program as a shell would find it. Nothing if there is none.
    pub(super) fn identify(&self, program: &[u8], search: Search) -> io::Result<Option<Digest>> {
        self.identify_with(program, search, |interpreter| self.identify_interpreter(interpreter, search))
    }

    /// Empty if there is none.
    pub(super) fn identify_interpreter(&self, interpreter: &[u8], search: Search) -> io::Result<Vec<u8>> {
        let mut identity = Vec::new();
        if let Some((path, stat)) = self.locate(interpreter, search) {
            self.put_program(&path, &stat, search.budget, &mut identity)?;
        }
        Ok(identity)
    }

    pub(super) fn identify_with(
        &self,
        program: &[u8],
        search: Search,
        identify_interpreter: impl Fn(&[u8]) -> io::Result<Vec<u8>>,
    ) -> io::Result<Option<Digest>> {
        let found = self.locate(program, search);
        if self.host.toolchain.is_some() && found.as_ref().is_none_or(|(path, _)| self.is_of_toolchain(path)) {
            return Ok(Some(blake3::hash(&self.identify_interpreter(program, search)?).into()));
        }
        let Some((path, stat)) = found else { return Ok(None) };
        // A Python's identity covers its distributions, which change while its own file does not.
        let may_remember = !is_python(program);
        if may_remember && let Some(known) = locked(&self.host.binaries).iter().find(|known| known.0 == stat.stamp) {
            return Ok(Some(known.1));
        }
        let mut identity = Vec::new();
        let Some(interpreter) = self.interpreter(&path) else {
            self.put_program(&path, &stat, search.budget, &mut identity)?;
            let digest = blake3::hash(&identity).into();
            if may_remember && self.host.digests.recall(&stat.stamp).is_some() {
                locked(&self.host.binaries).push((stat.stamp, digest));
            }
            return Ok(Some(digest));
        };
        // Installers write the checkout's path into their launchers.
        let digest = self.host.portable_digest(bytes(&path), &stat.stamp, search.budget);
        self.put_content(&path, &stat, digest, &mut identity)?;
        identity.extend(identify_interpreter(&interpreter)?);
        // A launcher often stays the same when its package is upgraded, so the package counts too.
        let script = fs::canonicalize(self.host.root.path.join(&path))?;
        if is_python(&interpreter) && script.parent().is_some_and(|folder| folder.ends_with("bin")) {
            // `pip install --user` puts a package beside its launcher, and not beside the interpreter.
            self.put_distributions(&script, &mut identity);
        }
        let packages = script.ancestors().take_while(|folder| folder.iter().any(|part| part == "node_modules"));
        identity.extend(packages.filter_map(|folder| fs::read(folder.join("package.json")).ok()).flatten());
        Ok(Some(blake3::hash(&identity).into()))
    }
}
