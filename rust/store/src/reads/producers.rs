//! Which node of a graph writes a path.

use edgewise_core::paths::bytes::ancestors;
use edgewise_core::paths::{self, Pattern};
use edgewise_core::table::{Map, Set};
use edgewise_core::{NodeId, Nodes};

/// All outputs and reports of a graph.
#[derive(Default)]
pub struct Producers {
    literals: Map<Vec<u8>, NodeId>,
    /// By the folder that holds their matches.
    globs: Map<Vec<u8>, Vec<(Pattern<'static>, NodeId)>>,
    exclusions: Map<NodeId, Vec<Pattern<'static>>>,
    /// The folders that outputs lie in, which Edgewise makes.
    homes: Set<Vec<u8>>,
}

impl Producers {
    pub fn new(nodes: &Nodes) -> Self {
        let mut producers = Self::default();
        for node in nodes.all() {
            for pattern in paths::own_patterns(nodes.definition(node)) {
                if pattern.excludes {
                    producers.exclusions.entry(node).or_default().push(pattern.into_owned());
                    continue;
                }
                if let Some(home) = pattern.home().filter(|home| !producers.homes.contains(*home)) {
                    producers.homes.extend(ancestors(home).chain([home]).map(Vec::from));
                }
                let prefix = pattern.prefix().to_vec();
                if pattern.is_glob {
                    producers.globs.entry(prefix).or_default().push((pattern.into_owned(), node));
                } else {
                    producers.literals.insert(prefix, node);
                }
            }
        }
        producers
    }

    pub fn of(&self, path: &[u8]) -> Option<NodeId> {
        let keeps = |node: &NodeId| !self.is_left_out_by(*node, path);
        for around in [path].into_iter().chain(ancestors(path).rev()).chain([&b""[..]]) {
            if let Some(&node) = self.literals.get(around).filter(|node| keeps(node)) {
                return Some(node);
            }
            let mut globs = self.globs.get(around).into_iter().flatten();
            if let Some((_, node)) = globs.find(|glob| glob.0.owns(path) && keeps(&glob.1)) {
                return Some(*node);
            }
        }
        None
    }

    /// Whether a `!` among the node's outputs covers the path.
    pub fn is_left_out_by(&self, node: NodeId, path: &[u8]) -> bool {
        let mut exclusions = self.exclusions.get(&node).into_iter().flatten();
        exclusions.any(|exclusion| exclusion.matches(path) || exclusion.covers(path))
    }

    pub fn is_home(&self, folder: &[u8]) -> bool {
        self.homes.contains(folder)
    }
}
