//! CBF: both storages and both types, and malformed files.

use crate::common::{Streams, read_all, read_good, seeded};
use framefeed_core::{Dtype, Error, ErrorKind, Result};
use framefeed_ctf::{CbfDeserializer, CbfHeader, CbfStream};
use framefeed_io::Deserializer;
use framefeed_io::files::IndexCache;
use framefeed_io::files::InputFiles;
use proptest::prelude::*;

/// A file with the fields `x`, dense with 2 values, and `y`, sparse with 3, and 2 sequences a chunk.
fn encode(sequences: &[Streams], double: bool) -> Vec<u8> {
    let word = |count: usize| (count as u32).to_le_bytes();
    let value = |value: f64| {
        if double { value.to_le_bytes().to_vec() } else { (value as f32).to_le_bytes().to_vec() }
    };
    let (mut file, mut table) = (b"nib_ktnc\x01\0\0\0".to_vec(), Vec::new());
    for chunk in sequences.chunks(2) {
        let lengths = chunk.iter().map(|streams| streams[0].len().max(streams[1].len()));
        table.extend((file.len() as u64).to_le_bytes());
        table.extend([chunk.len(), lengths.clone().sum()].map(word).concat());
        file.extend(lengths.flat_map(word));
        for rows in chunk.iter().map(|streams| &streams[0]) {
            file.extend(word(rows.len()));
            file.extend(rows.concat().into_iter().flat_map(value));
        }
        for rows in chunk.iter().map(|streams| &streams[1]) {
            let entries = |row: &Vec<f64>| row.clone().into_iter().enumerate().filter(|entry| entry.1 != 0.0);
            let all = || rows.iter().flat_map(entries);
            file.extend([rows.len(), all().count()].map(word).concat());
            file.extend(all().flat_map(|entry| value(entry.1)));
            file.extend(all().flat_map(|entry| word(entry.0)));
            file.extend(rows.iter().flat_map(|row| word(entries(row).count())));
        }
    }
    let header = file.len() as u64;
    file.extend(b"nib_ktnc");
    file.extend([table.len() / 16, 2].map(word).concat());
    for (sparse, name, dim) in [(0, b'x', 2), (1, b'y', 3)] {
        file.extend([sparse, 1, 0, 0, 0, name, double.into(), dim, 0, 0, 0]);
    }
    [file, table, header.to_le_bytes().to_vec()].concat()
}

fn sequences() -> Vec<Streams> {
    let sequence = |at: f64| vec![vec![vec![at, 0.5], vec![2.0, -3.0]], vec![vec![0.0, at, 4.0]]];
    [1.0, 2.0, 3.0].map(sequence).into()
}

// Offsets in `encode(&sequences(), false)`.
const FIRST_SAMPLE_COUNT: usize = 20;
const FIRST_INDEX: usize = 76;
const FIRST_COUNT: usize = 84;
const HEADER: usize = 168;
const FIRST_FIELD: usize = HEADER + 16;
const TABLE: usize = FIRST_FIELD + 22;

fn streams() -> [CbfStream; 2] {
    [CbfStream::new("features").field("x"), CbfStream::new("y")]
}

fn read_as(file: &[u8], streams: &[CbfStream]) -> Result<Vec<Result<Streams>>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("data.cbf"), file).unwrap();
    let corpus = CbfDeserializer::open(streams, &InputFiles::new(folder.path(), "data.cbf"))?;
    Ok(read_all(corpus).into_iter().map(|(_, read)| read).collect())
}

fn patched(offset: usize, bytes: &[u8]) -> Result<Vec<Result<Streams>>> {
    let mut file = encode(&sequences(), false);
    file[offset..][..bytes.len()].copy_from_slice(bytes);
    read_as(&file, &streams())
}

fn assert_says(error: &Error, kind: ErrorKind, message: &str) {
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains("data.cbf") && error.to_string().contains(message), "{error}");
}

#[test]
fn the_header_gives_fields_and_counts() {
    let header = CbfHeader::parse(&encode(&sequences(), true)).unwrap();
    let fields: Vec<_> =
        header.fields().iter().map(|field| (&*field.name, field.sparse, field.dtype, field.dim)).collect();
    assert_eq!(fields, [("x", false, Dtype::F64, 2), ("y", true, Dtype::F64, 3)]);
    assert_eq!((header.num_chunks(), header.num_sequences(), header.num_samples()), (2, 3, 6));
}

#[test]
fn several_files_are_numbered_through_with_and_without_the_cache() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.cbf"), encode(&sequences()[..1], false)).unwrap();
    std::fs::write(folder.path().join("b.cbf"), encode(&sequences()[1..], false)).unwrap();
    let options = InputFiles {
        io: IndexCache::new(folder.path().join("cache")).into(),
        ..InputFiles::new(folder.path(), "*.cbf")
    };
    for _ in 0..2 {
        let corpus = CbfDeserializer::open(&streams(), &options).unwrap();
        assert!(corpus.locate(1).unwrap().to_string().ends_with("b.cbf, offset 20"));
        assert_eq!(
            read_good(corpus),
            ["0", "1", "2"].map(String::from).into_iter().zip(sequences()).collect::<Vec<_>>()
        );
    }
    std::fs::write(folder.path().join("b.cbf"), encode(&sequences(), true)).unwrap();
    assert_eq!(CbfDeserializer::open(&streams(), &options).err().unwrap().kind(), ErrorKind::Dimension);
}

#[test]
fn a_stream_must_match_its_field() {
    let file = encode(&sequences(), false);
    for (stream, kind, message) in [
        (CbfStream::new("z"), ErrorKind::Config, "it has \"x\", \"y\""),
        (CbfStream::new("x").sparse(true), ErrorKind::WrongKind, "has dense values, expected sparse"),
        (CbfStream::new("y").dim(4), ErrorKind::Dimension, "dimension of 3, expected 4"),
    ] {
        assert_says(&read_as(&file, &[stream]).unwrap_err(), kind, message);
    }
}

#[test]
fn other_kinds_of_file() {
    assert_says(&read_as(b"0 |x 1 2\n", &streams()).unwrap_err(), ErrorKind::WrongKind, "CTF text");
    assert_says(&read_as(b"RIFF1234WAVE", &streams()).unwrap_err(), ErrorKind::WrongKind, "WAV");
}

#[test]
fn a_file_cut_anywhere() {
    let file = encode(&sequences(), false);
    for len in 0..file.len() {
        assert_says(&read_as(&file[..len], &streams()).unwrap_err(), ErrorKind::Truncated, "offset");
    }
}

macro_rules! bad_headers {
    ($($name:ident: $offset:expr, $bytes:expr => $kind:ident, $message:expr;)*) => {$(
        #[test]
        fn $name() {
            assert_says(&patched($offset, &$bytes).unwrap_err(), ErrorKind::$kind, $message);
        }
    )*};
}

bad_headers! {
    another_version: 8, [2] => Malformed, "the version is 2, expected 1";
    a_huge_chunk_count: HEADER + 8, [0xFF; 4] => Truncated, "the header has 0 left";
    too_small_a_chunk_count: HEADER + 8, [1] => Malformed, "16 more bytes";
    no_fields: HEADER + 12, [0] => Malformed, "no fields";
    an_unknown_storage: FIRST_FIELD, [2] => Malformed, "storage is 2";
    a_huge_name: FIRST_FIELD + 1, [0xFF; 4] => Limit, "a name's length";
    an_unknown_type: FIRST_FIELD + 6, [7] => Malformed, "type is 7";
    a_dimension_of_zero: FIRST_FIELD + 7, [0] => Dimension, "dimension of 0";
    a_huge_dimension: FIRST_FIELD + 7, [0xFF; 4] => Limit, "limit";
    a_chunk_outside_the_file: TABLE, [0xFF; 8] => Malformed, "chunk 0";
    a_huge_sequence_count: TABLE + 8, [0xFF; 4] => Malformed, "4294967295 sequences";
}

#[test]
fn a_wrong_sample_count_costs_its_chunk_and_no_other() {
    let read = patched(FIRST_SAMPLE_COUNT, &[200]).unwrap();
    assert_says(read[0].as_ref().unwrap_err(), ErrorKind::Truncated, "offset 24: key \"0\": field \"x\"");
    assert!(read[1].is_err());
    assert_eq!(read[2].as_ref().unwrap(), &sequences()[2]);
}

#[test]
fn a_negative_index() {
    let read = patched(FIRST_INDEX, &[0xFF; 4]).unwrap();
    assert_says(read[0].as_ref().unwrap_err(), ErrorKind::Dimension, "index -1");
    assert!(read[1].is_ok());
}

#[test]
fn counts_that_do_not_add_up() {
    let read = patched(FIRST_COUNT, &[1]).unwrap();
    assert_says(read[0].as_ref().unwrap_err(), ErrorKind::Malformed, "add up to 1 non-zeros, expected 2");
}

#[test]
fn a_stream_absent_from_a_sequence() {
    let read = read_as(&encode(&[vec![vec![vec![1.0, 2.0]], vec![]]], false), &streams()).unwrap();
    assert_says(read[0].as_ref().unwrap_err(), ErrorKind::Empty, "no sample of the field \"y\"");
}

fn rows(dim: usize) -> impl Strategy<Value = Vec<Vec<f64>>> {
    prop::collection::vec(prop::collection::vec(prop_oneof![Just(0.0), 0.1..9.0], dim), 1..5)
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn what_is_written_is_read(
        mut written in prop::collection::vec((rows(2), rows(3)).prop_map(|(x, y)| vec![x, y]), 0..7),
        double: bool,
    ) {
        if !double {
            written.iter_mut().flatten().flatten().flatten().for_each(|value| *value = f64::from(*value as f32));
        }
        let read: Result<Vec<_>> = read_as(&encode(&written, double), &streams()).unwrap().into_iter().collect();
        prop_assert_eq!(read.unwrap(), written);
    }

    #[test]
    fn damage_gives_samples_or_a_located_error(offset in 0..TABLE + 40, byte: u8) {
        // A sparse dimension in the millions is valid, but too wide for this test to write out.
        prop_assume!(!(TABLE - 2..TABLE).contains(&offset));
        let errors = match patched(offset, &[byte]) {
            Ok(all) => all.into_iter().filter_map(Result::err).collect(),
            Err(error) => vec![error],
        };
        prop_assert!(errors.iter().all(|error| error.to_string().contains("data.cbf")));
    }
}
