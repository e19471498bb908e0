//! `framefeed check`.

use crate::tiny_corpus::TinyCorpus;
use serde_json::{Value, json};

fn clean() -> TinyCorpus {
    let corpus = TinyCorpus::new();
    corpus.add("short", &[1.0; 2 * 120], &[("sil", 20), ("ah", 100)]);
    corpus.add("long", &[1.0; 2 * 600], &[("sil", 600)]);
    corpus
}

#[track_caller]
fn report(corpus: &TinyCorpus, options: &str, status: i32) -> Value {
    serde_json::from_str(&corpus.run(&format!("check train.toml --json{options}")).assert(status, &[]).stdout)
        .unwrap()
}

/// The cause and the key of each example, sorted.
fn problems(report: &Value) -> Vec<String> {
    let mut all = Vec::new();
    for group in report["problems"].as_array().unwrap() {
        for example in group["examples"].as_array().unwrap() {
            all.push(format!(
                "{} {}",
                group["cause"].as_str().unwrap(),
                example["key"].as_str().unwrap_or("-")
            ));
        }
    }
    all.sort();
    all
}

fn damage(corpus: &TinyCorpus, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
    let path = corpus.0.path().join(name);
    let mut bytes = std::fs::read(&path).unwrap();
    change(&mut bytes);
    std::fs::write(path, bytes).unwrap();
}

#[test]
fn a_clean_corpus_is_described() {
    let corpus = clean();
    corpus.run("check train.toml").assert(0, &["720: 0.0010 hours at 5 ms", "1 unused: zh", "No problems."]);
    let report = report(&corpus, "", 0);
    assert_eq!((&report["ok"], &report["problems"]), (&json!(true), &json!([])));
    let summary = &report["corpus"];
    assert_eq!((&summary["sequences"], &summary["hours"]), (&json!(2), &json!(0.001)));
    assert_eq!(summary["streams"][1]["unused"], json!({"count": 1, "states": ["zh"]}));
    let bins = summary["lengths"]["histogram"].as_array().unwrap();
    let filled: Vec<_> = bins.iter().filter(|bin| bin["sequences"] != 0).cloned().collect();
    assert_eq!(
        filled,
        [json!({"from": 100, "to": 149, "sequences": 1}), json!({"from": 600, "to": 649, "sequences": 1})]
    );
}

#[test]
fn the_blank_is_no_unused_state() {
    let report = report(&clean(), " --set streams.labels.reserve_blank=true", 0);
    assert_eq!(report["corpus"]["streams"][1]["unused"], json!({"count": 1, "states": ["zh"]}));
}

#[test]
fn the_padding_is_that_of_the_real_minibatches() {
    let corpus = clean();
    corpus.add("third", &[1.0; 2 * 250], &[("sil", 250)]);
    let padding = |batch: &str| {
        let planned = report(&corpus, &format!(" --set batch={batch} --set order.endless=true"), 0);
        let bench = corpus.run(&format!("bench train.toml --json --set batch={batch}")).assert(0, &[]);
        let real: Value = serde_json::from_str(&bench.stdout).unwrap();
        assert_eq!(
            planned["corpus"]["batches"],
            json!({"count": real["batches"], "padding": real["padding"]})
        );
        real["padding"].as_f64().unwrap()
    };
    assert_eq!(padding("{layout='padded'}"), 830.0 / 1800.0);
    assert_eq!(padding("{layout='time-major'}"), 230.0 / 1200.0);
    assert_eq!(padding("{mode='frames',size=100}"), 0.0);
    assert_eq!(padding("{size=600}"), 0.0);
    assert!(padding("{mode='bptt',layout='padded',truncation=7,slots=2}") > 0.0);
}

#[test]
fn every_problem_is_found_in_one_run() {
    let corpus = clean();
    corpus.add("missing", &[1.0; 8], &[]);
    corpus.add("mismatch", &[1.0; 8], &[("sil", 5)]);
    corpus.add("unknown", &[1.0; 8], &[("oops", 4)]);
    corpus.add("nan", &[1.0, 1.0, 1.0, f32::NAN, f32::INFINITY, 1.0], &[("sil", 3)]);
    corpus.add("cut", &[1.0; 8], &[("sil", 4)]);
    damage(&corpus, "cut.fbank", |bytes| bytes.truncate(20));
    corpus.add("flipped", &[1.0; 8], &[("sil", 4)]);
    damage(&corpus, "flipped.fbank", |bytes| bytes[15] ^= 1);
    corpus.append("train.scp", "short.fbank\n");

    let report = report(&corpus, " --set strict=true", 1);
    let expected = [
        "checksum flipped",
        "length_mismatch mismatch",
        "missing_key missing",
        "not_finite nan",
        "repeated_key short",
        "truncated cut",
        "unknown_label unknown",
    ];
    assert_eq!(problems(&report), expected);
    let parts =
        ["Unknown states: 1 problem", "train.mlf, line 13", "frame 1 has NaN in column 1 (the first of 2"];
    corpus.run("check train.toml").assert(1, &parts).assert(1, &["found 7 problems"]);
}

#[test]
fn one_problem_of_a_sequence_hides_no_other() {
    let corpus = clean();
    corpus.add("first", &[f32::NEG_INFINITY; 8], &[]);
    corpus.add("second", &[1.0; 8], &[("oops", 4)]);
    damage(&corpus, "second.fbank", |bytes| bytes.truncate(20));
    corpus.append("train.mlf", "\"not-in-the-script.lab\"\n0 50000 oops\n.\n");
    let expected = ["missing_key first", "not_finite first", "truncated second", "unknown_label second"];
    assert_eq!(problems(&report(&corpus, "", 1)), expected);
}

#[test]
fn a_rare_fault_is_among_the_examples() {
    let corpus = clean();
    for (number, state) in ["common", "common", "common", "rare"].into_iter().enumerate() {
        corpus.add(&format!("u{number}"), &[1.0; 2], &[(state, 1)]);
    }
    corpus
        .run("check train.toml --examples 2")
        .assert(1, &["4 problems", "\"common\"", "\"rare\"", "and 2 more"]);
}

#[test]
fn what_stops_the_corpus_from_opening_is_reported_for_every_stream() {
    let corpus = clean();
    let unopened = report(&corpus, " --set streams.features.path='gone.scp' --set streams.labels.dim=1", 1);
    assert_eq!(
        (problems(&unopened), &unopened["corpus"]),
        (vec!["dimension short".into(), "io -".into()], &Value::Null)
    );

    corpus.append("other.mlf", "#!MLF!#\n\"other.lab\"\n0 50000 sil\n.\n");
    corpus
        .run("check train.toml --set streams.labels.path='other.mlf'")
        .assert(1, &["Missing keys", "no key in common"]);
}

#[test]
fn what_stops_a_reader_from_starting_is_a_problem() {
    let corpus = clean();
    let ragged = report(&corpus, " --set streams.labels.ignore_times=true --set batch.mode='frames'", 1);
    assert_eq!(problems(&ragged), ["length_mismatch short"]);
    assert_eq!(problems(&report(&corpus, " --set streams.features.max_length=5", 1)), ["empty -"]);
}

#[test]
fn a_bad_config_is_bad_usage() {
    clean().run("check train.toml --set batch.sise=1").assert(2, &["sise"]);
}

#[test]
fn transcripts_must_fit_their_frames_and_are_not_counted_as_frames() {
    let corpus = TinyCorpus::new();
    corpus.add("fits", &[0.0; 6], &[("sil", 0), ("ah", 0), ("sil", 0)]);
    corpus.add("repeats", &[0.0; 6], &[("sil", 0), ("ah", 0), ("ah", 0)]);
    corpus.add("long", &[0.0; 2], &[("sil", 0), ("ah", 0), ("sil", 0), ("zh", 0)]);
    for more in ["", " --set streams.labels.defines_mb_size=true"] {
        let run = corpus.run(&format!("check train.toml --set streams.labels.ignore_times=true{more}"));
        let found = [
            "Frames     7:",
            "1 to 3 frames",
            "2 problems",
            "4 frames to align its 3",
            "its 4 labels, but there are 1",
        ];
        assert!(!run.assert(1, &found).stdout.contains("fits"));
    }
    let labels = "check train.toml --set streams={y={format='mlf',path='train.mlf',states='states.list',ignore_times=true}}";
    corpus.run(labels).assert(0, &["Labels     10\n", "3 to 4 labels"]);
}

#[test]
fn kaldi_alignments_without_a_map_may_be_transition_ids() {
    let corpus = TinyCorpus::new();
    corpus.append("ali", "u 2 1 4 \n");
    corpus.append("pdf", "u 0 1 4 \n");
    corpus.append("map", "1 0\n2 0\n4 1\n");
    let check = |keys: &str| {
        corpus.run(&format!("check train.toml --set streams={{y={{format='kaldi-alignment',{keys}}}}}"))
    };
    check("path='ali'").assert(1, &["1 problem", "transition ids", "set `map`"]);
    check("path='ali',dim=5").assert(0, &["1 warning", "transition ids"]);
    check("path='pdf'").assert(0, &["1 warning", "set `dim`"]);
    for keys in ["path='ali',map='map'", "path='pdf',dim=5"] {
        assert!(!check(keys).assert(0, &[]).stdout.contains("warning"));
    }
}

#[test]
fn warnings_of_lost_data_are_problems() {
    let corpus = TinyCorpus::new();
    corpus.add("u", &[0.0; 4], &[("sil", 2)]);
    corpus.add("v", &[0.0; 4], &[("sil", 2)]);
    corpus.add("seconds", &[0.0; 400], &[]);
    corpus.append("train.mlf", "\"seconds.lab\"\n0 1 ah\n.\nworld\n.\n");
    corpus.append("empty.scp", "");
    let run =
        corpus.run("check train.toml --set streams.features.path='*.scp' --set streams.labels.fill=sil");
    run.assert(1, &["3 problems", "empty.scp: the file has no entries", "1 of 200 frames", "another entry"]);
}

#[test]
fn it_names_the_tolerance_that_keeps_labels_which_end_late() {
    let corpus = TinyCorpus::new();
    corpus.add("u", &[0.0; 20], &[("sil", 11)]);
    corpus.add("v", &[0.0; 20], &[("ah", 13)]);
    corpus.run("check train.toml").assert(1, &["length_tolerance = 3 would keep 2 of the skipped sequences"]);
    corpus.run("check train.toml --json").assert(1, &["\"length_tolerance\":3"]);
    corpus.run("check train.toml --set length_tolerance=3").assert(0, &["Frames     20"]);
}

/// A table of utterances at 8 kHz, each with its seconds, its speaker and its text.
fn spoken(utterances: &[(usize, &str, &str)]) -> TinyCorpus {
    let corpus = TinyCorpus::new();
    corpus.append("t.toml", "corpora.t = { format = 'table', path = 't.jsonl' }\nstreams.audio = {}\n");
    for (number, (seconds, speaker, text)) in utterances.iter().enumerate() {
        let name = format!("u{number}.wav");
        corpus.append(&name, framefeed_audio::wav_bytes(&vec![0.1; seconds * 8000], 8000, 1).unwrap());
        corpus.append("t.jsonl", format!("{}\n", json!({ "audio": name, "speaker": speaker, "text": text })));
    }
    corpus
}

#[test]
fn empty_and_implausible_transcripts_are_warnings() {
    let hurried = "word ".repeat(10);
    let corpus =
        spoken(&[(1, "a", "née à Paris"), (1, "a", ""), (1, "a", &hurried), (8, "a", "no"), (3, "a", "a")]);
    for stream in ["text={}", "ids={field='text',tokenizer='bytes',prefix=[1],suffix=[2]}"] {
        let check = |more| corpus.run(&format!("check t.toml --set streams.{stream}{more}"));
        check("").assert(0, &["empty    1", "2 implausible", "40 characters in 1.00 s"]);
        let report: Value = check(" --json").stdout.parse().unwrap();
        let expected = json!({ "empty": 1, "implausible": 2, "characters_per_second": 9.0 });
        assert_eq!(report["corpus"]["streams"][1]["transcripts"], expected);
        let warnings = problems(&json!({ "problems": report["warnings"] }));
        assert_eq!(warnings, ["empty u1", "length_mismatch u2", "length_mismatch u3"]);
    }
}

#[test]
fn the_speakers_of_the_selected_utterances_are_counted() {
    let corpus = spoken(&[(1, "ann", "x"), (1, "bo", "x"), (1, "ann", "x"), (3, "cy", "x")]);
    for stream in ["text={}", "who={field='speaker'}"] {
        let check = |more| corpus.run(&format!("check t.toml --set streams.{stream}{more}"));
        check("").assert(0, &["Speakers   3\n"]);
        check(" --json --set select.max_seconds=2").assert(0, &["\"speakers\":2"]);
    }
    assert_eq!(report(&clean(), "", 0)["corpus"]["speakers"], Value::Null);
}

#[test]
fn waveforms_are_told_in_seconds() {
    let corpus = spoken(&[(1, "a", "x"), (2, "a", "x"), (6, "a", "x")]);
    let lines = [
        "Samples    72,000: 0.0025 hours at 8000 Hz",
        "1.000 to 6.000 seconds, median 2.000",
        "2.000 to 2.499",
    ];
    corpus.run("check t.toml").assert(0, &lines);
    corpus.run("check t.toml --json").assert(0, &[r#""seconds":{"min":1.0,"median":2.0,"max":6.0}"#]);
    corpus.run("check t.toml --set streams.audio.features.preset=lhotse").assert(0, &["100 to 600 frames"]);
}
