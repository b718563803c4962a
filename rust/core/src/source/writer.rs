//! Makes a tree that no file spells out. Its values keep the places of the lines that they stand for.

use super::{Builder, Kind, Place, Tree, Value};
use crate::findings::Problem;

/// A [`Builder`] that counts the items itself. A mapping takes keys and values in turn.
#[derive(Debug, Default)]
pub struct Writer {
    builder: Builder<'static>,
    /// The values written so far into the innermost list or mapping.
    count: usize,
}

impl Writer {
    fn scalar(&mut self, kind: Kind, text: &str, place: Place) {
        self.builder.scalar(kind, text, place);
        self.count += 1;
    }

    pub fn text(&mut self, text: &str, place: Place) {
        self.scalar(Kind::Text, text, place);
    }

    pub fn flag(&mut self, value: bool, place: Place) {
        self.scalar(Kind::Bool, if value { "true" } else { "false" }, place);
    }

    /// Writes a mapping's key, and returns the writer for its value.
    pub fn key(&mut self, name: &str, place: Place) -> &mut Self {
        self.text(name, place);
        self
    }

    pub fn list(&mut self, place: Place, fill: impl FnOnce(&mut Self)) {
        self.container(Kind::List, place, fill);
    }

    pub fn map(&mut self, place: Place, fill: impl FnOnce(&mut Self)) {
        self.container(Kind::Map, place, fill);
    }

    pub fn texts<T: AsRef<str>>(&mut self, texts: impl IntoIterator<Item = T>, place: Place) {
        self.list(place, |writer| texts.into_iter().for_each(|text| writer.text(text.as_ref(), place)));
    }

    fn container(&mut self, kind: Kind, place: Place, fill: impl FnOnce(&mut Self)) {
        let outer = std::mem::take(&mut self.count);
        let opened = self.builder.open(kind, place);
        fill(self);
        self.builder.close(opened, if kind == Kind::Map { self.count / 2 } else { self.count });
        self.count = outer + 1;
    }

    pub fn copy(&mut self, value: Value) {
        match value.kind() {
            Kind::List => self.list(value.place(), |writer| value.items().for_each(|item| writer.copy(item))),
            Kind::Map => self.map(value.place(), |writer| value.entries().for_each(|entry| writer.copy_entry(entry))),
            kind => self.scalar(kind, value.text(), value.place()),
        }
    }

    pub fn copy_entry(&mut self, (key, value): (Value, Value)) {
        self.copy(key);
        self.copy(value);
    }

    pub fn finish(self) -> Result<Tree<'static>, Box<Problem>> {
        self.builder.finish()
    }
}
