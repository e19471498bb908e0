//! In frame mode, keeps the frames of whole windows on the device, so that a batch is only indices.
//!
//! Each dense stream has a table there, cut into *shelves* that hold one chunk each. A chunk keeps
//! its shelf until another needs it, so a corpus that fits is sent once for the whole run. A batch
//! whose window finds no room is finished on the host, with the same result.

pub(crate) mod loader;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};

use foldhash::{HashMap, HashSet};
use framefeed_core::Result;
use framefeed_core::destination::Destination;
use framefeed_core::sync::lock;
use framefeed_randomizer::{Lengths, Mode, Split, WindowId};

use crate::corpus::stream::CorpusStream;
use crate::fill::compact::CompactSource;
use crate::{Corpus, ReaderOptions};

/// About how many frames can be sent in order for the cost of gathering one at random.
const GATHERING_COST: u64 = 4;

/// The frames of one dense stream on the device.
struct FrameTable {
    source: Arc<CompactSource>,
    number: usize,
    shelf_frames: u32,
    broadcast: bool,
}

/// A chunk that has a shelf.
struct ResidentChunk {
    shelf: u32,
    /// The first frame of each sequence, and last the number of frames. It is set once the chunk has been sent.
    starts: OnceLock<Result<Vec<u32>>>,
}

/// A window all of whose chunks have shelves.
struct ResidentWindow {
    chunks: Vec<Arc<ResidentChunk>>,
    /// The chunks that some thread has begun to send.
    claimed: AtomicUsize,
    /// Whether it has been given to the thread that sends ahead.
    announced: AtomicBool,
}

impl ResidentWindow {
    /// A chunk that no other thread has begun to send, with its slot.
    fn claim(&self) -> Option<(usize, Arc<ResidentChunk>)> {
        let next = |slot| (slot < self.chunks.len()).then_some(slot + 1);
        let slot = self.claimed.fetch_update(Relaxed, Relaxed, next).ok()?;
        Some((slot, self.chunks[slot].clone()))
    }
}

#[derive(Default)]
struct Shelves {
    unused: Vec<u32>,
    /// The chunks that have shelves, by sweep and number. The sweep is 0 if frames are the same in all.
    chunks: HashMap<(u64, u32), Arc<ResidentChunk>>,
    /// The windows that batches may still need, by sweep and number.
    windows: Vec<((u64, usize), Arc<ResidentWindow>)>,
}

pub(crate) struct Residence {
    /// The table of each dense stream. One that may have to keep `f64` values has none.
    tables: Vec<Option<FrameTable>>,
    lengths: Arc<Lengths>,
    varies_by_sweep: bool,
    computes: bool,
    shelves: Mutex<Shelves>,
}

impl Residence {
    /// Reserves room for two windows, or for as much over one as the budget allows. `None` if that is
    /// too much or would not pay.
    pub(crate) fn reserve(
        corpus: &Corpus,
        ReaderOptions { order, batch, rank, .. }: &ReaderOptions,
        sources: &[Option<Arc<CompactSource>>],
        destination: &impl Destination,
    ) -> Result<Option<Self>> {
        let Some(lengths) = corpus.lengths().filter(|_| batch.mode == Mode::Frames) else { return Ok(None) };
        let most_frames = lengths.largest_chunk().max(1);
        let most_sequences =
            (0..lengths.num_chunks()).map(|chunk| lengths.chunk(chunk).len() as u64).max().unwrap_or(0);
        let shelf_frames = |broadcast| if broadcast { most_sequences } else { most_frames };

        let sources: Vec<_> =
            sources.iter().map(|source| source.as_ref().filter(|source| !source.keeps_doubles)).collect();
        let dense =
            || corpus.streams.iter().zip(&sources).filter_map(|(stream, source)| Some((stream, (*source)?)));
        let shelf_values: u64 = dense()
            .map(|(stream, source)| shelf_frames(stream.options.broadcast) * source.width() as u64)
            .sum();
        let sample_values: u64 = dense().map(|(stream, _)| stream.output.dim() as u64).sum();
        let readers = if order.split == Split::Chunks { 1 } else { rank.world() as u64 };
        // Every rank would send the whole window, however little of it is its own.
        let pays = shelf_values > 0 && shelf_values / most_frames * readers <= sample_values * GATHERING_COST;
        if !pays {
            return Ok(None);
        }

        let varies_by_sweep = dense().any(|(stream, _)| stream.varies_by_sweep());
        let window = if order.shuffle { order.window.min(lengths.num_chunks()) } else { 1 };
        // The batches in flight may span more than two windows if those are very small.
        let wanted = (2 * window + 2).min(if varies_by_sweep { usize::MAX } else { lengths.num_chunks() });
        let affordable = destination.budget()? / (shelf_values * size_of::<f32>() as u64);
        let shelves = (wanted as u64).min(affordable).min(u64::from(u32::MAX - 1) / most_frames) as u32;
        if (shelves as usize) < window {
            log::info!(
                "a window is too large for the device's budget, so its frames are spliced on the host"
            );
            return Ok(None);
        }

        let table = |(stream, source): (&CorpusStream, &Arc<CompactSource>)| {
            let broadcast = stream.options.broadcast;
            let shelf_frames = shelf_frames(broadcast) as u32;
            let number = destination.reserve(shelves * shelf_frames, source.width())?;
            Ok(FrameTable { source: source.clone(), number, shelf_frames, broadcast })
        };
        let tables = corpus
            .streams
            .iter()
            .zip(sources.iter().copied())
            .map(|(stream, source)| source.map(|source| table((stream, source))).transpose());
        Ok(Some(Self {
            tables: tables.collect::<Result<_>>()?,
            lengths: lengths.clone(),
            varies_by_sweep,
            computes: corpus.computes(),
            shelves: Mutex::new(Shelves { unused: (0..shelves).collect(), ..Shelves::default() }),
        }))
    }

    /// Lets go of the windows before `current`; of all, if there is none. A worker that is still in
    /// one of them holds it by itself.
    fn move_to(&self, current: Option<&WindowId>) {
        let is_ahead = |place| current.is_some_and(|current| place >= (current.sweep, current.index));
        lock(&self.shelves).windows.retain(|&(place, _)| is_ahead(place));
    }

    /// Gives each chunk of a window a shelf, unless windows that are still in use have too many.
    fn make_resident(&self, window: &WindowId) -> Option<Arc<ResidentWindow>> {
        // A run whose corpora have changed no longer has windows of whole chunks.
        window.shares.is_none().then_some(())?;
        let Shelves { unused, chunks, windows } = &mut *lock(&self.shelves);
        let place = (window.sweep, window.index);
        if let Some((_, resident)) = windows.iter().find(|(known, _)| *known == place) {
            return Some(resident.clone());
        }

        let sweep = if self.varies_by_sweep { window.sweep } else { 0 };
        let keys = || window.chunks.iter().map(|&chunk| (sweep, chunk));
        let missing = |chunks: &HashMap<_, _>| keys().filter(|key| !chunks.contains_key(key)).count();
        let (own, mut short): (HashSet<_>, _) =
            (keys().collect(), missing(chunks).saturating_sub(unused.len()));
        chunks.retain(|key, chunk| {
            let in_the_way = short > 0 && !own.contains(key);
            // A chunk that could not be read gets another try.
            let failed = matches!(chunk.starts.get(), Some(Err(_)));
            let evicted = (in_the_way || failed) && Arc::strong_count(chunk) == 1;
            if evicted {
                unused.push(chunk.shelf);
                short -= usize::from(in_the_way);
            }
            !evicted
        });
        if missing(chunks) > unused.len() {
            return None;
        }

        let mut shelve =
            || Arc::new(ResidentChunk { shelf: unused.pop().expect("counted"), starts: OnceLock::new() });
        let resident = Arc::new(ResidentWindow {
            chunks: keys().map(|key| chunks.entry(key).or_insert_with(&mut shelve).clone()).collect(),
            claimed: AtomicUsize::new(0),
            announced: AtomicBool::new(false),
        });
        windows.push((place, resident.clone()));
        Some(resident)
    }
}
