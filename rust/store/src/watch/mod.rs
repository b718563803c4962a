//! The files of a root as they change, and the nodes that each change concerns.

mod interests;
mod links;
mod tree;
mod watcher;

pub use self::interests::{Concerned, Interests};
pub use self::watcher::Watcher;

/// A file or folder that was written, made or removed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// From the root.
    pub path: Vec<u8>,
    pub kind: ChangeKind,
    /// A `.gitignore` leaves it out.
    pub is_ignored: bool,
}

/// A file that another was renamed onto has been edited, as by an editor's atomic save.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    Added,
    Edited,
    Removed,
}
