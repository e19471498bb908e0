//! States of readers of audio and the batches that followed each, a packed shard, and statistics of features.

use std::path::Path;

use framefeed_audio::wav_bytes;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{framefeed, json_lines, releases};

/// How a case differs today from what a release recorded, because a wrong default has been corrected since.
struct Correction {
    release: &'static str,
    case: &'static str,
    /// The values of `--set` under which the release's state still restores. The changelog names them.
    settings: &'static [&'static str],
    /// JSON pointers to the parts of a line of `dump` that were wrong, such as `/streams/wave/crc32`.
    wrong: &'static [&'static str],
}

const CORRECTIONS: &[Correction] = &[
    Correction { release: "a525206", case: "no size", settings: &["batch.size=16384"], wrong: &[] },
    Correction { release: "a525206", case: "crop of a waveform", settings: WHOLE_TEXT, wrong: &[] },
    // The waveform's crop started between two frames.
    Correction {
        release: "a525206",
        case: "crop of both",
        settings: WHOLE_TEXT,
        wrong: &["/streams/wave/crc32"],
    },
    Correction {
        release: "a525206",
        case: "whisper in a mix",
        settings: &["streams.whisper.features.fixed_size=false"],
        wrong: &[],
    },
];
const WHOLE_TEXT: &[&str] = &["streams.text.aligned=false"];

const RATE: u32 = 16_000;
const TABLE: &str = "corpora.a={format='table',path='a.csv'}";
const MIX: &str =
    "corpora.a={format='table',path='a.csv',weight=1}\ncorpora.b={format='folder',path='b',weight=3}";
const SHARD: &str = "shards/shard-000000.tar";
const STATISTICS: &str = "fbank.stats";
const WAVE: &str = "streams.wave={field='audio'}\nstreams.text={}";
const FASTER: &str = "streams.faster={field='audio',augment={speed=[0.9,1.0,1.1]}}";
const FBANK: &str = "streams.fbank={field='audio',features={preset='lhotse',bins=8}}";
const WHISPER: &str = "streams.whisper={field='audio',features={preset='whisper'}}";
const PACKED: &str = "corpora.a={format='webdataset',path='shards/shard-000000.tar'}";
const NORMALIZED: &str =
    "streams.fbank={field='audio',features={preset='lhotse',bins=8},normalize={stats='fbank.stats'}}";

/// Each case's name and the lines of its config.
const CASES: [(&str, &[&str]); 11] = [
    ("plain", &[TABLE, WAVE, "batch={seconds=0.7}"]),
    ("bucketed", &[TABLE, FBANK, "batch={seconds=0.7,bucket=true,layout='padded'}"]),
    ("no size", &[MIX, WAVE]),
    ("mix", &[MIX, WAVE, "batch={seconds=1}"]),
    ("speeds", &[TABLE, FASTER, "batch={seconds=0.7}"]),
    ("crop of a waveform", &[TABLE, WAVE, "batch={seconds=0.5,crop_seconds=0.2}"]),
    ("crop of features", &[TABLE, FBANK, "batch={seconds=0.5,crop_seconds=0.2}"]),
    ("crop of both", &[TABLE, WAVE, FBANK, "batch={seconds=0.5,crop_seconds=0.2}"]),
    ("whisper in a mix", &[MIX, WHISPER, "batch={seconds=90}"]),
    ("shard", &[PACKED, WAVE, "batch={size=400}"]),
    ("statistics", &[TABLE, NORMALIZED, "batch={seconds=0.7}"]),
];
/// Resampling and features round differently on different processors, so only these values are recorded.
const EXACT_STREAM: &str = "wave";

/// A folder with the corpora `a.csv`, `b` and `c`. The fixtures depend on every length and value here.
fn corpora() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: String, bytes: &[u8]| {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    };
    let mut table = String::from("id,audio,duration,text\n");
    for (corpus, count, shortest) in [("a", 12, 2400), ("b", 5, 4800), ("c", 5, 160)] {
        for number in 0..count {
            let len = shortest + number * 7 % 12 * shortest / 10;
            let sample = |at| (at * (131 + 17 * number) % 4001) as f32 / 8192.0 - 0.25;
            let samples: Vec<_> = (0..len).map(sample).collect();
            let (name, text) = (format!("{corpus}/{number}"), format!("number {number} of {corpus}"));
            write(format!("{name}.wav"), &wav_bytes(&samples, RATE, 1).unwrap());
            write(format!("{name}.txt"), text.as_bytes());
            if corpus == "a" {
                table += &format!("a{number},{name}.wav,{},{text}\n", len as f64 / f64::from(RATE));
            }
        }
    }
    write("a.csv".into(), table.as_bytes());
    folder
}

fn copy_stored(from: &Path, to: &Path) {
    std::fs::create_dir_all(to.join("shards")).unwrap();
    for name in [SHARD, STATISTICS] {
        std::fs::copy(from.join(name), to.join(name)).unwrap();
    }
}

/// The batches of the second rank of two.
fn dump(folder: &Path, config: &str, arguments: &str) -> Vec<Value> {
    std::fs::write(folder.join("case.toml"), config).unwrap();
    let lines = framefeed(folder, &format!("dump case.toml --details --rank 1 --world 2 {arguments}"));
    lines.lines().map(|line| portable(line.parse().unwrap())).collect()
}

/// The keys, the step, the lengths, the texts and the exact values of a line of `dump`.
fn portable(line: Value) -> Value {
    let pick = |from: &Value, names: &[&str]| -> Value {
        names.iter().filter_map(|&name| Some((name, from.get(name)?.clone()))).collect()
    };
    let mut kept = pick(&line, &["keys", "corpora", "sweep", "end_of_sweep", "total_sequences"]);
    for (name, stream) in line["streams"].as_object().unwrap() {
        let parts: &[_] = if name == EXACT_STREAM { &["lengths", "crc32"] } else { &["lengths", "text"] };
        kept["streams"][name] = pick(stream, parts);
    }
    kept
}

pub fn record(release: &Path) {
    let corpora = corpora();
    let folder = corpora.path();
    let small = "corpora.c={format='folder',path='c'}\nstreams.audio={}\nstreams.text={}";
    std::fs::write(folder.join("pack.toml"), small).unwrap();
    framefeed(folder, "pack pack.toml -o shards");
    std::fs::write(folder.join("stats.toml"), [TABLE, FBANK].join("\n")).unwrap();
    framefeed(folder, &format!("stats stats.toml -o {STATISTICS}"));
    copy_stored(folder, release);

    let line = |(name, lines): (&str, &[&str])| {
        let config = format!("strict=true\norder={{seed=5,sweeps=2}}\n{}", lines.join("\n"));
        let before = dump(folder, &config, "--stop-after 1 --save-state state.json");
        let state: Value = std::fs::read_to_string(folder.join("state.json")).unwrap().parse().unwrap();
        let after = dump(folder, &config, "--load-state state.json");
        std::fs::remove_file(folder.join("state.json")).unwrap();
        assert!(!after.is_empty(), "{name}");
        format!(
            "{}\n",
            json!({ "name": name, "config": config, "before": before, "state": state, "after": after })
        )
    };
    std::fs::write(release.join("audio.jsonl"), CASES.map(line).concat()).unwrap();
}

fn releases_with_audio() -> Vec<std::path::PathBuf> {
    let releases: Vec<_> =
        releases().into_iter().filter(|release| release.join("audio.jsonl").exists()).collect();
    assert!(!releases.is_empty());
    releases
}

#[test]
fn a_seed_gives_the_same_audio_and_a_state_the_same_remainder() {
    let corpora = corpora();
    let folder = corpora.path();
    for release in releases_with_audio() {
        copy_stored(&release, folder);
        for case in json_lines(release.join("audio.jsonl")) {
            let corrections = || {
                CORRECTIONS
                    .iter()
                    .filter(|found| release.ends_with(found.release) && case["name"] == found.case)
            };
            let settings: String = corrections()
                .flat_map(|found| found.settings)
                .map(|setting| format!(" --set {setting}"))
                .collect();
            let comparable = |mut batch: Value| {
                for pointer in corrections().flat_map(|found| found.wrong) {
                    batch.pointer_mut(pointer).expect("a correction names a part of every batch").take();
                }
                batch
            };
            std::fs::write(folder.join("state.json"), case["state"].to_string()).unwrap();
            for (part, arguments) in [("before", "--stop-after 1"), ("after", "--load-state state.json")] {
                let today = dump(folder, case["config"].as_str().unwrap(), &format!("{arguments}{settings}"));
                let recorded = case[part].as_array().unwrap().clone();
                let [today, recorded] =
                    [today, recorded].map(|batches| Value::from_iter(batches.into_iter().map(comparable)));
                assert_eq!(today.to_string(), recorded.to_string(), "{} {part} the state", case["name"]);
            }
        }
    }
}

#[test]
fn a_state_goes_on_with_another_corpus_but_cannot_tell_how_to_lose_one() {
    let corpora = corpora();
    let folder = corpora.path();
    let cases = json_lines(super::fixtures().join("a525206/audio.jsonl"));
    for (name, added) in [("bucketed", ""), ("speeds", ""), ("mix", ",weight=1")] {
        let case = cases.iter().find(|case| case["name"] == name).unwrap();
        let config = case["config"].as_str().unwrap();
        std::fs::write(folder.join("state.json"), case["state"].to_string()).unwrap();
        let utterances = |config: &str, arguments: &str| {
            std::fs::write(folder.join("case.toml"), config).unwrap();
            let lines = framefeed(folder, &format!("dump case.toml --set order.sweeps=4{arguments}"));
            let keys = |line: &str| line.parse::<Value>().unwrap()["keys"].as_array().unwrap().clone();
            Vec::from_iter(lines.lines().flat_map(keys).map(|key| key.as_str().unwrap().to_owned()))
        };
        // The new corpus is listed first, and has the keys of `b`.
        let before = utterances(config, " --load-state state.json");
        let after = utterances(
            &format!("corpora.c={{format='folder',path='c'{added}}}\n{config}"),
            " --load-state state.json",
        );
        assert!(after.iter().any(|key| key == "0"), "{name}");
        // Two ranks have taken a step, so some of the first pass over `a` are left, and they must come first.
        let [before, after] =
            [before, after].map(|keys| Vec::from_iter(keys.into_iter().filter(|key| key.starts_with('a'))));
        let from_start = utterances(config, "").iter().filter(|key| key.starts_with('a')).count();
        let left = 12 - (from_start - before.len());
        let set = |keys: &[String]| keys[..left].iter().cloned().collect::<std::collections::BTreeSet<_>>();
        assert_eq!((set(&after), set(&after).len()), (set(&before), left), "{name}");
    }

    std::fs::write(folder.join("case.toml"), format!("order.seed=5\n{TABLE}\n{WAVE}")).unwrap();
    let builder = framefeed::Builder::from(framefeed::Config::load(folder.join("case.toml")).unwrap());
    let refusal = builder
        .open()
        .unwrap()
        .restore(&framefeed::State::load(folder.join("state.json")).unwrap())
        .unwrap_err();
    assert!(refusal.to_string().contains("does not list its corpora"), "{refusal}");
}

#[test]
fn a_packed_shard_opens_whole() {
    let corpora = corpora();
    let utterances = |corpus: &str| {
        let config = format!("strict=true\norder.shuffle=false\nbatch.size=100000\n{corpus}\n{WAVE}");
        std::fs::write(corpora.path().join("whole.toml"), config).unwrap();
        framefeed(corpora.path(), "dump whole.toml").parse::<Value>().unwrap()
    };
    let source = utterances("corpora.c={format='folder',path='c'}");
    assert_eq!(source["keys"], json!(["0", "1", "2", "3", "4"]));
    for release in releases_with_audio() {
        copy_stored(&release, corpora.path());
        assert_eq!(utterances(PACKED), source);
    }
}
