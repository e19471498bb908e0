use framefeed_core::ErrorKind;
use framefeed_io::files::InputFiles;
use framefeed_kaldi::{Cmvn, SpeakerCmvn};

use crate::fixtures::*;

/// Of the frames (1, 5) and (3, 5).
fn statistics(key: &str) -> Vec<u8> {
    binary(key, "DM ", &[2, 3], &doubles(&[4.0, 10.0, 2.0, 10.0, 50.0, 0.0]))
}

#[test]
fn global_statistics_may_have_a_key_or_none() {
    let folder = Folder::new();
    for bytes in [&statistics("global")[..], &statistics("")[1..], b" [\n  4 10 2 \n  10 50 0 ]\n"] {
        let Cmvn { count, mean, variance, .. } = Cmvn::load(folder.write("cmvn", bytes)).unwrap();
        assert_eq!((count, mean, variance), (2.0, vec![2.0, 5.0], vec![1.0, 0.0]));
    }
}

#[test]
fn other_matrices_are_no_global_statistics() {
    let folder = Folder::new();
    for (bytes, kind, says) in [
        ([statistics("a"), statistics("b")].concat(), ErrorKind::WrongKind, "utt2spk"),
        (matrix("a", 2, &[1.0; 6]), ErrorKind::WrongKind, "3 × 2"),
        (matrix("a", 2, &[0.0; 4]), ErrorKind::Empty, "0 frames"),
        (matrix("a", 2, &[f32::NAN; 4]), ErrorKind::NotFinite, "NaN"),
    ] {
        assert_says(Cmvn::load(folder.write("cmvn", bytes)).err(), kind, &["cmvn", says]);
    }
}

#[test]
fn speakers_are_found_through_utt2spk() {
    let folder = Folder::new();
    folder.write("cmvn.ark", statistics("ann"));
    folder.write("cmvn.scp", "ann cmvn.ark:4\n");
    folder.write("utt2spk", "one ann\r\ntwo\tbob\n");
    for stats in ["cmvn.ark", "cmvn.scp"] {
        let cmvn =
            SpeakerCmvn::open(&InputFiles::new(folder.path(), stats), "utt2spk".as_ref(), false).unwrap();
        let of = |utterance: &[u8]| &cmvn.speakers()[cmvn.speaker_of(utterance).unwrap()];
        assert_eq!(of(b"one").as_ref().unwrap().mean, [2.0, 5.0]);
        assert_says(of(b"two").as_ref().err().cloned(), ErrorKind::MissingKey, &[stats, "\"bob\""]);
        assert_says(cmvn.speaker_of(b"six").err(), ErrorKind::MissingKey, &["utt2spk", "no speaker"]);
    }
    folder.write("spk2utt", "ann one two\n");
    let opened = SpeakerCmvn::open(&InputFiles::new(folder.path(), "cmvn.ark"), "spk2utt".as_ref(), false);
    assert_says(opened.err(), ErrorKind::Malformed, &["line 1"]);
}
