//! A stream's `augment`, and SpecAugment's warp and fill.

use std::collections::HashSet;

use framefeed::{DenseSamples, SequenceContext, SequenceStep};
use framefeed_dsp::{Filter, Resampler, Room, mean_square};
use framefeed_tests::{keys, read_every_way, values};

use super::*;

const SPEEDS: &str = "streams.x.augment.speed=[0.9,1.0,1.1]";

fn only(folder: &Folder, settings: &[&str]) -> Vec<f32> {
    read(folder, settings).remove(0).1
}

fn added(noisy: &[f32], clean: &[f32]) -> Vec<f32> {
    noisy.iter().zip(clean).map(|(noisy, clean)| noisy - clean).collect()
}

fn snr_db(clean: &[f32], noise: &[f32]) -> f64 {
    10.0 * (mean_square(clean) / mean_square(noise)).log10()
}

#[track_caller]
fn refusal(folder: &Folder, settings: &[&str]) -> framefeed::Error {
    folder.read(settings).unwrap_err()
}

#[test]
fn each_utterance_goes_through_all_the_speeds_and_the_plan_knows_its_length() {
    let folder = utterances(4);
    let batches = folder.read(&[SPEEDS, "order.sweeps=3", "batch.size=2500"]).unwrap();
    for batch in &batches {
        let samples = batch.sequences.iter().map(|one| one.streams[0].len() as u64).sum();
        assert!(batch.step.total_samples == Some(samples) && samples <= 2500);
    }
    let mut heard: Vec<_> =
        read(&folder, &[SPEEDS, "order.sweeps=3"]).into_iter().filter(|one| one.0 == "wav/0").collect();
    heard.sort_by_key(|one| one.1.len());
    for ((_, found), (from, len)) in heard.iter().zip([(8800, 727), (8000, 800), (7200, 889)]) {
        let mut expected = vec![0.0; len];
        Resampler::new(from, RATE, Filter::Kaldi).unwrap().resample(&noise(0, 800), &mut expected);
        assert_close(found, &expected);
    }
}

#[test]
fn labels_with_times_follow_the_speed_and_others_are_refused() {
    let folder = empty();
    folder.write("wav/u.wav", wav(&noise(0, 8000), RATE, 1));
    folder.write("u.mlf", "#!MLF!#\n\"wav/u.lab\"\n0 4000000 a\n4000000 10000000 b\n.\n");
    folder.write("states", "a\nb\n");
    folder.write("ali.ark", format!("wav/u {}\n", "1 ".repeat(100)));
    let timed = "streams.y={format='mlf',path='u.mlf',states='states'}";
    for (speed, frames, first) in [(0.8, 125, 50), (1.25, 80, 32)] {
        let batches = folder.read(&[FBANK, timed, &format!("streams.x.augment.speed=[{speed}]")]).unwrap();
        let streams = &batches[0].sequences[0].streams;
        assert_eq!((streams[0].len(), streams[1].len()), (frames, frames));
        assert_eq!(streams[1].iter().filter(|row| row[0] == 1.0).count(), first);
    }
    let by_frame = "streams.y={format='kaldi-alignment',path='ali.ark',dim=2}";
    assert_says(refusal(&folder, &[FBANK, by_frame, SPEEDS]), &["`y` cannot follow the speeds of `x`"]);
    assert_eq!(keys(&folder.read(&[FBANK, by_frame, SPEEDS, "augment=false"]).unwrap()), ["wav/u"]);
}

#[test]
fn short_noises_are_chained_and_each_has_the_ratio() {
    let folder = utterances(1);
    folder.write("noise/loud.wav", wav(&[0.5; 100], RATE, 1));
    folder.write("noise/soft.wav", wav(&[-0.001; 100], RATE, 1));
    let clean = noise(0, 800);
    let hum = added(&only(&folder, &["streams.x.augment.noise={path='noise',snr_db=6}"]), &clean);
    assert!(hum.chunks(100).all(|piece| (snr_db(&clean, piece) - 6.0).abs() < 1e-3));
    assert_eq!(hum.iter().map(|sample| *sample > 0.0).collect::<HashSet<_>>().len(), 2);
}

#[test]
fn noises_come_from_any_source_at_any_rate_and_the_cache_changes_nothing() {
    let (folder, long) = (utterances(3), noise(9, 280_000));
    folder.write("n/long.wav", wav(&long, 2 * RATE, 1));
    folder.write("n.scp", "long n/long.wav\n");
    folder.write("n.json", r#"{"audio_filepath": "n/long.wav", "duration": 17.4}"#);
    let with = |keys: &str, cache: u32| {
        let table = format!("streams.x.augment={{noise={{{keys},random_start=true}},cache_mb={cache}}}");
        read(&folder, &[&table, "order.sweeps=3"])
    };
    let expected = with("path='n'", 256);
    assert_eq!(with("path='n'", 0), expected);
    assert_eq!(with("path='n.scp'", 1), expected);
    assert_eq!(with("path='n.json',format='nemo'", 1), expected);

    // Across the pieces in which it is decoded, it is the one recording.
    folder.write("wav/0.wav", wav(&[0.25; 140_000], RATE, 1));
    let mut resampled = vec![0.0; 140_000];
    Resampler::new(2 * RATE, RATE, Filter::Kaldi).unwrap().resample(&long, &mut resampled);
    let gain = (0.25 / mean_square(&resampled).sqrt()) as f32;
    let expected: Vec<_> = resampled.iter().map(|sample| 0.25 + gain * sample).collect();
    assert_close(&only(&folder, &["streams.x.augment.noise={path='n',snr_db=0}"]), &expected);
}

#[test]
fn the_draws_are_uniform_and_as_likely_as_asked() {
    let (folder, clean) = (empty(), noise(0, 20));
    folder.write("wav/0.wav", wav(&clean, RATE, 1));
    folder.write("hum.wav", wav(&[0.5; 20], RATE, 1));
    let draws =
        |table: &str| read(&folder, &[table, "order.sweeps=1200", "order.cross_sweeps=true"]).into_iter();
    let assert_uniform = |values: Vec<f64>, low: f64, high: f64| {
        let mut counts = [0.0_f64; 5];
        values.iter().for_each(|value| counts[((value - low) / (high - low) * 5.0) as usize] += 1.0);
        let expected = values.len() as f64 / 5.0;
        assert!(counts.iter().all(|count| (count - expected).abs() < 4.0 * expected.sqrt()), "{counts:?}");
    };
    let noisy = draws("streams.x.augment.noise={path='hum.wav',snr_db=[10,20],probability=0.25}");
    let ratios: Vec<_> =
        noisy.filter(|one| one.1 != clean).map(|one| snr_db(&clean, &added(&one.1, &clean))).collect();
    assert!((240..360).contains(&ratios.len()), "{}", ratios.len());
    assert_uniform(ratios, 10.0, 20.0);
    assert_uniform(
        draws("streams.x.augment.gain_db=[-6,12]").map(|one| snr_db(&one.1, &clean)).collect(),
        -6.0,
        12.0,
    );
}

#[test]
fn a_room_is_the_first_channel_of_its_file_and_serves_every_channel_alike() {
    let (folder, response) = (empty(), [0.1, 0.9, -0.4, 0.2]);
    let channels = [noise(0, 500), noise(1, 500)];
    let interleaved = |[left, right]: &[Vec<f32>; 2]| {
        left.iter().zip(right).flat_map(|(a, b)| [*a, *b]).collect::<Vec<_>>()
    };
    folder.write("wav/0.wav", wav(&interleaved(&channels), RATE, 2));
    folder.write("room.wav", wav(&interleaved(&[response.into(), vec![0.5; 4]]), RATE, 2));
    let found = only(&folder, &["streams.x.audio.channel='all'", "streams.x.augment.reverb.path='room.wav'"]);
    assert_close(&found, &interleaved(&channels.map(|own| Room::new(&response).unwrap().reverberate(&own))));
}

#[test]
fn without_augment_a_training_config_gives_clean_data() {
    let folder = utterances(3);
    let random = [
        "streams.x.features={preset='lhotse',bins=4,dither=0.01}",
        "streams.x.masks={time=2,frequency=1,warp=2}",
        "streams.x.augment={speed=[0.9],gain_db=3,dither=0.1,noise={path='not here'}}",
        "augment=false",
    ];
    assert_eq!(read(&folder, &random), read(&folder, &[FBANK]));
}

#[test]
fn a_bad_table_or_sound_is_named() {
    let folder = utterances(2);
    folder.write("long.wav", wav(&vec![0.1; 31 * RATE as usize], RATE, 1));
    folder.write("silent.wav", wav(&[0.0; 9], RATE, 1));
    folder.write("n/good.wav", wav(&[0.1; 9], RATE, 1));
    folder.write("n/page.wav", "<html>");
    for (table, parts) in [
        ("speed=[0]", &["augment.speed is 0"][..]),
        ("speed=[nan]", &["augment.speed"]),
        ("gain_db=[6,-6]", &["lower must come first"]),
        ("gain_db='loud'", &["augment.gain_db", "such as [10, 20]"]),
        ("dither=-1", &["augment.dither"]),
        ("noise={path='n',probability=50}", &["augment.noise.probability", "from 0 to 1"]),
        ("noise={path='nowhere'}", &["augment.noise", "nowhere"]),
        ("reverb={path='n',snr_db=3}", &["only to augment.noise"]),
        ("reverb={path='long.wav'}", &["long.wav", "limit is 30"]),
        ("reverb={path='silent.wav'}", &["augment.reverb", "silent.wav", "is silent"]),
        ("noise={path='n'}", &["page.wav"]),
    ] {
        assert_says(refusal(&folder, &["strict=true", &format!("streams.x.augment={{{table}}}")]), parts);
    }
    assert_eq!(read(&folder, &["streams.x.augment.noise.path='n'"]).len(), 2);
    let stored = Folder::two_utterances();
    assert_says(refusal(&stored, &["streams.features.augment.gain_db=1"]), &["`augment` does not apply"]);
}

#[test]
fn a_bad_noise_or_response_costs_that_file_and_no_utterance() {
    let folder = utterances(6);
    folder.write("n/good.wav", wav(&[0.5, 0.25], RATE, 1));
    let mut damaged = wav(&[0.5, 0.25], RATE, 1);
    *damaged.last_chunk_mut().unwrap() = f32::NAN.to_le_bytes();
    folder.write("n/damaged.wav", damaged);
    folder.write("r/good.wav", wav(&[0.5, 0.25], RATE, 1));
    folder.write("r/silent.wav", wav(&[0.0; 9], RATE, 1));
    folder.write("r/speech.wav", wav(&vec![0.1; 31 * RATE as usize], RATE, 1));
    let with = |effect: &str, path: &str| {
        read(&folder, &[&format!("streams.x.augment={{{effect},path='{path}'}}}}")])
    };
    for (effect, all) in [("reverb={probability=1", "r"), ("noise={snr_db=5", "n")] {
        assert_eq!(with(effect, all), with(effect, &format!("{all}/good.wav")));
    }
    let reader = folder.builder(&["streams.x.augment.noise.path='n'"]).unwrap().open().unwrap();
    std::fs::remove_file(folder.path("n/damaged.wav")).unwrap();
    assert_eq!(reader.map(|batch| batch.unwrap().num_sequences()).sum::<usize>(), 6);
    assert_says(
        refusal(&folder, &["streams.x.augment.reverb.path='r/silent.wav'"]),
        &["silent.wav", "in a row"],
    );
}

#[test]
fn all_of_a_long_noise_is_heard() {
    let folder = utterances(1);
    folder.write("n.wav", wav(&[[0.5; 4000], [-0.5; 4000]].concat(), RATE, 1));
    let (clean, settings) = (only(&folder, &[]), ["streams.x.augment.noise.path='n.wav'", "order.sweeps=20"]);
    let of_the_end =
        read(&folder, &settings).iter().filter(|(_, noisy)| added(noisy, &clean)[400] < 0.0).count();
    assert!((5..=15).contains(&of_the_end), "{of_the_end}");
}

#[test]
fn a_waveform_step_comes_between_the_augmentation_and_the_features() {
    struct Undo;
    impl SequenceStep for Undo {
        fn apply(&self, samples: DenseSamples, _: &SequenceContext<'_>) -> Result<DenseSamples> {
            DenseSamples::from_f32(samples.values().iter().map(|own| own / 10.0).collect::<Vec<_>>(), 1)
        }
    }
    let folder = utterances(2);
    let builder = folder.builder(&[FBANK, "streams.x.augment.gain_db=20"]).unwrap().waveform_step("x", Undo);
    let (found, expected) =
        (values(&read_every_way(&builder).unwrap(), 0), values(&folder.read(&[FBANK]).unwrap(), 0));
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4));
}

#[test]
fn a_warp_moves_time_within_its_limit_and_masks_take_the_mean() {
    let folder = Folder::empty();
    folder.features("u.htk", 1, "USER", &(0..100).map(|frame| frame as f32).collect::<Vec<_>>());
    folder.write("train.toml", "order.sweeps = 30\n[streams.x]\nformat = 'htk'\npath = 'u.htk'\n");
    let mut furthest: f32 = 0.0;
    for (_, warped) in read(&folder, &["streams.x.masks.warp=10"]) {
        assert!(warped.len() == 100 && warped[2..98].is_sorted());
        furthest = warped.iter().zip(0..).map(|(own, at)| (own - at as f32).abs()).fold(furthest, f32::max);
    }
    assert!((8.0..11.0).contains(&furthest), "{furthest}");

    let masks = "streams.x.masks={time=1,fill='mean'}";
    let masked = read(&folder, &[masks]);
    assert!(masked.iter().all(|one| one.1.iter().zip(0..).all(|(&own, at)| own == at as f32 || own == 49.5)));
    assert!(masked.iter().any(|one| one.1.contains(&49.5)));
    // Pieces see the same as the whole.
    let both = "streams.x.masks={time=1,fill='mean',warp=10}";
    let pieces = folder.read(&[both, "batch={mode='bptt',slots=1,truncation=7}"]).unwrap();
    assert_eq!(values(&pieces, 0), values(&folder.read(&[both]).unwrap(), 0));
    assert_says(
        refusal(&Folder::two_utterances(), &["streams.features.masks.warp=1"]),
        &["against `labels`"],
    );
}
