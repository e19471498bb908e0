//! What a format is given to open its streams, and what it gives back.

use std::any::Any;
use std::sync::Arc;

use framefeed_core::Rate;
use framefeed_io::files::InputFiles;
use framefeed_io::{Deserializer, Vectors};
use framefeed_pipeline::SequenceStep;

use crate::{Config, StreamConfig};

/// The streams that one deserializer is to serve. Only audio and a format with fields get more than one.
pub(crate) struct Request<'a> {
    pub(crate) config: &'a Config,
    numbers: &'a [usize],
    /// The rate of the first other stream that has frames in time.
    pub(crate) frame_rate: Option<Rate>,
    /// The rate of the first other stream that runs in time at all, such as a waveform.
    pub(crate) any_rate: Option<Rate>,
}

impl<'a> Request<'a> {
    pub(crate) fn new(config: &'a Config, numbers: &'a [usize]) -> Self {
        Self { config, numbers, frame_rate: None, any_rate: None }
    }

    pub(crate) fn streams(&self) -> impl Iterator<Item = (&'a str, &'a StreamConfig)> {
        let streams = self.numbers.iter().filter_map(|&number| self.config.streams.get_index(number));
        streams.map(|(name, stream)| (name.as_str(), stream))
    }

    /// The first stream's name.
    pub(crate) fn name(&self) -> &'a str {
        self.streams().next().expect("a stream").0
    }

    /// The first stream's table.
    pub(crate) fn stream(&self) -> &'a StreamConfig {
        &self.config.streams[self.numbers[0]]
    }

    /// The first stream's files.
    pub(crate) fn files(&self) -> InputFiles {
        self.config.files_of(self.stream())
    }

    /// What a vector means in the first stream.
    pub(crate) fn vectors(&self) -> Vectors {
        match (self.stream().broadcast, self.stream().dim) {
            (true, _) => Vectors::OneSample,
            (false, Some(1)) => Vectors::OneValueAFrame,
            (false, _) => Vectors::Refused,
        }
    }
}

/// The open files of a stream.
#[non_exhaustive]
pub struct Opened {
    /// What reads them. It also lists them, as its [`input_files`](Deserializer::input_files).
    pub deserializer: Arc<dyn Deserializer>,
    /// What the stream's table asks to be computed from each sequence.
    pub steps: Vec<Arc<dyn SequenceStep>>,
    /// The same for each further stream, if it serves several that compute.
    pub(crate) later_steps: Vec<Vec<Arc<dyn SequenceStep>>>,
    concrete: Arc<dyn Any + Send + Sync>,
}

impl Opened {
    pub(crate) fn new(deserializer: impl Deserializer + 'static) -> Self {
        let concrete = Arc::new(deserializer);
        Self { deserializer: concrete.clone(), steps: Vec::new(), later_steps: Vec::new(), concrete }
    }

    /// The deserializer as its own type, for what only its format knows.
    pub fn as_format<D: Deserializer + 'static>(&self) -> Option<&D> {
        self.concrete.downcast_ref()
    }
}
