//! Looks for the audio that a manifest names, for `init` and for the message that says what a config lacks.

use std::path::{Path, PathBuf};

use framefeed_audio::AUDIO_EXTENSIONS;
use framefeed_core::Result;
use framefeed_core::bstr::ByteSlice;
use framefeed_corpus::stamp_in_any_spelling;
use framefeed_io::files::{StampedFile, remote};

use super::Manifest;
use super::nearby::{self, AudioHome};
use crate::audio_paths::{AudioPaths, OWN_FOLDER, PathRule, absolute, within};
use crate::listing::{Listing, Record, sample_rows};
use crate::options::Reach;

const FOLDERS: [&str; 3] = ["", "clips", "wavs"];
/// The rows that are tried in a store, where each look is a request, and for a column that may name no files at all.
const FEW_ROWS: usize = 8;
const REMOTE_EXTENSIONS: usize = 7;

/// The options with which a manifest's audio is found. `None` leaves one as it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GuessedPaths {
    /// Absolute, a URL, or [below each manifest](Self::is_below_each_manifest).
    pub root: Option<PathBuf>,
    /// The extension, without its dot.
    pub extension: Option<String>,
}

impl GuessedPaths {
    /// Whether `root` starts with the `...` that stands for each manifest's own folder.
    pub fn is_below_each_manifest(root: &Path) -> bool {
        root.starts_with(OWN_FOLDER)
    }

    /// The keys that say this in a config in the folder `base`.
    pub(super) fn keys(&self, base: &Path) -> String {
        let base = absolute(base);
        let root = self.root.as_ref().map(|root| {
            let short = root.strip_prefix(&base).unwrap_or(root).to_string_lossy();
            format!("root = {:?}", if short.is_empty() { "." } else { &short })
        });
        let extension = self.extension.as_ref().map(|extension| format!("extension = {extension:?}"));
        Vec::from_iter(root.into_iter().chain(extension)).join(" and ")
    }
}

impl Manifest {
    /// The `root` and the `extension` with which the files that `field` names are found, where the options state
    /// none. `None` if the format's own rule finds them, or if nothing does.
    pub fn guess_paths(&self, field: &str, reach: Reach) -> Result<Option<GuessedPaths>> {
        self.guess_by_rows(field, reach, if self.io().has_used_store() { FEW_ROWS } else { usize::MAX })
    }

    /// Gives up on the usual places after so many rows.
    fn guess_by_rows(&self, field: &str, reach: Reach, rows: usize) -> Result<Option<GuessedPaths>> {
        let Some(listing) = self.listings.iter().map(|own| &**own).find(|own| own.len() > 0) else {
            return Ok(None);
        };
        let (Some(file), rule) = (listing.files().pop(), listing.path_rule(field)) else { return Ok(None) };
        let roots =
            if self.options.files.root.is_none() { self.likely_roots(&file, &rule) } else { vec![None] };
        let may_lack_extension = listing.names_files_beside() && self.options.extension.is_none();
        let tried = if self.io().has_used_store() { REMOTE_EXTENSIONS } else { usize::MAX };
        let others = [""].into_iter().chain(AUDIO_EXTENSIONS.into_iter().take(tried));
        let others = others.filter(|_| may_lack_extension).map(|own| Some(own.to_owned()));
        let guesses: Vec<_> = ([None].into_iter().chain(others))
            .flat_map(|extension| {
                roots
                    .iter()
                    .map(move |root| GuessedPaths { root: root.clone(), extension: extension.clone() })
            })
            .collect();
        let found = match self.first_that_finds(listing, field, &file, &rule, &guesses, rows)? {
            Some(place) => Some(guesses[place].clone()),
            None if reach == Reach::Nearby => self.search_nearby(listing, field, &file, &rule)?,
            None => None,
        };
        let Some(mut found) = found.filter(|found| found.root.is_some() || found.extension.is_some()) else {
            return Ok(None);
        };
        if let (Some(root), PathRule::Beside { stated: Some(stated), .. }) = (&mut found.root, rule) {
            root.push(stated.to_path_lossy());
        }
        Ok(Some(found))
    }

    /// The field of each utterance's audio. In a table that has none, it is the column whose cells are found to be
    /// the names of audio files, less their extension.
    pub fn guess_audio_field(&self) -> Result<Option<&str>> {
        if let Some(field) = self.audio_field() {
            return Ok(Some(field));
        }
        for field in self.listings[0].fields_of_names() {
            if self.finds_audio(field)? {
                return Ok(Some(field));
            }
        }
        Ok(None)
    }

    /// Whether some of the files that `field` names are there, or are found by a guess.
    pub(crate) fn finds_audio(&self, field: &str) -> Result<bool> {
        let files = self.sample_clips(field, FEW_ROWS).into_iter().map(|clip| clip.path);
        Ok(self.io().first_file(files)?.is_some()
            || self.guess_by_rows(field, Reach::Nearby, FEW_ROWS)?.is_some())
    }

    fn shares_folder_with(&self, manifest: &StampedFile) -> bool {
        let folder_of = |listing: &dyn Listing| Some(listing.files().pop()?.path().parent()?.to_owned());
        self.listings.iter().all(|own| folder_of(&**own).as_deref() == manifest.path().parent())
    }

    fn paths_with(&self, guess: &GuessedPaths, manifest: &StampedFile, rule: &PathRule<'_>) -> AudioPaths {
        let mut options = self.options.clone();
        options.files.root = guess.root.clone().or(options.files.root);
        options.extension = guess.extension.clone().or(options.extension);
        AudioPaths::new(&options, Some(manifest), rule, None)
    }

    fn search_nearby(
        &self,
        listing: &dyn Listing,
        field: &str,
        manifest: &StampedFile,
        rule: &PathRule<'_>,
    ) -> Result<Option<GuessedPaths>> {
        let is_open = self.options.files.root.is_none() && listing.names_files_beside();
        if !is_open || manifest.is_remote() || !self.shares_folder_with(manifest) {
            return Ok(None);
        }
        let has_file = |record: &dyn Record| matches!(record.clip(field, &AudioPaths::default()), Ok(Some(clip)) if clip.member.is_none());
        let records = sample_rows(listing.len()).filter_map(|row| listing.record(row).ok());
        let records: Vec<_> = records.filter(|record| has_file(&**record)).collect();
        let guess = |(root, extension): &AudioHome| GuessedPaths {
            root: Some(root.clone()),
            extension: extension.map(String::from),
        };
        let paths = |home: &AudioHome| self.paths_with(&guess(home), manifest, rule);
        Ok(nearby::search(&absolute(manifest.path()), field, &records, &paths)?.as_ref().map(guess))
    }

    /// The roots to try, with the likeliest first. `None` is the format's own rule.
    fn likely_roots(&self, manifest: &StampedFile, rule: &PathRule<'_>) -> Vec<Option<PathBuf>> {
        let (path, base) = (absolute(manifest.path()), absolute(&self.options.files.base));
        let local = |root: PathBuf| (!manifest.is_remote()).then_some(Some(root));
        let above = path.ancestors().map(PathBuf::from);
        match rule {
            PathRule::None => Vec::new(),
            // A recipe mostly ran above its corpus. Its folder is always stated, since a config may lie anywhere.
            PathRule::Recipe => above.chain([base]).filter_map(local).collect(),
            PathRule::Beside { .. } => {
                let home = path
                    .parent()
                    .filter(|_| self.shares_folder_with(manifest))
                    .unwrap_or(OWN_FOLDER.as_ref());
                let near = FOLDERS.map(|folder| Some(within(home, folder.as_ref())));
                [None]
                    .into_iter()
                    .chain(near)
                    .chain([base].into_iter().chain(above.skip(2)).filter_map(local))
                    .collect()
            }
        }
    }

    /// One guess holds for a whole corpus, so that a missing file is never made up for by its namesake elsewhere.
    fn first_that_finds(
        &self,
        listing: &dyn Listing,
        field: &str,
        manifest: &StampedFile,
        rule: &PathRule<'_>,
        guesses: &[GuessedPaths],
        rows: usize,
    ) -> Result<Option<usize>> {
        let candidates: Vec<_> = guesses.iter().map(|guess| self.paths_with(guess, manifest, rule)).collect();
        let rows = sample_rows(listing.len()).take(rows);
        let as_on_disk = |path: PathBuf| match path.as_os_str().is_ascii() || remote::url(&path).is_some() {
            true => path,
            false => stamp_in_any_spelling(self.io(), &path).path().into(),
        };
        for record in rows.filter_map(|row| listing.record(row).ok()) {
            let array = |paths: &AudioPaths| Some(record.array(field, paths).ok()??.file);
            let clip = |paths: &AudioPaths| record.clip(field, paths).ok().flatten().or_else(|| array(paths));
            let Some(written) = clip(&AudioPaths::default()) else { continue };
            if written.member.is_some() {
                break;
            }
            // Each file is looked for once, under the first guess that leads to it.
            let mut files = indexmap::IndexMap::new();
            for (place, paths) in candidates.iter().enumerate() {
                files.entry(clip(paths).unwrap_or_default().path).or_insert(place);
            }
            let found =
                self.io().first_file(files.keys().cloned().map(as_on_disk))?.map(|found| files[found]);
            // An absolute path is the same file under every root, and so tells nothing of it.
            let is_relative = written.path.is_relative() && remote::url(&written.path).is_none();
            if let Some(found) = found.filter(|&found| is_relative || found > 0) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}
