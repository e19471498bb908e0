//! The keys that set a stream beside its example: `other_of`, a `crop_seconds` of its own, and `aligned = false`.

use framefeed_core::{Error, Result};

use super::{Config, StreamConfig};

impl StreamConfig {
    /// Whether it is of another stretch of time than the example, and so draws its own speed, gain and crop.
    pub(crate) fn has_own_time(&self) -> bool {
        self.aligned == Some(false) || self.other_of.is_some() || self.crop_seconds.is_some()
    }

    /// The key that sets it beside the example, though `aligned` does not say so.
    fn key_of_own_time(&self) -> Option<&'static str> {
        self.other_of.as_ref().map(|_| "other_of").or(self.crop_seconds.map(|_| "crop_seconds"))
    }
}

impl Config {
    /// The stream whose time the stream `name` keeps, unless that is the example's. Streams of the same other utterance
    /// keep in step if they are cropped alike.
    pub(crate) fn timeline_of<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        let stream = Some(&self.streams[name]).filter(|own| own.has_own_time())?;
        let time = |own: &'a StreamConfig| {
            Some((own.other_of.as_ref()?, own.crop_seconds)).filter(|_| own.aligned.is_none())
        };
        let first =
            self.streams.iter().find(|(_, other)| time(stream).is_some() && time(other) == time(stream));
        Some(first.map_or(name, |(first, _)| first))
    }

    pub(super) fn validate_beside(&self, number: usize) -> Result<()> {
        let (name, stream) = self.streams.get_index(number).expect("a stream's number");
        let Some(key) = stream.key_of_own_time() else { return Ok(()) };
        let excluded = [
            ("aligned = true", stream.aligned == Some(true)),
            ("`broadcast`", stream.broadcast),
            ("`upsample`", stream.upsample.is_some()),
            ("`target`", stream.target.is_some()),
            ("`per_speed`", stream.per_speed),
        ];
        if let Some((other, _)) = excluded.iter().find(|(_, is_set)| *is_set) {
            return Err(Error::config(format!("`{key}` cannot be used with {other}")));
        }
        let Some(field) = &stream.other_of else { return Ok(()) };
        if !self.is_of_corpora(number) {
            return Err(Error::config(
                "`other_of` needs a stream of [corpora], since only those have fields",
            ));
        }
        let crops = |own: &StreamConfig| own.other_of == stream.other_of && own.crop_seconds.is_some();
        let is_cropped = self.is_cropped() || self.streams.values().any(crops);
        if is_cropped && stream.aligned.is_none() && self.is_transcript(name, stream) {
            return Err(Error::config(format!("it is a transcript of the whole other utterance of the `{field}`, which is cropped"))
                .note("a `max_length` on its audio picks short utterances instead, and aligned = false keeps the text whole"));
        }
        Ok(())
    }
}
