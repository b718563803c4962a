//! One copy of a node for each combination of values.

use super::reader::Reader;
use crate::findings::{did_you_mean, quote};
use crate::language::data::Data;
use crate::language::template::Refusal;
use crate::plumbing::table::Set;
use crate::source::{Kind, Value};

#[derive(Debug)]
pub(crate) struct Matrix<'t> {
    /// By name, so that the order of keys changes no id.
    axes: Vec<(&'t str, Vec<Data<'t>>)>,
}

impl<'t> Matrix<'t> {
    pub fn read(reader: &mut Reader<'_, 't>, value: Value<'t>) -> Self {
        const EXAMPLE: &str = "{os: [linux, macos], python: ['3.12', '3.13']}";
        if value.count() == 0 && matches!(value.kind(), Kind::Map | Kind::Null) {
            reader.refuse::<()>(value.place(), "`matrix` is empty", format!("write it as `{EXAMPLE}`, or remove it"));
        }
        let entries = reader.mapping(value, "matrix", EXAMPLE).into_iter().flatten();
        let mut axes: Vec<_> = entries
            .map(|(key, values)| (key.text(), axis(reader, key.text(), values).unwrap_or_else(|| vec![Data::Unknown])))
            .collect();
        axes.sort_by_key(|axis| axis.0);
        Self { axes }
    }

    /// Whether the copies can be named. If not, that has been reported.
    pub fn is_known(&self) -> bool {
        !self.axes.is_empty() && !self.axes.iter().any(|axis| matches!(axis.1[0], Data::Unknown))
    }

    pub fn size(&self) -> u64 {
        self.axes.iter().fold(1, |size, axis| size.saturating_mul(axis.1.len() as u64))
    }

    /// The mean length of what [`Matrix::write_suffix`] appends.
    pub fn mean_suffix(&self) -> f64 {
        let bytes = |values: &[Data]| values.iter().filter_map(Data::text).map(str::len).sum::<usize>() as f64;
        self.axes.iter().map(|(name, values)| (name.len() + 2) as f64 + bytes(values) / values.len() as f64).sum()
    }

    fn combination(&self, number: u32) -> impl Iterator<Item = (&'t str, &Data<'t>)> {
        let mut rest = number as usize;
        self.axes.iter().map(move |(name, values)| {
            let value = &values[rest % values.len()];
            rest /= values.len();
            (*name, value)
        })
    }

    pub fn value(&self, name: &str, number: u32) -> Result<&Data<'t>, Refusal> {
        let found = self.combination(number).find(|axis| axis.0 == name).map(|axis| axis.1);
        found.or(self.axes.is_empty().then_some(&Data::Unknown)).ok_or_else(|| {
            Refusal::new(
                format!("the matrix has no {}", quote(name)),
                did_you_mean(name, self.axes.iter().map(|axis| axis.0)),
            )
        })
    }

    /// Appends `[name=value,name=value]`.
    pub fn write_suffix(&self, number: u32, id: &mut String) {
        for (step, (name, value)) in self.combination(number).enumerate() {
            id.extend([if step == 0 { "[" } else { "," }, name, "=", value.text().unwrap_or("")]);
        }
        id.push(']');
    }
}

fn axis<'t>(reader: &mut Reader<'_, 't>, name: &str, value: Value<'t>) -> Option<Vec<Data<'t>>> {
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
