//! Properties of the plan that hold for windows, concatenations, mixtures and other utterances as they do for utterances.

use framefeed::{Minibatch, Random, Reader, State};
use framefeed_tests::Folder;

use super::assert_says;
use super::joined_utterances::{numbers, utterances};

const COUNT: usize = 12;
const TABLES: [&str; 5] = [
    "concatenate = { seconds = 1.2 }",
    "overlap = { talkers = [1, 3], delay_seconds = [0, 0.2] }",
    "windows = { seconds = 0.25, start = 'grid' }",
    "windows = { seconds = 0.25 }",
    "# Each example is one utterance.",
];
/// Streams that draw beside the example.
const BESIDE: [&str; 4] = [
    "streams.reference={field='audio',other_of='speaker',crop_seconds=0.25,audio.loudness=-20}",
    "streams.view={field='audio',crop_seconds=0.1,audio.peak=0.5}",
    "streams.audio.audio.peak=0.5",
    "batch.crop_min_loudness=-45",
];

/// A corpus and settings for each table, several times over.
fn cases() -> impl Iterator<Item = (Folder, Vec<Vec<String>>, &'static str)> {
    TABLES.into_iter().zip(0..).map(|(table, seed)| {
        let (folder, mut random) = (utterances(COUNT, table), Random::new(&[seed]));
        let may_crop = table.starts_with("windows") || table == TABLES[4];
        if may_crop {
            folder.edit("train.toml", |text| {
                String::from_utf8(text).unwrap().replace("[streams.text]", "").into()
            });
        }
        let mut case = || {
            let mut all = vec![
                format!("order.seed={}", random.below(1000)),
                format!("batch.seconds={}", random.between([0.5, 1.8])),
            ];
            let choices = [
                "batch.bucket=true",
                "streams.audio.augment.speed=[0.8, 1.0]",
                "order.cross_sweeps=true",
                "corpora.x.repeat=2",
                "batch.crop_seconds=0.2",
            ];
            let is_wanted = |own: &&str| random.below(3) == 0 && (may_crop || !own.contains("crop"));
            all.extend(
                choices
                    .into_iter()
                    .filter(is_wanted)
                    .map(String::from)
                    .chain(["order.sweeps=2".into(), "strict=true".into()]),
            );
            if [TABLES[1], TABLES[4]].contains(&table) && random.below(4) > 0 {
                all.extend(BESIDE.map(String::from));
            }
            if table == TABLES[4] && all.iter().any(|own| own.contains("speed")) {
                all.push("streams.speaker.per_speed=true".into());
            }
            all
        };
        (folder, Vec::from_iter((0..5).map(|_| case())), table)
    })
}

fn ranks(folder: &Folder, settings: &[String], world: usize, threads: usize) -> Vec<Reader> {
    let threads = format!("prefetch.threads={threads}");
    let builder =
        folder.builder(&Vec::from_iter(settings.iter().chain([&threads]).map(String::as_str))).unwrap();
    let corpus = std::sync::Arc::new(builder.open_corpus().unwrap());
    let reader = |rank| {
        Reader::new(corpus.clone(), builder.clone().rank(rank, world).reader_options().unwrap()).unwrap()
    };
    (0..world).map(reader).collect()
}

/// Each example as its key, its start, any speaker, and the length and the sum of each stream of audio.
fn examples(batch: &Minibatch) -> Vec<String> {
    let of_stream = |place: usize, name| {
        let (audio, values) = batch.stream(name).and_then(|own| Ok((own, own.matrix::<f32>()?))).ok()?;
        let sum: f32 = audio.layout().cells(place).step_by(50).map(|row| values[[row, 0]]).sum();
        Some((audio.lengths()[place], sum))
    };
    let shown = |(place, key)| {
        let speaker = batch.strings("speaker").ok().map(|all| &all[place]);
        let streams = ["audio", "reference", "view"].map(|name| of_stream(place, name));
        format!("{key} {} {speaker:?} {streams:?}", batch.starts()[place])
    };
    batch.keys().enumerate().map(shown).collect()
}

/// The examples of each step over all ranks, with the state after it. Every rank must have every step.
fn steps(mut ranks: Vec<Reader>) -> Vec<(Vec<String>, State)> {
    let mut all = Vec::new();
    loop {
        let batches: Vec<_> = ranks.iter_mut().filter_map(Iterator::next).map(Result::unwrap).collect();
        if batches.is_empty() {
            return all;
        }
        let samples =
            batches.iter().flat_map(|own| own.stream("audio").unwrap().lengths()).map(|&len| u64::from(len));
        assert_eq!((batches.len(), batches[0].step().total_samples), (ranks.len(), Some(samples.sum())));
        all.push((batches.iter().flat_map(examples).collect(), ranks[0].state()));
    }
}

fn flat(steps: &[(Vec<String>, State)]) -> Vec<String> {
    steps.iter().flat_map(|(examples, _)| examples.clone()).collect()
}

#[test]
fn each_utterance_or_stretch_comes_once_in_a_pass_whatever_the_threads_and_ranks() {
    for (folder, cases, table) in cases() {
        for settings in cases {
            let all = flat(&steps(ranks(&folder, &settings, 1, 1)));
            assert_eq!(flat(&steps(ranks(&folder, &settings, 3, 4))), all, "{table} {settings:?}");

            let (mut times, passes) = (
                std::collections::BTreeMap::new(),
                2 << usize::from(settings.iter().any(|own| own.contains("repeat"))),
            );
            for key in all.iter().map(|own| own.split(' ').next().unwrap()) {
                let names = match table {
                    _ if table == TABLES[0] => numbers(key).iter().map(usize::to_string).collect(),
                    _ if table == TABLES[1] || table == TABLES[4] => vec![numbers(key)[0].to_string()],
                    _ if table == TABLES[2] => vec![key.into()],
                    _ => continue,
                };
                names.into_iter().for_each(|name| *times.entry(name).or_insert(0) += 1);
            }
            assert!(table == TABLES[3] || times.len() >= COUNT, "{table} {settings:?}");
            assert!(times.values().all(|&count| count == passes), "{table} {settings:?} {times:?}");
        }
    }
}

#[test]
fn a_resume_after_any_step_on_any_world_loses_and_repeats_nothing() {
    for (folder, cases, table) in cases() {
        for settings in cases.into_iter().take(2) {
            let whole = steps(ranks(&folder, &settings, 2, 1));
            for (done, (_, state)) in whole.iter().enumerate() {
                let mut resumed = ranks(&folder, &settings, 1 + done % 3, 1);
                resumed
                    .iter_mut()
                    .for_each(|reader| reader.restore(&State::from_json(state.to_json()).unwrap()).unwrap());
                assert_eq!(
                    flat(&steps(resumed)),
                    flat(&whole[done + 1..]),
                    "{table} {settings:?} after {done}"
                );
            }
        }
    }
}

#[test]
fn a_sweep_that_is_sought_is_the_one_that_is_reached_and_has_the_counted_batches() {
    for (folder, cases, table) in cases() {
        for settings in cases.into_iter().filter(|own| own.iter().all(|own| !own.contains("cross"))) {
            let (whole, mut sought) =
                (steps(ranks(&folder, &settings, 1, 1)), ranks(&folder, &settings, 1, 1));
            sought[0].seek_sweep(1).unwrap();
            let second = whole.len() - sought[0].batches_left_in_sweep().unwrap() as usize;
            assert_eq!(flat(&steps(sought)), flat(&whole[second..]), "{table} {settings:?}");
        }
    }
}

#[test]
fn a_state_is_refused_under_another_composition() {
    let folder = utterances(COUNT, TABLES[0]);
    let state = ranks(&folder, &[], 1, 1)[0].state();
    assert_says(
        ranks(&folder, &["concatenate.seconds=2".into()], 1, 1)[0].restore(&state).unwrap_err(),
        &["[concatenate]"],
    );
}
