//! `framefeed pack` and `framefeed index`.

use std::fs::File;
use std::process::{Command, Stdio};

use crate::tiny_corpus::TinyCorpus;
use framefeed_audio::wav_bytes;

/// Whole files at two rates, a segment, a damaged file, a text and a score.
fn calls() -> TinyCorpus {
    let corpus = TinyCorpus::new();
    let tone = |rate: u32| {
        wav_bytes(&(0..40 * rate).map(|at| (at % 50) as f32 / 64.0).collect::<Vec<_>>(), rate, 1).unwrap()
    };
    corpus.append("a.wav", tone(8000));
    corpus.append("b.wav", tone(16_000));
    corpus.append("bad.wav", "no audio");
    corpus.append("calls.csv", "id,path,start,duration,words,score\nv1.a,a.wav,,40,007,0.1\nb,b.wav,,40,né,2\nbad,bad.wav,,1,x,0\nc,a.wav,1,2,c,3\nd,b.wav,1,2,d,4\n");
    let streams =
        "[streams.audio]\naudio.rate = 8000\n[streams.words]\ntokenizer = 'bytes'\n[streams.score]\n";
    let start = "order.shuffle = false\nbatch.size = 1\n[corpora.x]\n";
    corpus.append("calls.toml", format!("{start}format = 'table'\npath = 'calls.csv'\n{streams}"));
    corpus.append(
        "packed.toml",
        format!("strict = true\n{start}format = 'webdataset'\npath = 'shards/*.tar'\n{streams}"),
    );
    corpus
}

fn streams_of(corpus: &TinyCorpus, config: &str) -> Vec<serde_json::Value> {
    let lines = corpus.run(&format!("dump {config} --details")).assert(0, &[]).stdout;
    let batches = lines.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    batches
        .filter(|batch| batch["keys"][0].is_string())
        .map(|batch| serde_json::json!([batch["keys"], batch["streams"]]))
        .collect()
}

#[test]
fn info_names_the_format_of_a_corpus() {
    calls().run("info calls.csv").assert(1, &["a corpus of format = \"table\"", "framefeed check"]);
}

#[test]
fn packed_shards_give_the_batches_of_their_corpus() {
    let corpus = calls();
    corpus
        .run("pack calls.toml -o shards --size-mb 1")
        .assert(0, &["shard-{000000..000001}.tar", "skipped", "4 utterances"]);
    let packed = streams_of(&corpus, "packed.toml");
    assert_eq!((packed.len(), packed), (4, streams_of(&corpus, "calls.toml")));
    let [first, whole] =
        ["shards/shard-000000.tar", "a.wav"].map(|name| std::fs::read(corpus.0.path().join(name)).unwrap());
    assert!(first[512..].starts_with(&whole), "a whole file is copied");
    corpus.run("check shards").assert(0, &[]);
    corpus.run("pack calls.toml -o shards").assert(2, &["has shards already"]);
}

#[test]
fn a_pack_that_fails_leaves_no_shard() {
    let corpus = calls();
    corpus.run("pack calls.toml -o shards --set strict=true").assert(1, &["bad.wav"]);
    corpus.add("u", &[1.0, 2.0], &[("ah", 1)]);
    corpus.run("pack train.toml -o shards").assert(2, &["no stream is audio"]);
    assert_eq!(corpus.0.path().join("shards").read_dir().unwrap().count(), 0);
}

#[test]
fn one_process_builds_the_index_while_the_others_wait() {
    let corpus = calls();
    corpus.run("index calls.toml").assert(2, &["no `index_cache`"]);
    corpus.append("index/.framefeed-lock", "");
    let builder = File::open(corpus.0.path().join("index/.framefeed-lock")).unwrap();
    builder.lock().unwrap();
    let start = |_| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_framefeed"));
        command.args(["index", "calls.toml", "--set", "index_cache=index"]).env("FRAMEFEED_LOG", "debug");
        command.current_dir(corpus.0.path()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let ranks: Vec<_> = (0..4).map(start).collect();
    std::thread::sleep(std::time::Duration::from_millis(300));
    assert_eq!(corpus.0.path().join("index").read_dir().unwrap().count(), 1);
    // As when a builder dies, its file is closed with nothing written.
    drop(builder);
    let mut hits = 0;
    for output in ranks.into_iter().map(|rank| rank.wait_with_output().unwrap()) {
        assert_eq!(String::from_utf8_lossy(&output.stdout), "index: 5 utterances in 1 chunk\n");
        hits += String::from_utf8_lossy(&output.stderr).matches("using the cached index").count();
    }
    assert_eq!(hits, 3 * 3, "each of three entries is built once");
}

#[test]
fn a_shard_keeps_all_the_fields_of_a_template_and_vocab_lists_what_it_makes() {
    let corpus = calls();
    let stream = "[streams.labels]\ntemplate = '{score}:{words}'\nprompt = '?{id}'\nclean = ['upper']\n\
                  tokenizer = 'chars'\nstates = 'chars'\n";
    ["calls.toml", "packed.toml"].into_iter().for_each(|config| corpus.append(config, stream));
    let listed = corpus.run("vocab --tokenizer chars --field labels calls.toml").assert(0, &[]).stdout;
    assert_eq!(listed.replace('\n', ""), ".012347:?CDNXabcdvÉ");
    corpus.append("chars", listed);
    corpus.run("pack calls.toml -o shards").assert(0, &[]);
    assert_eq!(streams_of(&corpus, "packed.toml"), streams_of(&corpus, "calls.toml"));
    corpus.run("check packed.toml").assert(0, &[]);

    let by_path = corpus.run("vocab --tokenizer words --field words --clean accents,upper calls.csv");
    assert_eq!(by_path.assert(0, &[]).stdout, "007\nC\nD\nNE\nX\n");

    corpus.append("calls.csv", "a,a.wav,3,2,c,0.10\n");
    corpus.run("pack calls.toml -o others").assert(2, &["`score`", "cannot keep \"0.10\" as both"]);
}

#[test]
fn shards_serve_a_voice_prompt_at_a_level_and_the_tools_take_its_config() {
    let corpus = calls();
    let rows = "a,a.wav,0,1,one,x\nb,b.wav,0,2,two,y\nc,a.wav,3,3,three,x\nd,b.wav,5,4,four,y\n";
    corpus.append("voices.csv", format!("id,audio,start,duration,text,speaker\n{rows}"));
    let streams = "[streams]\n\
        mel = { field = 'audio', audio = { rate = 8000, peak = 0.5 }, features.bins = 4 }\n\
        text = {}\n\
        prompt = { field = 'audio', other_of = 'speaker', crop_seconds = 0.5 }\n";
    for (name, source) in
        [("voices", "'table', path = 'voices.csv'"), ("shards", "'webdataset', path = 'shards/*.tar'")]
    {
        let start = format!("strict = true\norder.shuffle = false\ncorpora.x = {{ format = {source} }}\n");
        corpus.append(&format!("{name}.toml"), start + streams);
    }
    corpus.run("pack voices.toml -o shards").assert(0, &[]);
    assert_eq!(streams_of(&corpus, "shards.toml"), streams_of(&corpus, "voices.toml"));
    // Short names still hold in all of the corpus, also if only the mixtures need them.
    let mixed = "overlap = {}\nstreams.audio.audio.rate = 8000\ncorpora.x = { format = 'table', path = 'voices.csv' }\n";
    corpus.append("mixed.toml", mixed);
    corpus.run("pack mixed.toml -o mixed").assert(0, &[]);
    corpus.append(
        "three.toml",
        mixed
            .replace("{}", "{ talkers = 3 }")
            .replace("'table', path = 'voices.csv'", "'webdataset', path = 'mixed/*.tar'"),
    );
    corpus.run("dump three.toml").assert(2, &["asks for 3 speakers"]);
    for command in [
        "check shards.toml",
        "stats voices.toml",
        "plot voices.toml a -o a.png",
        "extract voices.toml -o a.ark",
    ] {
        corpus.run(command).assert(0, &[]);
    }
}

#[test]
fn pack_recodes_and_resamples() {
    let corpus = TinyCorpus::new();
    let tone = |gain: f32| Vec::from_iter((0..44_100).map(|at| gain * (at as f32 * 0.05).sin()));
    corpus.append("wav/a.wav", framefeed_audio::wav_bytes(&tone(0.5), 44_100, 1).unwrap());
    corpus.append("wav/b.wav", framefeed_audio::float_wav_bytes(&tone(1.5), 44_100, 1).unwrap());
    corpus.append("c.csv", "id,audio,text\na,wav/a.wav,one\nb,wav/b.wav,two\n");
    corpus.append(
        "c.toml",
        "[corpora.c]\nformat = 'table'\npath = 'c.csv'\n[streams.audio]\naudio.rate = 16000\n",
    );
    let first = |corpus_key: &str| {
        let config = framefeed::Config::load_with(corpus.0.path().join("c.toml"), &[corpus_key]).unwrap();
        let opened = framefeed::Builder::from(config).open_corpus().unwrap();
        let framefeed::Samples::Dense(own) = &opened.load_chunk(0).unwrap().read(0).unwrap()[0] else {
            panic!()
        };
        own.to_vec()
    };
    let expected = first("augment=false");
    for (number, (options, members, tolerance)) in [
        ("wav", ["a.wav", "b.wav"], 0.0),
        ("flac", ["a.flac", "b.wav"], 1e-7),
        ("flac --pcm16", ["a.flac", "b.flac"], 2e-5),
        ("opus --bit-rate 64000", ["a.o", "b.o"], 0.05),
        ("flac --set windows={seconds=0.5}", ["a.flac", "b.wav"], 1e-7),
    ]
    .into_iter()
    .enumerate()
    {
        corpus.run(&format!("pack c.toml -o s{number} --codec {options}")).assert(0, &[]);
        let shard = std::fs::read(corpus.0.path().join(format!("s{number}/shard-000000.tar"))).unwrap();
        assert!(members.iter().all(|name| String::from_utf8_lossy(&shard).contains(name)), "{options}");
        let got = first(&format!("corpora.c={{format='webdataset',path='s{number}/*.tar'}}"));
        let apart = got
            .iter()
            .zip(&expected)
            .skip(800)
            .take(14_400)
            .fold(0.0, |most, (a, b)| (a - b).abs().max(most));
        assert!(got.len() == 16_000 && apart <= tolerance, "{options}: {apart}");
    }
    corpus
        .run("pack c.toml -o x --codec opus --set streams.audio.audio.rate=22050")
        .assert(2, &["at 22050 Hz"]);
    corpus.run("pack c.toml -o x --bit-rate 9000").assert(2, &["needs --codec opus"]);
}
