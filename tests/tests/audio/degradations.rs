//! The degradations of `augment`, beside a clean stream that is their target.

use std::collections::HashSet;

use framefeed_dsp::{Filter, Resampler, mean_square};
use framefeed_tests::{Seen, drain};

use super::*;

const ALL: &str = "streams.noisy.augment={reverb.path='rooms',noise=[{path='up.wav'},{path='down.wav'}],clip={},\
    codec.kinds=['ulaw','narrowband','opus',['opus','packet_loss']],drop={chunks=[0,3],bands=[0,2]}}";
const FIXED: &str = "streams.noisy.augment.in_validation=true";
const EARLY: &str = "streams.clean.augment.early_reverb={of='noisy',seconds=0.01}";

/// The streams `noisy` and `clean` of these utterances, with two noises and two rooms.
fn pair(rate: u32, utterances: &[Vec<f32>]) -> Folder {
    let folder = Folder::empty();
    for (number, samples) in utterances.iter().enumerate() {
        folder.write(&format!("wav/{number}.wav"), wav(samples, rate, 1));
    }
    folder.write("up.wav", wav(&[0.5; 500], rate, 1));
    folder.write("down.wav", wav(&[-0.5; 500], rate, 1));
    // Each has its direct sound after a delay, an early echo and a late one. The second has the opposite polarity.
    for (name, delay, sign) in [("a", 37, 1.0), ("b", 300, -1.0)] {
        let mut response = vec![0.0; delay + 601];
        [(0, 0.8), (20, -0.3), (600, 0.4)]
            .into_iter()
            .for_each(|(at, tap)| response[delay + at] = sign * tap);
        folder.write(&format!("rooms/{name}.wav"), wav(&response, rate, 1));
    }
    let streams = "streams.noisy.field = 'audio'\nstreams.clean.field = 'audio'";
    folder.write(
        "train.toml",
        format!("order.shuffle = false\ncorpora.all = {{ format = 'folder', path = 'wav' }}\n{streams}"),
    );
    folder
}

fn pairs_of(batches: Vec<Seen>) -> Vec<[Vec<f32>; 2]> {
    let stream = |rows: &Vec<Vec<f64>>| rows.iter().map(|row| row[0] as f32).collect();
    batches
        .iter()
        .flat_map(|batch| &batch.sequences)
        .map(|one| [0, 1].map(|own| stream(&one.streams[own])))
        .collect()
}

fn pairs(folder: &Folder, settings: &[&str]) -> Vec<[Vec<f32>; 2]> {
    pairs_of(drain(&mut folder.builder(settings).unwrap().open().unwrap()).unwrap())
}

fn degraded(folder: &Folder, table: &str, sweeps: u32) -> Vec<[Vec<f32>; 2]> {
    pairs(folder, &[&format!("streams.noisy.augment={{{table}}}"), &format!("order.sweeps={sweeps}")])
}

/// By how many samples `noisy` is late, if by 25 or fewer, and how alike the two then are.
fn delay(noisy: &[f32], clean: &[f32]) -> (i32, f64) {
    let scale = (mean_square(noisy) * mean_square(clean)).sqrt() * clean.len() as f64;
    let alike = |skipped: usize| {
        noisy[skipped..].iter().zip(&clean[25..]).map(|(a, b)| f64::from(a * b)).sum::<f64>()
    };
    (0..=50)
        .map(|skipped| (skipped as i32 - 25, alike(skipped) / scale))
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .unwrap()
}

fn runs_of_zeros(samples: &[f32]) -> Vec<usize> {
    samples.split(|&sample| sample != 0.0).map(<[f32]>::len).filter(|&len| len > 0).collect()
}

#[test]
fn each_degradation_keeps_the_length_and_the_timing_at_every_rate() {
    for rate in [8000, 11_025, 16_000, 22_050, 44_100, 48_000] {
        // As in speech, the power is in the low frequencies.
        let mut samples = vec![0.0; rate as usize / 5 + 7];
        Resampler::new(6000, rate, Filter::Kaldi).unwrap().resample(&noise(1, 1300), &mut samples);
        let folder = pair(rate, &[samples]);
        let opus = [6000, 9999, 10_000, 19_999, 20_000, 64_000]
            .map(|bits| format!("codec={{kinds='opus',bit_rate={bits}}}"));
        let others =
            ["codec.kinds='ulaw'", "codec.kinds='narrowband'", "codec={kinds='packet_loss',loss=0.4}"];
        let more = ["clip={}", "drop={chunks=1,seconds=0.03}", "drop={bands=2,width_hz=400}"];
        let rooms = ["reverb.path='rooms/a.wav'", "reverb.path='rooms/b.wav'"];
        for table in opus.iter().map(String::as_str).chain(others).chain(more).chain(rooms) {
            let [noisy, clean] = degraded(&folder, table, 1).remove(0);
            assert!(noisy.len() == clean.len() && noisy != clean, "{table} at {rate} Hz");
            let (late, alike) = delay(&noisy, &clean);
            assert!(late == 0 && alike > 0.4, "{table} at {rate} Hz: {late} late, {alike} alike");
        }
    }
}

#[test]
fn one_set_of_noises_is_drawn_with_its_own_ratio_and_a_list_of_one_is_that_set() {
    let folder = pair(RATE, &[noise(0, 100)]);
    let mut heard = [0; 3];
    let sets = "noise=[{path='up.wav',snr_db=0},{path='down.wav',snr_db=20,probability=0.5}]";
    for [noisy, clean] in degraded(&folder, sets, 200) {
        let ratio = f64::from(noisy[0] - clean[0]) / mean_square(&clean).sqrt();
        heard[[1.0, -0.1, 0.0].iter().position(|own| (own - ratio).abs() < 1e-4).unwrap()] += 1;
    }
    assert!(
        heard.iter().zip([100, 50, 50]).all(|(own, expected): (&i32, i32)| (own - expected).abs() < 22),
        "{heard:?}"
    );
    let set = "{path='rooms',probability=0.7}";
    assert_eq!(
        degraded(&folder, &format!("noise=[{set}]"), 9),
        degraded(&folder, &format!("noise={set}"), 9)
    );
}

#[test]
fn each_degradation_does_what_it_says() {
    let folder = pair(RATE, &[noise(0, 4000).iter().map(|sample| sample + 1e-4).collect()]);
    let only = |table| degraded(&folder, table, 1).remove(0);
    let snr_db = |[noisy, clean]: [Vec<f32>; 2]| {
        let error: Vec<_> = noisy.iter().zip(&clean).map(|(a, b)| a - b).collect();
        10.0 * (mean_square(&clean) / mean_square(&error)).log10()
    };
    assert!((36.0..40.0).contains(&snr_db(only("codec.kinds='ulaw'"))));
    assert!(
        snr_db(only("codec={kinds='opus',bit_rate=32000}"))
            > snr_db(only("codec={kinds='opus',bit_rate=8000}")) + 6.0
    );
    for (table, left) in
        [("codec={kinds='narrowband',low_hz=1000,high_hz=2000}", 0.25), ("drop={bands=2,width_hz=1000}", 0.5)]
    {
        let [noisy, clean] = only(table);
        assert!((mean_square(&noisy) / mean_square(&clean) - left).abs() < 0.05, "{table}");
    }
    let [clipped, clean] = only("clip.level=0.5");
    let limit = clean.iter().map(|sample| sample.abs()).fold(0.0, f32::max) / 2.0;
    assert!(clipped.iter().zip(&clean).all(|(own, other)| *own == other.clamp(-limit, limit)));
    // A codec does not clip what is too loud for it.
    let [loud, clean] = only("gain_db=40,codec.kinds='ulaw'");
    assert!(snr_db([loud.iter().map(|sample| sample / 100.0).collect(), clean]) > 36.0);

    let lost = degraded(&folder, "codec={kinds='packet_loss',loss=0.25}", 8);
    let lost: Vec<_> = lost.iter().flat_map(|[noisy, _]| runs_of_zeros(noisy)).collect();
    assert!(lost.iter().all(|len| len % 160 == 0) && (30..70).contains(&(lost.iter().sum::<usize>() / 160)));
    let dropped = degraded(&folder, "drop={chunks=[0,3],seconds=0.05}", 30);
    let zeros: HashSet<_> =
        dropped.iter().map(|[noisy, _]| runs_of_zeros(noisy).iter().sum::<usize>()).collect();
    assert_eq!(zeros, [0, 400, 800, 1200].into());
    assert!(
        dropped
            .iter()
            .all(|[noisy, clean]| noisy.iter().zip(clean).all(|(own, other)| *own == 0.0 || own == other))
    );
    let changed =
        degraded(&folder, "codec={kinds='ulaw',probability=0.3}", 60).iter().filter(|[a, b]| a != b).count();
    assert!((8..29).contains(&changed), "{changed}");
}

#[test]
fn a_target_keeps_the_early_echoes_of_the_same_room_at_the_same_level() {
    let folder = pair(RATE, &[noise(0, 2000)]);
    let rooms = "streams.noisy.augment={speed=[0.9,1.1],reverb={path='rooms',probability=0.7}}";
    let all = pairs(&folder, &[rooms, EARLY, "order.sweeps=12", "batch.crop=1500"]);
    // The two differ only once the late echo has come.
    all.iter().for_each(|[noisy, target]| assert_close(&noisy[..590], &target[..590]));
    let in_room = all.iter().filter(|[noisy, target]| (noisy[900] - target[900]).abs() > 1e-4).count();
    assert!((4..12).contains(&in_room), "{in_room}");

    let [noisy, target] =
        pairs(&folder, &[rooms, EARLY, FIXED, "streams.noisy.augment.reverb.probability=1", "evaluate=true"])
            .remove(0);
    assert_close(&noisy[..590], &target[..590]);
    assert!(target != noisy && target != noise(0, 2000) && target.len() == 2000);
    assert_eq!(pairs(&folder, &[rooms, EARLY, "evaluate=true"]), [[noise(0, 2000), noise(0, 2000)]]);
}

#[test]
fn silence_and_very_short_audio_stay_finite() {
    for rate in [8000, 44_100] {
        let folder = pair(rate, &[vec![0.0; 700], vec![0.5], vec![0.0], noise(0, 3), vec![1e-30; 9]]);
        let tables =
            ["codec.kinds=[['narrowband','ulaw','opus','packet_loss']]", "clip={},drop={chunks=3,bands=100}"];
        let all =
            tables.iter().flat_map(|table| degraded(&folder, table, 1)).chain(pairs(&folder, &[ALL, EARLY]));
        for [noisy, clean] in all {
            assert!(
                noisy.len() == clean.len() && noisy.iter().chain(&clean).all(|sample| sample.is_finite())
            );
        }
    }
}

#[test]
fn degradations_follow_the_seed_and_resume_on_any_world_size() {
    let folder = pair(RATE, &[noise(0, 700), noise(1, 900), noise(2, 800)]);
    let settings = [ALL, EARLY, "order.sweeps=2", "batch.max_sequences=1"];
    let all = pairs_of(folder.read(&settings).unwrap());
    assert!(all[0] != all[3] && all[0] != pairs(&folder, &[ALL, EARLY, "order.seed=1"])[0]);

    let builder = folder.builder(&settings).unwrap();
    let mut first = builder.open().unwrap();
    first.nth(1).unwrap().unwrap();
    let rest = [0, 1].map(|rank| {
        let mut reader = builder.clone().rank(rank, 2).open().unwrap();
        reader.restore(&first.state()).unwrap();
        pairs_of(drain(&mut reader).unwrap())
    });
    assert!(rest.concat().len() == 4 && all[2..].iter().all(|pair| rest.concat().contains(pair)));
}

#[test]
fn validation_is_clean_with_a_warning_or_else_degraded_in_one_way() {
    let utterances = [noise(0, 700), noise(1, 900)];
    let folder = pair(RATE, &utterances);
    let clean = utterances.map(|own| [own.clone(), own]);
    assert_eq!(pairs(&folder, &[ALL, "evaluate=true"]), clean);
    assert_eq!(pairs(&folder, &[ALL, FIXED, "augment=false"]), clean);
    let fixed = pairs(&folder, &[ALL, FIXED, "evaluate=true"]);
    assert!(fixed.iter().zip(&clean).all(|(own, clean)| own[0] != clean[0] && own[1] == clean[1]));
    let louder = ["streams.noisy.augment.gain_db=6", "streams.noisy.augment.speed=[0.9]"];
    assert_eq!(pairs(&folder, &[ALL, FIXED, "evaluate='wav'", "order.seed=5", louder[0], louder[1]]), fixed);
    assert_eq!(pairs(&folder, &[ALL, FIXED]), pairs(&folder, &[ALL]));

    let warnings = |settings: &[&str]| {
        folder.builder(settings).unwrap().settled_config().unwrap().clean_inputs_in_validation()
    };
    assert_says(
        &warnings(&[ALL, EARLY, "evaluate='wav'"])[0],
        &["`noisy`", "as clean as `clean`", "in_validation = true"],
    );
    for said in [
        FIXED,
        "streams.noisy.augment.in_validation=false",
        "streams.clean.aligned=false",
        "streams.clean.field='other'",
    ] {
        assert!(warnings(&[ALL, said]).is_empty(), "{said}");
    }
}

#[test]
fn a_bad_degradation_is_named() {
    let folder = pair(RATE, &[noise(0, 100)]);
    for (table, parts) in [
        ("noise=[{path='up.wav'},{path='up.wav',snr=3}]", &["augment.noise[1]", "unknown key `snr`"][..]),
        ("noise=[{path='up.wav'},{path='nowhere'}]", &["augment.noise", "nowhere"]),
        ("noise='up.wav'", &["augment.noise", "a table of keys"]),
        ("codec.kinds=['mp3']", &["augment.codec.kinds", "`mp3`", "`packet_loss`"]),
        ("codec.kinds=[]", &["empty list"]),
        ("codec={kinds='opus',bit_rate=32}", &["augment.codec.bit_rate is 32", "from 6000"]),
        ("codec={kinds='ulaw',loss=0.1}", &["needs \"packet_loss\""]),
        ("codec={kinds='narrowband',high_hz=3.4}", &["below high_hz"]),
        ("codec={kinds='narrowband',low_hz=5000,high_hz=7000}", &["low_hz is 5000", "8000 Hz"]),
        ("drop.seconds=0.1", &["needs `chunks`"]),
        ("drop.chunks=[3,1]", &["lower must come first"]),
        ("drop.chunks=0.5", &["augment.drop.chunks", "a count"]),
        ("clip.level=0", &["augment.clip.level"]),
        ("early_reverb.of='dry'", &["`dry`", "no such stream"]),
        ("early_reverb.of='clean'", &["has no augment.reverb"]),
        ("early_reverb.of='clean',reverb.path='rooms'", &["not both"]),
    ] {
        assert_says(folder.read(&[&format!("streams.noisy.augment={{{table}}}")]).unwrap_err(), parts);
    }
    assert_says(folder.read(&[ALL, EARLY, "streams.clean.aligned=false"]).unwrap_err(), &["not aligned"]);
}
