use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::{Finding, Severity, quote_all, quoted_names};
use crate::source::Location;

/// A finding as a terminal shows it, with its source lines.
pub fn render(finding: &Finding, colour: bool) -> String {
    let level = if finding.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
    let mut group = Group::with_title(level.primary_title(printable(&finding.message)).id(finding.code.name()));
    let primary = finding.location.iter().map(|location| (location, "", AnnotationKind::Primary));
    let related = finding.related.iter().map(|(location, label)| (location, label.as_str(), AnnotationKind::Context));
    for (location, label, kind) in primary.chain(related) {
        let before = printable(&location.before);
        let after = printable(&location.after);
        let named = quoted_names(&finding.message).filter(|named| after.starts_with(named));
        let span = before.len()..before.len() + named.map(str::len).fold(marked_length(&after), usize::max);
        let label = (!label.is_empty()).then(|| printable(label));
        group = group.element(origin(location)).element(
            Snippet::source(before + &after)
                .line_start(location.line as usize)
                .annotation(kind.span(span).label(label)),
        );
    }
    if finding.location.is_none() && !finding.nodes.is_empty() {
        group = group.element(Level::NOTE.message(format!("in {}", quote_all(&finding.nodes))));
    }
    if !finding.help.is_empty() {
        group = group.element(Level::HELP.message(printable(&finding.help)));
    }
    let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
    let text = renderer.term_width(200).render(&[group]);
    // Each snippet brings a heading of its own, which is empty since the origin above it has the path.
    let is_empty_heading = |line: &str| line.replace("\x1b[1m\x1b[94m", "").replace("\x1b[0m", "").trim() == ":::";
    text.lines().filter(|line| !is_empty_heading(line)).collect::<Vec<_>>().join("\n")
}

/// The excerpt may be cut short, so the column can't be left to the renderer.
fn origin(location: &Location) -> annotate_snippets::Origin<'static> {
    annotate_snippets::Origin::path(printable(&location.file))
        .line(location.line as usize)
        .char_column(location.column as usize)
}

/// The length of the word or quoted text that `text` starts with.
fn marked_length(text: &str) -> usize {
    let end = match text.chars().next() {
        None => return 0,
        Some(mark @ ('"' | '\'')) => text[1..].find(mark).map(|end| end + 2),
        Some('$') if text.starts_with("${{") => text.find("}}").map(|end| end + 2),
        Some('[') => Some(text.find(']').filter(|&end| !text[1..end].contains('[')).map_or(1, |end| end + 1)),
        Some(first) => text
            .char_indices()
            .find(|&(at, next)| {
                next.is_whitespace() || ",]}".contains(next) || text[at..].starts_with(": ") || &text[at..] == ":"
            })
            .map(|(end, _)| end.max(first.len_utf8())),
    };
    end.unwrap_or(text.len())
}

fn printable(text: &str) -> String {
    text.replace(|character: char| character.is_control() && character != '\t', "\u{fffd}")
}
