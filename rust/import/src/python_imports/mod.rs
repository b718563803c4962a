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

use edgewise_core::Draft;
use edgewise_core::findings::{Code, Problem, quote};
use edgewise_core::imported::{Excerpt, Fault, Language, Outline, Position, SourceFile};
use edgewise_pyscan::{MOST_BYTES, Scan};

use crate::Root;
use crate::batches::share_out;
use crate::files::shown;
use layout::Layout;
use resolve::{Buffers, Resolver};

/// A file's imports, before anything is known of the other files.
#[derive(Default)]
struct Scanned {
    scan: Scan,
    /// By import.
    positions: Vec<Position>,
}

pub(crate) fn read(root: &Root, mut outline: Outline) -> Draft {
    let tree = walk::walk(root);
    if tree.files.is_empty() {
        let message = format!("there is no Python module in {}", quote(&root.path("").to_string_lossy()));
        return outline.refuse(Problem::new(Code::InvalidValue, message).help("name the folder that holds the code"));
    }
    let contracts = contracts::read(root, &mut outline);
    let root_packages = contracts.iter().flat_map(|contracts| &contracts.root_packages).map(|name| &*name.text);
    let files = read_files(root, tree, root_packages.collect());
    outline.origin.contracts = contracts.map(Arc::new);
    outline.finish_imports(Language::Python, files, |path| shown(&root.path(path)))
}

/// A folder's modules with their imports, for a caller that needs no graph of them.
pub(crate) fn source_files(root: &Root) -> Vec<SourceFile> {
    read_files(root, walk::walk(root), Vec::new())
}

fn read_files(root: &Root, tree: walk::Tree, root_packages: Vec<&str>) -> Vec<SourceFile> {
    let mut files: Vec<(SourceFile, Scanned)> = tree.files.iter().map(|_| Default::default()).collect();
    share_out(&mut files, |share| {
        let mut bytes = Vec::new();
        for (number, (file, scanned)) in share {
            match scan_file(root, &tree.files[number], &mut bytes, file) {
                Ok(found) => *scanned = found,
                Err(reason) => file.fault = Some(Fault { reason, position: Position::default() }),
            }
        }
    });
    let layout = Layout::new(root, &tree, files.iter().map(|(_, scanned)| &scanned.scan), root_packages);
    let resolver = Resolver::new(&layout);
    share_out(&mut files, |share| {
        let mut buffers = Buffers::default();
        for (number, (file, scanned)) in share {
            // Each scan is freed at once, so that the next file's imports can have its memory.
            resolver.resolve(number, &std::mem::take(scanned), file, &mut buffers);
        }
    });
    drop(resolver);
    let mut files: Vec<SourceFile> = files.into_iter().map(|(file, _)| file).collect();
    files.shrink_to_fit();
    layout.give_ids(&mut files);
    drop(layout);
    for (file, path) in files.iter_mut().zip(tree.files) {
        file.path = path;
    }
    files
}

/// Gives `file` its excerpt, and any fault in its text. Fails with the reason why it has no text.
fn scan_file(root: &Root, path: &str, bytes: &mut Vec<u8>, file: &mut SourceFile) -> Result<Scanned, String> {
    bytes.clear();
    let opened = std::fs::File::open(root.path(path));
    opened.and_then(|opened| opened.take(MOST_BYTES as u64 + 1).read_to_end(bytes)).map_err(|it| it.to_string())?;
    let text = edgewise_pyscan::decode(bytes).map_err(|cause| cause.describe())?;
    let mut scan = edgewise_pyscan::scan(&text);
    // What follows a bracket that is never closed may have been taken for an import.
    scan.imports.retain(|import| scan.fault.is_none_or(|fault| import.offset as usize <= fault.offset));
    let mut excerpt = Excerpt::new(text.as_bytes());
    let positions = scan.imports.iter().map(|import| excerpt.keep(import.offset as usize)).collect();
    file.fault =
        scan.fault.map(|fault| Fault { reason: fault.cause.describe().into(), position: excerpt.keep(fault.offset) });
    file.excerpt = excerpt.finish();
    // A copy has no spare room.
    Ok(Scanned { scan: scan.clone(), positions })
}
