//! Lists every file of a folder, less the folders that git ignores or that tools fill.
//!
//! An ignored file in a folder that is kept counts: generated code is often ignored, and imported all the same.

use std::sync::Arc;

use edgewise_core::parallel;

use crate::ignored::Ignored;
use crate::{Root, folders};

const PASSED_OVER: &str = "node_modules bower_components __pycache__ site-packages .git .hg .edgewise .venv .yarn \
    .pnpm-store .cache .turbo .nx .next .nuxt .output .svelte-kit .vercel";

/// The `.gitignore` files around a folder, nearest first.
struct Rules {
    own: Ignored,
    outer: Option<Arc<Rules>>,
}

struct Folder {
    path: String,
    rules: Option<Arc<Rules>>,
}

/// Sorted paths from the root. A link to a folder is not followed.
pub(crate) fn files(root: &Root) -> Vec<String> {
    let mut files = Vec::new();
    let mut level = vec![Folder { path: String::new(), rules: None }];
    while !level.is_empty() {
        let parts = parallel::map(parallel::split(level.len(), folders::GRAIN), |range| {
            let mut files = Vec::new();
            let inner: Vec<Folder> = level[range].iter().flat_map(|folder| visit(root, folder, &mut files)).collect();
            (files, inner)
        });
        level.clear();
        for (mut found, mut inner) in parts {
            files.append(&mut found);
            level.append(&mut inner);
        }
    }
    files.sort_unstable();
    files
}

/// Adds a folder's files, and returns the folders to go on with.
fn visit(root: &Root, folder: &Folder, files: &mut Vec<String>) -> Vec<Folder> {
    let mut rules = folder.rules.clone();
    let mut inner = Vec::new();
    for entry in std::fs::read_dir(root.path(&folder.path)).into_iter().flatten().flatten() {
        // No import can name a file whose name is not text.
        let (Ok(name), Ok(kind)) = (entry.file_name().into_string(), entry.file_type()) else { continue };
        let path = folders::child(&folder.path, &name);
        if name == ".gitignore" {
            let mut own = Ignored::default();
            own.enter(root, &folder.path);
            rules = Some(Arc::new(Rules { own, outer: rules }));
        }
        if kind.is_dir() && !PASSED_OVER.split(' ').any(|own| own == name) {
            inner.push(path);
        } else if kind.is_file() || kind.is_symlink() && entry.path().is_file() {
            files.push(path);
        }
    }
    let is_ignored = |path: &str| {
        let mut around = std::iter::successors(rules.as_deref(), |rules| rules.outer.as_deref());
        around.find_map(|rules| rules.own.verdict(path)) == Some(true)
    };
    inner.retain(|path| !is_ignored(path));
    inner.into_iter().map(|path| Folder { path, rules: rules.clone() }).collect()
}
