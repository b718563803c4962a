//! A local dependency that is no member has dependencies of its own, which may be members again.

use edgewise_core::imported::{Kinds, Outline};
use edgewise_core::table::{Map, Set};

use super::Member;

/// Extends what each member reads by all that those folders need. `needs_of` gives the folders that a package
/// passes on to its users.
pub(super) fn follow<M>(members: &[Member<M>], outline: &mut Outline, mut needs_of: impl FnMut(&str) -> Vec<String>) {
    let member_folders = folders(members);
    let mut known: Map<String, Vec<String>> = Map::default();
    for node in 0..members.len() as u32 {
        let details = outline.details(node);
        let reached = extend(&mut details.also_reads, &member_folders, |folder| {
            known.entry(folder.into()).or_insert_with(|| needs_of(folder)).clone()
        });
        details.may_need.extend(reached.into_iter().map(|folder| (folder, Kinds::REQUIRED)));
    }
}

pub(super) fn folders<M>(members: &[Member<M>]) -> Set<&str> {
    members.iter().map(|member| member.folder.as_str()).collect()
}

/// Adds to `read` the other folders that its packages need, directly or not. Returns the members that they need.
pub(super) fn extend(
    read: &mut Vec<String>,
    members: &Set<&str>,
    mut needs_of: impl FnMut(&str) -> Vec<String>,
) -> Vec<String> {
    let mut seen: Set<String> = read.iter().cloned().collect();
    let mut pending: Vec<String> = read.iter().filter(|folder| !members.contains(folder.as_str())).cloned().collect();
    let mut reached = Vec::new();
    while let Some(folder) = pending.pop() {
        for needed in needs_of(&folder).into_iter().filter(|needed| seen.insert(needed.clone())) {
            if members.contains(needed.as_str()) {
                reached.push(needed);
            } else {
                pending.push(needed.clone());
                read.push(needed);
            }
        }
    }
    // The root's folder holds every member. Its own files are unowned, and so concern all.
    read.retain(|folder| !folder.is_empty());
    reached
}
