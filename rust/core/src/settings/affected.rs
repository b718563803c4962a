//! `[affected]`: which changed files count, and for whom.

use crate::language::paths;
use crate::language::schema::{Key, Shape, key};
use crate::resolve::reader::Reader;
use crate::source::Value;

const POLICIES: [&str; 3] = ["affect", "ignore", "error"];
pub(super) const KEYS: [Key; 4] = [
    key("ignore", Shape::Paths, "Paths and globs whose changes affect nothing."),
    key("local", Shape::Paths, "Paths and globs that affect their own member, and not its dependents."),
    key("owners", Shape::Any, "For a path or glob, selectors for the nodes that it affects."),
    key("unowned", Shape::Word(&POLICIES), "What a changed file that no node owns does (default: `affect`)."),
];

#[derive(Clone, Debug)]
pub struct AffectedSettings {
    pub ignore: Vec<String>,
    pub local: Vec<String>,
    /// Each path or glob, with the selectors of the nodes that it is given to.
    pub owners: Vec<(String, Vec<String>)>,
    pub unowned: &'static str,
}

impl Default for AffectedSettings {
    fn default() -> Self {
        Self { ignore: Vec::new(), local: Vec::new(), owners: Vec::new(), unowned: POLICIES[0] }
    }
}

impl AffectedSettings {
    pub(super) fn read<'t>(reader: &mut Reader<'_, 't>, table: Option<Value<'t>>) -> Self {
        let [ignore, local, owners, unowned] =
            table.and_then(|table| reader.keys(table, &KEYS, "`affected`", "[affected]")).unwrap_or_default();
        Self {
            ignore: read_patterns(reader, ignore, "ignore"),
            local: read_patterns(reader, local, "local"),
            owners: read_owners(reader, owners),
            unowned: unowned.and_then(|word| reader.word(word, "unowned", &POLICIES)).unwrap_or(POLICIES[0]),
        }
    }
}

fn read_patterns<'t>(reader: &mut Reader<'_, 't>, list: Option<Value<'t>>, name: &str) -> Vec<String> {
    let patterns = list.map(|list| reader.texts(list, name, |pattern| paths::check_pattern(pattern, false)));
    patterns.into_iter().flatten().map(String::from).collect()
}

fn read_owners<'t>(reader: &mut Reader<'_, 't>, table: Option<Value<'t>>) -> Vec<(String, Vec<String>)> {
    let rows = table.and_then(|table| reader.mapping(table, "owners", "[affected.owners]"));
    let mut owners = Vec::new();
    for (pattern, selectors) in rows.into_iter().flatten() {
        if let Some(problem) = paths::check_pattern(pattern.text(), false) {
            reader.report(problem.at(pattern.place()));
        }
        let selectors = reader.texts(selectors, pattern.text(), |_| None);
        owners.push((pattern.text().into(), selectors.into_iter().map(String::from).collect()));
    }
    owners
}
