//! The little of Go's syntax that a workspace's graph needs.

use edgewise_core::findings::{Code, Problem};
use edgewise_core::source::Place;

use crate::Step;

/// One line of a `go.mod` or `go.work`. Inside a block it has the block's verb.
pub(super) struct Directive<'t> {
    pub verb: &'t str,
    pub words: Vec<&'t str>,
    pub place: Place,
}

#[derive(Clone, Copy, PartialEq)]
enum Token<'t> {
    Word(&'t str),
    /// What stands between the quotes. Module paths have no use for escapes.
    Quoted(&'t str),
    Open,
    Close,
    LineEnd,
    UnclosedQuote,
}

/// The tokens of a text, less comments, each with its offset.
fn tokens(text: &str) -> impl Iterator<Item = (Token<'_>, usize)> {
    let mut rest = text;
    std::iter::from_fn(move || {
        loop {
            rest = rest.trim_start_matches(|next: char| next != '\n' && next.is_whitespace());
            if rest.starts_with("//") {
                rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
            } else if let Some(comment) = rest.strip_prefix("/*") {
                rest = comment.split_once("*/").map_or("", |(_, after)| after);
            } else {
                break;
            }
        }
        let (token, length) = match rest.chars().next()? {
            '\n' | ';' => (Token::LineEnd, 1),
            '(' => (Token::Open, 1),
            ')' => (Token::Close, 1),
            quote @ ('"' | '`') => {
                match rest[1..].find([quote, '\n']).filter(|&end| rest[1 + end..].starts_with(quote)) {
                    Some(end) => (Token::Quoted(&rest[1..=end]), end + 2),
                    None => (Token::UnclosedQuote, 1),
                }
            }
            _ => {
                let ends_word = |&(at, next): &(usize, char)| {
                    next.is_whitespace() || "();\"`".contains(next) || rest[at..].starts_with("//")
                };
                let end = rest.char_indices().find(ends_word).map_or(rest.len(), |(at, _)| at);
                (Token::Word(&rest[..end]), end)
            }
        };
        let offset = text.len() - rest.len();
        rest = &rest[length..];
        Some((token, offset))
    })
}

pub(super) fn directives(text: &str) -> Step<Vec<Directive<'_>>> {
    let fault = |message: &str, offset: usize| {
        Box::new(Problem::new(Code::Syntax, message).at(offset as Place).help("mend the line; Go refuses it too"))
    };
    let mut directives = Vec::new();
    let mut block: Option<(&str, usize)> = None;
    let mut words = Vec::new();
    let mut start = 0;
    for (token, offset) in tokens(text).chain([(Token::LineEnd, text.len())]) {
        match token {
            Token::Word(word) | Token::Quoted(word) => {
                if words.is_empty() {
                    start = offset;
                }
                words.push(word);
            }
            Token::LineEnd if words.is_empty() => {}
            Token::LineEnd => {
                let verb = block.map_or_else(|| words.remove(0), |(verb, _)| verb);
                directives.push(Directive { verb, words: std::mem::take(&mut words), place: start as Place });
            }
            Token::Open if block.is_none() && words.len() == 1 => block = Some((words.remove(0), offset)),
            Token::Close if block.is_some() && words.is_empty() => block = None,
            Token::Open | Token::Close => return Err(fault("a parenthesis is out of place", offset)),
            Token::UnclosedQuote => return Err(fault("this quote is not closed", offset)),
        }
    }
    match block {
        Some((_, offset)) => Err(fault("this block is not closed", offset)),
        None => Ok(directives),
    }
}

/// The packages that a source file imports. Imports come before every other declaration.
pub(super) fn imports(source: &str) -> Vec<&str> {
    let mut packages = Vec::new();
    for (token, _) in tokens(source) {
        match token {
            Token::Word("func" | "type" | "var" | "const") => break,
            Token::Quoted(package) => packages.push(package),
            _ => {}
        }
    }
    packages
}
