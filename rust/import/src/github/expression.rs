//! The contexts that a workflow's expressions read, such as `needs.build.outputs.version`.

use crate::stores::Key;

/// A path into a context, or the name of a function. An index that is computed becomes `*`.
#[derive(Debug, PartialEq)]
pub(super) struct Access<'t> {
    pub parts: Vec<&'t str>,
    pub written: &'t str,
}

impl Access<'_> {
    /// Names are compared in any letter case.
    pub fn has(&self, position: usize, name: &str) -> bool {
        self.parts.get(position).is_some_and(|part| part.eq_ignore_ascii_case(name))
    }
}

/// The inside of each `${{ }}`. An `if` is an expression even without those marks.
pub(super) fn expressions(text: &str, is_condition: bool) -> Vec<&str> {
    if is_condition && !text.contains("${{") {
        return vec![text];
    }
    let mut found = Vec::new();
    let mut rest = text;
    while let Some((_, inside)) = rest.split_once("${{") {
        let mut is_quoted = false;
        let is_end = |&at: &usize| {
            is_quoted ^= inside.as_bytes()[at] == b'\'';
            !is_quoted && inside.as_bytes()[at..].starts_with(b"}}")
        };
        let Some(end) = (0..inside.len()).find(is_end) else { break };
        found.push(&inside[..end]);
        rest = &inside[end..];
    }
    found
}

fn name_length(text: &str) -> usize {
    text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte)).count()
}

pub(super) fn accesses(expression: &str) -> Vec<Access<'_>> {
    let mut found = Vec::new();
    let mut rest = expression;
    while let Some(first) = rest.chars().next() {
        rest = match first {
            '\'' => rest[1..].split_once('\'').map_or("", |(_, after)| after),
            // A property of what a function returned.
            '.' => &rest[1 + name_length(&rest[1..])..],
            _ if first.is_ascii_alphabetic() || first == '_' => {
                let access = access(rest);
                let after = &rest[access.written.len()..];
                found.push(access);
                after
            }
            _ => &rest[first.len_utf8()..],
        };
    }
    found
}

fn access(text: &str) -> Access<'_> {
    let (first, mut rest) = text.split_at(name_length(text));
    let mut parts = vec![first];
    loop {
        let (part, after) = if let Some(after) = rest.strip_prefix(".*").or(rest.strip_prefix("[*]")) {
            ("*", after)
        } else if let Some(name) = rest.strip_prefix('.') {
            name.split_at(name_length(name))
        } else if let Some(index) = rest.strip_prefix('[') {
            let quoted = index.trim_start().strip_prefix('\'').and_then(|inside| inside.split_once('\''));
            match quoted.and_then(|(name, after)| Some((name, after.trim_start().strip_prefix(']')?))) {
                Some(step) => step,
                None => {
                    parts.push("*");
                    break;
                }
            }
        } else {
            break;
        };
        parts.push(part);
        rest = after;
    }
    Access { parts, written: &text[..text.len() - rest.len()] }
}

/// The text as a pattern, with `*` for each expression.
pub(super) fn as_pattern(text: &str) -> String {
    let mut parts = text.trim().split("${{");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |pattern, part| pattern + "*" + part.split_once("}}").map_or("", |(_, after)| after))
}

pub(super) fn as_key(text: &str) -> Key {
    let mut key = Key::default();
    let mut parts = text.trim().split("${{");
    key.push_text(parts.next().unwrap_or_default());
    for (expression, after) in parts.map(|part| part.split_once("}}").unwrap_or((part, ""))) {
        key.push_unknown(expression);
        key.push_text(after);
    }
    key
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(text: &str) -> Vec<String> {
        expressions(text, false).into_iter().flat_map(accesses).map(|access| access.parts.join("/")).collect()
    }

    #[test]
    fn finds_contexts_outside_quotes_only() {
        assert_eq!(paths("needs.a ${{ needs['b-c'].outputs.x == 'needs.d }}' }} é"), ["needs/b-c/outputs/x"]);
        assert_eq!(paths("${{ fromJSON(x).needs.a }}${{ needs.*.result }}"), ["fromJSON", "x", "needs/*/result"]);
        assert_eq!(paths("${{ needs[matrix.job].result }} ${{ never"), ["needs/*", "matrix/job"]);
    }
}
