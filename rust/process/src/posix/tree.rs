//! A command and all its descendants, also those that have left its process group or lost their parent.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getpid, kill_process, kill_process_group, test_kill_process_group};

use super::table::{self, Process};

#[derive(Debug)]
pub struct Tree {
    /// The command's own process, whose id is also the group's.
    leader: Pid,
    mark: String,
    /// The id and start of each member at the last look. One that drops the mark and loses its parent stays known.
    known: HashSet<(Pid, u64)>,
    /// The members at the last look that were in another group.
    strays: Vec<Pid>,
    /// Once the group is empty, its id may pass to another.
    has_group: bool,
}

impl Tree {
    pub fn new(leader: Pid, mark: String) -> Self {
        Self { leader, mark, known: HashSet::new(), strays: Vec::new(), has_group: true }
    }

    pub fn terminate(&mut self, earliest: Instant) {
        self.signal(Signal::TERM, earliest);
        // A suspended process handles nothing until it goes on.
        self.send(Signal::CONT);
    }

    /// Sends a signal to the members as they were at some time after `earliest`.
    pub fn signal(&mut self, signal: Signal, earliest: Instant) {
        // Look first: the death of a parent cuts the link to its children.
        self.look(earliest);
        self.send(signal);
    }

    pub fn is_alive(&mut self) -> bool {
        let is_listed = self.look(Instant::now());
        if is_listed { !self.known.is_empty() } else { self.has_group }
    }

    /// Returns false if the system gave no list of processes. The group is then all that can be reached.
    fn look(&mut self, earliest: Instant) -> bool {
        let table = table::since(earliest);
        self.has_group = self.has_group && test_kill_process_group(self.leader).is_ok();
        let own_id = getpid();
        let own_start = table.iter().find(|process| process.id == own_id).map_or(0, |process| process.started);
        let members = with_descendants(&table, |process| {
            (self.has_group && process.group == Some(self.leader))
                || self.known.contains(&(process.id, process.started))
                || (process.started >= own_start && process.has_mark(&self.mark))
        });
        let strays = members.iter().filter(|process| process.group != Some(self.leader));
        self.strays = strays.map(|process| process.id).collect();
        self.known = members.iter().map(|process| (process.id, process.started)).collect();
        !table.is_empty()
    }

    /// A process may have ended since the last look, so errors mean nothing.
    fn send(&self, signal: Signal) {
        if self.has_group {
            let _ = kill_process_group(self.leader, signal);
        }
        for &stray in &self.strays {
            let _ = kill_process(stray, signal);
        }
    }
}

/// The processes that `is_root` accepts, and their descendants.
fn with_descendants(table: &[Process], is_root: impl Fn(&Process) -> bool) -> Vec<&Process> {
    let mut found = Vec::new();
    let mut children: HashMap<Option<Pid>, Vec<&Process>> = HashMap::new();
    for process in table {
        if is_root(process) {
            found.push(process);
        } else {
            children.entry(process.parent).or_default().push(process);
        }
    }
    let mut visited = 0;
    while let Some(process) = found.get(visited) {
        found.extend(children.remove(&Some(process.id)).unwrap_or_default());
        visited += 1;
    }
    found
}

/// Kills the commands that a killed run left in its `session`, with their descendants, and returns how many processes
/// that were. A daemon, which has a session of its own and no parent, stays.
pub fn end_orphans(run: &str, session: i32) -> usize {
    const LONGEST: Duration = Duration::from_secs(10);
    let began = Instant::now();
    let own_group = table::own_group();
    let mut ended = HashSet::new();
    let mut quiet_looks = 0;
    // A process that is just starting shows no variables yet, hence the second look.
    while quiet_looks < 2 && began.elapsed() < LONGEST {
        let table = table::since(Instant::now());
        let marked = table
            .iter()
            .filter(|process| process.group.is_some() && process.session() == session && process.has_mark(run));
        let groups: HashSet<_> = marked.map(|process| process.group).filter(|&group| group != own_group).collect();
        quiet_looks += 1;
        for process in with_descendants(&table, |process| groups.contains(&process.group)) {
            if process.group != own_group && kill_process(process.id, Signal::KILL).is_ok() {
                ended.insert(process.id);
                quiet_looks = 0;
            }
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    ended.len()
}
