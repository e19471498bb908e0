//! Refuses a crop that would leave a corpus's streams out of step.

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, Result, Storage};

use framefeed_randomizer::{Batching, Mode};

use super::Corpus;
use super::pass::Crop;
use super::shared_time::example_clock;

/// The sequences whose lengths show whether a stream holds more than one label or vector for each.
const LOOKED_AT: usize = 1000;

impl Corpus {
    /// The crop of a reader with these options, if it has one. It refuses those that would have no effect.
    pub(crate) fn crop_for(&self, batch: &Batching) -> Result<Option<Crop>> {
        let Some(crop) = Crop::of(batch, &self.streams) else {
            let key = batch
                .crop_min_loudness
                .map(|_| "crop_min_loudness")
                .or(batch.repeat_short.then_some("repeat_short"));
            // Validation may take the crop off a training config, to get whole utterances.
            let refusal =
                key.filter(|_| self.augments).map(|key| format!("batch.{key} needs batch.crop_seconds"));
            return refusal.map_or(Ok(None), |message| Err(Error::config(message)));
        };
        if let Some(own) = self.streams.iter().find(|own| own.is_cropped(false) && own.is_beside)
            && batch.mode != Mode::Sequences
        {
            return Err(Error::config(format!(
                "the crop_seconds of `{}` needs batch.mode = \"sequences\"",
                own.name()
            )));
        }
        let mut cropped = self.streams.iter().filter(|own| crop.wanted(own).is_some());
        if crop.min_loudness.is_some() && !cropped.any(|own| own.read.is_waveform() && own.is_computed) {
            return Err(Error::config("batch.crop_min_loudness needs a cropped stream of audio"));
        }
        self.check_crop(crop).map(|()| Some(crop))
    }

    /// Refuses a stream that would no longer go with the cropped ones, or that cannot hold the crop.
    fn check_crop(&self, crop: Crop) -> Result<()> {
        for (number, stream) in self.streams.iter().enumerate() {
            let name = stream.name();
            if stream
                .placeholder_of
                .is_some_and(|audio| crop.cuts_example() || crop.wanted(&self.streams[audio]).is_some())
            {
                return Err(Error::config(format!("the placeholder of `{name}` cannot follow a crop")));
            }
            if let Some((wanted, room)) =
                crop.wanted(stream).zip(stream.padded).filter(|(wanted, room)| wanted > room)
            {
                return Err(Error::config(format!(
                    "the crop has {wanted} frames, but `{name}` holds only {room}"
                )));
            }
            if !crop.cuts_example()
                || stream.pace.is_some()
                || stream.options.broadcast
                || stream.options.aligned == Some(false)
            {
                continue;
            }
            let remedy = match stream.read.storage {
                Storage::Spans if example_clock(&self.streams).is_some() => continue,
                Storage::Spans => {
                    "its times are in seconds, but no stream has a rate; give one a `frame_period`"
                }
                _ if stream.options.is_transcript || holds_sentences(self, number) => {
                    "it is a transcript of the whole utterance; leave the stream out"
                }
                Storage::Text => continue,
                _ if self.lengths_of(number).take(LOOKED_AT).all(|len| len <= 1) => continue,
                _ => "it has no rate; give it a `frame_period`, or aligned = true",
            };
            return Err(Error::config(format!("`{name}` cannot be cropped with the other streams"))
                .note(format_args!("{remedy}, or keep it whole with aligned = false")));
        }
        Ok(())
    }
}

/// Whether most of a stream's first strings have several words, as the name of a speaker or a class seldom does.
fn holds_sentences(corpus: &Corpus, stream: usize) -> bool {
    const STRINGS: usize = 16;
    const WORDS: usize = 4;
    let is_strings = corpus.streams[stream].stored.is_strings();
    let Some(lengths) = corpus.lengths().filter(|all| is_strings && all.num_chunks() > 0) else {
        return false;
    };
    let count = lengths.chunk(0).len().min(STRINGS);
    let texts = (0..count).filter_map(|sequence| corpus.original(0, sequence, stream)?.ok());
    2 * texts.filter(|text| text.to_str_lossy().split_whitespace().nth(WORDS - 1).is_some()).count() > count
}
