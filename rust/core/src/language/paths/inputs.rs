//! What a list of input patterns takes in.
//!
//! A `!` leaves paths out of the patterns before it, so a later pattern can take them back in. A `!`
//! that stands before every other pattern applies to all of them.

use std::borrow::Cow;

use super::pattern::{AUTO, Pattern};
use crate::language::definition::Definition;
use crate::language::schema::Field;

/// A node's `inputs`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Inputs<'a> {
    /// Each with the number of exclusions that stand before it.
    included: Vec<(Pattern<'a>, usize)>,
    exclusions: Vec<Pattern<'a>>,
    /// How many exclusions stand before everything else, once something else has come.
    leading: Option<usize>,
    is_auto: bool,
}

/// One pattern that takes paths in, with the exclusions that apply to it.
///
/// A list takes in all that any of these does, so each can be walked and remembered on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Input<'i, 'a> {
    pub pattern: &'i Pattern<'a>,
    leading: &'i [Pattern<'a>],
    later: &'i [Pattern<'a>],
}

impl<'a> FromIterator<Pattern<'a>> for Inputs<'a> {
    fn from_iter<T: IntoIterator<Item = Pattern<'a>>>(patterns: T) -> Self {
        let mut inputs = Self::default();
        for pattern in patterns {
            inputs.push(pattern);
        }
        inputs
    }
}

impl<'a> Inputs<'a> {
    pub fn new(definition: Definition<'a>) -> Self {
        let mut inputs = Self::default();
        for text in definition.texts(Field::Inputs) {
            if text == AUTO {
                inputs.is_auto = true;
                inputs.leading.get_or_insert(inputs.exclusions.len());
            } else {
                inputs.push(Pattern::new(text));
            }
        }
        inputs
    }

    fn push(&mut self, pattern: Pattern<'a>) {
        if pattern.excludes {
            self.exclusions.push(pattern);
        } else {
            self.leading.get_or_insert(self.exclusions.len());
            self.included.push((pattern, self.exclusions.len()));
        }
    }

    /// Whether the list has [`AUTO`].
    pub fn is_auto(&self) -> bool {
        self.is_auto
    }

    /// Each pattern that is no exclusion.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Input<'_, 'a>> {
        let leading = &self.exclusions[..self.leading.unwrap_or(0)];
        self.included.iter().map(move |(pattern, before)| Input {
            pattern,
            leading,
            later: &self.exclusions[*before..],
        })
    }

    pub fn exclusions(&self) -> &[Pattern<'a>] {
        &self.exclusions
    }

    pub fn takes(&self, path: &[u8]) -> bool {
        self.iter().any(|input| input.takes(path))
    }

    /// False if it takes in nothing inside the folder, which a walk can then pass by.
    pub fn may_take_inside(&self, folder: &[u8]) -> bool {
        self.iter().any(|input| input.may_take_inside(folder))
    }
}

impl<'i, 'a> Input<'i, 'a> {
    pub fn exclusions(self) -> impl Iterator<Item = &'i Pattern<'a>> + Clone {
        self.leading.iter().chain(self.later)
    }

    /// The pattern and then its exclusions, as a key that other nodes' inputs may share.
    pub fn patterns(self) -> impl Iterator<Item = &'i Pattern<'a>> {
        [self.pattern].into_iter().chain(self.exclusions())
    }

    pub fn takes(self, path: &[u8]) -> bool {
        self.pattern.matches(path) && !self.exclusions().any(|exclusion| exclusion.matches(path))
    }

    /// False if it takes in nothing inside the folder, which a walk can then pass by.
    pub fn may_take_inside(self, folder: &[u8]) -> bool {
        self.pattern.may_enter(folder) && !self.exclusions().any(|exclusion| exclusion.covers(folder))
    }
}

/// Puts written inputs in canonical order, which keeps their meaning.
///
/// An exclusion goes to the front, unless a later pattern may take some of it back in. Neighbours of
/// one kind are sorted. So a list whose order does not matter is simply sorted.
pub(crate) fn canonical_order(mut written: Vec<Cow<'_, str>>) -> Vec<Cow<'_, str>> {
    let excludes = |text: &str| text.starts_with('!');
    if !written.iter().any(|text| excludes(text)) {
        written.sort_unstable();
        written.dedup();
        return written;
    }
    let patterns: Vec<Pattern> = written.iter().map(|text| Pattern::new(&**text)).collect();
    let leading = patterns.iter().take_while(|pattern| pattern.excludes).count();
    // Run 0 is the front. After it, runs of inclusions and of exclusions take turns.
    let mut run = 1;
    let mut runs = Vec::with_capacity(patterns.len());
    for (at, pattern) in patterns.iter().enumerate() {
        let is_taken_back = || patterns[at..].iter().any(|later| !later.excludes && later.may_overlap(pattern));
        if pattern.excludes && (at < leading || !is_taken_back()) {
            runs.push(0);
            continue;
        }
        if pattern.excludes != (run % 2 == 0) {
            run += 1;
        }
        runs.push(run);
    }
    let mut ordered: Vec<(usize, Cow<str>)> = runs.into_iter().zip(written).collect();
    ordered.sort_unstable();
    ordered.dedup();
    ordered.into_iter().map(|(_, text)| text).collect()
}
