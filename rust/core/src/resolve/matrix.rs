//! One copy of a node for each combination of values.

use std::fmt::Debug;
use std::sync::Arc;

use super::reader::Reader;
use crate::findings::{did_you_mean, quote};
use crate::language::data::Data;
use crate::language::paths::{self, Pattern};
use crate::language::schema::AXIS;
use crate::language::template::Refusal;
use crate::plumbing::table::Set;
use crate::source::{Kind, Value};
use crate::structure::nodes::{ListedAxis, NodeId, normalize};

/// The loader's view of the root, for axes that have a value for each file.
pub trait Files: Debug + Send + Sync {
    /// Gives the same answer each time it is asked about one glob. The error says why it can't be listed.
    fn matching(&self, glob: &Pattern) -> Result<Arc<Listing>, String>;
}

/// Paths from the root.
#[derive(Debug, Default)]
pub struct Listing {
    pub files: Vec<String>,
    /// The folders that were listed, and the links that were followed.
    pub sources: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct Axis<'t> {
    name: &'t str,
    /// What stands in the copies' ids.
    labels: Vec<Data<'t>>,
    /// Empty if the labels are the values.
    values: Vec<Data<'t>>,
    /// The glob that the labels come from, with what was listed for it.
    listed: Option<(String, Arc<Listing>)>,
}

#[derive(Debug)]
pub(crate) struct Matrix<'t> {
    /// By name, so that the order of keys changes no id. From one copy to the next, the last changes first.
    axes: Vec<Axis<'t>>,
}

impl<'t> Matrix<'t> {
    pub fn read(reader: &mut Reader<'_, 't>, value: Value<'t>, files: Option<&dyn Files>) -> Self {
        const EXAMPLE: &str = "{os: [linux, macos], python: ['3.12', '3.13']}";
        if value.count() == 0 && matches!(value.kind(), Kind::Map | Kind::Null) {
            reader.refuse::<()>(value.place(), "`matrix` is empty", format!("write it as `{EXAMPLE}`, or remove it"));
        }
        let mut axes = Vec::new();
        for (key, values) in reader.mapping(value, "matrix", EXAMPLE).into_iter().flatten() {
            let axis = Axis::read(reader, key.text(), values, files);
            axes.push(axis.unwrap_or_else(|| Axis::of(key.text(), vec![Data::Unknown])));
        }
        axes.sort_by_key(|axis| axis.name);
        Self { axes }
    }

    /// Whether the copies can be named. If not, that has been reported.
    pub fn is_known(&self) -> bool {
        !self.axes.is_empty() && !self.axes.iter().any(|axis| matches!(axis.labels[0], Data::Unknown))
    }

    pub fn size(&self) -> u64 {
        self.axes.iter().fold(1, |size, axis| size.saturating_mul(axis.labels.len() as u64))
    }

    /// The mean length of what [`Matrix::write_suffix`] appends.
    pub fn mean_suffix(&self) -> f64 {
        let bytes = |axis: &Axis| axis.labels.iter().filter_map(Data::text).map(str::len).sum::<usize>() as f64;
        self.axes.iter().map(|axis| (axis.name.len() + 2) as f64 + bytes(axis) / axis.labels.len() as f64).sum()
    }

    /// Each axis, with the position of this copy's value.
    fn combination(&self, number: u32) -> impl Iterator<Item = (&Axis<'t>, usize)> {
        let mut period = self.size();
        self.axes.iter().map(move |axis| {
            let count = axis.labels.len() as u64;
            period = (period / count).max(1);
            (axis, (u64::from(number) / period % count) as usize)
        })
    }

    /// A copy's value, and whether that is part of a file's name.
    pub fn value(&self, name: &str, number: u32) -> Result<(&Data<'t>, bool), Refusal> {
        match self.combination(number).find(|(axis, _)| axis.name == name) {
            Some((axis, at)) => Ok((axis.values.get(at).unwrap_or(&axis.labels[at]), axis.listed.is_some())),
            None if self.axes.is_empty() => Ok((&Data::Unknown, false)),
            None => Err(Refusal::new(
                format!("the matrix has no {}", quote(name)),
                did_you_mean(name, self.axes.iter().map(|axis| axis.name)),
            )),
        }
    }

    /// What stands for a copy's value in its id.
    pub fn label(&self, name: &str, number: u32) -> Option<&Data<'t>> {
        self.combination(number).find(|(axis, _)| axis.name == name).map(|(axis, at)| &axis.labels[at])
    }

    /// Appends `[name=value,name=value]`.
    pub fn write_suffix(&self, number: u32, id: &mut String) {
        for (step, (axis, at)) in self.combination(number).enumerate() {
            id.extend([if step == 0 { "[" } else { "," }, axis.name, "=", axis.labels[at].text().unwrap_or("")]);
        }
        id.push(']');
    }

    /// The axes over files. `matrix` is the node that bears the bare id.
    pub fn listed_axes(&self, matrix: NodeId) -> impl Iterator<Item = ListedAxis> {
        self.axes.iter().filter_map(move |axis| {
            let (glob, listing) = axis.listed.as_ref()?;
            Some(ListedAxis {
                matrix,
                name: axis.name.into(),
                glob: glob.clone(),
                values: axis.labels.iter().filter_map(Data::text).map(String::from).collect(),
                sources: listing.sources.clone(),
            })
        })
    }
}

impl<'t> Axis<'t> {
    fn of(name: &'t str, labels: Vec<Data<'t>>) -> Self {
        Self { name, labels, values: Vec::new(), listed: None }
    }

    fn read(reader: &mut Reader<'_, 't>, name: &'t str, value: Value<'t>, files: Option<&dyn Files>) -> Option<Self> {
        if value.kind() != Kind::Map {
            return Some(Self::of(name, labels(reader, name, value)?));
        }
        let reported = reader.problems.len();
        match reader.keys(value, &AXIS, "an axis", "{glob: raw/*.csv}")? {
            [Some(glob), None, None] => Self::over_files(reader, name, glob, files),
            [None, Some(names), Some(values)] if values.kind() == Kind::List => {
                let labels = labels(reader, name, names)?;
                if labels.len() != values.count() {
                    return reader.refuse(values.place(), "`names` and `values` differ in length", "name each value");
                }
                let values = values.items().map(|item| reader.any(item, false)).collect();
                Some(Self { values, ..Self::of(name, labels) })
            }
            _ if reader.problems.len() > reported => None,
            _ => reader.refuse(
                value.place(),
                format!("the axis {} has no values", quote(name)),
                "write `[first, second]`, `{glob: raw/*.csv}`, or lists of `names` and `values`",
            ),
        }
    }

    fn over_files(
        reader: &mut Reader<'_, 't>,
        name: &'t str,
        glob: Value<'t>,
        files: Option<&dyn Files>,
    ) -> Option<Self> {
        let place = glob.place();
        let written = reader.text(glob, "glob")?;
        if let Some(problem) = paths::check_pattern(&written, false) {
            reader.report(problem.at(place));
            return None;
        }
        let pattern = Pattern::new(&*written);
        let shown = quote(&written);
        if !pattern.is_glob {
            let help = "the axis has the text that the wildcards match, so write it as `raw/*.csv`";
            return reader.refuse(place, format!("{shown} has no wildcard"), help);
        }
        let listing = match files.map(|files| files.matching(&pattern)) {
            Some(Ok(listing)) => listing,
            Some(Err(error)) => {
                return reader.refuse(
                    place,
                    format!("{shown} can't be listed: {error}"),
                    "mend that, or narrow the glob",
                );
            }
            None => return reader.refuse(place, format!("there is no folder to look for {shown} in"), "give a root"),
        };
        if listing.files.is_empty() {
            let help = "it starts at the graph's folder, and files are listed before any node runs";
            return reader.refuse(place, format!("{shown} matches no file"), help);
        }
        let mut texts: Vec<&str> = listing.files.iter().map(|path| matched_text(&pattern.text, path)).collect();
        texts.sort_by_cached_key(|text| normalize(text).into_owned());
        let labels = texts.into_iter().map(|text| Data::Text(text.to_owned().into())).collect();
        Some(Self { listed: Some((pattern.text.into_owned(), listing)), ..Self::of(name, labels) })
    }
}

/// The part of a path from what the glob's first wildcard matched to what its last one did.
fn matched_text<'p>(glob: &str, path: &'p str) -> &'p str {
    let rest = path.strip_prefix(paths::literal_start(glob)).unwrap_or(path);
    rest.strip_suffix(paths::literal_end(glob)).unwrap_or(rest).trim_end_matches('/')
}

fn labels<'t>(reader: &mut Reader<'_, 't>, name: &str, value: Value<'t>) -> Option<Vec<Data<'t>>> {
    let whole = reader.data(value);
    if !matches!(whole, Data::List(_)) {
        return reader.mismatch(
            value.place(),
            name,
            "a list of values",
            &whole,
            "write `[first, second]`, or refer to a `list` parameter",
        );
    }
    let mut values = Vec::new();
    let mut seen = Set::default();
    let mut is_sound = true;
    reader.each(value, |reader, data, place| {
        let checked = match (&data, data.text()) {
            (_, None) => reader.mismatch(
                place,
                name,
                "texts, numbers and truth values",
                &data,
                "a matrix value becomes part of an id, so keep it plain",
            ),
            (_, Some(text)) if !seen.insert(text.to_owned()) => {
                reader.refuse(place, format!("the matrix lists {} twice", quote(text)), "remove one of the two")
            }
            (Data::Number(number, text), _) => reader.exact(*number, text, place).map(drop),
            _ => Some(()),
        };
        is_sound &= checked.is_some();
        values.push(data);
    });
    if values.is_empty() {
        return reader.refuse(
            value.place(),
            format!("the matrix has no values for {}", quote(name)),
            "give at least one",
        );
    }
    is_sound.then_some(values)
}
