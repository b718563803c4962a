//! The system's list of processes.

use std::fs;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use rustix::process::{Pid, getpid};

use super::lock;
use crate::MARKS;

/// A process that has not ended. A container often has nobody who collects the dead ones.
#[derive(Debug)]
pub struct Process {
    pub id: Pid,
    pub parent: Option<Pid>,
    pub group: Option<Pid>,
    /// In ticks since boot, or 0 if unknown. It tells two holders of one id apart.
    pub started: u64,
    /// Read on first use.
    marks: OnceLock<Vec<u8>>,
}

impl Process {
    /// 0 if the session began outside this namespace, which rustix's `getsid` does not allow for.
    pub fn session(&self) -> i32 {
        // SAFETY: takes an integer.
        unsafe { libc::getsid(self.id.as_raw_pid()) }
    }

    pub fn has_mark(&self, mark: &str) -> bool {
        let marks = self.marks.get_or_init(|| {
            let variables = fs::read(format!("/proc/{}/environ", self.id)).unwrap_or_default();
            marks_in(&variables)
        });
        marks.split(|&byte| byte == b' ').any(|word| word == mark.as_bytes())
    }
}

/// The value of [`MARKS`] in a list of variables. `ps` parts them with spaces, so there it runs on into the next ones.
fn marks_in(variables: &[u8]) -> Vec<u8> {
    let name = format!("{MARKS}=");
    let Some(start) = memchr::memmem::find(variables, name.as_bytes()) else { return Vec::new() };
    variables[start + name.len()..].iter().copied().take_while(|&byte| byte != 0).collect()
}

/// `None` if the group began outside this namespace, which rustix's `getpgrp` does not allow for.
pub fn own_group() -> Option<Pid> {
    // SAFETY: takes nothing.
    Pid::from_raw(unsafe { libc::getpgrp() })
}

pub type Table = Arc<Vec<Process>>;

/// The processes as they were at some time after `earliest`. Commands that stop together share one reading.
pub fn since(earliest: Instant) -> Table {
    static LATEST: Mutex<Option<(Instant, Table)>> = Mutex::new(None);
    let mut latest = lock(&LATEST);
    if let Some((read_at, table)) = &*latest
        && *read_at >= earliest
    {
        return table.clone();
    }
    let read_at = Instant::now();
    let table = Arc::new(if cfg!(target_os = "linux") { read_proc() } else { read_ps() });
    *latest = Some((read_at, table.clone()));
    table
}

/// The ids of this process's parent, of its parent, and so on.
pub fn ancestors() -> Vec<i32> {
    let table = since(Instant::now());
    let parent_of = |id: &Pid| table.iter().find(|process| process.id == *id)?.parent;
    std::iter::successors(parent_of(&getpid()), parent_of).take(table.len()).map(Pid::as_raw_pid).collect()
}

fn pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|&id| id > 0)?)
}

fn read_proc() -> Vec<Process> {
    let Ok(entries) = fs::read_dir("/proc") else { return Vec::new() };
    entries.flatten().filter_map(|entry| read_stat(pid(entry.file_name().to_str()?)?)).collect()
}

/// The fields are those of proc_pid_stat(5), from the third on. The name before them may hold anything.
fn read_stat(id: Pid) -> Option<Process> {
    let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let started = fields.get(19)?.parse().ok()?;
    // A process whose first thread has ended shows as a zombie while its other threads work.
    let has_ended = matches!(fields[0], "Z" | "X") && matches!(fields[17], "0" | "1");
    (!has_ended).then(|| Process { id, parent: pid(fields[1]), group: pid(fields[2]), started, marks: OnceLock::new() })
}

fn read_ps() -> Vec<Process> {
    let listed =
        std::process::Command::new("/bin/ps").args(["-AEww", "-o", "pid=,ppid=,pgid=,stat=,command="]).output();
    let Ok(listed) = listed else { return Vec::new() };
    String::from_utf8_lossy(&listed.stdout).lines().filter_map(parse_ps).collect()
}

fn parse_ps(line: &str) -> Option<Process> {
    let mut fields = line.split_ascii_whitespace();
    let id = pid(fields.next()?)?;
    let parent = pid(fields.next()?);
    let group = pid(fields.next()?);
    let has_ended = fields.next()?.starts_with('Z');
    (!has_ended).then(|| Process { id, parent, group, started: 0, marks: marks_in(line.as_bytes()).into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_of_ps_gives_the_family_and_the_marks() {
        let process = parse_ps("  71    1   70 S+   sleep 5 HOME=/h EDGEWISE_RUNS=run-1 a-b-10 PWD=/").unwrap();
        assert_eq!((process.parent, process.group), (Pid::from_raw(1), Pid::from_raw(70)));
        assert!(process.has_mark("run-1") && process.has_mark("a-b-10"));
        assert!(!process.has_mark("a-b-1"));
        assert!(parse_ps("72 71 70 Z (sleep)").is_none());
    }
}
