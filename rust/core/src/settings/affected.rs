//! `[affected]`: which changed files count.

use crate::paths;
use crate::resolve::reader::Reader;
use crate::schema::{Key, Shape, key};
use crate::source::Value;

const POLICIES: [&str; 3] = ["affect", "ignore", "error"];
const KEYS: [Key; 2] = [
    key("ignore", Shape::Paths, "Paths and globs whose changes affect nothing."),
    key("unowned", Shape::Word(&POLICIES), "What a changed file that no node owns does."),
];

#[derive(Clone, Debug)]
pub struct AffectedSettings {
    pub ignore: Vec<String>,
    pub unowned: &'static str,
}

impl Default for AffectedSettings {
    fn default() -> Self {
        Self { ignore: Vec::new(), unowned: POLICIES[0] }
    }
}

impl AffectedSettings {
    pub(super) fn read<'t>(reader: &mut Reader<'_, 't>, table: Option<Value<'t>>) -> Self {
        let [ignore, unowned] =
            table.and_then(|table| reader.keys(table, &KEYS, "`affected`", "[affected]")).unwrap_or_default();
        let ignore = ignore.map(|list| reader.texts(list, "ignore", |pattern| paths::check_pattern(pattern, false)));
        Self {
            ignore: ignore.into_iter().flatten().map(String::from).collect(),
            unowned: unowned.and_then(|word| reader.word(word, "unowned", &POLICIES)).unwrap_or(POLICIES[0]),
        }
    }
}
