use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::files::Provenance;
use crate::keys::{KeyMap, Keys};
use crate::{Chunker, FilterCounts, MappedVec, files};
use framefeed_core::{Error, ErrorKind, Result};

/// The keys and lengths of a deserializer's sequences, in order and divided into chunks.
///
/// A sequence that cannot be used stays in the index with its error, which is reported only if a
/// corpus needs that sequence.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Index {
    keys: Keys,
    streams: usize,
    lengths: MappedVec<u32>,
    has_stream_lengths: bool,
    chunk_ends: MappedVec<usize>,
    faults: BTreeMap<usize, Error>,
    warnings: Vec<Error>,
    filtered: FilterCounts,
    #[serde(with = "if_built")]
    by_key: OnceLock<KeyMap>,
    #[serde(skip, default = "files::cache::session::provenance")]
    provenance: Option<Provenance>,
}

/// The cache keeps the table of keys too, so that no rank has to build it.
mod if_built {
    use serde::{Deserializer, Serializer};

    use super::{Deserialize, KeyMap, OnceLock, Serialize};

    pub(super) fn serialize<S: Serializer>(map: &OnceLock<KeyMap>, serializer: S) -> Result<S::Ok, S::Error> {
        map.get().serialize(serializer)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<OnceLock<KeyMap>, D::Error> {
        Ok(Option::<KeyMap>::deserialize(deserializer)?.map(OnceLock::from).unwrap_or_default())
    }
}

impl Index {
    /// An empty index for a deserializer with this many streams.
    pub fn new(streams: usize) -> Self {
        Self {
            keys: Keys::default(),
            streams,
            lengths: MappedVec::default(),
            has_stream_lengths: true,
            chunk_ends: MappedVec::default(),
            faults: BTreeMap::new(),
            warnings: Vec::new(),
            filtered: FilterCounts::default(),
            by_key: OnceLock::new(),
            provenance: None,
        }
    }

    /// An index for a deserializer that knows each sequence's length, but not each stream's.
    ///
    /// Push that length for every stream, and 1 for one that is broadcast. It must prove to be that
    /// of the stream that defines the minibatch size, or else of the longest.
    pub fn of_sequence_lengths(streams: usize) -> Self {
        Self { has_stream_lengths: false, ..Self::new(streams) }
    }

    /// False for an index [`of_sequence_lengths`](Self::of_sequence_lengths).
    pub fn has_stream_lengths(&self) -> bool {
        self.has_stream_lengths
    }

    /// Appends a sequence. Panics unless `lengths` has one entry for each stream.
    pub fn push(&mut self, key: &[u8], lengths: &[u32]) {
        assert_eq!(lengths.len(), self.streams, "one length for each stream");
        files::count_indexed(1);
        self.keys.push(key);
        self.lengths.extend_from_slice(lengths);
        if let Some(by_key) = self.by_key.get_mut() {
            by_key.insert(&self.keys, self.keys.len() - 1);
        }
    }

    /// Appends a sequence that cannot be used, with the reason.
    pub fn push_fault(&mut self, key: &[u8], fault: Error) {
        self.push(key, &vec![0; self.streams]);
        self.set_fault(self.len() - 1, fault);
    }

    /// Sets the lengths of a sequence that was pushed before they were known.
    pub fn set_lengths(&mut self, sequence: usize, lengths: &[u32]) {
        self.lengths.as_mut_slice()[sequence * self.streams..][..self.streams].copy_from_slice(lengths);
    }

    /// Marks a sequence as one that cannot be used, unless it already is.
    pub fn set_fault(&mut self, sequence: usize, fault: Error) {
        self.lengths.as_mut_slice()[sequence * self.streams..][..self.streams].fill(0);
        self.faults.entry(sequence).or_insert(fault.for_key(self.keys.get(sequence)));
    }

    /// Counts sequences that are listed but were not wanted, and so are not in the index.
    pub fn count_filtered(&mut self, counts: &FilterCounts) {
        self.filtered.merge(counts);
    }

    /// The sequences that were [counted as filtered](Self::count_filtered).
    pub fn filtered(&self) -> &FilterCounts {
        &self.filtered
    }

    /// Records something that the user should hear of, though it costs no sequence.
    pub fn warn(&mut self, warning: Error) {
        self.warnings.push(warning);
    }

    /// The warning for a later entry of `key`. As an entry's fault, it passes that entry over
    /// without counting it as skipped.
    pub fn repeated_key(key: &[u8]) -> Error {
        Error::new(ErrorKind::RepeatedKey, "the key is repeated; its first entry counts").for_key(key)
    }

    /// The warning for a file of the corpus that holds no sequence, as a job that failed leaves it.
    /// A corpus counts it like a skipped sequence.
    pub fn empty_part(path: &Path) -> Error {
        Error::new(ErrorKind::Empty, "the file has no entries, so a part of the corpus may be missing")
            .in_file(path)
    }

    /// The warning for a text that [stops in a number](crate::files::stops_in_a_number).
    pub fn open_last_line() -> Error {
        Error::new(
            ErrorKind::Ambiguous,
            "the file's last line has no line end, so it may have been cut short",
        )
        .note("if it is whole, add one")
    }

    /// Closes a chunk after the sequences pushed so far.
    pub fn end_chunk(&mut self) {
        self.chunk_ends.push(self.len());
    }

    /// Divides all the sequences into chunks of about [`CHUNK_SAMPLES`](crate::CHUNK_SAMPLES).
    pub fn cut_chunks(&mut self) {
        self.chunk_ends =
            Chunker::default().ends((0..self.len()).map(|sequence| self.lengths(sequence))).into();
    }

    /// Gives back the room that was kept for more sequences, and the table that [`find`](Self::find) has
    /// built. It builds another if it is called again.
    pub fn shrink_to_fit(&mut self) {
        self.keys.shrink_to_fit();
        self.lengths.shrink_to_fit();
        self.by_key.take();
    }

    /// The number of sequences, usable or not.
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// Whether there are no sequences.
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// The entry of the index cache that it was read from, if any.
    pub fn provenance(&self) -> Option<Provenance> {
        self.provenance
    }

    /// The number of streams.
    pub fn num_streams(&self) -> usize {
        self.streams
    }

    /// All the keys.
    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    /// The key of a sequence.
    pub fn key(&self, sequence: usize) -> &[u8] {
        self.keys.get(sequence)
    }

    /// The first sequence with this key.
    pub fn find(&self, key: &[u8]) -> Option<usize> {
        let by_key = self.by_key.get_or_init(|| {
            let mut by_key = KeyMap::default();
            for sequence in 0..self.len() {
                by_key.insert(&self.keys, sequence);
            }
            by_key
        });
        by_key.get(&self.keys, key)
    }

    /// The samples that a sequence has in each stream.
    pub fn lengths(&self, sequence: usize) -> &[u32] {
        &self.lengths[sequence * self.streams..][..self.streams]
    }

    /// Why a sequence cannot be used, if it cannot.
    pub fn fault(&self, sequence: usize) -> Option<&Error> {
        self.faults.get(&sequence)
    }

    /// The sequence's [`fault`](Self::fault), if it has one, as an error.
    pub fn check_usable(&self, sequence: usize) -> Result<()> {
        self.fault(sequence).cloned().map_or(Ok(()), Err)
    }

    /// What [`warn`](Self::warn) recorded.
    pub fn warnings(&self) -> &[Error] {
        &self.warnings
    }

    /// The number of chunks.
    pub fn num_chunks(&self) -> usize {
        self.chunk_ends.len()
    }

    /// The sequences of a chunk.
    pub fn chunk(&self, chunk: usize) -> Range<usize> {
        chunk.checked_sub(1).map_or(0, |before| self.chunk_ends[before])..self.chunk_ends[chunk]
    }

    /// The chunks whose first sequence is one of `sequences`.
    pub fn chunks_starting_with(&self, sequences: &[usize]) -> impl Iterator<Item = usize> {
        sequences.iter().filter_map(|&sequence| {
            Some(self.chunk_of(sequence)).filter(|&chunk| self.chunk(chunk).start == sequence)
        })
    }

    /// The chunk that holds a sequence.
    pub fn chunk_of(&self, sequence: usize) -> usize {
        self.chunk_ends.partition_point(|&end| end <= sequence)
    }
}
