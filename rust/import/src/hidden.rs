//! Links between members that no manifest shows. Finding them takes a whole lockfile, or all of Go's sources, so
//! it is left until someone asks what a change affects.

use std::path::Path;

use edgewise_core::imported::{Family, Imported, Kinds};
use edgewise_core::table::Map;
use edgewise_core::{Draft, NodeId};

use crate::workspace::go;
use crate::{Importer, Root, lock};

/// One member reaches another.
pub(crate) struct Link {
    pub user: NodeId,
    pub needed: NodeId,
    pub kinds: Kinds,
}

/// What is known of a workspace, with the hidden links among what its members may need. Nothing if there are none.
pub fn with_hidden_links(draft: &Draft, root: &Path) -> Option<Imported> {
    let imported = draft.imported.as_deref().filter(|imported| imported.origin.family == Family::Workspace)?;
    let root = Root::new(root.into());
    let mut links = Vec::new();
    for name in &imported.origin.lockfiles {
        links.extend(lock::links(draft, &root, name).unwrap_or_default());
    }
    if imported.origin.importer == Importer::GoWorkspace.name() {
        let modules: Map<&str, NodeId> = imported.members().map(|(node, _)| (draft.nodes.id(node), node)).collect();
        for (user, folder) in imported.members() {
            let found = go::imported_modules(&root, folder, &modules);
            links.extend(found.into_iter().map(|(needed, kinds)| Link { user, needed, kinds }));
        }
    }
    let is_new = |link: &Link| match draft.nodes.edge(link.needed, link.user) {
        Some(edge) => imported.is_dev(edge) && link.kinds != Kinds::DEV,
        None => link.user != link.needed,
    };
    links.retain(is_new);
    if links.is_empty() {
        return None;
    }
    links.sort_unstable_by_key(|link| (link.user, link.needed));
    let mut linked = imported.clone();
    for same in links.chunk_by(|a, b| (a.user, a.needed) == (b.user, b.needed)) {
        let kinds = same.iter().fold(Kinds::NONE, |all, link| all.and(link.kinds));
        let folder = imported.details(same[0].needed).folder.clone()?;
        linked.details_mut(same[0].user).may_need.push((folder, kinds));
    }
    Some(linked)
}
