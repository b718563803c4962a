//! Declared paths and globs, as text. Nothing here looks at a disk.

pub mod bytes;
mod inputs;
mod pattern;
mod scratch;
mod syntax;

use std::borrow::Cow;

pub(crate) use inputs::canonical_order;
pub use inputs::{Input, Inputs};
pub use pattern::{AUTO, Pattern, own_patterns, patterns};
pub use scratch::{BUILD_INFO, is_scratch};
pub(crate) use syntax::{check, check_pattern};

/// Names that a wildcard matches or enters only if the pattern spells them.
pub const SHUNNED: [&str; 5] = [".git", ".edgewise", ".venv", "node_modules", "__pycache__"];

/// The path without `.`, `..` and spare slashes; the root is empty. `None` if it leaves the root.
pub fn clean(path: &str) -> Option<Cow<'_, str>> {
    let is_absolute = matches!(path.as_bytes(), [b'/', ..] | [b'~', b'/', ..] | [b'~'] | [b'\\', b'\\', ..] | [b'A'..=b'Z' | b'a'..=b'z', b':', b'/' | b'\\', ..]);
    if is_absolute {
        return None;
    }
    let bytes = path.as_bytes();
    // A part that is empty, `.` or `..` starts with a slash or a dot, or ends the path. Most paths are let go by that.
    let opens_oddly = |before: u8, byte: u8| (before == b'/') & ((byte == b'/') | (byte == b'.'));
    let is_suspect = matches!(bytes, [] | [b'.', ..] | [.., b'/'])
        || bytes.iter().zip(&bytes[1..]).fold(false, |found, (&before, &byte)| found | opens_oddly(before, byte));
    if !is_suspect || !bytes.split(|&byte| byte == b'/').any(|part| matches!(part, b"" | b"." | b"..")) {
        return Some(path.into());
    }
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            // What `**/..` climbs out of depends on the disk.
            ".." => drop(parts.pop().filter(|&left| !is_glob(left))?),
            _ => parts.push(part),
        }
    }
    Some(parts.join("/").into())
}

#[inline]
fn is_special(byte: u8) -> bool {
    matches!(byte, b'*' | b'?' | b'[' | b'{' | b'\\')
}

pub fn is_glob(pattern: &str) -> bool {
    pattern.bytes().any(is_special)
}

/// The glob that matches just this path.
pub fn escape(path: &str) -> String {
    path.chars().flat_map(|next| "*?[]{}\\".contains(next).then_some('\\').into_iter().chain([next])).collect()
}

/// The inverse of [`escape`], for a pattern that has escapes and no wildcard.
pub(crate) fn unescape(pattern: &str) -> Option<String> {
    let mut path = String::new();
    let mut characters = pattern.chars();
    while let Some(next) = characters.next() {
        match next {
            '\\' => path.push(characters.next()?),
            '*' | '?' | '[' | '{' => return None,
            _ => path.push(next),
        }
    }
    (path.len() < pattern.len()).then_some(path)
}

/// As [`escape`], for text that a written pattern gets, where it must not read as an exclusion or a group either.
pub(crate) fn escape_written(text: &str) -> String {
    let escaped = escape(text);
    let may_be_group = text.contains('|') || ["@(", "!(", "+(", "?(", "*("].iter().any(|start| text.contains(start));
    let escaped = if may_be_group { escaped.replace('(', "\\(") } else { escaped };
    if text.starts_with('!') { format!("\\{escaped}") } else { escaped }
}

/// The text that every match starts with.
pub fn literal_start(pattern: &str) -> &str {
    &pattern[..pattern.bytes().position(is_special).unwrap_or(pattern.len())]
}

/// The text that every match ends with.
pub fn literal_end(pattern: &str) -> &str {
    let end = &pattern[pattern.rfind(['*', '?', ']', '}', '\\']).map_or(0, |last| last + 1)..];
    // `**/name` also matches `name` alone.
    end.trim_start_matches('/')
}

/// The longest text between two stars, which every match holds. It may be empty.
pub fn literal_middle(pattern: &str) -> &str {
    let inside = pattern.split_once('*').and_then(|(_, rest)| rest.rsplit_once('*')).map_or("", |(inside, _)| inside);
    let pieces = inside.split(['*', '?']).map(|piece| piece.trim_matches('/'));
    pieces.max_by_key(|piece| piece.len()).filter(|_| !pattern.contains(['[', '{', '\\'])).unwrap_or("")
}

/// The folder that every match of a glob lies in, or else the literal path itself.
pub fn literal_prefix(pattern: &str) -> &str {
    let start = literal_start(pattern);
    if start.len() == pattern.len() { pattern } else { &start[..start.rfind('/').unwrap_or(0)] }
}

/// The folders around a clean path, nearest first, without the root.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    memchr::memrchr_iter(b'/', path.as_bytes()).map(|end| &path[..end])
}

/// Whether `path` is `folder` or lies inside it.
pub fn is_within(path: &str, folder: &str) -> bool {
    bytes::is_within(path.as_bytes(), folder.as_bytes())
}

/// Whether a clean pattern, as an input, takes in a clean path.
pub fn matches(pattern: &str, path: &str) -> bool {
    Pattern::from_clean(pattern).matches(path.as_bytes())
}

/// Matches a glob against a path whose bytes need not be text.
pub fn matches_glob(pattern: &str, path: &[u8]) -> bool {
    // To the matcher a leading `!` negates. Here that mark is already taken off.
    if pattern.starts_with('!') {
        return matches_glob(&format!("\\{pattern}"), path);
    }
    // A folder may really be called `[id]`, as routes of web frameworks are.
    if path.contains(&b'[')
        && pattern.contains('[')
        && !pattern.contains('\\')
        && matches_glob(&with_literal_brackets(pattern), path)
    {
        return true;
    }
    let wide = (!path.is_ascii() && pattern.contains(['?', '['])).then(|| str::from_utf8(path).ok()).flatten();
    match wide.and_then(|path| narrowed(pattern, path)) {
        Some([pattern, path]) => fast_glob::glob_match(pattern, path),
        None => fast_glob::glob_match(pattern, path),
    }
}

pub(crate) fn with_literal_brackets(pattern: &str) -> String {
    pattern.replace('[', "\\[").replace(']', "\\]")
}

/// To the matcher `?` and `[...]` stand for one byte, so each character is made one, by its rank
/// among those of the pattern.
fn narrowed(pattern: &str, path: &str) -> Option<[Vec<u8>; 2]> {
    let mut known: Vec<char> = pattern.chars().filter(|character| !character.is_ascii()).collect();
    known.sort_unstable();
    known.dedup();
    let byte = |character: char| match known.binary_search(&character) {
        _ if character.is_ascii() => character as u8,
        Ok(rank) => 0x81 + 2 * rank as u8,
        Err(rank) => 0x80 + 2 * rank as u8,
    };
    (known.len() < 64).then(|| [pattern, path].map(|text| text.chars().map(byte).collect()))
}
