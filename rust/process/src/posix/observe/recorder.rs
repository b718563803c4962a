//! Turns calls into a trace. An error means that a path of the call is not known.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::mem::offset_of;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use linux_raw_sys::general::open_how;

use super::calls::{Action, Call, Place};
use super::program::{Interpreter, interpreter};
use super::resolver::{Lookup, Resolver, Target};
use super::tracee::Tracee;
use crate::trace::{Entries, Gap, Kind, Names, Snapshot, Trace, Uses};

/// The kernel gives up on a longer chain of interpreters.
const MOST_INTERPRETERS: usize = 6;
/// The starts of the addresses, less any `/var`, at which the C library looks up names and writes the system's log.
const NAME_SERVICES: [&str; 10] = [
    "/dev/log",
    "/lib/sss/pipes/",
    "/run/avahi-daemon/",
    "/run/nscd/",
    "/run/nslcd/",
    "/run/samba/winbindd/",
    "/run/systemd/journal/",
    "/run/systemd/machine/",
    "/run/systemd/resolve/",
    "/run/systemd/userdb/",
];
const MADE: Uses = Uses::WRITTEN.union(Uses::REPLACED);

#[derive(Default)]
pub struct Recorder {
    entries: Entries,
    resolver: Resolver,
    gaps: Vec<Gap>,
    set_id_program: Option<PathBuf>,
    /// The abstract names that the command has bound.
    own_sockets: HashSet<Vec<u8>>,
    /// The folder of all its processes, until one may have left it. No caller is asked for its own meanwhile.
    only_folder: Option<Vec<u8>>,
    /// Set at the first `chroot`. Until then, no caller is asked for its root.
    has_other_roots: bool,
    uses_network: bool,
}

impl Recorder {
    /// Notes what is done for a command before its first observed call.
    pub fn start(&mut self, folder: &Path, program: &Path, passed_over: &[PathBuf]) {
        if self.try_start(folder, program, passed_over).is_err() {
            self.add_gap(Gap::UnreadablePath);
        }
    }

    fn try_start(&mut self, folder: &Path, program: &Path, passed_over: &[PathBuf]) -> io::Result<()> {
        let tracee = Tracee(std::process::id() as i32);
        let Some(folder) = self.resolve(tracee, b"/", folder.as_os_str().as_bytes(), true)? else { return Ok(()) };
        self.note(&folder, Uses::EXAMINED);
        self.only_folder = Some(folder.path.clone());
        for path in passed_over {
            if let Some(target) = self.resolve(tracee, &folder.path, path.as_os_str().as_bytes(), true)? {
                self.note(&target, Uses::EXAMINED);
            }
        }
        match self.resolve(tracee, &folder.path, program.as_os_str().as_bytes(), true)? {
            Some(program) => self.execute(tracee, program, Some(&folder.path)),
            None => Ok(()),
        }
    }

    pub fn record(&mut self, tracee: Tracee, call: Call) -> io::Result<()> {
        match call {
            Call::Path(place, action) => self.act(tracee, place, action)?,
            Call::OpenHow(place, how) => self.open_how(tracee, place, how)?,
            Call::Rename { from, to, flags } => {
                let from = self.locate_name(tracee, from)?;
                let to = self.locate_name(tracee, to)?;
                self.rename(from, to, flags)?;
            }
            Call::Link { from, to } => {
                if let Some(from) = self.locate(tracee, from)? {
                    self.note(&from, content(&from));
                }
                self.act(tracee, to, Action::Make)?;
            }
            Call::List { descriptor } => {
                if let Some(path) = tracee.descriptor(descriptor)?
                    && self.entries.get(&path).is_none_or(|usage| !usage.uses.contains(Uses::LISTED))
                    && let Some(folder) = self.resolve_from(tracee, b"/", &path, b"", false)?
                    && folder.kind() == Some(Kind::Folder)
                {
                    self.list(&folder)?;
                }
            }
            Call::Bind { address, length } => {
                if let Some(address) = tracee.socket_address(address, length)? {
                    self.bind(tracee, address)?;
                } else {
                    self.uses_network = true;
                }
            }
            Call::Connect { address, length } => {
                if let Some(address) = tracee.socket_address(address, length)? {
                    self.connect(tracee, &address)?;
                } else {
                    self.uses_network = true;
                }
            }
            Call::ChangeFolder(place) => {
                self.only_folder = None;
                if let Some(place) = place {
                    self.act(tracee, place, Action::Examine)?;
                }
            }
            Call::ChangeRoot(place) => {
                self.has_other_roots = true;
                self.act(tracee, place, Action::Examine)?;
            }
            // No path is lost if this fails.
            Call::HandleChildren(action) => drop(tracee.restart_calls_in_shell(action)),
            Call::Unobservable(gap) => self.add_gap(gap),
        }
        Ok(())
    }

    pub fn add_gap(&mut self, gap: Gap) {
        if !self.gaps.contains(&gap) {
            self.gaps.push(gap);
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        let trace = Trace { entries: self.entries.clone(), gaps: self.gaps.clone(), ..Trace::default() };
        Snapshot { trace, sockets: self.own_sockets.iter().map(|name| OsString::from_vec(shown_name(name))).collect() }
    }

    pub fn finish(self) -> Trace {
        Trace {
            entries: self.entries,
            gaps: self.gaps,
            set_id_program: self.set_id_program,
            was_interrupted: false,
            uses_network: self.uses_network,
        }
    }

    fn act(&mut self, tracee: Tracee, place: Place, action: Action) -> io::Result<()> {
        let target = match action {
            Action::Open { flags } => self.locate(tracee, place.following(open_follows(flags)))?,
            Action::Make | Action::Unlink | Action::RemoveFolder => self.locate_name(tracee, place)?,
            _ => self.locate(tracee, place)?,
        };
        let Some(target) = target else { return Ok(()) };
        if action == Action::Execute {
            return self.execute(tracee, target, None);
        }
        self.note(&target, uses(action, target.kind()));
        Ok(())
    }

    fn open_how(&mut self, tracee: Tracee, place: Place, how: u64) -> io::Result<()> {
        let Some(flags) = tracee.word(how)? else { return Ok(()) };
        let flags = flags as i32;
        let rules = tracee.word(how.wrapping_add(offset_of!(open_how, resolve) as u64))?;
        if rules.is_none_or(|rules| rules & libc::RESOLVE_IN_ROOT == 0) {
            return self.act(tracee, place, Action::Open { flags });
        }
        if let Some(root) = tracee.descriptor(place.folder)?
            && let Some(path) = tracee.path(place.path)?
            && let Some(target) = self.resolve_from(tracee, &root, &root, &path, open_follows(flags))?
        {
            self.note(&target, uses(Action::Open { flags }, target.kind()));
        }
        Ok(())
    }

    /// A relative interpreter starts at `folder`, or else at the caller's own.
    fn execute(&mut self, tracee: Tracee, mut program: Target, folder: Option<&[u8]>) -> io::Result<()> {
        let mut may_have_interpreter = true;
        for _ in 0..=MOST_INTERPRETERS {
            let Some(stat) = program.stat.filter(|stat| stat.kind == Kind::File && stat.mode & 0o111 != 0) else {
                self.note(&program, Uses::EXAMINED);
                break;
            };
            self.note(&program, Uses::EXECUTED);
            if stat.mode & (libc::S_ISUID | libc::S_ISGID) != 0 {
                self.set_id_program.get_or_insert_with(|| as_path(&program.path).into());
            }
            if !may_have_interpreter {
                break;
            }
            let Some(next) = interpreter(as_path(&program.path))? else { break };
            may_have_interpreter = matches!(next, Interpreter::Script(_));
            let (Interpreter::Script(path) | Interpreter::Elf(path)) = next;
            let next = match folder {
                Some(folder) => self.resolve(tracee, folder, &path, true)?,
                None => self.resolve_at(tracee, libc::AT_FDCWD, &path, true)?,
            };
            let Some(next) = next else { break };
            program = next;
        }
        Ok(())
    }

    fn rename(&mut self, from: Option<Target>, to: Option<Target>, flags: u32) -> io::Result<()> {
        let is_taken = to.as_ref().is_some_and(|to| to.stat.is_some());
        let is_refused = is_taken && flags & libc::RENAME_NOREPLACE != 0;
        match (from, to) {
            (Some(from), Some(to)) if from.stat.is_some() && !is_refused && !is_within(&to, &from) => {
                let mut moves = self.read_tree(&from, &to)?;
                if flags & libc::RENAME_EXCHANGE != 0 {
                    moves.extend(self.read_tree(&to, &from)?);
                }
                for (source, destination) in moves {
                    self.note(&source, Uses::REMOVED);
                    self.resolver.forget(&destination);
                    self.note(&destination, MADE);
                }
            }
            (from, to) => from.iter().chain(&to).for_each(|target| self.note(target, Uses::EXAMINED)),
        }
        Ok(())
    }

    /// Notes all that is at or below `from` as read, and pairs each path with its place below `to`.
    fn read_tree(&mut self, from: &Target, to: &Target) -> io::Result<Vec<(Target, Target)>> {
        let mut moves = Vec::new();
        let mut waiting = vec![from.path.clone()];
        while let Some(path) = waiting.pop() {
            let destination = Target::at([&to.path, &path[from.path.len()..]].concat())?;
            let source = Target::at(path)?;
            if source.kind() == Some(Kind::Folder) {
                let names = self.list(&source)?;
                waiting.extend(names.iter().rev().map(|name| [&source.path[..], b"/", name].concat()));
            } else {
                self.note(&source, content(&source));
            }
            moves.push((source, destination));
        }
        Ok(moves)
    }

    /// Returns the names that the folder has now.
    fn list(&mut self, folder: &Target) -> io::Result<Names> {
        let names = match fs::read_dir(as_path(&folder.path)) {
            Ok(listing) => listing.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            Err(error) => return Err(error),
        };
        let names = Names::new(names.iter().map(|name| name.as_bytes()).collect());
        self.entries.note_listing(&folder.path, folder.stat, names.clone());
        Ok(names)
    }

    fn bind(&mut self, tracee: Tracee, address: Vec<u8>) -> io::Result<()> {
        if address.starts_with(b"\0") {
            // Binding a name that another process has will fail.
            if !is_bound(tracee, &address)? {
                self.own_sockets.insert(address);
            }
        } else if let Some(socket) = self.resolve_at(tracee, libc::AT_FDCWD, &address, false)? {
            self.note(&socket, uses(Action::Make, socket.kind()));
        }
        Ok(())
    }

    fn connect(&mut self, tracee: Tracee, address: &[u8]) -> io::Result<()> {
        if address.starts_with(b"\0") {
            if !self.own_sockets.contains(address) && is_bound(tracee, address)? {
                self.add_gap(Gap::Socket(OsString::from_vec(shown_name(address))));
            }
            return Ok(());
        }
        let short = address.strip_prefix(b"/var").unwrap_or(address);
        if NAME_SERVICES.iter().any(|service| short.starts_with(service.as_bytes())) {
            return Ok(());
        }
        let Some(socket) = self.resolve_at(tracee, libc::AT_FDCWD, address, true)? else { return Ok(()) };
        let is_own = self.entries.note(&socket.path, socket.stat, Uses::EXAMINED).contains(MADE);
        if socket.kind() == Some(Kind::Other) && !is_own {
            self.add_gap(Gap::Socket(OsString::from_vec(socket.path)));
        }
        Ok(())
    }

    fn note(&mut self, target: &Target, uses: Uses) {
        if uses.contains(Uses::REMOVED) {
            self.resolver.forget(target);
            self.only_folder.take_if(|folder| as_path(folder).starts_with(as_path(&target.path)));
        }
        self.entries.note(&target.path, target.stat, uses);
    }

    fn locate(&mut self, tracee: Tracee, place: Place) -> io::Result<Option<Target>> {
        let Some(path) = tracee.path(place.path)? else { return Ok(None) };
        self.resolve_at(tracee, place.folder, &path, place.follows)
    }

    /// For a call that makes or removes a name. It follows no link there, even before a slash.
    fn locate_name(&mut self, tracee: Tracee, place: Place) -> io::Result<Option<Target>> {
        let Some(path) = tracee.path(place.path)? else { return Ok(None) };
        let Some(last) = path.iter().rposition(|&byte| byte != b'/') else { return Ok(None) };
        self.resolve_at(tracee, place.folder, &path[..=last], false)
    }

    /// An empty path names the descriptor itself.
    fn resolve_at(&mut self, tracee: Tracee, folder: i32, path: &[u8], follows: bool) -> io::Result<Option<Target>> {
        if path.starts_with(b"/") {
            return self.resolve(tracee, b"/", path, follows);
        }
        let start = match &self.only_folder {
            Some(known) if folder == libc::AT_FDCWD => Some(known.clone()),
            _ => tracee.descriptor(folder)?,
        };
        let Some(start) = start else { return Ok(None) };
        self.resolve(tracee, &start, path, follows)
    }

    fn resolve(&mut self, tracee: Tracee, start: &[u8], path: &[u8], follows: bool) -> io::Result<Option<Target>> {
        if !self.has_other_roots {
            return self.resolve_from(tracee, b"/", start, path, follows);
        }
        let Some(root) = tracee.link("root")? else { return Ok(None) };
        self.resolve_from(tracee, &root, start, path, follows)
    }

    fn resolve_from(
        &mut self,
        tracee: Tracee,
        root: &[u8],
        start: &[u8],
        path: &[u8],
        follows: bool,
    ) -> io::Result<Option<Target>> {
        Ok(self.resolver.resolve(&Lookup { tracee, root, start, path, follows }, &mut self.entries)?)
    }
}

/// What an action does with what it finds. One that has to fail only learns what is there.
fn uses(action: Action, found: Option<Kind>) -> Uses {
    match (action, found) {
        (Action::Open { flags }, _) => open_uses(flags, found),
        (Action::ReadLink, Some(Kind::Link)) => Uses::FOLLOWED,
        (Action::Change, Some(_)) => Uses::WRITTEN,
        (Action::Make, None) => MADE,
        (Action::Unlink, Some(Kind::File | Kind::Link | Kind::Other)) => Uses::REMOVED | Uses::REPLACED,
        (Action::RemoveFolder, Some(Kind::Folder)) => Uses::REMOVED | Uses::REPLACED,
        _ => Uses::EXAMINED,
    }
}

fn open_uses(flags: i32, found: Option<Kind>) -> Uses {
    let access = match flags & libc::O_ACCMODE {
        libc::O_RDONLY => Uses::READ,
        libc::O_WRONLY => Uses::WRITTEN,
        _ => Uses::READ | Uses::WRITTEN,
    };
    match found {
        _ if flags & (libc::O_PATH | libc::O_DIRECTORY) != 0 || (found.is_some() && is_exclusive(flags)) => {
            Uses::EXAMINED
        }
        None if flags & libc::O_CREAT != 0 => access | MADE,
        Some(Kind::File) if flags & libc::O_TRUNC != 0 => access | MADE,
        Some(Kind::File | Kind::Other) => access,
        _ => Uses::EXAMINED,
    }
}

fn open_follows(flags: i32) -> bool {
    flags & libc::O_NOFOLLOW == 0 && !is_exclusive(flags)
}

fn is_exclusive(flags: i32) -> bool {
    flags & libc::O_CREAT != 0 && flags & libc::O_EXCL != 0
}

/// The use of a path whose content gets another name.
fn content(source: &Target) -> Uses {
    match source.kind() {
        Some(Kind::File) => Uses::READ,
        Some(Kind::Link) => Uses::FOLLOWED,
        _ => Uses::EXAMINED,
    }
}

fn is_within(inner: &Target, outer: &Target) -> bool {
    as_path(&inner.path).starts_with(as_path(&outer.path))
}

/// Returns true if a socket has this abstract name.
fn is_bound(tracee: Tracee, name: &[u8]) -> io::Result<bool> {
    let sockets = fs::read(format!("/proc/{}/net/unix", tracee.0))?;
    let line_end = [b" ", &shown_name(name)[..], b"\n"].concat();
    Ok(memchr::memmem::find(&sockets, &line_end).is_some())
}

/// An abstract name as the kernel shows it.
fn shown_name(name: &[u8]) -> Vec<u8> {
    name.iter().map(|&byte| if byte == 0 { b'@' } else { byte }).collect()
}

fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}
