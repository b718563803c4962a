//! `${{ ... }}` references in text.
//!
//! Loading substitutes parameters, and running substitutes nodes and paths. Between the two, text
//! is kept in a canonical form in which a literal `${{` is written `${{ '${{' }}`, so that nothing
//! substituted is ever read as a reference.

use std::borrow::Cow;
use std::fmt::{self, Display, Write};

use crate::findings::{did_you_mean, quote};
use crate::language::data::Data;
use crate::plumbing::limits;
use crate::plumbing::scan::any_byte;

const OPEN: &str = "${{";
const ESCAPED_OPEN: &str = "${{ '${{' }}";
const FORMS: &str = "write `params.NAME`, `matrix.NAME`, `nodes.ID.value`, `nodes.ID.outputs`, `paths.root` or `paths.scratch`; for a literal `${{`, write `${{ '${{' }}`";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject<'a> {
    Param(Cow<'a, str>),
    Axis(Cow<'a, str>),
    /// A node's value.
    Node(Cow<'a, str>),
    /// The list of these nodes' values, which is what a matrix's value is written out as.
    Nodes(Vec<Cow<'a, str>>),
    /// A node's declared outputs. Loading fills them in.
    Outputs(Cow<'a, str>),
    /// An object that the program which built the graph holds, by its digest.
    Object(Cow<'a, str>),
    Root,
    Scratch,
}

impl<'a> Subject<'a> {
    /// The ids whose values it stands for.
    pub fn ids(&self) -> &[Cow<'a, str>] {
        match self {
            Self::Node(id) => std::slice::from_ref(id),
            Self::Nodes(ids) => ids,
            _ => &[],
        }
    }
}

/// One step into a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step<'a> {
    Field(Cow<'a, str>),
    Index(i64),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference<'a> {
    pub subject: Subject<'a>,
    pub steps: Vec<Step<'a>>,
}

#[derive(Clone, Debug)]
pub enum Piece<'a> {
    Literal(Cow<'a, str>),
    Reference(Reference<'a>),
}

/// Why a text could not be rendered.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub message: String,
    pub help: String,
    pub is_limit: bool,
}

impl Refusal {
    pub fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { message: message.into(), help: help.into(), is_limit: false }
    }
}

#[inline(always)]
fn find_open(text: &str) -> Option<usize> {
    #[inline(never)]
    fn search(text: &str) -> Option<usize> {
        memchr::memchr_iter(b'$', text.as_bytes()).find(|&at| text[at..].starts_with(OPEN))
    }
    // A long text is left to the search alone, which is not made to read it all.
    if text.len() > 128 || any_byte(text, |byte| byte == b'$') { search(text) } else { None }
}

#[inline(always)]
pub fn is_template(text: &str) -> bool {
    find_open(text).is_some()
}

/// Whether a text differs from one copy of a matrix to the next.
pub fn reads_matrix(text: &str) -> bool {
    pieces(text).any(|piece| matches!(piece, Ok(Piece::Reference(Reference { subject: Subject::Axis(_), .. }))))
}

/// Literal text as a template.
#[inline]
pub fn escape(text: &str) -> Cow<'_, str> {
    if is_template(text) { text.replace(OPEN, ESCAPED_OPEN).into() } else { text.into() }
}

/// The inverse of [`escape`].
pub fn unescape(text: Cow<'_, str>) -> Cow<'_, str> {
    if is_template(&text) { text.replace(ESCAPED_OPEN, OPEN).into() } else { text }
}

/// The literals and references of a text. It ends after the first error.
pub fn pieces(mut text: &str) -> impl Iterator<Item = Result<Piece<'_>, Refusal>> {
    std::iter::from_fn(move || next_piece(&mut text))
}

#[inline(always)]
fn next_piece<'a>(text: &mut &'a str) -> Option<Result<Piece<'a>, Refusal>> {
    let whole = std::mem::take(text);
    if let Some(inside) = whole.strip_prefix(OPEN) {
        let mut cursor = Cursor { rest: inside.trim_start() };
        let piece = cursor.piece().filter(|_| cursor.close()).ok_or_else(|| malformed(whole));
        *text = if piece.is_ok() { cursor.rest } else { "" };
        return Some(piece);
    }
    let literal;
    (literal, *text) = (!whole.is_empty()).then(|| whole.split_at(find_open(whole).unwrap_or(whole.len())))?;
    Some(Ok(Piece::Literal(literal.into())))
}

/// The reference that is the whole text, if it is just one.
pub fn whole(text: &str) -> Option<Reference<'_>> {
    let mut pieces = pieces(text);
    match (pieces.next(), pieces.next()) {
        (Some(Ok(Piece::Reference(reference))), None) => Some(reference),
        _ => None,
    }
}

/// Substitutes every reference. One that is the whole text keeps its type.
///
/// `resolve` puts a reference off by returning it as a [`Data::Template`].
pub fn render<'d>(
    text: &str,
    mut resolve: impl FnMut(Reference) -> Result<Data<'d>, Refusal>,
) -> Result<Data<'d>, Refusal> {
    let mut done = String::new();
    let mut literal = String::new();
    let mut is_unknown = false;
    let mut rest = text;
    for step in 0.. {
        let Some(piece) = next_piece(&mut rest) else { break };
        let data = match piece? {
            Piece::Literal(piece) => {
                literal.reserve(if step == 0 { text.len() + 32 } else { 0 });
                literal.push_str(&piece);
                continue;
            }
            Piece::Reference(reference) => resolve(reference)?,
        };
        match data {
            _ if step == 0 && rest.is_empty() => return Ok(data),
            Data::Unknown => is_unknown = true,
            Data::Template(deferred) => {
                for piece in self::pieces(&deferred) {
                    match piece? {
                        Piece::Literal(text) => literal.push_str(&text),
                        Piece::Reference(reference) => {
                            let _ = write!(done, "{}{reference}", escape(&literal));
                            literal.clear();
                        }
                    }
                }
            }
            other => literal.push_str(other.text().ok_or_else(|| {
                Refusal::new(
                    format!("{} puts {} inside a longer text", quote(text), other.describe()),
                    "make the reference the whole value, or pick one item with `[0]` or `.name`",
                )
            })?),
        }
        if done.len() + literal.len() > text.len() + limits::SUBSTITUTED {
            return Err(Refusal {
                is_limit: true,
                ..Refusal::new("references make this text longer than 1 MiB", "pass large data in a file")
            });
        }
    }
    Ok(if is_unknown {
        Data::Unknown
    } else if done.is_empty() {
        Data::Text(literal.into())
    } else if literal.is_empty() && whole(&done).is_some() {
        // The empty literal keeps it text, where a lone reference would keep its value's type.
        Data::Template(format!("${{{{ '' }}}}{done}"))
    } else {
        Data::Template(done + &escape(&literal))
    })
}

impl Reference<'_> {
    /// Follows the steps into `data`.
    pub fn follow<'r, 'd>(&self, mut data: &'r Data<'d>) -> Result<&'r Data<'d>, Refusal> {
        for step in &self.steps {
            let inner = match (data, step) {
                (Data::Unknown, _) => Some(data),
                (Data::List(items), &Step::Index(at)) => {
                    items.get(if at < 0 { at + items.len() as i64 } else { at } as usize)
                }
                (Data::Map(entries), Step::Field(name)) => {
                    entries.iter().find(|entry| entry.0 == *name).map(|entry| &entry.1)
                }
                _ => None,
            };
            data = inner.ok_or_else(|| {
                Refusal::new(
                    format!("{}: {} has no {}", quote(&self.to_string()), data.describe(), quote(&step.to_string())),
                    "refer to a field or an index that the value has",
                )
            })?;
        }
        Ok(data)
    }
}

fn is_name(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-' | '/')
}

fn write_name(name: &str, out: &mut fmt::Formatter) -> fmt::Result {
    // ASCII only, so that canonical text never depends on a Unicode version.
    if !name.is_empty() && name.is_ascii() && name.chars().all(is_name) {
        write!(out, ".{name}")
    } else {
        write!(out, "[{}]", quoted(name))
    }
}

fn quoted(name: &str) -> String {
    format!("'{}'", name.replace('\'', "''"))
}

impl Display for Step<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Field(name) => write_name(name, out),
            Self::Index(at) => write!(out, "[{at}]"),
        }
    }
}

impl Display for Reference<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (space, name, suffix) = match &self.subject {
            Subject::Param(name) => ("${{ params", name.as_ref(), ""),
            Subject::Axis(name) => ("${{ matrix", name.as_ref(), ""),
            Subject::Node(id) => ("${{ nodes", id.as_ref(), ".value"),
            Subject::Nodes(_) => ("${{ nodes", "", ".value"),
            Subject::Outputs(id) => ("${{ nodes", id.as_ref(), ".outputs"),
            Subject::Object(name) => ("${{ objects", name.as_ref(), ""),
            Subject::Root => ("${{ paths", "root", ""),
            Subject::Scratch => ("${{ paths", "scratch", ""),
        };
        out.write_str(space)?;
        match &self.subject {
            Subject::Nodes(ids) => {
                write!(out, "[[{}]]", ids.iter().map(|id| quoted(id)).collect::<Vec<_>>().join(","))?
            }
            _ => write_name(name, out)?,
        }
        out.write_str(suffix)?;
        self.steps.iter().try_for_each(|step| step.fmt(out))?;
        out.write_str(" }}")
    }
}

struct Cursor<'a> {
    rest: &'a str,
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }

    fn close(&mut self) -> bool {
        self.rest = self.rest.trim_start();
        self.eat("}}")
    }

    fn piece(&mut self) -> Option<Piece<'a>> {
        let subject = if self.rest.starts_with(['\'', '"']) {
            return self.quoted().map(Piece::Literal);
        } else if self.eat("params") {
            Subject::Param(self.field()?)
        } else if self.eat("matrix") {
            Subject::Axis(self.field()?)
        } else if self.eat("nodes") {
            self.nodes()?
        } else if self.eat("objects") {
            Subject::Object(self.field()?)
        } else if self.eat("paths.root") {
            Subject::Root
        } else if self.eat("paths.scratch") {
            Subject::Scratch
        } else {
            return None;
        };
        let mut steps = Vec::new();
        while !matches!(subject, Subject::Root | Subject::Scratch) && self.rest.starts_with(['.', '[']) {
            steps.push(self.step()?);
        }
        Some(Piece::Reference(Reference { subject, steps }))
    }

    /// Text in either kind of quotes, inside which a doubled quote stands for one.
    fn quoted(&mut self) -> Option<Cow<'a, str>> {
        let mark = ["'", "\""].into_iter().find(|mark| self.eat(mark))?;
        let mut text = Cow::Borrowed(self.take(self.rest.find(mark)?));
        while self.eat(mark) && self.eat(mark) {
            text.to_mut().extend([mark, self.take(self.rest.find(mark)?)]);
        }
        Some(text)
    }

    fn step(&mut self) -> Option<Step<'a>> {
        if self.eat(".") {
            let name = self.take(self.rest.find(|character| !is_name(character))?);
            return (!name.is_empty()).then(|| Step::Field(name.into()));
        }
        self.eat("[").then_some(())?;
        let step = if self.rest.starts_with(['\'', '"']) {
            Step::Field(self.quoted()?)
        } else {
            Step::Index(self.take(self.rest.find(']')?).trim().parse().ok()?)
        };
        self.eat("]").then_some(step)
    }

    fn field(&mut self) -> Option<Cow<'a, str>> {
        match self.step()? {
            Step::Field(name) => Some(name),
            Step::Index(_) => None,
        }
    }

    /// What follows `nodes`.
    fn nodes(&mut self) -> Option<Subject<'a>> {
        if self.eat("[[") {
            let mut ids = vec![self.quoted()?];
            while self.eat(",") {
                ids.push(self.quoted()?);
            }
            return self.eat("]].value").then_some(Subject::Nodes(ids));
        }
        let id = if self.eat(".") {
            self.before(".value").or_else(|| self.before(".outputs"))?.into()
        } else {
            self.field()?
        };
        if self.eat(".value") { Some(Subject::Node(id)) } else { self.eat(".outputs").then_some(Subject::Outputs(id)) }
    }

    /// All that comes before the first such field of this reference.
    fn before(&mut self, field: &str) -> Option<&'a str> {
        let is_field = |rest: &str| rest.strip_prefix(field).is_some_and(|after| !after.starts_with(is_name));
        let is_end = |rest: &str| rest.starts_with("}}") || is_field(rest);
        let (end, _) = self.rest.match_indices(['.', '}']).find(|&(at, _)| is_end(&self.rest[at..]))?;
        is_field(&self.rest[end..]).then(|| self.take(end))
    }
}

#[cold]
fn malformed(text: &str) -> Refusal {
    let Some(end) = text.find("}}") else {
        return Refusal::new(
            format!("the reference {} is never closed", quote(text)),
            "end it with `}}`; for a literal `${{`, write `${{ '${{' }}`",
        );
    };
    let inside = text[OPEN.len()..end].trim();
    let (space, rest) = inside.split_once('.').unwrap_or((inside, ""));
    let help = match crate::findings::closest(space, ["params", "matrix", "nodes", "paths"]) {
        _ if space == "paths" => did_you_mean(inside, ["paths.root", "paths.scratch"].into_iter()),
        _ if space == "nodes" && !inside.contains(".value") && !inside.contains(".outputs") => format!(
            "a node's result is `${{{{ nodes.{}.value }}}}`",
            rest.split('.').next().unwrap_or("ID").escape_debug()
        ),
        Some(close) if space != close => format!("did you mean {}?", quote(&format!("{close}.{rest}"))),
        _ => FORMS.into(),
    };
    Refusal::new(format!("{} is not a reference", quote(&text[..end + 2])), help)
}
