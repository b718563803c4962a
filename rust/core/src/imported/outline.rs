//! Collects nodes and edges in any order, and makes a draft of them.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Crossing, Details, Evidence, Imported, Kinds, Origin};
use crate::draft::Draft;
use crate::findings::{self, Code, Problem, quote};
use crate::language::data::Data;
use crate::language::definition;
use crate::language::edge::Trigger;
use crate::language::schema::Field;
use crate::plumbing::limits;
use crate::plumbing::table::{Rows, Texts, sorted_positions};
use crate::source::{Place, Sources};
use crate::structure::nodes::{NodeId, Nodes, normalize};

/// Edges that a shorthand, such as GitLab's stages or `{a b} -> {c d}` in DOT, may bring a graph to.
pub const MOST_EDGES: usize = 50_000_000;

#[derive(Clone, Copy, Debug)]
struct Link {
    dependent: u32,
    dependency: u32,
    place: Place,
    kinds: Kinds,
}

/// A graph while an importer reads it. Nodes are numbered in the order of adding.
#[derive(Debug, Default)]
pub struct Outline {
    pub origin: Origin,
    pub sources: Sources,
    pub problems: Vec<Problem>,
    /// Every edge is a package dependency, which is its evidence.
    pub are_packages: bool,
    ids: Texts,
    spellings: Vec<(u32, String)>,
    places: Vec<Place>,
    details: Vec<Details>,
    links: Vec<Link>,
    evidence: Vec<(u32, u32, Evidence)>,
}

impl Outline {
    /// Other tools allow names that no id can be, so those are escaped rather than refused.
    pub fn node(&mut self, name: &str, place: Place) -> u32 {
        let number = self.places.len() as u32;
        if !name.is_empty() && name.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
            self.ids.push(name);
        } else {
            let id = printable(name);
            let normal = normalize(&id);
            self.spellings.extend((normal != id).then(|| (number, id.to_string())));
            self.ids.push(&normal);
        }
        self.places.push(place);
        number
    }

    pub fn id(&self, node: u32) -> &str {
        self.ids.get(node)
    }

    pub fn details(&mut self, node: u32) -> &mut Details {
        if self.details.len() <= node as usize {
            self.details.resize(node as usize + 1, Details::default());
        }
        &mut self.details[node as usize]
    }

    /// Either end may be a node that is added later. An edge may be given many times.
    #[inline]
    pub fn edge(&mut self, dependency: u32, dependent: u32, kinds: Kinds, place: Place) {
        self.links.push(Link { dependent, dependency, place, kinds });
    }

    /// Refuses a shorthand that would take the graph past [`MOST_EDGES`].
    pub fn make_room(&self, edges: usize, place: Place) -> Result<(), Box<Problem>> {
        if self.links.len().saturating_add(edges) <= MOST_EDGES {
            return Ok(());
        }
        Err(Box::new(
            Problem::new(Code::LimitExceeded, format!("the graph expands to more than {MOST_EDGES} edges"))
                .at(place)
                .help("where many nodes need many others, put one node between them"),
        ))
    }

    pub fn evidence(&mut self, dependency: u32, dependent: u32, kind: Crossing, detail: impl Into<Arc<str>>) {
        self.evidence.push((dependent, dependency, Evidence { kind, detail: detail.into() }));
    }

    /// The dependency and dependent of each piece of evidence so far.
    pub fn evident_edges(&self) -> impl Iterator<Item = (u32, u32)> {
        self.evidence.iter().map(|found| (found.1, found.0))
    }

    /// Gives up: the draft has no nodes, and these findings.
    pub fn refuse(mut self, problem: Problem) -> Draft {
        self.problems.push(problem);
        Draft::unread(self.problems, self.sources)
    }

    pub fn finish(self) -> Draft {
        self.finish_with(|_, _, _| {})
    }

    /// `complete` may add to the nodes and to what is known of them. It gets each added node's final number.
    pub(super) fn finish_with(mut self, complete: impl FnOnce(&mut Nodes, &mut Imported, &[NodeId])) -> Draft {
        if self.places.len() as u64 > limits::NODES {
            let message = format!("the graph has more than {} nodes", limits::NODES);
            return self.refuse(Problem::new(Code::LimitExceeded, message).help("split it into several graphs"));
        }
        let (positions, numbers) = self.number();
        let mut spellings = std::mem::take(&mut self.spellings);
        spellings.retain(|spelling| positions[numbers[spelling.0 as usize] as usize] == spelling.0);
        spellings.iter_mut().for_each(|spelling| spelling.0 = numbers[spelling.0 as usize]);
        spellings.sort_unstable();
        let mut nodes = Nodes::named(self.ids.gather(&positions), spellings);
        let (edge_places, kinds) = self.join(&numbers, &mut nodes);

        let mut details = Vec::new();
        if !self.details.is_empty() {
            details.extend(positions.iter().map(|&added| std::mem::take(self.details(added))));
        }
        for (node, own) in (0..).zip(&details) {
            nodes.folders.extend(own.folder.clone().map(|folder| (node, folder)));
            nodes.may_fail.extend(own.may_fail.then_some(node));
            nodes.heeds_ancestors.extend(own.heeds_ancestors.then_some(node));
            let name = own.name.as_ref().filter(|name| self.are_packages && *name != nodes.id(node));
            nodes.bare_names.extend(name.map(|name| (node, normalize(name).into())));
        }
        let renumber =
            |(dependent, dependency, found)| (numbers[dependent as usize], numbers[dependency as usize], found);
        let mut evidence: Vec<_> = self.evidence.into_iter().map(renumber).collect();
        evidence.sort_unstable();
        evidence.dedup();
        let mut imported = Imported {
            origin: self.origin,
            kinds,
            modules: None,
            details: Arc::new(details),
            evidence: Arc::new(evidence),
            are_packages: self.are_packages,
            knows_uses: false,
        };
        complete(&mut nodes, &mut imported, &numbers);
        define(&mut nodes, &imported);
        let mut draft = Draft::unread(Vec::new(), self.sources);
        draft.is_parsed = true;
        draft.findings = findings::settle(self.problems, &draft.sources);
        draft.node_places = positions.iter().map(|&added| self.places[added as usize]).collect();
        draft.with_edges(nodes, edge_places, imported)
    }

    /// Sorts the ids. Returns each node's number of adding, and the inverse.
    fn number(&mut self) -> (Vec<u32>, Vec<NodeId>) {
        let sorted = sorted_positions(&self.ids);
        let mut positions = Vec::with_capacity(sorted.len());
        let mut numbers = vec![0; sorted.len()];
        for same in sorted.chunk_by(|&a, &b| self.ids.bytes(a) == self.ids.bytes(b)) {
            same.iter().for_each(|&added| numbers[added as usize] = positions.len() as NodeId);
            positions.push(same[0]);
            for &again in &same[1..] {
                let id = self.ids.get(again);
                self.problems.push(
                    Problem::new(Code::DuplicateId, format!("two nodes have the id {}", quote(id)))
                        .at(self.places[again as usize])
                        .see(self.places[same[0] as usize], "the other one")
                        .about([id])
                        .help("rename one of them"),
                );
            }
        }
        (positions, numbers)
    }

    /// Gives the nodes their edges. Returns each edge's place and kinds.
    fn join(&mut self, numbers: &[NodeId], nodes: &mut Nodes) -> (Vec<Place>, Vec<Kinds>) {
        let mut links = std::mem::take(&mut self.links);
        for link in &mut links {
            link.dependent = numbers[link.dependent as usize];
            link.dependency = numbers[link.dependency as usize];
        }
        let rows = Rows::grouped(nodes.len(), links.iter().zip(0..).map(|(link, at)| (link.dependent, at)));
        let mut places = Vec::with_capacity(links.len());
        let mut kinds = Vec::with_capacity(links.len());
        let mut row: Vec<Link> = Vec::new();
        for node in nodes.all() {
            row.clear();
            row.extend(rows.row(node).iter().map(|&at| links[at as usize]));
            // Of the lines that give one edge, a finding shows the one that binds the most.
            row.sort_unstable_by_key(|link| (link.dependency, link.kinds.0, link.place));
            for same in row.chunk_by(|a, b| a.dependency == b.dependency) {
                nodes.needs.items.push(same[0].dependency);
                places.push(same[0].place);
                kinds.push(same.iter().fold(Kinds::NONE, |all, link| all.and(link.kinds)));
            }
            nodes.needs.end_row();
        }
        (places, kinds)
    }
}

/// Writes every node's definition: its tags and trigger.
fn define(nodes: &mut Nodes, imported: &Imported) {
    nodes.definitions = Rows::default();
    let mut keys = Vec::new();
    for node in nodes.all() {
        let mut tags: Vec<&str> = imported.details(node).tags.iter().map(String::as_str).collect();
        tags.retain(|tag| !tag.is_empty());
        if !tags.is_empty() {
            tags.sort_unstable();
            tags.dedup();
            keys.push((Field::Tags, Data::List(tags.into_iter().map(|tag| Data::Text(tag.into())).collect())));
        }
        let trigger = imported.details(node).trigger;
        if trigger != Trigger::AllSuccess {
            keys.push((Field::Trigger, Data::Text(trigger.name().into())));
        }
        for (field, data) in keys.drain(..) {
            nodes.fields.add(field);
            definition::pack(field, &data, &mut nodes.definitions.items);
        }
        nodes.definitions.end_row();
    }
}

fn printable(name: &str) -> Cow<'_, str> {
    if name.is_empty() {
        return "\"\"".into();
    }
    let mut id = String::new();
    for character in name.chars() {
        if character.is_control() { id.extend(character.escape_default()) } else { id.push(character) }
    }
    id.into()
}
