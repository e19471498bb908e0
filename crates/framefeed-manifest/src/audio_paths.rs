//! Where the audio is that a manifest names, and what holds for all of it.

use std::path::{Path, PathBuf};

use framefeed_audio::has_audio_extension;
use framefeed_core::bstr::ByteSlice;
use framefeed_corpus::{Clip, without_placeholder};
use framefeed_io::files::{PathRules, StampedFile, remote};
use serde::Serialize;

use crate::options::ManifestOptions;

/// At the start of `root`, it stands for the folder of each manifest.
pub(crate) const OWN_FOLDER: &str = "...";

/// Where a format's relative paths of audio start, unless the options say.
#[derive(Debug)]
pub(crate) enum PathRule<'a> {
    /// It finds its audio by itself.
    None,
    /// Where its recipe ran, which is taken to be the config's folder.
    Recipe,
    /// They start in the manifest's folder.
    Beside {
        /// The subfolder, or nothing.
        folder: &'static str,
        /// The extension for names that lack one, or nothing.
        extension: &'static str,
        /// The folder that the manifest itself names, which `root` replaces.
        stated: Option<&'a [u8]>,
    },
}

impl PathRule<'_> {
    pub(crate) const BESIDE: Self = Self::Beside { folder: "", extension: "", stated: None };
}

#[derive(Clone, Default, Serialize)]
pub(crate) struct AudioPaths {
    pub(crate) rules: PathRules,
    #[serde(skip)]
    pub(crate) manifest: PathBuf,
    /// The extension for names that lack one, without the dot; or nothing.
    pub(crate) extension: String,
    /// The rate at which the whole file says that its audio is to be read.
    pub(crate) rate: Option<u32>,
    /// Whether the lengths that are declared for whole files mean nothing.
    pub(crate) has_placeholders: bool,
    /// Whether `root` may have the name of a column in braces.
    pub(crate) names_columns: bool,
}

impl AudioPaths {
    pub(crate) fn new(
        options: &ManifestOptions,
        manifest: Option<&StampedFile>,
        rule: &PathRule<'_>,
        rate: Option<u32>,
    ) -> Self {
        let home =
            manifest.and_then(|file| if file.is_folder() { Some(file.path()) } else { file.path().parent() });
        let home = manifest.and_then(StampedFile::stand_in_folder).or(home).unwrap_or(Path::new(""));
        let root = match (&options.files.root, rule) {
            (Some(root), _) => root
                .strip_prefix(OWN_FOLDER)
                .map_or_else(|_| options.files.base.join(root), |below| within(home, below)),
            (None, PathRule::Beside { folder, .. }) => within(home, folder.as_ref()),
            // A place in a store has no working directory, so paths there start beside their manifest.
            (None, _) if manifest.is_some_and(StampedFile::is_remote) => home.into(),
            (None, _) => options.files.base.clone(),
        };
        let usual = if let PathRule::Beside { extension, .. } = rule { extension } else { "" };
        Self {
            rules: PathRules::new(root, options.files.replace_prefix.as_ref()),
            manifest: manifest.map(|file| file.path().into()).unwrap_or_default(),
            extension: options.extension.as_deref().unwrap_or(usual).trim_start_matches('.').into(),
            rate,
            has_placeholders: false,
            names_columns: options
                .files
                .root
                .as_ref()
                .is_some_and(|root| root.as_os_str().as_encoded_bytes().contains(&b'{')),
        }
    }

    /// Gives a clip what holds for all.
    pub(crate) fn complete(&self, clip: &mut Clip) {
        clip.rate = clip.rate.or(self.rate);
        clip.declared = clip.declared.filter(|_| !(self.has_placeholders && clip.is_whole_file()));
    }

    pub(crate) fn resolve(&self, written: &[u8]) -> PathBuf {
        let written = without_placeholder(written);
        let at_home = written
            .strip_prefix(b"~/")
            .and_then(|rest| Some(std::env::home_dir()?.join(rest.to_path_lossy())));
        let mut path = at_home.unwrap_or_else(|| self.rules.resolve(written, &self.manifest));
        if !self.extension.is_empty() && !has_audio_extension(&path) && !remote::has_secrets(&path) {
            path.as_mut_os_string().extend([".".as_ref(), std::ffi::OsStr::new(&self.extension)]);
        }
        path
    }
}

/// As `join`, which would end the path in a slash if `below` is empty.
pub(crate) fn within(folder: &Path, below: &Path) -> PathBuf {
    if below.as_os_str().is_empty() { folder.into() } else { folder.join(below) }
}

pub(crate) fn absolute(path: &Path) -> PathBuf {
    match remote::url(path) {
        Some(_) => path.into(),
        None => std::path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| path.into()),
    }
}
