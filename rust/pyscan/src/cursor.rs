//! A position in the text, and the small tokens that imports are made of.

#[derive(Clone, Copy)]
pub struct Cursor<'t> {
    pub text: &'t str,
    /// It may lie past the end, or inside a character that follows a backslash.
    pub at: usize,
    /// Inside brackets, line ends and comments count as space.
    pub is_in_brackets: bool,
}

pub fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

impl<'t> Cursor<'t> {
    pub fn new(text: &'t str) -> Self {
        Self { text, at: 0, is_in_brackets: false }
    }

    #[inline]
    pub fn rest(&self) -> &'t [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    #[inline]
    pub fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    /// Stops before the line's end.
    pub fn skip_comment(&mut self) {
        let rest = self.rest();
        self.at += memchr::memchr(b'\n', rest).unwrap_or(rest.len());
    }

    #[inline]
    pub fn skip_space(&mut self) {
        loop {
            match self.rest() {
                [b' ' | b'\t' | b'\x0c', ..] => self.at += 1,
                [b'\\', b'\n', ..] => self.at += 2,
                [b'\n', ..] if self.is_in_brackets => self.at += 1,
                [b'#', ..] if self.is_in_brackets => self.skip_comment(),
                _ => return,
            }
        }
    }

    /// Takes the next token if it is this one.
    #[inline]
    pub fn take(&mut self, symbol: u8) -> bool {
        self.skip_space();
        let is_next = self.peek() == Some(symbol);
        self.at += usize::from(is_next);
        is_next
    }

    #[inline]
    pub fn take_keyword(&mut self, keyword: &str) -> bool {
        self.skip_space();
        let after = self.rest().strip_prefix(keyword.as_bytes());
        let is_next = after.is_some_and(|after| !after.first().is_some_and(|&byte| is_in_word(byte)));
        self.at += if is_next { keyword.len() } else { 0 };
        is_next
    }

    /// Takes a name or a keyword.
    pub fn word(&mut self) -> Option<&'t str> {
        self.skip_space();
        let start = self.at;
        self.at += self.rest().iter().take_while(|&&byte| is_in_word(byte)).count();
        self.text.get(start..self.at).filter(|word| !word.is_empty())
    }

    /// The word that ends at a position.
    #[inline]
    pub fn word_before(&self, end: usize) -> &'t [u8] {
        let before = &self.text.as_bytes()[..end];
        let length = before.iter().rev().take_while(|&&byte| is_in_word(byte)).count();
        &before[end - length..]
    }
}
