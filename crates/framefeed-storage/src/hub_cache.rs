//! Finds a small file of the Hub's on this machine, or else keeps a copy of it there.

use std::path::{Component, Path, PathBuf};

use framefeed_core::{Error, ErrorKind, Result};
use framefeed_io::files::remote::{Store, Wanted};
use framefeed_io::files::write_atomically;

use crate::address::Repository;
use crate::faults::unavailable;
use crate::options::Variables;

/// The largest tokenizers have some 30 MiB.
const MAX_SIZE: u64 = 256 << 20;

/// One file of a repository.
pub(crate) struct HubFile<'a> {
    pub(crate) url: &'a str,
    pub(crate) repository: &'a Repository,
    pub(crate) key: &'a str,
    pub(crate) variables: &'a Variables,
}

impl HubFile<'_> {
    /// See [`Store::local_copy`]. What the Hub's own library has fetched goes first, and costs no request: it is the
    /// version that goes with the model on this machine.
    pub(crate) fn local_copy(&self, store: &dyn Store) -> Result<Option<PathBuf>> {
        let is_below =
            |path: &str| Path::new(path).components().all(|own| matches!(own, Component::Normal(_)));
        if !is_below(self.key) || !is_below(&self.revision()) {
            return Err(Error::config("expected the path of a file within a repository"));
        }
        if let Some(file) = self.in_snapshot() {
            return Ok(Some(file));
        }
        let copy = self.place_of_copy();
        let kept = copy.clone().filter(|copy| copy.is_file());
        if self.variables.is_true("HF_HUB_OFFLINE") {
            return kept.map(Some).ok_or_else(|| unavailable("it is in no cache, and HF_HUB_OFFLINE is set"));
        }
        match self.refresh(store, copy) {
            Err(error) if error.kind() == ErrorKind::Unavailable && kept.is_some() => {
                log::warn!("{} is read from an earlier copy, since {error}", self.url);
                Ok(kept)
            }
            outcome => outcome,
        }
    }

    /// Fetches the file, unless the `copy` is of its version. Where none can be kept, it is read at its URL.
    fn refresh(&self, store: &dyn Store, copy: Option<PathBuf>) -> Result<Option<PathBuf>> {
        let Some(object) = store.head(self.url)? else { return Ok(None) };
        framefeed_core::limits::check("the size of the file in bytes", object.size, MAX_SIZE)?;
        let Some(copy) = copy else { return Ok(Some(self.url.into())) };
        let (note, version) = (copy.with_added_extension("version"), format!("{object:?}"));
        let is_noted = std::fs::read_to_string(&note).is_ok_and(|noted| noted == version);
        if object.version != 0 && is_noted && copy.metadata().is_ok_and(|own| own.len() == object.size) {
            return Ok(Some(copy));
        }
        let (_, bytes) = store.get(&Wanted { url: self.url.into(), part: None })?;
        let keep = || -> Result<()> {
            copy.parent().map_or(Ok(()), std::fs::create_dir_all)?;
            // An index cache goes by the file's times, and other ranks may just have written it.
            if !std::fs::read(&copy).is_ok_and(|own| own == bytes) {
                write_atomically(&copy, &bytes)?;
            }
            write_atomically(&note, version.as_bytes())
        };
        Ok(Some(if keep().is_ok() { copy } else { self.url.into() }))
    }

    /// The file as `huggingface_hub` keeps it.
    fn in_snapshot(&self) -> Option<PathBuf> {
        let folder = self.cache(&["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"], "hub")?.join(self.folder_name());
        let commit = std::fs::read_to_string(folder.join("refs").join(self.revision()));
        let commit = commit.unwrap_or_else(|_| self.revision());
        Some(folder.join("snapshots").join(commit.trim()).join(self.key)).filter(|file| file.is_file())
    }

    /// That library's cache is its own to write. It sets this one aside for others.
    fn place_of_copy(&self) -> Option<PathBuf> {
        let folder =
            self.cache(&["HF_ASSETS_CACHE", "HUGGINGFACE_ASSETS_CACHE"], "assets")?.join("framefeed");
        Some(folder.join(self.folder_name()).join(&self.repository.revision).join(self.key))
    }

    fn cache(&self, variables: &[&str], usual: &str) -> Option<PathBuf> {
        let set = self.variables.first(variables).map(|path| self.variables.expand_home(path));
        set.or_else(|| Some(self.variables.hub_home()?.join(usual)))
    }

    fn folder_name(&self) -> String {
        format!("{}--{}", self.repository.kind, self.repository.name.replace('/', "--"))
    }

    fn revision(&self) -> String {
        self.repository.revision.replace("%2F", "/")
    }
}
