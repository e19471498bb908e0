//! The first stage: sources are joined by key, and what cannot be used is left out.

pub(crate) mod activity_frames;
mod all_streams;
pub(crate) mod cached;
mod crop_check;
mod doubtful_lengths;
pub(crate) mod exact_crop;
mod find;
mod fingerprints;
pub(crate) mod in_memory;
pub(crate) mod job_part;
mod join;
mod lengths;
pub(crate) mod losses;
pub(crate) mod max_errors;
pub(crate) mod measure;
mod misfit;
mod narrowing;
pub(crate) mod open;
mod others;
pub(crate) mod own_crops;
pub(crate) mod part_skips;
pub(crate) mod pass;
mod placeholders;
mod recipe;
pub(crate) mod rendition;
pub(crate) mod report;
pub(crate) mod shared_time;
mod skips;
pub(crate) mod source;
mod speakers;
pub(crate) mod stream;
mod stream_bounds;
pub(crate) mod takes;
pub(crate) mod window_keys;

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use framefeed_core::bstr::{BStr, BString, ByteSlice};
use framefeed_core::{Alignment, Bytes, Indexed, KeyLookup, Location, Origin, Rate, Result, StreamInfo};
use framefeed_io::Index;
use framefeed_io::files::MappingWatch;
use framefeed_io::keys::{KeyMap, basename};
use framefeed_randomizer::{Fingerprint, Lengths, Variety};

use self::join::{JoinedSequences, Rules};
use self::losses::Losses;
use self::others::Others;
use self::report::Report;
use self::source::{KeyMatch, Source};
use self::stream::CorpusStream;
use crate::compose::talkers::Talkers;

/// Sources joined by key. The first sets the order and the chunks.
pub struct Corpus {
    pub(crate) sources: Vec<Source>,
    pub(crate) streams: Vec<CorpusStream>,
    /// The usable sequences. A single source without an index has no such table.
    pub(crate) table: Option<JoinedSequences>,
    pub(crate) rules: Rules,
    pub(crate) augments: bool,
    /// The number of chunks up to the end of each part of the first source.
    part_ends: Vec<usize>,
    narrowing: Option<narrowing::Narrowing>,
    variety: OnceLock<Option<Arc<Variety>>>,
    talkers: OnceLock<(Vec<Talkers>, bool)>,
    others: OnceLock<Others>,
    report: Report,
    pub(crate) losses: Losses,
    fingerprint: OnceLock<Fingerprint>,
    part_fingerprints: OnceLock<Vec<Fingerprint>>,
    shared_folders: OnceLock<usize>,
    /// The usable sequences by their keys, if those are only the last components of the index's.
    by_basename: OnceLock<KeyMap>,
    mappings: MappingWatch,
}

impl Corpus {
    /// The streams, as minibatches have them.
    pub fn streams(&self) -> impl ExactSizeIterator<Item = &StreamInfo> {
        self.streams.iter().map(|stream| &*stream.output)
    }

    /// The streams as their deserializers give them, and [`read_untouched`](crate::LoadedChunk::read_untouched) does.
    pub fn untouched_streams(&self) -> impl ExactSizeIterator<Item = &StreamInfo> {
        self.streams.iter().map(|stream| &stream.read)
    }

    /// The streams after their steps and before any transform, as [`read`](crate::LoadedChunk::read) gives them.
    pub fn stored_streams(&self) -> impl ExactSizeIterator<Item = &StreamInfo> {
        self.streams.iter().map(|stream| &stream.stored)
    }

    /// What was skipped, and why.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Whether it was opened to [`evaluate`](field@crate::CorpusOptions::evaluate).
    pub fn evaluates(&self) -> bool {
        self.rules.evaluates
    }

    /// Whether a sequence may turn out longer or shorter than it was planned.
    pub(crate) fn has_declared_lengths(&self) -> bool {
        self.streams.iter().any(|stream| stream.read.indexed == Indexed::AsDeclared)
    }

    /// The speeds among which the plan chooses. There are none unless a stream has some.
    pub(crate) fn speeds(&self) -> &[f64] {
        shared_time::speeds_of(&self.streams)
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
        shared_time::clock(&self.streams)
    }

    /// The lengths of the usable sequences. `None` if the deserializer has no index.
    pub fn lengths(&self) -> Option<&Arc<Lengths>> {
        self.table.as_ref().map(|table| &table.lengths)
    }

    /// The number of chunks.
    pub fn num_chunks(&self) -> usize {
        self.sources[0].deserializer.num_chunks()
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
    pub fn unless_changed<T>(&self, read: Result<T>) -> Result<T> {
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
