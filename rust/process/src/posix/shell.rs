//! Spares a command its shell where that would only start one program, as make does.
//!
//! For a short command, the shell takes a third of the time and makes half of the observed calls.

use std::ffi::OsString;

use super::spawn::variable;
use crate::Command;

/// What dash, bash or BusyBox's shell does itself, although the `PATH` may have a program of that name. And `setsid`,
/// which does not wait for its command if it leads a process group.
const NEED_A_SHELL: &str = ". : alias bg bind break builtin caller case cd chdir command compgen complete compopt \
    continue coproc declare dirs disown do done echo elif else enable esac eval exec exit export false fc fg fi for \
    function getopts hash help history if in jobs kill let local logout mapfile popd printf pushd pwd read readarray \
    readonly return select set setsid shift shopt source suspend test then time times trap true type typeset ulimit \
    umask unalias unset until wait while";

/// The same command with the words of its script as arguments, if the shell would do nothing but split them.
pub fn without_shell(command: &Command) -> Option<Command> {
    let [shell, options, script, _] = &command.arguments[..] else { return None };
    // At a terminal, the shell's own death tells of a Ctrl-C.
    if shell != "/bin/sh" || options != "-ec" || command.is_interactive {
        return None;
    }
    let script = script.to_str()?;
    // Each shell has a default `PATH` of its own.
    let (search, script) = match package_script(script) {
        Some((search, rest)) => (expanded(search, command)?, rest),
        None => (variable(command, "PATH")?, script),
    };
    let words = plain_words(script)?;
    // A script that is found by a relative path sees that path as its name.
    let has_relative_folder = std::env::split_paths(&search).any(|folder| folder.is_relative());
    if has_relative_folder || variable(command, &format!("BASH_FUNC_{}%%", words[0])).is_some() {
        return None;
    }
    let mut plain = Command { arguments: words.into_iter().map(OsString::from).collect(), ..command.clone() };
    plain.variables.push(("PATH".into(), search));
    Some(plain)
}

/// A task puts this line before a package's script. Returns the `PATH` in it, and the script.
fn package_script(script: &str) -> Option<(&str, &str)> {
    script.strip_prefix("set +e; export PATH=\"")?.split_once("\"\n")
}

/// The value of a text in double quotes, if it has no syntax but `$NAME`, and each such variable is set.
fn expanded(text: &str, command: &Command) -> Option<OsString> {
    if text.contains(['"', '`', '\\']) {
        return None;
    }
    let mut pieces = text.split('$');
    let mut value = OsString::from(pieces.next()?);
    for piece in pieces {
        let rest = piece.trim_start_matches(|next: char| next.is_ascii_alphanumeric() || next == '_');
        let name = piece.strip_suffix(rest).filter(|name| name.starts_with(char::is_alphabetic))?;
        value.push(variable(command, name)?);
        value.push(rest);
    }
    Some(value)
}

fn plain_words(script: &str) -> Option<Vec<&str>> {
    let line = script.trim_end_matches('\n');
    if !line.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" \t%+,-./:=@_".contains(&byte)) {
        return None;
    }
    let words: Vec<&str> = line.split_ascii_whitespace().collect();
    let program = words.first()?;
    let name = program.rsplit('/').next()?;
    let is_relative_path = program.contains('/') && !program.starts_with('/');
    let is_program = !program.contains('=') && !is_relative_path && !NEED_A_SHELL.split(' ').any(|own| own == name);
    is_program.then_some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_program_with_literal_words_is_plain() {
        assert_eq!(plain_words(" cp\t--mode=a,b  ./x y\n").unwrap(), ["cp", "--mode=a,b", "./x", "y"]);
        let others =
            ["", "A=1 env", "echo -e x", "cd x", "./x", "time make", "a\nb", "a; b", "a >b", "a *", "a ~", "a #b"];
        for script in others.into_iter().chain(["a $B", "a 'b'", "a \\b", "a {b,c}", "! a", "a\r\n", "/bin/setsid a"]) {
            assert_eq!(plain_words(script), None, "{script:?}");
        }
    }
}
