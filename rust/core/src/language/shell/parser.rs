//! Splits a script for `sh` or `bash` into its simple commands.

use super::word::{Context, Word, ends_word};

/// How deep subshells and substitutions may lie in each other. The parser recurses on them.
const DEPTH: usize = 48;

/// Words that only give a script its structure. A command may follow each of them.
const RESERVED: [&str; 12] = ["!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done"];

/// A longer operator comes before those that it starts with.
const REDIRECTIONS: [(&str, Direction); 12] = [
    ("<<<", Direction::Text),
    ("<<-", Direction::Text),
    ("<<", Direction::Text),
    ("<&", Direction::Duplicate),
    ("<>", Direction::Read),
    ("<", Direction::Read),
    ("&>>", Direction::Write),
    ("&>", Direction::Write),
    (">>", Direction::Write),
    (">&", Direction::Duplicate),
    (">|", Direction::Write),
    (">", Direction::Write),
];

#[derive(Clone, Debug, Default)]
pub struct Script<'a> {
    /// Something is left open, closed twice or nested too deep. The commands are then a best guess.
    pub is_malformed: bool,
    pub(super) steps: Vec<Step<'a>>,
    pub(super) has_functions: bool,
    /// How many bytes follow the last word, if the script ends in a simple command that comes after no `|` or `||`.
    pub(super) open_end: Option<usize>,
}

#[derive(Clone, Debug)]
pub(super) enum Step<'a> {
    Command(Command<'a>),
    EnterSubshell,
    LeaveSubshell,
}

/// A simple command. The head of a `for` or a `case` is one too, and so is a `[[ ... ]]`.
#[derive(Clone, Debug, Default)]
pub struct Command<'a> {
    /// The `NAME=VALUE` words before the program.
    pub assignments: Vec<Word<'a>>,
    /// The program and its arguments. There may be none.
    pub words: Vec<Word<'a>>,
    pub redirections: Vec<Redirection<'a>>,
}

#[derive(Clone, Debug)]
pub struct Redirection<'a> {
    pub direction: Direction,
    pub target: Word<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
    /// The target is another descriptor, as in `2>&1`.
    Duplicate,
    /// The target is the input itself: a here-document or a here-string.
    Text,
}

impl<'a> Script<'a> {
    /// In the order that they start: one in `$(...)` comes before the command around it.
    pub fn commands(&self) -> impl Iterator<Item = &Command<'a>> {
        self.steps.iter().filter_map(|step| match step {
            Step::Command(command) => Some(command),
            _ => None,
        })
    }
}

/// Never fails, and takes time in proportion to the text.
pub fn parse(text: &str) -> Script<'_> {
    let mut parser = Parser { rest: text, ..Parser::default() };
    parser.list(None);
    parser.script
}

#[derive(Default)]
pub(super) struct Parser<'a> {
    pub rest: &'a str,
    script: Script<'a>,
    depth: usize,
    is_after_bar: bool,
    /// Those whose text starts on the next line.
    here_documents: Vec<HereDocument>,
}

/// Where a redirection that waits for its text is. Until then, its target is the delimiter.
struct HereDocument {
    step: usize,
    redirection: usize,
    strips_tabs: bool,
}

impl<'a> Parser<'a> {
    pub fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    pub fn taken_since(&self, start: &'a str) -> &'a str {
        &start[..start.len() - self.rest.len()]
    }

    /// Takes the text up to a closing quote, and drops the quote.
    pub fn take_until(&mut self, quote: u8, has_escapes: bool) -> &'a str {
        let mut is_escaped = false;
        let end = self.rest.bytes().position(|byte| {
            let closes = byte == quote && !is_escaped;
            is_escaped = has_escapes && byte == b'\\' && !is_escaped;
            closes
        });
        let text = self.take(end.unwrap_or(self.rest.len()));
        self.take(usize::from(end.is_some()));
        self.script.is_malformed |= end.is_none();
        text
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let is_next = self.rest.starts_with(text);
        if is_next {
            self.take(text.len());
        }
        is_next
    }

    pub fn expect(&mut self, text: &str) {
        self.script.is_malformed |= !self.eat(text);
    }

    /// Runs a step that may recurse. Past the limit, the rest of the text is given up.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.depth == DEPTH {
            self.script.is_malformed = true;
            self.take(self.rest.len());
            return None;
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        Some(result)
    }

    /// Reads a piece of text that was already taken.
    pub fn within<T>(&mut self, text: &'a str, read: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let rest = std::mem::replace(&mut self.rest, text);
        let result = self.nested(read);
        self.rest = rest;
        result
    }

    pub fn subshell(&mut self, closer: Option<u8>) {
        self.script.steps.push(Step::EnterSubshell);
        self.nested(|parser| parser.list(closer));
        self.script.steps.push(Step::LeaveSubshell);
        self.script.open_end = None;
    }

    /// Skips `((...))`, if that comes next. One with a command in it is read as two subshells.
    pub fn skip_arithmetic(&mut self) -> bool {
        let Some(inside) = self.rest.strip_prefix("((") else { return false };
        let mut open = 0;
        for (at, byte) in inside.bytes().enumerate() {
            match byte {
                b'`' => return false,
                b'(' if open == DEPTH || inside[..at].ends_with('$') => return false,
                b'(' => open += 1,
                b')' if open > 0 => open -= 1,
                b')' if inside[at..].starts_with("))") => {
                    self.rest = &inside[at + 2..];
                    return true;
                }
                b')' => return false,
                _ => {}
            }
        }
        false
    }

    /// Skips spaces and a comment, and returns the byte after them.
    fn peek(&mut self) -> Option<u8> {
        loop {
            match self.rest.as_bytes() {
                [b' ' | b'\t' | b'\r', ..] => self.take(1),
                [b'\\', b'\n' | b'\r', ..] => self.take(if self.rest.starts_with("\\\r\n") { 3 } else { 2 }),
                [b'#', ..] => self.take(self.rest.find('\n').unwrap_or(self.rest.len())),
                rest => return rest.first().copied(),
            };
        }
    }

    /// Reads commands up to the `closer`, or to the end.
    fn list(&mut self, closer: Option<u8>) {
        while let Some(byte) = self.peek() {
            match byte {
                b'\n' => self.end_line(),
                b')' => {
                    self.take(1);
                    if closer.is_some() {
                        return;
                    }
                    self.script.is_malformed = true;
                }
                b'(' if self.skip_arithmetic() => self.script.open_end = None,
                b'(' => {
                    self.take(1);
                    self.subshell(Some(b')'));
                }
                b';' if self.eat(";;&") || self.eat(";;") || self.eat(";&") => self.skip_case_pattern(),
                b';' | b'&' => drop(self.take(1)),
                b'|' => self.is_after_bar = self.eat("|"),
                _ => self.command(),
            }
        }
        self.script.is_malformed |= closer.is_some();
    }

    /// Skips the `a | b)` before a branch of `case`, or else the `esac`.
    fn skip_case_pattern(&mut self) {
        self.script.open_end = None;
        while let Some(byte) = self.peek() {
            match byte {
                b'\n' => self.end_line(),
                b'(' | b'|' => drop(self.take(1)),
                _ if ends_word(byte) => return self.expect(")"),
                _ if self.word(Context::Command).is("esac") => return,
                _ => {}
            }
        }
        self.script.is_malformed = true;
    }

    fn command(&mut self) {
        let mut command = Command::default();
        let mut here_documents = Vec::new();
        let mut opens_case = false;
        let is_after_bar = std::mem::take(&mut self.is_after_bar);
        let mut words_end = None;
        while let Some(byte) = self.peek() {
            let is_test = command.words.first().is_some_and(|first| first.is("[["))
                && !command.words.last().is_some_and(|last| last.is("]]"));
            if !ends_word(byte) {
                let word = self.word(Context::Command);
                opens_case = matches!(&command.words[..], [first, _] if first.is("case") && word.is("in"));
                let count = command.words.len();
                self.add_word(word, &mut command);
                if command.words.len() > count {
                    words_end = Some(self.rest.len());
                }
                if opens_case {
                    break;
                }
            } else if is_test && byte != b';' {
                self.take(1);
            } else if self.eat("<(") || self.eat(">(") {
                self.subshell(Some(b')'));
            } else if let Some(&(operator, direction)) = REDIRECTIONS.iter().find(|known| self.eat(known.0)) {
                if matches!(operator, "<<" | "<<-") {
                    here_documents.push((command.redirections.len(), operator == "<<-"));
                }
                self.script.is_malformed |= self.peek().is_none_or(|next| ends_word(next) && !b"<>".contains(&next));
                command.redirections.push(Redirection { direction, target: self.word(Context::Command) });
            } else if command.words.len() == 1 && self.eat("()") {
                // A function is defined. Its body is read like any other commands.
                command.words.clear();
                self.script.has_functions = true;
            } else {
                break;
            }
        }
        self.script.open_end = words_end.filter(|_| !is_after_bar && !command.words.is_empty());
        let step = self.script.steps.len();
        for (redirection, strips_tabs) in here_documents {
            self.here_documents.push(HereDocument { step, redirection, strips_tabs });
        }
        if !(command.words.is_empty() && command.assignments.is_empty() && command.redirections.is_empty()) {
            self.script.steps.push(Step::Command(command));
        }
        if opens_case {
            self.skip_case_pattern();
        }
    }

    fn add_word(&mut self, word: Word<'a>, command: &mut Command<'a>) {
        let is_descriptor = self.rest.starts_with(['<', '>']) && word.text.bytes().all(|byte| byte.is_ascii_digit());
        if is_descriptor && !word.is_quoted {
            return;
        }
        if word.text.ends_with('=') && self.eat("(") {
            self.skip_array();
        }
        match &command.words[..] {
            [] if word.is("esac") || RESERVED.iter().any(|reserved| word.is(reserved)) => {}
            [] if word.is_assignment() => command.assignments.push(word),
            [first] if first.is("function") => {
                command.words.clear();
                self.script.has_functions = true;
                self.eat("()");
            }
            _ => command.words.push(word),
        }
    }

    /// Skips the rest of `NAME=(a b)`.
    fn skip_array(&mut self) {
        while let Some(byte) = self.peek() {
            match byte {
                b'\n' => drop(self.take(1)),
                _ if ends_word(byte) => break,
                _ => drop(self.word(Context::Command)),
            }
        }
        self.expect(")");
    }

    /// Takes a line break, and the here-documents that follow it.
    fn end_line(&mut self) {
        self.take(1);
        for document in std::mem::take(&mut self.here_documents) {
            let delimiter = std::mem::take(self.target_of(&document));
            let text = self.take_lines_until(&delimiter.text, document.strips_tabs);
            let word = if delimiter.is_quoted {
                Word { text: text.into(), ..Word::default() }
            } else {
                self.within(text, |parser| parser.word(Context::HereDocument)).unwrap_or_default()
            };
            *self.target_of(&document) = word;
        }
    }

    fn target_of(&mut self, document: &HereDocument) -> &mut Word<'a> {
        let Step::Command(command) = &mut self.script.steps[document.step] else {
            unreachable!("a here-document belongs to a command")
        };
        &mut command.redirections[document.redirection].target
    }

    fn take_lines_until(&mut self, delimiter: &str, strips_tabs: bool) -> &'a str {
        let start = self.rest;
        while !self.rest.is_empty() {
            let before = self.taken_since(start);
            let line = self.take(self.rest.find('\n').map_or(self.rest.len(), |end| end + 1));
            let line = if strips_tabs { line.trim_start_matches('\t') } else { line };
            if line.trim_end_matches(['\r', '\n']) == delimiter {
                return before;
            }
        }
        start
    }
}
