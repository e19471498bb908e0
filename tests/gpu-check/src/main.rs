//! Compares minibatches on a GPU with the CPU's, and then times them. It needs no file but itself.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use framefeed::Dtype;
use framefeed::synthetic::Synthetic;
use framefeed_cuda::Gpu;
use framefeed_gpu_check::bandwidth::{self, Load, Rates};
use framefeed_gpu_check::compare::{self, SlowConsumer};
use framefeed_gpu_check::{by_hand, cases, workloads};

/// Compares minibatches on a GPU with the CPU's, and then times them
#[derive(Parser)]
struct Arguments {
    /// The device's number
    #[arg(long, default_value_t = 0)]
    device: usize,
    /// The hours of speech to write, at 58 MB each
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..))]
    hours: u16,
    /// Where to write them [default: the temporary folder]
    #[arg(long)]
    folder: Option<PathBuf>,
    /// The MiB of a large batch, and of the slow consumer's busywork
    #[arg(long, default_value_t = 256, value_parser = clap::value_parser!(u16).range(1..=4096))]
    megabytes: u16,
    /// A Python with numpy and PyTorch, for the peer
    #[arg(long, default_value = "python3")]
    python: OsString,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let gpu = Gpu::open(arguments.device).context("this check needs a GPU, and has checked nothing")?;
    println!("cuda:{}: {}", gpu.ordinal(), gpu.name()?);
    let load = Load { bytes: usize::from(arguments.megabytes) << 20, repeats: 20 };

    let folder = tempfile::tempdir_in(arguments.folder.clone().unwrap_or_else(std::env::temp_dir))?;
    Synthetic::benchmark(arguments.hours.into()).write(folder.path())?;
    compare_all(&gpu, load.bytes, folder.path())?;

    report_rates("large uploads", "a pinned copy", 0.9, bandwidth::upload(&gpu, load)?);
    for dtype in [Dtype::F32, Dtype::F16] {
        report_rates(
            &format!("the {dtype} kernel"),
            "a device copy",
            0.5,
            bandwidth::kernel(&gpu, load, dtype)?,
        );
    }
    report_workloads(&gpu, &arguments.python, folder.path())
}

fn compare_all(gpu: &Gpu, ballast: usize, folder: &Path) -> Result<()> {
    let (own, per_thread) = (gpu.context().new_stream()?, gpu.context().per_thread_stream());
    let setups = [
        ("the default stream", gpu.clone(), gpu.stream()),
        ("the per-thread stream", Gpu::from_stream(per_thread.clone()), &per_thread),
        ("a stream of its own", Gpu::from_stream(own.clone()), &own),
        ("a second stream", gpu.clone(), &own),
    ];
    for (name, gpu, stream) in setups {
        let (mut consumer, cases) =
            (SlowConsumer::new(stream, ballast, Duration::from_millis(1))?, cases::all()?);
        let batches =
            cases.iter().map(|case| compare::run(&gpu, &mut consumer, case)).sum::<Result<usize>>()?;
        by_hand::run(&gpu, folder)?;
        println!(
            "equal to the CPU's on {name}: {batches} batches of {} cases, {} of them behind a running step",
            cases.len(),
            consumer.lagged
        );
        ensure!(
            consumer.lagged > batches / 10,
            "the consumer was not slow, so that shows little; raise --megabytes"
        );
    }
    Ok(())
}

fn verdict(ratio: f64, target: f64) -> String {
    format!("{ratio:.2}× (target {target}: {})", if ratio >= target { "met" } else { "MISSED" })
}

fn report_rates(what: &str, against: &str, target: f64, Rates { ours, copy }: Rates) {
    println!(
        "{what}: {:.1} GB/s, {against} {:.1} GB/s: {}",
        ours / 1e9,
        copy / 1e9,
        verdict(ours / copy, target)
    );
}

fn report_workloads(gpu: &Gpu, python: &OsStr, folder: &Path) -> Result<()> {
    let median = |mut times: Vec<f64>| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    };
    for workload in workloads::NAMES {
        let (mut own_times, mut peer_times) = (Vec::new(), Ok(Vec::new()));
        for _ in 0..3 {
            let ours = workloads::ours(gpu, folder, workload)?;
            own_times.push(ours.seconds);
            peer_times = peer_times.and_then(|mut times| {
                let peer = workloads::peer(python, &format!("cuda:{}", gpu.ordinal()), folder, workload)?;
                ensure!(peer.frames == ours.frames, "it read {} frames of {}", peer.frames, ours.frames);
                times.push(peer.seconds);
                Ok(times)
            });
        }
        let ours = median(own_times);
        match peer_times.map(median) {
            Ok(peer) => println!(
                "{workload}: {ours:.3} s, numpy and PyTorch {peer:.3} s: {}",
                verdict(peer / ours, 10.0)
            ),
            Err(error) => println!("{workload}: {ours:.3} s; the peer was NOT MEASURED: {error:#}"),
        }
    }
    Ok(())
}
