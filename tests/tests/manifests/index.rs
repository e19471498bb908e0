//! The index cache: that it is used, shared and copied, and never trusted when it is stale or damaged.

use std::process::Command;

use framefeed::{Builder, Config};
use framefeed_tests::{cache_entries, drain};

use super::*;

const CACHED: &str = "index_cache=index";

/// One corpus of each kind that keeps something of its own in the cache.
fn corpora() -> Vec<Folder> {
    let with = |format, path, files: &[(&str, &[u8])]| {
        let folder = with_audio(format, path);
        files.iter().for_each(|(name, contents)| folder.write(name, contents));
        folder
    };
    let supervision =
        br#"{"id": "s", "recording_id": "r", "start": 0, "duration": 0.5, "channel": 0, "text": "one"}"#;
    let recording =
        br#"{"id": "r", "sources": [{"type": "file", "channels": [0], "source": "a.wav"}], "duration": 1}"#;
    let folders = vec![
        Folder::two_utterances(),
        with(
            "table",
            "t.csv.gz",
            &[("t.csv.gz", &gzip(b"audio;text\na.wav;one\nb.wav;two\nno.wav;three\n"))],
        ),
        with(
            "kaldi-dir",
            "data",
            &[("data/wav.scp", b"b b.wav\na a.wav\n"), ("data/text", b"a one\nb two\n")],
        ),
        with("folder", ".", &[("a.txt", b"one"), ("b.txt", b"two")]),
        with("lhotse", "*.jsonl", &[("r.jsonl", recording), ("s.jsonl", supervision)]),
        with(
            "webdataset",
            "s.tar",
            &[("s.tar", &shards::tar(&[("a.wav", &ramp(1, 80)), ("a.txt", b"one")]))],
        ),
    ];
    std::thread::sleep(std::time::Duration::from_millis(20));
    folders
}

fn everything(builder: Builder) -> String {
    let mut reader = builder.open().unwrap();
    let batches = drain(&mut reader).unwrap();
    format!("{batches:?} {} {}", reader.state().to_json(), reader.report().skipped.len())
}

#[test]
fn a_cached_index_gives_what_a_scan_gives_and_is_written_once() {
    for folder in corpora() {
        let scanned = everything(folder.builder(&[]).unwrap());
        assert_eq!(everything(folder.builder(&[CACHED]).unwrap()), scanned);
        let entries = cache_entries(&folder.path("index"));
        assert_eq!(everything(folder.builder(&[CACHED]).unwrap()), scanned);
        folder.builder(&[CACHED, "batch.size=7", "order.seed=3"]).unwrap().rank(1, 2).open().unwrap();
        assert!(entries.len() >= 3 && cache_entries(&folder.path("index")) == entries, "{scanned}");
    }
}

#[test]
fn damage_anywhere_in_an_entry_is_noticed() {
    let folder = &corpora()[2];
    let scanned = everything(folder.builder(&[CACHED]).unwrap());
    for entry in cache_entries(&folder.path("index")).keys() {
        let whole = std::fs::read(entry).unwrap();
        for at in (0..whole.len()).step_by(whole.len() / 12 + 1) {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped[..], &whole[..at]] {
                std::fs::write(entry, damaged).unwrap();
                assert_eq!(keys(folder, &[CACHED]), ["b", "a"]);
                assert_eq!(read(folder, &[CACHED]), ["b 2:0..16000 two", "a 1:0..8000 one"]);
            }
        }
    }
    assert_eq!(everything(folder.builder(&[CACHED]).unwrap()), scanned);
}

#[test]
fn the_join_follows_all_that_decides_it() {
    let folder = Folder::two_utterances();
    let keys_with = |setting: &str| keys(&folder, &[CACHED, setting]);
    assert_eq!(keys_with("strict=true"), ["d/u", "d/v"]);
    assert_eq!(keys_with("streams.features.max_length=2"), ["d/v"]);
    for wanted in ["d/u", "d/v"] {
        folder.write("list", format!("{wanted}{}", " ".repeat(usize::from(wanted == "d/v"))));
        assert_eq!(keys_with("select.keys=list"), [wanted]);
    }
    let entries = cache_entries(&folder.path("index")).len();
    folder.features("d/u.mfc", 1, "USER_K", &[1.0, 2.0, 3.0, 4.0]);
    assert_eq!(keys_with("strict=false"), ["d/v"]);
    assert_eq!(cache_entries(&folder.path("index")).len(), entries, "stale entries are replaced");
    assert_says(refusal(&folder, &[CACHED, "strict=true"]), &["d/u"]);
    assert_eq!(keys_with("length_tolerance=1"), ["d/u", "d/v"]);
}

#[test]
fn an_index_that_is_copied_with_its_corpus_still_holds() {
    for folder in corpora() {
        let (scanned, elsewhere) = (everything(folder.builder(&[CACHED]).unwrap()), Folder::empty());
        assert!(
            Command::new("cp")
                .arg("-a")
                .arg(folder.path("."))
                .arg(elsewhere.path("copy"))
                .status()
                .unwrap()
                .success()
        );
        drop(folder);
        let entries = cache_entries(&elsewhere.path("copy/index"));
        let builder = Builder::from(Config::load_with(elsewhere.path("copy/train.toml"), &[CACHED]).unwrap());
        assert_eq!(everything(builder), scanned);
        assert_eq!(cache_entries(&elsewhere.path("copy/index")), entries, "{scanned}");
    }
}

#[test]
fn a_copy_whose_files_were_changed_is_indexed_again() {
    let (folder, elsewhere) = (corpora().swap_remove(2), Folder::empty());
    read(&folder, &[CACHED]);
    assert!(
        Command::new("cp")
            .arg("-a")
            .arg(folder.path("."))
            .arg(elsewhere.path("."))
            .status()
            .unwrap()
            .success()
    );
    elsewhere.write("data/wav.scp", "a b.wav\nb a.wav\n");
    assert_eq!(read(&elsewhere, &[CACHED]), ["a 2:0..16000 one", "b 1:0..8000 two"]);
}

#[test]
fn long_lists_are_mapped_and_read_the_same() {
    let folder = with_audio("table", "t.csv");
    let rows = (0..40_000).map(|number| format!("utterance-{number},a.wav,1,the text of {number}\n"));
    folder.write("t.csv", "id,path,duration,text\n".to_owned() + &rows.collect::<String>());
    let start = |settings: &[&str]| {
        let settings = [settings, &["order.shuffle=true", "streams.audio.augment.speed=[0.9, 1.1]"]].concat();
        let mut reader = folder.builder(&settings).unwrap().open().unwrap();
        let batch = reader.nth(3).unwrap().unwrap();
        (framefeed_tests::see(&batch), reader.state())
    };
    let scanned = start(&[]);
    assert!(start(&[CACHED]) == scanned && start(&[CACHED]) == scanned);
}
