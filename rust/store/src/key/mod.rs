//! All that a node's result depends on, as a list of parts.
//!
//! The key is the hash of that list, and an explanation is the difference between two of them. So
//! the two can't disagree.

mod elsewhere;
mod inputs;
mod memo;
mod overlay;
mod programs;
mod shell;
mod shims;

use std::borrow::Cow;
use std::env::consts::{ARCH, OS};
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use edgewise_core::definition::Definition;
use edgewise_core::hash::Digest;
use edgewise_core::schema::{Field, Fields};
use edgewise_core::table::Map;
use edgewise_core::{paths, template};
use edgewise_process::Secrets;

pub use self::elsewhere::{Answer, Ask, Elsewhere};
pub use self::memo::Memo;
pub(crate) use self::overlay::Overlay;
use crate::codec::{Reader, put, put_number};
use crate::digests::{Digests, Patience};
use crate::shown;
use crate::spread::{LANES, lane};
use crate::system::{Kind, Root, Stamp, Stat, bytes, os_path};
use crate::walk::{self, Found};

/// What a part is about. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    Id,
    /// A key of the node, with its canonical JSON.
    Definition,
    /// What followed `--`.
    Arguments,
    Platform,
    /// A host variable, with its digest. One that is unset has none.
    Variable,
    Program,
    /// A distribution or Python itself, with its version; or a module outside the root, with its digest.
    Library,
    /// A file in the root that is imported or started, with its kind and digest.
    Code,
    Input,
    /// An input that is a link, with its target.
    Link,
    /// A correctness parent, with its share.
    Parent,
    /// A node whose value is referred to, with that value's digest.
    Value,
}

impl Topic {
    const ALL: [Topic; 12] = {
        use Topic::*;
        [Id, Definition, Arguments, Platform, Variable, Program, Library, Code, Input, Link, Parent, Value]
    };

    pub fn name(self) -> &'static str {
        [
            "id",
            "definition",
            "arguments",
            "platform",
            "variable",
            "program",
            "library",
            "code",
            "input",
            "link",
            "parent",
            "value",
        ][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part<'a> {
    pub topic: Topic,
    pub name: &'a [u8],
    pub value: &'a [u8],
}

impl Part<'_> {
    /// For an input or a file of code.
    pub fn file(&self) -> Option<(Kind, Digest)> {
        let mut reader = Reader(self.value);
        matches!(self.topic, Topic::Input | Topic::Code).then_some(())?;
        Some((*Kind::ALL.get(usize::from(reader.byte()?))?, reader.array()?))
    }
}

pub fn parts(description: &[u8]) -> impl Iterator<Item = Part<'_>> + Clone {
    let mut reader = Reader(description);
    std::iter::from_fn(move || {
        Some(Part {
            topic: *Topic::ALL.get(usize::from(reader.byte()?))?,
            name: reader.bytes()?,
            value: reader.bytes()?,
        })
    })
}

/// It is keyed, so that no blob's digest is ever a key.
pub fn key(description: &[u8]) -> Digest {
    blake3::keyed_hash(b"edgewise cache key, format no. 1", description).into()
}

#[derive(Default)]
pub struct Description {
    pub bytes: Vec<u8>,
    /// If they are wanted, the stamp of each file: it shows an edit even if that was undone.
    pub stamps: Option<Vec<(Vec<u8>, Stamp)>>,
    /// With the stamps: the folders in which any file would be an input.
    pub folders: Vec<Folder>,
    /// With the stamps: the input globs that match nothing.
    pub unmatched: Vec<String>,
}

/// If its stamp changes and its number of entries does not, a file came and went.
pub struct Folder {
    pub path: Vec<u8>,
    pub stamp: Stamp,
    pub entries: usize,
}

impl Description {
    #[inline]
    pub fn add(&mut self, topic: Topic, name: &[u8], value: &[u8]) {
        self.bytes.push(topic as u8);
        put(name, &mut self.bytes);
        put(value, &mut self.bytes);
    }

    #[inline]
    fn add_file(&mut self, topic: Topic, path: &[u8], kind: Kind, digest: &Digest) {
        self.bytes.push(topic as u8);
        put(path, &mut self.bytes);
        put_number(1 + digest.len() as u64, &mut self.bytes);
        self.bytes.push(kind as u8);
        self.bytes.extend(digest);
    }

    fn witness(&mut self, path: &[u8], stamp: Stamp) {
        self.stamps.iter_mut().for_each(|stamps| stamps.push((path.into(), stamp)));
    }
}

/// What a Python module imports.
#[derive(Clone, Debug, Default)]
pub struct Imports {
    /// Paths in the root, sorted.
    pub files: Vec<Vec<u8>>,
    /// The name and path of each module that lies outside the root and belongs to no distribution.
    pub modules: Vec<(String, Vec<u8>)>,
    /// Of Python and of distributions, by name.
    pub versions: Vec<(String, String)>,
}

pub type FindImports = Box<dyn Fn(&str) -> io::Result<Imports> + Send + Sync>;

/// The machine and the folder in which nodes run.
pub struct Host {
    pub root: Root,
    pub digests: Digests,
    pub variables: Map<Vec<u8>, Vec<u8>>,
    /// The store's path from the root, which no wildcard enters.
    pub store: Vec<u8>,
    pub find_imports: FindImports,
    pub secrets: Secrets,
    /// Programs that are known to be no scripts, with their identities.
    pub binaries: Mutex<Vec<(Stamp, Digest)>>,
    /// What each program that may be a version manager's shim stands for.
    pub shims: Memo<Option<PathBuf>>,
}

impl Host {
    /// A text as it may be stored. If that hides something, a digest keeps it apart from others.
    #[inline]
    pub fn without_secrets<'t>(&self, text: &'t [u8]) -> Cow<'t, [u8]> {
        match (!self.secrets.is_empty()).then(|| self.secrets.mask(text)) {
            Some(masked) if masked != text => [&masked, blake3::hash(text).to_hex().as_bytes()].concat().into(),
            _ => text.into(),
        }
    }
}

/// What a node's place in the graph means for its inputs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Setting {
    pub has_parents: bool,
    /// A literal input need not exist.
    pub may_lack: bool,
}

/// One look at the host. What it has seen it does not look at again, so it must not outlive a change.
pub struct Scan<'h> {
    pub host: &'h Host,
    pub(crate) overlay: Option<Overlay>,
    stats: Memo<Option<Stat>>,
    /// Those from before the last [`Scan::age`].
    older_stats: Memo<Option<Stat>>,
    walks: Memo<Arc<Vec<Found>>>,
    /// By lane: most nodes ask for the same few.
    programs: [Memo<Option<Digest>, 1>; LANES],
    imports: Memo<Arc<Imports>>,
}

/// The `PATH` that a node's `env` gives it.
fn own_search(definition: Definition, root: &Root) -> Option<Vec<u8>> {
    definition.json(Field::Env).filter(|env| env.contains("\"PATH\""))?;
    Some(with_root(definition.tree(Field::Env)?.root().get("PATH")?.text(), root))
}

/// A template's text, with the root filled in and other references left out.
fn with_root(text: &str, root: &Root) -> Vec<u8> {
    let mut filled = Vec::new();
    for piece in template::pieces(text).flatten() {
        match piece {
            template::Piece::Literal(text) => filled.extend(text.as_bytes()),
            template::Piece::Reference(to) if to.subject == template::Subject::Root => filled.extend(bytes(&root.path)),
            template::Piece::Reference(_) => {}
        }
    }
    filled
}

impl<'h> Scan<'h> {
    pub fn new(host: &'h Host) -> Self {
        Self {
            host,
            overlay: None,
            stats: Memo::default(),
            older_stats: Memo::default(),
            walks: Memo::default(),
            programs: Default::default(),
            imports: Memo::default(),
        }
    }

    /// Without following a link. Keeping an answer pays only if others are likely to ask for it too.
    #[inline]
    fn stat(&self, path: &[u8], is_shared: bool) -> io::Result<Option<Stat>> {
        let look = || self.host.root.stat(path, false);
        if is_shared { self.older_stats.peek(path).map_or_else(|| self.stats.get(path, look), Ok) } else { look() }
    }

    /// Forgets the files of the batch before the last. Children mostly follow at once, and a small table is a fast one.
    pub(crate) fn age(&mut self) {
        std::mem::swap(&mut self.stats, &mut self.older_stats);
        self.stats.clear();
    }

    /// Spares a node's children from looking at its outputs again.
    pub(crate) fn remember(&self, outputs: &[Found]) {
        outputs.iter().take(64).for_each(|file| self.stats.put(&file.path, Some(file.stat)));
    }

    /// Adds all that does not come from other nodes.
    pub fn describe(
        &self,
        definition: Definition,
        there: Option<Elsewhere>,
        setting: Setting,
        patience: &Patience,
        out: &mut Description,
    ) -> io::Result<()> {
        for (field, json) in definition.fields().filter(|field| Fields::RESULT.has(field.0)) {
            out.add(Topic::Definition, field.name().as_bytes(), &self.host.without_secrets(json));
        }
        if !definition.is_barrier() {
            self.add_host(definition, there, patience, out)?;
        }
        self.add_inputs(definition, setting, patience, out)
    }

    fn variable(&self, name: &[u8]) -> Option<Digest> {
        self.host.variables.get(name).map(|value| blake3::hash(value).into())
    }

    /// The `PATH` of a node, which may have its own.
    fn search<'a>(&'a self, own: Option<&'a [u8]>) -> &'a [u8] {
        own.or_else(|| Some(self.host.variables.get(&b"PATH"[..])?)).unwrap_or(b"/usr/bin:/bin")
    }

    /// Adds the platform, variables, programs and imports.
    fn add_host(
        &self,
        definition: Definition,
        there: Option<Elsewhere>,
        patience: &Patience,
        out: &mut Description,
    ) -> io::Result<()> {
        let platform = there.map(|there| there.parts("platform", b"", None)).transpose()?.flatten();
        let there = there.filter(|_| platform.is_some());
        match platform {
            Some(parts) => parts.iter().for_each(|(name, value)| out.add(Topic::Platform, name.as_bytes(), value)),
            None => out.add(Topic::Platform, OS.as_bytes(), ARCH.as_bytes()),
        }
        for name in definition.texts(Field::ReadsEnv) {
            let digest = match there {
                Some(there) => Digest::try_from(there.value("variable", name.as_bytes(), None)?).ok(),
                None => self.variable(name.as_bytes()),
            };
            out.add(Topic::Variable, name.as_bytes(), digest.as_ref().map_or(&[], |digest| digest));
        }
        let mut code = self.add_programs(definition, there, patience, out)?;
        if let Some(call) = definition.text(Field::Call).filter(|call| !call.contains('<')) {
            let module = call.split(':').next().unwrap_or("");
            let imports = self.imports.get(module.as_bytes(), || (self.host.find_imports)(module).map(Arc::new))?;
            let theirs = there.map(|there| there.parts("libraries", module.as_bytes(), None)).transpose()?.flatten();
            theirs.iter().flatten().for_each(|(name, value)| out.add(Topic::Library, name.as_bytes(), value));
            for (name, version) in imports.versions.iter().filter(|_| there.is_none()) {
                out.add(Topic::Library, name.as_bytes(), version.as_bytes());
            }
            for (name, path) in imports.modules.iter().filter(|_| there.is_none()) {
                if let Some(stat) = self.host.root.stat(path, true)? {
                    out.add(
                        Topic::Library,
                        name.as_bytes(),
                        &self.host.digests.of(&self.host.root, path, &stat.stamp, patience)?,
                    );
                    out.witness(path, stat.stamp);
                }
            }
            code.extend(imports.files.iter().cloned());
        }
        let stat = |path: Vec<u8>| Some(Found { stat: self.host.root.stat(&path, true).ok()??, path });
        self.add_files(Topic::Code, &code.into_iter().filter_map(stat).collect::<Vec<_>>(), patience, out)
    }

    /// Returns the paths of those programs that are scripts of the project.
    fn add_programs(
        &self,
        definition: Definition,
        there: Option<Elsewhere>,
        patience: &Patience,
        out: &mut Description,
    ) -> io::Result<Vec<Vec<u8>>> {
        let root = &self.host.root;
        let (own_search, cwd) = (own_search(definition, root), definition.text(Field::Cwd).unwrap_or_default());
        let search = self.search(own_search.as_deref());
        let (run, tools) = (definition.text(Field::Run), definition.texts(Field::Tools).collect::<Vec<_>>());
        let mut names = match &run {
            Some(script) if definition.json(Field::Run).is_some_and(|json| json.starts_with('"')) => {
                let mut names = shell::programs(script);
                names.push("/bin/sh");
                names
            }
            Some(first) => vec![first.as_ref()],
            None => Vec::new(),
        };
        names.extend(tools.iter().map(Cow::as_ref));
        let wraps = run.as_ref().is_some_and(|first| shell::is_wrapper(first));
        let wrapped = wraps.then(|| definition.texts(Field::Run).find(|word| !shell::is_prefix(word))).flatten();
        names.extend(wrapped.as_deref());
        // In `[bash, -c, SCRIPT]`, the script starts programs too.
        let is_shell =
            run.as_ref().is_some_and(|first| matches!(walk::name(first.as_bytes()), b"sh" | b"bash" | b"zsh"));
        let script =
            is_shell.then(|| definition.texts(Field::Run).skip(1).find(|word| !word.starts_with('-'))).flatten();
        names.extend(script.iter().flat_map(|script| shell::programs(script)));
        names.sort_unstable();
        names.dedup();
        let mut scripts = Vec::new();
        for name in names {
            let filled = template::is_template(name).then(|| with_root(name, root));
            let program = filled.as_deref().unwrap_or(name.as_bytes());
            if program.contains(&b'/')
                && let Some(path) = self.inside(program, &cwd)
            {
                if walk::own_patterns(definition).iter().any(|output| output.owns(path.as_bytes())) {
                    continue;
                }
                if !path.split('/').any(|part| paths::SHUNNED.contains(&part))
                    && self.stat(path.as_bytes(), true)?.is_some_and(|stat| stat.kind.is_file())
                {
                    scripts.push(path.into_bytes());
                }
            }
            let identify = || self.identify(program, search, cwd.as_bytes(), patience);
            let digest = match there {
                Some(there) => {
                    self.identify_elsewhere(there, program, own_search.as_deref(), cwd.as_bytes(), patience)?
                }
                None if cwd.is_empty() && own_search.is_none() => self.programs[lane()].get(program, identify)?,
                None => self.programs[lane()].get(&[program, search, cwd.as_bytes()].join(&0), identify)?,
            };
            match digest {
                Some(digest) => out.add(Topic::Program, name.as_bytes(), &digest),
                None if tools.iter().any(|tool| tool == name) => {
                    return Err(io::Error::other(format!("its tool {} is not on the PATH", shown(name.as_bytes()))));
                }
                None => {}
            }
        }
        Ok(scripts)
    }

    /// A program's path from the root, if it lies inside.
    fn inside(&self, program: &[u8], cwd: &str) -> Option<String> {
        let path = match program.starts_with(b"/") {
            true => {
                Cow::from(os_path(program.strip_prefix(bytes(&self.host.root.path))?.strip_prefix(b"/")?).to_str()?)
            }
            false => format!("./{cwd}/{}", str::from_utf8(program).ok()?).into(),
        };
        paths::clean(&path).map(Cow::into_owned)
    }
}
