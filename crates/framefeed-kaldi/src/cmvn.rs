//! The statistics that `compute-cmvn-stats` writes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use framefeed_core::{DenseSamples, Error, ErrorKind, Result, quoted};
use framefeed_io::files::{InputFiles, Lines, StampedFile, words};

use crate::archive::is_single_object;
use crate::input::ArchiveBytes;
use crate::{Archive, Encoding, Kind, Object, scan, specifier};

/// Each column's mean and variance.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cmvn {
    /// The frames that were counted; with weights, not a whole number.
    pub count: f64,
    /// Each column's mean.
    pub mean: Vec<f64>,
    /// Each column's variance, divided by the count; empty if the statistics have no sums of squares.
    pub variance: Vec<f64>,
}

impl Cmvn {
    /// Reads global statistics: a file with one matrix, with or without a key.
    pub fn load(file: impl Into<StampedFile>) -> Result<Self> {
        let file = file.into();
        let load = || {
            if is_single_object(ArchiveBytes::open_stamped(&file)?.peek(0)?) {
                return Self::from_object(&Object::open(file.clone())?);
            }
            let mut archive = Archive::open(file.clone())?;
            match (archive.next().transpose()?, archive.next().transpose()?) {
                (Some((_, object)), None) => Self::from_object(&object),
                (None, _) => Err(Error::new(ErrorKind::Empty, "the file holds no statistics")),
                _ => Err(Error::new(
                    ErrorKind::WrongKind,
                    "found statistics for several keys, expected global ones",
                )
                .note("set per = \"speaker\" and `utt2spk`, or add them up with Kaldi's matrix-sum")),
            }
        };
        load().map_err(|error| error.in_file(file.path()))
    }

    /// From a matrix whose first row is the sums and the count. A second has the sums of squares and a 0.
    fn from_object(object: &Object) -> Result<Self> {
        // In text, Kaldi also reads values on one line as a matrix.
        if !matches!(
            (object.header().kind, object.header().encoding),
            (Kind::Matrix, _) | (Kind::Vector, Encoding::Text)
        ) {
            return Err(object.header().wrong_kind("a matrix of CMVN statistics"));
        }
        Self::from_sums(&object.samples_f64()?)
    }

    fn from_sums(matrix: &DenseSamples) -> Result<Self> {
        let (rows, columns) = (matrix.len(), matrix.dim());
        if !(1..=2).contains(&rows) || columns < 2 {
            let message = format!(
                "found a matrix of {rows} × {columns}, expected CMVN statistics: 2 × (dim + 1), or its first row"
            );
            return Err(Error::new(ErrorKind::WrongKind, message));
        }
        let values = matrix.to_vec_f64();
        let (sums, count, squares) = (&values[..columns - 1], values[columns - 1], &values[columns..]);
        if values.iter().any(|value| !value.is_finite()) {
            return Err(Error::new(ErrorKind::NotFinite, "the statistics hold NaN or infinite values"));
        }
        if count < 1.0 {
            let message = format!("the statistics count {count} frames, expected at least 1");
            return Err(Error::new(ErrorKind::Empty, message));
        }
        let mean: Vec<f64> = sums.iter().map(|sum| sum / count).collect();
        // Rounding can leave a constant column just below 0.
        let variance =
            squares.iter().zip(&mean).map(|(square, mean)| (square / count - mean * mean).max(0.0));
        Ok(Self { count, variance: variance.collect(), mean })
    }
}

/// Each speaker's statistics, found by the key of an utterance.
#[derive(Debug)]
pub struct SpeakerCmvn {
    speaker_by_utterance: HashMap<Vec<u8>, usize>,
    speakers: Vec<Result<Cmvn>>,
    utt2spk: PathBuf,
    tables: Vec<PathBuf>,
}

impl SpeakerCmvn {
    /// Reads the statistics of the speakers that `utt2spk` names in its lines of `utterance speaker`.
    ///
    /// `stats` are archives or scripts. With `renamed_keys`, a script may give an object another key than its archive does.
    pub fn open(stats: &InputFiles, utt2spk: &Path, renamed_keys: bool) -> Result<Self> {
        let sources = specifier::find(stats)?;
        let table = scan::scan(&stats.io, &sources, &stats.rules(), renamed_keys)?;
        table.index.warnings().iter().for_each(|warning| log::warn!("{warning}"));
        let statistics = |speaker: &[u8]| match table.index.find(speaker) {
            Some(entry) => table
                .with(entry, |stored| Cmvn::from_sums(&table.object(stored)?.part(&stored.part, true)?))
                .map_err(|error| error.context(format_args!("speaker {}", quoted(speaker)))),
            None => {
                let message = format!("there are no statistics for the speaker {}", quoted(speaker));
                Err(Error::new(ErrorKind::MissingKey, message).in_file(&sources[0].found.path))
            }
        };

        let utt2spk = stats.base.join(utt2spk);
        let text = stats.io.read_text(&utt2spk)?;
        let (mut speaker_by_utterance, mut numbers, mut speakers) =
            (HashMap::new(), HashMap::new(), Vec::new());
        for line in Lines::new(&text) {
            let here = |error: Error| error.at_line(&utt2spk, line.number);
            line.check().map_err(here)?;
            let [utterance, speaker] = words(line.text).take(3).collect::<Vec<_>>()[..] else {
                let found = quoted(line.text);
                return Err(here(Error::malformed(format!("found {found}, expected `utterance speaker`"))));
            };
            let number = *numbers.entry(speaker).or_insert_with(|| {
                speakers.push(statistics(speaker));
                speakers.len() - 1
            });
            if *speaker_by_utterance.entry(utterance.to_owned()).or_insert(number) != number {
                let error = Error::new(ErrorKind::RepeatedKey, "an earlier line gives another speaker");
                return Err(here(error.for_key(utterance)));
            }
        }
        Ok(Self { speaker_by_utterance, speakers, utt2spk, tables: table.paths().map(Into::into).collect() })
    }

    /// Every file that was read.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.tables.iter().chain([&self.utt2spk]).map(PathBuf::as_path)
    }

    /// The number of an utterance's speaker among the [`speakers`](Self::speakers).
    pub fn speaker_of(&self, utterance: &[u8]) -> Result<usize> {
        self.speaker_by_utterance.get(utterance).copied().ok_or_else(|| {
            Error::new(ErrorKind::MissingKey, "the utterance has no speaker")
                .in_file(&self.utt2spk)
                .for_key(utterance)
        })
    }

    /// Each speaker's statistics, or why there are none.
    pub fn speakers(&self) -> &[Result<Cmvn>] {
        &self.speakers
    }
}
