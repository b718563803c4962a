//! Python trusts bytecode if its source has the same size and the same second of change. After a
//! quick edit, a command would run the old code, and its result be stored under the new code's key.

use std::fs;

use edgewise_core::table::{Map, Set};

use crate::system::{Root, Stamp, bytes};
use crate::walk::name;

/// Removes the bytecode that was written before its source, one of `inputs`, last changed.
pub(crate) fn drop_outdated(root: &Root, inputs: &[(Vec<u8>, Stamp)]) {
    let modules: Map<&[u8], i64> =
        inputs.iter().filter_map(|(path, stamp)| Some((path.strip_suffix(b".py")?, stamp.changed))).collect();
    let folders: Set<&[u8]> = modules.keys().map(|module| &module[..module.len() - name(module).len()]).collect();
    for folder in folders {
        let cache = [folder, b"__pycache__/"].concat();
        for entry in fs::read_dir(root.join(&cache)).into_iter().flatten().flatten() {
            let file = entry.file_name();
            let (file, stem) = (bytes(&file), bytes(&file).split(|&byte| byte == b'.').next().unwrap_or_default());
            if file.ends_with(b".pyc")
                && let Some(&changed) = modules.get(&[folder, stem].concat()[..])
                && let Ok(Some(stat)) = root.stat(&[&cache, file].concat(), false)
                && stat.stamp.modified <= changed
            {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}
