//! Times whole sweeps to the device, beside numpy with PyTorch's copies.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use framefeed::{Batching, Builder, StreamConfig};
use framefeed_cuda::Gpu;

const PEER: &str = include_str!("numpy_torch_peer.py");

/// The workloads with context.
pub const NAMES: [&str; 2] = ["frames", "spliced"];

/// The frames that reached the device in one sweep, and the seconds from before the corpus was opened.
pub struct Sweep {
    /// The frames.
    pub frames: usize,
    /// The seconds.
    pub seconds: f64,
}

/// A workload on the corpus in `folder`.
pub fn builder(folder: &Path, workload: &str) -> Builder {
    Builder::new()
        .base(folder)
        .stream("features", StreamConfig::htk("train.scp").context([5, 5]))
        .stream("labels", StreamConfig::mlf("train.mlf").states("states.list"))
        .batch(if workload == "frames" { Batching::frames(1024) } else { Batching::sequences(16384) })
}

/// One sweep of it.
pub fn ours(gpu: &Gpu, folder: &Path, workload: &str) -> Result<Sweep> {
    let (started, mut frames) = (Instant::now(), 0);
    let mut reader = builder(folder, workload).open_on(gpu)?;
    for batch in &mut reader {
        frames += batch?.num_samples();
    }
    gpu.synchronize()?;
    Ok(Sweep { frames, seconds: started.elapsed().as_secs_f64() })
}

/// The same sweep by `python`, which needs numpy and PyTorch.
pub fn peer(python: &OsStr, device: &str, folder: &Path, workload: &str) -> Result<Sweep> {
    let output = Command::new(python).args(["-c", PEER, device, workload]).arg(folder).output();
    let output = output.with_context(|| format!("{} did not start", python.display()))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", errors.lines().last().unwrap_or("it was killed"));
    let printed = String::from_utf8(output.stdout)?;
    let (frames, seconds) = printed.trim().split_once(' ').context("it printed no result")?;
    Ok(Sweep { frames: frames.parse()?, seconds: seconds.parse()? })
}
