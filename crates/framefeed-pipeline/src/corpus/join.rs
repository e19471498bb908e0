//! Finds each sequence of the first source in the others.

use std::sync::Arc;

use framefeed_core::{Alignment, Error, ErrorKind, Indexed, Place, Result, quoted};
use framefeed_corpus::{Composition, Partner};
use framefeed_io::keys::basename;
use framefeed_io::{FilterCounts, Index, MappedVec};
use framefeed_randomizer::Lengths;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::doubtful_lengths::DoubtfulLengths;
use super::measure::Measure;
use super::misfit::Misfit;
use super::placeholders::with_placeholders;
use super::report::NearMisses;
use super::shared_time::{check_durations, speeds_of};
use super::stream::CorpusStream;
use crate::{KeyMatch, MaxErrors, Report, Source};

/// The chunks whose results are held at once.
pub(super) const CHUNKS_IN_A_ROUND: usize = 2048;

/// The usable sequences, in the first source's order and chunks.
#[derive(Serialize, Deserialize)]
pub(crate) struct JoinedSequences {
    pub(crate) lengths: Arc<Lengths>,
    /// For each sequence, its number in each source's index.
    rows: MappedVec<u32>,
    sources: usize,
    /// Why the sequences cannot be cut into frames or pieces, as when their streams differ in length.
    pub(crate) ragged: Option<Error>,
    /// Why the corpus cannot be read, if most of its labels' times must be in another unit.
    pub(crate) wrong_unit: Option<Error>,
}

impl JoinedSequences {
    pub(crate) fn row(&self, chunk: usize, sequence: usize) -> &[u32] {
        &self.rows[(self.lengths.chunk_start(chunk) + sequence) * self.sources..][..self.sources]
    }

    /// The number in the first source's index of the usable sequence with this number.
    pub(super) fn first_of(&self, number: usize) -> usize {
        self.rows[number * self.sources] as usize
    }

    /// The reverse of [`first_of`](Self::first_of). `None` if that sequence is not usable.
    pub(super) fn number_with_first(&self, first: usize) -> Option<usize> {
        let number = self.count_before(first);
        (number < self.lengths.all().len() && self.first_of(number) == first).then_some(number)
    }

    /// How many usable sequences come before a number in the first source's index.
    pub(super) fn count_before(&self, first: usize) -> usize {
        let (mut low, mut high) = (0, self.lengths.all().len());
        while low < high {
            let middle = low.midpoint(high);
            if self.first_of(middle) < first { low = middle + 1 } else { high = middle }
        }
        low
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = &[u32]> + Clone {
        self.rows.chunks_exact(self.sources)
    }

    /// Keeps the sequences for which `keep`, given a chunk and a position in it, is true.
    pub(crate) fn retain(&mut self, keep: impl Fn(usize, usize) -> bool) {
        let (mut lengths, mut rows) = (Lengths::default(), MappedVec::default());
        for chunk in 0..self.lengths.num_chunks() {
            let kept =
                self.lengths.chunk(chunk).iter().enumerate().filter(|&(sequence, _)| keep(chunk, sequence));
            lengths.push_chunk(kept.map(|(sequence, &len)| {
                rows.extend_from_slice(self.row(chunk, sequence));
                len
            }));
        }
        (self.lengths, self.rows) = (Arc::new(lengths), rows);
    }
}

/// A source as the join sees it.
struct Side<'a> {
    source: &'a Source,
    index: &'a Index,
    partner: Partner,
}

impl Side<'_> {
    /// Which of the source's filters leaves a sequence out, if one does. `streams` start with its own.
    fn leaves_out(&self, sequence: usize, streams: &[CorpusStream]) -> Option<String> {
        self.source.filters.iter().find_map(|filter| {
            let mut lengths = streams.iter().zip(self.index.lengths(sequence)).filter(|&(_, &len)| len > 0);
            let seconds = lengths.find_map(|(stream, &len)| Some(stream.read.rate()?.seconds(len.into())));
            filter(self.index.key(sequence), seconds)
        })
    }
}

/// What comes of a sequence that has no fault.
enum Verdict {
    Kept(Measure),
    /// It holds the key of the filter.
    LeftOut(String),
}

/// The outcome for one chunk.
#[derive(Default)]
struct Joined {
    rows: Vec<u32>,
    lengths: Vec<u32>,
    skipped: Vec<Error>,
    filtered: FilterCounts,
    ragged: Option<Error>,
    doubtful: DoubtfulLengths,
    near_misses: NearMisses,
}

struct Joiner<'a> {
    sides: Vec<Side<'a>>,
    streams: &'a [CorpusStream],
    /// All that any stream can have.
    speeds: Vec<f64>,
    /// Whether the sequences are windows, which have been cut to fit at the speeds that they will have.
    has_windows: bool,
    rules: Rules,
}

/// What a join depends on of a corpus's options.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Rules {
    pub(crate) tolerance: u32,
    pub(super) is_cropped: bool,
    pub(super) evaluates: bool,
}

pub(super) fn join(
    sources: &[Source],
    streams: &[CorpusStream],
    rules: Rules,
    report: &mut Report,
) -> Result<JoinedSequences> {
    let joiner = Joiner::new(sources, streams, rules)?;
    report.warnings.extend(joiner.sides.iter().flat_map(|side| side.index.warnings()).cloned());
    joiner.sides[1..].iter().try_for_each(|side| side.partner.check_shares_keys(&joiner.sides[0].partner))?;

    let chunks = joiner.sides[0].index.num_chunks();
    let round = |first: usize| -> Vec<_> {
        (first..chunks.min(first + CHUNKS_IN_A_ROUND))
            .into_par_iter()
            .map(|chunk| joiner.join_chunk(chunk))
            .collect()
    };
    let (mut lengths, mut rows) = (Lengths::default(), MappedVec::default());
    let inexact = streams.iter().find(|stream| stream.read.indexed != Indexed::Exactly);
    let mut ragged = inexact.map(CorpusStream::needs_whole_sequences);
    let mut doubtful = DoubtfulLengths::default();
    report.count_filtered(joiner.sides[0].index.filtered());
    for (chunk, joined) in (0..chunks).step_by(CHUNKS_IN_A_ROUND).flat_map(round).enumerate() {
        lengths.push_chunk(joined.lengths);
        rows.extend_from_slice(&joined.rows);
        ragged = ragged.or(joined.ragged);
        report.skip(chunk, joined.skipped);
        report.count_filtered(&joined.filtered);
        report.near_misses.merge(joined.near_misses);
        doubtful.merge(joined.doubtful);
    }
    report.warnings.extend(doubtful.warnings());
    report.warnings.extend((1..sources.len()).filter_map(|source| joiner.surplus(source)));
    (1..sources.len()).find_map(|source| joiner.shared_file(source, &rows)).map_or(Ok(()), Err)?;
    Ok(JoinedSequences {
        lengths: Arc::new(lengths),
        rows,
        sources: sources.len(),
        ragged,
        wrong_unit: doubtful.error(),
    })
}

impl<'a> Joiner<'a> {
    fn new(sources: &'a [Source], streams: &'a [CorpusStream], rules: Rules) -> Result<Self> {
        let mut sides = Vec::new();
        for (number, source) in sources.iter().enumerate() {
            let others = if number == 0 { sources } else { &sources[..1] };
            let mut partner = Partner::new(source.deserializer.clone())?;
            if others.iter().chain([source]).any(|source| source.key == KeyMatch::Basename) {
                partner = partner.by_basename()?;
            }
            sides.push(Side {
                source,
                index: source.deserializer.index().expect("a partner has one"),
                partner,
            });
        }
        let mut speeds: Vec<f64> =
            streams.iter().flat_map(|stream| &stream.options.speeds).copied().collect();
        speeds.sort_by(f64::total_cmp);
        speeds.dedup();
        let composition = sources[0].composer.as_ref().and_then(|corpora| corpora.composition());
        let has_windows = matches!(composition, Some(Composition::Windows(_)));
        Ok(Self { sides, streams, speeds, has_windows, rules })
    }

    fn join_chunk(&self, chunk: usize) -> Joined {
        let first = &self.sides[0];
        let (mut joined, mut row, mut lengths) = (Joined::default(), Vec::new(), Vec::new());
        for sequence in first.index.chunk(chunk).filter(|&sequence| !first.partner.is_hidden(sequence)) {
            let key = first.index.key(sequence);
            match self.join_sequence(sequence, &mut row, &mut lengths, &mut joined.near_misses) {
                Ok(Verdict::Kept(measure)) => {
                    self.note_filled(&row, &lengths, measure.frames, &mut joined.doubtful);
                    joined.rows.extend(&row);
                    joined.lengths.push(measure.len);
                    if joined.ragged.is_none() {
                        joined.ragged =
                            measure.raggedness(self.streams, &lengths).map(|error| error.for_key(key));
                    }
                }
                Ok(Verdict::LeftOut(filter)) => joined.filtered.add(&filter, 1),
                // What is left at the end of a region may be too short for one frame.
                Err(error)
                    if self.has_windows
                        && error.kind() == ErrorKind::Empty
                        && first.index.fault(sequence).is_none() =>
                {
                    joined.filtered.add("windows", 1)
                }
                Err(error) => joined.skipped.push(error.with_key(key)),
            }
        }
        joined
    }

    fn join_sequence(
        &self,
        sequence: usize,
        row: &mut Vec<u32>,
        lengths: &mut Vec<u32>,
        near_misses: &mut NearMisses,
    ) -> Result<Verdict> {
        let key = self.sides[0].index.key(sequence);
        row.clear();
        lengths.clear();
        for (number, side) in self.sides.iter().enumerate() {
            let found = if number == 0 { sequence } else { side.partner.find(key)? };
            if let Some(filter) = side.leaves_out(found, &self.streams[lengths.len()..]) {
                return Ok(Verdict::LeftOut(filter));
            }
            side.index.check_usable(found)?;
            row.push(found as u32);
            for (stream, &len) in self.streams[lengths.len()..].iter().zip(side.index.lengths(found)) {
                lengths.push(
                    stream
                        .length_after_steps(len, 1.0)
                        .map_err(|error| error.at(side.partner.locate(found)))?,
                );
            }
            if let Some(filter) = self.length_filter(lengths) {
                return Ok(Verdict::LeftOut(filter));
            }
        }
        let locate = |stream: usize| {
            let source = self.streams[stream].source;
            self.sides[source].partner.locate(row[source] as usize)
        };
        for &speed in &self.speeds {
            let filter = self.filter_at(row, speed);
            if let Some(filter) =
                filter.map_err(|error| error.note(format_args!("at a speed of {speed}")).at(locate(0)))?
            {
                return Ok(Verdict::LeftOut(filter));
            }
        }
        if !self.has_windows {
            self.check_fit(lengths).map_err(|error| error.at(locate(0)))?;
        }
        let exact_length = |stream: usize| {
            let CorpusStream { source, read, .. } = &self.streams[stream];
            let is_exact = read.indexed == Indexed::Exactly && self.sides[*source].index.has_stream_lengths();
            self.read_lengths(row).nth(stream).filter(|_| is_exact)
        };
        check_durations(self.streams, exact_length, self.rules.tolerance)
            .map_err(|(stream, error)| error.at(locate(stream)))?;
        let key = if self.sides[0].source.key == KeyMatch::Basename { basename(key) } else { key };
        for stream in self.streams {
            stream
                .options
                .normalize
                .iter()
                .try_for_each(|normalize| normalize.check_key(key, stream.stored.dim()))?;
        }
        let measure = Measure::new(self.streams, lengths, self.rules.tolerance);
        measure.map(Verdict::Kept).map_err(|Misfit { stream, is_far_off, tolerance, error }| {
            tolerance
                .into_iter()
                .for_each(|tolerance| near_misses.merge(NearMisses { sequences: 1, tolerance }));
            let source = self.streams[stream].source;
            let (side, number) = (&self.sides[source], row[source] as usize);
            let doubt = side.source.deserializer.length_doubt(number).filter(|_| is_far_off);
            doubt.into_iter().fold(error, Error::note).at(side.partner.locate(number))
        })
    }

    fn read_lengths(&self, row: &[u32]) -> impl Iterator<Item = u32> {
        self.sides.iter().zip(row).flat_map(|(side, &number)| side.index.lengths(number as usize)).copied()
    }

    fn check_fit(&self, lengths: &[u32]) -> Result<()> {
        let mut whole =
            self.streams.iter().zip(lengths).filter(|(own, _)| !own.is_cropped(self.rules.is_cropped));
        whole.try_for_each(|(stream, &len)| stream.check_fits(len))
    }

    fn length_filter(&self, lengths: &[u32]) -> Option<String> {
        lengths.iter().enumerate().find_map(|(stream, &len)| {
            self.streams[stream].leaves_out(with_placeholders(self.streams, lengths, stream, len)?)
        })
    }

    /// The filter that leaves a sequence out at another speed. It is an error if it cannot be used there.
    fn filter_at(&self, row: &[u32], speed: f64) -> Result<Option<String>> {
        let at_speed = self.streams.iter().zip(self.read_lengths(row)).map(|(stream, len)| {
            let speeds = if stream.follows_speed { speeds_of(self.streams) } else { &stream.options.speeds };
            stream.length_after_steps(len, if speeds.contains(&speed) { speed } else { 1.0 })
        });
        let mut lengths = at_speed.collect::<Result<SmallVec<[u32; 4]>>>()?;
        if let Some(filter) = self.length_filter(&lengths) {
            return Ok(Some(filter));
        }
        self.check_fit(&lengths)?;
        Measure::new(self.streams, &mut lengths, self.rules.tolerance)
            .map(|_| None)
            .map_err(|misfit| misfit.error)
    }

    /// One file of labels often serves several sets, but a job that failed leaves the same trace.
    fn surplus(&self, source: usize) -> Option<Error> {
        let (first, side) = (&self.sides[0], &self.sides[source]);
        let listed = first.index.len() + first.index.filtered().total();
        side.index.len().checked_sub(listed + 1)?;
        let all = (0..side.index.len()).filter(|&sequence| !side.partner.is_hidden(sequence)).count();
        let usual = if self.rules.evaluates { 0 } else { MaxErrors::Few.of(all) };
        let unread = all.checked_sub(listed).filter(|&unread| unread > usual)?;
        let message = format!(
            "`{}` has {unread} more entries than `{}`, which are not read",
            side.partner.name(),
            first.partner.name()
        );
        let warning = Error::new(ErrorKind::MissingKey, message).at(side.partner.file());
        let is_reference = |stream: &CorpusStream| stream.source == source && stream.options.is_transcript;
        let is_lost = self.rules.evaluates && self.streams.iter().any(is_reference);
        Some(if is_lost { warning.with_shortfall(unread, all) } else { warning })
    }

    /// A file's name need only be the end of a key, so one speaker's `SA1` can be found for another's.
    fn shared_file(&self, source: usize, rows: &[u32]) -> Option<Error> {
        let (first, side) = (&self.sides[0], &self.sides[source]);
        let own = |stream: &&CorpusStream| stream.source == source && stream.is_aligned();
        self.streams.iter().find(own).filter(|stream| !stream.options.shared_files)?;
        let (rows, mut is_used) =
            (rows.chunks_exact(self.sides.len()), MappedVec::<u8>::zeroed(side.index.len()));
        let mut again = rows
            .clone()
            .filter(|row| std::mem::replace(&mut is_used.as_mut_slice()[row[source] as usize], 1) == 1);
        let later = again.next()?;
        let file = side.partner.locate(later[source] as usize).filter(|file| file.place == Place::File)?;
        let [earlier, later] = [rows.clone().find(|row| row[source] == later[source])?, later]
            .map(|row| first.index.key(row[0] as usize));
        let message = format!("`{}` takes this file for {} as well", side.partner.name(), quoted(earlier));
        let error =
            Error::new(ErrorKind::RepeatedKey, message).note(
            "the files of some folders may be missing; if several recordings are meant to share one, set shared_files",
        );
        (earlier != later).then(|| error.at(file).for_key(later))
    }

    /// Notes labels whose length rests on a guess, and that leave most of their sequence to be filled.
    fn note_filled(&self, row: &[u32], lengths: &[u32], frames: u32, doubtful: &mut DoubtfulLengths) {
        for (stream, &len) in self.streams.iter().zip(lengths) {
            let (side, number) = (&self.sides[stream.source], row[stream.source] as usize);
            if !matches!(stream.stored.alignment, Alignment::Filled(_)) {
                continue;
            }
            doubtful.seen += 1;
            let Some(doubt) = side.source.deserializer.length_doubt(number) else { continue };
            doubtful.add(len, frames, || {
                let name = stream.name();
                let message = format!(
                    "the labels of `{name}` end after {len} of {frames} frames, and `fill` gives the rest"
                );
                let error =
                    Error::new(ErrorKind::Ambiguous, message).note(doubt).at(side.partner.locate(number));
                error.for_key(self.sides[0].index.key(row[0] as usize))
            });
        }
    }
}
