//! The files that a node reads, as parts of its key.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use edgewise_core::definition::Definition;
use edgewise_core::hash::Digest;
use edgewise_core::schema::Field;

use super::{Description, Folder, Scan, Setting, Topic};
use crate::digests::Patience;
use crate::shown;
use crate::spread::spread;
use crate::system::{Kind, Stat, is_absent};
use crate::walk::{self, Found, Pattern};

/// A file as a key sees it: through a link, and with the link's own text.
struct Content {
    link: Option<Vec<u8>>,
    file: Option<(Stat, Digest)>,
}

impl Scan<'_> {
    fn walk(&self, pattern: &Pattern, exclusions: &[Pattern]) -> io::Result<Arc<Vec<Found>>> {
        let texts: Vec<&[u8]> = [pattern].into_iter().chain(exclusions).map(Pattern::bytes).collect();
        let host = self.host;
        self.walks.get(&texts.join(&0), || walk::inputs(&host.root, pattern, exclusions, &host.store).map(Arc::new))
    }

    fn content(&self, found: &Found, patience: &Patience) -> io::Result<Content> {
        let root = &self.host.root;
        let link = (found.stat.kind == Kind::Link).then(|| root.link_target(&found.path)).transpose()?;
        let file = match if link.is_some() { root.stat(&found.path, true)? } else { Some(found.stat) } {
            Some(stat) if stat.kind.is_file() => {
                Some((stat, self.host.digests.of(root, &found.path, &stat.stamp, patience)?))
            }
            Some(stat) if link.is_none() => Some((stat, Digest::default())),
            _ => None,
        };
        Ok(Content { link, file })
    }

    /// Adds files, which are sorted, under a topic.
    pub(super) fn add_files(
        &self,
        topic: Topic,
        found: &[Found],
        patience: &Patience,
        out: &mut Description,
    ) -> io::Result<()> {
        let mut add = |found: &Found, content: io::Result<Content>| {
            let Content { link, file } = match content {
                Err(error) if is_absent(&error) => return Ok(()),
                content => content?,
            };
            if let Some(target) = link {
                out.add(Topic::Link, &found.path, &target);
                out.witness(&found.path, found.stat.stamp);
            }
            if let Some((stat, digest)) = file {
                out.add_file(topic, &found.path, stat.kind, &digest);
                if stat.kind.is_file() {
                    out.witness(&found.path, stat.stamp);
                }
            }
            Ok(())
        };
        if found.len() < 16 {
            return found.iter().try_for_each(|found| add(found, self.content(found, patience)));
        }
        let size: u64 = found.iter().map(|found| found.stat.stamp.size).sum();
        let contents = spread(found, if size > 64 << 20 { 1 } else { 512 }, |found| self.content(found, patience));
        found.iter().zip(contents).try_for_each(|(found, content)| add(found, content))
    }

    /// The folders in which a pattern takes in every file, less those that the node itself writes into.
    fn whole_folders(&self, pattern: &Pattern, walked: &[Found], own: &[Pattern]) -> Vec<Folder> {
        let around = walked.iter().flat_map(|file| walk::ancestors(&file.path)).chain([pattern.prefix()]);
        let is_written = |folder: &[u8]| {
            let is_above =
                |output: &Pattern| output.owns(folder) || output.is_glob && walk::is_within(folder, output.prefix());
            own.iter().any(|output| walk::is_within(output.prefix(), folder) || is_above(output))
        };
        let is_whole = |folder: &&[u8]| pattern.matches(&[folder, &b"/\x01"[..]].concat()) && !is_written(folder);
        let look = |path: &[u8]| {
            let stamp = self.host.root.stat(path, true).ok()??.stamp;
            Some(Folder {
                path: path.into(),
                stamp,
                entries: std::fs::read_dir(self.host.root.join(path)).ok()?.count(),
            })
        };
        around.collect::<BTreeSet<_>>().into_iter().filter(is_whole).filter_map(look).collect()
    }

    pub(super) fn add_inputs(
        &self,
        definition: Definition,
        Setting { has_parents, may_lack }: Setting,
        patience: &Patience,
        out: &mut Description,
    ) -> io::Result<()> {
        let mut wanted = walk::patterns(definition, Field::Inputs);
        let exclusions: Vec<Pattern> = wanted.extract_if(.., |pattern| pattern.excludes).collect();
        let (mut found, mut foreseen, mut own) = (Vec::with_capacity(wanted.len()), Vec::new(), None);
        for pattern in &wanted {
            let mut is_own = |path: &[u8]| {
                own.get_or_insert_with(|| walk::own_patterns(definition)).iter().any(|output| output.owns(path))
            };
            let known = foreseen.len();
            if let Some(overlay) = &self.overlay {
                let is_taken = |path: &[u8]| !exclusions.iter().any(|exclusion| exclusion.matches(path));
                foreseen.extend(overlay.matching(pattern).into_iter().filter(|file| is_taken(&file.0)));
            }
            if !pattern.is_glob {
                let path = pattern.bytes();
                let stat = self.stat(path, has_parents || wanted.len() > 1)?;
                let target = match stat {
                    Some(Stat { kind: Kind::Link, .. }) => self.host.root.stat(path, true)?,
                    stat => stat,
                };
                match target.map(|target| target.kind) {
                    None if may_lack || foreseen.len() > known => continue,
                    None => return Err(io::Error::other(format!("its input {} does not exist", shown(path)))),
                    Some(Kind::Other) => {
                        let message = format!("its input {} is no file, so its content can't enter a key", shown(path));
                        return Err(io::Error::new(ErrorKind::InvalidInput, message));
                    }
                    Some(kind) => {
                        found.extend(stat.filter(|_| !path.is_empty()).map(|stat| Found { path: path.into(), stat }));
                        if kind != Kind::Folder {
                            continue;
                        }
                    }
                }
            }
            let walked = self.walk(pattern, &exclusions)?;
            found.extend(walked.iter().filter(|file| !is_own(&file.path)).cloned());
            if out.stamps.is_some() {
                out.unmatched.extend((walked.is_empty() && pattern.is_glob).then(|| pattern.text.to_string()));
                // What came and went has left no name to hold against an exclusion.
                if exclusions.is_empty() {
                    out.folders.extend(self.whole_folders(pattern, &walked, &walk::own_patterns(definition)));
                }
            }
        }
        found.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        found.dedup_by(|a, b| a.path == b.path);
        let Some(overlay) = &self.overlay else { return self.add_files(Topic::Input, &found, patience, out) };
        found.retain(|file| !overlay.replaces(&file.path));
        foreseen.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        foreseen.dedup();
        let mut rest = &found[..];
        for (path, kind, digest) in foreseen {
            let before = rest.split_off(..rest.partition_point(|file| file.path < path)).unwrap_or_default();
            self.add_files(Topic::Input, before, patience, out)?;
            out.add_file(Topic::Input, &path, kind, &digest);
        }
        self.add_files(Topic::Input, rest, patience, out)
    }
}
