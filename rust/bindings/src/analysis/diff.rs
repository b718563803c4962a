use std::sync::Arc;

use edgewise_core::NodeId;
use edgewise_core::analysis::diff::{Diff, EdgeChange, KeyChange};
use edgewise_core::edge::When;
use edgewise_core::nodes::EdgeId;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};

use crate::convert;
use crate::draft::Draft;
use crate::nodes::id_list;
use crate::release::interruptible;

/// An edge's intent, reason, choices, whether it is a precondition, and its kinds of dependency.
fn terms<'py>(py: Python<'py>, draft: &edgewise_core::Draft, edge: EdgeId) -> PyResult<Bound<'py, PyTuple>> {
    let terms = draft.nodes.terms(edge);
    let when = terms.conditions().try_fold(When::default(), |all, when| all.and(when)).unwrap_or_default();
    let kinds: Vec<&str> = draft.imported.iter().flat_map(|imported| imported.kinds[edge].names()).collect();
    let when = PyTuple::new(py, when.0)?;
    let kinds = PyTuple::new(py, kinds)?;
    (PyString::intern(py, terms.intent.name()), &terms.why, when, terms.required.is_some(), kinds).into_pyobject(py)
}

/// The draft with `prefix` replaced in the names of its files.
#[pyfunction]
pub fn moved(draft: &Draft, prefix: &str, replacement: &str) -> Draft {
    let mut draft = edgewise_core::Draft::clone(&draft.0);
    let locations = draft
        .findings
        .iter_mut()
        .flat_map(|found| found.location.iter_mut().chain(found.related.iter_mut().map(|related| &mut related.0)));
    for name in locations.map(|at| &mut at.file).chain(draft.sources.names_mut()) {
        if let Some(rest) = name.strip_prefix(prefix) {
            *name = [replacement, rest].concat().into();
        }
    }
    draft.into()
}

#[pyfunction]
pub fn diff<'py>(py: Python<'py>, old: &Draft, new: &Draft) -> PyResult<Bound<'py, PyDict>> {
    let drafts = [Arc::clone(&old.0), Arc::clone(&new.0)];
    let (old, new) = (&*old.0, &*new.0);
    let found = interruptible(py, old.nodes.len() + new.nodes.len(), move || Diff::new(&drafts[0], &drafts[1]))?;
    let key = |KeyChange { node, field, json }: &KeyChange| {
        let value =
            |json: &Option<String>| json.as_deref().map(|json| convert::field_to_python(py, *field, json)).transpose();
        Ok((new.nodes.id(*node), field.name(), value(&json.old)?, value(&json.new)?))
    };
    let edge = |&EdgeChange { dependent, edge, is_weakened }: &EdgeChange| {
        let side = |draft: &'_ edgewise_core::Draft, node: Option<NodeId>, edge: Option<EdgeId>| {
            let id = |node| PyString::new(py, draft.nodes.id(node));
            Some((id(draft.nodes.needs.items[edge?]), id(node?)))
        };
        let ends = side(new, dependent.new, edge.new).or_else(|| side(old, dependent.old, edge.old));
        let before = edge.old.map(|edge| terms(py, old, edge)).transpose()?;
        Ok((ends, before, edge.new.map(|edge| terms(py, new, edge)).transpose()?, is_weakened))
    };
    let (invalidated, causes): (Vec<NodeId>, Vec<NodeId>) = found.invalidated.iter().copied().unzip();
    let default = |draft: &edgewise_core::Draft| {
        draft.nodes.default_selection().map(|default| id_list(py, &draft.nodes, default)).transpose()
    };
    let dict = PyDict::new(py);
    dict.set_item("added", id_list(py, &new.nodes, &found.added)?)?;
    dict.set_item("removed", id_list(py, &old.nodes, &found.removed)?)?;
    dict.set_item("changed", id_list(py, &new.nodes, &found.changed)?)?;
    dict.set_item("invalidated", id_list(py, &new.nodes, &invalidated)?)?;
    dict.set_item("causes", id_list(py, &new.nodes, &causes)?)?;
    dict.set_item("keys", found.keys.iter().map(key).collect::<PyResult<Vec<_>>>()?)?;
    dict.set_item("edges", found.edges.iter().map(edge).collect::<PyResult<Vec<_>>>()?)?;
    dict.set_item("default", (default(old)?, default(new)?))?;
    Ok(dict)
}
