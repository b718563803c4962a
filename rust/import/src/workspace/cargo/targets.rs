//! Where the sources of a Cargo package lie.

use edgewise_core::paths;
use edgewise_core::source::{Kind, Value};
use edgewise_core::table::Map;

use crate::files::{at, is_outside, one_or_many};
use crate::folders;

/// Where Cargo looks by itself.
pub(super) const USUAL: [&str; 5] = ["src", "tests", "examples", "benches", "build.rs"];

/// The files that a manifest names as the start of a target or a build script.
pub(super) fn named(top: Value) -> Vec<String> {
    let targets = ["lib", "bin", "test", "example", "bench"].into_iter().filter_map(|key| top.get(key));
    let files = targets.flat_map(one_or_many).filter_map(|target| target.get("path"));
    let scripts = at(top, &["package", "build"]).into_iter().flat_map(one_or_many);
    files.chain(scripts).filter(|path| path.kind() == Kind::Text).map(|path| path.text().into()).collect()
}

/// A glob for a target's file and its modules, unless they are the member's by its `folder` already.
pub(super) fn stray(file: &str, folder: &str, members: &Map<&str, u32>) -> Option<String> {
    let innermost = paths::ancestors(file).find(|around| members.contains_key(around));
    let is_usual = || folder.is_empty() && USUAL.iter().any(|usual| paths::is_within(file, usual));
    if innermost.map_or_else(is_usual, |innermost| innermost == folder) {
        return None;
    }
    // Modules lie beside the file and below it. Where members lie below it too, that would take in all of theirs.
    let beside = paths::ancestors(file).next().unwrap_or_default();
    let is_above_root = is_outside(beside) && beside.ends_with("..");
    let holds_members = is_above_root || members.keys().any(|member| paths::is_within(member, beside));
    let modules = if holds_members { "*.rs" } else { "**/*.rs" };
    Some(if file.ends_with(".rs") { folders::child(&paths::escape(beside), modules) } else { paths::escape(file) })
}
