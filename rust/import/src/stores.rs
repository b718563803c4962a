//! The artifacts, caches and images that a job leaves and takes.

use std::sync::Arc;

use edgewise_core::imported::Crossing;

use crate::transfers::Transfer;

#[derive(Clone, Debug, PartialEq)]
enum Piece {
    Character(char),
    /// An expression or a variable, as written.
    Unknown(String),
}

/// The key of a cache, of which some parts are known only when the pipeline runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Key(Vec<Piece>);

impl Key {
    pub fn push_text(&mut self, text: &str) {
        self.0.extend(text.chars().map(Piece::Character));
    }

    pub fn push_unknown(&mut self, written: &str) {
        self.0.push(Piece::Unknown(written.split_whitespace().collect()));
    }

    /// What both write alike is taken to have one value, so `$OS-cargo` is never `$OS-npm`.
    fn may_equal(&self, other: &Key) -> bool {
        let mut own = &self.0[..];
        let mut theirs = &other.0[..];
        while !own.is_empty() && own.first() == theirs.first() {
            own = &own[1..];
            theirs = &theirs[1..];
        }
        while !own.is_empty() && own.last() == theirs.last() {
            own = &own[..own.len() - 1];
            theirs = &theirs[..theirs.len() - 1];
        }
        let is_open = |ends: [Option<&Piece>; 2]| ends.iter().any(|end| matches!(end, Some(Piece::Unknown(_))));
        own == theirs || is_open([own.first(), theirs.first()]) && is_open([own.last(), theirs.last()])
    }
}

/// The name of an artifact. A `*`, which no real name has, stands for any text.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Name(pub String);

impl Name {
    pub fn any() -> Name {
        Name("*".into())
    }

    /// Fits every name that a glob fits, and maybe more: all from its first special character to its last is `*`.
    pub fn from_glob(glob: &str) -> Name {
        if glob.starts_with('!') {
            return Name::any();
        }
        let Some(first) = glob.find(['?', '[', '{', '(', '\\']) else { return Name(glob.into()) };
        let last = glob.rfind(['?', ']', '}', ')', '\\']).map_or(first, |last| last.max(first));
        // An extended glob, such as `@(a|b)`, starts before its bracket.
        let start = glob[..first].trim_end_matches(['@', '!', '+']);
        Name(format!("{start}*{}", &glob[last + 1..]))
    }

    fn may_equal(&self, other: &Name) -> bool {
        match (self.ends(), other.ends()) {
            (None, None) => self == other,
            (Some(_), None) => self.fits(&other.0),
            (None, Some(_)) => other.fits(&self.0),
            (Some((start, end)), Some((other_start, other_end))) => {
                (start.starts_with(other_start) || other_start.starts_with(start))
                    && (end.ends_with(other_end) || other_end.ends_with(end))
            }
        }
    }

    /// The text before the first `*` and after the last.
    fn ends(&self) -> Option<(&str, &str)> {
        Some((self.0.split_once('*')?.0, self.0.rsplit_once('*')?.1))
    }

    fn fits(&self, name: &str) -> bool {
        let Some((start, end)) = self.ends() else { return self.0 == name };
        let Some(inside) = name.strip_prefix(start).and_then(|rest| rest.strip_suffix(end)) else { return false };
        let mut middle = self.0[start.len()..self.0.len() - end.len()].split('*');
        middle.try_fold(inside, |rest, part| Some(rest.split_once(part)?.1)).is_some()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ImageUse {
    /// It runs a container tool, or in an image that a variable names.
    Any,
    /// It runs in an image of this repository.
    Repository(String),
}

impl ImageUse {
    pub fn of(image: &str) -> ImageUse {
        let repository = image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(image, |parts| parts.0);
        if repository.contains('$') { Self::Any } else { Self::Repository(repository.into()) }
    }

    fn may_be(&self, tag: &str) -> bool {
        *self == Self::Any || *self == Self::of(tag)
    }
}

/// What is left has its text as written, for the reader.
#[derive(Clone, Default)]
pub(crate) struct Stores {
    uploads: Vec<(Name, Arc<str>)>,
    downloads: Vec<Name>,
    /// It uses an action that is not known, and any action can upload.
    pub may_upload_unseen: bool,
    /// The downloads that no upload in the pipeline accounts for.
    unexplained: Vec<Arc<str>>,
    saves: Vec<(Key, Arc<str>)>,
    restores: Vec<Key>,
    built_images: Vec<Arc<str>>,
    used_images: Vec<ImageUse>,
}

impl Stores {
    pub fn upload(&mut self, name: Name, written: &str) {
        self.uploads.push((name, written.into()));
    }

    pub fn download(&mut self, name: Name) {
        self.downloads.push(name);
    }

    pub fn save(&mut self, key: Key, written: &str) {
        self.saves.push((key, written.into()));
    }

    pub fn restore(&mut self, key: Key) {
        self.restores.push(key);
    }

    pub fn build_images(&mut self, tags: Vec<&str>) {
        // In a script, `*` stands for an expression, which would tell the reader nothing.
        let mut tags: Vec<&str> = tags.into_iter().filter(|tag| !tag.contains('*')).collect();
        if tags.is_empty() {
            tags.push("one that the job builds");
        }
        self.built_images.extend(tags.into_iter().map(Arc::from));
    }

    pub fn use_image(&mut self, image: ImageUse) {
        join(&mut self.used_images, &[image]);
    }

    pub fn add(&mut self, other: &Stores) {
        self.may_upload_unseen |= other.may_upload_unseen;
        join(&mut self.uploads, &other.uploads);
        join(&mut self.downloads, &other.downloads);
        join(&mut self.saves, &other.saves);
        join(&mut self.restores, &other.restores);
        join(&mut self.built_images, &other.built_images);
        join(&mut self.used_images, &other.used_images);
    }

    /// `uploads` has those of every job.
    pub fn find_unexplained(&mut self, uploads: &[Name]) {
        for name in self.downloads.iter().filter(|name| !uploads.iter().any(|upload| upload.may_equal(name))) {
            let what = if *name == Name::any() { "any" } else { &name.0 };
            self.unexplained.push(format!("{what}, which one of the actions may upload").into());
        }
    }

    pub fn uploads(&self) -> impl Iterator<Item = &Name> {
        self.uploads.iter().map(|(name, _)| name)
    }

    pub fn takes_any(&self) -> bool {
        !(self.downloads.is_empty() && self.restores.is_empty() && self.used_images.is_empty())
    }

    pub fn taken_from<'a>(&'a self, sender: &'a Stores) -> impl Iterator<Item = Transfer> + 'a {
        let artifacts = sender.uploads.iter().filter(|(name, _)| self.downloads.iter().any(|own| own.may_equal(name)));
        let caches = sender.saves.iter().filter(|(key, _)| self.restores.iter().any(|own| own.may_equal(key)));
        let images = sender.built_images.iter().filter(|tag| self.used_images.iter().any(|own| own.may_be(tag)));
        let unseen = self.unexplained.iter().filter(|_| sender.may_upload_unseen);
        let artifacts =
            artifacts.map(|(_, written)| written).chain(unseen).map(|text| (Crossing::Artifact, text.clone()));
        let caches = caches.map(|(_, written)| (Crossing::Cache, written.clone()));
        artifacts.chain(caches).chain(images.map(|tag| (Crossing::Image, tag.clone())))
    }
}

fn join<T: Clone + PartialEq>(own: &mut Vec<T>, more: &[T]) {
    for item in more {
        if !own.contains(item) {
            own.push(item.clone());
        }
    }
}
