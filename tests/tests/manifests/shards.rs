//! Shards in tar. Those in Parquet are tested from Python, where its real writer is.

use framefeed::{Config, ErrorKind};
use framefeed_manifest::ShardWriter;

use super::*;

pub(super) fn tar(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, contents) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(contents.len() as u64);
        tar.append_data(&mut header, name, *contents).unwrap();
    }
    tar.into_inner().unwrap()
}

fn shard(members: &[(&str, &[u8])]) -> Folder {
    let folder = with_audio("webdataset", "s.tar");
    folder.write("s.tar", tar(members));
    folder
}

fn two() -> Vec<u8> {
    tar(&[("a.wav", &ramp(1, 800)), ("a.txt", b"one"), ("b.wav", &ramp(2, 900)), ("b.txt", b"two")])
}

const TWO: [&str; 2] = ["a 1:0..800 one", "b 2:0..900 two"];

#[test]
fn a_key_ends_at_the_first_dot_and_fields_come_from_members_and_json() {
    let long = format!("v1.0/{}/b", "long-".repeat(40));
    let folder = shard(&[
        ("README", b"no dot"),
        ("__meta__/x.json", b"{}"),
        ("d/a.WAV", &ramp(1, 800)),
        ("d/._a.WAV", b"\0\x05\x16\x07"),
        ("d/a.clean.wav", &ramp(3, 700)),
        ("d/a.json", br#"{"sentence": "007", "spk": 19, "score": NaN}"#),
        ("d/a.cls", b"3\n"),
        (&format!("{long}.audio"), &ramp(2, 900)),
        (&format!("{long}.json"), r#"{"Sentence": "né"}"#.as_bytes()),
    ]);
    assert_eq!(read(&folder, &[]), ["d/a 1:0..800 007".into(), format!("{long} 2:0..900 né")]);
    assert_eq!(
        try_read(&folder, &["streams.audio.field=clean", "streams.text.field=speaker"]).unwrap(),
        ["d/a 3:0..700 19"]
    );
    assert_eq!(strings(&folder, "text", &["streams.text.field=label"]), ["3"]);
    assert_says(
        refusal(&folder, &["streams.text.field=words"]),
        &["no utterance has the field", "clean.wav", "sentence"],
    );
}

#[test]
fn a_key_keeps_the_dots_that_start_no_field() {
    let audio = ramp(1, 8);
    for names in [
        &["r0_1.50_2.00", "r1_1.50_2.00"][..],
        &["u", "sp0.9-u", "sp0.9-v", "sp1.1-u"],
        &["u", "u.1", "u.sp0.9"],
        &["anna.lee_1", "anna.lee_2"],
        &["d.1/example.com-x", "d.1/other.org-y"],
    ] {
        let files: Vec<_> =
            names.iter().map(|name| (format!("{name}.wav"), format!("{name}.txt"), name)).collect();
        let members =
            files.iter().flat_map(|(wav, txt, name)| [(&**txt, name.as_bytes()), (&**wav, &audio[..])]);
        let expected: Vec<_> = names.iter().map(|name| format!("{name} 1:0..8 {name}")).collect();
        assert_eq!(read(&shard(&Vec::from_iter(members)), &[]), expected);
    }
    let (a, b) = (ramp(1, 8), ramp(2, 8));
    let pairs = shard(&[("u.s1.wav", &a), ("u.s2.wav", &b), ("v.s1.wav", &b), ("v.s2.wav", &a)]);
    assert_eq!(keys(&pairs, &["streams={audio.field='s1',other.field='s2'}"]), ["u", "v"]);
}

#[test]
fn a_damaged_shard_counts_for_what_it_would_have_held() {
    let (folder, audio) = (with_audio("webdataset", "*.tar"), ramp(1, 8));
    for number in 0..3 {
        let names: Vec<_> =
            (0..20).flat_map(|row| ["txt", "wav"].map(|end| format!("{number}-{row}.{end}"))).collect();
        let members =
            names.iter().map(|name| (&**name, if name.ends_with("wav") { &audio[..] } else { b"x" }));
        folder.write(&format!("{number}.tar"), tar(&Vec::from_iter(members)));
    }
    folder.edit("1.tar", |bytes| bytes[..2 * 2048].into());
    assert_says(refusal(&folder, &[]), &["1.tar", "18 of 60", "max_errors"]);
    for allowed in ["max_errors='40%'", "max_errors=1"] {
        assert_eq!(keys(&folder, &[allowed]).len(), 42);
    }
}

#[test]
fn tars_as_people_make_them_read_alike() {
    let folder = shard(&[]);
    let (a, b) = (ramp(1, 800), ramp(2, 900));
    let unsorted = tar(&[("./a.wav", &a), ("./b.txt", b"two"), ("./b.wav", &b), ("./a.txt", b"one")]);
    let joined =
        [tar(&[("a.wav", &a), ("a.txt", b"one")]), tar(&[("b.wav", &b), ("b.txt", b"two")])].concat();
    let texts = as_saved("two\n")
        .into_iter()
        .take(5)
        .map(|text| tar(&[("a.wav", &a), ("a.txt", b"one"), ("b.wav", &b), ("b.txt", &text)]));
    for bytes in [gzip(&two()), unsorted, joined, [two(), vec![0; 9000]].concat()].into_iter().chain(texts) {
        folder.write("s.tar", bytes);
        assert_eq!(read(&folder, &[]), TWO);
        assert_eq!(read(&folder, &["index_cache=index"]), TWO);
    }
}

#[test]
fn a_tar_that_is_cut_anywhere_says_so() {
    let (folder, whole) = (with_audio("webdataset", "{s,whole}.tar"), two());
    folder.write("whole.tar", tar(&[("c.wav", &ramp(3, 10)), ("c.txt", b"three")]));
    let packed = gzip(&whole);
    for cut in (512..whole.len() - 512)
        .step_by(256)
        .map(|len| &whole[..len])
        .chain([&packed[..packed.len() / 2], &[]])
    {
        folder.write("s.tar", cut);
        let [warning] = report(&folder, &[]).1.try_into().unwrap();
        assert!(warning.kind() == ErrorKind::Empty && warning.to_string().contains("s.tar"), "{warning}");
        assert!(
            try_read(&folder, &[])
                .unwrap()
                .iter()
                .all(|line| TWO.contains(&&**line) || line.starts_with("c "))
        );
        refusal(&folder, &["strict=true"]);
    }
}

#[test]
fn what_is_no_usable_shard_is_named() {
    let (a, b) = (ramp(1, 800), ramp(2, 900));
    let with = |others: &[(&str, &[u8])]| shard(&[&[("a.wav", &a[..]), ("a.txt", b"one")], others].concat());
    assert_says(
        only_skip(&with(&[("b.wav", b"junk"), ("b.txt", b"")]), &[]),
        &["s.tar", "\"b\"", "expected WAV"],
    );
    assert_says(only_skip(&with(&[("b.wav", &b), ("b.flac", &b), ("b.txt", b"")]), &[]), &["both"]);
    assert_says(
        refusal(&shard(&[("b.1.wav", &a), ("b.2.wav", &b), ("b.txt", b"")]), &[]),
        &["both", "first dot"],
    );
    assert_says(only_skip(&with(&[("b.wav", &b), ("b.txt", b"x"), ("b.txt", b"y")]), &[]), &["two members"]);
    assert_says(only_skip(&with(&[("b.wav", &b), ("b.json", b"{'text': 1}")]), &[]), &["bad JSON"]);
    assert_says(
        refusal(&with(&[("a.npy", b"\x93NUMPY\x01\0")]), &["streams.text.field=npy"]),
        &["not supported"],
    );
    let folder = with(&[]);
    for (bytes, part) in
        [(&a[..], "expected a tar"), (b"BZh91AY&SY", "bzip2"), (&gzip(b"text"), "expected a tar")]
    {
        folder.write("s.tar", bytes);
        assert_says(refusal(&folder, &[]), &["s.tar", part]);
    }
}

#[test]
fn a_sample_that_lacks_a_field_gets_no_other_in_its_place() {
    let (a, b) = (ramp(1, 800), ramp(2, 900));
    let first = [("a.wav", &a[..]), ("a.clean.wav", &b), ("a.json", br#"{"text": "one", "phn": "w a n"}"#)];
    for (second, part) in [
        (&[("b.clean.wav", &b[..]), ("b.json", br#"{"text": "two"}"#)][..], "no `audio`"),
        (&[("b.wav", &b), ("b.json", br#"{"text": null, "phn": "t u"}"#)], "no `text`"),
        (&[("b.wav", &b), ("b.1.json", br#"{"text": "x"}"#), ("b.2.json", br#"{"text": "y"}"#)], "first dot"),
    ] {
        assert_says(only_skip(&shard(&[&first, second].concat()), &[]), &["\"b\"", part]);
    }
}

#[test]
fn zeros_in_place_of_members_are_damage() {
    let whole = tar(&[
        ("a.wav", &ramp(1, 800)),
        ("a.txt", b"one"),
        ("b.txt", b"two"),
        ("b.wav", &ramp(2, 900)),
        ("c.wav", &ramp(3, 5200)),
    ]);
    let folder = shard(&[]);
    for (end, rest, part) in [
        (whole.len(), Vec::new(), "only zeros"),
        (whole.len(), two(), "only zeros"),
        (12_000, Vec::new(), "damaged"),
    ] {
        let mut holed = [whole.clone(), rest].concat();
        holed[8000..end].fill(0);
        folder.write("s.tar", holed);
        assert_says(&report(&folder, &[]).1[0], &[part]);
        assert_eq!(try_read(&folder, &[]).unwrap(), TWO[..1]);
    }
    let mut padded = two();
    padded.resize(1 << 17, 0);
    folder.write("s.tar", padded);
    assert_eq!(read(&folder, &[]), TWO);
}

#[test]
fn hard_links_are_followed_and_symbolic_ones_are_counted() {
    let mut links = tar::Builder::new(Vec::new());
    for (kind, name, target) in [
        (tar::EntryType::Link, "c.wav", "./a.wav"),
        (tar::EntryType::Link, "c.txt", "b.txt"),
        (tar::EntryType::Symlink, "d.wav", "a.wav"),
    ] {
        let mut header = tar::Header::new_gnu();
        header.set_size(0);
        header.set_entry_type(kind);
        links.append_link(&mut header, name, target).unwrap();
    }
    let folder = shard(&[]);
    folder.write("s.tar", [two(), links.into_inner().unwrap()].concat());
    assert_eq!(try_read(&folder, &[]).unwrap()[2..], ["c 1:0..800 two"]);
    assert_says(refusal(&folder, &["strict=true"]), &["1 of its members are symbolic links"]);
}

#[test]
fn a_shard_that_changes_ends_the_run() {
    let folder = shard(&[]);
    for bytes in [two(), gzip(&two())] {
        folder.write("s.tar", &bytes);
        let mut reader = folder.builder(&[]).unwrap().open().unwrap();
        folder.write("s.tar", [bytes, vec![0; 512]].concat());
        assert_says(reader.next().unwrap().unwrap_err(), &["has changed since it was opened"]);
        assert!(reader.corpus().skipped_while_reading().is_empty());
    }
}

#[test]
fn pieces_that_were_dropped_are_unpacked_again() {
    let folder = with_audio("webdataset", "*.tgz");
    for number in 0..4 {
        let names = [0, 1].map(|own| ["wav", "txt"].map(|ending| format!("{number}-{own}.{ending}")));
        let audio = ramp(number, 20_000);
        folder.write(
            &format!("{number}.tgz"),
            gzip(&tar(&names.each_ref().map(|[wav, txt]| [(&**wav, &audio[..]), (txt, b"x")]).concat())),
        );
    }
    let settings = ["order.shuffle=true", "order.sweeps=2", "batch.size=1"];
    let all = read(&folder, &settings);
    assert_eq!((all.len(), read(&folder, &[&settings[..], &["prefetch.unpacked_mb=0"]].concat())), (16, all));
    let lanes = |settings| folder.builder(settings).unwrap().open().unwrap().options().batch.lanes;
    assert_eq!((lanes(&settings), lanes(&[])), (Some(8), None));
}

#[test]
fn a_tarred_set_finds_its_tars_and_its_files_that_are_used_again() {
    let folder = with_audio("nemo", "set/sharded_manifests/manifest__OP_0..1_CL_.json");
    folder.write("set/audio_0.tar", tar(&[("_d_a.wav", &ramp(1, 8000))]));
    folder.write("set/audio_1.tar", tar(&[("_d_a.wav", &ramp(2, 8000)), ("x-sub1.wav", &ramp(3, 800))]));
    let line = |name, offset, duration, shard| {
        format!(
            r#"{{"audio_filepath": "{name}", "offset": {offset}, "duration": {duration}, "text": "t", "shard_id": {shard}}}"#
        ) + "\n"
    };
    folder.write(
        "set/sharded_manifests/manifest_0.json",
        line("_d_a.wav", 0.0, 0.5, 0) + &line("_d_a-sub1.wav", 0.5, 0.25, 0),
    );
    folder.write(
        "set/sharded_manifests/manifest_1.json",
        line("x-sub1.wav", 0.0, 0.1, 1) + &line("_d_a-sub7.wav", 0.0, 0.9, 1) + &line("no.wav", 0.0, 1.0, 1),
    );
    let expected =
        ["_d_a 1:0..4000 t", "_d_a-sub1@0.5 1:4000..6000 t", "x-sub1 3:0..800 t", "_d_a-sub7 2:0..8000 t"];
    for settings in [&[][..], &["index_cache=index"], &["index_cache=index", "corpora.x.root=set"]] {
        assert_eq!(try_read(&folder, settings).unwrap(), expected);
    }
    assert_says(only_skip(&folder, &[]), &["audio_1.tar", "no audio called", "manifest_1.json, line 3"]);
    std::fs::remove_file(folder.path("set/audio_1.tar")).unwrap();
    assert_says(refusal(&folder, &["index_cache=index"]), &["audio_1.tar"]);
}

#[test]
fn a_shar_has_its_audio_and_its_custom_fields_beside_its_cuts() {
    let folder = with_audio("lhotse", "shar");
    let cut = |id: &str| {
        let recording =
            r#"{"id": "r", "sources": [{"type": "shar", "channels": [1], "source": ""}], "duration": 0.1}"#;
        let supervision = r#"{"id": "s", "recording_id": "r", "start": 0, "duration": 0.1, "text": "t"}"#;
        format!(
            r#"{{"id": "{id}", "duration": 0.1, "channel": 1, "supervisions": [{supervision}], "recording": {recording}, "custom": {{"clean": {recording}}}}}"#
        ) + "\n"
    };
    folder.write("shar/cuts.000000.jsonl.gz", gzip((cut("d/a.1") + &cut("d/a.2") + &cut("c")).as_bytes()));
    let recordings = |first| {
        tar(&[
            ("d/a.1.flac", &ramp(first, 800)),
            ("d/a.1.json", b"{}"),
            ("d/a.2.original", &ramp(first + 1, 800)),
            ("c.nodata", b""),
        ])
    };
    folder.write("shar/recording.000000.tar", recordings(1));
    folder.write("shar/clean.000000.tar", recordings(5));
    folder.write(
        "shar/mood.000000.jsonl",
        "{\"cut_id\": \"d/a.1\", \"mood\": \"glad\"}\n{\"cut_id\": \"c\", \"mood\": \"sad\"}\n",
    );
    for settings in [&[][..], &["corpora.x.path='shar/cuts.*'", "index_cache=index"]] {
        assert_eq!(try_read(&folder, settings).unwrap(), ["d/a.1 1:0..800 t", "d/a.2 2:0..800 t"]);
    }
    assert_says(only_skip(&folder, &[]), &["no audio for this cut"]);
    let custom = ["streams.audio.field=clean", "streams.text.field=mood"];
    assert_eq!(try_read(&folder, &custom).unwrap(), ["d/a.1 5:0..800 glad"]);
    assert_says(&report(&folder, &custom).0[0], &["out of step"]);
    std::fs::remove_file(folder.path("shar/recording.000000.tar")).unwrap();
    assert_says(refusal(&folder, &[]), &["no recording.NNNNNN.tar"]);
}

#[test]
fn a_path_to_shards_needs_no_config() {
    let folder = tempfile::tempdir().unwrap();
    let utterances = |path: &str| {
        let corpus = framefeed::Builder::from(Config::load(folder.path().join(path))?).open_corpus()?;
        Ok::<_, Error>((corpus.streams().len(), corpus.lengths().unwrap().all().len()))
    };
    ["train-00.tar", "train-01.tar"]
        .iter()
        .for_each(|name| std::fs::write(folder.path().join(name), two()).unwrap());
    for (path, count) in [("", 4), ("train-{00..01}.tar", 4), ("*.tar", 4), ("train-01.tar", 2)] {
        assert_eq!(utterances(path).unwrap(), (2, count), "{path}");
    }
    std::fs::write(folder.path().join("test-00.tar"), two()).unwrap();
    assert_says(utterances("").unwrap_err(), &["2 corpora", "train-[0-9]*.tar"]);
}

/// `packed.tar` has version 1 of the format. Its index says "indexed" where the member says "scanned".
#[test]
fn a_shards_own_index_is_used_only_while_it_is_whole_and_in_its_place() {
    let (folder, stored) = (shard(&[]), include_bytes!("../../fixtures/packed.tar"));
    let text_of = |bytes: &[u8]| {
        folder.write("s.tar", bytes);
        read(&folder, &[]).pop().unwrap()
    };
    assert_eq!(text_of(stored), "a.1 1:0..100 indexed");
    let mut damaged = stored.to_vec();
    damaged[stored.len() - 1100] = b'x';
    for changed in [
        damaged,
        [stored, &[0; 512][..]].concat(),
        [&tar(&[("z.wav", &ramp(2, 5)), ("z.txt", b"")]), &stored[..]].concat(),
    ] {
        assert_eq!(text_of(&changed), "a.1 1:0..100 scanned");
    }
}

#[test]
fn any_key_survives_being_written() {
    let (folder, keys) =
        (shard(&[]), ["a.b", "a%2Eb", "../up", "/root", "__x__/y", "d//e/", "né 1", &"long/".repeat(60)]);
    std::fs::remove_file(folder.path("s.tar")).unwrap();
    let mut writer = ShardWriter::create(folder.path("s.tar")).unwrap();
    for key in keys {
        let audio = [("audio", framefeed::Bytes::from(ramp(1, 10))), ("far.1", ramp(2, 10).into())];
        writer
            .append(key.as_bytes(), &audio, [("text".to_owned(), "t".into())].into_iter().collect())
            .unwrap();
    }
    writer.finish().unwrap();
    let expected = |file| keys.map(|key| format!("{key} {file}:0..10 t"));
    assert_eq!(read(&folder, &[]), expected(1));
    folder.edit("s.tar", |bytes| [bytes, vec![0; 512]].concat());
    assert_eq!(read(&folder, &["streams.audio.field='far%2E1'"]), expected(2));
}

#[test]
fn gzipped_members_are_the_fields_that_they_hold() {
    let (a, b, json) = (ramp(1, 800), ramp(2, 900), gzip(br#"{"text": "one", "snr": NaN}"#));
    let two = gzip(br#"{"text": "two"}"#);
    assert_eq!(
        read(&shard(&[("a.json.gz", &json), ("a.wav", &a), ("b.json.gz", &two), ("b.wav", &b)]), &[]),
        TWO
    );
    assert_eq!(
        read(&shard(&[("a.txt.gz", &gzip(b"one")), ("a.wav", &a), ("b.txt", b"two"), ("b.wav", &b)]), &[]),
        TWO
    );
    let cut = shard(&[("a.json.gz", &json), ("a.wav", &a), ("b.json.gz", &two[..20]), ("b.wav", &b)]);
    assert_says(only_skip(&cut, &[]), &["\"b\""]);
}

#[test]
fn a_name_that_comes_again_is_another_utterance_if_that_leaves_no_doubt() {
    let (a, b) = (ramp(1, 800), ramp(2, 900));
    let twice = shard(&[("u.wav", &a), ("u.txt", b"one"), ("u.txt", b"two"), ("u.wav", &b)]);
    assert_eq!(try_read(&twice, &[]).unwrap(), ["u 1:0..800 one", "u#2 2:0..900 two"]);
    let unsure = shard(&[("u.wav", &a), ("u.wav", &b), ("u.txt", b"one"), ("v.wav", &a), ("v.txt", b"x")]);
    assert_says(only_skip(&unsure, &[]), &["a name is repeated"]);
}

#[test]
fn a_shar_need_not_be_sharded_and_a_cut_may_have_nan() {
    let folder = with_audio("lhotse", "shar");
    let cut = r#"{"id": "u", "start": 0, "duration": 0.1, "channel": 0, "type": "MonoCut", "supervisions": [],
        "custom": {"snr": NaN, "text": "one"}, "recording": {"id": "u", "sampling_rate": 8000, "duration": 0.1,
        "sources": [{"type": "shar", "channels": [0], "source": ""}]}}"#;
    folder.write("shar/cuts.jsonl.gz", gzip(cut.replace('\n', "").as_bytes()));
    folder.write("shar/recording.tar", tar(&[("u.wav", &ramp(1, 800)), ("u.json", b"{}")]));
    for path in ["shar", "shar/cuts.jsonl.gz"] {
        init(&folder, path).unwrap();
        assert_eq!(keys(&folder, &["strict=true"]), ["u"]);
    }
}
