//! The config's `[order]` and `[batch]`, and the rank.

use std::ops::Range;
use std::time::Duration;

use derive_setters::Setters;
use framefeed_core::{Error, LayoutKind, Rate, Result, limits};
use serde::{Deserialize, Serialize};

const MAX_WORLD: u64 = 1 << 20;
/// Each rank plans the slots of all, at 40 bytes a slot, and lays out its own at about 200.
const MAX_SLOTS: u64 = 1 << 22;
const MAX_OWN_SLOTS: u64 = 1 << 20;
const MAX_BUCKET_GROUP: u64 = 1 << 16;
const DEFAULT_SIZE: u64 = 16384;
/// The size of a batch that only `max_sequences` bounds: the most cells that an array can have.
const UNBOUNDED: u64 = i32::MAX as u64;

/// How the work is shared among ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Split {
    /// Whole batches are dealt out, equally many to each rank.
    #[default]
    Batches,
    /// Each rank takes a slice of every batch.
    Slices,
    /// Each rank reads only its own chunks. Ranks then take different numbers of steps.
    Chunks,
    /// Ranks take the run's sequences, or frames, in turn, and each cuts its own batches, as in CNTK
    /// 2.7 without shuffling. Ranks then take different numbers of steps.
    Sequences,
}

impl Split {
    /// Whether each rank goes at its own pace, and so has its own position.
    pub fn is_independent(self) -> bool {
        matches!(self, Self::Chunks | Self::Sequences)
    }
}

/// The order of the samples and the length of the run: the config's `[order]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct Order {
    /// Whether each sweep is shuffled. Default: true.
    pub shuffle: bool,
    /// The seed of the shuffle and of random transforms. Default: 0.
    pub seed: u64,
    /// The chunks that are shuffled together. Default: 128.
    pub window: usize,
    /// The sweeps to run. Default: 1, unless `max_samples` or `endless` is set.
    pub sweeps: Option<u64>,
    /// The samples to run for, over all ranks. A sequence is taken if it starts before this.
    pub max_samples: Option<u64>,
    /// Whether to run for ever.
    pub endless: bool,
    /// Whether a minibatch may span two sweeps.
    pub cross_sweeps: bool,
    /// How the work is shared among ranks.
    pub split: Split,
    /// The samples in an epoch, over all ranks. Default: an epoch is a sweep.
    pub epoch_size: Option<u64>,
    /// The steps in an epoch, in place of `epoch_size`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epoch_steps: Option<u64>,
    /// Whether a window is drawn from the whole corpus, rather than from runs of it. Default: only for corpora
    /// of separate audio files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scatter: Option<bool>,
    /// For corpora without weights: their shares follow their hours to this power.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
}

/// A valid temperature is never NaN.
impl Eq for Order {}

impl Default for Order {
    fn default() -> Self {
        Self {
            shuffle: true,
            seed: 0,
            window: 128,
            sweeps: None,
            max_samples: None,
            endless: false,
            cross_sweeps: false,
            split: Split::default(),
            epoch_size: None,
            epoch_steps: None,
            scatter: None,
            temperature: None,
        }
    }
}

impl Order {
    /// Refuses options that contradict each other or are out of range.
    pub fn validate(&self) -> Result<()> {
        if [self.sweeps.is_some(), self.max_samples.is_some(), self.endless]
            .into_iter()
            .filter(|&set| set)
            .count()
            > 1
        {
            return Err(Error::config("set only one of order.sweeps, order.max_samples and order.endless"));
        }
        if self.epoch_size.and(self.epoch_steps).is_some() {
            return Err(Error::config("set only one of order.epoch_size and order.epoch_steps"));
        }
        if let Some(power) = self.temperature.filter(|power| !(0.0..=10.0).contains(power)) {
            return Err(Error::config(format!("order.temperature is {power}; it must be from 0 to 10")));
        }
        check_range("order.epoch_steps", self.epoch_steps, u64::MAX)?;
        check_range("order.window", Some(self.window as u64), u64::MAX)?;
        check_range("order.sweeps", self.sweeps, u64::MAX)?;
        check_range("order.max_samples", self.max_samples, u64::MAX)?;
        check_range("order.epoch_size", self.epoch_size, u64::MAX)
    }

    /// Whether epochs have a length of their own, rather than being sweeps.
    pub fn has_own_epochs(&self) -> bool {
        self.epoch_size.or(self.epoch_steps).is_some()
    }

    /// The sweeps after which the run ends; `u64::MAX` if it does not go by sweeps.
    pub fn sweep_limit(&self) -> u64 {
        self.sweeps.unwrap_or(if self.endless || self.max_samples.is_some() { u64::MAX } else { 1 })
    }
}

/// What a minibatch is made of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Mode {
    /// Single frames, shuffled across utterances.
    Frames,
    /// Whole sequences.
    #[default]
    Sequences,
    /// Pieces of sequences in fixed slots, for truncated backpropagation through time.
    Bptt,
}

/// The size and the shape of minibatches: the config's `[batch]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct Batching {
    /// What a minibatch is made of. Default: sequences.
    pub mode: Mode,
    /// Samples for each rank, or for all together under [`Split::Slices`]. Default: no bound if `max_sequences`
    /// is set, and otherwise 16,384; but a reader takes 200 seconds for whole utterances of audio.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<usize>,
    /// The size as a time of speech. If it is set, it counts in place of `size`.
    #[serde(with = "in_seconds", skip_serializing_if = "Option::is_none")]
    pub seconds: Option<Duration>,
    /// How the sequences are arranged in the arrays. It does not change the order.
    pub layout: LayoutKind,
    /// Whether to group sequences of similar length. `size` then counts the padding too. Default: only if the order
    /// is shuffled and a stream has a bound of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bucket: Option<bool>,
    /// How many bucketed batches in a row are of similar length. Ranks get similar lengths at each
    /// step if the world size divides it. Default: 8.
    pub bucket_group: usize,
    /// The time steps of a minibatch in bptt mode.
    pub truncation: Option<usize>,
    /// The slots in bptt mode. Default: `size / truncation`.
    pub slots: Option<usize>,
    /// In bptt mode, whether a slot with exactly `truncation` samples left already takes its next
    /// sequence, as in CNTK 2.7. That can leave other slots empty. Default: false.
    pub queue_ahead: bool,
    /// The most sequences in a minibatch of whole ones, however short they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_sequences: Option<usize>,
    /// With this, a sequence of `n` samples takes `n + n² / quadratic` of `size`, as attention's memory grows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quadratic: Option<usize>,
    /// The same as a time. If it is set, it counts in place of `quadratic`.
    #[serde(with = "in_seconds", skip_serializing_if = "Option::is_none")]
    pub quadratic_seconds: Option<Duration>,
    /// Whether all the sequences of a minibatch are of one corpus.
    #[serde(skip_serializing_if = "is_default")]
    pub one_corpus: bool,
    /// The sequences that a minibatch has of each of its speakers. They follow each other in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per_speaker: Option<usize>,
    /// The samples of a random stretch that is taken of each sequence, anew each time that it comes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crop: Option<usize>,
    /// The length of the crop as a time. If it is set, it counts in place of `crop`.
    #[serde(with = "in_seconds", skip_serializing_if = "Option::is_none")]
    pub crop_seconds: Option<Duration>,
    /// Whether a sequence that is shorter than the crop is repeated to that length, rather than kept as it is.
    #[serde(skip_serializing_if = "is_default")]
    pub repeat_short: bool,
    /// A crop of audio that is quieter than so many LUFS is drawn again, a few times.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crop_min_loudness: Option<f64>,
    /// The lanes that shuffled batches come from in turn, each with chunks of its own. If the world size divides
    /// this, each rank reads mostly its own chunks. Default: 1, but a reader takes 8 for shards that are read in pieces.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lanes: Option<usize>,
    /// Whether `bucket` only counts the padding, and moves no sequence. A reader that evaluates sets it.
    #[serde(skip)]
    #[setters(skip)]
    pub keeps_order: bool,
    /// The samples that each sequence takes of `size`, if its features pad it to that. A reader sets it.
    #[serde(skip)]
    #[setters(skip)]
    pub padded: Option<u64>,
    /// The streams that have a bound of their own, each with the most samples that it may have in a minibatch,
    /// padding included. A reader sets it.
    #[serde(skip)]
    #[setters(skip)]
    pub stream_bounds: Vec<(String, u64)>,
    /// Whether the weights of a mix follow the steps, so that each window's batches are counted. A reader sets it.
    #[serde(skip)]
    #[setters(skip)]
    pub counts_steps: bool,
}

/// A valid loudness is never NaN.
impl Eq for Batching {}

impl Default for Batching {
    fn default() -> Self {
        Self {
            mode: Mode::default(),
            size: None,
            seconds: None,
            layout: LayoutKind::default(),
            bucket: None,
            bucket_group: 8,
            truncation: None,
            slots: None,
            queue_ahead: false,
            max_sequences: None,
            quadratic: None,
            quadratic_seconds: None,
            one_corpus: false,
            per_speaker: None,
            crop: None,
            crop_seconds: None,
            repeat_short: false,
            crop_min_loudness: None,
            lanes: None,
            keeps_order: false,
            padded: None,
            stream_bounds: Vec::new(),
            counts_steps: false,
        }
    }
}

impl Batching {
    /// Minibatches of `size` single frames.
    pub fn frames(size: usize) -> Self {
        Self::default().mode(Mode::Frames).size(size)
    }

    /// Minibatches of whole sequences, up to `size` samples.
    pub fn sequences(size: usize) -> Self {
        Self::default().size(size)
    }

    /// Minibatches of `slots` rows by `truncation` steps.
    pub fn bptt(slots: usize, truncation: usize) -> Self {
        Self::default().mode(Mode::Bptt).slots(slots).truncation(truncation)
    }

    /// Refuses options that contradict each other or are out of range.
    pub fn validate(&self) -> Result<()> {
        let wide = |value: Option<usize>| value.map(|value| value as u64);
        check_range("batch.size", wide(self.size), limits::MAX_BATCH as u64)?;
        check_range("batch.truncation", wide(self.truncation), limits::MAX_BATCH as u64)?;
        check_range("batch.slots", wide(self.slots), MAX_SLOTS)?;
        check_range("batch.bucket_group", Some(self.bucket_group as u64), MAX_BUCKET_GROUP)?;
        if self.mode == Mode::Bptt && self.truncation.is_none() {
            return Err(Error::config("batch.mode = \"bptt\" needs batch.truncation"));
        }
        check_range("batch.max_sequences", wide(self.max_sequences), u64::MAX)?;
        check_range("batch.crop", wide(self.crop), limits::MAX_SEQUENCE as u64)?;
        if self.max_sequences.is_some() && self.mode != Mode::Sequences {
            return Err(Error::config("batch.max_sequences needs batch.mode = \"sequences\""));
        }
        check_range("batch.lanes", wide(self.lanes), MAX_BUCKET_GROUP)?;
        if let Some(least) = self.crop_min_loudness.filter(|least| !(-70.0..=0.0).contains(least)) {
            return Err(Error::config(format!(
                "batch.crop_min_loudness is {least}; it must be from -70 to 0 LUFS"
            )));
        }
        check_range("batch.quadratic", wide(self.quadratic), u64::MAX)?;
        if let Some(key) = self.cause_to_cut_ahead().filter(|_| self.mode != Mode::Sequences) {
            return Err(Error::config(format!("{key} needs batch.mode = \"sequences\"")));
        }
        self.check_speakers()?;
        check_range("batch.slots × batch.truncation", self.grid(), limits::MAX_BATCH as u64)
    }

    fn check_speakers(&self) -> Result<()> {
        let Some(count) = self.per_speaker else { return Ok(()) };
        check_range("batch.per_speaker", Some(count as u64), MAX_BUCKET_GROUP)?;
        let others =
            [("batch.lanes", self.lanes > Some(1)), ("a weight that follows the steps", self.counts_steps)];
        if let Some((key, _)) = others.into_iter().find(|(_, is_set)| *is_set) {
            return Err(Error::config(format!("batch.per_speaker cannot be used with {key}")));
        }
        match self.max_sequences.filter(|most| most % count > 0) {
            Some(most) => Err(Error::config(format!(
                "batch.max_sequences is {most}, which is no multiple of batch.per_speaker, {count}"
            ))),
            None => Ok(()),
        }
    }

    /// These options with each time that is set turned into samples, at their rate.
    pub fn at_rate(self, rate: Option<Rate>) -> Result<Self> {
        let samples = |key: &str, other: &str, time: Option<Duration>| {
            let Some(time) = time else { return Ok(None) };
            let rate = rate.ok_or_else(|| {
                Error::config(format!("batch.{key} needs a stream that knows its rate"))
                    .note(format_args!("give the stream a `frame_period`, or set batch.{other}"))
            })?;
            let samples = rate.samples(time.as_secs_f64());
            check_range(
                &format!("batch.{key} in samples at {rate}"),
                Some(samples),
                limits::MAX_BATCH as u64,
            )?;
            Ok::<_, Error>(Some(samples as usize))
        };
        let size = samples("seconds", "size", self.seconds)?.or(self.size);
        let crop = samples("crop_seconds", "crop", self.crop_seconds)?.or(self.crop);
        let quadratic = samples("quadratic_seconds", "quadratic", self.quadratic_seconds)?.or(self.quadratic);
        Ok(Self { size, seconds: None, crop, crop_seconds: None, quadratic, quadratic_seconds: None, ..self })
    }

    /// What a sequence of `len` samples takes of the size.
    pub(crate) fn cost(quadratic: Option<usize>, len: u64) -> u64 {
        len + quadratic.map_or(0, |quadratic| (len * len).div_ceil(quadratic as u64))
    }

    /// The most units that a batch of this `size` may have.
    pub(crate) fn most_units(&self, size: u64) -> u64 {
        let fitting = self
            .padded
            .and_then(|padded| size.checked_div(Self::cost(self.quadratic, padded)))
            .unwrap_or(u64::MAX)
            .max(1);
        self.max_sequences.map_or(fitting, |most| fitting.min(most as u64))
    }

    /// The samples that a minibatch has room for.
    pub fn samples(&self) -> u64 {
        let by_default = if self.max_sequences.is_some() { UNBOUNDED } else { DEFAULT_SIZE };
        self.grid().or(self.size.map(|size| size as u64)).unwrap_or(by_default)
    }

    /// In bptt mode, the cells of the slots that are asked for.
    fn grid(&self) -> Option<u64> {
        let (slots, steps) = self.slots.zip(self.truncation).filter(|_| self.mode == Mode::Bptt)?;
        Some((slots as u64).saturating_mul(steps as u64))
    }

    /// Whether sequences of similar length are grouped in `order`. Grouping by speaker takes the place of that.
    pub fn buckets_in(&self, order: &Order) -> bool {
        self.per_speaker.is_none() && self.bucket.unwrap_or(order.shuffle && !self.stream_bounds.is_empty())
    }

    /// These options as they apply in `order`.
    pub(crate) fn within(self, order: &Order) -> Self {
        let (lanes, bucket) =
            (self.lanes.filter(|&lanes| lanes > 1 && order.shuffle), self.buckets_in(order));
        Self { lanes, bucket: Some(bucket), ..self }
    }

    pub(crate) fn is_bucketed(&self) -> bool {
        self.bucket == Some(true)
    }

    /// The key for which a window is cut into batches when it is opened.
    pub(crate) fn cause_to_cut_ahead(&self) -> Option<&'static str> {
        let causes = [
            ("max_in_batch", !self.stream_bounds.is_empty()),
            ("batch.bucket", self.is_bucketed()),
            ("batch.lanes", self.lanes > Some(1)),
            ("batch.quadratic_seconds", self.quadratic.is_some() || self.quadratic_seconds.is_some()),
            ("batch.one_corpus", self.one_corpus),
            ("batch.per_speaker", self.per_speaker.is_some()),
            ("a weight that follows the steps", self.counts_steps),
        ];
        causes.into_iter().find_map(|(key, applies)| applies.then_some(key))
    }

    /// The chunks in a window. In file order a window mostly changes nothing but how much is held at once.
    pub(crate) fn window_in(&self, order: &Order) -> Option<usize> {
        (order.shuffle || self.clone().within(order).is_cut_ahead()).then_some(order.window)
    }

    /// Whether a window is cut into batches when it is opened.
    pub(crate) fn is_cut_ahead(&self) -> bool {
        self.cause_to_cut_ahead().is_some()
    }

    /// Whether a new size waits for the next sweep, because the sweep's order depends on the size.
    pub(crate) fn resizes_by_sweep(&self) -> bool {
        self.is_cut_ahead() || self.mode == Mode::Bptt
    }

    /// All the slots that `rank` plans for at this `size`, and its own among them.
    pub(crate) fn slots_of(&self, size: u64, split: Split, rank: Rank) -> Result<(usize, Range<usize>)> {
        let slots = (size / self.truncation.unwrap_or(1) as u64).max(1);
        let all = if split == Split::Batches { slots * u64::from(rank.world) } else { slots };
        check_range("the number of slots over all ranks", Some(all), MAX_SLOTS)?;
        if split == Split::Slices && all < rank.world.into() {
            return Err(Error::config(format!("{all} slots cannot be sliced among {} ranks", rank.world)));
        }
        let own = if split.is_independent() { 0..all } else { rank.slice_of(all) };
        check_range(
            "the number of slots of one rank",
            Some(own.end - own.start).filter(|&slots| slots > 0),
            MAX_OWN_SLOTS,
        )?;
        Ok((all as usize, own.start as usize..own.end as usize))
    }
}

/// One of the processes that train together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rank {
    pub(crate) index: u32,
    pub(crate) world: u32,
}

impl Rank {
    /// The only process of a run.
    pub const ONLY: Self = Self { index: 0, world: 1 };

    /// Process `index`, from 0, of `world`.
    pub fn new(index: usize, world: usize) -> Result<Self> {
        check_range("the world size", Some(world as u64), MAX_WORLD)?;
        if index >= world {
            return Err(Error::config(format!("rank {index} is not below the world size, {world}")));
        }
        Ok(Self { index: index as u32, world: world as u32 })
    }

    /// This process's number, from 0.
    pub fn index(self) -> usize {
        self.index as usize
    }

    /// The number of processes.
    pub fn world(self) -> usize {
        self.world as usize
    }

    pub(crate) fn slice_of(self, count: u64) -> Range<u64> {
        let bound = |index: u32| count * u64::from(index) / u64::from(self.world);
        bound(self.index)..bound(self.index + 1)
    }
}

impl Default for Rank {
    fn default() -> Self {
        Self::ONLY
    }
}

/// A time as a config writes it: a number of seconds.
mod in_seconds {
    use serde::de::Error;
    use serde::{Deserializer, Serializer};

    use super::{Deserialize, Duration, Serialize};

    pub(super) fn serialize<S: Serializer>(
        time: &Option<Duration>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        time.map(|time| time.as_secs_f64()).serialize(serializer)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<Duration>, D::Error> {
        let seconds = f64::deserialize(deserializer)?;
        // What is too long for a `Duration` is then refused with the limit on a batch.
        let time = (seconds >= 1e-9).then(|| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
        time.map(Some)
            .ok_or_else(|| D::Error::custom(format!("expected a number of seconds above 0, found {seconds}")))
    }
}

pub(crate) fn check_size(size: u64) -> Result<()> {
    check_range("batch.size", Some(size).filter(|&size| size != UNBOUNDED), limits::MAX_BATCH as u64)
}

fn check_range(name: &str, value: Option<u64>, limit: u64) -> Result<()> {
    match value {
        Some(0) => Err(Error::config(format!("{name} must be at least 1"))),
        Some(value) if value > limit => {
            Err(Error::config(format!("{name} is {value}, above the limit of {limit}")))
        }
        _ => Ok(()),
    }
}

/// Fields that came after the first release are left out while unused, so other states stay the same.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
