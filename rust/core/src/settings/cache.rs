//! Where results are kept and shared. These keys stand at the top of the settings, or in a profile.

use crate::language::schema::{Key, Shape, key};
use crate::plumbing::units;
use crate::resolve::reader::Reader;
use crate::source::{Kind, Value};

pub(super) const FOLDER: Key =
    key("cache_dir", Shape::Text, "The folder of the store, which checkouts may share (default: `.edgewise/store`).");
pub(super) const SIZE: Key = key("cache_size", Shape::Any, "The size that the store is held to (default: `10GiB`).");
pub(super) const REMOTE: Key =
    key("remote", Shape::Text, "The address of a cache that machines share, such as `s3://bucket/edgewise`.");
pub(super) const REMOTE_WRITE: Key =
    key("remote_write", Shape::Flag, "With `true`, results are uploaded to the remote. By default it is only read.");
pub(super) const TOOLCHAIN: Key = key(
    "toolchain",
    Shape::Text,
    "A name that stands in for everything outside the root. Machines that give the same one share results.",
);

const SCHEMES: [&str; 6] = ["s3", "gs", "az", "https", "http", "file"];

/// Nothing stands for the default.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CacheSettings {
    pub folder: Option<String>,
    /// In bytes.
    pub size: Option<u64>,
    /// An empty one turns the remote off.
    pub remote: Option<String>,
    pub writes_remote: Option<bool>,
    /// An empty one stands for none.
    pub toolchain: Option<String>,
}

/// What is wrong with a remote's address, and the cure. Neither repeats the address, which may hold a password.
pub fn remote_problem(address: &str) -> Option<(&'static str, &'static str)> {
    const FORMS: &str = "start it with `s3://BUCKET`, `gs://BUCKET`, `az://CONTAINER`, `https://HOST` or `file:///`";
    if address.is_empty() {
        return None;
    }
    let Some((scheme, rest)) = address.split_once("://").filter(|(scheme, _)| SCHEMES.contains(scheme)) else {
        return Some(("is no address of a cache", FORMS));
    };
    if scheme == "file" {
        return (!rest.starts_with('/')).then_some(("names no absolute path", "write it as `file:///mnt/cache`"));
    }
    let host = rest.split('/').next().unwrap_or_default();
    if host.contains('@') || rest.contains(['?', '#']) {
        return Some(("holds a login or a query", "give credentials in variables, such as `EDGEWISE_REMOTE_TOKEN`"));
    }
    host.is_empty().then_some(("names no bucket or host", FORMS))
}

impl CacheSettings {
    pub(super) fn read<'t>(reader: &mut Reader<'_, 't>, values: [Option<Value<'t>>; 5]) -> Self {
        let [folder, size, remote, remote_write, toolchain] = values;
        let folder = folder.and_then(|folder| reader.text(folder, "cache_dir")).map(String::from);
        let size = size.and_then(|size| {
            units::parse_quantity(size.text())
                .or_else(|| (size.kind() == Kind::Number).then(|| size.number()).filter(|&size| size >= 0.0))
                .or_else(|| reader.refuse(size.place(), "`cache_size` is no size", "write one such as `\"10GiB\"`"))
        });
        let remote = remote.and_then(|remote| {
            let address = String::from(reader.text(remote, "remote")?);
            match remote_problem(&address) {
                Some((problem, help)) => reader.refuse(remote.place(), format!("`remote` {problem}"), help),
                None => Some(address),
            }
        });
        Self {
            folder: folder.filter(|folder| !folder.is_empty()),
            size: size.map(|size| size as u64),
            remote,
            writes_remote: remote_write.and_then(|flag| reader.flag(flag, "remote_write")),
            toolchain: toolchain.and_then(|name| reader.text(name, "toolchain")).map(String::from),
        }
    }

    pub(super) fn or(self, other: &Self) -> Self {
        Self {
            folder: self.folder.or_else(|| other.folder.clone()),
            size: self.size.or(other.size),
            remote: self.remote.or_else(|| other.remote.clone()),
            writes_remote: self.writes_remote.or(other.writes_remote),
            toolchain: self.toolchain.or_else(|| other.toolchain.clone()),
        }
    }
}
