//! Values that outlive their file, so that those of several files can be merged.

use std::rc::Rc;

use edgewise_core::source::{Kind, Place, Value};
use edgewise_core::table::Map;

use super::inputs::Inputs;

/// A clone shares everything.
#[derive(Clone, Debug)]
pub(super) struct Item {
    pub place: Place,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub(super) enum Content {
    Null,
    Text(Rc<str>),
    List(Rc<[Item]>),
    Map(Rc<[Entry]>),
    /// `!reference [job, key]`.
    Reference(Rc<[Item]>),
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub key: Rc<str>,
    pub place: Place,
    pub value: Item,
}

impl Item {
    pub const NULL: Item = Item { place: 0, content: Content::Null };

    /// Copies a value of the file whose places count from `base`, with `$[[ inputs.NAME ]]` filled in.
    pub fn new(value: Value, base: Place, inputs: &Inputs) -> Item {
        let place = value.place().saturating_add(base);
        let items = || value.items().map(|item| Item::new(item, base, inputs)).collect();
        let content = match value.kind() {
            Kind::Null => Content::Null,
            Kind::List if value.tag() == Some("!reference") => Content::Reference(items()),
            Kind::List => Content::List(items()),
            Kind::Map => {
                let entry = |(key, value): (Value, Value)| Entry {
                    key: Item::new(key, base, inputs).text().into(),
                    place: key.place().saturating_add(base),
                    value: Item::new(value, base, inputs),
                };
                Content::Map(overlay([].into_iter(), value.entries().map(entry), |_, later| later))
            }
            _ => inputs.fill(value.text()),
        };
        Item { place, content }
    }

    /// Empty for anything but a scalar.
    pub fn text(&self) -> &str {
        if let Content::Text(text) = &self.content { text } else { "" }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Null)
    }

    pub fn is_map(&self) -> bool {
        matches!(self.content, Content::Map(_))
    }

    /// Whether it is written as one of YAML 1.1's words for true, or for false.
    pub fn says(&self, truth: bool) -> bool {
        let words = if truth { ["true", "yes", "on"] } else { ["false", "no", "off"] };
        words.iter().any(|word| self.text().eq_ignore_ascii_case(word))
    }

    pub fn entries(&self) -> &[Entry] {
        if let Content::Map(entries) = &self.content { entries } else { &[] }
    }

    /// A key that holds null is as good as absent.
    pub fn get(&self, key: &str) -> Option<&Item> {
        self.entries()
            .iter()
            .find(|entry| &*entry.key == key)
            .map(|entry| &entry.value)
            .filter(|value| !value.is_null())
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.entries().iter().map(|entry| &*entry.key)
    }

    /// The first text in it that still has a block for an input.
    pub fn unfilled(&self) -> Option<&str> {
        match &self.content {
            Content::Null => None,
            Content::Text(text) => {
                text.split_once("$[[").filter(|(_, block)| block.contains("inputs.")).map(|_| &**text)
            }
            Content::List(items) | Content::Reference(items) => items.iter().find_map(Item::unfilled),
            Content::Map(entries) => entries.iter().find_map(|entry| entry.value.unfilled()),
        }
    }

    /// A list's items, or the value itself.
    pub fn one_or_many(&self) -> &[Item] {
        match &self.content {
            Content::Null => &[],
            Content::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// Mappings merge at every depth. Anything else is replaced by `later`.
    pub fn merged(self, later: Item) -> Item {
        match (&self.content, &later.content) {
            (Content::Map(own), Content::Map(other)) => {
                let entries = overlay(own.iter().cloned(), other.iter().cloned(), Item::merged);
                Item { place: later.place, content: Content::Map(entries) }
            }
            _ => later,
        }
    }
}

pub(super) fn overlay(
    first: impl Iterator<Item = Entry>,
    second: impl Iterator<Item = Entry>,
    combine: fn(Item, Item) -> Item,
) -> Rc<[Entry]> {
    let mut entries = Vec::<Entry>::new();
    let mut positions = Map::default();
    for entry in first.chain(second) {
        let position = *positions.entry(entry.key.clone()).or_insert(entries.len());
        match entries.get_mut(position) {
            Some(earlier) => *earlier = Entry { value: combine(earlier.value.clone(), entry.value), ..entry },
            None => entries.push(entry),
        }
    }
    entries.into()
}
