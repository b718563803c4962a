//! Why a node runs: the difference between two descriptions.

use edgewise_core::findings::quote;
use edgewise_core::hash::Digest;
use edgewise_core::table::{Map, Set};
use serde_json::Value;

use super::{Description, Part, Topic, lists, parts};
use crate::receipt::Receipt;
use crate::shown;
use crate::store::Blobs;
use crate::system::Kind;

/// More than this many are only counted.
const MOST: usize = 20;

/// Values of parameters, by name.
pub type Params = serde_json::Map<String, Value>;

pub fn read_params(json: &str) -> Params {
    serde_json::from_str(json).unwrap_or_default()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// A part of the key, or a read, differs.
    Part(Topic),
    Parameter,
    New,
    /// Its last attempt can't be reused.
    Attempt,
    Store,
    Forced,
    Error,
    /// It counts the changes that were left out.
    More,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            // The parent is where to look further.
            Self::Part(Topic::Ancestors) => Topic::Parent.name(),
            Self::Part(Topic::Read | Topic::List | Topic::Member) => Topic::Input.name(),
            Self::Part(topic) if topic.is_code() => Topic::Code.name(),
            Self::Part(topic) => topic.name(),
            Self::Parameter => "parameter",
            Self::New => "new",
            Self::Attempt => "attempt",
            Self::Store => "store",
            Self::Forced => "forced",
            Self::Error => "error",
            Self::More => "more",
        }
    }

    pub fn is_about_a_node(self) -> bool {
        matches!(self, Self::Part(Topic::Parent | Topic::Ancestors | Topic::Value))
    }

    pub fn is_about_files(self) -> bool {
        matches!(self, Self::Part(Topic::Input | Topic::Link | Topic::Read | Topic::List) | Self::More)
            || matches!(self, Self::Part(topic) if topic.is_code())
    }

    pub fn because(self, text: impl Into<String>) -> Change {
        Change { reason: self, name: String::new(), text: text.into(), is_removal: false }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub reason: Reason,
    /// The file, variable, program, parameter, key or node.
    pub name: String,
    /// It completes "it runs because ...".
    pub text: String,
    /// Something that the node depended on is gone.
    pub is_removal: bool,
}

impl Change {
    pub fn of(topic: Topic, name: &[u8], text: String) -> Self {
        Self { name: String::from_utf8_lossy(name).into(), ..Reason::Part(topic).because(text) }
    }

    fn removal(part: Part, text: String) -> Self {
        Self { is_removal: true, ..Self::of(part.topic, part.name, text) }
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
        (Topic::Definition, b"lockfile") => "its slice of the lockfile".into(),
        (Topic::Definition, _) => format!("its {name}"),
        (Topic::Id, _) => "its id".into(),
        (Topic::Arguments, _) => "what follows `--`".into(),
        (Topic::Platform, _) => format!("the platform's {name}"),
        (Topic::Code, _) => format!("the code in {name}"),
        (Topic::Module, _) => format!("the top-level code of {name}"),
        (Topic::Parent, _) => format!("the result of {name}"),
        (Topic::Ancestors, _) => format!("a result upstream of {name}"),
        (Topic::Member, b"") => "a file of the workspace".into(),
        (Topic::Member, _) => format!("a file in {name}, or in what that uses,"),
        (Topic::Value, _) => format!("the value of {name}"),
        (topic, _) => format!("the {} {name}", topic.name()),
    }
}

/// How a file came to differ. It completes "the input X ...".
pub(crate) fn file_verb(before: (Kind, Digest), after: (Kind, Digest)) -> String {
    if before.0.is_file() != after.0.is_file() {
        format!("is now a {}", after.0.name())
    } else if before.1 != after.1 || !after.0.is_file() {
        "changed".into()
    } else if after.0 == Kind::Executable {
        "was made executable".into()
    } else {
        "is no longer executable".into()
    }
}

fn verb(old: Part, new: Part) -> String {
    if let (Some(before), Some(after)) = (old.file(), new.file()) {
        return file_verb(before, after);
    }
    let text = |part: Part| {
        let unquoted = part.value.strip_prefix(b"\"").and_then(|text| text.strip_suffix(b"\""));
        shown(unquoted.unwrap_or(part.value))
    };
    let from_to = || format!("changed from {} to {}", text(old), text(new));
    let is_text = |part: Part| part.value.iter().all(u8::is_ascii_graphic);
    match new.topic {
        Topic::Variable if old.value.is_empty() => "is now set".into(),
        Topic::Variable if new.value.is_empty() => "is no longer set".into(),
        Topic::Link => format!("now points to {}", shown(new.value)),
        Topic::Definition if matches!(new.name, b"lockfile" | b"member") => "changed".into(),
        Topic::Definition if has_only_other_copies(old, new) => "takes other copies of a matrix".into(),
        Topic::Definition | Topic::Arguments | Topic::Platform => from_to(),
        Topic::Library if is_text(old) && is_text(new) => from_to(),
        _ => "changed".into(),
    }
}

/// Whether a key of the definition differs only in the lists of copies that stand for matrices. Those can be long.
fn has_only_other_copies(old: Part, new: Part) -> bool {
    let without_copies = |part: Part| {
        let text = String::from_utf8_lossy(part.value);
        let pieces = text.split("nodes[[").enumerate().map(|(number, piece)| match piece.split_once("']]") {
            Some((_, rest)) if number > 0 => rest,
            _ => piece,
        });
        pieces.map(String::from).collect::<Vec<_>>()
    };
    without_copies(old) == without_copies(new)
}

fn added(part: Part) -> String {
    match part.topic {
        Topic::Parent => format!("it now needs {}", shown(part.name)),
        Topic::Ancestors => format!("{} has other ancestors", shown(part.name)),
        Topic::Function | Topic::Class | Topic::Global => format!("it now uses {}", subject(part)),
        _ => format!("{} was added", subject(part)),
    }
}

fn removed(part: Part, has_other_inputs: bool) -> String {
    let name = shown(part.name);
    match part.topic {
        Topic::Parent => format!("it no longer needs {name}"),
        Topic::Ancestors => format!("{name} has other ancestors"),
        Topic::Input if has_other_inputs => format!("{name} is no longer an input"),
        Topic::Input => format!("the input {name} was deleted"),
        Topic::Function | Topic::Class | Topic::Global => format!("it no longer uses {}", subject(part)),
        _ => format!("{} was removed", subject(part)),
    }
}

/// The parameters whose new values explain why a key of the definition differs.
fn changed_params(old: Part, new: Part, old_params: &Params, params: &Params) -> Vec<Change> {
    let mut changes = Vec::new();
    for (name, was) in old_params {
        if let Some(is) = params.get(name)
            && is != was
            && shows(is, new.value)
            && shows(was, old.value)
        {
            let text = format!("the parameter {} changed from {was} to {is}", quote(name));
            changes.push(Change { name: name.clone(), ..Reason::Parameter.because(text) });
        }
    }
    changes
}

/// What differs between two descriptions whose lists are expanded. Parameters come first.
pub fn differences(old: &[u8], new: &[u8], old_params: &Params, params: &Params) -> Vec<Change> {
    let old_parts: Map<_, _> = parts(old).map(|part| ((part.topic, part.name), part)).collect();
    let new_parts: Map<_, _> = parts(new).map(|part| ((part.topic, part.name), part)).collect();
    let mut gone: Vec<Part> = parts(old).filter(|part| !new_parts.contains_key(&(part.topic, part.name))).collect();
    let mut gone_inputs: Map<_, _> =
        gone.iter().filter(|part| part.topic == Topic::Input).map(|part| (part.value, part.name)).collect();
    // A file that two patterns take in has two parts.
    let mut seen = Set::default();
    let mut causes = Vec::new();
    let mut changes = Vec::new();
    for part in parts(new) {
        let before = old_parts.get(&(part.topic, part.name)).copied();
        if before == Some(part) || !seen.insert((part.topic, part.name)) {
            continue;
        }
        if let Some(before) = before {
            changes.push(Change::of(part.topic, part.name, format!("{} {}", subject(part), verb(before, part))));
            if part.topic == Topic::Definition {
                let new_causes = changed_params(before, part, old_params, params);
                causes.retain(|cause| !new_causes.contains(cause));
                causes.extend(new_causes);
            }
        } else if part.topic == Topic::Input
            && let Some(source) = gone_inputs.remove(part.value)
        {
            seen.insert((Topic::Input, source));
            let text = format!("the input {} was renamed to {}", shown(source), shown(part.name));
            changes.push(Change::removal(part, text));
        } else {
            changes.push(Change::of(part.topic, part.name, added(part)));
        }
    }
    let has_other_inputs = seen.contains(&(Topic::Definition, &b"inputs"[..]));
    gone.retain(|part| seen.insert((part.topic, part.name)));
    changes.extend(gone.into_iter().map(|part| Change::removal(part, removed(part, has_other_inputs))));
    // A parent that differs itself needs no word on its ancestors.
    changes.retain(|change| {
        change.reason != Reason::Part(Topic::Ancestors) || !seen.contains(&(Topic::Parent, change.name.as_bytes()))
    });
    causes.append(&mut changes);
    causes
}

/// Keeps the first changes and counts the rest. Parents stay, since they lead to the root cause.
pub fn shortened(mut changes: Vec<Change>) -> Vec<Change> {
    if changes.len() <= MOST {
        return changes;
    }
    let total = changes.len();
    let rest = changes.split_off(MOST - 1);
    changes.extend(rest.into_iter().filter(|change| change.reason.is_about_a_node()).take(MOST));
    if changes.len() < total {
        changes.push(Reason::More.because(format!("{} more things changed", total - changes.len())));
    }
    changes
}

/// What differs between a receipt and a description of the present. Chunks that both have are not read.
pub fn since(last: &Receipt, now: &Description, params: &Params, blobs: &dyn Blobs) -> Vec<Change> {
    if last.is_format_1 {
        return vec![Reason::Store.because("its last result is from an earlier release, whose keys covered less")];
    }
    let old_chunks: Set<Digest> = lists::chunk_digests(last.description).collect();
    let new_chunks: Set<Digest> = lists::chunk_digests(&now.bytes).collect();
    let add_chunk =
        |digest: &Digest, out: &mut Vec<u8>| if new_chunks.contains(digest) { Ok(()) } else { blobs.copy(digest, out) };
    match lists::expand(last.description, add_chunk) {
        Ok(old) => {
            let new = now.expanded(|digest| old_chunks.contains(digest));
            differences(&old, &new, &read_params(last.params), params)
        }
        Err(_) => {
            vec![Reason::Part(Topic::List).because("its inputs changed, and the cache no longer lists the old ones")]
        }
    }
}
