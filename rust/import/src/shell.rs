//! What a job's script does, as far as its words tell.

pub(crate) use edgewise_core::shell::parse;
use edgewise_core::shell::{Command, Direction, Word};

/// Commands that change something outside the pipeline, by their first words.
const PUBLISHING: [&str; 27] = [
    "aws s3 sync",
    "cargo publish",
    "docker push",
    "gem push",
    "gh pr merge",
    "gh release create",
    "gh release delete",
    "gh release edit",
    "gh release upload",
    "git push",
    "glab release create",
    "helm install",
    "helm push",
    "helm upgrade",
    "kubectl apply",
    "mvn deploy",
    "npm publish",
    "pnpm publish",
    "podman push",
    "poetry publish",
    "release-cli create",
    "terraform apply",
    "tofu apply",
    "twine upload",
    "uv publish",
    "yarn npm publish",
    "yarn publish",
];
const IDLE: [&str; 11] = [":", "[", "[[", "echo", "exit", "false", "printf", "set", "sleep", "test", "true"];

/// The words after `phrase`, if the command starts with it.
pub(crate) fn arguments<'c, 'a>(command: &'c Command<'a>, phrase: &str) -> Option<&'c [Word<'a>]> {
    let skipped = command.words.iter().take_while(|word| word.text == "sudo" || word.text.contains('=')).count();
    let mut rest = &command.words[skipped..];
    for expected in phrase.split(' ') {
        rest.split_off_first().filter(|word| word.text == expected)?;
    }
    Some(rest)
}

pub(crate) fn publishes(script: &str) -> bool {
    let is_real = |rest: &[Word]| !rest.iter().any(|word| word.text.starts_with("--dry-run"));
    parse(script)
        .commands()
        .any(|command| PUBLISHING.iter().any(|known| arguments(command, known).is_some_and(is_real)))
}

/// Whether it only prints, to the log or to the job's summary, and ends.
pub(crate) fn is_idle(script: &str) -> bool {
    let is_display = |to: &Word| to.text.contains("GITHUB_STEP_SUMMARY") || to.text.starts_with("/dev/");
    let is_idle = |command: &Command| {
        let only_shows = |words: &[Word]| words.iter().all(|word| word.text == "-a" || is_display(word));
        let is_tee = arguments(command, "tee").is_some_and(only_shows);
        let mut writes = command.redirections.iter().filter(|each| each.direction == Direction::Write);
        (is_tee || command.words.first().is_none_or(|program| IDLE.contains(&&*program.text)))
            && command.assignments.is_empty()
            && writes.all(|write| is_display(&write.target))
    };
    let script = parse(script);
    !script.is_malformed && script.commands().all(is_idle)
}
