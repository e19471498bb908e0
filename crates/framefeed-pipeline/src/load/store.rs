//! Holds the chunks of the windows that the plan has open.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use framefeed_core::sync::lock;
use framefeed_core::{Chunk, Result};
use framefeed_randomizer::{Catalog, Lengths, Mode, Piece, WindowId};

use super::loaded::{self, Address, JoinedChunks};
use super::prepare::{Prepared, prepare};
use super::rows;
use crate::Corpus;
use crate::step::Pass;

/// A chunk of the first source, and what has been worked out from it.
struct HeldChunk {
    chunk: Arc<dyn Chunk>,
    /// Only without an index.
    lengths: Vec<u32>,
    /// Each stream of each sequence, in the modes that come back to a sequence.
    prepared: OnceLock<Vec<OnceLock<Prepared>>>,
    /// In those modes, how computing each sequence went. Whoever needs one that is under way waits here.
    outcomes: OnceLock<Vec<OnceLock<Result<()>>>>,
    /// Each stream of all the sequences, if they are single samples.
    rows: Option<Vec<Prepared>>,
}

/// A sequence of a window.
#[derive(Clone, Copy)]
pub(crate) struct Member {
    pub(crate) slot: usize,
    pub(crate) sequence: usize,
}

impl From<&Piece> for Member {
    #[inline]
    fn from(piece: &Piece) -> Self {
        Self { slot: piece.slot as usize, sequence: piece.sequence as usize }
    }
}

/// A window's chunks, each loaded when it is first needed.
pub(crate) struct WindowData {
    corpus: Arc<Corpus>,
    mode: Mode,
    seed: u64,
    pub(crate) id: WindowId,
    chunks: Vec<OnceLock<Result<HeldChunk>>>,
    joined: JoinedChunks,
}

impl WindowData {
    #[inline]
    fn chunk(&self, slot: usize) -> Result<&HeldChunk> {
        self.chunks[slot]
            .get_or_init(|| self.hold(self.id.chunks[slot] as usize))
            .as_ref()
            .map_err(Clone::clone)
    }

    #[cold]
    fn hold(&self, number: usize) -> Result<HeldChunk> {
        let chunk = loaded::load(&self.corpus, 0, number)?;
        let rows = rows::prepare(&self.corpus, &*chunk, number);
        let lengths = match self.corpus.lengths() {
            Some(_) => Vec::new(),
            None if rows.is_some() => vec![1; chunk.num_sequences()],
            None => {
                let length = |sequence| Ok(self.address(&*chunk, number, sequence).read(false)?.measure.len);
                (0..chunk.num_sequences()).map(length).collect::<Result<_>>()?
            }
        };
        Ok(HeldChunk { chunk, lengths, prepared: OnceLock::new(), outcomes: OnceLock::new(), rows })
    }

    fn address<'a>(&'a self, first: &'a dyn Chunk, chunk: usize, sequence: usize) -> Address<'a> {
        let pass = Pass { seed: self.seed, sweep: self.id.sweep };
        Address { corpus: &self.corpus, first, joined: &self.joined, chunk, sequence, pass }
    }

    /// Loads a chunk before it is needed. An error waits for the batch that needs the chunk.
    pub(crate) fn preload(&self, slot: usize, read_all: bool) {
        if self.chunk(slot).is_ok() && read_all {
            self.corpus.sources[0].deserializer.read_ahead(self.id.chunks[slot] as usize);
            self.preload_joined(self.id.chunks[slot] as usize);
            if self.mode == Mode::Frames && self.corpus.computes() {
                let number = self.id.chunks[slot] as usize;
                let count = self.corpus.lengths().map_or(0, |lengths| lengths.chunk(number).len());
                (0..count).for_each(|sequence| _ = self.compute_once(Member { slot, sequence }));
            }
        }
    }

    /// Does the same for what the other sources have of a chunk's sequences.
    fn preload_joined(&self, chunk: usize) {
        let Some(table) = &self.corpus.table else { return };
        for (number, source) in self.corpus.sources.iter().enumerate().skip(1) {
            let rows = (0..table.lengths.chunk(chunk).len()).map(|sequence| table.row(chunk, sequence));
            let mut sequences: Vec<_> = rows.map(|row| row[number] as usize).collect();
            sequences.sort_unstable();
            sequences.dedup();
            // In another order they may touch every chunk, so only a chunk's first sequence counts.
            for own in self.corpus.index(number).chunks_starting_with(&sequences) {
                _ = self.joined.get(&self.corpus, number, own);
            }
            source.deserializer.read_ahead_sequences(&sequences);
        }
    }

    /// The streams of a sequence.
    pub(crate) fn prepare(&self, Member { slot, sequence }: Member) -> Result<Vec<Prepared>> {
        let held = self.chunk(slot)?;
        let address = self.address(&*held.chunk, self.id.chunks[slot] as usize, sequence);
        prepare(address, held.lengths.get(sequence).copied(), self.mode)
    }

    /// Where the streams of that sequence are kept for as long as the window, once prepared.
    #[inline]
    pub(crate) fn kept(&self, Member { slot, sequence }: Member) -> Result<&[OnceLock<Prepared>]> {
        let (held, streams) = (self.chunk(slot)?, self.corpus.streams.len());
        let places = || (0..held.chunk.num_sequences() * streams).map(|_| OnceLock::new()).collect();
        Ok(&held.prepared.get_or_init(places)[sequence * streams..][..streams])
    }

    /// Prepares and keeps that sequence, unless some thread has done so or has failed to.
    pub(crate) fn compute_once(&self, member: Member) -> Result<()> {
        let held = self.chunk(member.slot)?;
        let outcomes =
            held.outcomes.get_or_init(|| (0..held.chunk.num_sequences()).map(|_| OnceLock::new()).collect());
        outcomes[member.sequence].get_or_init(|| self.keep(member, 0).map(drop)).clone()
    }

    /// The streams of a chunk that is a table of [`rows`].
    #[inline]
    pub(crate) fn rows(&self, slot: usize) -> Option<&[Prepared]> {
        self.chunk(slot).ok()?.rows.as_deref()
    }

    /// One stream of that sequence, which is prepared and kept unless it has been.
    #[cold]
    pub(crate) fn keep(&self, member: Member, stream: usize) -> Result<&Prepared> {
        let kept = self.kept(member)?;
        if let Some(prepared) = kept[stream].get() {
            return Ok(prepared);
        }
        // Two threads may both get here. That wastes a little work, where waiting would waste more.
        kept.iter().zip(self.prepare(member)?).for_each(|(kept, prepared)| _ = kept.set(prepared));
        Ok(kept[stream].wait())
    }
}

/// What the store attaches to a window of the plan.
pub(crate) struct OpenWindow {
    pub(crate) data: Arc<WindowData>,
    pub(crate) next: Option<WindowId>,
    /// Set when the first batch is filled; it keeps what is loaded ahead alive.
    pub(crate) ahead: OnceLock<Option<Arc<WindowData>>>,
}

/// By sweep and number, so that no window is loaded while it is already held.
type LiveWindows = HashMap<(u64, usize), Weak<WindowData>>;

/// The plan's view of a corpus.
#[derive(Clone)]
pub(crate) struct Store {
    corpus: Arc<Corpus>,
    mode: Mode,
    seed: u64,
    windows: Arc<Mutex<LiveWindows>>,
}

impl Store {
    pub(crate) fn new(corpus: Arc<Corpus>, mode: Mode, seed: u64) -> Self {
        Self { corpus, mode, seed, windows: Arc::default() }
    }

    /// The windows that something holds.
    pub(crate) fn live_windows(&self) -> Vec<Arc<WindowData>> {
        lock(&self.windows).values().filter_map(Weak::upgrade).collect()
    }

    pub(crate) fn window(&self, id: &WindowId) -> Arc<WindowData> {
        let mut windows = lock(&self.windows);
        if let Some(held) = windows.get(&(id.sweep, id.index)).and_then(Weak::upgrade) {
            return held;
        }
        if windows.len() == windows.capacity() {
            windows.retain(|_, window| window.strong_count() > 0);
        }
        let window = Arc::new(WindowData {
            corpus: self.corpus.clone(),
            mode: self.mode,
            seed: self.seed,
            id: id.clone(),
            chunks: id.chunks.iter().map(|_| OnceLock::new()).collect(),
            joined: JoinedChunks::default(),
        });
        windows.insert((id.sweep, id.index), Arc::downgrade(&window));
        window
    }
}

impl Catalog for Store {
    type Data = OpenWindow;

    fn num_chunks(&self) -> usize {
        self.corpus.num_chunks()
    }

    fn lengths(&self) -> Option<&Arc<Lengths>> {
        self.corpus.lengths()
    }

    fn open(&self, window: &WindowId, next: Option<WindowId>) -> Result<OpenWindow> {
        Ok(OpenWindow { data: self.window(window), next, ahead: OnceLock::new() })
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
