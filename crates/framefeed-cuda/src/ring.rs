//! Recycles the device memory of one array of successive minibatches.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use cudarc::driver::{CudaEvent, CudaStream, DriverError};
use framefeed_core::Result;
use framefeed_core::sync::{lock, unpoisoned};

use crate::Gpu;
use crate::failure::ExplainFailure;
use crate::gpu::Owned;
use crate::memory::DeviceMemory;

/// Device memory, with the events that pass it between the upload stream and its users.
pub(crate) struct Block {
    /// It comes first, so that it is dropped before the memory is freed.
    uses: Mutex<Uses>,
    pub(crate) memory: DeviceMemory,
    /// Recorded once the contents have been written.
    pub(crate) ready: CudaEvent,
}

/// Where the streams that used a block last stood when they gave it back.
struct Uses {
    upload: Arc<CudaStream>,
    events: Vec<CudaEvent>,
    recorded: usize,
    /// Whether a use could not be noted, so that the block is never safe to write again.
    is_lost: bool,
}

/// The uses that are noted before it is asked which are over, so that their events can serve again.
const FEW_USES: usize = 8;

impl Uses {
    fn note(&mut self, stream: &CudaStream) -> Result<(), DriverError> {
        if self.recorded >= FEW_USES
            && let Some(over) = self.events[..self.recorded].iter().find(|event| event.is_complete())
        {
            return over.record(stream);
        }
        if self.recorded == self.events.len() {
            self.events.push(self.upload.context().new_event(None)?);
        }
        self.events[self.recorded].record(stream).map(|()| self.recorded += 1)
    }

    /// Holds back the upload stream, and not the host, until those streams have got there.
    fn await_all(&mut self) -> Result<()> {
        self.hold_back(&self.upload).map(|()| self.recorded = 0)
    }

    fn hold_back(&self, stream: &CudaStream) -> Result<()> {
        let recorded = &self.events[..self.recorded];
        recorded.iter().try_for_each(|event| stream.wait(event)).trying_to("wait for a buffer's last use")
    }
}

impl Drop for Uses {
    fn drop(&mut self) {
        _ = self.await_all();
    }
}

impl Block {
    fn new(upload: &Arc<CudaStream>, bytes: usize) -> Result<Self> {
        let event = || upload.context().new_event(None).trying_to("make an event");
        let uses = Uses { upload: upload.clone(), events: vec![event()?], recorded: 0, is_lost: false };
        Ok(Self { uses: uses.into(), memory: DeviceMemory::new(upload, bytes)?, ready: event()? })
    }

    /// Notes that what `stream` has been given so far may use the block.
    pub(crate) fn used_until_now(&self, stream: &CudaStream) {
        let mut uses = lock(&self.uses);
        uses.is_lost |= uses.upload.context().bind_to_thread().and_then(|()| uses.note(stream)).is_err();
    }

    /// Holds back `stream` until the uses that have been noted are over.
    pub(crate) fn await_uses_on(&self, stream: &CudaStream) -> Result<()> {
        lock(&self.uses).hold_back(stream)
    }
}

#[derive(Default)]
pub(crate) struct Ring(Mutex<Blocks>);

#[derive(Default)]
struct Blocks {
    idle: VecDeque<Owned<Block>>,
    capacity: usize,
    /// The size of a new block.
    bytes: usize,
}

impl Ring {
    /// A block that the upload stream may write from now on.
    ///
    /// All `capacity` are made at first, and the one that was given back first is reused first. The
    /// last one given back would do, but each upload would then wait for the step before it.
    pub(crate) fn take(
        &self,
        gpu: &Gpu,
        upload: &Arc<CudaStream>,
        capacity: usize,
        bytes: usize,
    ) -> Result<Owned<Block>> {
        let mut blocks = lock(&self.0);
        if blocks.bytes < bytes {
            // Batches differ a little in size; with some room to spare a block soon fits them all.
            blocks.bytes = bytes + bytes / 8;
        }
        let size = blocks.bytes;
        while blocks.capacity < capacity {
            blocks.idle.push_front(gpu.own(Block::new(upload, size)?));
            blocks.capacity += 1;
        }
        let oldest = blocks.idle.pop_front();
        drop(blocks);
        match oldest.filter(|block| block.memory.slice.len() >= bytes) {
            Some(mut block) => unpoisoned(block.uses.get_mut()).await_all().map(|()| block),
            None => Block::new(upload, size).map(|block| gpu.own(block)),
        }
    }

    pub(crate) fn give_back(&self, block: Owned<Block>) {
        if lock(&block.uses).is_lost {
            return;
        }
        // Without memory pools a free makes the whole device wait, so a spare block is kept.
        let frees_on_a_stream = block.gpu.context().has_async_alloc();
        let mut blocks = lock(&self.0);
        if blocks.idle.len() < blocks.capacity || !frees_on_a_stream {
            blocks.idle.push_back(block);
        }
    }
}
