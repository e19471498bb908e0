//! One array of a minibatch on the device, and the streams that it is lent to.

use std::sync::{Arc, Mutex, Weak};

use cudarc::driver::{CudaSlice, CudaStream, CudaView, DevicePtrMut, DeviceRepr, ValidAsZeroBits, sys};
use framefeed_core::half::{bf16, f16};
use framefeed_core::sync::{lock, unpoisoned};
use framefeed_core::{Buffer, Dtype, Error, HeapAllocator, Pool, Result};
use smallvec::SmallVec;

use crate::Gpu;
use crate::driver::Visit;
use crate::failure::ExplainFailure;
use crate::gpu::Owned;
use crate::ring::{Block, Ring};

/// What a [`DeviceArray`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ValueType {
    /// The values of a stream.
    Float(Dtype),
    /// Class ids, indices, offsets or lengths, as `u32`. Each also fits an `i32`.
    Index,
}

impl ValueType {
    /// Bytes in one value.
    pub fn size(self) -> usize {
        if let Self::Float(dtype) = self { dtype.size() } else { size_of::<u32>() }
    }
}

/// The Rust type of a [`ValueType`].
pub trait DeviceValue: DeviceRepr + ValidAsZeroBits + bytemuck::Pod + Default {
    /// This type's tag.
    const TYPE: ValueType;
}

macro_rules! device_values {
    ($($type:ty => $tag:expr),*) => {
        $(impl DeviceValue for $type {
            const TYPE: ValueType = $tag;
        })*
    };
}

device_values!(
    f32 => ValueType::Float(Dtype::F32),
    f64 => ValueType::Float(Dtype::F64),
    f16 => ValueType::Float(Dtype::F16),
    bf16 => ValueType::Float(Dtype::Bf16),
    u32 => ValueType::Index
);

/// A flat array on the device. It owns its memory, and can be sent to any thread.
///
/// Its copy may still be under way. Work on the [`stream`](Self::stream) waits for that, and the
/// array may be dropped as soon as the work has been *launched*: the memory is not reused before it
/// is done. For any other stream, call [`lend_to`](Self::lend_to) first.
pub struct DeviceArray {
    /// It is there until the array is dropped or given up.
    block: Option<Owned<Block>>,
    value_type: ValueType,
    len: usize,
    home: Weak<Ring>,
    borrowers: Mutex<SmallVec<[Arc<CudaStream>; 2]>>,
}

impl DeviceArray {
    pub(crate) fn new(block: Owned<Block>, value_type: ValueType, len: usize, home: &Arc<Ring>) -> Self {
        Self { block: Some(block), value_type, len, home: Arc::downgrade(home), borrowers: Mutex::default() }
    }

    fn block(&self) -> &Owned<Block> {
        self.block.as_ref().expect("taken only at the end")
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The type of the values.
    pub fn value_type(&self) -> ValueType {
        self.value_type
    }

    /// The device.
    pub fn gpu(&self) -> &Gpu {
        &self.block().gpu
    }

    /// The stream on which to use the array: the [`Gpu`]'s.
    pub fn stream(&self) -> &Arc<CudaStream> {
        self.gpu().stream()
    }

    /// The address of the first value, for a kernel of your own. It is aligned to 256 bytes.
    pub fn pointer(&self) -> sys::CUdeviceptr {
        self.block().memory.address
    }

    /// The values, as an argument for a launch through cudarc.
    pub fn view<T: DeviceValue>(&self) -> Result<CudaView<'_, T>> {
        self.check_type::<T>()?;
        // SAFETY: any bytes are a valid `T`, and the allocation is aligned for every type.
        Ok(unsafe { self.block().memory.slice.transmute(self.len) }.expect("the block was taken for them"))
    }

    /// Makes `stream` wait for the copy, and the memory's next use wait for all that `stream` has
    /// been given by the time the array is dropped. The host waits for neither.
    pub fn lend_to(&self, stream: &Arc<CudaStream>) -> Result<()> {
        self.check_context(stream)?;
        // The per-thread default stream is another on the thread that drops the array, but each is
        // ordered with the legacy one.
        let stream = if is_default(stream) { self.gpu().context().default_stream() } else { stream.clone() };
        let mut borrowers = lock(&self.borrowers);
        if !borrowers.iter().any(|known| known.cu_stream() == stream.cu_stream()) {
            self.make_wait(&stream)?;
            borrowers.push(stream);
        }
        Ok(())
    }

    pub(crate) fn check_context(&self, stream: &CudaStream) -> Result<()> {
        let gpu = self.gpu();
        if stream.context().cu_ctx() != gpu.context().cu_ctx() {
            let message =
                format!("the array is on cuda:{}, and the stream is of another CUDA context", gpu.ordinal());
            return Err(Error::config(message));
        }
        Ok(())
    }

    /// Holds `stream` back until the array has been written.
    pub(crate) fn make_wait(&self, stream: &CudaStream) -> Result<()> {
        let _entered = self.gpu().enter()?;
        stream.wait(&self.block().ready).trying_to("wait for a copy")
    }

    /// Makes the memory's next use wait for what `stream` has been given so far, and lets go of `stream`.
    pub(crate) fn take_back_from(&self, stream: Arc<CudaStream>) {
        let Ok(_visit) = Visit::begin() else { return std::mem::forget(stream) };
        self.block().used_until_now(&stream);
        // This may be the last handle to the object, and freeing it calls the driver, which needs the visit.
        drop(stream);
    }

    /// Gives up the memory, with no copy. It then belongs to the [`stream`](Self::stream), and the
    /// uploader allocates another block in its place.
    pub fn into_slice<T: DeviceValue>(mut self) -> Result<CudaSlice<T>> {
        self.check_type::<T>()?;
        let stream = self.stream().clone();
        self.lend_to(&stream)?;
        // The context stays current, as after any call of cudarc's, which needs it to free the slice.
        stream.context().bind_to_thread().trying_to("use the device")?;
        let _entered = self.gpu().enter()?;
        let others = unpoisoned(self.borrowers.get_mut())
            .iter()
            .filter(|other| other.cu_stream() != stream.cu_stream());
        others
            .into_iter()
            .try_for_each(|other| stream.join(other))
            .trying_to("wait for a buffer's last use")?;

        self.block().await_uses_on(&stream)?;

        let address = self.block.take().expect("taken only here").into_inner().memory.slice.leak();
        // SAFETY: the allocation has no other owner now, and holds `len` values of `T`.
        let mut slice = unsafe { stream.upgrade_device_ptr(address, self.len) };
        // cudarc now knows of a write here, and makes other streams wait for it.
        drop(slice.device_ptr_mut(&stream));
        Ok(slice)
    }

    /// Copies the values to the host. It waits for the [`stream`](Self::stream).
    pub fn download(&self) -> Result<Buffer> {
        let mut buffer =
            Pool::new(Arc::new(HeapAllocator), 0).take::<u8>(self.len * self.value_type.size())?;
        let bytes = buffer.as_mut_slice::<u8>();
        self.lend_to(self.stream())?;
        read_back(self.gpu(), &self.block().memory.slice.slice(..bytes.len()), bytes)?;
        Ok(buffer)
    }

    fn check_type<T: DeviceValue>(&self) -> Result<()> {
        if T::TYPE != self.value_type || size_of::<T>() != self.value_type.size() {
            let wanted = std::any::type_name::<T>();
            return Err(Error::config(format!(
                "the array holds {:?}, and cannot be read as {wanted}",
                self.value_type
            )));
        }
        Ok(())
    }
}

/// Copies `values` to `out`, which is as long, and waits for that.
pub(crate) fn read_back<T: DeviceRepr>(gpu: &Gpu, values: &CudaView<'_, T>, out: &mut [T]) -> Result<()> {
    if out.is_empty() {
        return Ok(());
    }
    let (stream, _entered) = (gpu.stream(), gpu.enter()?);
    stream.memcpy_dtoh(values, out).and_then(|()| stream.synchronize()).trying_to("copy from the device")
}

impl Drop for DeviceArray {
    fn drop(&mut self) {
        if self.block.is_none() {
            return;
        }
        for stream in std::mem::take(unpoisoned(self.borrowers.get_mut())) {
            self.take_back_from(stream);
        }
        if let (Some(block), Some(home)) = (self.block.take(), self.home.upgrade()) {
            home.give_back(block);
        }
    }
}

impl std::fmt::Debug for DeviceArray {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "DeviceArray({} of {:?} on cuda:{})", self.len, self.value_type, self.gpu().ordinal())
    }
}

/// Handles 0 and 1 are the legacy default stream, and 2 is the thread's own.
pub(crate) fn is_default(stream: &CudaStream) -> bool {
    stream.cu_stream().addr() <= 2
}
