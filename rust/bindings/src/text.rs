//! The kernel's small readers and writers of text.

use edgewise_core::template::{self, Piece, Step, Subject};
use edgewise_core::{findings, jcs, schema, settings, units};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// Seconds in `12`, `500ms` or `1h30m`.
#[pyfunction]
fn parse_duration(text: &str) -> PyResult<f64> {
    let complaint =
        || format!("{} is not a duration; write seconds, or `500ms`, `2m` or `1h30m`", findings::quote(text));
    units::parse_duration(text).ok_or_else(|| PyValueError::new_err(complaint()))
}

/// The number in `2` or `4GiB`.
/// A file's text, as a graph file's is decoded.
#[pyfunction]
fn decode(data: &[u8]) -> PyResult<String> {
    let (text, damage) = edgewise_core::source::decode(data.to_vec());
    damage.map_or(Ok(text), |problem| Err(PyValueError::new_err(format!("{}; {}", problem.message, problem.help))))
}

/// The shortest text that reads back as this float.
#[pyfunction]
fn number_text(number: f64) -> String {
    jcs::float_text(number)
}

/// A user's text inside a message: in backticks, short, and with no control characters.
#[pyfunction]
fn quote(text: &Bound<pyo3::types::PyString>) -> String {
    findings::quote(&text.to_string_lossy())
}

/// Help for an unknown name: the close candidate, or else all of them.
#[pyfunction]
fn did_you_mean(word: &Bound<pyo3::types::PyString>, candidates: Vec<String>) -> String {
    findings::did_you_mean(&word.to_string_lossy(), candidates.iter().map(String::as_str))
}

/// A resolved template's literal texts and references. A reference is `node`, `nodes`, `object`, `root` or
/// `scratch`, the names that it has, and the fields and indices that follow.
#[pyfunction]
fn pieces<'py>(py: Python<'py>, text: &str) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let convert = |piece: Result<Piece, template::Refusal>| match piece
        .map_err(|refusal| PyValueError::new_err(refusal.message))?
    {
        Piece::Literal(text) => text.into_bound_py_any(py),
        Piece::Reference(reference) => {
            let (kind, id) = match &reference.subject {
                Subject::Node(id) => ("node", id.into_bound_py_any(py)?),
                Subject::Nodes(ids) => ("nodes", ids.into_bound_py_any(py)?),
                Subject::Object(name) => ("object", name.into_bound_py_any(py)?),
                Subject::Root => ("root", "".into_bound_py_any(py)?),
                Subject::Scratch => ("scratch", "".into_bound_py_any(py)?),
                _ => return Err(PyValueError::new_err(format!("{reference} was not resolved"))),
            };
            let step = |step: &Step| match step {
                Step::Field(name) => name.into_bound_py_any(py),
                Step::Index(at) => at.into_bound_py_any(py),
            };
            (kind, id, reference.steps.iter().map(step).collect::<PyResult<Vec<_>>>()?).into_bound_py_any(py)
        }
    };
    template::pieces(text).map(convert).collect()
}

/// The reference to a node's value.
#[pyfunction]
fn value_reference(id: &str) -> String {
    template::Reference { subject: Subject::Node(id.into()), steps: Vec::new() }.to_string()
}

#[pyfunction]
fn json_schema() -> String {
    schema::json_schema()
}

/// A key's name, what it means, and the words that it takes if it takes only those.
type KeyRow = (&'static str, &'static str, &'static [&'static str]);

/// The keys of each table of the settings, by its header, for the manual.
#[pyfunction]
fn settings_keys() -> Vec<(&'static str, Vec<KeyRow>)> {
    let row = |key: &schema::Key| match key.shape {
        schema::Shape::Word(words) => (key.name, key.about, words),
        _ => (key.name, key.about, &[][..]),
    };
    settings::TABLES.iter().map(|(header, keys)| (*header, keys.iter().map(row).collect())).collect()
}

/// The Markdown page that documents every finding code.
#[pyfunction]
fn findings_page() -> String {
    findings::reference_page()
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(parse_duration, module)?)?;
    module.add_function(wrap_pyfunction!(decode, module)?)?;
    module.add_function(wrap_pyfunction!(number_text, module)?)?;
    module.add_function(wrap_pyfunction!(quote, module)?)?;
    module.add_function(wrap_pyfunction!(did_you_mean, module)?)?;
    module.add_function(wrap_pyfunction!(pieces, module)?)?;
    module.add_function(wrap_pyfunction!(value_reference, module)?)?;
    module.add_function(wrap_pyfunction!(json_schema, module)?)?;
    module.add_function(wrap_pyfunction!(settings_keys, module)?)?;
    module.add_function(wrap_pyfunction!(findings_page, module)?)
}
