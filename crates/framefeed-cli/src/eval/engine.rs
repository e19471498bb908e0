//! The options that say how the model runs.

use std::path::Path;

use clap::Args;
use clap::builder::RangedU64ValueParser;
use framefeed::{Batching, Device, Result};
use framefeed_core::limits;
use framefeed_eval::{Evaluator, Options};

use crate::named_files::io;

/// The frames that a thread takes at once, unless one utterance has more.
const FRAMES_AT_ONCE: usize = 256;

#[derive(Args)]
pub(super) struct EngineArguments {
    /// Run the model on cpu, cuda or cuda:N [default: the config's device]
    #[arg(long)]
    device: Option<Device>,
    /// The only engine is ONNX Runtime
    #[arg(long = "engine", hide = true, value_parser = ["ort", "onnxruntime"])]
    _engine: Option<String>,
    /// The threads that run the model [default: the cores]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=1024))]
    threads: Option<usize>,
    /// Run so many utterances in one padded batch, if that changes none of the model's results
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=4096))]
    batch: usize,
    /// Which of an ONNX input's two free axes is the batch's, from 0 [default: as their names tell]
    #[arg(long, value_name = "AXIS")]
    pub(super) batch_axis: Option<usize>,
}

impl EngineArguments {
    pub(super) fn load(&self, model: &Path, configured: Device) -> Result<Evaluator> {
        let mut options = Options::default().device(self.device.unwrap_or(configured));
        options.batch_axis = self.batch_axis;
        options.load(io().stamp(model))
    }

    pub(super) fn threads(&self) -> usize {
        // A task on Ray gets only some of the cores, which it tells rayon.
        self.threads.unwrap_or_else(rayon::current_num_threads)
    }

    /// Whether utterances are to be run in padded batches.
    pub(super) fn pads(&self, model: &Evaluator, node: &str) -> bool {
        let pads = self.batch > 1 && model.pads_batches(&[node]);
        if self.batch > 1 && !pads {
            log::warn!(
                "utterances run one at a time, since padding would change the results or the model takes no batch"
            );
        }
        pads
    }

    pub(super) fn batching(&self, pads: bool) -> Batching {
        match pads {
            true => Batching::sequences(limits::MAX_BATCH).max_sequences(self.batch),
            false => Batching::sequences(FRAMES_AT_ONCE),
        }
    }
}
