//! What is done to the waveforms of a stream.

use std::fmt::{self, Display, Formatter};

use framefeed::{AugmentConfig, CodecConfig, CodecKind, Config};
use serde::Serialize;

#[derive(Serialize)]
pub(super) struct AugmentSummary {
    /// The keys of `augment`, in the order in which they apply.
    steps: Vec<String>,
    /// Those that a validation set gets.
    in_validation: Vec<String>,
}

impl AugmentSummary {
    pub(super) fn of(config: &Config, stream: &str) -> Option<Self> {
        let mut evaluating = config.clone();
        evaluating.evaluate = true.into();
        let [steps, in_validation] = [config, &evaluating].map(|own| steps(&own.applied_augment(stream)));
        (!steps.is_empty()).then_some(Self { steps, in_validation })
    }
}

fn steps(table: &AugmentConfig) -> Vec<String> {
    let codec = |own: &CodecConfig| {
        let line = |kinds: &Vec<CodecKind>| Vec::from_iter(kinds.iter().map(ToString::to_string)).join(" + ");
        format!("codec ({})", Vec::from_iter(own.kinds.iter().map(line)).join(" or "))
    };
    let all = [
        (!table.speed.is_empty()).then(|| "speed".into()),
        table.reverb.as_ref().map(|_| "reverb".into()),
        table.early_reverb.as_ref().map(|early| format!("early_reverb (of {})", early.of)),
        match table.noise.len() {
            0 => None,
            1 => Some("noise".into()),
            sets => Some(format!("noise (one of {sets} sets)")),
        },
        table.gain_db.map(|_| "gain_db".into()),
        table.clip.as_ref().map(|_| "clip".into()),
        table.codec.as_ref().map(codec),
        table.drop.as_ref().map(|_| "drop".into()),
        (table.dither > 0.0).then(|| "dither".into()),
    ];
    all.into_iter().flatten().collect()
}

impl Display for AugmentSummary {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}; in validation ", self.steps.join(", "))?;
        match &self.in_validation {
            own if own.is_empty() => f.write_str("none"),
            own if *own == self.steps => f.write_str("all, with fixed draws"),
            own => write!(f, "{}, with fixed draws", own.join(", ")),
        }
    }
}
