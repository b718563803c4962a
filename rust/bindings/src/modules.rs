//! Import graphs, and the imports of one Python module.

use std::path::PathBuf;

use edgewise_core::imported::Excerpt;
use edgewise_import::Importer;
use edgewise_pyscan::Kind;
use pyo3::prelude::*;

use crate::release::released;

/// The module's whole name, the names that are taken from it, the kind and the line.
type PythonImport = (String, Vec<String>, &'static str, u32);

/// What the source of the module `name` imports, and whether it could be read to its end.
#[pyfunction]
fn python_imports(py: Python, source: &[u8], name: &str, is_package: bool) -> PyResult<(Vec<PythonImport>, bool)> {
    released(py, || {
        let Ok(text) = edgewise_pyscan::decode(source) else { return (Vec::new(), false) };
        let scan = edgewise_pyscan::scan(&text);
        let mut excerpt = Excerpt::new(text.as_bytes());
        let describe = |import: &edgewise_pyscan::Import| {
            let kind = match import.kind {
                Kind::Required => "required",
                Kind::Lazy => "lazy",
                Kind::Typing => "typing",
            };
            let names = scan.names(import).map(String::from).collect();
            Some((scan.absolute(import, name, is_package)?, names, kind, excerpt.keep(import.offset as usize).line))
        };
        (scan.imports.iter().filter_map(describe).collect(), scan.fault.is_none())
    })
}

/// The importers that read the source files of a folder.
#[pyfunction]
fn source_importers() -> Vec<&'static str> {
    Importer::ALL.into_iter().filter(|importer| importer.reads_sources()).map(Importer::name).collect()
}

/// Whether a folder holds import-linter's settings.
#[pyfunction]
fn has_contracts(folder: PathBuf) -> bool {
    edgewise_import::has_contracts(&folder)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(python_imports, module)?)?;
    module.add_function(wrap_pyfunction!(source_importers, module)?)?;
    module.add_function(wrap_pyfunction!(has_contracts, module)?)
}
