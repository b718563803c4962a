//! A log file that never holds a secret, and is not made until there is something to hold.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use crate::secrets::{Masker, Secrets};

#[derive(Debug)]
pub struct Log {
    path: PathBuf,
    file: Option<File>,
    has_file: bool,
    /// `None` if there are no secrets.
    masker: Option<Masker>,
}

impl Log {
    pub fn new(path: PathBuf, secrets: Secrets) -> Self {
        let masker = (!secrets.is_empty()).then(|| Masker::new(secrets));
        Self { path, file: None, has_file: false, masker }
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self.masker.as_mut().map(|masker| masker.push(bytes)) {
            Some(masked) => self.append(&masked),
            None => self.append(bytes),
        }
    }

    /// Writes what is held back and closes the file. Returns true if the log has a file.
    pub fn close(&mut self) -> io::Result<bool> {
        let rest = self.masker.as_mut().map(Masker::finish).unwrap_or_default();
        let written = self.append(&rest);
        self.file = None;
        written.map(|()| self.has_file)
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        if let Some(file) = &mut self.file {
            return file.write_all(bytes);
        }
        if let Some(folder) = self.path.parent() {
            fs::create_dir_all(folder)?;
        }
        let file = File::options().create(true).append(true).open(&self.path)?;
        self.has_file = true;
        self.file.insert(file).write_all(bytes)
    }
}
