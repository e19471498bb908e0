//! The copies and the kernel that put one stream of a minibatch on the device.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use framefeed_core::destination::{Cell, CompactStream, Expansion, Frames, Outgoing};
use framefeed_core::{Allocator, Arrays, Buffer, Error, Layout, Pool, Result, Storage, limits};

use crate::failure::ExplainFailure;
use crate::kernel::{Kernels, Launch};
use crate::memory::DeviceMemory;
use crate::ring::Ring;
use crate::transit::IN_FLIGHT;
use crate::{DeviceArray, Gpu, ValueType};

/// Frames that stay on the device.
pub(super) struct ResidentFrames {
    pub(super) memory: DeviceMemory,
    pub(super) frames: u32,
    pub(super) width: usize,
}

/// What all lanes share. Its context is current.
pub(super) struct Route<'a> {
    pub(super) gpu: &'a Gpu,
    pub(super) stream: &'a Arc<CudaStream>,
    pub(super) kernels: &'a Kernels,
    pub(super) tables: &'a [ResidentFrames],
    pub(super) ring_size: usize,
}

impl Route<'_> {
    /// An array of `len` values from `ring`, which `write` starts to write on the upload stream.
    fn array(
        &self,
        ring: &Arc<Ring>,
        value_type: ValueType,
        len: usize,
        write: impl FnOnce(&DeviceMemory) -> Result<()>,
    ) -> Result<DeviceArray> {
        let block = ring.take(self.gpu, self.stream, self.ring_size, len * value_type.size())?;
        write(&block.memory)?;
        block.ready.record(self.stream).trying_to("note the end of a copy")?;
        Ok(DeviceArray::new(block, value_type, len, ring))
    }

    /// # Safety
    /// `bytes` must be kept as they are until the stream has copied them.
    unsafe fn copy(&self, ring: &Arc<Ring>, value_type: ValueType, bytes: &[u8]) -> Result<DeviceArray> {
        // SAFETY: passed on to the caller.
        self.array(ring, value_type, bytes.len() / value_type.size(), |memory| unsafe {
            memory.start_copy(0, bytes)
        })
    }
}

/// The memory for one stream of successive minibatches.
pub(super) struct Lane {
    values: Arc<Ring>,
    indices: [Arc<Ring>; 2],
    places: [Arc<Ring>; 2],
    host_places: Pool,
    /// Batches of single frames all have one layout, which is then sent once.
    last_places: Option<(Arc<Layout>, [Arc<DeviceArray>; 2])>,
    /// Only the upload stream uses these buffers, in order, so one of each is enough.
    cells: Option<DeviceMemory>,
    frames: Option<DeviceMemory>,
    normalizer: Option<(Arc<Expansion>, DeviceMemory)>,
}

impl Lane {
    pub(super) fn new(allocator: Arc<dyn Allocator>) -> Self {
        Self {
            values: Arc::default(),
            indices: Default::default(),
            places: Default::default(),
            host_places: Pool::ring(allocator, IN_FLIGHT + 1),
            last_places: None,
            cells: None,
            frames: None,
            normalizer: None,
        }
    }

    /// Sends the lengths and the offsets, through a buffer that it adds to `held`.
    ///
    /// # Safety
    /// That buffer must be kept as it is until the stream has done its copies.
    pub(super) unsafe fn send_places(
        &mut self,
        route: &Route<'_>,
        layout: &Arc<Layout>,
        held: &mut Vec<Buffer>,
    ) -> Result<[Arc<DeviceArray>; 2]> {
        if let Some((_, places)) = self.last_places.as_ref().filter(|(last, _)| last == layout) {
            return Ok(places.clone());
        }
        self.last_places = None;
        let count = layout.lengths().len();
        let buffer = held.push_mut(self.host_places.take::<u32>(2 * count)?);
        let (lengths, offsets) = buffer.as_mut_slice().split_at_mut(count);
        lengths.copy_from_slice(layout.lengths());
        offsets.copy_from_slice(layout.offsets());
        // SAFETY: passed on to the caller.
        let send = |ring, places: &[u32]| unsafe {
            route.copy(ring, ValueType::Index, bytemuck::cast_slice(places))
        };
        let places = [send(&self.places[0], lengths)?.into(), send(&self.places[1], offsets)?.into()];
        Ok(self.last_places.insert((layout.clone(), places)).1.clone())
    }

    /// # Safety
    /// `outgoing` must be kept as it is until the stream has done its copies.
    pub(super) unsafe fn send_arrays(
        &mut self,
        route: &Route<'_>,
        outgoing: &Outgoing,
    ) -> Result<Arrays<DeviceArray>> {
        match outgoing {
            Outgoing::Filled(stream) => {
                let indices = self.indices.iter().map(|ring| (ring, ValueType::Index));
                let values = (&self.values, ValueType::Float(stream.info().dtype));
                let mut targets = indices.take(stream.arrays().iter().count().saturating_sub(1));
                stream.arrays().try_map(|buffer| {
                    let (ring, value_type) = targets.next().unwrap_or(values);
                    // SAFETY: passed on to the caller.
                    unsafe { route.copy(ring, value_type, buffer.as_slice()) }
                })
            }
            // SAFETY: passed on to the caller.
            Outgoing::Compact(stream) => Ok(Arrays::Dense { values: unsafe { self.expand(route, stream)? } }),
        }
    }

    /// # Safety
    /// `stream` must be kept as it is until the upload stream has done its copies.
    unsafe fn expand(&mut self, route: &Route<'_>, stream: &CompactStream) -> Result<DeviceArray> {
        let CompactStream { info, layout, expansion, frames, cells } = stream;
        check(stream)?;
        let send = |memory: &mut Option<DeviceMemory>, buffer: &Buffer| {
            let memory = DeviceMemory::fit(memory, route.stream, buffer.as_slice::<u8>().len())?;
            // SAFETY: passed on to the caller.
            unsafe { memory.start_copy(0, buffer.as_slice()) }.map(|()| memory.address)
        };
        let (frames, num_frames) = match frames {
            Frames::Carried(frames) => {
                let count = frames.as_slice::<u8>().len() / (expansion.width * size_of::<f32>());
                (send(&mut self.frames, frames)?, u32::try_from(count).unwrap_or(u32::MAX))
            }
            Frames::Stored(table) => {
                let table = route.tables.get(*table).filter(|table| table.width == expansion.width);
                let table = table.ok_or_else(|| Error::config("no such table was reserved"))?;
                (table.memory.address, table.frames)
            }
        };
        let cells = send(&mut self.cells, cells)?;

        self.normalizer.take_if(|(known, _)| !Arc::ptr_eq(known, expansion));
        if let (None, Some(table)) = (&self.normalizer, &expansion.normalizer) {
            let memory = DeviceMemory::new(route.stream, size_of_val(&table[..]))?;
            // SAFETY: `stream` holds the expansion, which nothing can change while it is shared.
            unsafe { memory.start_copy(0, bytemuck::cast_slice(table))? };
            self.normalizer = Some((expansion.clone(), memory));
        }

        route.array(&self.values, ValueType::Float(info.dtype), layout.num_cells() * info.dim(), |out| {
            let launch = Launch {
                frames,
                num_frames,
                width: expansion.width as u32,
                left: expansion.left as u32,
                cells,
                num_cells: layout.num_cells() as u32,
                normalizer: self.normalizer.as_ref().map_or(0, |(_, memory)| memory.address),
                out: out.address,
                dim: info.dim() as u32,
                dtype: info.dtype,
            };
            // SAFETY: the sizes were checked, and all this memory is freed on the same stream.
            unsafe { route.kernels.launch(route.stream, &launch) }
        })
    }
}

/// Anyone can make a compact stream, and the kernel trusts its sizes.
fn check(CompactStream { info, layout, expansion, cells, .. }: &CompactStream) -> Result<()> {
    info.validate()?;
    let fits = info.storage == Storage::Dense
        && info.dim().is_multiple_of(expansion.width)
        && expansion.left < info.dim() / expansion.width
        && expansion.normalizer.as_ref().is_none_or(|table| table.len() == 2 * expansion.width)
        && cells.as_slice::<u8>().len() == layout.num_cells() * size_of::<Cell>();
    if !fits {
        return Err(Error::config(format!("the sizes in the compact stream `{}` do not agree", info.name)));
    }
    let bytes = layout.num_cells() as u64 * (info.dim() * info.dtype.size()) as u64;
    limits::check("the size of a minibatch's array in bytes", bytes, limits::MAX_BUFFER)
}
