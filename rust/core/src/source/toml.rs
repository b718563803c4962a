//! TOML. What TOML forbids defining twice becomes a repeated key, reported as in any other format.

use std::borrow::Cow;

use toml_parser::decoder::{Encoding, ScalarKind};
use toml_parser::lexer::TokenKind;
use toml_parser::parser::{EventReceiver, ValidateWhitespace, parse_document};
use toml_parser::{ErrorSink, Expected, ParseError, Raw, Source, Span};

use super::{Builder, Kind, Place, Tree};
use crate::findings::{Code, Problem};
use crate::plumbing::limits;
use crate::plumbing::table::Map;

/// Tokens parsed at a time, so that they never all sit in memory.
const BATCH: usize = 4096;
const ROOT: usize = 0;

pub fn parse(text: &str) -> Result<Tree<'_>, Box<Problem>> {
    let source = Source::new(text);
    let root = Item::new(Kind::Map, Cow::Borrowed(""), 0);
    let mut tables = Tables {
        text,
        items: vec![root],
        named: Map::default(),
        section: ROOT,
        keys: Vec::new(),
        open: Vec::new(),
        too_deep: None,
    };
    let mut error: Option<ParseError> = None;
    let mut batch = Vec::new();
    let mut brackets = 0isize;
    for token in source.lex() {
        batch.push(token);
        match token.kind() {
            TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => brackets += 1,
            TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => brackets -= 1,
            TokenKind::Newline if brackets != 0 || batch.len() < BATCH => {}
            TokenKind::Newline | TokenKind::Eof => {
                parse_document(&batch, &mut ValidateWhitespace::new(&mut tables, source), &mut error);
                batch.clear();
                if let Some(place) = tables.too_deep {
                    return Err(Builder::too_deep(place));
                }
                if let Some(error) = &error {
                    return Err(syntax(error));
                }
            }
            _ => {}
        }
    }
    let mut tree = Builder::new(text);
    tree.reserve(tables.items.len());
    tables.write(ROOT, 0, &mut tree)?;
    tree.finish()
}

/// A key or a value. Tables grow out of order, so children are linked lists; 0 ends one.
struct Item<'s> {
    kind: Kind,
    text: Cow<'s, str>,
    place: Place,
    first: u32,
    last: u32,
    next: u32,
}

impl<'s> Item<'s> {
    fn new(kind: Kind, text: Cow<'s, str>, place: Place) -> Self {
        Self { kind, text, place, first: 0, last: 0, next: 0 }
    }
}

/// How a table came to be, which decides what may add to it.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// On the way to a header's last key.
    Implied,
    Header,
    ArrayHeader,
    Dotted,
}

type Key<'s> = (Cow<'s, str>, Place);

struct Tables<'s> {
    text: &'s str,
    items: Vec<Item<'s>>,
    /// The tables that may still grow, by parent and key.
    named: Map<(usize, Cow<'s, str>), (usize, Origin)>,
    section: usize,
    keys: Vec<Key<'s>>,
    /// The inline tables and arrays around the current value.
    open: Vec<usize>,
    too_deep: Option<Place>,
}

impl<'s> Tables<'s> {
    fn link(&mut self, parent: usize, item: Item<'s>) -> usize {
        let index = self.items.len();
        self.items.push(item);
        match std::mem::replace(&mut self.items[parent].last, index as u32) {
            0 => self.items[parent].first = index as u32,
            last => self.items[last as usize].next = index as u32,
        }
        index
    }

    fn entry(&mut self, table: usize, key: Key<'s>, value: Item<'s>) -> usize {
        self.link(table, Item::new(Kind::Text, key.0, key.1));
        self.link(table, value)
    }

    /// The table under `key`, made anew unless one is there that `origin` may add to.
    fn enter(&mut self, parent: usize, key: Key<'s>, origin: Origin) -> usize {
        let place = key.1;
        let empty = |kind| Item::new(kind, Cow::Borrowed(""), place);
        let name = (parent, key.0.clone());
        let found = match (self.named.get_mut(&name), origin) {
            (Some((array, Origin::ArrayHeader)), Origin::Implied) => return self.items[*array].last as usize,
            (Some((table, _)), Origin::Implied) | (Some((table, Origin::Dotted)), Origin::Dotted) => return *table,
            (Some((table, made @ Origin::Implied)), Origin::Header | Origin::Dotted) => {
                *made = origin;
                return *table;
            }
            (Some((array, Origin::ArrayHeader)), Origin::ArrayHeader) => *array,
            _ => {
                let made =
                    self.entry(parent, key, empty(if origin == Origin::ArrayHeader { Kind::List } else { Kind::Map }));
                self.named.insert(name, (made, origin));
                made
            }
        };
        if origin == Origin::ArrayHeader { self.link(found, empty(Kind::Map)) } else { found }
    }

    /// Follows every pending key but the last, which it returns beside its table.
    fn follow_keys(&mut self, mut table: usize, origin: Origin) -> Option<(usize, Key<'s>)> {
        let last = self.keys.pop()?;
        let mut keys = std::mem::take(&mut self.keys);
        for key in keys.drain(..) {
            table = self.enter(table, key, origin);
        }
        self.keys = keys;
        Some((table, last))
    }

    fn header(&mut self, origin: Origin) {
        if let Some((table, key)) = self.follow_keys(ROOT, Origin::Implied) {
            self.section = self.enter(table, key, origin);
        }
    }

    fn value(&mut self, kind: Kind, text: Cow<'s, str>, span: Span) -> usize {
        let item = Item::new(kind, text, span.start() as Place);
        let parent = self.open.last().copied().unwrap_or(self.section);
        match self.follow_keys(parent, Origin::Dotted) {
            Some((table, key)) => self.entry(table, key, item),
            None => self.link(parent, item),
        }
    }

    fn open(&mut self, kind: Kind, span: Span) -> bool {
        let opened = self.value(kind, Cow::Borrowed(""), span);
        self.open.push(opened);
        if self.open.len() > limits::NESTING {
            self.too_deep.get_or_insert(span.start() as Place);
        }
        self.too_deep.is_none()
    }

    fn raw(&self, span: Span, encoding: Option<Encoding>) -> Raw<'s> {
        Raw::new_unchecked(&self.text[span.start()..span.end()], encoding, span)
    }

    fn write(&self, index: usize, depth: usize, tree: &mut Builder) -> Result<(), Box<Problem>> {
        let item = &self.items[index];
        if !matches!(item.kind, Kind::List | Kind::Map) {
            tree.scalar(item.kind, &item.text, item.place);
            return Ok(());
        }
        if depth >= limits::NESTING {
            return Err(Builder::too_deep(item.place));
        }
        let opened = tree.open(item.kind, item.place);
        let mut child = item.first as usize;
        let mut count = 0;
        while child != 0 {
            self.write(child, depth + 1, tree)?;
            (child, count) = (self.items[child].next as usize, count + 1);
        }
        tree.close(opened, if item.kind == Kind::Map { count / 2 } else { count });
        Ok(())
    }
}

impl EventReceiver for Tables<'_> {
    fn std_table_close(&mut self, _: Span, _: &mut dyn ErrorSink) {
        self.header(Origin::Header);
    }

    fn array_table_close(&mut self, _: Span, _: &mut dyn ErrorSink) {
        self.header(Origin::ArrayHeader);
    }

    fn inline_table_open(&mut self, span: Span, _: &mut dyn ErrorSink) -> bool {
        self.open(Kind::Map, span)
    }

    fn inline_table_close(&mut self, _: Span, _: &mut dyn ErrorSink) {
        self.open.pop();
    }

    fn array_open(&mut self, span: Span, _: &mut dyn ErrorSink) -> bool {
        self.open(Kind::List, span)
    }

    fn array_close(&mut self, _: Span, _: &mut dyn ErrorSink) {
        self.open.pop();
    }

    fn simple_key(&mut self, span: Span, encoding: Option<Encoding>, error: &mut dyn ErrorSink) {
        let mut key = Cow::Borrowed("");
        self.raw(span, encoding).decode_key(&mut key, error);
        self.keys.push((key, span.start() as Place));
    }

    fn scalar(&mut self, span: Span, encoding: Option<Encoding>, error: &mut dyn ErrorSink) {
        let raw = self.raw(span, encoding);
        let mut text = Cow::Borrowed("");
        let (kind, text) = match raw.decode_scalar(&mut text, error) {
            // A file's line ends are no part of its meaning, and a command would keep a CR.
            ScalarKind::String if raw.as_str().contains("\r\n") => {
                let plain = raw.as_str().replace("\r\n", "\n");
                let mut text = String::new();
                let _ = Raw::new_unchecked(&plain, encoding, span).decode_scalar(&mut text, &mut ());
                (Kind::Text, text.into())
            }
            ScalarKind::String | ScalarKind::DateTime => (Kind::Text, text),
            ScalarKind::Boolean(_) => (Kind::Bool, raw.as_str().into()),
            ScalarKind::Float | ScalarKind::Integer(_) => (Kind::Number, raw.as_str().into()),
        };
        self.value(kind, text, span);
    }
}

fn syntax(error: &ParseError) -> Box<Problem> {
    let expected: Vec<String> = (error.expected().unwrap_or(&[]).iter())
        .filter_map(|expected| match expected {
            Expected::Literal("\n") => Some("a new line".into()),
            Expected::Literal(text) => Some(format!("`{text}`")),
            Expected::Description(text) => Some((*text).into()),
            _ => None,
        })
        .collect();
    let help = if expected.is_empty() {
        "check the quotes and brackets just before this place".into()
    } else {
        format!("expected {}", expected.join(" or "))
    };
    let place = error.unexpected().or(error.context()).map_or(0, |span| span.start());
    Box::new(Problem::new(Code::Syntax, format!("invalid TOML: {}", error.description())).at(place as Place).help(help))
}
