//! What is done after an attempt that ended well: its files are collected into a receipt.

use std::io;
use std::path::PathBuf;

use edgewise_core::NodeId;
use edgewise_core::findings::quote;
use edgewise_core::hash::Digest;
use edgewise_core::table::Set;

use super::begin::Attempt;
use super::{Run, has_key};
use crate::budget::IoBudget;
use crate::codec::put;
use crate::key::changes::{self, Params, Reason};
use crate::key::{self, Description, Scan, Topic};
use crate::outputs::bytecode::{self, is_bytecode};
use crate::outputs::{Collector, OwnedFiles};
use crate::reads::Inspector;
use crate::receipt::{Files, Flaw, FlawKind, Receipt};
use crate::store::Role;
use crate::system::Kind;

/// What an attempt that ended well leaves, beside its files.
#[derive(Debug, Default)]
pub struct AttemptResult {
    /// As JSON.
    pub value: Option<Vec<u8>>,
    /// It has a value that can't be stored.
    pub has_opaque_value: bool,
    /// Why the result must not be reused, as far as the caller knows.
    pub flaw: Option<Flaw<'static>>,
    pub log: Option<PathBuf>,
}

/// The parts of a receipt that come from the disk.
#[derive(Default)]
struct Collected {
    outputs: Vec<u8>,
    reports: Vec<u8>,
    value: Option<Digest>,
    log: Option<Digest>,
    has_copies: bool,
    names_root: bool,
}

/// Files and a value, as the keys of a node's children see them.
pub(super) fn result_digest(files: Files, value: &[u8]) -> Digest {
    let mut content = Vec::new();
    put(value, &mut content);
    for file in files {
        put(file.path, &mut content);
        content.push(file.kind as u8);
        content.extend(file.digest);
    }
    blake3::hash(&content).into()
}

/// What differs between a node's descriptions before and after an attempt, if anything does.
fn disturbance(before: &Description, after: &Description) -> Option<String> {
    if after.bytes != before.bytes {
        let no_params = Params::new();
        let [before, after] = [before, after].map(|description| description.expanded(|_| false));
        let change = changes::differences(&before, &after, &no_params, &no_params).pop();
        return Some(change.map_or("its inputs changed".into(), |change| change.text));
    }
    if let Some((file, _)) = before.stamps.iter().zip(&after.stamps).find(|(before, after)| before != after) {
        return Some(format!("the input {} was touched", crate::shown(&file.0)));
    }
    let (folder, _) = before.folders.iter().zip(&after.folders).find(|(before, after)| {
        before.path == after.path && before.entries == after.entries && before.stamp != after.stamp
    })?;
    Some(format!(
        "a file (exclude it with `!` if it is the node's own) came and went in {}",
        crate::shown(&folder.path)
    ))
}

impl Run {
    /// Stores the files of an attempt that ended well. An error is the reason why it fails after all.
    pub fn end(&self, node: NodeId, result: AttemptResult) -> io::Result<()> {
        let Some(mut attempt) = self.progress(node).details().attempt.take() else { return Ok(()) };
        let written = self.write_receipt(node, &attempt, &result).map(|receipt| attempt.receipt = Some(receipt));
        let mut progress = self.progress(node);
        let details = progress.details();
        details.attempt = Some(attempt);
        details.value = result.value;
        details.has_opaque_value = result.has_opaque_value;
        written
    }

    fn write_receipt(&self, node: NodeId, attempt: &Attempt, result: &AttemptResult) -> io::Result<Vec<u8>> {
        let duration = attempt.began.elapsed().as_micros() as u64;
        let definition = self.nodes().definition(node);
        let budget = self.budget(node);
        let mut owned = self.written_files(node, attempt)?;
        if let Some(pattern) = owned.outputs.unwritten() {
            return Err(io::Error::other(format!("it did not write its output {}", self.host.shown(pattern.bytes()))));
        }
        // Bytecode that is itself among the outputs belongs to these sources.
        if !owned.found().any(|file| is_bytecode(&file.path)) {
            let sources = owned.found().map(|file| (&file.path[..], file.stat.stamp.changed));
            bytecode::remove_outdated(&self.host.root, sources);
        }

        // A flaw here means that the key does not say what the attempt was given.
        let mut key_flaw = result.flaw.clone();
        let mut reads = Vec::new();
        let mut store_flaw = None;
        if definition.is_cached() {
            owned.refuse_virtual_environment()?;
            // An installer is not checked. It is expected to change the tools, and may well touch its lockfile.
            key_flaw = self.check_inputs(node, attempt, &budget, &mut reads).or(key_flaw);
            store_flaw = self.unstorable_file(&owned, &budget)?;
        } else {
            owned.outputs.found.retain(|file| !is_bytecode(&file.path));
        }
        let wants_copies = definition.is_cached() && store_flaw.is_none();
        let collected = match self.collect(node, &owned, result, wants_copies, &budget) {
            Ok(collected) => collected,
            Err(error) => {
                store_flaw = Some(FlawKind::StoreError.about(error.to_string()));
                self.list_only(&owned, &budget)?
            }
        };
        if !collected.has_copies {
            let files = Files(&collected.outputs).chain(Files(&collected.reports));
            self.mark_secrets(files.map(|file| (file.path, file.kind, file.digest)));
        }

        let key = &attempt.key;
        let result_digest = if result.has_opaque_value {
            None
        } else if !collected.outputs.is_empty() || result.value.is_some() {
            Some(result_digest(Files(&collected.outputs), result.value.as_deref().unwrap_or_default()))
        } else if has_key(definition) && key.keyless_parent.is_none() && key_flaw.is_none() {
            Some(key::key(&[&key.description.bytes[..], &reads].concat()))
        } else {
            None
        };
        let receipt = Receipt {
            reads: &reads,
            result: result_digest,
            flaw: self.final_flaw(node, attempt, store_flaw.or(key_flaw)),
            outputs: Files(&collected.outputs),
            reports: Files(&collected.reports),
            value: collected.value,
            log: collected.log,
            bound_root: collected.names_root.then(|| self.root_digest()),
            duration,
            has_copies: collected.has_copies,
            ..Receipt::default()
        };
        if definition.is_cached() {
            self.warn_of_lost_outputs(node, attempt, receipt.outputs);
        }
        Ok(self.finish_receipt(node, attempt, receipt))
    }

    /// Writes the attempt's reads, and returns a flaw if what it was given changed while it ran.
    fn check_inputs(
        &self,
        node: NodeId,
        attempt: &Attempt,
        budget: &IoBudget,
        reads: &mut Vec<u8>,
    ) -> Option<Flaw<'static>> {
        let scan = Scan::with_stamps(&self.host);
        let mut look = || {
            let after = self.describe(&scan, node, budget)?;
            let inspector = Inspector { scan: &scan, definition: self.nodes().definition(node), budget };
            let earlier = self.last_receipt(node).map_or(&[][..], |last| last.reads);
            let (found, disturbed) = inspector.after_attempt(&attempt.named, earlier)?;
            *reads = found;
            let named = disturbed.map(|path| format!("{}, which its command names, changed", self.host.shown(&path)));
            io::Result::Ok(disturbance(&attempt.key.description, &after.description).or(named))
        };
        match look().unwrap_or_else(|error| Some(error.to_string())) {
            Some(change) => Some(FlawKind::InputChanged.about(self.notebook.masked(&change))),
            None => attempt.key.description.matches_nothing.then(|| FlawKind::NoInputs.into()),
        }
    }

    /// The flaw of a result that has a file which no store may hold.
    fn unstorable_file(&self, owned: &OwnedFiles, budget: &IoBudget) -> io::Result<Option<Flaw<'static>>> {
        let collector = Collector::new(&self.host, budget);
        for file in owned.found() {
            if collector.has_secret(file)? {
                return Ok(Some(FlawKind::Secret.about(self.host.shown(&file.path))));
            }
            if file.stat.kind == Kind::Other {
                return Ok(Some(FlawKind::SpecialFile.about(self.host.shown(&file.path))));
            }
        }
        Ok(None)
    }

    fn list_only(&self, owned: &OwnedFiles, budget: &IoBudget) -> io::Result<Collected> {
        let collector = Collector::new(&self.host, budget);
        let outputs = collector.list(&owned.outputs.found)?;
        Ok(Collected { outputs, reports: collector.list(&owned.reports.found)?, ..Collected::default() })
    }

    /// Puts the value and a cached node's log into the store, and with `wants_copies` the files.
    fn collect(
        &self,
        node: NodeId,
        owned: &OwnedFiles,
        result: &AttemptResult,
        wants_copies: bool,
        budget: &IoBudget,
    ) -> io::Result<Collected> {
        let store = self.store();
        let mut collected = Collected::default();
        if wants_copies {
            let collector = Collector::storing(&self.host, budget, store);
            collected.outputs = collector.list(&owned.outputs.found)?;
            collector.look_for_root(result.value.as_deref().unwrap_or_default());
            // The root's path in a report or a log binds nothing.
            collected.names_root = collector.names_root();
            collected.reports = collector.list(&owned.reports.found)?;
            collected.has_copies = true;
        } else {
            collected = self.list_only(owned, budget)?;
        }
        if let Some(value) = &result.value {
            collected.value = Some(store.put(Role::Blob, value)?);
        }
        if let Some(log) = result.log.as_ref().filter(|_| self.nodes().definition(node).is_cached()) {
            collected.log = Some(store.put_file(log)?);
        }
        Ok(collected)
    }

    /// Tells the user of a flaw that they could mend, and adds those that follow from the graph.
    fn final_flaw(&self, node: NodeId, attempt: &Attempt, flaw: Option<Flaw<'static>>) -> Option<Flaw<'static>> {
        if !self.nodes().definition(node).is_cached() {
            return Some(FlawKind::Uncached.into());
        }
        // The globs that match nothing have been named already.
        if let Some(flaw) = flaw.as_ref().filter(|flaw| flaw.kind != FlawKind::NoInputs) {
            self.notebook.tell(node, &format!("its result {flaw}"));
        }
        let parent = attempt.key.keyless_parent;
        flaw.or_else(|| Some(FlawKind::ParentWithoutKey.about(quote(self.nodes().id(parent?.node)))))
    }

    /// A tool that keeps notes outside its outputs takes the files that were cleared for done, and writes only the rest.
    fn warn_of_lost_outputs(&self, node: NodeId, attempt: &Attempt, outputs: Files) {
        let Some(last) = self.last_receipt(node).filter(|last| last.flaw.is_none()) else { return };
        if outputs.count() >= last.outputs.count() {
            return;
        }
        let before: Set<&[u8]> = last.outputs.map(|file| file.path).collect();
        let after: Set<&[u8]> = outputs.map(|file| file.path).collect();
        let could_explain_it = |change: &changes::Change| {
            change.is_removal || matches!(change.reason, Reason::Part(Topic::Definition | Topic::Arguments))
        };
        if after.is_subset(&before) && !self.changes_since(&last, &attempt.key.description).iter().any(could_explain_it)
        {
            let lost = self.first_of(&Vec::from_iter(before.difference(&after)));
            let notice = format!(
                "it no longer wrote {lost}, although no input was removed; if its tool keeps notes on earlier builds, add their file to `outputs`"
            );
            self.notebook.tell(node, &notice);
        }
    }
}
