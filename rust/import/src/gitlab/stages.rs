//! The order of stages. Includes with `rules` can give one file several lists, of which a pipeline has one.

use edgewise_core::table::Map;

use super::extends::Resolver;
use super::include::Merged;
use super::item::Item;

const USUAL: [&str; 3] = ["build", "test", "deploy"];

pub(super) struct Stages {
    pub names: Vec<String>,
    positions: Map<String, usize>,
    /// By position, the lists that have the stage.
    lists: Vec<Vec<usize>>,
}

impl Stages {
    pub fn new(merged: &Merged, resolver: &Resolver) -> Self {
        let mut names = Vec::<String>::new();
        let mut lists = Map::<String, Vec<usize>>::default();
        // The last list decides the order. A stage that only another has comes after the one before it there.
        for (number, top) in merged.stage_holders.iter().rev().enumerate() {
            let listed = resolver.list(top, "stages");
            let middle = listed.as_ref().map_or(USUAL.into(), |listed| Vec::from_iter(listed.iter().map(Item::text)));
            let middle = middle.into_iter().filter(|stage| ![".pre", ".post"].contains(stage));
            let mut next = 0;
            for stage in [".pre"].into_iter().chain(middle).chain([".post"]) {
                let having = lists.entry(stage.into()).or_default();
                if having.is_empty() {
                    names.insert(next, stage.into());
                    next += 1;
                } else if let Some(ahead) = names[next..].iter().position(|known| known == stage) {
                    next += ahead + 1;
                }
                having.push(number);
            }
        }
        let positions = names.iter().cloned().zip(0..).collect();
        Self { lists: names.iter().map(|name| lists[name].clone()).collect(), positions, names }
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    /// Whether some pipeline has both stages, in this order.
    pub fn is_before(&self, first: Option<usize>, second: Option<usize>) -> bool {
        first.zip(second).is_some_and(|(first, second)| {
            first < second && self.lists[first].iter().any(|list| self.lists[second].contains(list))
        })
    }
}
