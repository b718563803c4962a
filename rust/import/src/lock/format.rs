//! The formats of lockfile, behind one reader.

use edgewise_core::source::{Format, Tree};

use super::{Locked, cargo, js, uv};
use crate::File;
use crate::files::text;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lockfile {
    Cargo,
    Uv,
    Pnpm,
    Npm,
    Yarn,
    Bun,
}

impl Lockfile {
    /// By the name of the file, or of its importer.
    pub fn named(name: &str) -> Option<Lockfile> {
        Some(match name {
            "Cargo.lock" | "cargo-lock" => Self::Cargo,
            "uv.lock" | "uv-lock" => Self::Uv,
            "pnpm-lock.yaml" => Self::Pnpm,
            "package-lock.json" | "npm-shrinkwrap.json" => Self::Npm,
            "yarn.lock" => Self::Yarn,
            "bun.lock" => Self::Bun,
            _ => return None,
        })
    }

    /// Returns text that concerns every package, and the rest of the file, ready to be parsed.
    pub fn split(self, file: &File) -> (&str, File) {
        match self {
            Self::Pnpm => js::pnpm_documents(file),
            Self::Bun => ("", file.without_comments()),
            _ => ("", file.clone()),
        }
    }

    pub fn parse(self, file: &File) -> Option<Tree<'_>> {
        let syntax = match self {
            Self::Cargo | Self::Uv => Format::Toml,
            Self::Pnpm | Self::Yarn => Format::Yaml,
            Self::Npm | Self::Bun => Format::Json,
        };
        file.parse(syntax).ok()
    }

    /// Nothing if the file is damaged, or of a version that is not known.
    pub fn read<'t>(self, tree: &'t Tree<'t>) -> Option<Locked<'t>> {
        let top = tree.root();
        let locked = match (self, text(top, "version")) {
            (Self::Cargo, None | Some("3" | "4")) => cargo::parse(top).ok(),
            (Self::Uv, None | Some("1")) => uv::parse(top).ok(),
            (Self::Cargo | Self::Uv, _) => None,
            (Self::Pnpm, _) => js::pnpm(top),
            (Self::Npm, _) => js::npm(top),
            (Self::Yarn, _) => js::yarn(top),
            (Self::Bun, _) => js::bun(top),
        };
        locked.filter(|locked| locked.problems.is_empty() && locked.unknown.is_empty())
    }
}
