//! Chooses an engine, and loads a model into it.

use std::path::Path;
use std::str::FromStr;

use derive_setters::Setters;
use framefeed_core::{Bytes, Device, Error, Result, limits};
use framefeed_io::files;

use crate::Evaluator;
use crate::source::Source;

/// It chooses the engine for programs that cannot, such as those on the C API.
const ENGINE_VARIABLE: &str = "FRAMEFEED_ENGINE";
const MAX_THREADS: u64 = 1024;

/// What runs a model. Each has a cargo feature of the name that it is parsed from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// `ort`: any ONNX model, on the CPU or a GPU. Its library is loaded at run time.
    OnnxRuntime,
    /// `tract`: the common operations, on the CPU, with no library to install.
    Tract,
}

impl FromStr for Engine {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "ort" | "onnxruntime" => Ok(Self::OnnxRuntime),
            "tract" => Ok(Self::Tract),
            _ => {
                Err(Error::config(format!("there is no engine {text:?}; the engines are `ort` and `tract`")))
            }
        }
    }
}

/// How to load a model.
#[derive(Clone, Debug, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct Options {
    /// Where it runs. A GPU that cannot be used is an error. Default: the CPU.
    pub device: Device,
    /// Default: that of the variable `FRAMEFEED_ENGINE`. Without it, tract runs what it can if the build has it,
    /// and ONNX Runtime runs the rest.
    pub engine: Option<Engine>,
    /// The threads that share one call, on ONNX Runtime. Default: only the caller's.
    pub threads: usize,
    /// Which of an ONNX input's two free axes is the batch's, where their names do not tell.
    pub batch_axis: Option<usize>,
}

impl Default for Options {
    fn default() -> Self {
        Self { device: Device::Cpu, engine: None, threads: 1, batch_axis: None }
    }
}

impl Options {
    /// Loads the CNTK or ONNX model in a file. The contents tell which it is.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Box<dyn Evaluator>> {
        let (path, engine) = (path.as_ref(), self.settle_engine()?);
        self.load_into(engine, files::read(path)?, Some(path)).map_err(|error| error.in_file(path))
    }

    /// Loads a model from the contents of its file, which must hold all its weights.
    pub fn load_bytes(&self, bytes: &[u8]) -> Result<Box<dyn Evaluator>> {
        self.load_into(self.settle_engine()?, Bytes::copy_from_slice(bytes), None)
    }

    /// The engine, which is known to work here, or `None` if the model is to decide.
    fn settle_engine(&self) -> Result<Option<Engine>> {
        if self.threads == 0 {
            return Err(Error::config("a model needs at least 1 thread"));
        }
        limits::check("the number of threads", self.threads as u64, MAX_THREADS)?;
        let named = std::env::var(ENGINE_VARIABLE).ok().filter(|name| !name.is_empty());
        let engine = match (self.engine, named) {
            (Some(engine), _) => engine,
            (None, Some(name)) => name.parse().map_err(|error: Error| error.context(ENGINE_VARIABLE))?,
            _ if !cfg!(feature = "ort") => Engine::Tract,
            _ if !cfg!(feature = "tract") || self.device != Device::Cpu => Engine::OnnxRuntime,
            _ => return Ok(None),
        };
        engine.require(self.device).map(|()| Some(engine))
    }

    #[cfg_attr(not(feature = "ort"), allow(unused_variables))]
    fn load_into(
        &self,
        engine: Option<Engine>,
        bytes: Bytes,
        path: Option<&Path>,
    ) -> Result<Box<dyn Evaluator>> {
        match engine {
            #[cfg(feature = "ort")]
            Some(Engine::OnnxRuntime) => crate::runtime::load(Source::read(bytes)?, path, self),
            #[cfg(feature = "tract")]
            Some(Engine::Tract) => crate::tract::load(Source::read(bytes)?, self),
            #[cfg(all(feature = "ort", feature = "tract"))]
            None => crate::tract::load(Source::read(bytes.clone())?, self).or_else(|refusal| {
                log::debug!("tract refuses the model: {refusal}");
                crate::runtime::require(self.device).map_err(|_| refusal)?;
                crate::runtime::load(Source::read(bytes)?, path, self)
            }),
            #[cfg(not(all(feature = "ort", feature = "tract")))]
            _ => unreachable!("the engine is one that the build has"),
        }
    }
}

impl Engine {
    fn require(self, device: Device) -> Result<()> {
        let lacking =
            |feature| format!("this build lacks the engine, which is framefeed-eval's feature `{feature}`");
        let fault = match self {
            #[cfg(feature = "ort")]
            Self::OnnxRuntime => return crate::runtime::require(device),
            #[cfg(not(feature = "ort"))]
            Self::OnnxRuntime => lacking("ort"),
            Self::Tract if !cfg!(feature = "tract") => lacking("tract"),
            Self::Tract if device == Device::Cpu => return Ok(()),
            Self::Tract => format!("the GPU {device} was asked for, but tract runs on the CPU only"),
        };
        Err(Error::config(fault))
    }
}

/// Loads the CNTK or ONNX model in a file, with the default [`Options`].
pub fn load(path: impl AsRef<Path>, device: Device) -> Result<Box<dyn Evaluator>> {
    Options::default().device(device).load(path)
}

/// Loads a CNTK or ONNX model from the contents of its file, with the default [`Options`].
pub fn load_bytes(bytes: &[u8], device: Device) -> Result<Box<dyn Evaluator>> {
    Options::default().device(device).load_bytes(bytes)
}

/// The CPU, and each GPU that models can run on here.
pub fn devices() -> Vec<Device> {
    #[cfg(feature = "ort")]
    let gpus = crate::runtime::usable_gpus();
    #[cfg(not(feature = "ort"))]
    let gpus = 0;
    [Device::Cpu].into_iter().chain((0..gpus).map(Device::Cuda)).collect()
}
