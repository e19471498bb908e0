//! Renders an example again, for what its minibatch does not hold: its fields, its turns and its audio.

use framefeed_core::{DenseSamples, Rate, RawSamples, Result, Supervision};
use framefeed_corpus::{Description, Fields, LoadedChunks};

use super::address::Address;
use super::streams::render;
use super::timing::Timing;
use crate::corpus::Corpus;
use crate::corpus::pass::Pass;
use crate::corpus::rendition::Rendition;
use crate::step::SequenceContext;

/// What is known of an example beside its streams.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ExampleFacts {
    /// Its fields, whether or not a stream reads them.
    pub fields: Fields,
    /// Who speaks when, in its own seconds after any speed or crop.
    pub supervisions: Vec<Supervision>,
    /// How many times as fast it is played, if it is not at its own speed.
    pub speed: Option<f64>,
    /// For each talker of a mixture after the first, the dB by which it is quieter.
    pub snr_db: Vec<f64>,
    /// What the steps [tell](crate::SequenceStep::describe) of their draws, each with the number of its stream.
    pub effects: Vec<(usize, String)>,
}

/// The audio that a stream's features were computed from.
#[derive(Clone)]
#[non_exhaustive]
pub struct Sound {
    /// The stream's number.
    pub stream: usize,
    /// Its samples, after any speed, crop and augmentation.
    pub samples: DenseSamples,
    /// Their rate.
    pub rate: Rate,
}

impl Corpus {
    /// What is known of an example that this corpus has delivered. It decodes no audio.
    pub fn describe(&self, rendition: &Rendition) -> Result<ExampleFacts> {
        let (address, joined) = (Address::of(self, rendition), LoadedChunks::default());
        self.unless_changed(address.open_alone(&joined).and_then(|opened| facts(address, &opened)))
    }

    /// The audio behind each stream of features, of an example that this corpus has delivered. It is rendered again.
    pub fn sounds(&self, rendition: &Rendition) -> Result<Vec<Sound>> {
        if self.streams.iter().all(|stream| stream.sound_steps().is_none()) {
            return Ok(Vec::new());
        }
        let pass = Pass { keeps_sounds: true, ..rendition.pass };
        let (address, joined) = (Address { pass, ..Address::of(self, rendition) }, LoadedChunks::default());
        let rendered = address.open_alone(&joined).and_then(|opened| render(address, opened, false));
        let sounds = self.unless_changed(rendered)?.sounds.into_iter();
        Ok(sounds.map(|(stream, samples, rate)| Sound { stream, samples, rate }).collect())
    }
}

pub(crate) fn facts(address: Address<'_>, opened: &[RawSamples]) -> Result<ExampleFacts> {
    let Address { corpus, chunk, sequence, pass, take } = address;
    let described = corpus.composer().zip(corpus.number_of(chunk, sequence));
    let described = described.map(|((_, corpora), number)| corpora.describe(number, take)).transpose();
    let Description { fields, supervisions } =
        described.map_err(|error| address.named(error))?.unwrap_or_default();
    let is_audio = |stream: usize| matches!(opened[stream], RawSamples::Audio(_));
    let timing = Timing::draw(address, opened.iter().map(RawSamples::len).collect(), is_audio, false);
    Ok(ExampleFacts {
        fields,
        supervisions: timing.map_err(|error| address.named(error))?.time_map().supervisions(&supervisions),
        speed: Some(corpus.example_speed(pass)).filter(|&speed| speed != 1.0),
        snr_db: take.iter().flat_map(|take| &take.parts).filter_map(|part| part.snr_db).collect(),
        effects: effects(address),
    })
}

fn effects(address: Address<'_>) -> Vec<(usize, String)> {
    let (Address { corpus, chunk, sequence, pass, .. }, random) = (address, &address.random_context());
    let mut all = Vec::new();
    for (number, stream) in corpus.streams.iter().enumerate() {
        let speed = corpus.speed_of(chunk, sequence, number, pass);
        let steps = stream.options.steps.iter().filter(|step| random.augments || !step.is_augmentation());
        for (place, step) in steps.enumerate() {
            let context = SequenceContext { random, stream: stream.name(), speed, place, unpadded: None };
            all.extend(step.describe(&context).into_iter().map(|effect| (number, effect)));
        }
    }
    all
}
