//! One word of a command: its quotes, and what the shell would put into it.

use std::borrow::Cow;
use std::ops::Range;

use super::parser::Parser;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Word<'a> {
    /// Without its quotes. `$NAME` and the like stand as they are written, and a substituted command as `$(...)`.
    pub text: Cow<'a, str>,
    /// It has a `*`, `?` or `[` outside quotes.
    pub is_glob: bool,
    pub(super) is_quoted: bool,
    pub(super) expansions: Vec<Expansion<'a>>,
}

/// A stretch of a word's text that the shell replaces.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Expansion<'a> {
    pub span: Range<usize>,
    /// Empty if only running the command can tell the value.
    pub variable: &'a str,
    /// What `${NAME:-WORD}` gives for a variable without a value.
    pub default: Option<Word<'a>>,
    /// Spaces in the value don't split the word.
    pub is_quoted: bool,
}

/// Where a word stands, which decides what ends it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Context {
    Command,
    DoubleQuotes,
    /// Inside `${...}`, which itself may stand in double quotes.
    Braces {
        is_quoted: bool,
    },
    HereDocument,
}

impl<'a> Word<'a> {
    /// Whether it is this very text, with no quotes, as a reserved word must be.
    pub(super) fn is(&self, text: &str) -> bool {
        !self.is_quoted && self.text == text
    }

    /// Whether it has the form `NAME=VALUE`.
    pub(super) fn is_assignment(&self) -> bool {
        assignment(&self.text).is_some()
    }

    fn push(&mut self, text: &'a str) {
        if self.text.is_empty() {
            self.text = text.into();
        } else {
            self.text.to_mut().push_str(text);
        }
    }

    fn push_expansion(&mut self, text: &'a str, variable: &'a str, default: Option<Word<'a>>, is_quoted: bool) {
        let start = self.text.len();
        self.push(text);
        self.expansions.push(Expansion { span: start..self.text.len(), variable, default, is_quoted });
    }
}

/// The name and the value of `NAME=VALUE`. The name of `NAME+=VALUE` keeps its `+`.
pub(super) fn assignment(text: &str) -> Option<(&str, &str)> {
    let length = name_length(text);
    let end = length + usize::from(text[length..].starts_with('+'));
    let value = text[end..].strip_prefix('=')?;
    (length > 0).then_some((&text[..end], value))
}

/// The length of the variable's name that the text starts with.
fn name_length(text: &str) -> usize {
    if text.starts_with(|first: char| first.is_ascii_digit()) {
        return 0;
    }
    text.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').count()
}

/// The length of the name that may follow a `$`, which includes `1`, `@` and their like.
fn parameter_length(text: &str) -> usize {
    match text.as_bytes() {
        [b'0'..=b'9' | b'@' | b'*' | b'#' | b'?' | b'-' | b'$' | b'!', ..] => 1,
        _ => name_length(text),
    }
}

pub(super) fn ends_word(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>')
}

fn is_plain(byte: u8) -> bool {
    !ends_word(byte) && !matches!(byte, b'\\' | b'\'' | b'"' | b'$' | b'`' | b'*' | b'?' | b'[' | b'}' | b'~')
}

impl<'a> Parser<'a> {
    pub(super) fn word(&mut self, context: Context) -> Word<'a> {
        let mut word = Word::default();
        self.add_to(&mut word, context);
        word
    }

    fn add_to(&mut self, word: &mut Word<'a>, context: Context) {
        let is_quoted = !matches!(context, Context::Command | Context::Braces { is_quoted: false });
        while let Some(&byte) = self.rest.as_bytes().first() {
            match (byte, context) {
                (b'"', Context::DoubleQuotes) | (b'}', Context::Braces { .. }) => return,
                (_, Context::Command) if ends_word(byte) => return,
                (b'\\', _) => self.add_escaped(word, is_quoted),
                (b'\'', _) if !is_quoted => {
                    word.is_quoted = true;
                    self.take(1);
                    word.push(self.take_until(b'\'', false));
                }
                (b'"', Context::Command | Context::Braces { .. }) => {
                    word.is_quoted = true;
                    self.take(1);
                    self.add_to(word, Context::DoubleQuotes);
                    self.expect("\"");
                }
                (b'$', _) => self.add_dollar(word, is_quoted),
                (b'`', _) => {
                    self.take(1);
                    let script = self.take_until(b'`', true);
                    self.within(script, |parser| parser.subshell(None));
                    word.push_expansion("$(...)", "", None, is_quoted);
                }
                (b'~', _) if !is_quoted && self.is_home(word) => word.push_expansion(self.take(1), "HOME", None, true),
                _ => {
                    word.is_glob |= !is_quoted && matches!(byte, b'*' | b'?' | b'[');
                    let length = 1 + self.rest.bytes().skip(1).take_while(|&byte| is_plain(byte)).count();
                    word.push(self.take(length));
                }
            }
        }
    }

    /// Whether the `~` that comes next stands for the home folder.
    fn is_home(&self, word: &Word) -> bool {
        let starts_path = word.text.is_empty() || word.text.ends_with(['=', ':']) && word.is_assignment();
        starts_path && self.rest.as_bytes().get(1).is_none_or(|&next| matches!(next, b'/' | b':') || ends_word(next))
    }

    fn add_escaped(&mut self, word: &mut Word<'a>, is_quoted: bool) {
        if self.eat("\\\n") || self.eat("\\\r\n") {
            return;
        }
        let backslash = self.take(1);
        match self.rest.chars().next() {
            Some(next) if !is_quoted || matches!(next, '$' | '`' | '"' | '\\') => {
                word.is_quoted = true;
                word.push(self.take(next.len_utf8()));
            }
            _ => word.push(backslash),
        }
    }

    fn add_dollar(&mut self, word: &mut Word<'a>, is_quoted: bool) {
        let start = self.rest;
        self.take(1);
        if self.skip_arithmetic() {
            word.push_expansion(self.taken_since(start), "", None, is_quoted);
        } else if self.eat("(") {
            self.subshell(Some(b')'));
            word.push_expansion("$(...)", "", None, is_quoted);
        } else if self.eat("{") {
            let name = self.take(parameter_length(self.rest));
            let has_default = [":-", ":=", "-", "="].iter().any(|operator| self.eat(operator));
            let is_value = has_default || ["}", ":?", "?"].iter().any(|operator| self.rest.starts_with(operator));
            let operand = self.nested(|parser| parser.word(Context::Braces { is_quoted }));
            self.expect("}");
            let variable = if is_value { name } else { "" };
            word.push_expansion(self.taken_since(start), variable, operand.filter(|_| has_default), is_quoted);
        } else if !is_quoted && self.eat("'") {
            word.is_quoted = true;
            word.push(self.take_until(b'\'', true));
        } else {
            match self.take(parameter_length(self.rest)) {
                "" => word.push("$"),
                // `"$@"` gives several words even in quotes.
                name => word.push_expansion(self.taken_since(start), name, None, is_quoted && name != "@"),
            }
        }
    }
}
