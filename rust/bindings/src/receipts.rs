//! Receipts and their parts, as rows for Python. Every path in a row stays inside the folder that it is joined to.

use std::ffi::OsString;

use edgewise_core::findings::quote;
use edgewise_core::hash::hex_text;
use edgewise_store::key::{self, Part, Topic};
use edgewise_store::reads::{self, Finding, Read};
use edgewise_store::receipt::{self, Files, Receipt};
use edgewise_store::system::os_path;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::store::RecordError;

/// The path, kind, mode, size and digest.
pub type FileRow = (OsString, &'static str, u16, u64, String);
/// The topic, name, a file's kind, and the value: a digest in hex, or a text.
pub type PartRow = (&'static str, OsString, Option<&'static str>, String);

/// The path, how it was used, whether it is declared, and the kind and digest of what was there.
type ReadRow = (OsString, &'static str, bool, Option<(&'static str, String)>);
/// The code, the node whose output was read, the number of paths, and the first of them.
pub type FindingRow = (&'static str, String, u64, Vec<OsString>);

pub fn finding_row(finding: Finding) -> FindingRow {
    let paths = finding.paths.iter().map(|path| os_path(path).into()).collect();
    (finding.code.name(), finding.producer, finding.count, paths)
}

/// The reads in a list or in a chunk. Unlike other paths, these may lie outside the root.
#[pyfunction]
pub fn read_reads(data: &[u8]) -> Vec<ReadRow> {
    let row = |read: Read| {
        let state = read.state.map(|(kind, digest)| (kind.name(), hex_text(&digest)));
        (os_path(read.path).into(), read.access.name(), read.is_declared, state)
    };
    reads::reads(data).map(row).collect()
}

fn safe(path: &[u8]) -> PyResult<OsString> {
    if receipt::is_safe(path) {
        return Ok(os_path(path).into());
    }
    let name = quote(&String::from_utf8_lossy(path));
    Err(RecordError::new_err(format!("a stored result names the path {name}, which leaves its folder")))
}

pub fn file_rows(files: Files) -> PyResult<Vec<FileRow>> {
    files.map(|file| Ok((safe(file.path)?, file.kind.name(), file.mode, file.size, hex_text(&file.digest)))).collect()
}

fn part_row(part: Part) -> PyResult<PartRow> {
    if let Some((kind, digest)) = part.file() {
        return Ok((part.topic.name(), safe(part.name)?, Some(kind.name()), hex_text(&digest)));
    }
    let is_text = match part.topic {
        Topic::Id | Topic::Definition | Topic::Arguments | Topic::Platform | Topic::Link => true,
        Topic::Library => part.value.iter().all(u8::is_ascii_graphic),
        _ => false,
    };
    let value = match is_text {
        true => String::from_utf8_lossy(part.value).into(),
        false => part.value.first_chunk().map_or(String::new(), hex_text),
    };
    Ok((part.topic.name(), os_path(part.name).into(), None, value))
}

/// The parts of a description or of a chunk, less those that only name chunks.
#[pyfunction]
pub fn read_parts(data: &[u8]) -> PyResult<Vec<PartRow>> {
    key::parts(data).filter(|part| part.topic != Topic::List).map(part_row).collect()
}

/// A receipt's fields.
#[pyfunction]
pub fn read_receipt<'py>(py: Python<'py>, data: &[u8]) -> PyResult<Bound<'py, PyDict>> {
    let receipt = Receipt::read(data).ok_or_else(|| RecordError::new_err("a stored result can't be read"))?;
    let chunks = |parts| Vec::from_iter(key::lists::chunk_digests(parts).map(|digest| hex_text(&digest)));
    let fields = PyDict::new(py);
    fields.set_item("id", receipt.id)?;
    fields.set_item("key", receipt.key().as_ref().map(hex_text))?;
    let sources = receipt.sources();
    fields.set_item("parts", [read_parts(receipt.description)?, read_parts(sources)?].concat())?;
    fields.set_item("input_chunks", [chunks(receipt.description), chunks(sources)].concat())?;
    fields.set_item("coverage", receipt.coverage.name())?;
    fields.set_item("own_reads", [read_reads(receipt.reads), read_reads(receipt.evidence)].concat())?;
    fields.set_item("read_chunks", [chunks(receipt.reads), chunks(receipt.evidence)].concat())?;
    fields.set_item("flaw", receipt.flaw.as_ref().map(ToString::to_string))?;
    fields.set_item("flaw_kind", receipt.flaw.as_ref().map(|flaw| flaw.kind.name()))?;
    fields.set_item("has_copies", receipt.has_copies)?;
    fields.set_item("outputs", file_rows(receipt.outputs)?)?;
    fields.set_item("reports", file_rows(receipt.reports)?)?;
    fields.set_item("value", receipt.value.as_ref().map(hex_text))?;
    fields.set_item("log", receipt.log.as_ref().map(hex_text))?;
    fields.set_item("run", receipt.run)?;
    fields.set_item("duration", edgewise_core::units::seconds(receipt.duration))?;
    Ok(fields)
}
