//! The plan goes by declared lengths, and the batch holds the true audio.

use framefeed::{Batching, Reader};

use super::*;

fn rounded() -> Folder {
    let folder = with_audio("table", "table.csv");
    folder.write("table.csv", "audio,duration,text\na.wav,1.1,x\nb.wav,1.9,yy\nc.wav,2,z\nlost.wav,1,q\n");
    folder
}

#[test]
fn batches_have_true_lengths_and_bad_audio_leaves_its_batch() {
    let folder = rounded();
    let mut reader = folder.builder(&["batch.size=99999"]).unwrap().open().unwrap();
    assert_eq!(reader.corpus().lengths().unwrap().all(), [8800, 15_200, 16_000, 8000]);
    let batch = reader.next().unwrap().unwrap();
    assert_eq!(batch.stream("audio").unwrap().lengths(), [8000, 16_000, 24_000]);
    assert_eq!(batch.strings("text").unwrap(), ["x", "yy", "z"]);
    assert_eq!((batch.step().total_samples, batch.step().total_sequences), (Some(48_000), Some(4)));
    let late = reader.corpus().skipped_while_reading();
    assert_says(&late[0], &["lost.wav"]);
    assert!(try_read(&folder, &["strict=true"]).is_err());
}

#[test]
fn headers_are_read_when_the_plan_needs_true_lengths() {
    let folder = rounded();
    folder.write("labels.mlf", "#!MLF!#\n\"a.lab\"\n0 10000000 s 0\n.\n\"b.lab\"\n0 20000000 s 1\n.\n");
    let labelled = [
        "streams.labels={format='mlf',path='labels.mlf'}",
        "streams.audio.features={preset='lhotse',bins=4}",
    ];
    for (settings, expected) in
        [(&["verify=open"][..], &[8000, 16_000, 24_000][..]), (&labelled, &[100, 200])]
    {
        let corpus = folder.builder(settings).unwrap().open_corpus().unwrap();
        assert_eq!(
            (corpus.lengths().unwrap().all(), corpus.report().skipped.len()),
            (expected, 4 - expected.len())
        );
    }

    let speaker = ["streams.text={tokenizer='label',states=['w','x','yy','z'],broadcast=true}", labelled[1]];
    let frames = batches(&folder, &[speaker[0], speaker[1], "batch.mode=frames", "batch.size=999"]).unwrap();
    assert_eq!(
        frames[0].stream("text").unwrap().class_ids().unwrap(),
        [[1; 100].as_slice(), &[2; 200], &[3; 300]].concat()
    );
    let builder = folder.builder(&speaker).unwrap();
    let in_frames = Reader::new(
        builder.open_corpus().unwrap(),
        builder.batch(Batching::frames(8)).reader_options().unwrap(),
    );
    assert_says(in_frames.map(drop).unwrap_err(), &["exact lengths of `audio`"]);
    assert_says(refusal(&folder, &["batch.mode=frames"]), &["`text` is a stream of strings"]);
}

#[test]
fn ranks_share_the_steps_and_a_state_resumes_on_another_world() {
    let folder = with_audio("table", "table.csv");
    let row = |number: usize| format!("u{number},c.wav,0,0.{},{}\n", 1 + number % 7, "x".repeat(number % 5));
    folder.write("table.csv", format!("id,audio,start,end,text\n{}", (0..60).map(row).collect::<String>()));
    let settings = [
        "order.shuffle=true",
        "order.split=slices",
        "batch.size=20000",
        "streams.tokens={field='text',tokenizer='bytes',count_total=true}",
    ];
    let builder = folder.builder(&settings).unwrap();
    let mut whole = builder.open().unwrap();
    whole.nth(2).unwrap().unwrap();
    let rank = |rank| {
        let mut reader = builder.clone().rank(rank, 3).open().unwrap();
        reader.restore(&whole.state()).unwrap();
        reader
    };
    let mut ranks = [0, 1, 2].map(rank);
    let mut steps = 0;
    for batch in whole.map(Result::unwrap) {
        let shares: Vec<_> = ranks.iter_mut().map(|reader| reader.next().unwrap().unwrap()).collect();
        let sorted = |batches: &[Minibatch]| {
            batches
                .iter()
                .flat_map(|batch| batch.keys().map(|key| key.to_string()))
                .collect::<std::collections::BTreeSet<_>>()
        };
        let tokens = batch.stream("tokens").unwrap().lengths().iter().map(|&len| u64::from(len)).sum();
        for share in &shares {
            assert_eq!(share.step().total_sequences, Some(batch.num_sequences() as u64));
            assert_eq!(
                (share.total_samples_of("tokens"), share.total_samples_of("text")),
                (Some(tokens), None)
            );
        }
        assert_eq!(sorted(&shares), sorted(&[batch]));
        steps += 1;
    }
    assert!(steps > 3);
}

#[test]
fn the_index_cache_notices_every_file_that_counts() {
    let folder = with_audio("folder", "set");
    folder.write("set/a.wav", ramp(1, 8));
    folder.write("set/a.txt", "x");
    folder.write("names", "x\n");
    let cached =
        ["index_cache=cache", "streams.ids={field='text',tokenizer='chars',states='names',unknown='x'}"];
    for _ in 0..2 {
        assert_eq!(read(&folder, &cached), ["a 1:0..8 x"]);
    }
    assert_eq!(framefeed_tests::cache_entries(&folder.path("cache")).len(), 3);
    std::fs::write(folder.path("set/a.txt"), "longer").unwrap();
    assert_eq!(read(&folder, &cached), ["a 1:0..8 longer"]);
    std::fs::write(folder.path("set/a.wav"), ramp(1, 9)).unwrap();
    assert_eq!(read(&folder, &cached), ["a 1:0..9 longer"]);
    assert_says(refusal(&folder, &[cached[0], cached[1], "select.min_seconds=1"]), &["leaves out all 1"]);
}

const WHOLE: [&str; 3] = ["a 1:0..8000 x", "b 2:0..16000 x", "c 3:0..24000 x"];

fn nemo(lines: &[(&str, &str)]) -> String {
    let line = |(name, times): &(_, _)| {
        format!("{{\"audio_filepath\": \"{name}.wav\", {times}, \"text\": \"x\"}}\n")
    };
    lines.iter().map(line).collect()
}

#[test]
fn placeholders_are_planned_by_the_headers_in_every_format() {
    for seconds in ["100000", "20", "1", "0", "-1"] {
        let each = |line: &dyn Fn(&str) -> String| ["a", "b", "c"].map(line).join("\n");
        let source = |name: &str| format!(r#"[{{"type": "file", "channels": [0], "source": "{name}.wav"}}]"#);
        let cut = |name: &str| {
            let recording = format!(r#"{{"id": "r", "sources": {}, "duration": {seconds}}}"#, source(name));
            format!(
                r#"{{"id": "{name}", "duration": {seconds}, "recording": {recording}, "custom": {{"text": "x"}}}}"#
            )
        };
        for (format, path, file, text) in [
            (
                "table",
                "t.csv",
                "t.csv",
                format!("audio,duration,text\n{}", each(&|name| format!("{name}.wav,{seconds},x"))),
            ),
            ("nemo", "m.json", "m.json", each(&|name| nemo(&[(name, &format!("\"duration\": {seconds}"))]))),
            ("kaldi-dir", "data", "data/utt2dur", each(&|name| format!("{name} {seconds}"))),
            ("lhotse", "cuts.jsonl", "cuts.jsonl", each(&cut)),
        ] {
            let folder = with_audio(format, path);
            folder.write("data/wav.scp", each(&|name| format!("{name} {name}.wav")));
            folder.write("data/text", each(&|name| format!("{name} x")));
            folder.write(file, text);
            assert_eq!(read(&folder, &[]), WHOLE, "{format} {seconds}");
            assert_eq!(read(&folder, &["select.min_seconds=1.5", "select.max_seconds=2.5"]), [WHOLE[1]]);
        }
    }
}

#[test]
fn a_nemo_line_without_an_offset_is_a_first_part_only_if_others_cut_its_file() {
    let folder = with_audio("nemo", "*.json");
    let (short, later) = ("\"duration\": 1.25", "\"offset\": 1.25, \"duration\": 0.5");
    folder.write("1.json", nemo(&[("a", "\"duration\": 0.75"), ("b", short), ("c", short)]));
    assert_eq!(read(&folder, &["verify=open"]), WHOLE);
    folder.write("2.json", nemo(&[("c", later), ("a", "\"offset\": 0.75, \"duration\": 0.25")]));
    for _ in 0..2 {
        let expected =
            [WHOLE[0], WHOLE[1], "c 3:0..10000 x", "c@1.25 3:10000..14000 x", "a@0.75 1:6000..8000 x"];
        assert_eq!(read(&folder, &["index_cache=cache"]), expected);
    }
}

#[test]
fn a_file_that_lasts_as_long_as_its_segment_is_already_cut() {
    let segments = "a a 0.3 1.3\nb b 70 72.04\nc c 0.02 3\n";
    for (format, path, text) in [
        ("table", "t.csv", "audio,start,end,text\na.wav,0.3,1.3,x\nb.wav,70,72.04,x\nc.wav,0.02,3,x\n".into()),
        ("table", "t.csv", "audio,duration,start,stop,text\na.wav,1,2400,10400,x\nb.wav,2,560000,576000,x\nc.wav,3,160,24000,x\n".into()),
        ("nemo", "m.json", nemo(&[("a", "\"offset\": 0.3, \"duration\": 1"), ("b", "\"offset\": 70, \"duration\": 2"), ("c", "\"offset\": 0.02, \"duration\": 2.98")])),
        ("kaldi-dir", "data", String::new()),
    ] {
        let folder = with_audio(format, path);
        folder.write("data/wav.scp", "a a.wav\nb b.wav\nc c.wav\n");
        folder.write("data/text", "a x\nb x\nc x\n");
        folder.write("data/segments", segments);
        folder.write(if text.is_empty() { "unused" } else { path }, text);
        let found = read(&folder, &[]);
        let stretches: Vec<_> = found.iter().map(|own| own.split(' ').nth(1).unwrap()).collect();
        assert_eq!(stretches, ["1:0..8000", "2:0..16000", "3:160..24000"], "{format}");
    }
}

#[test]
fn a_file_that_ends_early_is_damaged_unless_its_manifest_knows_that_length() {
    let folder = with_audio("table", "t.csv");
    folder.edit("c.wav", |bytes| bytes[..bytes.len() - 4 * 8000].into());
    folder.write("t.csv", "audio,duration,text\na.wav,1,x\nc.wav,3,x\n");
    assert_says(only_skip(&folder, &["verify=open"]), &["c.wav", "the file ends after"]);
    folder.write("t.csv", "audio,duration,text\na.wav,1,x\nc.wav,2,x\n");
    assert_eq!(read(&folder, &[]), [WHOLE[0], "c 3:0..16000 x"]);
}

#[test]
fn a_duration_that_stands_for_nothing_is_not_declared() {
    for word in ["n/a", "N/A", "NA", "nan", "None", "null", "-", "#N/A", "unknown", ""] {
        let line = format!(r#"{{"audio_filepath": "b.wav", "duration": "{word}", "text": "x"}}"#);
        for (format, file, text) in [
            ("table", "d/list", format!("audio,duration,text\nb.wav,{word},x\n")),
            ("table", "d/list", format!("audio,start,end,text\nb.wav,{word},{word},x\n")),
            ("nemo", "d/list", line),
            ("kaldi-dir", "d/utt2dur", format!("b {word}\n")),
        ] {
            let folder = with_audio(format, if format == "kaldi-dir" { "d" } else { file });
            [("d/wav.scp", "b b.wav\n"), ("d/text", "b x\n"), (file, &text)]
                .iter()
                .for_each(|(name, text)| folder.write(name, text));
            assert_eq!(read(&folder, &["corpora.x.root='.'"]), ["b 2:0..16000 x"], "{text}");
        }
    }
}
