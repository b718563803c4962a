//! The statements of the DOT language, read in one pass with no syntax tree.

use std::borrow::Cow;
use std::ops::Range;

use edgewise_core::imported::{Kinds, Outline};
use edgewise_core::limits;
use edgewise_core::source::{Builder, Place};
use edgewise_core::table::Map;

use super::lexer::{Lexer, Token, syntax};
use crate::Step;
use crate::files::invalid;

pub(super) struct Node<'s> {
    pub id: Cow<'s, str>,
    pub label: Option<Cow<'s, str>>,
    pub place: Place,
    /// In a ninja graph: it stands for a build step, and this is the first thing that it makes.
    pub first_output: Option<u32>,
    pub is_ellipse: bool,
}

pub(super) struct Parsed<'s> {
    pub nodes: Vec<Node<'s>>,
    pub is_ninja: bool,
}

struct Parser<'s, 'o> {
    lexer: Lexer<'s>,
    token: Token<'s>,
    place: Place,
    outline: &'o mut Outline,
    parsed: Parsed<'s>,
    /// The keys are copies: side by side they stay in the processor's cache, and scattered over a large file they don't.
    numbers: Map<Box<str>, u32>,
    /// The node named last in a statement's first place. Printed graphs name it many times in a row.
    recent: u32,
    /// Every mention of a node in the statement being read, or inside a subgraph.
    mentions: Vec<(u32, Place)>,
    /// The mentions inside each named subgraph, which may be opened more than once.
    subgraphs: Map<Cow<'s, str>, Vec<Range<usize>>>,
    /// Mentions that were gone through to join groups of nodes.
    joined: usize,
}

/// One side of an arrow: some mentions, and the name of the subgraph that may have more.
struct Side<'s> {
    mentions: Range<usize>,
    subgraph: Option<Cow<'s, str>>,
    is_group: bool,
}

/// The edges go straight into the outline, between the positions of the nodes that are returned.
pub(super) fn parse<'s>(text: &'s str, outline: &mut Outline) -> Step<Parsed<'s>> {
    let mut lexer = Lexer::new(text);
    let (token, place) = lexer.next()?;
    let parsed = Parsed { nodes: Vec::new(), is_ninja: false };
    let numbers = Map::default();
    let subgraphs = Map::default();
    let mut parser =
        Parser { lexer, token, place, outline, parsed, numbers, recent: 0, mentions: Vec::new(), subgraphs, joined: 0 };
    parser.graph()?;
    Ok(parser.parsed)
}

impl<'s> Parser<'s, '_> {
    #[inline]
    fn advance(&mut self) -> Step<Token<'s>> {
        let (token, place) = self.lexer.next()?;
        self.place = place;
        Ok(std::mem::replace(&mut self.token, token))
    }

    #[inline]
    fn is_at(&self, mark: u8) -> bool {
        matches!(self.token, Token::Mark(found) if found == mark)
    }

    #[inline]
    fn accept(&mut self, mark: u8) -> Step<bool> {
        if self.is_at(mark) { self.advance().map(|_| true) } else { Ok(false) }
    }

    fn expected<T>(&self, what: &str) -> Step<T> {
        let message = format!("expected {what}, but found {}", self.token.describe());
        Err(syntax(&message, self.place, "check the braces and quotes just before this place"))
    }

    #[inline]
    fn name(&mut self, what: &str) -> Step<Cow<'s, str>> {
        if !matches!(self.token, Token::Word(_) | Token::Text(_)) {
            return self.expected(what);
        }
        Ok(match self.advance()? {
            Token::Word(word) => word.into(),
            Token::Text(text) => text,
            _ => unreachable!("the token is a name"),
        })
    }

    fn graph(&mut self) -> Step {
        if self.token.is_keyword("strict") {
            self.advance()?;
        }
        if self.token.is_keyword("graph") {
            let message = "the graph is undirected, so it does not say which node needs which";
            return Err(invalid(message, self.place, "write `digraph`, and `a -> b` where `a` needs `b`"));
        }
        if !self.token.is_keyword("digraph") {
            return self.expected("`digraph`");
        }
        self.advance()?;
        self.parsed.is_ninja = !self.is_at(b'{') && self.name("`{`")? == "ninja";
        self.block(0)?;
        match &self.token {
            Token::End => Ok(()),
            token if token.is_keyword("digraph") => {
                Err(syntax("the file holds a second graph", self.place, "keep one graph in a file"))
            }
            _ => self.expected("the end of the file"),
        }
    }

    fn block(&mut self, depth: usize) -> Step {
        if depth >= limits::NESTING {
            return Err(Builder::too_deep(self.place));
        }
        if !self.accept(b'{')? {
            return self.expected("`{`");
        }
        while !self.accept(b'}')? {
            if !self.accept(b';')? {
                self.statement(depth)?;
            }
            if depth == 0 && self.subgraphs.is_empty() {
                self.mentions.clear();
            }
        }
        Ok(())
    }

    fn statement(&mut self, depth: usize) -> Step {
        if ["node", "edge", "graph"].iter().any(|keyword| self.token.is_keyword(keyword)) {
            self.advance()?;
            return if self.is_at(b'[') { self.attributes(0..0) } else { self.expected("`[`") };
        }
        let mut tail = if self.is_at_subgraph() {
            self.subgraph(depth)?
        } else {
            let place = self.place;
            let id = self.name("a statement or `}`")?;
            if self.accept(b'=')? {
                return self.name("a value").map(drop);
            }
            let side = self.nodes(id, place)?;
            self.recent = self.mentions[side.mentions.start].0;
            side
        };
        let mut described = if tail.is_group { 0..0 } else { tail.mentions.clone() };
        while matches!(self.token, Token::Arrow) {
            self.advance()?;
            let head = if self.is_at_subgraph() {
                self.subgraph(depth)?
            } else {
                let place = self.place;
                let id = self.name("a node")?;
                self.nodes(id, place)?
            };
            self.join(&tail, &head)?;
            (tail, described) = (head, 0..0);
        }
        if matches!(self.token, Token::Line) {
            return Err(syntax("`--` stands in a directed graph", self.place, "write `a -> b` where `a` needs `b`"));
        }
        self.attributes(described)
    }

    fn is_at_subgraph(&self) -> bool {
        self.is_at(b'{') || self.token.is_keyword("subgraph")
    }

    fn subgraph(&mut self, depth: usize) -> Step<Side<'s>> {
        let mut subgraph = None;
        if !self.is_at(b'{') {
            self.advance()?;
            subgraph = (!self.is_at(b'{')).then(|| self.name("`{`")).transpose()?;
        }
        let first = self.mentions.len();
        self.block(depth + 1)?;
        let mentions = first..self.mentions.len();
        if let Some(name) = &subgraph {
            self.subgraphs.entry(name.clone()).or_default().push(mentions.clone());
        }
        Ok(Side { mentions, subgraph, is_group: true })
    }

    /// A node with its port, and any more after commas.
    #[inline]
    fn nodes(&mut self, mut id: Cow<'s, str>, mut place: Place) -> Step<Side<'s>> {
        let first = self.mentions.len();
        loop {
            let node = self.number(id, place);
            self.mentions.push((node, place));
            while self.accept(b':')? {
                self.name("a port")?;
            }
            if !self.accept(b',')? {
                return Ok(Side { mentions: first..self.mentions.len(), subgraph: None, is_group: false });
            }
            (place, id) = (self.place, self.name("a node")?);
        }
    }

    #[inline]
    fn number(&mut self, id: Cow<'s, str>, place: Place) -> u32 {
        let nodes = &mut self.parsed.nodes;
        if nodes.get(self.recent as usize).is_some_and(|recent| recent.id == id) {
            return self.recent;
        }
        if let Some(&number) = self.numbers.get(&*id) {
            return number;
        }
        self.numbers.insert((*id).into(), nodes.len() as u32);
        nodes.push(Node { id, label: None, place, first_output: None, is_ellipse: false });
        nodes.len() as u32 - 1
    }

    #[inline]
    fn join(&mut self, tail: &Side, head: &Side) -> Step {
        if !tail.is_group && !head.is_group && tail.mentions.len() == 1 && head.mentions.len() == 1 {
            self.edge(self.mentions[tail.mentions.start].0, self.mentions[head.mentions.start]);
            return Ok(());
        }
        let tails = self.members(tail);
        let heads = self.members(head);
        self.outline.make_room(tails.len().saturating_mul(heads.len()).saturating_add(self.joined), self.place)?;
        tails.iter().for_each(|tail| heads.iter().for_each(|&head| self.edge(tail.0, head)));
        Ok(())
    }

    fn members(&mut self, side: &Side) -> Vec<(u32, Place)> {
        let all = side.subgraph.as_deref().map_or(std::slice::from_ref(&side.mentions), |name| &self.subgraphs[name]);
        let mut members: Vec<_> = all.iter().flat_map(|range| &self.mentions[range.clone()]).copied().collect();
        self.joined += members.len() + all.len();
        members.sort_unstable();
        members.dedup_by_key(|member| member.0);
        members
    }

    #[inline]
    fn edge(&mut self, tail: u32, (head, place): (u32, Place)) {
        if self.parsed.is_ninja {
            self.parsed.nodes[tail as usize].first_output.get_or_insert(head);
            self.outline.edge(tail, head, Kinds::REQUIRED, place);
        } else {
            self.outline.edge(head, tail, Kinds::REQUIRED, place);
        }
    }

    /// `described` are the mentions of the nodes that the attributes belong to.
    fn attributes(&mut self, described: Range<usize>) -> Step {
        let mut label = None;
        let mut is_ellipse = false;
        while self.accept(b'[')? {
            while !self.accept(b']')? {
                let key = self.name("an attribute or `]`")?;
                if !self.accept(b'=')? {
                    return self.expected("`=`");
                }
                match (&*key, self.name("a value")?) {
                    ("label", value) => label = Some(value),
                    ("shape", value) => is_ellipse = value == "ellipse",
                    _ => {}
                }
                while self.accept(b',')? || self.accept(b';')? {}
            }
        }
        for &(node, place) in self.mentions[described].iter().filter(|_| label.is_some()) {
            let node = &mut self.parsed.nodes[node as usize];
            (node.label, node.place, node.is_ellipse) = (label.clone(), place, is_ellipse);
        }
        Ok(())
    }
}
