//! Which files are JavaScript or TypeScript, and how each is written.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    /// It may hold JSX, as many `.js` files do.
    JavaScript,
    TypeScript,
    Tsx,
    /// Types alone: `.d.ts`.
    Declarations,
    /// Markup with `<script>` blocks: Vue or Svelte.
    Component,
    /// Markup with a script between two lines of `---`, and `<script>` blocks.
    Astro,
}

/// In the order in which a path without one is completed. Declarations come last, since they don't run.
const EXTENSIONS: [(&str, Dialect); 14] = [
    (".ts", Dialect::TypeScript),
    (".tsx", Dialect::Tsx),
    (".js", Dialect::JavaScript),
    (".jsx", Dialect::JavaScript),
    (".mts", Dialect::TypeScript),
    (".mjs", Dialect::JavaScript),
    (".cts", Dialect::TypeScript),
    (".cjs", Dialect::JavaScript),
    (".vue", Dialect::Component),
    (".svelte", Dialect::Component),
    (".astro", Dialect::Astro),
    (".d.ts", Dialect::Declarations),
    (".d.mts", Dialect::Declarations),
    (".d.cts", Dialect::Declarations),
];

/// A source file's path, taken apart.
#[derive(Clone, Copy, Debug)]
pub(super) struct SourceName<'p> {
    pub stem: &'p str,
    pub extension: &'static str,
    pub dialect: Dialect,
    /// Its extension's position in the order of completing.
    pub rank: usize,
}

impl SourceName<'_> {
    /// Nothing if it is no source file.
    pub fn of(path: &str) -> Option<SourceName<'_>> {
        // From the end, so that `.d.ts` is seen before `.ts`.
        EXTENSIONS.into_iter().enumerate().rev().find_map(|(rank, (extension, dialect))| {
            Some(SourceName { stem: path.strip_suffix(extension)?, extension, dialect, rank })
        })
    }

    /// Whether an import that ends in this extension can mean the file. TypeScript names a file by what it compiles to.
    pub fn answers_to(&self, written: &str) -> bool {
        match written {
            ".js" | ".jsx" => matches!(self.extension, ".ts" | ".tsx" | ".js" | ".jsx" | ".d.ts"),
            ".mjs" => matches!(self.extension, ".mts" | ".mjs" | ".d.mts"),
            ".cjs" => matches!(self.extension, ".cts" | ".cjs" | ".d.cts"),
            _ => self.extension == written,
        }
    }
}

/// A path less the extension of a source file, if it has one.
pub(super) fn stem(path: &str) -> &str {
    SourceName::of(path).map_or(path, |name| name.stem)
}
