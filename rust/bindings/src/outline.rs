//! The outline that an importer written in Python fills.

use std::path::PathBuf;

use edgewise_core::findings::{Code, Problem};
use edgewise_core::imported::{Crossing, Details, Family};
use edgewise_import::{Named, Spot};
use pyo3::prelude::*;

use crate::draft::Draft;
use crate::imported::{UsageError, kinds_named};
use crate::release::released;

/// A path, a line and a column.
type Where = (PathBuf, u32, u32);

#[pyclass(module = "edgewise._kernel")]
pub struct Outline(Option<Named>);

fn one_of<T: Copy>(all: &[T], name_of: fn(T) -> &'static str, name: &str) -> PyResult<T> {
    all.iter().copied().find(|&known| name_of(known) == name).ok_or_else(|| {
        let known: Vec<&str> = all.iter().copied().map(name_of).collect();
        UsageError::new_err(format!("expected one of {}, not {name:?}", known.join(", ")))
    })
}

fn spot((path, line, column): &Where) -> Spot<'_> {
    Spot { path, line: *line, column: *column }
}

impl Outline {
    fn open(&mut self) -> PyResult<&mut Named> {
        self.0.as_mut().ok_or_else(|| UsageError::new_err("the outline is finished"))
    }
}

#[pymethods]
impl Outline {
    #[new]
    fn new(importer: String) -> Self {
        let mut named = Named::default();
        named.outline.origin.importer = importer;
        Self(Some(named))
    }

    fn describe(
        &mut self,
        family: &str,
        tolerated: Vec<String>,
        looked_for: Vec<String>,
        shared_files: Vec<String>,
    ) -> PyResult<()> {
        let origin = &mut self.open()?.outline.origin;
        (origin.family, origin.tolerated) = (one_of(&Family::ALL, Family::name, family)?, kinds_named(&tolerated)?);
        (origin.looked_for, origin.shared_files) = (looked_for, shared_files);
        Ok(())
    }

    #[pyo3(signature = (id, at, name, version, folder, tags))]
    fn node(
        &mut self,
        id: &str,
        at: Where,
        name: Option<String>,
        version: Option<String>,
        folder: Option<String>,
        tags: Vec<String>,
    ) -> PyResult<()> {
        self.open()?.node(id, spot(&at), Details { name, version, folder, tags, ..Details::default() });
        Ok(())
    }

    fn edge(
        &mut self,
        dependency: String,
        dependent: String,
        at: Where,
        kind: String,
        evidence: Vec<(String, String)>,
    ) -> PyResult<()> {
        let crossing = |(kind, detail): (String, String)| Ok((one_of(&Crossing::ALL, Crossing::name, &kind)?, detail));
        let evidence = evidence.into_iter().map(crossing).collect::<PyResult<_>>()?;
        self.open()?.edge(dependency, dependent, spot(&at), kinds_named(&[kind])?, evidence);
        Ok(())
    }

    fn report(&mut self, code: &str, message: String, help: String, at: Where) -> PyResult<()> {
        let problem = Problem::new(one_of(Code::ALL, Code::name, code)?, message).help(help);
        self.open()?.report(problem, spot(&at));
        Ok(())
    }

    fn finish(&mut self, py: Python) -> PyResult<Draft> {
        let named = std::mem::take(self.open()?);
        self.0 = None;
        released(py, || named.finish().into())
    }
}
