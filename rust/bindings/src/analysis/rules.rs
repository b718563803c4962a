use std::path::PathBuf;
use std::sync::Arc;

use edgewise_core::analysis::rules::{self, Baseline, Subject};
use edgewise_core::settings;
use edgewise_import::Importer;
use pyo3::prelude::*;

use crate::draft::Draft;
use crate::finding::{self, Finding, InvalidSettings};
use crate::release::{interruptible, released};
use crate::settings::Settings;

/// Whether the draft's file has no place for intents of its own.
#[pyfunction]
pub fn takes_intents(name: &str, draft: &Draft) -> bool {
    !Subject { name, draft: &draft.0 }.is_graph_file()
}

/// The draft with the intents of the settings. Nothing if none concerns it.
#[pyfunction]
pub fn with_intents(py: Python, name: &str, draft: &Draft, settings: &Settings) -> PyResult<Option<Draft>> {
    released(py, || rules::with_intents(Subject { name, draft: &draft.0 }, &settings.0).map(Draft::from))
}

/// Drafts, by their paths from `home`, with the settings and the baseline that lie there.
#[pyclass(frozen, module = "edgewise._kernel")]
pub struct Inspection(Arc<Parts>);

struct Parts {
    home: PathBuf,
    drafts: Vec<(String, Arc<edgewise_core::Draft>)>,
    are_drawings: Vec<bool>,
    settings: settings::Settings,
    baseline: Baseline,
}

impl Inspection {
    fn run<T: Send + 'static>(
        &self,
        py: Python,
        is_partial: bool,
        work: impl FnOnce(rules::Inspection) -> T + Send + 'static,
    ) -> PyResult<T> {
        let parts = Arc::clone(&self.0);
        interruptible(py, parts.drafts.iter().map(|draft| draft.1.nodes.len()).sum(), move || {
            let Parts { home, drafts, are_drawings, settings, baseline } = &*parts;
            let subjects: Vec<_> = drafts.iter().map(|(name, draft)| Subject { name, draft }).collect();
            let exists = &|path: &str| home.join(path).exists() || Importer::names_sources(&home.join(path));
            work(rules::Inspection { subjects: &subjects, settings, baseline, exists, is_partial, are_drawings })
        })
    }
}

#[pymethods]
impl Inspection {
    #[new]
    fn new(
        py: Python,
        home: PathBuf,
        drafts: Vec<(String, Bound<Draft>)>,
        are_drawings: Vec<bool>,
        settings: &Settings,
        baseline: &[u8],
        baseline_name: &str,
    ) -> PyResult<Self> {
        let drafts = drafts.into_iter().map(|(name, draft)| (name, Arc::clone(&draft.get().0))).collect();
        let baseline = released(py, || Baseline::read(baseline_name, baseline.to_vec()))?;
        let baseline = baseline.map_err(|findings| InvalidSettings::new_err((finding::wrap(findings),)))?;
        Ok(Self(Arc::new(Parts { home, drafts, are_drawings, settings: settings.0.clone(), baseline })))
    }

    /// Each draft's findings, those of the rules and the baseline themselves, and how many of its lines are used.
    fn report(&self, py: Python, is_partial: bool) -> PyResult<(Vec<Vec<Finding>>, Vec<Finding>, usize)> {
        let report = self.run(py, is_partial, |inspection| inspection.report())?;
        Ok((report.findings.into_iter().map(finding::wrap).collect(), finding::wrap(report.upkeep), report.accepted))
    }

    /// The baseline's new text, and how many of its lines are kept, added and removed.
    fn revise(&self, py: Python, accepts_new: bool, is_partial: bool) -> PyResult<(String, usize, usize, usize)> {
        let revision = self.run(py, is_partial, move |inspection| inspection.revise(accepts_new))?;
        let revision = revision.map_err(|findings| InvalidSettings::new_err((finding::wrap(findings),)))?;
        Ok((revision.text, revision.kept, revision.added, revision.removed))
    }
}
