//! The commands on corpora with transcripts.

use crate::tiny_corpus::TinyCorpus;
use framefeed_audio::wav_bytes;
use serde_json::{Value, json};

/// A table of three utterances, at two rates, of which one has no language.
fn calls() -> TinyCorpus {
    let corpus = TinyCorpus::new();
    for (name, rate) in [("a", 8000), ("b", 16_000), ("c", 8000)] {
        corpus.append(
            &format!("it's/clips/{name}.wav"),
            wav_bytes(&vec![0.25; rate as usize], rate, 1).unwrap(),
        );
    }
    corpus.append(
        "it's/calls.tsv",
        "Path\tSentence\tclient_id\tlocale\na.wav\tno no\t7\ten\nb.wav\toh\t19\ten\nc.wav\tné\t7\n",
    );
    corpus
}

#[test]
fn init_writes_a_config_that_reads_the_corpus_as_it_stands() {
    let corpus = calls();
    corpus.run("init it's -o calls.toml").assert(0, &[]);
    let config = std::fs::read_to_string(corpus.0.path().join("calls.toml")).unwrap();
    assert!(
        config.contains("path = \"it's/calls.tsv\"") && config.contains("# [streams.language]"),
        "{config}"
    );
    for path in ["calls.toml", "it's", "it's/calls.tsv"] {
        let run = corpus
            .run(&format!("dump {path} --set order.shuffle=false --set strict=true --details"))
            .assert(0, &[]);
        let line: Value = serde_json::from_str(&run.stdout).unwrap();
        assert_eq!(line["streams"]["audio"]["lengths"], json!([8000, 8000, 8000]));
        assert_eq!(line["streams"]["text"]["text"], json!(["no no", "oh", "né"]));
        assert_eq!(
            (&line["streams"]["speaker"]["text"], &line["total_sequences"]),
            (&json!(["7", "19", "7"]), &json!(3))
        );
    }
    corpus.append("elsewhere/printed.toml", corpus.run("init it's").assert(0, &["# features ="]).stdout);
    corpus.run("check elsewhere/printed.toml").assert(0, &["No problems."]);
    corpus.run("init it's -o calls.toml").assert(2, &["this file exists"]);
    corpus.run("init states.list").assert(1, &["this is no corpus"]);
    corpus.run("init nothing").assert(1, &["nothing"]);
}

#[test]
fn check_plot_stats_and_extract_take_a_corpus() {
    let corpus = calls();
    corpus.run("check it's").assert(0, &["Sequences  3", "8000 Hz (2), 16000 Hz (1)", "text: strings"]);
    let fbank = "--set streams.audio.features={preset='lhotse',bins=4}";
    corpus.run(&format!("plot it's b -o b.png {fbank}")).assert(0, &[]);
    corpus.run(&format!("stats it's -o stats.json {fbank}")).assert(0, &[]);
    corpus.run(&format!("extract it's -o fbank.ark {fbank}")).assert(0, &["fbank.ark"]);
    corpus.run("extract it's -o text.ark --stream text").assert(2, &["is strings"]);
    corpus.run("dump it's --save-state it's/clips/b.wav").assert(2, &["this is an input"]);

    corpus.append("it's/calls.tsv", "lost.wav\tx\t7\nb.wav\tx\t7\ten\textra\n");
    corpus.run("check it's").assert(1, &["lost.wav", "line 6", "found 2 problems"]);
}

#[test]
fn the_commands_take_a_stream_of_spans() {
    let corpus = calls();
    let config = "order.shuffle = false\ncorpora.x = { format = 'table', path = \"it's/calls.tsv\" }\n\
                  streams.audio = { audio.rate = 8000 }\nstreams.turns.target = 'supervisions'\n";
    corpus.append("turns.toml", config);
    let run = corpus.run("dump turns.toml --set batch.crop_seconds=0.25").assert(0, &[]);
    let turns = &serde_json::from_str::<Value>(&run.stdout).unwrap()["streams"]["turns"];
    let fields = json!({ "text": "oh", "speaker": "19", "language": "en" });
    assert_eq!(turns["spans"][1], json!([{ "start": 0.0, "end": 0.25, "fields": fields }]));
    assert_eq!(turns["lengths"], json!([1, 1, 1]));

    corpus.run("check turns.toml").assert(0, &["turns: spans"]);
    corpus.run("plot turns.toml b -o b.png").assert(0, &[]);
    corpus.run("stats turns.toml -o stats.json").assert(0, &[]);
    corpus.run("pack turns.toml -o shards").assert(0, &["3 utterances"]);
    corpus
        .run("dump turns.toml --set corpora={x={format='webdataset',path='shards/*.tar'}}")
        .assert(0, &["\"speaker\":\"19\""]);
    corpus.run("extract turns.toml -o turns.ark --stream turns").assert(2, &["is spans"]);
}

#[test]
fn vocab_lists_any_text_field_for_its_tokenizer() {
    let corpus = calls();
    assert_eq!(corpus.run("vocab --tokenizer words it's --counts").stdout, "no\t2\nné\t1\noh\t1\n");
    assert_eq!(corpus.run("vocab --tokenizer label it's").stdout, "19\n7\n");
    corpus.run("vocab --tokenizer label --field locale it's").assert(0, &["en\n", "passed over 1 utterance"]);
    corpus.append("utt2spk", "a anna lee\nb bo\n");
    assert_eq!(corpus.run("vocab --tokenizer label utt2spk").stdout, "\"anna lee\"\nbo\n");

    corpus.run("init it's -o calls.toml").assert(0, &[]);
    corpus.run("vocab --tokenizer chars calls.toml -o chars.txt").assert(0, &[]);
    let chars = "--set streams.text.tokenizer=chars --set streams.text.states=chars.txt";
    corpus.run(&format!("check calls.toml {chars}")).assert(0, &["text: 5 classes, none unused"]);
    corpus.run("vocab --tokenizer chars it's -o it's/calls.tsv").assert(2, &["this is an input"]);
}

#[test]
fn vocab_keeps_whole_numbers_in_their_order_and_tells_of_slips() {
    let corpus = calls();
    corpus.append("one.csv", "path,label,mood\na.wav,10,Glad\nb.wav,2,glad\n");
    corpus.append("two.csv", "path,label\nc.wav,3\n");
    assert_eq!(corpus.run("vocab --tokenizer label one.csv two.csv").stdout, "2\n3\n10\n");
    corpus.run("vocab --tokenizer label --field mood one.csv").assert(0, &["are two classes"]);
}

#[test]
fn a_wildcard_may_not_join_splits_but_braces_may() {
    let corpus = calls();
    corpus.append("it's/train.csv", "path,text\na.wav,x\n");
    corpus.append("it's/test.csv", "path,text\nc.wav,y\n");
    corpus.run("dump it's/*.csv").assert(2, &["several splits", "test.csv, train.csv"]);
    corpus.run("check it's/{train,test}.csv").assert(0, &["Sequences  2"]);
}
