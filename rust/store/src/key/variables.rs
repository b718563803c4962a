//! Which of the host's variables a cached node sees, and which of those enter its key.

use std::borrow::Cow;
use std::collections::BTreeMap;

use edgewise_core::definition::Definition;
use edgewise_core::schema::Field;
use edgewise_core::variables::{is_left_out, is_pattern, matches};

use super::Answer;
use crate::snapshot::probes;

/// They say where or how fast work runs, and not what it makes. Every cached node gets them, and they
/// are in no key. docs/reference/environment.md has the same list.
#[rustfmt::skip]
const ALWAYS_PASSED: &[&str] = &[
    "PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "TMP", "TEMP", "CI",
    // Processors
    "CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
    "*_NUM_THREADS", "*_MAX_THREADS", "VECLIB_MAXIMUM_THREADS", "GOMAXPROCS", "CARGO_BUILD_JOBS",
    "CMAKE_BUILD_PARALLEL_LEVEL",
    // The network
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "PIP_CERT",
    "CARGO_HTTP_CAINFO", "GIT_SSL_CAINFO",
    // Tools' homes
    "ASDF_DATA_DIR", "ASDF_DIR", "BUN_INSTALL", "CARGO_HOME", "COREPACK_HOME", "GOPATH", "GRADLE_USER_HOME", "HF_HOME",
    "MISE_DATA_DIR", "NVM_DIR", "PLAYWRIGHT_BROWSERS_PATH", "PNPM_HOME", "PYENV_ROOT", "RUSTUP_HOME", "TORCH_HOME",
    "UV_PYTHON_INSTALL_DIR", "VOLTA_HOME", "XDG_DATA_HOME",
    // Tools' caches
    "CCACHE_DIR", "GOCACHE", "GOMODCACHE", "npm_config_cache", "PIP_CACHE_DIR", "SCCACHE_DIR", "UV_CACHE_DIR",
    "XDG_CACHE_HOME", "YARN_CACHE_FOLDER",
];
/// Without these, the interpreter of a worker process may not start.
const FOR_PYTHON: [&str; 3] = ["PYTHONHOME", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"];

#[derive(Default)]
pub struct Variables {
    values: BTreeMap<Vec<u8>, Vec<u8>>,
    /// The names of those that every node gets.
    passed: Vec<Vec<u8>>,
    /// What they add to the platform in every key.
    platform: Answer,
    is_ci: bool,
}

impl Variables {
    /// `passed` is the profile's `pass_env`.
    pub fn new(values: BTreeMap<Vec<u8>, Vec<u8>>, passed: &[String]) -> Self {
        let entries = ALWAYS_PASSED.iter().copied().chain(passed.iter().map(String::as_str));
        let is_passed = |name: &&Vec<u8>| entries.clone().any(|entry| matches(entry, name));
        let passed = values.keys().filter(is_passed).cloned().collect();
        let mut variables = Self { values, passed, ..Self::default() };
        if variables.hides_all_gpus() {
            variables.platform.push(("gpus".into(), b"hidden".into()));
        }
        match variables.get(b"CI").map(<[u8]>::to_ascii_lowercase) {
            // Tools disagree on whether these mean yes or no, so such a result serves neither side.
            Some(value) if matches!(&value[..], b"0" | b"false") => variables.platform.push(("CI".into(), value)),
            value => variables.is_ci = value.is_some_and(|value| !value.is_empty()),
        }
        variables
    }

    pub fn of_this_process(passed: &[String]) -> Self {
        let values = std::env::vars_os().map(|(name, value)| (name.into_encoded_bytes(), value.into_encoded_bytes()));
        Self::new(values.collect(), passed)
    }

    fn hides_all_gpus(&self) -> bool {
        let hides = |name: &str| matches!(self.get(name.as_bytes()), Some(b"" | b"-1"));
        ["CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"].into_iter().any(hides)
    }

    pub fn get(&self, name: &[u8]) -> Option<&[u8]> {
        probes::note_variables(name);
        self.values.get(name).map(Vec::as_slice)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        probes::note_variables(b"*");
        self.values.iter().map(|(name, value)| (&name[..], &value[..]))
    }

    pub fn is_ci(&self) -> bool {
        self.is_ci
    }

    pub(super) fn platform(&self) -> &Answer {
        &self.platform
    }

    /// Those that a cached node gets.
    pub fn seen_by(&self, definition: Definition) -> Vec<(&[u8], &[u8])> {
        let lists = Self::lists(definition);
        self.iter().filter(|(name, _)| self.is_passed(name) || Self::is_listed(&lists, name)).collect()
    }

    pub fn is_seen_by(&self, definition: Definition, name: &[u8]) -> bool {
        self.is_passed(name) || Self::is_listed(&Self::lists(definition), name)
    }

    fn is_passed(&self, name: &[u8]) -> bool {
        self.passed.binary_search_by(|known| known[..].cmp(name)).is_ok()
    }

    fn lists(definition: Definition<'_>) -> [Vec<Cow<'_, str>>; 3] {
        let mut lists =
            [Field::ReadsEnv, Field::PassEnv, Field::Secrets].map(|field| Vec::from_iter(definition.texts(field)));
        if definition.has(Field::Call) {
            lists[2].extend(FOR_PYTHON.map(Into::into));
        }
        lists
    }

    fn is_listed(lists: &[Vec<Cow<str>>], name: &[u8]) -> bool {
        lists.iter().any(|entries| entries.iter().any(|entry| matches(entry, name)) && !is_left_out(entries, name))
    }

    /// The digest of each variable that an entry of `reads_env` stands for. One that is named and unset has none.
    pub(super) fn digests(&self, entry: &str) -> Answer {
        let mut found = Answer::new();
        probes::note_variables(entry.as_bytes());
        for (name, value) in self.values.iter().filter(|(name, _)| matches(entry, name)) {
            found.push((String::from_utf8_lossy(name).into(), blake3::hash(value).as_bytes().into()));
        }
        if found.is_empty() && !is_pattern(entry) {
            found.push((entry.into(), Vec::new()));
        }
        found
    }
}
