//! The commands on mixed and augmented corpora.

use crate::tiny_corpus::TinyCorpus;
use framefeed_audio::wav_bytes;
use serde_json::{Value, json};

/// `a.toml` mixes 3 seconds of `big` and 1 of `small` half and half, and augments them.
fn corpus() -> TinyCorpus {
    let corpus = TinyCorpus::new();
    let tone: Vec<_> = (0..8000).map(|at| 0.9 * (at as f32 * 0.3).sin()).collect();
    for name in ["big/a", "big/b", "big/c", "small/d"] {
        corpus.append(&format!("{name}.wav"), wav_bytes(&tone, 8000, 1).unwrap());
    }
    for name in ["big", "small"] {
        corpus
            .append("a.toml", format!("[corpora.{name}]\nformat = 'folder'\npath = '{name}'\nweight = 1\n"));
    }
    corpus.append(
        "a.toml",
        "[streams.x]\naugment = { speed = [0.8, 1.25], gain_db = [3, 6], noise.path = 'small' }\n",
    );
    corpus
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn check_tells_each_corpus_and_dump_each_sequences() {
    let corpus = corpus();
    let printed = corpus.run("check a.toml").assert(0, &[]).stdout;
    assert!(
        printed.contains("Corpus     small: 0.0003 hours, 50.0% of a sweep, 2.00 times in each"),
        "{printed}"
    );
    let report = parsed(&corpus.run("check a.toml --json").assert(0, &[]).stdout);
    let big = json!({ "name": "big", "hours": 3.0 / 3600.0, "share": 0.5, "repeats": 2.0 / 3.0 });
    assert_eq!(report["corpus"]["batches"]["corpora"][0], big);

    let batch = parsed(
        &corpus.run("dump a.toml --set batch.seconds=60 --set order.shuffle=false").assert(0, &[]).stdout,
    );
    assert_eq!(
        (&batch["keys"], &batch["corpora"]),
        (&json!(["a", "d", "b", "d"]), &json!(["big", "small", "big", "small"]))
    );
}

#[test]
fn extract_writes_the_waveforms_that_features_are_computed_from() {
    let corpus = corpus();
    corpus
        .run("extract a.toml -o heard --to wav --set streams.x.features.bins=8 --set batch.crop=9")
        .assert(0, &[]);
    let once = "--set corpora.big.weight=3 --set order.shuffle=false --set batch.seconds=60";
    let checksums = |arguments: &str| {
        let batch = parsed(&corpus.run(&format!("dump a.toml {once} {arguments}")).assert(0, &[]).stdout);
        let mut all: Vec<_> =
            batch["streams"]["x"]["crc32"].as_array().unwrap().iter().map(Value::as_u64).collect();
        all.sort_unstable();
        all
    };
    let written =
        checksums("--set corpora={big={format='folder',path='heard'}} --set streams.x={field='audio'}");
    assert_eq!((written.len(), written), (4, checksums("--set strict=true")));

    corpus.run("extract a.toml -o heard --to wav").assert(2, &["makes a new folder"]);
    corpus.run("extract a.toml -o small/d.wav --to npz --force").assert(2, &["d.wav"]);
    corpus.add("u", &[1.0, 2.0], &[("ah", 1)]);
    corpus.run("extract train.toml -o other --to wav").assert(2, &["--to wav needs audio"]);
    corpus.run("convert train.scp -o other --to wav").assert(2, &["is for `framefeed extract`"]);
}

#[test]
fn plot_draws_the_augmented_utterance_beneath_the_clean_one() {
    let corpus = corpus();
    corpus.append("a.toml", "features.bins = 8\nmasks.time = 2\n");
    let picture = |arguments: &str| {
        corpus.run(&format!("plot a.toml d -o d.png {arguments}")).assert(0, &[]);
        std::fs::read(corpus.0.path().join("d.png")).unwrap()
    };
    let height = |png: &[u8]| u32::from_be_bytes(png[20..24].try_into().unwrap());
    let (clean, both) = (picture("--set augment=false"), picture("--set augment=true"));
    assert!(height(&both) > height(&clean) * 3 / 2);
    assert!(both == picture("--sweep 0") && both != picture("--sweep 1"));
}

#[test]
fn check_says_when_a_window_has_few_of_the_speakers() {
    let corpus = TinyCorpus::new();
    corpus.append("long.wav", wav_bytes(&[0.1; 500], 1, 1).unwrap());
    for number in 0..12 {
        corpus.append("sorted.scp", format!("all/speaker{}-{number} long.wav\n", number / 4));
        corpus.append("mixed.scp", format!("all/speaker{}-{number} long.wav\n", number % 3));
    }
    corpus.append(
        "a.toml",
        "order = { window = 2, scatter = false }\n[streams.x]\nformat = 'audio'\npath = 'sorted.scp'\n",
    );
    let says = |settings: &str| {
        corpus.run(&format!("check a.toml {settings}")).assert(0, &[]).stdout.contains("its 3 speakers")
    };
    assert!(says("--examples 1"));
    for setting in ["order.scatter=true", "order.window=96", "streams.x.path='mixed.scp'"] {
        assert!(!says(&format!("--set {setting}")), "{setting}");
    }
}

#[test]
fn check_and_plot_know_the_degradations_and_a_clean_validation_is_told() {
    let corpus = corpus();
    corpus.append("a.toml", "field = 'audio'\n[streams.clean]\nfield = 'audio'\n");
    let codec = "--set streams.x.augment.codec.kinds=['opus',['narrowband','ulaw']] --set streams.x.augment.drop.chunks=1";
    let fixed = format!("{codec} --set streams.x.augment.in_validation=true");
    let printed = corpus.run(&format!("check a.toml {codec}")).assert(0, &[]).stdout;
    let steps =
        "Augment    x: speed, noise, gain_db, codec (opus or narrowband + ulaw), drop; in validation none";
    assert!(printed.contains(steps) && printed.contains("as clean as `clean`"), "{printed}");
    let report = parsed(&corpus.run(&format!("check a.toml --json {fixed}")).assert(0, &[]).stdout);
    assert_eq!(report["corpus"]["streams"][0]["augment"]["in_validation"][2], "drop");
    assert_eq!(report["warnings"], json!([]));
    corpus.run("dump a.toml --set evaluate=true").assert(0, &["as clean as `clean`"]);

    let picture = |arguments: &str| {
        corpus.run(&format!("plot a.toml d -o d.png {arguments}")).assert(0, &[]);
        std::fs::read(corpus.0.path().join("d.png")).unwrap()
    };
    assert!(picture(codec) != picture("--sweep 0"));
    assert!(
        picture(&format!("{fixed} --set evaluate=true")) != picture(&format!("{codec} --set evaluate=true"))
    );
}
