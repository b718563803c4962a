use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Place;

/// Characters of a long line that are kept on each side of a place.
const CONTEXT: usize = 80;

/// A place as people name it. Lines and columns count from 1, and columns count characters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub file: Arc<str>,
    pub line: u32,
    pub column: u32,
    /// The line up to the place, cut short if it is long.
    pub before: String,
    /// The rest of the line, cut likewise.
    pub after: String,
}

/// A file's name, and a line in it.
pub type Line = (Arc<str>, u32);

/// The files that a draft came from. Their places follow each other, in the order of adding.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sources {
    files: Vec<File>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct File {
    name: Arc<str>,
    text: Arc<String>,
    first: Place,
}

impl Sources {
    /// Returns the place of the file's first byte.
    pub fn add(&mut self, name: &str, text: Arc<String>) -> Place {
        let first =
            self.files.last().map_or(0, |last| last.first.saturating_add(last.text.len() as Place).saturating_add(1));
        self.files.push(File { name: name.into(), text, first });
        first
    }

    /// The files' names, for a caller that read copies of them.
    pub fn names_mut(&mut self) -> impl Iterator<Item = &mut Arc<str>> {
        self.files.iter_mut().map(|file| &mut file.name)
    }

    /// Locates all the places in one sweep over the text. A place in no file gives `None`.
    pub fn locate(&self, places: &[Place]) -> Vec<Option<Location>> {
        self.sweep(places, |file, offset, line, column| {
            let (before, after) = excerpt(&file.text, offset);
            Location { file: file.name.clone(), line, column, before, after }
        })
    }

    /// Like [`Sources::locate`], for callers with many places and no use for their text.
    pub fn lines(&self, places: &[Place]) -> Vec<Option<Line>> {
        self.sweep(places, |file, _, line, _| (file.name.clone(), line))
    }

    /// Whether some file has this text in it.
    pub fn mention(&self, text: &str) -> bool {
        self.files.iter().any(|file| file.text.contains(text))
    }

    /// `describe` gets each place's file, offset, line and column.
    fn sweep<T: Clone>(&self, places: &[Place], describe: impl Fn(&File, usize, u32, u32) -> T) -> Vec<Option<T>> {
        let mut order: Vec<usize> = (0..places.len()).collect();
        order.sort_unstable_by_key(|&at| places[at]);
        let mut order = order.into_iter().peekable();
        let mut locations = vec![None; places.len()];
        for file in &self.files {
            let text = file.text.as_str();
            let mut swept = 0;
            let mut line = 1;
            let mut column = 1;
            while let Some(at) = order.next_if(|&at| (places[at] - file.first) as usize <= text.len()) {
                let mut offset = (places[at] - file.first) as usize;
                while !text.is_char_boundary(offset) {
                    offset -= 1;
                }
                for end in memchr::memchr2_iter(b'\n', b'\r', &text.as_bytes()[swept..offset])
                    .map(|end| end + swept)
                    .collect::<Vec<_>>()
                {
                    line += u32::from(!text[end..].starts_with("\r\n"));
                    (swept, column) = (end + 1, 1);
                }
                column += text[swept..offset].chars().count() as u32;
                swept = offset;
                locations[at] = Some(describe(file, offset, line, column));
            }
        }
        locations
    }
}

fn excerpt(text: &str, offset: usize) -> (String, String) {
    fn clip(characters: impl Iterator<Item = char>) -> String {
        let mut line = characters.take_while(|character| !matches!(character, '\n' | '\r'));
        let mut kept: String = line.by_ref().take(CONTEXT).collect();
        if line.next().is_some() && kept.chars().count() == CONTEXT {
            kept.push('…');
        }
        kept
    }
    (clip(text[..offset].chars().rev()).chars().rev().collect(), clip(text[offset..].chars()))
}
