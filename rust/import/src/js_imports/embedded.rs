//! Finds the scripts inside Vue, Svelte and Astro files.

use std::ops::Range;

use super::dialect::Dialect;

pub(super) struct Script {
    pub range: Range<usize>,
    pub dialect: Dialect,
    /// The value of its tag's `src`.
    pub source: Option<Range<usize>>,
}

/// A plain source file is one script.
pub(super) fn scripts(text: &str, dialect: Dialect) -> Vec<Script> {
    let mut found = Vec::new();
    let mut at = 0;
    match dialect {
        Dialect::Component => {}
        Dialect::Astro => {
            if let Some(range) = front_matter(text) {
                at = range.end;
                found.push(Script { range, dialect: Dialect::TypeScript, source: None });
            }
        }
        _ => return vec![Script { range: 0..text.len(), dialect, source: None }],
    }
    let end_of = |from: usize, closing: &str| text[from..].find(closing).map_or(text.len(), |length| from + length);
    while let Some(skipped) = text[at..].find('<') {
        at += skipped + 1;
        if text[at..].starts_with("!--") {
            at = end_of(at, "-->");
            continue;
        }
        let after_name = text[at..].strip_prefix("script");
        if !after_name.is_some_and(|rest| rest.starts_with(|next: char| next == '>' || next.is_ascii_whitespace())) {
            continue;
        }
        let tag = Tag::read(text, at + "script".len());
        at = if text[..tag.end].ends_with("/>") { tag.end } else { end_of(tag.end, "</script") };
        let value = |name| tag.value(name).map(|range| &text[range]);
        let dialect = match value("lang") {
            Some("ts" | "typescript") => Dialect::TypeScript,
            Some("tsx") => Dialect::Tsx,
            None if dialect == Dialect::Astro => Dialect::TypeScript,
            _ => Dialect::JavaScript,
        };
        // Any other type marks data, such as JSON.
        if value("type").is_none_or(|kind| kind == "module" || kind.ends_with("script")) {
            found.push(Script { range: tag.end..at, dialect, source: tag.value("src") });
        }
    }
    found
}

fn front_matter(text: &str) -> Option<Range<usize>> {
    let rest = text.trim_start().strip_prefix("---")?;
    let start = text.len() - rest.len();
    Some(start..start + rest.find("\n---").unwrap_or(rest.len()))
}

struct Tag<'t> {
    /// Those with a value in quotes.
    attributes: Vec<(&'t str, Range<usize>)>,
    /// Just after its `>`.
    end: usize,
}

impl<'t> Tag<'t> {
    /// A value may hold `>`, as Vue's `generic="T extends List<U>"` does.
    fn read(text: &'t str, mut at: usize) -> Self {
        let mut attributes = Vec::new();
        while let Some(length) = text[at..].find(['>', '"', '\'']) {
            let before = &text[at..at + length];
            let mark = char::from(text.as_bytes()[at + length]);
            at += length + 1;
            if mark == '>' {
                return Tag { attributes, end: at };
            }
            let Some(length) = text[at..].find(mark) else { break };
            let name = before.trim_end().trim_end_matches('=').split_whitespace().next_back();
            attributes.push((name.unwrap_or_default(), at..at + length));
            at += length + 1;
        }
        Tag { attributes, end: text.len() }
    }

    fn value(&self, name: &str) -> Option<Range<usize>> {
        self.attributes.iter().find(|(own, _)| *own == name).map(|(_, value)| value.clone())
    }
}
