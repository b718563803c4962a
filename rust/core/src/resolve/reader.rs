//! Turns single values of a tree into checked data, with their references resolved.

use std::borrow::Cow;

use super::bodies::Bodies;
use super::matrix::Matrix;
use super::scope::Scope;
use crate::checks::Mention;
use crate::findings::{Code, Problem, closest, did_you_mean, quote, quote_all};
use crate::language::data::{Data, marked_float};
use crate::language::paths;
use crate::language::schema::{Field, Key};
use crate::language::template::{self, Reference, Refusal, Subject};
use crate::plumbing::{limits, units};
use crate::source::{Kind, Place, Value};
use crate::structure::nodes::{NodeId, normalize};

/// A method that returns `None` or [`Data::Unknown`] has reported why, or met a value for which
/// that was done before.
pub(crate) struct Reader<'c, 't> {
    pub problems: &'c mut Vec<Problem>,
    pub scope: &'c Scope<'t>,
    /// The matrix, and the number of the combination that is being read.
    pub copy: Option<(&'c Matrix<'t>, u32)>,
    /// The id that findings are about, or nothing.
    pub node: &'c str,
    /// All the nodes and the one that is being read, once they are numbered.
    pub bodies: Option<(&'c Bodies<'c, 't>, NodeId)>,
    /// The nodes whose outputs it has filled in.
    pub mentions: Vec<Mention>,
    /// It reads a path or a glob, in which a file's name has to be escaped.
    pub is_in_pattern: bool,
    /// It reads `needs`, where a value of a matrix stands as it does in an id.
    pub is_in_needs: bool,
}

impl<'c, 't> Reader<'c, 't> {
    pub fn new(problems: &'c mut Vec<Problem>, scope: &'c Scope<'t>) -> Self {
        Self {
            problems,
            scope,
            copy: None,
            node: "",
            bodies: None,
            mentions: Vec::new(),
            is_in_pattern: false,
            is_in_needs: false,
        }
    }

    #[cold]
    pub fn report(&mut self, problem: Problem) {
        // A fault in a line that a million copies share is kept once, as `findings::settle` would.
        let latest = self.problems.iter_mut().rev().take(8).find(|known| known.place == problem.place);
        if let Some(known) = latest.filter(|known| (known.code, &known.message) == (problem.code, &problem.message)) {
            return known.nodes.extend((!self.node.is_empty()).then(|| self.node.into()));
        }
        self.problems.push(self.scope.with_uses(problem.about((!self.node.is_empty()).then_some(self.node))));
    }

    #[cold]
    pub fn refuse<T>(&mut self, place: Place, message: impl Into<String>, help: impl Into<String>) -> Option<T> {
        self.report(Problem::new(Code::InvalidValue, message).at(place).help(help));
        None
    }

    #[cold]
    pub fn mismatch<T>(&mut self, place: Place, name: &str, expected: &str, found: &Data, help: &str) -> Option<T> {
        if matches!(found, Data::Unknown) {
            return None;
        }
        self.refuse(place, format!("{} takes {expected}, not {}", quote(name), found.describe()), help)
    }

    /// A mapping's entries, once its repeated keys are reported. Nothing stands for an empty one.
    pub fn mapping(
        &mut self,
        value: Value<'t>,
        name: &str,
        example: &str,
    ) -> Option<impl Iterator<Item = (Value<'t>, Value<'t>)> + Clone + use<'t>> {
        if !matches!(value.kind(), Kind::Map | Kind::Null) {
            return self.refuse(
                value.place(),
                format!(
                    "{} takes a mapping, not {}",
                    if name.contains(' ') { name.into() } else { quote(name) },
                    value.describe()
                ),
                format!("write it as `{example}`"),
            );
        }
        self.repeated_keys(value);
        Some(value.entries())
    }

    fn repeated_keys(&mut self, value: Value<'t>) {
        let mut repeated = Vec::new();
        value.report_repeated_keys(&mut repeated);
        repeated.into_iter().for_each(|problem| self.report(problem));
    }

    /// The values of a mapping's known keys, in the table's order.
    pub fn keys<const N: usize>(
        &mut self,
        value: Value<'t>,
        table: &[Key; N],
        name: &str,
        example: &str,
    ) -> Option<[Option<Value<'t>>; N]> {
        let mut found = [None; N];
        for (key, value) in self.mapping(value, name, example)? {
            match table.iter().position(|known| key.is(known.name)) {
                Some(at) => found[at] = Some(value),
                None => self.unknown_key(key, name, table.iter().map(|known| known.name)),
            }
        }
        Some(found)
    }

    /// Reports a required key as missing, unless a misspelling of it was reported.
    pub fn missing_key<T>(&mut self, mapping: Value<'t>, name: &str, key: &str, help: &str) -> Option<T> {
        let is_misspelled = mapping.entries().any(|(written, _)| intended(written.text(), [key].into_iter()).is_some());
        if is_misspelled { None } else { self.refuse(mapping.place(), format!("{name} has no `{key}`"), help) }
    }

    #[cold]
    pub fn unknown_key<'k>(&mut self, key: Value, owner: &str, known: impl Iterator<Item = &'k str> + Clone) {
        let help = match intended(key.text(), known.clone()) {
            Some(close) => format!("did you mean {}?", quote(close)),
            None if known.clone().any(|name| name == "meta") => {
                "remove it, or move it under `meta`; `edgewise schema` lists every key".into()
            }
            None => format!("expected one of {}", quote_all(known)),
        };
        self.report(
            Problem::new(Code::UnknownField, format!("unknown key {} in {owner}", quote(key.text())))
                .at(key.place())
                .help(help),
        );
    }

    /// A value with the references in its texts resolved. A container's numbers are not checked.
    #[inline]
    pub fn data(&mut self, value: Value<'t>) -> Data<'t> {
        match value.kind() {
            Kind::Text if template::is_template(value.text()) => self.render(value),
            Kind::Text => Data::Text(value.text().into()),
            Kind::List => Data::List(Vec::new()),
            Kind::Map => Data::Map(Vec::new()),
            _ => Data::literal(value),
        }
    }

    /// Any JSON value, all the way down. Texts are templates unless `is_literal`.
    pub fn any(&mut self, value: Value<'t>, is_literal: bool) -> Data<'t> {
        match value.kind() {
            Kind::List => Data::List(value.items().map(|item| self.any(item, is_literal)).collect()),
            Kind::Map => {
                self.repeated_keys(value);
                Data::Map(value.entries().map(|(key, item)| (key.text().into(), self.any(item, is_literal))).collect())
            }
            Kind::Number if self.exact(value.number(), value.text(), value.place()).is_none() => Data::Unknown,
            _ if is_literal => Data::literal(value),
            _ => match marked_float(value.text()) {
                Some(number) => Data::float(number),
                None => self.data(value),
            },
        }
    }

    fn render(&mut self, value: Value<'t>) -> Data<'t> {
        let rendered = template::render(value.text(), |reference| {
            if self.is_in_needs { self.resolve_in_id(reference) } else { self.resolve(reference) }
        });
        rendered.and_then(|data| self.gather(data, value.place())).unwrap_or_else(|refusal| {
            let code = if refusal.is_limit { Code::LimitExceeded } else { Code::UnresolvedReference };
            self.report(Problem::new(code, refusal.message).at(value.place()).help(refusal.help));
            Data::Unknown
        })
    }

    fn resolve(&self, reference: Reference) -> Result<Data<'t>, Refusal> {
        let deferred = |subject| Ok(Data::Template(Reference { subject, steps: reference.steps.clone() }.to_string()));
        let data = match &reference.subject {
            Subject::Param(name) => self.scope.param(name)?,
            Subject::Axis(name) => match self.copy {
                Some((matrix, number)) => match matrix.value(name, number)? {
                    (Data::Text(text), true) if self.is_in_pattern && reference.steps.is_empty() => {
                        return Ok(Data::Text(paths::escape_written(text).into()));
                    }
                    // In a path, a value that is no text stands as it does in the id.
                    (Data::Template(_) | Data::Null | Data::Map(_), _)
                        if self.is_in_pattern && reference.steps.is_empty() =>
                    {
                        let label = matrix.label(name, number).and_then(Data::text).unwrap_or("");
                        return Ok(Data::Text(paths::escape_written(label).into()));
                    }
                    (data, _) => data,
                },
                None => {
                    return Err(Refusal::new(
                        format!("{} stands outside any matrix", quote(&reference.to_string())),
                        "add `matrix` to this node; a subgraph gets an instance's matrix values through `with`",
                    ));
                }
            },
            Subject::Node(id) => {
                return deferred(Subject::Node(self.full_id(id)?));
            }
            Subject::Outputs(id) => return deferred(Subject::Outputs(self.full_id(id)?)),
            Subject::Nodes(ids) => {
                return deferred(Subject::Nodes(ids.iter().map(|id| self.full_id(id)).collect::<Result<_, _>>()?));
            }
            Subject::Object(_) | Subject::Root | Subject::Scratch => return Ok(Data::Template(reference.to_string())),
        };
        // A parameter may stand for a node's value, whose fields are only known once it has run.
        if let Data::Template(text) = data
            && let Some(mut whole) = template::whole(text)
            && !matches!(whole.subject, Subject::Root | Subject::Scratch)
        {
            whole.steps.extend(reference.steps);
            return Ok(Data::Template(whole.to_string()));
        }
        reference.follow(data).cloned()
    }

    /// The id that a reference names. In a matrix it may name one copy of another, by this copy's values.
    fn full_id(&self, written: &str) -> Result<Cow<'static, str>, Refusal> {
        let filled = match self.copy {
            Some(_) if template::reads_matrix(written) => {
                Some(template::render(written, |part| self.resolve_in_id(part))?)
            }
            _ => None,
        };
        let id = self.scope.qualify(filled.as_ref().and_then(Data::text).unwrap_or(written).into());
        Ok(normalize(&id).into_owned().into())
    }

    /// In an id, a matrix's value is its name.
    fn resolve_in_id(&self, reference: Reference) -> Result<Data<'t>, Refusal> {
        if let (Subject::Axis(name), Some((matrix, number)), []) = (&reference.subject, self.copy, &reference.steps[..])
            && let Some(label) = matrix.label(name, number)
        {
            return Ok(label.clone());
        }
        self.resolve(reference)
    }

    /// The paths and globs under a key, in their canonical order.
    pub fn patterns(&mut self, value: Value<'t>, field: Field) -> Vec<Cow<'t, str>> {
        self.is_in_pattern = true;
        let patterns = match field {
            Field::Inputs => {
                paths::canonical_order(self.ordered_texts(value, field.name(), |path| paths::check_pattern(path, true)))
            }
            _ => self.texts(value, field.name(), |path| paths::check_pattern(path, field == Field::Outputs)),
        };
        self.is_in_pattern = false;
        patterns
    }

    /// Visits one value or each item of a list. A reference to a list is spliced in.
    pub fn each(&mut self, value: Value<'t>, mut visit: impl FnMut(&mut Self, Data<'t>, Place)) {
        let single = (!matches!(value.kind(), Kind::List | Kind::Null)).then_some(value);
        for item in single.into_iter().chain(value.items()) {
            match self.data(item) {
                Data::List(items) if item.kind() == Kind::Text => {
                    items.into_iter().for_each(|data| visit(self, data, item.place()))
                }
                data => visit(self, data, item.place()),
            }
        }
    }

    /// Text that is complete before anything runs.
    pub fn text_of(&mut self, data: Data<'t>, place: Place, name: &str) -> Option<Cow<'t, str>> {
        match data.into_text() {
            Data::Text(text) => Some(text),
            other @ Data::Template(_) => self.mismatch(
                place,
                name,
                "fixed text",
                &other,
                "references to nodes and paths belong in `run` lists, `env` and `with`",
            ),
            other => {
                self.mismatch(place, name, "text", &other, "write one value, in quotes if it holds `: `, `{` or `[`")
            }
        }
    }

    pub fn text(&mut self, value: Value<'t>, name: &str) -> Option<Cow<'t, str>> {
        let data = self.data(value);
        self.text_of(data, value.place(), name)
    }

    /// Text for people, in which nothing is a reference.
    pub fn remark(&mut self, value: Value<'t>, name: &str) -> Option<Cow<'t, str>> {
        self.text_of(Data::literal(value), value.place(), name)
    }

    /// A sorted set of non-empty texts, each of which `check` may object to.
    pub fn texts(
        &mut self,
        value: Value<'t>,
        name: &str,
        check: impl Fn(&str) -> Option<Problem>,
    ) -> Vec<Cow<'t, str>> {
        let mut texts = self.ordered_texts(value, name, check);
        texts.sort_unstable();
        texts.dedup();
        texts
    }

    /// Texts in the order that they are written in.
    pub fn ordered_texts(
        &mut self,
        value: Value<'t>,
        name: &str,
        check: impl Fn(&str) -> Option<Problem>,
    ) -> Vec<Cow<'t, str>> {
        let mut texts = Vec::with_capacity(value.count());
        self.each(value, |reader, data, place| {
            let Some(text) = reader.text_of(data, place, name) else { return };
            let empty =
                || Problem::new(Code::InvalidValue, format!("{} holds an empty text", quote(name))).help("remove it");
            match if text.is_empty() { Some(empty()) } else { check(&text) } {
                Some(problem) => reader.report(problem.at(place)),
                None => texts.push(text),
            }
        });
        texts
    }

    pub fn word(&mut self, value: Value<'t>, name: &str, words: &[&'static str]) -> Option<&'static str> {
        let text = self.text(value, name)?;
        words.iter().copied().find(|&word| word == text).or_else(|| {
            self.refuse(
                value.place(),
                format!("{} can't be {}", quote(name), quote(&text)),
                did_you_mean(&text, words.iter().copied()),
            )
        })
    }

    pub fn flag(&mut self, value: Value<'t>, name: &str) -> Option<bool> {
        match self.data(value) {
            Data::Bool(flag, _) => Some(flag),
            other => self.mismatch(
                value.place(),
                name,
                "`true` or `false`",
                &other,
                "write `true` or `false`, without quotes",
            ),
        }
    }

    pub fn exact(&mut self, number: f64, text: &str, place: Place) -> Option<f64> {
        if number.abs() <= limits::NUMBER {
            return Some(number);
        }
        self.refuse(
            place,
            format!("{} is not a number that JSON keeps exactly", quote(text)),
            "stay within ±9007199254740991, or put it in quotes as text",
        )
    }

    /// A number from `least` up, or a text that `parse` reads as one.
    fn measure(
        &mut self,
        value: Value<'t>,
        name: &str,
        least: f64,
        parse: fn(&str) -> Option<f64>,
        expected: &str,
        help: &str,
    ) -> Option<f64> {
        let data = self.data(value);
        let number = match &data {
            Data::Number(number, text) => Some(self.exact(*number, text, value.place())?),
            Data::Text(text) => parse(text),
            _ => None,
        };
        number.filter(|&number| number >= least).or_else(|| self.mismatch(value.place(), name, expected, &data, help))
    }

    pub fn number(&mut self, value: Value<'t>, name: &str) -> Option<f64> {
        self.measure(value, name, f64::MIN, |_| None, "a number", "write the number without quotes")
    }

    pub fn at_least(&mut self, value: Value<'t>, name: &str, least: u8) -> Option<f64> {
        let expected = if least == 0 { "a number from 0 up" } else { "a number from 1 up" };
        self.measure(value, name, least.into(), |_| None, expected, "write such a number, without quotes or a unit")
    }

    pub fn count(&mut self, value: Value<'t>, name: &str) -> Option<u32> {
        let number = self.at_least(value, name, 1)?;
        if number.fract() == 0.0 && number <= f64::from(u32::MAX) {
            return Some(number as u32);
        }
        self.mismatch(
            value.place(),
            name,
            "a whole number below 2^32",
            &Data::number(number),
            "write a count such as `3`",
        )
    }

    /// Seconds, rounded to the microsecond so that every way of writing them agrees.
    pub fn duration(&mut self, value: Value<'t>, name: &str) -> Option<f64> {
        let seconds = self.measure(
            value,
            name,
            0.0,
            units::parse_duration,
            "a duration",
            "write seconds, or a text such as `500ms`, `12s`, `2m` or `1h30m`",
        )?;
        Some(units::seconds(units::time(seconds)))
    }

    /// Names with their quantities.
    pub fn quantities(&mut self, value: Value<'t>, name: &str) -> Option<Vec<(Value<'t>, f64)>> {
        let entries = self.mapping(value, name, "{browser: 1, memory: 4GiB}")?;
        let quantity = |(key, value): (Value<'t>, _)| {
            Some((
                key,
                self.measure(
                    value,
                    key.text(),
                    0.0,
                    units::parse_quantity,
                    "a quantity",
                    "write a number from 0 up, or a size such as `512MB` or `4GiB`",
                )?,
            ))
        };
        Some(entries.filter_map(quantity).collect())
    }
}

/// The known key that `written` is a slip for, or another tool's word for.
fn intended<'k>(written: &str, known: impl Iterator<Item = &'k str> + Clone) -> Option<&'k str> {
    const ELSEWHERE: [(&str, &[&str]); 8] = [
        ("needs", &["depends_on", "depends-on", "dependsOn", "deps", "depends", "dependencies", "after", "requires"]),
        ("run", &["cmd", "cmds", "command", "commands", "script"]),
        ("nodes", &["tasks", "jobs", "steps", "targets"]),
        ("node", &["id", "name", "job"]),
        ("cwd", &["dir", "working-directory", "workdir"]),
        ("retry", &["retries"]),
        ("min", &["minimum"]),
        ("max", &["maximum"]),
    ];
    let translated = ELSEWHERE.iter().find(|(_, others)| others.contains(&written));
    translated.and_then(|(ours, _)| known.clone().find(|name| name == ours)).or_else(|| closest(written, known))
}
