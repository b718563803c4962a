//! Digests that are the same in any checkout, and after any fresh install.

use std::io::{self, Read};

use edgewise_core::hash::Digest;
use edgewise_core::paths::bytes::{name, names};
use memchr::memmem;

use super::places::is_outside;
use super::{Access, policy};
use crate::budget::IoBudget;
use crate::git_index;
use crate::host::Host;
use crate::key;
use crate::system::{self, Stamp};

/// Stands for the root's path in a text. No text holds a NUL.
pub const ROOT_MARK: &[u8] = b"\0root\0";
/// A larger file is taken for data, and is hashed as it is.
pub(super) const LARGEST_TEXT: u64 = 1 << 20;

impl super::Read<'_> {
    /// Whether a `toolchain` stands in for it: it lies outside the root, or only says where a Python outside is.
    pub(super) fn is_of_toolchain(&self) -> bool {
        let is_python_link = self.access == Access::Followed
            && name(self.path).starts_with(b"python")
            && names(self.path).nth_back(1) == Some(b"bin");
        is_outside(self.path)
            || matches!(self.access, Access::Probed | Access::Above | Access::Searched)
            || self.state.is_some() && (is_python_link || name(self.path) == b"pyvenv.cfg")
    }
}

impl Host {
    /// A text with [`ROOT_MARK`] in place of the root's path.
    pub(super) fn without_root(&self, text: Vec<u8>) -> Vec<u8> {
        let mut spellings: Vec<&[u8]> = self.root.spellings().filter(|root| root.len() > 1).collect();
        // One spelling may hold the other.
        spellings.sort_unstable_by_key(|root| std::cmp::Reverse(root.len()));
        spellings.into_iter().fold(text, |text, root| {
            let mut replaced = Vec::with_capacity(text.len());
            let mut done = 0;
            for start in memmem::find_iter(&text, root) {
                let end = start + root.len();
                // `/app` is not the start of `/application`.
                if text.get(end).is_some_and(u8::is_ascii_alphanumeric) {
                    continue;
                }
                replaced.extend_from_slice(&text[done..start]);
                replaced.extend_from_slice(ROOT_MARK);
                done = end;
            }
            replaced.extend_from_slice(&text[done..]);
            replaced
        })
    }

    /// A file's digest, less what only says where or when the file was made.
    pub(crate) fn portable_digest(&self, path: &[u8], stamp: &Stamp, budget: &IoBudget) -> io::Result<Digest> {
        if stamp.size > LARGEST_TEXT && !policy::is_git_index(path) {
            return self.digest(path, stamp, budget);
        }
        let salt = u64::from_le_bytes(self.places().root_digest.as_chunks().0[0]);
        self.digests.derived(stamp, salt, || {
            budget.check()?;
            budget.spend(stamp.size)?;
            if path.ends_with(b".dist-info/RECORD") {
                return key::installed_files(&self.root.join(path));
            }
            let mut content = Vec::with_capacity(stamp.size as usize + 1);
            let mut file = system::read(&self.root, path)?;
            file.read_to_end(&mut content)?;
            if system::stat_of(&file)?.stamp.modified != stamp.modified {
                return Err(io::Error::other(format!("{} changed", self.shown(path))));
            }
            Ok(blake3::hash(&self.portable_content(path, content)).into())
        })
    }

    fn portable_content(&self, path: &[u8], mut content: Vec<u8>) -> Vec<u8> {
        if policy::is_git_index(path) {
            return staged_files(&content).unwrap_or(content);
        }
        if memchr::memchr(0, &content).is_some() {
            return content;
        }
        if let Some((_, starts)) = policy::INSTALLATION_LINES.iter().find(|file| file.0.as_bytes() == name(path)) {
            let counts = |line: &&[u8]| !starts.iter().any(|start| line.trim_ascii().starts_with(start.as_bytes()));
            content = content.split_inclusive(|&byte| byte == b'\n').filter(counts).flatten().copied().collect();
        }
        self.without_root(content)
    }
}

/// The entries of git's index without their times and inodes. Nothing for SHA-256 or a split index.
fn staged_files(index: &[u8]) -> Option<Vec<u8>> {
    let mut files = Vec::new();
    let extensions =
        git_index::read(index, 20, |file| files.extend([file.mode, file.object, file.path, b"\0"].concat()))?;
    (!extensions.starts_with(b"link")).then_some(files)
}
