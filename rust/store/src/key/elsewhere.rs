//! The parts of a key that another machine gives, because the node runs there.
//!
//! A machine answers as it would describe itself, so two that are alike share their results.

use std::env::consts::{ARCH, OS};
use std::io;

use edgewise_core::NodeId;
use edgewise_core::hash::Digest;

use super::Scan;
use crate::digests::Patience;
use crate::system::{bytes, os_path};

/// Each with its name.
pub type Answer = Vec<(String, Vec<u8>)>;

/// Puts a question to the machine that runs a node: `platform`, or a `variable`, `program`, `interpreter` or
/// a module's `libraries` by name, with the node's own `PATH`. Gives nothing if the node runs here.
pub type Ask = Box<dyn Fn(NodeId, &str, &[u8], Option<&[u8]>) -> io::Result<Option<Answer>> + Send + Sync>;

/// The machine of one node.
#[derive(Clone, Copy)]
pub struct Elsewhere<'a> {
    pub ask: &'a Ask,
    pub node: NodeId,
}

impl Elsewhere<'_> {
    pub(super) fn parts(self, kind: &str, name: &[u8], search: Option<&[u8]>) -> io::Result<Option<Answer>> {
        (self.ask)(self.node, kind, name, search)
    }

    /// Empty if there is no such thing.
    pub(super) fn value(self, kind: &str, name: &[u8], search: Option<&[u8]>) -> io::Result<Vec<u8>> {
        Ok(self.parts(kind, name, search)?.into_iter().flatten().flat_map(|part| part.1).collect())
    }
}

impl Scan<'_> {
    /// This machine's answer to any question but `libraries`, which only Python knows.
    pub fn answer(&self, kind: &str, name: &[u8], search: Option<&[u8]>) -> io::Result<Answer> {
        let (search, patience) = (self.search(search), &Patience::endless());
        let value = match kind {
            "platform" => return Ok(vec![(OS.into(), ARCH.into())]),
            "variable" => self.variable(name).map(Vec::from),
            "program" => self.identify(name, search, b"", patience)?.map(Vec::from),
            "interpreter" => Some(self.interpreter_identity(name, search, b"", patience)?),
            _ => return Err(io::Error::other(format!("no machine knows its {kind}"))),
        };
        Ok(value.into_iter().map(|value| (String::new(), value)).collect())
    }

    /// Like [`Scan::identify`]. What lies in the root is read here, since it travels with the node.
    pub(super) fn identify_elsewhere(
        &self,
        there: Elsewhere,
        program: &[u8],
        own_search: Option<&[u8]>,
        folder: &[u8],
        patience: &Patience,
    ) -> io::Result<Option<Digest>> {
        let is_ours = |path: &std::path::Path| path.is_relative() || path.starts_with(&self.host.root.path);
        let places = own_search.into_iter().flat_map(|search| std::env::split_paths(os_path(search)));
        let (ours, theirs): (Vec<_>, Vec<_>) = places.partition(|place| is_ours(place));
        let [ours, theirs] = [ours, theirs].map(|places| places.iter().map(bytes).collect::<Vec<_>>().join(&b':'));
        let (theirs, is_path) = (own_search.map(|_| &theirs[..]), program.contains(&b'/'));
        let interpreter = |name: &[u8]| there.value("interpreter", name, theirs);
        if is_path && is_ours(os_path(program)) {
            return self.identify_with(program, b"", folder, patience, interpreter);
        }
        let installed = Digest::try_from(there.value("program", program, theirs)?).ok();
        let may_be_ours = !is_path && !ours.is_empty();
        let own = may_be_ours.then(|| self.identify_with(program, &ours, folder, patience, interpreter)).transpose()?;
        // Which of the two it starts depends on what its inputs bring along.
        Ok(match (own.flatten(), installed) {
            (Some(own), Some(installed)) => Some(blake3::hash([own, installed].as_flattened()).into()),
            (own, installed) => own.or(installed),
        })
    }
}
