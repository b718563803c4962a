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

/// What a pair of known titles says.
#[derive(Clone, Copy)]
pub struct Titles {
    pub is_dependent_first: bool,
    /// One of them is only a noun such as `project`, so that the pair could well be two nodes.
    pub is_weak: bool,
}

/// Nothing for a row that is no known pair of titles.
pub fn recognize(first: &str, second: &str) -> Option<Titles> {
    let first = bare(first);
    let second = bare(second);
    // Two equal names declare a lone node.
    if first == second {
        return None;
    }
    let read_as = |needed: &str, needing: &str, is_dependent_first| {
        let is_strong = ARROWS.contains(&(needed, needing))
            || is_in(SURELY_NEEDED, needed)
            || is_in(SURELY_NEEDING, needing)
            || is_in(NEEDED, needed) && is_in(NEEDING, needing);
        let has_noun =
            is_in(NEEDED, needed) && is_in(NEUTRAL, needing) || is_in(NEUTRAL, needed) && is_in(NEEDING, needing);
        (is_strong || has_noun).then_some(Titles { is_dependent_first, is_weak: !is_strong })
    };
    read_as(&first, &second, false).or_else(|| read_as(&second, &first, true))
}

/// Whether it is a title that no node would have as its name.
pub fn is_sure(title: &str) -> bool {
    let title = bare(title);
    is_in(SURELY_NEEDED, &title) || is_in(SURELY_NEEDING, &title)
}

/// Whether this text, as the title of this column, would say that the dependent comes first.
pub fn reverses(column: usize, title: &str) -> bool {
    let lists = if column == 0 { [NEEDING, SURELY_NEEDING] } else { [NEEDED, SURELY_NEEDED] };
    let title = bare(title);
    lists.iter().any(|list| is_in(list, &title))
}

/// Whether the word tells one end of an edge from the other.
pub fn is_direction(word: &str) -> bool {
    [NEEDED, NEEDING, SURELY_NEEDED, SURELY_NEEDING].iter().any(|list| is_in(list, word))
}

pub fn is_noun(word: &str) -> bool {
    is_in(NEUTRAL, word)
}

/// Each word in lower case, and each two neighbours joined: `is blocked by` holds `blockedby`.
pub fn words(text: &str) -> Vec<String> {
    let words = text.split(|character: char| !character.is_alphabetic()).filter(|word| !word.is_empty());
    let mut words: Vec<String> = words.map(str::to_lowercase).collect();
    let pairs: Vec<String> = words.windows(2).map(<[String]>::concat).collect();
    words.extend(pairs);
    words
}

fn is_in(titles: &str, title: &str) -> bool {
    titles.split(' ').any(|known| known == title)
}

/// `Parent ID` and `parent_name` are both `parent`.
fn bare(title: &str) -> String {
    let title = title.to_lowercase().replace(['#', '_', '-', ' ', ':'], "");
    let stem = ["id", "name", "node"].into_iter().find_map(|ending| title.strip_suffix(ending));
    stem.filter(|stem| !stem.is_empty()).unwrap_or(&title).into()
}
