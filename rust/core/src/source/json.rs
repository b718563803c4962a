//! JSON, with a large object read by several threads.
//!
//! A helper thread guesses where a member begins and reads on from there. The main thread takes the
//! helper's work only if it arrives at that very byte between two members, so a wrong guess costs
//! time and never changes the result.

use std::ops::Range;
use std::thread::{self, ScopedJoinHandle};

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};

use super::{Builder, Kind, Place, Tree};
use crate::findings::{Code, Problem};
use crate::plumbing::limits;
use crate::plumbing::parallel::{self, BYTE_GRAIN};

type Step<T = ()> = Result<T, Box<Problem>>;

pub fn parse(text: &str) -> Step<Tree<'_>> {
    if parallel::threads_for(text.len(), BYTE_GRAIN) == 1 {
        return Reader::new(text, 0).document();
    }
    thread::scope(|scope| {
        let mut reader = Reader::new(text, 0);
        let stretches = parallel::split(text.len(), BYTE_GRAIN).into_iter().skip(1).rev();
        reader.helpers = stretches.map(|range| (range.start, scope.spawn(move || read_ahead(text, range)))).collect();
        reader.helper_at = reader.helpers.last().map_or(usize::MAX, |helper| helper.0);
        reader.document()
    })
}

/// Consecutive members of one object, from the comma before the first.
struct Members<'s> {
    bytes: Range<usize>,
    count: usize,
    depth: usize,
    tree: Builder<'s>,
}

fn read_ahead(text: &str, stretch: Range<usize>) -> Option<Members<'_>> {
    let mut from = stretch.start;
    while from < stretch.end {
        let start = from + memchr::memchr2(b'}', b']', &text.as_bytes()[from..stretch.end])? + 1;
        let mut reader = Reader::new(text, start);
        let mut count = 0;
        let mut end = start;
        let is_whole = loop {
            match (end < stretch.end).then(|| reader.member(0, false)) {
                Some(Ok(true)) => (count, end) = (count + 1, reader.offset()),
                Some(Err(_)) => break false,
                _ => break true,
            }
        };
        if is_whole && count > 0 && end - start > stretch.len() / 4 {
            return Some(Members { bytes: start..end, count, depth: reader.deepest, tree: reader.tree });
        }
        from = end;
    }
    None
}

struct Reader<'s, 'scope> {
    text: &'s str,
    /// Where `jiter`'s input begins in `text`.
    base: usize,
    jiter: Jiter<'s>,
    tree: Builder<'s>,
    deepest: usize,
    /// Each with the offset that it starts looking from. The nearest is last.
    helpers: Vec<(usize, ScopedJoinHandle<'scope, Option<Members<'s>>>)>,
    offered: Option<Members<'s>>,
    /// No helper's work begins before this offset.
    helper_at: usize,
}

impl<'s> Reader<'s, '_> {
    fn new(text: &'s str, base: usize) -> Self {
        let jiter = Jiter::new(&text.as_bytes()[base..]);
        Self {
            text,
            base,
            jiter,
            tree: Builder::new(text),
            deepest: 0,
            helpers: Vec::new(),
            offered: None,
            helper_at: usize::MAX,
        }
    }

    fn document(mut self) -> Step<Tree<'s>> {
        self.tree.reserve(self.text.len() / 20);
        let peek = self.jiter.peek().map_err(|error| self.syntax(error))?;
        self.value(peek, 0)?;
        self.jiter.finish().map_err(|error| self.syntax(error))?;
        self.tree.finish()
    }

    #[inline]
    fn offset(&self) -> usize {
        self.base + self.jiter.current_index()
    }

    #[inline]
    fn value(&mut self, peek: Peek, depth: usize) -> Step {
        let place = self.offset() as Place;
        if peek != Peek::String {
            return self.other_value(peek, place, depth);
        }
        match self.jiter.known_str() {
            Ok(text) => self.tree.scalar(Kind::Text, text, place),
            Err(error) => return Err(self.syntax(error)),
        }
        Ok(())
    }

    fn other_value(&mut self, peek: Peek, place: Place, depth: usize) -> Step {
        let (kind, read) = match peek {
            Peek::Array | Peek::Object if depth >= limits::NESTING => return Err(Builder::too_deep(place)),
            Peek::Array => return self.array(place, depth + 1),
            Peek::Object => return self.object(place, depth + 1),
            Peek::Null => (Kind::Null, self.jiter.known_null()),
            Peek::True | Peek::False => (Kind::Bool, self.jiter.known_bool(peek).map(drop)),
            _ => (Kind::Number, self.jiter.known_number_bytes(peek).map(drop)),
        };
        read.map_err(|error| self.syntax(error))?;
        let written = if kind == Kind::Null { "" } else { &self.text[place as usize..self.offset()] };
        self.tree.scalar(kind, written, place);
        Ok(())
    }

    fn array(&mut self, place: Place, depth: usize) -> Step {
        self.deepest = self.deepest.max(depth);
        let opened = self.tree.open(Kind::List, place);
        let mut count = 0;
        let mut next = self.jiter.known_array();
        while let Some(peek) = next.map_err(|error| self.syntax(error))? {
            self.value(peek, depth)?;
            count += 1;
            next = self.jiter.array_step();
        }
        self.tree.close(opened, count);
        Ok(())
    }

    fn object(&mut self, place: Place, depth: usize) -> Step {
        self.deepest = self.deepest.max(depth);
        let opened = self.tree.open(Kind::Map, place);
        let mut count = 0;
        while self.member(depth, count == 0)? {
            count += 1;
            while self.offset() >= self.helper_at {
                count += self.take_help(depth);
            }
        }
        self.tree.close(opened, count);
        Ok(())
    }

    /// Reads one member, or else the closing brace.
    #[inline]
    fn member(&mut self, depth: usize, is_first: bool) -> Step<bool> {
        let before = self.offset();
        match if is_first { self.jiter.known_object() } else { self.jiter.next_key() } {
            Ok(Some(key)) => {
                let quote = self.text.as_bytes()[before..].iter().position(|&byte| byte == b'"').unwrap_or(0);
                self.tree.scalar(Kind::Text, key, (before + quote) as Place);
            }
            Ok(None) => return Ok(false),
            Err(error) => return Err(self.syntax(error)),
        }
        let peek = self.jiter.peek().map_err(|error| self.syntax(error))?;
        self.value(peek, depth).map(|()| true)
    }

    /// Takes the nearest helper's members if they begin right here, and says how many they were.
    #[cold]
    fn take_help(&mut self, depth: usize) -> usize {
        let offered = self.offered.take().or_else(|| self.helpers.pop()?.1.join().ok()?);
        self.helper_at = self.helpers.last().map_or(usize::MAX, |helper| helper.0);
        match offered {
            Some(members) if members.bytes.start > self.offset() => {
                self.helper_at = members.bytes.start;
                self.offered = Some(members);
                0
            }
            Some(members) if members.bytes.start == self.offset() && depth + members.depth <= limits::NESTING => {
                self.base = members.bytes.end;
                self.jiter = Jiter::new(&self.text.as_bytes()[self.base..]);
                self.tree.append(members.tree);
                members.count
            }
            _ => 0,
        }
    }

    #[cold]
    fn syntax(&self, error: JiterError) -> Box<Problem> {
        let at = (self.base + error.index).min(self.text.len());
        let help = match &error.error_type {
            _ if self.text.as_bytes()[at..].starts_with(b"/") => {
                "JSON has no comments; remove it, or write the graph as YAML"
            }
            JiterErrorType::JsonError(JsonErrorType::TrailingComma) => "remove the comma after the last item",
            JiterErrorType::JsonError(JsonErrorType::KeyMustBeAString) => "put the key in double quotes",
            _ if at == self.text.len() => "the file ends too early; close every string, list and object",
            _ => "check the quotes, commas and brackets just before this place",
        };
        let reason = match error.error_type {
            JiterErrorType::JsonError(reason) => reason.to_string(),
            JiterErrorType::WrongType { .. } => "expected value".into(),
        };
        Box::new(Problem::new(Code::Syntax, format!("invalid JSON: {reason}")).at(at as Place).help(help))
    }
}
