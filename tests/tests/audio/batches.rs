//! What stored features have, computed ones have too.

use std::time::Duration;

use framefeed::{Batching, Statistics};
use framefeed_dsp::{FrontEnd, FrontEndOptions, Preset};
use framefeed_tests::{drain, values};

use super::*;

const COUNT: usize = 7;

/// The same features in HTK files, and labels with their exact number of frames.
fn with_stored_twin() -> Folder {
    let folder = utterances(COUNT);
    let front_end = FrontEnd::new(&FrontEndOptions::new(Preset::Lhotse).bins(4), RATE).unwrap();
    let (mut script, mut labels) = (String::new(), String::from("#!MLF!#\n"));
    for number in 0..COUNT {
        let frames = 10 + 3 * number;
        let mut features = vec![0.0; 4 * frames];
        front_end.compute(&noise(number as u64, 80 * frames), 0, &mut features).unwrap();
        folder.features(&format!("wav/{number}.fbank"), 4, "FBANK", &features);
        script += &format!("wav/{number}.fbank\n");
        labels += &format!("\"wav/{number}.lab\"\n0 400000 a 0\n400000 {frames}00000 b 1\n.\n");
    }
    folder.write("stored.scp", script);
    folder.write("y.mlf", labels);
    folder
}

const LABELS: &str = "streams.y={format='mlf',path='y.mlf'}";
const STORED: &str = "streams.x={format='htk',path='stored.scp'}";
const MODES: [&str; 5] = [
    "batch={size=40,layout='padded',bucket=true}",
    "batch={size=40,layout='time-major'}",
    "batch={size=40}",
    "batch={mode='frames',size=16}",
    "batch={mode='bptt',slots=2,truncation=6,layout='padded'}",
];

#[test]
fn every_mode_and_transform_gives_what_it_gives_on_the_same_features_stored() {
    let folder = with_stored_twin();
    let statistics =
        |source| Statistics::compute(&corpus(&folder, &[source, LABELS]).unwrap(), || {}).unwrap();
    assert_eq!(statistics(FBANK), statistics(STORED));
    statistics(FBANK).save(folder.path("x.stats")).unwrap();
    for (mode, normalize) in
        MODES.into_iter().zip(["{per='utterance'}", "{stats='x.stats'}"].into_iter().cycle())
    {
        let normalize = format!("streams.x.normalize={normalize}");
        let transforms = [
            &*normalize,
            "streams.x.deltas=1",
            "streams.x.masks={time=1,time_width=3}",
            "streams.x.context=[1,1]",
        ];
        let of = |source| {
            folder.read(&[&[source, LABELS, mode, "order={sweeps=2}"][..], &transforms].concat()).unwrap()
        };
        assert_eq!(of(FBANK), of(STORED), "{mode}");
    }
}

#[test]
fn ranks_resume_exactly_even_with_dither() {
    let folder = with_stored_twin();
    for mode in MODES {
        let builder = folder
            .builder(&[FBANK, "streams.x.features.dither=0.01", LABELS, mode, "order={sweeps=2}"])
            .unwrap();
        let builder = builder.rank(1, 2);
        let (all, mut reader) = (drain(&mut builder.open().unwrap()).unwrap(), builder.open().unwrap());
        for done in 0..=all.len() {
            let mut resumed = builder.open().unwrap();
            resumed.restore(&reader.state()).unwrap();
            assert_eq!(drain(&mut resumed).unwrap(), all[done..], "{mode}");
            reader.next();
        }
    }
}

#[test]
fn dither_goes_by_the_seed_the_sweep_and_the_key_alone() {
    let folder = utterances(3);
    let of = |more: &str| read(&folder, &[FBANK, "streams.x.features.dither=0.01", "order.sweeps=2", more]);
    let all = of("batch.size=1");
    assert_eq!(all, of("batch.size=1000"));
    assert_ne!(all[0], all[3]);
    assert_ne!(all[0], of("order.seed=1")[0]);
    assert_eq!(all[2], of("streams.x.path='wav/2.wav'")[0]);
}

#[test]
fn batches_are_sized_in_seconds_and_tell_theirs() {
    let folder = utterances(4);
    for source in [FBANK, "strict=true", "streams.x.features={preset='kaldi'}"] {
        let builder =
            folder.builder(&[source]).unwrap().batch(Batching::default().seconds(Duration::from_millis(300)));
        let seconds: Vec<_> =
            builder.open().unwrap().map(|batch| batch.unwrap().seconds().unwrap()).collect();
        assert_eq!(seconds, [0.23, 0.16, 0.19], "{source}");
    }
    let frames =
        folder.builder(&[FBANK, "batch={mode='frames',seconds=0.25}"]).unwrap().open().unwrap().next();
    assert_eq!(
        frames.unwrap().map(|batch| (batch.num_samples(), batch.seconds())).unwrap(),
        (25, Some(0.25))
    );

    folder.write("x.ark", "u [ 1 \n 2 \n 3 ]\n");
    let kaldi =
        ["streams.x={format='kaldi',path='x.ark'}", "batch.seconds=1", "streams.x.frame_period=200000"];
    assert_says(folder.read(&kaldi[..2]).unwrap_err(), &["batch.seconds", "frame_period"]);
    assert_eq!(
        folder.builder(&kaldi).unwrap().open().unwrap().next().unwrap().unwrap().seconds(),
        Some(0.06)
    );
}

#[test]
fn without_a_size_a_batch_has_200_seconds_or_as_many_utterances_as_asked() {
    let folder = empty();
    (0..5).for_each(|number| folder.write(&format!("wav/{number}.wav"), wav(&[0.0; 90_000], 1000, 1)));
    let counts = |settings: &[&str]| {
        Vec::from_iter(
            folder.builder(settings).unwrap().open().unwrap().map(|batch| batch.unwrap().num_sequences()),
        )
    };
    assert_eq!(counts(&[]), [2, 2, 1]);
    assert_eq!(counts(&["batch.max_sequences=4"]), [4, 1]);
    assert_eq!(counts(&["batch={max_sequences=4,bucket=true}"]), [4, 1]);
    assert_eq!(counts(&["batch={max_sequences=4,seconds=280}"]), [3, 2]);
}

#[test]
fn timed_labels_take_the_exact_rate_and_end_with_the_features() {
    let folder = empty();
    folder.write("wav/u.wav", wav(&noise(0, 2 * 22_050), 22_050, 1));
    let labels = |end: &str, features: &str| {
        folder.write("y.mlf", format!("#!MLF!#\n\"wav/u.lab\"\n0 10000000 a 0\n10000000 {end} b 1\n.\n"));
        let ones =
            |batches: Vec<_>| values(&batches, 1).chunks(2).map(|row| row[1] as u8).collect::<Vec<_>>();
        folder.read(&[LABELS, features, "batch.mode='frames'"]).map(ones)
    };
    let expected = |zeros: usize, all: usize| [vec![0; zeros], vec![1; all - zeros]].concat();
    // 22,050 / 512 = 43.07 frames a second, and centred frames are one more than the time holds.
    assert_eq!(labels("20000000", "streams.x.features.preset='librosa'").unwrap(), expected(43, 87));
    assert_eq!(labels("20000000", "streams.x.features.preset='kaldi'").unwrap(), expected(100, 198));
    assert_eq!(labels("20000000", "strict=true").unwrap(), expected(22_050, 44_100));
    assert_says(
        labels("14000000", "streams.x.features.preset='kaldi'").unwrap_err(),
        &["140 frames, expected 198"],
    );
}

#[test]
fn a_window_past_the_budget_is_refused_with_the_one_that_fits() {
    let folder = empty();
    (0..4).for_each(|number| folder.write(&format!("wav/{number}.wav"), wav(&vec![0.0; 100_000], 100, 1)));
    let open = |window: &str| {
        let settings = ["batch.mode='frames'", "order.shuffle=true", "prefetch.window_budget_mb=2", window];
        folder.builder(&settings).unwrap().open()
    };
    assert_says(open("order.window=4").unwrap_err(), &["4 MiB", "order.window to 2"]);
    assert_eq!(
        open("order.window=2").unwrap().map(|batch| batch.unwrap().num_samples()).sum::<usize>(),
        400_000
    );
}

#[test]
fn each_channel_of_a_waveform_is_normalised_by_itself() {
    let folder = empty();
    folder.write("wav/u.wav", wav(&[0.5, 0.0, -0.5, 1.0], RATE, 2));
    assert_close(
        &read(&folder, &["streams.x.audio={normalize=true,channel='all'}"])[0].1,
        &[1.0, -1.0, -1.0, 1.0],
    );
}
