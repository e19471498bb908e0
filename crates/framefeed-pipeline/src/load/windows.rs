//! Holds the chunks of the windows that the plan has open.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use framefeed_core::sync::lock;
use framefeed_core::{RawSamples, Result};
use framefeed_corpus::{LoadedChunks, Take};
use framefeed_io::{Chunk, Hints};
use framefeed_randomizer::{
    Catalog, ChunkShare, Lengths, Mode, Piece, Roster, Schedule, WindowId, WindowSequence,
};

use super::concatenations::{Member, Row};
use crate::corpus::Corpus;
use crate::corpus::pass::{Crop, Pass};
use crate::corpus::takes::Leader;
use crate::render::address::Address;
use crate::render::hints::hint_steps;
use crate::render::prepare::prepare;
use crate::render::rows;
use crate::render::streams::render;
use crate::transform::prepared::{Prepared, PreparedSequence};

/// A chunk of the first source, and what has been worked out from it.
struct HeldChunk {
    chunk: Arc<dyn Chunk>,
    /// The number of its sequences.
    count: usize,
    /// The length of each sequence, if no index tells it.
    lengths: Vec<u32>,
    /// Each stream of each sequence, in frames and bptt mode, which come back to a sequence.
    prepared: OnceLock<Vec<OnceLock<Prepared>>>,
    /// How computing each sequence went, in frames and bptt mode. A thread that needs one that is under way waits here.
    outcomes: OnceLock<Vec<OnceLock<Result<()>>>>,
    /// Each stream of all the sequences, if they are single samples.
    rows: Option<Vec<Prepared>>,
}

/// A sequence of a window.
#[derive(Clone, Copy)]
pub(crate) struct SequenceInWindow {
    pub(crate) slot: usize,
    pub(crate) sequence: usize,
}

impl From<&Piece> for SequenceInWindow {
    #[inline]
    fn from(piece: &Piece) -> Self {
        Self { slot: piece.slot as usize, sequence: piece.sequence as usize }
    }
}

/// How a reader takes its sequences.
#[derive(Clone)]
pub(crate) struct ReadSettings {
    pub(crate) mode: Mode,
    pub(crate) seed: u64,
    pub(crate) shuffles: bool,
    pub(crate) crop: Option<Crop>,
    pub(crate) schedule: Option<Arc<Schedule>>,
    pub(crate) roster: Option<Arc<Roster>>,
}

/// A window's chunks, each loaded when it is first needed.
pub(crate) struct WindowData {
    pub(super) corpus: Arc<Corpus>,
    pub(super) settings: ReadSettings,
    pub(crate) id: WindowId,
    chunks: Vec<OnceLock<Result<HeldChunk>>>,
    joined: LoadedChunks,
    /// The sequences that each example is made of, if they are concatenated.
    pub(super) concatenations: OnceLock<Option<HashMap<Member, Row>>>,
}

impl WindowData {
    #[inline]
    fn chunk(&self, slot: usize) -> Result<&HeldChunk> {
        self.chunks[slot].get_or_init(|| self.hold(slot)).as_ref().map_err(Clone::clone)
    }

    #[cold]
    fn hold(&self, slot: usize) -> Result<HeldChunk> {
        let number = self.id.chunks[slot] as usize;
        // A window of a mix can have a chunk in several passes.
        let chunk = self.joined.get(&self.corpus.sources[0].deserializer, number)?;
        let rows =
            self.settings.crop.is_none().then(|| rows::prepare(&self.corpus, &*chunk, number)).flatten();
        let lengths = match self.corpus.lengths() {
            Some(_) => Vec::new(),
            None if rows.is_some() => vec![1; chunk.num_sequences()],
            None => {
                let length = |sequence| {
                    let address = self.address(SequenceInWindow { slot, sequence }, None);
                    Ok(render(address, address.open(&*chunk, &self.joined)?, false)?.measure.len)
                };
                (0..chunk.num_sequences()).map(length).collect::<Result<_>>()?
            }
        };
        Ok(HeldChunk {
            count: chunk.num_sequences(),
            chunk,
            lengths,
            prepared: OnceLock::new(),
            outcomes: OnceLock::new(),
            rows,
        })
    }

    #[inline]
    fn share(&self, slot: usize) -> Option<&ChunkShare> {
        self.id.shares.as_ref().map(|shares| &shares[slot])
    }

    /// The places in its chunk of the sequences that the window has in a slot, if they are known.
    fn sequences(&self, slot: usize) -> Vec<usize> {
        let all =
            || self.corpus.lengths().map_or(0, |lengths| lengths.chunk(self.id.chunks[slot] as usize).len());
        let shared = |share: &ChunkShare| share.sequences.iter().map(|&sequence| sequence as usize).collect();
        self.share(slot).map_or_else(|| (0..all()).collect(), shared)
    }

    /// A sequence's place among those that the window has in its slot, and their number.
    #[inline]
    fn place(
        &self,
        SequenceInWindow { slot, sequence }: SequenceInWindow,
        held: &HeldChunk,
    ) -> (usize, usize) {
        match self.share(slot) {
            Some(ChunkShare { sequences, .. }) => {
                (sequences.partition_point(|&own| (own as usize) < sequence), sequences.len())
            }
            None => (sequence, held.count),
        }
    }

    fn pass(&self, SequenceInWindow { slot, sequence }: SequenceInWindow) -> Pass {
        let ReadSettings { seed, crop, ref schedule, .. } = self.settings;
        let number = self.share(slot).map_or(self.id.sweep, |share| share.pass);
        let variant = schedule.as_ref().zip(self.corpus.lengths()).and_then(|(schedule, lengths)| {
            schedule.variant(lengths.chunk_start(self.id.chunks[slot] as usize) + sequence, number)
        });
        let speed = variant.map(|own| self.corpus.speeds()[own]);
        Pass { seed, sweep: self.id.sweep, number, speed, crop, ..Pass::default() }
    }

    pub(crate) fn leader(&self, member: SequenceInWindow) -> Leader {
        Leader {
            chunk: self.id.chunks[member.slot] as usize,
            sequence: member.sequence,
            pass: self.pass(member),
        }
    }

    fn address<'a>(&'a self, member: SequenceInWindow, take: Option<&'a Take>) -> Address<'a> {
        let Leader { chunk, sequence, pass } = self.leader(member);
        Address { corpus: &self.corpus, chunk, sequence, pass, take }
    }

    /// The samples that a stream of a sequence is to deliver, if the index tells.
    pub(crate) fn planned_length(&self, member: SequenceInWindow, stream: usize) -> Option<u32> {
        self.corpus.planned_length(self.leader(member), self.take(member, &[]).as_ref(), stream)
    }

    /// The same with the padding that the stream's steps add.
    pub(crate) fn cells_in(&self, member: SequenceInWindow, stream: usize) -> Option<u32> {
        self.corpus.streams[stream].padded.or_else(|| self.planned_length(member, stream))
    }

    /// Loads a chunk before it is needed. An error waits for the batch that needs the chunk.
    pub(crate) fn preload(&self, slot: usize, read_all: bool) {
        if self.chunk(slot).is_err() || !read_all {
            return;
        }
        let (chunk, sequences) = (self.id.chunks[slot] as usize, self.sequences(slot));
        let is_whole =
            self.corpus.lengths().is_none_or(|lengths| lengths.chunk(chunk).len() == sequences.len());
        if is_whole {
            let (first, hints) = (&self.corpus.sources[0].deserializer, &mut Hints::for_disk());
            match first.index() {
                Some(index) => first.read_ahead_sequences(&Vec::from_iter(index.chunk(chunk)), hints),
                None => first.read_ahead(chunk, hints),
            }
        }
        (is_whole.into()..self.corpus.sources.len())
            .for_each(|source| self.preload_some(source, chunk, &sequences));
        if self.settings.mode == Mode::Frames && self.corpus.computes() {
            sequences
                .into_iter()
                .for_each(|sequence| _ = self.compute_once(SequenceInWindow { slot, sequence }));
        }
    }

    /// The sequences that the window has in a slot, if they are known.
    pub(crate) fn members(&self, slot: usize) -> impl Iterator<Item = SequenceInWindow> {
        self.sequences(slot).into_iter().map(move |sequence| SequenceInWindow { slot, sequence })
    }

    /// Tells each source which of its sequences these are, and each step what it will be given.
    pub(crate) fn hint(&self, members: impl Iterator<Item = SequenceInWindow>, hints: &mut Hints) {
        let Some(table) = &self.corpus.table else { return };
        let (members, takes): (Vec<_>, Vec<_>) =
            members.map(|member| (member, self.take(member, &[]))).unzip();
        if self.corpus.streams.iter().any(|stream| stream.options.steps.iter().any(|step| step.is_random())) {
            let addresses =
                members.iter().zip(&takes).map(|(&member, take)| self.address(member, take.as_ref()));
            addresses.for_each(|address| _ = hint_steps(address, hints));
        }
        let rows: Vec<_> = members
            .iter()
            .map(|member| table.row(self.id.chunks[member.slot] as usize, member.sequence))
            .collect();
        for (number, source) in self.corpus.sources.iter().enumerate() {
            if let Some(corpora) = source.composer.as_ref().filter(|corpora| corpora.varies()) {
                corpora.read_ahead_takes(takes.iter().flatten(), hints);
                continue;
            }
            let mut own: Vec<_> = rows.iter().map(|row| row[number] as usize).collect();
            own.sort_unstable();
            own.dedup();
            source.deserializer.read_ahead_sequences(&own, hints);
        }
    }

    /// Loads ahead what a source has of some of a chunk's sequences.
    fn preload_some(&self, source: usize, chunk: usize, sequences: &[usize]) {
        let Some(table) = &self.corpus.table else { return };
        let mut own: Vec<_> =
            sequences.iter().map(|&sequence| table.row(chunk, sequence)[source] as usize).collect();
        own.sort_unstable();
        own.dedup();
        // A source in another order may have them in every chunk, so only chunks that start with one are loaded.
        for chunk in self.corpus.index(source).chunks_starting_with(&own) {
            _ = self.joined.get(&self.corpus.sources[source].deserializer, chunk);
        }
        self.corpus.sources[source].deserializer.read_ahead_sequences(&own, &mut Hints::for_disk());
    }

    /// Renders the example that a sequence leads.
    pub(crate) fn prepare(&self, member: SequenceInWindow) -> Result<PreparedSequence> {
        self.prepare_take(member, self.take(member, &[]).as_ref(), &mut |_| {})
    }

    /// Unless the example is cropped, `decode_early` is given its streams before they are rendered.
    pub(super) fn prepare_take(
        &self,
        member: SequenceInWindow,
        take: Option<&Take>,
        decode_early: &mut dyn FnMut(&mut [RawSamples]),
    ) -> Result<PreparedSequence> {
        let (held, address) = (self.chunk(member.slot)?, self.address(member, take));
        let mut opened = address.open(&*held.chunk, &self.joined)?;
        if address.pass.crop.is_none() {
            decode_early(&mut opened);
        }
        prepare(address, opened, held.lengths.get(member.sequence).copied(), self.settings.mode)
    }

    /// Where the streams of a sequence are kept for as long as the window, once prepared.
    #[inline(always)]
    pub(crate) fn kept(&self, member: SequenceInWindow) -> Result<&[OnceLock<Prepared>]> {
        let (held, streams) = (self.chunk(member.slot)?, self.corpus.streams.len());
        let (place, count) = self.place(member, held);
        let places = || (0..count * streams).map(|_| OnceLock::new()).collect();
        Ok(&held.prepared.get_or_init(places)[place * streams..][..streams])
    }

    /// Prepares and keeps a sequence, unless some thread has done so or has failed to.
    pub(crate) fn compute_once(&self, member: SequenceInWindow) -> Result<()> {
        let held = self.chunk(member.slot)?;
        let (place, count) = self.place(member, held);
        let outcomes = held.outcomes.get_or_init(|| (0..count).map(|_| OnceLock::new()).collect());
        outcomes[place].get_or_init(|| self.keep(member, 0).map(drop)).clone()
    }

    /// The streams of a chunk that is a table of [`rows`].
    #[inline]
    pub(crate) fn rows(&self, slot: usize) -> Option<&[Prepared]> {
        self.chunk(slot).ok()?.rows.as_deref()
    }

    /// One stream of a sequence, which is prepared and kept unless it has been.
    #[cold]
    pub(crate) fn keep(&self, member: SequenceInWindow, stream: usize) -> Result<&Prepared> {
        let kept = self.kept(member)?;
        if let Some(prepared) = kept[stream].get() {
            return Ok(prepared);
        }
        // Two threads may both get here. That wastes a little work, where waiting would waste more.
        kept.iter().zip(self.prepare(member)?.streams).for_each(|(kept, prepared)| _ = kept.set(prepared));
        Ok(kept[stream].wait())
    }
}

/// What the reader attaches to a window of the plan.
pub(crate) struct OpenWindow {
    pub(crate) data: Arc<WindowData>,
    pub(crate) next: Option<WindowId>,
    /// The next window, which is kept alive here while it is loaded ahead. It is set when the first batch is filled.
    pub(crate) ahead: OnceLock<Option<Arc<WindowData>>>,
}

/// The windows by sweep and number, so that none is loaded again while it is held.
type LiveWindows = HashMap<(u64, usize), Weak<WindowData>>;

/// The plan's view of a corpus.
#[derive(Clone)]
pub(crate) struct OpenWindows {
    corpus: Arc<Corpus>,
    pub(crate) settings: ReadSettings,
    windows: Arc<Mutex<LiveWindows>>,
}

impl OpenWindows {
    pub(crate) fn new(corpus: Arc<Corpus>, settings: ReadSettings) -> Self {
        Self { corpus, settings, windows: Arc::default() }
    }

    /// The windows that something holds.
    pub(crate) fn live_windows(&self) -> Vec<Arc<WindowData>> {
        lock(&self.windows).values().filter_map(Weak::upgrade).collect()
    }

    pub(crate) fn window(&self, id: &WindowId) -> Arc<WindowData> {
        let mut windows = lock(&self.windows);
        if let Some(held) = windows.get(&(id.sweep, id.index)).and_then(Weak::upgrade)
            // New weights give a place other contents.
            && held.id.shares == id.shares
            && held.id.chunks == id.chunks
        {
            return held;
        }
        if windows.len() == windows.capacity() {
            windows.retain(|_, window| window.strong_count() > 0);
        }
        let window = Arc::new(WindowData {
            corpus: self.corpus.clone(),
            settings: self.settings.clone(),
            id: id.clone(),
            chunks: id.chunks.iter().map(|_| OnceLock::new()).collect(),
            joined: LoadedChunks::default(),
            concatenations: OnceLock::new(),
        });
        windows.insert((id.sweep, id.index), Arc::downgrade(&window));
        window
    }
}

impl Catalog for OpenWindows {
    type Data = OpenWindow;

    fn num_chunks(&self) -> usize {
        self.corpus.num_chunks()
    }

    fn lengths(&self) -> Option<&Arc<Lengths>> {
        self.corpus.lengths()
    }

    fn schedule(&self) -> Option<&Arc<Schedule>> {
        self.settings.schedule.as_ref()
    }

    fn open(&self, window: &WindowId, next: Option<WindowId>) -> Result<OpenWindow> {
        Ok(OpenWindow { data: self.window(window), next, ahead: OnceLock::new() })
    }

    fn compose(&self, open: &OpenWindow, sequences: &mut Vec<WindowSequence>) {
        if self.corpus.composes_lengths() {
            open.data.compose(sequences);
        }
    }

    fn roster(&self) -> Option<&Arc<Roster>> {
        self.settings.roster.as_ref()
    }

    fn parts_of(&self, open: &OpenWindow, own: &WindowSequence, parts: &mut Vec<Member>) {
        match open.data.concatenations().and_then(|rows| rows.get(&(own.slot, own.sequence))) {
            Some(row) => parts.extend(row.iter().map(|(member, _)| member)),
            None => parts.push((own.slot, own.sequence)),
        }
    }

    fn stream_length(&self, open: &OpenWindow, own: &WindowSequence, stream: &str) -> u32 {
        let member = SequenceInWindow { slot: own.slot as usize, sequence: own.sequence as usize };
        let stream = self.corpus.streams.iter().position(|own| own.name() == stream);
        // An example that cannot be measured is left out when it is read, with the cause.
        stream.and_then(|stream| open.data.cells_in(member, stream)).unwrap_or(0)
    }

    fn speaker_of(&self, chunk: u32, sequence: u32) -> u64 {
        self.corpus.speaker_of(chunk as usize, sequence as usize).unwrap_or_default()
    }

    fn corpus_of(&self, chunk: u32) -> usize {
        self.corpus.part_of(chunk)
    }

    fn chunk_lengths<'a>(
        &'a self,
        window: &WindowId,
        open: &'a OpenWindow,
        slot: usize,
    ) -> Result<&'a [u32]> {
        match self.lengths() {
            Some(lengths) => Ok(lengths.chunk(window.chunks[slot] as usize)),
            None => Ok(&open.data.chunk(slot)?.lengths),
        }
    }
}
