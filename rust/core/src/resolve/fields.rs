//! A node's own keys, with `defaults` applied and default values dropped.

use std::borrow::Cow;

use super::reader::Reader;
use crate::findings::{Code, Problem, quote};
use crate::language::data::Data;
use crate::language::paths;
use crate::language::schema::{Field, Fields, MEMBER, RETRY, SERVICE, Shape};
use crate::language::template::{self, Piece, Subject};
use crate::plumbing::limits;
use crate::plumbing::scan::any_byte;
use crate::source::{Kind, Place, Value};

/// Checked keys in canonical order.
pub(crate) type Settings<'t> = Vec<(Field, Data<'t>, Place)>;

/// What a mapping of node keys is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Node,
    Instance,
    Defaults,
}

/// Reads each key but `needs`, `matrix` and `use` into `settings`, and returns the value of `needs`.
#[inline]
pub(crate) fn read<'t>(
    reader: &mut Reader<'_, 't>,
    body: Value<'t>,
    role: Role,
    settings: &mut Settings<'t>,
) -> Option<Value<'t>> {
    settings.clear();
    if !matches!(body.kind(), Kind::Map | Kind::Null) {
        let (what, example) = if role == Role::Defaults {
            ("`defaults`", "{timeout: 10m}")
        } else {
            ("a node", "{run: COMMAND, needs: [ID]}")
        };
        return reader.refuse(
            body.place(),
            format!("{what} takes a mapping of keys, not {}", body.describe()),
            format!("write it as `{example}`"),
        );
    }
    let allowed = [Fields::ALL, Fields::INSTANCE, Fields::DEFAULTS][role as usize];
    let mut seen = Fields::default();
    let mut needs = None;
    for (key, value) in body.entries() {
        match Field::named(key.text()) {
            Some(field) if seen.has(field) => {
                let first =
                    body.entries().find(|(first, _)| first.is(field.name())).map_or(0, |(first, _)| first.place());
                reader.report(Problem::duplicate_key(field.name(), key.place(), first));
            }
            Some(field) if allowed.has(field) => {
                seen.add(field);
                match field {
                    Field::Needs => needs = Some(value),
                    Field::Matrix | Field::Use => {}
                    Field::With if role == Role::Instance => {}
                    Field::Run if is_plain_command(value) => settings
                        .extend(std::iter::once_with(|| (field, Data::Text(value.text().into()), value.place()))),
                    _ => settings.extend(value_of(reader, field, value).map(|data| (field, data, value.place()))),
                }
            }
            Some(field) => reader.report(misplaced(field, role).at(key.place())),
            None => reader.unknown_key(
                key,
                if role == Role::Defaults { "`defaults`" } else { "a node" },
                allowed.iter().map(Field::name),
            ),
        }
    }
    if settings.len() > 1 {
        settings.sort_unstable_by_key(|setting| setting.0 as u8);
    }
    if role == Role::Node && seen.meets(Fields::of(&[Field::Call, Field::With, Field::Cache, Field::Service])) {
        check_together(reader, body, seen, settings);
    }
    needs
}

#[cold]
fn misplaced(field: Field, role: Role) -> Problem {
    let (owner, help) = match (role, field) {
        (Role::Defaults, _) => ("`defaults`", "give it on each node that needs it"),
        (_, Field::Trigger) => (
            "an instance of a subgraph",
            "add a node with this `trigger` and no command, and make the instance need it",
        ),
        _ => ("an instance of a subgraph", "give it on the subgraph's members; `with` can pass them its value"),
    };
    Problem::new(Code::UnknownField, format!("`{}` means nothing in {owner}", field.name())).help(help)
}

fn check_together<'t>(reader: &mut Reader<'_, 't>, body: Value<'t>, seen: Fields, settings: &Settings) {
    let is_set = |field| settings.iter().any(|setting| setting.0 == field && matches!(setting.1, Data::Bool(true, _)));
    let is_service =
        settings.iter().any(|setting| setting.0 == Field::Service && !matches!(setting.1, Data::Bool(false, _)));
    let clashes = [
        (
            is_service && seen.has(Field::Call),
            Field::Service,
            "only a command can be a `service`",
            "start the function through `run`",
        ),
        (
            is_service && seen.has(Field::Choices),
            Field::Choices,
            "a service has no value, so it can't be a branch",
            "let a node that needs the service choose",
        ),
        (
            is_service && is_set(Field::Interactive),
            Field::Interactive,
            "a service can't be `interactive`: it would keep the terminal from all other nodes",
            "remove `interactive`; a service's output is shown as it comes",
        ),
        (
            is_set(Field::Cache) && (is_service || seen.has(Field::Teardown)),
            Field::Cache,
            "a node with `service` or `teardown` is never cached",
            "remove `cache`",
        ),
        (
            seen.has(Field::Run) && seen.has(Field::Call),
            Field::Call,
            "a node has `run` or `call`, not both",
            "make it two nodes",
        ),
        (
            seen.has(Field::With) && !seen.has(Field::Call),
            Field::With,
            "`with` gives arguments to `call` or `use`, and this node has neither",
            "for a command, use `env` or a `run` list",
        ),
        (
            seen.has(Field::Call) && is_set(Field::Interactive),
            Field::Interactive,
            "only a command can be `interactive`",
            "start the function through `run`",
        ),
        (
            is_set(Field::Cache) && (is_set(Field::Effect) || is_set(Field::Interactive)),
            Field::Cache,
            "an `effect` or `interactive` node is never cached",
            "remove `cache`",
        ),
    ];
    for (_, field, message, help) in clashes.into_iter().filter(|clash| clash.0) {
        let key = body.entries().find(|(key, _)| key.is(field.name())).map_or(body, |(key, _)| key);
        reader.refuse::<()>(key.place(), message, help);
    }
}

/// Adds what `defaults` and the instances around a node give, and drops what is as good as absent.
#[inline]
pub(crate) fn complete<'t>(settings: &mut Settings<'t>, defaults: &Settings<'t>, tags: &[Cow<'t, str>]) {
    for default in defaults {
        match settings.binary_search_by_key(&(default.0 as u8), |setting| setting.0 as u8) {
            Err(_) if default.0 == Field::Interactive && settings.iter().any(cannot_have_terminal) => {}
            Err(at) => settings.insert(at, default.clone()),
            Ok(at) => {
                if let (Field::Env | Field::Resources, Data::Map(own), Data::Map(shared)) =
                    (default.0, &mut settings[at].1, &default.1)
                {
                    let inherited: Vec<_> =
                        shared.iter().filter(|entry| !own.iter().any(|known| known.0 == entry.0)).cloned().collect();
                    own.extend(inherited);
                }
            }
        }
    }
    if !tags.is_empty() {
        add_tags(settings, tags);
    }
    settings.retain_mut(|(field, data, _)| !is_default(*field, data));
    if let Some((Field::Cache, Data::Bool(is_wanted, _), _)) = settings.first() {
        let has = |field| settings.iter().any(|setting| setting.0 == field);
        let is_never_cached = settings.iter().any(|setting| Fields::UNCACHED.has(setting.0));
        // Without outputs, `cache: true` says more than the default: that the node is pure.
        let is_implied = if *is_wanted { has(Field::Inputs) && has(Field::Outputs) } else { !has(Field::Inputs) };
        if is_never_cached || is_implied {
            settings.remove(0);
        }
    }
}

fn cannot_have_terminal((field, data, _): &(Field, Data, Place)) -> bool {
    *field == Field::Call || *field == Field::Service && !matches!(data, Data::Bool(false, _))
}

fn add_tags<'t>(settings: &mut Settings<'t>, tags: &[Cow<'t, str>]) {
    let at = settings.binary_search_by_key(&(Field::Tags as u8), |setting| setting.0 as u8).unwrap_or_else(|at| {
        settings.insert(at, (Field::Tags, Data::List(Vec::new()), 0));
        at
    });
    if let Data::List(own) = &mut settings[at].1 {
        own.extend(tags.iter().cloned().map(Data::Text));
        own.sort_by(|a, b| a.text().cmp(&b.text()));
        own.dedup_by(|a, b| a.text() == b.text());
    }
}

#[inline]
fn is_default(field: Field, data: &mut Data) -> bool {
    match (field, data) {
        (Field::Run | Field::Cache | Field::Inputs | Field::Estimate, _) => false,
        (Field::Observe, data) => matches!(data, Data::Bool(true, _)),
        (Field::Meta | Field::Data, data) => matches!(data, Data::Null),
        (Field::Cwd, Data::Text(folder)) => paths::clean(folder).is_some_and(|folder| folder.is_empty()),
        (Field::Trigger, Data::Text(trigger)) => trigger == "all_success",
        (Field::Resources, Data::Map(entries)) => {
            entries.retain(|entry| !matches!(entry.1, Data::Number(0.0, _)));
            entries.is_empty()
        }
        (_, Data::Map(entries)) => entries.is_empty(),
        (_, Data::List(items)) => items.is_empty(),
        (_, data) => matches!(data, Data::Bool(false, _) | Data::Number(0.0, _)),
    }
}

/// Numbers here are written out, never put into text, so they carry none.
fn bare<'t>(number: f64) -> Data<'t> {
    Data::Number(number, "".into())
}

#[inline]
fn value_of<'t>(reader: &mut Reader<'_, 't>, field: Field, value: Value<'t>) -> Option<Data<'t>> {
    let name = field.name();
    let set = |texts: Vec<Cow<'t, str>>| Some(Data::List(texts.into_iter().map(Data::Text).collect()));
    match field.key().shape {
        Shape::Command => command(reader, value, name),
        Shape::Any if field == Field::Data => fixed_data(reader, value),
        Shape::Any => Some(reader.any(value, true)),
        Shape::Flag => reader.flag(value, name).map(Data::boolean),
        Shape::Text => reader.text(value, name).map(Data::Text),
        Shape::Word(words) => reader.word(value, name, words).map(|word| Data::Text(word.into())),
        Shape::Cost => reader.at_least(value, name, 0).map(bare),
        Shape::Duration => match reader.duration(value, name)? {
            0.0 if field == Field::Timeout => reader.refuse(
                value.place(),
                "a `timeout` of zero would stop every attempt at once",
                "give a longer one, or remove it",
            ),
            seconds => Some(bare(seconds)),
        },
        Shape::Texts => set(reader.texts(value, name, |_| None)),
        Shape::Variables => set(reader.texts(value, name, check_variable)),
        Shape::Paths => set(reader.patterns(value, field)),
        Shape::Folder => {
            let folder = reader.text(value, name)?;
            paths::check(&folder).into_iter().for_each(|problem| reader.report(problem.at(value.place())));
            Some(Data::Text(folder))
        }
        Shape::Function => function(reader, value),
        Shape::Arguments => {
            let entries = reader.mapping(value, name, "{name: value}")?;
            Some(Data::Map(entries.map(|(key, value)| (key.text().into(), reader.any(value, false))).collect()))
        }
        Shape::Environment => environment(reader, value),
        Shape::Quantities => Some(Data::Map(
            reader
                .quantities(value, name)?
                .into_iter()
                .map(|(key, quantity)| (key.text().into(), bare(quantity)))
                .collect(),
        )),
        Shape::Retry => retry(reader, value),
        Shape::Member => member(reader, value),
        Shape::Service => service(reader, value),
        shape => unreachable!("no node key that is read here has the shape {shape:?}"),
    }
}

/// Any JSON value that is complete before anything runs.
fn fixed_data<'t>(reader: &mut Reader<'_, 't>, value: Value<'t>) -> Option<Data<'t>> {
    let data = reader.any(value, false);
    let mut late = None;
    data.each_template(&mut |text| late = Some(Data::Template(text.into())));
    match late {
        Some(late) => reader.text_of(late, value.place(), "data").map(Data::Text),
        None => Some(data),
    }
}

pub(crate) fn check_variable(name: &str) -> Option<Problem> {
    (name.is_empty() || name.contains(['=', '\0'])).then(|| {
        Problem::new(Code::InvalidValue, format!("{} can't be the name of a variable", quote(name)))
            .help("give the name alone, without `=`")
    })
}

/// Text for a process: it may wait for a node's value, and can't hold a NUL.
#[inline]
fn process_text<'t>(reader: &mut Reader<'_, 't>, data: Data<'t>, place: Place, name: &str) -> Option<Data<'t>> {
    let data = data.into_text();
    let text: &str = match &data {
        Data::Text(text) => text,
        Data::Template(text) => text,
        other => {
            return reader.mismatch(place, name, "text", other, "put it in quotes; for an empty one, write `\"\"`");
        }
    };
    if any_byte(text, |byte| byte == 0) {
        return reader.refuse(
            place,
            format!("{} holds a NUL character, which no process can be given", quote(name)),
            "remove it",
        );
    }
    Some(data)
}

/// Whether [`command`] would give the text back as it is, which is so for most nodes.
#[inline]
fn is_plain_command(value: Value) -> bool {
    let text = value.text();
    value.kind() == Kind::Text
        && text.as_bytes().first().is_some_and(u8::is_ascii_graphic)
        && !any_byte(text, |byte| (byte == b'$') | (byte == 0))
}

fn command<'t>(reader: &mut Reader<'_, 't>, value: Value<'t>, name: &str) -> Option<Data<'t>> {
    let refuse_empty = |reader: &mut Reader<'_, 't>| {
        let help = match name {
            "run" => "give a command; a node without `run` is a barrier that only gathers its `needs`",
            _ => "give a command, or remove the key",
        };
        reader.refuse(value.place(), format!("`{name}` is empty"), help)
    };
    if value.kind() == Kind::List {
        let mut arguments = Vec::with_capacity(value.count());
        reader.each(value, |reader, data, place| {
            if arguments.len() <= limits::SUBSTITUTED + value.count() {
                arguments.push(process_text(reader, data, place, name).unwrap_or(Data::Unknown));
            }
        });
        if arguments.len() > limits::SUBSTITUTED + value.count() {
            reader.report(
                Problem::new(
                    Code::LimitExceeded,
                    format!("references give this command more than {} arguments", limits::SUBSTITUTED),
                )
                .at(value.place())
                .help("pass large data in a file"),
            );
        }
        return if arguments.first().is_none_or(|program| program.text() == Some("")) {
            refuse_empty(reader)
        } else {
            Some(Data::List(arguments))
        };
    }
    if value.kind() == Kind::Null {
        return refuse_empty(reader);
    }
    if template::is_template(value.text())
        && let Some(Ok(Piece::Reference(reference))) =
            template::pieces(value.text()).find(|piece| matches!(piece, Ok(Piece::Reference(_))))
    {
        let help = format!(
            "pass it as data: add {} and write `\"$VALUE\"` in the command, or write `{name}` as a list",
            quote(&format!("env: {{VALUE: \"{reference}\"}}"))
        );
        reader.report(
            Problem::new(
                Code::ShellReference,
                format!(
                    "{} stands in a shell string, where its value could become shell syntax",
                    quote(&reference.to_string())
                ),
            )
            .at(value.place())
            .help(help),
        );
        return None;
    }
    let data = reader.data(value);
    if data.text().is_some_and(|text| text.trim_start().is_empty()) {
        return refuse_empty(reader);
    }
    process_text(reader, data, value.place(), name)
}

fn function<'t>(reader: &mut Reader<'_, 't>, value: Value<'t>) -> Option<Data<'t>> {
    let text = reader.text(value, "call")?;
    let is_part = |part: &str| {
        !part.is_empty() && !part.contains(|character: char| character.is_whitespace() || character == ':')
    };
    if text.split_once(':').is_some_and(|(module, function)| is_part(module) && is_part(function)) {
        return Some(Data::Text(text));
    }
    let example = text
        .rsplit_once('.')
        .map_or("package.module:function".into(), |(module, function)| format!("{module}:{function}"));
    reader.refuse(
        value.place(),
        format!("`call` takes `module:function`, not {}", quote(&text)),
        format!("write it as {}", quote(&example)),
    )
}

fn environment<'t>(reader: &mut Reader<'_, 't>, value: Value<'t>) -> Option<Data<'t>> {
    let entries = reader.mapping(value, "env", "{NAME: value}")?;
    let variable = |(key, value): (Value<'t>, Value<'t>)| {
        check_variable(key.text()).into_iter().for_each(|problem| reader.report(problem.at(key.place())));
        let mut data = reader.data(value);
        // As a list that is filled in on running would be.
        if matches!(data, Data::List(_))
            && template::whole(value.text()).is_some_and(|whole| matches!(whole.subject, Subject::Outputs(_)))
        {
            data = Data::Text(data.to_json().into());
        }
        Some((key.text().into(), process_text(reader, data, value.place(), key.text())?))
    };
    Some(Data::Map(entries.filter_map(variable).collect()))
}

fn member<'t>(reader: &mut Reader<'_, 't>, value: Value<'t>) -> Option<Data<'t>> {
    let [folder, uses, files] = reader.keys(value, &MEMBER, "member", "{folder: PATH}")?;
    let mut keys = Vec::new();
    let path = folder.and_then(|folder| reader.text(folder, "folder")).unwrap_or_default();
    paths::check(&path).into_iter().for_each(|problem| reader.report(problem.at(value.place())));
    keys.push(("folder".into(), Data::Text(path)));
    let uses = uses.map(|uses| reader.texts(uses, "uses", |_| None)).unwrap_or_default();
    if !uses.is_empty() {
        keys.push(("uses".into(), Data::List(uses.into_iter().map(Data::Text).collect())));
    }
    if files.and_then(|files| reader.flag(files, "files")) == Some(false) {
        keys.push(("files".into(), Data::boolean(false)));
    }
    Some(Data::Map(keys))
}

fn service<'t>(reader: &mut Reader<'_, 't>, value: Value<'t>) -> Option<Data<'t>> {
    const FORMS: &str = "write `true`, `{port: 5432}`, `{log: REGEX}` or `{run: COMMAND}`";
    if value.kind() != Kind::Map {
        return match reader.data(value) {
            Data::Bool(flag, _) => Some(Data::boolean(flag)),
            other => reader.mismatch(value.place(), "service", "`true` or a mapping", &other, FORMS),
        };
    }
    if value.count() == 0 {
        return reader.refuse(value.place(), "`service` does not say when the service is ready", FORMS);
    }
    let [log, port, run] = reader.keys(value, &SERVICE, "service", "{port: 5432}")?;
    let mut checks = Vec::new();
    if let Some(log) = log {
        checks.push(("log".into(), log_pattern(reader, log)?));
    }
    if let Some(port) = port {
        let number = reader.count(port, "port")?;
        if number > u16::MAX.into() {
            return reader.refuse(port.place(), format!("there is no port {number}"), "give one from 1 to 65535");
        }
        checks.push(("port".into(), bare(number.into())));
    }
    if let Some(run) = run {
        checks.push(("run".into(), command(reader, run, "service.run")?));
    }
    Some(Data::Map(checks))
}

fn log_pattern<'t>(reader: &mut Reader<'_, 't>, value: Value<'t>) -> Option<Data<'t>> {
    let pattern = reader.text(value, "log")?;
    match regex_lite::Regex::new(&pattern) {
        _ if pattern.is_empty() => {
            reader.refuse(value.place(), "`log` is empty", "give a text that the service prints")
        }
        Ok(_) => Some(Data::Text(pattern)),
        Err(error) => reader.refuse(
            value.place(),
            format!("{} is no regular expression: {error}", quote(&pattern)),
            "put a backslash before each of `()[]{}*+?|.^$` that stands for itself",
        ),
    }
}

fn retry<'t>(reader: &mut Reader<'_, 't>, value: Value<'t>) -> Option<Data<'t>> {
    let [attempts, delay, backoff] = reader.keys(value, &RETRY, "retry", "{attempts: 3, delay: 2s}")?;
    let delay = delay.and_then(|delay| reader.duration(delay, "delay")).filter(|&delay| delay > 0.0);
    let backoff = backoff
        .and_then(|backoff| reader.at_least(backoff, "backoff", 1))
        .filter(|&backoff| backoff > 1.0 && delay.is_some());
    let attempts = attempts.or_else(|| {
        reader.missing_key(
            value,
            "`retry`",
            "attempts",
            "say how often to try, the first try included: `{attempts: 3}`",
        )
    })?;
    let attempts = reader.count(attempts, "attempts")?;
    let keys = [("attempts", Some(attempts.into())), ("backoff", backoff), ("delay", delay)];
    Some(Data::Map(
        keys.into_iter()
            .filter(|_| attempts > 1)
            .filter_map(|(name, number)| Some((name.into(), bare(number?))))
            .collect(),
    ))
}
