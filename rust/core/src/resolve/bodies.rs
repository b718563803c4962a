//! Reads every node's keys and edges, on several threads.
//!
//! Bodies are read in file order, which walks the text and the tree once from end to end. Only the
//! far smaller results are then put in id order.

use std::ops::Range;

use super::expand::{Expansion, NONE, Site};
use super::fields::{self, Role, Settings};
use super::naming::Unknown;
use super::needs::{self, Clash, Need};
use super::reader::Reader;
use super::scope::Scope;
use crate::checks::{Mention, Mentioned};
use crate::findings::{Code, Problem, quote};
use crate::language::data::Data;
use crate::language::definition;
use crate::language::edge::{Terms, Trigger};
use crate::language::schema::{Field, Fields};
use crate::language::template::{self, Piece, Subject};
use crate::plumbing::limits;
use crate::plumbing::pages::Filling;
use crate::plumbing::table::{Gather, Index, Map, Rows};
use crate::source::{Place, Tree};
use crate::structure::nodes::{NodeId, Nodes};

/// Nodes whose names are looked up together.
const BATCH: usize = 24;

pub(crate) struct Bodies<'b, 't> {
    pub tree: &'t Tree<'t>,
    pub top: &'b Scope<'t>,
    pub expansion: &'b Expansion<'t>,
    pub nodes: &'b Nodes,
    /// Each node's position among the sites.
    pub positions: &'b [u32],
    /// The inverse, with `NONE` for a site that is no node.
    pub site_nodes: &'b [NodeId],
    pub defaults: &'b Settings<'t>,
    pub are_lists: bool,
}

/// The result for a stretch of sites, or for all the nodes.
#[derive(Default)]
pub(crate) struct Part {
    pub definitions: Rows<u8>,
    pub fields: Fields,
    pub needs: Rows,
    pub edge_places: Vec<Place>,
    /// Positions in `terms` plus one, for the edges up to the last that is not plain.
    pub edge_terms: Vec<u32>,
    pub terms: Vec<Terms>,
    pub mentions: Vec<Mention>,
    pub unknown: Vec<Unknown>,
    pub problems: Vec<Problem>,
    pub is_full: bool,
    term_numbers: Map<Terms, u32>,
}

/// A node whose names wait to be looked up.
struct Pending {
    node: NodeId,
    site: Site,
    trigger: Trigger,
    own: usize,
    inherited: usize,
}

impl Pending {
    #[inline]
    fn place_of(&self, edge: Edge, needs: &[Need]) -> Place {
        needs.get(edge.step()).map_or(self.site.place, |need| need.place)
    }
}

/// A target, and which of the node's names led to it. One number, so that a row sorts without branches.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Edge(u64);

impl Edge {
    /// A barrier's edge to one of its own sites has the `step` [`NONE`].
    fn new(target: NodeId, step: u32) -> Self {
        Self(u64::from(target) << 32 | u64::from(step))
    }

    fn target(self) -> NodeId {
        (self.0 >> 32) as NodeId
    }

    fn step(self) -> usize {
        self.0 as u32 as usize
    }
}

/// Most rows are short, and there a branch on each comparison would mostly be mispredicted.
#[inline]
fn sort(row: &mut [Edge]) {
    if row.len() > 16 {
        return row.sort_unstable();
    }
    for end in 1..row.len() {
        let mut carried = row[end].0;
        for edge in &mut row[..end] {
            (edge.0, carried) = (edge.0.min(carried), edge.0.max(carried));
        }
        row[end].0 = carried;
    }
}

impl<'t> Bodies<'_, 't> {
    /// Gives a row for each site. `share` is how many parts there are.
    pub fn read(&self, range: Range<usize>, share: usize) -> Part {
        let mut part = Part::default();
        let mut settings = Vec::new();
        let mut names = Vec::new();
        let mut pending = Vec::new();
        let mut found = Vec::new();
        let mut row = Vec::new();
        // What is never touched costs nothing.
        let room = self.tree.size() / share;
        part.needs.items.reserve(room);
        part.edge_places.reserve(room);
        part.definitions.items.reserve(room * 8);
        let mut fillings = [Filling::default(); 3];
        for first in range.clone().step_by(BATCH) {
            fillings[0].keep_ahead(&mut part.needs.items);
            fillings[1].keep_ahead(&mut part.edge_places);
            fillings[2].keep_ahead(&mut part.definitions.items);
            for site in first..range.end.min(first + BATCH) {
                self.site_nodes.get(site + 16).into_iter().for_each(|&far| self.nodes.ids.prefetch_bounds(far));
                pending.push(self.read_node(site, &mut part, &mut settings, &mut names));
            }
            self.nodes.index.find_all(&self.nodes.ids, &names, &mut found);
            let mut start = 0;
            for pending in pending.drain(..) {
                let needs = &names[start..][..pending.own + pending.inherited];
                for ((step, need), &target) in (0..).zip(needs).zip(&found[start..]) {
                    match Some(target).filter(|&target| target != Index::ABSENT).or_else(|| self.nodes.find(&need.name))
                    {
                        Some(target) => row.push(Edge::new(target, step)),
                        None => part.unknown.push(unknown(need, self.nodes.id(pending.node), pending.site)),
                    }
                }
                self.finish_row(&pending, needs, &mut row, &mut part);
                start += needs.len();
            }
            names.clear();
            if part.is_full || part.needs.items.len() as u64 > limits::EDGES {
                part.is_full = true;
                break;
            }
        }
        part
    }

    #[inline]
    pub(super) fn reader<'c>(&'c self, site: Site, node: &'c str, problems: &'c mut Vec<Problem>) -> Reader<'c, 't> {
        let copy = self.expansion.matrices.get(site.matrix as usize).map(|matrix| (matrix, site.copy));
        Reader { copy, node, ..Reader::new(problems, self.expansion.scope(site.scope, self.top)) }
    }

    #[inline]
    fn read_body(
        &self,
        reader: &mut Reader<'_, 't>,
        site: Site,
        is_instance: bool,
        settings: &mut Settings<'t>,
        names: &mut Vec<Need<'t>>,
    ) {
        settings.clear();
        if site.body == NONE {
            return;
        }
        let body = self.tree.value(site.body);
        let needs = if self.are_lists {
            Some(body)
        } else {
            fields::read(reader, body, if is_instance { Role::Instance } else { Role::Node }, settings)
        };
        if let Some(value) = needs.filter(|_| !is_instance) {
            reader.is_in_needs = true;
            needs::read(reader, value, &|name| self.are_lists || self.nodes.find(name).is_some(), names);
        }
    }

    #[inline]
    fn read_node(
        &self,
        site: usize,
        part: &mut Part,
        settings: &mut Settings<'t>,
        names: &mut Vec<Need<'t>>,
    ) -> Pending {
        let node = self.site_nodes[site];
        let site = self.expansion.sites[site];
        if node == NONE {
            part.definitions.end_row();
            let site = Site { barrier: NONE, ..site };
            return Pending { node, site, trigger: Trigger::AllSuccess, own: 0, inherited: 0 };
        }
        let barrier = self.expansion.barriers.get(site.barrier as usize);
        let mut reader = self.reader(site, self.nodes.id(node), &mut part.problems);
        reader.bodies = Some((self, node));
        let first = names.len();
        self.read_body(&mut reader, site, barrier.is_some(), settings, names);
        let own = names.len() - first;
        let scope = reader.scope;
        if !reader.mentions.is_empty() {
            part.mentions.append(&mut reader.mentions);
        }
        match barrier {
            None => {
                fields::complete(settings, self.defaults, &scope.tags);
                let has_trigger = settings.iter().any(|setting| setting.0 == Field::Trigger);
                names.extend(scope.preconditions.iter().map(|need| need.inherited(has_trigger)));
            }
            Some(barrier) => {
                fields::complete(settings, &Vec::new(), &scope.tags);
                if let Some(guard) = barrier.guard {
                    names.extend_from_slice(&self.expansion.scopes[guard as usize].preconditions);
                    settings.extend(
                        (!barrier.sites.is_empty())
                            .then(|| (Field::Trigger, Data::Text("none_failed".into()), site.place)),
                    );
                }
            }
        }
        let mut trigger = Trigger::AllSuccess;
        for (field, data, place) in settings.iter() {
            match field {
                Field::Trigger => trigger = data.text().and_then(Trigger::named).unwrap_or_default(),
                _ if Fields::TEMPLATED.has(*field) => {
                    data.each_template(&mut |text| self.mention(node, text, *place, &mut part.mentions))
                }
                _ => {}
            }
            part.fields.add(*field);
            definition::pack(*field, data, &mut part.definitions.items);
        }
        part.is_full |= part.definitions.items.len() > limits::BYTES;
        part.definitions.end_row();
        Pending { node, site, trigger, own, inherited: names.len() - first - own }
    }

    fn mention(&self, node: NodeId, text: &str, place: Place, mentions: &mut Vec<Mention>) {
        for piece in template::pieces(text) {
            let Ok(Piece::Reference(reference)) = piece else { continue };
            let (ids, of) = match &reference.subject {
                Subject::Nodes(ids) => (&ids[..], Mentioned::CopyValue),
                Subject::Outputs(id) => (std::slice::from_ref(id), Mentioned::UnfilledOutputs),
                other => (other.ids(), Mentioned::Value),
            };
            for id in ids {
                let target = self.nodes.find(id).ok_or_else(|| Box::from(&**id));
                mentions.push(Mention { node, place, target, of });
            }
        }
    }

    #[inline]
    fn finish_row(&self, pending: &Pending, needs: &[Need], row: &mut Vec<Edge>, part: &mut Part) {
        if let Some(barrier) = self.expansion.barriers.get(pending.site.barrier as usize) {
            let members =
                barrier.sites.iter().map(|&site| self.site_nodes[site as usize]).filter(|&member| member != NONE);
            row.extend(members.map(|target| Edge::new(target, NONE)));
        }
        sort(row);
        let terms_of = |edge: &Edge| needs.get(edge.step())?.terms.as_deref();
        for same in row.chunk_by(|a, b| a.target() == b.target()) {
            match (same.len(), terms_of(&same[0])) {
                (1, None) => {}
                (1, Some(terms)) if terms.required.is_none() || pending.trigger != Trigger::AllSuccess => {
                    part.set_terms(terms)
                }
                _ if same.iter().all(|edge| terms_of(edge).is_none()) => {}
                _ => {
                    let terms = self.combine(pending, needs, same, &mut part.problems);
                    part.set_terms(&terms);
                }
            }
            part.needs.items.push(same[0].target());
            part.edge_places.push(pending.place_of(same[0], needs));
        }
        part.needs.end_row();
        row.clear();
    }

    /// The terms of a node's one edge to a target that it may name several times.
    fn combine(&self, pending: &Pending, needs: &[Need], same: &[Edge], problems: &mut Vec<Problem>) -> Terms {
        let written = |edge: &Edge| needs.get(edge.step())?.terms.as_deref();
        let terms_of = |edge: &Edge| written(edge).cloned().unwrap_or(Terms::PLAIN);
        let place_of = |edge: Edge| pending.place_of(edge, needs);
        let mut terms = terms_of(&same[0]);
        let mut clash = None;
        for edge in &same[1..] {
            match needs::merge(
                &terms,
                &terms_of(edge),
                pending.trigger,
                (pending.own..needs.len()).contains(&edge.step()),
            ) {
                Ok(merged) => terms = merged,
                Err(found) => clash = Some((found, place_of(*edge))),
            }
        }
        let terms = needs::simplify(terms, pending.trigger).unwrap_or_else(|found| {
            clash = Some((found, place_of(same[same.len() - 1])));
            Terms::PLAIN
        });
        let Some((clash, place)) = clash else { return terms };
        let id = self.nodes.id(pending.node);
        let target = self.nodes.id(same[0].target());
        let problem = match clash {
            Clash::Intents => Problem::new(
                Code::ConflictingIntent,
                format!("{} needs {} twice, with different intents", quote(id), quote(target)),
            )
            .help("keep one: `correctness` if the node is wrong without it, else `cost_gate`"),
            Clash::Choices => Problem::new(
                Code::InvalidBranch,
                format!("{} can never run: it needs choices of {} that exclude each other", quote(id), quote(target)),
            )
            .help("for either choice, write one edge with `when: [first, second]`"),
        };
        problems.push(
            self.expansion
                .scope(pending.site.scope, self.top)
                .with_uses(problem.at(place).see(place_of(same[0]), "the other edge").about([id, target])),
        );
        Terms::PLAIN
    }

    /// Reports what is wrong in the sites that are no node.
    pub fn check_spare(&self, part: &mut Part) {
        let mut settings = Vec::new();
        let mut names = Vec::new();
        for (id, site) in &self.expansion.spare {
            let is_instance = site.body != NONE && self.tree.value(site.body).get("use").is_some();
            let mut reader = self.reader(*site, id, &mut part.problems);
            reader.bodies = Some((self, NONE));
            self.read_body(&mut reader, *site, is_instance, &mut settings, &mut names);
            let is_member = |name: &str| site.scope != NONE && name.starts_with(&reader.scope.prefix);
            part.unknown.extend(
                names
                    .drain(..)
                    .filter(|need| !is_member(&need.name) && self.nodes.find(&need.name).is_none())
                    .map(|need| unknown(&need, id, *site)),
            );
        }
    }
}

#[cold]
fn unknown(need: &Need, dependent: &str, site: Site) -> Unknown {
    Unknown { name: need.name.to_string(), place: need.place, dependent: dependent.into(), scope: site.scope }
}

impl Part {
    fn number(&mut self, terms: &Terms) -> u32 {
        self.term_numbers.get(terms).copied().unwrap_or_else(|| {
            self.terms.push(terms.clone());
            self.term_numbers.insert(terms.clone(), self.terms.len() as u32);
            self.terms.len() as u32
        })
    }

    /// Sets the terms of the edge that is pushed next.
    fn set_terms(&mut self, terms: &Terms) {
        if *terms != Terms::PLAIN {
            let number = self.number(terms);
            self.edge_terms.resize(self.needs.items.len(), 0);
            self.edge_terms.push(number);
        }
    }

    /// One row for each node, from the parts that have one for each site.
    pub fn gather(mut parts: Vec<Part>, positions: &[u32]) -> Part {
        let total = |size: fn(&Part) -> usize| parts.iter().map(size).sum::<usize>();
        if parts.iter().any(|part| part.is_full)
            || total(|part| part.definitions.items.len()) > limits::BYTES
            || total(|part| part.needs.items.len()) as u64 > limits::EDGES
        {
            return Part { is_full: true, ..Part::default() };
        }
        let mut all = Part::default();
        let has_terms = total(|part| part.edge_terms.len()) > 0;
        for part in &mut parts {
            let numbers: Vec<u32> = [0].into_iter().chain(part.terms.iter().map(|terms| all.number(terms))).collect();
            part.edge_terms.iter_mut().for_each(|number| *number = numbers[*number as usize]);
            part.edge_terms.resize(if has_terms { part.needs.items.len() } else { 0 }, 0);
            all.fields = all.fields.union(part.fields);
            all.mentions.append(&mut part.mentions);
            all.unknown.append(&mut part.unknown);
            all.problems.append(&mut part.problems);
        }
        let definitions: Vec<_> = parts.iter().map(|part| &part.definitions).collect();
        all.definitions = Gather::new(&definitions, positions).rows(&definitions);
        parts.iter_mut().for_each(|part| part.definitions = Rows::default());
        let needs: Vec<_> = parts.iter().map(|part| &part.needs).collect();
        let edges = Gather::new(&needs, positions);
        all.edge_places = edges.items(&parts.iter().map(|part| &part.edge_places[..]).collect::<Vec<_>>());
        if has_terms {
            all.edge_terms = edges.items(&parts.iter().map(|part| &part.edge_terms[..]).collect::<Vec<_>>());
        }
        Part { needs: edges.rows(&needs), ..all }
    }
}
