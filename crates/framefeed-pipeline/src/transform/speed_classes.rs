//! Makes another class of each class at each speed, as a faster voice sounds like another speaker's.

use std::sync::Arc;

use framefeed_core::{ClassNames, ClassSamples, Error, Result, Samples, Storage, StreamInfo};

/// The classes of a stream at all the speeds. Those at a speed of 1 keep their ids, and a block of equally many
/// follows for each other speed, in listed order.
#[derive(Clone)]
pub(crate) struct SpeedClasses {
    /// Each speed but 1, once.
    speeds: Vec<f64>,
    /// The stream at a speed of 1.
    original: StreamInfo,
}

impl SpeedClasses {
    pub(crate) fn new(original: &StreamInfo, all_speeds: &[f64]) -> Result<Self> {
        if !matches!(original.storage, Storage::Classes | Storage::Text) {
            return Err(Error::config("per_speed needs a stream of classes or of names")
                .note("tokenizer = \"label\" makes one"));
        }
        let mut speeds = Vec::new();
        for &speed in all_speeds.iter().filter(|&&speed| speed != 1.0) {
            speeds.extend((!speeds.contains(&speed)).then_some(speed));
        }
        Ok(Self { speeds, original: original.clone() })
    }

    /// The stream with all the classes.
    pub(crate) fn stream(&self) -> StreamInfo {
        let mut stream = self.original.clone();
        if stream.storage == Storage::Classes {
            stream.shape = vec![stream.dim().saturating_mul(self.speeds.len() + 1)];
        }
        if stream.class_names().is_some() { stream.named(Arc::new(self.clone())) } else { stream }
    }

    /// What the stream has when the example is played at `speed`.
    pub(crate) fn at_speed(&self, samples: Samples, speed: f64) -> Result<Samples> {
        let Some(block) = self.speeds.iter().position(|&own| own == speed) else { return Ok(samples) };
        Ok(match samples {
            Samples::Classes(labels) => {
                let first = ((block + 1) * self.original.dim()) as u32;
                ClassSamples::from_ids(Vec::from_iter(labels.to_vec().into_iter().map(|id| first + id)))?
                    .into()
            }
            Samples::Text(name) => (*name_at(speed, &name)).into(),
            other => other,
        })
    }
}

/// Kaldi's recipes name a copy so.
fn name_at(speed: f64, name: &str) -> String {
    format!("sp{speed:?}-{name}")
}

impl ClassNames for SpeedClasses {
    fn name(&self, class: u32) -> Option<String> {
        let classes = self.original.dim() as u32;
        let name = self.original.class_names()?.name(class % classes)?;
        match (class / classes).checked_sub(1) {
            Some(block) => Some(name_at(*self.speeds.get(block as usize)?, &name)),
            None => Some(name),
        }
    }
}
