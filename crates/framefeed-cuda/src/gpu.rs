//! Opens a device, and keeps its context from leaking into the caller's thread.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, result};
use framefeed_core::Result;

use crate::driver::{self, Visit};
use crate::failure::{ExplainFailure, failure};

/// A CUDA device, and the stream on which its minibatches are used. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Gpu(Arc<Consumer>);

/// The stream on which the user computes. Only `drop` takes it out, to free it during a visit to the driver.
#[derive(Debug)]
struct Consumer(Option<Arc<CudaStream>>);

impl Gpu {
    /// The device with this number, and its default stream. A missing driver or device is an
    /// [`ErrorKind::Device`](framefeed_core::ErrorKind::Device) error.
    pub fn open(ordinal: usize) -> Result<Self> {
        let count = Self::count()?;
        if ordinal >= count {
            return Err(failure(format!("there is no device cuda:{ordinal}; this machine has {count}")));
        }
        let _visit = Visit::begin()?;
        let context = CudaContext::new(ordinal).trying_to(format_args!("open cuda:{ordinal}"))?;
        Ok(Self::from_stream(context.default_stream()))
    }

    /// The device of a stream that you already compute on, such as candle's.
    pub fn from_stream(stream: Arc<CudaStream>) -> Self {
        driver::watch_process();
        Self(Arc::new(Consumer(Some(stream))))
    }

    /// The number of devices.
    pub fn count() -> Result<usize> {
        driver::start()?;
        let _visit = Visit::begin()?;
        Ok(result::device::get_count().trying_to("count the devices")? as usize)
    }

    /// The device's number.
    pub fn ordinal(&self) -> usize {
        self.context().ordinal()
    }

    /// The device's name.
    pub fn name(&self) -> Result<String> {
        let _visit = Visit::begin()?;
        self.context().name().trying_to("ask for the device's name")
    }

    /// The stream on which minibatches are used.
    pub fn stream(&self) -> &Arc<CudaStream> {
        self.0.0.as_ref().expect("taken only by `drop`")
    }

    /// The device's context.
    pub fn context(&self) -> &Arc<CudaContext> {
        self.stream().context()
    }

    /// Waits until the stream has done its work, and so until the minibatches delivered so far are there.
    pub fn synchronize(&self) -> Result<()> {
        let _entered = self.enter()?;
        self.stream().synchronize().trying_to("wait for the stream")
    }

    /// Makes the context current for as long as the result lives.
    pub(crate) fn enter(&self) -> Result<Visit> {
        let visit = Visit::begin()?;
        self.context().bind_to_thread().trying_to("use the device").map(|()| visit)
    }

    pub(crate) fn own<T>(&self, value: T) -> Owned<T> {
        Owned { value: Some(value), gpu: self.clone() }
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        match Visit::begin() {
            Ok(_visit) => self.0 = None,
            Err(_) => std::mem::forget(self.0.take()),
        }
    }
}

/// Objects of a device, which are dropped with its context current on whatever thread that happens.
pub(crate) struct Owned<T> {
    value: Option<T>,
    pub(crate) gpu: Gpu,
}

impl<T> Owned<T> {
    pub(crate) fn into_inner(mut self) -> T {
        self.value.take().expect("taken only once")
    }
}

impl<T> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("taken only at the end")
    }
}

impl<T> DerefMut for Owned<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.value.as_mut().expect("taken only at the end")
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        let Some(value) = self.value.take() else { return };
        let Ok(_visit) = Visit::begin() else { return std::mem::forget(value) };
        _ = self.gpu.context().bind_to_thread();
        drop(value);
    }
}
