//! The imports that TypeScript reads in comments.

use super::scan::{Form, Reference};

/// Adds those of one comment, which starts at `start` in its file. JSDoc has types only in JavaScript.
pub(super) fn find(comment: &str, start: usize, is_javascript: bool, found: &mut Vec<Reference>) {
    let mut add = |rest: &str, prefix: &str| {
        if let Some(specifier) = quoted(rest.trim_start()) {
            let offset = start + comment.len() - rest.trim_start().len();
            found.push(Reference { specifier: [prefix, specifier].concat(), form: Form::Types, offset });
        }
    };
    if let Some(directive) = comment.strip_prefix("///").and_then(|rest| rest.trim_start().strip_prefix("<reference")) {
        if let Some(rest) = directive.trim_start().strip_prefix("path=") {
            add(rest, "./");
        } else if let Some(rest) = directive.trim_start().strip_prefix("types=") {
            add(rest, "");
        }
    }
    if !is_javascript || !comment.starts_with("/**") {
        return;
    }
    // A tag's text ends at the next tag. An `@` inside quotes, as in a package's scope, starts none.
    let starts_tag = |&at: &usize| comment[..at].ends_with(|before: char| before == '*' || before.is_whitespace());
    let mut tags = comment.match_indices('@').map(|(at, _)| at).filter(starts_tag).peekable();
    while let Some(at) = tags.next() {
        let tag = &comment[at..tags.peek().copied().unwrap_or(comment.len())];
        let has_type = tag.trim_start_matches(|next: char| next == '@' || next.is_ascii_alphabetic());
        let keyword = match tag {
            _ if tag.starts_with("@import") => "from",
            _ if has_type.trim_start().starts_with('{') => "import(",
            _ => continue,
        };
        for (inside, _) in tag.match_indices(keyword) {
            add(&comment[at + inside + keyword.len()..], "");
        }
    }
}

/// The string that a text starts with.
fn quoted(text: &str) -> Option<&str> {
    let rest = text.strip_prefix(['"', '\''])?;
    Some(&rest[..rest.find(['"', '\'', '\n'])?])
}
