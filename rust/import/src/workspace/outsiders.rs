//! A local dependency that is no member has dependencies of its own, which may be members again.

use edgewise_core::imported::{Kinds, Outline};
use edgewise_core::table::{Map, Set};

use super::Member;

/// Extends what each member reads by all that those folders need. `needs_of` gives the folders that a package
/// passes on to its users.
pub(super) fn follow<M>(members: &[Member<M>], outline: &mut Outline, needs_of: impl Fn(&str) -> Vec<String>) {
    let member_folders: Set<&str> = members.iter().map(|member| member.folder.as_str()).collect();
    let mut known: Map<String, Vec<String>> = Map::default();
    for node in 0..members.len() as u32 {
        let details = outline.details(node);
        let (mut seen, mut step) = (details.also_reads.iter().cloned().collect::<Set<String>>(), 0);
        while let Some(folder) = details.also_reads.get(step).cloned() {
            step += 1;
            let needed = known.entry(folder).or_insert_with_key(|folder| needs_of(folder));
            for folder in needed.iter().filter(|&folder| seen.insert(folder.clone())).cloned() {
                if member_folders.contains(folder.as_str()) {
                    details.may_need.push((folder, Kinds::REQUIRED));
                } else {
                    details.also_reads.push(folder);
                }
            }
        }
    }
}
