//! What an example carries, and that its stretches and mixtures render as they say.

use std::sync::Arc;

use framefeed::{Builder, Source};
use framefeed_core::{Example, Location};
use framefeed_corpus::{
    AudioOptions, Clip, Corpora, CorpusPart, ExampleList, FieldReading, FieldStream, ListIdentity,
    MixedTrack, SUPERVISIONS, StreamOrigin,
};
use framefeed_io::Io;
use framefeed_io::files::InputFiles;
use framefeed_manifest::{Manifest, ManifestOptions, WantedFields};

use super::*;

const TURNS: &str = "streams.turns.target='supervisions'";

/// Each utterance's supervisions, as `start-end speaker: text`.
fn turns(batches: &[Minibatch]) -> Vec<Vec<String>> {
    let shown = |own: &framefeed_core::Supervision| {
        format!("{}-{} {}: {}", own.start, own.end, own.speaker().unwrap_or("?"), own.text().unwrap_or("?"))
    };
    let all = batches.iter().flat_map(|batch| batch.spans("turns").unwrap());
    all.map(|list| list.iter().map(shown).collect()).collect()
}

fn table() -> Folder {
    let folder = with_audio("table", "table.csv");
    folder.write("table.csv", "audio,text,client_id\na.wav,one,ann\nb.wav,two,bob\n");
    folder
}

#[test]
fn an_utterance_is_one_supervision_that_lasts_as_long_as_it_truly_does() {
    let folder = table();
    assert_eq!(turns(&batches(&folder, &[TURNS]).unwrap()), [["0-1 ann: one"], ["0-2 bob: two"]]);
    folder.write("dev.csv", "audio,duration,text\nc.wav,2.9,three\n");
    assert_eq!(turns(&batches(&folder, &[TURNS, "evaluate='dev.csv'"]).unwrap()), [["0-3 ?: three"]]);

    assert_says(refusal(&folder, &[TURNS, "streams.turns.tokenizer='bytes'"]), &["`tokenizer`", "target"]);
    let own_files = "streams.turns={target='supervisions',format='text',path='table.csv'}";
    assert_says(refusal(&folder, &[own_files]), &["`target` does not apply"]);
}

#[test]
fn the_supervisions_of_a_cut_follow_its_crop() {
    let folder = with_audio("lhotse", "cuts.jsonl");
    let turn = |start, duration, speaker, text| serde_json::json!({"id": text, "recording_id": "c", "start": start, "duration": duration, "speaker": speaker, "text": text});
    let source = serde_json::json!({"type": "file", "channels": [0], "source": "c.wav"});
    let cut = serde_json::json!({
        "id": "call", "type": "MonoCut", "start": 0, "duration": 3, "channel": 0,
        "recording": {"id": "c", "sources": [source], "duration": 3, "sampling_rate": RATE},
        "supervisions": [turn(1.5, 1.5, "bob", "no"), turn(0.25, 1.5, "ann", "yes"), turn(0.0, 0.5, "eve", "hm")],
    });
    folder.write("cuts.jsonl", cut.to_string());
    let whole = turns(&batches(&folder, &[TURNS]).unwrap());
    assert_eq!(whole, [["0-0.5 eve: hm", "0.25-1.75 ann: yes", "1.5-3 bob: no"]]);
    let middle = [TURNS, "streams.text.aligned=false", "batch.crop_seconds=1", "augment=false"];
    assert_eq!(turns(&batches(&folder, &middle).unwrap()), [["0-0.75 ann: yes", "0.5-1 bob: no"]]);
}

type Compose = for<'a> fn(Example<'a, Clip>, Example<'a, Clip>) -> Example<'a, Clip>;

/// A list of one example, which is made of the first two of another list.
struct Composed(Box<dyn ExampleList>, Compose);

impl ExampleList for Composed {
    fn num_rows(&self) -> usize {
        1
    }

    fn example(&self, _: usize) -> Result<Option<Example<'_, Clip>>> {
        Ok(self.0.example(0)?.zip(self.0.example(1)?).map(|(one, other)| self.1(one, other)))
    }

    fn locate(&self, row: usize) -> Location {
        self.0.locate(row)
    }

    fn identity(&self) -> ListIdentity {
        self.0.identity()
    }
}

/// The waveform and the supervisions of what `compose` makes of `a.wav` and `b.wav`.
fn rendered(compose: Compose, batching: framefeed::Batching) -> (Vec<f32>, Vec<String>) {
    let (folder, io) = (table(), Io::default());
    let options = ManifestOptions::from(InputFiles::new("", folder.path("table.csv")));
    let manifest = Arc::new(Manifest::table(&options).unwrap());
    let reader = Arc::new(manifest.clip_reader("audio", &AudioOptions::default()).unwrap());
    let wanted = WantedFields {
        audio: vec![("audio", "audio", &reader)],
        values: vec![SUPERVISIONS],
        ..Default::default()
    };
    let list = Composed(manifest.example_lists(&wanted).unwrap().remove(0), compose);

    let origins = ["audio", SUPERVISIONS].map(|field| StreamOrigin::Field(field.into()));
    let streams = vec![
        FieldStream::new("audio", FieldReading::Audio(reader)),
        FieldStream::new("turns", FieldReading::Supervisions),
    ];
    let corpora =
        Corpora::open(streams, vec![CorpusPart::new("x", vec![Box::new(list)], origins.into())], &io);
    let builder = Builder::new().source(Source::new(corpora.unwrap())).batch(batching).augment(false);
    let batches: Vec<_> = builder.open().unwrap().map(Result::unwrap).collect();
    let samples = batches[0].stream("audio").unwrap().matrix::<f32>().unwrap();
    (samples.iter().copied().collect(), turns(&batches).remove(0))
}

fn stretch(file: usize, samples: std::ops::Range<usize>) -> Vec<f32> {
    samples.map(|n| sample(file, n)).collect()
}

#[test]
fn a_window_is_that_stretch_of_its_recording() {
    let (samples, turns) = rendered(|_, long| long.cropped(0.5, 1.25).cropped(0.25, 5.0), Default::default());
    assert_eq!((samples, turns), (stretch(2, 6000..14_000), vec!["0-1 bob: two".into()]));
}

fn power(samples: &[f32]) -> f64 {
    samples.iter().map(|&sample| f64::from(sample).powi(2)).sum::<f64>() / samples.len() as f64
}

/// `a.wav`, and from 0.5 s on a second of `b.wav` that lies 6 dB below it.
fn mixture<'a>(mut one: Example<'a, Clip>, other: Example<'a, Clip>) -> Example<'a, Clip> {
    let window = other.cropped(0.25, 1.0).tracks.remove(0);
    let below = MixedTrack { offset: 0.5, snr_db: Some(6.0), ..window.into() };
    one.tracks[0].clip = Clip::mixed(vec![one.tracks[0].clone().into(), below]);
    one
}

#[test]
fn a_level_counts_from_all_of_each_track_and_a_window_keeps_it() {
    let (one, other) = (stretch(1, 0..8000), stretch(2, 2000..10_000));
    let gain = (power(&one) / power(&other) / 10_f64.powf(0.6)).sqrt() as f32;
    let (samples, _) = rendered(mixture, Default::default());
    assert_eq!(samples.len(), 12_000);
    for (n, found) in samples.iter().enumerate() {
        let expected = one.get(n).unwrap_or(&0.0) + n.checked_sub(4000).map_or(0.0, |n| gain * other[n]);
        assert!((found - expected).abs() < 1e-7, "{n}: {found}, expected {expected}");
    }
    let (window, _) = rendered(|one, other| mixture(one, other).cropped(1.125, 0.25), Default::default());
    assert_eq!(window, samples[9000..11_000]);
}

#[test]
fn a_silent_track_or_reference_leaves_the_levels_alone() {
    let compose: Compose = |mut one, _| {
        let at_level = |clip| MixedTrack { snr_db: Some(10.0), ..MixedTrack::new(clip, 0.0) };
        let silence = || Clip::mixed(vec![MixedTrack::new(Clip::silence(RATE, 0.5), 0.0)]);
        let inner = Clip::mixed(vec![one.tracks[0].clone().into(), at_level(silence())]);
        one.tracks[0].clip = Clip::mixed(vec![MixedTrack::new(silence(), 0.0), at_level(inner)]);
        one
    };
    assert_eq!(rendered(compose, Default::default()).0, stretch(1, 0..8000));
}
