//! The canonical form: RFC 8785 JSON of the resolved graph, itself a valid graph file.

use std::ops::Range;

use crate::language::edge::{Terms, When};
use crate::language::schema::{Field, Fields};
use crate::language::template;
use crate::plumbing::jcs::{self, Sink};
use crate::plumbing::pages;
use crate::plumbing::parallel::{self, NODE_GRAIN};
use crate::plumbing::scan::any_byte;
use crate::structure::nodes::{NodeId, Nodes};

/// Which of a node's keys and edges are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    /// What the graph's fingerprint covers.
    Canonical,
    /// What decides the node's result. Plain edges are left to the parents' fingerprints.
    Result,
    /// Everything, with ids as they were spelled.
    Full,
}

/// Writes single nodes.
#[derive(Clone, Copy)]
pub struct NodeWriter<'a> {
    nodes: &'a Nodes,
    view: View,
    are_ids_plain: bool,
}

impl<'a> NodeWriter<'a> {
    /// For a few nodes.
    pub fn new(nodes: &'a Nodes, view: View) -> Self {
        Self { nodes, view, are_ids_plain: false }
    }

    /// For all of them: one look at every id saves a look at each use of one.
    pub fn for_all(nodes: &'a Nodes, view: View) -> Self {
        Self {
            nodes,
            view,
            are_ids_plain: (view != View::Full || nodes.spellings.is_empty()) && jcs::is_plain(nodes.ids.joined()),
        }
    }

    #[inline(always)]
    fn id(&self, node: NodeId, out: &mut impl Sink) {
        if self.are_ids_plain {
            out.put(b"\"");
            out.put(self.nodes.ids.bytes(node));
            out.put(b"\"");
        } else {
            self.any_id(node, out);
        }
    }

    #[inline(never)]
    fn any_id(&self, node: NodeId, out: &mut impl Sink) {
        jcs::string(if self.view == View::Full { self.nodes.id(node) } else { self.nodes.ids.get(node) }, out);
    }

    /// Writes `"id":{...}`.
    #[inline]
    pub fn member(&self, node: NodeId, out: &mut impl Sink) {
        self.id(node, out);
        out.put(b":");
        self.body(node, out);
    }

    /// Writes `{...}`.
    #[inline]
    pub fn body<S: Sink>(&self, node: NodeId, out: &mut S) {
        let nodes = self.nodes;
        let wanted = [Fields::CANONICAL, Fields::RESULT, Fields::ALL][self.view as usize];
        let is_shown =
            |&edge: &usize| self.view != View::Result || !nodes.is_plain(edge) && is_decisive(nodes.terms(edge));
        let has_none = self.view == View::Result && nodes.has_only_plain_edges();
        let mut edges = if has_none { 0..0 } else { nodes.needs.span(node) }.filter(is_shown).peekable();
        let mut opening: &[u8] = b"{\"";
        let mut key = |name: &str, out: &mut S| {
            out.put(std::mem::replace(&mut opening, b",\""));
            out.put(name.as_bytes());
            out.put(b"\":");
        };
        let mut fields = nodes.definition(node).fields().filter(|field| wanted.has(field.0)).peekable();
        let is_empty = fields.peek().is_none() && edges.peek().is_none();
        while let Some((field, json)) = fields.next_if(|field| (field.0 as u8) < Field::Needs as u8) {
            key(field.name(), out);
            out.put(json);
        }
        if edges.peek().is_some() && nodes.has_only_plain_edges() {
            key("needs", out);
            jcs::sequence(b"[]", nodes.needs.row(node), out, |&target, out| self.id(target, out));
        } else if edges.peek().is_some() {
            key("needs", out);
            jcs::sequence(b"[]", edges, out, |edge, out| {
                let target = nodes.needs.items[edge];
                if nodes.is_plain(edge) { self.id(target, out) } else { self.edge(target, nodes.terms(edge), out) }
            });
        }
        for (field, json) in fields {
            key(field.name(), out);
            out.put(json);
        }
        out.put(if is_empty { b"{}" } else { b"}" });
    }

    /// An edge that is both counted and a precondition is two entries.
    fn edge(&self, target: NodeId, terms: &Terms, out: &mut impl Sink) {
        let why = terms.why.as_deref().filter(|_| self.view == View::Full);
        let always = When::default();
        let entries = [
            (terms.counted.as_ref().or((!terms.is_correctness()).then_some(&always)), false),
            (terms.required.as_ref(), true),
        ];
        for (step, (when, is_precondition)) in
            entries.into_iter().filter_map(|(when, flag)| Some((when?, flag))).enumerate()
        {
            out.put(if step > 0 { b"," } else { b"" });
            if terms.is_correctness() && when.is_always() && !is_precondition && why.is_none() {
                self.id(target, out);
                continue;
            }
            out.put(b"{");
            if !terms.is_correctness() {
                ["\"intent\":\"", terms.intent.name(), "\","].iter().for_each(|piece| out.put(piece.as_bytes()));
            }
            out.put(b"\"node\":");
            self.id(target, out);
            out.put(if is_precondition { b",\"precondition\":true" } else { b"" });
            out.put(if when.is_always() { b"" } else { b",\"when\":" });
            match &when.0[..] {
                [] => {}
                [choice] => jcs::string(&template::escape(choice), out),
                choices => {
                    jcs::sequence(b"[]", choices, out, |choice, out| jcs::string(&template::escape(choice), out))
                }
            }
            if let Some(why) = why {
                out.put(b",\"why\":");
                jcs::string(&template::escape(why), out);
            }
            out.put(b"}");
        }
    }
}

fn is_decisive(terms: &Terms) -> bool {
    terms.required.is_some() || terms.is_conditional()
}

/// A graph's JSON, measured and ready to be written into a buffer of the caller's.
pub struct Document<'a> {
    writer: NodeWriter<'a>,
    /// The nodes in the order of their keys, if that is not the order of their numbers.
    reordered: Option<Vec<NodeId>>,
    head: Vec<u8>,
    parts: Vec<(Range<usize>, usize)>,
}

/// Below this many nodes, all their ids lie in the processor's cache, and fetching ahead only costs.
const IN_CACHE: usize = 10_000;
const TAIL: &[u8] = br#"},"version":1}"#;

impl<'a> Document<'a> {
    pub fn new(nodes: &'a Nodes, view: View) -> Self {
        let writer = NodeWriter::for_all(nodes, view);
        let mut head = b"{".to_vec();
        if let Some(default) = nodes.default_selection() {
            head.put(b"\"default\":");
            jcs::sequence(b"[]", default, &mut head, |&node, out| writer.id(node, out));
            head.put(b",");
        }
        head.put(b"\"nodes\":{");
        let has_surrogates = any_byte(nodes.ids.joined(), |byte| byte >= 0xf0);
        let reordered = has_surrogates.then(|| {
            let mut order: Vec<NodeId> = nodes.all().collect();
            order.sort_by(|&a, &b| jcs::compare_keys(nodes.ids.get(a), nodes.ids.get(b)));
            order
        });
        let mut document = Self { writer, reordered, head, parts: Vec::new() };
        document.parts = parallel::map(parallel::split(nodes.len(), NODE_GRAIN), |range| {
            let mut size = 0usize;
            document.members(range.clone(), false, &mut size);
            (range, size)
        });
        document
    }

    pub fn size(&self) -> usize {
        self.head.len() + self.parts.iter().map(|part| part.1).sum::<usize>() + TAIL.len()
    }

    #[inline]
    fn members(&self, range: Range<usize>, reads_texts: bool, out: &mut impl Sink) {
        let nodes = self.writer.nodes;
        let is_large = nodes.len() >= IN_CACHE;
        for step in range {
            let node = self.reordered.as_ref().map_or(step as NodeId, |order| order[step]);
            if is_large && reads_texts {
                nodes.needs.span(node).for_each(|edge| nodes.ids.prefetch_ahead(&nodes.needs.items, edge));
            } else if is_large {
                let ahead = nodes.needs.span(node).filter_map(|edge| nodes.needs.items.get(edge + 48));
                ahead.for_each(|&far| nodes.ids.prefetch_bounds(far));
            }
            if step > 0 {
                out.put(b",");
            }
            self.writer.member(node, out);
        }
    }

    /// Fills a buffer of exactly [`Document::size`] bytes.
    pub fn write(&self, buffer: &mut [u8]) {
        let (head, rest) = buffer.split_at_mut(self.head.len());
        let (middle, tail) = rest.split_at_mut(rest.len() - TAIL.len());
        head.copy_from_slice(&self.head);
        tail.copy_from_slice(TAIL);
        let pieces = parallel::carve(middle, self.parts.iter().map(|part| part.1));
        parallel::map(self.parts.iter().zip(pieces), |((range, _), mut piece)| {
            pages::populate(piece);
            self.members(range.clone(), true, &mut piece)
        });
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.size()];
        self.write(&mut bytes);
        bytes
    }
}
