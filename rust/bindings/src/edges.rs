//! Edges as pairs of objects and as arrays of numbers, in and out.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::Write;

use edgewise_core::findings::{Code, Problem};
use edgewise_core::resolve::{Layout, Options};
use edgewise_core::source::Sources;
use edgewise_core::table::{Rows, Texts};
use edgewise_core::{NodeId, limits};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyString, PyTuple};

use crate::convert;
use crate::draft::Draft;
use crate::nodes::{Nodes, id_list};
use crate::objects::{self, BATCH, Objects};
use crate::release::{interruptible, released};

pyo3::import_exception!(edgewise.errors, UsageError);

fn as_bytes<'py>(py: Python<'py>, numbers: impl Iterator<Item = u32>) -> Bound<'py, PyBytes> {
    PyBytes::new(py, numbers.map(u32::to_ne_bytes).collect::<Vec<_>>().as_flattened())
}

/// The distinct nodes; each edge's two numbers, as 32-bit integers; and the third item of those that have one.
type Numbered<'py> = (Bound<'py, PyList>, Bound<'py, PyBytes>, Vec<(usize, Bound<'py, PyAny>)>);

#[pyfunction]
fn number_edges<'py>(nodes: &Bound<'py, PyAny>, edges: &Bound<'py, PyAny>) -> PyResult<Numbered<'py>> {
    let py = edges.py();
    let table = RefCell::new(Objects::default());
    let mut numbers = Vec::new();
    let mut thirds = Vec::new();
    let mut batch = nodes.try_iter()?.collect::<PyResult<Vec<_>>>()?;
    objects::number(|| Ok(table.borrow_mut()), &batch, &mut Vec::new())?;
    batch.clear();
    for (position, edge) in edges.try_iter()?.enumerate() {
        let edge = edge?;
        let items = match edge.cast::<PyTuple>() {
            Ok(tuple) => Some(tuple.clone()),
            // These have two items too at times, but not in the order of an edge.
            Err(_) if edge.is_instance_of::<PyString>() || edge.is_instance_of::<PyDict>() => None,
            Err(_) if !edge.hasattr("__getitem__")? => None,
            Err(_) => Some(py.get_type::<PyTuple>().call1((&edge,))?.cast_into()?),
        };
        let Some(items) = items.filter(|items| matches!(items.len(), 2 | 3)) else {
            let shown: String = edge.repr()?.to_string().chars().take(80).collect();
            return Err(UsageError::new_err(format!(
                "an edge is (dependency, dependent) or (dependency, dependent, intent), and edge {position} is {shown}"
            )));
        };
        let mut items = items.iter();
        batch.extend(items.by_ref().take(2));
        thirds.extend(items.next().map(|third| (position, third)));
        if batch.len() >= BATCH {
            objects::number(|| Ok(table.borrow_mut()), &batch, &mut numbers)?;
            batch.clear();
            py.check_signals()?;
        }
    }
    objects::number(|| Ok(table.borrow_mut()), &batch, &mut numbers)?;
    Ok((PyList::new(py, table.borrow().iter())?, as_bytes(py, numbers.into_iter()), thirds))
}

/// An array's bytes, the size of an item, whether it has a sign, and whether its high byte comes first.
type Integers<'py> = (Bound<'py, PyBytes>, usize, bool, bool);

fn positions((bytes, size, is_signed, is_big_endian): Integers) -> PyResult<Vec<NodeId>> {
    fn read<const SIZE: usize>(bytes: &[u8], is_signed: bool, is_big_endian: bool) -> PyResult<Vec<NodeId>> {
        let mut positions = Vec::with_capacity(bytes.len() / SIZE);
        for item in bytes.as_chunks::<SIZE>().0 {
            let mut wide = [0; 8];
            wide[..SIZE].copy_from_slice(item);
            if is_big_endian {
                wide[..SIZE].reverse();
            }
            let number = u64::from_le_bytes(wide);
            let is_negative = is_signed && number >> (8 * SIZE - 1) == 1;
            if is_negative || number >= limits::NODES {
                let number = i128::from(number) - (i128::from(is_negative) << (8 * SIZE));
                let last = limits::NODES - 1;
                return Err(UsageError::new_err(format!("nodes are numbered from 0 to {last}, and {number} is not")));
            }
            positions.push(number as NodeId);
        }
        Ok(positions)
    }
    let read = match size {
        1 => read::<1>,
        2 => read::<2>,
        4 => read::<4>,
        8 => read::<8>,
        _ => return Err(UsageError::new_err(format!("an integer of {size} bytes can't be read"))),
    };
    read(bytes.as_bytes(), is_signed, is_big_endian)
}

/// Without `ids`, the digits of each number below `count`.
fn id_texts(ids: Option<&Bound<PyList>>, count: usize) -> PyResult<Result<Texts, Problem>> {
    let mut texts = Texts::with_capacity(count, 8 * count);
    let mut digits = String::new();
    let Some(ids) = ids else {
        for number in 0..count {
            digits.clear();
            _ = write!(digits, "{number}");
            texts.push(&digits);
        }
        return Ok(Ok(texts));
    };
    for id in ids {
        match id.extract::<&str>() {
            Ok(text) if texts.joined().len() + text.len() <= limits::BYTES => texts.push(text),
            Ok(_) => return Ok(Err(edgewise_core::source::too_large())),
            Err(_) => {
                let message = format!("the id {} is not valid text", id.repr()?);
                return Ok(Err(Problem::new(Code::InvalidValue, message).help("ids are Unicode strings")));
            }
        }
    }
    Ok(Ok(texts))
}

/// Without `targets`, `sources` holds both ends of each edge in turn. `terms` holds, by position,
/// the edges that are more than a bare id.
#[pyfunction]
#[pyo3(signature = (sources, targets, ids, terms))]
fn draft_of_arrays(
    py: Python,
    sources: Integers,
    targets: Option<Integers>,
    ids: Option<&Bound<PyList>>,
    terms: HashMap<u32, Bound<PyAny>>,
) -> PyResult<Draft> {
    let unread = |problem| Ok(edgewise_core::Draft::unread(vec![problem], Sources::default()).into());
    let (sources, targets): (Vec<_>, Vec<_>) = match (positions(sources)?, targets) {
        (sources, Some(targets)) => (sources, positions(targets)?),
        (both, None) => both.as_chunks().0.iter().map(|&[source, target]| (source, target)).unzip(),
    };
    if sources.len() != targets.len() {
        return Err(UsageError::new_err(format!("there are {} sources and {} targets", sources.len(), targets.len())));
    }
    if sources.len() as u64 > limits::EDGES {
        return unread(Problem::new(Code::LimitExceeded, format!("there are more than {} edges", limits::EDGES)));
    }
    let used = sources.iter().chain(&targets).max().map_or(0, |&last| last as usize + 1);
    let count = ids.map_or(used, |ids| ids.len());
    if used > count {
        return Err(UsageError::new_err(format!("an edge names the node {}, but there are {count} ids", used - 1)));
    }
    let ids = match id_texts(ids, count)? {
        Ok(ids) => ids,
        Err(problem) => return unread(problem),
    };
    let needs = released(py, || Rows::grouped(count, targets.iter().copied().zip(sources.iter().copied().zip(0..))))?;
    let options = Options { layout: Layout::Mapping, ..Options::default() };
    match convert::to_mapping_tree(&ids, &needs, &terms)? {
        Ok(tree) => interruptible(py, tree.size() / 8, move || {
            edgewise_core::Draft::from_tree(&tree, Sources::default(), &options).into()
        }),
        Err(problem) => unread(*problem),
    }
}

/// Each edge's dependency, and each edge's dependent, as 32-bit integers.
#[pyfunction]
fn edge_arrays<'py>(py: Python<'py>, nodes: &Nodes) -> (Bound<'py, PyBytes>, Bound<'py, PyBytes>) {
    let needs = &nodes.0.needs;
    let targets = nodes.0.all().flat_map(|node| needs.span(node).map(move |_| node));
    (as_bytes(py, needs.items.iter().copied()), as_bytes(py, targets))
}

/// For each edge that is a gate or says why: its position in [`edge_arrays`], its position among
/// its dependent's needs, whether it is a gate, and why it exists.
#[pyfunction]
fn edge_terms(nodes: &Nodes) -> Vec<(usize, usize, bool, Option<String>)> {
    let nodes = &nodes.0;
    let edges = nodes.all().flat_map(|node| nodes.needs.span(node).enumerate());
    let described = edges.map(|(nth, edge)| (edge, nth, nodes.terms(edge).is_gate(), nodes.terms(edge).why.clone()));
    described.filter(|(_, _, is_gate, why)| *is_gate || why.is_some()).collect()
}

/// `{id: [ids it needs]}`, with one string for each id.
#[pyfunction]
fn needs_by_id<'py>(py: Python<'py>, nodes: &Nodes) -> PyResult<Bound<'py, PyDict>> {
    let nodes = &nodes.0;
    let mapping = PyDict::new(py);
    let ids: Vec<_> = id_list(py, nodes, &nodes.all().collect::<Vec<_>>())?.iter().collect();
    for (node, id) in (0..).zip(&ids) {
        mapping.set_item(id, PyList::new(py, nodes.needs.row(node).iter().map(|&need| &ids[need as usize]))?)?;
        if node % 65536 == 65535 {
            py.check_signals()?;
        }
    }
    Ok(mapping)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(number_edges, module)?)?;
    module.add_function(wrap_pyfunction!(draft_of_arrays, module)?)?;
    module.add_function(wrap_pyfunction!(edge_arrays, module)?)?;
    module.add_function(wrap_pyfunction!(edge_terms, module)?)?;
    module.add_function(wrap_pyfunction!(needs_by_id, module)?)
}
