//! Measurements that need the heap's peak, and so run in this process.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use framefeed::{Batching, Builder, CHUNK_SAMPLES, Config, Order, Random, Rank};
use framefeed_randomizer::{Lengths, Plan};
use peak_alloc::PeakAlloc;

use crate::Bench;
use crate::corpus::{Corpus, WORKLOADS, Workload};
use crate::timing::table;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

/// What `work` adds to the heap at its peak, in MB.
pub fn peak_of(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    HEAP.reset_peak_usage();
    let before = HEAP.current_usage();
    work()?;
    Ok((HEAP.peak_usage() - before) as f64 / 1e6)
}

/// Large batch buffers are mapped rather than taken from the heap, so they do not count.
pub fn peak_of_sweep(corpus: &Corpus, workload: Workload) -> Result<f64> {
    let builder = Builder::from(Config::load_with(&corpus.config, workload.settings)?);
    peak_of(|| Ok(builder.open()?.try_for_each(|batch| batch.map(drop))?))
}

/// The bytes of heap that an open reader holds, and the most that opening it took.
pub fn heap_of_reader(config: &std::path::Path) -> Result<[usize; 2]> {
    HEAP.reset_peak_usage();
    let before = HEAP.current_usage();
    let _reader = framefeed::open(config)?;
    Ok([HEAP.current_usage() - before, HEAP.peak_usage() - before])
}

pub fn heap(bench: &Bench) -> Result<()> {
    let corpus = Corpus::of_hours(&bench.folder, 20)?;
    table("Heap", &["workload", "peak, batch buffers aside"]);
    for workload in WORKLOADS {
        println!("| {} | {:.0} MB |", workload.name, peak_of_sweep(&corpus, workload)?);
    }
    Ok(())
}

pub fn plan() -> Result<()> {
    const HOURS: u64 = 100_000;
    let before = HEAP.current_usage();
    let (mut lengths, mut random) = (Lengths::default(), Random::new(&[0]));
    while lengths.num_samples() < HOURS * 360_000 {
        let mut samples = 0;
        let utterances = std::iter::repeat_with(|| 100 + random.below(860) as u32);
        lengths.push_chunk(
            utterances.take_while(|&len| (samples <= CHUNK_SAMPLES, samples += u64::from(len)).0),
        );
    }
    // A clone has no spare capacity.
    let lengths = Arc::new(std::mem::take(&mut lengths).clone());
    let (utterances, size) = (lengths.all().len() as f64 / 1e6, (HEAP.current_usage() - before) as f64 / 1e6);

    let title = format!(
        "One rank of 1,024 on 100,000 hours: {utterances:.0} million utterances, whose lengths take {size:.0} MB"
    );
    table(&title, &["mode", "steps", "first batch", "whole sweep", "the plan's heap"]);
    let modes = [
        ("frames, 1024", Batching::frames(1024)),
        ("sequences, 16384", Batching::sequences(16384)),
        ("bucketed, 16384", Batching::sequences(16384).bucket(true)),
        ("bptt, 64 slots of 20", Batching::bptt(64, 20)),
    ];
    for (name, batching) in modes {
        let (started, mut first, mut steps) = (Instant::now(), None, 0);
        let peak = peak_of(|| {
            for batch in Plan::new(lengths.clone(), Order::default(), batching, Rank::new(517, 1024)?)? {
                black_box(batch?.pieces());
                first.get_or_insert_with(|| started.elapsed());
                steps += 1;
            }
            Ok(())
        })?;
        let (first, whole) = (first.unwrap_or_default().as_secs_f64(), started.elapsed().as_secs_f64());
        println!("| {name} | {steps} | {first:.3} s | {whole:.1} s | {peak:.0} MB |");
    }
    Ok(())
}
