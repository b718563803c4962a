//! The reusable workflows of this repository. A job that calls one does all that its jobs do.

use edgewise_core::imported::Details;
use edgewise_core::source::{Format, Kind};
use edgewise_core::table::Map;

use super::job::Job;
use super::stores::Stores;
use crate::Root;
use crate::files::{is_outside, text};

/// GitHub stops at ten levels.
const DEPTH: usize = 16;

#[derive(Clone, Default)]
struct Conduct {
    details: Details,
    stores: Stores,
}

pub(super) struct Called<'r> {
    root: &'r Root,
    /// By path. Nothing for one that can't be read, or is being read.
    known: Map<String, Option<Conduct>>,
}

impl<'r> Called<'r> {
    pub fn new(root: &'r Root) -> Self {
        Self { root, known: Map::default() }
    }

    /// Adds what the job's workflow does, if it calls one that can be read.
    pub fn follow(&mut self, job: &mut Job, depth: usize) {
        let Some(path) = text(job.body, "uses").and_then(|path| path.strip_prefix("./")) else { return };
        let path = self.root.join("", path);
        if !self.known.contains_key(&path) && depth < DEPTH && !is_outside(&path) {
            self.known.insert(path.clone(), None);
            let conduct = self.read(&path, depth);
            self.known.insert(path.clone(), conduct);
        }
        if let Some(Some(conduct)) = self.known.get(&path) {
            (job.details.is_opaque, job.details.is_unread) = (false, false);
            take_on(&mut job.details, &conduct.details);
            job.stores.add(&conduct.stores);
        }
    }

    fn read(&mut self, path: &str, depth: usize) -> Option<Conduct> {
        let file = self.root.load(path)?;
        let tree = file.parse(Format::Yaml).ok()?;
        let mut conduct = Conduct::default();
        for (key, body) in tree.root().get("jobs").filter(|jobs| jobs.kind() == Kind::Map)?.entries() {
            let mut job = Job::read(key, body, tree.root());
            self.follow(&mut job, depth + 1);
            take_on(&mut conduct.details, &job.details);
            conduct.stores.add(&job.stores);
        }
        Some(conduct)
    }
}

fn take_on(outer: &mut Details, inner: &Details) {
    outer.has_environment |= inner.has_environment;
    outer.has_write_permissions |= inner.has_write_permissions;
    outer.has_secrets |= inner.has_secrets;
    outer.publishes |= inner.publishes;
    outer.is_opaque |= inner.is_opaque;
    outer.is_unread |= inner.is_unread;
}
