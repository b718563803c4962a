//! The parts that a description is made of.

use edgewise_core::hash::Digest;

use crate::codec::{Reader, put, put_number};
use crate::system::Kind;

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
    /// A correctness parent, with the digest of its result.
    Parent,
    /// A node whose value is referred to, with that value's digest.
    Value,
    /// A correctness parent, with one digest of the results of all its own ancestors.
    Ancestors,
    /// Many parts that are stored apart, with the digests of their chunks.
    List,
    /// A path that the attempt used, with how it did and what was there.
    Read,
    /// A folder of the workspace, with one digest of its files and of those that it uses.
    Member,
    /// These four are what a Python function uses of the project, each with its digest.
    Function,
    Class,
    Global,
    /// What a module does when it is imported.
    Module,
}

const TOPICS: [(Topic, &str); 20] = [
    (Topic::Id, "id"),
    (Topic::Definition, "definition"),
    (Topic::Arguments, "arguments"),
    (Topic::Platform, "platform"),
    (Topic::Variable, "variable"),
    (Topic::Program, "program"),
    (Topic::Library, "library"),
    (Topic::Code, "code"),
    (Topic::Input, "input"),
    (Topic::Link, "link"),
    (Topic::Parent, "parent"),
    (Topic::Value, "value"),
    (Topic::Ancestors, "ancestors"),
    (Topic::List, "list"),
    (Topic::Read, "read"),
    (Topic::Member, "member"),
    (Topic::Function, "function"),
    (Topic::Class, "class"),
    (Topic::Global, "global"),
    (Topic::Module, "module"),
];

impl Topic {
    pub fn named(name: &str) -> Option<Self> {
        TOPICS.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    pub fn is_code(self) -> bool {
        matches!(self, Self::Code | Self::Function | Self::Class | Self::Global | Self::Module)
    }

    pub fn name(self) -> &'static str {
        TOPICS[self as usize].1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part<'a> {
    pub topic: Topic,
    pub name: &'a [u8],
    pub value: &'a [u8],
}

impl<'a> Part<'a> {
    #[inline]
    pub(crate) fn read(reader: &mut Reader<'a>) -> Option<Self> {
        let topic = TOPICS.get(usize::from(reader.byte()?))?.0;
        Some(Self { topic, name: reader.bytes()?, value: reader.bytes()? })
    }

    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        out.push(self.topic as u8);
        put(self.name, out);
        put(self.value, out);
    }

    /// The kind and digest of an input or a file of code.
    pub fn file(&self) -> Option<(Kind, Digest)> {
        if !matches!(self.topic, Topic::Input | Topic::Code) {
            return None;
        }
        let mut reader = Reader(self.value);
        Some((*Kind::ALL.get(usize::from(reader.byte()?))?, reader.array()?))
    }
}

/// Appends a part that [`Part::file`] reads.
#[inline]
pub(super) fn write_file(topic: Topic, path: &[u8], kind: Kind, digest: &Digest, out: &mut Vec<u8>) {
    out.push(topic as u8);
    put(path, out);
    put_number(1 + digest.len() as u64, out);
    out.push(kind as u8);
    out.extend(digest);
}

pub fn parts(bytes: &[u8]) -> impl Iterator<Item = Part<'_>> + Clone {
    let mut reader = Reader(bytes);
    std::iter::from_fn(move || Part::read(&mut reader))
}
