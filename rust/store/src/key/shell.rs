//! The programs that a shell script starts, as far as its text shows.

/// Words after which a command still follows.
const LEADING: [&str; 11] = ["!", "{", "command", "do", "elif", "else", "exec", "if", "then", "until", "while"];
/// What the shell does itself.
const BUILT_IN: [&str; 24] = [
    ".", ":", "[", "case", "cd", "done", "echo", "esac", "eval", "exit", "export", "false", "fi", "for", "printf",
    "pwd", "read", "set", "test", "trap", "true", "unset", "wait", "}",
];

/// Whether a program only starts another.
pub fn is_wrapper(program: &str) -> bool {
    matches!(program.rsplit('/').next(), Some("env" | "nice" | "nohup" | "time" | "timeout"))
}

/// Whether a word may stand before a command's program, as a wrapper with its options and durations does.
pub fn is_prefix(word: &str) -> bool {
    let is_amount = || word.trim_end_matches(['s', 'm', 'h', 'd']).parse::<f64>().is_ok_and(f64::is_finite);
    word.contains('=') || word.starts_with(['-', '\\']) || LEADING.contains(&word) || is_wrapper(word) || is_amount()
}

/// The first word of each simple command. A word too many does no harm: it is not found on the `PATH`.
pub fn programs(script: &str) -> Vec<&str> {
    let bytes = script.as_bytes();
    let (mut found, mut at, mut expects_command, mut is_target) = (Vec::new(), 0, true, false);
    // For each open parenthesis, whether it interrupted double quotes.
    let (mut open, mut in_quotes) = (Vec::new(), false);
    while at < bytes.len() {
        let start = at;
        while let Some(&byte) = bytes.get(at) {
            match byte {
                b'\\' => at += 1,
                b'"' => in_quotes = !in_quotes,
                b'(' if in_quotes && at > 0 && bytes[at - 1] == b'$' => break,
                b'`' => break,
                _ if in_quotes => {}
                b'\'' => at += bytes[at + 1..].iter().position(|&byte| byte == b'\'').map_or(0, |length| length + 1),
                b'#' if at == start => at += bytes[at..].iter().take_while(|&&byte| byte != b'\n').count() - 1,
                b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>' => break,
                _ => {}
            }
            at += 1;
        }
        let word = script.get(start..at).unwrap_or("").trim_matches(['"', '\'']);
        if !word.is_empty() && !std::mem::take(&mut is_target) && expects_command && !is_prefix(word) {
            expects_command = false;
            if !BUILT_IN.contains(&word) && !word.contains(['$', '#', '\n']) {
                found.push(word);
            }
        }
        match bytes.get(at) {
            Some(b'<' | b'>') => is_target = true,
            Some(b'&') if is_target => {}
            Some(b'(') => {
                open.push(std::mem::take(&mut in_quotes));
                expects_command = true;
            }
            Some(b')') => {
                in_quotes = open.pop().unwrap_or(false);
                expects_command = !in_quotes;
            }
            Some(b'\n' | b';' | b'&' | b'|' | b'`') => expects_command = true,
            _ => {}
        }
        at += 1;
    }
    found
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_command_of_a_script_is_found() {
        let cases: [(&str, &[&str]); 9] = [
            ("ruff check src", &["ruff"]),
            ("cd web && CI=1 npm test 2>&1 | tee log; exit 0", &["npm", "tee"]),
            ("echo 'a; b' \"c | d\" > out", &[]),
            ("echo \"at $(date +%s) now\" && ./run.sh", &["date", "./run.sh"]),
            ("if grep -q x f; then exec env A=b mypy .; fi", &["grep", "mypy"]),
            ("# it's a note\n\"my tool\" --flag \\\n  more\n$CC a.c", &["my tool"]),
            ("< in sort > out", &["sort"]),
            ("while lint; do (fix); done", &["lint", "fix"]),
            ("é\\", &[]),
        ];
        for (script, programs) in cases {
            assert_eq!(super::programs(script), programs, "{script}");
        }
    }
}
