//! What a stream takes from the others that read the same audio, so that they line up without each repeating it.

use framefeed_core::Result;

use super::{AugmentConfig, Config, StreamConfig};
use crate::Format;
use crate::formats::audio::AudioForm;

impl StreamConfig {
    /// Whether it is just the example's waveform. A second such stream can only be there for another rate or level.
    fn is_plain_waveform(&self) -> bool {
        let (speed, gain_db) = (self.augment.speed.clone(), self.augment.gain_db);
        self.features.is_none()
            && !self.audio.tracks
            && !self.has_own_time()
            && self.augment == AugmentConfig { speed, gain_db, ..AugmentConfig::default() }
    }
}

impl Config {
    /// The stream `name`, with the rate and the level that it leaves to the first stream that has one, among those that
    /// `reads_the_same` audio.
    pub(crate) fn completed_stream(
        &self,
        name: &str,
        reads_the_same: impl Fn(&str) -> bool,
    ) -> Result<StreamConfig> {
        let mut own = self.streams[name].clone();
        let all =
            Vec::from_iter(self.streams.iter().filter(|(other, _)| *other == name || reads_the_same(other)));
        if all.len() == 1 {
            return Ok(own);
        }
        let rate = |&(name, stream): &(&String, _)| Ok(AudioForm::new(self, name, stream)?.options.rate);
        let (rates, tables) =
            (all.iter().map(rate).collect::<Result<Vec<_>>>()?, all.iter().map(|own| own.1));
        let place = all.iter().position(|(other, _)| *other == name).expect("it is among them");
        if let Some(lender) = lender_to(place, tables.clone().zip(rates.iter().map(Option::is_some))) {
            own.audio.rate = rates[lender];
            if own.audio.resampler == Default::default() {
                own.audio.resampler = all[lender].1.audio.resampler;
            }
        }
        if let Some(lender) = lender_to(place, tables.map(|table| (table, table.audio.level().is_some()))) {
            (own.audio.peak, own.audio.loudness) = (all[lender].1.audio.peak, all[lender].1.audio.loudness);
        }
        Ok(own)
    }

    /// Whether two streams with files of their own name the same audio.
    pub(crate) fn name_the_same_audio(&self, one: &str, other: &str) -> bool {
        let files = |name: &str| {
            let StreamConfig { format, path, root, replace_prefix, segments, key, .. } = &self.streams[name];
            (*format == Format::Audio).then_some((path, root, replace_prefix, segments, key))
        };
        files(one).is_some_and(|own| Some(own) == files(other))
    }
}

/// The stream from which the one at `place` takes a key. Each comes with whether it has that key itself.
fn lender_to<'a>(
    place: usize,
    mut streams: impl Iterator<Item = (&'a StreamConfig, bool)> + Clone,
) -> Option<usize> {
    streams.clone().nth(place).filter(|(_, has_key)| !has_key)?;
    let has_plain_without = streams.clone().any(|(stream, has_key)| !has_key && stream.is_plain_waveform());
    streams.position(|(stream, has_key)| has_key && !(has_plain_without && stream.is_plain_waveform()))
}
