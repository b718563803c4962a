//! Which members a lockfile joins, directly or through packages that are no members.

use edgewise_core::Draft;
use edgewise_core::imported::Kinds;
use edgewise_core::table::{Rows, Set};

use super::format::Lockfile;
use super::{Locked, yarn1};
use crate::Root;
use crate::hidden::Link;

/// Nothing if the workspace has no such lockfile, or it can't be read.
pub(crate) fn links(draft: &Draft, root: &Root, name: &str) -> Option<Vec<Link>> {
    let format = Lockfile::named(name)?;
    let (_, file) = format.split(&root.load(name)?);
    if format == Lockfile::Yarn && yarn1::is_one(&file.text) {
        return Some(between_members(&yarn1::read(&file.text, draft, root)?, draft, false));
    }
    // Where a lockfile does not tell kinds apart, a direct link would bring back an edge that was left out.
    let takes_direct = match format {
        Lockfile::Cargo => false,
        Lockfile::Yarn => draft.imported.as_ref()?.origin.left_out == Kinds::NONE,
        _ => true,
    };
    let tree = format.parse(&file)?;
    Some(between_members(&format.read(&tree)?, draft, takes_direct))
}

fn between_members(locked: &Locked, draft: &Draft, takes_direct: bool) -> Vec<Link> {
    let members = locked.members(draft);
    let needs = (0..)
        .zip(&locked.packages)
        .flat_map(|(user, package)| package.needs.iter().map(move |&(needed, kinds, _)| (needed, (user, kinds))));
    let users = Rows::grouped(locked.packages.len(), needs);
    let mut links = Vec::new();
    for (start, needed) in (0..).zip(&members).filter_map(|(start, nodes)| Some((start, *nodes.first()?))) {
        let mut seen: Set<u32> = Set::default();
        let mut pending = vec![start];
        while let Some(package) = pending.pop() {
            for &(user, kinds) in users.row(package) {
                match members[user as usize].first() {
                    Some(&user) if takes_direct || package != start => links.push(Link { user, needed, kinds }),
                    None if kinds != Kinds::DEV && seen.insert(user) => pending.push(user),
                    _ => {}
                }
            }
        }
    }
    links
}
