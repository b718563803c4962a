//! What an installation would link into each package's `node_modules`.

use edgewise_core::imported::Outline;
use edgewise_core::table::Map;

use super::resolver::{Resolver, Target};
use super::settings::Settings;
use super::{Dependency, members};
use crate::files::parent;
use crate::{Importer, Root};

/// The local packages of one workspace. Its folders start at the root that it was read for.
#[derive(Default)]
pub(crate) struct Links {
    home: String,
    /// By the dependent's folder, and then by the name under which it declares the other.
    declared: Map<String, Map<String, String>>,
    /// The members that have each name.
    members: Map<String, Vec<String>>,
}

impl Links {
    /// Those of each workspace in a folder or just below it. One that can't be read has none.
    pub fn all(root: &Root, only_at_top: bool) -> Vec<Links> {
        let top = root.path("");
        let found = crate::discover(&top, only_at_top).into_iter().filter(|found| found.importer == Importer::Js);
        let read = |found: crate::Found| {
            let folder = parent(&found.path);
            let home = folder.strip_prefix(&top).unwrap_or(&folder).to_str()?;
            Links::read(root, &root.join("", home), found.path.file_name()?.to_str()?)
        };
        found.filter_map(read).collect()
    }

    fn read(outer: &Root, home: &str, manifest: &str) -> Option<Links> {
        let root = Root::new(outer.path(home));
        // Whatever is wrong with the workspace is reported where it is the graph.
        let mut unused = Outline::default();
        let settings = Settings::read(&root.load(manifest)?, &root, &mut unused).ok()?;
        let members = members::find(&root, &settings, &mut unused);
        let resolver = Resolver::new(&root, &settings, &members);
        let mut links = Links { home: home.into(), ..Links::default() };
        let mut link = |from: &str, dependencies: &[Dependency]| {
            let local = |dependency: &Dependency| {
                // An override comes last, and wins.
                let folders = resolver.targets(from, dependency).filter_map(|target| match target {
                    Target::Member(member) => Some(resolver.folder(member).to_owned()),
                    Target::Ambiguous(members) | Target::Perhaps(members, _) => {
                        Some(resolver.folder(*members.first()?).to_owned())
                    }
                    Target::Folder(folder) => Some(folder),
                    _ => None,
                });
                Some((dependency.name.clone(), outer.join(home, &folders.last()?)))
            };
            links.declared.insert(outer.join(home, from), dependencies.iter().filter_map(local).collect());
        };
        link("", &settings.own.dependencies);
        members.iter().for_each(|member| link(&member.folder, &member.manifest.dependencies));
        for member in &members {
            if let Some((name, _)) = &member.manifest.name {
                links.members.entry(name.clone()).or_default().push(outer.join(home, &member.folder));
            }
        }
        Some(links)
    }

    /// Where a dependency of the package in `from` leads, if that is local.
    pub fn declared(&self, from: &str, name: &str) -> Option<&str> {
        self.declared.get(from)?.get(name).map(String::as_str)
    }

    /// The member that a folder of this workspace would mean by a name: of several, the nearest.
    pub fn member(&self, from: &str, name: &str) -> Option<&str> {
        let named = self.members.get(name).filter(|_| crate::folders::is_inside(from, &self.home))?;
        let shared = |folder: &&String| folder.split('/').zip(from.split('/')).take_while(|(a, b)| a == b).count();
        named.iter().max_by_key(shared).map(String::as_str)
    }
}
