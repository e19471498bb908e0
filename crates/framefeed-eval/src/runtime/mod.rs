//! Runs models on ONNX Runtime.
//!
//! A sequence's state is explicit, so clones share one session and own a few small tensors.
//! What an ONNX model does not declare, such as the time axis of an output, is found by trial runs.

mod boundary;
#[allow(unsafe_code, reason = "it calls the CUDA driver")]
mod gpus;
mod library;
mod log_sigmoid;
mod model;
mod outputs;
mod padding;
mod port;
#[allow(unsafe_code, reason = "it calls ONNX Runtime")]
mod session;
mod streaming;
mod weights;

use framefeed_core::{Device, Error, ErrorKind, Result};
use ort::ep::{CUDA, ExecutionProvider};

pub use self::library::suggest_onnx_runtime;
pub use self::model::LoadedModel;
pub use self::padding::Padding;
pub use self::session::{Fetched, Loader};
pub use self::weights::find_weights;

/// Fails unless ONNX Runtime is installed, and can use the device.
pub fn require(device: Device) -> Result<()> {
    library::environment()?;
    let Device::Cuda(number) = device else { return Ok(()) };
    let refuse = |reason: &str| {
        Err(Error::new(ErrorKind::Device, format!("the GPU {device} was asked for, but {reason}")))
    };
    if !CUDA::is_available().unwrap_or(false) {
        return refuse("this ONNX Runtime has no CUDA provider; the Python package onnxruntime-gpu has");
    }
    match gpus::count() {
        count if number >= count => refuse(&format!("the CUDA driver shows {count} GPUs")),
        _ => Ok(()),
    }
}

/// The driver is asked first, so that nothing is searched for on a machine without a GPU.
pub fn usable_gpus() -> usize {
    Some(gpus::count()).filter(|&count| count > 0 && require(Device::Cuda(0)).is_ok()).unwrap_or(0)
}
