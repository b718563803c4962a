//! Durations and quantities. Both are integers inside, so that sums and comparisons are exact.

use crate::plumbing::{jcs, limits};

/// An instant or a duration, in microseconds.
pub type Time = u64;

/// A cost, a budget or an amount of a resource, in billionths.
pub type Amount = u128;

/// One whole unit of an [`Amount`].
pub const ONE: Amount = 1_000_000_000;

/// Rounds to the nearest, but never to nothing.
fn scaled(value: f64, scale: f64) -> f64 {
    if value > 0.0 { (value * scale).round().max(1.0) } else { 0.0 }
}

pub fn time(seconds: f64) -> Time {
    scaled(seconds, 1e6) as Time
}

pub fn seconds(time: Time) -> f64 {
    time as f64 / 1e6
}

pub fn amount(value: f64) -> Amount {
    // The whole part apart, since a large number times a billion is no longer exact.
    value.trunc() as Amount * ONE + scaled(value.fract(), ONE as f64) as Amount
}

pub fn quantity(amount: Amount) -> f64 {
    if amount < 1 << 53 {
        amount as f64 / ONE as f64
    } else {
        (amount / ONE) as f64 + (amount % ONE) as f64 / ONE as f64
    }
}

/// Splits off a leading decimal number.
fn leading_number(text: &str) -> Option<(f64, &str)> {
    let end = text.find(|character: char| !character.is_ascii_digit() && character != '.').unwrap_or(text.len());
    Some((text[..end].parse().ok()?, text[end..].trim_start()))
}

const TIME_UNITS: [(&str, f64); 5] = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("d", 86400.0)];

/// Seconds in `12`, `500ms`, `2m` or `1h30m`.
pub fn parse_duration(text: &str) -> Option<f64> {
    let mut rest = text.trim();
    let mut total = 0.0;
    if let (seconds, "") = leading_number(rest)? {
        (rest, total) = ("", seconds);
    }
    while !rest.is_empty() {
        let (count, after) = leading_number(rest)?;
        let (unit, seconds) = TIME_UNITS.iter().find(|unit| after.starts_with(unit.0))?;
        (rest, total) = (after[unit.len()..].trim_start(), total + count * seconds);
    }
    (total <= limits::NUMBER).then_some(total)
}

/// The number in `2`, `1.5GB` or `4GiB`.
pub fn parse_quantity(text: &str) -> Option<f64> {
    let (count, unit) = leading_number(text.trim())?;
    let prefix = unit.strip_suffix('B').unwrap_or(unit);
    let (letter, base) = prefix
        .strip_suffix('i')
        .filter(|letter| !letter.is_empty())
        .map_or((prefix, 1000f64), |letter| (letter, 1024.0));
    let power =
        ["", "K", "M", "G", "T", "P"].iter().position(|&known| known == letter).or((letter == "k").then_some(1))?;
    let total = if power == 0 { count } else { (count * base.powi(power as i32)).round() };
    (total <= limits::NUMBER).then_some(total)
}

/// A quantity as people write it: `8GiB` rather than `8589934592`.
pub fn quantity_text(quantity: f64) -> String {
    let units = [("GiB", 1 << 30), ("GB", 1_000_000_000), ("MiB", 1 << 20), ("MB", 1_000_000)];
    let fitting = units.into_iter().find(|unit| quantity > 0.0 && quantity % f64::from(unit.1) == 0.0);
    let (unit, size) = fitting.unwrap_or(("", 1));
    jcs::number_text(quantity / f64::from(size)) + unit
}

/// The pattern of [`parse_duration`], for the JSON Schema.
pub const DURATION_PATTERN: &str = r"^\s*((\d+\.?\d*|\.\d+)|((\d+\.?\d*|\.\d+)\s*(ms|s|m|h|d)\s*)+)\s*$";
/// The pattern of [`parse_quantity`], for the JSON Schema.
pub const QUANTITY_PATTERN: &str = r"^\s*(\d+\.?\d*|\.\d+)\s*([kKMGTP]i?)?B?\s*$";
