//! The streams of an example share its speed, its crop and its gain.

use framefeed_tests::Sequence;

use super::*;

const SECOND: &str = "streams.y={format='audio',path='wav'}";
const MEL: &str = "streams.x.features={preset='librosa',bins=4,fft_size=256,shift_samples=64}";

/// `wav/0`, each of whose samples tells its place.
fn ramp(len: usize) -> Folder {
    let folder = empty();
    folder.write("wav/0.wav", wav(&Vec::from_iter((0..len).map(|at| at as f32 / 65536.0)), RATE, 1));
    folder
}

fn start_of(samples: &[Vec<f64>]) -> usize {
    (samples[0][0] * 65536.0) as usize
}

fn sequences(folder: &Folder, settings: &[&str]) -> Vec<Sequence> {
    let settings = [&["order.sweeps=12", "strict=true"], settings].concat();
    folder.read(&settings).unwrap().into_iter().flat_map(|batch| batch.sequences).collect()
}

#[test]
fn a_target_follows_the_speed_and_the_crop_of_its_input() {
    for crop in ["batch.layout='packed'", "batch.crop_seconds=0.05"] {
        let all = sequences(&utterances(2), &[SECOND, "streams.x.augment.speed=[0.9,1.0,1.1]", crop]);
        assert!(all.iter().all(|one| one.streams[0] == one.streams[1]));
        assert!(all[0].streams != all[2].streams);
    }
}

#[test]
fn the_same_range_gives_the_same_gain_and_another_range_or_time_its_own() {
    let gains = |second: &str| {
        let all = sequences(&utterances(1), &[SECOND, "streams.x.augment.gain_db=[-9,9]", second]);
        Vec::from_iter(all.iter().map(|one| one.streams[0][0][0] / one.streams[1][0][0]))
    };
    assert_eq!(gains("streams.y.augment.gain_db=[-9,9]"), [1.0; 12]);
    for own in [
        "streams.y.augment.gain_db=[-9,9.001]",
        "streams.y={format='audio',path='wav',aligned=false,augment.gain_db=[-9,9]}",
    ] {
        assert!(gains(own).iter().any(|ratio| (ratio - 1.0).abs() > 0.2), "{own}");
    }
}

#[test]
fn a_crop_starts_on_the_grid_of_the_coarsest_stream() {
    let folder = ramp(4000);
    let whole = sequences(&folder, &[MEL]).remove(0).streams.remove(0);
    // The manifest claims more than there is, so the crop that was planned may not fit.
    folder.write("a.json", r#"{"audio_filepath": "wav/0.wav", "duration": 0.7}"#);
    let listed = ["corpora.a={format='nemo',path='a.json'}", "streams={x.field='audio',y.field='audio'}"];
    for streams in [&[SECOND][..], &listed] {
        let all = sequences(&folder, &[streams, &[MEL, "batch.crop=1024"]].concat());
        for one in &all {
            let start = start_of(&one.streams[1]);
            assert_eq!((start % 64, one.streams[0].len(), one.streams[1].len()), (0, 16, 1024));
            assert_eq!(one.streams[0][8], whole[start / 64 + 8]);
        }
        assert!(all.iter().any(|one| one.streams != all[0].streams));
    }
}

#[test]
fn audio_at_two_rates_starts_at_the_same_instant_at_any_speed() {
    let fast = "streams.y={format='audio',path='wav',audio.rate=24000}";
    for one in sequences(&ramp(4000), &[fast, "streams.x.augment.speed=[0.9,1.1]", "batch.crop_seconds=0.1"])
    {
        let mean = |samples: &[Vec<f64>], step| {
            samples.iter().step_by(step).skip(100).take(600).map(|own| own[0]).sum::<f64>() / 600.0
        };
        let slope = |samples: &[Vec<f64>], step: usize| {
            (mean(&samples[50 * step..], step) - mean(samples, step)) / 50.0
        };
        let [slow, fast] = [(0, 1), (1, 3)]
            .map(|(own, step)| mean(&one.streams[own], step) / slope(&one.streams[own], step));
        assert!((slow - fast).abs() < 0.2, "{slow} and {fast}");
    }
}

#[test]
fn short_streams_are_repeated_after_the_same_time() {
    let one = sequences(&ramp(300), &[SECOND, MEL, "batch={crop=1024,repeat_short=true}"]).remove(0);
    assert_eq!(one.streams[0][..12], one.streams[0][4..]);
    assert_eq!(one.streams[1][..768], one.streams[1][256..]);
}

#[test]
fn features_of_two_rates_need_only_last_equally_long() {
    let slow = "streams.y={format='audio',path='wav',features={preset='lhotse',bins=4,shift_ms=20}}";
    let one = sequences(&ramp(8000), &[FBANK, slow, "batch.crop_seconds=0.4"]).remove(0);
    assert_eq!((one.streams[0].len(), one.streams[1].len()), (40, 20));
}

#[test]
fn streams_in_time_must_last_equally_long() {
    let folder = ramp(4000);
    folder.write("other/0.wav", wav(&noise(0, 3960), RATE, 1));
    let other = "streams.y={format='audio',path='other',key='basename'}";
    assert_says(
        folder.read(&[other]).unwrap_err(),
        &["`y` lasts 0.495 s", "0.500 s", "length_tolerance = 40"],
    );
    assert_eq!(sequences(&folder, &[other, "length_tolerance=40"]).len(), 12);
    folder.write("other/0.wav", wav(&noise(0, 800), RATE, 1));
    assert_says(folder.read(&[other]).unwrap_err(), &["other/0.wav", "aligned = false"]);
    assert_eq!(sequences(&folder, &[other, "streams.y.aligned=false"]).len(), 12);

    folder.write("a.csv", "x,y,duration\nwav/0.wav,other/0.wav,0.5\n");
    let listed = ["corpora.a={format='table',path='a.csv'}", "streams={x={},y={}}"];
    assert_says(folder.read(&listed).unwrap_err(), &["`y` lasts 0.100 s"]);
}

#[test]
fn a_stream_that_is_not_aligned_draws_for_itself() {
    let (folder, free) = (ramp(4000), "streams.y={format='audio',path='wav',aligned=false}");
    let all = sequences(&folder, &[free, "batch.crop=100"]);
    assert!(all.iter().filter(|one| one.streams[0] == one.streams[1]).count() < 2);
    assert!(all.iter().all(|one| one.streams[1].len() == 100));

    let lengths = |settings: &[&str]| {
        let all = sequences(&folder, &[&[free, "streams.x.augment.speed=[0.8,1.0]"], settings].concat());
        std::collections::BTreeSet::from_iter(
            all.iter().map(|one| [0, 1].map(|stream| one.streams[stream].len())),
        )
    };
    assert_eq!(Vec::from_iter(lengths(&[])), [[4000, 4000], [5000, 4000]]);
    assert_eq!(lengths(&["streams.y.augment.speed=[0.5,1.0,2.0]"]).len(), 6);
}

#[test]
fn what_cannot_follow_a_speed_or_a_crop_is_refused() {
    let folder = ramp(800);
    folder.write("text", "wav/0 to be\n");
    folder.write("utt2spk", "wav/0 Ann Lee\n");
    folder.write("units", "wav/0 1 2 3 4 5\n");
    let cropped =
        |stream: &str| folder.read(&["batch.crop=400", &format!("streams.y={{format='text',{stream}}}")]);
    for transcript in ["path='text'", "path='utt2spk',tokenizer='bytes'"] {
        assert_says(cropped(transcript).unwrap_err(), &["`y`", "transcript", "aligned = false"]);
        assert!(cropped(&format!("{transcript},aligned=false")).is_ok());
    }
    assert!(cropped("path='utt2spk'").is_ok());
    folder.write("french", "wav/0 être ou ne pas être\n");
    assert_says(cropped("path='french'").unwrap_err(), &["transcript"]);
    assert_says(cropped("path='units',tokenizer='ids'").unwrap_err(), &["`y`", "frame_period"]);
    let units = "streams.y={format='text',path='units',tokenizer='ids',frame_period=200000}";
    let error = folder.read(&[units, "streams.x.augment.speed=[0.9,1.1]"]).unwrap_err();
    assert_says(error, &["`y` cannot follow the speeds of `x`"]);
}
