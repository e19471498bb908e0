//! One example of a corpus, by its key or its number.

use std::sync::Arc;

use framefeed::{Corpus, ErrorKind, LoadedExample, Rendition};
use framefeed_tests::Folder;

use super::{RATE, assert_says, batches, ramp, sample, with_audio};

const TABLE: &str =
    "id,audio,text,speaker,snr\na,a.wav,one,ann,3.5\nb,b.wav,two,bob,7\nc,c.wav,three,ann,9\n";
const FEATURES: &str = "streams.mel={field='audio',features={preset='kaldi',bins=8,dither=1},deltas=1,context=[1,1],\
    normalize={per='utterance'},masks={time=2,frequency=1,warp=5},augment={speed=[0.9,1.1],gain_db=[3,6]}}";

fn table() -> Folder {
    let folder = with_audio("table", "all.csv");
    folder.write("all.csv", TABLE);
    folder
}

fn open(folder: &Folder, settings: &[&str]) -> Arc<Corpus> {
    folder.builder(settings).unwrap().open_corpus().unwrap().into()
}

fn values(example: &LoadedExample, stream: &str) -> Vec<f32> {
    example.stream(stream).unwrap().matrix::<f32>().unwrap().iter().copied().collect()
}

#[test]
fn an_example_is_what_validation_gets() {
    let folder = table();
    let settings = [FEATURES, "streams.audio.augment.dither=0.1", "batch.max_sequences=1"];
    let validated = batches(&folder, &[&settings[..], &["augment=false"]].concat()).unwrap();
    let examples = open(&folder, &settings).examples().unwrap();
    assert_eq!(examples.len(), 3);
    for (example, batch) in examples.map(Result::unwrap).zip(validated) {
        assert_eq!(example.key(), batch.keys().next().unwrap());
        assert_eq!(example.string("text").unwrap(), batch.strings("text").unwrap()[0]);
        assert_eq!(example.batch.seconds(), batch.seconds());
        for name in ["audio", "mel"] {
            let expected = batch.stream(name).unwrap().matrix::<f32>().unwrap();
            assert!(values(&example, name) == expected.as_slice().unwrap(), "{name}");
        }
    }
}

#[test]
fn an_example_is_whole_and_has_the_fields_that_no_stream_reads() {
    let settings = ["batch.crop_seconds=0.5", "streams.text.aligned=false", "corpora.x.tags.language='de'"];
    let example = open(&table(), &settings).example("b").unwrap();
    assert!(values(&example, "audio").into_iter().eq((0..2 * RATE as usize).map(|n| sample(2, n))));
    let field = |name| example.field(name).unwrap().to_string().replace('"', "");
    assert_eq!(["text", "snr", "language"].map(field), ["two", "7.0", "de"]);
    let [turn] = example.supervisions() else { panic!("one turn") };
    assert_eq!((turn.start, turn.end, turn.speaker(), turn.text()), (0.0, 2.0, Some("bob"), Some("two")));
}

#[test]
fn numbers_count_only_what_is_usable_and_a_missing_key_has_its_cause() {
    let folder = table();
    folder.write("all.csv", TABLE.replace("a.wav", "gone.wav"));
    let corpus =
        open(&folder, &["streams.audio.max_length=20000", "corpora.y={format='table',path='all.csv'}"]);
    assert_eq!(["a", "b", "c", "b#2", ""].map(|key| corpus.find(key)), [None, Some(0), None, Some(1), None]);
    assert_eq!(corpus.example_at(1).unwrap().batch.corpora().next(), Some("y"));
    assert_eq!(corpus.example_at(2).unwrap_err().kind(), ErrorKind::Range);
    for (key, cause) in [("a", "it was skipped"), ("c", "a filter"), ("z", "its first key is \"b\"")] {
        assert_says(corpus.example(key).unwrap_err(), &[cause]);
    }
    assert_says(
        open(&table(), &["select.where='snr > 5'"]).example("a").unwrap_err(),
        &["1 by select.where"],
    );
}

#[test]
fn a_window_has_its_own_audio_and_turns() {
    let folder = with_audio("folder", "long");
    folder.write("long/m.wav", ramp(1, 6 * RATE as usize));
    folder.write("all.stm", "m 1 ann 0.5 1.5 hello\nm 1 bob 2.5 3 there\n");
    let corpus = open(&folder, &["corpora.x.supervisions='all.stm'", "windows={seconds=2,start='grid'}"]);
    let example = corpus.example("m@2").unwrap();
    assert_eq!(
        (values(&example, "audio")[0], example.batch.starts()),
        (sample(1, 2 * RATE as usize), &[2.0][..])
    );
    let turns = example.supervisions().iter().map(|own| (own.start, own.end, own.text()));
    assert_eq!(Vec::from_iter(turns), [(0.5, 1.0, Some("there"))]);

    let whole =
        open(&folder, &["corpora.x.supervisions='all.stm'", "streams={audio={}}"]).example("m").unwrap();
    assert_eq!(whole.supervisions().len(), 2);
}

#[test]
fn the_sound_behind_features_is_the_audio_that_a_stream_of_it_gets() {
    let (folder, augment) = (table(), "augment={speed=[0.9,1.1],gain_db=[3,6]}");
    let streams =
        format!("streams={{audio={{{augment}}},mel={{field='audio',features.preset='lhotse',{augment}}}}}");
    let repeated = "batch={crop_seconds=4,repeat_short=true}";
    for setting in
        ["order.seed=3", "batch.crop_seconds=0.5", repeated, "overlap.talkers=2", "concatenate.seconds=6"]
    {
        let reader = folder.builder(&[&streams, setting]).unwrap().open().unwrap();
        let corpus = reader.corpus().clone();
        for batch in reader.map(Result::unwrap) {
            let (audio, renditions) = (batch.stream("audio").unwrap(), Rendition::all_of(&batch));
            let all = audio.matrix::<f32>().unwrap();
            assert_eq!(renditions.len(), batch.num_sequences());
            for (number, rendition) in renditions.iter().enumerate() {
                let expected = Vec::from_iter(audio.layout().cells(number).map(|cell| all[[cell, 0]]));
                let heard = corpus.sounds(rendition).unwrap().remove(0).samples.to_vec();
                assert!(heard.len().abs_diff(expected.len()) <= 1, "{setting}");
                assert!(
                    heard.iter().zip(&expected).all(|(one, other)| (one - other).abs() < 1e-3),
                    "{setting}"
                );
                assert!(corpus.describe(rendition).unwrap().speed.is_some());
            }
        }
    }
}

#[test]
fn a_random_window_starts_where_its_key_says() {
    let folder = with_audio("folder", "long");
    folder.write("long/m.wav", ramp(1, 5 * RATE as usize));
    let settings = ["streams={audio={}}", "windows.seconds=2", "batch.max_sequences=1"];
    let corpus = open(&folder, &settings);
    for batch in batches(&folder, &settings).unwrap() {
        let expected = batch.stream("audio").unwrap().matrix::<f32>().unwrap();
        let example = corpus.example(&**batch.keys().next().unwrap()).unwrap();
        assert!(values(&example, "audio") == expected.as_slice().unwrap());
    }
    let last = corpus.example_at(2).unwrap();
    assert_eq!(
        (&*last.key().to_string(), last.batch.starts(), last.batch.seconds()),
        ("m@4", &[4.0][..], Some(1.0))
    );
    assert_eq!(
        ["m@0.25", "m@5", "m@-1", "m@0.250", "n@0", "m"].map(|key| corpus.contains(key)),
        [true, false, false, false, false, false]
    );
}
