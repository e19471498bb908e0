//! Binary MLFs: their bytes, their faults, and round trips through the writer.

use framefeed_core::{Error, ErrorKind, Result, Segment};
use framefeed_io::Deserializer;
use framefeed_io::files::IndexCache;
use framefeed_io::files::InputFiles;
use framefeed_mlf::BinaryMlfVersion::{V1, V2};
use framefeed_mlf::{BinaryMlfDeserializer, BinaryMlfVersion, BinaryMlfWriter, BinaryRecords};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

/// Key 258: three frames of class 7, then two of class 300.
const VERSION_1: &[u8] = b"MLF\x01\0\x02\x01\0\0\x05\0\0\0\x02\0\x07\0\x03\0\x2C\x01\x02\0";
/// The same labels under the key `a.b`.
const VERSION_2: &[u8] = b"MLF\x02\0\x03\0a.b\x05\0\0\0\x02\0\x07\0\x03\0\x2C\x01\x02\0";
const SEGMENTS: [Segment; 2] = [Segment { end: 3, class: 7 }, Segment { end: 5, class: 300 }];

fn saved(bytes: &[u8]) -> (TempDir, InputFiles) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("labels.bin"), bytes).unwrap();
    let files = InputFiles::new(folder.path(), "labels.bin");
    (folder, files)
}

fn open(files: &InputFiles) -> Result<BinaryMlfDeserializer> {
    BinaryMlfDeserializer::open("labels", files, None)
}

fn ids(labels: &BinaryMlfDeserializer, key: &str) -> Result<Vec<u32>> {
    Ok(labels.read(labels.find(key.as_bytes()).expect("the key"))?.to_vec())
}

fn written(version: BinaryMlfVersion, records: &[(&[u8], &[Segment])]) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("labels.bin");
    let mut writer = BinaryMlfWriter::create(&path, version)?;
    records.iter().try_for_each(|(key, segments)| writer.write(key, segments))?;
    writer.finish()?;
    Ok(std::fs::read(path)?)
}

#[track_caller]
fn assert_error(error: Option<Error>, kind: ErrorKind, parts: &[&str]) {
    let error = error.expect("an error");
    assert_eq!(error.kind(), kind, "{error}");
    assert!(parts.iter().all(|part| error.to_string().contains(part)), "{error} lacks one of {parts:?}");
}

#[test]
fn both_versions_are_read_and_written_byte_for_byte() {
    for (version, bytes, key) in [(V1, VERSION_1, "258"), (V2, VERSION_2, "a.b")] {
        let (_folder, files) = saved(bytes);
        let labels = open(&files).unwrap();
        assert_eq!(ids(&labels, key).unwrap(), [7, 7, 7, 300, 300]);
        assert_eq!(labels.streams()[0].dim(), 301);
        assert_eq!(BinaryRecords::new(bytes).unwrap().version(), version);
        assert_eq!(written(version, &[(key.as_bytes(), &SEGMENTS)]).unwrap(), bytes);
    }
}

#[test]
fn concatenated_files_read_as_one_and_the_first_of_a_repeated_key_counts() {
    let again = written(V1, &[(b"258", &SEGMENTS[..1])]).unwrap();
    let (_folder, files) = saved(&[VERSION_1, VERSION_2, b"MLF\x02\0", &again].concat());
    let labels = open(&files).unwrap();
    assert_eq!((ids(&labels, "258").unwrap().len(), ids(&labels, "a.b").unwrap().len()), (5, 5));
    let warning = labels.index().unwrap().warnings().first().cloned();
    assert_error(warning, ErrorKind::RepeatedKey, &["offset 57", "\"258\"", "offset 5)"]);
}

#[test]
fn a_key_with_the_bytes_of_a_header_is_a_key() {
    let key = u32::from_le_bytes(*b"MLF\x01").to_string();
    let (_folder, files) =
        saved(&written(V1, &[(key.as_bytes(), &[Segment { end: 256, class: 1 }])]).unwrap());
    assert_eq!(ids(&open(&files).unwrap(), &key).unwrap(), [1; 256]);
    assert_error(written(V1, &[(key.as_bytes(), &[])]).err(), ErrorKind::Ambiguous, &["header"]);
}

#[test]
fn a_run_without_frames_is_passed_over() {
    let (_folder, files) = saved(b"MLF\x02\0\x01\0a\x02\0\0\0\x02\0\x09\0\0\0\x01\0\x02\0");
    assert_eq!(ids(&BinaryMlfDeserializer::open("labels", &files, Some(2)).unwrap(), "a").unwrap(), [1, 1]);
}

#[test]
fn runs_that_do_not_add_up_cost_only_their_record() {
    let mut bytes = [VERSION_2, VERSION_1].concat();
    bytes[10..14].copy_from_slice(&u32::MAX.to_le_bytes());
    let (_folder, files) = saved(&bytes);
    let labels = open(&files).unwrap();
    let parts = ["labels.bin, offset 5", "\"a.b\"", "5 frames, expected 4294967295"];
    assert_error(ids(&labels, "a.b").err(), ErrorKind::LengthMismatch, &parts);
    assert_eq!(ids(&labels, "258").unwrap().len(), 5);
}

#[test]
fn a_cut_is_told_wherever_it_falls_and_earlier_records_stay() {
    let whole = written(V2, &[(b"one", &SEGMENTS), (b"two", &SEGMENTS)]).unwrap();
    for len in VERSION_2.len() + 1..whole.len() {
        let (_folder, files) = saved(&whole[..len]);
        let labels = open(&files).unwrap();
        assert_eq!(ids(&labels, "one").unwrap().len(), 5);
        let warning = labels.index().unwrap().warnings().first().cloned();
        assert_error(warning, ErrorKind::Truncated, &["labels.bin, offset 24"]);
        if len >= VERSION_2.len() + 5 {
            assert_error(ids(&labels, "two").err(), ErrorKind::Truncated, &["\"two\""]);
        }
    }
}

#[test]
fn a_file_that_cannot_be_used_says_what_it_is() {
    let cases: [(&[u8], _, _); 9] = [
        (b"", ErrorKind::Empty, "empty"),
        (b"MLF\x02", ErrorKind::Truncated, "expected a header of 5"),
        (b"MLF\x02\0", ErrorKind::Empty, "no labels"),
        (b"MLF\x02\0\x03\0a", ErrorKind::Truncated, "for a key"),
        (b"MLF\x03\0", ErrorKind::Malformed, "version 3"),
        (b"MLF\x02\0\xFF\xFF", ErrorKind::Malformed, "offset 5: found a key of 65535 bytes"),
        (b"\xEF\xBB\xBF#!MLF!#\n", ErrorKind::WrongKind, "a text MLF"),
        (b"RIFF....WAVE", ErrorKind::WrongKind, "WAV audio"),
        (b"0 100000 sil\n", ErrorKind::WrongKind, "0 100000 sil"),
    ];
    for (bytes, kind, part) in cases {
        assert_error(open(&saved(bytes).1).err(), kind, &["labels.bin", part]);
    }
}

#[test]
fn a_class_beyond_dim_is_an_error_with_or_without_a_cached_index() {
    let (folder, files) = saved(VERSION_2);
    let files = InputFiles { io: IndexCache::new(folder.path().join("cache")).into(), ..files };
    for _ in 0..2 {
        let parts = ["offset 5", "\"a.b\"", "300 is not below dim = 300"];
        assert_error(
            BinaryMlfDeserializer::open("labels", &files, Some(300)).err(),
            ErrorKind::Dimension,
            &parts,
        );
        assert_eq!(ids(&open(&files).unwrap(), "a.b").unwrap(), [7, 7, 7, 300, 300]);
    }
}

#[test]
fn the_writer_refuses_what_the_format_cannot_hold() {
    let refused = |version, key: &[u8], segments: &[Segment]| written(version, &[(key, segments)]).err();
    let many: Vec<_> = (1..=65_536).map(|end| Segment { end, class: end % 2 }).collect();
    assert_error(refused(V2, b"k", &many), ErrorKind::Limit, &["labels.bin", "\"k\"", "runs is 65536"]);
    assert_error(refused(V2, b"k", &[Segment { end: 1, class: 65_536 }]), ErrorKind::Limit, &["class id"]);
    assert_error(refused(V2, &[b'k'; 257], &SEGMENTS), ErrorKind::Limit, &["length is 257"]);
    assert_error(refused(V2, b"k", &[SEGMENTS[1], SEGMENTS[0]]), ErrorKind::Malformed, &["expected after 5"]);
    for key in ["k", "007", "+7", "", "4294967296"] {
        assert_error(refused(V1, key.as_bytes(), &SEGMENTS), ErrorKind::Malformed, &["version 2"]);
    }
}

#[test]
fn an_unfinished_writer_leaves_the_old_file_and_nothing_else() {
    let (folder, _) = saved(VERSION_1);
    let path = folder.path().join("labels.bin");
    BinaryMlfWriter::create(&path, V2).unwrap().write(b"k", &SEGMENTS).unwrap();
    assert_eq!(std::fs::read(path).unwrap(), VERSION_1);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

fn segments() -> impl Strategy<Value = Vec<Segment>> {
    let frames = prop_oneof![8 => 1..20_u32, 1 => 65_534..65_538_u32, 1 => 131_069..131_072_u32];
    prop::collection::vec((frames, any::<u16>()), 0..6).prop_map(|runs| {
        let mut end = 0;
        let next = |(frames, class): (u32, u16)| {
            end += frames;
            Segment { end, class: class.into() }
        };
        runs.into_iter().map(next).collect()
    })
}

fn expanded(segments: &[Segment]) -> Vec<u32> {
    let mut ids = Vec::new();
    segments.iter().for_each(|segment| ids.resize(segment.end as usize, segment.class));
    ids
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_written_reads_back(
        version in prop::sample::select(vec![V1, V2]),
        utterances in prop::collection::btree_map(any::<u32>(), (any::<Vec<u8>>(), segments()), 1..5),
    ) {
        let key = |number: &u32, name: &[u8]| match version {
            V1 => number.to_string().into_bytes(),
            _ => [&number.to_le_bytes(), name].concat(),
        };
        let keys: Vec<_> = utterances.iter().map(|(number, (name, _))| key(number, name)).collect();
        let records: Vec<_> =
            keys.iter().zip(utterances.values()).map(|(key, (_, segments))| (&key[..], &segments[..])).collect();
        let (_folder, files) = saved(&written(version, &records)?);
        let labels = open(&files)?;
        prop_assert_eq!(labels.index().unwrap().len(), records.len());
        for (sequence, (key, segments)) in records.into_iter().enumerate() {
            prop_assert_eq!(labels.find(key), Some(sequence));
            prop_assert!(labels.read(sequence)?.to_vec() == expanded(segments));
        }
    }

    #[test]
    fn a_damaged_file_gives_an_error_that_names_it_or_labels_as_long_as_the_index_says(
        damage in prop::collection::vec((0..47_usize, any::<u8>()), 1..4),
        len in 20..=47_usize,
    ) {
        let mut bytes = [VERSION_1, VERSION_2].concat();
        damage.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        let (_folder, files) = saved(&bytes[..len]);
        let lengths = |labels: BinaryMlfDeserializer| {
            let index = labels.index().unwrap();
            let agrees = |at| Ok(labels.read(at)?.len() == index.lengths(at)[0] as usize);
            (0..index.len()).map(agrees).collect::<Result<Vec<_>>>()
        };
        match open(&files).and_then(lengths) {
            Ok(agreements) => prop_assert!(!agreements.contains(&false)),
            Err(error) => prop_assert!(error.to_string().contains("labels.bin"), "{error}"),
        }
    }
}
