//! The files and folders that tools keep for themselves. docs/reference/environment.md has the same list.

use super::bytes;

/// Whether a path is, or lies in, a tool's own cache or lock file. It may be absolute.
///
/// A folder with a `CACHEDIR.TAG` is scratch too, but only a disk can tell that.
pub fn is_scratch(path: &[u8]) -> bool {
    scratch_names(path).next().is_some()
}

/// The names on a path at which scratch begins.
pub(super) fn scratch_names(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut folder: &[u8] = b"";
    bytes::names(path).filter(move |&name| begins_scratch(std::mem::replace(&mut folder, name), name))
}

/// The end of the name of TypeScript's notes on what it has built.
pub const BUILD_INFO: &str = ".tsbuildinfo";
/// A name with one of these ends is scratch. The first is that of the metadata that setuptools leaves beside the sources.
pub(super) const ENDS: [&str; 2] = [".egg-info", BUILD_INFO];

fn begins_scratch(folder: &[u8], name: &[u8]) -> bool {
    match name {
        b"__pycache__" | b".hypothesis" | b".ipynb_checkpoints" | b".mypy_cache" | b".pytest_cache" => true,
        b".ruff_cache" | b"uv_cache.json" => true,
        b".eslintcache" | b".parcel-cache" | b".stylelintcache" | b".turbo" => true,
        b".cargo-lock" | b".rustc_info.json" => true,
        b".cache" | b".vite" | b".vite-temp" => folder == b"node_modules",
        b"cache" => matches!(folder, b".angular" | b".next" | b".nx"),
        b"index" | b"index.lock" => folder == b".git",
        b".lock" => folder == b".venv",
        b".global-cache" | b".package-cache" | b".package-cache-mutate" => folder == b".cargo",
        _ => ENDS.iter().any(|end| name.ends_with(end.as_bytes())),
    }
}
