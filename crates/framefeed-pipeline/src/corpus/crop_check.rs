//! Refuses a crop that would leave a corpus's streams out of step.

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, Result, Storage};

use super::Corpus;
use super::pass::Crop;
use super::shared_time::example_clock;

/// The sequences whose lengths show whether a stream holds more than one label or vector for each.
const LOOKED_AT: usize = 1000;

impl Corpus {
    /// Refuses a stream that would no longer go with the cropped ones, or that cannot hold the crop.
    pub(crate) fn check_crop(&self, crop: Crop) -> Result<()> {
        for (number, stream) in self.streams.iter().enumerate() {
            let name = stream.name();
            if stream.placeholder_of.is_some() {
                return Err(Error::config(format!("the placeholder of `{name}` cannot follow a crop")));
            }
            if let Some((wanted, room)) =
                crop.wanted(stream).zip(stream.padded).filter(|(wanted, room)| wanted > room)
            {
                return Err(Error::config(format!(
                    "the crop has {wanted} frames, but `{name}` holds only {room}"
                )));
            }
            if stream.pace.is_some() || stream.options.broadcast || stream.options.aligned == Some(false) {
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
