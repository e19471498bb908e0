//! Where the audio is that a manifest names, and what holds for all of it.

use std::path::PathBuf;

use framefeed_audio::has_audio_extension;
use framefeed_core::Result;
use framefeed_core::bstr::ByteSlice;
use framefeed_corpus::{Clip, without_placeholder};
use framefeed_io::files::{PathRules, StampedFile};
use serde::Serialize;

use crate::ManifestOptions;
use crate::listing::Record;

#[derive(Clone, Default, Serialize)]
pub(crate) struct AudioPaths {
    pub(crate) rules: PathRules,
    #[serde(skip)]
    manifest: PathBuf,
    /// For names that lack one, as LJSpeech's do.
    pub(crate) extension: &'static str,
    /// The rate at which the whole file says that its audio is to be read.
    pub(crate) rate: Option<u32>,
    /// Whether the lengths that are declared for whole files mean nothing.
    pub(crate) has_placeholders: bool,
}

impl AudioPaths {
    /// The ways in which a manifest may mean its paths, the likeliest first. One way holds for a whole file, so
    /// that a missing file is never made up for by its namesake elsewhere.
    pub(crate) fn candidates(
        options: &ManifestOptions,
        manifest: Option<&StampedFile>,
        home: Option<PathBuf>,
    ) -> Vec<Self> {
        // A place in a store has no working directory, so paths there start beside their manifest.
        let remote = manifest.filter(|file| file.is_remote());
        let beside =
            remote.and_then(|file| if file.is_folder() { Some(file.path()) } else { file.path().parent() });
        let roots = match (&options.root, &home) {
            (Some(root), _) => vec![options.base.join(root)],
            (None, Some(home)) => {
                vec![
                    home.clone(),
                    home.join("clips"),
                    home.join("wavs"),
                    beside.unwrap_or(&options.base).into(),
                ]
            }
            (None, None) => vec![beside.unwrap_or(&options.base).into()],
        };
        let extensions: &[_] = if home.is_some() { &["", ".wav", ".flac", ".mp3"] } else { &[""] };
        let with = |&extension| {
            roots.iter().map(move |root| Self {
                rules: PathRules::new(root.clone(), options.replace_prefix.as_ref()),
                manifest: manifest.map(|file| file.path().into()).unwrap_or_default(),
                extension,
                ..Self::default()
            })
        };
        extensions.iter().flat_map(with).collect()
    }

    /// A record's clip, with what holds for all.
    pub(crate) fn clip(&self, record: &dyn Record, field: &str) -> Result<Option<Clip>> {
        let mut clip = record.clip(field, self)?;
        if let Some(clip) = &mut clip {
            clip.rate = clip.rate.or(self.rate);
            clip.declared = clip.declared.filter(|_| !(self.has_placeholders && clip.is_whole_file()));
        }
        Ok(clip)
    }

    pub(crate) fn resolve(&self, written: &[u8]) -> PathBuf {
        let written = without_placeholder(written);
        let at_home = written
            .strip_prefix(b"~/")
            .and_then(|rest| Some(std::env::home_dir()?.join(rest.to_path_lossy())));
        let mut path = at_home.unwrap_or_else(|| self.rules.resolve(written, &self.manifest));
        if !self.extension.is_empty() && !has_audio_extension(&path) {
            path.as_mut_os_string().push(self.extension);
        }
        path
    }
}
