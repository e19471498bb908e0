//! Sends minibatches on a stream of their own, ahead of the stream that uses them.

mod lane;

use std::sync::{Arc, Mutex};

use cudarc::driver::{CudaContext, CudaStream, DriverError, result};
use framefeed_core::destination::{Destination, Outgoing};
use framefeed_core::sync::lock;
use framefeed_core::{Allocator, BatchStream, Buffer, Error, Minibatch, Result};

use self::lane::{Lane, ResidentFrames, Route};
use crate::failure::ExplainFailure;
use crate::gpu::Owned;
use crate::kernel::Kernels;
use crate::memory::DeviceMemory;
use crate::transit::{HostMemory, IN_FLIGHT, Transit};
use crate::{DeviceBatch, DeviceStream, Gpu, PinnedAllocator};

/// Sends minibatches to a [`Gpu`].
///
/// Give it to a reader as its [`Destination`]. The reader then fills pinned buffers, and leaves
/// context, normalisation and the cast to the device. Or call [`upload`](Self::upload) by hand.
pub struct Uploader {
    gpu: Gpu,
    pinned: Arc<PinnedAllocator>,
    budget: Option<u64>,
    queue: Mutex<Owned<Queue>>,
}

/// The upload stream and all that its order protects.
struct Queue {
    /// It comes first, so that dropping it waits for the stream before the rest goes.
    transit: Transit,
    stream: Arc<CudaStream>,
    kernels: Kernels,
    tables: Vec<ResidentFrames>,
    /// One for each stream of a minibatch.
    lanes: Vec<Lane>,
    ring_size: usize,
}

impl Uploader {
    /// An uploader with a stream of its own on `gpu`.
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let _entered = gpu.enter()?;
        let stream = upload_stream(gpu).trying_to("make a stream")?;
        let (transit, kernels) = (Transit::new(&stream)?, Kernels::load(gpu)?);
        let queue = Queue { transit, stream, kernels, tables: Vec::new(), lanes: Vec::new(), ring_size: 4 };
        let pinned = Arc::new(PinnedAllocator::new(gpu));
        Ok(Self { gpu: gpu.clone(), pinned, budget: None, queue: Mutex::new(gpu.own(queue)) })
    }

    /// Sets the device memory, in bytes, that a reader of single frames may take for its windows.
    /// Default: a quarter of what is free when the reader is made.
    pub fn with_budget(self, bytes: u64) -> Self {
        Self { budget: Some(bytes), ..self }
    }

    /// Starts copying any minibatch, for use on the [`Gpu`]'s stream. If its memory came from this
    /// uploader's [`allocator`](Destination::allocator), the host does not wait for the copy.
    pub fn upload(&self, mut batch: Minibatch) -> Result<DeviceBatch> {
        let streams = batch.take_streams().into_iter().map(Outgoing::Filled).collect();
        let sent = self.send(batch.with_streams(streams))?;
        self.hand_over(&sent).map(|()| sent)
    }

    /// Runs `start`, and holds `memory` until the copies that it started are done, even if it fails.
    fn ship<T>(
        &self,
        mut memory: HostMemory,
        start: impl FnOnce(&mut Queue, &mut HostMemory) -> Result<T>,
    ) -> Result<T> {
        let (mut queue, _entered) = (lock(&self.queue), self.gpu.enter()?);
        let started = start(&mut queue, &mut memory);
        let held = queue.transit.hold(memory);
        started.and_then(|started| held.map(|()| started))
    }
}

fn upload_stream(gpu: &Gpu) -> Result<Arc<CudaStream>, DriverError> {
    // A second handle on the same context. On the user's, one more stream would make cudarc wait for
    // the device, and then track every buffer of every launch of theirs by events.
    let mut context = gpu.context().clone();
    if context.is_primary() {
        context = CudaContext::new(gpu.ordinal())?;
        // SAFETY: the uploader orders all use of its memory by its own events.
        unsafe { context.disable_event_tracking() };
    }
    // Its kernels are short, and must not queue behind all of a training step's.
    context.new_stream_with_priority(result::stream::get_priority_range()?.1)
}

impl Destination for Uploader {
    type Batch = DeviceBatch;

    fn allocator(&self) -> Arc<dyn Allocator> {
        self.pinned.clone()
    }

    fn in_flight(&self) -> usize {
        IN_FLIGHT
    }

    fn budget(&self) -> Result<u64> {
        let _entered = self.gpu.enter()?;
        let free = || Ok(self.gpu.context().mem_get_info().trying_to("ask for the free memory")?.0 as u64);
        self.budget.map_or_else(|| free().map(|free| free / 4), Ok)
    }

    fn start(&self, batches: usize) -> Result<()> {
        let (mut queue, _entered) = (lock(&self.queue), self.gpu.enter()?);
        queue.ring_size = batches;
        // The new workers can then have the pinned memory of the old ones.
        (0..IN_FLIGHT).try_for_each(|_| queue.transit.hold(HostMemory::default()))
    }

    fn reserve(&self, frames: u32, width: usize) -> Result<usize> {
        let (mut queue, _entered) = (lock(&self.queue), self.gpu.enter()?);
        let memory =
            DeviceMemory::new(&queue.stream, width.saturating_mul(size_of::<f32>() * frames as usize))
                .map_err(|error| {
                    error.note("that is for the shuffle window; a smaller budget leaves it on the host")
                })?;
        queue.tables.push(ResidentFrames { memory, frames, width });
        Ok(queue.tables.len() - 1)
    }

    fn store(&self, table: usize, first: u32, frames: Buffer) -> Result<()> {
        self.ship(HostMemory { buffers: vec![frames], ..HostMemory::default() }, |queue, memory| {
            let table = queue.tables.get(table).ok_or_else(|| Error::config("no such table was reserved"))?;
            let offset = (table.width * size_of::<f32>()).saturating_mul(first as usize);
            // SAFETY: `ship` holds the memory.
            unsafe { table.memory.start_copy(offset, memory.buffers[0].as_slice()) }
        })
    }

    fn send(&self, mut batch: Minibatch<Outgoing>) -> Result<DeviceBatch> {
        let streams = self.ship(
            HostMemory { streams: batch.take_streams(), ..HostMemory::default() },
            |queue, memory| {
                let Queue { stream, kernels, tables, lanes, ring_size, .. } = queue;
                let route = Route { gpu: &self.gpu, stream, kernels, tables, ring_size: *ring_size };
                lanes.resize_with(lanes.len().max(memory.streams.len()), || Lane::new(self.allocator()));

                let mut sent: Vec<DeviceStream> = Vec::with_capacity(memory.streams.len());
                for (lane, outgoing) in lanes.iter_mut().zip(&memory.streams) {
                    let (info, layout) = outgoing.shared();
                    let places = match sent.iter().find(|earlier| Arc::ptr_eq(&earlier.layout, layout)) {
                        Some(earlier) => earlier.places.clone(),
                        // SAFETY: `ship` holds the memory.
                        None => unsafe { lane.send_places(&route, layout, &mut memory.buffers)? },
                    };
                    // SAFETY: as above.
                    let arrays = unsafe { lane.send_arrays(&route, outgoing)? };
                    sent.push(DeviceStream { info: info.clone(), layout: layout.clone(), arrays, places });
                }
                Ok(sent)
            },
        )?;
        Ok(DeviceBatch(batch.with_streams(streams)))
    }

    fn hand_over(&self, batch: &DeviceBatch) -> Result<()> {
        let _entered = self.gpu.enter()?;
        batch.lend_to(self.gpu.stream())
    }
}

impl std::fmt::Debug for Uploader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Uploader(cuda:{})", self.gpu.ordinal())
    }
}
