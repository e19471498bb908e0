//! Computes one stream of audio that a program holds, with the renderer's and the fill's own code.

use framefeed_core::{DenseSamples, Error, ErrorKind, Rate, Result, StreamBatch, StreamInfo};
use framefeed_corpus::{AudioOptions, Waveform};

use crate::corpus::Corpus;
use crate::corpus::source::StreamOptions;
use crate::corpus::stream::CorpusStream;
use crate::fill::dense::fill_one;
use crate::random_context::RandomContext;
use crate::render::prepare::prepare_given;
use crate::transform::normalize::Normalize;

impl StreamOptions {
    /// What these options make of one utterance of the stream `name` in validation, with no crop and no filter. They
    /// need [`audio`](field@Self::audio). The `key` may be empty, unless normalisation goes by it.
    pub fn compute(&self, key: &[u8], name: &str, audio: &Waveform<'_>) -> Result<StreamBatch> {
        let in_stream = |error: Error| error.context(format_args!("stream `{name}`"));
        if key.is_empty() && matches!(self.normalize, Some(Normalize::ByKey(_))) {
            return Err(in_stream(Error::config(
                "it is normalised by speaker, and so needs the utterance's key",
            )));
        }
        let Waveform { samples, rate, channels } = self.form(name)?.convert(audio).map_err(in_stream)?;
        if samples.is_empty() {
            return Err(in_stream(Error::new(ErrorKind::Empty, "the audio has no samples")));
        }
        let stream = self.unaugmented(name, rate, channels)?;
        let samples = DenseSamples::from_f32(samples.into_owned(), channels);
        let prepared =
            samples.and_then(|samples| prepare_given(&stream, samples, &RandomContext::plain(key)));
        prepared.and_then(|prepared| fill_one(&stream, &prepared)).map_err(in_stream)
    }

    /// Refuses options that [`compute`](Self::compute) would refuse for any audio of so many channels.
    pub fn check_computing(&self, name: &str, rate: u32, channels: usize) -> Result<()> {
        self.form(name).and_then(|_| self.unaugmented(name, rate, channels)).map(drop)
    }

    fn form(&self, name: &str) -> Result<&AudioOptions> {
        match &self.audio {
            Some(form) if !form.tracks => Ok(form),
            Some(_) => {
                Err(Error::config(format!("`{name}` has audio.tracks, which samples alone do not tell")))
            }
            None => Err(Error::config(format!("`{name}` is not computed from audio"))),
        }
    }

    fn unaugmented(&self, name: &str, rate: u32, channels: usize) -> Result<CorpusStream> {
        let mut options = Self { masks: None, speeds: Vec::new(), ..self.clone() };
        options.steps.retain(|step| !step.is_simulation());
        let read = StreamInfo::dense(name, [channels]).at_rate(Rate::new(rate.into(), 1));
        CorpusStream::new(0, true, read, options, 0)
    }
}

impl Corpus {
    /// The stream called `stream`, as a packed minibatch of just this utterance would have it in validation. The audio
    /// gets the stream's rate and channels, and is never cropped or degraded.
    pub fn compute(&self, stream: &str, audio: &Waveform<'_>) -> Result<StreamBatch> {
        self.compute_for(b"", stream, audio)
    }

    /// The same for an utterance with a key, by which its speaker's statistics are found. Your own steps get it too.
    pub fn compute_for(&self, key: &[u8], stream: &str, audio: &Waveform<'_>) -> Result<StreamBatch> {
        let Some(own) = self.streams.iter().find(|own| own.name() == stream) else {
            let names: Vec<_> = self.streams.iter().map(CorpusStream::name).collect();
            return Err(Error::config(format!("there is no stream `{stream}`; the streams are {names:?}")));
        };
        let computed = own.options.compute(key, stream, audio)?;
        if computed.info().shape != own.output.shape {
            let message = format!(
                "the audio has {} channels, expected {} as in `{stream}`",
                audio.channels,
                own.read.dim()
            );
            return Err(Error::new(ErrorKind::Dimension, message));
        }
        Ok(computed)
    }
}
