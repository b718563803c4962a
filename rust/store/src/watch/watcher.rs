//! Turns the system's file events into changes.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use notify::{Config, Event, EventKindMask, RecommendedWatcher, Watcher as _};

use super::links::from_root;
use super::tree::{Tree, failure};
use super::{Change, Interests};
use crate::locked;

/// A save is over once no event has come for this long. Endless events are cut off after [`LONGEST_BURST`].
const QUIET: Duration = Duration::from_millis(8);
const LONGEST_BURST: Duration = Duration::from_millis(200);
/// A lock that git has left behind must not end all watching.
const LONGEST_CHECKOUT: Duration = Duration::from_secs(3);

/// `None` ends the waiting.
type Message = Option<notify::Result<Event>>;

pub struct Watcher {
    root: PathBuf,
    sender: Sender<Message>,
    receiver: Mutex<Receiver<Message>>,
    /// The paths of the events that have not been taken. An empty one says that events were lost.
    pending: Mutex<BTreeSet<Vec<u8>>>,
    tree: Mutex<Tree>,
}

impl Watcher {
    /// It watches nothing until [`Watcher::cover`].
    pub fn new(root: &Path) -> io::Result<Self> {
        let root = fs::canonicalize(root)?;
        let (sender, receiver) = mpsc::channel();
        let forward = sender.clone();
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let events = RecommendedWatcher::new(move |event| drop(forward.send(Some(event))), config).map_err(failure)?;
        let tree = Tree::new(root.clone(), events)?;
        Ok(Self { root, sender, receiver: Mutex::new(receiver), pending: Mutex::default(), tree: Mutex::new(tree) })
    }

    /// Walks the root, and watches each folder that may matter.
    pub fn cover(&self, interests: &Interests) -> io::Result<()> {
        locked(&self.tree).cover(interests)
    }

    /// Also watches the folders in which nodes have used files.
    pub fn cover_uses(&self, interests: &Interests) -> io::Result<()> {
        let mut tree = locked(&self.tree);
        interests.used_folders().into_iter().try_for_each(|folder| tree.cover_folder(folder))
    }

    /// Sleeps until there are events, and until they have settled. Returns false after [`Watcher::stop`].
    pub fn wait(&self) -> bool {
        let receiver = locked(&self.receiver);
        let mut message = receiver.recv().ok();
        let began = Instant::now();
        let mut paths = Vec::new();
        loop {
            match message.as_ref() {
                Some(None) => return false,
                Some(Some(Ok(event))) if !event.need_rescan() => {
                    let named = event.paths.iter().map(|place| from_root(&self.root, place));
                    paths.extend(named.filter(|path| !path.is_empty()));
                }
                Some(Some(_)) => paths.push(Vec::new()),
                None => {}
            }
            let is_settled = message.is_none() || began.elapsed() > LONGEST_BURST;
            if is_settled && (began.elapsed() > LONGEST_CHECKOUT || !self.is_checking_out()) {
                locked(&self.pending).extend(paths);
                return true;
            }
            message = receiver.recv_timeout(QUIET).ok();
        }
    }

    fn is_checking_out(&self) -> bool {
        self.root.ancestors().any(|folder| folder.join(".git/index.lock").exists())
    }

    pub fn stop(&self) {
        let _ = self.sender.send(None);
    }

    /// What has changed since the last call. A file that came and went meanwhile has not.
    pub fn take(&self, interests: &Interests) -> io::Result<Vec<Change>> {
        let pending = std::mem::take(&mut *locked(&self.pending));
        locked(&self.tree).changes(pending, interests)
    }
}
