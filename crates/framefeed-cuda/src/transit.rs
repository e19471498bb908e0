//! Holds host buffers until the device has read them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::{CudaEvent, CudaStream, DriverError};
use framefeed_core::Buffer;
use framefeed_core::Result;
use framefeed_core::destination::Outgoing;

use crate::failure::ExplainFailure;

/// The sends whose buffers are held, which is how far the host can run ahead of the copies.
pub(crate) const IN_FLIGHT: usize = 3;

/// The host memory of one send.
#[derive(Default)]
pub(crate) struct HostMemory {
    pub(crate) streams: Vec<Outgoing>,
    pub(crate) buffers: Vec<Buffer>,
}

pub(crate) struct Transit {
    upload: Arc<CudaStream>,
    /// A ring, oldest first. Each event was recorded after the copies of its memory.
    slots: VecDeque<(CudaEvent, HostMemory)>,
}

impl Transit {
    pub(crate) fn new(upload: &Arc<CudaStream>) -> Result<Self> {
        let slot = |_| Ok((upload.context().new_event(None)?, HostMemory::default()));
        let slots = (0..IN_FLIGHT).map(slot).collect::<Result<_, _>>().trying_to("make an event")?;
        Ok(Self { upload: upload.clone(), slots })
    }

    /// Holds `memory` until all that the stream has been given is done. It waits for the oldest memory,
    /// and returns that to its pools.
    pub(crate) fn hold(&mut self, memory: HostMemory) -> Result<()> {
        let (event, oldest) = &mut self.slots[0];
        if let Err(error) = poll(event).and_then(|()| event.record(&self.upload)) {
            _ = self.upload.synchronize();
            return Err(error).trying_to("finish a copy");
        }
        *oldest = memory;
        self.slots.rotate_left(1);
        Ok(())
    }
}

/// Waits for `event`. The driver's own wait would also empty the device's memory pool, from which the
/// training may be allocating at every step.
fn poll(event: &CudaEvent) -> Result<(), DriverError> {
    let started = std::time::Instant::now();
    while !event.try_is_complete()? {
        // A short wait is for the bus, and a long one for the training.
        match started.elapsed() {
            waited if waited < Duration::from_micros(100) => std::thread::yield_now(),
            waited => std::thread::sleep((waited / 4).min(Duration::from_millis(1))),
        }
    }
    Ok(())
}

impl Drop for Transit {
    fn drop(&mut self) {
        _ = self.upload.synchronize();
    }
}
