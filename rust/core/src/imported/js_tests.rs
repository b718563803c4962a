//! The files that vitest and Jest load without an import, as far as their names show.

/// `stem` is a path less its extension.
pub fn is_loaded_for_js_tests(stem: &str) -> bool {
    let mut names = stem.rsplit('/');
    let name = names.next().unwrap_or_default().to_ascii_lowercase();
    let folder = names.next().unwrap_or_default();
    // `vite.config`, `vitest.e2e.config`, `vitest.workspace`.
    let is_settings = ["vite.", "vitest.", "jest."].iter().any(|tool| name.starts_with(tool))
        && name.split('.').any(|word| matches!(word, "config" | "workspace" | "projects"));
    // `vitest.setup`, `setupTests`, `test/setup`. The settings may compute their paths, so these always count.
    let is_for_tests = name.contains("test") || name.contains("jest") || matches!(folder, "test" | "tests");
    let is_setup = name.contains("setup") && is_for_tests && !name.ends_with(".test") && !name.ends_with(".spec");
    is_settings || is_setup || stem.contains("__mocks__/")
}
