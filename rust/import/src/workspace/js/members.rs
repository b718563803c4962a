//! Which folders are members of a JavaScript workspace. The package managers differ in what a `!` leaves out.

use edgewise_core::findings::{Code, Problem, quote};
use edgewise_core::imported::Outline;
use edgewise_core::paths;
use edgewise_core::table::Set;

use super::settings::{Manager, Settings};
use super::{Manifest, extglob, manifest, name_from_folder};
use crate::workspace::{Member, load};
use crate::{Root, folders};

pub(super) fn find(root: &Root, settings: &Settings, outline: &mut Outline) -> Vec<Member<Manifest>> {
    for pattern in &settings.patterns {
        // The managers disagree on whether a leading `!(` opens a group.
        if pattern.starts_with("!(") || !extglob::is_readable(pattern) {
            let message = format!("the extended glob in the pattern {} is not read", quote(pattern));
            let help = "write `{a,b}` for a choice, and a pattern of its own with `!` for what to leave out";
            outline.problems.push(Problem::new(Code::UnresolvedImport, message).at(0).help(help));
        }
    }
    let manager = settings.manager;
    let mut members = Vec::new();
    let mut seen = Set::default();
    let mut level = matching(root, "", &settings.patterns, manager);
    while !level.is_empty() {
        let found = load(root, &std::mem::take(&mut level), settings.manifests(), manifest, outline);
        if manager == Manager::Yarn {
            seen.extend(found.iter().map(|member| member.folder.clone()));
            for Member { folder, manifest, .. } in &found {
                let inner = matching(root, folder, &manifest.workspaces, manager);
                level.extend(inner.into_iter().filter(|folder| seen.insert(folder.clone())));
            }
        }
        members.extend(found);
    }
    match manager {
        Manager::Npm => {
            for Member { folder, manifest, .. } in &mut members {
                manifest.name.get_or_insert_with(|| (name_from_folder(folder).into(), 0));
            }
        }
        Manager::Yarn1 => members.retain(|Member { manifest, is_broken, .. }| {
            *is_broken || manifest.name.is_some() && manifest.version.is_some()
        }),
        _ => {}
    }
    members
}

/// One entry of a list of patterns, from the root.
struct Pattern {
    glob: String,
    is_exclusion: bool,
}

/// The folders that the patterns of the package in `home` name.
fn matching(root: &Root, home: &str, written: &[String], manager: Manager) -> Vec<String> {
    let is_shunned = |name: &str| name.starts_with('.') || name == "node_modules" || name == "bower_components";
    let pattern = |written: &String| {
        let glob = written.trim_start_matches('!');
        let is_exclusion = (written.len() - glob.len()) % 2 == 1;
        let glob = if manager == Manager::Npm { glob.trim_start_matches('/') } else { glob };
        Pattern { glob: root.join(&paths::escape(home), glob), is_exclusion }
    };
    let patterns: Vec<Pattern> = written.iter().map(pattern).collect();
    let mut found = Vec::new();
    for (at, pattern) in patterns.iter().enumerate().filter(|(_, pattern)| !pattern.is_exclusion) {
        let exclusions = exclusions(&patterns, at, manager);
        let is_kept = |folder: &String| !exclusions.iter().any(|exclusion| excludes(exclusion, folder, manager));
        let mut named = folders::matching(root, &extglob::widened(&pattern.glob), is_shunned);
        if extglob::is_extended(&pattern.glob) {
            named.retain(|folder| extglob::matches(&pattern.glob, folder));
        }
        found.extend(named.into_iter().filter(is_kept));
    }
    found.sort_unstable();
    found.dedup();
    found.retain(|folder| !folder.is_empty() && !folder.split('/').any(|name| name == "node_modules"));
    found
}

/// The exclusions that apply to what the pattern at a position finds.
fn exclusions(patterns: &[Pattern], finder: usize, manager: Manager) -> Vec<&str> {
    let applies = |at: usize, exclusion: &Pattern| match manager {
        Manager::Pnpm | Manager::Yarn => true,
        Manager::Yarn1 => false,
        Manager::Bun => paths::is_glob(&patterns[finder].glob),
        // npm forgets an exclusion altogether once it matches the text of a later pattern.
        Manager::Npm | Manager::Unknown => !patterns[at..]
            .iter()
            .any(|later| !later.is_exclusion && paths::matches_glob(&exclusion.glob, later.glob.as_bytes())),
    };
    let applying = patterns.iter().enumerate().filter(|&(at, pattern)| pattern.is_exclusion && applies(at, pattern));
    applying.map(|(_, pattern)| pattern.glob.as_str()).collect()
}

fn excludes(exclusion: &str, folder: &str, manager: Manager) -> bool {
    let matches = extglob::matches;
    // `a/**` takes in `a` itself.
    let takes_in = |folder: &str| {
        matches(exclusion, folder) || exclusion.strip_suffix("/**").is_some_and(|around| matches(around, folder))
    };
    match manager {
        Manager::Yarn => takes_in(folder) || paths::ancestors(folder).any(takes_in),
        _ => takes_in(folder),
    }
}
