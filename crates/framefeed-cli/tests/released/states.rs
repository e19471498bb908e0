//! States in every mode and split, with and without an index, and the batches that followed each.

use std::path::Path;
use std::sync::Arc;

use framefeed::{
    Builder, Chunk, Config, DenseSamples, Deserializer, Index, Minibatch, Reader, Result, Samples, Source,
    State, StreamInfo,
};
use serde_json::{Value, json};

use super::{json_lines, releases};

const CHUNKS: usize = 7;
const BATCHES: [&str; 5] = [
    "mode='frames',size=16",
    "size=20",
    "size=24,bucket=true,bucket_group=2",
    "mode='bptt',slots=2,truncation=5",
    "mode='bptt',slots=2,truncation=4,queue_ahead=true",
];
const SPLITS: [&str; 4] = ["batches", "slices", "chunks", "sequences"];
const ORDERS: [&str; 3] = [
    "seed=3,window=3,sweeps=2",
    "window=2,sweeps=3,cross_sweeps=true,epoch_size=130",
    "shuffle=false,sweeps=2",
];

/// The fixtures depend on every length and value here.
struct Ramps(Option<Index>);

fn lengths(chunk: usize) -> impl Iterator<Item = usize> {
    (0..3 + chunk % 3).map(move |sequence| 1 + (chunk * 7 + sequence * 5) % 13)
}

impl Ramps {
    fn new(indexed: bool) -> Self {
        let mut index = Index::new(1);
        for chunk in 0..CHUNKS {
            lengths(chunk).for_each(|len| index.push(format!("u{}", index.len()).as_bytes(), &[len as u32]));
            index.end_chunk();
        }
        Self(indexed.then_some(index))
    }
}

impl Deserializer for Ramps {
    fn streams(&self) -> Vec<StreamInfo> {
        vec![StreamInfo::dense("x", [1])]
    }

    fn num_chunks(&self) -> usize {
        CHUNKS
    }

    fn load_chunk(self: Arc<Self>, chunk: usize) -> Result<Box<dyn Chunk>> {
        let ramp = |(sequence, len)| {
            let values: Vec<_> = (0..len).map(|at| (chunk * 1000 + sequence * 100 + at) as f32).collect();
            Ok(vec![DenseSamples::from_f32(values, 1)?.into()])
        };
        Ok(Box::new(lengths(chunk).enumerate().map(ramp).collect::<Result<Vec<Vec<Samples>>>>()?))
    }

    fn index(&self) -> Option<&Index> {
        self.0.as_ref()
    }
}

/// The second rank of two.
fn open(case: &Value) -> Reader {
    let config = Config::parse(case["config"].as_str().unwrap(), "", &["prefetch.threads=1"]).unwrap();
    Builder::from(config).source(Source::new(Ramps::new(case["indexed"] == true))).rank(1, 2).open().unwrap()
}

/// The number of batches, and a checksum of all that they tell.
fn summary(batches: impl Iterator<Item = Result<Minibatch>>) -> Value {
    let describe = |batch: Result<Minibatch>| {
        let batch = batch.unwrap();
        let (stream, step) = (&batch.streams()[0], batch.step());
        let keys: Vec<_> = batch.keys().map(|key| key.to_string()).collect();
        let values: Vec<_> = stream.matrix::<f32>().unwrap().iter().map(|&value| value as u32).collect();
        let place = (step.sweep, step.epoch, step.end_of_sweep, step.end_of_epoch, step.total_samples);
        json!([keys, values, stream.lengths(), place]).to_string()
    };
    let lines: Vec<_> = batches.map(describe).collect();
    json!([lines.len(), crc32fast::hash(lines.concat().as_bytes())])
}

pub fn record(folder: &Path) {
    let mut lines = Vec::new();
    for (batch, split) in BATCHES.into_iter().flat_map(|batch| SPLITS.map(|split| (batch, split))) {
        if batch.contains("bucket") && split == "sequences" {
            continue;
        }
        for (order, indexed) in ORDERS.into_iter().flat_map(|order| [(order, true), (order, false)]) {
            let config = format!("batch={{{batch}}}\norder={{{order},split='{split}'}}");
            let mut case = json!({ "config": config, "indexed": indexed });
            let mut reader = open(&case);
            // The place varies, so that some states lie at a sweep's start and some in its last steps.
            case["before"] = summary(reader.by_ref().take(1 + lines.len() * 3 % 7));
            case["state"] = reader.state().to_json().parse().unwrap();
            case["after"] = summary(reader);
            lines.push(format!("{case}\n"));
        }
    }
    std::fs::write(folder.join("states.jsonl"), lines.concat()).unwrap();
}

#[test]
fn a_seed_gives_the_same_order_and_a_state_the_same_remainder() {
    for case in releases().into_iter().flat_map(|release| json_lines(release.join("states.jsonl"))) {
        let steps = case["before"][0].as_u64().unwrap() as usize;
        assert_eq!(summary(open(&case).take(steps)), case["before"], "{case}");
        let mut reader = open(&case);
        reader.restore(&State::from_json(case["state"].to_string()).unwrap()).unwrap();
        assert_eq!(summary(reader), case["after"], "{case}");
    }
}
