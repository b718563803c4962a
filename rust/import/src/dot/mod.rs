//! Graphviz DOT, in which `a -> b` says that `a` needs `b`. Only ninja draws it the other way.

mod lexer;
mod parser;

use edgewise_core::imported::Outline;

use self::lexer::{Lexer, Token};
use self::parser::{Node, Parsed};
use crate::{File, Step, names};

pub(crate) fn read(file: &File, outline: &mut Outline) -> Step {
    let parsed = parser::parse(file.sound()?, outline)?;
    match known_names(&parsed) {
        Some(names) => parsed.nodes.iter().zip(names).for_each(|(node, name)| _ = outline.node(&name, node.place)),
        None => parsed.nodes.iter().for_each(|node| _ = outline.node(&node.id, node.place)),
    }
    Ok(())
}

/// The keyword that opens the text, if it opens as a graph does.
fn keyword(text: &str) -> Option<Token<'_>> {
    let mut lexer = Lexer::new(text);
    let mut tokens = std::iter::from_fn(|| lexer.next().ok()).map(|token| token.0).take(4);
    let keyword = tokens.find(|token| !token.is_keyword("strict"))?;
    let next = tokens.next()?;
    let is_opened = next == Token::Mark(b'{') || !matches!(next, Token::Mark(_)) && tokens.next()? == Token::Mark(b'{');
    is_opened.then_some(keyword)
}

pub(crate) fn is_graph(text: &str) -> bool {
    keyword(text).is_some_and(|keyword| keyword.is_keyword("digraph") || keyword.is_keyword("graph"))
}

pub(crate) fn is_digraph(text: &str) -> bool {
    keyword(text).is_some_and(|keyword| keyword.is_keyword("digraph"))
}

/// The names that users know, for a tool that makes up the ids that it prints.
fn known_names(parsed: &Parsed) -> Option<Vec<String>> {
    let nodes = &parsed.nodes;
    let is_numbered = |node: &Node| {
        let number = node.id.strip_prefix("node").or_else(|| node.id.strip_prefix("legendNode"));
        node.label.is_some() && number.is_some_and(|number| number.parse::<u32>().is_ok())
    };
    let label = |node: &Node| node.label.as_deref().filter(|label| !label.is_empty()).unwrap_or(&node.id).to_owned();
    let ninja = |node: &Node| match node.first_output.filter(|_| node.is_ellipse) {
        Some(output) => format!("{} ({})", label(node), label(&nodes[output as usize])),
        None => label(node),
    };
    // A target's aliases follow its name, each on a line of its own.
    let cmake = |node: &Node| match node.id.starts_with("legend") {
        true => format!("legend: {}", label(node)),
        false => label(node).split("\\n").next().unwrap_or_default().to_owned(),
    };
    let terraform = |node: &Node| node.id.trim_start_matches("[root] ").trim_end_matches(" (expand)").to_owned();
    let name: &dyn Fn(&Node) -> String = if parsed.is_ninja {
        &ninja
    } else if nodes.iter().all(is_numbered) {
        &cmake
    } else if nodes.iter().all(|node| node.id.starts_with("[root] ")) {
        &terraform
    } else {
        return None;
    };
    Some(names::distinct(nodes.len(), 1, |node, length| match &nodes[node] {
        node if length == 0 => name(node),
        node if node.id.starts_with("[root] ") => node.id.to_string(),
        node => format!("{} ({})", name(node), node.id),
    }))
}
