//! Runs that resume with other corpora, other weights or other bounds.

use std::collections::HashMap;

use framefeed::{Prefetch, State};
use framefeed_tests::{drain, keys, read_every_way, see};

use super::bounds::spoken;
use super::*;

const STREAMS: &str =
    "batch.seconds = 0.9\nbatch.bucket = true\n[streams.text]\ntokenizer = 'bytes'\n[streams.audio]\n";

/// Reads the `corpora`, with the settings of each after its name.
fn configure(folder: &Folder, corpora: &[&str]) {
    let table = |own: &&str| {
        format!("corpora.{0} = {{ format = 'table', path = '{0}.csv' {1} }}\n", &own[..1], &own[1..])
    };
    folder.write("train.toml", corpora.iter().map(table).collect::<String>() + STREAMS);
}

#[test]
fn a_run_goes_on_through_other_corpora_and_weights_and_each_utterance_comes_once_in_a_pass() {
    let folder = spoken();
    let stages: [(&[&str], usize, usize); 4] = [
        (&["a"], 1, 1),
        (&["b, weight = 1", "a, weight = [[0, 1], [9, 2]]"], 2, 1),
        (&["a"], 1, 1),
        (&["a", "b"], 3, 99),
    ];
    for setting in
        ["streams.audio.augment.speed=[0.8,1.1]", "concatenate.seconds=0.4", "streams.text.max_in_batch=60"]
    {
        let (mut state, mut counts) = (None::<State>, HashMap::<String, usize>::new());
        for (corpora, world, steps) in stages {
            configure(&folder, corpora);
            let (builder, saved) = (folder.builder(&[setting, "index_cache='index'"]).unwrap(), state.take());
            for rank in 0..world {
                let [mut reader, mut threaded] = [1, 3].map(|threads| {
                    let mut reader = builder
                        .clone()
                        .prefetch(Prefetch::default().threads(threads))
                        .rank(rank, world)
                        .open()
                        .unwrap();
                    saved.iter().for_each(|saved| reader.restore(saved).unwrap());
                    reader
                });
                let batches: Vec<_> = reader.by_ref().take(steps).map(|batch| see(&batch.unwrap())).collect();
                assert_eq!(drain(&mut threaded).unwrap()[..batches.len()], batches);
                keys(&batches)
                    .iter()
                    .flat_map(|key| key.split('+'))
                    .for_each(|key| *counts.entry(key.into()).or_default() += 1);
                state = Some(State::from_json(reader.state().to_json()).unwrap());
            }
        }
        assert!(counts.len() == 60 && counts.values().all(|&count| count == 1), "{setting}: {counts:?}");
    }
}

#[test]
fn a_lower_bound_holds_at_once_and_a_corpus_that_has_changed_is_refused_by_name() {
    let folder = spoken();
    let mut reader = folder.builder(&[]).unwrap().open().unwrap();
    let (first, state) = (reader.next().unwrap().unwrap().num_sequences(), reader.state());
    let restored = |settings: &[&str]| {
        let mut reader = folder.builder(settings)?.open()?;
        reader.restore(&state).and_then(|()| drain(&mut reader))
    };
    let rest = restored(&["streams.text.max_in_batch=40"]).unwrap();
    assert_eq!(first + keys(&rest).len(), 60);
    assert!(
        rest.iter().all(|batch| batch
            .sequences
            .iter()
            .all(|own| own.streams[1].len() * batch.sequences.len() <= 40))
    );
    assert_says(restored(&["corpora.b.select.max_seconds=0.2"]).unwrap_err(), &["another corpus `b`"]);
}

#[test]
fn a_schedule_is_for_training_alone() {
    let folder = spoken();
    configure(&folder, &["a, weight = [[3, 0], [3, 1]]", "b, weight = [[3, 1], [3, 0]]"]);
    let batches = read_every_way(&folder.builder(&[]).unwrap()).unwrap();
    assert!(
        keys(&batches[..3]).iter().all(|key| key.starts_with('b'))
            && keys(&batches[3..]).iter().all(|key| key.starts_with('a'))
    );
    for setting in ["evaluate=true", "augment=false"] {
        assert_eq!(keys(&folder.read(&[setting]).unwrap()).len(), 60);
    }
    assert_says(folder.read(&["corpora.a.weight=[]"]).unwrap_err(), &["corpus `a`", "at least one"]);
    assert_says(folder.read(&["corpora.b.weight=0"]).unwrap_err(), &["at step 0", "every corpus"]);
}
