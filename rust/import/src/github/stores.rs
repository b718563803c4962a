//! The artifacts and caches that a job leaves and takes.

use std::sync::Arc;

use edgewise_core::imported::Crossing;
use edgewise_core::source::Value;

use super::expression::{as_key, as_pattern, may_overlap};
use super::job::{action, script};
use crate::files::text;
use crate::shell;
use crate::transfers::{Handed, Key};

#[derive(Clone, Default)]
pub(super) struct Stores {
    /// Patterns for the names of artifacts.
    uploads: Vec<String>,
    downloads: Vec<String>,
    /// Each key with its text.
    saves: Vec<(Key, Arc<str>)>,
    restores: Vec<Key>,
}

impl Stores {
    pub fn note(&mut self, step: Value) {
        let action = action(step);
        let input = |key| text(step.get("with")?, key);
        let artifact = |key, default| as_pattern(input(key).unwrap_or(default));
        let is_this_run = input("run-id").is_none_or(|run| run.contains("github.run_id"));
        match action.as_str() {
            "actions/upload-artifact" => self.uploads.push(artifact("name", "artifact")),
            "actions/upload-pages-artifact" => self.uploads.push(artifact("name", "github-pages")),
            "actions/deploy-pages" => self.downloads.push(artifact("artifact_name", "github-pages")),
            "actions/download-artifact" if is_this_run => {
                self.downloads.push(artifact("name", input("pattern").unwrap_or("*")))
            }
            "actions/upload-artifact/merge" => {
                self.downloads.push(artifact("pattern", "*"));
                self.uploads.push(artifact("name", "merged-artifacts"));
            }
            _ => {}
        }
        if let Some((part, key)) = action.strip_prefix("actions/cache").zip(input("key")) {
            if part != "/restore" {
                self.saves.push((as_key(key), key.split_whitespace().collect::<String>().into()));
            }
            let fallbacks = input("restore-keys").unwrap_or_default().lines().filter(|line| !line.trim().is_empty());
            // GitHub restores any cache whose key starts with one of these.
            for mut start in [key].into_iter().chain(fallbacks).filter(|_| part != "/save").map(as_key) {
                start.push_unknown("");
                self.restores.push(start);
            }
        }
        for command in shell::parse(&script(step).unwrap_or_default()).commands() {
            let Some(arguments) = shell::arguments(command, "gh run download") else { continue };
            let named =
                arguments.windows(2).filter(|pair| ["-n", "--name", "-p", "--pattern"].contains(&&*pair[0].text));
            let names: Vec<String> = named.map(|pair| pair[1].text.to_string()).collect();
            let is_known = !names.is_empty() && !names.iter().any(|name| name.contains('$'));
            self.downloads.extend(if is_known { names } else { vec!["*".into()] });
        }
    }

    pub fn add(&mut self, other: &Stores) {
        fn join<T: Clone + PartialEq>(own: &mut Vec<T>, more: &[T]) {
            own.extend(Vec::from_iter(more.iter().filter(|item| !own.contains(item)).cloned()));
        }
        join(&mut self.uploads, &other.uploads);
        join(&mut self.downloads, &other.downloads);
        join(&mut self.saves, &other.saves);
        join(&mut self.restores, &other.restores);
    }

    pub fn takes_any(&self) -> bool {
        !(self.downloads.is_empty() && self.restores.is_empty())
    }

    pub fn taken_from<'a>(&'a self, sender: &'a Stores) -> impl Iterator<Item = Handed> + 'a {
        let artifacts = sender.uploads.iter().filter(|name| self.downloads.iter().any(|own| may_overlap(own, name)));
        let caches = sender.saves.iter().filter(|(key, _)| self.restores.iter().any(|own| own.may_equal(key)));
        let artifacts = artifacts.map(|name| (Crossing::Artifact, name.as_str().into()));
        artifacts.chain(caches.map(|(_, written)| (Crossing::Cache, written.clone())))
    }
}
