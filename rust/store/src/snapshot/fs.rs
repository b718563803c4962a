//! The functions of `std::fs` that lookups use. Each notes a probe before it reads.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::probes::{self, Question};

pub fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    probes::note_path(Question::Target, path.as_ref());
    fs::read(path)
}

pub fn read_to_string(path: impl AsRef<Path>) -> io::Result<String> {
    probes::note_path(Question::Target, path.as_ref());
    fs::read_to_string(path)
}

pub fn read_dir(path: impl AsRef<Path>) -> io::Result<fs::ReadDir> {
    probes::note_path(Question::Contents, path.as_ref());
    fs::read_dir(path)
}

pub fn read_link(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    probes::note_path(Question::Entry, path.as_ref());
    fs::read_link(path)
}

pub fn canonicalize(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    probes::note_path(Question::RealPath, path.as_ref());
    fs::canonicalize(path)
}

pub fn exists(path: impl AsRef<Path>) -> bool {
    probes::note_path(Question::Target, path.as_ref());
    path.as_ref().exists()
}
