//! `other_of`, `per_speed`, crops of a stream's own, and crops that must be loud enough.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use framefeed_audio::float_wav_bytes;
use framefeed_tests::Folder;

use super::joined_utterances::{length, numbers, utterances};
use super::{RATE, assert_says, batches, ids, keys, refusal, report, strings};

const REFERENCE: &str = "streams.reference={field='audio',other_of='speaker'}";
const ITS_TEXT: &str = "streams.its_text={field='text',other_of='speaker'}";

/// So many utterances of three speakers, with only the stream `audio`.
fn corpus(count: usize) -> Folder {
    let folder = utterances(count, "");
    folder.write("train.toml", "corpora.x = { format = 'table', path = 'all.csv' }\n[streams.audio]\n");
    folder
}

/// A stretch of the utterance `u{number}`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Heard {
    number: usize,
    first: usize,
    len: usize,
}

/// Each example's key, and what a stream has in its first channel.
fn heard(folder: &Folder, stream: &str, settings: &[&str]) -> Vec<(String, Heard)> {
    let mut all = Vec::new();
    for batch in batches(folder, settings).unwrap() {
        let (stream, values) =
            (batch.stream(stream).unwrap(), batch.stream(stream).unwrap().matrix::<f32>().unwrap());
        for (place, key) in batch.keys().enumerate() {
            let value = (values[[stream.offsets()[place] as usize, 0]] * (1 << 21) as f32) as usize;
            let len = stream.lengths()[place] as usize;
            all.push((key.to_string(), Heard { number: value / 100_000 - 1, first: value % 100_000, len }));
        }
    }
    all
}

#[test]
fn a_reference_is_each_other_utterance_of_the_speaker_in_turn_with_its_text() {
    let (folder, settings) = (corpus(12), [REFERENCE, ITS_TEXT, "order.sweeps=3", "strict=true"]);
    let mut of_each = BTreeMap::<_, BTreeSet<_>>::new();
    for ((key, other), text) in
        heard(&folder, "reference", &settings).iter().zip(strings(&folder, "its_text", &settings))
    {
        assert_eq!((other.first, other.len, text), (0, length(other.number), format!("u{}", other.number)));
        of_each.entry(numbers(key)[0]).or_default().insert(other.number);
    }
    for own in 0..12 {
        assert_eq!(of_each[&own], (0..12).filter(|&other| other != own && other % 3 == own % 3).collect());
    }
    // The plan goes without it, whatever its rate.
    let sizes = |settings: &[&str]| {
        let all =
            batches(&folder, &[settings, &["streams.audio.features.bins=4", "batch.seconds=1"]].concat());
        Vec::from_iter(all.unwrap().iter().map(|batch| (batch.num_sequences(), batch.step())))
    };
    assert_eq!(sizes(&[REFERENCE]), sizes(&[]));
}

#[test]
fn validation_and_a_look_up_have_one_fixed_reference() {
    let folder = corpus(12);
    let fixed = heard(&folder, "reference", &[REFERENCE, "evaluate=true"]);
    assert_eq!(heard(&folder, "reference", &[REFERENCE, "evaluate=true", "order.seed=5"]), fixed);
    let plain = [REFERENCE, "augment=false", "order={shuffle=false,sweeps=2,seed=3}"];
    assert_eq!(heard(&folder, "reference", &plain), [&fixed[..], &fixed].concat());

    let rows = std::fs::read_to_string(folder.path("all.csv")).unwrap();
    folder.write("dev.csv", rows.replace("id,audio,text,speaker", "id,wav,text,speaker_id"));
    assert_eq!(heard(&folder, "reference", &[REFERENCE, "evaluate=dev.csv"]), fixed);

    let corpus = Arc::new(folder.builder(&[REFERENCE]).unwrap().open_corpus().unwrap());
    for (key, other) in fixed {
        assert_eq!(corpus.example(key).unwrap().stream("reference").unwrap().lengths(), [other.len as u32]);
    }
}

#[test]
fn a_reference_is_no_copy_and_nothing_that_is_left_out_or_of_another_corpus() {
    let folder = corpus(6);
    let rows = "a,u0.wav,ann\nsp0.9-a,u1.wav,ann\na_sp1.1,u2.wav,ann\nb,u3.wav,ann\nc,u4.wav,ann\n";
    folder.write("all.csv", format!("id,audio,speaker\n{rows}"));
    folder.write("more.csv", "id,audio,speaker\nd,u5.wav,ann\ne,u5.wav,ann\n");
    let more = "corpora.y={format='table',path='more.csv'}";
    for (key, other) in
        heard(&folder, "reference", &[REFERENCE, more, "select.exclude=['c']", "order.sweeps=6"])
    {
        let allowed = match &*key {
            "b" => 0..3,
            "d" | "e" => 5..6,
            _ => 3..4,
        };
        assert!(allowed.contains(&other.number), "{key}: {other:?}");
    }
}

#[test]
fn a_speaker_with_one_utterance_is_reported() {
    let folder = corpus(5);
    for _ in 0..2 {
        let [skip] = report(&folder, &[REFERENCE, "index_cache='index'"]).0.try_into().unwrap();
        assert_says(skip, &["u2", "`reference` needs another utterance of the same `speaker`", "s2"]);
    }
    assert_eq!(keys(&folder, &[REFERENCE, "order.shuffle=false"]), ["u0", "u1", "u3", "u4"]);
    assert_says(refusal(&folder, &[REFERENCE, "evaluate=true"]), &["u2", "select.exclude"]);

    // A copy is no other utterance, and those without a speaker are not of the same one.
    folder.write(
        "all.csv",
        "id,audio,speaker\na,u0.wav,x\nb,u1.wav,x\nc,u2.wav,y\nc_sp0.9,u2.wav,y\nd,u3.wav,\ne,u4.wav,\n",
    );
    assert_eq!(keys(&folder, &[REFERENCE, "order.shuffle=false"]), ["a", "b"]);
}

#[test]
fn the_bounds_of_a_reference_choose_it_and_leave_out_no_example() {
    let folder = corpus(18);
    for setting in ["order.sweeps=3", "evaluate=all.csv"] {
        let all = heard(&folder, "reference", &[REFERENCE, "streams.reference.max_length=3900", setting]);
        assert!(all.len().is_multiple_of(18) && all.iter().all(|(_, other)| other.len <= 3900));
    }
}

#[test]
fn a_bad_reference_costs_only_itself() {
    let folder = corpus(9);
    let row = |own| format!("u{own},u{own}.wav,s{},{}\n", own % 3, length(own) as f64 / f64::from(RATE));
    folder.write("all.csv", format!("id,audio,speaker,duration\n{}", String::from_iter((0..9).map(row))));
    folder.write("u4.wav", "no audio");
    for verify in ["verify='use'", "verify='open'"] {
        let all = heard(&folder, "reference", &[REFERENCE, "order.sweeps=2", "max_errors=1", verify]);
        assert!(all.len() == 16 && all.iter().all(|(key, other)| key != "u4" && other.number != 4));
    }
}

#[test]
fn a_mixture_has_an_enrolment_of_its_first_talker() {
    let (folder, settings) = (corpus(12), [REFERENCE, "overlap={}", "order.sweeps=2"]);
    for (key, other) in heard(&folder, "reference", &settings) {
        let first = numbers(&key)[0];
        assert!(
            key.contains('+') && other.number != first && other.number % 3 == first % 3,
            "{key} {other:?}"
        );
        assert_eq!(other.len, length(other.number));
    }
}

#[test]
fn a_reference_has_its_own_crop_and_level_which_its_streams_share() {
    let (folder, crop) = (corpus(12), "streams.reference.crop_seconds=0.1");
    let settings = [
        REFERENCE,
        crop,
        "streams.text={}",
        "streams.again={field='audio',other_of='speaker',crop_seconds=0.1}",
    ];
    let all = heard(&folder, "reference", &settings);
    assert!(all.iter().all(|(_, own)| own.len == 800) && all.iter().any(|(_, own)| own.first > 0));
    assert_eq!(heard(&folder, "again", &settings), all);
    assert!(heard(&folder, "audio", &settings).iter().all(|(_, own)| own.len == length(own.number)));
    for one in folder.read(&[&settings[..], &["streams.again.augment.speed=[0.9,1.1]"]].concat()).unwrap() {
        assert!(one.sequences.iter().all(|own| own.streams[1] == own.streams[3]));
    }

    // It takes the batch's crop, but not one that is the example's alone.
    assert!(
        heard(&folder, "reference", &[REFERENCE, "batch.crop=500"]).iter().all(|(_, own)| own.len == 500)
    );
    let whole = heard(&folder, "reference", &[REFERENCE, "streams.audio.crop_seconds=0.1"]);
    assert!(whole.iter().all(|(_, own)| own.len == length(own.number)));

    // A ramp's peak is its last sample, which a crop that is longer than the utterance has.
    let leveled = [REFERENCE, "streams.reference.crop_seconds=9", "streams.audio.audio.peak=0.5"];
    for own in folder.read(&leveled).unwrap().into_iter().flat_map(|batch| batch.sequences) {
        assert!(own.streams.iter().all(|stream| (stream[stream.len() - 1][0] - 0.5).abs() < 1e-6));
    }
}

#[test]
fn streams_with_crops_of_their_own_are_independent_and_the_first_sizes_the_batch() {
    let views = "streams={a={field='audio',crop_seconds=0.15},b={field='audio',crop_seconds=0.15},c={field='audio',crop_seconds=0.05}}";
    let (folder, settings) = (corpus(12), [views, "batch.seconds=0.6"]);
    let [a, b, c] = ["a", "b", "c"].map(|stream| heard(&folder, stream, &settings));
    for ((key, a), ((_, b), (_, c))) in a.iter().zip(b.iter().zip(&c)) {
        assert_eq!(
            ([a.number, b.number, c.number], [a.len, b.len, c.len]),
            ([numbers(key)[0]; 3], [1200, 1200, 400])
        );
        assert!(a.first != b.first && b.first != c.first);
    }
    assert!(batches(&folder, &settings).unwrap().iter().all(|batch| batch.num_sequences() == 4));
    for (_, own) in heard(&folder, "c", &[views, "evaluate=true"]) {
        assert_eq!(own.first, (length(own.number) - 400) / 2);
    }

    let long = ["streams.long={field='audio',crop_seconds=1}", "batch.repeat_short=true"];
    assert!(heard(&folder, "long", &long).iter().all(|(_, own)| own.len == 8000));
    for table in ["overlap={}", "windows={seconds=0.2}"] {
        let all = batches(&folder, &[views, table, "batch.repeat_short=true", "strict=true"]).unwrap();
        assert!(all.iter().flat_map(|batch| batch.stream("c").unwrap().lengths()).all(|&len| len == 400));
    }
}

#[test]
fn a_quiet_crop_is_drawn_again() {
    let folder = corpus(2);
    let sample = |at: usize| if at < 8000 { 0.0 } else { (at as f32).sin() / 10.0 };
    folder.write("u0.wav", float_wav_bytes(&Vec::from_iter((0..24_000).map(sample)), RATE, 1).unwrap());
    folder.write("u1.wav", float_wav_bytes(&[0.0; 4000], RATE, 1).unwrap());
    let silent = |settings: &[&str]| {
        let streams = ["streams.same.field='audio'", "streams.own={field='audio',crop_seconds=0.02}"];
        let all =
            folder.read(&[&streams, settings, &["batch.crop_seconds=0.05", "order.sweeps=24"]].concat());
        let all = Vec::from_iter(all.unwrap().into_iter().flat_map(|batch| batch.sequences));
        assert!(all.len() == 48 && all.iter().all(|own| own.streams[0] == own.streams[1]));
        [0, 2].map(|stream| {
            all.iter().filter(|own| own.streams[stream].iter().all(|row| row[0] == 0.0)).count()
        })
    };
    assert!(silent(&[]).iter().all(|&count| count > 26));
    assert_eq!(silent(&["batch.crop_min_loudness=-40"]), [24; 2]);
    // None is as loud as this, so the loudest comes.
    assert_eq!(silent(&["batch.crop_min_loudness=-1"]), [24; 2]);
}

#[test]
fn each_speed_makes_other_classes_and_validation_keeps_the_first() {
    let (folder, speaker) =
        (corpus(3), "streams.speaker={tokenizer='label',states=['s0','s1','s2'],per_speed=true}");
    let speeds = "streams.audio.augment.speed=[0.8,1.0,1.25]";
    let settings = [speaker, speeds, "streams.name={field='speaker',per_speed=true}", "order.sweeps=3"];
    let stream = |settings: &[&str]| {
        folder.builder(settings).unwrap().open_corpus().unwrap().streams().nth(1).cloned().unwrap()
    };
    let (info, all) = (stream(&settings), ids(&folder, "speaker", &settings));
    assert_eq!((info.dim(), BTreeSet::from_iter(all.concat())), (9, (0..9).collect()));
    let lengths = batches(&folder, &settings).unwrap();
    let lengths = lengths.iter().flat_map(|batch| batch.stream("audio").unwrap().lengths());
    for ((id, name), &len) in all.concat().into_iter().zip(strings(&folder, "name", &settings)).zip(lengths) {
        let (speed, prefix) = [(1.0, ""), (0.8, "sp0.8-"), (1.25, "sp1.25-")][id as usize / 3];
        assert_eq!(len, (length(id as usize % 3) as f64 / speed).round() as u32);
        assert_eq!([info.decode(&[id]).unwrap(), name], [0; 2].map(|_| format!("{prefix}s{}", id % 3)));
    }
    for validation in ["evaluate=true", "evaluate=all.csv", "augment=false"] {
        let settings = [speaker, speeds, validation, "order.shuffle=false"];
        assert_eq!(
            (stream(&settings).dim(), ids(&folder, "speaker", &settings).concat()),
            (9, vec![0, 1, 2])
        );
    }
    assert_eq!(stream(&[speaker, "streams.audio.augment.speed=[0.9,1.1,0.9]"]).dim(), 9);
}

#[test]
fn what_cannot_work_is_refused_by_name() {
    let folder = corpus(6);
    let own_files =
        "streams={audio={format='audio',path='u0.wav'},r={format='audio',path='u0.wav',other_of='speaker'}}";
    for (settings, words) in [
        (&[REFERENCE, "windows={seconds=1}"][..], "`other_of` cannot be used with [windows]"),
        (&[REFERENCE, "concatenate={seconds=1}"], "`other_of` cannot be used with [concatenate]"),
        (&[REFERENCE, "streams.reference.aligned=true"], "`other_of` cannot be used with aligned = true"),
        (&[REFERENCE, "streams.reference.other_of='talker'"], "other_of"),
        (&[REFERENCE, "streams.audio.other_of='speaker'"], "every stream has `other_of`"),
        (&[REFERENCE, "batch.mode='frames'"], "sequences"),
        (
            &[REFERENCE, ITS_TEXT, "streams.reference.crop_seconds=1"],
            "transcript of the whole other utterance",
        ),
        (&[own_files, "corpora={}"], "`other_of` needs a stream of [corpora]"),
        (&["streams.text.crop_seconds=1"], "crop_seconds needs audio"),
        (&["streams.text={}", "streams.audio.crop_seconds=1"], "`text` cannot be cropped"),
        (&["streams.audio.crop_seconds=nan"], "crop_seconds is NaN"),
        (&["streams.audio.crop_seconds=1e30"], "limit"),
        (&["streams.y={field='audio',crop_seconds=1}", "batch.mode='frames'"], "sequences"),
        (&["streams.speaker.per_speed=true"], "per_speed needs an augment.speed"),
        (&["streams.audio={per_speed=true,augment.speed=[0.9]}"], "per_speed needs a stream of classes"),
        (&["streams.text.per_speed=true", "streams.audio.augment.speed=[0.9]"], "not for a transcript"),
        (&["batch.crop_min_loudness=-40"], "batch.crop_min_loudness needs batch.crop_seconds"),
        (&["batch.repeat_short=true"], "batch.repeat_short needs batch.crop_seconds"),
        (&["batch={crop=9,crop_min_loudness=40}"], "from -70 to 0"),
    ] {
        assert_says(refusal(&folder, settings), &[words]);
    }
}

#[test]
fn a_batch_has_so_many_utterances_of_each_of_its_speakers() {
    let (folder, grouped) = (corpus(24), ["batch={per_speaker=2,max_sequences=4}", "index_cache='index'"]);
    let mixed = ["corpora.x.weight=1", "streams.audio.augment.speed=[0.9,1.1]"];
    for more in [&[][..], &[], &["batch.bucket=true"], &mixed] {
        let mut seen = BTreeSet::new();
        for batch in batches(&folder, &[&grouped, more].concat()).unwrap() {
            let own = Vec::from_iter(batch.keys().map(|key| numbers(&key.to_string())[0]));
            let speakers = Vec::from_iter(own.chunks(2).map(|pair| (pair[0] % 3, pair[1] % 3)));
            assert!(speakers.iter().all(|(one, other)| one == other), "{own:?}");
            assert_eq!(BTreeSet::from_iter(&speakers).len(), speakers.len(), "{own:?}");
            assert!(own.into_iter().all(|number| seen.insert(number)));
        }
        assert!(seen.len() >= 20, "{seen:?}");
    }
    assert_eq!(keys(&folder, &["batch={per_speaker=5}", "evaluate=true"]).len(), 24);

    assert_says(refusal(&folder, &["batch.per_speaker=9"]), &["none of the 3 speakers has so many"]);
    let joined = ["batch.per_speaker=2", "concatenate.seconds=5"];
    assert_says(refusal(&folder, &joined), &["batch.per_speaker cannot be used with [concatenate]"]);
    folder.write("all.csv", "id,audio\na,u0.wav\n");
    assert_says(refusal(&folder, &["batch.per_speaker=2"]), &["batch.per_speaker", "`speaker`"]);
}
