//! Tells when one path holds a training set and its test set, by what its folders, shards or rows are called.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, Result};
use framefeed_corpus::key_of;
use framefeed_io::files::{self, Lines};

use crate::audio_paths::AudioPaths;
use crate::listing::{Listing, Record};
use crate::manifest::Manifest;
use crate::names::splits_in;

/// WSJ0-2mix and WHAM! call their splits so. Each is also the code of a language, so only all three count.
const ABBREVIATIONS: [&str; 3] = ["cv", "tr", "tt"];
/// The fields that may tell an utterance's split.
const FIELDS: [&str; 8] =
    ["split", "subset", "set", "partition", "fold", "dataset", "split_name", "data_split"];
const CHOICES_SHOWN: usize = 12;

/// Whether the end of a path is named as a training set is.
pub fn names_training_set(path: &Path) -> bool {
    path.file_name().is_some_and(|name| splits_in(&name.to_string_lossy()) == ["train"])
}

/// The paths that have been seen, as far as they name splits.
#[derive(Default)]
struct Tree {
    /// The paths that end in the name of a split: by the splits above that name, and then by those that it names.
    branches: BTreeMap<Vec<&'static str>, BTreeMap<Vec<&'static str>, BTreeSet<String>>>,
    /// The paths up to one of the [`ABBREVIATIONS`].
    abbreviated: BTreeSet<String>,
    last: String,
}

impl Tree {
    fn add(&mut self, path: &str) {
        if path == self.last {
            return;
        }
        path.clone_into(&mut self.last);
        let (mut above, mut start) = (Vec::new(), 0);
        for name in path.split('/') {
            let (own, whole) = (splits_in(name), &path[..start + name.len()]);
            start += name.len() + 1;
            if ABBREVIATIONS.contains(&name) {
                self.abbreviated.insert(whole.into());
            } else if !own.is_empty() {
                self.branches
                    .entry(above.clone())
                    .or_default()
                    .entry(own.clone())
                    .or_default()
                    .insert(whole.into());
                above.extend(own);
            }
        }
    }

    /// The paths at which it parts into splits. There are none if it has only one.
    fn choices(self) -> BTreeSet<String> {
        let abbreviations: BTreeSet<_> = self.abbreviated.iter().map(|path| last_name(path)).collect();
        match self.branches.into_values().find(|splits| splits.len() > 1) {
            Some(splits) => splits.into_values().flatten().collect(),
            None if abbreviations.len() == ABBREVIATIONS.len() => self.abbreviated,
            None => BTreeSet::new(),
        }
    }
}

fn last_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Fails if `paths`, which are folders or shards below `folder`, name several splits.
pub fn refuse_several_splits<'a>(folder: &Path, paths: impl Iterator<Item = &'a Path>) -> Result<()> {
    let mut tree = Tree::default();
    paths.for_each(|path| tree.add(&path.strip_prefix(folder).unwrap_or(path).to_string_lossy()));
    let mut choices = Vec::from_iter(tree.choices());
    if choices.is_empty() {
        return Ok(());
    }
    // Of many shards, one for each split shows the pattern.
    if choices.len() > CHOICES_SHOWN {
        let mut seen = BTreeSet::new();
        choices.retain(|path| seen.insert(splits_in(last_name(path))));
    }
    Err(several_splits(folder, &choices))
}

/// The error for a folder whose `choices` are each of another split.
pub(crate) fn several_splits(folder: &Path, choices: &[String]) -> Error {
    let message = format!("this holds several splits; name one, such as {}", choices.join(", "));
    Error::config(message)
        .note("a config with this `path` and its `format` reads them as one")
        .in_file(folder)
}

/// The folders of an utterance's audio, as its manifest or its shard names them.
fn folders_of(listing: &dyn Listing, record: &dyn Record) -> Option<String> {
    let clip = listing.audio_field().and_then(|field| record.clip(field, &AudioPaths::default()).ok()?);
    let named = clip.filter(|clip| clip.member.is_none() && listing.names_files_beside());
    let path = match named {
        Some(clip) => files::remote::without_query(&clip.path).to_string_lossy().into_owned(),
        None => record.key().ok()?.to_str_lossy().into_owned(),
    };
    path.rsplit_once('/').map(|(folders, _)| folders.into())
}

/// The names by which `select.split` finds a record, one a line: its values in the fields for splits, and unless one
/// of those names a split, the folders of its audio.
pub(crate) fn names_of(listing: &dyn Listing, record: &dyn Record) -> String {
    let value = |field: &&str| Some(record.value(field).ok()??.text().ok()?.to_owned());
    let mut names: Vec<_> = FIELDS.iter().filter_map(value).collect();
    if names.iter().all(|own| splits_in(own).is_empty()) {
        names.extend(folders_of(listing, record).map(|folders| folders.replace('/', "\n")));
    }
    names.join("\n")
}

/// The files in a folder of audio that list the utterances of its splits, as Speech Commands' `testing_list.txt` does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SplitLists {
    /// The list of the training set. Without one, the training set is all that the others leave.
    pub training: Option<PathBuf>,
    /// The lists of the other splits.
    pub others: Vec<PathBuf>,
}

impl Manifest {
    /// The lists at the top of a folder of audio, if there are some for several splits.
    pub fn split_lists(&self) -> Result<Option<SplitLists>> {
        if !self.listings[0].is_audio_folder() {
            return Ok(None);
        }
        let splits_of = |path: &PathBuf| {
            splits_in(&files::remote::without_query(path).file_name().unwrap_or_default().to_string_lossy())
        };
        let listing = &self.listings[0];
        let starts_with_key = |path: &PathBuf| {
            let text = self.io().read_text(path).unwrap_or_default();
            let Some(first) =
                Lines::new(&text).next().and_then(|line| line.text.split(u8::is_ascii_whitespace).next())
            else {
                return false;
            };
            let key = key_of(first, None);
            (0..listing.len())
                .any(|row| listing.record(row).is_ok_and(|own| own.key().is_ok_and(|own| *own == key)))
        };
        let mut lists = self.io().list(&self.path())?;
        lists.retain(|path| {
            files::has_extension(path, &["txt", "list", "lst"])
                && !splits_of(path).is_empty()
                && starts_with_key(path)
        });
        let is_several = lists.iter().any(|path| splits_of(path) != splits_of(&lists[0]));
        let training =
            lists.iter().position(|path| splits_of(path) == ["train"]).map(|place| lists.remove(place));
        Ok(is_several.then_some(SplitLists { training, others: lists }))
    }

    /// The values for `select.split`, with a training set first, if the
    /// utterances are of several splits. A column may tell that. So may the folders of the audio, unless the
    /// manifest `is_chosen` by its own name, or that names a split: whoever wrote it has then drawn the line anew.
    pub fn splits(&self, is_chosen: bool) -> Vec<String> {
        let choices = |path_of: &dyn Fn(&dyn Listing, &dyn Record) -> Option<String>| {
            let mut tree = Tree::default();
            for listing in &self.listings {
                let records = (0..listing.len()).filter_map(|row| listing.record(row).ok());
                records.filter_map(|record| path_of(&**listing, &*record)).for_each(|path| tree.add(&path));
            }
            let names: BTreeSet<_> = tree.choices().iter().map(|path| last_name(path).to_owned()).collect();
            (!names.is_empty()).then_some(names)
        };
        let of_field =
            |field: String| choices(&|_, record| Some(record.value(&field).ok()??.text().ok()?.into()));
        let of_folders = || {
            let name = files::remote::without_query(&self.path())
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
            let is_archive = self.listings[0].is_archive();
            let is_list = self.listings[0].names_files_beside() && !is_chosen;
            ((is_archive || is_list) && splits_in(&name).is_empty()).then(|| choices(&folders_of))?
        };
        let mut fields = self.fields();
        fields.retain(|field| FIELDS.iter().any(|usual| usual.eq_ignore_ascii_case(field)));
        let mut names =
            Vec::from_iter(fields.into_iter().find_map(of_field).or_else(of_folders).unwrap_or_default());
        names.sort_by_key(|name| splits_in(name) != ["train"] && name != "tr");
        names
    }
}
