//! Bad audio costs its own utterance, and nothing else.

use framefeed::{ErrorKind, Statistics, StreamStatistics};
use framefeed_tests::{Seen, keys};

use super::*;

/// Its header is sound, so only decoding shows the fault.
fn spoil(folder: &Folder, number: usize) {
    folder.edit(&format!("wav/{number}.wav"), |mut bytes| {
        bytes.last_chunk_mut::<4>().unwrap().copy_from_slice(&f32::NAN.to_le_bytes());
        bytes
    });
}

#[test]
fn what_a_header_shows_is_skipped_at_open() {
    let folder = utterances(2);
    folder.edit("wav/1.wav", |bytes| bytes[..1000].to_vec());
    folder.write("wav/empty.wav", wav(&[], RATE, 1));
    folder.write("wav/page.flac", "<html>Not found</html>");
    folder.write("wav/tiny.wav", wav(&[0.5; 100], RATE, 1));
    let opened = corpus(&folder, &["streams.x.features.preset='kaldi'"]).unwrap();
    let kinds: Vec<_> = opened.report().skipped.iter().map(|error| error.kind()).collect();
    assert_eq!(kinds, [ErrorKind::Truncated, ErrorKind::Empty, ErrorKind::WrongKind, ErrorKind::Empty]);
    assert_says(&opened.report().skipped[3], &["tiny.wav", "\"wav/tiny\"", "window"]);
    assert_eq!(opened.lengths().unwrap().all(), [8]);
}

#[test]
fn what_only_decoding_shows_leaves_its_batch_and_changes_no_other_sequence() {
    for mode in [
        "batch={size=40,layout='packed'}",
        "batch={size=1,layout='padded'}",
        "batch={mode='frames',size=16}",
        "batch={mode='bptt',slots=2,truncation=6,layout='time-major'}",
    ] {
        let (folder, settings) = (utterances(5), [FBANK, mode, "order={sweeps=2}", "max_errors=1"]);
        let contents = |batches: Vec<Seen>| {
            let of_batch = |batch: Seen| {
                let kept = batch.sequences.into_iter().filter(|sequence| sequence.key != "wav/2");
                let place = |row, step| mode.contains("bptt").then_some((row, step));
                (
                    batch.step,
                    kept.map(|one| {
                        (one.key, one.first, one.streams, place(one.placement.row, one.placement.step))
                    })
                    .collect::<Vec<_>>(),
                )
            };
            batches.into_iter().map(of_batch).collect::<Vec<_>>()
        };
        let clean = folder.read(&settings).unwrap();
        spoil(&folder, 2);
        let spoilt = folder.read(&settings).unwrap();
        assert!(keys(&clean).contains(&"wav/2") && !keys(&spoilt).contains(&"wav/2"));
        assert_eq!(contents(spoilt), contents(clean), "{mode}");
    }
}

#[test]
fn it_counts_once_towards_max_errors_with_the_skips_at_open() {
    let folder = utterances(5);
    folder.write("wav/0.wav", "");
    spoil(&folder, 2);
    spoil(&folder, 4);
    let mut reader =
        folder.builder(&["batch.size=1", "order.sweeps=3", "max_errors=3"]).unwrap().open().unwrap();
    assert_eq!(
        reader.by_ref().map(|batch| batch.unwrap().num_sequences()).collect::<Vec<_>>(),
        [1, 0, 1, 0].repeat(3)
    );
    assert_eq!(reader.corpus().skipped_while_reading().len(), 2);
    assert_says(&reader.corpus().skipped_while_reading()[0], &["2.wav", "\"wav/2\"", "NaN"]);

    let mut reader = folder.builder(&["batch.size=1", "max_errors=2"]).unwrap().open().unwrap();
    assert_eq!(reader.by_ref().take(3).filter(Result::is_ok).count(), 3);
    let before = reader.state();
    assert_says(reader.next().unwrap().unwrap_err(), &["NaN", "cannot be used: 3; allowed: 2"]);
    assert_eq!(reader.state(), before);

    assert_says(
        folder.read(&["strict=true", "streams.x.path='wav/[12].wav'"]).unwrap_err(),
        &["2.wav", "NaN"],
    );
    assert_says(folder.read(&["streams.x.path='wav/2.wav'"]).unwrap_err(), &["no sequence is left"]);
    assert_eq!(corpus(&folder, &["verify='open'"]).unwrap().lengths().unwrap().all(), [1040, 1520]);
    let statistics = Statistics::compute(&corpus(&folder, &[]).unwrap(), || {}).unwrap();
    assert!(matches!(statistics.stream("x").unwrap(), StreamStatistics::Dense { samples: 2560, .. }));
}

#[test]
fn a_file_that_changes_or_goes_in_mid_run_is_an_error_and_no_skip() {
    for change in [|path| std::fs::write(path, wav(&[0.5], RATE, 1)), std::fs::remove_file]
        as [fn(std::path::PathBuf) -> _; 2]
    {
        let folder = utterances(2);
        let mut reader = folder.builder(&[]).unwrap().open().unwrap();
        change(folder.path("wav/1.wav")).unwrap();
        assert_says(reader.next().unwrap().unwrap_err(), &["1.wav"]);
    }
}

#[test]
fn features_that_overflow_are_not_delivered() {
    let folder = utterances(1);
    folder.write(
        "wav/loud.wav",
        wav(&noise(0, 800).iter().map(|sample| sample * 1e30).collect::<Vec<_>>(), RATE, 1),
    );
    assert_eq!(keys(&folder.read(&[FBANK]).unwrap()), ["wav/0"]);
}

#[test]
fn an_absurd_float_is_damage_but_loud_audio_is_not() {
    let folder = utterances(1);
    let with = |scale: f32, spike: Option<f32>| {
        let mut samples: Vec<_> = noise(1, 4000).iter().map(|sample| 4.0 * sample * scale).collect();
        samples[900] = spike.unwrap_or(samples[900]);
        folder.write("wav/1.wav", wav(&samples, RATE, 1));
        samples
    };
    for scale in [1.5, 40.0, 32_768.0, 2_147_483_648.0] {
        let samples = with(scale, None);
        assert_eq!(read(&folder, &["strict=true"])[1].1, samples);
    }
    for (scale, spike) in [(1.0, 1e38), (1.0, -1e4), (32_768.0, 1e9), (1e20, 0.0)] {
        with(scale, Some(spike));
        assert_eq!(read(&folder, &[]).len(), 1, "{scale} {spike}");
        assert_says(&corpus(&folder, &["verify=open"]).unwrap().report().skipped[0], &["1.wav", "sample"]);
    }
}

#[test]
fn a_ragged_end_is_damage_only_if_the_manifest_expects_much_more() {
    use framefeed_corpus::{AudioOptions, Clip, ClipReader, Declared};

    let whole = include_bytes!("../../../crates/framefeed-audio/tests/fixtures/bare.mp3");
    let folder = empty();
    folder.write("half.mp3", &whole[..36 * 72 + 9]);
    let length = |declared| {
        let clip = Clip { declared, ..Clip::new(folder.path("half.mp3")) };
        ClipReader::new(&clip, &AudioOptions::default())?.length(&clip)
    };
    for declared in [None, Some(Declared::Seconds(3.0)), Some(Declared::Samples(100))] {
        assert_eq!(length(declared).unwrap(), 36 * 576);
    }
    assert_says(length(Some(Declared::Seconds(5.184))).unwrap_err(), &["half.mp3", "2.592 of the 5.184 s"]);
}
