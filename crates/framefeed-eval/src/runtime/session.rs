//! A graph in ONNX Runtime, which several threads can run at once.

use std::borrow::Cow;
use std::ffi::CString;
use std::path::PathBuf;
use std::ptr::{NonNull, null_mut};
use std::sync::Mutex;

use framefeed_core::sync::lock;
use framefeed_core::{Device, Error, ErrorKind, Result};
use ort::AsPointer;
use ort::ep::CUDA;
use ort::logging::LogLevel;
use ort::session::RunOptions;
use ort::session::builder::{GraphOptimizationLevel, SessionBuilder};
use ort::value::{DynValue, TensorRef, ValueRef};
use prost::Message;

use super::library;
use crate::onnx::proto::{Model, Value};

const WEIGHTS_FOLDER: &str = "session.model_external_initializers_file_folder_path";

/// The value of an input.
pub struct Feed<'a> {
    pub dims: Vec<usize>,
    pub values: FeedValues<'a>,
}

pub enum FeedValues<'a> {
    Floats(Cow<'a, [f32]>),
    Lengths(Vec<i64>),
}

/// The value of an output.
pub struct Fetched(DynValue);

impl Fetched {
    /// `None` if it is no tensor.
    pub fn dims(&self) -> Option<Vec<usize>> {
        Some(self.0.dtype().tensor_shape()?.iter().map(|&dim| dim as usize).collect())
    }

    pub fn floats(&self) -> Option<&[f32]> {
        self.0.try_extract_tensor().ok().map(|(_, values)| values)
    }

    pub fn integers(&self) -> Option<Vec<i64>> {
        let narrow =
            || Some(self.0.try_extract_tensor::<i32>().ok()?.1.iter().map(|&value| value.into()).collect());
        self.0.try_extract_tensor().ok().map(|(_, values)| values.to_vec()).or_else(narrow)
    }
}

/// The settings with which a model's sessions are opened.
pub struct Loader {
    pub device: Device,
    pub threads: usize,
    pub batch_axis: Option<usize>,
    /// Where the model's files of weights are.
    pub folder: Option<PathBuf>,
}

impl Loader {
    pub fn open(&self, model: &Model) -> Result<Session> {
        let mut builder = self.builder(self.threads)?;
        let Device::Cuda(number) = self.device else { return Session::new(builder, model, None) };
        // TensorFloat-32 would keep only ten bits of each factor.
        let provider =
            CUDA::default().with_device_id(number as i32).with_tf32(false).build().error_on_failure();
        builder = builder.with_execution_providers([provider]).map_err(failure(ErrorKind::Device))?;
        // It then warns of any operation that it leaves to the CPU.
        builder = builder.with_log_level(LogLevel::Warning).map_err(failure(ErrorKind::Device))?;
        Session::new(builder, model, Some(Mutex::new(())))
    }

    /// A session on the CPU that computes each node as it is written.
    pub fn open_as_written(&self, model: &Model) -> Result<Session> {
        let builder = self.builder(1)?.with_optimization_level(GraphOptimizationLevel::Disable);
        Session::new(builder.map_err(failure(ErrorKind::External))?, model, None)
    }

    fn builder(&self, threads: usize) -> Result<SessionBuilder> {
        let builder = SessionBuilder::new(library::environment()?).map_err(failure(ErrorKind::External))?;
        let builder = builder.with_intra_threads(threads).map_err(failure(ErrorKind::External))?;
        let builder = builder.with_log_level(LogLevel::Fatal).map_err(failure(ErrorKind::External))?;
        let Some(folder) = &self.folder else { return Ok(builder) };
        let folder =
            folder.to_str().ok_or_else(|| Error::config("the name of the model's folder is not UTF-8"))?;
        builder.with_config_entry(WEIGHTS_FOLDER, folder).map_err(failure(ErrorKind::External))
    }
}

fn failure<R>(kind: ErrorKind) -> impl Fn(ort::Error<R>) -> Error {
    move |error| Error::new(kind, format!("ONNX Runtime: {}", error.message().trim()))
}

pub struct Session {
    session: ort::session::Session,
    run_options: RunOptions,
    inputs: Vec<CString>,
    outputs: Vec<CString>,
    /// Runs on a GPU take turns.
    turn: Option<Mutex<()>>,
}

impl Session {
    fn new(mut builder: SessionBuilder, model: &Model, turn: Option<Mutex<()>>) -> Result<Self> {
        let names = |values: &[Value]| {
            let names = values.iter().map(|value| CString::new(&*value.name).ok());
            names
                .collect::<Option<_>>()
                .ok_or_else(|| Error::malformed("an input or output has a zero in its name"))
        };
        let (inputs, outputs) = (names(&model.graph.inputs)?, names(&model.graph.outputs)?);
        let session =
            builder.commit_from_memory(&model.encode_to_vec()).map_err(failure(ErrorKind::Malformed))?;
        let mut run_options = RunOptions::new().map_err(failure(ErrorKind::External))?;
        run_options.set_log_level(LogLevel::Fatal).map_err(failure(ErrorKind::External))?;
        Ok(Self { session, run_options, inputs, outputs, turn })
    }

    /// `feeds` has a value for each input of the graph, and the result for each output.
    ///
    /// The crate `ort` lets only one thread run a session, which would take a copy of the weights for each.
    pub fn run(&self, feeds: &[Feed<'_>]) -> Result<Vec<Fetched>> {
        assert_eq!(feeds.len(), self.inputs.len());
        let given = feeds
            .iter()
            .map(Feed::view)
            .collect::<ort::Result<Vec<_>>>()
            .map_err(failure(ErrorKind::External))?;
        let given_pointers: Vec<_> = given.iter().map(|value| value.ptr()).collect();
        let [inputs, outputs] =
            [&self.inputs, &self.outputs].map(|names| Vec::from_iter(names.iter().map(|name| name.as_ptr())));
        let mut results = vec![null_mut(); outputs.len()];
        let _turn = self.turn.as_ref().map(lock);
        // SAFETY: each list has the length that is given for it, and all that they point to outlives the call.
        // ONNX Runtime documents `Run` as safe to call from several threads; on a GPU it is not relied on.
        let status = unsafe {
            ort::Error::result_from_status((ort::api().Run)(
                self.session.ptr().cast_mut(),
                self.run_options.ptr(),
                inputs.as_ptr(),
                given_pointers.as_ptr(),
                inputs.len(),
                outputs.as_ptr(),
                outputs.len(),
                results.as_mut_ptr(),
            ))
        };
        status.map_err(failure(ErrorKind::External))?;
        let allocator = self.session.allocator();
        // SAFETY: a run that succeeds hands over one new value for each output, which shares its allocator.
        let own =
            |result| Some(Fetched(unsafe { DynValue::from_ptr(NonNull::new(result)?, Some(allocator)) }));
        let results = Vec::from_iter(results.into_iter().map(own)).into_iter().collect::<Option<_>>();
        results.ok_or_else(|| Error::new(ErrorKind::External, "ONNX Runtime left out an output"))
    }
}

impl Feed<'_> {
    fn view(&self) -> ort::Result<ValueRef<'_>> {
        Ok(match &self.values {
            FeedValues::Floats(values) => {
                TensorRef::from_array_view((&self.dims[..], &values[..]))?.into_dyn()
            }
            FeedValues::Lengths(values) => {
                TensorRef::from_array_view((&self.dims[..], &values[..]))?.into_dyn()
            }
        })
    }
}
