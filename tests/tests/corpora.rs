//! Corpora as people save them, and corpora with faults.

use framefeed::{ErrorKind, State};
use framefeed_htk::{HtkWriter, ParameterKind};
use framefeed_tests::*;

const FEATURES: [f64; 5] = [1.0, 2.0, 3.0, 4.0, 5.0];
const ONE_HOT: [f64; 10] = [1.0, 0.0, 0.0, 1.0, 0.0, 1.0, 0.0, 1.0, 1.0, 0.0];

#[track_caller]
fn reads_clean(folder: &Folder, settings: &[&str]) {
    let batches = folder.read(&[settings, &["strict=true"]].concat()).unwrap();
    assert_eq!((values(&batches, 0), values(&batches, 1)), (FEATURES.into(), ONE_HOT.into()));
}

fn replace(folder: &Folder, name: &str, old: &str, new: impl AsRef<[u8]>) {
    folder.edit(name, |bytes| framefeed_core::bstr::ByteSlice::replace(&bytes[..], old, new));
}

#[test]
fn text_files_read_the_same_however_they_are_saved() {
    let changes: [fn(String) -> Vec<u8>; 7] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace(' ', "\t").into(),
        |text| text.replace(' ', "    ").replace('\n', " \t\n  ").into(),
        |text| format!("\n{}", text.replace('\n', "\n\n")).into(),
        |text| text.trim_end_matches(['\n', '.']).into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for change in changes {
        let folder = Folder::two_utterances();
        for name in ["train.scp", "train.mlf", "states.list", "train.toml"] {
            folder.edit(name, |bytes| change(String::from_utf8(bytes).unwrap()));
        }
        reads_clean(&folder, &[]);
    }
}

#[test]
fn keys_match_however_they_are_spelled() {
    let spellings: [(&[u8], &[u8]); 6] = [
        (b"./d/u.mfc", b"*/u.rec"),
        (br"d\u.mfc", b"./d/u.lab"),
        (br"C:\set\u.mfc=d\u.mfc[0,2]", br"C:\set\u.lab"),
        (br"C:\set\u.mfc=.../d/u.mfc", br"C:\\set\\u.lab"),
        (b"s.1/u=d/u.mfc", b"s.1/u.lab"),
        (b"caf\xE9.mfc=d/u.mfc", br"*/caf\351.lab"),
    ];
    for (line, pattern) in spellings {
        let folder = Folder::two_utterances();
        replace(&folder, "train.scp", "d/u.mfc", line);
        replace(&folder, "train.mlf", "d/u.lab", pattern);
        reads_clean(&folder, &[]);
    }
}

#[test]
fn labels_may_be_in_any_order_and_several_files() {
    let folder = Folder::two_utterances();
    folder.write("one.mlf", "#!MLF!#\n\"unused.lab\"\n0 1 unlisted\n.\n\"d/v.lab\"\n0 1 b\n1 2 a\n.\n");
    folder
        .write("two.mlf", "#!MLF!#\n\"d/u.lab\"\n0 99999 a\n99999 300001 b\n.\n\"d/v.lab\"\n0 200000 a\n.\n");
    let several = ["streams.labels.path=['one.mlf','two.mlf']"];
    reads_clean(&folder, &several);
    assert_eq!(
        folder.builder(&several).unwrap().open().unwrap().report().warnings[0].kind(),
        ErrorKind::RepeatedKey
    );
}

#[test]
fn features_are_found_by_glob_root_and_replaced_prefix() {
    let folder = Folder::two_utterances();
    reads_clean(&folder, &["streams.features.path='d/*.mfc'"]);
    folder.write("train.scp", "u.mfc\nv.mfc\n");
    reads_clean(&folder, &["streams.features.root=d", "streams.labels.key=basename"]);
    folder.write("train.scp", "E:\\old\\u.mfc\nE:\\old\\v.mfc\n");
    reads_clean(
        &folder,
        &[r"streams.features.replace_prefix=['E:\old','d']", "streams.features.key=basename"],
    );
}

#[test]
fn times_go_by_the_features_period() {
    let folder = Folder::two_utterances();
    let mut archive = HtkWriter::create(folder.path("all"), 1, 50_000, ParameterKind::USER).unwrap();
    archive.append(&FEATURES.map(|value| value as f32)).unwrap();
    archive.finish().unwrap();
    folder.write("train.scp", "d/u=all[0,2]\nd/v=all[3,4]");
    folder.write(
        "train.mlf",
        "#!MLF!#\n\"d/u.lab\"\n0 50000 a\n50000 150000 b\n.\n\"d/v.lab\"\n0 50000 b\n50000 100000 a\n.\n",
    );
    reads_clean(&folder, &[]);
}

#[test]
fn a_bad_utterance_is_skipped_and_named() {
    type Damage = fn(&Folder);
    let faults: [(Damage, _, &[&str]); 12] = [
        (|folder| folder.features("d/u.mfc", 1, "USER", &[]), ErrorKind::Empty, &["u.mfc", "no frames"]),
        (
            |folder| replace(folder, "train.scp", "d/u.mfc", r"d/u=C:\u.mfc"),
            ErrorKind::Io,
            &["replace_prefix"],
        ),
        (
            |folder| folder.edit("d/u.mfc", |bytes| bytes[..17].into()),
            ErrorKind::Truncated,
            &["u.mfc", "17 bytes", "train.scp, line 1"],
        ),
        (|folder| folder.write("d/u.mfc", b"RIFF\0\0\0\0WAVEfmt "), ErrorKind::WrongKind, &["u.mfc", "WAV"]),
        (|folder| std::fs::remove_file(folder.path("d/u.mfc")).unwrap(), ErrorKind::Io, &["u.mfc"]),
        (
            |folder| folder.features("d/u.mfc", 2, "USER", &[0.0; 6]),
            ErrorKind::Dimension,
            &["2 values, expected 1"],
        ),
        (
            |folder| replace(folder, "train.scp", "u.mfc", "u.mfc[1,3]"),
            ErrorKind::Range,
            &["[1,3]", "3 frames"],
        ),
        (
            |folder| replace(folder, "train.scp", "u.mfc", "u.mfc[0,2"),
            ErrorKind::Range,
            &["train.scp, line 1"],
        ),
        (
            |folder| replace(folder, "train.mlf", "300000 b", "300000 c"),
            ErrorKind::UnknownLabel,
            &["train.mlf, line 4", "\"c\""],
        ),
        (
            |folder| replace(folder, "train.mlf", "300000", "200000"),
            ErrorKind::LengthMismatch,
            &["line 2", "2 frames, expected 3"],
        ),
        (
            |folder| replace(folder, "train.mlf", "300000", "400000"),
            ErrorKind::LengthMismatch,
            &["4 frames, expected 3"],
        ),
        (|folder| replace(folder, "train.mlf", "d/u", "d/w"), ErrorKind::MissingKey, &["train.mlf"]),
    ];
    for (damage, kind, words) in faults {
        let folder = Folder::two_utterances();
        damage(&folder);
        let dim = "streams.features.dim=1";
        assert_eq!(values(&folder.read(&[dim, "batch.mode=frames", "max_errors=1"]).unwrap(), 0), [4.0, 5.0]);
        let skipped = folder.builder(&[dim]).unwrap().open().unwrap().report().skipped.clone();
        assert_eq!((skipped.len(), skipped[0].kind(), skipped[0].key().unwrap()), (1, kind, "d/u".into()));
        assert!(words.iter().all(|word| skipped[0].to_string().contains(word)), "{}", skipped[0]);
        ["strict=true", "max_errors=0"]
            .iter()
            .for_each(|limit| assert_eq!(folder.read(&[dim, limit]).unwrap_err().kind(), kind));
    }
}

#[test]
fn a_cut_file_does_not_set_the_dimension() {
    let folder = Folder::two_utterances();
    folder.features("d/u.mfc", 2, "USER", &[0.0; 6]);
    folder.edit("d/u.mfc", |bytes| bytes[..12].into());
    assert_eq!(keys(&folder.read(&[]).unwrap()), ["d/v"]);
}

#[test]
fn a_wrong_checksum_is_an_error_on_use_or_a_skip_at_open() {
    let folder = Folder::two_utterances();
    folder.edit("d/v.mfc", |mut bytes| (bytes[13] ^= 1, bytes).1);
    let mut reader = folder.builder(&["batch.size=3"]).unwrap().open().unwrap();
    reader.next().unwrap().unwrap();
    let before = reader.state();
    assert_eq!(reader.next().unwrap().unwrap_err().kind(), ErrorKind::Checksum);
    assert!(reader.next().is_none() && reader.state() == before);
    assert_eq!(keys(&folder.read(&["verify=open"]).unwrap()), ["d/u"]);
}

#[test]
fn fill_stretches_labels_but_never_cuts_them() {
    let folder = Folder::two_utterances();
    replace(&folder, "train.mlf", "100000 300000 b\n", "");
    reads_clean(&folder, &["streams.labels.fill=b"]);
    let marked = folder
        .read(&["streams.labels.fill=b", "streams.labels.phone_boundaries=true", "batch.mode=frames"])
        .unwrap();
    assert_eq!(values(&marked, 1), [2.0, 0.0, 0.0, 2.0, 0.0, 1.0, 0.0, 2.0, 2.0, 0.0]);
    replace(&folder, "train.mlf", "200000", "300000");
    assert_eq!(keys(&folder.read(&["streams.labels.fill=b"]).unwrap()), ["d/u"]);
}

#[test]
fn transcripts_have_their_own_length() {
    let folder = Folder::two_utterances();
    folder.write("train.mlf", "#!MLF!#\n\"d/u.lab\"\nb\n.\n\"d/v.lab\"\na\na\nb\n.\n");
    let batches = folder.read(&["batch.layout=padded"]).unwrap();
    let lengths: Vec<Vec<_>> =
        batches[0].sequences.iter().map(|sequence| sequence.streams.iter().map(Vec::len).collect()).collect();
    assert_eq!(lengths, [[3, 1], [2, 3]]);
    assert_eq!(folder.read(&["batch.size=4"]).unwrap().len(), 2);
    assert_eq!(folder.read(&["batch.size=4", "streams.labels.defines_mb_size=true"]).unwrap().len(), 1);
    assert_eq!(folder.read(&["batch.mode=frames"]).unwrap_err().kind(), ErrorKind::LengthMismatch);
}

#[test]
fn a_length_filter_is_counted_apart_from_skips() {
    let folder = Folder::two_utterances();
    assert_eq!(keys(&folder.read(&["streams.features.max_length=2", "strict=true"]).unwrap()), ["d/v"]);
    assert_eq!(
        folder.builder(&["streams.features.min_length=3"]).unwrap().open().unwrap().report().filtered,
        1
    );
}

#[test]
fn a_setup_that_is_wholly_wrong_is_an_error() {
    let folder = Folder::two_utterances();
    folder.write("other.scp", "x/u=d/u.mfc\ny/u=d/v.mfc");
    let setups: [(&[&str], _, _); 16] = [
        (&["streams.features.path=train.mlf"], ErrorKind::WrongKind, "this is a text MLF"),
        (
            &[
                "batch={mode='frames',size=60000000}",
                "order={endless=true,cross_sweeps=true}",
                "streams.features.context=[99,99]",
            ],
            ErrorKind::Config,
            "limit",
        ),
        (
            &["streams.features.path=other.scp"],
            ErrorKind::MissingKey,
            "\"x/u\", and the first of `labels` is \"d/u\"",
        ),
        (
            &["streams.features.path=other.scp", "streams.labels.key=basename"],
            ErrorKind::RepeatedKey,
            "\"x/u\"",
        ),
        (&["streams.labels.dim=1"], ErrorKind::Dimension, "class id 1"),
        (&["streams.features.dim=3"], ErrorKind::Dimension, "expected 3"),
        (&["streams.features.min_length=9"], ErrorKind::Empty, "min_length leaves out all 2"),
        (&["streams.features.contxt=[1,1]"], ErrorKind::Config, "contxt"),
        (&["streams.features.fill=a"], ErrorKind::Config, "does not apply"),
        (&["streams.labels.context=[1,1]"], ErrorKind::Config, "dense"),
        (&["streams.features.broadcast=true"], ErrorKind::Config, "first stream"),
        (&["streams.features.context=[0,9999999999]"], ErrorKind::Config, "limit"),
        (&["streams.features.shape=[2,2]"], ErrorKind::Config, "shape"),
        (&["batch.size=99999999999"], ErrorKind::Config, "limit"),
        (&["batch.size=0"], ErrorKind::Config, "batch.size"),
        (&["prefetch.depth=0"], ErrorKind::Config, "prefetch.depth"),
    ];
    for (settings, kind, words) in setups {
        let error = folder.read(settings).unwrap_err();
        assert!(error.kind() == kind && error.message().contains(words), "{error:?}");
    }
}

#[test]
fn a_state_follows_a_moved_corpus_and_refuses_a_changed_one() {
    let absolute = |folder: &Folder| {
        folder.write(
            "train.scp",
            format!("{}\n{}", folder.path("d/u.mfc").display(), folder.path("d/v.mfc").display()),
        );
        replace(folder, "train.mlf", "d/", "*/");
    };
    let (here, there) = (Folder::two_utterances(), Folder::two_utterances());
    [&here, &there].into_iter().for_each(absolute);
    let mut reader = here.builder(&["batch.size=3"]).unwrap().open().unwrap();
    reader.next();
    let state = State::from_json(reader.state().to_json()).unwrap();
    let resume = |settings: &[&str]| {
        let mut reader = there.builder(settings)?.open()?;
        reader.restore(&state).and_then(|()| drain(&mut reader))
    };
    assert_eq!(values(&resume(&[]).unwrap(), 0), [4.0, 5.0]);
    for (setting, cause) in [
        ("order.seed=1", "order.seed was 0 and is 1"),
        ("batch.mode=frames", "batch.mode"),
        ("streams.features.min_length=3", "another corpus"),
    ] {
        let error = resume(&[setting]).unwrap_err();
        assert!(error.kind() == ErrorKind::State && error.message().contains(cause), "{error}");
    }
}

/// These texts are what version 1 wrote. Every later release must read them.
#[test]
fn stored_formats_of_version_1_open() {
    let folder = Folder::two_utterances();
    let state = include_str!("../fixtures/state-v1.json");
    folder.write("train.stats", include_str!("../fixtures/stats-v1.json"));
    let mut reader = folder
        .builder(&["batch.size=3", "streams.features.normalize={stats='train.stats',variance=false}"])
        .unwrap()
        .open()
        .unwrap();
    reader.restore(&State::from_json(state).unwrap()).unwrap();
    assert_eq!(values(&drain(&mut reader).unwrap(), 0), [1.0, 2.0]);
    assert!(
        State::from_json(state.replace("\"version\":1", "\"version\":99"))
            .unwrap_err()
            .message()
            .contains("version 99")
    );
}

#[test]
fn the_index_cache_is_used_until_a_source_changes() {
    let folder = Folder::two_utterances();
    let cached = ["index_cache=cache"];
    let entries = || framefeed_tests::cache_entries(&folder.path("cache"));
    reads_clean(&folder, &cached);
    let first = entries();
    reads_clean(&folder, &cached);
    assert!(first.len() == 3 && entries() == first);

    first.keys().for_each(|entry| std::fs::write(entry, b"damaged beyond all recognition").unwrap());
    reads_clean(&folder, &cached);
    folder.write("states.list", "b\na\n\n");
    assert_eq!(values(&folder.read(&cached).unwrap(), 1)[..2], [0.0, 1.0]);
    folder.features("d/u.mfc", 1, "USER", &[1.0]);
    assert_eq!(keys(&folder.read(&cached).unwrap()), ["d/v"]);
}
