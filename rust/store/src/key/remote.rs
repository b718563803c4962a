//! The parts of a key that another machine gives, because the node runs there.
//!
//! A machine answers as it would describe itself, so two that are alike share their results.

use std::env::consts::{ARCH, OS};
use std::io;
use std::path::{Path, PathBuf};

use edgewise_core::NodeId;
use edgewise_core::hash::Digest;

use super::Scan;
use super::programs::Search;
use crate::budget::IoBudget;
use crate::system::{bytes, os_path};

/// Parts of a key, each with its name.
pub type Answer = Vec<(String, Vec<u8>)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    Platform,
    /// The answer has a part if `CI` is set.
    Ci,
    /// For an entry of `reads_env`.
    Variable,
    Program,
    Interpreter,
    /// What a Python module imports from outside the root. Only Python can answer it.
    Libraries,
    /// The answer has a part if commands can be observed.
    Observes,
    /// The states of many reads outside the root. `Tree::states` answers it.
    Reads,
}

impl Question {
    pub const ALL: [Self; 8] = [
        Self::Platform,
        Self::Ci,
        Self::Variable,
        Self::Program,
        Self::Interpreter,
        Self::Libraries,
        Self::Observes,
        Self::Reads,
    ];

    pub fn name(self) -> &'static str {
        ["platform", "ci", "variable", "program", "interpreter", "libraries", "observes", "reads"][self as usize]
    }
}

/// The machines that nodes may run on.
pub trait RemoteHosts: Send + Sync {
    /// `search` is the node's own `PATH`. The platform is asked first, and has no answer if the node runs here.
    fn ask(&self, node: NodeId, question: Question, name: &[u8], search: Option<&[u8]>) -> io::Result<Option<Answer>>;
}

/// The machine of one node.
#[derive(Clone, Copy)]
pub(crate) struct RemoteHost<'a> {
    pub hosts: &'a dyn RemoteHosts,
    pub node: NodeId,
}

impl RemoteHost<'_> {
    pub fn platform(self) -> io::Result<Option<Answer>> {
        self.hosts.ask(self.node, Question::Platform, b"", None)
    }

    pub fn ask(self, question: Question, name: &[u8], search: Option<&[u8]>) -> io::Result<Answer> {
        Ok(self.hosts.ask(self.node, question, name, search)?.unwrap_or_default())
    }

    pub fn can_observe(self) -> bool {
        self.ask(Question::Observes, b"", None).is_ok_and(|answer| !answer.is_empty())
    }

    /// Empty if there is no such program.
    fn identity(self, question: Question, name: &[u8], search: Option<&[u8]>) -> io::Result<Vec<u8>> {
        Ok(self.ask(question, name, search)?.into_iter().flat_map(|part| part.1).collect())
    }
}

fn join_folders(folders: &[PathBuf]) -> Vec<u8> {
    folders.iter().map(bytes).collect::<Vec<_>>().join(&b':')
}

impl Scan<'_> {
    /// This machine's answer.
    pub fn answer(&self, question: Question, name: &[u8], own_search: Option<&[u8]>) -> io::Result<Answer> {
        let variables = &self.host.variables;
        let budget = IoBudget::unlimited();
        let search = Search { path: self.search_path(own_search), folder: b"", budget: &budget };
        let value = match question {
            Question::Platform => return Ok([&[(OS.into(), ARCH.into())], &variables.platform()[..]].concat()),
            Question::Variable => return Ok(variables.digests(&String::from_utf8_lossy(name))),
            Question::Ci => variables.is_ci().then(Vec::new),
            Question::Program => self.identify(name, search)?.map(Vec::from),
            Question::Interpreter => Some(self.identify_interpreter(name, search)?),
            Question::Observes => edgewise_process::can_observe().is_ok().then(Vec::new),
            Question::Libraries | Question::Reads => return Err(io::Error::other("a host alone can't answer that")),
        };
        Ok(value.into_iter().map(|value| (String::new(), value)).collect())
    }

    /// Like [`Scan::identify`]. A program in the root is read here, since it travels with the node.
    pub(super) fn identify_remotely(
        &self,
        remote: RemoteHost,
        program: &[u8],
        own_search: Option<&[u8]>,
        search: Search,
    ) -> io::Result<Option<Digest>> {
        let is_in_root = |path: &Path| path.is_relative() || path.starts_with(&self.host.root.path);
        let folders = own_search.into_iter().flat_map(|path| std::env::split_paths(os_path(path)));
        let (in_root, on_worker): (Vec<_>, Vec<_>) = folders.partition(|folder| is_in_root(folder));
        let in_root = join_folders(&in_root);
        let on_worker = join_folders(&on_worker);
        let on_worker = own_search.map(|_| &on_worker[..]);
        let interpreter = |name: &[u8]| remote.identity(Question::Interpreter, name, on_worker);
        let identify_here = || self.identify_with(program, Search { path: &in_root, ..search }, interpreter);
        let is_path = program.contains(&b'/');
        if is_path && is_in_root(os_path(program)) {
            return identify_here();
        }
        let installed = Digest::try_from(remote.identity(Question::Program, program, on_worker)?).ok();
        let own = if is_path || in_root.is_empty() { None } else { identify_here()? };
        // Which of the two it starts depends on what its inputs bring along.
        Ok(match (own, installed) {
            (Some(own), Some(installed)) => Some(blake3::hash([own, installed].as_flattened()).into()),
            _ => own.or(installed),
        })
    }
}
