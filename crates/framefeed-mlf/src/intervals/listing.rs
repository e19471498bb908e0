//! Finds the utterances of TextGrids and CTM files.

use std::path::{Path, PathBuf};

use framefeed_core::{Bytes, Error, ErrorKind, Location, Place, Result};
use framefeed_io::files::{Found, KeyedFiles, Lines, StampedFile};
use framefeed_io::{Index, Io};
use framefeed_text::ctm::{self, Run};
use framefeed_text::{Interval, textgrid};
use serde::{Deserialize, Serialize};

use crate::Vocabulary;

/// A format of timed labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum IntervalFormat {
    /// Praat's, with a file for each utterance.
    TextGrid,
    /// NIST's and Kaldi's, with a line for each label of many utterances.
    Ctm,
}

/// Where an utterance is written.
#[derive(Serialize, Deserialize)]
struct IntervalPlace {
    file: usize,
    /// The utterance's lines in a CTM. A TextGrid has none.
    runs: Vec<Run>,
    place: Place,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct IntervalFiles {
    format: IntervalFormat,
    tier: Option<String>,
    /// It has no lengths until they are set.
    pub(crate) index: Index,
    entries: Vec<IntervalPlace>,
    pub(crate) files: Vec<StampedFile>,
    pub(crate) folders: Vec<StampedFile>,
    /// The text of each CTM, which may have come through a pipe.
    #[serde(skip)]
    texts: Vec<Bytes>,
}

impl IntervalFiles {
    pub(crate) fn new(
        io: &Io,
        sources: &[Found],
        format: IntervalFormat,
        tier: Option<&str>,
    ) -> Result<Self> {
        let extension = if format == IntervalFormat::Ctm { "ctm" } else { "textgrid" };
        let KeyedFiles { files, folders, empty, .. } = KeyedFiles::list(io, sources, &[extension])?;
        let (index, tier) = (Index::new(1), tier.map(String::from));
        let mut listing =
            Self { format, tier, index, entries: Vec::new(), files: Vec::new(), folders, texts: Vec::new() };
        empty.iter().for_each(|folder| listing.index.warn(Index::empty_part(folder)));
        for (file, (path, key)) in files.into_iter().enumerate() {
            listing.files.push(io.stamp(&path));
            match format {
                IntervalFormat::TextGrid => {
                    listing.add(&key, IntervalPlace { file, runs: Vec::new(), place: Place::File })
                }
                IntervalFormat::Ctm => listing.add_ctm(file, &path).map_err(|error| error.in_file(&path))?,
            }
        }
        if listing.index.is_empty() {
            let at = sources.first().map(|source| Location::new(&source.path, Place::File));
            return Err(Error::new(ErrorKind::Empty, "found no labels here").at(at));
        }
        Ok(listing)
    }

    fn add_ctm(&mut self, file: usize, path: &Path) -> Result<()> {
        let text = self.files[file].read_text()?;
        match ctm::rows(Lines::new(&text)).next() {
            None => self.index.warn(Index::empty_part(path)),
            Some(Err(first)) if !ctm::rows(Lines::new(&text)).any(|row| row.is_ok()) => {
                return Err(first.with_kind(ErrorKind::WrongKind));
            }
            Some(_) => {}
        }
        for (key, runs) in ctm::runs(&text) {
            let place = runs[0].lines(&text).next().map_or(Place::File, |first| Place::Line(first.number));
            self.add(key, IntervalPlace { file, runs, place });
        }
        self.texts.push(text);
        Ok(())
    }

    fn add(&mut self, key: &[u8], entry: IntervalPlace) {
        if let Some(first) = self.index.find(key) {
            let repeated = Index::repeated_key(key).note(format_args!("in {}", self.locate(first)));
            return self.index.warn(repeated.at(Location::new(self.files[entry.file].path(), entry.place)));
        }
        self.index.push(key, &[0]);
        self.entries.push(entry);
    }

    /// Reads the texts that a listing from the cache lacks.
    pub(crate) fn load_texts(&mut self) -> Result<()> {
        if self.format == IntervalFormat::Ctm && self.texts.is_empty() {
            self.texts = self.files.iter().map(StampedFile::read_text).collect::<Result<_>>()?;
        }
        Ok(())
    }

    pub(crate) fn locate(&self, sequence: usize) -> Location {
        let IntervalPlace { file, place, .. } = self.entries[sequence];
        Location::new(self.files[file].path(), place)
    }

    /// The sequence that belongs to another stream's `key`. A file's name may lack the key's first folders.
    pub(crate) fn find(&self, key: &[u8]) -> Option<usize> {
        match self.format {
            IntervalFormat::TextGrid => framefeed_io::keys::tails(key).find_map(|tail| self.index.find(tail)),
            IntervalFormat::Ctm => self.index.find(key),
        }
    }

    /// Parses an utterance, and gives its intervals to `take`.
    pub(crate) fn read<T>(
        &self,
        sequence: usize,
        take: impl FnOnce(&[Interval<'_>]) -> Result<T>,
    ) -> Result<T> {
        let (IntervalPlace { file, runs, .. }, tier) = (&self.entries[sequence], self.tier.as_deref());
        let taken = match self.format {
            IntervalFormat::TextGrid => {
                self.files[*file].read_text().and_then(|text| take(&textgrid::intervals(&text, tier)?))
            }
            IntervalFormat::Ctm => {
                let lines = runs.iter().flat_map(|run| run.lines(&self.texts[*file]));
                ctm::intervals(lines, tier).and_then(|intervals| take(&intervals))
            }
        };
        taken.map_err(|error| error.at(self.locate(sequence)).for_key(self.index.key(sequence)))
    }
}

impl Vocabulary {
    /// Adds the labels of TextGrids or CTM files, and returns the files that it read. `tier` is as for an
    /// [`IntervalDeserializer`](crate::IntervalDeserializer).
    pub fn add_intervals(
        &mut self,
        sources: &[Found],
        format: IntervalFormat,
        tier: Option<&str>,
    ) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        // The sources are listed one by one, since several sets may have the same keys.
        for source in sources.chunks(1) {
            let listing = IntervalFiles::new(&self.io, source, format, tier)?;
            for sequence in 0..listing.index.len() {
                listing.read(sequence, |intervals| {
                    let labelled = intervals.iter().filter(|interval| !interval.name.is_empty());
                    labelled.for_each(|interval| self.add_name(&interval.name));
                    Ok(())
                })?;
            }
            paths.extend(listing.files.iter().map(|file| file.path().to_owned()));
        }
        Ok(paths)
    }
}
