//! NumPy's arrays, one file for each utterance.

use framefeed::ErrorKind;
use framefeed_tests::{Folder, keys, values};

use super::{assert_says, classes, corpus, only, skips};

fn save(folder: &Folder, name: &str, descr: &str, shape: &str, values: &[u8]) {
    let fields = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape}), }}\n");
    folder.write(
        name,
        [b"\x93NUMPY\x01\0", &(fields.len() as u16).to_le_bytes()[..], fields.as_bytes(), values].concat(),
    );
}

fn floats(folder: &Folder, name: &str, shape: &str, values: &[f32]) {
    save(
        folder,
        name,
        "<f4",
        shape,
        &values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>(),
    );
}

fn two_utterances() -> Folder {
    let folder =
        corpus(&["format = 'npy', path = 'x'", "format = 'npy', path = 'y/*.npy'"], &[("x/notes.txt", "")]);
    floats(&folder, "x/a/u.npy", "2, 2", &[1.0, 2.0, 3.0, 4.0]);
    floats(&folder, "x/b/v.1.npy", "1, 2", &[5.0, 6.0]);
    save(&folder, "y/u.npy", "|u1", "2,", &[3, 0]);
    save(&folder, "y/v.1.npy", "<i8", "1,", &1_i64.to_le_bytes());
    folder
}

#[test]
fn floats_are_features_and_integers_are_classes() {
    let folder = two_utterances();
    for _ in 0..2 {
        let batches = folder.read(&["index_cache='cache'"]).unwrap();
        assert_eq!(
            (keys(&batches), values(&batches, 0)),
            (vec!["a/u", "b/v.1"], vec![1., 2., 3., 4., 5., 6.])
        );
        assert_eq!(classes(&folder, &["index_cache='cache'"]), [3, 0, 1]);
    }
    assert_says(
        &folder.read(&["streams.y.dim=3"]).unwrap_err(),
        ErrorKind::Dimension,
        &["u.npy", "id 3 is not below"],
    );
}

#[test]
fn a_vector_of_floats_is_read_only_as_the_config_says() {
    let folder = two_utterances();
    floats(&folder, "y/u.npy", "2,", &[7.0, 8.0]);
    std::fs::remove_file(folder.path("y/v.1.npy")).unwrap();
    assert_says(&folder.read(&[]).unwrap_err(), ErrorKind::WrongKind, &["broadcast = true", "dim = 1"]);
    assert_eq!(values(&folder.read(&["streams.y.dim=1"]).unwrap(), 1), [7.0, 8.0]);
    assert_eq!(values(&folder.read(&["streams.y.broadcast=true"]).unwrap(), 1), [7.0, 8.0, 7.0, 8.0]);
}

#[test]
fn a_bad_array_costs_only_its_utterance() {
    for (descr, shape, size, kind) in [
        ("<f4", "1, 2", 7, ErrorKind::Truncated),
        ("<f4", "1, 2", 9, ErrorKind::Malformed),
        ("<f4", "1, 3", 12, ErrorKind::Dimension),
        ("<i4", "1,", 4, ErrorKind::WrongKind),
        ("|O", "1, 2", 8, ErrorKind::WrongKind),
    ] {
        let folder = two_utterances();
        save(&folder, "x/b/v.1.npy", descr, shape, &vec![0; size]);
        assert_says(&only(skips(&folder, &[])), kind, &["v.1.npy", "key \"b/v.1\""]);
    }
}

#[test]
fn most_arrays_decide_between_features_and_labels() {
    let folder = two_utterances();
    floats(&folder, "y/a.npy", "1, 1", &[1.0]);
    assert_eq!(classes(&folder, &[]), [3, 0, 1]);
}
