//! Names of environment variables, and the patterns that `reads_env` and `pass_env` take.

/// Whether an entry may stand for several variables.
pub fn is_pattern(entry: &str) -> bool {
    entry.contains('*')
}

/// Whether a variable's name fits an entry. Each `*` stands for any text, and all else for itself.
pub fn matches(entry: &str, name: &[u8]) -> bool {
    let Some((start, rest)) = entry.split_once('*') else { return entry.as_bytes() == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inside = name.strip_prefix(start.as_bytes()).and_then(|name| name.strip_suffix(end.as_bytes()));
    let Some(mut inside) = inside else { return false };
    for piece in middle.split('*') {
        let Some(at) = memchr::memmem::find(inside, piece.as_bytes()) else { return false };
        inside = &inside[at + piece.len()..];
    }
    true
}

/// Whether an entry with a leading `!` leaves a variable out of its list.
pub fn is_left_out(entries: &[impl AsRef<str>], name: &[u8]) -> bool {
    entries.iter().filter_map(|entry| entry.as_ref().strip_prefix('!')).any(|entry| matches(entry, name))
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_star_stands_for_any_text() {
        for (entry, name) in [("CI", "CI"), ("VITE_*", "VITE_"), ("*_URL", "A_URL"), ("A*B*C", "AxBBC"), ("*", "x")] {
            assert!(matches(entry, name.as_bytes()), "{entry} {name}");
        }
        for (entry, name) in [("CI", "CIX"), ("VITE_*", "vite_a"), ("AB*BC", "ABC"), ("A*B*C", "AC"), ("A?", "AB")] {
            assert!(!matches(entry, name.as_bytes()), "{entry} {name}");
        }
    }
}
