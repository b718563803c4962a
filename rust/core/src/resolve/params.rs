//! Typed parameters: their declarations, and the values that callers and instances give.

use std::borrow::Cow;

use super::reader::Reader;
use crate::findings::{Code, Problem, did_you_mean, quote, quote_all};
use crate::language::data::{Data, is_float};
use crate::language::schema::{PARAM, PARAM_TYPES, SCALAR_TYPES};
use crate::plumbing::{jcs, limits};
use crate::source::{Kind, Place, Value, json};

/// A caller's value for a top-level parameter.
#[derive(Clone, Debug)]
pub enum Given {
    /// From a command line: the declared type says how to read it.
    Text(String),
    Typed(Data<'static>),
}

/// A declared parameter.
#[derive(Clone, Debug)]
pub struct Param<'t> {
    pub name: Cow<'t, str>,
    /// `string`, `integer`, `number`, `boolean` or `list`; nothing if the declaration is at fault.
    pub kind: Option<&'static str>,
    pub items: Option<&'static str>,
    pub default: Option<Data<'t>>,
    pub choices: Vec<String>,
    pub bounds: [Option<f64>; 2],
    pub length: [Option<f64>; 2],
    pub description: Option<String>,
    place: Place,
    /// With no `type`, `3.10` may be meant as a number or as text, so it stays as it is written.
    is_inferred: bool,
}

pub(crate) type Declared<'t> = Vec<(&'t str, Param<'t>)>;

pub(crate) fn declare<'t>(reader: &mut Reader<'_, 't>, params: Option<Value<'t>>) -> Declared<'t> {
    let entries =
        params.and_then(|params| reader.mapping(params, "params", "{browser: {type: string, default: firefox}}"));
    entries.into_iter().flatten().map(|(key, value)| (key.text(), Param::read(reader, key, value))).collect()
}

/// Binds the top-level parameters. The last value given for a name counts.
pub(crate) fn bind_given<'t>(
    reader: &mut Reader<'_, 't>,
    declared: &Declared<'t>,
    given: &[(String, Given)],
) -> Vec<(&'t str, Data<'t>)> {
    let values = given.iter().map(|(name, given)| {
        let param = declared.iter().find(|param| param.0 == name).map(|param| &param.1);
        let data = match (given, param) {
            (Given::Text(text), Some(param)) => param.parse(text),
            // Unlike a file, a program has said which type it means.
            (
                Given::Typed(data @ (Data::Number(..) | Data::Bool(..))),
                Some(param @ Param { kind: Some("string"), .. }),
            ) => param.refuse(reader, None, "takes text", data, "pass a string"),
            (Given::Typed(data), _) => data.clone(),
            (Given::Text(_), None) => Data::Unknown,
        };
        (name.as_str(), data, None, None)
    });
    let values = values.collect();
    bind(reader, declared, values, None)
}

/// Binds a subgraph's parameters to an instance's `with`.
pub(crate) fn bind_with<'t>(
    reader: &mut Reader<'_, 't>,
    declared: &Declared<'t>,
    with: Option<Value<'t>>,
    used_at: Place,
) -> Vec<(&'t str, Data<'t>)> {
    let entries = with.and_then(|with| reader.mapping(with, "with", "{name: value}")).into_iter().flatten();
    let values = entries
        .map(|(key, value)| (key.text(), argument(reader, value), Some(key.place()), Some(value.place())))
        .collect();
    bind(reader, declared, values, Some(used_at))
}

fn argument<'t>(reader: &mut Reader<'_, 't>, value: Value<'t>) -> Data<'t> {
    if value.kind() != Kind::List {
        return reader.data(value);
    }
    let mut items = Vec::new();
    reader.each(value, |_, item, _| items.extend((items.len() <= limits::SUBSTITUTED).then_some(item)));
    if items.len() > limits::SUBSTITUTED {
        reader.report(
            Problem::new(Code::LimitExceeded, format!("this list has more than {} items", limits::SUBSTITUTED))
                .at(value.place())
                .help("pass large data in a file"),
        );
        return Data::Unknown;
    }
    Data::List(items)
}

/// A name and a value, each with its place if it has one.
type Argument<'n, 't> = (&'n str, Data<'t>, Option<Place>, Option<Place>);

fn bind<'t>(
    reader: &mut Reader<'_, 't>,
    declared: &Declared<'t>,
    mut values: Vec<Argument<'_, 't>>,
    used_at: Option<Place>,
) -> Vec<(&'t str, Data<'t>)> {
    let names = declared.iter().map(|param| param.0);
    let mut misspelled = Vec::new();
    for &(name, _, place, _) in values.iter().filter(|value| !names.clone().any(|known| known == value.0)) {
        misspelled.extend(crate::findings::closest(name, names.clone()));
        reader.report(Problem {
            place,
            ..Problem::new(Code::UnknownParameter, format!("there is no parameter {}", quote(name)))
                .help(did_you_mean(name, names.clone()))
        });
    }
    let mut bind_one =
        |name: &'t str, param: &Param<'t>| match (values.iter_mut().rfind(|value| value.0 == name), &param.default) {
            (Some((_, data, _, place)), _) => param.admit(reader, std::mem::replace(data, Data::Unknown), *place),
            (None, Some(default)) => default.clone(),
            (None, None) if param.kind.is_none() || misspelled.contains(&name) => Data::Unknown,
            (None, None) => {
                let problem =
                    Problem::new(Code::MissingParameter, format!("the parameter {} has no value", quote(name)));
                reader.report(match used_at {
                    Some(place) => problem.at(place).see(param.place, "declared here").help(format!(
                        "add {} to this instance, or give the parameter a `default`",
                        quote(&format!("with: {{{name}: VALUE}}"))
                    )),
                    None => problem
                        .at(param.place)
                        .help(format!("pass {}, or give it a `default`", quote(&format!("--param {name}=VALUE")))),
                });
                Data::Unknown
            }
        };
    declared.iter().map(|(name, param)| (*name, bind_one(name, param))).collect()
}

impl<'t> Param<'t> {
    fn read(reader: &mut Reader<'_, 't>, key: Value<'t>, value: Value<'t>) -> Self {
        let mut param = Param {
            name: key.text().into(),
            kind: None,
            items: None,
            default: None,
            choices: Vec::new(),
            bounds: [None; 2],
            length: [None; 2],
            description: None,
            place: key.place(),
            is_inferred: value.get("type").is_none(),
        };
        let Some([kind, default, choices, min, max, items, min_items, max_items, description]) =
            reader.keys(value, &PARAM, "a parameter", "{type: string, default: VALUE}")
        else {
            return param;
        };
        param.kind = match (kind, default.map(Value::kind)) {
            (Some(kind), _) => reader.word(kind, "type", &PARAM_TYPES),
            (_, Some(Kind::Bool)) => Some("boolean"),
            (_, Some(Kind::Number)) => Some("number"),
            (_, Some(Kind::List)) => Some("list"),
            _ => Some("string"),
        };
        param.items = items.and_then(|items| reader.word(items, "items", &SCALAR_TYPES));
        param.choices = choices
            .map(|choices| reader.texts(choices, "choices", |_| None))
            .into_iter()
            .flatten()
            .map(String::from)
            .collect();
        param.bounds = [("min", min), ("max", max)].map(|(name, bound)| reader.number(bound?, name));
        param.length =
            [("min_items", min_items), ("max_items", max_items)].map(|(name, bound)| reader.at_least(bound?, name, 0));
        param.description = description.and_then(|text| reader.remark(text, "description")).map(String::from);
        let is_list = matches!(param.kind, None | Some("list"));
        let is_numeric = !matches!(if is_list { param.items } else { param.kind }, Some("string" | "boolean"));
        for (misplaced, keys, kinds) in
            [(!is_list, [items, min_items, max_items], "lists"), (!is_numeric, [min, max, None], "numbers")]
        {
            for value in keys.into_iter().flatten().filter(|_| misplaced) {
                reader.refuse::<()>(
                    value.place(),
                    format!("this applies only to {kinds}, and the parameter {} holds none", quote(key.text())),
                    "remove it, or change `type`",
                );
            }
        }
        param.default = default.map(|default| {
            let data = argument(reader, default);
            param.admit(reader, data, Some(default.place()))
        });
        param
    }

    pub(crate) fn into_owned(self) -> Param<'static> {
        Param { name: self.name.into_owned().into(), default: self.default.map(Data::into_owned), ..self }
    }

    /// Reads a command line's text. What does not fit stays text, for `admit` to refuse.
    fn parse(&self, text: &str) -> Data<'t> {
        let scalar =
            |kind: Option<&str>, text: &str| match (kind, text.to_ascii_lowercase().as_str(), text.parse::<f64>()) {
                (Some("boolean") | None, word @ ("true" | "false"), _) => Data::boolean(word == "true"),
                (Some("integer" | "number") | None, _, Ok(number)) if number.is_finite() => {
                    Data::Number(number, text.to_owned().into())
                }
                _ => Data::Text(text.to_owned().into()),
            };
        if self.kind != Some("list") {
            return scalar(self.kind, text);
        }
        if let Some(tree) = json::parse(text).ok().filter(|tree| tree.root().kind() == Kind::List) {
            return Data::literal(tree.root()).into_owned();
        }
        let is_text = |item: &Data| matches!(item, Data::Text(_));
        let like_default =
            matches!(&self.default, Some(Data::List(items)) if !items.is_empty() && items.iter().all(is_text));
        let kind = self.items.or(like_default.then_some("string"));
        let inside = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        Data::List(
            inside.split(',').filter(|_| !inside.trim().is_empty()).map(|item| scalar(kind, item.trim())).collect(),
        )
    }

    fn admit(&self, reader: &mut Reader<'_, 't>, data: Data<'t>, place: Option<Place>) -> Data<'t> {
        match (self.kind, data) {
            (None, _) | (_, Data::Unknown) => Data::Unknown,
            (Some("list"), Data::List(items)) => {
                if let Some(range) = outside(items.len() as f64, self.length) {
                    return self.refuse(
                        reader,
                        place,
                        &format!("takes {range} items"),
                        &Data::number(items.len() as f64),
                        "change the list, or the parameter's `min_items` or `max_items`",
                    );
                }
                let items = items.into_iter().map(|item| {
                    Some(self.admit_scalar(reader, self.items, item, place))
                        .filter(|item| !matches!(item, Data::Unknown))
                });
                items.collect::<Option<_>>().map_or(Data::Unknown, Data::List)
            }
            (kind, data) => self.admit_scalar(reader, kind, data, place),
        }
    }

    fn admit_scalar(
        &self,
        reader: &mut Reader<'_, 't>,
        kind: Option<&str>,
        data: Data<'t>,
        place: Option<Place>,
    ) -> Data<'t> {
        let data = match (kind, data) {
            // Only the run can tell what a node's value is.
            (_, data @ (Data::Template(_) | Data::Unknown)) => return data,
            (Some("string"), data) if data.text().is_some() => data.into_text(),
            (Some("boolean") | None, Data::Bool(flag, _)) => Data::boolean(flag),
            (Some("number"), Data::Number(number, text)) if number.abs() <= limits::NUMBER => {
                if self.is_inferred {
                    Data::Number(number, text)
                } else if is_float(&text) {
                    Data::float(number)
                } else {
                    Data::number(number)
                }
            }
            (Some("integer"), Data::Number(number, _)) if number.abs() <= limits::NUMBER && number.fract() == 0.0 => {
                Data::number(number)
            }
            (None, Data::Number(number, text)) if number.abs() <= limits::NUMBER => Data::Number(number, text),
            (None, text @ Data::Text(_)) => text,
            (kind, data) => {
                let (expected, help) = match kind {
                    Some("string") => ("takes text", "give one piece of text"),
                    Some("boolean") => ("takes a boolean", "give `true` or `false`"),
                    Some("integer") => {
                        ("takes an integer", "give a whole number within ±9007199254740991, without quotes")
                    }
                    Some("number") => ("takes a number", "give a number within ±9007199254740991, without quotes"),
                    Some(_) => ("takes a list", "give it as `[first, second]`"),
                    None => ("takes plain items", "give texts, truth values, or numbers within ±9007199254740991"),
                };
                return self.refuse(reader, place, expected, &data, help);
            }
        };
        let text = data.text().unwrap_or("");
        let number = if let Data::Number(number, _) = data { Some(number) } else { None };
        if !self.choices.is_empty()
            && !self.choices.iter().any(|choice| choice == text || number.is_some() && choice.parse().ok() == number)
        {
            let choices = self.choices.iter().map(String::as_str);
            return self.refuse(
                reader,
                place,
                &format!("takes one of {}", quote_all(choices.clone())),
                &data,
                &did_you_mean(text, choices),
            );
        }
        match number.and_then(|number| outside(number, self.bounds)) {
            Some(range) => self.refuse(
                reader,
                place,
                &format!("takes {range}"),
                &data,
                "change the value, or the parameter's `min` or `max`",
            ),
            None => data,
        }
    }

    fn refuse(
        &self,
        reader: &mut Reader<'_, 't>,
        place: Option<Place>,
        expected: &str,
        found: &Data,
        help: &str,
    ) -> Data<'t> {
        let problem = Problem::new(
            Code::InvalidParameter,
            format!("the parameter {} {expected}, not {}", quote(&self.name), found.describe()),
        )
        .help(help);
        reader.report(match place {
            Some(place) => problem.at(place).see(self.place, "declared here"),
            None => problem.at(self.place),
        });
        Data::Unknown
    }
}

/// The bound that `number` breaks, in words.
fn outside(number: f64, [least, most]: [Option<f64>; 2]) -> Option<String> {
    let below = least.filter(|&least| number < least).map(|least| format!("at least {}", jcs::number_text(least)));
    below.or_else(|| most.filter(|&most| number > most).map(|most| format!("at most {}", jcs::number_text(most))))
}
