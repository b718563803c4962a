//! The imports that lead from one member of a workspace into another.

use edgewise_core::NodeId;
use edgewise_core::imported::{Excerpt, FileNumber};

use super::project::{Project, Scope};
use super::resolve::Request;
use super::scan::{Form, Scanner};
use super::{each_source, read_source, runners};
use crate::folders::{folder_of, name_of};
use crate::usage::{Members, Role, Use, Way};
use crate::workspace::js::Links;

/// No specifier is longer.
const LONGEST: usize = 512;

/// `is_wanted` takes a member and one that it imports. A file that can hold no such import is not parsed.
pub(crate) fn uses(members: &Members, is_wanted: &(dyn Fn(NodeId, NodeId) -> bool + Sync)) -> Vec<Use> {
    let links = Links::all(members.root, true);
    let project = Project::new(members.root, members.files(), &links);
    let search = Search { project: &project, members, is_wanted };
    each_source(&project, |file, scanner| search.in_file(file, scanner).unwrap_or_default()).concat()
}

struct Search<'s> {
    project: &'s Project<'s>,
    members: &'s Members<'s>,
    is_wanted: &'s (dyn Fn(NodeId, NodeId) -> bool + Sync),
}

impl Search<'_> {
    fn in_file(&self, file: FileNumber, scanner: &mut Scanner) -> Option<Vec<Use>> {
        let path = self.project.sources.paths[file as usize];
        let dialect = self.project.sources.names[file as usize].dialect;
        let (user, home) = self.members.owner(path)?;
        // A package inside a member, such as a template or a fixture, has dependencies of its own.
        if self.project.owner(folder_of(path)).is_some_and(|owner| owner.len() > home.len()) {
            return None;
        }
        let text = read_source(self.project.root, path).ok()?;
        let scope = self.project.scope(path);
        let request = Form::Static.request(&scope, dialect);
        possible_specifiers(&text).find(|specifier| self.may_leave(user, home, specifier, request))?;

        let mut found = Vec::new();
        let mut excerpt = Excerpt::new(text.as_bytes());
        for reference in scanner.scan(&text, dialect).references {
            let Some(kind) = reference.form.kind(&scope) else { continue };
            if let Some((needed, way)) =
                self.leads_to(user, &reference.specifier, reference.form.request(&scope, dialect))
            {
                found.push((needed, way, kind, excerpt.keep(reference.offset)));
            }
        }
        let excerpt = excerpt.finish();
        let role = Role::of(&path[home.len()..], is_for_development(path));
        let complete = |(needed, way, kind, position)| Use {
            user,
            needed,
            way,
            kind,
            path: path.into(),
            excerpt: excerpt.clone(),
            position,
            role,
        };
        Some(found.into_iter().map(complete).collect())
    }

    /// The same as [`Self::leads_to`], but quick for the many paths that plainly stay inside their member.
    fn may_leave(&self, user: NodeId, home: &str, specifier: &str, request: Request) -> bool {
        let Scope { folder, .. } = request.scope;
        if specifier.starts_with('.') && !self.members.has_inner(home) {
            let depth = folder[home.len()..].matches('/').count();
            if specifier.matches("..").count() <= depth {
                return false;
            }
        }
        self.leads_to(user, specifier, request).is_some()
    }

    /// The wanted member that a specifier leads into.
    fn leads_to(&self, user: NodeId, specifier: &str, request: Request) -> Option<(NodeId, Way)> {
        let found = self.project.resolve(specifier, request);
        let (needed, way) = match found.package.and_then(|named| named.folder) {
            Some(folder) => (self.members.at(&folder)?, Way::Name),
            None => {
                let source = found.files.first().map(|&file| self.project.sources.paths[file as usize]);
                (self.members.owner(source.or(found.asset.as_deref())?)?.0, Way::Path)
            }
        };
        (needed != user && (self.is_wanted)(user, needed)).then_some((needed, way))
    }
}

/// Every string that stands where a specifier may, and some that are none.
fn possible_specifiers(text: &str) -> impl Iterator<Item = &str> {
    let bytes = text.as_bytes();
    memchr::memchr3_iter(b'"', b'\'', b'`', bytes).filter_map(move |opening| {
        let before = bytes[..opening].trim_ascii_end();
        let starts_a_line = bytes[before.len()..opening].contains(&b'\n');
        let follows_a_call = before.strip_suffix(b"(").map(<[u8]>::trim_ascii_end);
        let follows = |word: &str| follows_a_call.unwrap_or(before).ends_with(word.as_bytes());
        // A comment may stand before it, so it may also follow the end of one.
        let keywords = ["from", "import", "require", "*/", "?", " :", "src=", "path=", "types="];
        if !starts_a_line && !keywords.into_iter().any(follows) {
            return None;
        }
        let rest = &bytes[opening + 1..bytes.len().min(opening + LONGEST)];
        let length = memchr::memchr2(bytes[opening], b'\n', rest)?;
        Some(&text[opening + 1..][..length])
    })
}

fn is_for_development(path: &str) -> bool {
    runners::is_test(path)
        || [".config.", ".setup.", ".stories.", ".cy."].iter().any(|word| name_of(path).contains(word))
}
