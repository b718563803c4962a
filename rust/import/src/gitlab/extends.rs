//! `extends` and `!reference`, which GitLab resolves in that order once all files are merged.

use std::cell::{Cell, RefCell};

use edgewise_core::findings::{Code, Problem, closest, quote};
use edgewise_core::limits;
use edgewise_core::table::Map;

use super::include::Merged;
use super::item::{Content, Entry, Item};

/// GitLab stops at about ten levels of each.
const DEPTH: usize = 16;

#[derive(Clone)]
struct Extended {
    value: Item,
    /// A name that it extends, directly or not, and that no file defines.
    undefined: Option<String>,
}

pub(super) struct Resolver<'m> {
    merged: &'m Merged,
    written: Map<&'m str, &'m Item>,
    /// Nothing while a key is being resolved.
    extended: RefCell<Map<&'m str, Option<Extended>>>,
    /// How many more values references may bring in.
    allowance: Cell<u64>,
    pub problems: RefCell<Vec<Problem>>,
    /// A name that was looked up in vain since this was last taken.
    pub undefined: RefCell<Option<String>>,
}

impl<'m> Resolver<'m> {
    pub fn new(merged: &'m Merged) -> Self {
        let written = merged.top.entries().iter().map(|entry| (&*entry.key, &entry.value)).collect();
        let allowance = Cell::new(10 * limits::ALIAS_VALUES);
        Self {
            merged,
            written,
            extended: RefCell::default(),
            allowance,
            problems: RefCell::default(),
            undefined: RefCell::default(),
        }
    }

    /// A top-level value, with all that it extends or refers to as a whole.
    pub fn job(&self, name: &str) -> Option<Item> {
        self.followed(&self.extended(name, 0)?, 0)
    }

    /// A top-level value, with what it extends merged in.
    fn extended(&self, key: &str, depth: usize) -> Option<Item> {
        let (&key, &own) = self.written.get_key_value(key)?;
        let Some(parents) = own.get("extends") else { return Some(own.clone()) };
        if let Some(Some(known)) = self.extended.borrow().get(key) {
            if known.undefined.is_some() {
                self.undefined.replace(known.undefined.clone());
            }
            return Some(known.value.clone());
        }
        if self.extended.borrow_mut().insert(key, None).is_some() || depth > DEPTH {
            let message = format!("{} extends itself, or through more than {DEPTH} levels", quote(key));
            self.report(
                Problem::new(Code::InvalidValue, message).at(parents.place).help("remove one `extends` of the chain"),
            );
            return Some(own.clone());
        }
        let earlier = self.undefined.take();
        let mut all = Item::NULL;
        for parent in parents.one_or_many() {
            match self.extended(parent.text(), depth + 1) {
                Some(inherited) => all = all.merged(inherited),
                None => self.unknown("`extends`", parent),
            }
        }
        let all = all.merged(own.clone());
        let undefined = self.undefined.take();
        self.undefined.replace(earlier.or(undefined.clone()));
        self.extended.borrow_mut().insert(key, Some(Extended { value: all.clone(), undefined }));
        Some(all)
    }

    /// A key's value, with a reference followed.
    pub fn get(&self, item: &Item, key: &str) -> Option<Item> {
        self.followed(item.get(key)?, 0).filter(|value| !value.is_null())
    }

    /// The items of a key, with references followed and inner lists spliced in.
    pub fn list(&self, item: &Item, key: &str) -> Option<Vec<Item>> {
        let mut flat = Vec::new();
        self.splice(&self.get(item, key)?, 0, &mut flat);
        Some(flat)
    }

    fn splice(&self, item: &Item, depth: usize, flat: &mut Vec<Item>) {
        match self.followed(item, depth).as_ref().map(|found| (found, &found.content)) {
            Some((_, Content::List(items))) => items.iter().for_each(|item| self.splice(item, depth + 1, flat)),
            Some((found, _)) if !found.is_null() => flat.push(found.clone()),
            _ => {}
        }
    }

    fn followed(&self, item: &Item, depth: usize) -> Option<Item> {
        let left = self.allowance.get().checked_sub(1)?;
        self.allowance.set(if depth > DEPTH { 0 } else { left });
        if self.allowance.get() == 0 {
            let message = "`!reference` leads in a circle, or to too many values";
            self.report(
                Problem::new(Code::LimitExceeded, message).at(item.place).help("write out one of the references"),
            );
            return None;
        }
        let Content::Reference(path) = &item.content else { return Some(item.clone()) };
        let (first, keys) = path.split_first()?;
        let Some(mut target) = self.extended(first.text(), 0) else {
            self.unknown("`!reference`", first);
            return None;
        };
        for key in keys {
            let around = self.followed(&target, depth + 1)?;
            let Some(inner) = around.entries().iter().find(|entry: &&Entry| *entry.key == *key.text()) else {
                self.undefined.replace(Some(format!("{}: {}", first.text(), key.text())));
                let message =
                    format!("`!reference` names the key {}, which {} lacks", quote(key.text()), quote(first.text()));
                self.report_missing(
                    Problem::new(Code::UnresolvedReference, message).at(key.place).help("correct the path"),
                );
                return None;
            };
            target = inner.value.clone();
        }
        self.followed(&target, depth + 1)
    }

    fn unknown(&self, what: &str, name: &Item) {
        self.undefined.replace(Some(name.text().into()));
        let is_affordable = self.problems.borrow().len() < 100;
        let close = is_affordable
            .then(|| closest(name.text(), self.merged.top.entries().iter().map(|entry| &*entry.key)))
            .flatten();
        let help = close.map_or("define it, or include the file that does".into(), |close| {
            format!("did you mean {}?", quote(close))
        });
        let message = format!("{what} names {}, which is not defined", quote(name.text()));
        self.report_missing(Problem::new(Code::UnresolvedReference, message).at(name.place).help(help));
    }

    /// What is missing is no finding of its own while an include that may hold it has one.
    fn report_missing(&self, problem: Problem) {
        if self.merged.is_complete {
            self.report(problem);
        }
    }

    fn report(&self, problem: Problem) {
        self.problems.borrow_mut().push(problem);
    }
}
