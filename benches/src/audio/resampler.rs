//! The sharp resampler beside soxr, on one thread.

use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use framefeed::Random;
use framefeed_dsp::{Filter, InstructionSet, Resampler};

use super::speed;
use crate::Bench;
use crate::peers::{python_with, script};
use crate::timing::{Contender, Timing, medians, table, timing_of};

const COMMON_RATES: [u32; 9] = [8000, 11_025, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000, 96_000];
/// The first two are the speeds 0.9 and 1.1.
const OTHER_PAIRS: [(u32, u32); 9] = [
    (14_400, 16_000),
    (17_600, 16_000),
    (11_127, 16_000),
    (16_001, 16_000),
    (44_056, 16_000),
    (44_101, 16_000),
    (96_001, 16_000),
    (16_000, 44_101),
    (44_101, 48_000),
];
const SECONDS: u32 = 10;
/// A call takes about a millisecond, so a run is the fastest of several.
const CALLS: u32 = 10;

pub fn beside_soxr(bench: &Bench) -> Result<()> {
    let python = python_with(&bench.folder, &["numpy", "soxr"])?;
    // The portable set is only of interest where there is no other.
    let mut sets: Vec<_> = InstructionSet::available().skip(1).collect();
    if sets.is_empty() {
        sets.push(InstructionSet::default());
    }
    let measure = |pair| speeds(bench, &python, &sets, pair);

    let names = Vec::from_iter(sets.iter().map(|set| set.name()));
    let rates = COMMON_RATES.map(|rate| rate.to_string());
    table(
        &format!("The sharp resampler's speed over soxr's, with {}", names.join(" / ")),
        &[&["from \\ to"][..], &rates.each_ref().map(String::as_str)].concat(),
    );
    for from in COMMON_RATES {
        print!("| {from} |");
        for to in COMMON_RATES {
            if from != to {
                let (soxr, own) = measure((from, to))?;
                print!(" {}", Vec::from_iter(own.iter().map(|own| format!("{:.1}", own / soxr))).join(" / "));
            }
            print!(" |");
        }
        println!();
    }

    table("Other rates, in multiples of real time", &[&["from", "to", "soxr"], &names[..]].concat());
    for (from, to) in OTHER_PAIRS {
        let (soxr, own) = measure((from, to))?;
        print!("| {from} | {to} | {soxr:.0} |");
        own.iter().for_each(|own| print!(" {own:.0} ({:.1}×) |", own / soxr));
        println!();
    }
    Ok(())
}

/// The speed of soxr, and ours with each of `sets`.
fn speeds(
    bench: &Bench,
    python: &Path,
    sets: &[InstructionSet],
    (from, to): (u32, u32),
) -> Result<(f64, Vec<f64>)> {
    let mut random = Random::new(&[0]);
    let samples: &Vec<_> = &(0..from * SECONDS).map(|_| random.fraction() as f32 - 0.5).collect();
    let mut contenders = Vec::new();
    for &set in sets {
        let resampler = Resampler::with_instructions(from, to, Filter::Sharp, set)?;
        contenders.push(Contender::new(move || Ok(fastest_call(&resampler, samples))));
    }
    let arguments = [from, to, SECONDS, CALLS].map(|number| number.to_string());
    contenders.push(Contender::slow(move || timing_of(script(python, "bench_soxr.py").args(&arguments))));
    let speeds: Vec<_> = medians(&contenders, bench.runs)?.iter().map(speed).collect();
    Ok((speeds[sets.len()], speeds[..sets.len()].to_vec()))
}

/// Each call allocates its result, as soxr's does.
fn fastest_call(resampler: &Resampler, samples: &[f32]) -> Timing {
    let call = |_| {
        let started = Instant::now();
        let mut out = vec![0.0; resampler.output_len(samples.len() as u64) as usize];
        resampler.resample(samples, &mut out);
        black_box(out);
        started.elapsed().as_secs_f64()
    };
    let total_s = (0..CALLS).map(call).fold(f64::INFINITY, f64::min);
    Timing { audio_s: Some(SECONDS.into()), total_s, ..Timing::default() }
}
