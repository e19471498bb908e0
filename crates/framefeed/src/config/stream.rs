use std::path::PathBuf;

use derive_setters::Setters;
use framefeed_core::{Dtype, Error, Result};
use framefeed_corpus::ModelInputs;
use framefeed_dsp::FrontEndOptions;
use framefeed_io::files::config_paths;
use framefeed_mlf::{States, TimeUnit};
use framefeed_pipeline::{DeltaFormula, KeyMatch, Masks};
use framefeed_text::{Clean, Template, Token};
use serde::Deserialize;

use super::placeholder::PlaceholderConfig;
use super::target::Target;
use super::{AudioConfig, AugmentConfig};
use crate::Format;

/// What a mean and a variance are taken over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Per {
    /// A whole corpus, whose statistics are in a file.
    #[default]
    Global,
    /// Each utterance.
    Utterance,
    /// Each speaker, whose Kaldi CMVN statistics are in a file.
    Speaker,
}

/// A stream's `normalize` table.
#[derive(Clone, Debug, PartialEq, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct NormalizeConfig {
    /// What the mean and the variance are taken over.
    pub per: Per,
    /// The file that `framefeed stats` wrote, or Kaldi's CMVN statistics.
    #[serde(deserialize_with = "config_paths::optional")]
    #[setters(into)]
    pub stats: Option<PathBuf>,
    /// For [`Per::Speaker`], a file with lines of `utterance speaker`.
    #[serde(deserialize_with = "config_paths::optional")]
    #[setters(into)]
    pub utt2spk: Option<PathBuf>,
    /// The stream in the file of `framefeed stats`. Default: the one with this stream's name.
    #[setters(into)]
    pub stream: Option<String>,
    /// Whether to scale to a variance of 1, besides taking off the mean. Default: true.
    pub variance: bool,
}

impl Default for NormalizeConfig {
    fn default() -> Self {
        Self { per: Per::Global, stats: None, utt2spk: None, stream: None, variance: true }
    }
}

impl NormalizeConfig {
    fn validate(&self) -> Result<()> {
        match (self.per, &self.stats) {
            (Per::Global, None) => Err(Error::config("normalize needs `stats`, or per = \"utterance\"")),
            (Per::Utterance, Some(_)) => {
                Err(Error::config("normalize takes `stats` or per = \"utterance\", not both"))
            }
            (Per::Speaker, _) if self.stats.is_none() || self.utt2spk.is_none() => {
                Err(Error::config("normalize with per = \"speaker\" needs `stats` and `utt2spk`"))
            }
            (Per::Speaker, _) if self.stream.is_some() => {
                Err(Error::config("normalize takes no `stream` with per = \"speaker\""))
            }
            (Per::Global | Per::Utterance, _) if self.utt2spk.is_some() => {
                Err(Error::config("normalize takes `utt2spk` only with per = \"speaker\""))
            }
            _ => Ok(()),
        }
    }
}

/// One `[streams.NAME]` table.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct StreamConfig {
    /// The format of the files.
    pub format: Format,
    /// The files, or globs of them.
    #[serde(deserialize_with = "config_paths::one_or_more")]
    pub path: Vec<PathBuf>,
    /// Which part of a key is compared when streams are joined.
    pub key: KeyMatch,
    /// The type of the values in a minibatch.
    pub dtype: Dtype,
    /// Whether NaN and infinite values are delivered, rather than refused. Default: only for CTF, as in CNTK.
    pub allow_non_finite: Option<bool>,
    /// Where relative paths inside a script start.
    #[serde(deserialize_with = "config_paths::optional")]
    #[setters(into)]
    pub root: Option<PathBuf>,
    /// An old start of the paths inside a script, and the new one.
    pub replace_prefix: Option<(String, String)>,
    /// The values in a stored sample, or the number of classes.
    pub dim: Option<usize>,
    /// The shape of a stored sample, if it is to have more than one axis.
    #[setters(into)]
    pub shape: Option<Vec<usize>>,
    /// Sequences with fewer samples in this stream are left out.
    pub min_length: Option<u32>,
    /// Sequences with more samples in this stream are left out.
    pub max_length: Option<u32>,
    /// Whether this stream alone counts towards a minibatch's size; otherwise the longest does.
    pub defines_mb_size: bool,
    /// Whether the stream must be as long as the other aligned ones. Default: by its format.
    pub aligned: Option<bool>,
    /// A field, such as `speaker`. The stream is then read from another utterance that agrees with the example in it.
    #[setters(into)]
    pub other_of: Option<String>,
    /// The length of a crop that this stream draws for itself, in place of the batch's.
    pub crop_seconds: Option<f64>,
    /// Whether one file of an aligned stream may serve several keys, as one alignment does several microphones.
    pub shared_files: bool,
    /// How many times each sample is repeated. The end of an aligned stream is then cut to fit the others.
    pub upsample: Option<u32>,

    /// Kaldi's `segments`, whose lines cut recordings into utterances.
    #[serde(deserialize_with = "config_paths::optional")]
    #[setters(into)]
    pub segments: Option<PathBuf>,
    /// The rate and the channel of the waveforms.
    pub audio: AudioConfig,
    /// The random changes to the waveforms.
    pub augment: AugmentConfig,
    /// The features to compute from the waveforms. Default: none, and the stream is the waveform.
    pub features: Option<FrontEndOptions>,

    /// Mean and variance normalisation.
    pub normalize: Option<NormalizeConfig>,
    /// The orders of differences to append.
    pub deltas: Option<usize>,
    /// The frames on each side that one difference takes in. Default: 2.
    pub delta_window: Option<usize>,
    /// Whose differences to reproduce. Default: HTK's.
    pub delta_formula: Option<DeltaFormula>,
    /// SpecAugment's masks.
    pub masks: Option<Masks>,
    /// Frames to join on the left and on the right; edges repeat.
    pub context: [usize; 2],
    /// Whether each sequence is one frame or one class, to be repeated for every frame of the other streams.
    pub broadcast: bool,

    /// The names of the classes, in a file or in a list. Without them, each label must tell its own id.
    #[serde(deserialize_with = "file_or_names")]
    #[setters(into)]
    pub states: Option<States>,
    /// Whether the one-hot value of each segment's first frame is 2 in place of 1.
    pub phone_boundaries: bool,
    /// The label for frames that no segment covers.
    #[setters(into)]
    pub fill: Option<String>,
    /// The frame period in units of 100 ns, for files that do not tell it. Labels go by another stream's
    /// frames if that has a rate, and otherwise default to 100,000.
    pub frame_period: Option<u32>,
    /// What the labels' times count.
    pub time_unit: Option<TimeUnit>,
    /// The samples in a second, if the labels' times count those.
    pub sample_rate: Option<u32>,
    /// The tier of a TextGrid or the channel of a CTM, if there are several.
    #[setters(into)]
    pub tier: Option<String>,
    /// Whether each label is one sample, whatever its times, as for CTC training.
    pub ignore_times: bool,
    /// Whether each of the example's speeds makes another class of each class, or another name of each name.
    pub per_speed: bool,
    /// Whether class 0 is left free for CTC's blank, so that every other id is one higher.
    pub reserve_blank: bool,

    /// What is made of each example as a whole, in place of one of its fields.
    pub target: Option<Target>,
    /// For [`Target::Activity`], the number of columns.
    pub speakers: Option<usize>,
    /// For [`Target::Activity`], the milliseconds from one frame to the next. Default: the features'.
    pub frame_ms: Option<f64>,
    /// For [`Target::Whisper`], the share of the examples whose labels have times. Default: 1.
    pub timestamps: Option<f64>,
    /// For [`Target::Whisper`], the share of the windows that get the text before them as a prompt, which takes no
    /// loss. Above 0, a minibatch also has the stream `decoder_input_ids`. Default: 0.
    pub previous_text: Option<f64>,
    /// What stands between the texts of two supervisions where the speaker changes. Default: a space.
    #[setters(into)]
    pub separator: Option<String>,

    /// The steps that each text goes through, in this order. Space is then collapsed and trimmed.
    pub clean: Vec<Clean>,
    /// A text with fields, such as `"{task}: {text}"`, in place of one field alone.
    pub template: Option<Template>,
    /// A text with fields that comes before the prefix and takes no loss. A minibatch then has the
    /// [`inputs`](field@Self::inputs) too.
    pub prompt: Option<Template>,
    /// Adds the stream of the tokens that the model is fed. Default: with a `prompt`, `input_ids`.
    pub inputs: Option<ModelInputs>,
    /// A token that is repeated for each stretch of the audio.
    pub placeholder: Option<PlaceholderConfig>,
    /// Utterances whose text has fewer tokens a second are left out. For strings it counts characters.
    pub min_per_second: Option<f64>,
    /// Utterances whose text has more are left out.
    pub max_per_second: Option<f64>,

    /// How text becomes class ids: a SentencePiece model, a `tokenizer.json`, a model on the Hub, `bytes`, `chars`,
    /// `words`, `label` or `ids`. With `none` it stays strings, as it does by default unless it is numbers.
    #[setters(into)]
    pub tokenizer: Option<String>,
    /// The name for what the state list lacks. Without it, such an utterance is skipped.
    #[setters(into)]
    pub unknown: Option<String>,
    /// The tokens before each text, by name or by id. A name may have fields, as `<|{language}|>` does.
    pub prefix: Vec<Token>,
    /// The tokens after each text.
    pub suffix: Vec<Token>,
    /// The id in the gaps of a stream of classes, such as -100 for PyTorch's losses. Default: 0, but -100 for
    /// [`Target::Whisper`] and beside `inputs`.
    pub pad: Option<i32>,
    /// Whether each minibatch tells this stream's samples over all ranks. Text is then tokenised at open.
    pub count_total: bool,
    /// The most samples, such as tokens, that it may have in a minibatch, with their padding. Text is then tokenised
    /// at open.
    pub max_in_batch: Option<u32>,

    /// A Kaldi model, which turns transition ids into pdf ids, or a file with lines of `id class`.
    #[serde(deserialize_with = "config_paths::optional")]
    #[setters(into)]
    pub map: Option<PathBuf>,

    /// Whether a Kaldi script may give an object another key than its archive does.
    pub renamed_keys: bool,

    /// The stream's name in a corpus, or in a CTF or CBF file. Default: its own name.
    #[setters(into)]
    pub field: Option<String>,
    /// Whether the field is sparse. Default: false for CTF, and as the file says for CBF.
    pub sparse: Option<bool>,
    /// Whether every line of a CTF file is a sequence, whatever its id. It holds for all the
    /// streams of that file.
    pub skip_sequence_ids: bool,
}

fn file_or_names<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<States>, D::Error> {
    use serde::de::{Error, IntoDeserializer};
    use toml::Value;

    let name = |item| match item {
        Value::String(name) => Some(name),
        Value::Integer(digits) => Some(digits.to_string()),
        _ => None,
    };
    let names = match Value::deserialize(deserializer)? {
        Value::String(path) => return Ok(config_paths::optional(path.into_deserializer())?.map(States::File)),
        Value::Array(items) => items.into_iter().map(name).collect(),
        _ => None,
    };
    names
        .map(|names| Some(States::Names(names)))
        .ok_or_else(|| D::Error::custom("expected a path or a list of names"))
}

impl StreamConfig {
    /// A stream of the file or glob at `path`, with every other key at its default.
    pub fn new(format: Format, path: impl Into<PathBuf>) -> Self {
        Self { format, path: vec![path.into()], ..Self::supplied() }
    }

    /// The options of a stream of a [`source`](crate::Builder::source) of your own.
    pub fn supplied() -> Self {
        Self::default()
    }

    /// Waveforms from audio files, a folder or a `wav.scp`.
    pub fn audio_files(path: impl Into<PathBuf>) -> Self {
        Self::new(Format::Audio, path)
    }

    /// A field of the config's corpora.
    pub fn of_field(field: impl Into<String>) -> Self {
        Self::supplied().field(field)
    }

    /// Lines of a key and a value, as in Kaldi's `text`.
    pub fn text(path: impl Into<PathBuf>) -> Self {
        Self::new(Format::Text, path)
    }

    /// HTK features.
    pub fn htk(path: impl Into<PathBuf>) -> Self {
        Self::new(Format::Htk, path)
    }

    /// Labels.
    pub fn mlf(path: impl Into<PathBuf>) -> Self {
        Self::new(Format::Mlf, path)
    }

    /// Kaldi features.
    pub fn kaldi(path: impl Into<PathBuf>) -> Self {
        Self::new(Format::Kaldi, path)
    }

    /// A field of a CTF file, with samples of `dim` values.
    pub fn ctf(path: impl Into<PathBuf>, dim: usize) -> Self {
        Self::new(Format::Ctf, path).dim(dim)
    }

    /// A field of a CBF file.
    pub fn cbf(path: impl Into<PathBuf>) -> Self {
        Self::new(Format::Cbf, path)
    }

    /// Whether it has a key that only audio takes.
    pub(crate) fn asks_for_audio(&self) -> bool {
        self.features.is_some()
            || self.audio != AudioConfig::default()
            || self.augment != AugmentConfig::default()
    }

    fn check_keys_of_target(&self) -> Result<()> {
        let refusal = |key| match (self.target, Target::of_key(key)) {
            (Some(own), _) if !own.keys().contains(&key) => Some(format!("`{key}` does not apply to {own}")),
            (None, Some(other)) => Some(format!("`{key}` needs {other}")),
            _ => None,
        };
        self.field_keys().find_map(refusal).map_or(Ok(()), |message| Err(Error::config(message)))
    }

    /// Refuses a key that would be ignored. `in_corpora` are the formats in which corpora have the stream, if
    /// they serve it.
    pub(crate) fn validate_among(&self, in_corpora: &[Format]) -> Result<()> {
        [self.format].iter().chain(in_corpora).try_for_each(|format| format.check_for_stream())?;
        match self.foreign_key(in_corpora) {
            Some("path") => return Err(Error::config("missing key `format`")),
            Some(key) if self.format == Format::Supplied && !in_corpora.is_empty() => {
                return Err(Error::config(format!("`{key}` does not apply to this stream of a corpus")));
            }
            Some(key) if self.format == Format::Supplied => {
                let message =
                    format!("`{key}` does not apply to a stream of a Python source or a Rust `Source`");
                return Err(Error::config(message)
                    .note("a stream of files needs `format` and `path`, or `[corpora]`"));
            }
            Some(key) => {
                return Err(Error::config(format!("`{key}` does not apply to format = \"{}\"", self.format)));
            }
            None => {}
        }
        self.check_keys_of_target()?;
        self.validate_text_keys()?;
        if self.frame_period == Some(0) && !self.format.follows_rate() {
            return Err(Error::config("frame_period must be at least 1"));
        }
        if self.dim == Some(0) {
            return Err(Error::config("dim must be at least 1"));
        }
        self.audio.validate()?;
        self.augment.validate()?;
        self.normalize.as_ref().map_or(Ok(()), NormalizeConfig::validate)
    }
}
