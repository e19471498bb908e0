//! Loads a model.

use std::path::Path;

use derive_setters::Setters;
use framefeed_core::{Bytes, Device, Error, Result, limits};
use framefeed_io::files::StampedFile;

use crate::evaluator::Evaluator;
use crate::runtime::{self, LoadedModel, Loader};
use crate::source::ModelSource;

const MAX_THREADS: u64 = 1024;

/// How to load a model.
#[derive(Clone, Debug, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct Options {
    /// Where it runs. A GPU that cannot be used is an error. Default: the CPU.
    pub device: Device,
    /// The threads that share one call. Default: only the caller's.
    pub threads: usize,
    /// Which of an ONNX input's two free axes is the batch's, where their names do not tell.
    pub batch_axis: Option<usize>,
}

impl Default for Options {
    fn default() -> Self {
        Self { device: Device::Cpu, threads: 1, batch_axis: None }
    }
}

impl Options {
    /// Loads the CNTK or ONNX model in a file. The contents tell which it is.
    pub fn load(&self, file: impl Into<StampedFile>) -> Result<Evaluator> {
        let file = file.into();
        let (path, bytes) = (file.path(), file.read()?);
        self.check()?;
        self.open(bytes, Some(path)).map_err(|error| error.in_file(path))
    }

    /// Loads a model from the contents of its file, which must hold all its weights.
    pub fn load_bytes(&self, bytes: &[u8]) -> Result<Evaluator> {
        self.check()?;
        self.open(Bytes::copy_from_slice(bytes), None)
    }

    /// Fails if no model could run with these options here.
    fn check(&self) -> Result<()> {
        if self.threads == 0 {
            return Err(Error::config("a model needs at least 1 thread"));
        }
        limits::check("the number of threads", self.threads as u64, MAX_THREADS)?;
        runtime::require(self.device)
    }

    fn open(&self, bytes: Bytes, path: Option<&Path>) -> Result<Evaluator> {
        let ModelSource { mut model, declared } = ModelSource::read(bytes)?;
        let (folder, weight_files) = runtime::find_weights(&mut model, path)?;
        let loader =
            Loader { device: self.device, threads: self.threads, batch_axis: self.batch_axis, folder };
        let model = match declared {
            Some(declared) => LoadedModel::of_declared(&model, declared, &loader)?,
            None => LoadedModel::of_unknown(model, &loader)?,
        };
        Ok(Evaluator::new(model, weight_files))
    }
}

/// Loads the CNTK or ONNX model in a file, with the default [`Options`].
pub fn load(path: impl AsRef<Path>, device: Device) -> Result<Evaluator> {
    Options::default().device(device).load(path)
}

/// Loads a CNTK or ONNX model from the contents of its file, with the default [`Options`].
pub fn load_bytes(bytes: &[u8], device: Device) -> Result<Evaluator> {
    Options::default().device(device).load_bytes(bytes)
}

/// The CPU, and each GPU that models can run on here.
pub fn devices() -> Vec<Device> {
    [Device::Cpu].into_iter().chain((0..runtime::usable_gpus()).map(Device::Cuda)).collect()
}
