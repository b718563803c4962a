//! A node's keys, packed as canonical JSON.
//!
//! Each key that differs from its default is a tag, a length and the value's canonical bytes. So the
//! canonical form and fingerprints only copy, and a node with many keys costs no allocations.

use std::borrow::Cow;

use jiter::{Jiter, Peek};

use crate::language::data::Data;
use crate::language::edge::Trigger;
use crate::language::schema::{Field, Fields};
use crate::language::template;
use crate::source::{Tree, json};

/// In place of a length: four bytes of length follow.
const LONG: u8 = u8::MAX;

/// Appends one key. Keys go in canonical order.
#[inline]
pub(crate) fn pack(field: Field, value: &Data, out: &mut Vec<u8>) {
    out.extend([field as u8, LONG]);
    let start = out.len();
    value.write(field != Field::Meta, out);
    match u8::try_from(out.len() - start) {
        Ok(length) if length < LONG => out[start - 1] = length,
        _ => drop(out.splice(start..start, ((out.len() - start) as u32).to_le_bytes())),
    }
}

/// Appends all of a definition's keys, with one of them set.
pub(crate) fn pack_with(definition: Definition, field: Field, value: &Data, out: &mut Vec<u8>) {
    let copy = |is_wanted: &dyn Fn(u8) -> bool, out: &mut Vec<u8>| {
        for (other, json) in definition.fields().filter(|other| is_wanted(other.0 as u8)) {
            out.extend([other as u8, LONG].into_iter().chain((json.len() as u32).to_le_bytes()));
            out.extend_from_slice(json);
        }
    };
    copy(&|other| other < field as u8, out);
    pack(field, value, out);
    copy(&|other| other > field as u8, out);
}

/// The keys of one node, less `needs`.
#[derive(Clone, Copy, Debug)]
pub struct Definition<'a>(pub(crate) &'a [u8]);

impl<'a> Definition<'a> {
    /// Each key with its canonical JSON, in canonical order.
    #[inline]
    pub fn fields(self) -> impl Iterator<Item = (Field, &'a [u8])> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let (length, value) = match *rest {
                [_, LONG, a, b, c, d, ..] => (u32::from_le_bytes([a, b, c, d]) as usize, &rest[6..]),
                [_, length, ..] => (usize::from(length), &rest[2..]),
                _ => return None,
            };
            let field = Field::ALL[usize::from(rest[0])];
            rest = &value[length..];
            Some((field, &value[..length]))
        })
    }

    #[inline]
    fn bytes(self, field: Field) -> Option<&'a [u8]> {
        self.fields().find(|found| found.0 == field).map(|found| found.1)
    }

    #[inline]
    pub fn has(self, field: Field) -> bool {
        self.bytes(field).is_some()
    }

    #[inline]
    pub fn has_any(self, fields: Fields) -> bool {
        self.fields().any(|(field, _)| fields.has(field))
    }

    /// A key's canonical JSON. Its texts are templates.
    pub fn json(self, field: Field) -> Option<&'a str> {
        str::from_utf8(self.bytes(field)?).ok()
    }

    pub fn tree(self, field: Field) -> Option<Tree<'a>> {
        json::parse(self.json(field)?).ok()
    }

    pub fn number(self, field: Field) -> Option<f64> {
        self.json(field)?.parse().ok()
    }

    /// The text, or each text of the set, of a key that can't hold a reference.
    pub fn texts(self, field: Field) -> impl Iterator<Item = Cow<'a, str>> {
        let json = self.json(field).unwrap_or("[]");
        let mut jiter = Jiter::new(json.as_bytes());
        let mut next = match jiter.peek() {
            Ok(Peek::Array) => jiter.known_array().ok().flatten(),
            first => first.ok(),
        };
        std::iter::from_fn(move || {
            next.take().filter(|&peek| peek == Peek::String)?;
            let start = jiter.current_index() + 1;
            let decoded = jiter.known_str().ok()?;
            let text = json
                .get(start..start + decoded.len())
                .filter(|&raw| raw.as_ptr() == decoded.as_ptr())
                .map_or_else(|| Cow::Owned(decoded.into()), Cow::Borrowed);
            next = jiter.array_step().ok().flatten();
            Some(template::unescape(text))
        })
    }

    pub fn text(self, field: Field) -> Option<Cow<'a, str>> {
        self.texts(field).next()
    }

    pub fn trigger(self) -> Trigger {
        self.json(Field::Trigger).and_then(|json| Trigger::named(json.trim_matches('"'))).unwrap_or_default()
    }

    /// It has nothing to run.
    pub fn is_barrier(self) -> bool {
        !self.has_any(const { Fields::of(&[Field::Call, Field::Run, Field::Service, Field::Teardown]) })
    }

    /// Whether its results may be reused.
    pub fn is_cached(self) -> bool {
        let is_wanted = self.bytes(Field::Cache).map_or_else(|| self.has(Field::Inputs), |json| json == b"true");
        is_wanted && !self.is_barrier() && !self.has_any(Fields::UNCACHED)
    }
}
