//! A position in the form that users store.

use std::collections::BTreeMap;
use std::path::Path;

use framefeed_core::{Error, ErrorKind, Result};
use framefeed_io::files;
use framefeed_io::files::StampedFile;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::fingerprint::HASHED;
use crate::options::is_default;
use crate::schedule::Standing;
use crate::{Batching, Fingerprint, Mode, Order, Position, Split};

const FORMAT: &str = "framefeed-state";
const VERSION: u64 = 1;
/// The options that only make up windows and cut them.
const OF_A_WINDOW: &[&str] = &[
    "order.window",
    "order.scatter",
    "batch.bucket",
    "batch.bucket_group",
    "batch.max_sequences",
    "batch.lanes",
    "batch.quadratic",
    "batch.one_corpus",
    "batch.per_speaker",
    "max_in_batch",
];

/// The options that set the order, named as in the config. Those without effect are 0.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct OrderOptions {
    #[serde(rename = "order.shuffle")]
    shuffle: bool,
    #[serde(rename = "order.seed")]
    seed: u64,
    #[serde(rename = "order.window")]
    window: usize,
    #[serde(rename = "order.cross_sweeps")]
    cross_sweeps: bool,
    #[serde(rename = "order.split")]
    split: Split,
    #[serde(rename = "order.epoch_size")]
    epoch_size: u64,
    #[serde(rename = "batch.mode")]
    mode: Mode,
    #[serde(rename = "batch.bucket")]
    bucket: bool,
    #[serde(rename = "batch.bucket_group")]
    bucket_group: usize,
    #[serde(rename = "batch.truncation")]
    truncation: usize,
    #[serde(rename = "batch.queue_ahead", default, skip_serializing_if = "is_default")]
    queue_ahead: bool,
    #[serde(rename = "order.epoch_steps", default, skip_serializing_if = "is_default")]
    epoch_steps: u64,
    #[serde(rename = "order.scatter", default, skip_serializing_if = "is_default")]
    scatter: bool,
    #[serde(rename = "batch.crop", default, skip_serializing_if = "is_default")]
    crop: usize,
    #[serde(rename = "batch.repeat_short", default, skip_serializing_if = "is_default")]
    repeat_short: bool,
    #[serde(rename = "batch.max_sequences", default, skip_serializing_if = "is_default")]
    max_sequences: usize,
    #[serde(rename = "batch.lanes", default, skip_serializing_if = "is_default")]
    lanes: usize,
    #[serde(rename = "batch.quadratic", default, skip_serializing_if = "is_default")]
    quadratic: usize,
    #[serde(rename = "batch.one_corpus", default, skip_serializing_if = "is_default")]
    one_corpus: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    max_in_batch: BTreeMap<String, u64>,
    #[serde(rename = "batch.per_speaker", default, skip_serializing_if = "is_default")]
    per_speaker: usize,
}

/// A reader's [`Position`], with what is needed to refuse it for another corpus or order.
///
/// Its JSON form is versioned, and opens in every later release.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "StoredState")]
pub struct State(StoredState);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredState {
    format: String,
    version: u64,
    corpus: Fingerprint,
    options: OrderOptions,
    position: Position,
    /// Each corpus's place, from which a run with other corpora goes on.
    #[serde(default, skip_serializing_if = "is_default")]
    standing: Option<Standing>,
}

impl From<State> for StoredState {
    fn from(state: State) -> Self {
        state.0
    }
}

impl TryFrom<Value> for State {
    type Error = Error;

    fn try_from(json: Value) -> Result<Self> {
        if json["format"] != FORMAT {
            return Err(refusal(format!("this is not a reader's state: expected \"format\": {FORMAT:?}")));
        }
        if json["version"] != VERSION {
            let found = &json["version"];
            return Err(refusal(format!(
                "the state has version {found}, but this release reads version {VERSION}"
            )));
        }
        serde_json::from_value(json)
            .map(Self)
            .map_err(|error| refusal(format!("the state is damaged: {error}")))
    }
}

impl State {
    /// The state of a plan with these options, at `position`.
    pub fn new(corpus: Fingerprint, order: &Order, batching: &Batching, position: Position) -> Self {
        let batching = batching.clone().within(order);
        let options = OrderOptions {
            shuffle: order.shuffle,
            seed: order.seed,
            window: batching.window_in(order).unwrap_or(0),
            cross_sweeps: order.cross_sweeps,
            split: order.split,
            epoch_size: order.epoch_size.unwrap_or(0),
            mode: batching.mode,
            bucket: batching.is_bucketed(),
            bucket_group: if batching.is_bucketed() && !batching.keeps_order {
                batching.bucket_group
            } else {
                0
            },
            truncation: batching.truncation.filter(|_| batching.mode == Mode::Bptt).unwrap_or(0),
            queue_ahead: batching.queue_ahead && batching.mode == Mode::Bptt,
            epoch_steps: order.epoch_steps.unwrap_or(0),
            scatter: order.scatter == Some(true) && order.shuffle,
            crop: batching.crop.unwrap_or(0),
            repeat_short: batching.repeat_short,
            max_sequences: batching.max_sequences.filter(|_| batching.is_cut_ahead()).unwrap_or(0),
            lanes: batching.lanes.unwrap_or(0),
            quadratic: batching.quadratic.unwrap_or(0),
            one_corpus: batching.one_corpus,
            per_speaker: batching.per_speaker.unwrap_or(0),
            max_in_batch: batching.stream_bounds.into_iter().collect(),
        };
        let (standing, position) = (position.standing(), Position { ledger: Default::default(), ..position });
        Self(StoredState { format: FORMAT.into(), version: VERSION, corpus, options, position, standing })
    }

    /// The position.
    pub fn position(&self) -> &Position {
        &self.0.position
    }

    pub(crate) fn corpus(&self) -> &Fingerprint {
        &self.0.corpus
    }

    pub(crate) fn standing(&self) -> Option<&Standing> {
        self.0.standing.as_ref()
    }

    pub(crate) fn refusal_of_corpus(&self, current: &Fingerprint) -> Error {
        refusal(format!(
            "the state is of another corpus: it had {}, and this one has {current}; {HASHED}",
            self.0.corpus
        ))
    }

    /// Whether both have the same of the bounds that a run may change.
    pub(crate) fn has_bounds_of(&self, other: &Self) -> bool {
        let [one, other] = [self, other].map(|state| {
            let OrderOptions { quadratic, one_corpus, max_in_batch, per_speaker, .. } = &state.0.options;
            (quadratic, one_corpus, max_in_batch, per_speaker)
        });
        one == other
    }

    /// The options under which its window was planned, where they can differ from today's. `None` if that took more
    /// than the sequences' lengths.
    pub(crate) fn options_over(&self, order: &Order, batching: &Batching) -> Option<(Order, Batching)> {
        let (saved, set) = (&self.0.options, |value: usize| (value > 0).then_some(value));
        let order = Order {
            window: set(saved.window).unwrap_or(order.window),
            scatter: Some(saved.scatter),
            temperature: None,
            sweeps: None,
            max_samples: None,
            endless: true,
            ..order.clone()
        };
        let batching = Batching {
            bucket: Some(saved.bucket),
            bucket_group: saved.bucket_group.max(1),
            max_sequences: set(saved.max_sequences),
            lanes: set(saved.lanes),
            quadratic: set(saved.quadratic),
            one_corpus: saved.one_corpus,
            per_speaker: None,
            stream_bounds: Vec::new(),
            counts_steps: false,
            ..batching.clone()
        };
        let is_plain =
            saved.max_in_batch.is_empty() && saved.per_speaker == 0 && self.0.position.course.is_none();
        is_plain.then_some((order, batching))
    }

    /// Refuses, with the cause, unless this state has the corpus and the options of `current`.
    pub fn check_matches(&self, current: &Self) -> Result<()> {
        if self.corpus() != current.corpus() {
            return Err(self.refusal_of_corpus(current.corpus()));
        }
        self.check_options(current, &[])
    }

    /// The same for the options that must stay when the rest of a window is cut anew.
    pub(crate) fn check_order_matches(&self, current: &Self) -> Result<()> {
        self.check_options(current, OF_A_WINDOW)
    }

    fn check_options(&self, current: &Self, free: &[&str]) -> Result<()> {
        let (saved, now) = (&self.0, &current.0);
        let [saved, now] = [saved, now].map(|state| {
            let mut options = serde_json::json!(state.options);
            // A state leaves these out while they are unused.
            let OrderOptions { queue_ahead, epoch_steps, scatter, crop, repeat_short, max_sequences, .. } =
                state.options;
            (options["batch.queue_ahead"], options["order.scatter"]) = (queue_ahead.into(), scatter.into());
            (options["batch.crop"], options["batch.repeat_short"]) = (crop.into(), repeat_short.into());
            (options["order.epoch_steps"], options["batch.max_sequences"]) =
                (epoch_steps.into(), max_sequences.into());
            options["batch.lanes"] = state.options.lanes.max(1).into();
            options["batch.quadratic"] = state.options.quadratic.into();
            options["batch.one_corpus"] = state.options.one_corpus.into();
            options["batch.per_speaker"] = state.options.per_speaker.into();
            options["max_in_batch"] = serde_json::json!(state.options.max_in_batch);
            options
        });
        let changed = saved
            .as_object()
            .into_iter()
            .flatten()
            .filter(|&(name, value)| now[name] != *value && !free.contains(&&**name));
        let changes: Vec<_> =
            changed.map(|(name, value)| format!("{name} was {value} and is {}", now[name])).collect();
        if changes.is_empty() {
            return Ok(());
        }
        Err(refusal(format!("the state was saved with other options: {}", changes.join("; "))))
    }

    /// The state as one line of JSON.
    pub fn to_json(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// Reads what [`to_json`](Self::to_json) wrote.
    pub fn from_json(json: impl AsRef<[u8]>) -> Result<Self> {
        let json = serde_json::from_slice::<Value>(json.as_ref());
        json.map_err(|error| refusal(format!("the state is not valid JSON: {error}")))?.try_into()
    }

    /// Writes the state to a file, atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        files::write_atomically(path.as_ref(), (self.to_json() + "\n").as_bytes())
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(file: impl Into<StampedFile>) -> Result<Self> {
        let file = file.into();
        Self::from_json(file.read_text()?).map_err(|error| error.in_file(file.path()))
    }
}

fn refusal(message: String) -> Error {
    Error::new(ErrorKind::State, message)
}
