//! Runs real commands under the observer. They need a C compiler with a static C library.
#![cfg(target_os = "linux")]

mod gaps;
mod paths;
mod programs;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use edgewise_process::trace::{Entry, Uses};
use edgewise_process::{Command, Control, Exit, Log, Secrets, Trace, can_observe};

/// A folder to run commands in.
struct Project {
    root: PathBuf,
    _folder: tempfile::TempDir,
}

/// Ends a test early where the system refuses observation. In CI that is a failure, unless it was asked for.
macro_rules! project {
    ($setup:expr) => {
        match crate::Project::new($setup) {
            Some(project) => project,
            None => return,
        }
    };
}
pub(crate) use project;

impl Project {
    fn new(setup: &str) -> Option<Self> {
        if let Err(refusal) = can_observe() {
            assert!(refusal == edgewise_process::Refusal::TurnedOff || std::env::var_os("CI").is_none(), "{refusal}");
            eprintln!("skipped: {refusal}");
            return None;
        }
        let folder = tempfile::tempdir().unwrap();
        let project = Self { root: folder.path().canonicalize().unwrap(), _folder: folder };
        project.prepare(setup);
        Some(project)
    }

    /// Runs a script unobserved.
    fn prepare(&self, script: &str) {
        let status = std::process::Command::new("sh").args(["-ec", script]).current_dir(&self.root).status();
        assert!(status.unwrap().success());
    }

    /// Builds `./program` from the body of its `main`. `OK(call)` fails it if the call fails.
    fn compile(&self, declarations: &str, body: &str) {
        let headers = "errno.h fcntl.h linux/openat2.h pthread.h sched.h signal.h stdio.h stdlib.h sys/mman.h \
                       sys/mount.h sys/prctl.h sys/socket.h sys/stat.h sys/syscall.h sys/time.h sys/un.h sys/wait.h \
                       string.h unistd.h";
        let headers: String = headers.split(' ').map(|header| format!("#include <{header}>\n")).collect();
        let check = "#define OK(call) ({ long r = (call); if (r < 0) { perror(#call); exit(1); } r; })";
        let source = format!("#define _GNU_SOURCE\n{headers}{check}\n{declarations}\nint main() {{ {body} }}");
        fs::write(self.root.join("program.c"), source).unwrap();
        self.prepare("cc -w -static -pthread program.c -o program");
    }

    fn command(&self, arguments: &[&str]) -> Command {
        Command {
            arguments: arguments.iter().map(Into::into).collect(),
            folder: self.root.clone(),
            inherits: true,
            variables: Vec::new(),
            is_interactive: false,
            observes: true,
        }
    }

    fn run(&self, script: &str) -> Seen {
        self.run_command(&self.command(&["/bin/sh", "-ec", script]))
    }

    fn run_command(&self, command: &Command) -> Seen {
        let log_path = self.root.join("log");
        let mut log = Log::new(log_path.clone(), Secrets::new(std::iter::empty::<&[u8]>()));
        let outcome = command.run(&Control::default(), &mut log).unwrap();
        assert_eq!(outcome.exit, Exit::Status(0), "{}", fs::read_to_string(log_path).unwrap_or_default());
        Seen { root: self.root.clone(), trace: outcome.trace.unwrap() }
    }
}

fn path_of(entry: &Entry) -> PathBuf {
    OsStr::from_bytes(&entry.path).into()
}

struct Seen {
    root: PathBuf,
    trace: Trace,
}

impl Seen {
    fn find(&self, path: &str) -> Option<Entry> {
        self.trace.entries.iter().find(|entry| path_of(entry) == self.root.join(path))
    }

    /// Each line is a path, `+` or `-` for whether it existed, and its uses other than `examined`. A line with only a
    /// path says that it has no entry.
    #[track_caller]
    fn expect(&self, lines: &[&str]) {
        let found: Vec<_> = lines.iter().map(|line| self.describe(line.split(' ').next().unwrap())).collect();
        assert_eq!(found, lines);
        assert_eq!(self.trace.gaps, []);
    }

    fn describe(&self, path: &str) -> String {
        let Some(entry) = self.find(path) else { return path.into() };
        assert!(!entry.uses.is_empty());
        let mut line = format!("{path} {}", if entry.before.is_some() { '+' } else { '-' });
        for (name, _) in entry.uses.difference(Uses::EXAMINED).iter_names() {
            line += &format!(" {}", name.to_lowercase());
        }
        line
    }
}
