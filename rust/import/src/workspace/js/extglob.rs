//! Extended globs, such as `packages/!(old)`, in a workspace's patterns. A group stays within one name.

use edgewise_core::paths;

const OPENINGS: [&str; 5] = ["!(", "@(", "+(", "?(", "*("];

pub(super) fn is_extended(glob: &str) -> bool {
    OPENINGS.iter().any(|opening| glob.contains(opening))
}

/// Whether each group ends in the name where it starts.
pub(super) fn is_readable(glob: &str) -> bool {
    glob.split('/').all(|part| !is_extended(part) || Group::first(part).is_some())
}

/// A plain glob that matches at least as much.
pub(super) fn widened(glob: &str) -> String {
    let parts: Vec<&str> = glob.split('/').map(|part| if is_extended(part) { "*" } else { part }).collect();
    parts.join("/")
}

pub(super) fn matches(glob: &str, path: &str) -> bool {
    if !is_extended(glob) {
        return paths::matches_glob(glob, path.as_bytes());
    }
    let parts: Vec<&str> = glob.split('/').collect();
    let names: Vec<&str> = path.split('/').collect();
    matches_names(&parts, &names)
}

fn matches_names(parts: &[&str], names: &[&str]) -> bool {
    match parts.split_first() {
        None => names.is_empty(),
        Some((&"**", rest)) => (0..=names.len()).any(|skipped| matches_names(rest, &names[skipped..])),
        Some((part, rest)) => !names.is_empty() && matches_name(part, names[0]) && matches_names(rest, &names[1..]),
    }
}

fn matches_name(part: &str, name: &str) -> bool {
    let Some(group) = Group::first(part) else { return paths::matches_glob(part, name.as_bytes()) };
    cuts(name).any(|at| paths::matches_glob(group.before, &name.as_bytes()[..at]) && group.matches_rest(&name[at..]))
}

/// Every place at which a text can be cut in two.
fn cuts(text: &str) -> impl Iterator<Item = usize> {
    (0..=text.len()).filter(|&at| text.is_char_boundary(at))
}

/// `before` `sign` `(a|b)` `after`.
struct Group<'g> {
    before: &'g str,
    sign: u8,
    choices: Vec<&'g str>,
    after: &'g str,
}

impl<'g> Group<'g> {
    fn first(part: &'g str) -> Option<Self> {
        let open = OPENINGS.iter().filter_map(|opening| part.find(opening)).min()?;
        let mut choices = Vec::new();
        let mut start = open + 2;
        let mut depth = 0;
        for (at, byte) in part.bytes().enumerate().skip(start) {
            match byte {
                b'(' => depth += 1,
                b')' if depth > 0 => depth -= 1,
                b'|' | b')' if depth == 0 => {
                    choices.push(&part[start..at]);
                    start = at + 1;
                    if byte == b')' {
                        let sign = part.as_bytes()[open];
                        return Some(Group { before: &part[..open], sign, choices, after: &part[start..] });
                    }
                }
                _ => {}
            }
        }
        None
    }

    /// Whether the group and what follows it match a text.
    fn matches_rest(&self, text: &str) -> bool {
        let is_choice = |start: usize, end: usize| self.choices.iter().any(|own| matches_name(own, &text[start..end]));
        let ends_well = |at: usize| matches_name(self.after, &text[at..]);
        // The places that one choice reaches, or several in a row where the sign allows that.
        let mut reached: Vec<usize> = Vec::new();
        let repeats = matches!(self.sign, b'+' | b'*');
        for end in cuts(text) {
            if is_choice(0, end) || repeats && reached.iter().any(|&start| is_choice(start, end)) {
                reached.push(end);
            }
        }
        let is_chosen = reached.into_iter().any(ends_well);
        match self.sign {
            b'!' => !is_chosen && cuts(text).any(ends_well),
            b'?' | b'*' => is_chosen || ends_well(0),
            _ => is_chosen,
        }
    }
}
