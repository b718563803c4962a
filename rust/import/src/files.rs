//! The user's files, and the paths between them.

use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use edgewise_core::findings::{Code, Problem, quote};
use edgewise_core::imported::Outline;
use edgewise_core::limits;
use edgewise_core::source::{self, Format, Kind, Place, Tree, Value};

use crate::Step;
use crate::folders::folder_of;

/// A file's text. Places in it count from its own start until it is added to an outline.
#[derive(Clone, Debug)]
pub struct File {
    /// As findings show it.
    pub name: String,
    pub text: Arc<String>,
    damage: Option<Problem>,
}

impl File {
    pub fn new(name: String, text: Arc<String>) -> File {
        File { name, text, damage: None }
    }

    pub fn decode(name: String, bytes: Vec<u8>) -> File {
        let (text, damage) = source::decode(bytes);
        File { name, text: Arc::new(text), damage }
    }

    /// The text, unless the file could not be read as text.
    pub(crate) fn sound(&self) -> Step<&str> {
        self.damage.clone().map_or(Ok(&self.text), |problem| Err(Box::new(problem)))
    }

    /// Every format that is imported has a mapping at its top.
    pub(crate) fn parse(&self, format: Format) -> Step<Tree<'_>> {
        let tree = format.parse(self.sound()?).map_err(|mut problems| problems.swap_remove(0))?;
        expect_mapping(tree.root())?;
        Ok(tree)
    }

    /// JSON with spaces in place of comments and trailing commas, so that every place stays where it is.
    pub(crate) fn without_comments(&self) -> File {
        let mut bytes = self.text.as_bytes().to_vec();
        let mut comma = None;
        let mut at = 0;
        while at < bytes.len() {
            let comment_end = match &bytes[at..] {
                [b'/', b'/', rest @ ..] => Some(at + 2 + memchr::memchr(b'\n', rest).unwrap_or(rest.len())),
                [b'/', b'*', rest @ ..] => match memchr::memmem::find(rest, b"*/") {
                    Some(length) => Some(at + length + 4),
                    None => break,
                },
                _ => None,
            };
            if let Some(end) = comment_end {
                bytes[at..end].fill(b' ');
            }
            match (bytes[at], comma) {
                (b' ' | b'\t' | b'\r' | b'\n', _) => {}
                (b',', _) => comma = Some(at),
                (b'}' | b']', Some(trailing)) => {
                    bytes[trailing] = b' ';
                    comma = None;
                }
                (b'"', _) => {
                    at = closing_quote(&bytes, at);
                    comma = None;
                }
                _ => comma = None,
            }
            at += 1;
        }
        let text = String::from_utf8(bytes).expect("whole characters became spaces");
        File { name: self.name.clone(), text: Arc::new(text), damage: self.damage.clone() }
    }

    /// Returns what to add to the file's own places.
    pub fn add_to(&self, outline: &mut Outline) -> Place {
        outline.sources.add(&self.name, self.text.clone())
    }
}

/// Where the JSON string that opens at a position ends.
fn closing_quote(bytes: &[u8], opening: usize) -> usize {
    let mut at = opening + 1;
    while bytes.get(at).is_some_and(|&byte| byte != b'"') {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    at
}

pub(crate) fn expect_mapping(top: Value) -> Step {
    if matches!(top.kind(), Kind::Map | Kind::Null) {
        return Ok(());
    }
    let message = format!("the file holds {}, where a mapping belongs", top.describe());
    Err(invalid(message, top.place(), "check that this is the right file"))
}

pub(crate) fn invalid(message: impl Into<String>, place: Place, help: &str) -> Box<Problem> {
    Box::new(Problem::new(Code::InvalidValue, message).at(place).help(help))
}

/// A problem of one file, moved to where that file lies among the sources.
pub(crate) fn shifted(mut problem: Problem, base: Place) -> Problem {
    problem.place = Some(problem.place.unwrap_or(0).saturating_add(base));
    problem.related.iter_mut().for_each(|related| related.0 = related.0.saturating_add(base));
    problem
}

/// The value at the end of a path of keys.
pub(crate) fn at<'t>(value: Value<'t>, keys: &[&str]) -> Option<Value<'t>> {
    keys.iter().try_fold(value, |value, key| value.get(key))
}

/// The text of a key that holds a scalar.
pub(crate) fn text<'t>(value: Value<'t>, key: &str) -> Option<&'t str> {
    value.get(key).filter(|found| found.is_scalar() && found.kind() != Kind::Null).map(Value::text)
}

/// The items of a key's list. Nothing if it holds anything else.
pub(crate) fn items<'t>(value: Value<'t>, key: &str) -> impl Iterator<Item = Value<'t>> + use<'t> {
    value.get(key).into_iter().flat_map(Value::items)
}

/// The entries of a key's mapping. Nothing if it holds anything else.
pub(crate) fn entries<'t>(value: Value<'t>, key: &str) -> impl Iterator<Item = (Value<'t>, Value<'t>)> + use<'t> {
    value.get(key).into_iter().flat_map(Value::entries)
}

/// A list's items, or the value itself.
pub(crate) fn one_or_many(value: Value<'_>) -> impl Iterator<Item = Value<'_>> {
    value.items().chain((!matches!(value.kind(), Kind::List | Kind::Null)).then_some(value))
}

static ON_PATH: OnceLock<fn(&Path)> = OnceLock::new();

/// Has `tell` called with each file or folder of a [`Root`] or an axis that is about to be read, listed or looked for.
pub fn on_path(tell: fn(&Path)) {
    ON_PATH.get_or_init(|| tell);
}

pub(crate) fn noted(path: PathBuf) -> PathBuf {
    if let Some(tell) = ON_PATH.get() {
        tell(&path);
    }
    path
}

/// The folder of a graph. Paths inside it are text, with `/`, and the root itself is empty.
#[derive(Clone, Debug)]
pub struct Root {
    folder: PathBuf,
    absolute: String,
    /// The globs by which members were looked for.
    pub(crate) searched: Arc<Mutex<Vec<String>>>,
}

impl Root {
    pub fn new(folder: PathBuf) -> Root {
        let absolute = std::fs::canonicalize(&folder).unwrap_or_else(|_| folder.clone()).to_string_lossy().into();
        Root { folder, absolute, searched: Arc::default() }
    }

    /// Every read must take its path from here, or a run with nothing to do may miss a change to the file.
    pub(crate) fn path(&self, inside: &str) -> PathBuf {
        let is_here = self.folder == Path::new(".") && !inside.is_empty();
        noted(if is_here { inside.into() } else { self.folder.join(inside) })
    }

    /// Where `path` leads from `folder`. It starts with `..` if that is outside the root.
    pub(crate) fn join(&self, folder: &str, path: &str) -> String {
        if let Some(joined) = join_inside(folder, path) {
            return joined;
        }
        let home = || self.absolute.split('/').filter(|part| !part.is_empty());
        let mut parts: Vec<&str> = Vec::new();
        if !path.starts_with('/') {
            parts.extend(home());
        }
        for part in folder.split('/').filter(|_| !path.starts_with('/')).chain(path.split('/')) {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()),
                _ => parts.push(part),
            }
        }
        let shared = home().zip(&parts).take_while(|(own, other)| own == *other).count();
        home().skip(shared).map(|_| "..").chain(parts[shared..].iter().copied()).collect::<Vec<_>>().join("/")
    }

    /// Nothing if there is no such file. One that can't be read fails when it is parsed.
    pub fn load(&self, inside: &str) -> Option<File> {
        let path = self.path(inside);
        let broken = |problem| Some(File { name: shown(&path), text: Arc::default(), damage: Some(problem) });
        let bytes = match std::fs::metadata(&path) {
            Ok(about) if !about.is_file() => return None,
            Ok(about) if about.len() > limits::BYTES as u64 => return broken(source::too_large().at(0)),
            Ok(about) => read_sized(&path, about.len() as usize),
            Err(error) => Err(error),
        };
        match bytes {
            Ok(bytes) => Some(File::decode(shown(&path), bytes)),
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::NotFound
                        | ErrorKind::NotADirectory
                        | ErrorKind::InvalidInput
                        | ErrorKind::InvalidFilename
                ) =>
            {
                None
            }
            Err(error) => {
                let message = format!("{} can't be read: {error}", quote(&shown(&path)));
                broken(Problem::new(Code::Syntax, message).at(0).help("check the file and its permissions"))
            }
        }
    }

    /// The first lines of a file that may be large. Empty if there is no such file.
    pub(crate) fn head(&self, inside: &str) -> String {
        let path = self.path(inside);
        let mut bytes = Vec::new();
        if path.is_file() {
            _ = std::fs::File::open(path).and_then(|file| file.take(1024).read_to_end(&mut bytes));
        }
        source::decode(bytes).0
    }

    /// A folder and all those around it, nearest first, as paths from the root.
    pub(crate) fn ancestors<'r>(&'r self, folder: &str) -> impl Iterator<Item = String> + use<'r> {
        let up = |folder: &String| Some(self.join(folder, "..")).filter(|above| above != folder);
        std::iter::successors(Some(folder.to_owned()), up)
    }

    /// The folders around the root, nearest first.
    pub(crate) fn around(&self) -> impl Iterator<Item = PathBuf> {
        upward(&self.folder).skip(1)
    }
}

/// Unlike `fs::read`, it does not ask for the size again.
fn read_sized(path: &Path, likely_size: usize) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(likely_size + 1);
    std::fs::File::open(path)?.take(u64::MAX).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Nothing if the path is absolute, or leaves the root on its way.
fn join_inside(folder: &str, path: &str) -> Option<String> {
    if path.starts_with('/') {
        return None;
    }
    let mut joined = String::with_capacity(folder.len() + 1 + path.len());
    for part in folder.split(['/']).chain(path.split(['/'])) {
        match part {
            "" | "." => {}
            ".." if joined.is_empty() => return None,
            ".." => joined.truncate(folder_of(&joined).len()),
            _ if joined.is_empty() => joined.push_str(part),
            _ => joined.extend(["/", part]),
        }
    }
    Some(joined)
}

pub(crate) fn is_outside(path: &str) -> bool {
    path == ".." || path.starts_with("../")
}

pub(crate) fn shown(path: &Path) -> String {
    path.strip_prefix(".").unwrap_or(path).to_string_lossy().into()
}

pub(crate) fn parent(path: &Path) -> PathBuf {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new(".")).into()
}

/// A folder and those around it, written as the folder is, up to the top of its repository.
pub(crate) fn upward(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let depth = std::fs::canonicalize(folder).map_or(1, |whole| whole.components().count());
    let up = |folder: &PathBuf| match folder.file_name() {
        _ if folder.join(".git").exists() => None,
        Some(_) => Some(parent(folder)),
        None => Some(folder.strip_prefix(".").unwrap_or(folder).join("..")),
    };
    std::iter::successors(Some(folder.to_path_buf()), up).take(depth)
}
