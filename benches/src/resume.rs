//! Resuming late in a run, beside starting it.

use std::time::Instant;

use anyhow::{Context, Result};
use framefeed::{Reader, State};

use crate::Bench;
use crate::timing::{Contender, Timing, medians};

pub const SWEEP: u64 = 1000;

/// The state of an endless run, some batches past the middle of [`SWEEP`].
pub fn late_state(mut reader: Reader) -> Result<State> {
    reader.seek_sweep(SWEEP)?;
    let samples = reader.position().sample();
    reader.seek_sample(samples + samples / SWEEP / 2)?;
    reader.nth(10).transpose()?;
    Ok(reader.state())
}

/// Prints a row with the time to the first batch, without the `state` and with it.
pub fn fresh_and_resumed(
    bench: &Bench,
    name: &str,
    open: &dyn Fn() -> Result<Reader>,
    state: &State,
) -> Result<()> {
    let contenders = [None, Some(state)].map(|state| {
        Contender::new(move || {
            let started = Instant::now();
            let mut reader = open()?;
            state.map(|state| reader.restore(state)).transpose()?;
            reader.next().context("the run has no batch")??;
            Ok(Timing { total_s: started.elapsed().as_secs_f64(), ..Timing::default() })
        })
    });
    let times: Vec<_> = medians(&contenders, bench.runs)?.iter().map(|timing| timing.total_s).collect();
    println!("| {name} | {:.3} s | {:.3} s | {:.2}× |", times[0], times[1], times[1] / times[0]);
    Ok(())
}
