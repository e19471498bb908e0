//! `pack` and `check` on long recordings, concatenations and mixtures.

use framefeed_audio::wav_bytes;
use serde_json::{Value, json};

use crate::tiny_corpus::TinyCorpus;

/// It is low, so that minutes are quickly decoded.
const RATE: usize = 2000;
const STREAMS: &str = "[streams.audio]\n[streams.turns]\ntarget = 'supervisions'\n";
pub const OVERLAP: &str = "overlap.talkers=2 --set streams.voices={field='audio',audio.tracks=true}";

fn noise(seed: u64, seconds: usize, channels: usize) -> Vec<u8> {
    let mut random = framefeed::Random::new(&[seed]);
    let samples: Vec<_> = (0..seconds * RATE * channels).map(|_| random.fraction() as f32 - 0.5).collect();
    wav_bytes(&samples, RATE as u32, channels).unwrap()
}

/// Two recordings with an STM and a UEM. The second is stereo, and only its seconds 5 to 25 count.
pub fn meetings() -> TinyCorpus {
    let corpus = TinyCorpus::new();
    corpus.append("audio/m1.wav", noise(1, 70, 1));
    corpus.append("audio/m2.wav", noise(2, 30, 2));
    let turns = "m1 1 ann 1 4 good morning\nm1 1 bob 3 8 hello\nm1 1 ann 21 24 né\nm1 1 cy 22 26 yes\nm1 1 bob 62 66.1 bye\nm2 1 dee 6 11 alone\n";
    corpus.append("all.stm", turns);
    corpus.append("all.uem", "m1 1 0 70\nm2 1 5 25\n");
    let listed = "format = 'folder'\npath = 'audio'\nsupervisions = 'all.stm'\nregions = 'all.uem'";
    let streams = "[streams.audio]\nfeatures = { preset = 'lhotse', bins = 8 }\n[streams.activity]\ntarget = 'activity'\nspeakers = 3\n";
    corpus.append(
        "meetings.toml",
        format!("[corpora.x]\n{listed}\n[windows]\nseconds = 10\nstart = 'grid'\n{streams}"),
    );
    corpus
}

/// Six utterances of 1 to 3 seconds, of three speakers in two languages.
pub fn utterances() -> TinyCorpus {
    let corpus = TinyCorpus::new();
    corpus.append("all.csv", "id,audio,speaker,lang,text\n");
    for number in 0..6 {
        corpus.append(&format!("u{number}.wav"), noise(number as u64, 1 + number % 3, 1));
        corpus.append(
            "all.csv",
            format!("u{number},u{number}.wav,s{},{},word {number}\n", number / 2, ["en", "de"][number % 2]),
        );
    }
    let streams = "[streams.audio]\n[streams.text]\n";
    corpus.append("utterances.toml", format!("[corpora.x]\nformat = 'table'\npath = 'all.csv'\n{streams}"));
    corpus
}

/// Packs a config, and asserts that it reads the same from those shards with each of the `settings`. Gives the shard.
#[track_caller]
fn assert_packs_all(corpus: &TinyCorpus, config: &str, settings: &[&str]) -> Vec<u8> {
    _ = std::fs::remove_dir_all(corpus.0.path().join("shards"));
    corpus.run(&format!("pack {config} -o shards")).assert(0, &[]);
    for setting in settings {
        let examples = |more: &str| {
            let dump = format!("dump {config} --set order.shuffle=false --set {setting}{more}");
            let lines = corpus.run(&dump).assert(0, &[]).stdout;
            let batches = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
            Vec::from_iter(batches.map(|batch| json!([batch["keys"], batch["starts"], batch["streams"]])))
        };
        let packed = examples(" --set corpora={x={format='webdataset',path='shards/*.tar'}}");
        assert_eq!(packed, examples(""), "{setting}");
    }
    std::fs::read(corpus.0.path().join("shards/shard-000000.tar")).unwrap()
}

fn copies_in(shard: &[u8], corpus: &TinyCorpus, name: &str) -> usize {
    let file = std::fs::read(corpus.0.path().join(name)).unwrap();
    (0..shard.len()).step_by(512).filter(|&at| shard[at..].starts_with(&file)).count()
}

fn checked(corpus: &TinyCorpus, status: i32, arguments: &str) -> Value {
    serde_json::from_str(&corpus.run(&format!("check --json {arguments}")).assert(status, &[]).stdout)
        .unwrap()
}

#[test]
fn packed_recordings_give_the_same_windows_and_targets() {
    let corpus = meetings();
    let settings = [
        "strict=true",
        "windows.start=random",
        "streams.text.separator='|'",
        "streams.turns.target=supervisions",
    ];
    let shard = assert_packs_all(&corpus, "meetings.toml", &settings);
    assert_eq!(["audio/m1.wav", "audio/m2.wav"].map(|name| copies_in(&shard, &corpus, name)), [1, 1]);
    corpus.run("init shards").assert(0, &["[windows]", "[streams.text]", "[streams.turns]"]);
    corpus.run("vocab --tokenizer words shards").assert(0, &["morning\n"]);
    assert_eq!(
        checked(&corpus, 0, "shards")["corpus"]["turns"],
        checked(&corpus, 0, "meetings.toml")["corpus"]["turns"]
    );
}

#[test]
fn the_segments_of_a_recording_are_packed_as_its_supervisions() {
    let corpus = TinyCorpus::new();
    corpus.append("a.wav", noise(1, 65, 1));
    corpus.append("b.wav", noise(2, 20, 2));
    corpus.append(
        "data/wav.scp",
        "a.1 a.wav\nb sox b.wav -t wav - remix 2 |\nc sox a.wav -t wav - vol 0.3 |\n",
    );
    corpus.append("data/segments", "u1 a.1 0.5 3\nu2 a.1 9 12\nu3 a.1 58 64\nu4 b 2 4\nu5 c 59 62\n");
    corpus.append("data/text", "u1 one\nu2 two\nu3 three\nu4 four\nu5 five\n");
    corpus.append("data/utt2spk", "u1 x\nu2 y\nu3 x\nu4 z\nu5 z\n");
    let start = "[corpora.x]\nformat = 'kaldi-dir'\npath = 'data'\nroot = '.'\ntags.language = 'en'\n[windows]\nseconds = 10";
    corpus.append("calls.toml", format!("{start}\n{STREAMS}[streams.text]\n[streams.language]\n"));
    let shard = assert_packs_all(&corpus, "calls.toml", &["strict=true", "windows.start=random"]);
    assert_eq!(copies_in(&shard, &corpus, "a.wav"), 1);
}

#[test]
fn utterances_are_packed_apart_with_all_that_joins_them() {
    let corpus = utterances();
    for table in [OVERLAP, "concatenate={seconds=5,by='lang'}"] {
        let shard = assert_packs_all(&corpus, &format!("utterances.toml --set {table}"), &["strict=true"]);
        assert_eq!(copies_in(&shard, &corpus, "u2.wav"), 1);
        assert!(shard.len() < 2 * 13 * RATE + 30_000, "{}", shard.len());
    }
}

#[test]
fn a_packed_mixture_keeps_its_tracks() {
    let corpus = utterances();
    let cut = |number: usize| {
        let (id, seconds) = (format!("u{number}"), 1 + number % 3);
        let source = json!({ "type": "file", "channels": [0], "source": format!("{id}.wav") });
        let recording = json!({ "id": id, "sources": [source], "sampling_rate": RATE, "num_samples": seconds * RATE, "duration": seconds });
        json!({ "id": id, "type": "MonoCut", "start": 0, "duration": seconds, "channel": 0, "recording": recording })
    };
    let tracks = json!([{ "cut": cut(0), "type": "MonoCut" }, { "cut": cut(1), "type": "MonoCut", "offset": 0.5, "snr": 3 }]);
    corpus.append(
        "cuts.jsonl",
        format!("{}\n{}\n", json!({ "id": "mix", "type": "MixedCut", "tracks": tracks }), cut(2)),
    );
    let voices = "[corpora.x]\nformat = 'lhotse'\npath = 'cuts.jsonl'\n[streams.voices]\nfield = 'audio'\naudio.tracks = true\n";
    corpus.append("voices.toml", voices);
    assert_packs_all(&corpus, "voices.toml", &["strict=true"]);
    let shard = assert_packs_all(&corpus, "voices.toml --set streams.audio={}", &["strict=true"]);
    assert_eq!(copies_in(&shard, &corpus, "u2.wav"), 1);
}

#[test]
fn damage_is_told_once_and_costs_no_whole_recording() {
    let corpus = TinyCorpus::new();
    let mut samples = framefeed_audio::float_wav_bytes(&vec![0.25; 130 * RATE], RATE as u32, 1).unwrap();
    samples[44 + 4 * 65 * RATE..][..4].copy_from_slice(&f32::NAN.to_le_bytes());
    corpus.append("audio/m.wav", samples);
    let start = "[corpora.x]\nformat = 'folder'\npath = 'audio'\n[windows]\nseconds = 10\nhop_seconds = 2\nstart = 'grid'";
    corpus.append("m.toml", format!("{start}\n[streams.audio]\n"));
    corpus.run("check m.toml").assert(1, &["found 1 problem", "between 60 and 120 s"]);
    corpus.run("pack m.toml -o strict --set strict=true").assert(1, &["NaN"]);
    corpus.run("pack m.toml -o shards").assert(0, &["damage between 60 and 120 s", "1 recording"]);
}

#[test]
fn check_tells_the_speakers_the_overlap_the_silence_and_how_full_examples_are() {
    let close =
        |found: &Value, expected: f64| assert!((found.as_f64().unwrap() - expected).abs() < 1e-6, "{found}");
    let corpus = meetings();
    let found = &checked(&corpus, 0, "meetings.toml --set windows.seconds=20")["corpus"];
    let (turns, examples) = (&found["turns"], &found["examples"]);
    assert_eq!(
        [&found["speakers"], &turns["count"], &turns["speakers_in_a_recording"]],
        [&json!(4), &json!(6), &json!([1, 3])]
    );
    close(&turns["overlap"], 3.0 / 21.1);
    close(&turns["silence"], 1.0 - 21.1 / 90.0);
    close(&examples["full"], 0.9);
    close(&found["streams"][0]["audio"]["hours"], 100.0 / 3600.0);
    let report = corpus.run("check meetings.toml --set streams.text={} --set windows={seconds=10}");
    assert!(!report.assert(0, &["1 to 3 in each", "windows in a sweep"]).stdout.contains("warning"));

    let corpus = utterances();
    let examples = |table: &str| {
        checked(&corpus, 0, &format!("utterances.toml --set {table}"))["corpus"]["examples"].take()
    };
    let joined = examples("concatenate={seconds=6,gap_seconds=0} --set order.shuffle=false");
    assert_eq!(
        [&joined["count"], &joined["full"], &joined["utterances"]],
        [&json!(2), &json!(1.0), &json!(3.0)]
    );
    let mixed = examples("overlap.delay_seconds=0.5");
    assert!(mixed["count"] == 6 && (0.16..0.9).contains(&mixed["overlap"].as_f64().unwrap()), "{mixed}");
    let enrolled = "overlap.delay_seconds=0.5 --set streams.enrolment={field='audio',other_of='speaker'}";
    assert_eq!(examples(enrolled)["count"], 6);
}

#[test]
fn the_turns_of_one_channel_are_not_packed_with_the_audio_of_all() {
    let corpus = meetings();
    corpus.append("all.stm", "m2 2 eve 12 14 too\n");
    let pack = "pack meetings.toml -o shards --set streams.audio.audio.channel=0";
    corpus.run(pack).assert(2, &["m2", "only that channel's turns"]);
}

#[test]
fn check_finds_the_faults_that_only_joined_utterances_have() {
    let corpus = utterances();
    let letters = "utterances.toml --set streams.text={field='lang',tokenizer='chars',states=['d','e','n']}";
    corpus.run(&format!("check {letters}")).assert(0, &[]);
    let run =
        corpus.run(&format!("check {letters} --set concatenate.seconds=3.5")).assert(1, &["<space>", "+u"]);
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);

    // A bad file is told once, and not again for its example.
    std::fs::write(corpus.0.path().join("u0.wav"), &noise(0, 1, 1)[..30]).unwrap();
    corpus.run("check utterances.toml --set concatenate.seconds=6").assert(1, &["found 1 problem"]);
}

#[test]
fn init_cuts_long_recordings_without_turns_into_windows() {
    let corpus = TinyCorpus::new();
    let long = wav_bytes(&vec![0.25; 301 * 1000], 1000, 1).unwrap();
    for folder in ["talks", "read"] {
        corpus.append(&format!("{folder}/a.wav"), &long);
    }
    corpus.append("read/a.txt", "a whole book");
    for folder in ["talks", "clips"] {
        (0..2).for_each(|own| {
            corpus.append(&format!("{folder}/{own}.wav"), wav_bytes(&[0.25; 40_000], 1000, 1).unwrap())
        });
    }
    for folder in ["clips", "read"] {
        assert!(
            !corpus.run(&format!("init {folder}")).assert(0, &[]).stdout.contains("[windows]"),
            "{folder}"
        );
    }
    corpus.run("init talks -o talks.toml").assert(0, &[]);
    corpus.run("dump talks.toml").assert(0, &["\"a@", "30000"]);
}
