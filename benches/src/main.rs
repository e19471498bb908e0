//! Times whole sweeps beside a floor and, on request, beside other readers. See `docs/reference/benchmarks.md`.

mod audio;
mod corpus;
mod eval;
mod floor;
mod formats;
mod index;
mod jobs;
mod manifest;
mod memory;
mod mix;
mod peers;
mod python;
mod resume;
mod scale;
mod timing;
mod workloads;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};

use crate::peers::Peers;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Section {
    /// Decoding and features, beside the floor; it needs Python, and writes 5 GB
    Audio,
    /// Only the first table of `audio`, which is the README's
    Loaders,
    /// Only the augmented workloads of `audio`
    Augmented,
    /// Each codec beside soundfile, sphn and PyAV; it needs Python and FFmpeg
    Codecs,
    /// The sharp resampler beside soxr; it needs Python
    Resampler,
    /// Windows, concatenations and mixtures; it needs Python, and writes 2 GB
    Composed,
    /// Crops for a vocoder and for a speaker model; it needs Python, and writes 1 GB
    Crops,
    /// Resuming a mix of 100 corpora
    Mix,
    /// Opening a manifest of a million cuts; it writes 700 MB
    Manifest,
    /// The mapped index, on 5 and 20 million utterances; it writes 12 GB
    Index,
    /// `extract` through Ray and in parts; it needs Python, and writes 8 GB
    Jobs,
    /// Filter banks from shards, on disk and in a store; it needs SeaweedFS, and writes 5 GB
    Shards,
    /// The frames, sequences and spliced workloads, beside the floor
    Workloads,
    /// Bucketing, bptt, normalisation and resuming
    Training,
    /// The heap at its peak
    Heap,
    /// The workloads with the corpus out of the page cache
    Cold,
    /// Planning for one rank of 1,024 on 100,000 hours
    Plan,
    /// The corpus as Kaldi archives and as CTF; it writes 1.7 GB
    Formats,
    /// The workloads from Python, and a deserializer written in Python
    Python,
    /// The features of one utterance from Python, beside kaldi-native-fbank and torchaudio
    Serving,
    /// 200 hours beside 20; it writes 12 GB
    Scale,
    /// Model evaluation beside ONNX Runtime and CNTK; it needs --peers
    Eval,
}

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Arguments {
    /// What to measure
    #[arg(default_values = ["manifest", "mix", "workloads", "training", "heap", "cold", "plan", "formats", "python"])]
    sections: Vec<Section>,
    /// The runs of which each figure is the median
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Also install and time the other readers
    #[arg(long)]
    peers: bool,
    /// Cut the audio from the 16 kHz files in this folder, such as LibriSpeech's, and not from the demo's
    #[arg(long, value_name = "FOLDER")]
    speech: Option<PathBuf>,
    /// Where the corpora and the peers' installations are kept
    #[arg(long, value_name = "FOLDER", default_value = "target/bench")]
    folder: PathBuf,
}

/// What every section needs.
struct Bench {
    folder: PathBuf,
    runs: usize,
    peers: Option<Peers>,
    speech: Option<PathBuf>,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let folder = std::path::absolute(arguments.folder)?;
    let needs_cntk = arguments.sections.iter().any(|section| {
        ![
            Section::Audio,
            Section::Augmented,
            Section::Codecs,
            Section::Composed,
            Section::Crops,
            Section::Index,
            Section::Jobs,
            Section::Loaders,
            Section::Manifest,
            Section::Mix,
            Section::Resampler,
            Section::Serving,
            Section::Shards,
        ]
        .contains(section)
    });
    let find =
        |speech: PathBuf| speech.canonicalize().with_context(|| format!("--speech {}", speech.display()));
    let speech = arguments.speech.map(find).transpose()?;
    let peers = arguments.peers.then(|| Peers::install(&folder, needs_cntk)).transpose()?;
    let bench = Bench { folder, runs: arguments.runs as usize, peers, speech };
    arguments.sections.into_iter().try_for_each(|section| match section {
        Section::Audio => audio::all(&bench),
        Section::Loaders => audio::only_loaders(&bench),
        Section::Augmented => audio::only_augmented(&bench),
        Section::Codecs => audio::codecs::all(&bench),
        Section::Resampler => audio::resampler::beside_soxr(&bench),
        Section::Composed => audio::composed::all(&bench),
        Section::Crops => audio::crops::all(&bench),
        Section::Mix => mix::resuming(&bench),
        Section::Manifest => manifest::million_cuts(&bench),
        Section::Index => index::millions(&bench),
        Section::Jobs => jobs::all(&bench),
        Section::Shards => audio::shards::all(&bench),
        Section::Workloads => workloads::main_three(&bench),
        Section::Training => workloads::training(&bench),
        Section::Heap => memory::heap(&bench),
        Section::Cold => workloads::cold(&bench),
        Section::Plan => memory::plan(),
        Section::Formats => formats::all(&bench),
        Section::Python => python::all(&bench),
        Section::Serving => python::serving(&bench),
        Section::Scale => scale::ten_times(&bench),
        Section::Eval => eval::beside_peers(&bench),
    })
}
