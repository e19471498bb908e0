//! Packs the streams of utterances, each under its own name.

use framefeed::{
    Alignment, Bytes, Corpus, DenseSamples, Error, LoadedChunk, Result, Samples, Storage, StreamInfo,
};
use framefeed_audio::{float_wav_bytes, wav_bytes};
use framefeed_core::bstr::ByteSlice;

use super::coding::{AudioCoding, Written};
use super::sample::{AudioFile, PackedSample, numbers_as_json};

/// What a stream becomes.
#[derive(Clone, Copy, PartialEq)]
enum PackedAs {
    Audio,
    Text,
    Numbers,
    LeftOut,
}

impl PackedAs {
    fn of(stream: &StreamInfo, has_original: bool) -> Self {
        match (stream.storage, stream.alignment) {
            _ if stream.is_waveform() => Self::Audio,
            _ if has_original => Self::Text,
            (Storage::Dense, Alignment::Free) if stream.is_annotation => Self::Numbers,
            _ => Self::LeftOut,
        }
    }
}

pub(super) struct UtterancePacker<'a> {
    corpus: &'a Corpus,
    streams: Vec<(&'a StreamInfo, PackedAs)>,
    coding: AudioCoding,
}

impl<'a> UtterancePacker<'a> {
    /// `None` for a part without utterances.
    pub(super) fn new(corpus: &'a Corpus, coding: AudioCoding) -> Result<Option<Self>> {
        let lengths = corpus.lengths().expect("every format has an index");
        if lengths.all().is_empty() {
            return Ok(None);
        }
        let first = lengths.chunk_of(0);
        let field = |(number, stream)| {
            (
                stream,
                PackedAs::of(stream, !stream.is_waveform() && corpus.original(first, 0, number).is_some()),
            )
        };
        let streams: Vec<_> = corpus.untouched_streams().enumerate().map(field).collect();
        if !streams.iter().any(|(_, field)| *field == PackedAs::Audio) {
            return Err(
                Error::config("no stream is audio").note("`framefeed convert` rewrites stored features")
            );
        }
        for (stream, _) in streams.iter().filter(|(_, field)| *field == PackedAs::LeftOut) {
            log::warn!(
                "stream `{}` is left out, since it is no audio, text or number; its own files can still be joined by key",
                stream.name
            );
        }
        Ok(Some(Self { corpus, streams, coding }))
    }

    fn encoded(&self, samples: &DenseSamples, stream: &StreamInfo) -> Result<Bytes> {
        let (values, rate) = (samples.to_vec(), stream.rate().map_or(0, |rate| rate.hertz().round() as u32));
        let mut file = Vec::new();
        match self.coding.written(self.coding.depth_of(&values)) {
            Written::Wav { has_16_bits: true } => file = wav_bytes(&values, rate, stream.dim())?,
            Written::Wav { .. } => file = float_wav_bytes(&values, rate, stream.dim())?,
            Written::Compressed(how) => {
                how.write((rate, stream.dim(), samples.len() as u64), [Ok(values)], &mut file)?
            }
        }
        Ok(file.into())
    }

    /// All its audio is decoded, so that none that is damaged gets into a shard.
    pub(super) fn read(
        &self,
        loaded: &LoadedChunk<'_>,
        chunk: usize,
        sequence: usize,
    ) -> Result<PackedSample> {
        let mut sample = PackedSample::default();
        for (number, (&(stream, field), samples)) in
            self.streams.iter().zip(loaded.read_untouched(sequence)?).enumerate()
        {
            let original = self.corpus.original(chunk, sequence, number).transpose()?;
            let value = match (field, original, &samples) {
                (PackedAs::Audio, original, Samples::Dense(waveform)) => {
                    let file = original
                        .filter(|_| self.coding.copies())
                        .map_or_else(|| self.encoded(waveform, stream), Ok)?;
                    sample.audio.push((stream.name.clone(), AudioFile(Box::new(file))));
                    continue;
                }
                (PackedAs::Text, Some(text), _) => text.to_str_lossy().into(),
                (PackedAs::Numbers, _, Samples::Dense(numbers)) if numbers.len() != 1 => {
                    let message = format!("stream `{}` is an array, which a shard cannot hold", stream.name);
                    return Err(Error::config(message).note("leave it out of the config"));
                }
                (PackedAs::Numbers, _, Samples::Dense(numbers)) => numbers_as_json(numbers.to_vec_f64()),
                (PackedAs::LeftOut, ..) => continue,
                _ => {
                    return Err(Error::config(format!(
                        "stream `{}` is a text in one corpus, but not in all",
                        stream.name
                    )));
                }
            };
            sample.fields.insert(stream.name.clone(), value);
        }
        Ok(sample)
    }
}
