//! Files of timed text beside a corpus: which recording gets which turns, and what is told of the others.

use serde_json::json;

use super::*;

const TURNS: [&str; 2] = ["streams={audio={},turns={target='supervisions'}}", "batch.max_sequences=1"];

/// `audio/a.wav` of 4 seconds and `audio/b.wav` of 2, with `keys` in their corpus's table.
fn recordings(keys: &str) -> Folder {
    let folder = Folder::empty();
    folder.write("audio/a.wav", ramp(1, 4 * RATE as usize));
    folder.write("audio/b.wav", ramp(2, 2 * RATE as usize));
    let corpus = format!("[corpora.x]\nformat = 'folder'\npath = 'audio'\n{keys}");
    folder.write("train.toml", format!("order.shuffle = false\n{corpus}\n[streams.audio]\n[streams.text]\n"));
    folder
}

fn rttm(turns: &[(&str, f64, f64, &str)]) -> String {
    let line = |&(name, start, end, speaker): &(&str, f64, f64, &str)| {
        format!("SPEAKER {name} 1 {start} {} <NA> <NA> {speaker} <NA> <NA>\n", end - start)
    };
    turns.iter().map(line).collect()
}

fn srt(text: &str) -> String {
    format!("1\n00:00:00,500 --> 00:00:01,500\n{text}\n")
}

/// Each example as its key and its turns.
#[track_caller]
fn turns(folder: &Folder, settings: &[&str]) -> Vec<String> {
    let shown = |batch: &Minibatch| {
        let turns = batch.spans("turns").unwrap()[0].iter().map(|own| {
            let [start, end] = [own.start, own.end].map(|at| (at * 1e3).round() / 1e3);
            format!(" {start}-{end} {}", own.speaker().or(own.text()).unwrap_or("?"))
        });
        format!("{}:{}", batch.keys().next().unwrap(), turns.collect::<String>())
    };
    batches(folder, &[&TURNS, settings].concat()).unwrap().iter().map(shown).collect()
}

#[test]
fn a_file_a_glob_a_folder_and_a_list_give_the_same() {
    let folder = recordings("");
    let (a, b) =
        (rttm(&[("a", 2.0, 4.0, "bob"), ("a", 0.5, 3.0, "ann")]), rttm(&[("b.wav", 0.0, 1.0, "eve")]));
    folder.write("turns/a.rttm", &a);
    folder.write("turns/b.rttm", &b);
    folder.write("turns/notes.txt", "none");
    folder.write("rttm.gz", gzip((a.clone() + &b).as_bytes()));
    for named in ["'turns'", "'turns/*'", "'turns/*.rttm'", "['turns/a.rttm','turns/b.rttm']", "'rttm.gz'"] {
        let settings = ["strict=true", &format!("corpora.x.supervisions={named}")];
        assert_eq!(turns(&folder, &settings), ["a: 0.5-3 ann 2-4 bob", "b: 0-1 eve"]);
    }
    for saved in as_saved(&(a + &b)) {
        folder.write("all.rttm", saved);
        assert_eq!(turns(&folder, &["corpora.x.supervisions='all.rttm'"]).len(), 2);
    }
}

#[test]
fn names_may_have_dots_spaces_and_languages() {
    let folder = recordings("supervisions = 'audio'");
    for (audio, timed, text) in [
        ("a", "a.en.srt", srt("one")),
        ("b", "b.wav.vtt", format!("WEBVTT\n\n{}", srt("two"))),
        ("b.1", "b.1.srt", srt("three")),
        ("es.Mix-Headset", "es.stm", "es 1 ann 0 1 four".into()),
        ("my call", "calls.stm", "my_call A ann 0 1 five\nzoé 2 A ann 0 1 six".into()),
        ("zoe\u{301} 2", "other.txt", "".into()),
    ] {
        folder.write(&format!("audio/{audio}.wav"), ramp(1, 2 * RATE as usize));
        folder.write(&format!("audio/{timed}"), text);
    }
    let mut texts = strings(&folder, "text", &["strict=true"]);
    texts.sort();
    assert_eq!(texts, ["five", "four", "one", "six", "three", "two"]);

    // One talk in two formats is no conflict, but in two languages it is.
    folder.write("audio/a.en.vtt", format!("WEBVTT\n\n{}", srt("one")));
    assert_eq!(report(&folder, &[]).0.len(), 0);
    folder.write("audio/a.de.srt", srt("eins"));
    assert_says(only_skip(&folder, &[]), &["a.de.srt", "a.en.srt", "glob"]);
}

#[test]
fn namesakes_get_only_their_own_turns() {
    let folder = Folder::empty();
    for speaker in ["ann", "bob", "eve"] {
        folder.write(&format!("audio/{speaker}/1.wav"), ramp(1, 2 * RATE as usize));
    }
    folder.write("train.toml", "order.shuffle = false\ncorpora.x = { format = 'folder', path = 'audio' }");
    for home in ["audio/{}", "audio/{}/rttm", "turns/{}", "far/away/{}"] {
        for speaker in ["ann", "bob"] {
            folder
                .write(&format!("{}/1.rttm", home.replace("{}", speaker)), rttm(&[("1", 0.0, 1.0, speaker)]));
        }
        let named = format!("corpora.x.supervisions='{}/*.rttm'", home.replace("{}", "*"));
        assert_eq!(turns(&folder, &[&named]), ["ann/1: 0-1 ann", "bob/1: 0-1 bob"]);
        assert_says(only_skip(&folder, &[TURNS[0], &named]), &["eve/1", "no entry"]);
    }
    folder.write("all.rttm", rttm(&[("bob/1", 0.0, 1.0, "bob"), ("zed/1", 0.0, 1.0, "zed")]));
    assert_eq!(turns(&folder, &["corpora.x.supervisions='all.rttm'"]), ["bob/1: 0-1 bob"]);
    folder.write("all.rttm", rttm(&[("1", 0.0, 1.0, "who")]));
    assert_says(refusal(&folder, &[TURNS[0], "corpora.x.supervisions='all.rttm'"]), &["fits other audio"]);
}

#[test]
fn what_is_left_over_on_either_side_is_told_by_name() {
    let folder = recordings("supervisions = 'turns'");
    folder.write(
        "turns/all.rttm",
        rttm(&[("a", 1.0, 2.0, "ann"), ("ghost", 0.0, 1.0, "x"), ("a", 7.0, 8.0, "bob")]),
    );
    let (skipped, warnings) = report(&folder, &TURNS);
    assert_says(skipped[0].clone(), &["\"b\"", "no entry", "an empty file"]);
    assert_says(warnings[0].clone(), &["ghost", "matches no audio", "all.rttm", "line 2"]);
    assert_says(warnings[1].clone(), &["\"a\"", "bob", "from 7 to 8 s", "outside", "line 3"]);
    assert_eq!((skipped.len(), warnings.len()), (1, 2));

    folder.write("turns/b.rttm", "");
    assert_eq!(turns(&folder, &[]), ["a: 1-2 ann", "b:"]);
    folder.write("other.rttm", rttm(&[("ghost", 0.0, 1.0, "x")]));
    let none = refusal(&folder, &[TURNS[0], "corpora.x.supervisions='other.rttm'"]);
    assert_says(none, &["no name", "ghost", "\"a\""]);
    assert_says(refusal(&folder, &[]), &["no utterance has the field `text`", "speaker"]);
}

#[test]
fn text_for_audio_that_is_not_there_is_never_delivered() {
    let folder = recordings("supervisions = 'all.stm'");
    folder
        .write("all.stm", "a 1 ann 3 4.2 end\na 1 ann 0 1 start\na 1 ann 5 6 beyond\nb 1 bob 1 9 too long\n");
    assert_eq!(strings(&folder, "text", &[]), ["start end"]);
    assert_says(only_skip(&folder, &[]), &["\"b\"", "from 1 to 9 s", "outside"]);
    let all = batches(&folder, &TURNS).unwrap();
    assert_eq!(
        all[1].spans("turns").unwrap()[0],
        [framefeed::Supervision::new(1.0, 2.0).with("speaker", "bob")]
    );
}

#[test]
fn a_segment_gets_the_turns_that_overlap_it_on_its_channel() {
    let folder = recordings("supervisions = 'all.stm'");
    folder.write("audio/a.wav", float_wav_bytes(&[0.5; 8 * RATE as usize], RATE, 2).unwrap());
    folder.write(
        "all.stm",
        "a A ann 0 1.05 one\na A ann 1.5 2.5 two\na B bob 1 2 three\na B bob 2.5 3.5 four\n",
    );
    folder.write(
        "t.csv",
        "id,audio,start,end,channel\nl,audio/a.wav,1,3,A\nr,audio/a.wav,1,3,B\nq,audio/a.wav,3,4,A\n",
    );
    let table = ["corpora.x.format='table'", "corpora.x.path='t.csv'"];
    assert_eq!(turns(&folder, &table), ["l: 0.5-1.5 ann", "r: 0-1 bob 1.5-2 bob", "q:"]);
    assert_eq!(strings(&folder, "text", &table), ["two", ""]);
    assert_says(only_skip(&folder, &table), &["\"r\"", "reaches beyond the segment"]);
    assert_eq!(strings(&folder, "text", &["streams.audio.audio.channel=1"]), ["three four"]);

    // RTTM counts channels from 1, and one that names only that channel is of all.
    let two = rttm(&[("a", 1.0, 2.0, "ann")]) + &rttm(&[("a", 2.0, 3.0, "bob")]).replace("a 1", "a 2");
    for (text, expected) in [(two, "r: 1-2 bob"), (rttm(&[("a", 1.0, 2.0, "ann")]), "r: 0-1 ann")] {
        folder.write("all.rttm", text);
        assert_eq!(turns(&folder, &[table[0], table[1], "corpora.x.supervisions='all.rttm'"])[1], expected);
    }
}

#[test]
fn kaldis_ids_go_before_stems_and_a_change_of_speed_scales_the_times() {
    let folder = recordings("supervisions = 'data/ctm'");
    let sox = "sox audio/a.wav -t wav - speed 2.0 |";
    folder.write("data/wav.scp", format!("one audio/a.wav\nsp2.0-one {sox}\ntwo audio/b.wav\n"));
    folder.write("data/segments", "u1 one 1 4\nu2 sp2.0-one 0.5 2\nu3 two 1 2\n");
    folder.write("data/ctm", "one 1 2 1 yes\nu3 1 0.25 0.5 no\n");
    let kaldi = ["corpora.x.format='kaldi-dir'", "corpora.x.path='data'", "strict=true"];
    assert_eq!(turns(&folder, &kaldi), ["u1: 1-2 yes", "u2: 0.5-1 yes", "u3: 0.25-0.75 no"]);
}

#[test]
fn the_rows_of_nemo_name_their_own_files() {
    let folder = recordings("");
    folder.write("turns/x.rttm", rttm(&[("whatever", 0.5, 2.0, "ann"), ("whatever", 3.0, 4.0, "bob")]));
    let row = |audio, offset, duration: Option<f64>, rttm| {
        json!({"audio_filepath": audio, "offset": offset, "duration": duration, "label": "infer", "text": "-",
               "rttm_filepath": rttm, "uem_filepath": null})
    };
    let rows = [
        row("audio/a.wav", 0.0, None, Some("turns/x.rttm")),
        row("audio/a.wav", 1.0, Some(1.5), Some("turns/x.rttm")),
        row("audio/b.wav", 0.0, None, None),
    ];
    folder.write("m.json", rows.map(|own| own.to_string()).join("\n"));
    let config = init(&folder, "m.json").unwrap();
    assert!(config.contains("[streams.turns]") && !config.contains("[streams.text]"), "{config}");
    assert_eq!(turns(&folder, &[]), ["audio/a: 0.5-2 ann 3-4 bob", "audio/a@1: 0-1 ann"]);
    assert_says(only_skip(&folder, &[]), &["audio/b", "`rttm_filepath`"]);
}

#[test]
fn lhotses_words_and_custom_fields_follow_the_cut() {
    let folder = recordings("");
    let source = json!({"type": "file", "channels": [0], "source": "audio/a.wav"});
    let cut = |words: f64| {
        let turn = json!({"id": "s", "recording_id": "a", "start": 0.5, "duration": 1, "text": "a b", "custom": {"snr": 7},
                          "alignment": {"word": [["a", words, 0.5, 0.9], {"symbol": "b", "start": words + 0.5, "duration": 0.5}]}});
        json!({"id": format!("c{words}"), "type": "MonoCut", "start": 2, "duration": 2, "channel": 0, "supervisions": [turn],
               "recording": {"id": "a", "sources": [source], "duration": 4, "sampling_rate": RATE}})
    };
    // The words count from the recording's start, and then from the cut's.
    folder.write("cuts.jsonl", format!("{}\n{}", cut(2.5), cut(0.5)));
    let lhotse =
        ["corpora.x.format='lhotse'", "corpora.x.path='cuts.jsonl'", "streams.audio.augment.speed=[2.0]"];
    for batch in batches(&folder, &[&TURNS[..], &lhotse].concat()).unwrap() {
        let turn = &batch.spans("turns").unwrap()[0][0];
        let words: Vec<_> =
            turn.words().iter().map(|own| (own.text().unwrap(), own.start, own.end)).collect();
        assert_eq!((turn.field("snr"), words), (Some("7"), vec![("a", 0.25, 0.5), ("b", 0.5, 0.75)]));
    }

    let mut late = cut(2.5);
    late["supervisions"][0]["duration"] = 3.into();
    folder.write("cuts.jsonl", late.to_string());
    let [warning] = report(&folder, &[&TURNS[..], &lhotse].concat()).1.try_into().unwrap();
    assert_says(warning, &["c2.5", "from 0.5 to 3.5 s", "outside its recording of 4.000 s"]);
}

#[test]
fn the_index_cache_notices_files_that_change_come_or_go() {
    let folder = recordings("supervisions = 'turns'");
    let cached = ["index_cache='cache'"];
    folder.write("turns/a.rttm", rttm(&[("a", 0.0, 3.0, "ann")]));
    assert_eq!(turns(&folder, &cached), ["a: 0-3 ann"]);
    let entries = framefeed_tests::cache_entries(&folder.path("cache"));
    assert_eq!(turns(&folder, &cached), ["a: 0-3 ann"]);
    assert_eq!(framefeed_tests::cache_entries(&folder.path("cache")), entries);

    folder.write("turns/a.rttm", rttm(&[("a", 0.0, 3.0, "anna")]));
    folder.write("turns/b.rttm", rttm(&[("b", 0.0, 1.0, "bob")]));
    assert_eq!(turns(&folder, &cached), ["a: 0-3 anna", "b: 0-1 bob"]);
    folder.write("audio/a.wav", ramp(1, RATE as usize));
    assert_says(report(&folder, &[TURNS[0], cached[0]]).1.remove(0), &["outside its recording of 1.000 s"]);
    std::fs::remove_file(folder.path("turns/a.rttm")).unwrap();
    assert_eq!(turns(&folder, &cached), ["b: 0-1 bob"]);
}

#[test]
fn another_corpus_never_gets_the_training_corpuss_turns() {
    let folder = recordings("supervisions = 'turns'");
    folder.write("turns/all.rttm", rttm(&[("a", 0.0, 1.0, "ann"), ("b", 0.0, 1.0, "bob")]));
    folder.write("dev_audio/a.wav", ramp(3, RATE as usize));
    assert_says(
        refusal(&folder, &[TURNS[0], "evaluate='dev_audio'"]),
        &["evaluate = { path = ", "supervisions"],
    );
    assert_eq!(turns(&folder, &["evaluate='audio'"]), ["a: 0-1 ann", "b: 0-1 bob"]);

    // Nothing ties an older copy of those turns to the other corpus.
    folder.write("backup/a.rttm", rttm(&[("a", 0.0, 1.0, "ann")]));
    assert_says(refusal(&folder, &[TURNS[0], "evaluate='dev_audio'"]), &["has no supervisions"]);
    std::fs::remove_dir_all(folder.path("backup")).unwrap();

    folder.write("x/y/ref", rttm(&[("a", 0.5, 1.0, "eve")]));
    assert_eq!(turns(&folder, &["evaluate={path='dev_audio',supervisions='x/y/ref'}"]), ["a: 0.5-1 eve"]);
    folder.write("dev_turns/a.rttm", rttm(&[("a", 0.25, 1.0, "joe")]));
    assert_eq!(turns(&folder, &["evaluate='dev_audio'"]), ["a: 0.25-1 joe"]);
}

#[test]
fn init_finds_the_files_in_a_folder_or_beside_it() {
    let folder = recordings("");
    let by_path =
        || framefeed::Config::load(folder.path("audio")).map(|own| Vec::from_iter(own.streams.into_keys()));
    folder.write("rttm/all.rttm", rttm(&[("a", 0.0, 1.0, "ann"), ("b", 0.0, 1.0, "bob")]));
    let config = init(&folder, "audio").unwrap();
    assert!(config.contains("supervisions = \"rttm\"") && !config.contains("[windows]"), "{config}");
    assert_eq!(turns(&folder, &[]), ["a: 0-1 ann", "b: 0-1 bob"]);
    assert_eq!(by_path().unwrap(), ["audio"]);

    for name in ["a", "b"] {
        folder.write(&format!("audio/{name}.srt"), srt(name));
        folder.write(&format!("audio/{name}.rttm"), "");
    }
    assert!(init(&folder, "audio").unwrap().contains("supervisions = \"audio/*.srt\""));
    assert_eq!(strings(&folder, "text", &[]), ["a", "b"]);
    assert_eq!(by_path().unwrap(), ["audio", "text", "turns"]);

    // Short recordings keep the transcripts that they have.
    ["a", "b"].iter().for_each(|name| folder.write(&format!("audio/{name}.txt"), "own words"));
    assert!(init(&folder, "audio").unwrap().contains("# supervisions = "));
    assert_eq!(strings(&folder, "text", &[]), ["own words"; 2]);
}

#[test]
fn windows_keep_to_the_regions_and_out_of_what_stm_excludes() {
    let folder = recordings("supervisions = 'all.stm'\nregions = 'all.uem'");
    let stm = "a 1 ann 0.5 1 one\na 1 x 1.5 2 IGNORE_TIME_SEGMENT_IN_SCORING\na 1 bob 2.5 3 two\nb 1 eve 5 6 late\n";
    folder.write("all.stm", stm);
    folder.write("all.uem", "a 1 0.25 3.5\nb 1 0 9\n");
    assert_says(refusal(&folder, &[]), &["`regions` needs [windows]"]);
    let grid = "windows={seconds=2,start='grid'}";
    assert_eq!(turns(&folder, &[grid]), ["a@0.25: 0.25-0.75 ann", "a@2: 0.5-1 bob", "b@0:"]);
    assert_eq!(strings(&folder, "text", &["windows.seconds=2"]), ["one", "two", ""]);
    let [outside] = report(&folder, &[grid]).1.try_into().unwrap();
    assert_says(outside, &["\"b\"", "eve", "outside"]);

    folder.write("all.uem", "a 1 0 4\n");
    assert_says(only_skip(&folder, &[grid]), &["\"b\"", "`regions` has no entry"]);

    // Segments say nothing of the time between them.
    folder.write("t.csv", "audio,start,end\naudio/a.wav,0.5,1\naudio/a.wav,2.5,3\n");
    let table = [grid, "corpora.x.format='table'", "corpora.x.path='t.csv'"];
    assert_eq!(turns(&folder, &table), ["audio/a@0.5: 0-0.5 ann", "audio/a@2.5: 0-0.5 bob"]);
}

#[test]
fn init_cuts_long_recordings_into_windows() {
    let folder = recordings("");
    folder.write("audio/a.wav", ramp(0, 40 * RATE as usize));
    folder.write("rttm/all.rttm", rttm(&[("a", 29.0, 32.0, "ann"), ("b", 0.0, 1.0, "bob")]));
    folder.write("all.uem", "a 1 0 35\nb 1 0 2\n");
    let config = init(&folder, "audio").unwrap();
    assert!(config.contains("regions = \"all.uem\"") && config.contains("[windows]"), "{config}");
    assert_eq!(turns(&folder, &["augment=false"]), ["a@0: 29-30 ann", "a@30: 0-2 ann", "b@0: 0-1 bob"]);
}
