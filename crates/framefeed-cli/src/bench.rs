use std::borrow::Borrow;
use std::time::Instant;

use clap::Args;
use framefeed::{BatchStream, Builder, Device, Minibatch, Reader, Result};
use indicatif::HumanCount;
use serde::Serialize;

use crate::arguments::RunArguments;
use crate::output::{Outcome, progress, say};

/// Fill every minibatch as a training loop would receive it, and report the speed
#[derive(Args)]
#[command(after_help = "Example:\n  framefeed bench train.toml --set prefetch.threads=4 --json")]
pub(crate) struct Bench {
    #[command(flatten)]
    run: RunArguments,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// Times count from before the corpus is opened.
#[derive(Default, Serialize)]
pub(crate) struct Speed {
    frames: u64,
    batches: u64,
    /// The seconds of speech, if a stream has a rate.
    audio_s: Option<f64>,
    open_s: f64,
    first_s: f64,
    total_s: f64,
    /// The share of the first stream's cells that are gaps.
    padding: f64,
}

impl Bench {
    pub(crate) fn run(self) -> Outcome {
        let (started, builder) = (Instant::now(), self.run.builder()?);
        if builder.config().device == Device::Cpu {
            return self.report(self.run.start(&builder, Builder::open)?, started, || Ok(()));
        }
        let gpu = builder.gpu()?;
        // As for any other reader, the clock starts just before the corpus is opened.
        let started = Instant::now();
        self.report(self.run.start(&builder, |builder| builder.open_on(&gpu))?, started, || gpu.synchronize())
    }

    fn report<S: BatchStream, B: Borrow<Minibatch<S>> + Send + 'static>(
        &self,
        mut reader: Reader<B>,
        started: Instant,
        arrive: impl Fn() -> Result<()>,
    ) -> Outcome {
        let speed = Speed::measure(&mut reader, self.run.max_batches(), started, arrive)?;
        self.run.save_state(&reader)?;
        if self.json {
            say!("{}", serde_json::json!(speed));
        } else {
            say!("{speed}");
        }
        Ok(())
    }
}

impl Speed {
    /// `arrive` waits until the batches that have been delivered are really there.
    pub(crate) fn measure<S: BatchStream, B: Borrow<Minibatch<S>> + Send + 'static>(
        reader: &mut Reader<B>,
        max_batches: usize,
        started: Instant,
        arrive: impl Fn() -> Result<()>,
    ) -> Result<Self> {
        let mut speed = Self { open_s: started.elapsed().as_secs_f64(), ..Self::default() };
        let bar = progress(expected_frames(reader).filter(|_| max_batches == usize::MAX), "frames");
        let (mut cells, mut filled) = (0, 0);
        for batch in reader.take(max_batches) {
            let batch = batch?;
            let batch: &Minibatch<S> = batch.borrow();
            if speed.batches == 0 {
                arrive()?;
                speed.first_s = started.elapsed().as_secs_f64();
            }
            let (_, layout) = batch.streams()[0].shared();
            (cells, filled) = (cells + layout.num_cells(), filled + layout.num_samples());
            speed.frames += batch.num_samples() as u64;
            speed.audio_s = batch.seconds().map(|seconds| seconds + speed.audio_s.unwrap_or(0.0));
            speed.batches += 1;
            bar.set_position(speed.frames);
        }
        arrive()?;
        speed.total_s = started.elapsed().as_secs_f64();
        speed.padding = (cells - filled) as f64 / cells.max(1) as f64;
        Ok(speed)
    }
}

/// About how many frames this rank has yet to read.
fn expected_frames<B: Send + 'static>(reader: &Reader<B>) -> Option<u64> {
    let (order, sweep) = (&reader.options().order, reader.corpus().lengths()?.num_samples());
    let all =
        order.max_samples.or((!order.endless).then(|| sweep.saturating_mul(order.sweeps.unwrap_or(1))))?;
    Some(all.saturating_sub(reader.position().sample()) / reader.options().rank.world() as u64)
}

impl std::fmt::Display for Speed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { frames, batches, first_s, total_s, padding, .. } = *self;
        let rate = frames as f64 / total_s / 1e6;
        let ending = if batches == 1 { "" } else { "es" };
        write!(
            f,
            "{} frames in {} minibatch{ending} in {total_s:.3} s: ",
            HumanCount(frames),
            HumanCount(batches)
        )?;
        write!(f, "{rate:.1} million frames a second")?;
        if let Some(seconds) = self.audio_s {
            write!(f, " ({}× real time)", HumanCount((seconds / total_s) as u64))?;
        }
        write!(f, ", the first after {first_s:.3} s")?;
        if padding > 0.0 { write!(f, ", {:.1}% padding", padding * 100.0) } else { Ok(()) }
    }
}
