//! Arguments that several commands take.

use std::path::PathBuf;

use clap::Args;
use framefeed::{Builder, Config, Corpus, Device, Error, ErrorKind, Reader, Result, State};
use framefeed_jobs::{Functions, JobConfig, input_files, refuse_to_replace};

use crate::named_files::io;
use crate::output::{Failure, Outcome};

#[derive(Args)]
pub(crate) struct ConfigArguments {
    /// The config file, or a corpus as `framefeed init` takes it
    pub(crate) config: PathBuf,
    /// Override a config key with a TOML value; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl ConfigArguments {
    pub(crate) fn load(&self) -> Result<Config> {
        Ok(self.for_job(Functions::default())?.config)
    }

    pub(crate) fn for_job(&self, functions: Functions) -> Result<JobConfig> {
        let config = functions.builder(Config::load_with(&self.config, &self.set)?).settled_config()?;
        Ok(JobConfig { config, file: Some(self.config.clone()), functions })
    }

    /// The config file, and every file that it reads. They are listed as they are asked for.
    pub(crate) fn input_files(&self, config: &Config, corpus: &Corpus) -> impl Iterator<Item = PathBuf> {
        input_files(Some(self.config.clone()), config, corpus)
    }
}

#[derive(Args)]
pub(crate) struct RunArguments {
    #[command(flatten)]
    config: ConfigArguments,
    /// Send the minibatches to cpu, cuda or cuda:N [default: the config's]
    #[arg(long)]
    device: Option<Device>,
    /// Read the share of this rank, from 0
    #[arg(long, value_name = "R", default_value_t = 0)]
    rank: usize,
    /// The number of ranks
    #[arg(long, value_name = "W", default_value_t = 1)]
    world: usize,
    /// Start at this epoch
    #[arg(long, value_name = "N", conflicts_with_all = ["load_state", "sample"])]
    epoch: Option<u64>,
    /// Start at this sample
    #[arg(long, value_name = "N", conflicts_with = "load_state")]
    sample: Option<u64>,
    /// Continue from this state
    #[arg(long, value_name = "FILE")]
    load_state: Option<PathBuf>,
    /// Stop after this many minibatches
    #[arg(long, value_name = "N")]
    stop_after: Option<usize>,
    /// Write the state after the last minibatch
    #[arg(long, value_name = "FILE")]
    save_state: Option<PathBuf>,
}

impl RunArguments {
    pub(crate) fn builder(&self) -> Result<Builder> {
        let config = self.config.load()?;
        let device = self.device.unwrap_or(config.device);
        Ok(Builder::from(config).rank(self.rank, self.world).device(device))
    }

    /// The reader that `open` gives, at the place where the run starts.
    pub(crate) fn start<B: Send + 'static>(
        &self,
        builder: &Builder,
        open: impl FnOnce(&Builder) -> Result<Reader<B>>,
    ) -> Result<Reader<B>> {
        let state = self
            .load_state
            .as_ref()
            .map(|path| State::load(io().stamp(path)).map(|state| (path, state)))
            .transpose()?;
        let mut reader = open(builder)?;
        if let Some(path) = &self.save_state {
            refuse_to_replace(&[path], self.config.input_files(builder.config(), reader.corpus()))?;
        }
        if let Some((path, state)) = state {
            reader.restore(&state).map_err(|error| error.in_file(path))?;
        }
        self.epoch.map_or(Ok(()), |epoch| reader.seek_epoch(epoch))?;
        self.sample.map_or(Ok(()), |sample| reader.seek_sample(sample))?;
        Ok(reader)
    }

    pub(crate) fn max_batches(&self) -> usize {
        self.stop_after.unwrap_or(usize::MAX)
    }

    /// Saves the state after a run whose minibatches were `printed`. If the output was closed, nobody can
    /// tell how many of them arrived, so there is no right state to save.
    pub(crate) fn save_state_after<B: Send + 'static>(
        &self,
        printed: Outcome,
        reader: &Reader<B>,
    ) -> Outcome {
        match (printed, &self.save_state) {
            (Err(Failure::OutputClosed), Some(path)) => {
                let error = Error::new(
                    ErrorKind::Io,
                    "no state was saved, since the output was closed before the end",
                );
                Err(error.note("use --stop-after to end early").in_file(path).into())
            }
            (printed, _) => printed.and_then(|()| Ok(self.save_state(reader)?)),
        }
    }

    pub(crate) fn save_state<B: Send + 'static>(&self, reader: &Reader<B>) -> Result<()> {
        self.save_state.as_ref().map_or(Ok(()), |path| reader.state().save(path))
    }
}
