//! Narrows a corpus to one part of a job, and tells what the merge must know of that part.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use framefeed_core::sync::lock;
use framefeed_core::{Error, ErrorKind, Result};
use framefeed_corpus::{Corpora, needs_whole};
use framefeed_randomizer::{Lengths, needs_index};
use xxhash_rust::xxh3::xxh3_64;

use super::Corpus;
use super::fingerprints::{is_absolute, without_copy_number};
use super::job_part::JobPart;
use super::join::JoinedSequences;
use super::stream::CorpusStream;

/// What a narrowed corpus remembers of how it was opened.
pub(super) struct Narrowing {
    chunks: Range<usize>,
    is_alone: bool,
    /// For each corpus of a mix, its sequences in other parts, and those that had been skipped before.
    pub(super) elsewhere: Vec<usize>,
    pub(super) skipped_before: Vec<usize>,
}

fn chunks_with(sequences: &Range<usize>, lengths: &Lengths) -> Range<usize> {
    match sequences.is_empty() {
        true => 0..0,
        false => lengths.chunk_of(sequences.start)..lengths.chunk_of(sequences.end - 1) + 1,
    }
}

impl Corpus {
    fn leading_corpora(&self) -> Option<&Corpora> {
        self.sources[0].composer.as_deref()
    }

    fn joined(&self) -> Result<&JoinedSequences> {
        self.table.as_ref().ok_or_else(|| needs_index("a job in parts"))
    }

    /// Whether only the rows of one part of a job have been scanned.
    pub fn is_scanned_alone(&self) -> bool {
        let by_its_lists = || self.leading_corpora().is_some_and(Corpora::is_scanned_alone);
        self.narrowing.as_ref().map_or_else(by_its_lists, |own| own.is_alone)
    }

    /// Fails if its own rows do not tell how one process would read them.
    fn refuse_needs_of_the_whole(&self) -> Result<()> {
        let draws = |stream: &CorpusStream| {
            stream.varies_by_sweep()
                || !stream.options.transforms.is_empty()
                || stream.options.steps.iter().any(|step| step.is_simulation())
        };
        let keys = self.index(0).keys();
        // Random numbers go by such keys without the folders that all share.
        if self.streams.iter().any(draws) && (0..keys.len()).any(|own| is_absolute(keys.get(own))) {
            return Err(needs_whole("drawing random numbers for keys that are absolute paths"));
        }
        let is_loss = |warning: &&Error| warning.kind() == ErrorKind::Empty || warning.shortfall().is_some();
        self.report
            .warnings
            .iter()
            .find(is_loss)
            .map_or(Ok(()), |_| Err(needs_whole("judging a damaged file")))
    }

    /// The usable sequences of a part: those of its bytes if the corpora are divided so, or else a share of the samples.
    fn sequences_of(&self, part: JobPart) -> Result<Range<usize>> {
        let (table, corpora) = (self.joined()?, self.leading_corpora());
        if let Some(own) = corpora.and_then(Corpora::own_sequences) {
            return Ok(table.count_before(own.start)..table.count_before(own.end));
        }
        let to_border_of_shard = |border: usize| {
            let first = (border < table.lengths.all().len()).then(|| table.first_of(border));
            let Some(shard) = first.and_then(|first| corpora?.shard_of(first)) else { return border };
            let [start, end] = [shard.start, shard.end].map(|own| table.count_before(own));
            if border - start <= end - border { start } else { end }
        };
        let Range { start, end } = part.sequences(&table.lengths, self.has_pieces());
        Ok(to_border_of_shard(start)..to_border_of_shard(end))
    }

    /// Whole chunks with about a part's share of the samples, for work that leaves the corpus as it is.
    pub fn chunks_of(&self, part: JobPart) -> Range<usize> {
        match self.lengths().filter(|_| part != JobPart::WHOLE) {
            Some(lengths) => chunks_with(&part.sequences(lengths, true), lengths),
            None => 0..if part.number() == 0 { self.num_chunks() } else { 0 },
        }
    }

    /// Whether an example is made of utterances from all over the corpus. A part then keeps them all, and its reader
    /// must [seek](crate::Reader::seek_part) its own batches.
    pub fn draws_from_the_whole(&self) -> bool {
        self.joins_utterances() || self.corpora_with_others().is_some()
    }

    /// Gives a part its chunks, and leaves it all the sequences to draw from.
    pub(super) fn narrow_chunks(&mut self, part: JobPart) {
        let (chunks, skipped_before) = (self.chunks_of(part), lock(&self.losses.counted).by_part.clone());
        self.narrowing = Some(Narrowing { chunks, is_alone: false, elsewhere: Vec::new(), skipped_before });
    }

    pub(super) fn narrow(&mut self, part: JobPart) -> Result<()> {
        let is_alone = self.is_scanned_alone();
        if is_alone {
            self.refuse_needs_of_the_whole()?;
        }
        // These stay those of the whole. Random numbers go by the keys without their shared folders.
        let _ = (self.fingerprint(), self.shared_folders());
        let (own, lengths) = (self.sequences_of(part)?, self.joined()?.lengths.clone());
        let chunks = chunks_with(&own, &lengths);
        let mut elsewhere = vec![0; self.losses.sizes.len()];
        let table = self.table.as_mut().expect("it has lengths");
        table.retain(|chunk, sequence| {
            chunks.contains(&chunk) && own.contains(&(lengths.chunk_start(chunk) + sequence))
        });
        let kept = table.lengths.clone();
        for chunk in 0..lengths.num_chunks() {
            elsewhere[self.part_of(chunk as u32)] += lengths.chunk(chunk).len() - kept.chunk(chunk).len();
        }
        let skipped_before = lock(&self.losses.counted).by_part.clone();
        self.narrowing = Some(Narrowing { chunks, is_alone, elsewhere, skipped_before });
        (self.part_fingerprints, self.variety) = Default::default();
        Ok(())
    }

    /// The chunks that may have usable sequences. They are all of them, unless it was opened for a [`JobPart`].
    pub fn used_chunks(&self) -> Range<usize> {
        self.narrowing.as_ref().map_or(0..self.num_chunks(), |own| own.chunks.clone())
    }

    /// The files that the usable sequences of some chunks come from. Where the corpora are divided by bytes, those of the
    /// part's skipped sequences are among them.
    pub fn files_of(&self, chunks: Range<usize>) -> Vec<PathBuf> {
        let Some(table) = &self.table else { return self.input_files().collect() };
        let rows = || {
            let of_chunk =
                |chunk| (0..table.lengths.chunk(chunk).len()).map(move |own| table.row(chunk, own));
            chunks.clone().flat_map(of_chunk)
        };
        let of_source = |source: usize| {
            let listed = self.leading_corpora().filter(|_| source == 0).and_then(Corpora::own_sequences);
            let sequences =
                listed.map_or_else(|| rows().map(|row| row[source] as usize).collect(), Vec::from_iter);
            self.sources[source].deserializer.files_of(&sequences)
        };
        (0..self.sources.len()).flat_map(of_source).collect()
    }

    /// Where the corpora are divided by bytes, a hash of each key of the part as its corpus lists it.
    pub fn listed_keys(&self) -> Vec<u64> {
        let own = self.leading_corpora().and_then(Corpora::own_sequences).unwrap_or_default();
        own.map(|sequence| xxh3_64(without_copy_number(self.index(0).key(sequence)))).collect()
    }

    /// See [`Corpora::conclusions`]. There are none unless they are divided by bytes, or if the part has no sequence.
    pub fn conclusions(&self) -> BTreeMap<String, String> {
        let counts = |corpora: &&Corpora| {
            corpora.own_sequences().is_some_and(|own| !own.is_empty() || !self.is_scanned_alone())
        };
        self.leading_corpora().filter(counts).map(Corpora::conclusions).unwrap_or_default()
    }
}
