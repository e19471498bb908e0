//! How time and memory grow with the corpus.

use anyhow::Result;

use crate::Bench;
use crate::corpus::{Corpus, WORKLOADS};
use crate::memory::peak_of_sweep;
use crate::timing::{Contender, medians, table};

pub fn ten_times(bench: &Bench) -> Result<()> {
    let (small, large) = (Corpus::of_hours(&bench.folder, 20)?, Corpus::of_hours(&bench.folder, 200)?);
    table(
        "200 hours",
        &["workload", "ns a frame, 20 hours", "ns a frame, 200 hours", "ratio", "heap, 200 hours"],
    );
    for workload in WORKLOADS {
        let times = medians(
            &[&large, &small].map(|corpus| Contender::framefeed(corpus, workload, &[])),
            bench.runs.min(5),
        )?;
        let [long, short] = [times[0], times[1]].map(|time| time.total_s * 1e9 / time.frames as f64);
        println!(
            "| {} | {short:.0} | {long:.0} | {:.2} | {:.0} MB |",
            workload.name,
            long / short,
            peak_of_sweep(&large, workload)?
        );
    }
    Ok(())
}
