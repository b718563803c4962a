//! Which paths don't count, and which give no finding. docs/concepts/observation.md sums them up.

use edgewise_core::paths::BUILD_INFO;
use edgewise_core::paths::bytes::{is_within, name, names};

/// Folders and files that only describe the host, or hold its passing state.
const HOST_PATHS: [&str; 23] = [
    "/etc/ca-certificates",
    "/etc/gai.conf",
    "/etc/group",
    "/etc/host.conf",
    "/etc/hostname",
    "/etc/hosts",
    "/etc/ld.so.cache",
    "/etc/machine-id",
    "/etc/mtab",
    "/etc/nsswitch.conf",
    "/etc/passwd",
    "/etc/pki",
    "/etc/resolv.conf",
    "/etc/ssl/certs",
    "/run",
    "/usr/lib/ssl/certs",
    "/usr/share/ca-certificates",
    "/var/lib/dbus",
    "/var/lib/sss",
    "/var/lock",
    "/var/log",
    "/var/mail",
    "/var/run",
];

pub const TEMPORARY_FOLDERS: [&str; 3] = ["/dev/shm", "/tmp", "/var/tmp"];
pub const TEMPORARY_VARIABLES: [&str; 4] = ["TMPDIR", "TMP", "TEMP", "XDG_RUNTIME_DIR"];

/// Like the temporary folders, these hold both tools' own files and real inputs, such as a model's weights.
pub const COMMON_CACHE_FOLDERS: [&str; 2] = ["/var/cache", "~/.cache"];
pub const COMMON_CACHE_VARIABLES: [&str; 1] = ["XDG_CACHE_HOME"];

/// Whether an entry of such a folder belongs to a tool that gives the same result without it.
pub fn is_tools_own(name: &[u8]) -> bool {
    const NAMES: [&str; 17] = [
        "black",
        "ccache",
        "deno",
        "fontconfig",
        "go-build",
        "golangci-lint",
        "ldconfig",
        "matplotlib",
        "node-gyp",
        "pip",
        "pnpm",
        "pylint",
        "sccache",
        "typescript",
        "uv",
        "yarn",
        "zig",
    ];
    const STARTS: [&str; 8] =
        ["dask-", "edgewise-", "go-build", "hsperfdata_", "jest_", "node-compile-cache", "tsx-", "v8-compile-cache"];
    NAMES.iter().any(|known| known.as_bytes() == name) || STARTS.iter().any(|start| name.starts_with(start.as_bytes()))
}

/// Tools' caches that have no `CACHEDIR.TAG`.
pub const CACHE_FOLDERS: [&str; 14] = [
    "~/.bun/install/cache",
    "~/.cargo/.global-cache-journal",
    "~/.cargo/.global-cache-shm",
    "~/.cargo/.global-cache-wal",
    "~/.cargo/git",
    "~/.cargo/registry",
    "~/.ccache",
    "~/.config/go/telemetry",
    "~/.gradle/caches",
    "~/.local/share/pnpm/store",
    "~/.local/state",
    "~/.npm",
    "~/.yarn/berry/cache",
    "~/go/pkg",
];
pub const CACHE_VARIABLES: [&str; 8] = [
    "CCACHE_DIR",
    "GOCACHE",
    "GOMODCACHE",
    "PIP_CACHE_DIR",
    "SCCACHE_DIR",
    "UV_CACHE_DIR",
    "YARN_CACHE_FOLDER",
    "npm_config_cache",
];

/// Manifests and lockfiles, beside those that end in `.lock`.
const MANIFESTS: [&str; 17] = [
    ".npmrc",
    ".python-version",
    "Cargo.toml",
    "go.mod",
    "go.sum",
    "go.work",
    "go.work.sum",
    "npm-shrinkwrap.json",
    "package-lock.json",
    "package.json",
    "pnpm-lock.yaml",
    "pnpm-workspace.yaml",
    "pyproject.toml",
    "pyvenv.cfg",
    "rust-toolchain",
    "rust-toolchain.toml",
    "uv.toml",
];

/// By a file's name, the starts of its lines that only say where or when it was installed.
pub const INSTALLATION_LINES: [(&str, &[&str]); 1] = [("pyvenv.cfg", &["command =", "prompt ="])];

/// It is scratch in a declared folder. To a command that reads it, it is the list of the files that are staged.
pub fn is_git_index(path: &[u8]) -> bool {
    name(path) == b"index" && names(path).any(|name| name == b".git")
}

pub fn describes_host(path: &[u8]) -> bool {
    HOST_PATHS.iter().any(|host| is_within(path, host.as_bytes()))
}

/// Whether a path lies in an installed package, or in an environment of such.
pub fn is_installed(path: &[u8]) -> bool {
    names(path).any(|name| matches!(name, b"node_modules" | b"site-packages" | b"dist-packages" | b".venv"))
}

pub fn is_library(path: &[u8]) -> bool {
    let name = name(path);
    [".so", ".node", ".jar", ".wasm"].iter().any(|end| name.ends_with(end.as_bytes()))
        || memchr::memmem::find(name, b".so.").is_some()
}

/// Whether a file is known to hold a compiler's notes on what it has built, as those of `tsc --incremental` do.
pub fn is_notes(path: &[u8]) -> bool {
    // Turborepo's templates name it so.
    path.ends_with(BUILD_INFO.as_bytes()) || path.ends_with(b"node_modules/.cache/tsbuildinfo.json")
}

/// Whether tools read a file as a matter of course. It counts for reuse, and nobody should have to declare it.
pub fn gives_no_finding(path: &[u8]) -> bool {
    let name = name(path);
    let is_ignore_file = name.starts_with(b".") && name.ends_with(b"ignore") || name == b".gitattributes";
    let is_manifest = name.ends_with(b".lock") || MANIFESTS.iter().any(|manifest| manifest.as_bytes() == name);
    is_ignore_file || is_manifest || is_installed(path) || names(path).any(|name| name == b".git")
}
