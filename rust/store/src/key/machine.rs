//! The parts of a key that come from the machine: the platform, variables, programs, libraries and code.

use std::borrow::Cow;
use std::env::consts::{ARCH, OS};
use std::io;

use edgewise_core::definition::Definition;
use edgewise_core::hash::Digest;
use edgewise_core::paths::{self, SHUNNED};
use edgewise_core::schema::Field;
use edgewise_core::shell::{self, Program, Uses};
use edgewise_core::variables;

use super::programs::Search;
use super::remote::Question;
use super::{Answer, Description, Scan, Subject, Topic};
use crate::budget::IoBudget;
use crate::outputs::Owners;
use crate::snapshot::probes;
use crate::spread::lane;
use crate::system::bytes;
use crate::walk::Found;

fn add_answer(topic: Topic, answer: &Answer, out: &mut Description) {
    for (name, value) in answer {
        out.add(topic, name.as_bytes(), value);
    }
}

impl Scan<'_> {
    /// What a node's command starts and names. `on_variable` is told whenever a variable of the host decides that.
    pub(crate) fn uses(&self, definition: Definition, on_variable: impl Fn()) -> Uses {
        self.follow_command(definition, shell::uses, on_variable)
    }

    fn follow_command(
        &self,
        definition: Definition,
        follow: fn(Definition, shell::Host) -> Uses,
        on_variable: impl Fn(),
    ) -> Uses {
        let variables = &self.host.variables;
        let variable = |name: &str| {
            let value = variables.get(name.as_bytes())?;
            if definition.is_cached() && !variables.is_seen_by(definition, name.as_bytes()) {
                return None;
            }
            on_variable();
            Some(String::from_utf8_lossy(value).into_owned())
        };
        follow(definition, shell::Host { root: &self.host.root.path.to_string_lossy(), variable: &variable })
    }

    /// Whether a node runs with `CI` set.
    pub(crate) fn is_ci(&self, subject: Subject) -> io::Result<bool> {
        match subject.remote {
            Some(remote) if remote.platform()?.is_some() => Ok(!remote.ask(Question::Ci, b"", None)?.is_empty()),
            _ => Ok(self.host.variables.is_ci()),
        }
    }

    pub(super) fn add_machine(&self, mut subject: Subject, out: &mut Description) -> io::Result<()> {
        match subject.remote.map(|remote| remote.platform()).transpose()?.flatten() {
            Some(platform) => add_answer(Topic::Platform, &platform, out),
            None => {
                subject.remote = None;
                out.add(Topic::Platform, OS.as_bytes(), ARCH.as_bytes());
                add_answer(Topic::Platform, self.host.variables.platform(), out);
            }
        }
        if let Some(toolchain) = &self.host.toolchain {
            out.add(Topic::Platform, b"toolchain", toolchain.as_bytes());
        }
        let entries: Vec<_> = subject.definition.texts(Field::ReadsEnv).collect();
        for entry in entries.iter().filter(|entry| !entry.starts_with('!')) {
            let mut digests = match subject.remote {
                Some(remote) => remote.ask(Question::Variable, entry.as_bytes(), None)?,
                None => self.host.variables.digests(entry),
            };
            digests.retain(|(name, _)| !variables::is_left_out(&entries, name.as_bytes()));
            add_answer(Topic::Variable, &digests, out);
        }
        let scripts = self.add_programs(subject, out)?;
        self.add_code(scripts, subject.budget, out)?;
        subject.definition.text(Field::Call).map_or(Ok(()), |call| self.add_function(&call, subject, out))
    }

    fn add_function(&self, call: &str, subject: Subject, out: &mut Description) -> io::Result<()> {
        let function = self.host.project.function(call, self.number)?;
        let has_toolchain = self.host.toolchain.is_some();
        if let Some(remote) = subject.remote.filter(|_| !has_toolchain) {
            add_answer(Topic::Library, &remote.ask(Question::Libraries, function.modules.as_bytes(), None)?, out);
        } else {
            // Distributions count under a toolchain too, since their environment may lie in the root.
            for (name, version) in function.versions.iter().filter(|(name, _)| !has_toolchain || name != "python") {
                out.add(Topic::Library, name.as_bytes(), version.as_bytes());
            }
        }
        let start = out.bytes.len();
        for (topic, name, digest) in &function.code {
            out.add(*topic, name.as_bytes(), digest);
        }
        out.fold(start);
        Ok(())
    }

    /// The files that a cached function's code lies in.
    pub(crate) fn sources(&self, definition: Definition, budget: &IoBudget) -> io::Result<Description> {
        let mut sources = Description::default();
        if let Some(call) = definition.text(Field::Call).filter(|_| definition.is_cached()) {
            sources.add(Topic::Module, b"", b"");
            self.add_code(self.host.project.sources(&call, self.number)?, budget, &mut sources)?;
        }
        Ok(sources)
    }

    fn add_code(&self, code: Vec<Vec<u8>>, budget: &IoBudget, out: &mut Description) -> io::Result<()> {
        let mut found = Vec::new();
        for path in code {
            let stat = self.shared_stat(&path).ok().flatten();
            let followed = || self.host.root.stat(&path, true).ok().flatten();
            if let Some(stat) = stat.filter(|stat| stat.kind.is_file()).or_else(|| stat.and(followed()))
                && stat.kind.is_file()
            {
                found.push(Found { path, stat });
            }
        }
        let start = out.bytes.len();
        self.add_files(Topic::Code, &found, budget, out)?;
        out.fold(start);
        Ok(())
    }

    /// Returns the paths of the project's own scripts that the node starts or hands to an interpreter.
    fn add_programs(&self, subject: Subject, out: &mut Description) -> io::Result<Vec<Vec<u8>>> {
        let definition = subject.definition;
        let Uses { mut programs, mut scripts, search, .. } = self.follow_command(definition, shell::starts, || ());
        let required = programs.len();
        for name in definition.texts(Field::Tools) {
            let folder = definition.text(Field::Cwd).unwrap_or_default();
            let path = name.contains('/').then(|| Some(paths::clean(&format!("./{folder}/{name}"))?.into_owned()));
            let path = path.flatten().filter(|_| !name.starts_with('/'));
            programs.push(Program { name: name.into(), folder: folder.into(), search: search.clone(), path });
        }
        let is_own_output = |path: &str| Owners::new(paths::own_patterns(definition)).owns(path.as_bytes());
        for (number, program) in programs.iter().enumerate() {
            if program.path.as_deref().is_some_and(is_own_output) {
                continue;
            }
            let name = self.portable_name(program);
            match self.identify_for(program, subject)? {
                Some(digest) => out.add(Topic::Program, &self.host.without_secrets(name.as_bytes()), &digest),
                None if number >= required => {
                    let name = self.host.shown(program.name.as_bytes());
                    return Err(io::Error::other(format!("its tool {name} is not on the PATH")));
                }
                None => {}
            }
        }
        scripts.extend(programs.into_iter().filter_map(|program| program.path));
        scripts.retain(|path| !is_own_output(path));
        scripts.sort_unstable();
        scripts.dedup();
        let mut own_scripts = Vec::new();
        for path in scripts {
            // What is installed is identified as a program is, and does not travel with the node.
            let is_installed =
                path.starts_with('/') || path.split('/').any(|name| SHUNNED.contains(&name)) || self.is_launcher(&path);
            if !is_installed {
                own_scripts.push(path.into_bytes());
            } else if subject.remote.is_none() || !path.starts_with('/') {
                let name = if path.starts_with('/') { path } else { format!("./{path}") };
                let script = Program { name, folder: String::new(), search: None, path: None };
                if let Some(digest) = self.identify_for(&script, subject)? {
                    out.add(
                        Topic::Library,
                        &self.host.without_secrets(self.portable_name(&script).as_bytes()),
                        &digest,
                    );
                }
            }
        }
        Ok(own_scripts)
    }

    /// Whether a path in the root is among the programs of a virtual environment, whatever that is called.
    fn is_launcher(&self, path: &str) -> bool {
        let environment = path.rsplit_once('/').and_then(|(folder, _)| folder.strip_suffix("/bin"));
        environment
            .is_some_and(|folder| matches!(self.shared_stat(format!("{folder}/pyvenv.cfg").as_bytes()), Ok(Some(_))))
    }

    /// A program's name without the root's or the home folder's path, which differ between machines.
    fn portable_name<'p>(&self, program: &'p Program) -> Cow<'p, str> {
        match &program.path {
            Some(path) if path.contains('/') => path.into(),
            Some(path) => format!("./{path}").into(),
            None => {
                let home = self.host.variables.get(b"HOME").and_then(|home| str::from_utf8(home).ok());
                match home.filter(|home| home.len() > 1).and_then(|home| program.name.strip_prefix(home)) {
                    Some(rest) if rest.starts_with('/') => format!("~{rest}").into(),
                    _ => program.name.as_str().into(),
                }
            }
        }
    }

    fn identify_for(&self, program: &Program, subject: Subject) -> io::Result<Option<Digest>> {
        let name = program.name.as_bytes();
        let own_search = program.search.as_ref().map(bytes);
        let search =
            Search { path: self.search_path(own_search), folder: program.folder.as_bytes(), budget: subject.budget };
        if let Some(remote) = subject.remote.filter(|_| self.host.toolchain.is_none()) {
            return self.identify_remotely(remote, name, own_search, search);
        }
        let known = &self.programs[lane()];
        if search.folder.is_empty() && own_search.is_none() {
            return probes::shared(|| known.get(name, || self.identify(name, search)));
        }
        probes::shared(|| known.get(&[name, search.path, search.folder].join(&0), || self.identify(name, search)))
    }
}
