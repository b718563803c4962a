//! Which of a node's patterns a path belongs to.

use std::sync::OnceLock;

use edgewise_core::paths::Pattern;
use edgewise_core::paths::bytes::ancestors;
use edgewise_core::table::Map;

/// With more patterns than this, the literal ones are looked up and not tried in turn.
const FEW: usize = 8;

/// Outputs or reports, of which a node may list thousands.
pub(crate) struct Owners<'a> {
    pub patterns: Vec<Pattern<'a>>,
    exclusions: Vec<Pattern<'a>>,
    index: OnceLock<Index>,
}

/// Places in the list of patterns.
struct Index {
    literals: Map<Vec<u8>, usize>,
    globs: Vec<usize>,
}

impl<'a> Owners<'a> {
    pub fn new(mut patterns: Vec<Pattern<'a>>) -> Self {
        let exclusions = patterns.extract_if(.., |pattern| pattern.excludes).collect();
        Self { patterns, exclusions, index: OnceLock::new() }
    }

    /// Whether a `!` covers the path.
    pub fn leaves_out(&self, path: &[u8]) -> bool {
        self.exclusions.iter().any(|exclusion| exclusion.matches(path) || exclusion.covers(path))
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let mut index = Index { literals: Map::default(), globs: Vec::new() };
            for (place, pattern) in self.patterns.iter().enumerate() {
                if pattern.is_glob || pattern.text.is_empty() {
                    index.globs.push(place);
                } else {
                    index.literals.insert(pattern.bytes().into(), place);
                }
            }
            index
        })
    }

    pub fn owner(&self, path: &[u8]) -> Option<&Pattern<'a>> {
        if self.leaves_out(path) {
            return None;
        }
        if self.patterns.len() <= FEW {
            return self.patterns.iter().find(|pattern| pattern.owns(path));
        }
        let index = self.index();
        let literal = ancestors(path).chain([path]).find_map(|around| index.literals.get(around));
        let place = literal.or_else(|| index.globs.iter().find(|&&place| self.patterns[place].owns(path)))?;
        Some(&self.patterns[*place])
    }

    pub fn owns(&self, path: &[u8]) -> bool {
        self.owner(path).is_some()
    }
}
