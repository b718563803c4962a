//! Reasons, for people and as JSON.

use super::{Affected, Reason};
use crate::plumbing::jcs;
use crate::structure::nodes::Nodes;

/// Ids are padded up to this many characters, so that reasons line up.
const COLUMN: usize = 40;

/// What a reason names.
#[derive(Clone, Copy, Debug, Default)]
pub struct Parts<'a> {
    pub file: Option<&'a str>,
    pub entry: Option<&'a str>,
    pub node: Option<&'a str>,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Self::File(_) => "file",
            Self::Local(_) => "local",
            Self::Definition(_) => "definition",
            Self::Entry(..) => "lockfile",
            Self::Possible(_) => "possible",
            Self::Shared(_) => "shared",
            Self::Unowned(_) => "unowned",
            Self::Needs(_) => "needs",
            Self::RootNeeds(_) => "root",
            Self::DevNeeds(_) => "dev",
            Self::MayNeed(_) => "linked",
            Self::LoadedWith(_) => "loaded",
            Self::Needed(_) => "unlinked",
        }
    }
}

impl Affected {
    pub fn parts<'a>(&'a self, nodes: &'a Nodes, reason: Reason) -> Parts<'a> {
        use Reason::*;
        let of = |file| Parts { file: Some(self.files.get(file)), ..Parts::default() };
        match reason {
            File(file) | Local(file) | Definition(file) | Possible(file) | Shared(file) | Unowned(file) => of(file),
            Entry(file, entry) => Parts { entry: Some(&self.entries[entry as usize]), ..of(file) },
            Needed(entry) => Parts { node: Some(&self.entries[entry as usize]), ..Parts::default() },
            Needs(node) | RootNeeds(node) | DevNeeds(node) | MayNeed(node) | LoadedWith(node) => {
                Parts { node: Some(nodes.id(node)), ..Parts::default() }
            }
        }
    }

    pub fn sentence(&self, nodes: &Nodes, reason: Reason) -> String {
        let mut sentence = String::new();
        self.write_sentence(nodes, reason, &mut sentence);
        sentence
    }

    fn write_sentence(&self, nodes: &Nodes, reason: Reason, out: &mut String) {
        let parts = self.parts(nodes, reason);
        let [file, entry, node] = [parts.file, parts.entry, parts.node].map(Option::unwrap_or_default);
        let words = match reason {
            Reason::File(_) => ["", file, " changed"],
            Reason::Local(_) => ["", file, " changed, which its dependents don't use"],
            Reason::Definition(_) => ["its definition in ", file, " changed"],
            Reason::Entry(..) => [entry, " changed in ", file],
            Reason::Possible(_) => ["may read ", file, ", which changed"],
            Reason::Shared(_) => ["", file, " changed, on which every node depends"],
            Reason::Unowned(_) => ["", file, " changed, which no node owns"],
            Reason::Needs(_) => return out.extend(["needs ", node]),
            Reason::RootNeeds(_) => return out.extend(["may use ", node, ", on which the root package depends"]),
            Reason::DevNeeds(_) => return out.extend(["needs ", node, " for development"]),
            Reason::MayNeed(_) => return out.extend(["may need ", node, ", through a link that is no edge"]),
            Reason::LoadedWith(_) => return out.extend(["is loaded with ", node]),
            Reason::Needed(_) => ["needed ", node, " before the change"],
        };
        // A file's name may hold what a terminal would obey.
        for character in words.into_iter().flat_map(str::chars) {
            if character.is_control() { out.extend(character.escape_default()) } else { out.push(character) }
        }
    }

    /// A line for each affected node, with its id and its reason. Those that changed themselves come first.
    pub fn text(&self, nodes: &Nodes) -> String {
        let length = |node| nodes.id(node).chars().count();
        let column = self.nodes().map(length).filter(|&length| length <= COLUMN).max().unwrap_or(0);
        let mut text = String::new();
        let group = |is_own| self.each().filter(move |(_, reason)| reason.is_own_change() == is_own);
        for (node, reason) in group(true).chain(group(false)) {
            text.push_str(nodes.id(node));
            text.extend(std::iter::repeat_n(' ', column.saturating_sub(length(node)) + 2));
            self.write_sentence(nodes, reason, &mut text);
            text.push('\n');
        }
        text
    }

    /// `{id: {kind, file, entry, node}}`, less the keys that a reason does not have.
    pub fn reasons_json(&self, nodes: &Nodes) -> String {
        let mut json = Vec::new();
        jcs::sequence(b"{}", self.each(), &mut json, |(node, reason), json| {
            let parts = self.parts(nodes, reason);
            let keys =
                [("kind", Some(reason.name())), ("file", parts.file), ("entry", parts.entry), ("node", parts.node)];
            jcs::string(nodes.id(node), json);
            json.push(b':');
            jcs::sequence(
                b"{}",
                keys.into_iter().filter_map(|(key, text)| Some((key, text?))),
                json,
                |(key, text), json| {
                    jcs::string(key, json);
                    json.push(b':');
                    jcs::string(text, json);
                },
            );
        });
        String::from_utf8(json).expect("JSON is made of texts")
    }
}
