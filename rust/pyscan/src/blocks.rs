//! Follows lines and their indentation, to know which kind an import is.

use crate::cursor::Cursor;
use crate::skip::End;
use crate::{Kind, Scanner, Step};

/// The body of a statement that bears on the kind of imports.
#[derive(Clone, Copy)]
struct Block {
    /// That of the statement's own line.
    indent: usize,
    kind: Kind,
    /// Only a type checker takes the `elif` or `else` that follows, as after `if not TYPE_CHECKING`.
    is_rest_typing: bool,
}

impl Scanner<'_> {
    pub(crate) fn lines(&mut self) -> Step {
        let mut blocks: Vec<Block> = Vec::new();
        while let Some(indent) = self.next_line() {
            let mut sibling = None;
            while let Some(block) = blocks.pop_if(|block| block.indent >= indent) {
                sibling = Some(block).filter(|block| block.indent == indent);
            }
            self.kind = blocks.last().map_or(Kind::Required, |block| block.kind);
            let is_rest_typing = sibling.is_some_and(|block| block.is_rest_typing);
            let opened = opened_block(self.cursor, indent, is_rest_typing);
            let opened = opened.map(|block| Block { kind: block.kind.max(self.kind), ..block });
            blocks.extend(opened);
            loop {
                self.statement_start()?;
                match self.skip_statement()? {
                    End::Line => break,
                    End::Colon => self.kind = opened.map_or(self.kind, |block| block.kind),
                    End::Semicolon => {}
                }
            }
        }
        Ok(())
    }

    /// Goes to the first token of the next line that has one, and returns its indentation.
    ///
    /// A tab counts as one column: Python refuses a file whose blocks depend on a tab's width.
    fn next_line(&mut self) -> Option<usize> {
        let cursor = &mut self.cursor;
        let mut start = cursor.at;
        loop {
            while cursor.rest().starts_with(b"    ") {
                cursor.at += 4;
            }
            match cursor.peek()? {
                b' ' | b'\t' => cursor.at += 1,
                b'#' => cursor.skip_comment(),
                b'\n' | b'\x0c' => {
                    cursor.at += 1;
                    start = cursor.at;
                }
                _ => return Some(cursor.at - start),
            }
        }
    }
}

/// The block that the line at the cursor opens, if it matters.
#[inline]
fn opened_block(mut line: Cursor, indent: usize, is_rest_typing: bool) -> Option<Block> {
    let block = |kind, is_rest_typing| Some(Block { indent, kind, is_rest_typing });
    let is_test = match line.peek()? {
        b'd' if line.take_keyword("def") => return block(Kind::Lazy, false),
        b'a' if line.take_keyword("async") && line.take_keyword("def") => return block(Kind::Lazy, false),
        b'e' if is_rest_typing && (line.take_keyword("else") || line.take_keyword("elif")) => {
            return block(Kind::Typing, true);
        }
        b'e' => line.take_keyword("elif"),
        b'i' => line.take_keyword("if"),
        _ => false,
    };
    if !is_test {
        return None;
    }
    if holds_for_type_checker(line)? { block(Kind::Typing, false) } else { block(Kind::Required, true) }
}

/// True for the test `TYPE_CHECKING`, false for `not TYPE_CHECKING`, and nothing for any other.
fn holds_for_type_checker(mut test: Cursor) -> Option<bool> {
    let mut holds = true;
    let mut brackets = 0;
    loop {
        if test.take(b'(') {
            brackets += 1;
            test.is_in_brackets = true;
        } else if test.take_keyword("not") {
            holds = !holds;
        } else {
            break;
        }
    }
    let mut name = test.word()?;
    while test.take(b'.') {
        name = test.word()?;
    }
    let is_whole = name == "TYPE_CHECKING" && (0..brackets).all(|_| test.take(b')')) && test.take(b':');
    (is_whole && test.peek() != Some(b'=')).then_some(holds)
}
