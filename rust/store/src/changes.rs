//! Why a node runs: the difference between two descriptions, in words.

use edgewise_core::findings::quote;
use edgewise_core::table::Map;
use serde_json::Value;

use crate::key::{Part, Topic, parts};
use crate::receipt::Receipt;
use crate::shown;

/// More than this many are only counted.
const MOST: usize = 20;

/// Values of parameters, by name.
pub type Params = serde_json::Map<String, Value>;

pub fn read_params(json: &str) -> Params {
    serde_json::from_str(json).unwrap_or_default()
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// A topic's name, `parameter`, or a word for a reason outside the key.
    pub kind: &'static str,
    /// The file, variable, program, parameter, key or node.
    pub name: String,
    /// It completes "it runs because ...".
    pub text: String,
}

impl Change {
    pub fn other(kind: &'static str, text: impl Into<String>) -> Self {
        Self { kind, name: String::new(), text: text.into() }
    }

    fn of(part: Part, text: String) -> Self {
        Self { kind: part.topic.name(), name: String::from_utf8_lossy(part.name).into(), text }
    }
}

/// Whether a parameter's value shows in some canonical JSON.
fn shows(value: &Value, json: &[u8]) -> bool {
    let text = match value {
        Value::Array(items) => return items.iter().all(|item| shows(item, json)),
        scalar => scalar.to_string(),
    };
    String::from_utf8_lossy(json).contains(text.trim_matches('"'))
}

/// As JSON, the parameters that may have shaped a definition.
pub fn params_in(description: &[u8], params: &Params) -> String {
    let is_shown = |value| parts(description).any(|part| part.topic == Topic::Definition && shows(value, part.value));
    let shown: Params =
        params.iter().filter(|param| is_shown(param.1)).map(|(name, value)| (name.clone(), value.clone())).collect();
    if shown.is_empty() { String::new() } else { Value::Object(shown).to_string() }
}

fn subject(part: Part) -> String {
    let name = shown(part.name);
    match (part.topic, part.name) {
        (Topic::Definition, b"run") => "its command".into(),
        (Topic::Definition, _) => format!("its {name}"),
        (Topic::Id, _) => "its id".into(),
        (Topic::Arguments, _) => "what follows `--`".into(),
        (Topic::Platform, _) => "the platform".into(),
        (Topic::Code, _) => format!("the code in {name}"),
        (Topic::Parent, _) => format!("the result of {name}"),
        (Topic::Value, _) => format!("the value of {name}"),
        (topic, _) => format!("the {} {name}", topic.name()),
    }
}

fn altered(old: Part, new: Part) -> String {
    let json = |part: Part| {
        shown(part.value.strip_prefix(b"\"").and_then(|text| text.strip_suffix(b"\"")).unwrap_or(part.value))
    };
    let is_text = |part: Part| part.value.iter().all(u8::is_ascii_graphic);
    let verb = match (new.topic, old.file(), new.file()) {
        (_, Some((old, before)), Some((new, after))) if before == after && old.is_file() && new.is_file() => {
            if new == crate::system::Kind::Executable { "was made executable" } else { "is no longer executable" }
                .into()
        }
        (_, Some((old, _)), Some((new, _))) if old.is_file() != new.is_file() => format!("is now a {}", new.name()),
        (Topic::Variable, ..) if old.value.is_empty() => "is now set".into(),
        (Topic::Variable, ..) if new.value.is_empty() => "is no longer set".into(),
        (Topic::Link, ..) => format!("now points to {}", shown(new.value)),
        (Topic::Definition | Topic::Arguments | Topic::Platform, ..) => {
            format!("changed from {} to {}", json(old), json(new))
        }
        (Topic::Library, ..) if is_text(old) && is_text(new) => format!("changed from {} to {}", json(old), json(new)),
        _ => "changed".into(),
    };
    format!("{} {verb}", subject(new))
}

fn came_or_went(part: Part, has_come: bool) -> String {
    let name = shown(part.name);
    match (part.topic, has_come) {
        (Topic::Parent, true) => format!("it now needs {name}"),
        (Topic::Parent, false) => format!("it no longer needs {name}"),
        (Topic::Input, false) => format!("the input {name} was deleted"),
        (_, true) => format!("{} was added", subject(part)),
        (_, false) => format!("{} was removed", subject(part)),
    }
}

/// What differs between a receipt and a description of the present. Parameters come first.
pub fn between(last: &Receipt, description: &[u8], params: &Params) -> Vec<Change> {
    let mut old: Map<_, _> = parts(last.description).map(|part| ((part.topic, part.name), part)).collect();
    let pairs: Vec<_> = parts(description).map(|new| (old.remove(&(new.topic, new.name)), new)).collect();
    let gone: Vec<Part> = parts(last.description).filter(|part| old.contains_key(&(part.topic, part.name))).collect();
    let mut by_content: Map<_, _> =
        gone.iter().filter(|part| part.topic == Topic::Input).map(|part| (part.value, *part)).collect();
    let old_params = read_params(last.params);
    let is_redefined = |part: Part| part.topic == Topic::Definition;
    let (mut causes, mut changes, mut has_other_inputs) = (Vec::new(), Vec::new(), false);
    for (before, new) in pairs.into_iter().filter(|(before, new)| *before != Some(*new)) {
        has_other_inputs |= is_redefined(new) && new.name == b"inputs";
        let text = match before {
            Some(before) => altered(before, new),
            None if new.topic == Topic::Input && by_content.contains_key(new.value) => {
                let source = by_content.remove(new.value).unwrap_or(new);
                old.remove(&(source.topic, source.name));
                format!("the input {} was renamed to {}", shown(source.name), shown(new.name))
            }
            None => came_or_went(new, true),
        };
        changes.push(Change::of(new, text));
        let Some(before) = before.filter(|_| is_redefined(new)) else { continue };
        for (name, was) in &old_params {
            if let Some(is) =
                params.get(name).filter(|&is| is != was && shows(is, new.value) && shows(was, before.value))
            {
                let text = format!("the parameter {} changed from {was} to {is}", quote(name));
                let cause = Change { kind: "parameter", name: name.clone(), text };
                causes.extend((!causes.contains(&cause)).then_some(cause));
            }
        }
    }
    for part in gone.into_iter().filter(|part| old.contains_key(&(part.topic, part.name))) {
        let is_dropped = has_other_inputs && part.topic == Topic::Input;
        changes.push(Change::of(
            part,
            if is_dropped { format!("{} is no longer an input", shown(part.name)) } else { came_or_went(part, false) },
        ));
    }
    causes.append(&mut changes);
    if causes.len() > MOST {
        // Parents stay, since they lead to the root cause.
        let rest = causes.split_off(MOST - 1);
        let (count, parents) = (rest.len(), rest.into_iter().filter(|change| change.kind == "parent").take(MOST));
        causes.extend(parents);
        let left = count - (causes.len() - (MOST - 1));
        causes.extend((left > 0).then(|| Change::other("more", format!("{left} more things changed"))));
    }
    causes
}
