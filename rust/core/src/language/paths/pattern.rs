//! What one declared path or glob stands for.
//!
//! A pattern stands for each path that it matches, and for all that lies inside such a path. `X/**`
//! and `X/**/*` stand for all that lies inside `X`. From that, each use leaves something out:
//!
//! | use | leaves out, unless the pattern spells the name |
//! | --- | --- |
//! | an exclusion | nothing |
//! | an output | a [`SHUNNED`] name that a wildcard would have to match or enter |
//! | an input | those, and also `.git`, `.edgewise` and scratch at any depth |

use std::borrow::Cow;

use super::bytes::{self, ancestors, is_within};
use super::scratch::{ENDS, scratch_names};
use super::{SHUNNED, clean, is_glob, literal_end, literal_prefix, literal_start, matches_glob};
use crate::language::definition::Definition;
use crate::language::schema::Field;

/// A clean path or glob. The paths that its methods take are clean too, and start at the root.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern<'a> {
    /// Without the `!`.
    pub text: Cow<'a, str>,
    pub is_glob: bool,
    pub excludes: bool,
}

/// In `inputs`, it stands for whatever the node is observed to read. A file of that name is `./auto`.
pub const AUTO: &str = "auto";

/// The patterns under one of a node's keys, in their order.
pub fn patterns(definition: Definition<'_>, field: Field) -> impl Iterator<Item = Pattern<'_>> {
    definition.texts(field).filter(move |text| field != Field::Inputs || text != AUTO).map(Pattern::new)
}

/// A node's outputs and reports.
pub fn own_patterns(definition: Definition<'_>) -> Vec<Pattern<'_>> {
    patterns(definition, Field::Outputs).chain(patterns(definition, Field::Reports)).collect()
}

impl<'a> Pattern<'a> {
    /// From a pattern as it is written, which the resolver has checked.
    pub fn new(written: impl Into<Cow<'a, str>>) -> Self {
        fn cleaned(written: &str) -> Cow<'_, str> {
            clean(written.strip_prefix('!').unwrap_or(written)).unwrap_or_default()
        }
        let written = written.into();
        let excludes = written.starts_with('!');
        let text = match written {
            Cow::Borrowed(written) => cleaned(written),
            Cow::Owned(written) => cleaned(&written).into_owned().into(),
        };
        Self { is_glob: is_glob(&text), text, excludes }
    }

    /// From text that is clean already. A `!` in it is part of a name.
    pub fn from_clean(text: &'a str) -> Self {
        Self { text: text.into(), is_glob: is_glob(text), excludes: false }
    }

    pub fn into_owned(self) -> Pattern<'static> {
        Pattern { text: self.text.into_owned().into(), is_glob: self.is_glob, excludes: self.excludes }
    }

    pub fn bytes(&self) -> &[u8] {
        self.text.as_bytes()
    }

    /// The folder that holds every match of a glob, or else the path itself.
    pub fn prefix(&self) -> &[u8] {
        if self.is_glob { literal_prefix(&self.text).as_bytes() } else { self.bytes() }
    }

    /// The folder that an output lies in, unless that is the root.
    pub fn home(&self) -> Option<&[u8]> {
        if self.is_glob {
            Some(self.prefix()).filter(|folder| !folder.is_empty())
        } else {
            ancestors(self.bytes()).next_back()
        }
    }

    /// Whether it takes the path in, as an input, or leaves it out, as an exclusion.
    pub fn matches(&self, path: &[u8]) -> bool {
        let Some(matched) = self.outermost_match(path, false) else { return false };
        !self.shuns_any(matched) && (self.excludes || !self.skips(path))
    }

    /// Whether the path belongs to it, as an output.
    pub fn owns(&self, path: &[u8]) -> bool {
        self.outermost_match(path, false).is_some_and(|matched| !self.shuns_any(matched))
    }

    /// Whether it stands for a folder whole. An input still leaves out scratch and state there.
    pub fn covers(&self, folder: &[u8]) -> bool {
        self.outermost_match(folder, true).is_some_and(|matched| !self.shuns_any(matched))
    }

    /// False if, as an input, it takes in nothing inside the folder.
    pub fn may_enter(&self, folder: &[u8]) -> bool {
        self.may_own_inside(folder) && !self.skips(folder)
    }

    /// False if, as an output, it owns nothing inside the folder.
    pub fn may_own_inside(&self, folder: &[u8]) -> bool {
        self.leads_through(folder) && !self.shuns_any(folder) || self.covers(folder)
    }

    /// Whether, as an output or an exclusion, it surely stands for all that another clean path or glob does.
    pub fn contains(&self, other: &str) -> bool {
        let text = &*self.text;
        if !self.is_glob || !is_glob(other) {
            return self.owns(other.as_bytes());
        }
        if super::is_within(other, text)
            || self.whole_folder().is_some_and(|folder| super::is_within(other, folder))
            || self.covers(literal_prefix(other).as_bytes())
        {
            return true;
        }
        // The other's wildcards are matched as text, which proves something only if stars match them.
        if text.contains(['?', '[', '\\']) || other.contains(['[', '\\']) {
            return false;
        }
        // As text, a `*` would match a `**` too.
        let has_lone_star = text.trim_end_matches("**/*").split(['/', '{', ',', '}']).any(|part| part == "*");
        match other.split_once("**") {
            Some((start, _)) if has_lone_star => self.covers(start.trim_end_matches('/').as_bytes()),
            _ => self.owns(other.as_bytes()),
        }
    }

    /// Whether it surely takes in, or leaves out, an output. That may be a file, a folder or a glob.
    pub fn reaches(&self, output: &str) -> bool {
        let is_inside = self.contains(output) || !is_glob(output) && self.covers(output.as_bytes());
        is_inside && (self.excludes || !self.skips(output.as_bytes()))
    }

    /// False if no path can belong to both, whatever the disk holds.
    pub fn may_overlap(&self, other: &Pattern) -> bool {
        let parts = self.text.split('/').zip(other.text.split('/'));
        let mut comparable = parts.take_while(|&(first, second)| is_one_name(first) && is_one_name(second));
        self.text.is_empty() || other.text.is_empty() || comparable.all(|(first, second)| may_agree(first, second))
    }

    /// Whether it has this name written out, as a whole part or as one of a group's alternatives.
    pub fn spells(&self, name: &[u8]) -> bool {
        let scratch_end = ENDS.into_iter().find(|end| name.ends_with(end.as_bytes()));
        let is_spelling = |word: &str| word.as_bytes() == name || scratch_end.is_some_and(|end| word.ends_with(end));
        self.text.split(['/', '{', ',', '}']).any(is_spelling)
    }

    /// The `X` of `X/**` and `X/**/*`.
    pub fn whole_folder(&self) -> Option<&str> {
        self.text.strip_suffix("/**").or_else(|| self.text.strip_suffix("/**/*"))
    }

    /// The outermost folder around the path that it stands for whole, or else the path, if it matches that.
    fn outermost_match<'p>(&self, path: &'p [u8], is_folder: bool) -> Option<&'p [u8]> {
        let prefix = self.prefix();
        if !is_within(path, prefix) {
            return None;
        }
        if !self.is_glob {
            return Some(&path[..prefix.len()]);
        }
        let end = literal_end(&self.text).as_bytes();
        let is_match = |path: &[u8]| path.ends_with(end) && matches_glob(&self.text, path);
        let whole = self.whole_folder();
        let is_whole = |folder: &&[u8]| whole.is_some_and(|whole| matches_glob(whole, folder)) || is_match(folder);
        let mut folders = ancestors(path).chain((is_folder && !path.is_empty()).then_some(path));
        folders.find(is_whole).or_else(|| (!path.is_empty() && is_match(path)).then_some(path))
    }

    /// Whether a match may lie deeper than the folder, and inside it.
    pub fn leads_through(&self, folder: &[u8]) -> bool {
        if folder.is_empty() || !self.is_glob {
            return is_within(self.bytes(), folder);
        }
        let mut parts = self.text.split('/');
        for name in bytes::names(folder) {
            match parts.next() {
                Some(part) if !is_one_name(part) => return true,
                Some(part) if matches_glob(part, name) => {}
                _ => return false,
            }
        }
        parts.next().is_some()
    }

    fn shuns_any(&self, path: &[u8]) -> bool {
        let is_shunned = |name: &[u8]| SHUNNED.iter().any(|shunned| shunned.as_bytes() == name);
        self.is_glob && !self.excludes && bytes::names(path).any(|name| is_shunned(name) && !self.spells(name))
    }

    /// Whether an input leaves the path out even of a folder that it takes whole.
    fn skips(&self, path: &[u8]) -> bool {
        let state = bytes::names(path).filter(|&name| matches!(name, b".git" | b".edgewise"));
        path != self.bytes() && state.chain(scratch_names(path)).any(|name| !self.spells(name))
    }
}

/// Whether a glob's text between two slashes stands for exactly one name.
fn is_one_name(part: &str) -> bool {
    if !is_glob(part) {
        return true;
    }
    let is_closed = |open: char, close: char| part.matches(open).count() == part.matches(close).count();
    !part.contains("**") && !part.contains('\\') && is_closed('{', '}') && is_closed('[', ']')
}

/// False if no name matches both parts.
fn may_agree(first: &str, second: &str) -> bool {
    match (is_glob(first), is_glob(second)) {
        (false, false) => first == second,
        (true, false) => matches_glob(first, second.as_bytes()),
        (false, true) => matches_glob(second, first.as_bytes()),
        (true, true) => {
            let starts = [first, second].map(literal_start);
            let ends = [first, second].map(literal_end);
            (starts[0].starts_with(starts[1]) || starts[1].starts_with(starts[0]))
                && (ends[0].ends_with(ends[1]) || ends[1].ends_with(ends[0]))
        }
    }
}
