//! YAML 1.2 under the core schema, with merge keys. Aliases are never copied, only weighed.

use std::borrow::Cow;

use granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, ScanError, Tag};

use super::{Builder, Kind, Place, Tree};
use crate::findings::{Code, Problem};
use crate::plumbing::limits;
use crate::plumbing::table::{Map, Set};

type Step<T = ()> = Result<T, Box<Problem>>;

/// A value, and what it would be with its aliases written out.
#[derive(Clone, Copy)]
struct Extent {
    index: u32,
    weight: u64,
    height: usize,
}

struct Open {
    extent: Extent,
    kind: Kind,
    anchor: usize,
    children: usize,
    merge_keys: Vec<u32>,
}

struct Reader<'s> {
    tree: Builder<'s>,
    open: Vec<Open>,
    anchors: Map<usize, Extent>,
    /// What aliases may still add.
    allowance: u64,
    may_repeat_merges: bool,
}

pub fn parse(text: &str) -> Step<Tree<'_>> {
    read(text, text, &[], false).map_err(|failure| failure.into_problem(text))
}

/// As GitLab reads YAML: a mapping may have several `<<` keys, and each overrides what stands before it. A key that is
/// overridden is listed twice, and the later entry counts. GitLab's parser, libyaml, also takes a comment with no space
/// before it, and a lone `-` inside brackets.
pub fn parse_with_repeated_merges(text: &str) -> Step<Tree<'_>> {
    // Each repair parses the file again.
    const MOST_REPAIRS: usize = 256;
    // The parser has no option for either, so it is given a copy without them, in which every place is the same.
    let mut repaired = Cow::Borrowed(text);
    let mut dashes = Vec::new();
    let mut repairs = 0;
    loop {
        let error = match read(text, &repaired, &dashes, true) {
            Err(Failure::Syntax(error)) if repairs < MOST_REPAIRS => error,
            outcome => return outcome.map_err(|failure| failure.into_problem(text)),
        };
        let at = error.marker().byte_offset().unwrap_or(0);
        let rest = text.get(at..).unwrap_or_default();
        match error.kind() {
            ErrorKind::CommentNotSeparated if rest.starts_with('#') => {
                let length = rest.find(['\n', '\r']).unwrap_or(rest.len());
                repaired.to_mut().replace_range(at..at + length, &" ".repeat(length));
            }
            ErrorKind::PlainScalarStartsWithDashFlowIndicator if rest.starts_with('-') => {
                repaired.to_mut().replace_range(at..=at, "x");
                dashes.push(at as Place);
            }
            _ => return Err(syntax(&error, text)),
        }
        repairs += 1;
    }
}

enum Failure {
    Syntax(Box<ScanError>),
    Refused(Box<Problem>),
}

impl Failure {
    fn into_problem(self, text: &str) -> Box<Problem> {
        match self {
            Self::Syntax(error) => syntax(&error, text),
            Self::Refused(problem) => problem,
        }
    }
}

/// Parses `repaired`, which stands for `text`. The values at `dashes` are each a lone `-`.
fn read<'s>(text: &'s str, repaired: &str, dashes: &[Place], may_repeat_merges: bool) -> Result<Tree<'s>, Failure> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    // One past the limit here, so that the refusal is the same as in other formats.
    options.flow_nesting_limit = limits::NESTING + 1;
    let allowance = limits::ALIAS_VALUES.max(weight(text) * limits::ALIAS_FACTOR);
    let mut reader =
        Reader { tree: Builder::new(text), open: Vec::new(), anchors: Map::default(), allowance, may_repeat_merges };
    for event in Parser::new_from_str_with_options(repaired, options) {
        let (mut event, span) = event.map_err(|error| Failure::Syntax(Box::new(error)))?;
        let place = span.start.byte_offset().unwrap_or(0) as Place;
        if dashes.contains(&place)
            && let Event::Scalar { value, .. } = &mut event
        {
            *value = "-".into();
        }
        reader.take(event, place).map_err(Failure::Refused)?;
    }
    reader.tree.finish().map_err(Failure::Refused)
}

/// A long text counts as many values, since each use of it is written out.
fn weight(text: &str) -> u64 {
    1 + text.len() as u64 / 16
}

impl Reader<'_> {
    fn take(&mut self, event: Event, place: Place) -> Step {
        let index = self.tree.next_index();
        let starts_value =
            matches!(event, Event::Scalar { .. } | Event::SequenceStart { .. } | Event::MappingStart { .. });
        if starts_value && self.open.is_empty() && index > 0 {
            // A closing `---` opens an empty document, which says nothing.
            return match event {
                Event::Scalar { value, .. } if value.is_empty() || value == "~" => Ok(()),
                _ => Err(refusal(
                    "the file holds a second YAML document",
                    place,
                    "remove the `---` line, or split the file",
                )),
            };
        }
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_plain = matches!(style, ScalarStyle::Plain { .. });
                let kind = if is_plain && tag.as_ref().is_none_or(|tag| is_typing(tag))
                    || tag.as_ref().is_some_and(|tag| is_typing(tag))
                {
                    plain_kind(&value)
                } else {
                    Kind::Text
                };
                if is_plain && value == "<<" {
                    self.note_merge(index, place)?;
                }
                self.note(tag.as_deref());
                self.tree.scalar(kind, if kind == Kind::Null && value == "~" { "" } else { &value }, place);
                self.finish(Extent { index, weight: weight(&value), height: 0 }, anchor_id, place)
            }
            Event::SequenceStart { anchor_id, tag, .. } => self.start(Kind::List, anchor_id, tag.as_deref(), place),
            Event::MappingStart { anchor_id, tag, .. } => self.start(Kind::Map, anchor_id, tag.as_deref(), place),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end(),
            Event::Alias { anchor_id, .. } => {
                let Some(&target) = self.anchors.get(&anchor_id) else {
                    return Err(refusal(
                        "an alias stands inside the value that it names",
                        place,
                        "move the anchor to a value of its own",
                    ));
                };
                if self.open.len() + target.height > limits::NESTING {
                    return Err(Builder::too_deep(place));
                }
                self.allowance = self.allowance.checked_sub(target.weight).ok_or_else(|| {
                    Problem::new(Code::LimitExceeded, "aliases expand to too many values").at(place).help(
                        "use fewer aliases inside aliases; `defaults`, `matrix` and subgraphs repeat things cheaply",
                    )
                })?;
                self.tree.alias(target.index);
                self.finish(target, 0, place)
            }
            _ => Ok(()),
        }
    }

    fn awaiting_key(&mut self) -> Option<&mut Open> {
        self.open.last_mut().filter(|open| open.kind == Kind::Map && open.children % 2 == 0)
    }

    fn note_merge(&mut self, index: u32, place: Place) -> Step {
        let Some(map) = self.awaiting_key() else { return Ok(()) };
        map.merge_keys.push(index);
        let first = map.merge_keys[0];
        if first == index || self.may_repeat_merges {
            return Ok(());
        }
        Err(Box::new(
            Problem::duplicate_key("<<", place, self.tree.value(first).place())
                .help("list the mappings under one key: `<<: [*first, *second]`"),
        ))
    }

    fn note(&mut self, tag: Option<&Tag>) {
        if let Some(tag) = tag.filter(|tag| tag.core_suffix().is_none() && tag.original() != "!") {
            self.tree.tag_next(tag.original());
        }
    }

    fn start(&mut self, kind: Kind, anchor: usize, tag: Option<&Tag>, place: Place) -> Step {
        if self.open.len() >= limits::NESTING {
            return Err(Builder::too_deep(place));
        }
        self.note(tag);
        let extent = Extent { index: self.tree.open(kind, place), weight: 1, height: 1 };
        self.open.push(Open { extent, kind, anchor, children: 0, merge_keys: Vec::new() });
        Ok(())
    }

    fn end(&mut self) -> Step {
        let Some(open) = self.open.pop() else { return Ok(()) };
        let index = open.extent.index;
        let count = if open.kind == Kind::Map { open.children / 2 } else { open.children };
        self.tree.close(index, count);
        if !open.merge_keys.is_empty() {
            let inherited = self.merge(index, &open.merge_keys)?;
            self.tree.close(index, count - open.merge_keys.len() + inherited);
        }
        self.finish(open.extent, open.anchor, self.tree.value(index).place())
    }

    fn finish(&mut self, extent: Extent, anchor: usize, place: Place) -> Step {
        if anchor != 0 {
            self.anchors.insert(anchor, extent);
        }
        if extent.height > 0 && self.awaiting_key().is_some() {
            return Err(refusal(
                "a key must be plain text",
                place,
                "put quotes around text that starts with `{` or `[`",
            ));
        }
        if let Some(parent) = self.open.last_mut() {
            parent.children += 1;
            parent.extent.weight += extent.weight;
            parent.extent.height = parent.extent.height.max(extent.height + 1);
        }
        Ok(())
    }

    /// Adds the merged entries that the mapping lacks, and returns their number.
    fn merge(&mut self, map: u32, merge_keys: &[u32]) -> Step<usize> {
        merge_keys.iter().for_each(|&key| self.tree.hide_entry(key));
        let sources = merge_keys.iter().rev().flat_map(|&merge_key| {
            let merged = self.tree.value(merge_key + 1);
            merged.items().chain((merged.kind() != Kind::List).then_some(merged)).map(move |source| (merge_key, source))
        });
        let mut own: Vec<_> = self.tree.value(map).entries().map(|(key, _)| key).collect();
        let mut keys: Set<&str> = Set::default();
        let mut inherited = Vec::new();
        for (merge_key, source) in sources {
            // In YAML all of a mapping's own keys win. To GitLab, only those after the `<<` do.
            let overridden =
                if self.may_repeat_merges { own.partition_point(|key| key.index() < merge_key) } else { 0 };
            keys.extend(own.drain(overridden..).map(|key| key.text()));
            if source.kind() != Kind::Map {
                return Err(refusal(
                    "`<<` merges only mappings",
                    source.place(),
                    "give it an alias of a mapping, or a list of them",
                ));
            }
            // A key that one source repeats stays repeated, and is reported as any other.
            inherited.extend(
                source
                    .entries()
                    .filter(|(key, _)| !keys.contains(key.text()))
                    .flat_map(|(key, value)| [key.index(), value.index()]),
            );
            keys.extend(source.entries().map(|(key, _)| key.text()));
        }
        inherited.iter().for_each(|&index| self.tree.alias(index));
        Ok(inherited.len() / 2)
    }
}

fn is_typing(tag: &Tag) -> bool {
    matches!(tag.core_suffix(), Some("null" | "bool" | "int" | "float"))
}

fn plain_kind(text: &str) -> Kind {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Kind::Null,
        "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => Kind::Bool,
        _ if is_number(text) => Kind::Number,
        _ => Kind::Text,
    }
}

fn is_number(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let has_digits = |prefix, radix| {
        text.strip_prefix(prefix)
            .is_some_and(|digits| !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix)))
    };
    unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.')
        && (text.parse::<f64>().is_ok()
            || has_digits("0x", 16)
            || has_digits("0o", 8)
            || matches!(unsigned, ".inf" | ".Inf" | ".INF")
            || matches!(text, ".nan" | ".NaN" | ".NAN"))
}

fn refusal(message: &str, place: Place, help: &str) -> Box<Problem> {
    Box::new(Problem::new(Code::Syntax, message).at(place).help(help))
}

fn syntax(error: &ScanError, text: &str) -> Box<Problem> {
    let at = error.marker().byte_offset().unwrap_or(0).min(text.len());
    if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
        return Builder::too_deep(at as Place);
    }
    let line_start = memchr::memrchr(b'\n', &text.as_bytes()[..at]).map_or(0, |newline| newline + 1);
    let line = text[line_start..].lines().next().unwrap_or("");
    let help = if line.trim_start_matches(' ').starts_with('\t') {
        "indent with spaces, not tabs"
    } else if line.contains("${{") {
        "inside `[...]` or `{...}`, put quotes around text that holds a `${{ }}` reference"
    } else {
        "check the indentation and brackets, and put quotes around text that holds `: ` or starts with `*`, `!` or `@`"
    };
    refusal(&format!("invalid YAML: {}", error.info()), at as Place, help)
}
