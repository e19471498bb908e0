//! Allocates device memory. The uploader keeps the order of its own by events, not through cudarc.

use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DeviceRepr, result, sys};
use framefeed_core::Result;

use crate::failure::{ExplainFailure, failure};

/// Room for `len` values, which are whatever the memory held.
pub(crate) fn allocate<T: DeviceRepr + Pod>(stream: &Arc<CudaStream>, len: usize) -> Result<CudaSlice<T>> {
    let (bytes, ordinal) = (len * size_of::<T>(), stream.context().ordinal());
    // SAFETY: any bytes are a valid `T`.
    unsafe { stream.alloc(len) }.trying_to(format_args!("allocate {bytes} bytes on cuda:{ordinal}"))
}

/// It is allocated, written and freed on one stream.
pub(crate) struct DeviceMemory {
    pub(crate) slice: CudaSlice<u8>,
    pub(crate) address: sys::CUdeviceptr,
}

impl DeviceMemory {
    pub(crate) fn new(stream: &Arc<CudaStream>, bytes: usize) -> Result<Self> {
        let slice = allocate::<u8>(stream, bytes.max(1))?;
        let address = slice.device_ptr(stream).0;
        Ok(Self { slice, address })
    }

    /// Replaces `memory` if it has fewer than `bytes`. The contents are then lost.
    pub(crate) fn fit<'a>(
        memory: &'a mut Option<Self>,
        stream: &Arc<CudaStream>,
        bytes: usize,
    ) -> Result<&'a Self> {
        match memory.take().filter(|memory| memory.slice.len() >= bytes) {
            Some(fitting) => Ok(memory.insert(fitting)),
            None => Ok(memory.insert(Self::new(stream, bytes + bytes / 8)?)),
        }
    }

    /// Starts a copy of `bytes` to `offset`. The context must be current.
    ///
    /// # Safety
    /// `bytes` must be neither changed nor freed until the stream has done the copy.
    pub(crate) unsafe fn start_copy(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        if offset.saturating_add(bytes.len()) > self.slice.len() {
            return Err(failure("a copy would run past the end of its buffer"));
        }
        if bytes.is_empty() {
            return Ok(());
        }
        // SAFETY: the target was checked above, and the caller keeps the source.
        unsafe {
            result::memcpy_htod_async(self.address + offset as u64, bytes, self.slice.stream().cu_stream())
        }
        .trying_to("copy to the device")
    }
}
