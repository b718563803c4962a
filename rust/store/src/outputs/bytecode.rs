//! Python trusts bytecode if its source has the same size and the same second of change. After a
//! quick edit, a command would run the old code, and its result be stored under the new code's key.

use std::fs;

use edgewise_core::paths::bytes::{ancestors, name};
use edgewise_core::table::{Map, Set};

use crate::system::{Root, bytes};

/// Python writes these wherever it imports from. Nobody else does, and nobody misses them.
pub(crate) fn is_bytecode(path: &[u8]) -> bool {
    let is_cache = |path: &[u8]| name(path) == b"__pycache__";
    is_cache(path) || path.ends_with(b".pyc") && ancestors(path).next_back().is_some_and(is_cache)
}

/// Removes the bytecode that was written before its source last changed. Each source comes with the time of that.
pub(crate) fn remove_outdated<'a>(root: &Root, sources: impl Iterator<Item = (&'a [u8], i64)>) {
    let modules: Map<&[u8], i64> =
        sources.filter_map(|(path, changed)| Some((path.strip_suffix(b".py")?, changed))).collect();
    let folders: Set<&[u8]> = modules.keys().map(|module| &module[..module.len() - name(module).len()]).collect();
    for folder in folders {
        let cache = [folder, b"__pycache__/"].concat();
        for entry in fs::read_dir(root.join(&cache)).into_iter().flatten().flatten() {
            let file_name = entry.file_name();
            let file_name = bytes(&file_name);
            let stem = file_name.split(|&byte| byte == b'.').next().unwrap_or_default();
            if file_name.ends_with(b".pyc")
                && let Some(&changed) = modules.get(&[folder, stem].concat()[..])
                && let Ok(Some(stat)) = root.stat(&[&cache, file_name].concat(), false)
                && stat.stamp.modified <= changed
            {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}
