//! The tables of `augment` for clipping, codecs and drops.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;

use derive_setters::Setters;
use framefeed_audio::{MAX_RATE, OpusRoundTrip};
use framefeed_core::{Error, Result};
use serde::{Deserialize, Deserializer};

use super::ranges::{always, check, check_interval, counts, interval, one_or_more};

const SHARE: RangeInclusive<f64> = 0.0..=1.0;
const HERTZ: RangeInclusive<f64> = 0.0..=MAX_RATE as f64;

/// `augment.clip`: cuts off the peaks.
#[derive(Clone, Debug, PartialEq, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct ClipConfig {
    /// The lowest and the highest limit, as a share of the peak. Default: 0.1 to 0.9.
    #[serde(deserialize_with = "interval")]
    pub level: Option<[f64; 2]>,
    /// The share of the utterances that are clipped. Default: 1.
    pub probability: f64,
}

impl Default for ClipConfig {
    fn default() -> Self {
        Self { level: None, probability: always() }
    }
}

impl ClipConfig {
    pub(super) fn validate(&self) -> Result<()> {
        check("clip.probability", self.probability, SHARE)?;
        check_interval("clip.level", self.level, 0.001..=1.0)
    }
}

/// What a line does to the audio that is sent over it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CodecKind {
    /// Rounds to the levels of G.711's µ-law.
    Ulaw,
    /// Keeps only a band of frequencies.
    Narrowband,
    /// Encodes and decodes with Opus.
    Opus,
    /// Silences some packets.
    PacketLoss,
}

impl Display for CodecKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Ulaw => "ulaw",
            Self::Narrowband => "narrowband",
            Self::Opus => "opus",
            Self::PacketLoss => "packet_loss",
        })
    }
}

/// `augment.codec`: sends the audio over a line.
#[derive(Clone, Debug, PartialEq, Deserialize, Setters)]
#[serde(deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct CodecConfig {
    /// The lines, of which one is drawn. Each applies its kinds in turn.
    #[serde(deserialize_with = "lines")]
    pub kinds: Vec<Vec<CodecKind>>,
    /// The share of the utterances that get one. Default: 1.
    #[serde(default = "always")]
    pub probability: f64,
    /// For Opus, the lowest and the highest bits a second. Default: 6,000 to 32,000.
    #[serde(default, deserialize_with = "interval")]
    pub bit_rate: Option<[f64; 2]>,
    /// For a narrow band, the range of its lower edge. Default: 300.
    #[serde(default, deserialize_with = "interval")]
    pub low_hz: Option<[f64; 2]>,
    /// For a narrow band, the range of its upper edge. Default: 3,400.
    #[serde(default, deserialize_with = "interval")]
    pub high_hz: Option<[f64; 2]>,
    /// The lowest and the highest chance that a packet is lost. Default: 0.05 to 0.2.
    #[serde(default, deserialize_with = "interval")]
    pub loss: Option<[f64; 2]>,
    /// The shortest and the longest packets. Default: 0.02.
    #[serde(default, deserialize_with = "interval")]
    pub packet_seconds: Option<[f64; 2]>,
}

fn lines<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Vec<CodecKind>>, D::Error> {
    struct Line(Vec<CodecKind>);

    impl<'de> Deserialize<'de> for Line {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            one_or_more(deserializer).map(Self)
        }
    }

    Ok(one_or_more(deserializer)?.into_iter().map(|Line(kinds)| kinds).collect())
}

impl CodecConfig {
    /// One of these kinds for every utterance.
    pub fn new(kinds: impl IntoIterator<Item = CodecKind>) -> Self {
        let kinds = kinds.into_iter().map(|kind| vec![kind]).collect();
        let [bit_rate, low_hz, high_hz, loss, packet_seconds] = [None; _];
        Self { kinds, probability: always(), bit_rate, low_hz, high_hz, loss, packet_seconds }
    }

    pub(crate) fn has(&self, kind: CodecKind) -> bool {
        self.kinds.iter().flatten().any(|own| *own == kind)
    }

    /// The ranges of a narrow band's lower and upper edge.
    pub(crate) fn edges(&self) -> [[f64; 2]; 2] {
        [self.low_hz.unwrap_or([300.0; 2]), self.high_hz.unwrap_or([3400.0; 2])]
    }

    pub(super) fn validate(&self) -> Result<()> {
        if self.kinds.is_empty() || self.kinds.iter().any(Vec::is_empty) {
            return Err(Error::config("augment.codec.kinds has an empty list"));
        }
        check("codec.probability", self.probability, SHARE)?;
        let [fewest, most] = OpusRoundTrip::BIT_RATES.map(f64::from);
        for (key, interval, range, kind) in [
            ("codec.bit_rate", self.bit_rate, fewest..=most, CodecKind::Opus),
            ("codec.low_hz", self.low_hz, HERTZ, CodecKind::Narrowband),
            ("codec.high_hz", self.high_hz, HERTZ, CodecKind::Narrowband),
            ("codec.loss", self.loss, SHARE, CodecKind::PacketLoss),
            ("codec.packet_seconds", self.packet_seconds, 0.001..=1.0, CodecKind::PacketLoss),
        ] {
            if interval.is_some() && !self.has(kind) {
                return Err(Error::config(format!("augment.{key} needs \"{kind}\" among the `kinds`")));
            }
            check_interval(key, interval, range)?;
        }
        let [[_, low], [high, _]] = self.edges();
        if low >= high {
            return Err(Error::config(format!(
                "augment.codec.low_hz is {low}; it must be below high_hz, {high}"
            )));
        }
        Ok(())
    }
}

/// `augment.drop`: silences stretches of time, and takes out bands of frequencies.
#[derive(Clone, Debug, PartialEq, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct DropConfig {
    /// The fewest and the most stretches.
    #[serde(deserialize_with = "counts")]
    pub chunks: Option<[u32; 2]>,
    /// The shortest and the longest stretch. Default: 0.02 to 0.2.
    #[serde(deserialize_with = "interval")]
    pub seconds: Option<[f64; 2]>,
    /// The fewest and the most bands.
    #[serde(deserialize_with = "counts")]
    pub bands: Option<[u32; 2]>,
    /// The narrowest and the widest band. Default: 200 to 600.
    #[serde(deserialize_with = "interval")]
    pub width_hz: Option<[f64; 2]>,
    /// The share of the utterances that lose any. Default: 1.
    pub probability: f64,
}

impl Default for DropConfig {
    fn default() -> Self {
        Self { chunks: None, seconds: None, bands: None, width_hz: None, probability: always() }
    }
}

impl DropConfig {
    pub(super) fn validate(&self) -> Result<()> {
        let lacking = match (self.chunks, self.bands) {
            (None, _) if self.seconds.is_some() => Some("augment.drop.seconds needs `chunks`"),
            (_, None) if self.width_hz.is_some() => Some("augment.drop.width_hz needs `bands`"),
            (None, None) => Some("augment.drop needs `chunks` or `bands`"),
            _ => None,
        };
        if let Some(message) = lacking {
            return Err(Error::config(format!("{message}: how many, such as [0, 3]")));
        }
        check("drop.probability", self.probability, SHARE)?;
        check_interval("drop.chunks", self.chunks, 0..=10_000)?;
        check_interval("drop.seconds", self.seconds, 0.0..=60.0)?;
        check_interval("drop.bands", self.bands, 0..=100)?;
        check_interval("drop.width_hz", self.width_hz, 1.0..=*HERTZ.end())
    }
}
