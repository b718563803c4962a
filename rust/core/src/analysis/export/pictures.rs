//! Graphviz DOT and Mermaid. An arrow points from a node to what it needs, as build tools draw it.

use std::fmt::Write;

use crate::language::edge::{Intent, Terms};
use crate::structure::nodes::Nodes;

/// What an edge says beyond its ends. Empty for a plain one.
fn caption(terms: &Terms) -> String {
    let choices: Vec<&str> = terms.conditions().flat_map(|when| &when.0).map(String::as_str).collect();
    match terms.intent {
        Intent::Correctness if choices.is_empty() => String::new(),
        Intent::Correctness => format!("when {}", choices.join(", ")),
        other => other.name().replace('_', " "),
    }
}

pub fn dot(nodes: &Nodes) -> String {
    let mut out = String::from("digraph {\n  rankdir=RL;\n  node [shape=box, style=rounded];\n");
    for node in nodes.all() {
        let id = nodes.id(node);
        out += "  ";
        dot_name(id, &mut out);
        // Graphviz would read entities and escapes in the name as it draws it, and takes `%` for a name of its own.
        if id.contains(['&', '\\']) || id.starts_with('%') {
            out += " [label=";
            dot_label(id, &mut out);
            out += "]";
        }
        out += ";\n";
    }
    for node in nodes.all() {
        for edge in nodes.needs.span(node) {
            nodes.ids.prefetch_ahead(&nodes.needs.items, edge);
            out += "  ";
            dot_name(nodes.id(node), &mut out);
            out += " -> ";
            dot_name(nodes.id(nodes.needs.items[edge]), &mut out);
            if !nodes.is_plain(edge) {
                let terms = nodes.terms(edge);
                out += [" [style=solid", " [style=dashed", " [style=dotted"][terms.intent as usize];
                for (name, text) in
                    [(", label=", &caption(terms)), (", tooltip=", terms.why.as_ref().unwrap_or(&String::new()))]
                {
                    if !text.is_empty() {
                        out += name;
                        dot_label(text, &mut out);
                    }
                }
                out += "]";
            }
            out += ";\n";
        }
    }
    out + "}\n"
}

/// In a name, DOT keeps every backslash but one that escapes a quote.
fn dot_name(name: &str, out: &mut String) {
    out.push('"');
    let mut rest = name;
    loop {
        let end = memchr::memchr(b'"', rest.as_bytes());
        let piece = &rest[..end.unwrap_or(rest.len())];
        *out += piece;
        // An odd backslash would escape what follows. Only HTML text can end in one, so that is joined on.
        if piece.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1 {
            out.pop();
            *out += r#"" + <\> + ""#;
        }
        let Some(end) = end else { break };
        *out += "\\\"";
        rest = &rest[end + 1..];
    }
    out.push('"');
}

/// In a label, Graphviz also reads backslash escapes and entities.
fn dot_label(text: &str, out: &mut String) {
    out.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            '&' => *out += "&amp;",
            _ if character.is_control() => out.push(' '),
            _ => out.push(character),
        }
    }
    out.push('"');
}

/// Nodes go by number, since Mermaid has no way to quote an id.
pub fn mermaid(nodes: &Nodes) -> String {
    let mut out = String::from("flowchart RL\n");
    for node in nodes.all() {
        _ = write!(out, "  n{node}[");
        mermaid_string(nodes.id(node), &mut out);
        out += "]\n";
    }
    for node in nodes.all() {
        for (needed, terms) in nodes.edges(node) {
            _ = write!(out, "  n{node} {}", if terms.is_correctness() { "-->" } else { "-.->" });
            let caption = caption(terms);
            if !caption.is_empty() {
                out += "|";
                mermaid_string(&caption, &mut out);
                out += "|";
            }
            _ = writeln!(out, " n{needed}");
        }
    }
    out
}

/// Labels pass through Mermaid's own syntax, Markdown, KaTeX and HTML, so all but letters and a few
/// harmless marks become entity codes.
fn mermaid_string(text: &str, out: &mut String) {
    out.push('"');
    let mut previous = None::<char>;
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let is_inside_word =
            previous.is_some_and(char::is_alphanumeric) && characters.peek().is_some_and(|next| next.is_alphanumeric());
        match character {
            '/' | ',' => out.push(character),
            // Mermaid takes any line that holds `direction TB` for a statement, quotes or none.
            ' ' if out.ends_with("direction") => *out += "#32;",
            '-' | '.' | '_' | ' ' if is_inside_word => out.push(character),
            _ if character.is_alphanumeric() => out.push(character),
            _ => _ = write!(out, "#{};", u32::from(character)),
        }
        previous = Some(character);
    }
    out.push('"');
}
