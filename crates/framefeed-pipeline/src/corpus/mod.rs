//! The first stage: sources are joined by key, and what cannot be used is left out.

pub(crate) mod cached;
mod doubtful_lengths;
pub(crate) mod in_memory;
mod join;
mod lengths;
pub(crate) mod losses;
pub(crate) mod max_errors;
pub(crate) mod measure;
mod misfit;
mod recipe;
pub(crate) mod report;
pub(crate) mod source;
pub(crate) mod stream;
pub(crate) mod timing;

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use derive_setters::Setters;
use framefeed_core::bstr::{BStr, BString, ByteSlice};
use framefeed_core::{
    Alignment, Bytes, Error, ErrorKind, Indexed, KeyLookup, Location, Origin, Rate, Result, StreamInfo,
};
use framefeed_io::Index;
use framefeed_io::files::MappingWatch;
use framefeed_io::files::remote;
use framefeed_io::keys::basename;
use framefeed_randomizer::{Fingerprint, Lengths, Variety};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use self::cached::JoinCache;
use self::join::Table;
use self::losses::{Losses, commonest};
use self::max_errors::MaxErrors;
use self::stream::Stream;
use crate::{KeyMatch, LoadedChunk, Report, Source};

/// When the faults are looked for that only reading the data shows, such as a wrong checksum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verify {
    /// On first use. A fault is then an error, but audio that cannot be decoded is left out of its batch.
    #[default]
    Use,
    /// At open, by reading everything. A faulty sequence is then skipped.
    Open,
}

/// What to do about bad data.
#[derive(Clone, Debug, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct CorpusOptions {
    /// The sequences that may be skipped; one more is an error.
    #[setters(into)]
    pub max_errors: MaxErrors,
    /// When the data itself is checked.
    pub verify: Verify,
    /// Aligned streams that are at most this many frames apart are cut to the shortest.
    pub length_tolerance: u32,
    /// If false, a crop is taken from the middle, each corpus comes once in a sweep, and steps are
    /// [told](crate::SequenceContext::augments) to leave out what is random. Default: true.
    pub augment: bool,
    /// Whether its readers deliver each sequence once, in listed order and unaugmented, and may skip none.
    pub evaluate: bool,
    /// Whether a list of keys picks its sequences. An evaluation then need not have audio for every transcript.
    pub has_key_list: bool,
    /// Whether its readers crop, so that a sequence may be longer than a stream's steps pad to.
    pub is_cropped: bool,
    /// Where to keep the join between runs. Default: nowhere.
    pub join_cache: Option<JoinCache>,
}

impl Default for CorpusOptions {
    fn default() -> Self {
        Self {
            max_errors: MaxErrors::default(),
            verify: Verify::default(),
            length_tolerance: 0,
            augment: true,
            evaluate: false,
            has_key_list: false,
            is_cropped: false,
            join_cache: None,
        }
    }
}

/// Sources joined by key. The first sets the order and the chunks.
pub struct Corpus {
    pub(crate) sources: Vec<Source>,
    pub(crate) streams: Vec<Stream>,
    /// `None` for a single source without an index.
    pub(crate) table: Option<Table>,
    pub(crate) length_tolerance: u32,
    pub(crate) augments: bool,
    evaluates: bool,
    is_cropped: bool,
    /// The number of chunks up to the end of each part of the first source.
    part_ends: Vec<usize>,
    variety: OnceLock<Option<Arc<Variety>>>,
    report: Report,
    pub(crate) losses: Losses,
    fingerprint: OnceLock<Fingerprint>,
    shared_folders: OnceLock<usize>,
    mappings: MappingWatch,
}

impl Corpus {
    /// Joins the sources, and decides which sequences to skip. Each skip is logged as a warning.
    pub fn open(sources: Vec<Source>, options: &CorpusOptions) -> Result<Self> {
        let mut corpus = Self::survey_with(sources, options)?;
        if options.verify == Verify::Open {
            corpus.skip_unreadable()?;
        }
        if let Some(error) = corpus.table.as_mut().and_then(|table| table.wrong_unit.take()) {
            return Err(error);
        }
        let Report { skipped, filtered, .. } = &corpus.report;
        if corpus.num_chunks() == 0 || corpus.lengths().is_some_and(|lengths| lengths.all().is_empty()) {
            return Err(match skipped.len() {
                count @ 1.. => corpus.report.with_advice(
                    commonest(skipped.iter())
                        .note(format_args!("no sequence is left to read; skipped: {count}")),
                ),
                0 if *filtered > 0 => Error::new(
                    ErrorKind::Empty,
                    format!("the length filter or [select] leaves out all {filtered} sequences"),
                ),
                0 => Error::new(ErrorKind::Empty, "the corpus has no sequences"),
            });
        }
        corpus.count_skips(if options.evaluate { 0.into() } else { options.max_errors })?;
        corpus.check_shortfalls(options.evaluate && !options.has_key_list)?;
        corpus.report.log();
        Ok(corpus)
    }

    /// Joins the sources and logs nothing, for a tool that reports problems itself. The corpus may
    /// turn out to have no sequences.
    pub fn survey(sources: Vec<Source>) -> Result<Self> {
        Self::survey_with(sources, &CorpusOptions::default())
    }

    /// As [`survey`](Self::survey), with all of `options` but `max_errors` and `verify`.
    pub fn survey_with(sources: Vec<Source>, options: &CorpusOptions) -> Result<Self> {
        let (streams, length_tolerance) = (Stream::all(&sources)?, options.length_tolerance);
        let filters =
            streams.iter().any(|stream| stream.options.min_length.or(stream.options.max_length).is_some());
        let counts = streams.iter().filter(|stream| stream.options.count_total);
        let mut counted = counts.map(|stream| sources[stream.source].deserializer.index());
        if counted.any(|index| !index.is_some_and(Index::has_stream_lengths)) {
            return Err(Error::config("count_total needs an index with the lengths of each stream"));
        }
        let has_index = match &sources[..] {
            [only] if only.deserializer.index().is_none() && filters => {
                return Err(needs_index("a length filter"));
            }
            [only] if only.deserializer.index().is_none() && !only.filters.is_empty() => {
                return Err(needs_index("selecting sequences"));
            }
            [only] if only.deserializer.index().is_none() => false,
            _ => true,
        };
        let part_ends = recipe::part_ends(&sources, &streams, has_index)?;
        let mut corpus = Self {
            augments: options.augment && !options.evaluate,
            evaluates: options.evaluate,
            is_cropped: options.is_cropped,
            part_ends,
            variety: OnceLock::new(),
            sources,
            streams,
            table: None,
            length_tolerance,
            report: Report::default(),
            losses: Losses::default(),
            fingerprint: OnceLock::new(),
            shared_folders: OnceLock::new(),
            mappings: MappingWatch::default(),
        };
        if has_index {
            corpus.join(options.join_cache.as_ref())?;
        }
        corpus.count_skips(usize::MAX.into())?;
        Ok(corpus)
    }

    fn skip_unreadable(&mut self) -> Result<()> {
        let lengths = self.lengths().ok_or_else(|| needs_index("verify = \"open\""))?;
        let faults_in = |chunk: usize| -> Vec<(usize, Error)> {
            let loaded = self.load_chunk(chunk);
            let fault = |sequence| {
                loaded.as_ref().map_or_else(|error| Some(error.clone()), |chunk| chunk.verify(sequence).err())
            };
            let faults =
                (0..lengths.chunk(chunk).len()).filter_map(|sequence| Some((sequence, fault(sequence)?)));
            faults.map(|(sequence, fault)| (sequence, fault.for_key(&self.key(chunk, sequence)))).collect()
        };
        let faults: Vec<_> = (0..self.num_chunks()).into_par_iter().map(faults_in).collect();
        if let Some(table) = &mut self.table {
            table.retain(|chunk, sequence| {
                faults[chunk].binary_search_by_key(&sequence, |fault| fault.0).is_err()
            });
        }
        for (chunk, faults) in faults.into_iter().enumerate() {
            self.report.skip(chunk, faults.into_iter().map(|(_, fault)| fault));
        }
        (self.fingerprint, self.shared_folders, self.variety) = Default::default();
        self.report.check_outages()
    }

    /// The streams, as minibatches have them.
    pub fn streams(&self) -> impl ExactSizeIterator<Item = &StreamInfo> {
        self.streams.iter().map(|stream| &*stream.output)
    }

    /// The streams as their deserializers give them, and [`LoadedChunk::read_untouched`] does.
    pub fn untouched_streams(&self) -> impl ExactSizeIterator<Item = &StreamInfo> {
        self.streams.iter().map(|stream| &stream.read)
    }

    /// The streams after their steps and before any transform, as [`LoadedChunk::read`] gives them.
    pub fn stored_streams(&self) -> impl ExactSizeIterator<Item = &StreamInfo> {
        self.streams.iter().map(|stream| &stream.stored)
    }

    /// What was skipped, and why.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Whether it was opened to [`evaluate`](field@CorpusOptions::evaluate).
    pub fn evaluates(&self) -> bool {
        self.evaluates
    }

    /// Whether a sequence may turn out longer or shorter than it was planned.
    pub(crate) fn has_declared_lengths(&self) -> bool {
        self.streams.iter().any(|stream| stream.read.indexed == Indexed::AsDeclared)
    }

    /// The speeds among which the plan chooses. There are none unless a stream has some.
    pub(crate) fn speeds(&self) -> &[f64] {
        speeds_of(&self.streams)
    }

    /// Whether any stream is decoded or computed.
    pub(crate) fn computes(&self) -> bool {
        self.streams.iter().any(|stream| stream.is_computed)
    }

    /// The rate of the samples that count towards a batch's size, if it is known.
    pub fn rate(&self) -> Option<Rate> {
        let defining = self.streams.iter().find(|stream| stream.output.defines_mb_size);
        defining.or_else(|| Some(&self.streams[self.clock()?]))?.stored.rate()
    }

    pub(crate) fn clock(&self) -> Option<usize> {
        timing::clock(&self.streams)
    }

    /// The lengths of the usable sequences. `None` if the deserializer has no index.
    pub fn lengths(&self) -> Option<&Arc<Lengths>> {
        self.table.as_ref().map(|table| &table.lengths)
    }

    /// The number of chunks.
    pub fn num_chunks(&self) -> usize {
        self.sources[0].deserializer.num_chunks()
    }

    /// Loads a chunk, to read its sequences outside any minibatch.
    pub fn load_chunk(&self, chunk: usize) -> Result<LoadedChunk<'_>> {
        LoadedChunk::new(self, chunk)
    }

    pub(crate) fn index(&self, source: usize) -> &Index {
        self.sources[source].deserializer.index().expect("joined sources have an index")
    }

    /// The key of a sequence of a chunk. Without an index, it is `chunk:sequence`.
    pub fn key(&self, chunk: usize, sequence: usize) -> Cow<'_, BStr> {
        let Some(table) = &self.table else {
            return Cow::Owned(BString::from(format!("{chunk}:{sequence}")));
        };
        Cow::Borrowed(self.key_of(table.row(chunk, sequence)).as_bstr())
    }

    fn key_of(&self, row: &[u32]) -> &[u8] {
        let key = self.index(0).key(row[0] as usize);
        if self.sources[0].key == KeyMatch::Basename { basename(key) } else { key }
    }

    /// The length of the folders that all keys start with.
    fn shared_folders(&self) -> usize {
        *self.shared_folders.get_or_init(|| {
            let keys = self.table.iter().flat_map(Table::rows).map(|row| self.key_of(row));
            let common = keys
                .reduce(|common, key| &common[..common.iter().zip(key).take_while(|(a, b)| a == b).count()]);
            common.and_then(|common| common.rfind_byte(b'/')).map_or(0, |slash| slash + 1)
        })
    }

    /// The part of one of this corpus's keys that stays the same when the corpus is moved.
    pub(crate) fn portable_key<'a>(&self, key: &'a [u8]) -> &'a [u8] {
        let is_absolute = matches!(key, [b'/', ..] | [b'A'..=b'Z' | b'a'..=b'z', b':', b'/', ..])
            || remote::url(&key.to_path_lossy()).is_some();
        if is_absolute { &key[self.shared_folders()..] } else { key }
    }

    /// The number of the first stream that stores one sample a frame, if any does. A transcript does not,
    /// though it may be longer or set the batch size.
    pub fn stream_of_frames(&self) -> Option<usize> {
        self.streams
            .iter()
            .position(|stream| stream.stored.alignment == Alignment::Frames && !stream.options.broadcast)
    }

    /// Every file that the deserializers read.
    pub fn input_files(&self) -> impl Iterator<Item = PathBuf> {
        self.sources.iter().flat_map(|source| source.deserializer.input_files())
    }

    /// Passes on what has been read, unless a mapped file has been written to. Any other error may come of that too.
    pub(crate) fn unless_changed<T>(&self, read: Result<T>) -> Result<T> {
        self.mappings
            .check(|file| self.sources.iter().any(|source| source.deserializer.reads(file)))
            .and(read)
    }

    /// Where one stream of a sequence of a chunk is stored.
    pub fn locate(&self, chunk: usize, sequence: usize, stream: usize) -> Option<Location> {
        let source = self.streams[stream].source;
        self.sources[source].deserializer.locate(self.table.as_ref()?.row(chunk, sequence)[source] as usize)
    }

    /// The [`original`](framefeed_io::Deserializer::original) of one stream of a sequence of a chunk.
    pub fn original(&self, chunk: usize, sequence: usize, stream: usize) -> Option<Result<Bytes>> {
        let source = self.streams[stream].source;
        let own = self.streams[..stream].iter().filter(|earlier| earlier.source == source).count();
        self.sources[source]
            .deserializer
            .original(self.table.as_ref()?.row(chunk, sequence)[source] as usize, own)
    }

    /// Whether any source is read in large [pieces](framefeed_io::Deserializer::has_pieces).
    pub(crate) fn has_pieces(&self) -> bool {
        self.sources.iter().any(|source| source.deserializer.has_pieces())
    }

    /// What tells this corpus from another: its keys, their order and their lengths. It leaves out
    /// the folders that all keys share, so moving a corpus does not change it.
    ///
    /// Without an index, all it can go by is the number of chunks.
    pub fn fingerprint(&self) -> &Fingerprint {
        self.fingerprint.get_or_init(|| {
            let chunks = self.num_chunks() as u64;
            let Some(table) = &self.table else { return Fingerprint::new(chunks, 0, 0, 0) };
            let (keys, folders) = (table.rows().map(|row| self.key_of(row)), self.shared_folders());
            let (lengths, mut hash) = (&table.lengths, Xxh3::new());
            for (key, len) in keys.zip(lengths.all()) {
                hash.update(&((key.len() - folders) as u32).to_le_bytes());
                hash.update(&key[folders..]);
                hash.update(&len.to_le_bytes());
            }
            (0..lengths.num_chunks())
                .for_each(|chunk| hash.update(&(lengths.chunk(chunk).len() as u64).to_le_bytes()));
            Fingerprint::new(chunks, lengths.all().len() as u64, lengths.num_samples(), hash.digest())
        })
    }
}

impl KeyLookup for Corpus {
    fn key(&self, origin: Origin) -> Cow<'_, BStr> {
        self.key(origin.chunk as usize, origin.sequence as usize)
    }

    fn corpus(&self, origin: Origin) -> Option<&str> {
        Some(&self.sources[0].parts.get(self.part_of(origin.chunk))?.name)
    }
}

impl std::fmt::Debug for Corpus {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Corpus").field("streams", &self.streams().collect::<Vec<_>>()).finish_non_exhaustive()
    }
}

fn speeds_of(streams: &[Stream]) -> &[f64] {
    timing::speed_leader(streams).map_or(&[], |leader| &streams[leader].options.speeds)
}

fn needs_index(purpose: &str) -> Error {
    Error::config(format!("{purpose} needs the sequences' lengths, but the deserializer has no index"))
}
