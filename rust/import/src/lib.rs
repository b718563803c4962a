//! Reads the dependency graphs that a repository already has.
//!
//! An importer reads files and lists folders. It runs nothing and uses no network, and what it can't
//! follow becomes a finding. The result is an ordinary [`Draft`] whose places lie in the user's files.

#![forbid(unsafe_code)]

mod axes;
mod batches;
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
mod js_imports;
pub mod lock;
mod named;
mod names;
mod nx;
mod python_imports;
mod stores;
mod tasks;
mod transfers;
mod turbo;
mod usage;
mod walk;
mod workspace;

use std::path::Path;

use edgewise_core::Draft;
use edgewise_core::findings::Problem;
use edgewise_core::imported::Outline;
use edgewise_core::resolve::Options;
use edgewise_core::source::Format;

pub use axes::AxisFiles;
pub use choose::Importer;
pub use discover::{Found, discover, has_contracts};
pub use files::{File, Root, on_path};
pub use hidden::with_hidden_links;
pub use named::{Named, Spot};
pub use tasks::first_tasks;
pub use usage::{with_import_evidence, with_undeclared_dependencies};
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
    let format = match reading {
        Reading::Own(format) => Some(format),
        Reading::Imported(importer) => return import(importer, path, &File::decode(name.into(), bytes)),
        Reading::Whichever if tasks::turbo::is_named(path) => {
            return tasks::turbo::read(path, &File::decode(name.into(), bytes), options);
        }
        Reading::Whichever => match Importer::by_path(path) {
            Some(importer) => return import(importer, path, &File::decode(name.into(), bytes)),
            None => None,
        },
    };
    let may_be_foreign = format.is_none() && path.file_stem().is_none_or(|stem| stem != "edgewise");
    Draft::read_unless(name, bytes, format, options, |text, tree| {
        if let Some(tree) = tree.filter(|tree| edgewise_core::tasks::has_workspace(tree)) {
            return Some(tasks::read(path, name, text, tree, options));
        }
        let importer = may_be_foreign.then(|| tree.map_or_else(|| Importer::by_text(text), Importer::by_keys))??;
        Some(import(importer, path, &File::new(name.into(), text.clone())))
    })
}

fn import(importer: Importer, path: &Path, file: &File) -> Draft {
    let root = Root::new(importer.root(path, &[]));
    let from_file = |read: fn(&File, &Root, &mut Outline) -> Step| {
        import_with(importer, &root, file, |outline| read(file, &root, outline))
    };
    match importer {
        Importer::Github => from_file(github::read),
        Importer::Gitlab => from_file(gitlab::read),
        Importer::CargoWorkspace => from_file(workspace::cargo::read),
        Importer::UvWorkspace => from_file(workspace::uv::read),
        Importer::Js => from_file(|file, root, outline| workspace::js::read(file, root, outline).map(drop)),
        Importer::GoWorkspace => from_file(workspace::go::read),
        Importer::CargoLock => from_file(|file, _, outline| lock::read(file, lock::cargo::parse, outline)),
        Importer::UvLock => from_file(|file, _, outline| lock::read(file, lock::uv::parse, outline)),
        Importer::Dot => from_file(|file, _, outline| dot::read(file, outline)),
        Importer::Nx => from_file(|file, _, outline| nx::read(file, outline)),
        Importer::Turbo => from_file(turbo::read),
        Importer::PythonImports => python_imports::read(&root, outline_of(importer)),
        Importer::JsImports => js_imports::read(&root, outline_of(importer)),
    }
}

fn outline_of(importer: Importer) -> Outline {
    let mut outline = Outline::default();
    outline.origin.importer = importer.name().into();
    outline.origin.passes_dev_on = importer == Importer::Js;
    outline
}

fn import_with(importer: Importer, root: &Root, file: &File, read: impl FnOnce(&mut Outline) -> Step) -> Draft {
    let mut outline = outline_of(importer);
    file.add_to(&mut outline);
    let outcome = read(&mut outline);
    outline.origin.member_patterns = root.searched.lock().expect("nothing panics with this lock").clone();
    match outcome {
        Ok(()) => outline.finish(),
        Err(problem) => outline.refuse(*problem),
    }
}
