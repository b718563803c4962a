//! Settings in INI, as Python's `configparser` reads them, or in a TOML table. Both become sections of options.

use edgewise_core::findings::{Code, Problem};
use edgewise_core::imported::contract::Written;
use edgewise_core::source::{Kind, Place, Value};

use crate::Step;
use crate::files::one_or_many;

pub(super) struct Section {
    pub name: Written,
    pub options: Vec<Entry>,
}

pub(super) struct Entry {
    pub key: Written,
    /// Its lines, or the items of its list. None is empty.
    pub values: Vec<Written>,
}

impl Section {
    pub fn get(&self, key: &str) -> Option<&Entry> {
        self.options.iter().find(|entry| entry.key.text == key)
    }

    /// The file's first byte has the place `base`.
    pub fn from_table(table: Value, base: Place) -> Section {
        let written = |value: Value| Written { text: value.text().trim().into(), place: base + value.place() };
        let scalar = |value: Value| match value.kind() {
            Kind::Bool => Written { text: value.is_true().to_string(), place: base + value.place() },
            _ => written(value),
        };
        let entry = |(key, value): (Value, Value)| {
            let values = one_or_many(value).filter(|item| item.is_scalar()).map(scalar);
            Entry { key: written(key), values: values.filter(|value| !value.text.is_empty()).collect() }
        };
        let name = Written { text: String::new(), place: base + table.place() };
        Section { name, options: table.entries().map(entry).collect() }
    }
}

/// The text's first byte has the place `base`.
pub(super) fn parse(text: &str, base: Place) -> Step<Vec<Section>> {
    let place = |part: &str| base + (part.as_ptr().addr() - text.as_ptr().addr()) as Place;
    let written = |part: &str| Written { text: part.replace("%%", "%"), place: place(part) };
    let mut sections: Vec<Section> = Vec::new();
    // That of the last key. A line with more goes on with its value.
    let mut key_indent = usize::MAX;
    for whole in text.split(['\n', '\r']) {
        let line = whole.trim();
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        let indent = whole.len() - whole.trim_start().len();
        let open = sections.last_mut().and_then(|section| section.options.last_mut());
        if let Some(entry) = open.filter(|_| indent > key_indent) {
            entry.values.push(written(line));
        } else if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.rsplit_once(']')) {
            sections.push(Section { name: written(name), options: Vec::new() });
        } else if let (Some(section), Some((key, value))) = (sections.last_mut(), line.split_once(['=', ':'])) {
            let key = Written { text: key.trim_end().to_lowercase(), place: place(key) };
            let first = Some(value.trim_start()).filter(|value| !value.is_empty());
            section.options.push(Entry { key, values: first.map(written).into_iter().collect() });
            key_indent = indent;
        } else {
            let problem = Problem::new(Code::Syntax, "this line is no `[section]`, and no `key = value` in one");
            return Err(Box::new(problem.at(place(line)).help("indent it if it belongs to the value above")));
        }
    }
    Ok(sections)
}
