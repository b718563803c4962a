//! Whether a stored result can stand in for an attempt.

use std::fs;
use std::io::{self, ErrorKind};
use std::sync::atomic::Ordering::Relaxed;

use edgewise_core::NodeId;
use edgewise_core::findings::quote;
use edgewise_core::hash::Digest;
use edgewise_core::schema::Field;
use edgewise_core::table::prefetch;

use super::{Gap, Session, Share};
use crate::blobs::Role;
use crate::changes::{self, Change};
use crate::digests::Patience;
use crate::key::{self, Description, Scan};
use crate::ledger::Entry;
use crate::outputs::Owned;
use crate::receipt::Receipt;
use crate::shown;
use crate::spread::spread;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// With a branch's choice.
    Hit(Option<String>),
    Miss,
    /// It takes much reading or writing. Ask again, where nothing waits for the answer.
    Slow,
}

pub(super) enum Finding {
    Hit,
    Miss(Vec<Change>),
    /// In a forecast: a parent runs first, and nothing else has changed.
    Undecided(Vec<Change>),
}

fn miss(kind: &'static str, text: impl Into<String>) -> io::Result<Finding> {
    Ok(Finding::Miss(vec![Change::other(kind, text)]))
}

impl Session {
    /// Answers a batch, on all cores, and restores the outputs of the hits.
    pub fn look_up(&self, scan: &Scan, nodes: &[NodeId], may_be_slow: bool) -> Vec<Answer> {
        spread(&Vec::from_iter(0..nodes.len()), if may_be_slow { 1 } else { 32 }, |&step| {
            let node = nodes[step];
            self.prefetch_ahead(nodes, step);
            let changes =
                match self.examine(scan, node, &if may_be_slow { Patience::endless() } else { Patience::brief() }) {
                    Ok(Finding::Hit) => return Answer::Hit(self.choice(node)),
                    Ok(Finding::Miss(changes) | Finding::Undecided(changes)) => changes,
                    Err(error) if error.kind() == ErrorKind::WouldBlock && !may_be_slow => return Answer::Slow,
                    // The attempt meets the same trouble, and fails with it.
                    Err(error) => vec![Change::other("error", error.to_string())],
                };
            self.note_reasons(node, &changes);
            Answer::Miss
        })
    }

    /// In a deep graph the nodes of one batch lie far apart in every table.
    fn prefetch_ahead(&self, batch: &[NodeId], step: usize) {
        let nodes = self.nodes();
        if let Some(&[soon, _, far]) = batch.get(step + 1..step + 4) {
            self.ledger.prefetch(soon, far);
            nodes.prefetch(soon, far);
            prefetch(&self.slots, soon as usize);
        }
    }

    pub(super) fn choice(&self, node: NodeId) -> Option<String> {
        (self.nodes().any_has(Field::Choices) && self.nodes().definition(node).has(Field::Choices)).then_some(())?;
        let json = self.value(node)?;
        Some(serde_json::from_slice(&json).unwrap_or_else(|_| String::from_utf8_lossy(&json).into()))
    }

    pub(super) fn examine(&self, scan: &Scan, node: NodeId, patience: &Patience) -> io::Result<Finding> {
        if self.is_forced.get(node as usize) == Some(&true) {
            return miss("forced", "it was forced");
        }
        let (definition, mut description) = (self.nodes().definition(node), Description::default());
        let gap = self.describe(scan, node, patience, &mut description)?;
        let last = self.ledger.entry(node).and_then(|entry| Some((entry, Receipt::read(entry.receipt)?)));
        if let Some(gap) = gap {
            return Ok(self.without_key(gap, &description.bytes, last.map(|last| last.1)));
        }
        let reports = definition.json(Field::Reports).unwrap_or("");
        let fits = |receipt: &Receipt| {
            receipt.flaw.is_empty() && receipt.description == description.bytes && receipt.declared_reports == reports
        };
        let mut trouble = None;
        let mut adopt =
            |entry: Entry, receipt: &Receipt, is_new| match self.adopt(scan, node, entry, receipt, is_new, patience) {
                Err(error) if error.kind() != ErrorKind::WouldBlock => {
                    trouble = Some(error);
                    Ok(false)
                }
                adopted => adopted.map(|()| true),
            };
        if let Some((entry, receipt)) = last.as_ref().filter(|last| fits(&last.1))
            && adopt(*entry, receipt, false)?
        {
            return Ok(Finding::Hit);
        }
        let digest = self.store.receipt_for(&key::key(&description.bytes));
        let stored = digest
            .filter(|digest| last.is_none_or(|last| last.0.digest != *digest))
            .map(|digest| (digest, self.store.read(&digest)));
        if let Some((digest, Ok(bytes))) = &stored
            && let Some(receipt) = Receipt::read(bytes).filter(fits)
            && adopt(Entry { receipt: bytes, digest: *digest, generation: 0 }, &receipt, true)?
        {
            return Ok(Finding::Hit);
        }
        if let Some(error) = trouble {
            return miss("store", format!("its stored result can't be used: {error}"));
        }
        if let Some((_, Err(error))) = stored {
            return miss("store", format!("its stored result {error}"));
        }
        let Some((_, last)) = last else { return miss("new", "it has not run here before") };
        let mut changes = if last.description.is_empty() {
            Vec::new()
        } else {
            changes::between(&last, &description.bytes, &self.params)
        };
        if !last.flaw.is_empty() {
            changes.push(Change::other("attempt", format!("its last attempt {}", last.flaw)));
        } else if changes.is_empty() {
            changes.push(Change { kind: "definition", name: "reports".into(), text: "its `reports` changed".into() });
        }
        Ok(Finding::Miss(changes))
    }

    fn without_key(&self, gap: Gap, description: &[u8], last: Option<Receipt>) -> Finding {
        let id = self.nodes().id(gap.node);
        let about_parent = |text| Change { kind: "parent", name: id.into(), text };
        if !gap.is_pending {
            let text =
                format!("it needs {}, whose result can't be compared: it has no outputs, JSON value or key", quote(id));
            return Finding::Miss(vec![about_parent(text)]);
        }
        let Some(last) = last else { return Finding::Miss(vec![Change::other("new", "it has not run here before")]) };
        let mut changes = changes::between(&last, description, &self.params);
        let is_pending = |id: &str| self.nodes().find(id).is_some_and(|node| self.slot(node).share == Share::Pending);
        changes.retain(|change| !matches!(change.kind, "parent" | "value") || !is_pending(&change.name));
        changes.extend(
            (!last.flaw.is_empty()).then(|| Change::other("attempt", format!("its last attempt {}", last.flaw))),
        );
        // An input that differs now may be put right by the parent.
        let is_open = changes.iter().all(|change| matches!(change.kind, "input" | "link" | "code" | "more"));
        changes.push(about_parent(format!("it needs {}, whose result may change", quote(id))));
        if is_open { Finding::Undecided(changes) } else { Finding::Miss(changes) }
    }

    fn check_copies(&self, digest: &Digest, receipt: &Receipt) -> io::Result<()> {
        if !self.store.holds(digest) {
            return Err(io::Error::other("it is no longer in the cache"));
        }
        if let Some(file) = receipt.files().find(|file| file.has_content() && !self.store.holds(&file.digest)) {
            return Err(io::Error::other(format!("the stored copy of {} is missing or corrupt", shown(file.path))));
        }
        match receipt.log {
            Some(log) if !self.store.holds(&log) => Err(io::Error::other("its log is missing or corrupt")),
            _ => Ok(()),
        }
    }

    /// Makes a receipt the node's result. `is_new` says that the ledger has another.
    #[inline]
    fn adopt(
        &self,
        scan: &Scan,
        node: NodeId,
        entry: Entry,
        receipt: &Receipt,
        is_new: bool,
        patience: &Patience,
    ) -> io::Result<()> {
        let is_confirmed = entry.generation == self.store.generation() && entry.generation != 0;
        if !is_confirmed {
            self.check_copies(&entry.digest, receipt)?;
        }
        let value = receipt.value.map(|digest| self.store.read(&digest)).transpose();
        let value = value.map_err(|error| io::Error::other(format!("its value {error}")))?;
        let (owned, tree) = (Owned::find(&self.host.root, self.nodes().definition(node))?, self.tree(patience));
        if !(tree.holds(&owned[0].found, receipt.outputs)? && tree.holds(&owned[1].found, receipt.reports)?) {
            if let Some(overlay) = &scan.overlay {
                self.check_copies(&entry.digest, receipt)?;
                overlay.replace(&owned[1].found, receipt.reports);
                overlay.replace(&owned[0].found, receipt.outputs);
            } else {
                let (folder, number) = (self.run_folder("tmp"), self.staged.fetch_add(1, Relaxed));
                if number == 0 || !folder.exists() {
                    fs::create_dir_all(&folder)?;
                }
                self.epoch.fetch_add(1, Relaxed);
                self.keep(node, 0, patience, |keeper| {
                    keeper.restore(&owned, receipt, &folder.join(format!("restored-{number}")))
                })?;
            }
        } else if self.is_upstream[node as usize] {
            scan.remember(&owned[0].found);
        }
        if !is_confirmed && self.run.is_some() {
            self.ledger.add(Entry { generation: self.store.generation(), ..entry });
            if is_new {
                // Storing it again marks it as used.
                let _ = self.store.put(Role::Receipt, entry.receipt);
            }
        }
        let mut slot = self.slot(node);
        (slot.share, slot.receipt) = (receipt.share.map_or(Share::None, Share::Known), Some(entry.digest));
        if is_new || value.is_some() {
            (slot.more().latest, slot.more().value) = (is_new.then(|| entry.receipt.into()), value);
        }
        Ok(())
    }
}
