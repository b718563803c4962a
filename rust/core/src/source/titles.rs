//! The column titles of an edge list, and which way they say that its edges run.

/// The two ends of an arrow, which runs from the dependency to its dependent.
const ARROWS: [(&str, &str); 13] = [
    ("from", "to"),
    ("source", "target"),
    ("source", "destination"),
    ("source", "dest"),
    ("src", "dst"),
    ("src", "dest"),
    ("origin", "destination"),
    ("von", "nach"),
    ("quelle", "ziel"),
    ("van", "naar"),
    ("de", "vers"),
    ("source", "cible"),
    ("origen", "destino"),
];
/// Titles of a column of dependencies.
const NEEDED: &str = "dependency dependencies dep deps prerequisite prerequisites requirement requirements \
    parent parents upstream predecessor predecessors vorgänger callee imported imports calls uses";
/// Titles of a column of dependents.
const NEEDING: &str = "dependent dependents dependant dependants child children downstream \
    successor successors nachfolger caller importer blocks";
/// Titles that leave it to the other column to say what they hold.
const NEUTRAL: &str = "node id name package module task job target step project service component library crate";
/// No node has such a name, so the title beside one of these may be any word.
const SURELY_NEEDED: &str = "needs requires dependson dependsupon blockedby";
const SURELY_NEEDING: &str = "neededby requiredby usedby calledby importedby";

/// For a row of column titles, whether the dependent comes first. Nothing for any other row.
pub(super) fn is_dependent_first(first: &str, second: &str) -> Option<bool> {
    let (first, second) = (bare(first), bare(second));
    let is_in = |titles: &str, title: &str| titles.split(' ').any(|known| known == title);
    let fits = |needed: &str, needing: &str| {
        ARROWS.contains(&(needed, needing))
            || is_in(SURELY_NEEDED, needed)
            || is_in(SURELY_NEEDING, needing)
            || is_in(NEEDED, needed) && (is_in(NEEDING, needing) || is_in(NEUTRAL, needing))
            || is_in(NEUTRAL, needed) && is_in(NEEDING, needing)
    };
    // Two equal names declare a lone node.
    if first == second {
        return None;
    }
    if fits(&first, &second) { Some(false) } else { fits(&second, &first).then_some(true) }
}

/// `Parent ID` and `parent_name` are both `parent`.
fn bare(title: &str) -> String {
    let title = title.to_lowercase().replace(['#', '_', '-', ' '], "");
    let stem = ["id", "name", "node"].into_iter().find_map(|ending| title.strip_suffix(ending));
    stem.filter(|stem| !stem.is_empty()).unwrap_or(&title).into()
}
