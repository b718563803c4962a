//! Python objects to trees, and back.

use std::collections::HashMap;

use edgewise_core::data;
use edgewise_core::findings::{Code, Problem, quote};
use edgewise_core::limits;
use edgewise_core::schema::Field;
use edgewise_core::source::{Builder, Kind, Tree, Value};
use edgewise_core::table::{Map, Rows, Texts};
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyMapping, PyString, PyTuple};

/// Why an object is no tree.
pub enum Failure {
    /// With the keys that lead to the value, innermost first.
    Refused(Box<Problem>, Vec<String>),
    Raised(PyErr),
}

impl Failure {
    fn under(mut self, key: &str) -> Self {
        if let Self::Refused(_, keys) = &mut self {
            keys.push(key.into());
        }
        self
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self::Raised(error)
    }
}

fn refuse<T>(message: String, help: &str) -> Result<T, Failure> {
    Err(Failure::Refused(Box::new(Problem::new(Code::InvalidValue, message).help(help)), Vec::new()))
}

/// Reads JSON-like data. With `is_unordered`, any iterable may stand for a list.
///
/// A value's place is its own number, which lies in no file but keeps findings in order.
pub fn to_tree(object: &Bound<PyAny>, is_unordered: bool) -> PyResult<Result<Tree<'static>, Box<Problem>>> {
    written(is_unordered, |writer| writer.value(object, 0))
}

/// The tree of `{id: what it needs}`. Each edge is a dependency and its own position, and `terms`
/// holds by position those that are more than a bare id.
pub fn to_mapping_tree(
    ids: &Texts,
    needs: &Rows<(u32, u32)>,
    terms: &HashMap<u32, Bound<PyAny>>,
) -> PyResult<Result<Tree<'static>, Box<Problem>>> {
    written(false, |writer| {
        writer.tree.reserve(1 + 2 * ids.len() + needs.items.len());
        let root = writer.tree.open(Kind::Map, 0);
        for node in 0..ids.len() as u32 {
            writer.scalar(Kind::Text, ids.get(node))?;
            let list = writer.tree.open(Kind::List, writer.tree.next_index());
            for at in needs.span(node) {
                if let Some(&(far, _)) = needs.items.get(at + 32) {
                    ids.prefetch_bounds(far);
                    ids.prefetch_text(needs.items[at + 16].0);
                }
                let (dependency, position) = needs.items[at];
                match terms.get(&position) {
                    Some(edge) => writer.value(edge, 2)?,
                    None => writer.scalar(Kind::Text, ids.get(dependency))?,
                }
            }
            writer.tree.close(list, needs.span(node).len());
        }
        writer.tree.close(root, ids.len());
        Ok(())
    })
}

fn written(
    is_unordered: bool,
    write: impl FnOnce(&mut Writer) -> Result<(), Failure>,
) -> PyResult<Result<Tree<'static>, Box<Problem>>> {
    let mut writer = Writer { tree: Builder::new(""), is_unordered };
    match write(&mut writer) {
        Ok(()) => Ok(writer.tree.finish()),
        Err(Failure::Raised(error)) => Err(error),
        Err(Failure::Refused(mut problem, mut keys)) => {
            keys.reverse();
            keys.truncate(6);
            if !keys.is_empty() {
                problem.message += &format!(", at {}", quote(&keys.join(".")));
            }
            Ok(Err(problem))
        }
    }
}

/// The `nodes` of a document, as a list of `Node`s. They are read in place, and no mapping is made of them.
#[pyclass(frozen, module = "edgewise._kernel")]
pub struct Models {
    nodes: Py<PyList>,
    /// The name of each function, by its address.
    names: Map<usize, String>,
}

#[pymethods]
impl Models {
    #[new]
    fn new(nodes: Py<PyList>, names: HashMap<usize, String>) -> Self {
        Self { nodes, names: names.into_iter().collect() }
    }
}

struct Writer {
    tree: Builder<'static>,
    is_unordered: bool,
}

impl Writer {
    #[inline]
    fn scalar(&mut self, kind: Kind, text: &str) -> Result<(), Failure> {
        self.tree.scalar(kind, text, self.tree.next_index());
        Ok(())
    }

    #[inline]
    fn text(&mut self, text: &Bound<PyString>) -> Result<(), Failure> {
        match text.to_str() {
            Ok(text) => self.scalar(Kind::Text, text),
            Err(_) => refuse(format!("{} holds a lone surrogate", text.repr()?), "give valid Unicode text"),
        }
    }

    #[inline]
    fn value(&mut self, object: &Bound<PyAny>, depth: usize) -> Result<(), Failure> {
        match object.cast_exact::<PyString>() {
            Ok(text) => self.text(text),
            Err(_) => self.other(object, depth),
        }
    }

    fn other(&mut self, object: &Bound<PyAny>, depth: usize) -> Result<(), Failure> {
        let py = object.py();
        if depth > limits::NESTING {
            Err(Failure::Refused(Builder::too_deep(0), Vec::new()))
        } else if let Ok(list) = object.cast::<PyList>() {
            self.list(list.iter().map(Ok), depth)
        } else if let Ok(tuple) = object.cast::<PyTuple>() {
            self.list(tuple.iter().map(Ok), depth)
        } else if let Ok(dict) = object.cast::<PyDict>() {
            self.map(dict.iter().map(Ok), depth)
        } else if let Ok(text) = object.cast::<PyString>() {
            self.text(text)
        } else if object.is_none() {
            self.scalar(Kind::Null, "")
        } else if let Ok(flag) = object.cast::<PyBool>() {
            self.scalar(Kind::Bool, if flag.is_true() { "true" } else { "false" })
        } else if object.is_instance_of::<PyInt>() {
            self.scalar(Kind::Number, &object.extract::<i128>().map_or("inf".into(), |number| number.to_string()))
        } else if let Ok(number) = object.cast::<PyFloat>() {
            self.scalar(Kind::Number, &format!("{:?}", number.value()))
        } else if let Ok(models) = object.cast::<Models>() {
            self.models(models.get(), py, depth)
        } else if let Some(as_data) = object.getattr_opt(intern!(py, "_as_data"))? {
            self.value(&as_data.call0()?, depth + 1)
        } else if let Some(as_path) = object.getattr_opt(intern!(py, "as_posix"))? {
            self.value(&as_path.call0()?, depth + 1)
        } else if let Ok(mapping) = object.cast::<PyMapping>() {
            self.map(mapping.items()?.iter().map(|item| item.extract()), depth)
        } else {
            match object.try_iter() {
                Ok(items) if self.is_unordered && !object.is_instance_of::<PyBytes>() => self.list(items, depth),
                Err(error) if !error.is_instance_of::<PyTypeError>(py) => Err(error.into()),
                _ => refuse(
                    format!("a graph can't hold a value of the type {}", quote(object.get_type().name()?.to_str()?)),
                    "give text, numbers, truth values, lists and mappings; a node's function can return any other object",
                ),
            }
        }
    }

    fn models(&mut self, models: &Models, py: Python, depth: usize) -> Result<(), Failure> {
        let entries = models.nodes.bind(py).iter().map(|node| {
            let keys = node.getattr(intern!(py, "__dict__"))?;
            Ok((keys.get_item(intern!(py, "id"))?, keys))
        });
        self.map_with(entries, depth, |writer, keys| {
            let keys = keys.cast::<PyDict>().map_err(PyErr::from)?;
            let opened = writer.tree.open(Kind::Map, writer.tree.next_index());
            let mut count = 0;
            for (key, value) in keys {
                let key = match key.cast::<PyString>().map_err(PyErr::from)?.to_str()? {
                    "id" => continue,
                    "with_" => "with",
                    key => key,
                };
                writer.scalar(Kind::Text, key)?;
                match (key == "call").then(|| models.names.get(&value.as_ptr().addr())).flatten() {
                    Some(name) => writer.scalar(Kind::Text, name)?,
                    None => writer.value(&value, depth + 2).map_err(|failure| failure.under(key))?,
                }
                count += 1;
            }
            writer.tree.close(opened, count);
            Ok(())
        })
    }

    fn list<'py>(
        &mut self,
        items: impl Iterator<Item = PyResult<Bound<'py, PyAny>>>,
        depth: usize,
    ) -> Result<(), Failure> {
        let opened = self.tree.open(Kind::List, self.tree.next_index());
        let mut count = 0;
        for item in items.take(limits::LENGTH + 1) {
            self.value(&item?, depth + 1)?;
            count += 1;
        }
        self.tree.close(opened, count);
        Ok(())
    }

    fn map<'py>(
        &mut self,
        entries: impl Iterator<Item = PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)>>,
        depth: usize,
    ) -> Result<(), Failure> {
        self.map_with(entries, depth, |writer, value| writer.value(value, depth + 1))
    }

    fn map_with<'py>(
        &mut self,
        entries: impl Iterator<Item = PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)>>,
        depth: usize,
        write: impl Fn(&mut Self, &Bound<'py, PyAny>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let opened = self.tree.open(Kind::Map, self.tree.next_index());
        let mut count = 0;
        for entry in entries {
            let (key, value) = entry?;
            // An integer id stands for its digits, as it does in a file and in a list of needs.
            let is_number = self.is_unordered && depth == 0 && key.is_exact_instance_of::<PyInt>();
            let key = if is_number { key.str()?.into_any() } else { key };
            let Ok(key) = key.cast::<PyString>() else {
                return refuse(format!("the key {} is not text", key.repr()?), "ids and keys are strings");
            };
            self.text(key)?;
            write(self, &value).map_err(|failure| failure.under(&key.to_string()))?;
            if count % 65536 == 65535 {
                key.py().check_signals()?;
            }
            count += 1;
        }
        self.tree.close(opened, count);
        Ok(())
    }
}

/// A whole number becomes an `int`, as `json` reads its canonical text.
pub fn number(py: Python<'_>, number: f64) -> Bound<'_, PyAny> {
    if number.fract() == 0.0 && number.abs() <= limits::NUMBER {
        PyInt::new(py, number as i64).into_any()
    } else {
        PyFloat::new(py, number).into_any()
    }
}

/// What a value is part of, which decides whether a text in it may mark a float.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Body,
    Arguments,
    Other,
}

impl Part {
    fn of(field: Option<Field>) -> Self {
        if matches!(field, Some(Field::With | Field::Data)) { Self::Arguments } else { Self::Other }
    }
}

fn to_python<'py>(py: Python<'py>, value: Value, part: Part) -> PyResult<Bound<'py, PyAny>> {
    Ok(match value.kind() {
        Kind::Null => py.None().into_bound(py),
        Kind::Bool => PyBool::new(py, value.is_true()).to_owned().into_any(),
        Kind::Number if data::is_float(value.text()) => PyFloat::new(py, value.number()).into_any(),
        Kind::Number => number(py, value.number()),
        Kind::Text => match data::marked_float(value.text()) {
            Some(float) if part == Part::Arguments => PyFloat::new(py, float).into_any(),
            _ => PyString::new(py, value.text()).into_any(),
        },
        Kind::List => {
            let items = value.items().map(|item| to_python(py, item, part));
            PyList::new(py, items.collect::<PyResult<Vec<_>>>()?)?.into_any()
        }
        Kind::Map => {
            let dict = PyDict::new(py);
            for (key, item) in value.entries() {
                let part = if part == Part::Body { Part::of(Field::named(key.text())) } else { part };
                dict.set_item(key.text(), to_python(py, item, part)?)?;
            }
            dict.into_any()
        }
    })
}

fn parsed<'py>(py: Python<'py>, json: &str, part: Part) -> PyResult<Bound<'py, PyAny>> {
    let tree = edgewise_core::source::json::parse(json).map_err(|problem| PyTypeError::new_err(problem.message))?;
    to_python(py, tree.root(), part)
}

/// JSON that the kernel itself wrote.
pub fn json_to_python<'py>(py: Python<'py>, json: &str) -> PyResult<Bound<'py, PyAny>> {
    parsed(py, json, Part::Other)
}

/// The canonical JSON of one of a node's keys.
pub fn field_to_python<'py>(py: Python<'py>, field: Field, json: &str) -> PyResult<Bound<'py, PyAny>> {
    parsed(py, json, Part::of(Some(field)))
}

/// The canonical JSON of all of a node's keys.
pub fn body_to_python<'py>(py: Python<'py>, json: &str) -> PyResult<Bound<'py, PyAny>> {
    parsed(py, json, Part::Body)
}
