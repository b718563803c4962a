//! The resolved graph as a graph file, which reads back with the same fingerprint.

use std::fmt::Write;

use crate::identity::canonical::{NodeWriter, View};
use crate::plumbing::jcs;
use crate::source::{Kind, Value, json};
use crate::structure::nodes::Nodes;

/// Bytes past which YAML wants a `?` before a key, with room to spare.
const LONGEST_KEY: usize = 1000;

/// One node a line, so that two exports compare well.
pub fn json(nodes: &Nodes) -> Vec<u8> {
    let mut out = b"{\n  \"version\": 1,\n".to_vec();
    if let Some(default) = nodes.default_selection() {
        out.extend(b"  \"default\": ");
        jcs::sequence(b"[]", default, &mut out, |&node, out| jcs::string(nodes.id(node), out));
        out.extend(b",\n");
    }
    out.extend(b"  \"nodes\": {");
    let writer = NodeWriter::new(nodes, View::Full);
    for node in nodes.all() {
        nodes.needs.span(node).for_each(|edge| nodes.ids.prefetch_ahead(&nodes.needs.items, edge));
        out.extend(&b",\n    "[usize::from(node == 0)..]);
        writer.member(node, &mut out);
    }
    out.extend(b"\n  }\n}\n");
    out
}

pub fn yaml(nodes: &Nodes) -> String {
    let mut out = String::from("version: 1\n");
    if let Some(default) = nodes.default_selection() {
        out += "default:\n";
        for &node in default {
            out += "  - ";
            text(nodes.id(node), &mut out);
            out += "\n";
        }
    }
    out += if nodes.is_empty() { "nodes: {}\n" } else { "nodes:\n" };
    let writer = NodeWriter::new(nodes, View::Full);
    let mut body = Vec::new();
    for node in nodes.all() {
        nodes.needs.span(node).for_each(|edge| nodes.ids.prefetch_ahead(&nodes.needs.items, edge));
        body.clear();
        writer.body(node, &mut body);
        let body = String::from_utf8_lossy(&body);
        let tree = json::parse(&body).expect("the writer's JSON is sound");
        out += "  ";
        key(nodes.id(node), "\n  ", &mut out);
        out += if tree.root().count() == 0 { " {}\n" } else { "\n" };
        for (name, value) in tree.root().entries() {
            out.extend(["    ", name.text(), ": "]);
            flow(value, &mut out);
            out += "\n";
        }
    }
    out
}

/// Writes a key and its colon. `gap` goes between a long key and the colon.
fn key(name: &str, gap: &str, out: &mut String) {
    let start = out.len();
    text(name, out);
    if out.len() - start > LONGEST_KEY {
        out.insert_str(start, "? ");
        *out += gap;
    }
    out.push(':');
}

fn flow(value: Value, out: &mut String) {
    let comma = |at: usize| if at > 0 { ", " } else { "" };
    match value.kind() {
        Kind::List => {
            out.push('[');
            for (at, item) in value.items().enumerate() {
                *out += comma(at);
                flow(item, out);
            }
            out.push(']');
        }
        Kind::Map => {
            out.push('{');
            for (at, (name, item)) in value.entries().enumerate() {
                *out += comma(at);
                key(name.text(), " ", out);
                out.push(' ');
                flow(item, out);
            }
            out.push('}');
        }
        Kind::Text => text(value.text(), out),
        Kind::Null => *out += "null",
        // YAML 1.1 reads `1e-7` as text.
        Kind::Number if !value.text().contains('.') => *out += &value.text().replace('e', ".0e"),
        Kind::Number | Kind::Bool => *out += value.text(),
    }
}

/// Bare only where YAML 1.1 and 1.2 both read it as this text.
fn text(text: &str, out: &mut String) {
    const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let is_bare = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '/')
        && !text.ends_with(' ')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" _-./=+@".contains(&byte))
        && !WORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_bare {
        return out.push_str(text);
    }
    out.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            '\n' => *out += "\\n",
            '\0'..' ' | '\u{7f}'..='\u{a0}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                _ = write!(out, "\\u{:04x}", u32::from(character))
            }
            _ => out.push(character),
        }
    }
    out.push('"');
}
