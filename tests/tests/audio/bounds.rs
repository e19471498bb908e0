//! Bounds on a stream, on the square of a length and on the corpora of a batch; and the largest batches.

use std::collections::HashSet;

use framefeed_tests::{Seen, drain, keys, read_every_way, see};

use super::*;

/// The corpora `a` and `b`. Each has 30 utterances of 0.05 to 0.3 seconds, with 40 to 120 letters a second.
pub(super) fn spoken() -> Folder {
    let (folder, mut random) = (Folder::empty(), Random::new(&[1]));
    let mut config = "batch.seconds = 1.5\nbatch.layout = 'padded'\n".to_owned();
    for name in ["a", "b"] {
        let mut table = "id,audio,text\n".to_owned();
        for number in 0..30 {
            let len = 400 + random.below(2000);
            let text = "a".repeat((len as f64 / 8000.0 * random.between([40.0, 120.0])) as usize);
            folder.write(&format!("{name}/{number}.wav"), wav(&noise(number, len), RATE, 1));
            table += &format!("{name}{number},{name}/{number}.wav,{text}\n");
        }
        folder.write(&format!("{name}.csv"), table);
        config += &format!("corpora.{name} = {{ format = 'table', path = '{name}.csv' }}\n");
    }
    let streams = "[streams.audio]\n[streams.text]\ntokenizer = 'bytes'\nmax_in_batch = 90\n";
    folder.write("train.toml", config + streams);
    folder
}

/// Its sequences, and the longest of its audio and of its text.
fn shape(batch: &Seen) -> [usize; 3] {
    let longest =
        |stream: usize| batch.sequences.iter().map(|own| own.streams[stream].len()).max().unwrap_or(0);
    [batch.sequences.len(), longest(0), longest(1)]
}

#[test]
fn every_batch_of_every_rank_keeps_to_all_bounds_after_speeds() {
    let folder = spoken();
    let all =
        ["batch.quadratic_seconds=0.5", "batch.one_corpus=true", "streams.audio.augment.speed=[0.7,1.2]"];
    for other in ["order.seed=1", "evaluate=true", "corpora.a.repeat=2", "concatenate.seconds=0.45"] {
        let builder = folder.builder(&[&all[..], &[other]].concat()).unwrap();
        let ranks = [0, 1, 2].map(|rank| drain(&mut builder.clone().rank(rank, 3).open().unwrap()).unwrap());
        assert!(ranks.iter().all(|rank| rank.len() == ranks[0].len()));
        for batch in ranks.iter().flatten() {
            let [count, audio, text] = shape(batch);
            assert!(count * (audio + audio * audio / 4000) <= 12_000 && count * text <= 90, "{other}");
            assert!(batch.sequences.iter().all(|own| own.key[..1] == batch.sequences[0].key[..1]));
        }
        let batches = ranks.concat();
        assert_eq!(keys(&batches).iter().flat_map(|key| key.split('+')).collect::<HashSet<_>>().len(), 60);
    }
    read_every_way(&folder.builder(&all).unwrap()).unwrap();
}

#[test]
fn a_sequence_that_passes_a_bound_by_itself_comes_alone_and_is_named() {
    let folder = spoken();
    folder.edit("a.csv", |table| [table, format!("long,a/0.wav,{}\n", "a".repeat(91)).into_bytes()].concat());
    let mut reader = folder.builder(&[]).unwrap().open().unwrap();
    assert_says(&reader.report().warnings[0], &["long", "`text` has 91", "max_in_batch of 90"]);
    assert!(drain(&mut reader).unwrap().chunks(1).any(|batch| keys(batch) == ["long"]));
    assert_says(folder.read(&["streams.text.max_in_batch=0"]).unwrap_err(), &["`text`", "at least 1"]);
    assert_says(folder.read(&["order.split='sequences'"]).unwrap_err(), &["max_in_batch", "order.split"]);
}

#[test]
fn the_largest_batches_are_real_ones_and_leave_the_reader_in_its_place() {
    let folder = spoken();
    let builder = folder.builder(&["streams.audio.augment.speed=[0.7,1.2]"]).unwrap();
    let (sweep, mut reader) = (drain(&mut builder.open().unwrap()).unwrap(), builder.open().unwrap());
    reader.next();
    let (state, largest) =
        (reader.state(), Vec::from_iter(reader.largest_batches().unwrap().iter().map(see)));
    assert!(largest.len() < 7 && largest.iter().all(|batch| sweep.contains(batch)));
    for powers in [[0, 0], [1, 0], [0, 1], [1, 1], [2, 0]] {
        let need = |[count, audio, text]: [usize; 3]| count * audio.pow(powers[0]) * text.pow(powers[1]);
        assert_eq!(largest.iter().map(shape).map(need).max(), sweep.iter().map(shape).map(need).max());
    }
    assert_eq!(reader.state(), state);
    assert_eq!(drain(&mut reader).unwrap(), sweep[1..]);
    let of_rank = builder.rank(1, 2).open().unwrap().largest_batches().unwrap();
    assert_eq!(Vec::from_iter(of_rank.iter().map(see)), largest);
}
