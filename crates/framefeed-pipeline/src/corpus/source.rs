//! A deserializer with the options of its streams.

use std::sync::Arc;

use derive_setters::Setters;
use framefeed_core::{Alignment, Dtype, Error, Indexed, Rate, Result, Storage, StreamInfo};
use framefeed_corpus::{AudioOptions, Corpora};
use framefeed_io::Deserializer;
use framefeed_randomizer::MixPart;
use serde::{Deserialize, Serialize};

use crate::step::SequenceStep;
use crate::transform::activity::Activity;
use crate::transform::custom::Transform;
use crate::transform::deltas::Deltas;
use crate::transform::masks::Masks;
use crate::transform::normalize::Normalize;
use crate::transform::placeholder::Placeholder;

/// Which part of a key is compared when sources are joined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum KeyMatch {
    /// The whole key.
    #[default]
    Path,
    /// Its last component, for corpora whose folders differ. It applies to a join if either side
    /// asks for it. Two keys with the same last component are an error.
    Basename,
}

/// What is done to a stream on its way into a minibatch, in the order of these fields.
#[derive(Clone, Default, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct StreamOptions {
    /// The samples in a second, for a deserializer that does not know.
    pub rate: Option<Rate>,
    /// For a stream of audio, the rate and the channels that [`compute`](Self::compute) gives a waveform.
    pub audio: Option<AudioOptions>,
    /// The steps that each whole sequence goes through. All that follows is about their result.
    #[setters(skip)]
    pub steps: Vec<Arc<dyn SequenceStep>>,
    /// The speeds of which the plan chooses one each time that a sequence comes. One of the steps must apply it;
    /// see [`SequenceStep::length_at`]. Labels with times follow it by themselves.
    pub speeds: Vec<f64>,
    /// For a stream of spans, the frames that it becomes once it has followed the speed and the crop.
    pub activity: Option<Activity>,
    /// For a stream of tokens, one that is repeated for each stretch of the audio.
    pub placeholder: Option<Placeholder>,
    /// Sequences with fewer samples in this stream are left out.
    pub min_length: Option<u32>,
    /// Sequences with more samples in this stream are left out.
    pub max_length: Option<u32>,
    /// The most samples that it may have in a minibatch, with their padding. A longer sequence comes alone.
    pub max_in_batch: Option<u32>,
    /// Whether the stream must have as many samples as the other aligned ones. Default: as the deserializer says,
    /// but true with `upsample`. With false it need not even last as long, and has its own crop and speed.
    pub aligned: Option<bool>,
    /// With `aligned` false, a name for its stretch of time. Streams with the same name get the same speed and crop.
    /// Default: its own name.
    #[setters(into)]
    pub timeline: Option<String>,
    /// The length of a crop that it draws for itself, in place of the batch's. It needs `aligned` false.
    pub crop_seconds: Option<f64>,
    /// For a stream of classes or of names, the example's speeds, each of which makes other classes.
    #[setters(into)]
    pub per_speed: Option<Vec<f64>>,
    /// Whether one file of an aligned stream may serve several keys, as one alignment does several microphones.
    pub shared_files: bool,
    /// Whether it tells what is said in the whole sequence, which a crop would make untrue.
    pub is_transcript: bool,
    /// How many times each sample is repeated. The end of an aligned stream is then cut to fit the others.
    pub upsample: Option<u32>,
    /// Whether this stream alone counts towards a minibatch's size; otherwise the longest does.
    pub defines_mb_size: bool,
    /// The shape of a stored sample, if the deserializer's is not the one wanted.
    #[setters(into)]
    pub shape: Option<Vec<usize>>,
    /// Mean and variance normalisation.
    pub normalize: Option<Normalize>,
    /// Differences to append. They lengthen a sample's first axis.
    pub deltas: Option<Deltas>,
    /// SpecAugment's masks.
    pub masks: Option<Masks>,
    /// The user's own transforms.
    #[setters(skip)]
    pub transforms: Vec<Arc<dyn Transform>>,
    /// Frames to join on the left and on the right; edges repeat. They lengthen the first axis.
    pub context: [usize; 2],
    /// Whether each sequence is one sample, to be repeated for every frame of the other streams.
    pub broadcast: bool,
    /// The type of the values in a minibatch. Default: the deserializer's.
    pub dtype: Option<Dtype>,
    /// Whether NaN and infinite values are delivered, rather than refused.
    pub allow_non_finite: bool,
    /// The id in the gaps of a stream of classes, such as -100 for PyTorch's losses.
    pub pad: i32,
    /// Whether each minibatch tells this stream's samples over all ranks.
    pub count_total: bool,
}

impl StreamOptions {
    /// Adds a step, to run after those added before it.
    pub fn step(mut self, step: impl SequenceStep + 'static) -> Self {
        self.steps.push(Arc::new(step));
        self
    }

    /// What the options up to `upsample` make of a deserializer's stream.
    pub fn after_steps(&self, read: StreamInfo) -> Result<StreamInfo> {
        let name = read.name.clone();
        let read = read.at_rate(self.rate);
        let stored = self.steps.iter().try_fold(read, |input, step| {
            if input.storage != Storage::Dense {
                return Err(Error::config("a step needs a dense stream"));
            }
            let output = step.stream(input)?;
            if (&output.name, output.storage) != (&name, Storage::Dense) {
                return Err(Error::config("a step must keep the stream's name, and leave it dense"));
            }
            output.validate().map(|()| output)
        });
        stored
            .and_then(|stored| self.in_time(self.as_activity(stored)?))
            .map_err(|error| error.context(format_args!("stream `{name}`")))
    }

    /// The rate is left unset, since it may depend on the other streams.
    fn as_activity(&self, stream: StreamInfo) -> Result<StreamInfo> {
        let Some(activity) = self.activity else { return Ok(stream) };
        if stream.storage != Storage::Spans {
            return Err(Error::config("activity needs a stream of spans"));
        }
        if self.aligned.is_some() || self.upsample.is_some() || self.broadcast {
            return Err(Error::config("activity takes no `aligned`, `upsample` or `broadcast`")
                .note("it always keeps in step with the audio"));
        }
        Ok(StreamInfo::dense(stream.name, [activity.speakers]).annotation().indexed(Indexed::Not))
    }

    fn in_time(&self, stream: StreamInfo) -> Result<StreamInfo> {
        match (self.upsample, self.broadcast) {
            (Some(0), _) => return Err(Error::config("upsample must be at least 1")),
            (_, true) if self.upsample.is_some() || self.aligned == Some(false) => {
                return Err(Error::config("a broadcast stream takes neither upsample nor aligned = false"));
            }
            _ => {}
        }
        let alignment = match (self.aligned.or((self.factor() > 1).then_some(true)), stream.alignment) {
            _ if self.broadcast && stream.storage == Storage::Classes => Alignment::Frames,
            (Some(false), _) => Alignment::Free,
            (Some(true), Alignment::Free) => Alignment::Frames,
            (_, own) => own,
        };
        let rate = stream.rate().and_then(|rate| rate.times(self.factor().into()));
        Ok(stream.at_rate(rate).alignment(alignment))
    }

    /// The times that each sample is delivered.
    pub(crate) fn factor(&self) -> u32 {
        self.upsample.unwrap_or(1)
    }

    /// Adds a transform, to run after those added before it.
    pub fn transform(mut self, transform: impl Transform + 'static) -> Self {
        self.transforms.push(Arc::new(transform));
        self
    }
}

/// What leaves a sequence out, if anything does, given its key and, if it is known, its duration in seconds.
type SequenceFilter = dyn Fn(&[u8], Option<f64>) -> Option<String> + Send + Sync;

/// A deserializer, and how its streams are read.
#[derive(Clone)]
pub struct Source {
    pub(crate) deserializer: Arc<dyn Deserializer>,
    /// The same deserializer, if its sequences are examples that can be composed and drawn.
    pub(crate) composer: Option<Arc<Corpora>>,
    pub(crate) key: KeyMatch,
    pub(crate) options: Vec<(String, StreamOptions)>,
    pub(crate) filters: Vec<Arc<SequenceFilter>>,
    pub(crate) parts: Vec<MixPart>,
    /// Whether some of what it reads is in an object store. A reader then asks ahead for what each batch needs.
    pub uses_store: bool,
}

impl Source {
    /// All the streams of `deserializer`, as they are.
    pub fn new(deserializer: impl Deserializer + 'static) -> Self {
        Self::shared(Arc::new(deserializer))
    }

    /// As [`new`](Self::new), for a deserializer that is also used elsewhere.
    pub fn shared(deserializer: Arc<dyn Deserializer>) -> Self {
        Self {
            deserializer,
            composer: None,
            key: KeyMatch::default(),
            options: Vec::new(),
            filters: Vec::new(),
            parts: Vec::new(),
            uses_store: false,
        }
    }

    /// As [`new`](Self::new), with each example composed and drawn anew whenever it comes, if the corpora ask for that.
    pub fn of_corpora(corpora: Corpora) -> Self {
        let corpora = Arc::new(corpora);
        Self { composer: Some(corpora.clone()), ..Self::shared(corpora) }
    }

    /// The streams, as the deserializer gives them.
    pub fn streams(&self) -> Vec<StreamInfo> {
        self.deserializer.streams()
    }

    /// What reads them.
    pub fn deserializer(&self) -> &Arc<dyn Deserializer> {
        &self.deserializer
    }

    /// The same, if it was made [of corpora](Self::of_corpora).
    pub fn corpora(&self) -> Option<&Arc<Corpora>> {
        self.composer.as_ref()
    }

    /// Sets which part of a key is compared.
    pub fn key(self, key: KeyMatch) -> Self {
        Self { key, ..self }
    }

    /// Leaves out the sequences of this source that are not `wanted`, whatever may be wrong with
    /// them. It is given a key, and the duration in seconds if a stream has a rate and the sequence a length.
    pub fn keeping(self, wanted: impl Fn(&[u8], Option<f64>) -> bool + Send + Sync + 'static) -> Self {
        self.leaving_out(move |key, seconds| (!wanted(key, seconds)).then(|| "keeping".into()))
    }

    /// As [`keeping`](Self::keeping), but `filter` gives the name under which the report is to count a sequence that
    /// is not wanted, and `None` for one that is.
    pub fn leaving_out(
        mut self,
        filter: impl Fn(&[u8], Option<f64>) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        self.filters.push(Arc::new(filter));
        self
    }

    /// Tells that its chunks are of several corpora, and how much of each a sweep is to have. Only the first
    /// source can be mixed, since it sets the order.
    pub fn parts(self, parts: Vec<MixPart>) -> Self {
        Self { parts, ..self }
    }

    /// Sets the options of the stream called `name`.
    pub fn stream(mut self, name: impl Into<String>, options: StreamOptions) -> Self {
        self.options.push((name.into(), options));
        self
    }
}
