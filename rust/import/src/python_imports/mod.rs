//! `python-imports`: a node for each Python module, and an edge for each import.
//!
//! `walk` finds the files, and each is scanned. `layout` then says where imports start, which gives the modules their
//! names, and `resolve` says where each import leads.

pub(crate) mod contracts;
mod ini;
mod layout;
mod project;
mod resolve;
mod stdlib;
mod walk;

use std::io::Read;
use std::sync::Arc;

use edgewise_core::findings::{Code, Problem, quote};
use edgewise_core::imported::{Excerpt, Fault, Language, Outline, Position, SourceFile};
use edgewise_core::{Draft, parallel};
use edgewise_pyscan::{MOST_BYTES, Scan};

use crate::Root;
use crate::files::shown;
use layout::Layout;
use resolve::Resolver;

/// The fewest files that are worth starting a thread for.
const GRAIN: usize = 64;

/// A file's imports, before anything is known of the other files.
#[derive(Default)]
struct Scanned {
    scan: Scan,
    /// By import.
    positions: Vec<Position>,
    excerpt: Arc<String>,
    fault: Option<Fault>,
}

pub(crate) fn read(root: &Root, mut outline: Outline) -> Draft {
    let tree = walk::walk(root);
    if tree.files.is_empty() {
        let message = format!("there is no Python module in {}", quote(&root.path("").to_string_lossy()));
        return outline.refuse(Problem::new(Code::InvalidValue, message).help("name the folder that holds the code"));
    }
    let contracts = contracts::read(root, &mut outline);
    let root_packages = contracts.iter().flat_map(|contracts| &contracts.root_packages).map(|name| &*name.text);
    let files = read_files(root, &tree, root_packages.collect());
    outline.origin.contracts = contracts.map(Arc::new);
    outline.finish_imports(Language::Python, files, |path| shown(&root.path(path)))
}

/// A folder's modules with their imports, for a caller that needs no graph of them.
pub(crate) fn source_files(root: &Root) -> Vec<SourceFile> {
    read_files(root, &walk::walk(root), Vec::new())
}

fn read_files(root: &Root, tree: &walk::Tree, root_packages: Vec<&str>) -> Vec<SourceFile> {
    let scanned = each_file(tree.files.len(), |file, buffer| scan_file(root, &tree.files[file], buffer));
    let layout = Layout::new(root, tree, &scanned, root_packages.into_iter());
    let resolver = Resolver::new(&layout);
    let ids = layout.ids();
    each_file(tree.files.len(), |file, name| {
        let Scanned { excerpt, fault, .. } = &scanned[file];
        SourceFile {
            id: ids[file].id.clone(),
            shared_name: ids[file].shared_name.clone(),
            path: tree.files[file].clone(),
            excerpt: excerpt.clone(),
            fault: fault.clone(),
            ..resolver.resolve(file, &scanned[file], name)
        }
    })
}

/// Applies `work` to each number, on several threads, and keeps their order. Each thread has one buffer.
fn each_file<B: Default, R: Send>(count: usize, work: impl Fn(usize, &mut B) -> R + Sync) -> Vec<R> {
    // Large files lie together, so the threads take turns rather than one stretch each.
    let threads = parallel::threads_for(count, GRAIN);
    let mut parts = parallel::map(0..threads, |first| {
        let mut buffer = B::default();
        (first..count).step_by(threads).map(|file| work(file, &mut buffer)).collect::<Vec<R>>().into_iter()
    });
    (0..count).filter_map(|file| parts[file % threads].next()).collect()
}

fn scan_file(root: &Root, path: &str, bytes: &mut Vec<u8>) -> Scanned {
    let unread =
        |reason| Scanned { fault: Some(Fault { reason, position: Position::default() }), ..Scanned::default() };
    bytes.clear();
    let file = std::fs::File::open(root.path(path));
    if let Err(error) = file.and_then(|file| file.take(MOST_BYTES as u64 + 1).read_to_end(bytes)) {
        return unread(error.to_string());
    }
    let text = match edgewise_pyscan::decode(bytes) {
        Ok(text) => text,
        Err(cause) => return unread(cause.describe().into()),
    };
    let mut scan = edgewise_pyscan::scan(&text);
    // What follows a bracket that is never closed may have been taken for an import.
    scan.imports.retain(|import| scan.fault.is_none_or(|fault| import.offset as usize <= fault.offset));
    let mut excerpt = Excerpt::new(text.as_bytes());
    let positions = scan.imports.iter().map(|import| excerpt.keep(import.offset as usize)).collect();
    let fault =
        scan.fault.map(|fault| Fault { reason: fault.cause.describe().into(), position: excerpt.keep(fault.offset) });
    Scanned { scan, positions, excerpt: excerpt.finish(), fault }
}
