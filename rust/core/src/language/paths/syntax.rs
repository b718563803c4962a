//! Findings about how a path or a glob is written.

use super::{clean, is_glob};
use crate::findings::{Code, Problem, quote};
use crate::plumbing::scan::any_byte;

pub(crate) fn check(path: &str) -> Option<Problem> {
    if any_byte(path, |byte| byte == 0) {
        return Some(Problem::new(Code::InvalidValue, "a path can't hold a NUL character").help("remove it"));
    }
    clean(path).is_none().then(|| outside(path))
}

fn outside(path: &str) -> Problem {
    Problem::new(Code::PathOutsideRoot, format!("{} leaves the graph's folder", quote(path)))
        .help("write a path relative to the graph file and inside its folder; if need be, move the graph file up")
}

pub(crate) fn check_pattern(written: &str, may_exclude: bool) -> Option<Problem> {
    let pattern = written.strip_prefix('!').unwrap_or(written);
    let invalid = |message: String, help: &str| Some(Problem::new(Code::InvalidValue, message).help(help));
    if pattern.len() < written.len() && !may_exclude {
        return invalid(
            format!("{} excludes, which only `inputs` and `outputs` can do", quote(written)),
            "name just what is written, with a narrower glob",
        );
    }
    if let Some(problem) = check(pattern) {
        return Some(problem);
    }
    if let Some((what, help)) = foreign_syntax(written) {
        return invalid(format!("{} has {what}, which globs here don't have", quote(written)), help);
    }
    if !is_glob(pattern) {
        return None;
    }
    if pattern.contains('{') && pattern.split(['{', ',', '}', '/']).any(|part| part == "..") {
        return Some(outside(written));
    }
    if pattern.split('\\').skip(1).any(|rest| rest.starts_with(|next: char| next.is_alphanumeric() || next == '.')) {
        return invalid(
            format!("{} has a backslash, which only escapes a glob character", quote(written)),
            "separate folders with `/`, on every platform",
        );
    }
    let error = fast_glob::validate(pattern).err()?;
    invalid(
        format!("{} is not a valid glob: {error}", quote(written)),
        "close each `[` and `{`, or escape it with a backslash",
    )
}

/// What other tools' globs have and would match nothing here, with what to write in its place.
fn foreign_syntax(written: &str) -> Option<(&'static str, &'static str)> {
    if !any_byte(written, |byte| matches!(byte, b'(' | b'{' | b'[')) {
        return None;
    }
    let mut before = None;
    let mut characters = written.char_indices();
    while let Some((at, character)) = characters.next() {
        let inside = |close: &str| written[at + 1..].split_once(close).map(|(inside, _)| inside);
        let is_extended = |group: &str| matches!(before, Some('@' | '!' | '+' | '?' | '*')) || group.contains('|');
        match character {
            '\\' => drop(characters.next()),
            '(' if inside(")").is_some_and(is_extended) => {
                let help = "write alternatives as `{a,b}`, and exclude with a pattern that starts with `!`; \
                    if the parenthesis is part of a name, write `\\(`";
                return Some(("an extended group", help));
            }
            '{' if inside("}").is_some_and(is_range) => {
                return Some(("a range in braces", "list the values, as in `{1,2,3}`, or write `[1-3]`"));
            }
            '[' if inside(":]").is_some_and(is_class) => {
                return Some(("a named class", "list the characters, as in `[0-9]` or `[a-zA-Z]`"));
            }
            _ => {}
        }
        before = Some(character);
    }
    None
}

/// `1..3`, `a..z` or `0..10..2`.
fn is_range(inside: &str) -> bool {
    let is_bound =
        |bound: &str| bound.parse::<i64>().is_ok() || matches!(bound.as_bytes(), [b'a'..=b'z' | b'A'..=b'Z']);
    inside.contains("..") && inside.split("..").all(is_bound)
}

/// The `:alpha` of `[:alpha:]`.
fn is_class(inside: &str) -> bool {
    inside.strip_prefix(':').is_some_and(|name| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_lowercase()))
}
