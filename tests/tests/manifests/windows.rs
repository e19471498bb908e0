//! `[windows]`: where they lie in their recordings, and what they say.

use framefeed::Minibatch;
use framefeed_tests::Folder;

use super::{RATE, assert_says, batches, keys, only_skip, ramp, read, refusal, report};

/// A Kaldi directory of one recording of 10 s, whose segments are `speaker start end text`.
fn meeting(turns: &[&str]) -> Folder {
    let (folder, mut files) = (Folder::empty(), [String::new(), String::new(), String::new()]);
    for (number, turn) in turns.iter().enumerate() {
        let [speaker, start, end, text] = Vec::from_iter(turn.splitn(4, ' '))[..] else { panic!("{turn}") };
        let values = [format!("talk {start} {end}"), speaker.into(), text.into()];
        files.iter_mut().zip(values).for_each(|(file, value)| *file += &format!("u{number} {value}\n"));
    }
    ["segments", "utt2spk", "text"]
        .iter()
        .zip(files)
        .for_each(|(name, text)| folder.write(&format!("data/{name}"), text));
    folder.write("talk.wav", ramp(1, 10 * RATE as usize));
    folder.write("data/wav.scp", format!("talk {}\n", folder.path("talk.wav").display()));
    let corpus =
        "order.shuffle = false\nwindows.seconds = 4\n[corpora.x]\nformat = 'kaldi-dir'\npath = 'data'";
    folder.write(
        "train.toml",
        format!("{corpus}\n[streams.audio]\n[streams.turns]\ntarget = 'supervisions'\n"),
    );
    folder
}

const TURNS: [&str; 5] =
    ["ann 0.5 2 one", "bob 3 3.75 two", "ann 3.5 5 three", "ann 6 7 four", "bob 9 10.2 five"];
const TEXT: &str = "streams.text.field=text";
const GRID: &str = "windows.start=grid";

fn turns(batches: &[Minibatch]) -> Vec<String> {
    let shown =
        |own: &framefeed::Supervision| format!("{} {:.2}-{:.2}", own.speaker().unwrap(), own.start, own.end);
    let lists = batches.iter().flat_map(|batch| batch.spans("turns").unwrap());
    lists.map(|list| Vec::from_iter(list.iter().map(shown)).join(", ")).collect()
}

#[test]
fn a_grid_covers_the_recording_and_clips_its_supervisions() {
    let folder = meeting(&TURNS);
    assert_eq!(
        read(&folder, &[GRID]),
        ["talk@0 1:0..32000 ", "talk@4 1:32000..64000 ", "talk@8 1:64000..80000 "]
    );
    let all = batches(&folder, &[GRID]).unwrap();
    assert_eq!(all[0].starts(), [0.0, 4.0, 8.0]);
    assert_eq!(
        turns(&all),
        ["ann 0.50-2.00, bob 3.00-3.75, ann 3.50-4.00", "ann 0.00-1.00, ann 2.00-3.00", "bob 1.00-2.00"]
    );
    assert_eq!(
        keys(&folder, &[GRID, "windows.hop_seconds=2.5"]),
        ["talk@0", "talk@2.5", "talk@5", "talk@7.5"]
    );
}

#[test]
fn text_has_only_whole_supervisions_and_each_of_them_once() {
    let expected =
        ["talk@0 1:0..24000 one", "talk@3 1:24000..56000 two three four", "talk@7 1:56000..80000 five"];
    let folder = meeting(&TURNS);
    assert_eq!(read(&folder, &[TEXT]), expected);
    assert_eq!(read(&folder, &[TEXT, "windows.start=random", "evaluate=true"]), expected);
    assert_eq!(
        read(&folder, &[TEXT, "streams.text.separator=' <sc> '"])[1],
        "talk@3 1:24000..56000 two <sc> three four"
    );
}

#[test]
fn subtitles_that_only_touch_are_no_chain() {
    let folder = meeting(&["ann 0 3.01 one", "ann 3 6.01 two", "ann 6 9 three"]);
    assert_eq!(
        read(&folder, &[TEXT]),
        ["talk@0 1:0..24000 one", "talk@3 1:24000..48000 two", "talk@6 1:48000..80000 three"]
    );
}

#[test]
fn a_grid_with_text_hears_nothing_that_it_cannot_say() {
    let folder = meeting(&TURNS);
    let expected = ["talk@0 1:0..24000 one", "talk@5 1:40000..64000 four", "talk@8 1:64000..80000 five"];
    assert_eq!(read(&folder, &[TEXT, GRID]), expected);
    assert_says(&report(&folder, &[TEXT, GRID]).1[0], &["talk", "from 3 s on", "the grid cuts it"]);
}

#[test]
fn random_windows_are_whole_and_new_in_each_sweep() {
    let folder = meeting(&TURNS);
    let mut starts = Vec::new();
    for batch in batches(&folder, &["order.sweeps=20"]).unwrap() {
        let audio = batch.stream("audio").unwrap();
        assert_eq!(audio.lengths(), [32000; 3]);
        for ((key, &start), &row) in batch.keys().zip(batch.starts()).zip(audio.offsets()) {
            assert_eq!(key.to_string(), format!("talk@{start}"));
            let first = (start * f64::from(RATE)).round() as usize;
            assert_eq!(audio.matrix::<f32>().unwrap()[[row as usize, 0]], super::sample(1, first));
            starts.push(first);
        }
    }
    starts.sort_unstable();
    starts.dedup();
    assert!(starts.len() > 55 && starts[0] < 4000 && starts[starts.len() - 1] > 44000, "{starts:?}");
    assert_eq!(read(&folder, &["augment=false"]), read(&folder, &[GRID]));
}

#[test]
fn a_random_window_says_all_that_it_hears() {
    let folder = meeting(&TURNS);
    for batch in batches(&folder, &[TEXT, "windows.start=random", "order.sweeps=30", "strict=true"]).unwrap()
    {
        for (text, heard) in batch.strings("text").unwrap().iter().zip(batch.spans("turns").unwrap()) {
            assert_eq!(*text, Vec::from_iter(heard.iter().filter_map(|own| own.text())).join(" "));
        }
    }
}

#[test]
fn seconds_count_after_the_speed() {
    let folder = meeting(&TURNS);
    let settings =
        ["windows.seconds=2", "streams.audio.augment.speed=[0.8, 1.25]", "order.sweeps=4", "batch.seconds=4"];
    for start in [GRID, "windows.start=random"] {
        for batch in batches(&folder, &[&settings[..], &[start]].concat()).unwrap() {
            let lengths = batch.stream("audio").unwrap().lengths();
            assert!(lengths.iter().zip(batch.starts()).all(|(&len, &start)| len == 16000 || start > 7.5));
            assert_eq!(batch.step().total_samples, Some(lengths.iter().map(|&len| u64::from(len)).sum()));
            assert!(batch.num_samples() <= 32000);
        }
    }
    let fast = batches(&folder, &[GRID, "streams.audio.augment.speed=[2.0]"]).unwrap();
    assert_eq!((fast[0].starts(), &*turns(&fast)[1]), (&[0.0, 8.0][..], "bob 0.50-1.00"));
}

#[test]
fn a_turn_longer_than_a_window_is_skipped_by_name_with_its_audio() {
    let folder = meeting(&["ann 0 1 one", "bob 2 7 two", "ann 8 9 three"]);
    assert_says(only_skip(&folder, &[TEXT]), &["talk@2", "\"bob\" from 2 to 7 s", "longer than a window"]);
    assert_eq!(
        super::try_read(&folder, &[TEXT]).unwrap(),
        ["talk@0 1:0..16000 one", "talk@7 1:56000..80000 three"]
    );
    assert_eq!(keys(&folder, &["windows.start=supervision", "strict=true"]), ["talk@0", "talk@2", "talk@6"]);
}

#[test]
fn no_window_hears_an_utterance_that_is_left_out() {
    let folder = meeting(&TURNS);
    folder.write("held", "u3\n");
    assert_eq!(
        read(&folder, &[GRID, "select.exclude=held"]),
        ["talk@0 1:0..32000 ", "talk@4 1:32000..48000 ", "talk@7 1:56000..80000 "]
    );
    folder.write("held", "talk\n");
    assert_eq!(keys(&folder, &[GRID, "select.keys=held"]).len(), 3);
    let opens = |part: &str| batches(&folder, &[GRID, part]).map_or(0, |all| all[0].num_sequences());
    assert!([[3, 0], [0, 3]].contains(&["select.part=[0, 0.5]", "select.part=[0.5, 1]"].map(opens)));
}

#[test]
fn cuts_of_a_recording_are_its_regions() {
    let folder = meeting(&[]);
    let cut = |start: f64, turns: &str| {
        let audio = r#"{"id": "talk", "sources": [{"type": "file", "channels": [0], "source": "talk.wav"}], "sampling_rate": 8000, "num_samples": 80000, "duration": 10}"#;
        format!(
            r#"{{"id": "c{start}", "start": {start}, "duration": 3, "channel": 0, "type": "MonoCut", "recording": {audio}, "supervisions": [{turns}]}}"#
        )
    };
    let turn = |start: f64, seconds: f64| {
        format!(
            r#"{{"id": "s", "recording_id": "talk", "start": {start}, "duration": {seconds}, "channel": 0, "speaker": "ann"}}"#
        )
    };
    folder.write(
        "cuts.jsonl",
        [cut(1.0, &turn(2.0, 2.0)), cut(4.0, &turn(-1.0, 2.0)), cut(7.0, &turn(1.0, 9.0))].join("\n"),
    );
    let settings = [GRID, "corpora.x.format=lhotse", "corpora.x.path=cuts.jsonl", "windows.seconds=5"];
    assert_eq!(keys(&folder, &settings), ["talk@1", "talk@6"]);
    assert_eq!(turns(&batches(&folder, &settings).unwrap()), ["ann 2.00-4.00", "ann 2.00-4.00"]);
    assert_says(
        &report(&folder, &settings).1[0],
        &["talk", "from 8 to 17 s", "outside its recording of 10.000 s"],
    );
}

#[test]
fn the_index_keeps_the_windows_and_notices_a_longer_recording() {
    let folder = meeting(&TURNS);
    let (settings, cache) = ([TEXT, "index_cache=index"], folder.path("index"));
    let (first, entries) = (read(&folder, &settings), framefeed_tests::cache_entries(&cache));
    assert_eq!((read(&folder, &settings), framefeed_tests::cache_entries(&cache)), (first, entries));
    assert_eq!(read(&folder, &[TEXT, "index_cache=index", "windows.seconds=10"]).len(), 1);
    folder.write("talk.wav", ramp(1, 12 * RATE as usize));
    assert_eq!(read(&folder, &settings)[3], "talk@11 1:88000..96000 ");
}

#[test]
fn a_remnant_too_short_for_a_frame_is_no_loss() {
    let folder = meeting(&TURNS);
    let settings = [GRID, "windows.seconds=4.999", "streams.audio.features.preset=kaldi", "strict=true"];
    assert_eq!(keys(&folder, &settings), ["talk@0", "talk@4.999"]);
}

#[test]
fn a_stream_of_audio_files_is_short_for_a_corpus() {
    let folder = meeting(&TURNS);
    for path in ["talk.wav", "*.wav", "."] {
        folder.write(
            "train.toml",
            format!("windows.seconds = 6\n[streams.audio]\nformat = 'audio'\npath = '{path}'"),
        );
        assert_eq!(read(&folder, &["evaluate=true"]), ["talk@0 1:0..48000 ", "talk@6 1:48000..80000 "]);
    }
}

#[test]
fn no_window_hears_a_line_that_is_skipped_or_runs_past_the_end() {
    let folder = meeting(&[]);
    let line = |offset, seconds, more| {
        format!(
            r#"{{"audio_filepath": "talk.wav", "offset": {offset}, "duration": {seconds}, "text": "yes"{more}}}"#
        )
    };
    folder.write("all.json", [line(0, 2, ""), line(3, 2, r#", "_skipme": true"#), line(7, 5, "")].join("\n"));
    let settings = [TEXT, "corpora.x.format=nemo", "corpora.x.path=all.json"];
    assert_eq!(
        super::try_read(&folder, &settings).unwrap(),
        ["talk@0 1:0..24000 yes", "talk@5 1:40000..56000 "]
    );
}

#[test]
fn a_recording_that_is_not_transcribed_does_not_pass_for_silence() {
    let folder = meeting(&[]);
    let cut = |id: &str, turns: &str| {
        let audio = format!(
            r#"{{"id": "{id}", "sources": [{{"type": "file", "channels": [0], "source": "talk.wav"}}], "sampling_rate": 8000, "num_samples": 80000, "duration": 10}}"#
        );
        format!(
            r#"{{"id": "{id}", "start": 0, "duration": 10, "channel": 0, "recording": {audio}, "supervisions": [{turns}]}}"#
        )
    };
    let turn = r#"{"id": "s", "recording_id": "a", "start": 1, "duration": 1, "text": "yes"}"#;
    folder.write("cuts.jsonl", [cut("a", turn), cut("b", "")].join("\n"));
    let skip = only_skip(&folder, &[TEXT, "corpora.x.format=lhotse", "corpora.x.path=cuts.jsonl"]);
    assert_says(skip, &["\"b\"", "no supervisions"]);
}

#[test]
fn what_is_said_on_all_channels_is_said_on_each() {
    let folder = meeting(&[]);
    folder.write("two.wav", framefeed_audio::float_wav_bytes(&[0.25; 48000], RATE, 2).unwrap());
    folder.write(
        "all.csv",
        "audio,start,end,channel,text\ntwo.wav,0,1,A,left\ntwo.wav,1,2,B,right\ntwo.wav,2,3,,both\n",
    );
    let texts = super::strings(&folder, "text", &[TEXT, "corpora.x.format=table", "corpora.x.path=all.csv"]);
    assert_eq!(texts, ["left both", "right both", "left right both"]);
}

#[test]
fn random_windows_reach_every_supervision() {
    let folder = meeting(&["a 0 1.5 0", "a 1.5 3 1", "a 3 4.5 2", "a 4.5 6.5 3", "a 6.5 8 4", "a 8 10 5"]);
    let all = super::strings(&folder, "text", &[TEXT, "windows.start=random", "order.sweeps=40"]).join(" ");
    assert!(('0'..='5').all(|word| all.matches(word).count() >= 10), "{all}");
}

#[test]
fn what_windows_cannot_serve_is_refused() {
    let folder = meeting(&TURNS);
    for (settings, words) in [
        (&["windows.seconds=0"][..], "windows.seconds is 0"),
        (&[TEXT, "windows.hop_seconds=1"], "needs start = \"grid\""),
        (&["concatenate.seconds=5"], "only one of [windows] and [concatenate]"),
        (
            &["streams.words.format=text", "streams.words.path=data/text"],
            "[windows] cannot cut or join `words`",
        ),
        (&["windows.seconds=31", "streams.audio.features.preset=whisper"], "`audio` holds only 30 s"),
    ] {
        assert_says(refusal(&folder, settings), &[words]);
    }
}

#[test]
fn a_file_is_one_recording_however_its_path_is_spelled() {
    let folder = meeting(&[]);
    let paths = ["talk.wav".into(), folder.path("talk.wav").display().to_string(), "data/../talk.wav".into()];
    let rows = |row: fn(&str, usize) -> String| paths.iter().zip(0..).map(move |(path, at)| row(path, at));
    let cell = |path: &str, at| format!("{path},{at},{at}.5,w{at}\n");
    folder
        .write("all.csv", String::from_iter(["audio,start,end,text\n".into()].into_iter().chain(rows(cell))));
    let line = |path: &str, at| {
        format!(
            "{{\"audio_filepath\": {path:?}, \"offset\": {at}, \"duration\": 0.5, \"text\": \"w{at}\"}}\n"
        )
    };
    folder.write("all.json", String::from_iter(rows(line)));
    folder.write("names", "talk\n");
    for corpus in [
        ["corpora.x.format=table", "corpora.x.path=all.csv"],
        ["corpora.x.format=nemo", "corpora.x.path=all.json"],
    ] {
        let settings = [TEXT, "windows.seconds=10", corpus[0], corpus[1]];
        assert_eq!(read(&folder, &settings), ["talk@0 1:0..80000 w0 w1 w2"]);
        let parted = refusal(&folder, &[&settings[..], &["select.exclude=names"]].concat());
        assert_says(parted, &["\"talk\" are one recording", "alike"]);
    }
}
