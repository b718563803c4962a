//! The base of `edgewise.graphlib.TopologicalSorter`. Its messages are the standard library's, which callers match.

use std::mem::take;

use edgewise_core::sorter::{self, Mention, Refusal};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};

use crate::objects::{self, BATCH, Objects};
use crate::release::guarded;

pyo3::import_exception!(graphlib, CycleError);

/// Python code may run wherever an object is hashed, compared, made or dropped, and may use the
/// sorter too. So no borrow lasts across one of those.
#[pyclass(subclass, module = "edgewise._kernel")]
#[derive(Default)]
pub struct Sorter {
    nodes: Objects,
    /// Dependents that equal an earlier node and are other objects. Those are what is handed out.
    aliases: Vec<Py<PyAny>>,
    /// Until `prepare`.
    edges: Vec<(u32, Mention)>,
    prepared: Option<sorter::Sorter>,
}

impl AsMut<Objects> for Sorter {
    fn as_mut(&mut self) -> &mut Objects {
        &mut self.nodes
    }
}

/// The nodes, aliases and edges; and once prepared, the progress and how many nodes were handed out.
type State<T> = (Vec<T>, Vec<T>, Vec<(u32, u32, u32)>, Option<(Vec<(u32, u32, bool)>, usize)>);

fn unprepared() -> PyErr {
    PyValueError::new_err("prepare() must be called first")
}

impl Sorter {
    fn object(&self, mention: Mention) -> &Py<PyAny> {
        self.aliases.get(mention.alias as usize).unwrap_or_else(|| self.nodes.get(mention.node))
    }

    fn objects(&self, py: Python, mentions: &[Mention]) -> Vec<Py<PyAny>> {
        let found: Vec<_> = mentions.iter().map(|&mention| self.object(mention)).collect();
        let copy = |(step, object): (usize, &&Py<PyAny>)| {
            found.get(step + 8).inspect(|far| objects::prefetch_object(far));
            object.clone_ref(py)
        };
        found.iter().enumerate().map(copy).collect()
    }

    fn refuse_if_prepared(&self) -> PyResult<()> {
        match self.prepared {
            Some(_) => Err(PyValueError::new_err("Nodes cannot be added after a call to prepare()")),
            None => Ok(()),
        }
    }

    /// `objects` holds rows that stop at `ends`: each a node, and then its predecessors.
    fn add_rows(this: &Bound<Self>, objects: &[Bound<PyAny>], ends: &[usize]) -> PyResult<()> {
        let borrow = || {
            let own = this.try_borrow_mut()?;
            own.refuse_if_prepared().map(|()| own)
        };
        let mut numbers = Vec::with_capacity(objects.len());
        objects::number(borrow, objects, &mut numbers)?;
        let own = &mut *borrow()?;
        let mut start = 0;
        if own.edges.len() + objects.len() > objects::MOST {
            return Err(objects::too_many());
        }
        for &end in ends {
            let mut dependent = Mention::first(numbers[start]);
            if end > start + 1 && !own.nodes.get(dependent.node).is(&objects[start]) {
                dependent.alias = own.aliases.len() as u32;
                own.aliases.push(objects[start].clone().unbind());
            }
            own.edges.extend(numbers[start + 1..end].iter().map(|&dependency| (dependency, dependent)));
            start = end;
        }
        Ok(())
    }

    /// Marks nodes as done for as long as they are the very objects that are expected, and says how many were.
    fn finish_expected(&mut self, nodes: &[Bound<PyAny>]) -> PyResult<usize> {
        let mut sorter = self.prepared.take().ok_or_else(unprepared)?;
        let mut finish = |node: &&Bound<PyAny>| {
            sorter.expected().is_some_and(|next| self.object(next).is(*node) && sorter.finish(next.node).is_ok())
        };
        let count = nodes.iter().take_while(&mut finish).count();
        self.prepared = Some(sorter);
        Ok(count)
    }
}

#[pymethods]
impl Sorter {
    /// The arguments are those of a subclass's `__init__`.
    #[new]
    #[pyo3(signature = (*args, **kwargs))]
    fn new(args: &Bound<PyTuple>, kwargs: Option<&Bound<PyDict>>) -> Self {
        let _ = (args, kwargs);
        Self::default()
    }

    /// Starts afresh, with each node of `graph` and its predecessors.
    #[pyo3(signature = (graph))]
    fn _load(this: &Bound<Self>, graph: Option<&Bound<PyAny>>) -> PyResult<()> {
        Self::__clear__(this)?;
        let Some(graph) = graph else { return Ok(()) };
        let mut objects = Vec::with_capacity(2 * BATCH);
        let mut ends = Vec::with_capacity(BATCH);
        for item in graph.call_method0(intern!(this.py(), "items"))?.try_iter()? {
            let item = item?;
            let pair =
                if item.is_instance_of::<PyTuple>() { item } else { this.py().get_type::<PyTuple>().call1((item,))? };
            let (node, predecessors): (Bound<PyAny>, Bound<PyAny>) = pair.extract()?;
            objects.push(node);
            match predecessors.cast_exact::<PyList>() {
                Ok(list) => objects.extend(list),
                Err(_) => predecessors.try_iter()?.try_for_each(|each| each.map(|each| objects.push(each)))?,
            }
            ends.push(objects.len());
            if objects.len() >= BATCH {
                Self::add_rows(this, &objects, &ends)?;
                objects.clear();
                ends.clear();
                this.py().check_signals()?;
            }
        }
        Self::add_rows(this, &objects, &ends)
    }

    /// Adds a node and the nodes that must come before it. Raises `ValueError` after `prepare`.
    #[pyo3(signature = (node, *predecessors))]
    fn add<'py>(this: &Bound<'py, Self>, node: Bound<'py, PyAny>, predecessors: &Bound<'py, PyTuple>) -> PyResult<()> {
        this.try_borrow()?.refuse_if_prepared()?;
        let objects: Vec<_> = [node].into_iter().chain(predecessors).collect();
        Self::add_rows(this, &objects, &[objects.len()])
    }

    /// Ends the adding of nodes. Raises `CycleError` for a cycle; what lies before it can still be sorted.
    fn prepare(this: &Bound<Self>) -> PyResult<()> {
        let py = this.py();
        let mut own = this.try_borrow_mut()?;
        match &own.prepared {
            Some(_) if py.version_info() < (3, 14) => {
                return Err(PyValueError::new_err("cannot prepare() more than once"));
            }
            Some(sorter) if !sorter.handed_out().is_empty() => {
                return Err(PyValueError::new_err("cannot prepare() after starting sort"));
            }
            Some(_) => {}
            None => own.prepared = Some(guarded(|| sorter::Sorter::new(own.nodes.len(), &take(&mut own.edges)))?),
        }
        match guarded(|| own.prepared.as_ref()?.cycle())? {
            Some(cycle) => Err(CycleError::new_err(("nodes are in a cycle", own.objects(py, &cycle)))),
            None => Ok(()),
        }
    }

    /// The nodes that have become ready since the last call.
    fn get_ready<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyTuple>> {
        let mut own = this.try_borrow_mut()?;
        let mut sorter = own.prepared.take().ok_or_else(unprepared)?;
        let ready = own.objects(this.py(), sorter.hand_out());
        own.prepared = Some(sorter);
        drop(own);
        PyTuple::new(this.py(), ready)
    }

    /// Whether a node is ready, or was handed out and is not done.
    fn is_active(&self) -> PyResult<bool> {
        Ok(self.prepared.as_ref().ok_or_else(unprepared)?.is_active())
    }

    /// Marks nodes that `get_ready` gave as processed, which may make their successors ready.
    #[pyo3(signature = (*nodes))]
    fn done(this: &Bound<Self>, nodes: &Bound<PyTuple>) -> PyResult<()> {
        let nodes: Vec<_> = nodes.iter().collect();
        let expected = this.try_borrow_mut()?.finish_expected(&nodes)?;
        for node in &nodes[expected..] {
            let number = objects::find(|| Ok(this.try_borrow_mut()?), node)?;
            let mut own = this.try_borrow_mut()?;
            let sorter = own.prepared.as_mut().ok_or_else(unprepared)?;
            let complaint = match guarded(|| number.map(|number| sorter.finish(number)))? {
                Some(Ok(())) => continue,
                Some(Err(Refusal::NotHandedOut)) => "was not passed out (still not ready)",
                Some(Err(Refusal::AlreadyDone)) => "was already marked done",
                None => "was not added using add()",
            };
            drop(own);
            return Err(PyValueError::new_err(format!("node {} {complaint}", node.repr()?)));
        }
        Ok(())
    }

    fn _save(this: &Bound<Self>) -> PyResult<State<Py<PyAny>>> {
        let py = this.py();
        let own = this.try_borrow()?;
        let edges = own.edges.iter().copied().chain(own.prepared.iter().flat_map(sorter::Sorter::edges));
        let progress = own.prepared.as_ref().map(|sorter| {
            let steps = sorter.progress().map(|(ready, is_done)| (ready.node, ready.alias, is_done));
            (steps.collect(), sorter.handed_out().len())
        });
        Ok((
            own.nodes.iter().map(|node| node.clone_ref(py)).collect(),
            own.aliases.iter().map(|alias| alias.clone_ref(py)).collect(),
            edges.map(|(dependency, dependent)| (dependency, dependent.node, dependent.alias)).collect(),
            progress,
        ))
    }

    fn _restore(this: &Bound<Self>, state: State<Bound<PyAny>>) -> PyResult<()> {
        let (nodes, aliases, edges, progress) = state;
        Self::__clear__(this)?;
        objects::number(|| Ok(this.try_borrow_mut()?), &nodes, &mut Vec::new())?;
        let own = &mut *this.try_borrow_mut()?;
        let damaged = || PyValueError::new_err("the sorter's nodes are not those that it was saved with");
        let steps = progress.iter().flat_map(|progress| &progress.0).map(|step| step.0);
        let mut numbers = edges.iter().flat_map(|edge| [edge.0, edge.1]).chain(steps);
        if own.nodes.len() != nodes.len() || numbers.any(|node| node as usize >= nodes.len()) {
            return Err(damaged());
        }
        own.aliases = aliases.into_iter().map(Bound::unbind).collect();
        own.edges = edges.into_iter().map(|(dependency, node, alias)| (dependency, Mention { node, alias })).collect();
        let Some((steps, handed_out)) = progress else { return Ok(()) };
        let steps: Vec<_> =
            steps.into_iter().map(|(node, alias, is_done)| (Mention { node, alias }, is_done)).collect();
        let sorter = own.prepared.insert(sorter::Sorter::new(nodes.len(), &take(&mut own.edges)));
        guarded(|| sorter.resume(&steps, handed_out))?.map_err(|_| damaged())
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        self.nodes.iter().chain(&self.aliases).try_for_each(|object| visit.call(object))
    }

    fn __clear__(this: &Bound<Self>) -> PyResult<()> {
        let old = take(&mut *this.try_borrow_mut()?);
        drop(old);
        Ok(())
    }
}
