//! `edgewise._kernel`: conversions to and from Python, and release of the GIL. Nothing is decided here.

mod affected;
mod analysis;
mod archive;
mod audit;
mod blobs;
mod cache;
mod convert;
mod draft;
mod edges;
mod finding;
mod graph;
mod imported;
mod latest;
mod memory;
mod modules;
mod nodes;
mod objects;
mod outline;
mod plan;
mod process;
mod receipts;
mod release;
mod remote;
mod scheduler;
mod settings;
mod snapshot;
mod sorter;
mod store;
mod text;
mod tree;
mod watch;

use std::num::NonZero;

use edgewise_core::parallel;
use pyo3::prelude::*;

/// Sets how many threads large jobs use. No result depends on it.
#[pyfunction]
fn set_threads(count: usize) {
    parallel::set_threads(count);
}

/// The CPUs that this process may use.
#[pyfunction]
fn cpu_count() -> u32 {
    std::thread::available_parallelism().map_or(1, NonZero::get) as u32
}

#[pymodule]
fn _kernel(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // Past this, memory bandwidth is the limit, and more threads only cost their start.
    const MOST_THREADS: u32 = 8;
    let wanted = std::env::var("EDGEWISE_THREADS").ok().and_then(|count| count.parse().ok());
    set_threads(wanted.unwrap_or_else(|| cpu_count().min(MOST_THREADS) as usize));
    release::silence_panics();
    memory::set_up();
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(set_threads, module)?)?;
    module.add_function(wrap_pyfunction!(cpu_count, module)?)?;
    module.add_function(wrap_pyfunction!(archive::write_archive, module)?)?;
    module.add_class::<affected::Affected>()?;
    module.add_class::<audit::Audit>()?;
    module.add_class::<audit::Migration>()?;
    module.add_class::<convert::Models>()?;
    module.add_class::<draft::Draft>()?;
    module.add_class::<finding::Finding>()?;
    module.add_class::<graph::Graph>()?;
    module.add_class::<nodes::Nodes>()?;
    module.add_class::<outline::Outline>()?;
    module.add_class::<plan::Plan>()?;
    module.add_class::<scheduler::Scheduler>()?;
    module.add_class::<settings::Profile>()?;
    module.add_class::<settings::Settings>()?;
    module.add_class::<sorter::Sorter>()?;
    module.add_class::<watch::Interests>()?;
    module.add_class::<watch::Watcher>()?;
    edges::register(module)?;
    imported::register(module)?;
    modules::register(module)?;
    analysis::register(module)?;
    latest::register(module)?;
    process::register(module)?;
    remote::register(module)?;
    snapshot::register(module)?;
    store::register(module)?;
    text::register(module)?;
    Ok(())
}
