//! Lists the files that a matrix has a value for.

use std::collections::HashMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use edgewise_core::findings::quote;
use edgewise_core::paths::{self, Pattern};
use edgewise_core::resolve::{Files, Listing};

use crate::files::noted;

/// A root. Each glob is listed once, so that one load sees one set of files.
#[derive(Debug)]
pub struct AxisFiles {
    root: PathBuf,
    known: Mutex<HashMap<String, Result<Arc<Listing>, String>>>,
}

impl AxisFiles {
    pub fn new(root: PathBuf) -> Self {
        Self { root: PathBuf::from(".").join(root), known: Mutex::default() }
    }

    fn list(&self, glob: &Pattern) -> io::Result<Listing> {
        let mut listing = Listing::default();
        // Each folder with the real folders that links have led from, which stop a circle.
        let mut pending = vec![(paths::literal_prefix(&glob.text).to_owned(), Vec::<PathBuf>::new())];
        while let Some((folder, left)) = pending.pop() {
            listing.sources.push(folder.clone());
            let entries = match fs::read_dir(noted(self.root.join(&folder))) {
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => continue,
                entries => entries?,
            };
            for entry in entries {
                let entry = entry?;
                let name = entry.file_name();
                let mut path = if folder.is_empty() { String::new() } else { format!("{folder}/") };
                path.push_str(&name.to_string_lossy());
                let is_match = paths::matches_glob(&glob.text, path.as_bytes()) && glob.matches(path.as_bytes());
                let may_enter = glob.leads_through(path.as_bytes()) && glob.may_enter(path.as_bytes());
                if !is_match && !may_enter {
                    continue;
                }
                let mut kind = entry.file_type()?;
                let mut left = left.clone();
                if kind.is_symlink() {
                    listing.sources.push(path.clone());
                    let Ok(target) = fs::canonicalize(noted(entry.path())) else { continue };
                    left.push(fs::canonicalize(self.root.join(&folder))?);
                    if left.iter().any(|folder| folder.starts_with(&target)) {
                        continue;
                    }
                    kind = fs::metadata(target)?.file_type();
                }
                if !(kind.is_dir() && may_enter || kind.is_file() && is_match) {
                    continue;
                }
                if name.to_str().is_none() {
                    return Err(io::Error::other(format!("the name {} is not UTF-8", quote(&path))));
                }
                if kind.is_dir() { pending.push((path, left)) } else { listing.files.push(path) }
            }
        }
        listing.sources.sort_unstable();
        Ok(listing)
    }
}

impl Files for AxisFiles {
    fn matching(&self, glob: &Pattern) -> Result<Arc<Listing>, String> {
        let mut known = self.known.lock().expect("nothing panics with this lock");
        let list = || self.list(glob).map(Arc::new).map_err(|error| error.to_string());
        known.entry(glob.text.to_string()).or_insert_with(list).clone()
    }
}
