//! A path that holds a training set and its test set is never read as one corpus.

use super::shards::tar;
use super::*;

fn with_files(names: &[&str]) -> Folder {
    let folder = Folder::empty();
    let shard = |name: &str| tar(&[(&format!("{}.wav", name.len()), &ramp(1, 8))]);
    for name in names {
        folder.write(&format!("set/{name}"), if name.ends_with(".tar") { shard(name) } else { ramp(1, 8) });
    }
    folder
}

fn by_path(folder: &Folder, path: &str) -> Result<usize> {
    framefeed::open(folder.path(path))?.map(|batch| Ok(batch?.num_sequences())).sum()
}

#[test]
fn folders_and_shards_of_several_splits_are_refused_with_the_choices() {
    for (names, choices) in [
        (&["train/yes/a.wav", "test/yes/a.wav"][..], "test, train"),
        (&["TIMIT/TRAIN/DR1/a.wav", "TIMIT/TEST/DR1/a.wav"], "TIMIT/TEST, TIMIT/TRAIN"),
        (&["train-clean-100/a.wav", "dev-clean/b.wav", "c.wav"], "dev-clean, train-clean-100"),
        (&["train/a.wav", "testA/a.wav", "testB/a.wav"], "testA, testB, train"),
        (&["clean_trainset_wav/a.wav", "clean_testset_wav/a.wav"], "clean_testset_wav, clean_trainset_wav"),
        (&["en/validation/a.wav", "de/eval92/a.wav"], "de/eval92, en/validation"),
        (&["train/train/a.wav", "train/val/a.wav"], "train/train, train/val"),
        (&["tr/a.wav", "cv/a.wav", "tt/a.wav"], "cv, tr, tt"),
        (&["train-0.tar", "test-0.tar"], "test-[0-9]*.tar"),
        (&["v2-train-0.tar", "v2-test-0.tar"], "v2-test-0.tar, v2-train-0.tar"),
    ] {
        let folder = with_files(names);
        assert_says(by_path(&folder, "set").unwrap_err(), &["name one", choices]);
        assert_says(init(&folder, "set").unwrap_err(), &[choices]);
    }
    let folder = with_files(&["train/a.wav", "test/a.wav"]);
    folder.write("set/train/metadata.csv", "file_name,text\na.wav,x\n");
    folder.write("set/train/1-1.trans.txt", "a X\n");
    assert_says(by_path(&folder, "set").unwrap_err(), &["test, train"]);
}

#[test]
fn parts_of_one_split_are_one_corpus() {
    for names in [
        ["train-clean-100/a.wav", "train-other-500/b.wav"],
        ["test/train/a.wav", "test/dog/a.wav"],
        ["contest/a.wav", "strain/a.wav"],
        ["tr/a.wav", "tt/a.wav"],
        ["train.wav", "test.wav"],
    ] {
        assert_eq!(by_path(&with_files(&names), "set").unwrap(), 2);
    }
}

#[test]
fn a_column_or_the_paths_in_a_manifest_tell_the_split() {
    let folder = with_files(&["train/a.wav", "dev/b.wav"]);
    for (rows, own, other) in [
        ("id,file_name,Split\nu,train/a.wav,test\nv,dev/b.wav,train\n", "v", ("test", "u")),
        ("id,file_name,subset\nu,train/a.wav,clean\nv,dev/b.wav,other\n", "u", ("dev", "v")),
    ] {
        folder.write("set/metadata.csv", rows);
        assert_says(by_path(&folder, "set").unwrap_err(), &["several splits: train, ", "select.split"]);
        assert_says(init(&folder, "set").unwrap(), &["split = \"train\""]);
        assert_eq!(keys(&folder, &[]), [own]);
        assert_eq!(keys(&folder, &[&format!("corpora.train.select.split={}", other.0)]), [other.1]);
    }
    assert_eq!(by_path(&folder, "set/metadata.csv").unwrap(), 2);
    folder.write("set/metadata.csv", "id,path,set\nu,dev/b.wav,Train\nv,dev/b.wav,val\nw,dev/b.wav,train\n");
    init(&folder, "set").unwrap();
    assert_eq!(keys(&folder, &[]), ["u", "w"]);

    folder.write("all.tar", tar(&[("d/test/a.wav", &ramp(1, 8)), ("d/train/b.wav", &ramp(1, 8))]));
    assert_says(by_path(&folder, "all.tar").unwrap_err(), &["train, test"]);
    init(&folder, "all.tar").unwrap();
    assert_eq!(keys(&folder, &[]), ["d/train/b"]);
}

#[test]
fn lists_beside_the_audio_tell_it_too() {
    let folder = with_files(&["no/a.wav", "no/b.wav", "yes/a.wav", "yes/b.wav"]);
    folder.write("set/testing_list.txt", "no/b.wav\n");
    folder.write("set/validation_list.txt", "yes/a.wav\n");
    assert_says(by_path(&folder, "set").unwrap_err(), &["testing_list.txt, validation_list.txt"]);
    init(&folder, "set").unwrap();
    assert_eq!(keys(&folder, &[]), ["no/a", "yes/b"]);
    folder.write("set/train.txt", "yes/b.wav 1\n");
    init(&folder, "set").unwrap();
    assert_eq!(keys(&folder, &[]), ["yes/b"]);
}
