//! `[concatenate]` and `[overlap]`: which utterances make an example, and how they sound in it.

use std::collections::BTreeSet;

use framefeed::Minibatch;
use framefeed_tests::Folder;

use super::{RATE, assert_says, batches, keys, ramp, refusal, sample, strings};

/// The samples of the utterance `u{number}`: 0.2 to 0.6 s.
pub(super) fn length(number: usize) -> usize {
    1600 + number * 1237 % 3200
}

/// So many utterances of three speakers and two languages. Each says its own key.
pub(super) fn utterances(count: usize, table: &str) -> Folder {
    let (folder, mut rows) = (Folder::empty(), String::from("id,audio,text,speaker,language\n"));
    for number in 0..count {
        folder.write(&format!("u{number}.wav"), ramp(number % 20 + 1, length(number)));
        rows += &format!("u{number},u{number}.wav,u{number},s{},{}\n", number % 3, ["de", "en"][number % 2]);
    }
    folder.write("all.csv", rows);
    let streams = "[streams.audio]\n[streams.text]\n[streams.turns]\ntarget = 'supervisions'";
    folder.write(
        "train.toml",
        format!("{table}\n[corpora.x]\nformat = 'table'\npath = 'all.csv'\n{streams}\n"),
    );
    folder
}

pub(super) fn numbers(key: &str) -> Vec<usize> {
    key.split('+').map(|own| own[1..].parse().unwrap()).collect()
}

fn utterance(number: usize) -> impl Iterator<Item = f32> {
    (0..length(number)).map(move |n| sample(number % 20 + 1, n))
}

/// One channel of a sequence.
fn channel(batch: &Minibatch, stream: &str, sequence: usize, channel: usize) -> Vec<f32> {
    let (stream, values) =
        (batch.stream(stream).unwrap(), batch.stream(stream).unwrap().matrix::<f32>().unwrap());
    stream.layout().cells(sequence).map(|row| values[[row, channel]]).collect()
}

const ROWS: &str = "concatenate = { seconds = 2, gap_seconds = 0.05 }";
const PAIRS: &str = "overlap = { delay_seconds = [0.05, 0.15], snr_db = [3, 9] }";

#[test]
fn a_concatenation_is_its_utterances_in_a_row() {
    for batch in batches(&utterances(30, ROWS), &["streams.text.separator='|'"]).unwrap() {
        for (place, key) in batch.keys().enumerate() {
            let (parts, mut expected, mut text) = (numbers(&key.to_string()), Vec::new(), String::new());
            for (at, (&number, turn)) in parts.iter().zip(&batch.spans("turns").unwrap()[place]).enumerate() {
                expected.extend(vec![0.0; if at == 0 { 0 } else { 400 }]);
                let times = [turn.start, turn.end].map(|second| (second * f64::from(RATE)).round() as usize);
                assert_eq!(times, [expected.len(), expected.len() + length(number)]);
                expected.extend(utterance(number));
                let between =
                    parts[..at].last().map_or("", |last| if last % 3 == number % 3 { " " } else { "|" });
                text += &format!("{between}u{number}");
            }
            assert!(expected.len() <= 16000 && channel(&batch, "audio", place, 0) == expected);
            assert_eq!(batch.strings("text").unwrap()[place], text);
        }
    }
}

#[test]
fn neighbours_are_new_in_each_sweep_and_agree_where_they_must() {
    let folder = utterances(40, ROWS);
    let all = keys(&folder, &["order.sweeps=3"]);
    assert_eq!(BTreeSet::from_iter(&all).len(), all.len());
    let label = ["streams.language.tokenizer=label", "streams.language.states=['de', 'en']"];
    for settings in [&["concatenate.by=language"][..], &label] {
        let all = keys(&folder, settings);
        assert!(
            all.len() < 15
                && all.iter().all(|key| numbers(key).iter().all(|own| own % 2 == numbers(key)[0] % 2))
        );
    }
    assert!(
        strings(&folder, "language", &["concatenate.by=language", "streams.language.field=language"])
            .iter()
            .all(|own| own.len() == 2)
    );
}

#[test]
fn a_concatenation_keeps_to_its_seconds_at_any_speed_and_to_a_limit_of_tokens() {
    let folder = utterances(40, ROWS);
    let all = batches(&folder, &["streams.audio.augment.speed=[0.5, 1.0, 2.0]", "order.sweeps=3"]).unwrap();
    let lengths: Vec<_> =
        all.iter().flat_map(|batch| batch.stream("audio").unwrap().lengths().to_vec()).collect();
    assert!(
        lengths.iter().all(|&len| len <= 16000) && lengths.iter().sum::<u32>() > 13000 * lengths.len() as u32
    );

    let tokens =
        ["streams.text.tokenizer=bytes", "streams.text.max_length=8", "streams.text.count_total=true"];
    for batch in batches(&folder, &tokens).unwrap() {
        let lengths = batch.stream("text").unwrap().lengths();
        assert!(lengths.iter().all(|&len| len <= 8) && lengths.iter().any(|&len| len > 3));
        assert_eq!(batch.total_samples_of("text"), Some(lengths.iter().sum::<u32>().into()));
    }
}

#[test]
fn an_evaluation_scores_each_utterance_by_itself() {
    assert_eq!(keys(&utterances(3, ROWS), &["evaluate=true"]), ["u0", "u1", "u2"]);
}

#[test]
fn talkers_are_other_speakers_at_the_drawn_delay_and_level() {
    let voices = ["streams.voices.field=audio", "streams.voices.audio.tracks=true", "overlap.talkers=[1, 3]"];
    let (mut counts, power) =
        (BTreeSet::new(), |own: &[f32]| own.iter().map(|own| f64::from(own * own)).sum::<f64>());
    for batch in batches(&utterances(20, PAIRS), &voices).unwrap() {
        for (place, key) in batch.keys().enumerate() {
            let (parts, turns) = (numbers(&key.to_string()), &batch.spans("turns").unwrap()[place]);
            counts.insert(BTreeSet::from_iter(parts.iter().map(|own| own % 3)).len());
            assert!(counts.contains(&parts.len()) && turns.len() == parts.len());
            let tracks = [0, 1, 2].map(|track| channel(&batch, "voices", place, track));
            let sum = (0..tracks[0].len()).map(|n| tracks.iter().map(|track| track[n]).sum::<f32>());
            assert!(
                sum.zip(channel(&batch, "audio", place, 0)).all(|(sum, mixed)| (sum - mixed).abs() < 1e-5)
            );
            assert!(utterance(parts[0]).eq(tracks[0][..length(parts[0])].iter().copied()));
            for talker in 1..parts.len() {
                assert!((0.05..=0.1501).contains(&(turns[talker].start - turns[talker - 1].start)));
                let first = tracks[talker].iter().position(|&own| own != 0.0).unwrap();
                assert_eq!(first, (turns[talker].start * f64::from(RATE)).round() as usize);
                let mean = |talker: usize| power(&tracks[talker]) / length(parts[talker]) as f64;
                assert!((2.99..9.01).contains(&(10.0 * (mean(0) / mean(talker)).log10())));
            }
            assert!(tracks[parts.len()..].iter().all(|absent| power(absent) == 0.0));
        }
    }
    assert_eq!(Vec::from_iter(counts), [1, 2, 3]);
}

#[test]
fn noise_is_in_the_mixture_and_not_in_its_tracks() {
    let folder = utterances(6, PAIRS);
    folder.write("noise/hum.wav", ramp(3, 8000));
    let voices = [
        "streams.voices.field=audio",
        "streams.voices.audio.tracks=true",
        "streams.audio.augment.speed=[0.9]",
    ];
    let noise = ["streams.audio.augment.noise.path=noise", "streams.audio.augment.noise.probability=1"];
    let [clean, noisy] =
        [&voices[..], &[&voices[..], &noise].concat()].map(|own| batches(&folder, own).unwrap().remove(0));
    assert!(channel(&clean, "voices", 0, 1) == channel(&noisy, "voices", 0, 1));
    assert!(channel(&clean, "audio", 0, 0) != channel(&noisy, "audio", 0, 0));
    assert_eq!(noisy.stream("voices").unwrap().lengths(), noisy.stream("audio").unwrap().lengths());
}

#[test]
fn mixtures_are_new_in_each_sweep_but_fixed_in_an_evaluation() {
    let folder = utterances(30, PAIRS);
    assert!(BTreeSet::from_iter(keys(&folder, &["order.sweeps=2"])).len() > 50);
    let fixed = keys(&folder, &["evaluate=true"]);
    assert_eq!(fixed, keys(&folder, &["evaluate=true", "order.seed=7", "batch.seconds=1"]));
    assert!(fixed.iter().enumerate().all(|(place, key)| numbers(key)[0] == place && numbers(key).len() == 2));
}

#[test]
fn a_file_that_vanishes_costs_only_itself_and_counts_once() {
    for table in [ROWS, PAIRS] {
        let folder = utterances(12, table);
        let mut reader = folder.builder(&["order.sweeps=8", "max_errors=1"]).unwrap().open().unwrap();
        std::fs::remove_file(folder.path("u5.wav")).unwrap();
        let all: Vec<_> = reader
            .by_ref()
            .flat_map(|batch| Vec::from_iter(batch.unwrap().keys().map(|key| numbers(&key.to_string()))))
            .collect();
        assert!(all.iter().all(|parts| !parts.contains(&5)));
        assert_eq!(all.concat().len(), if table == ROWS { 88 } else { 176 });
        assert_says(&reader.corpus().skipped_while_reading()[0], &["u5"]);
    }
}

#[test]
fn what_cannot_be_joined_is_refused() {
    let (rows, pairs) = (utterances(6, ROWS), utterances(6, PAIRS));
    for (folder, setting, words) in [
        (&rows, "concatenate.by=accent", "concatenate.by"),
        (&rows, "concatenate.gap_seconds=2", "must be less than"),
        (&rows, "streams.audio.audio.tracks=true", "[concatenate] cannot join `audio`"),
        (&rows, "order.split=sequences", "[concatenate] cannot be used with"),
        (&pairs, "overlap.talkers=4", "asks for 4 speakers"),
        (&pairs, "overlap.talkers=[3, 2]", "overlap.talkers is [3, 2]"),
        (&pairs, "overlap.snr_db=loud", "a range as [low, high]"),
    ] {
        assert_says(refusal(folder, &[setting]), &[words]);
    }
}

/// The speakers of the first example of two recordings, in each of which somebody with this name speaks.
fn namesakes(table: &str, name: &str, settings: &[&str]) -> framefeed::Result<Vec<String>> {
    let folder = Folder::empty();
    for own in ["a", "b"] {
        folder.write(&format!("audio/{own}.wav"), ramp(1, 4000));
        folder.write(&format!("{own}.rttm"), format!("SPEAKER {own} 1 0 0.5 <NA> <NA> {name} <NA> <NA>\n"));
    }
    folder.write("all.csv", format!("audio,speaker\naudio/a.wav,{name}\naudio/b.wav,{name}\n"));
    let corpus = "[corpora.x]\nformat = 'folder'\npath = 'audio'\nsupervisions = '*.rttm'";
    let corpus = if settings.is_empty() || settings[0].contains("scope") { corpus } else { "" };
    let streams = "[streams.audio]\n[streams.turns]\ntarget = 'supervisions'";
    folder.write("train.toml", format!("order.shuffle = false\n{table}\n{corpus}\n{streams}\n"));
    let all = batches(&folder, settings)?;
    Ok(all[0].spans("turns")?[0].iter().map(|turn| turn.speaker().unwrap().into()).collect())
}

#[test]
fn a_generic_name_is_another_speakers_in_each_recording() {
    for name in ["SPEAKER_00", "spk1", "A", "Speaker_B", "agent", "2"] {
        for table in [ROWS, PAIRS] {
            assert_eq!(namesakes(table, name, &[]).unwrap(), [format!("a/{name}"), format!("b/{name}")]);
        }
    }
    for name in ["ann", "FEE005", "spk0103", "1089"] {
        assert_eq!(namesakes(ROWS, name, &[]).unwrap(), [name; 2]);
        assert_says(namesakes(PAIRS, name, &[]).unwrap_err(), &["asks for 2 speakers", "speaker_scope"]);
    }
    let by_speaker = "concatenate = { seconds = 2, by = 'speaker' }";
    assert_eq!(namesakes(by_speaker, "A", &[]).unwrap(), ["A"]);
    assert_eq!(namesakes(by_speaker, "A", &["corpora.x.speaker_scope=corpus"]).unwrap(), ["A"; 2]);
    assert_eq!(namesakes(PAIRS, "ann", &["corpora.x.speaker_scope=recording"]).unwrap(), ["a/ann", "b/ann"]);

    let table = ["corpora.x.format=table", "corpora.x.path=all.csv"];
    assert_eq!(namesakes(ROWS, "spk1", &table).unwrap(), ["spk1"; 2]);
    assert_eq!(namesakes(ROWS, "SPEAKER_01", &table).unwrap(), ["audio/a/SPEAKER_01", "audio/b/SPEAKER_01"]);
}
