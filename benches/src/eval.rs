//! Model evaluation beside ONNX Runtime and CNTK. A script drives the C API.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};

use anyhow::{Context, Result};

use crate::Bench;
use crate::timing::{Contender, Timing, medians, output_of, table, timing_of};

/// What each is called, its model, and the frames in a piece.
const WORKLOADS: [(&str, &str, &str); 3] = [
    ("DNN 440-1024x4-3000, whole", "dnn.cntk", "256"),
    ("LSTM 80-512x3-32, pieces of 16", "lstm.cntk", "16"),
    ("LSTM 80-512x3-32, pieces of 1", "lstm.cntk", "1"),
];

pub fn beside_peers(bench: &Bench) -> Result<()> {
    let peers = bench.peers.as_ref().context("the section `eval` needs --peers, as CNTK makes its models")?;
    let ours = std::env::current_exe()?.with_file_name(format!("{DLL_PREFIX}framefeed_capi{DLL_SUFFIX}"));
    let columns = ["model", "framefeed", "ONNX Runtime by hand", "CNTK 2.7"];
    table("Evaluating 256 frames on one thread", &columns);
    for (name, model, piece) in WORKLOADS {
        let model = &bench.folder.join(model);
        output_of(peers.cntk_eval().arg("make").arg(model))?;
        let framefeed = Contender::new(|| timing_of(peers.library_eval().arg(&ours).arg(model).arg(piece)));
        let by_hand = Contender::new(|| timing_of(peers.onnx_runtime_eval().arg(model).arg(piece)));
        let cntk = Contender::new(|| timing_of(peers.cntk_eval().arg("cntk").arg(model).arg(piece)));
        let timings = medians(&[framefeed, by_hand, cntk], bench.runs)?;
        let cell = |timing: &Timing| {
            format!("{:.1} ms ({:.2}×)", timing.total_s * 1e3, timing.total_s / timings[1].total_s)
        };
        println!("| {name} | {} |", Vec::from_iter(timings.iter().map(cell)).join(" | "));
    }
    Ok(())
}
