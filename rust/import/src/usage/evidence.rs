//! What each edge of a workspace is used for.

use std::path::Path;

use edgewise_core::imported::{Crossing, Evidence, Kinds, Language};
use edgewise_core::table::{Map, Set};
use edgewise_core::{Draft, NodeId, parallel};

use super::mentions::{self, Names};
use super::{Members, by_pair, with_members};

const LOOKED_FOR: [&str; 3] = [
    "an import",
    "its name, folder or a command of its in a script, a setting or a string",
    "a peer, optional or build dependency, a plugin or a package of types",
];

/// A dependency, its dependent, and a sign that the edge is used.
type Found = (NodeId, NodeId, Evidence);

/// The draft, with the imports and other uses of each dependency as its evidence. Nothing if it has no sources.
pub fn with_import_evidence(draft: &Draft, root: &Path) -> Option<Draft> {
    let evidence = with_members(draft, root, |members| members.has_sources().then(|| gather(members)))?;
    draft.with_uses(evidence, &LOOKED_FOR)
}

fn gather(members: &Members) -> Vec<Found> {
    let nodes = &members.draft.nodes;
    let mut found = Vec::new();
    let mut imported = Set::default();
    for same in by_pair(&members.uses(&|user, needed| nodes.edge(needed, user).is_some())) {
        imported.insert((same[0].needed, same[0].user));
        for first in same.chunk_by(|a, b| a.path == b.path).map(|in_file| &in_file[0]) {
            let detail = format!("{}:{}", first.path, first.position.line).into();
            found.push((first.needed, first.user, Evidence { kind: Crossing::Import, detail }));
        }
    }
    let mut files = Map::<NodeId, Vec<&str>>::default();
    for path in members.files() {
        if let Some((member, _)) = members.owner(path) {
            files.entry(member).or_default().push(path);
        }
    }
    let files_of = |member| files.get(&member).map_or(&[][..], Vec::as_slice);
    let names: Vec<Names> = nodes.all().map(|member| Names::of(members, member, files_of(member))).collect();
    let parts = parallel::map(parallel::split(nodes.len(), 8), |range| {
        let explain = |user: usize| {
            let user = user as NodeId;
            let open = nodes.needs.row(user).iter().copied().filter(|&needed| !imported.contains(&(needed, user)));
            other_uses(members, user, open.collect(), files_of(user), &names)
        };
        range.flat_map(explain).collect::<Vec<_>>()
    });
    found.extend(parts.into_iter().flatten());
    found
}

/// Explains what it can of `open`, the dependencies that a member does not import.
fn other_uses(members: &Members, user: NodeId, open: Vec<NodeId>, files: &[&str], names: &[Names]) -> Vec<Found> {
    let has_sources = files.iter().any(|path| members.is_source(path));
    let mut found = Vec::new();
    let mut sought = Vec::new();
    for needed in open {
        match purpose(members, needed, user, has_sources, &names[needed as usize]) {
            Some(detail) => found.push((needed, user, Evidence { kind: Crossing::Package, detail: detail.into() })),
            None => sought.push((needed, &names[needed as usize])),
        }
    }
    for (needed, place) in mentions::find(members, files, sought) {
        found.push((needed, user, Evidence { kind: Crossing::Mention, detail: place.into() }));
    }
    found
}

/// Why a dependency may be needed although nothing names it.
fn purpose(members: &Members, needed: NodeId, user: NodeId, has_sources: bool, names: &Names) -> Option<String> {
    let nodes = &members.draft.nodes;
    let kinds_of = |dependent| nodes.edge(needed, dependent).map_or(Kinds::NONE, |edge| members.imported.kinds[edge]);
    let kinds = kinds_of(user);
    // In a part of a graph, an edge that stands in for members which were left out has no line of its own.
    let draft = members.draft;
    let is_written =
        nodes.edge(needed, user).is_some_and(|edge| draft.edge_places[edge] != draft.node_places[user as usize]);
    if !has_sources || !is_written || !kinds.is_within(Kinds::REQUIRED.and(Kinds::DEV)) {
        return Some(format!("{} dependency", kinds.names().collect::<Vec<_>>().join(" and ")));
    }
    if names.loads_itself {
        let what =
            if members.language == Language::Python { "it is a plugin, or holds stubs" } else { "it holds types" };
        return Some(what.into());
    }
    let wants_it = nodes.needs.row(user).iter().find(|&&other| Kinds::PEER.is_within(kinds_of(other)))?;
    Some(format!("peer dependency of {}", nodes.id(*wants_it)))
}
