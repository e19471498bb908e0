use super::*;

fn manifest(lines: &[&str]) -> Folder {
    let folder = with_audio("nemo", "sets/train.json");
    folder.write("sets/train.json", lines.join("\n"));
    folder
}

#[test]
fn only_an_offset_cuts_and_it_rounds_down() {
    let lines = [
        r#"{"audio_filepath": "../a.wav", "duration": 0.9, "text": "whole"}"#,
        r#"{"audio_filepath": "..\\c.wav", "offset": 2.01, "duration": 0.35, "normalized_text": "part"}"#,
        r#"{"audio_filepath": "../b.wav", "duration": 2, "text": "no", "_skipme": "bad"}"#,
        r#"{"audio_filename": "../b.wav", "offset": 1, "text_filepath": "b.txt", "_skipme": ""}"#,
    ];
    let folder = manifest(&lines);
    folder.write("sets/b.txt", "to the end\r\n");
    for saved in as_saved(&lines.join("\n")) {
        folder.write("sets/train.json", saved);
        let expected =
            ["../a 1:0..8000 whole", "../c@2.01 3:16079..18879 part", "../b@1 2:8000..16000 to the end"];
        assert_eq!(read(&folder, &[]), expected);
    }
}

#[test]
fn paths_start_beside_the_manifest_unless_root_says_otherwise() {
    let folder = manifest(&[r#"{"audio_filepath": "a.wav", "text": "", "lang": "de", "speaker": 7}"#]);
    assert_says(refusal(&folder, &[]), &[r#"found if the corpus has root = ".""#]);
    folder.write("sets/a.wav", ramp(9, 10));
    assert_eq!(read(&folder, &[]), ["a 9:0..10 "]);
    assert_eq!(read(&folder, &["corpora.x.root=."]), ["a 1:0..8000 "]);
    assert_eq!(strings(&folder, "language", &["streams.language={}"]), ["de"]);
    assert_eq!(strings(&folder, "speaker", &["streams.speaker={}"]), ["7"]);
}

#[test]
fn a_bad_line_costs_only_itself() {
    let good = r#"{"audio_filepath": "../a.wav", "duration": 1, "text": "x"}"#;
    for (bad, cause) in [
        (r#"{"audio_filepath": "../b.wav", "dura"#, "bad JSON"),
        (r#"{'audio_filepath': '../b.wav'}"#, "bad JSON"),
        (r#"{"audio_filepath": "../b.wav", "duration": "long", "text": "x"}"#, "`duration`: found \"long\""),
        (
            r#"{"audio_filepath": "../b.wav", "offset": 1, "duration": -1, "text": "x"}"#,
            "the duration is -1 s",
        ),
        (r#"{"audio_filepath": "../b.wav", "duration": 2, "text": null}"#, "has no `text`"),
        (r#"{"text": "x"}"#, "no `audio_filepath`"),
    ] {
        for (lines, place) in [([good, bad], "line 2"), ([bad, good], "line 1")] {
            assert_says(only_skip(&manifest(&lines), &[]), &["train.json", place, cause]);
        }
    }
}

#[test]
fn what_is_not_supported_is_named() {
    let tarred = manifest(&[r#"{"audio_filepath": "_d_a.wav", "duration": 1, "text": "x", "shard_id": 0}"#]);
    assert_says(refusal(&tarred, &[]), &["a tarred set needs its audio_N.tar"]);
}

#[test]
fn a_list_of_files_has_one_for_each_channel() {
    let line = r#"{"audio_filepath": ["../b.wav", "../c.wav"], "offset": 0.5, "duration": 1, "text": "x"}"#;
    let folder = manifest(&[line]);
    assert_eq!(read(&folder, &["streams.audio.audio.channel='all'"]), ["../b@0.5 2:4000..12000 x"]);
    assert_eq!(read(&folder, &["streams.audio.audio.channel=1"]), ["../b@0.5 3:4000..12000 x"]);
    assert_eq!(read(&folder, &[]), ["../b@0.5 2:54000..62000 x"]);

    let uneven = manifest(&[&line.replace("0.5", "2")]);
    assert_says(try_read(&uneven, &["strict=true"]).unwrap_err(), &["b.wav", "this channel lasts 2.000 s"]);
    assert_says(
        refusal(&manifest(&[&line.replace(r#""../c.wav""#, "3")]), &[]),
        &["a list with one for each"],
    );
}

#[test]
fn a_channel_chooses_one_side_unless_that_has_been_split_off() {
    let line =
        |file: &str, more: &str| format!(r#"{{"audio_filepath": "../{file}.wav", "text": "x", {more}}}"#);
    let call = |lines: &[String]| {
        let folder = manifest(&Vec::from_iter(lines.iter().map(|line| &**line)));
        let frames: Vec<_> = (0..80).flat_map(|n| [sample(2, n), sample(4, n)]).collect();
        folder.write("two.wav", float_wav_bytes(&frames, RATE, 2).unwrap());
        folder
    };
    let side = |file, channel: &str| line(file, &format!(r#""channel": {channel}"#));
    assert_eq!(
        read(&call(&[side("two", "1"), side("a", "1")]), &[]),
        ["../two 4:0..80 x", "../a 1:0..8000 x"]
    );
    assert_eq!(read(&call(&[side("two", r#""A""#)]), &[]), ["../two 2:0..80 x"]);
    assert_eq!(read(&call(&[side("two", r#"0, "channel_selector": 1"#)]), &[]), ["../two 4:0..80 x"]);
    assert_says(only_skip(&call(&[side("a", "0"), side("a", "1")]), &[]), &["line 2", "channel 1"]);
    let counted = call(&[side("two", "2")]);
    assert_says(refusal(&counted, &[]), &["train.json", "number of channels"]);
    assert_eq!(read(&counted, &["corpora.x.channel=''"]), ["../two 3:0..80 x"]);
}
