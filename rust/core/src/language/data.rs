//! Values once their references are resolved as far as they can be.

use std::borrow::Cow;

use crate::findings::quote;
use crate::language::template;
use crate::plumbing::{jcs, limits};
use crate::source::{Kind, Value};

/// A JSON value, or a text that is only complete once the graph runs.
#[derive(Clone, Debug)]
pub enum Data<'a> {
    Null,
    /// With the text that it was written as, as has a number: `3.10` is not `3.1` in a command.
    Bool(bool, &'a str),
    Number(f64, Cow<'a, str>),
    /// Literal text. A `${{` in it is no reference.
    Text(Cow<'a, str>),
    /// Canonical template text with at least one reference to a node or a path.
    Template(String),
    List(Vec<Data<'a>>),
    Map(Vec<(Cow<'a, str>, Data<'a>)>),
    /// Stands in for a value that already has a finding, so that its uses get none.
    Unknown,
}

impl<'a> Data<'a> {
    pub fn boolean(value: bool) -> Self {
        Self::Bool(value, if value { "true" } else { "false" })
    }

    pub fn number(value: f64) -> Self {
        Self::Number(value, jcs::number_text(value).into())
    }

    pub fn float(value: f64) -> Self {
        Self::Number(value, jcs::float_text(value).into())
    }

    /// The value exactly as it stands: no text in it is a reference.
    pub fn literal(value: Value<'a>) -> Self {
        match value.kind() {
            Kind::Null => Self::Null,
            Kind::Bool => Self::Bool(value.is_true(), value.text()),
            Kind::Number => Self::Number(value.number(), value.text().into()),
            Kind::Text => Self::Text(value.text().into()),
            Kind::List => Self::List(value.items().map(Self::literal).collect()),
            Kind::Map => {
                Self::Map(value.entries().map(|(key, value)| (key.text().into(), Self::literal(value))).collect())
            }
        }
    }

    pub fn into_owned(self) -> Data<'static> {
        let own = |text: Cow<str>| Cow::Owned(text.into_owned());
        match self {
            Self::Null => Data::Null,
            Self::Unknown => Data::Unknown,
            Self::Bool(value, _) => Data::boolean(value),
            Self::Number(value, text) => Data::Number(value, own(text)),
            Self::Text(text) => Data::Text(own(text)),
            Self::Template(text) => Data::Template(text),
            Self::List(items) => Data::List(items.into_iter().map(Self::into_owned).collect()),
            Self::Map(entries) => {
                Data::Map(entries.into_iter().map(|(key, value)| (own(key), value.into_owned())).collect())
            }
        }
    }

    /// A scalar's text.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Bool(_, text) => Some(text),
            Self::Number(_, text) | Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Turns a number or a truth value into its text, for a place where only text belongs.
    pub fn into_text(self) -> Self {
        match self {
            Self::Bool(_, text) => Self::Text(text.into()),
            Self::Number(_, text) => Self::Text(text),
            other => other,
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Null | Self::Unknown => "nothing".into(),
            Self::Template(text) => format!("{}, which is only known once the graph runs", quote(text)),
            Self::List(_) => "a list".into(),
            Self::Map(_) => "a mapping".into(),
            Self::Text(text) => format!("the text {}", quote(text)),
            scalar => quote(scalar.text().unwrap_or("")),
        }
    }

    /// Writes JSON. With `is_template` it is that of RFC 8785, which prints `1.0` as `1`: so a whole float is
    /// written `"${{ 1.0 }}"`, and a literal `${{` gets its escape.
    pub fn write(&self, is_template: bool, out: &mut Vec<u8>) {
        match self {
            Self::Null | Self::Unknown => out.extend(b"null"),
            Self::Bool(value, _) => out.extend(if *value { &b"true"[..] } else { b"false" }),
            Self::Number(value, written) if is_whole(*value) && is_float(written) => {
                let text = jcs::float_text(*value);
                if is_template { jcs::string(&format!("${{{{ {text} }}}}"), out) } else { out.extend(text.bytes()) }
            }
            Self::Number(value, _) => jcs::number(*value, out),
            Self::Text(text) if is_template => jcs::string(&template::escape(text), out),
            Self::Text(text) => jcs::string(text, out),
            Self::Template(text) => jcs::string(text, out),
            Self::List(items) => jcs::sequence(b"[]", items, out, |item, out| item.write(is_template, out)),
            Self::Map(entries) => {
                let mut sorted: Vec<_> = entries.iter().collect();
                sorted.sort_by(|a, b| jcs::compare_keys(&a.0, &b.0));
                jcs::sequence(b"{}", sorted, out, |(key, value), out| {
                    jcs::string(key, out);
                    out.push(b':');
                    value.write(is_template, out);
                });
            }
        }
    }

    pub fn to_json(&self) -> String {
        let mut json = Vec::new();
        self.write(false, &mut json);
        String::from_utf8_lossy(&json).into_owned()
    }

    /// Calls `visit` with each template inside.
    pub fn each_template(&self, visit: &mut impl FnMut(&str)) {
        match self {
            Self::Template(text) => visit(text),
            Self::List(items) => items.iter().for_each(|item| item.each_template(visit)),
            Self::Map(entries) => entries.iter().for_each(|entry| entry.1.each_template(visit)),
            _ => {}
        }
    }
}

/// Whether a number is written as a float, in the notation of any format.
pub fn is_float(written: &str) -> bool {
    written.contains(['.', 'e', 'E']) && !written.starts_with("0x")
}

fn is_whole(value: f64) -> bool {
    value.fract() == 0.0 && value.abs() <= limits::NUMBER
}

/// The float that a text such as `${{ 1.0 }}` stands for in `with`.
pub fn marked_float(text: &str) -> Option<f64> {
    let written = text.strip_prefix("${{")?.strip_suffix("}}")?.trim();
    written.parse().ok().filter(|&value| is_whole(value) && is_float(written))
}
