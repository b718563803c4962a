//! The tokens of the DOT language.

use std::borrow::Cow;

use edgewise_core::findings::{Code, Problem, quote};
use edgewise_core::source::Place;

use crate::Step;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'s> {
    /// A bare name or number, which may be a keyword.
    Word(&'s str),
    /// Quoted or HTML text, which never is.
    Text(Cow<'s, str>),
    /// One of `{}[];,=:`.
    Mark(u8),
    Arrow,
    /// The `--` of an undirected graph.
    Line,
    End,
}

impl Token<'_> {
    pub fn is_keyword(&self, keyword: &str) -> bool {
        matches!(self, Token::Word(word) if word.eq_ignore_ascii_case(keyword))
    }

    pub fn describe(&self) -> String {
        match self {
            Token::Word(word) => quote(word),
            Token::Text(text) => quote(text),
            Token::Mark(mark) => format!("`{}`", *mark as char),
            Token::Arrow => "`->`".into(),
            Token::Line => "`--`".into(),
            Token::End => "the end of the file".into(),
        }
    }
}

pub(super) struct Lexer<'s> {
    text: &'s str,
    at: usize,
}

pub(super) fn syntax(message: &str, place: Place, help: &str) -> Box<Problem> {
    Box::new(Problem::new(Code::Syntax, format!("invalid DOT: {message}")).at(place).help(help))
}

fn is_letter(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_' || byte >= 0x80
}

impl<'s> Lexer<'s> {
    pub fn new(text: &'s str) -> Self {
        Self { text, at: 0 }
    }

    fn rest(&self) -> &'s [u8] {
        &self.text.as_bytes()[self.at..]
    }

    #[inline]
    pub fn next(&mut self) -> Step<(Token<'s>, Place)> {
        self.skip_blanks()?;
        let start = self.at;
        let token = match *self.rest() {
            [] => Token::End,
            [b'"', ..] => Token::Text(self.joined_text()?),
            [b'<', ..] => Token::Text(self.html()?.into()),
            [b'-', second @ (b'>' | b'-'), ..] => {
                self.at += 2;
                if second == b'>' { Token::Arrow } else { Token::Line }
            }
            [mark @ (b'{' | b'}' | b'[' | b']' | b';' | b',' | b'=' | b':'), ..] => {
                self.at += 1;
                Token::Mark(mark)
            }
            [first, ..] if is_letter(first) => self.word(|byte| is_letter(byte) || byte.is_ascii_digit()),
            [b'0'..=b'9', ..] | [b'-' | b'.', b'0'..=b'9', ..] | [b'-', b'.', b'0'..=b'9', ..] => {
                let number = self.word(|byte| byte.is_ascii_digit() || byte == b'.');
                if self.rest().first().is_some_and(|&next| is_letter(next)) {
                    // Graphviz would cut it into two names, which is never what was meant.
                    return Err(syntax("a name starts with a digit", start as Place, "put double quotes around it"));
                }
                number
            }
            [other, ..] => {
                let message = format!("{} stands outside quotes", quote(&(other as char).to_string()));
                return Err(syntax(&message, start as Place, "put double quotes around a name that holds it"));
            }
        };
        Ok((token, start as Place))
    }

    fn word(&mut self, goes_on: impl Fn(u8) -> bool) -> Token<'s> {
        let start = self.at;
        self.at += 1 + self.rest()[1..].iter().take_while(|&&byte| goes_on(byte)).count();
        Token::Word(&self.text[start..self.at])
    }

    #[inline]
    fn skip_blanks(&mut self) -> Step {
        loop {
            let rest = self.rest();
            self.at += match rest {
                [b' ' | b'\t' | b'\n' | b'\r', ..] => 1,
                [b'#', ..] | [b'/', b'/', ..] => memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len()),
                [b'/', b'*', inside @ ..] => match memchr::memmem::find(inside, b"*/") {
                    Some(length) => length + 4,
                    None => return Err(syntax("a comment never ends", self.at as Place, "close it with `*/`")),
                },
                _ => return Ok(()),
            };
        }
    }

    /// Quoted texts with `+` between them are one.
    fn joined_text(&mut self) -> Step<Cow<'s, str>> {
        let mut text = self.quoted()?;
        loop {
            self.skip_blanks()?;
            if self.rest().first() != Some(&b'+') {
                return Ok(text);
            }
            self.at += 1;
            self.skip_blanks()?;
            let more = match self.rest().first() {
                Some(b'"') => self.quoted()?,
                Some(b'<') => self.html()?.into(),
                _ => {
                    let help = "put double quotes around both sides";
                    return Err(syntax("`+` joins only quoted texts", self.at as Place, help));
                }
            };
            text.to_mut().push_str(&more);
        }
    }

    /// Only `\"` is an escape, and a backslash at the end of a line joins it to the next.
    fn quoted(&mut self) -> Step<Cow<'s, str>> {
        let open = self.at;
        self.at += 1;
        let mut decoded = String::new();
        let mut kept = self.at;
        loop {
            let never_ends = || syntax("a quoted text never ends", open as Place, "close it with `\"`");
            self.at += memchr::memchr2(b'"', b'\\', self.rest()).ok_or_else(never_ends)?;
            let (dropped, passed) = match self.rest() {
                [b'"', ..] => break,
                [_, b'"', ..] => (1, 2),
                [_, b'\r', b'\n', ..] => (3, 3),
                [_, b'\n' | b'\r', ..] => (2, 2),
                [_, b'\\', ..] => (0, 2),
                _ => (0, 1),
            };
            if dropped > 0 {
                decoded.push_str(&self.text[kept..self.at]);
                kept = self.at + dropped;
            }
            self.at += passed;
        }
        let last = &self.text[kept..self.at];
        self.at += 1;
        Ok(if decoded.is_empty() { last.into() } else { (decoded + last).into() })
    }

    fn html(&mut self) -> Step<&'s str> {
        let open = self.at;
        let mut depth = 0usize;
        for offset in memchr::memchr2_iter(b'<', b'>', self.rest()) {
            depth = if self.rest()[offset] == b'<' { depth + 1 } else { depth - 1 };
            if depth == 0 {
                self.at += offset + 1;
                return Ok(&self.text[open + 1..open + offset]);
            }
        }
        Err(syntax("an HTML text never ends", open as Place, "close each `<` with `>`"))
    }
}
