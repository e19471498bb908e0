//! An array's use by a stream that may be gone before the array is.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use framefeed_core::Result;

use crate::array::{DeviceArray, is_default};

/// As [`DeviceArray::lend_to`], but only until this is dropped. The memory's next use waits for all
/// that the stream has been given by then, and the stream is never touched again.
///
/// It is for a stream of another library's, which may destroy it while the array is still held.
#[derive(Debug)]
pub struct Loan {
    array: Arc<DeviceArray>,
    /// `None` for a default stream, which lasts as long as the device.
    stream: Option<Arc<CudaStream>>,
}

impl Loan {
    /// Makes `stream` wait for the array's copy. The host does not wait.
    pub fn new(array: Arc<DeviceArray>, stream: Arc<CudaStream>) -> Result<Self> {
        if is_default(&stream) {
            return array.lend_to(&stream).map(|()| Self { array, stream: None });
        }
        array.check_context(&stream)?;
        array.make_wait(&stream).map(|()| Self { array, stream: Some(stream) })
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let Some(stream) = self.stream.take() {
            self.array.take_back_from(stream);
        }
    }
}
