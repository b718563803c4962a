//! The inputs of a file's `spec`, and the `$[[ ]]` blocks that they fill.

use std::rc::Rc;

use edgewise_core::limits;
use edgewise_core::table::Map;

use super::item::{Content, Entry, Item};

#[derive(Default)]
pub(super) struct Inputs(Map<Rc<str>, Item>);

impl Inputs {
    /// Gives each declared input its value. Also returns those whose value is not known.
    pub fn new<'d>(declared: &'d [Entry], given: &Item) -> (Inputs, Vec<&'d Entry>) {
        let mut inputs = Inputs::default();
        let mut unknown = Vec::new();
        // Rules read the other inputs.
        let (ruled, plain): (Vec<_>, Vec<_>) = declared.iter().partition(|input| input.value.get("rules").is_some());
        for input in plain.into_iter().chain(ruled) {
            match given.get(&input.key).or_else(|| inputs.default_of(&input.value)) {
                Some(value) => drop(inputs.0.insert(input.key.clone(), value.clone())),
                None => unknown.push(input),
            }
        }
        (inputs, unknown)
    }

    /// The input's own default, or that of its first rule that matches.
    fn default_of<'i>(&self, input: &'i Item) -> Option<&'i Item> {
        let default = |holder: &'i Item| Some(&holder.entries().iter().find(|entry| &*entry.key == "default")?.value);
        for rule in input.get("rules").map_or(&[][..], Item::one_or_many) {
            if rule.get("if").map_or(Some(true), |condition| self.holds(condition.text()))? {
                return default(rule);
            }
        }
        default(input)
    }

    /// Nothing for a condition with more than `==`, `!=`, `&&`, `||` and brackets, or with an unknown input.
    fn holds(&self, condition: &str) -> Option<bool> {
        let mut parser = Condition { inputs: self, rest: condition, depth: 0 };
        parser.any().filter(|_| parser.rest.trim().is_empty())
    }

    /// A text that is one block keeps the type of its value. A block whose value is not known stays as written.
    pub fn fill(&self, text: &str) -> Content {
        let mut filled = String::new();
        let mut rest = text;
        while let Some((before, open)) = rest.split_once("$[[")
            && let Some((block, after)) = split_block(open)
        {
            match self.evaluate(block) {
                Some(value) if before.is_empty() && after.is_empty() && rest.len() == text.len() => {
                    return value.content;
                }
                Some(value) if filled.len() < limits::SUBSTITUTED => filled.extend([before, value.text()]),
                _ => filled.push_str(&rest[..rest.len() - after.len()]),
            }
            rest = after;
        }
        Content::Text(if filled.is_empty() { rest.into() } else { (filled + rest).into() })
    }

    /// A block such as `inputs.servers[0].host | truncate(0,8)`.
    fn evaluate(&self, block: &str) -> Option<Item> {
        let mut parts = block.split('|').map(str::trim);
        let mut path = parts.next()?.strip_prefix("inputs.")?.split(['.', '[']);
        let mut value = self.0.get(path.next()?)?;
        for step in path {
            value = match step.strip_suffix(']') {
                Some(index) => value.one_or_many().get(index.parse::<usize>().ok()?)?,
                None => value.get(step)?,
            };
        }
        parts.try_fold(value.clone(), apply)
    }
}

/// The inside of a block and the text after it. An index may stand right before the closing `]]`.
fn split_block(open: &str) -> Option<(&str, &str)> {
    let mut end = open.find("]]")?;
    if open[..end].matches('[').count() > open[..end].matches(']').count() && open[end..].starts_with("]]]") {
        end += 1;
    }
    Some((&open[..end], &open[end + 2..]))
}

fn apply(value: Item, function: &str) -> Option<Item> {
    // Variables are not known here, and escaping changes no name.
    if ["expand_vars", "posix_escape"].contains(&function) {
        return Some(value);
    }
    let (offset, length) = function.strip_prefix("truncate(")?.strip_suffix(')')?.split_once(',')?;
    let kept = value.text().chars().skip(offset.trim().parse().ok()?).take(length.trim().parse().ok()?);
    Some(Item { place: value.place, content: Content::Text(kept.collect::<String>().into()) })
}

/// Evaluates the `if` of an input's rule.
struct Condition<'a> {
    inputs: &'a Inputs,
    rest: &'a str,
    depth: usize,
}

impl Condition<'_> {
    fn take(&mut self, token: &str) -> bool {
        let after = self.rest.trim_start().strip_prefix(token);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    fn any(&mut self) -> Option<bool> {
        let mut holds = self.all()?;
        while self.take("||") {
            holds |= self.all()?;
        }
        Some(holds)
    }

    fn all(&mut self) -> Option<bool> {
        let mut holds = self.comparison()?;
        while self.take("&&") {
            holds &= self.comparison()?;
        }
        Some(holds)
    }

    fn comparison(&mut self) -> Option<bool> {
        if self.depth < limits::NESTING && self.take("(") {
            self.depth += 1;
            let holds = self.any()?;
            self.depth -= 1;
            return self.take(")").then_some(holds);
        }
        let left = self.operand()?;
        if self.take("==") {
            Some(left == self.operand()?)
        } else if self.take("!=") {
            Some(left != self.operand()?)
        } else {
            None
        }
    }

    fn operand(&mut self) -> Option<String> {
        if self.take("$[[") {
            let (block, after) = split_block(self.rest)?;
            self.rest = after;
            return Some(self.inputs.evaluate(block)?.text().into());
        }
        if let Some(mark) = ["'", "\""].into_iter().find(|mark| self.take(mark)) {
            let (text, after) = self.rest.split_once(mark)?;
            self.rest = after;
            return Some(text.into());
        }
        ["true", "false"].into_iter().find(|word| self.take(word)).map(String::from)
    }
}
