use framefeed::ErrorKind;

use super::*;

fn recording(id: &str, seconds: f64, more: &str) -> String {
    let source = format!(r#"{{"type": "file", "channels": [0], "source": "{id}.wav"}}"#);
    format!(r#"{{"id": "{id}", "sources": [{source}], "sampling_rate": 8000, "duration": {seconds}{more}}}"#)
}

fn supervision(id: &str, recording: &str, [start, duration]: [f64; 2], text: &str) -> String {
    format!(
        r#"{{"id": "{id}", "recording_id": "{recording}", "start": {start}, "duration": {duration}, "channel": 0, "text": "{text}", "speaker": "{id}", "custom": {{"mos": 3.5}}}}"#
    )
}

fn cut([start, duration]: [f64; 2], supervisions: &[String], recording: &str) -> String {
    format!(
        r#"{{"id": "cut", "start": {start}, "duration": {duration}, "channel": 0, "supervisions": [{}], "recording": {recording}, "type": "MonoCut"}}"#,
        supervisions.join(", ")
    )
}

fn cuts(text: impl AsRef<[u8]>) -> Folder {
    let folder = with_audio("lhotse", "cuts.jsonl.gz");
    folder.write("cuts.jsonl.gz", gzip(text.as_ref()));
    folder
}

fn said() -> [String; 1] {
    [supervision("s", "c", [0.0, 0.25], "hi")]
}

#[test]
fn a_cut_is_rounded_as_lhotse_does_and_joins_its_supervisions() {
    let both = [supervision("t", "c", [0.2, 0.1], "there"), supervision("s", "c", [0.0, 0.2], "hi ")];
    let line = cut([2.01, 0.35], &both, &recording("c", 3.0, ""));
    for text in [line.clone(), format!("[\n{line}\n]")] {
        assert_eq!(read(&cuts(text), &[]), ["cut 3:16080..18880 hi there"]);
    }
    let folder = cuts(line);
    assert_says(refusal(&folder, &["streams.speaker={}"]), &["supervisions differ"]);
    let batch = batches(&folder, &["streams.mos={}"]).unwrap().remove(0);
    assert_eq!(batch.stream("mos").unwrap().matrix::<f32>().unwrap()[[0, 0]], 3.5);

    assert_eq!(
        read(&cuts(cut([0.0, 2.9995], &said(), &recording("c", 3.0, ""))), &[]),
        ["cut 3:0..24000 hi"]
    );
    let overhanging =
        cuts(cut([1.0, 1.0], &[supervision("s", "c", [-0.5, 1.0], "hi")], &recording("c", 3.0, "")));
    assert_says(refusal(&overhanging, &[]), &["reaches beyond the cut"]);
}

#[test]
fn neighbours_do_not_cost_a_cut_and_a_missing_text_does() {
    let turn = |id: &str, times| supervision(id, "c", times, id);
    let untranscribed = |times| turn("n", times).replace(r#""text": "n", "#, "");
    let folder = |turns: &[String]| cuts(cut([1.0, 1.0], turns, &recording("c", 3.0, "")));
    let own = turn("own", [0.0, 1.0]);
    for (neighbour, text) in [
        (turn("before", [-0.5, 0.8]), "own"),
        (turn("after", [0.98, 0.1]), "own"),
        (turn("around", [-0.05, 1.1]), "own"),
        (untranscribed([0.5, 0.2]), "own"),
        (turn("within", [0.5, 0.2]), "own within"),
    ] {
        let folder = folder(&[neighbour, own.clone()]);
        assert_eq!(strings(&folder, "text", &[]), [text]);
        assert_eq!(strings(&folder, "speaker", &["streams.speaker={}"]), ["own"]);
    }
    let half = folder(&[turn("first", [0.0, 0.5]), untranscribed([0.5, 0.5])]);
    assert_says(refusal(&half, &[]), &["\"n\" has no text"]);
    assert_says(init(&half, "cuts.jsonl.gz").unwrap_err(), &["\"n\" has no text"]);
    assert_says(
        refusal(&folder(&[untranscribed([0.0, 1.0]), turn("within", [0.5, 0.2])]), &[]),
        &["has no text"],
    );
}

#[test]
fn supervisions_find_their_recordings_in_either_order() {
    let folder = with_audio("lhotse", "*.jsonl");
    folder.write("recordings.jsonl", [recording("c", 3.0, ""), recording("a", 1.0, "")].join("\n"));
    let audio_only = "order.shuffle = false\ncorpora.x = { format = 'lhotse', path = 'recordings.jsonl' }\nstreams.audio = {}";
    let spoken = [
        supervision("u", "a", [0.5, 0.25], "x"),
        supervision("v", "b", [0.0, 1.0], "y"),
        supervision("w", "c", [1.0, 2.0], "z"),
    ];
    folder.write("a.jsonl", spoken.join("\n"));
    assert_eq!(try_read(&folder, &[]).unwrap(), ["u 1:4000..6000 x", "w 3:8000..24000 z"]);
    assert_says(only_skip(&folder, &[]), &["a.jsonl", "line 2", "no recording has the id \"b\""]);
    assert_says(refusal(&folder, &["corpora.x.path=a.jsonl"]), &["list the recordings"]);

    folder.write("z.jsonl", [recording("a", 1.0, ""), recording("c", 2.5, "")].join("\n"));
    assert_says(&report(&folder, &[]).0[1], &["two different recordings"]);
    folder.write("train.toml", audio_only);
    assert_eq!(read(&folder, &[]), ["c 3:0..24000 ", "a 1:0..8000 "]);
}

#[test]
fn speed_rate_and_volume_are_applied() {
    let values = |transforms: &str, seconds: f64| {
        let line =
            cut([0.5, 0.5], &said(), &recording("c", seconds, &format!(r#", "transforms": [{transforms}]"#)));
        let batch = batches(&cuts(line), &["strict=true"]).unwrap().remove(0);
        batch.stream("audio").unwrap().matrix::<f32>().unwrap().iter().copied().collect::<Vec<_>>()
    };
    let louder = values(r#"{"name": "Volume", "kwargs": {"factor": 2.0}}"#, 3.0);
    assert_eq!((louder.len(), louder[0]), (4000, 2.0 * sample(3, 4000)));
    // The filter keeps a ramp, but for a gain within a thousandth of 1.
    let assert_is_at = |value: f32, n| assert!((value / sample(3, n) - 1.0).abs() < 1e-3, "{value}");
    let faster = values(r#"{"name": "Speed", "kwargs": {"factor": 2.0}}"#, 1.5);
    assert_eq!(faster.len(), 4000);
    assert_is_at(faster[2000], 12_000);
    let finer = values(
        r#"{"name": "Resample", "kwargs": {"source_sampling_rate": 8000, "target_sampling_rate": 16000}}"#,
        3.0,
    );
    assert_eq!(finer.len(), 8000);
    assert_is_at(finer[4000], 6000);
}

#[test]
fn a_channel_is_found_by_its_id_and_custom_audio_is_cut_alike() {
    let stereo = recording("two", 1.0, "").replace("[0]", "[4, 0]");
    let custom = format!(r#""custom": {{"clean": {}}}, "type""#, recording("b", 2.0, ""));
    let line =
        cut([0.5, 0.25], &said(), &stereo).replace(r#"}, "type": "Mono"#, &format!(r#"}}, {custom}: "Mono"#));
    let folder = cuts(line);
    let frames: Vec<_> = (0..8000).flat_map(|n| [sample(7, n), sample(8, n)]).collect();
    folder.write("two.wav", float_wav_bytes(&frames, RATE, 2).unwrap());
    assert_eq!(read(&folder, &[]), ["cut 8:4000..6000 hi"]);
    assert_eq!(read(&folder, &["streams.audio.field=clean"]), ["cut 2:4000..6000 hi"]);
}

/// Each track is a cut, and any further members.
fn mixed(tracks: &[(&str, &str)]) -> String {
    let tracks: Vec<_> = tracks.iter().map(|(cut, more)| format!(r#"{{"cut": {cut}{more}}}"#)).collect();
    format!(r#"{{"id": "mixed", "tracks": [{}], "type": "MixedCut"}}"#, tracks.join(", "))
}

fn padding(seconds: f64) -> String {
    format!(r#"{{"id": "p", "duration": {seconds}, "sampling_rate": 8000, "type": "PaddingCut"}}"#)
}

#[test]
fn a_mixture_has_the_text_of_all_its_tracks_and_the_speaker_of_those_that_speak() {
    let one = cut([0.5, 0.25], &[supervision("ann", "a", [0.0, 0.25], "one")], &recording("a", 1.0, ""));
    let two = cut([0.0, 0.5], &[supervision("bob", "b", [0.0, 0.5], "two")], &recording("b", 2.0, ""));
    let (late, muted) = (r#", "offset": 1.0, "snr": 10"#, r#", "mute": true"#);
    let folder = cuts(mixed(&[(&two, late), (&one, ""), (&padding(2.0), "")]));
    assert_eq!(read(&folder, &[]), ["mixed 1:4000..20000 one two"]);
    assert_eq!(strings(&folder, "text", &["streams.text.separator=' <sc> '"]), ["one <sc> two"]);
    assert_says(refusal(&folder, &["streams.speaker={}"]), &["supervisions differ"]);

    let music = two.replace(r#""text": "two", "#, "");
    let folder = cuts(mixed(&[(&mixed(&[(&one, ""), (&two, muted)]), ""), (&music, late)]));
    assert_eq!(read(&folder, &[]), ["mixed 1:4000..16000 one"]);
    assert_eq!(strings(&folder, "speaker", &["streams.speaker={}"]), ["ann"]);
}

#[test]
fn a_stream_of_tracks_has_a_channel_for_each_of_the_most_that_any_cut_has() {
    let one = cut([0.0, 0.25], &said(), &recording("a", 1.0, ""));
    let folder = cuts([one.clone(), mixed(&[(&one, ""), (&padding(1.0), ""), (&one, "")])].join("\n"));
    let tracks = "streams.audio.audio.tracks=true";
    folder.write("dev.jsonl", &one);
    for settings in [&[tracks][..], &[tracks, "select.max_seconds=0.5"], &[tracks, "evaluate='dev.jsonl'"]] {
        assert_eq!(
            batches(&folder, settings).unwrap()[0].stream("audio").unwrap().matrix::<f32>().unwrap().ncols(),
            2
        );
    }
    for other in ["streams.audio.features.preset='lhotse'", "streams.audio.audio.channel='all'"] {
        assert_says(refusal(&folder, &[tracks, other]), &["audio.tracks"]);
    }
}

#[test]
fn a_bad_mixture_or_transform_costs_only_its_cut() {
    let good = cut([0.0, 1.0], &said(), &recording("a", 1.0, ""));
    let transformed = |name: &str, kwargs: &str, count: usize| {
        let transforms = vec![format!(r#"{{"name": "{name}", "kwargs": {kwargs}}}"#); count].join(", ");
        cut([0.0, 0.5], &said(), &recording("a", 1.0, &format!(r#", "transforms": [{transforms}]"#)))
    };
    let room = |kwargs: &str| transformed("ReverbWithImpulseResponse", kwargs, 1);
    for (line, cause) in [
        (mixed(&[]), "has no tracks"),
        (mixed(&[(&good, r#", "offset": -1"#)]), "the offset -1 s"),
        (mixed(&[(&good, ""), (&good.replace("a.wav", "gone.wav"), "")]), "gone.wav"),
        (mixed(&[(&good, ""), (&padding(1e300), "")]), "limit"),
        (mixed(&[(&good, ""), (&padding(1e6), r#", "mute": true, "is_snr_reference": true"#)]), "limit"),
        ((0..9).fold(good.clone(), |inner, _| mixed(&[(&inner, "")])), "mixtures within mixtures"),
        (padding(1.0).replace(r#""sampling_rate": 8000, "#, ""), "no `sampling_rate`"),
        (room("{}"), "has no `rir`"),
        (room(&format!(r#"{{"rir": {}}}"#, recording("gone", 1.0, ""))), "gone.wav"),
        (room(r#"{"rir_generator": {"max_T60": 1e9}}"#), "a simulated room"),
        (transformed("Tempo", r#"{"factor": 0}"#, 1), "a tempo from"),
        (transformed("Tempo", r#"{"factor": 0.5}"#, 5), "changes of tempo"),
    ] {
        let folder = cuts(format!("{}\n{line}", good.replace(r#""id": "cut""#, r#""id": "good""#)));
        assert_eq!(try_read(&folder, &[]).unwrap(), ["good 1:0..8000 hi"], "{line}");
        assert_says(try_read(&folder, &["strict=true"]).unwrap_err(), &[cause]);
    }
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let good = cut([0.0, 1.0], &said(), &recording("a", 1.0, ""));
    let loudness = r#", "transforms": [{"name": "LoudnessNormalization", "kwargs": {}}]"#;
    for (line, name) in [
        (good.replace("MonoCut", "VideoCut"), "VideoCut"),
        (mixed(&[(&good.replace("MonoCut", "VideoCut"), "")]), "VideoCut"),
        (r#"{"id": "f", "duration": 1.0, "features": {"storage_type": "lilcom_chunky"}, "type": "MonoCut"}"#.into(), "no recording"),
        (good.replace("\"file\"", "\"memory\""), "memory"),
        (cut([0.0, 1.0], &said(), &recording("a", 1.0, loudness)), "LoudnessNormalization"),
    ] {
        for text in [line.clone(), format!("{good}\n{line}")] {
            let error = refusal(&cuts(text), &[]);
            assert_eq!(error.kind(), ErrorKind::Config, "{error}");
            assert_says(error, &["cuts.jsonl.gz", name]);
        }
    }
    let unknown = good.replace("\"file\"", "\"command\"").replace("a.wav", "play a.wav");
    assert_says(only_skip(&cuts(format!("{unknown}\n{good}")), &[]), &["line 1", "play"]);
    let command = good.replace("\"file\"", "\"command\"").replace("a.wav", "sox a.wav -t wav -");
    assert_eq!(read(&cuts(command), &[]), ["cut 1:0..8000 hi"]);
}

/// A cut of the fixture `matrix`, which has 12 frames of 8 values.
fn cut_of_features(id: &str, [start, duration]: [f64; 2], storage_type: &str, key: &str) -> String {
    let features = serde_json::json!({
        "num_frames": 12, "num_features": 8, "frame_shift": 0.01, "sampling_rate": 16000, "start": 1.0,
        "storage_type": storage_type, "storage_key": key,
        "storage_path": concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/framefeed-npy/tests/fixtures"),
    });
    format!(
        r#"{{"id": "{id}", "start": {start}, "duration": {duration}, "features": {features}, "type": "MonoCut"}}"#
    )
}

#[test]
fn stored_features_are_cut_to_the_cut_and_one_lacking_frame_is_repeated() {
    for (storage_type, key) in [("lilcom_files", "matrix.llc"), ("numpy_files", "matrix.npy")] {
        let lines =
            [("all", [1.0, 0.12]), ("part", [1.025, 0.02]), ("end", [1.1, 0.03]), ("beyond", [1.1, 1.0])];
        let folder =
            cuts(lines.map(|(id, stretch)| cut_of_features(id, stretch, storage_type, key)).join("\n"));
        assert_says(init(&folder, "cuts.jsonl.gz").unwrap(), &["\n[streams.features]"]);
        let [batch] = batches(&folder, &["batch.layout='packed'"]).unwrap().try_into().ok().unwrap();
        let features = batch.stream("features").unwrap();
        assert_eq!(features.lengths(), [12, 2, 3, 2]);
        let values = features.matrix::<f32>().unwrap();
        for (row, stored) in (12..).zip([3, 4, 10, 11, 11, 10, 11]) {
            assert_eq!(values.row(row), values.row(stored));
        }
    }
}

#[test]
fn features_that_cannot_be_read_are_refused_with_the_cause() {
    for (storage_type, key, cause) in [
        ("lilcom_hdf5", "a", "\"lilcom_hdf5\" is not supported"),
        ("lilcom_files", "gone.llc", "gone.llc"),
        ("lilcom_files", "silences.llc", "its manifest says [12, 8]"),
        ("lilcom_chunky", "0,x", "numbers with commas"),
    ] {
        let folder = cuts(cut_of_features("a", [1.0, 0.12], storage_type, key));
        init(&folder, "cuts.jsonl.gz").unwrap();
        assert_says(refusal(&folder, &[]), &[cause]);
    }
}

#[test]
fn a_gzipped_file_that_is_cut_short_is_an_error() {
    let folder = cuts(cut([0.0, 1.0], &said(), &recording("a", 1.0, "")));
    folder.edit("cuts.jsonl.gz", |bytes| bytes[..bytes.len() - 6].into());
    assert_says(refusal(&folder, &[]), &["cuts.jsonl.gz", "cut short"]);
}
