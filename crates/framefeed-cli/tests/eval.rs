//! `framefeed eval`, end to end.

use std::path::{Path, PathBuf};

use crate::tiny_corpus::TinyCorpus;
use framefeed::eval::Device;
use framefeed::{DenseSamples, Deserializer};
use framefeed_htk::HtkDeserializer;
use framefeed_io::files::InputFiles;
use framefeed_kaldi::{Archive, ArkOptions, ArkWriter};
use serde_json::Value;

const STATES: [&str; 4] = ["sil", "ah", "zh", "oo"];
/// Makes the corpus's 2 values a frame the models' 6.
const SPLICED: &str = "train.toml --set streams.features.context=[1,1]";

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../framefeed-eval/tests/fixtures").join(name)
}

fn frames_of(utterance: usize) -> Vec<f32> {
    (0..2 * (1 + utterance * 37 % 90)).map(|at| ((at * 13 + utterance) % 17) as f32 / 4.0 - 2.0).collect()
}

/// The models, and utterances of 1 to 90 frames. Each has one label, and none has the last state.
fn corpus(utterances: usize) -> TinyCorpus {
    let corpus = TinyCorpus::new();
    corpus.append("states.list", "oo\n");
    for name in ["dnn.cntk", "gru.onnx", "lstmp.cntk", "two_io.cntk"] {
        corpus.append(name, std::fs::read(fixture("models").join(name)).unwrap());
    }
    for number in 0..utterances {
        let frames = frames_of(number);
        corpus.add(&format!("s/u{number}"), &frames, &[(STATES[number % 3], frames.len() / 2)]);
    }
    corpus
}

/// The model's output for each utterance, by way of the library and with context spliced here.
fn expected(model: &str, utterances: usize) -> Vec<Vec<f32>> {
    let mut model = framefeed::eval::load(fixture("models").join(model), Device::Cpu).unwrap();
    let node = model.outputs()[0].name.clone();
    let evaluate = |number| {
        let frames = frames_of(number);
        let frames = frames.as_chunks::<2>().0;
        let around =
            |at: usize| [frames[at.saturating_sub(1)], frames[at], frames[(at + 1).min(frames.len() - 1)]];
        let spliced: Vec<f32> = (0..frames.len()).flat_map(around).flatten().collect();
        model.evaluate(&[("features", &spliced)], true, &[&node]).unwrap().remove(0)
    };
    (0..utterances).map(evaluate).collect()
}

fn read_ark(corpus: &TinyCorpus, name: &str) -> (Vec<String>, Vec<Vec<f32>>) {
    let entries = Archive::open(corpus.0.path().join(name)).unwrap().map(Result::unwrap);
    entries
        .map(|(key, object)| (String::from_utf8_lossy(&key).into_owned(), object.samples().unwrap().to_vec()))
        .unzip()
}

fn files(corpus: &TinyCorpus) -> Vec<(PathBuf, Vec<u8>)> {
    let paths = std::fs::read_dir(corpus.0.path()).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        paths.map(|path| (path.clone(), std::fs::read(path).unwrap_or_default())).collect();
    files.sort();
    files
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32]) {
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4), "{found:?}\n{expected:?}");
}

#[test]
fn writes_whole_utterances_in_order_whatever_the_config_says() {
    let corpus = corpus(30);
    let training = "
        order = { shuffle = true, endless = true }
        batch = { mode = 'bptt', truncation = 3, size = 9, layout = 'time-major' }";
    corpus.append("train.toml", training);
    let augmented = "--set streams.features.dtype=f16 --set streams.features.masks={time=2,time_width=9}";
    for (model, threads) in [("lstmp.cntk", 1), ("lstmp.cntk", 5), ("gru.onnx", 2)] {
        let run =
            corpus.run(&format!("eval {model} {SPLICED} {augmented} -o out.ark --force --threads {threads}"));
        run.assert(0, &["out.ark\nout.scp\n30 utterances, 1,"]);
        let (keys, values) = read_ark(&corpus, "out.ark");
        assert_eq!(keys, Vec::from_iter((0..30).map(|number| format!("s/u{number}"))));
        assert_eq!(values, expected(model, 30));
    }
}

#[test]
fn htk_output_has_the_features_period() {
    let corpus = corpus(4);
    corpus.run(&format!("eval dnn.cntk {SPLICED} -o out/post.chunk")).assert(0, &[]);
    let files = InputFiles::new("", corpus.0.path().join("out/post.scp"));
    let written = std::sync::Arc::new(HtkDeserializer::open("x", &files, None).unwrap());
    assert_eq!((written.period(), written.index().unwrap().key(3)), (50_000, &b"s/u3"[..]));
    let framefeed::Samples::Dense(last) = &written.load_chunk(0).unwrap().sequence(3).unwrap()[0] else {
        panic!()
    };
    assert_eq!(last.to_vec(), expected("dnn.cntk", 4)[3]);
}

#[test]
fn reports_accuracy_and_what_is_left_out() {
    let corpus = corpus(9);
    corpus.add("unlabelled", &[0.0; 4], &[]);
    let (mut correct, mut frames) = (0, 0);
    for (number, values) in expected("lstmp.cntk", 9).iter().enumerate() {
        correct +=
            values.chunks(4).filter(|frame| frame.iter().all(|&value| value <= frame[number % 3])).count();
        frames += values.len() / 4;
    }
    assert!(0 < correct && correct < frames);
    corpus
        .run(&format!("eval lstmp.cntk {SPLICED} --set max_errors=9"))
        .assert(1, &["unlabelled", "select.exclude"]);
    corpus.append("unwanted", "unlabelled\n");
    let command = format!("eval lstmp.cntk {SPLICED} --set select.exclude=unwanted");
    corpus.run(&command).assert(0, &["; 1 utterance left out", &format!("% ({correct} of {frames})")]);
    let report: Value = serde_json::from_str(&corpus.run(&format!("{command} --json")).stdout).unwrap();
    assert_eq!(
        [&report["correct"], &report["scored"], &report["frames"], &report["left_out"]],
        [correct, frames, frames, 1]
    );

    let transcripts = corpus.run(&format!("{command} --set streams.labels.ignore_times=true"));
    assert!(!transcripts.assert(0, &["no frame accuracy, because of 8 utterances"]).stdout.contains('%'));
    let other_classes = format!("{command} --set streams.labels.dim=5");
    corpus.run(&other_classes).assert(2, &["the output has 4 classes, unlike \"labels\" (5)", "no -o"]);
    corpus.run(&format!("{other_classes} --labels labels")).assert(2, &["has 5 classes"]);
}

#[test]
fn binds_streams_and_gives_what_cntk_gave() {
    let corpus = corpus(0);
    let recorded: Value = serde_json::from_slice(&std::fs::read(fixture("expected.json")).unwrap()).unwrap();
    let recorded = |output: usize| -> Vec<f32> {
        serde_json::from_value(recorded["two_io"]["whole"][output]["data"].clone()).unwrap()
    };
    let row = |frame: usize, dim: usize, salt: usize| -> String {
        (frame * dim..(frame + 1) * dim)
            .map(|at| format!("{} ", ((at * (at + 7) + salt) % 23) as f32 / 8.0 - 1.375))
            .collect()
    };
    for frame in 0..12 {
        let (features, speaker, class) = (row(frame, 6, 40), row(frame, 3, 35), frame % 4);
        let one_hot = ["1 0 0 0", "0 1 0 0", "0 0 1 0", "0 0 0 1"][class];
        corpus.append("a.ctf", format!("0 |x {features}|s {speaker}|z 0 0 0 |y {class}:1 |d {one_hot}\n"));
    }
    let stream = |name: &str, dim: usize| {
        format!("streams.{name} = {{ format = 'ctf', path = 'a.ctf', dim = {dim} }}\n")
    };
    corpus.append(
        "a.toml",
        [stream("x", 6), stream("s", 3), stream("d", 4), stream("y", 4).replace('}', ", sparse = true }")]
            .concat(),
    );
    let run =
        |options: &str| corpus.run(format!("eval two_io.cntk a.toml -o out.ark --force {options}").trim());

    run("").assert(2, &[r#"--node: "posteriors" (4), "embedding" (2)"#]);
    run("--node nothing").assert(2, &["posteriors", "embedding"]);
    let best = recorded(0)
        .chunks(4)
        .enumerate()
        .filter(|(at, frame)| frame.iter().all(|&value| value <= frame[at % 4]))
        .count();
    for labels in ["", "--labels d"] {
        run(&format!("--node posteriors {labels}"))
            .assert(0, &[r#""s" feeds the argument "speaker""#, &format!("({best} of 12)")]);
        assert_close(&read_ark(&corpus, "out.ark").1[0], &recorded(0));
    }

    corpus.append("a.toml", stream("z", 3));
    let run = |options: &str| run(&format!("--node embedding {options}"));
    run("").assert(2, &["give --input speaker=STREAM", r#""s" (3)"#, r#""z" (3)"#]);
    run("--input speaker=x").assert(2, &[r#"takes 3 values a frame, but stream "x" has 6"#]);
    run("--input speaker=y").assert(2, &["is not dense"]);
    run("--input speaker=nothing").assert(2, &[r#"the streams are "x" (6)"#]);
    run("--input nothing=s").assert(2, &["its arguments are"]);
    run("--input speaker").assert(2, &["ARGUMENT=STREAM"]);
    run("--input speaker=s --input speaker=z").assert(2, &["twice"]);
    run("--input speaker=s").assert(0, &[]);
    assert_close(&read_ark(&corpus, "out.ark").1[0], &recorded(1));
}

#[test]
fn takes_off_priors_from_every_kind_of_file() {
    let corpus = corpus(3);
    corpus.run("stats train.toml -o train.stats").assert(0, &[]);
    corpus.append("kaldi.counts", " [ 1 38 75 0 ]\n");
    corpus.append("cntk.txt", "8.77193e-3\r\n0.333333\r\n0.657895\r\n0\r\n");
    corpus.append("logs.txt", "-4.736198 -1.098612 -0.418710 -inf");
    let mut writer = ArkWriter::create(corpus.0.path().join("counts.ark"), &ArkOptions::default()).unwrap();
    writer.append_vector(b"k", &DenseSamples::from_f32(vec![1.0, 38.0, 75.0, 0.0], 4).unwrap()).unwrap();
    writer.finish().unwrap();
    corpus.append("counts.vec", &std::fs::read(corpus.0.path().join("counts.ark")).unwrap()[2..]);

    let check = |options: &str, posteriors: &[f32], priors: [f32; 4]| {
        corpus.run(&format!("eval {options} {SPLICED} -o out.ark --force")).assert(0, &["priors are raised"]);
        let ratios =
            posteriors.iter().zip(priors.iter().cycle()).map(|(posterior, prior)| (posterior / prior).ln());
        assert_close(&read_ark(&corpus, "out.ark").1.concat(), &Vec::from_iter(ratios));
    };
    let (posteriors, priors) =
        (expected("dnn.cntk", 3).concat(), [1.0, 38.0, 75.0, 1.0].map(|count| count / 114.0));
    for file in ["train.stats", "kaldi.counts", "cntk.txt", "logs.txt", "counts.vec"] {
        check(&format!("dnn.cntk --priors {file}"), &posteriors, priors);
    }
    check("dnn.cntk --priors train.stats --prior-floor 0.1", &posteriors, priors.map(|prior| prior.max(0.1)));

    let softmax = |frame: &[f32; 4]| frame.map(|value| value.exp() / frame.map(f32::exp).iter().sum::<f32>());
    let posteriors: Vec<f32> =
        expected("gru.onnx", 3).concat().as_chunks().0.iter().flat_map(softmax).collect();
    check("gru.onnx --priors train.stats --prior-stream labels --logits", &posteriors, priors);
}

#[test]
fn a_trainers_checkpoint_runs_as_it_is() {
    let corpus = corpus(0);
    corpus.append("model", std::fs::read(fixture("cntk_cases/checkpoint.cntk")).unwrap());
    let recorded = std::fs::read(fixture("cntk_cases/checkpoint.json")).unwrap();
    let recorded: Value = serde_json::from_slice(&recorded).unwrap();
    let values =
        |side: &str| -> Vec<f32> { serde_json::from_value(recorded[side][0]["values"].clone()).unwrap() };
    for [a, b, c] in values("arguments").as_chunks().0 {
        corpus.append("a.ctf", format!("0 |x {a} {b} {c}\n"));
    }
    corpus.append("a.toml", "device = 'cuda'\nstreams.x = { format = 'ctf', path = 'a.ctf', dim = 3 }");
    corpus.run("eval model a.toml -o out.ark --set device=cpu").assert(0, &[]);
    assert_close(&read_ark(&corpus, "out.ark").1[0], &values("outputs"));
}

#[test]
fn a_refused_run_leaves_every_file_as_it_was() {
    let corpus = corpus(20);
    corpus.run("stats train.toml -o train.stats").assert(0, &[]);
    corpus.run(&format!("eval dnn.cntk {SPLICED} -o out.ark")).assert(0, &[]);
    corpus.add("late", &[0.0, 0.0, 0.0, 0.0, 0.0, f32::NAN], &[("ah", 3)]);
    for (name, text) in [
        ("short", "1 2 3"),
        ("pairs", "0 5\n1 7"),
        ("named", "sil 5"),
        ("zeros", "0 0 0 0"),
        ("signs", "1 -2 3 4"),
        ("cut", " [ 100 200 300 4"),
        ("costs", "2.302585 1.609438 1.203973 0.916291"),
    ] {
        corpus.append(name, text);
    }
    let before = files(&corpus);
    for (options, status, message) in [
        ("dnn.cntk -o out.ark --force", 1, r#"key "late": stream `features`: a value is NaN"#),
        ("dnn.cntk -o out.ark", 2, "--force"),
        ("dnn.cntk -o train.ark --force", 2, "train.scp: this is an input"),
        ("dnn.cntk -o s-u3.fbank --to htk --force", 2, "this is an input"),
        ("dnn.cntk -o dnn.cntk --to kaldi --force", 2, "this is an input"),
        ("dnn.cntk -o out.mlfbin", 2, "expected the extension"),
        ("dnn.cntk -o new.chunk --text", 2, "only to Kaldi"),
        ("train.mlf -o new.ark", 1, "train.mlf"),
        ("gru.onnx -o new.ark --priors train.stats", 2, "give --logits"),
        ("dnn.cntk -o new.ark --priors train.stats --logits", 2, "leave out --logits"),
        ("dnn.cntk -o new.ark --priors train.stats --prior-stream x", 2, r#"the file has "labels" (4)"#),
        ("dnn.cntk -o new.ark --priors train.stats --prior-floor 0", 2, "between 0 and 1"),
        ("dnn.cntk -o new.ark --priors short", 1, "short: there are 3 priors"),
        ("dnn.cntk -o new.ark --priors pairs", 1, "pairs, line 2: expected one number a line"),
        ("dnn.cntk -o new.ark --priors named", 1, r#"expected a number, not "sil""#),
        ("dnn.cntk -o new.ark --priors zeros", 1, "sum to 0"),
        ("dnn.cntk -o new.ark --priors signs", 1, "class 1 has -2"),
        ("dnn.cntk -o new.ark --priors cut", 1, "no closing `]`"),
        ("dnn.cntk -o new.ark --priors costs", 1, "negated logs"),
        ("dnn.cntk -o new.ark --set device=cuda:99", 1, "the GPU cuda:99 was asked for"),
        ("dnn.cntk -o new.ark --device cuda:99", 1, "the GPU cuda:99 was asked for"),
        ("dnn.cntk -o new.ark --engine tract", 2, "possible values: ort"),
        ("dnn.cntk -o new.txt", 2, "give --hypotheses"),
        ("dnn.cntk --hypotheses new.txt", 2, "needs a stream with a `tokenizer`"),
        ("dnn.cntk -o ark,t:new.ark", 2, "without Kaldi's `ark:`"),
        ("dnn.cntk -o - --to kaldi", 2, "cannot go to a pipe"),
    ] {
        corpus.run(&format!("eval {options} {SPLICED}")).assert(status, &[message]);
        assert!(files(&corpus) == before, "{options}");
    }
    corpus.run("eval dnn.cntk train.toml -o new.ark").assert(2, &["has 2 after its `deltas` and `context`"]);
}

#[test]
fn a_converted_model_gives_the_same_on_onnx_runtime() {
    let corpus = corpus(5);
    corpus.run("convert lstmp.cntk -o new/lstmp.onnx").assert(0, &["lstmp.onnx"]);
    corpus.run(&format!("eval new/lstmp.onnx {SPLICED} -o out.ark --engine ort")).assert(0, &[]);
    let found = read_ark(&corpus, "out.ark").1;
    assert_close(&found.concat(), &expected("lstmp.cntk", 5).concat());

    let before = files(&corpus);
    for (options, status, message) in [
        ("lstmp.cntk -o gru.onnx", 2, "--force"),
        ("gru.onnx -o other.onnx", 1, "gru.onnx: this is an ONNX model already"),
        ("train.mlf -o other.onnx", 1, "train.mlf: this is"),
        ("lstmp.cntk dnn.cntk -o other.onnx", 2, "one model"),
        ("lstmp.cntk -o other.onnx --compress", 2, "--compress does not apply"),
        ("lstmp.cntk -o other.onnx --states states.list", 2, "--states does not apply"),
    ] {
        corpus.run(&format!("convert {options}")).assert(status, &[message]);
        assert!(files(&corpus) == before, "{options}");
    }
}

#[test]
fn a_model_that_subsamples_runs_in_padded_batches() {
    let corpus = corpus(9);
    for name in ["counted.onnx", "subsampled.onnx"] {
        corpus.append(name, std::fs::read(fixture("onnx_cases/runtime").join(name)).unwrap());
    }
    let halved = |number| frames_of(number).chunks(2).step_by(2).flatten().copied().collect::<Vec<_>>();
    for (model, pads) in [("counted", true), ("subsampled", false)] {
        let run =
            corpus.run(&format!("eval {model}.onnx train.toml -o {model}.ark --batch 4")).assert(0, &[]);
        assert_eq!(run.stderr.contains("one at a time"), !pads, "{}", run.stderr);
        assert_eq!(read_ark(&corpus, &format!("{model}.ark")).1, Vec::from_iter((0..9).map(halved)));
    }
    corpus.run("eval counted.onnx train.toml -o out.chunk").assert(0, &[]);
    let files = InputFiles::new("", corpus.0.path().join("out.scp"));
    assert_eq!(HtkDeserializer::open("scores", &files, None).unwrap().period(), 100_000);
}

#[test]
fn a_file_of_weights_is_an_input() {
    let corpus = corpus(1);
    corpus.append("model.onnx", std::fs::read(fixture("onnx_cases/runtime/external.onnx")).unwrap());
    corpus.append("weights.bin", 2_f32.to_le_bytes());
    corpus.run("eval model.onnx train.toml -o weights.bin --to npz --force").assert(2, &["this is an input"]);
}

#[test]
fn labels_feed_a_sparse_argument() {
    let corpus = TinyCorpus::new();
    corpus.append("model", std::fs::read(fixture("cntk_cases/selections.cntk")).unwrap());
    let recorded: Value =
        serde_json::from_slice(&std::fs::read(fixture("cntk_cases/selections.json")).unwrap()).unwrap();
    let values = |list: &str, name: &str| -> Vec<f32> {
        let found = recorded[list].as_array().unwrap().iter().find(|item| item["name"] == name);
        serde_json::from_value(found.unwrap()["values"].clone()).unwrap()
    };
    let words = values("arguments", "words");
    let ids =
        Vec::from_iter(words.chunks(5).map(|word| word.iter().position(|&value| value == 1.0).unwrap()));
    corpus.append("words.txt", format!("a {ids:?}\n"));
    corpus.append("words.ctf", String::from_iter(ids.iter().map(|id| format!("0 |words {id}:1\n"))));
    corpus.append(
        "ids.toml",
        "streams.words = { format = 'text', path = 'words.txt', tokenizer = 'ids', dim = 5 }",
    );
    corpus
        .append("ctf.toml", "streams.words = { format = 'ctf', path = 'words.ctf', sparse = true, dim = 5 }");
    for config in ["ids", "ctf"] {
        corpus.run(&format!("eval model {config}.toml --node language_model -o {config}.ark")).assert(0, &[]);
        assert_close(&read_ark(&corpus, &format!("{config}.ark")).1[0], &values("outputs", "language_model"));
    }
}

/// A model that passes on its input, and three utterances whose frames spell "a aa", nothing and "a".
fn spoken_corpus(classes: &str) -> TinyCorpus {
    let corpus = TinyCorpus::new();
    corpus.append("model.onnx", std::fs::read(fixture("onnx_cases/refused/axes.onnx")).unwrap());
    let frame =
        |letter| String::from_iter(classes.chars().map(|class| if class == letter { " 1" } else { " 0" }));
    for (key, path) in [("one", "aa- a-a-"), ("two", "--"), ("three", " a ")] {
        corpus.append(
            "feats.ark",
            format!("{key} [\n{} ]\n", Vec::from_iter(path.chars().map(frame)).join("\n")),
        );
    }
    corpus.append("text", "one a  aa\ntwo a\nthree ab\n");
    corpus.append("test.toml", "streams.features = { format = 'kaldi', path = 'feats.ark' }\n");
    corpus.append(
        "test.toml",
        "streams.tokens = { format = 'text', path = 'text', tokenizer = 'chars', states = 'chars' }",
    );
    corpus
}

#[test]
fn ctc_is_decoded_and_scored_wherever_the_blank_is() {
    for (classes, list, options) in [
        ("a -", "a\n<space>\n", ""),
        ("-a ", "a\n<space>\n", " --set streams.tokens.reserve_blank=true"),
        ("a- ", "a\n<pad>\n|\n", ""),
        ("a- ", "a\n~\n|\n", " --blank 1"),
    ] {
        let corpus = spoken_corpus(classes);
        corpus.append("chars", list);
        let command = format!("eval model.onnx test.toml --batch-axis 0{options}");
        let rates = ["word error rate: 50.00% (2 of 4)", "character error rate: 28.57% (2 of 7)"];
        corpus.run(&format!("{command} --hypotheses out/decoded")).assert(0, &rates);
        let decoded = std::fs::read_to_string(corpus.0.path().join("out/decoded")).unwrap();
        assert_eq!(decoded, "one a aa\ntwo\nthree a\n");
        let report: Value = serde_json::from_str(&corpus.run(&format!("{command} --json")).stdout).unwrap();
        assert_eq!(
            (&report["wer"], &report["characters"], &report["scored"]),
            (&0.5.into(), &7.into(), &0.into())
        );
    }
}

#[test]
fn merged_parts_score_and_write_as_one_process() {
    let corpus = spoken_corpus("a -");
    corpus.append("chars", "a\n<space>\n");
    let command = "eval model.onnx test.toml --batch-axis 0";
    corpus.run(&format!("{command} -o whole.ark")).assert(0, &[]);
    let rates = ["3 utterances", "word error rate: 50.00% (2 of 4)", "character error rate: 28.57% (2 of 7)"];
    for (files, output) in
        [("-o out.ark --hypotheses decoded", "out.ark"), ("--report scores.json", "scores.json")]
    {
        (0..4).for_each(|part| _ = corpus.run(&format!("{command} {files} --part {part}/4")).assert(0, &[]));
        corpus.run(&format!("merge {output}")).assert(0, &rates);
    }
    let read = |name: &str| std::fs::read_to_string(corpus.0.path().join(name)).unwrap();
    assert_eq!(read("decoded"), "one a aa\ntwo\nthree a\n");
    assert_eq!(serde_json::from_str::<Value>(&read("scores.json")).unwrap()["wer"], 0.5);
    let dump = |name| {
        corpus.run(&format!("dump test.toml --set streams.features.path='{name}.scp'")).assert(0, &[]).stdout
    };
    assert_eq!(dump("out"), dump("whole"));
}

#[test]
fn decoding_guesses_nothing_and_replaces_nothing() {
    let corpus = spoken_corpus("a- ");
    for (name, list) in [("chars", "a\n~\n|\n"), ("fewer", "a\n|\n"), ("more", "a\nb\nc\n|\n")] {
        corpus.append(name, list);
    }
    let before = files(&corpus);
    for (options, message) in [
        ("--json", "give --blank"),
        ("--blank 3", "class 3 cannot be the blank"),
        ("--blank 0 --set streams.tokens.states=fewer", "reserve_blank"),
        ("--blank 1 --set streams.tokens.states=more", "has 4 classes, but the output has 3"),
        ("--tokens features", "features"),
        ("--blank 1 --hypotheses text --force", "this is an input"),
        ("--blank 1 --hypotheses train.mlf", "--force"),
        ("--blank 1 --hypotheses out/text -o out --to htk-files", "would hold this file"),
        ("--blank 1 --hypotheses -", "cannot go to a pipe"),
        ("--blank 1 --hypotheses out.scp -o out.ark", "would have this name too"),
    ] {
        corpus.run(&format!("eval model.onnx test.toml --batch-axis 0 {options}")).assert(2, &[message]);
        assert!(files(&corpus) == before, "{options}");
    }
}

#[test]
fn a_training_config_scores_another_test_set() {
    let corpus = spoken_corpus("a -");
    corpus.append("chars", "a\n<space>\n");
    corpus.append("other", "one a aa\ntwo café au lait\nthree a\n");
    let set = "--set evaluate.streams={features.path='feats.ark',tokens.path='other'}";
    corpus.run(&format!("eval model.onnx test.toml --batch-axis 0 {set}")).assert(0, &["50.00% (3 of 6)"]);
}

#[test]
fn transcripts_are_read_where_each_corpus_has_them() {
    let corpus = spoken_corpus("a -");
    corpus.append("chars", "a\n<space>\n");
    let config = "corpora.own.streams.features = { format = 'kaldi', path = 'feats.ark' }
        corpora.own.streams.tokens = { format = 'text', path = 'text' }
        streams.features = {}
        streams.tokens = { tokenizer = 'chars', states = 'chars', unknown = 'a' }";
    corpus.append("own.toml", config);
    corpus.run("eval model.onnx own.toml --batch-axis 0").assert(0, &["word error rate: 50.00% (2 of 4)"]);

    corpus.append("table.csv", "id,said,tokens\none,a aa,b\ntwo,a,b\nthree,ab,b\n");
    let config = "corpora.table = { format = 'table', path = 'table.csv' }
        streams.tokens = { tokenizer = 'chars', states = 'chars', unknown = 'a' }
        streams.features = { format = 'kaldi', path = 'feats.ark' }";
    corpus.append("table.toml", config);
    for key in ["streams.tokens.field", "corpora.table.streams.tokens.field"] {
        let run = corpus.run(&format!("eval model.onnx table.toml --batch-axis 0 --set {key}=said"));
        run.assert(0, &["word error rate: 50.00% (2 of 4)"]);
    }
}

#[test]
fn the_references_are_cleaned_as_in_training() {
    let corpus = spoken_corpus("a -");
    corpus.append("chars", "a\n<space>\n");
    corpus.append("other", "one A, aa!\ntwo A.\nthree “a”\n");
    let set = "--set evaluate.streams={features.path='feats.ark',tokens.path='other'} \
               --set streams.tokens.clean=['lower','punctuation']";
    corpus.run(&format!("eval model.onnx test.toml --batch-axis 0 {set}")).assert(0, &["25.00% (1 of 4)"]);
}
