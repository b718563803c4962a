//! Finds the members that a graph's `tasks` are for, and hands them to the core.

mod init;
mod members;
mod scripts;
pub(crate) mod turbo;

use std::path::Path;
use std::sync::Arc;

use edgewise_core::Draft;
use edgewise_core::resolve::Options;
use edgewise_core::source::{Sources, Tree};
use edgewise_core::tasks::{self, Dialect};

pub use self::init::first_tasks;
use self::members::Members;
use crate::{Root, files};

/// The draft of a graph file that has a `workspace`.
pub(crate) fn read(path: &Path, name: &str, text: &Arc<String>, tree: &Tree, options: &Options) -> Draft {
    let mut sources = Sources::default();
    sources.add(name, text.clone());
    let root = Root::new(files::parent(path));
    let written = tree.root().get("workspace").expect("the caller has seen it");
    let options = Options { file_name: path.file_name().map(|name| name.to_string_lossy().into()), ..options.clone() };
    match Members::named_by(written, &root) {
        Ok(members) => members.expand(tree.root(), Dialect::Own, sources, &options),
        Err(problem) => Draft::unread(vec![*problem], sources),
    }
}

impl Members {
    fn expand(
        &self,
        document: edgewise_core::source::Value,
        dialect: Dialect,
        sources: Sources,
        options: &Options,
    ) -> Draft {
        // A member that could not be read would be missing from every answer.
        if !self.draft.is_parsed {
            return Draft::clone(&self.draft);
        }
        let workspace = tasks::Workspace { members: self.draft.clone(), manifests: self, dialect };
        tasks::expand(document, &workspace, sources, options)
    }
}
