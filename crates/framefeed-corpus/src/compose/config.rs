//! The tables `[windows]`, `[concatenate]` and `[overlap]`.

use derive_setters::Setters;
use framefeed_core::{Error, Result};
use serde::{Deserialize, Deserializer, Serialize};

/// The most talkers in a mixture.
const MAX_TALKERS: usize = 16;
/// Shorter windows would make an index of more entries than a front end makes frames.
const MIN_SECONDS: f64 = 0.05;
const MAX_SECONDS: f64 = 86_400.0;
const MAX_SNR_DB: f64 = 200.0;

/// How the rows of the corpora become examples, if not one each.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Composition {
    /// An example is a window of a recording.
    Windows(WindowRules),
    /// An example is several utterances in a row.
    Concatenate(ConcatenateConfig),
    /// An example is an utterance with other speakers over it.
    Overlap(OverlapConfig),
}

impl Composition {
    /// The name of its table, for messages.
    pub fn table(&self) -> &'static str {
        match self {
            Self::Windows(_) => "[windows]",
            Self::Concatenate(_) => "[concatenate]",
            Self::Overlap(_) => "[overlap]",
        }
    }

    /// The most that an example lasts, if its table says.
    pub fn seconds(&self) -> Option<f64> {
        match self {
            Self::Windows(rules) => (!rules.config.is_whole).then_some(rules.config.seconds),
            Self::Concatenate(config) => Some(config.seconds),
            Self::Overlap(_) => None,
        }
    }

    /// All that decides the examples. Saved states hold a hash of this very text, so it must never change.
    pub fn settings(&self) -> String {
        match self {
            Self::Windows(WindowRules { config, may_vary, .. }) => {
                let is_random = *may_vary && config.start.is_none_or(|start| start == WindowStart::Random);
                format!("windows {} {is_random}", config.seconds)
            }
            Self::Concatenate(ConcatenateConfig { seconds, gap_seconds, by }) => {
                format!("concatenate {seconds} {gap_seconds} {}", by.as_deref().unwrap_or_default())
            }
            Self::Overlap(OverlapConfig {
                talkers: [fewest, most], delay_seconds: [first, last], ..
            }) => {
                format!("overlap {fewest} {most} {first} {last}")
            }
        }
    }

    /// The error for a stream that has files of its own, with an entry for each utterance.
    pub fn refusal_of_joined(&self, stream: &str) -> Error {
        Error::config(format!("{} cannot cut or join `{stream}`, which has files of its own", self.table()))
            .note("every stream must read a field of [corpora]; times come in through a corpus's `supervisions`")
    }
}

/// Where in its recording a window starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WindowStart {
    /// Every `hop_seconds` from the start of each region.
    Grid,
    /// Anywhere, anew in each sweep. There are as many windows as on the grid.
    Random,
    /// With the supervision that the end of the window before has cut, or else at that end.
    Supervision,
}

/// The `[windows]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Setters)]
#[serde(deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct WindowsConfig {
    /// How long a window lasts, after any change of speed.
    pub seconds: f64,
    /// Where it starts. Default: by supervisions if a stream reads text, and otherwise at random.
    pub start: Option<WindowStart>,
    /// The time from one start on the grid to the next. Default: `seconds`.
    pub hop_seconds: Option<f64>,
    /// Whether each recording is left whole.
    #[serde(skip_deserializing)]
    #[setters(skip)]
    pub(crate) is_whole: bool,
}

impl WindowsConfig {
    /// Windows of so many seconds.
    pub fn new(seconds: f64) -> Self {
        Self { seconds, start: None, hop_seconds: None, is_whole: false }
    }

    /// One example for each recording, with all its supervisions and regions, for a tool that copies them. The
    /// index has no true length for one that is longer than a sequence can be.
    pub fn whole_recordings() -> Self {
        Self { is_whole: true, ..Self::new(MAX_SECONDS).start(WindowStart::Grid) }
    }

    /// Refuses values that are out of range.
    pub fn validate(&self) -> Result<()> {
        check_seconds("windows.seconds", self.seconds, MIN_SECONDS)?;
        self.hop_seconds.map_or(Ok(()), |hop| check_seconds("windows.hop_seconds", hop, MIN_SECONDS))
    }
}

/// A [`WindowsConfig`], with what else in a config decides where the windows lie.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct WindowRules {
    /// The table.
    pub config: WindowsConfig,
    /// The speeds at which examples are played. There are none if they keep their own.
    pub speeds: Vec<f64>,
    /// Whether a window may lie elsewhere each time that it comes. In validation it may not.
    pub may_vary: bool,
}

/// The `[concatenate]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Setters)]
#[serde(deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct ConcatenateConfig {
    /// The most that an example lasts, after any change of speed. A longer utterance comes alone.
    pub seconds: f64,
    /// The silence between two utterances. Default: 0.1.
    #[serde(default = "usual_gap")]
    pub gap_seconds: f64,
    /// A field in which the utterances of an example must agree.
    #[setters(into)]
    pub by: Option<String>,
}

fn usual_gap() -> f64 {
    0.1
}

impl ConcatenateConfig {
    /// Examples of up to so many seconds.
    pub fn new(seconds: f64) -> Self {
        Self { seconds, gap_seconds: usual_gap(), by: None }
    }

    /// Refuses values that are out of range.
    pub fn validate(&self) -> Result<()> {
        check_seconds("concatenate.seconds", self.seconds, MIN_SECONDS)?;
        check_seconds("concatenate.gap_seconds", self.gap_seconds, 0.0)?;
        if self.gap_seconds >= self.seconds {
            return Err(Error::config("concatenate.gap_seconds must be less than concatenate.seconds"));
        }
        Ok(())
    }
}

/// The `[overlap]` table. Each value is drawn uniformly from its range, which may be written as one number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct OverlapConfig {
    /// The speakers in a mixture. Default: 2.
    #[serde(deserialize_with = "number_or_range")]
    pub talkers: [usize; 2],
    /// How long after the start of the one before each starts. Default: 0.5 to 2.
    #[serde(deserialize_with = "number_or_range")]
    pub delay_seconds: [f64; 2],
    /// How far below the first talker each other one is. Default: -5 to 5.
    #[serde(deserialize_with = "number_or_range")]
    pub snr_db: [f64; 2],
}

impl Default for OverlapConfig {
    fn default() -> Self {
        Self { talkers: [2, 2], delay_seconds: [0.5, 2.0], snr_db: [-5.0, 5.0] }
    }
}

impl OverlapConfig {
    /// Refuses values that are out of range.
    pub fn validate(&self) -> Result<()> {
        check_range("talkers", self.talkers.map(|own| own as f64), [1.0, MAX_TALKERS as f64])?;
        check_range("delay_seconds", self.delay_seconds, [0.0, MAX_SECONDS])?;
        check_range("snr_db", self.snr_db, [-MAX_SNR_DB, MAX_SNR_DB])
    }
}

fn number_or_range<'de, D: Deserializer<'de>, T: Deserialize<'de> + Copy>(
    from: D,
) -> Result<[T; 2], D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a number, or a range as [low, high]")]
    enum Written<T> {
        Number(T),
        Range([T; 2]),
    }
    Ok(match Written::deserialize(from)? {
        Written::Number(only) => [only, only],
        Written::Range(range) => range,
    })
}

fn check_seconds(key: &str, seconds: f64, least: f64) -> Result<()> {
    if (least..=MAX_SECONDS).contains(&seconds) {
        return Ok(());
    }
    Err(Error::config(format!("{key} is {seconds}; it must be from {least} to the limit of {MAX_SECONDS}")))
}

fn check_range(key: &str, [low, high]: [f64; 2], [least, most]: [f64; 2]) -> Result<()> {
    if least <= low && low <= high && high <= most {
        return Ok(());
    }
    Err(Error::config(format!("overlap.{key} is [{low}, {high}]; expected {least} ≤ low ≤ high ≤ {most}")))
}
