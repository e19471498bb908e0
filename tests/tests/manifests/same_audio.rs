//! Streams that read the same audio: they decode it once, and share its rate and its level.

use framefeed::{Level, Random};
use framefeed_audio::float_wav_bytes;
use framefeed_tests::{Folder, Sequence, cache_entries};

use super::{RATE, assert_says, refusal};

const SECONDS: usize = 3;
const MEL: &str =
    "streams.x.features={preset='hifigan',bins=4,fft_size=64,window_samples=64,shift_samples=16}";

/// Noise that swells, so that no stretch has the level of the whole.
fn swelling(seed: u64) -> Vec<f32> {
    let (mut random, len) = (Random::new(&[seed]), SECONDS * RATE as usize);
    (0..len).map(|at| (random.between([-0.2, 0.2]) * at as f64 / len as f64) as f32).collect()
}

/// Two utterances and a silent one, all in one file, which the streams `x` and `y` read.
fn corpus() -> Folder {
    let (folder, all) = (Folder::empty(), [swelling(0), swelling(1), vec![0.0; SECONDS * RATE as usize]]);
    folder.write("all.wav", float_wav_bytes(&all.concat(), RATE, 1).unwrap());
    let row = |own| format!("u{own},all.wav,{},{}\n", own * SECONDS, (own + 1) * SECONDS);
    folder.write("all.csv", format!("id,audio,start,end\n{}", String::from_iter((0..3).map(row))));
    let streams = "streams = { x.field = 'audio', y.field = 'audio' }";
    let corpus = "corpora.a = { format = 'table', path = 'all.csv' }";
    folder.write("train.toml", format!("order.shuffle = false\nstrict = true\n{corpus}\n{streams}\n"));
    folder
}

fn sequences(folder: &Folder, settings: &[&str]) -> Vec<Sequence> {
    let mut reader = folder.builder(settings).unwrap().open().unwrap();
    framefeed_tests::drain(&mut reader).unwrap().into_iter().flat_map(|batch| batch.sequences).collect()
}

fn values(one: &Sequence, stream: usize) -> Vec<f32> {
    one.streams[stream].concat().into_iter().map(|own| own as f32).collect()
}

fn rates(folder: &Folder, settings: &[&str]) -> Vec<f64> {
    let corpus = folder.builder(settings).unwrap().open_corpus().unwrap();
    corpus.untouched_streams().map(|stream| stream.rate().unwrap().hertz()).collect()
}

/// The seconds of audio that reading the second utterance takes from the file, by the system's count for the thread.
#[cfg(target_os = "linux")]
fn seconds_read(folder: &Folder, settings: &[&str]) -> f64 {
    use std::sync::{Arc, Mutex};

    use framefeed::{DenseSamples, Result, SequenceContext, SequenceStep};

    struct Counter(Arc<Mutex<Vec<f64>>>);

    impl SequenceStep for Counter {
        fn apply(&self, samples: DenseSamples, _: &SequenceContext<'_>) -> Result<DenseSamples> {
            let counts = std::fs::read_to_string("/proc/thread-self/io").unwrap();
            self.0.lock().unwrap().push(counts.split_whitespace().nth(1).unwrap().parse().unwrap());
            Ok(samples)
        }
    }

    let (bytes, builder) = (Arc::default(), folder.builder(&[settings, &["prefetch.threads=1"]].concat()));
    builder.unwrap().step("y", Counter(Arc::clone(&bytes))).open().unwrap().for_each(|own| _ = own.unwrap());
    let bytes = bytes.lock().unwrap();
    (bytes[1] - bytes[0]) / f64::from(4 * RATE)
}

#[test]
#[cfg(target_os = "linux")]
fn the_audio_is_decoded_once_and_a_crop_decodes_only_itself() {
    let folder = corpus();
    folder.write("wav.scp", "all all.wav\n");
    folder.write("segments", "u0 all 0 3\nu1 all 3 6\n");
    let own = "{format='audio',path='wav.scp',segments='segments'}";
    let own_files = format!("streams={{x={own},y={own}}}");
    for streams in [
        &[][..],
        &[MEL],
        &["streams.x.features={preset='kaldi',bins=4}"],
        &["streams.x.augment={speed=[1.0,1.001],dither=0.1}"],
        &["streams.x.audio.rate=16000", "streams.y.audio.rate=12000"],
        &["streams.x.audio.peak=0.5", "streams.y.audio.loudness=-20"],
        &["corpora={}", &own_files, "streams.x.features={preset='kaldi',bins=4}", "streams.x.audio.peak=0.5"],
    ] {
        for (batch, seconds) in [("batch.seconds=20", 3.0), ("batch.crop_seconds=1", 1.0)] {
            let found = seconds_read(&folder, &[streams, &[batch]].concat());
            assert!((seconds - 0.01..seconds + 0.1).contains(&found), "{streams:?} {batch}: {found}");
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_crop_of_a_whole_file_reads_little_more_than_itself_and_its_noise() {
    let folder = corpus();
    let long = framefeed_audio::float_wav_bytes(&vec![0.25; 20 * RATE as usize], RATE, 1).unwrap();
    folder.write("long.wav", long);
    folder.write("all.csv", "id,audio\nu0,long.wav\nu1,long.wav\n");
    let found = seconds_read(&folder, &["batch.crop_seconds=1"]);
    assert!((1.0..1.2).contains(&found), "{found}");
    let noise = "streams.x.augment={noise.path='long.wav',cache_mb=0}";
    let found = seconds_read(&folder, &["batch.crop_seconds=1", noise]);
    assert!(found < 5.5, "{found}");
}

#[test]
fn a_stream_has_the_bits_that_it_has_alone() {
    let folder = corpus();
    let forms = ["audio.rate=8000", "audio.rate=11025", "audio.rate=8000,features={preset='kaldi',bins=4}"];
    for (one, other) in [(0, 1), (1, 0), (0, 2), (2, 1), (2, 2)] {
        let [x, y] = [one, other].map(|own| format!("{{field='audio',{}}}", forms[own]));
        // The same file under another name is not shared.
        std::fs::copy(folder.path("all.wav"), folder.path("copy.wav")).unwrap();
        folder.write("all.csv", "id,audio,copy,start,end\nu,all.wav,copy.wav,1,2\n");
        for batch in ["batch.seconds=9", "batch.crop_seconds=0.2"] {
            let settings = [&format!("streams={{x={x},y={y}}}"), batch, "order.sweeps=2"];
            let apart = sequences(&folder, &[&settings[..], &["streams.y.field='copy'"]].concat());
            assert_eq!(sequences(&folder, &settings), apart, "{settings:?}");
        }
    }
}

#[test]
fn a_level_is_that_of_the_whole_utterance_with_or_without_a_crop() {
    let folder = corpus();
    for (key, level) in [("peak=0.95", Level::Peak(0.95)), ("loudness=-16", Level::Loudness(-16.0))] {
        let key = format!("streams.x.audio.{key}");
        let expected = [swelling(0), swelling(1), vec![0.0; SECONDS * RATE as usize]].map(|mut own| {
            level.apply(&mut own, RATE, 1);
            own
        });
        let whole = sequences(&folder, &[&key]);
        assert_eq!(Vec::from_iter(whole.iter().map(|one| values(one, 0))), expected);
        // The other stream is the same but for its level, so it keeps its own.
        assert_eq!(values(&whole[0], 1), swelling(0));

        // The second run has the gains from the cache.
        let mut entries = Vec::new();
        for _ in 0..2 {
            let settings = [&key, "batch.crop_seconds=1", "augment=false", "index_cache='index'"];
            for (one, expected) in sequences(&folder, &settings).iter().zip(&expected) {
                assert_eq!(values(one, 0), expected[8000..16_000]);
            }
            entries.push(cache_entries(&folder.path("index")));
        }
        assert!(!entries[0].is_empty() && entries[0] == entries[1]);
    }
}

#[test]
fn a_composed_example_has_the_level_and_its_tracks_still_add_up() {
    let (folder, peak) = (corpus(), "streams.x.audio.peak=0.5");
    for table in ["overlap={}", "concatenate={seconds=7}", "windows={seconds=1}"] {
        let first = values(&sequences(&folder, &[peak, table])[0], 0);
        assert!((first.iter().map(|own| own.abs()).fold(0.0, f32::max) - 0.5).abs() < 1e-6, "{table}");
    }
    for one in
        sequences(&folder, &[peak, "overlap={}", "streams.y.audio.tracks=true", "batch.crop_seconds=1"])
    {
        let mut rows = one.streams[0].iter().zip(&one.streams[1]);
        assert!(rows.all(|(sum, tracks)| (sum[0] - tracks[0] - tracks[1]).abs() < 1e-6));
    }
}

#[test]
fn a_stream_takes_the_rate_and_the_level_that_it_does_not_name() {
    let folder = corpus();
    assert_eq!(rates(&folder, &[MEL]), [22_050.0; 2]);
    assert_eq!(rates(&folder, &[MEL, "evaluate=all.csv"]), [22_050.0; 2]);
    assert_eq!(rates(&folder, &[MEL, "streams.y.audio.rate=16000"]), [22_050.0, 16_000.0]);
    assert_eq!(rates(&folder, &["streams.x={features.preset='whisper'}"]), [16_000.0; 2]);
    assert_eq!(rates(&folder, &["streams.x.augment.dither=0.1", "streams.y.audio.rate=4000"]), [4000.0; 2]);
    // Two plain waveforms can only be meant to differ.
    assert_eq!(rates(&folder, &["streams.y.audio.rate=4000"]), [8000.0, 4000.0]);

    let named = ["streams.x.audio.peak=0.95", "streams.y.audio={rate=22050,peak=0.95}"];
    let all = sequences(&folder, &[MEL, named[0], named[1], "batch.crop=160"]);
    assert_eq!(sequences(&folder, &[MEL, named[0], "batch.crop=160"]), all);
    assert_eq!(sequences(&folder, &[MEL, named[1], "batch.crop=160"]), all);
    assert!(all.iter().flat_map(|one| values(one, 0)).all(f32::is_finite));
}

#[test]
fn a_level_that_makes_no_sense_is_refused() {
    for (audio, words) in [
        ("peak=0.9,loudness=-16", "only one of"),
        ("peak=-1", "not in decibels"),
        ("peak=nan", "audio.peak"),
        ("loudness=16", "from -70 to 0"),
    ] {
        assert_says(refusal(&corpus(), &[&format!("streams.x.audio={{{audio}}}")]), &["stream `x`", words]);
    }
}
