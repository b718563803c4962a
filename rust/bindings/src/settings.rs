use edgewise_core::{settings, units};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert;
use crate::finding::{self, InvalidPlan, InvalidSettings};
use crate::release::guarded;

#[pyclass(frozen, module = "edgewise._kernel")]
pub struct Settings(pub settings::Settings);

#[pymethods]
impl Settings {
    #[new]
    fn new(data: &[u8], name: &str) -> PyResult<Self> {
        let read = guarded(|| settings::Settings::read(name, data.to_vec()))?;
        read.map(Self).map_err(|findings| InvalidSettings::new_err((finding::wrap(findings),)))
    }

    #[getter]
    fn affected_ignore(&self) -> Vec<String> {
        self.0.affected.ignore.clone()
    }

    #[getter]
    fn unowned(&self) -> &'static str {
        self.0.affected.unowned
    }

    /// The paths that rules give under `graph`, and whether a rule that gives none selects a Python package.
    fn ruled_graphs(&self) -> (Vec<&str>, bool) {
        let rules = &self.0.rules;
        let named = rules.iter().flat_map(|rule| &rule.graphs).map(|(path, _)| path.as_str());
        (named.collect(), rules.iter().any(|rule| rule.graphs.is_empty() && rule.has_selector("package:")))
    }

    fn profile_names(&self) -> Vec<&str> {
        self.0.profiles.iter().map(|profile| profile.name.as_str()).collect()
    }

    fn profile_line(&self, name: &str) -> Option<u32> {
        let at = self.0.profiles.iter().position(|profile| profile.name == name)?;
        Some(self.0.sources.lines(&[self.0.profile_places[at]]).pop()??.1)
    }

    #[pyo3(signature = (name))]
    fn profile(&self, name: Option<&str>) -> PyResult<Profile> {
        self.0.profile(name).map(Profile).map_err(|problem| InvalidPlan::new_err(finding::unlocated(vec![*problem])))
    }
}

#[pyclass(frozen, module = "edgewise._kernel")]
pub struct Profile(pub settings::Profile);

#[pymethods]
impl Profile {
    /// From the keys of a row of the settings.
    #[new]
    fn new(name: &str, row: &Bound<PyDict>) -> PyResult<Self> {
        let tree = convert::to_tree(row, true)?.map_err(|problem| vec![*problem]);
        let read = tree.and_then(|tree| settings::Profile::from_value(name, tree.root()));
        read.map(Self).map_err(|problems| InvalidPlan::new_err(finding::unlocated(problems)))
    }

    /// Its name and keys, with durations in seconds and sizes as numbers.
    fn row<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let profile = &self.0;
        let row = PyDict::new(py);
        let pools = PyDict::new(py);
        let quantity = |amount| convert::number(py, units::quantity(amount));
        profile.pools.iter().try_for_each(|(name, capacity)| pools.set_item(name, quantity(*capacity)))?;
        row.set_item("name", &profile.name)?;
        row.set_item("workers", profile.workers)?;
        row.set_item("budget", profile.budget.map(quantity))?;
        row.set_item("gates", profile.gates.name())?;
        row.set_item("pools", pools)?;
        row.set_item("isolation", profile.isolation.name())?;
        row.set_item("pass_env", pyo3::types::PyTuple::new(py, &profile.pass_env)?)?;
        row.set_item("observe", profile.observes)?;
        row.set_item("grace", units::seconds(profile.grace))?;
        row.set_item("backend", profile.backend.name())?;
        row.set_item("address", profile.backend.address())?;
        row.set_item("cache_dir", &profile.cache.folder)?;
        row.set_item("cache_size", profile.cache.size)?;
        row.set_item("remote", &profile.cache.remote)?;
        row.set_item("remote_write", profile.cache.writes_remote.unwrap_or(false))?;
        row.set_item("toolchain", &profile.cache.toolchain)?;
        Ok(row)
    }
}
