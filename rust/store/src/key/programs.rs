//! What identifies an installed program.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use edgewise_core::hash::Digest;

use super::{Scan, shims};
use crate::codec::put;
use crate::digests::Patience;
use crate::system::{self, Kind, Stat, bytes, os_path};
use crate::walk::name;

fn children(folder: &Path) -> Vec<PathBuf> {
    let mut found: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    found.sort_unstable();
    found
}

/// The names of the distributions that a Python in this place imports from. Each holds a version.
fn put_distributions(program: &Path, out: &mut Vec<u8>) {
    let Some(prefix) = program.parent().and_then(Path::parent) else { return };
    let is_python = |path: &PathBuf| name(bytes(path)).starts_with(b"python");
    let homes = ["lib", "local/lib"].into_iter().flat_map(|lib| children(&prefix.join(lib))).filter(is_python);
    let installed = homes.flat_map(|home| ["site-packages", "dist-packages"].map(|site| children(&home.join(site))));
    for path in
        installed.flatten().filter(|path| path.extension().is_some_and(|end| end == "dist-info" || end == "egg-info"))
    {
        put(name(bytes(&path)), out);
    }
}

impl Scan<'_> {
    fn locate(&self, program: &[u8], search: &[u8], folder: &[u8]) -> Option<(PathBuf, Stat)> {
        let is_path = program.contains(&b'/');
        let (path, stat) = std::env::split_paths(os_path(if is_path { b"" } else { search })).find_map(|place| {
            let path = os_path(folder).join(place).join(os_path(program));
            let stat = self.host.root.stat(bytes(&path), true).ok()??;
            (stat.kind == Kind::Executable || stat.kind.is_file() && (is_path || stat.mode & 0o111 != 0))
                .then_some((path, stat))
        })?;
        shims::behind(self.host, &path, &stat, folder).or(Some((path, stat)))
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

    /// A launcher often stays the same when its package is upgraded, so the package's version counts too.
    fn put_program(&self, path: &Path, stat: &Stat, patience: &Patience, out: &mut Vec<u8>) -> io::Result<()> {
        let (root, digests) = (&self.host.root, &self.host.digests);
        match digests.of(root, bytes(path), &stat.stamp, patience) {
            // It may be executable and not readable.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                out.extend([stat.stamp.size, stat.stamp.modified as u64].map(u64::to_le_bytes).as_flattened())
            }
            digest => out.extend(digest?),
        }
        if name(bytes(path)).starts_with(b"python") {
            put_distributions(&root.path.join(path), out);
        }
        Ok(())
    }

    /// The digest of a program as a shell in `folder` would find it. Nothing if there is none.
    pub(super) fn identify(
        &self,
        program: &[u8],
        search: &[u8],
        folder: &[u8],
        patience: &Patience,
    ) -> io::Result<Option<Digest>> {
        let interpreter = |name: &[u8]| self.interpreter_identity(name, search, folder, patience);
        self.identify_with(program, search, folder, patience, interpreter)
    }

    /// Empty if there is none.
    pub(super) fn interpreter_identity(
        &self,
        name: &[u8],
        search: &[u8],
        folder: &[u8],
        patience: &Patience,
    ) -> io::Result<Vec<u8>> {
        let mut identity = Vec::new();
        if let Some((path, stat)) = self.locate(name, search, folder) {
            self.put_program(&path, &stat, patience, &mut identity)?;
        }
        Ok(identity)
    }

    pub(super) fn identify_with(
        &self,
        program: &[u8],
        search: &[u8],
        folder: &[u8],
        patience: &Patience,
        interpreter_identity: impl Fn(&[u8]) -> io::Result<Vec<u8>>,
    ) -> io::Result<Option<Digest>> {
        let Some((path, stat)) = self.locate(program, search, folder) else { return Ok(None) };
        let known = |binaries: &[(system::Stamp, Digest)]| Some(binaries.iter().find(|known| known.0 == stat.stamp)?.1);
        let is_python = name(program).starts_with(b"python");
        if let Some(digest) = known(&crate::locked(&self.host.binaries)).filter(|_| !is_python) {
            return Ok(Some(digest));
        }
        let mut identity = Vec::new();
        self.put_program(&path, &stat, patience, &mut identity)?;
        let Some(interpreter) = self.interpreter(&path) else {
            let digest = blake3::hash(&identity).into();
            if !is_python && self.host.digests.recall(&stat.stamp).is_some() {
                crate::locked(&self.host.binaries).push((stat.stamp, digest));
            }
            return Ok(Some(digest));
        };
        identity.extend(interpreter_identity(&interpreter)?);
        let (script, is_python) =
            (fs::canonicalize(self.host.root.path.join(&path))?, name(&interpreter).starts_with(b"python"));
        if is_python && script.parent().is_some_and(|folder| folder.ends_with("bin")) {
            // `pip install --user` puts a package beside its launcher, and not beside the interpreter.
            put_distributions(&script, &mut identity);
        }
        let packages = script.ancestors().take_while(|folder| folder.iter().any(|part| part == "node_modules"));
        identity.extend(packages.filter_map(|folder| fs::read(folder.join("package.json")).ok()).flatten());
        Ok(Some(blake3::hash(&identity).into()))
    }
}
