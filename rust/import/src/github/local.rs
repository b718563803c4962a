//! The reusable workflows and composite actions of this repository. A job that uses one does all that it does.

use edgewise_core::source::{Format, Kind, Value};
use edgewise_core::table::Map;

use super::job::Job;
use super::steps::Steps;
use crate::Root;
use crate::conduct::Conduct;
use crate::files::{at, is_outside};

/// GitHub stops at ten levels.
const DEPTH: usize = 16;

/// The path in a `uses` that names a file of this repository.
pub(super) fn local_path(uses: &str) -> Option<&str> {
    uses.strip_prefix("./").or(uses.strip_prefix("$/"))
}

pub(super) struct LocalFiles<'r> {
    root: &'r Root,
    /// By path. Nothing for one that can't be read, or is being read.
    known: Map<String, Option<Conduct>>,
    depth: usize,
}

impl<'r> LocalFiles<'r> {
    pub fn new(root: &'r Root) -> Self {
        Self { root, known: Map::default(), depth: 0 }
    }

    pub fn workflow(&mut self, path: &str) -> Option<&Conduct> {
        self.read(self.root.join("", path), |local, top| {
            let jobs = top.get("jobs").filter(|jobs| jobs.kind() == Kind::Map)?;
            let mut conduct = Conduct::default();
            for (key, body) in jobs.entries() {
                conduct.add(&Job::read(key, body, top, local).conduct);
            }
            Some(conduct)
        })
    }

    /// Nothing for an action that is written in JavaScript or runs a container, since it has no steps.
    pub fn action(&mut self, folder: &str) -> Option<&Conduct> {
        let paths = ["action.yml", "action.yaml"].map(|name| self.root.join(folder, name));
        let path = paths.into_iter().find(|path| self.root.path(path).is_file())?;
        self.read(path, |local, top| {
            let mut conduct = Conduct::default();
            Steps { conduct: &mut conduct, local, shell: None }.note_all(at(top, &["runs", "steps"])?);
            Some(conduct)
        })
    }

    fn read(&mut self, path: String, gather: fn(&mut Self, Value) -> Option<Conduct>) -> Option<&Conduct> {
        if !self.known.contains_key(&path) && self.depth < DEPTH && !is_outside(&path) {
            self.known.insert(path.clone(), None);
            let file = self.root.load(&path)?;
            let tree = file.parse(Format::Yaml).ok()?;
            self.depth += 1;
            let conduct = gather(self, tree.root());
            self.depth -= 1;
            self.known.insert(path.clone(), conduct);
        }
        self.known.get(&path)?.as_ref()
    }
}
