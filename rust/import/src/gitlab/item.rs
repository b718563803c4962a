//! Values that outlive their file, so that those of several files can be merged.

use std::rc::Rc;

use edgewise_core::source::{Kind, Place, Value};
use edgewise_core::table::Map;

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

/// The values of a file's `spec: inputs`.
pub(super) type Inputs = Map<Rc<str>, Item>;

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
            _ => fill(value.text(), inputs),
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
    let (mut entries, mut positions) = (Vec::<Entry>::new(), Map::default());
    for entry in first.chain(second) {
        let position = *positions.entry(entry.key.clone()).or_insert(entries.len());
        match entries.get_mut(position) {
            Some(earlier) => *earlier = Entry { value: combine(earlier.value.clone(), entry.value), ..entry },
            None => entries.push(entry),
        }
    }
    entries.into()
}

/// A text that is one input keeps that input's type. Functions such as `| expand_vars` are not applied.
fn fill(text: &str, inputs: &Inputs) -> Content {
    let (mut filled, mut rest) = (String::new(), text);
    while let Some((before, (inside, after))) =
        rest.split_once("$[[").and_then(|(before, open)| Some((before, open.split_once("]]")?)))
    {
        let name = inside.split('|').next().unwrap_or_default().trim().strip_prefix("inputs.");
        match name.and_then(|name| inputs.get(name)) {
            Some(input) if inside.len() + 5 == text.len() => return input.content.clone(),
            Some(input) if filled.len() < edgewise_core::limits::SUBSTITUTED => filled.extend([before, input.text()]),
            _ => filled.push_str(&rest[..rest.len() - after.len()]),
        }
        rest = after;
    }
    Content::Text(if filled.is_empty() { rest.into() } else { (filled + rest).into() })
}
