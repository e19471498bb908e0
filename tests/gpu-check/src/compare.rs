//! Compares what a slow consumer finds on the device with the CPU's minibatches.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use cudarc::driver::{CudaEvent, CudaSlice, CudaStream};
use framefeed::{Dtype, Element, Minibatch, Reader};
use framefeed_core::with_element;
use framefeed_cuda::{DeviceArray, DeviceBatch, Gpu, Uploader, ValueType};

use crate::cases::Case;

/// A consumer whose stream lags far behind its thread.
pub struct SlowConsumer {
    stream: Arc<CudaStream>,
    /// Clearing this so many times stands for a training step.
    ballast: (CudaSlice<u8>, usize),
    last_step: Option<CudaEvent>,
    /// The batches that came while the step before was still running.
    pub lagged: usize,
}

/// The bytes of each array of a minibatch, as the consumer's stream saw them.
pub struct Snapshot(Vec<Option<CudaSlice<u8>>>);

impl SlowConsumer {
    /// A consumer on `stream` that clears `ballast` bytes for about `step` before it looks at a batch.
    pub fn new(stream: &Arc<CudaStream>, ballast: usize, step: Duration) -> Result<Self> {
        let mut ballast = stream.alloc_zeros(ballast)?;
        stream.synchronize()?;
        let started = Instant::now();
        stream.memset_zeros(&mut ballast)?;
        stream.synchronize()?;
        let times = step.div_duration_f64(started.elapsed()).ceil() as usize;
        Ok(Self { stream: stream.clone(), ballast: (ballast, times.min(100)), last_step: None, lagged: 0 })
    }

    /// Queues a step and then a copy of each array, and drops the batch without waiting for either.
    pub fn consume(&mut self, batch: DeviceBatch) -> Result<Snapshot> {
        // Lending to the batch's own stream would hide a reader that fails to.
        if batch.streams()[0].lengths().stream() != &self.stream {
            batch.lend_to(&self.stream)?;
        }
        self.stream.context().bind_to_thread()?;
        self.lagged += usize::from(self.last_step.as_ref().is_some_and(|step| !step.is_complete()));
        (0..self.ballast.1).try_for_each(|_| self.stream.memset_zeros(&mut self.ballast.0))?;
        self.last_step = Some(self.stream.record_event(None)?);
        let arrays = batch
            .streams()
            .iter()
            .flat_map(|stream| stream.arrays().iter().chain([&**stream.lengths(), &**stream.offsets()]));
        Ok(Snapshot(arrays.map(|array| self.copy(array)).collect::<Result<_>>()?))
    }

    #[allow(unsafe_code, reason = "CUDA")]
    fn copy(&self, array: &DeviceArray) -> Result<Option<CudaSlice<u8>>> {
        let bytes = array.len() * array.value_type().size();
        if bytes == 0 {
            return Ok(None);
        }
        let copy = self.stream.alloc_zeros::<u8>(bytes)?;
        let (target, _) = cudarc::driver::DevicePtr::device_ptr(&copy, &self.stream);
        // SAFETY: both have `bytes`, and the array is lent to this stream.
        unsafe {
            cudarc::driver::result::memcpy_dtod_async(
                target,
                array.pointer(),
                bytes,
                self.stream.cu_stream(),
            )?
        };
        Ok(Some(copy))
    }
}

impl Snapshot {
    /// Waits for the copies, and fails unless they are the arrays of `expected`.
    pub fn check(&self, expected: &Minibatch) -> Result<()> {
        let mut copies = self.0.iter();
        for stream in expected.streams() {
            let count = stream.arrays().iter().count();
            let arrays = stream.arrays().iter().map(|array| array.as_slice::<u8>());
            let places = [stream.lengths(), stream.offsets()].map(bytemuck::cast_slice);
            for (number, expected) in arrays.chain(places).enumerate() {
                let mut found = Vec::new();
                if let Some(copy) = copies.next().context("an array is missing")? {
                    found.resize(copy.len(), 0);
                    copy.stream().memcpy_dtoh(copy, &mut found)?;
                    copy.stream().synchronize()?;
                }
                let kind = if number + 1 == count {
                    ValueType::Float(stream.info().dtype)
                } else {
                    ValueType::Index
                };
                ensure!(same(kind, &found, expected), "array {number} of `{}` differs", stream.info().name);
            }
        }
        Ok(())
    }
}

/// Bit for bit, except that arithmetic on a GPU gives every NaN one payload.
fn same(kind: ValueType, found: &[u8], expected: &[u8]) -> bool {
    fn is_nan(dtype: Dtype, bytes: &[u8]) -> bool {
        with_element!(dtype, T => bytemuck::pod_read_unaligned::<T>(bytes).to_f64().is_nan())
    }
    let both_nan = |a, b| matches!(kind, ValueType::Float(dtype) if is_nan(dtype, a) && is_nan(dtype, b));
    let mut pairs = found.chunks(kind.size()).zip(expected.chunks(kind.size()));
    found == expected || (found.len() == expected.len() && pairs.all(|(a, b)| a == b || both_nan(a, b)))
}

/// Reads a case on `gpu` and on the CPU, and returns the number of batches, which were all equal.
pub fn run(gpu: &Gpu, consumer: &mut SlowConsumer, case: &Case) -> Result<usize> {
    let corpus = Arc::new(case.streams.corpus(case.dtype)?);
    let uploader = case.budget.into_iter().fold(Uploader::new(gpu)?, Uploader::with_budget);
    let mut device = Reader::with_destination(corpus.clone(), case.options.clone(), uploader)?;
    let mut host = Reader::new(corpus, case.options.clone())?;

    let mut pairs = Vec::new();
    while let Some(expected) = host.next().transpose()? {
        let batch = device.next().context("the device's run ended early")??;
        ensure!(
            batch.keys().eq(expected.keys()) && batch.step() == expected.step(),
            "the keys or the step differ"
        );
        ensure!(device.state() == host.state(), "the states differ");
        pairs.push((consumer.consume(batch)?, expected));
    }
    ensure!(device.next().is_none(), "the device's run ended late");
    drop(device);
    for (number, (snapshot, expected)) in pairs.iter().enumerate() {
        snapshot.check(expected).with_context(|| format!("{}: batch {number}", case.name))?;
    }
    Ok(pairs.len())
}
