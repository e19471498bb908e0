//! An open corpus, and what its fields hold.

mod arrays;
mod audio_sample;
mod guess;
mod nearby;
mod timed;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use framefeed_core::sync::ReadOnce;
use framefeed_core::{Error, ErrorKind, Location, Result, lacks};
use framefeed_corpus::{AudioOptions, ClipReader, Fields, OwnRows, Survey};
use framefeed_io::files::StampedFile;
use framefeed_io::{Index, Io};
use indexmap::IndexSet;

pub use self::guess::GuessedPaths;
use crate::audio_paths::AudioPaths;
use crate::listing::{Listing, Record};
use crate::names::{is_for_text, same_name};
use crate::options::{ManifestOptions, Reach};
use crate::timed::TimedFiles;
use crate::typed_fields::CellTypes;
use framefeed_corpus::names_audio;
use framefeed_corpus::sample_of;

/// What a field holds, as far as its name and a sample of its values tell.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FieldKind {
    /// Audio.
    Audio,
    /// Text.
    Text,
    /// This many numbers for each utterance.
    Numbers(usize),
    /// An array in a file for each utterance, such as Lhotse's features.
    Array,
    /// The matrices that these Kaldi scripts list.
    KaldiFeatures(Vec<PathBuf>),
}

/// The utterances of a corpus. Its text stays in mapped files, and an utterance is parsed when it is needed.
pub struct Manifest {
    pub(crate) options: ManifestOptions,
    /// The name of its format, which tells its entries in the index cache from those of another.
    pub(crate) format: &'static str,
    pub(crate) listings: Vec<Box<dyn Listing>>,
    /// For each field of audio, the headers that opening has read.
    surveys: Mutex<HashMap<String, Arc<[Survey]>>>,
    timed: ReadOnce<TimedFiles>,
    cell_types: OnceLock<CellTypes>,
    /// Whether a sample of its rows name files of supervisions, and of regions.
    names_timed_files: OnceLock<[bool; 2]>,
    /// A hash of all that `prepare` has made. The index cache serves a scan only to the very same.
    pub(crate) edits_digest: Option<u128>,
    /// Whether `prepare` has given some utterance another stretch of its file.
    pub(crate) is_cut_anew: bool,
    /// For a part of a job, its rows in each listing.
    pub(crate) own_rows: Vec<OwnRows>,
    /// Those that decided what `prepare` was shown.
    pub(crate) unprepared_conclusions: Vec<(String, String)>,
}

impl Manifest {
    /// What it reads its files through.
    pub fn io(&self) -> &Io {
        &self.options.files.io
    }

    pub(crate) fn new(
        options: &ManifestOptions,
        format: &'static str,
        listings: Vec<Box<dyn Listing>>,
    ) -> Result<Self> {
        let own_rows = options.portion.as_ref().map_or(Ok(Vec::new()), |own| own.rows_of(&listings))?;
        Self::with_own_rows(options, format, listings, own_rows)
    }

    pub(crate) fn with_own_rows(
        options: &ManifestOptions,
        format: &'static str,
        listings: Vec<Box<dyn Listing>>,
        own_rows: Vec<OwnRows>,
    ) -> Result<Self> {
        let (surveys, timed, cell_types, names_timed_files, edits_digest, is_cut_anew) = Default::default();
        let manifest = Self {
            options: options.clone(),
            format,
            listings,
            surveys,
            timed,
            cell_types,
            names_timed_files,
            edits_digest,
            is_cut_anew,
            own_rows,
            unprepared_conclusions: Vec::new(),
        };
        if manifest.is_empty() {
            let causes = manifest.listings.iter().flat_map(|listing| listing.warnings());
            let error = Error::new(ErrorKind::Empty, "found no utterances").in_file(manifest.path());
            let file = manifest.files().pop().filter(StampedFile::is_file);
            let usual = file.map(|file| match file.size() {
                0 => "the file is empty",
                _ => "it has nothing but blank lines, comments or a header",
            });
            let cause = causes.map(|cause| cause.message().to_owned()).next().or(usual.map(String::from));
            return Err(cause.into_iter().fold(error, Error::note));
        }
        Ok(manifest)
    }

    /// The number of utterances, usable or not.
    pub fn len(&self) -> usize {
        self.listings.iter().map(|listing| listing.len()).sum()
    }

    /// Whether there are no utterances.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether `prepare` has left out every utterance.
    pub fn is_emptied(&self) -> bool {
        self.listings.iter().all(|listing| listing.is_emptied())
    }

    /// Whether only the rows of one part of a job are scanned.
    pub fn is_scanned_alone(&self) -> bool {
        self.options.is_alone()
    }

    /// See [`ExampleList::conclusions`](framefeed_corpus::ExampleList::conclusions). These are about all its listings.
    pub(crate) fn conclusions(&self) -> impl Iterator<Item = (String, String)> {
        let timed = self.names_timed_files.get().map(|own| ("its timed files".into(), format!("{own:?}")));
        self.cell_types
            .get()
            .into_iter()
            .flat_map(CellTypes::conclusions)
            .chain(timed)
            .chain(self.unprepared_conclusions.clone())
    }

    /// The files and folders that list the utterances.
    pub fn files(&self) -> Vec<StampedFile> {
        self.listings.iter().flat_map(|listing| listing.files()).collect()
    }

    /// The field that holds each utterance's own audio.
    pub fn audio_field(&self) -> Option<&str> {
        self.listings.iter().find_map(|listing| listing.audio_field())
    }

    /// The fields that a sample of the utterances have.
    pub fn fields(&self) -> Vec<String> {
        let own = self.sample().flatten().flat_map(|(record, _)| record.fields());
        let names: IndexSet<_> = own.chain(self.options.tags.names().map(String::from)).collect();
        names.into_iter().collect()
    }

    /// All the fields of one of its records, each in the type that its column has.
    pub(crate) fn typed_fields(&self, record: &dyn Record) -> Result<Fields> {
        let types = self.cell_types.get_or_init(|| CellTypes::of(self.sample().flatten().map(|own| own.0)));
        types.fields(record, &self.options.tags)
    }

    /// The first of `names` that is a field, in any case, as the corpus spells it.
    pub fn field_among(&self, names: &[&str]) -> Option<String> {
        let fields = self.fields();
        names.iter().find_map(|name| fields.iter().find(|field| same_name(field, name))).cloned()
    }

    /// What a field holds. It is an error if no utterance has it.
    pub fn kind_of(&self, field: &str) -> Result<FieldKind> {
        let scripts: Option<_> = self.listings.iter().map(|listing| listing.kaldi_script(field)).collect();
        if let Some(scripts) = scripts {
            return match self.is_cut_anew {
                true => Err(Error::config(format!("prepare cannot cut `{field}`, which is stored"))),
                false => Ok(FieldKind::KaldiFeatures(scripts)),
            };
        }
        if self.audio_field().is_some_and(|audio| same_name(audio, field)) {
            return Ok(FieldKind::Audio);
        }
        if self.array_fields().iter().any(|own| own == field) {
            return Ok(FieldKind::Array);
        }
        let (mut counts, mut seen, mut with_audio) = (IndexSet::new(), 0, 0);
        for (record, _) in self.sample().flatten() {
            let Some(value) = record
                .tagged_value(field, &self.options.tags)
                .ok()
                .flatten()
                .filter(|value| !value.is_blank())
            else {
                continue;
            };
            let clip = || record.clip(field, &AudioPaths::default()).ok().flatten();
            let is_audio = clip().is_some_and(|clip| {
                clip.member.is_some() || names_audio(clip.path.as_os_str().as_encoded_bytes())
            });
            (seen, with_audio) = (seen + 1, with_audio + usize::from(is_audio));
            counts.insert(value.count_of_numbers());
        }
        Ok(match counts.into_iter().collect::<Vec<_>>()[..] {
            [] if self.has_only_in_supervisions(field)? => FieldKind::Text,
            [] => return self.check_field(field).map(|()| FieldKind::Text),
            _ if 2 * with_audio > seen => FieldKind::Audio,
            [Some(count @ 1..)] if !is_for_text(field) => FieldKind::Numbers(count),
            _ => FieldKind::Text,
        })
    }

    /// Fails unless some utterance has the field.
    pub(crate) fn check_field(&self, field: &str) -> Result<()> {
        // Nothing tells which fields `prepare` would have added.
        if self.is_emptied() {
            return Ok(());
        }
        let (mut first_fault, mut has_parsed) = (None, false);
        for found in self.all_records() {
            let has_field = found.and_then(|(record, at)| {
                has_parsed = true;
                record
                    .tagged_value(field, &self.options.tags)
                    .map(|value| value.is_some())
                    .map_err(|error| error.at(at))
            });
            match has_field {
                Ok(true) => return Ok(()),
                Ok(false) => {}
                Err(fault) if fault.is_fatal() || (has_parsed && fault.kind() == ErrorKind::Config) => {
                    return Err(fault);
                }
                Err(fault) => _ = first_fault.get_or_insert(fault),
            }
        }
        let fields = self.fields();
        let is_listed = fields.iter().any(|own| same_name(own, field));
        Err(first_fault.filter(|_| is_listed || !has_parsed).unwrap_or_else(|| {
            if is_listed {
                return Error::new(ErrorKind::Empty, format!("no utterance has a value for `{field}`"))
                    .in_file(self.path());
            }
            let timed = self.timed.get().and_then(|own| own.supervisions.as_ref());
            let timed = timed.into_iter().flat_map(|own| own.fields().map(String::from));
            let fields = Vec::from_iter(fields.iter().cloned().chain(timed).collect::<IndexSet<_>>());
            let others = if fields.is_empty() { "none".into() } else { fields.join(", ") };
            Error::config(format!("no utterance has the field `{field}`; the fields are {others}"))
                .in_file(self.path())
        }))
    }

    /// Calls `visit` with each utterance's text in a field, or with the reason why it has none.
    pub fn for_each_text(&self, field: &str, mut visit: impl FnMut(Result<&str>)) -> Result<()> {
        if self.has_only_in_supervisions(field)? && self.is_supervised_by_shards() {
            for found in self.all_records() {
                match found.and_then(|(record, at)| record.supervisions().map_err(|error| error.at(at))) {
                    Ok(all) => all
                        .iter()
                        .flatten()
                        .filter_map(|own| own.field(field))
                        .for_each(|text| visit(Ok(text))),
                    Err(fault) => visit(Err(fault)),
                }
            }
            return Ok(());
        }
        if self.has_only_in_supervisions(field)? {
            let source = self.timed_files()?.supervisions.as_ref().expect("it has the field");
            source.for_each_text(field, |text| visit(Ok(text)));
            return Ok(());
        }
        self.check_field(field)?;
        for found in self.all_records() {
            let visited = found.and_then(|(record, at)| {
                let mut tell = || {
                    // An utterance without a key cannot be read, so its text does not count.
                    record.key()?;
                    record
                        .tagged_value(field, &self.options.tags)?
                        .ok_or_else(|| lacks(field))?
                        .text()
                        .map(|text| visit(Ok(text)))
                };
                if record.is_left_out() { Ok(()) } else { tell().map_err(|error| error.at(at)) }
            });
            visited.unwrap_or_else(|fault| visit(Err(fault)));
        }
        Ok(())
    }

    /// A reader for the audio of a field. Without a rate in `options`, all the audio must have the same.
    pub fn clip_reader(&self, field: &str, options: &AudioOptions) -> Result<ClipReader> {
        let reader = self.reader_of_first_clip(field, options)?;
        self.check_rates(field, &reader).map(|()| reader)
    }

    /// The first usable clip gives the form that `options` leave open.
    fn reader_of_first_clip(&self, field: &str, options: &AudioOptions) -> Result<ClipReader> {
        let mut first_fault = None;
        for listing in self.kept_listings() {
            let paths = self.audio_paths(listing, field);
            for row in listing.sample() {
                let open = |record: Box<dyn Record + '_>| {
                    let clip = record.complete_clip(field, &paths)?.ok_or_else(|| lacks(field))?;
                    let reader = ClipReader::new(&clip, &options.clone().io(self.io().clone()))
                        .and_then(|reader| reader.stretch_of(&clip).map(|_| reader));
                    reader.map_err(|error| error.note(format_args!("listed in {}", listing.locate(row))))
                };
                match listing.record(row).and_then(open) {
                    Ok(reader) => return Ok(reader),
                    Err(fault) if fault.is_fatal() => return Err(fault),
                    Err(fault) => _ = first_fault.get_or_insert(fault.at(listing.locate(row))),
                }
            }
        }
        let fault = first_fault.unwrap_or_else(|| lacks(field));
        if fault.kind() == ErrorKind::MissingKey {
            self.check_field(field)?;
        }
        Err(if fault.kind() == ErrorKind::Config {
            fault
        } else {
            self.explain(
                fault.note("no other audio that was tried can be used either"),
                field,
                "the audio is",
            )
        })
    }

    /// Adds the likely cause to a fault that all the files of a field seem to have. `they_are` names those.
    fn explain(&self, error: Error, field: &str, they_are: &str) -> Error {
        let is_tarred = || self.field_among(&["shard_id"]).is_some();
        match error.kind() {
            ErrorKind::Io => match self.guess_paths(field, Reach::Nearby) {
                Ok(Some(guess)) => error.note(format_args!("{they_are} found if the corpus has {}", guess.keys(&self.options.files.base))),
                _ if is_tarred() => error.note("a tarred set needs its audio_N.tar beside the manifest, above it, or in `root`"),
                _ => error.note("`root` tells where relative paths start, and `replace_prefix` moves others"),
            },
            ErrorKind::Range | ErrorKind::LengthMismatch if self.listings[0].has_columns_of_times() => {
                error.note("`time_unit` tells what a table's times count, and `start`, `end` and `duration` name their columns")
            }
            _ => error,
        }
    }

    /// How a listing's paths of audio are read: as the options say, or else by the rule of its format.
    pub(crate) fn audio_paths(&self, listing: &dyn Listing, field: &str) -> AudioPaths {
        let manifest = listing.files().pop();
        AudioPaths::new(&self.options, manifest.as_ref(), &listing.path_rule(field), listing.rate())
    }

    pub(crate) fn warnings(&self) -> Vec<Error> {
        let empty = self.listings.iter().filter(|listing| {
            listing.len() == 0 && !listing.warnings().iter().any(|own| own.kind() == ErrorKind::Empty)
        });
        let empty = empty.filter_map(|listing| Some(Index::empty_part(listing.files().pop()?.path())));
        self.listings.iter().flat_map(|listing| listing.warnings()).chain(empty).collect()
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.options.files.base.join(self.options.files.paths.first().cloned().unwrap_or_default())
    }

    pub(crate) fn sample(&self) -> impl Iterator<Item = Result<(Box<dyn Record + '_>, Location)>> {
        Self::records(self.sampled_listings(), |listing| listing.sample().into_iter())
    }

    /// The listings of which `prepare` has kept something, or else all.
    fn kept_listings(&self) -> impl Iterator<Item = &dyn Listing> {
        let is_emptied = self.is_emptied();
        self.listings.iter().map(|own| &**own).filter(move |own| is_emptied || !own.is_emptied())
    }

    fn sampled_listings(&self) -> impl Iterator<Item = &dyn Listing> {
        Vec::from_iter(sample_of(&Vec::from_iter(self.kept_listings())).copied()).into_iter()
    }

    fn all_records(&self) -> impl Iterator<Item = Result<(Box<dyn Record + '_>, Location)>> {
        Self::records(self.listings.iter().map(|own| &**own), |listing| 0..listing.len())
    }

    fn records<'a, R: Iterator<Item = usize>>(
        listings: impl Iterator<Item = &'a dyn Listing>,
        rows: fn(&dyn Listing) -> R,
    ) -> impl Iterator<Item = Result<(Box<dyn Record + 'a>, Location)>> {
        listings.flat_map(move |listing| {
            rows(listing).map(|row| match listing.record(row) {
                Ok(record) => Ok((record, listing.locate(row))),
                Err(error) => Err(error.at(listing.locate(row))),
            })
        })
    }
}
