//! Where a reader's batches are finished: on the host, or on a device.

use std::sync::Arc;

use framefeed_core::destination::Destination;
use framefeed_core::{Error, HeapAllocator, Minibatch, Pool, Result};
use framefeed_randomizer::{Mode, PlannedBatch};

use crate::corpus::losses::LeftOut;
use crate::fill::Filler;
use crate::fill::compact::{CompactFill, CompactSource};
use crate::fill::dense::FillScratch;
use crate::load::windows::{OpenWindow, ReadSettings};
use crate::residence::Residence;
use crate::residence::loader::Supplier;
use crate::{Corpus, ReaderOptions};

/// What each worker does with a planned batch.
pub(crate) type Fill<B> =
    dyn Fn(&PlannedBatch<OpenWindow>, &mut FillScratch) -> Result<(B, LeftOut)> + Send + Sync;

pub(crate) trait BackEnd<B>: Send + Sync {
    /// Sets up the buffers for one run of the workers.
    fn start(
        &self,
        corpus: &Arc<Corpus>,
        options: &ReaderOptions,
        threads: usize,
        depth: usize,
    ) -> Result<Arc<Fill<B>>>;

    /// Called on the caller's thread as a batch is delivered.
    fn hand_over(&self, _batch: &B) -> Result<()> {
        Ok(())
    }
}

/// The caller holds a batch, and often the one before it, besides those in flight.
const HELD_BY_CALLER: usize = 2;

pub(crate) struct HostBackEnd;

impl BackEnd<Minibatch> for HostBackEnd {
    fn start(
        &self,
        corpus: &Arc<Corpus>,
        options: &ReaderOptions,
        threads: usize,
        depth: usize,
    ) -> Result<Arc<Fill<Minibatch>>> {
        let allocator = options.allocator.clone().unwrap_or_else(|| Arc::new(HeapAllocator));
        let pool = || Pool::new(allocator.clone(), depth + HELD_BY_CALLER);
        let filler = Filler::new(corpus.clone(), &options.batch, pool, threads, depth)?;
        Ok(Arc::new(move |planned, scratch| filler.fill(planned, scratch)))
    }
}

/// Sends batches to a device. It outlives the workers, so that seeking sends no frame again.
pub(crate) struct DeviceBackEnd<D> {
    destination: Arc<D>,
    /// What computes the frames of each dense stream.
    sources: Vec<Option<Arc<CompactSource>>>,
    residence: Option<Arc<Residence>>,
}

impl<D: Destination> DeviceBackEnd<D> {
    pub(crate) fn new(
        corpus: &Corpus,
        options: &ReaderOptions,
        settings: &ReadSettings,
        destination: D,
    ) -> Result<Self> {
        if options.allocator.is_some() {
            return Err(Error::config("a reader for a device takes the device's memory, and no allocator"));
        }
        let source = |stream| CompactSource::new(stream).map(Arc::new);
        let sources: Vec<_> = corpus.streams.iter().map(source).collect();
        // The device keeps whole chunks, which a scheduled window does not have.
        let reserve = || Residence::reserve(corpus, options, &sources, &destination);
        let residence = settings.schedule.is_none().then(reserve).transpose()?.flatten().map(Arc::new);
        Ok(Self { destination: Arc::new(destination), sources, residence })
    }
}

impl<D: Destination> BackEnd<D::Batch> for DeviceBackEnd<D> {
    fn start(
        &self,
        corpus: &Arc<Corpus>,
        options: &ReaderOptions,
        threads: usize,
        depth: usize,
    ) -> Result<Arc<Fill<D::Batch>>> {
        let destination = self.destination.clone();
        destination.start(depth + HELD_BY_CALLER)?;
        // A host buffer is held only while it is filled and sent.
        let held = threads.min(depth) + destination.in_flight();
        let pool = || Pool::ring(destination.allocator(), held);
        let filler = Filler::new(corpus.clone(), &options.batch, pool, threads, depth)?;
        let compact = |source: &Option<_>| source.clone().map(|source| CompactFill::new(source, pool));
        let fills: Vec<_> = self.sources.iter().map(compact).collect();
        let supply = |residence| {
            let staging = Pool::ring(destination.allocator(), held + 1);
            Supplier::start(residence, destination.clone(), staging)
        };
        let supplier = self.residence.clone().map(supply).transpose()?;
        let single_frames = options.batch.mode == Mode::Frames;

        Ok(Arc::new(move |planned, scratch| {
            let resident =
                supplier.as_ref().map_or(Ok(None), |supplier| supplier.supply(planned, scratch))?;
            let (batch, left_out) = filler.fill_outgoing(planned, scratch, |stream, scratch| {
                let stored =
                    resident.as_ref().and_then(|resident| resident.places(stream.number, stream.pieces));
                match (&fills[stream.number], stored) {
                    (Some(fill), Some((table, places))) => fill.referring(stream, table, places).map(Some),
                    // Single frames share none of their context.
                    (Some(fill), None) if !single_frames => fill.carrying(stream, scratch),
                    _ => Ok(None),
                }
            })?;
            Ok((destination.send(batch)?, left_out))
        }))
    }

    fn hand_over(&self, batch: &D::Batch) -> Result<()> {
        self.destination.hand_over(batch)
    }
}
