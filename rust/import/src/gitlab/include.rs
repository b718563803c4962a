//! Merges a pipeline's file with the local files that it includes.

use edgewise_core::findings::{Code, Problem, quote};
use edgewise_core::imported::Outline;
use edgewise_core::source::{Place, yaml};
use edgewise_core::table::Set;
use edgewise_core::{limits, paths};

use super::item::{Content, Entry, Inputs, Item, overlay};
use crate::files::{expect_mapping, is_outside, shifted};
use crate::{File, Root, Step, folders};

/// GitLab's own default is 150.
const MOST_INCLUDES: usize = 2000;

pub(super) struct Merged {
    pub top: Item,
    /// Every include was read, so that what is not here does not exist.
    pub is_complete: bool,
    /// The files whose `stages` may be the ones that count, in the order of merging. Null stands for none.
    pub stage_holders: Vec<Item>,
}

struct Includer<'a> {
    root: &'a Root,
    outline: &'a mut Outline,
    /// The top-level entries of every file, in the order in which they override each other.
    entries: Vec<Entry>,
    seen: Set<String>,
    count: usize,
    stage_holders: Vec<Item>,
    /// How many of the includes that are being read have `rules`.
    conditions: usize,
    is_complete: bool,
}

pub(super) fn merge(file: &File, root: &Root, outline: &mut Outline) -> Step<Merged> {
    let mut includer = Includer {
        root,
        outline,
        entries: Vec::new(),
        seen: Set::default(),
        count: 0,
        stage_holders: vec![Item::NULL],
        conditions: 0,
        is_complete: true,
    };
    includer.seen.insert(file.name.clone());
    includer.add(file, 0, &Item::NULL, 0)?;
    let entries = overlay(includer.entries.into_iter(), [].into_iter(), Item::merged);
    Ok(Merged {
        top: Item { place: 0, content: Content::Map(entries) },
        is_complete: includer.is_complete,
        stage_holders: includer.stage_holders,
    })
}

/// Where the pipeline starts, after a first document that holds `spec`.
fn header_end(text: &str) -> Option<usize> {
    let (mut offset, mut is_header) = (0, false);
    for line in text.split_inclusive('\n') {
        match line.trim_end() {
            marker if marker.starts_with("---") && is_header => return Some(offset),
            blank if is_header || blank.is_empty() || blank.trim_start().starts_with('#') || blank == "---" => {}
            first if first.starts_with("spec:") => is_header = true,
            _ => return None,
        }
        offset += line.len();
    }
    None
}

fn document(text: &str, base: Place, inputs: &Inputs) -> Step<Item> {
    let tree = yaml::parse_with_repeated_merges(text).map_err(|problem| shifted(*problem, base))?;
    expect_mapping(tree.root()).map_err(|problem| shifted(*problem, base))?;
    Ok(Item::new(tree.root(), base, inputs))
}

impl Includer<'_> {
    fn add(&mut self, file: &File, base: Place, given: &Item, depth: usize) -> Step {
        let text = file.sound().map_err(|problem| shifted(*problem, base))?;
        let start = header_end(text).unwrap_or(0);
        let header = document(&text[..start], base, &Inputs::default())?;
        let declared = header.get("spec").and_then(|spec| spec.get("inputs")).map_or(&[][..], Item::entries);
        let value =
            |input: &Entry| Some((input.key.clone(), given.get(&input.key).or(input.value.get("default"))?.clone()));
        let has_default = |input: &Entry| input.value.entries().iter().any(|entry| &*entry.key == "default");
        for input in declared.iter().filter(|&input| value(input).is_none() && !has_default(input)) {
            self.is_complete = false;
            let message = format!("the input {} has no value, so what it decides is not known", quote(&input.key));
            let help = "give it a `default`, or check a pipeline that includes this file with a value";
            self.outline.problems.push(Problem::new(Code::UnresolvedImport, message).at(input.place).help(help));
        }
        let top = document(
            &text[start..],
            base.saturating_add(start as Place),
            &declared.iter().filter_map(value).collect(),
        )?;
        for include in top.get("include").map_or(&[][..], Item::one_or_many) {
            let is_conditional = usize::from(include.get("rules").is_some());
            self.conditions += is_conditional;
            self.follow(include, depth)?;
            self.conditions -= is_conditional;
        }
        if top.get("stages").is_some() {
            if self.conditions == 0 {
                self.stage_holders.clear();
            }
            self.stage_holders.push(top.clone());
        }
        self.entries.extend_from_slice(top.entries());
        Ok(())
    }

    fn follow(&mut self, include: &Item, depth: usize) -> Step {
        let local = include.get("local").unwrap_or(include);
        let path = self.root.join("", local.text().trim_start_matches('/'));
        if local.text().is_empty() || local.text().contains("://") || path.contains('$') || is_outside(&path) {
            let remote =
                ["project", "component", "template", "remote"].iter().find_map(|key| include.get(key)).unwrap_or(local);
            let why = if remote.text().contains('$') { "depends on a variable" } else { "is not in this repository" };
            self.miss(format!("the include {} {why}, so it was not read", quote(remote.text())), remote.place);
            return Ok(());
        }
        let given = include.get("inputs").unwrap_or(&Item::NULL);
        for path in if path.contains('*') { self.matching(&path) } else { vec![path] } {
            let Some(file) = self.root.load(&path) else {
                self.miss(format!("the include {} does not exist", quote(&path)), local.place);
                continue;
            };
            // With other inputs, the same file makes other jobs.
            if !self.seen.insert(file.name.clone()) && given.is_null() {
                continue;
            }
            self.count += 1;
            if self.count > MOST_INCLUDES || depth >= limits::NESTING {
                let message = format!(
                    "more than {MOST_INCLUDES} files are included, or more than {} inside each other",
                    limits::NESTING
                );
                return Err(Box::new(
                    Problem::new(Code::LimitExceeded, message)
                        .at(local.place)
                        .help("check for a file that includes itself"),
                ));
            }
            let base = file.add_to(self.outline);
            self.add(&file, base, given, depth + 1)?;
        }
        Ok(())
    }

    fn miss(&mut self, message: String, place: Place) {
        self.is_complete = false;
        let help = "its jobs are missing from the graph; to check them too, save the pipeline editor's full configuration to a file";
        self.outline.problems.push(Problem::new(Code::UnresolvedImport, message).at(place).help(help));
    }

    /// To GitLab, `**` is any text, slashes included: `a/**/*.yml` leaves out `a/b.yml`, and `a/**.yml` does not.
    fn matching(&self, pattern: &str) -> Vec<String> {
        let glob = pattern.replace("**/", "*/**/").replace("**.", "**/*.");
        let (folders, _) = glob.rsplit_once('/').unwrap_or_default();
        let folders = if glob.ends_with("**") { &glob } else { folders };
        let mut found = Vec::new();
        for folder in folders::matching(self.root, folders, |name| name == ".git") {
            found.extend(folders::list(self.root, &folder).files.iter().map(|name| folders::child(&folder, name)));
        }
        found.retain(|path| {
            paths::matches_glob(&glob, path.as_bytes()) && (path.ends_with(".yml") || path.ends_with(".yaml"))
        });
        found.sort_unstable();
        found
    }
}
