//! The options by which every format finds its files.

use std::path::PathBuf;

use framefeed_core::Result;

use super::{Found, PathRules};
use crate::Io;

/// The files that a stream or a corpus names, and how the paths inside them are read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InputFiles {
    /// Files, folders or globs, as far as the format takes those.
    pub paths: Vec<PathBuf>,
    /// Where `paths`, `root` and the format's own relative paths start. Default: the working directory.
    pub base: PathBuf,
    /// Where relative paths inside the files start. Default: `base`, unless the format has a rule of its own.
    pub root: Option<PathBuf>,
    /// An old start of the paths inside the files, and the new one. Keys do not change.
    pub replace_prefix: Option<(String, String)>,
    /// The store that URLs are read from, and the caches.
    pub io: Io,
}

impl InputFiles {
    /// One file, folder or glob, which starts at `base` if it is relative.
    pub fn new(base: impl Into<PathBuf>, path: impl Into<PathBuf>) -> Self {
        Self { paths: vec![path.into()], base: base.into(), ..Self::default() }
    }

    /// The files and folders that `paths` name.
    pub fn find(&self) -> Result<Vec<Found>> {
        self.io.find(&self.base, &self.paths)
    }

    /// The rules for the paths inside a script.
    pub fn rules(&self) -> PathRules {
        PathRules::below(&self.base, &self.root.clone().unwrap_or_default(), self.replace_prefix.as_ref())
    }
}
