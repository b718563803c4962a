//! How objects get to a remote and back.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;

use crate::system;

/// Whole objects of a few megabytes, by name. Any thread may call it.
///
/// An error of the kind `NotFound` says that there is no such object, and `PermissionDenied` that the request is
/// not allowed. A full or read-only disk also only ends the writing. After any other, the remote is given up.
pub trait Transport: Send + Sync {
    /// Is called once, before the first request.
    fn connect(&self) -> io::Result<()> {
        Ok(())
    }

    /// The size that the object is said to have, and its bytes.
    fn get(&self, name: &str) -> io::Result<(u64, Box<dyn Read>)>;

    fn put(&self, name: &str, bytes: &[u8]) -> io::Result<()>;
}

/// A remote in a folder. Unlike a store, it needs no file locks.
pub struct Folder(pub PathBuf);

impl Transport for Folder {
    fn get(&self, name: &str) -> io::Result<(u64, Box<dyn Read>)> {
        let file = File::open(self.0.join(name))?;
        Ok((file.metadata()?.len(), Box::new(file)))
    }

    fn put(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let mut file = system::temporary_file(&self.0)?;
        file.write_all(bytes)?;
        file.persist(self.0.join(name))?;
        Ok(())
    }
}
