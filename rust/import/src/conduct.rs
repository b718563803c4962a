//! What a CI job does, gathered from its name, its scripts and its steps.

use edgewise_core::imported::{Details, Gap};
use edgewise_core::shell::{self, Command, Direction, Word};

use crate::stores::{ImageUse, Name, Stores};

/// Commands that change something outside the pipeline. Other words may stand between these.
const PUBLISHING: [&str; 45] = [
    "aws s3 sync",
    "buildah push",
    "buildctl push=true",
    "cargo publish",
    "cosign sign",
    "crane copy",
    "crane push",
    "crane tag",
    "docker --push",
    "docker imagetools create",
    "docker push",
    "docker-compose push",
    "executor --destination",
    "gem push",
    "gh issue create",
    "gh pr comment",
    "gh pr create",
    "gh pr merge",
    "gh release create",
    "gh release delete",
    "gh release edit",
    "gh release upload",
    "gh workflow run",
    "git push",
    "glab release create",
    "helm install",
    "helm push",
    "helm upgrade",
    "kubectl apply",
    "kubectl delete",
    "mvn deploy",
    "npm publish",
    "nuget push",
    "oras push",
    "pnpm publish",
    "podman push",
    "poetry publish",
    "release-cli create",
    "skopeo copy",
    "terraform apply",
    "terraform destroy",
    "tofu apply",
    "twine upload",
    "uv publish",
    "yarn publish",
];
const IMAGE_BUILDING: [&str; 9] = [
    "buildah bud",
    "buildah build",
    "buildctl build",
    "docker bake",
    "docker build",
    "docker-compose build",
    "executor --destination",
    "ko build",
    "podman build",
];
const IMAGE_TOOLS: [&str; 10] =
    ["buildah", "cosign", "crane", "docker", "docker-compose", "grype", "oras", "podman", "skopeo", "trivy"];

/// Commands whose words are only text to print or to compare.
const IDLE: [&str; 11] = [":", "[", "[[", "echo", "exit", "false", "printf", "set", "sleep", "test", "true"];

/// How words start that suggest a change outside the pipeline, wherever they stand.
const ACTING: [&str; 3] = ["deploy", "promot", "publish"];
/// Words that suggest one in the name of a job or a stage. In a command they mostly mean something else.
const ACTING_NAMES: [&str; 18] = [
    "announce",
    "cleanup",
    "destroy",
    "merge",
    "notification",
    "notify",
    "prod",
    "production",
    "push",
    "release",
    "rollback",
    "rollout",
    "sign",
    "staging",
    "stop",
    "tag",
    "teardown",
    "upload",
];
const PREPARING_NAMES: [&str; 29] = [
    "approval",
    "approve",
    "auth",
    "authorize",
    "bootstrap",
    "cache",
    "caches",
    "container",
    "containers",
    "create",
    "dependencies",
    "deps",
    "docker",
    "image",
    "images",
    "init",
    "install",
    "migrate",
    "permission",
    "permissions",
    "prep",
    "prepare",
    "provision",
    "seed",
    "setup",
    "start",
    "wait",
    "warm",
    "warmup",
];

/// The first few gaps say enough, and keep a job's size bounded however often files call each other.
const MOST_GAPS: usize = 5;

#[derive(Clone, Default)]
pub(crate) struct Conduct {
    pub details: Details,
    pub stores: Stores,
}

impl Conduct {
    pub fn note_gap(&mut self, gap: Gap) {
        let gaps = &mut self.details.gaps;
        let is_first_unread = gap.is_unread() && !gaps.iter().any(Gap::is_unread);
        if is_first_unread || gaps.len() < MOST_GAPS && !gaps.contains(&gap) {
            gaps.push(gap);
        }
    }

    /// Notes each of a mapping's keys that is not among the known ones.
    pub fn note_keys<'k>(&mut self, keys: impl Iterator<Item = &'k str>, known: &[&str]) {
        for key in keys.filter(|key| !known.contains(key)) {
            self.note_gap(Gap::Key(key.into()));
        }
    }

    /// Takes hints from the name of a job or of its stage.
    pub fn note_name(&mut self, name: &str) {
        self.note_acting_word(name);
        let hints = &mut self.details.hints;
        for word in words(name) {
            if ACTING_NAMES.contains(&word.as_str()) {
                hints.acts.get_or_insert_with(|| name.into());
            } else if PREPARING_NAMES.contains(&word.as_str()) {
                hints.prepares.get_or_insert_with(|| name.into());
            }
        }
    }

    /// Takes a hint from an action, or from a word of a command such as `./deploy.sh`.
    pub fn note_acting_word(&mut self, text: &str) {
        let is_long_enough = ACTING.iter().any(|start| start.len() <= text.len());
        if is_long_enough && words(text).iter().any(|word| ACTING.iter().any(|start| word.starts_with(start))) {
            self.details.hints.acts.get_or_insert_with(|| text.into());
        }
    }

    /// Returns whether the script only prints.
    pub fn note_script(&mut self, script: &str) -> bool {
        let parsed = shell::parse(script);
        if parsed.is_malformed {
            self.note_unread_script(script);
        }
        for command in parsed.commands() {
            let words: Vec<&str> = command.words.iter().map(|word| &*word.text).collect();
            if words.first().is_some_and(|program| !IDLE.contains(program)) {
                self.note_command(&words);
            }
        }
        !parsed.is_malformed && parsed.commands().all(is_idle)
    }

    pub fn note_unread_script(&mut self, script: &str) {
        let first_line = script.trim_start().lines().next().unwrap_or_default();
        self.note_gap(Gap::Script(first_line.chars().take(60).collect()));
    }

    fn note_command(&mut self, command: &[&str]) {
        let keywords: Vec<&str> = command.iter().map(|word| keyword(word)).collect();
        let is = |phrase: &&str| has_phrase(&keywords, phrase);
        if !command.iter().any(|word| word.starts_with("--dry-run") || *word == "--no-push") {
            self.details.publishes |= PUBLISHING.iter().any(is);
            command.iter().filter(|word| !word.starts_with('-')).for_each(|word| self.note_acting_word(word));
        }
        if IMAGE_BUILDING.iter().any(is) {
            self.stores.build_images(option_values(command, &["-t", "--tag", "--destination"]));
        }
        if IMAGE_TOOLS.iter().any(is) {
            self.stores.use_image(ImageUse::Any);
        }
        if is(&"gh run download") {
            let names = option_values(command, &["-n", "--name", "-p", "--pattern"]);
            if names.is_empty() || names.iter().any(|name| name.contains('$')) {
                self.stores.download(Name::any());
            } else {
                names.into_iter().for_each(|name| self.stores.download(Name::from_glob(name)));
            }
        } else if command.iter().any(|word| word.contains("/actions/") && word.contains("/artifacts")) {
            // GitHub's API, through `gh api` or `curl`.
            self.stores.download(Name::any());
        }
    }

    /// Takes on all that a called workflow or action does.
    pub fn add(&mut self, inner: &Conduct) {
        let details = &mut self.details;
        details.has_environment |= inner.details.has_environment;
        details.has_write_permissions |= inner.details.has_write_permissions;
        details.has_secrets |= inner.details.has_secrets;
        details.publishes |= inner.details.publishes;
        details.is_self_hosted |= inner.details.is_self_hosted;
        details.uses_local_action |= inner.details.uses_local_action;
        if details.hints.acts.is_none() {
            details.hints.acts.clone_from(&inner.details.hints.acts);
        }
        inner.details.gaps.iter().for_each(|gap| self.note_gap(gap.clone()));
        self.stores.add(&inner.stores);
    }
}

/// Whether it only sets a variable, prints to the log or to the job's summary, or ends the script.
fn is_idle(command: &Command) -> bool {
    let is_display = |to: &Word| to.text.contains("GITHUB_STEP_SUMMARY") || to.text.starts_with("/dev/");
    let only_prints = match command.words.split_first() {
        Some((program, files)) if program.text == "tee" => {
            files.iter().all(|file| file.text == "-a" || is_display(file))
        }
        Some((program, [])) if program.text == "cat" => true,
        Some((program, _)) => IDLE.contains(&&*program.text),
        None => true,
    };
    let mut writes = command.redirections.iter().filter(|each| each.direction == Direction::Write);
    only_prints && writes.all(|write| is_display(&write.target))
}

/// The words of a name such as `publishDocs` or `e2e-setup`, in lower case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for character in name.chars() {
        if previous.is_ascii_lowercase() && character.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if character.is_ascii_alphabetic() { character.to_ascii_lowercase() } else { ' ' });
        previous = character;
    }
    spaced.split_whitespace().map(String::from).collect()
}

/// A program without its folder, an option without its value, or the last entry of a list.
fn keyword(word: &str) -> &str {
    match word.split_once('=') {
        Some((option, _)) if option.starts_with('-') && !word.contains(',') => option,
        _ => word.rsplit(['/', ',']).next().unwrap_or(word),
    }
}

/// Whether the command has the phrase's words in order, so that wrappers and options don't hide them.
fn has_phrase(keywords: &[&str], phrase: &str) -> bool {
    let mut rest = keywords.iter();
    phrase.split(' ').all(|wanted| rest.any(|&word| word == wanted))
}

/// The values of options that are written `-n value` or `--name=value`.
fn option_values<'w>(command: &[&'w str], options: &[&str]) -> Vec<&'w str> {
    let mut values = Vec::new();
    for (at, word) in command.iter().enumerate() {
        match word.split_once('=') {
            Some((option, value)) if options.contains(&option) => values.push(value),
            None if options.contains(word) => values.extend(command.get(at + 1)),
            _ => {}
        }
    }
    values
}
