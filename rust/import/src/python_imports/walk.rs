//! Finds the Python files of a folder.

use std::path::PathBuf;

use edgewise_core::table::Set;
use edgewise_core::{parallel, paths};

use crate::ignored::Ignored;
use crate::{Root, discover, files, folders, workspace};

/// The files that may make their folder a project, or hold pytest's settings.
const SETTINGS: [&str; 5] = ["pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini"];
const PASSED_OVER: [&str; 4] = ["__pycache__", "node_modules", "site-packages", "__pypackages__"];

/// Every path is from the root.
#[derive(Default)]
pub(super) struct Tree {
    /// Modules and stubs, sorted.
    pub files: Vec<String>,
    /// The folders that have an `__init__`.
    pub packages: Set<String>,
    /// The folders that have one of the files of settings, sorted.
    pub configured: Vec<String>,
    /// The folders of a uv workspace's members.
    pub members: Vec<String>,
}

/// What matters of one folder.
#[derive(Default)]
struct Listing {
    files: Vec<String>,
    folders: Vec<String>,
    /// Links to packages, each with where it leads.
    links: Vec<(String, PathBuf)>,
    is_package: bool,
    is_configured: bool,
    is_environment: bool,
    has_gitignore: bool,
}

pub(super) fn walk(root: &Root) -> Tree {
    let mut tree = Tree { members: workspace::uv::members(root), ..Tree::default() };
    let mut ignored = Ignored::default();
    let mut followed = Set::default();
    let mut level = vec![String::new()];
    level.extend(tree.members.iter().filter(|member| files::is_outside(member)).cloned());
    while !level.is_empty() {
        let parts = parallel::map(parallel::split(level.len(), folders::GRAIN), |range| {
            level[range].iter().map(|folder| list(root, folder)).collect::<Vec<_>>()
        });
        for (folder, mut listing) in std::mem::take(&mut level).into_iter().zip(parts.into_iter().flatten()) {
            if listing.is_environment && !folder.is_empty() {
                continue;
            }
            if listing.has_gitignore {
                ignored.enter(root, &folder);
            }
            // Links may lead in a circle, so each package is reached through one link at most.
            listing.links.sort_unstable();
            let links = listing.links.into_iter().filter(|(_, target)| followed.insert(target.clone()));
            listing.folders.extend(links.map(|(link, _)| link));
            listing.folders.sort_unstable();
            // Generated code is often ignored by git, and imported all the same.
            let is_subpackage = |inner: &str| listing.is_package && root.path(inner).join("__init__.py").is_file();
            level.extend(listing.folders.into_iter().filter(|inner| !ignored.covers(inner) || is_subpackage(inner)));
            tree.files.append(&mut listing.files);
            tree.configured.extend(listing.is_configured.then(|| folder.clone()));
            tree.packages.extend(listing.is_package.then_some(folder));
        }
    }
    tree.files.sort_unstable();
    tree.files.dedup();
    tree.configured.sort_unstable();
    drop_data(&mut tree);
    tree
}

fn list(root: &Root, folder: &str) -> Listing {
    let mut listing = Listing::default();
    for entry in std::fs::read_dir(root.path(folder)).into_iter().flatten().flatten() {
        // No import can name a file whose name is not text.
        let (Ok(name), Ok(kind)) = (entry.file_name().into_string(), entry.file_type()) else { continue };
        listing.has_gitignore |= name == ".gitignore";
        listing.is_environment |= name == "pyvenv.cfg" || name == "conda-meta";
        listing.is_configured |= SETTINGS.contains(&&*name);
        if name.starts_with('.') || PASSED_OVER.contains(&&*name) || discover::is_template(&name) {
            continue;
        }
        if kind.is_dir() {
            listing.folders.push(folders::child(folder, &name));
        } else if name.ends_with(".py") || name.ends_with(".pyi") {
            if kind.is_file() || entry.path().is_file() {
                listing.is_package |= name == "__init__.py" || name == "__init__.pyi";
                listing.files.push(folders::child(folder, &name));
            }
        } else if kind.is_symlink() && entry.path().join("__init__.py").is_file() {
            listing.links.extend(entry.path().canonicalize().map(|target| (folders::child(folder, &name), target)));
        }
    }
    listing
}

/// Whether an `import` statement can spell a name.
fn is_identifier(name: &str) -> bool {
    !name.starts_with(|first: char| first.is_ascii_digit()) && name.chars().all(|it| it == '_' || it.is_alphanumeric())
}

/// Inside a package, a plain folder that no import can name holds data, unless there are tests in it.
fn drop_data(tree: &mut Tree) {
    let is_data = |folder: &&str| {
        let is_in_package = || paths::ancestors(folder).any(|above| tree.packages.contains(above));
        !is_identifier(last_name(folder)) && !tree.packages.contains(*folder) && is_in_package()
    };
    let is_test = |file: &&String| last_name(file).contains("test_") || last_name(file).contains("_test");
    let tested: Set<String> = tree
        .files
        .iter()
        .filter(is_test)
        .flat_map(|file| paths::ancestors(file).filter(is_data))
        .map(String::from)
        .collect();
    tree.files.retain(|file| paths::ancestors(file).filter(is_data).all(|folder| tested.contains(folder)));
}

pub(super) fn last_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}
