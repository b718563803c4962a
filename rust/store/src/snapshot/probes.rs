//! The log of this process's questions about the host, each with its answer and its owner.
//!
//! It is one for the process, since a graph is read before there is a run. It is off until [`start`].

use std::cell::Cell;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

use edgewise_core::NodeId;
use edgewise_core::table::Set;
use edgewise_core::variables::matches;

use crate::codec::{Reader, put};
use crate::locked;
use crate::spread::{LANES, lane};
use crate::system::{self, Kind, Root, Stat, bytes};

/// For whom a thread is asking: a node, or one of the two constants.
pub type Owner = NodeId;
/// Every node depends on the answer. This is the owner wherever no other has been set.
pub const SHARED: Owner = Owner::MAX;
/// The answer is not kept, as in an attempt.
pub const NOBODY: Owner = Owner::MAX - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// What is at a path? Of a folder, the answer only says which one it is.
    Entry,
    /// The same, through a link.
    Target,
    /// As `Target`, with the stamp of a folder too, which stands for the names in it.
    Contents,
    RealPath,
    /// The host's variables that match a name or a pattern.
    Variables,
    /// The owner used what another node had found out. The subject is that node.
    Lender,
    /// The owner depends on something that can't be asked again.
    Unknown,
}

impl Question {
    const ALL: [Question; 7] =
        [Self::Entry, Self::Target, Self::Contents, Self::RealPath, Self::Variables, Self::Lender, Self::Unknown];
}

pub(crate) struct Probe<'a> {
    pub owner: Owner,
    pub question: Question,
    pub subject: &'a [u8],
    pub answer: &'a [u8],
    /// All of the above, as they are stored.
    pub row: &'a [u8],
}

impl Probe<'_> {
    pub fn lender(&self) -> Option<NodeId> {
        let subject = self.subject.try_into().ok().filter(|_| self.question == Question::Lender)?;
        Some(NodeId::from_le_bytes(subject))
    }
}

pub(crate) fn probes(rows: &[u8]) -> impl Iterator<Item = Probe<'_>> {
    let mut reader = Reader(rows);
    std::iter::from_fn(move || {
        let start = reader.0;
        Some(Probe {
            owner: Owner::from_le_bytes(reader.array()?),
            question: *Question::ALL.get(usize::from(reader.byte()?))?,
            subject: reader.bytes()?,
            answer: reader.bytes()?,
            row: &start[..start.len() - reader.0.len()],
        })
    })
}

#[derive(Default)]
#[repr(align(64))]
struct Lane {
    rows: Vec<u8>,
    answer: Vec<u8>,
    /// The patterns of variables that have been noted.
    variables: Set<Box<[u8]>>,
}

static IS_ON: AtomicBool = AtomicBool::new(false);
static LOG: LazyLock<[Mutex<Lane>; LANES]> = LazyLock::new(Default::default);
thread_local! {
    static OWNER: Cell<Owner> = const { Cell::new(SHARED) };
}

pub fn start() {
    stop();
    IS_ON.store(true, Relaxed);
}

/// Returns the rows, unless the log was off or has been given up.
pub fn stop() -> Option<Vec<Vec<u8>>> {
    let was_on = IS_ON.swap(false, Relaxed);
    let rows = LOG.iter().map(|lane| std::mem::take(&mut *locked(lane)).rows).collect();
    was_on.then_some(rows)
}

#[inline]
pub(crate) fn owner() -> Owner {
    OWNER.get()
}

#[inline]
pub(crate) fn is_noting() -> bool {
    IS_ON.load(Relaxed) && owner() != NOBODY
}

#[inline]
pub fn owned_by<T>(owner: Owner, work: impl FnOnce() -> T) -> T {
    struct Restore(Owner);
    impl Drop for Restore {
        fn drop(&mut self) {
            OWNER.set(self.0);
        }
    }
    let _restore = Restore(OWNER.replace(owner));
    work()
}

/// For what most nodes use. If it were the first one's, a change to that node would concern them all.
#[inline]
pub(crate) fn shared<T>(work: impl FnOnce() -> T) -> T {
    owned_by(if owner() == NOBODY { NOBODY } else { SHARED }, work)
}

#[inline]
fn add(question: Question, subject: &[u8], write_answer: impl FnOnce(&mut Vec<u8>)) {
    let Lane { rows, answer, .. } = &mut *locked(&LOG[lane()]);
    answer.clear();
    write_answer(answer);
    rows.extend(owner().to_le_bytes());
    rows.push(question as u8);
    put(subject, rows);
    put(answer, rows);
}

/// The owner's lookup must be done again next time, whatever the answers are then.
pub fn give_up() {
    match owner() {
        SHARED => IS_ON.store(false, Relaxed),
        _ if is_noting() => add(Question::Unknown, b"", |_| ()),
        _ => {}
    }
}

/// The owner uses something that was found out for another.
#[inline]
pub(crate) fn borrow_from(lender: Owner) {
    if lender == SHARED || !is_noting() || lender == owner() {
        return;
    }
    if lender == NOBODY { give_up() } else { add(Question::Lender, &lender.to_le_bytes(), |_| ()) }
}

#[inline]
fn has_stamp(question: Question, stat: &Stat) -> bool {
    stat.kind != Kind::Folder || question == Question::Contents
}

#[inline]
fn write_stat(question: Question, found: &io::Result<Option<Stat>>, out: &mut Vec<u8>) {
    match found {
        Err(error) => out.push(error.kind() as u8),
        Ok(None) => {}
        Ok(Some(stat)) => {
            out.push(stat.kind as u8);
            out.extend(stat.mode.to_le_bytes());
            let stamp = stat.stamp.to_bytes();
            out.extend_from_slice(if has_stamp(question, stat) { &stamp } else { &stamp[..8] });
        }
    }
}

/// Call this before the file is read. A later write then surely changes the stamp, unless that is too fresh.
#[inline]
pub(crate) fn note_stat(question: Question, path: &[u8], found: &io::Result<Option<Stat>>) {
    if !is_noting() {
        return;
    }
    match found {
        Ok(Some(stat)) if has_stamp(question, stat) && stat.stamp.settles_in(system::now()) > 0 => give_up(),
        _ => add(question, path, |out| write_stat(question, found, out)),
    }
}

/// Adds today's answer to `out`, and notes nothing.
#[inline]
pub(crate) fn ask(root: &Root, question: Question, subject: &[u8], out: &mut Vec<u8>) {
    match question {
        Question::Entry | Question::Target | Question::Contents => {
            write_stat(question, &root.unnoted_stat(subject, question != Question::Entry), out);
        }
        Question::RealPath => out.extend(bytes(&std::fs::canonicalize(root.join(subject)).unwrap_or_default())),
        Question::Variables => out.extend(variables_digest(&String::from_utf8_lossy(subject))),
        Question::Lender | Question::Unknown => {}
    }
}

fn variables_digest(pattern: &str) -> [u8; 32] {
    let mut found: Vec<_> = std::env::vars_os().filter(|(name, _)| matches(pattern, bytes(name))).collect();
    found.sort();
    let mut text = Vec::new();
    for (name, value) in &found {
        put(bytes(name), &mut text);
        put(bytes(value), &mut text);
    }
    blake3::hash(&text).into()
}

/// Asks a question only to note it.
pub(crate) fn note(root: &Root, question: Question, path: &[u8]) {
    if !is_noting() {
        return;
    }
    if question == Question::RealPath {
        return add(question, path, |out| ask(root, question, path, out));
    }
    let found = root.unnoted_stat(path, question != Question::Entry);
    if question == Question::Contents
        && let Ok(Some(stat @ Stat { kind: Kind::Folder, .. })) = &found
        && !system::has_true_folder_stamps(root, path, stat)
    {
        return give_up();
    }
    note_stat(question, path, &found);
}

/// As [`note`], for a path that is absolute, or starts at the current folder.
pub fn note_path(question: Question, path: &Path) {
    static ANYWHERE: LazyLock<Root> = LazyLock::new(|| Root::new("/".into()));
    if is_noting() {
        match std::path::absolute(Path::new(".").join(path)) {
            Ok(path) => note(&ANYWHERE, question, bytes(&path)),
            Err(_) => give_up(),
        }
    }
}

/// Variables are few, so all nodes share them.
#[inline]
pub fn note_variables(pattern: &[u8]) {
    if !is_noting() {
        return;
    }
    let mut lane = locked(&LOG[lane()]);
    if !lane.variables.contains(pattern) {
        lane.variables.insert(pattern.into());
        drop(lane);
        let digest = variables_digest(&String::from_utf8_lossy(pattern));
        shared(|| add(Question::Variables, pattern, |out| out.extend(digest)));
    }
}
