//! `[levels]`: how much each kind of finding weighs.

use crate::findings::{Code, Severity, did_you_mean, quote};
use crate::resolve::reader::Reader;
use crate::source::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Report(Severity),
    Off,
}

#[derive(Clone, Debug, Default)]
pub struct Levels(Vec<(Code, Level)>);

impl Levels {
    /// Nothing if the settings leave the code as it is.
    pub fn of(&self, code: Code) -> Option<Level> {
        self.0.iter().find(|entry| entry.0 == code).map(|entry| entry.1)
    }

    pub(super) fn read<'t>(reader: &mut Reader<'_, 't>, table: Option<Value<'t>>) -> Self {
        let entries = table.and_then(|table| reader.mapping(table, "levels", "[levels]"));
        Self(entries.into_iter().flatten().filter_map(|(key, value)| entry(reader, key, value)).collect())
    }
}

fn entry<'t>(reader: &mut Reader<'_, 't>, key: Value<'t>, value: Value<'t>) -> Option<(Code, Level)> {
    let name = key.text();
    let Some(code) = Code::named(name) else {
        let help = did_you_mean(name, Code::ALL.iter().map(|code| code.name()));
        return reader.refuse(key.place(), format!("there is no finding code {}", quote(name)), help);
    };
    let level = match reader.word(value, name, &["error", "warning", "off"])? {
        "error" => return Some((code, Level::Report(Severity::Error))),
        "warning" => Level::Report(Severity::Warning),
        _ => Level::Off,
    };
    if code.can_be_lowered() {
        return Some((code, level));
    }
    let (reason, help) = match code {
        Code::UnownedFile => ("it has a setting of its own", "set `unowned` under `[affected]`"),
        _ => ("nothing can run correctly with such an error", "remove this line, and mend what the finding names"),
    };
    reader.refuse(value.place(), format!("{} can't be lowered: {reason}", quote(name)), help)
}
