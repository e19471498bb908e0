//! What the index tells of one sequence: the length of each stream, and the speed that changes it.

use framefeed_core::Indexed;
use framefeed_corpus::Take;
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64;

use super::Corpus;
use super::measure::Measure;
use super::pass::Pass;
use super::placeholders::with_placeholders;
use super::stream::CorpusStream;
use super::takes::Leader;
use crate::random_context::RandomContext;

impl Corpus {
    /// The samples that one stream of a sequence of a chunk has after its steps, once it is repeated or cut to
    /// fit the others. `None` if no index tells.
    pub fn stored_length(&self, chunk: usize, sequence: usize, stream: usize) -> Option<u32> {
        let (_, lengths) = self.measure(chunk, sequence, 1.0).filter(|_| self.knows_lengths_of(stream))?;
        Some(lengths[stream])
    }

    pub(super) fn knows_lengths_of(&self, stream: usize) -> bool {
        let CorpusStream { source, read, stored, .. } = &self.streams[stream];
        self.index(*source).has_stream_lengths() && ![read.indexed, stored.indexed].contains(&Indexed::Not)
    }

    /// The samples that one stream of a sequence is to deliver in a pass. `None` if no index tells.
    pub(crate) fn planned_length(&self, leader: Leader, take: Option<&Take>, stream: usize) -> Option<u32> {
        let (measure, lengths) = self.measure_in(leader, take).filter(|_| self.knows_lengths_of(stream))?;
        let (own, pass) = (&self.streams[stream], leader.pass);
        if let Some(((source, corpora), take)) = self.composer().zip(take)
            && own.source == source
            && own.options.is_transcript
            && !own.is_of_other
            && let column = self.streams[..stream].iter().filter(|earlier| earlier.source == source).count()
            && (self.composes_lengths() || corpora.is_drawn(column))
        {
            return with_placeholders(&self.streams, &lengths, stream, corpora.length_in(take, column).ok()?);
        }
        let len = measure.delivered(own, lengths[stream]);
        // A broadcast stream is as long as the frames are.
        let has_frames = |&(other, &len): &(&CorpusStream, &u32)| {
            other.pace.is_some() && !other.is_beside && measure.delivered(other, len) == measure.frames
        };
        let cut_like = self.streams.iter().zip(&lengths).rfind(has_frames).filter(|_| own.options.broadcast);
        Some(pass.crop.map_or(len, |crop| crop.length(cut_like.map_or(own, |(other, _)| other), len)))
    }

    /// The measure of the example that a sequence leads, before any crop, and its streams' lengths under that.
    pub(crate) fn measure_in(
        &self,
        leader: Leader,
        take: Option<&Take>,
    ) -> Option<(Measure, SmallVec<[u32; 4]>)> {
        let speed_of = |number| self.speed_of(leader.chunk, leader.sequence, number, leader.pass);
        self.measure_of(self.lengths_in(leader, take)?.into_iter(), speed_of)
    }

    /// One stream's length by its index, for each usable sequence. There are none if no index tells.
    pub(crate) fn lengths_of(&self, stream: usize) -> impl Iterator<Item = u32> {
        let lengths = self.lengths().filter(|_| self.knows_lengths_of(stream));
        let of_chunk = move |(chunk, count)| {
            (0..count).filter_map(move |own| self.read_lengths(chunk, own)?.nth(stream))
        };
        lengths
            .into_iter()
            .flat_map(|all| (0..all.num_chunks()).map(|chunk| (chunk, all.chunk(chunk).len())))
            .flat_map(of_chunk)
    }

    /// What a sequence's random numbers depend on, of its key.
    pub(crate) fn key_hash(&self, chunk: usize, sequence: usize) -> u64 {
        xxh3_64(self.portable_key(&self.key(chunk, sequence)))
    }

    /// What all the draws for a sequence in a pass are made from.
    pub(crate) fn random_context(&self, chunk: usize, sequence: usize, pass: Pass) -> RandomContext<'_> {
        let (key, Pass { seed, sweep, number, .. }) = (self.key(chunk, sequence), pass);
        let key_hash = xxh3_64(self.portable_key(&key));
        RandomContext { key, key_hash, seed, sweep, pass: number, augments: self.augments && !pass.is_plain }
    }

    /// The speed of one stream of a sequence in a pass.
    pub(crate) fn speed_of(&self, chunk: usize, sequence: usize, stream: usize, pass: Pass) -> f64 {
        let (stream, Some(planned)) = (&self.streams[stream], pass.speed) else { return 1.0 };
        if !stream.draws_speed {
            return planned;
        }
        self.random_context(chunk, sequence, pass)
            .speed(stream.timeline().unwrap_or(stream.name()), &stream.options.speeds)
    }

    /// Each stream's length by its index.
    pub(crate) fn read_lengths(&self, chunk: usize, sequence: usize) -> Option<impl Iterator<Item = u32>> {
        let row = self.table.as_ref()?.row(chunk, sequence);
        Some(
            row.iter()
                .enumerate()
                .flat_map(|(source, &number)| self.index(source).lengths(number as usize))
                .copied(),
        )
    }

    pub(crate) fn measure(
        &self,
        chunk: usize,
        sequence: usize,
        speed: f64,
    ) -> Option<(Measure, SmallVec<[u32; 4]>)> {
        self.measure_of(self.read_lengths(chunk, sequence)?, |_| speed)
    }

    /// The measure of a sequence whose deserializers have these lengths, and its streams' lengths under that.
    pub(crate) fn measure_of(
        &self,
        read_lengths: impl Iterator<Item = u32>,
        speed_of: impl Fn(usize) -> f64,
    ) -> Option<(Measure, SmallVec<[u32; 4]>)> {
        let read = self.streams.iter().zip(read_lengths).enumerate();
        let after_steps =
            read.map(|(number, (stream, len))| stream.length_after_steps(len, speed_of(number)));
        let mut lengths = after_steps.collect::<Result<SmallVec<[u32; 4]>, _>>().ok()?;
        Some((Measure::new(&self.streams, &mut lengths, self.rules.tolerance).ok()?, lengths))
    }
}
