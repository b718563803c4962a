//! A root or a staging folder, as an observed attempt sees it.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use edgewise_core::NodeId;
use edgewise_core::hash::hex_text;
use edgewise_store::host::Host;
use edgewise_store::key::Variables;
use edgewise_store::reads::{self, Producers};
use edgewise_store::system::bytes;
use pyo3::prelude::*;

use crate::nodes::{Nodes, checked};
use crate::process::{Secrets, Trace};
use crate::release::released;
use crate::store::failure;

#[pyclass(frozen, module = "edgewise._kernel")]
pub struct Tree {
    host: Box<Host>,
    nodes: Arc<edgewise_core::Nodes>,
    producers: Arc<OnceLock<Producers>>,
    secrets: edgewise_process::Secrets,
}

fn host_at(root: PathBuf, secrets: &edgewise_process::Secrets) -> Box<Host> {
    let mut host = Box::new(Host::new(root));
    host.variables = Variables::of_this_process(&[]);
    host.secrets = secrets.clone();
    host
}

impl Tree {
    fn work<T: Send>(
        &self,
        py: Python,
        node: NodeId,
        work: impl FnOnce(reads::Tree) -> io::Result<T> + Send,
    ) -> PyResult<T> {
        let node = checked(&self.nodes, node)?;
        let tree = reads::Tree { host: &self.host, nodes: &self.nodes, producers: &self.producers, node };
        released(py, || work(tree))?.map_err(failure)
    }
}

#[pymethods]
impl Tree {
    #[new]
    fn new(nodes: &Nodes, root: PathBuf, secrets: &Secrets) -> Self {
        let host = host_at(root, &secrets.0);
        Self { host, nodes: nodes.0.clone(), producers: Arc::default(), secrets: secrets.0.clone() }
    }

    /// Another folder for the same graph.
    fn at(&self, root: PathBuf) -> Self {
        let host = host_at(root, &self.secrets);
        Self { host, nodes: self.nodes.clone(), producers: self.producers.clone(), secrets: self.secrets.clone() }
    }

    /// Answers a question of the kind `reads`. No node matters for what lies outside the root.
    fn states(&self, py: Python, question: PathBuf) -> PyResult<Vec<Vec<u8>>> {
        self.work(py, 0, |tree| tree.states(bytes(&question)))
    }

    /// The kind and digest that a read of a path would record.
    fn state(&self, py: Python, path: PathBuf) -> PyResult<Option<(&'static str, String)>> {
        let state = self.work(py, 0, |tree| tree.state(bytes(&path)))?;
        Ok(state.map(|(kind, digest)| (kind.name(), hex_text(&digest))))
    }

    /// A link's target or a small text, with `ROOT_MARK` in place of the root's path. Nothing for any other file.
    fn portable_content(&self, py: Python, path: PathBuf) -> PyResult<Option<Vec<u8>>> {
        self.work(py, 0, |tree| tree.portable_content(bytes(&path)))
    }

    /// An attempt's reads, for `Cache.take_staged_reads`.
    fn record(
        &self,
        py: Python,
        node: NodeId,
        trace: &Trace,
        keyed: Vec<PathBuf>,
        own_folders: Vec<PathBuf>,
    ) -> PyResult<Vec<u8>> {
        let as_bytes = |paths: Vec<PathBuf>| Vec::from_iter(paths.iter().map(|path| bytes(path).to_vec()));
        self.work(py, node, |tree| tree.record(&trace.inner, as_bytes(keyed), &as_bytes(own_folders)))
    }
}
