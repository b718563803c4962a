//! Links that the change itself may have broken, so that today's graph no longer shows them.

use super::Reason;
use super::search::Search;
use crate::draft::Draft;
use crate::imported::{Imported, Kinds};
use crate::language::paths;
use crate::plumbing::table::{Map, Set};
use crate::structure::nodes::NodeId;

/// A member that needed another, why that affects it, and in which ways it needed it.
pub(super) type Link = (NodeId, Reason, Kinds);

/// Those who needed a member whose manifest may have changed. Members are matched by folder, since names change.
pub(super) fn known(search: &mut Search, imported: &Imported, earlier: &Draft) -> Vec<Link> {
    let Some(before) = earlier.imported.as_deref() else { return Vec::new() };
    let folders = search.found.heeded().filter_map(|file| paths::ancestors(file).next());
    let touched: Set<String> = folders.map(String::from).collect();
    let today: Map<&str, NodeId> = imported.members().map(|(node, folder)| (folder, node)).collect();
    let mut reasons = Map::default();
    for (node, folder) in before.members().filter(|(_, folder)| touched.contains(*folder)) {
        reasons.insert(folder, Reason::Needed(search.found.entries.len() as u32));
        search.found.entries.push(earlier.nodes.id(node).into());
    }
    // The files of a deleted member concern only those who needed it.
    let is_deleted =
        |folder: &&str| !today.contains_key(folder) && !before.origin.root_needs.iter().any(|it| it == folder);
    for folder in reasons.keys().copied().filter(is_deleted) {
        for file in search.found.files.starting_with(&format!("{folder}/")) {
            let state = &mut search.found.states[file as usize];
            state.is_owned |= !state.is_ignored;
        }
    }
    let mut links = Vec::new();
    for (was, node) in before.members().filter_map(|(was, folder)| Some((was, *today.get(folder)?))) {
        let edges = earlier.nodes.needs.span(was).filter_map(|edge| {
            let needed = earlier.nodes.needs.items[edge];
            let folder = before.details(needed).folder.as_deref()?;
            // An edge that is still there speaks for itself, and may be a cost gate.
            let is_left = today.get(folder).is_some_and(|&needed| search.nodes.edge(needed, node).is_some());
            (!is_left).then_some((folder, before.kinds[edge]))
        });
        let unseen = before.details(was).may_need.iter().map(|(folder, kinds)| (folder.as_str(), *kinds));
        links.extend(edges.chain(unseen).filter_map(|(folder, kinds)| Some((node, *reasons.get(folder)?, kinds))));
    }
    links
}

/// With no earlier graph to look at, a version that no longer fits may have fitted before.
pub(super) fn guessed(search: &Search, imported: &Imported) -> Vec<Link> {
    let found = &search.found;
    let changed = |manifest: &str| found.find(manifest).filter(|&file| !found.states[file as usize].is_ignored);
    let misses = imported
        .members()
        .flat_map(|(node, _)| imported.details(node).near_misses.iter().map(move |miss| (node, miss)));
    misses.filter_map(|(node, (manifest, kinds))| Some((node, Reason::File(changed(manifest)?), *kinds))).collect()
}
