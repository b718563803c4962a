//! Questions about a whole draft: cuts, paths, redundant edges and exports.

mod diff;
mod rules;

use std::sync::Arc;

use edgewise_core::analysis::export::{Part, Target};
use edgewise_core::analysis::{self, chains, cut, redundant};
use edgewise_core::findings::{Code, did_you_mean, quote};
use edgewise_core::nodes::EdgeId;
use edgewise_core::source::Place;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString};

use crate::draft::Draft;
use crate::imported::UsageError;
use crate::nodes::{Nodes, id_list, matching};
use crate::release::{interruptible, released};

/// An edge's dependency and dependent, and its file, line and column.
type Located<'py> =
    (Bound<'py, PyString>, Bound<'py, PyString>, Option<Bound<'py, PyString>>, Option<u32>, Option<u32>);

fn located<'py>(py: Python<'py>, draft: &edgewise_core::Draft, edges: &[EdgeId]) -> PyResult<Vec<Located<'py>>> {
    let places: Vec<Place> = edges.iter().map(|&edge| draft.edge_places.get(edge).map_or(0, |&place| place)).collect();
    let locations = released(py, || draft.sources.locate(&places))?;
    let needs = &draft.nodes.needs;
    let id = |node| PyString::new(py, draft.nodes.id(node));
    let rows = edges.iter().zip(&locations).map(|(&edge, at)| {
        let (file, line, column) = at
            .as_ref()
            .map_or((None, None, None), |at| (Some(PyString::intern(py, &at.file)), Some(at.line), Some(at.column)));
        (id(needs.items[edge]), id(needs.row_of(edge)), file, line, column)
    });
    Ok(rows.collect())
}

type Component<'py> = (Bound<'py, PyList>, Bound<'py, PyList>, Vec<Located<'py>>, bool);

/// Each cyclic component's nodes, a shortest cycle through the first, a cut, and whether that is the minimum.
#[pyfunction]
fn components<'py>(py: Python<'py>, draft: &Draft) -> PyResult<Vec<Component<'py>>> {
    let shared = Arc::clone(&draft.0);
    let nodes = &draft.0.nodes;
    // Even a small tangle may keep the search busy for a while.
    let size = if shared.is_acyclic() { 0 } else { usize::MAX };
    let (components, cuts) = interruptible(py, size, move || {
        let components = shared.components();
        let cuts = cut::cuts_of(&shared, &components.iter().map(|found| &found.nodes[..]).collect::<Vec<_>>());
        (components, cuts)
    })?;
    let edges: Vec<EdgeId> = cuts.iter().flat_map(|cut| &cut.edges).copied().collect();
    let mut edges = located(py, &draft.0, &edges)?.into_iter();
    let rows = components.iter().zip(&cuts).map(|(found, cut)| {
        let own = edges.by_ref().take(cut.edges.len()).collect();
        Ok((id_list(py, nodes, &found.nodes)?, id_list(py, nodes, &found.cycle)?, own, cut.is_minimum))
    });
    rows.collect()
}

/// How many edges a longer path implies, and the first `listed` of them. Nothing if there is a cycle.
#[pyfunction]
fn redundant_edges<'py>(py: Python<'py>, draft: &Draft, listed: usize) -> PyResult<Option<(usize, Vec<Located<'py>>)>> {
    let shared = Arc::clone(&draft.0);
    let found = interruptible(py, shared.nodes.needs.items.len(), move || redundant::edges(&shared))?;
    found.map(|edges| Ok((edges.len(), located(py, &draft.0, &edges[..listed.min(edges.len())])?))).transpose()
}

#[pyfunction]
fn shortest_chain<'py>(
    py: Python<'py>,
    nodes: &Nodes,
    dependency: String,
    dependent: String,
) -> PyResult<Bound<'py, PyList>> {
    let shared = Arc::clone(&nodes.0);
    let chain = interruptible(py, shared.len(), move || {
        PyResult::Ok(chains::shortest(&shared, &matching(&shared, &[dependency])?, &matching(&shared, &[dependent])?))
    })??;
    id_list(py, &nodes.0, &chain)
}

/// The edges between neighbours in a chain of ids.
#[pyfunction]
fn chain_edges<'py>(py: Python<'py>, draft: &Draft, chain: Vec<String>) -> PyResult<Vec<Located<'py>>> {
    let nodes = &draft.0.nodes;
    let edges = chain.windows(2).filter_map(|pair| nodes.edge(nodes.find(&pair[0])?, nodes.find(&pair[1])?));
    located(py, &draft.0, &edges.collect::<Vec<_>>())
}

#[pyfunction]
#[pyo3(signature = (nodes, to, select, exclude, depth, is_reduced))]
fn export<'py>(
    py: Python<'py>,
    nodes: &Nodes,
    to: &str,
    select: Vec<String>,
    exclude: Vec<String>,
    depth: Option<usize>,
    is_reduced: bool,
) -> PyResult<Bound<'py, PyBytes>> {
    let unknown = || format!("there is no format {}: {}", quote(to), did_you_mean(to, Target::NAMES.into_iter()));
    let nodes = Arc::clone(&nodes.0);
    let target = Target::named(to).ok_or_else(|| UsageError::new_err(unknown()))?;
    let text = interruptible(py, nodes.len(), move || {
        let selected = (!select.is_empty()).then(|| matching(&nodes, &select)).transpose()?;
        let part = Part { selected, excluded: matching(&nodes, &exclude)?, depth, is_reduced };
        analysis::export::export(&nodes, &part, target).map_err(|_| {
            UsageError::new_err("only a graph without cycles can be reduced; `edgewise cycles` shows them")
        })
    })??;
    Ok(PyBytes::new(py, &text))
}

/// What a finding's code means, in Markdown.
#[pyfunction]
fn explanation(code: &str) -> Option<String> {
    Code::named(code).map(Code::explanation)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(components, module)?)?;
    module.add_function(wrap_pyfunction!(redundant_edges, module)?)?;
    module.add_function(wrap_pyfunction!(shortest_chain, module)?)?;
    module.add_function(wrap_pyfunction!(chain_edges, module)?)?;
    module.add_function(wrap_pyfunction!(export, module)?)?;
    module.add_function(wrap_pyfunction!(explanation, module)?)?;
    module.add_function(wrap_pyfunction!(diff::diff, module)?)?;
    module.add_function(wrap_pyfunction!(diff::moved, module)?)?;
    module.add_function(wrap_pyfunction!(rules::with_intents, module)?)?;
    module.add_function(wrap_pyfunction!(rules::takes_intents, module)?)?;
    module.add_class::<rules::Inspection>()
}
