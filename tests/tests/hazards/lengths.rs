//! Streams whose lengths differ, and the keys that say how they go together.

use framefeed::{Alignment, ClassSamples, DenseSamples, ErrorKind, Samples, SparseSamples};
use framefeed_tests::{Folder, keys, read_every_way, values};
use proptest::prelude::*;

use super::{FEATURES, assert_says, classes, corpus, frames, only, skips};

const IDS: &str = "format = 'kaldi-alignment', path = 'y.ark', dim = 8";
const MODES: [&str; 3] =
    ["batch.mode=sequences", "batch.mode=frames", "batch={mode='bptt', truncation=9, slots=1}"];

fn with_ids(lengths: &[(&str, usize)], ids: &str) -> Folder {
    corpus(&[FEATURES, IDS], &[("x.ark", &frames(lengths)), ("y.ark", ids)])
}

#[test]
fn a_tolerance_cuts_whichever_stream_is_longer() {
    let folder = with_ids(&[("u", 5), ("v", 5), ("w", 7)], "u 1 1 1 1 2 3 3\nv 4 4 4 5\nw 6 6 6 6\n");
    for mode in MODES {
        let settings = ["length_tolerance=2", mode];
        assert_eq!(values(&folder.read(&settings).unwrap(), 0), [1., 2., 3., 4., 5., 1., 2., 3., 4.]);
        assert_eq!(classes(&folder, &settings), [1, 1, 1, 1, 2, 4, 4, 4, 5]);
    }
    let far = only(skips(&folder, &["length_tolerance=2"]));
    assert_says(&far, ErrorKind::LengthMismatch, &["\"w\"", "`y` has 4 frames, expected 7 as in `x`"]);
}

#[test]
fn what_is_cut_off_reaches_no_transform() {
    let folder = with_ids(&[("u", 4)], "u 0 0 0\n");
    let settings = [
        "length_tolerance=1",
        "streams.x.context=[0,1]",
        "streams.x.normalize={per='utterance', variance=false}",
    ];
    assert_eq!(values(&folder.read(&settings).unwrap(), 0), [-1., 0., 0., 1., 1., 1.]);
}

#[test]
fn a_skip_names_its_own_tolerance_and_the_report_one_for_all() {
    let folder = with_ids(&[("u", 8), ("v", 9), ("w", 9)], "u 0 0 0 0 0 0 0 0 0\nv 0 0 0 0 0 0 0\nw 0 0\n");
    let all = ["length_tolerance = 1 would cut", "length_tolerance = 2 would keep 2 of the skipped"];
    assert_says(&folder.read(&[]).unwrap_err(), ErrorKind::LengthMismatch, &all);
    assert_eq!(keys(&folder.read(&["length_tolerance=2"]).unwrap()), ["u", "v"]);
}

#[test]
fn labels_timed_on_the_audio_may_end_after_the_features() {
    let labels = "format = 'mlf', path = 'u.lab', states = 'states'";
    let files = [
        ("x.ark", &*frames(&[("u", 8)])),
        ("u.lab", "0 300000 sil\n300000 1000000 aa\n"),
        ("states", "sil\naa"),
    ];
    let folder = corpus(&[FEATURES, labels], &files);
    for fill in ["strict=true", "streams.y.fill='sil'"] {
        assert_says(&folder.read(&[fill]).unwrap_err(), ErrorKind::LengthMismatch, &["length_tolerance = 2"]);
        assert_eq!(classes(&folder, &[fill, "length_tolerance=2"]), [0, 0, 0, 1, 1, 1, 1, 1]);
    }
    // Labels that `fill` completes never shorten the features.
    folder.write("u.lab", "0 700000 aa\n");
    assert_eq!(classes(&folder, &["streams.y.fill='sil'", "length_tolerance=2"]), [1, 1, 1, 1, 1, 1, 1, 0]);
}

#[test]
fn only_labels_that_count_frames_can_be_upsampled() {
    let labels = "format = 'mlf', path = 'u.lab', states = 'states', upsample = 3";
    let files = [("x.ark", &*frames(&[("u", 7)])), ("u.lab", "0 1 sil\n1 3 aa\n"), ("states", "sil\naa")];
    let folder = corpus(&[FEATURES, labels], &files);
    assert_says(&folder.read(&[]).unwrap_err(), ErrorKind::Config, &["time_unit = \"frames\""]);
    assert_eq!(classes(&folder, &["streams.y.time_unit='frames'"]), [0, 0, 0, 1, 1, 1, 1]);
    let corpus = folder.builder(&["streams.y.time_unit='frames'"]).unwrap().open_corpus().unwrap();
    assert_eq!(corpus.rate().unwrap().hertz(), 100.0);
}

#[test]
fn the_period_of_an_upsampled_stream_does_not_time_the_labels() {
    let labels = "format = 'ctm', path = 'a.ctm', states = 'states', fill = 'sil'";
    let files = [("x.ark", &*frames(&[("u", 6)])), ("a.ctm", "u 1 0 0.02 aa\n"), ("states", "sil\naa")];
    let folder = corpus(&[FEATURES, labels], &files);
    folder.features("u.mfc", 1, "USER", &[0.0; 2]);
    let ivectors = ["streams.z={format='htk', path='u.mfc', upsample=3}"];
    assert_eq!(classes(&folder, &ivectors), [1, 1, 0, 0, 0, 0]);
    assert_eq!(folder.builder(&ivectors).unwrap().open_corpus().unwrap().rate().unwrap().hertz(), 100.0);
}

#[test]
fn a_short_stream_is_a_transcript_or_subsampled_as_the_config_says() {
    let folder = with_ids(&[("u", 7)], "u 5 7 2\n");
    let remedies = ["give `y` upsample = 3 if", "aligned = false"];
    assert_says(&folder.read(&[]).unwrap_err(), ErrorKind::LengthMismatch, &remedies);
    assert_eq!(classes(&folder, &["streams.y.aligned=false"]), [5, 7, 2]);
    assert_says(
        &folder.read(&["streams.y.aligned=false", MODES[1]]).unwrap_err(),
        ErrorKind::LengthMismatch,
        &["equally long"],
    );
    for mode in MODES {
        assert_eq!(classes(&folder, &["streams.y.upsample=3", mode]), [5, 5, 5, 7, 7, 7, 2]);
    }
    assert_eq!(classes(&folder, &["streams.y.upsample=2", "streams.y.aligned=false"]), [5, 5, 7, 7, 2, 2]);
    // A whole sample is never dropped, nor a frame left without one, unless the tolerance allows it.
    for (factor, found) in
        [("streams.y.upsample=2", "has 6 frames after upsample"), ("streams.y.upsample=4", "has 12 frames")]
    {
        assert_says(&folder.read(&[factor]).unwrap_err(), ErrorKind::LengthMismatch, &[found]);
    }
    assert_eq!(classes(&folder, &["streams.y.upsample=4", "length_tolerance=2"]), [5, 5, 5, 5, 7, 7, 7]);
    assert_eq!(folder.read(&["streams.y.upsample=4000000000"]).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn online_ivectors_are_repeated_and_leave_the_clock_to_the_features() {
    let folder = corpus(
        &[
            "format = 'htk', path = 'x/u.mfc', key = 'basename'",
            "format = 'htk', path = 'y/u.mfc', upsample = 2",
        ],
        &[],
    );
    folder.features("x/u.mfc", 1, "USER", &[0.0; 5]);
    folder.features("y/u.mfc", 2, "USER_C", &[0.0, 1.0, 1.0, 0.0, 1.0, 1.0]);
    for mode in MODES {
        let rounded: Vec<_> =
            values(&folder.read(&[mode]).unwrap(), 1).iter().map(|value| value.round()).collect();
        assert_eq!(rounded, [0., 1., 0., 1., 1., 0., 1., 0., 1., 1.]);
    }
    let batch = folder.builder(&[]).unwrap().open().unwrap().next().unwrap().unwrap();
    assert_eq!(batch.seconds(), Some(0.05));
}

#[test]
fn one_class_is_broadcast_to_every_frame() {
    let folder = with_ids(&[("u", 3), ("v", 2), ("w", 2)], "u 4\nv 1\nw 1 1\n");
    assert_says(&skips(&folder, &[])[0], ErrorKind::LengthMismatch, &["broadcast = true"]);
    for mode in MODES {
        assert_eq!(classes(&folder, &["streams.y.broadcast=true", mode]), [4, 4, 4, 1, 1]);
    }
    assert_says(
        &only(skips(&folder, &["streams.y.broadcast=true"])),
        ErrorKind::LengthMismatch,
        &["expected 1"],
    );
    for other in ["streams.y.upsample=2", "streams.y.aligned=false"] {
        assert_eq!(folder.read(&["streams.y.broadcast=true", other]).unwrap_err().kind(), ErrorKind::Config);
    }
    assert_eq!(folder.read(&["streams.y.upsample=0"]).unwrap_err().kind(), ErrorKind::Config);
}

#[test]
fn streams_of_ctf_are_held_to_one_length_only_on_request() {
    let streams =
        ["format = 'ctf', path = 'a.ctf', dim = 1", "format = 'ctf', path = 'a.ctf', dim = 3, sparse = true"];
    let folder = corpus(&streams, &[("a.ctf", "0 |x 1 |y 2:1\n0 |x 2 |y 1:1\n0 |x 3\n")]);
    assert_eq!(classes(&folder, &["length_tolerance=1"]), [2, 1]);
    assert_eq!(classes(&folder, &["streams.x.aligned=true", "streams.y.upsample=2"]), [2, 2, 1]);
    let builder =
        folder.builder(&["streams.x.aligned=true", "streams.y.aligned=true"]).unwrap().length_tolerance(1);
    assert_eq!(values(&read_every_way(&builder).unwrap(), 0), [1.0, 2.0]);
    assert!(builder.open_corpus().unwrap().streams().all(|stream| stream.alignment == Alignment::Frames));
}

fn number_of_each_sample(samples: &Samples, first: usize) -> Vec<u32> {
    let rows = first..samples.len();
    match samples {
        Samples::Dense(dense) => {
            let mut values = vec![0.0; 2 * rows.len()];
            dense.read_f64(rows, &mut values);
            assert_eq!(dense.values().len(), 2 * dense.len());
            values.chunks(2).inspect(|pair| assert_eq!(pair[1], 0.1)).map(|pair| pair[0] as u32).collect()
        }
        Samples::Sparse(sparse) => sparse.indices(rows).to_vec(),
        Samples::Classes(labels) => labels.to_vec()[rows].to_vec(),
        Samples::Text(_) | Samples::Spans(_) => panic!("only arrays have rows"),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(13), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn stretching_gives_sample_i_over_the_factor(
        ids in prop::collection::vec(0..3_u32, 1..9), factor in 1..5_u32, cut in 0..40_u32, first in 0..40_usize
    ) {
        let count = ids.len() as u32;
        let len = cut % (count * factor + 1);
        let first = first % (len as usize + 1);
        let expected: Vec<_> = (first as u32..len).map(|at| ids[(at / factor) as usize]).collect();
        let doubles: Vec<_> = ids.iter().flat_map(|&id| [id.into(), 0.1]).collect();
        for samples in [
            Samples::from(DenseSamples::from_f64(doubles, 2).unwrap()),
            SparseSamples::from_f32((0..=count).collect::<Vec<_>>(), ids.clone(), vec![1.0; ids.len()]).unwrap().into(),
            ClassSamples::from_ids(ids.clone()).unwrap().into(),
        ] {
            prop_assert_eq!(&number_of_each_sample(&samples.stretched(factor, len).unwrap(), first), &expected);
        }
    }
}
