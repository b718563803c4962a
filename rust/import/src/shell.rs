//! What a job's script does, as far as its words tell.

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
const KEYWORDS: [&str; 9] = ["!", "{", "}", "if", "then", "elif", "else", "fi", "sudo"];
const IDLE: [&str; 11] = [":", "[", "[[", "echo", "exit", "false", "printf", "set", "sleep", "test", "true"];

/// Each command's words, without quotes, comments or leading keywords. A redirection is a word that starts with `>`.
pub(crate) fn commands(script: &str) -> Vec<Vec<String>> {
    let (mut all, mut words, mut word) = (Vec::new(), Vec::<String>::new(), String::new());
    let (mut characters, mut quote) = (script.chars().chain(['\n']).peekable(), None);
    while let Some(character) = characters.next() {
        match character {
            _ if quote == Some(character) => quote = None,
            '\\' if quote != Some('\'') => word.extend(characters.next().filter(|&next| next != '\n')),
            // A quoted `>` must not pass for a redirection.
            '>' if quote.is_some() => word.push_str(" >"),
            _ if quote.is_some() => word.push(character),
            '\'' | '"' => quote = Some(character),
            '#' if word.is_empty() => while characters.next_if(|&next| next != '\n').is_some() {},
            '>' | '&' | ' ' if word == ">" => {}
            ' ' | '\t' | '\r' | '>' | '\n' | ';' | '&' | '|' | '(' | ')' | '`' => {
                let ended = std::mem::replace(&mut word, if character == '>' { ">".into() } else { String::new() });
                if !(ended.is_empty() || words.is_empty() && KEYWORDS.contains(&ended.as_str())) {
                    words.push(ended);
                }
                if !" \t\r>".contains(character) && !words.is_empty() {
                    all.push(std::mem::take(&mut words));
                }
            }
            _ => word.push(character),
        }
    }
    // An open quote leaves a command that has not ended.
    words.extend((!word.is_empty()).then_some(word));
    all.extend((!words.is_empty()).then_some(words));
    all
}

/// The words after `phrase`, if the command starts with it once variables are set.
pub(crate) fn arguments<'w>(command: &'w [String], phrase: &str) -> Option<&'w [String]> {
    let start = command.iter().position(|word| !word.contains('='))?;
    phrase
        .split(' ')
        .try_fold(&command[start..], |rest, word| rest.split_first().filter(|(first, _)| *first == word).map(|it| it.1))
}

pub(crate) fn publishes(script: &str) -> bool {
    let is_real = |rest: &[String]| !rest.iter().any(|word| word.starts_with("--dry-run"));
    commands(script).iter().any(|command| PUBLISHING.iter().any(|known| arguments(command, known).is_some_and(is_real)))
}

/// Whether it only prints, to the log or to the job's summary, and ends.
pub(crate) fn is_idle(script: &str) -> bool {
    let is_display =
        |to: &str| to.contains("GITHUB_STEP_SUMMARY") || to.starts_with("/dev/") || ["1", "2", "-a"].contains(&to);
    let is_harmless = |word: &String| !word.contains("$(") && word.strip_prefix('>').is_none_or(is_display);
    commands(script).iter().all(|command| {
        let is_tee = arguments(command, "tee").is_some_and(|files| files.iter().all(|file| is_display(file)));
        (is_tee || IDLE.contains(&command[0].as_str()) || command[0].starts_with('>'))
            && command.iter().all(is_harmless)
    })
}
