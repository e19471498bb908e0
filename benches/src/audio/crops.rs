//! Random crops for a vocoder and for a speaker model, beside the PyTorch loaders of such recipes.

use anyhow::Result;

use super::{corpus, speed};
use crate::Bench;
use crate::corpus::THREADS;
use crate::timing::{Contender, framefeed_command, medians, table, timing_of};

/// A sweep takes one crop of each file, so one alone would mostly time the opening. The peer's script makes as many.
const SWEEPS: u32 = 20;

const HIFIGAN: &str = "corpora.x = { format = 'folder', path = 'vocoder' }
streams.audio = { audio = { rate = 22050, peak = 0.95 } }
streams.mel = { field = 'audio', features = { preset = 'hifigan' } }
streams.loss_mel = { field = 'audio', features = { preset = 'hifigan', high_hz = 0 } }
batch = { crop = 8192, max_sequences = 16, layout = 'padded' }";

/// Real sets of noises and rooms are far larger than the cache, so these small ones get none.
const SPEAKERS: &str = "corpora.x = { format = 'table', path = 'speakers.csv' }
streams.speaker = { tokenizer = 'label', states = 'speakers.txt' }
batch = { crop_seconds = 2, max_sequences = 128, layout = 'padded' }
[streams.audio]
features = { preset = 'kaldi', bins = 80 }
normalize = { per = 'utterance', variance = false }
augment = { speed = [0.9, 1.0, 1.1], reverb.path = '../rooms', noise = { path = '../noise', snr_db = [0, 15] }, cache_mb = 0 }";

pub fn all(bench: &Bench) -> Result<()> {
    let clips = corpus::clips(bench)?;
    corpus::noises_and_rooms(&clips)?;
    let folder = &corpus::crops(bench, &clips)?;
    let peer = bench.peers.as_ref().map(|_| "PyTorch");
    table("Crops, in multiples of real time", &[&["workload", "framefeed"], peer.as_slice()].concat());
    for (name, keys) in [("hifigan", HIFIGAN), ("speakers", SPEAKERS)] {
        let config = folder.join(format!("{name}.toml"));
        std::fs::write(
            &config,
            format!("strict = true\norder.sweeps = {SWEEPS}\nprefetch.threads = {THREADS}\n{keys}\n"),
        )?;
        let mut contenders =
            vec![Contender::new(|| timing_of(framefeed_command("bench")?.arg(&config).arg("--json")))];
        contenders.extend(bench.peers.iter().map(|peers| peers.torch_crops(folder, name, SWEEPS)));
        let speeds: Vec<_> = medians(&contenders, bench.runs)?.iter().map(speed).collect();
        print!("| {name} | {:.0} |", speeds[0]);
        speeds[1..].iter().for_each(|peer| print!(" {peer:.0} (ours is {:.1}×) |", speeds[0] / peer));
        println!();
    }
    Ok(())
}
