//! Bytes become text, and text becomes a [`Tree`] whose values know their place.

pub mod edge_list;
pub mod json;
mod locate;
pub mod toml;
mod tree;
mod writer;
pub mod yaml;

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

pub use edge_list::Columns;
pub use locate::{Line, Location, Sources};
pub use tree::{Builder, Kind, Tree, Value};
pub use writer::Writer;

use crate::findings::{Code, Problem};
use crate::plumbing::limits;

/// A byte offset into the text of [`Sources`].
pub type Place = u32;

/// How a graph is written down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Yaml,
    Toml,
    /// Two names on each line. Unless the columns are given, the first line decides what they hold.
    Edges(Option<Columns>),
}

impl Format {
    /// The format that a name or a file extension stands for.
    pub fn named(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "json" => Some(Self::Json),
            "yaml" | "yml" => Some(Self::Yaml),
            "toml" => Some(Self::Toml),
            "edges" | "tsv" | "csv" | "txt" => Some(Self::Edges(None)),
            other => Columns::named(other).map(|columns| Self::Edges(Some(columns))),
        }
    }

    /// Goes by the file's extension, and without a known one by its first line.
    pub fn of(file_name: &str, text: &str) -> Self {
        Self::by_extension(file_name).unwrap_or_else(|| Self::sniff(text))
    }

    pub(crate) fn by_extension(file_name: &str) -> Option<Self> {
        Self::named(file_name.rsplit_once('.')?.1)
    }

    fn sniff(text: &str) -> Self {
        let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        let line = lines.next().unwrap_or("");
        let is_assigned = |value: &str| value.starts_with([' ', '"', '\'', '[', '{']);
        if let Some(inside) = line.strip_prefix('{') {
            let first = inside.trim_start().chars().next().or_else(|| lines.next()?.chars().next());
            if first.is_none_or(|next| matches!(next, '"' | '}' | '/')) { Self::Json } else { Self::Yaml }
        } else if line.starts_with('[')
            || line
                .split_once('=')
                .is_some_and(|(key, value)| !key.contains(": ") && (is_assigned(value) || key.trim_end() == "version"))
        {
            Self::Toml
        } else if line.starts_with("---") || line.starts_with("%YAML") || line.ends_with(':') || line.contains(": ") {
            Self::Yaml
        } else {
            Self::Edges(None)
        }
    }

    pub fn parse(self, text: &str) -> Result<Tree<'_>, Vec<Problem>> {
        match self {
            Self::Json => json::parse(text).map_err(|problem| vec![*problem]),
            Self::Yaml => yaml::parse(text).map_err(|problem| vec![*problem]),
            Self::Toml => toml::parse(text).map_err(|problem| vec![*problem]),
            Self::Edges(columns) => edge_list::parse(text, columns),
        }
    }
}

/// The form in which ids are compared.
pub fn normalize(id: &str) -> Cow<'_, str> {
    if id.is_ascii() || is_nfc(id) { id.into() } else { id.nfc().collect::<String>().into() }
}

/// Decodes UTF-8, or what a byte-order mark names. The text of a bad file serves to show the place.
pub fn decode(bytes: Vec<u8>) -> (String, Option<Problem>) {
    if bytes.len() > limits::BYTES {
        return (String::new(), Some(too_large()));
    }
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    let bad_at =
        if is_damaged { text.find('\u{fffd}') } else { memchr::memchr(0, &text.as_bytes()[..text.len().min(2)]) };
    let problem = bad_at.map(|at| {
        Problem::new(Code::Syntax, "the file is not UTF-8 text")
            .at(at as Place)
            .help("save it as UTF-8, or as UTF-16 with a byte-order mark")
    });
    let text = match text {
        // SAFETY: the decoder has just borrowed exactly these bytes as a `str`.
        Cow::Borrowed(whole) if whole.len() == bytes.len() => unsafe { String::from_utf8_unchecked(bytes) },
        text => text.into_owned(),
    };
    if text.len() > limits::BYTES { (String::new(), Some(too_large())) } else { (text, problem) }
}

/// The refusal of a file past [`limits::BYTES`], for a caller that knows the size before reading.
pub fn too_large() -> Problem {
    Problem::new(Code::LimitExceeded, "the graph takes more than 4 GiB").help("split it into several graphs")
}
