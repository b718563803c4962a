//! Resolves a path name by name, as the kernel is about to. See path_resolution(7).

use foldhash::fast::RandomState;
use hashbrown::HashMap;
use rustix::fs::FileType;
use rustix::io::{Errno, Result};

use super::tracee::{Tracee, proc_link};
use crate::trace::{Entries, Kind, Stat, Usage, Uses};

/// The kernel gives up after this many links.
const MOST_LINKS: usize = 40;
const LONGEST_NAME: usize = 255;

/// A path to resolve. `root` and `start` are real paths.
pub struct Lookup<'l> {
    pub tracee: Tracee,
    pub root: &'l [u8],
    /// Where the path begins, if it is relative.
    pub start: &'l [u8],
    pub path: &'l [u8],
    /// Whether a link at the path's end is followed.
    pub follows: bool,
}

/// The real path at which a lookup arrived. Its folder exists.
pub struct Target {
    pub path: Vec<u8>,
    pub stat: Option<Stat>,
}

impl Target {
    pub fn at(path: Vec<u8>) -> Result<Self> {
        Ok(Self { stat: lstat(&path)?, path })
    }

    pub fn kind(&self) -> Option<Kind> {
        self.stat.map(|stat| stat.kind)
    }
}

/// Remembers folders and links, so that a path costs at most one `lstat`.
#[derive(Default)]
pub struct Resolver {
    known: HashMap<Vec<u8>, Known, RandomState>,
}

enum Known {
    Folder(Stat),
    Link(Stat, Vec<u8>),
    /// The command has removed or renamed it. Nothing at or below it is remembered again, because the observer does not
    /// learn when such a call is through.
    Changing,
}

/// A lookup on its way.
struct Walk {
    /// The real path so far, which is empty at `/`.
    real: Vec<u8>,
    is_changing: bool,
}

impl Resolver {
    /// Call it before a path is removed, renamed or renamed onto.
    pub fn forget(&mut self, target: &Target) {
        if matches!(target.kind(), Some(Kind::Folder | Kind::Link)) {
            self.known.insert(target.path.clone(), Known::Changing);
        }
    }

    /// Notes the links on the way. Returns `None` if the path leads into /proc or /sys, or if it ends early, and then
    /// notes where.
    pub fn resolve(&mut self, lookup: &Lookup, entries: &mut Entries) -> Result<Option<Target>> {
        let root = lookup.root.strip_suffix(b"/").unwrap_or(lookup.root);
        let mut walk = Walk { real: Vec::with_capacity(256), is_changing: false };
        self.jump(&mut walk, if lookup.path.starts_with(b"/") { root } else { lookup.start });
        let mut rest = lookup.path.to_vec();
        let mut position = 0;
        let mut links = 0;
        while let Some(name) = next_name(&rest, &mut position) {
            let after = &rest[position..];
            let is_last = after.iter().all(|&byte| byte == b'/');
            let follows = lookup.follows || !after.is_empty();
            if name == b"." || (name == b".." && walk.real == root) {
                continue;
            }
            if name == b".." {
                // The folder has to exist, and no later entry shows that.
                if !is_pseudo(&walk.real) && entries.get(&walk.real).is_none() {
                    entries.note(&walk.real, lstat(&walk.real)?, Uses::EXAMINED);
                }
                walk.pop();
                continue;
            }
            if name.len() > LONGEST_NAME {
                return Ok(None);
            }
            let is_descriptor = walk.real.ends_with(b"/fd");
            if walk.real == b"/proc" && matches!(name, b"self" | b"thread-self") {
                walk.push(lookup.tracee.0.to_string().as_bytes());
            } else {
                walk.push(name);
            }
            if is_pseudo(&walk.real) {
                let is_link = is_descriptor || matches!(name, b"cwd" | b"root" | b"exe");
                if is_link && follows && walk.real.starts_with(b"/proc/") {
                    let Some(target) = proc_link(&walk.real)? else { return Ok(None) };
                    self.jump(&mut walk, &target);
                }
                continue;
            }
            let entry = if is_last { entries.get(&walk.real) } else { None };
            if let Some(stat) = entry.and_then(untouched_file)
                && after.is_empty()
            {
                return Ok(Some(Target { path: walk.real, stat: Some(stat) }));
            }
            let (stat, link) = match self.look(&mut walk, is_last && entry.is_none()) {
                Err(Errno::ACCESS) => return closed_folder(walk, entries),
                looked => looked?,
            };
            if follows && let Some(link) = link {
                entries.note(&walk.real, stat, Uses::FOLLOWED);
                links += 1;
                if links > MOST_LINKS {
                    return Ok(None);
                }
                walk.pop();
                if link.starts_with(b"/") {
                    self.jump(&mut walk, root);
                }
                rest = [&link, after].concat();
                position = 0;
            } else if is_last {
                return Ok(Some(Target { path: walk.real, stat }));
            } else if stat.is_none() {
                // The missing folder may come to exist for another reason, so the whole path is noted.
                while let Some(name) = next_name(&rest, &mut position).filter(|&name| name != b"..") {
                    if name != b"." {
                        walk.push(name);
                    }
                }
                entries.note(&walk.real, None, Uses::EXAMINED);
                return Ok(None);
            } else if stat.is_some_and(|stat| stat.kind != Kind::Folder) {
                entries.note(&walk.real, stat, Uses::EXAMINED);
                return Ok(None);
            }
        }
        if is_pseudo(&walk.real) { Ok(None) } else { Target::at(walk.into_path()).map(Some) }
    }

    /// Goes on at a real path.
    fn jump(&self, walk: &mut Walk, real: &[u8]) {
        walk.real.clear();
        let mut position = 0;
        while let Some(name) = next_name(real, &mut position) {
            walk.push(name);
            walk.is_changing |= matches!(self.known.get(&walk.real), Some(Known::Changing));
        }
    }

    /// What is at the walk's path, and its target if it is a link.
    fn look(&mut self, walk: &mut Walk, afresh: bool) -> Result<(Option<Stat>, Option<Vec<u8>>)> {
        match self.known.get(&walk.real) {
            Some(Known::Changing) => walk.is_changing = true,
            _ if afresh || walk.is_changing => {}
            Some(Known::Folder(stat)) => return Ok((Some(*stat), None)),
            Some(Known::Link(stat, link)) => return Ok((Some(*stat), Some(link.clone()))),
            None => {}
        }
        let Some(stat) = lstat(&walk.real)? else { return Ok((None, None)) };
        let link = match stat.kind {
            Kind::Folder => None,
            Kind::Link => match rustix::fs::readlink(&walk.real[..], Vec::new()) {
                Ok(link) => Some(link.into_bytes()),
                Err(Errno::NOENT) => return Ok((None, None)),
                Err(error) => return Err(error),
            },
            Kind::File | Kind::Other => return Ok((Some(stat), None)),
        };
        if !walk.is_changing {
            let known = link.clone().map_or(Known::Folder(stat), |link| Known::Link(stat, link));
            self.known.insert(walk.real.clone(), known);
        }
        Ok((Some(stat), link))
    }
}

impl Walk {
    fn push(&mut self, name: &[u8]) {
        self.real.push(b'/');
        self.real.extend_from_slice(name);
    }

    fn pop(&mut self) {
        self.real.truncate(memchr::memrchr(b'/', &self.real).unwrap_or(0));
    }

    fn into_path(self) -> Vec<u8> {
        if self.real.is_empty() { b"/".to_vec() } else { self.real }
    }
}

/// A file that the command has not changed needs no second `lstat`.
fn untouched_file(usage: Usage) -> Option<Stat> {
    usage.before.filter(|stat| stat.kind == Kind::File && !usage.uses.has_changes())
}

/// Ends a walk at a folder that may not be searched. If that folder is out of reach too, the command began below a
/// closed one and sees what the observer can't, which is an error.
fn closed_folder(mut walk: Walk, entries: &mut Entries) -> Result<Option<Target>> {
    walk.pop();
    let folder = Target::at(walk.into_path())?;
    entries.note(&folder.path, folder.stat, Uses::EXAMINED);
    Ok(None)
}

fn next_name<'p>(path: &'p [u8], position: &mut usize) -> Option<&'p [u8]> {
    let start = *position + path[*position..].iter().position(|&byte| byte != b'/')?;
    let name = path[start..].split(|&byte| byte == b'/').next()?;
    *position = start + name.len();
    Some(name)
}

/// Paths in /dev are resolved like any other, since some are links to descriptors.
fn is_pseudo(real: &[u8]) -> bool {
    let inside = real.strip_prefix(b"/proc").or_else(|| real.strip_prefix(b"/sys"));
    matches!(inside, Some([] | [b'/', ..]))
}

fn lstat(path: &[u8]) -> Result<Option<Stat>> {
    let stat = match rustix::fs::lstat(path) {
        Ok(stat) => stat,
        Err(Errno::NOENT | Errno::NOTDIR) => return Ok(None),
        Err(error) => return Err(error),
    };
    let kind = match FileType::from_raw_mode(stat.st_mode) {
        FileType::RegularFile => Kind::File,
        FileType::Directory => Kind::Folder,
        FileType::Symlink => Kind::Link,
        _ => Kind::Other,
    };
    let nanoseconds = |seconds: i64, rest: i64| seconds.saturating_mul(1_000_000_000).saturating_add(rest);
    Ok(Some(Stat {
        kind,
        mode: stat.st_mode & 0o7777,
        device: stat.st_dev,
        inode: stat.st_ino,
        size: stat.st_size as u64,
        mtime_ns: nanoseconds(stat.st_mtime, stat.st_mtime_nsec as i64),
        ctime_ns: nanoseconds(stat.st_ctime, stat.st_ctime_nsec as i64),
    }))
}
