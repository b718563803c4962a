//! Hands a script the arguments after `--`, so that they neither run as a command nor get lost.

use std::borrow::Cow;

use super::parser::{Command, Direction, parse};
use super::word::Word;

/// Programs and builtins that would drop further arguments, misread them, or run them as code.
const TAKE_NONE: [&str; 19] = [
    ".", ":", "[", "[[", "cd", "eval", "exit", "export", "false", "read", "readonly", "return", "set", "shift",
    "source", "trap", "true", "unset", "wait",
];
/// These run the word that follows them.
const PREFIXES: [&str; 6] = ["command", "env", "exec", "nice", "nohup", "time"];
const SHELLS: [&str; 5] = ["sh", "bash", "dash", "ksh", "zsh"];

/// The script to run with `count` positional parameters: as it is if it reads them, and else with `"$@"` in its last
/// command. Returns `None` if it has no such command, or if that is not plainly the one that they are meant for.
pub fn with_arguments(text: &str, count: usize) -> Option<Cow<'_, str>> {
    let script = parse(text);
    let last = script.commands().last()?;
    let most_read = script.commands().map(parameters_read).max()?;
    // In a function, the parameters are the function's own.
    let surely_read = if script.has_functions { parameters_read(last) } else { most_read };
    if surely_read >= count {
        return Some(text.into());
    }
    let reads_some = surely_read > 0 || most_read == usize::MAX;
    if reads_some || script.is_malformed || script.commands().any(changes_parameters) || !takes_arguments(last) {
        return None;
    }
    let (before, after) = text.split_at(text.len() - script.open_end?);
    // A backslash would join the arguments to the word before.
    (!before.ends_with('\\')).then(|| format!("{before} \"$@\"{after}").into())
}

/// The highest positional parameter that a command reads. For `$@` and `$*` that is `usize::MAX`.
fn parameters_read(command: &Command) -> usize {
    let targets = command.redirections.iter().map(|redirection| &redirection.target);
    command.assignments.iter().chain(&command.words).chain(targets).map(parameters_in).max().unwrap_or(0)
}

fn parameters_in(word: &Word) -> usize {
    let mut highest = 0;
    for expansion in &word.expansions {
        let name = word.text[expansion.span.clone()].trim_start_matches(['$', '{']);
        let number = match name.chars().next() {
            Some('@' | '*') => usize::MAX,
            first => first.and_then(|first| first.to_digit(10)).unwrap_or(0) as usize,
        };
        highest = highest.max(number);
    }
    highest
}

fn changes_parameters(command: &Command) -> bool {
    let Some((program, arguments)) = command.words.split_first() else { return false };
    let sets_options = |first: &Word| first.text.starts_with(['-', '+']);
    let sets_parameters = arguments.iter().any(|word| word.text == "--") || !arguments.first().is_none_or(sets_options);
    program.text == "shift" || (program.text == "set" && sets_parameters)
}

fn takes_arguments(command: &Command) -> bool {
    let mut words = command.words.iter().skip_while(|word| may_precede_program(word));
    let Some(program) = words.next() else { return false };
    let name = program.text.rsplit('/').next().unwrap_or_default();
    // After `sh -c SCRIPT` the first argument would become `$0`, and after `python <<END` the program.
    let ends_in_script = match &command.words[..] {
        [.., option, _] => SHELLS.contains(&name) && option.text.starts_with('-') && option.text.ends_with('c'),
        _ => false,
    };
    let has_here_document = command.redirections.iter().any(|redirection| redirection.direction == Direction::Text);
    !(TAKE_NONE.contains(&name) || ends_in_script || has_here_document)
}

/// A variable that stands alone may be empty.
fn may_precede_program(word: &Word) -> bool {
    let is_variable = matches!(&word.expansions[..], [only] if !only.is_quoted && only.span.len() == word.text.len());
    is_variable || word.is_assignment() || PREFIXES.contains(&&*word.text)
}
