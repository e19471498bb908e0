//! How stores are reached.

use std::collections::BTreeMap;
use std::path::PathBuf;

use derive_setters::Setters;
use framefeed_core::{Error, Result};
use framefeed_io::files::remote;
use serde::Deserialize;

/// The config's `[storage]`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct StorageOptions {
    /// A local folder that keeps what has been fetched. Processes can share it. Default: none.
    #[setters(into)]
    pub cache: Option<PathBuf>,
    /// The MiB that it may take. Default: 32,768.
    pub cache_mb: u64,
    /// The requests that may be under way ahead of the fill. Default: 128.
    pub connections: usize,
    /// How often a request that has failed is tried again, after waits that grow to 15 s. Default: 40, which
    /// takes about seven minutes.
    pub retries: usize,
    /// How long a store may be silent before a request counts as failed. Default: 30.
    pub timeout_seconds: u64,
    /// Whether to send no credentials, as for a public bucket.
    pub anonymous: bool,
    /// What stands in for the process's environment variables.
    #[serde(skip)]
    pub variables: Option<Variables>,
}

impl Default for StorageOptions {
    fn default() -> Self {
        Self {
            cache: None,
            cache_mb: 32_768,
            connections: 128,
            retries: 40,
            timeout_seconds: 30,
            anonymous: false,
            variables: None,
        }
    }
}

impl StorageOptions {
    /// Refuses values that are out of range.
    pub fn validate(&self) -> Result<()> {
        for (key, value, range) in [
            ("cache_mb", self.cache_mb, 1..=1 << 40),
            ("connections", self.connections as u64, 1..=4096),
            ("retries", self.retries as u64, 0..=10_000),
            ("timeout_seconds", self.timeout_seconds, 1..=86_400),
        ] {
            if !range.contains(&value) {
                let (least, most) = range.into_inner();
                return Err(Error::config(format!(
                    "storage.{key} is {value}; it must be from {least} to {most}"
                )));
            }
        }
        match self.cache.as_deref().and_then(remote::url) {
            Some(_) => Err(Error::config("storage.cache must be a local folder")),
            None => Ok(()),
        }
    }
}

/// The environment variables that stores go by, such as `AWS_ENDPOINT_URL`. Its `Debug` shows no value.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Variables(BTreeMap<String, String>);

impl Variables {
    pub(crate) fn of_process() -> Self {
        const STARTS: [&str; 15] = [
            "AWS_",
            "GOOGLE_",
            "GCE_",
            "CLOUDSDK_",
            "STORAGE_EMULATOR_HOST",
            "AZUR",
            "IDENTITY_",
            "MSI_",
            "HF_",
            "HUGGING",
            "SSL_CERT_FILE",
            "HOME",
            "USERPROFILE",
            "APPDATA",
            "XDG_CACHE_HOME",
        ];
        let all = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        all.filter(|(name, _)| STARTS.iter().any(|start| name.starts_with(start))).collect()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub(crate) fn set_default(&mut self, name: &str, value: Option<String>) {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            self.0.entry(name.into()).or_insert(value);
        }
    }

    /// The first of them that is set.
    pub(crate) fn first(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.get(name))
    }

    pub(crate) fn is_true(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| ["1", "true", "yes", "on"].contains(&&*value.to_lowercase()))
    }

    /// Lets the second name of each pair stand in for the first.
    pub(crate) fn add_aliases(&mut self, pairs: &[(&str, &str)]) {
        pairs.iter().for_each(|(name, alias)| self.set_default(name, self.get(alias).map(String::from)));
    }

    pub(crate) fn home(&self) -> Option<PathBuf> {
        self.first(&["HOME", "USERPROFILE"]).map(PathBuf::from)
    }

    pub(crate) fn expand_home(&self, path: &str) -> PathBuf {
        path.strip_prefix("~/").and_then(|rest| Some(self.home()?.join(rest))).unwrap_or_else(|| path.into())
    }

    /// The folder in which Hugging Face's tools keep their token and their caches.
    pub(crate) fn hub_home(&self) -> Option<PathBuf> {
        let set = self.get("HF_HOME").map(|path| self.expand_home(path));
        set.or_else(|| Some(self.path("XDG_CACHE_HOME", ".cache")?.join("huggingface")))
    }

    /// The path that a variable gives, or else the usual one in the home folder.
    pub(crate) fn path(&self, name: &str, in_home: &str) -> Option<PathBuf> {
        self.get(name).map(|path| self.expand_home(path)).or_else(|| Some(self.home()?.join(in_home)))
    }
}

/// An empty value counts as none.
impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Variables {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        let pairs = pairs.into_iter().map(|(name, value)| (name.into(), value.into()));
        Self(pairs.filter(|(_, value): &(String, String)| !value.is_empty()).collect())
    }
}

impl std::fmt::Debug for Variables {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
