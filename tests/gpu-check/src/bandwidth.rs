//! Times the uploader and the kernel beside plain copies.
#![allow(unsafe_code, reason = "CUDA")]

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use cudarc::driver::DevicePtr;
use framefeed::{Arrays, Dtype, KeyLookup, Layout, Minibatch, Origin, Random, Step, StreamBatch, StreamInfo};
use framefeed_core::Pool;
use framefeed_core::bstr::BStr;
use framefeed_core::destination::{Cell, Destination};
use framefeed_cuda::kernel::{Kernels, Launch};
use framefeed_cuda::{Gpu, Uploader};

const WIDTH: usize = 40;
const CONTEXT: usize = 5;
const DIM: usize = (2 * CONTEXT + 1) * WIDTH;

/// Bytes a second, of ours and of the plain copy that it is held against.
pub struct Rates {
    /// The uploader's or the kernel's.
    pub ours: f64,
    /// The plain copy's.
    pub copy: f64,
}

/// How much to move.
#[derive(Clone, Copy)]
pub struct Load {
    /// The bytes of one batch.
    pub bytes: usize,
    /// The batches in each timing.
    pub repeats: usize,
}

impl Load {
    /// The median rate of five timings of `launch`, which moves `bytes`, after one to warm up.
    fn rate(self, gpu: &Gpu, bytes: usize, mut launch: impl FnMut() -> Result<()>) -> Result<f64> {
        let mut time = |_| {
            let started = Instant::now();
            (0..self.repeats).try_for_each(|_| launch())?;
            gpu.synchronize()?;
            Ok(started.elapsed().as_secs_f64())
        };
        let mut times = (0..6).map(&mut time).collect::<Result<Vec<f64>>>()?.split_off(1);
        times.sort_by(f64::total_cmp);
        Ok((bytes * self.repeats) as f64 / times[2])
    }
}

struct NoKeys;

impl KeyLookup for NoKeys {
    fn key(&self, _: Origin) -> Cow<'_, BStr> {
        Cow::default()
    }
}

/// Minibatches that are already in pinned memory, beside copies of one pinned buffer.
pub fn upload(gpu: &Gpu, load: Load) -> Result<Rates> {
    let cells = load.bytes / (DIM * size_of::<f32>());
    let (stream, count) = (gpu.stream(), cells * DIM);
    // SAFETY: the values are written before they are read.
    let mut pinned = unsafe { gpu.context().alloc_pinned_with_flags::<f32>(count, 0)? };
    // SAFETY: it has room for `count`.
    unsafe { pinned.as_mut_ptr()?.write_bytes(1, count) };
    let mut target = stream.alloc_zeros::<f32>(count)?;
    let copy = load.rate(gpu, count * 4, || Ok(stream.memcpy_htod(&pinned, &mut target)?))?;

    let uploader = Uploader::new(gpu)?;
    let pool = Pool::ring(uploader.allocator(), uploader.in_flight() + 1);
    let (info, layout) =
        (Arc::new(StreamInfo::dense("x", [DIM])), Arc::new(Layout::packed(vec![cells as u32])?));
    let ours = load.rate(gpu, count * 4, || {
        let stream = StreamBatch::new(
            info.clone(),
            layout.clone(),
            Arrays::Dense { values: pool.take::<f32>(count)? },
        );
        uploader.upload(Minibatch::new(
            vec![stream],
            Vec::new(),
            Arc::new(NoKeys),
            cells,
            Step::default(),
        ))?;
        Ok(())
    })?;
    Ok(Rates { ours, copy })
}

/// The kernel on random frames with context 5+5 and normalisation, beside copies within the device.
/// Both count the bytes read once and the bytes written.
pub fn kernel(gpu: &Gpu, load: Load, dtype: Dtype) -> Result<Rates> {
    let (stream, num_cells) = (gpu.stream(), load.bytes / (DIM * dtype.size()));
    let mut random = Random::new(&[0]);
    let values: Vec<f32> = (0..(num_cells + 2) * WIDTH).map(|_| random.below(1000) as f32 / 100.0).collect();
    let cells: Vec<Cell> = (0..num_cells as u32).map(|cell| Cell::of(0, num_cells as u32, cell)).collect();
    let (normalizer, frames) = values.split_at(2 * WIDTH);
    let (normalizer, frames) = (stream.clone_htod(normalizer)?, stream.clone_htod(frames)?);
    let cells = stream.clone_htod(bytemuck::cast_slice::<_, u32>(&cells))?;
    let out = stream.alloc_zeros::<u8>(num_cells * DIM * dtype.size())?;

    let launch = Launch {
        frames: frames.device_ptr(stream).0,
        num_frames: num_cells as u32,
        width: WIDTH as u32,
        left: CONTEXT as u32,
        cells: cells.device_ptr(stream).0,
        num_cells: num_cells as u32,
        normalizer: normalizer.device_ptr(stream).0,
        out: out.device_ptr(stream).0,
        dim: DIM as u32,
        dtype,
    };
    let (kernels, moved) = (Kernels::load(gpu)?, frames.num_bytes() + cells.num_bytes() + out.num_bytes());
    // SAFETY: each was allocated above at the size that the launch gives.
    let ours = load.rate(gpu, moved, || unsafe { kernels.launch(stream, &launch) }.map_err(Into::into))?;
    let mut target = stream.alloc_zeros::<u8>(out.len())?;
    let copy = load.rate(gpu, 2 * out.len(), || Ok(stream.memcpy_dtod(&out, &mut target)?))?;
    Ok(Rates { ours, copy })
}
