use std::collections::BTreeSet;

use super::*;

/// 400 utterances of 0.1 to 0.4 seconds, by 40 speakers.
fn many() -> Folder {
    let folder = with_audio("table", "table.csv");
    let row = |number: usize| format!("u{number},c.wav,0,0.{},x,s{}\n", 1 + number % 4, number / 10);
    folder.write(
        "table.csv",
        format!("id,audio,start,end,text,client_id\n{}", (0..400).map(row).collect::<String>()),
    );
    folder
}

#[test]
fn lists_and_durations_keep_what_they_say() {
    let folder = many();
    folder.write("bad.list", "u2\n");
    for saved in as_saved("u7 anna\n  u2\nu1\n\"u4\"\n") {
        folder.write("good.list", saved);
        assert_eq!(
            keys(&folder, &["select.keys=good.list", "corpora.x.select.exclude=bad.list"]),
            ["u1", "u4", "u7"]
        );
    }
    let middling = keys(&folder, &["select={keys='good.list',min_seconds=0.2,max_seconds=0.3}"]);
    assert_eq!(middling, ["u1", "u2"]);
    assert!(report(&folder, &["select.keys=good.list", "select.exclude=bad.list"]).1.is_empty());

    folder.write("bad.list", "U2\n");
    assert_says(
        &report(&folder, &["select.exclude=bad.list"]).1[0],
        &["bad.list", "1 of its 1 keys are of no utterance"],
    );
    assert_says(refusal(&folder, &["select.keys=bad.list"]), &["leaves out all 400", "of no utterance"]);
    for bad in ["select.part=[0.5, 0.5]", "select.part=[0, 95]", "select.by=text", "select.min_seconds=nan"] {
        assert_says(refusal(&folder, &[bad]), &["select:"]);
    }
}

#[test]
fn keys_can_stand_in_the_config() {
    let folder = with_audio("table", "table.csv");
    folder.write("table.csv", "id,audio,text\n7,a.wav,x\na,b.wav,y\na b,c.wav,z\n");
    let with = |list: &str| keys(&folder, &["index_cache='index'", list]);
    assert_eq!(with("select.keys=['a b', 7]"), ["7", "a b"]);
    assert_eq!(with("select.keys=['a']"), ["a"]);
    assert_eq!(with("select.exclude=['a']"), ["7", "a b"]);
    assert_eq!(with("select.exclude=[]").len(), 3);
    assert_says(&report(&folder, &["select.exclude=['a c']"]).1[0], &["select.exclude", "1 of its 1 keys"]);
    assert_says(refusal(&folder, &["select.keys=[]"]), &["select.keys leaves out all 3"]);
    assert_says(refusal(&folder, &["select.keys=3"]), &["a list of keys"]);
}

/// What each filter leaves out, as the log tells it.
#[track_caller]
pub(super) fn counts(folder: &Folder, settings: &[&str]) -> String {
    let corpus = folder.builder(settings).unwrap().open_corpus().unwrap();
    assert_eq!(corpus.report().filtered, corpus.report().filtered_by.total());
    corpus.report().filtered_by.to_string()
}

#[test]
fn the_report_counts_what_each_filter_leaves_out() {
    let folder = many();
    folder.write("bad.list", "u0\nu1\n");
    let settings = [
        "index_cache='index'",
        "corpora.x.select.exclude=bad.list",
        "select.min_seconds=0.2",
        "streams.audio.max_length=2400",
    ];
    for _ in ["scanned", "cached"] {
        assert_eq!(
            counts(&folder, &settings),
            "2 by corpora.x.select.exclude, 99 by select.min_seconds, 100 by streams.audio.max_length"
        );
    }
    assert_says(
        refusal(&folder, &["select={min_seconds=0.22,max_seconds=0.28}"]),
        &["leave out all 400 utterances: 200 by select.max_seconds, 200 by select.min_seconds"],
    );
}

#[test]
fn parts_are_stable_and_keep_speakers_apart() {
    let folder = many();
    let [train, valid] = ["select.part=[0, 0.9]", "select.part=[0.9, 1]"].map(|part| keys(&folder, &[part]));
    assert_eq!(train.iter().chain(&valid).collect::<BTreeSet<_>>().len(), 400);
    assert_eq!(train.len() + valid.len(), 400);
    assert!((25..55).contains(&valid.len()));
    // A user's split rests on these.
    assert_eq!(valid[..3], ["u3", "u27", "u38"]);

    let speakers = |part| {
        let settings = [part, "select.by=speaker", "streams.speaker.field=client_id"];
        strings(&folder, "speaker", &settings).into_iter().collect::<BTreeSet<_>>()
    };
    let [train, valid] = ["select.part=[0, 0.7]", "select.part=[0.7, 1]"].map(speakers);
    assert!(train.is_disjoint(&valid) && train.len() + valid.len() == 40);
    assert_says(refusal(&folder, &["select={part=[0, 0.5],by='speaker'}"]), &["select.by", "client_id"]);
}

#[test]
fn perturbed_copies_stay_with_their_original() {
    let folder = many();
    let parts = ["select.part=[0.8, 1]", "select={part=[0.8, 1],by='client_id'}"];
    let originals = parts.map(|part| keys(&folder, &[part]));
    for (before, after) in [("sp0.9-", ""), ("", "_sp1.1"), ("", "_tp0.9_vp1.5")] {
        let row =
            |number: usize| format!("{before}u{number}{after},c.wav,x,{before}s{}{after}\n", number / 10);
        folder.write(
            "table.csv",
            format!("id,audio,text,client_id\n{}", (0..400).map(row).collect::<String>()),
        );
        for (part, originals) in parts.iter().zip(&originals) {
            let copies: Vec<_> = originals.iter().map(|key| format!("{before}{key}{after}")).collect();
            assert_eq!(keys(&folder, &[part]), copies);
        }
    }
}

#[test]
fn a_list_with_other_folders_than_the_keys_is_refused() {
    let folder = with_audio("table", "table.csv");
    folder.write("table.csv", "id,audio,text\nclips/u,a.wav,x\nv,b.wav,y\nw,c.wav,z\n");
    for (line, key) in [("u.wav", "\"clips/u\""), ("/data/v.wav anna", "\"v\"")] {
        folder.write("test.list", line);
        assert_says(refusal(&folder, &["select.exclude=test.list"]), &["test.list", "other folders", key]);
    }
    folder.write("test.list", "other/u\nw\n");
    assert_eq!(keys(&folder, &["select.exclude=test.list"]), ["clips/u", "v"]);
}

#[test]
fn what_is_left_out_is_no_skip() {
    let folder = with_audio("table", "table.csv");
    folder.write("table.csv", "audio,text\na.wav,x\nlost.wav,y\nc.wav,z\n");
    folder.write("bad.list", "lost.wav\nc\n");
    assert_eq!(read(&folder, &["select.exclude=bad.list"]), ["a 1:0..8000 x"]);
    assert_eq!(
        read(&folder, &["select.exclude=bad.list", "streams.audio={format='audio',path='.'}"]),
        ["a 1:0..8000 x"]
    );
}

#[test]
fn streams_with_their_own_files_are_selected_alike() {
    let folder = with_audio("folder", ".");
    folder.write("utt2spk", "a s1\nb s2\nc s1\n");
    folder.write("some.list", "c\na\n");
    let streams = "streams.audio = { format = 'audio', path = '.' }\nstreams.text = { format = 'text', path = 'utt2spk' }";
    folder.write("train.toml", format!("order.shuffle = false\nstrict = true\n{streams}"));
    assert_eq!(keys(&folder, &["select.keys=some.list"]), ["a", "c"]);
    assert_eq!(keys(&folder, &["select.min_seconds=1.5"]), ["b", "c"]);
    let both = counts(&folder, &["select={keys='some.list',min_seconds=1.5}"]);
    assert_eq!(both, "1 by select.keys, 1 by select.min_seconds");
    let sides = ["[0, 0.25]", "[0.25, 0.5]", "[0.5, 0.75]", "[0.75, 1]"].into_iter().filter_map(|part| {
        try_read(&folder, &[&format!("select={{part={part},by='text'}}")]).ok().map(|side| side.len())
    });
    assert_eq!(sides.collect::<BTreeSet<_>>(), [1, 2].into());
}

#[test]
fn a_list_names_all_segments_of_a_file_and_keys_with_spaces() {
    let folder = with_audio("table", "table.csv");
    folder.write("a 2.wav", ramp(4, 8000));
    folder.write("table.csv", "audio,start,end,text\nc.wav,0,1,x\nc.wav,1,2,x\na.wav,0,1,x\na 2.wav,0,1,x\n");
    folder.write("some.list", "c.wav\na 2\nlost\n");
    assert_eq!(keys(&folder, &["select.exclude=some.list"]), ["a"]);
    assert_says(&report(&folder, &["select.exclude=some.list"]).1[0], &["1 of its 3 keys"]);
}
