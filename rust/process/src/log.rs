//! A log file that never holds a secret, and is not made until there is something to hold.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;

use memchr::memmem::Finder;

const MASK: &[u8] = b"***";

/// The texts to mask.
#[derive(Clone, Debug, Default)]
pub struct Secrets(Arc<Vec<Finder<'static>>>);

impl Secrets {
    pub fn new<'a>(values: impl IntoIterator<Item = &'a [u8]>) -> Self {
        // A shell drops the white space around a value, and tools print long ones line by line.
        const SHORTEST_LINE: usize = 8;
        let forms = values.into_iter().flat_map(|value| {
            let lines = value.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
            [value.trim_ascii()].into_iter().chain(lines.filter(|line| line.len() >= SHORTEST_LINE))
        });
        let mut forms: Vec<&[u8]> = forms.filter(|form| !form.is_empty()).collect();
        forms.sort_unstable();
        forms.dedup();
        Self(Arc::new(forms.into_iter().map(|form| Finder::new(form).into_owned()).collect()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a text of any length holds one.
    pub fn occur_in(&self, mut source: impl Read) -> io::Result<bool> {
        let mut window = Vec::new();
        while source.by_ref().take(1 << 18).read_to_end(&mut window)? > 0 {
            if self.0.iter().any(|secret| secret.find(&window).is_some()) {
                return Ok(true);
            }
            window.drain(..window.len() - self.open_end(&window));
        }
        Ok(false)
    }

    pub fn mask(&self, text: &[u8]) -> Vec<u8> {
        let mut masked = Vec::new();
        self.mask_start(text, 0, text.len(), &mut masked);
        masked
    }

    /// Appends `text[covered..end]`, masked, and returns how far a mask reaches, or else `end`.
    fn mask_start(&self, text: &[u8], mut covered: usize, end: usize, out: &mut Vec<u8>) -> usize {
        let mut found = Vec::new();
        for secret in self.0.iter() {
            // Occurrences may overlap, so each search starts one byte after the last find.
            let starts =
                std::iter::successors(secret.find(text), |&last| Some(last + 1 + secret.find(&text[last + 1..])?));
            found.extend(starts.take_while(|&start| start < end).map(|start| (start, start + secret.needle().len())));
        }
        found.sort_unstable();
        for (start, stop) in found {
            if start >= covered {
                out.extend_from_slice(&text[covered..start]);
                out.extend_from_slice(MASK);
            }
            covered = covered.max(stop);
        }
        out.extend_from_slice(text.get(covered..end).unwrap_or_default());
        covered.max(end)
    }

    /// The length of the longest end of `text` that could be the start of a secret.
    fn open_end(&self, text: &[u8]) -> usize {
        let overlap = |secret: &[u8]| (1..secret.len()).rev().find(|&length| text.ends_with(&secret[..length]));
        self.0.iter().filter_map(|secret| overlap(secret.needle())).max().unwrap_or(0)
    }
}

#[derive(Debug)]
pub struct Log {
    path: PathBuf,
    file: Option<File>,
    secrets: Secrets,
    /// The end of the text so far, which the next write may turn into a secret.
    held: Vec<u8>,
    /// How much of `held` a mask already stands for.
    covered: usize,
}

impl Log {
    pub fn new(path: PathBuf, secrets: Secrets) -> Self {
        Self { path, file: None, secrets, held: Vec::new(), covered: 0 }
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.secrets.0.is_empty() {
            return self.store(bytes);
        }
        self.held.extend_from_slice(bytes);
        self.pass_on(self.held.len() - self.secrets.open_end(&self.held))
    }

    /// Writes what is held back, and says whether the log has a file.
    pub fn close(&mut self) -> io::Result<bool> {
        self.pass_on(self.held.len())?;
        Ok(self.file.is_some())
    }

    fn pass_on(&mut self, end: usize) -> io::Result<()> {
        let mut masked = Vec::new();
        self.covered = self.secrets.mask_start(&self.held, self.covered, end, &mut masked) - end;
        self.held.drain(..end);
        self.store(&masked)
    }

    fn store(&mut self, bytes: &[u8]) -> io::Result<()> {
        match &mut self.file {
            _ if bytes.is_empty() => Ok(()),
            Some(file) => file.write_all(bytes),
            None => {
                self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
                self.file.insert(File::options().create(true).append(true).open(&self.path)?).write_all(bytes)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_wherever_the_writes_are_cut() {
        let secrets = Secrets::new([&b"abcab"[..], b"bcd\n"]);
        let text = b"x abcabcab y abcabcd z ab";
        assert_eq!(secrets.mask(text), b"x *** y *** z ab");
        let path = std::env::temp_dir().join(format!("edgewise-log-{}", std::process::id()));
        for size in 1..=text.len() {
            let mut log = Log::new(path.clone(), secrets.clone());
            text.chunks(size).for_each(|chunk| log.write(chunk).unwrap());
            assert!(log.close().unwrap());
            assert_eq!(fs::read(&path).unwrap(), b"x *** y *** z ab", "in writes of {size}");
            fs::remove_file(&path).unwrap();
        }
    }
}
