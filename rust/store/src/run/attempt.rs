//! What is done before and after an attempt, and once the scheduler has judged it.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

use edgewise_core::NodeId;
use edgewise_core::findings::quote;
use edgewise_core::hash::{Digest, hex_text};
use edgewise_core::schema::Field;

use super::{Gap, Session, Share, UNCACHED, has_key, is_described};
use crate::blobs::Role;
use crate::changes::{self, params_in};
use crate::codec::put;
use crate::digests::{Digests, Patience};
use crate::key::{self, Description, Scan};
use crate::ledger::Entry;
use crate::outputs::{Owned, Tree};
use crate::receipt::{Files, Receipt};
use crate::system::{self, Kind, about, bytes};
use crate::walk::Pattern;
use crate::{bytecode, locked, shown};

/// An attempt that the scheduler has not judged yet.
pub(super) struct Work {
    description: Description,
    gap: Option<Gap>,
    began: Instant,
    /// Once it has ended well.
    receipt: Option<Vec<u8>>,
}

/// What an attempt that ended well leaves, beside its files.
#[derive(Debug, Default)]
pub struct Ending {
    /// As JSON.
    pub value: Option<Vec<u8>>,
    /// It has a value that can't be stored.
    pub has_opaque_value: bool,
    /// Why the result must not be reused. It completes "its last attempt ...".
    pub flaw: Option<String>,
    pub log: Option<PathBuf>,
}

/// A parent's outputs and value, as its children's keys see them.
fn share_of(outputs: Files, value: Option<&[u8]>) -> Digest {
    let mut content = Vec::new();
    put(value.unwrap_or_default(), &mut content);
    for file in outputs {
        put(file.path, &mut content);
        content.push(file.kind as u8);
        content.extend(file.digest);
    }
    blake3::hash(&content).into()
}

impl Session {
    fn witnessed(&self, node: NodeId) -> io::Result<(Description, Option<Gap>)> {
        let mut description = Description { stamps: Some(Vec::new()), ..Description::default() };
        let gap = self.describe(&Scan::new(&self.host), node, &Patience::endless(), &mut description)?;
        Ok((description, gap))
    }

    /// Notes what the node is given, and clears what it owns. Says whether [`Session::end`] wants to hear of it.
    /// An error is the reason why the attempt fails.
    pub fn begin(&self, node: NodeId) -> io::Result<bool> {
        let definition = self.nodes().definition(node);
        let (description, gap) = if is_described(definition) { self.witnessed(node)? } else { Default::default() };
        if definition.is_cached() {
            let owned = Owned::find(&self.host.root, definition)?;
            owned[0].refuse_environment()?;
            if owned.iter().any(|owned| !owned.found.is_empty()) {
                self.keep(node, 0, &Patience::endless(), |keeper| keeper.clear(&owned))?;
            }
            for folder in owned.iter().flat_map(|owned| &owned.patterns).filter_map(Pattern::home) {
                if self.host.root.stat(folder, true)?.is_none() {
                    fs::create_dir_all(self.host.root.join(folder)).map_err(|error| about(folder, error))?;
                }
            }
            // A glob may be there for files that are yet to come, so this is said once.
            for glob in description.unmatched.iter().filter(|_| self.latest(node).is_none()) {
                self.tell(node, format!("its input {} matches no file", quote(glob)));
            }
            bytecode::drop_outdated(&self.host.root, description.stamps.as_deref().unwrap_or_default());
            self.mark_secrets(
                key::parts(&description.bytes)
                    .filter_map(|part| part.file().map(|(kind, digest)| (part.name, kind, digest))),
            );
        } else if has_key(definition) {
            self.note_reasons(node, &self.changes_since_last(node, &description.bytes));
        }
        // Outputs show for themselves what a killed attempt did. Without them, the ledger has to say so first.
        let last = self.latest(node);
        if let Some(last) =
            last.as_deref().and_then(Receipt::read).filter(|last| last.flaw.is_empty() && last.is_empty())
        {
            self.enter(node, Receipt { flaw: "did not finish", ..last }.to_bytes());
            let _ = self.store.flush();
            self.ledger.flush().map_err(|error| about(b".edgewise/ledger", error))?;
        }
        let is_followed = is_described(definition) || definition.has(Field::Outputs) || self.is_upstream[node as usize];
        if is_followed {
            self.slot(node).more().work = Some(Work { description, gap, began: Instant::now(), receipt: None });
        }
        Ok(is_followed)
    }

    /// The description of an attempt under way.
    pub fn description(&self, node: NodeId) -> Option<Vec<u8>> {
        Some(self.slot(node).more.as_ref()?.work.as_ref()?.description.bytes.clone())
    }

    /// Stores the files of an attempt that ended well. An error is the reason why it fails after all.
    pub fn end(&self, node: NodeId, ending: Ending) -> io::Result<()> {
        let Some(mut work) = self.slot(node).more().work.take() else { return Ok(()) };
        let gathered = self.gather(node, &work, &ending).map(|receipt| work.receipt = Some(receipt));
        let mut slot = self.slot(node);
        let more = slot.more();
        (more.work, more.value, more.has_opaque_value) = (Some(work), ending.value, ending.has_opaque_value);
        gathered
    }

    /// What changed under the attempt, if anything did.
    fn disturbance(&self, node: NodeId, before: &Description) -> Option<String> {
        let after = match self.witnessed(node) {
            Ok((after, _)) => after,
            Err(error) => return Some(error.to_string()),
        };
        if after.bytes != before.bytes {
            let last = Receipt { description: &before.bytes, ..Receipt::default() };
            return Some(
                changes::between(&last, &after.bytes, &self.params).pop().map_or(String::new(), |change| change.text),
            );
        }
        let mut stamps = before.stamps.iter().flatten().zip(after.stamps.iter().flatten());
        if let Some((file, _)) = stamps.find(|(before, after)| before != after) {
            return Some(format!("the input {} was touched", shown(&file.0)));
        }
        let (folder, _) = before.folders.iter().zip(&after.folders).find(|(before, after)| {
            (&before.path, before.entries) == (&after.path, after.entries) && before.stamp != after.stamp
        })?;
        Some(format!("a file (exclude it with `!` if it is the node's own) came and went in {}", shown(&folder.path)))
    }

    fn gather(&self, node: NodeId, work: &Work, ending: &Ending) -> io::Result<Vec<u8>> {
        let (duration, definition) = (work.began.elapsed().as_micros() as u64, self.nodes().definition(node));
        let (patience, is_cached) = (Patience::endless(), definition.is_cached());
        let (tree, [mut outputs, reports]) = (self.tree(&patience), Owned::find(&self.host.root, definition)?);
        if let Some(pattern) = outputs.unwritten() {
            return Err(io::Error::other(format!("it did not write its output {}", shown(pattern.bytes()))));
        }
        let (mut flaw, mut has_copies, mut is_disturbed) = (ending.flaw.clone(), is_cached, false);
        if is_cached {
            outputs.refuse_environment()?;
            // An installer is expected to change the tools, and may well touch its lockfile.
            if let Some(change) = self.disturbance(node, &work.description) {
                (flaw, is_disturbed) = (Some(format!("was not stored, since {change} while it ran")), true);
            }
            for file in outputs.found.iter().chain(&reports.found) {
                let is_special = file.stat.kind == Kind::Other;
                if is_special || tree.has_secret(file, &self.host.secrets)? {
                    let trouble = if is_special { "is a special file" } else { "holds a secret" };
                    (flaw, has_copies) =
                        (Some(format!("was not stored, since {} {trouble}", shown(&file.path))), false);
                    break;
                }
            }
        } else {
            outputs.drop_bytecode();
        }
        let lists = |store| io::Result::Ok((tree.gather(&outputs.found, store)?, tree.gather(&reports.found, store)?));
        let mut stored = |error| _ = flaw.get_or_insert(format!("could not be stored: {error}"));
        let (output_list, report_list) = lists(has_copies.then_some(&self.store)).or_else(|error| {
            stored(error);
            has_copies = false;
            lists(None)
        })?;
        if !has_copies {
            let files = Files(&output_list).chain(Files(&report_list));
            self.mark_secrets(files.map(|file| (file.path, file.kind, file.digest)));
        }
        let value = ending.value.as_ref().and_then(|value| self.store.put(Role::Blob, value).map_err(&mut stored).ok());
        let log = ending
            .log
            .as_ref()
            .filter(|_| is_cached)
            .and_then(|log| self.store_log(bytes(log)).map_err(&mut stored).ok());
        if let Some(flaw) = flaw.as_ref().filter(|_| is_cached) {
            self.tell(node, format!("its result {flaw}"));
        }
        let share = match () {
            _ if ending.has_opaque_value => None,
            _ if !output_list.is_empty() || ending.value.is_some() => {
                Some(share_of(Files(&output_list), ending.value.as_deref()))
            }
            _ => (has_key(definition) && work.gap.is_none() && !is_disturbed && ending.flaw.is_none())
                .then(|| key::key(&work.description.bytes)),
        };
        let flaw = match work.gap {
            _ if !is_cached => UNCACHED.into(),
            Some(gap) if flaw.is_none() => format!("had no key, since {} had none", quote(self.nodes().id(gap.node))),
            _ => flaw.unwrap_or_default(),
        };
        let (outputs, reports, params) =
            (Files(&output_list), Files(&report_list), params_in(&work.description.bytes, &self.params));
        let blank = self.blank(node, work);
        Ok(Receipt { share, flaw: &flaw, has_copies, outputs, reports, value, log, params: &params, duration, ..blank }
            .to_bytes())
    }

    /// Notes which of these files hold a secret. When a bundle is written, the secret may be unset or another.
    fn mark_secrets<'f>(&self, files: impl Iterator<Item = (&'f [u8], Kind, Digest)>) {
        let (root, secrets) = (&self.host.root, &self.host.secrets);
        if secrets.is_empty() {
            return;
        }
        for (path, kind, digest) in files {
            if kind.is_file()
                && locked(&self.searched).insert(digest)
                && system::read(root, path).and_then(|file| secrets.occur_in(file)).unwrap_or(false)
            {
                let folder = self.state.join("private");
                let _ = fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(hex_text(&digest)), ""));
            }
        }
    }

    fn blank<'a>(&'a self, node: NodeId, work: &'a Work) -> Receipt<'a> {
        Receipt {
            id: self.nodes().ids.get(node),
            description: &work.description.bytes,
            declared_reports: self.nodes().definition(node).json(Field::Reports).unwrap_or(""),
            run: self.run.as_deref().unwrap_or(""),
            ..Receipt::default()
        }
    }

    fn store_log(&self, path: &[u8]) -> io::Result<Digest> {
        let (root, digests) = (&self.host.root, Digests::default());
        let stamp = root.stat(path, true)?.ok_or(io::ErrorKind::NotFound)?.stamp;
        self.store.put_from(Role::Blob, stamp.size, |out: &mut dyn Write| digests.read(root, path, &stamp, out))
    }

    /// Makes a receipt the node's latest, in the ledger and in the record.
    fn enter(&self, node: NodeId, receipt: Vec<u8>) -> Digest {
        let (digest, generation) = match self.store.put(Role::Receipt, &receipt) {
            Ok(digest) => (digest, self.store.generation()),
            Err(_) => (blake3::hash(&receipt).into(), 0),
        };
        self.ledger.add(Entry { receipt: &receipt, digest, generation });
        self.slot(node).more().latest = Some(receipt);
        digest
    }

    fn take_work(&self, node: NodeId) -> Option<Work> {
        self.slot(node).more.as_mut()?.work.take()
    }

    /// The attempt counts as a success.
    pub(super) fn commit(&self, node: NodeId) {
        let Some(bytes) = self.take_work(node).and_then(|work| work.receipt) else { return };
        let (Some(receipt), definition) = (Receipt::read(&bytes), self.nodes().definition(node)) else { return };
        self.slot(node).share = receipt.share.map_or(Share::None, Share::Known);
        if receipt.description.is_empty() && receipt.outputs.0.is_empty() {
            return;
        }
        let is_pure = !receipt.is_empty() || definition.json(Field::Cache) == Some("true");
        let key = (is_pure && receipt.flaw.is_empty()).then(|| key::key(receipt.description));
        let digest = self.enter(node, bytes);
        key.into_iter().for_each(|key| self.store.put_key(key, &digest));
        self.slot(node).receipt = Some(digest);
    }

    /// The attempt does not count. `flaw` completes "its last attempt ...".
    pub(super) fn discard(&self, node: NodeId, attempt: u32, flaw: &str) {
        let definition = self.nodes().definition(node);
        let Some(work) = self.take_work(node).filter(|_| is_described(definition)) else { return };
        let (patience, mut reports) = (Patience::endless(), Vec::new());
        if definition.is_cached() {
            self.epoch.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            let withdrawn = Owned::find(&self.host.root, definition).and_then(|owned| {
                self.keep(node, attempt, &patience, |keeper| keeper.withdraw(&owned[0]))?;
                // After an interrupt, the session's own digests refuse to read.
                let tree = Tree { digests: &Digests::default(), ..self.tree(&patience) };
                tree.gather(&owned[1].found, None).map(|list| reports = list)
            });
            withdrawn.unwrap_or_else(|error| {
                self.tell(node, format!("what it wrote can't be moved into the record: {error}"))
            });
            self.mark_secrets(Files(&reports).map(|file| (file.path, file.kind, file.digest)));
        }
        let params = params_in(&work.description.bytes, &self.params);
        let digest = self.enter(
            node,
            Receipt { flaw, reports: Files(&reports), params: &params, ..self.blank(node, &work) }.to_bytes(),
        );
        self.slot(node).receipt = Some(digest);
    }
}
