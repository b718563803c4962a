//! Reads the dependency graphs that a repository already has.
//!
//! An importer reads files and lists folders. It runs nothing and uses no network, and what it can't
//! follow becomes a finding. The result is an ordinary [`Draft`] whose places lie in the user's files.

#![forbid(unsafe_code)]

mod choose;
mod conduct;
mod discover;
mod dot;
mod files;
mod folders;
mod github;
mod gitlab;
mod hidden;
mod ignored;
pub mod lock;
mod named;
mod names;
mod nx;
mod stores;
mod transfers;
mod turbo;
mod workspace;

use std::path::Path;

use edgewise_core::Draft;
use edgewise_core::findings::Problem;
use edgewise_core::imported::Outline;
use edgewise_core::resolve::Options;
use edgewise_core::source::Format;

pub use choose::Importer;
pub use discover::{Found, discover};
pub use files::{File, Root};
pub use hidden::with_hidden_links;
pub use named::{Named, Spot};
pub use workspace::MANIFESTS;

/// Fails where nothing at all can be read. Lesser faults go into the outline's problems.
type Step<T = ()> = Result<T, Box<Problem>>;

/// What a caller says that a file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// Its path decides, or else its top-level keys.
    Whichever,
    Own(Format),
    Imported(Importer),
}

impl Reading {
    /// What a name such as `yaml` or `cargo` stands for, with this file.
    pub fn named(name: &str, path: &Path) -> Option<Reading> {
        Format::named(name).map(Reading::Own).or_else(|| Importer::named_for(name, path).map(Reading::Imported))
    }
}

/// Reads a graph of any kind from the bytes of the file at `path`, which findings call `name`.
pub fn read(path: &Path, name: &str, bytes: Vec<u8>, reading: Reading, options: &Options) -> Draft {
    let known = match reading {
        Reading::Own(format) => return Draft::read(name, bytes, Some(format), options),
        Reading::Imported(importer) => Some(importer),
        Reading::Whichever => Importer::by_path(path),
    };
    if let Some(importer) = known {
        return import(importer, path, &File::decode(name.into(), bytes));
    }
    let may_be_foreign = path.file_stem().is_none_or(|stem| stem != "edgewise");
    Draft::read_unless(name, bytes, None, options, |text, tree| {
        let importer = may_be_foreign.then(|| tree.map_or_else(|| Importer::by_text(text), Importer::by_keys))??;
        Some(import(importer, path, &File::new(name.into(), text.clone())))
    })
}

fn import(importer: Importer, path: &Path, file: &File) -> Draft {
    let mut outline = Outline::default();
    outline.origin.importer = importer.name().into();
    outline.origin.passes_dev_on = importer == Importer::Js;
    file.add_to(&mut outline);
    let root = Root::new(importer.root(path, &[]));
    let outcome = match importer {
        Importer::Github => github::read(file, &root, &mut outline),
        Importer::Gitlab => gitlab::read(file, &root, &mut outline),
        Importer::CargoWorkspace => workspace::cargo::read(file, &root, &mut outline),
        Importer::UvWorkspace => workspace::uv::read(file, &root, &mut outline),
        Importer::Js => workspace::js::read(file, &root, &mut outline),
        Importer::GoWorkspace => workspace::go::read(file, &root, &mut outline),
        Importer::CargoLock => lock::read(file, lock::cargo::parse, &mut outline),
        Importer::UvLock => lock::read(file, lock::uv::parse, &mut outline),
        Importer::Dot => dot::read(file, &mut outline),
        Importer::Nx => nx::read(file, &mut outline),
        Importer::Turbo => turbo::read(file, &root, &mut outline),
    };
    outline.origin.member_patterns = root.searched.lock().expect("nothing panics with this lock").clone();
    match outcome {
        Ok(()) => outline.finish(),
        Err(problem) => outline.refuse(*problem),
    }
}
