//! Which nodes a change to a lockfile reaches.

use edgewise_core::hash::Digest;
use edgewise_core::imported::Family;
use edgewise_core::table::{Map, Rows};
use edgewise_core::{Draft, NodeId};

use super::format::Lockfile;
use super::{Locked, Package, digest};
use crate::File;

type Key<'p> = (&'p str, &'p str, &'p str);

/// The nodes nearest to each entry that differs between two states of a lockfile, each with that
/// entry's name. Nothing if the format can't tell, or if a change may concern any node.
///
/// The draft is that of the lockfile itself, or of the workspace that it belongs to.
pub fn changed_entries(draft: &Draft, file_name: &str, old: &File, new: &File) -> Option<Vec<(NodeId, String)>> {
    let imported = draft.imported.as_deref()?;
    let is_own = imported.origin.family == Family::Lockfile;
    let format = Lockfile::named(if is_own { &imported.origin.importer } else { file_name })?;
    let (old_preamble, old) = format.split(old);
    let (new_preamble, new) = format.split(new);
    let old = format.parse(&old)?;
    let new = format.parse(&new)?;
    let old = format.read(&old)?;
    let new = format.read(&new)?;
    if !old_preamble.lines().eq(new_preamble.lines()) || digest(&old.settings) != digest(&new.settings) {
        return None;
    }
    let before: Map<Key, _> = old.packages.iter().map(|package| (key(package), signature(&old, package))).collect();
    let is_changed = |package: &Package| before.get(&key(package)) != Some(&signature(&new, package));
    let changed: Vec<u32> =
        (0..).zip(&new.packages).filter(|(_, package)| is_changed(package)).map(|found| found.0).collect();

    let nodes: Vec<Vec<NodeId>> = if is_own {
        new.ids().iter().map(|id| Vec::from_iter(draft.nodes.find(id))).collect()
    } else {
        new.members(draft)
    };
    let edges =
        (0..).zip(&new.packages).flat_map(|(user, package)| package.needs.iter().map(move |need| (need.0, user)));
    let users = Rows::grouped(new.packages.len(), edges);

    // From the first node on, the graph's own edges take over, which know dev dependencies.
    let mut causes: Vec<Option<u32>> = vec![None; new.packages.len()];
    for &entry in &changed {
        // An entry that only came to resolve to a new version of another is not the one to name.
        let package = &new.packages[entry as usize];
        let is_same = before.get(&key(package)).is_some_and(|was| was.0 == digest(&package.entries));
        let is_new = |&need: &u32| is_same && !before.contains_key(&key(&new.packages[need as usize]));
        causes[entry as usize] = Some(package.needs.iter().map(|need| need.0).find(is_new).unwrap_or(entry));
    }
    let mut queue = changed;
    let mut step = 0;
    let mut reached = Vec::new();
    while let Some(&entry) = queue.get(step) {
        step += 1;
        let package = &new.packages[entry as usize];
        let cause = causes[entry as usize]?;
        let own = &nodes[entry as usize];
        // What the root itself installs, and what no package asks for, is there for all members.
        let is_js_root = package.folder.as_deref() == Some("") && format != Lockfile::Uv;
        if is_js_root || own.is_empty() && users.row(entry).is_empty() {
            return None;
        }
        reached.extend(own.iter().map(|&node| (node, new.packages[cause as usize].name.clone())));
        for &user in users.row(entry).iter().filter(|_| own.is_empty()) {
            if causes[user as usize].is_none() {
                causes[user as usize] = Some(cause);
                queue.push(user);
            }
        }
    }
    Some(reached).filter(|reached| !reached.is_empty())
}

fn key<'p>(package: &'p Package) -> Key<'p> {
    (&package.name, &package.version, &package.source)
}

/// What an entry says, and the entries that its dependencies resolve to.
fn signature<'p>(locked: &'p Locked, package: &Package) -> (Digest, Vec<Key<'p>>) {
    let mut needs: Vec<Key> = package.needs.iter().map(|need| key(&locked.packages[need.0 as usize])).collect();
    needs.sort_unstable();
    (digest(&package.entries), needs)
}
