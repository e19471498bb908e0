//! A config's streams of audio, without its corpus.

use framefeed_core::{Error, Result, StreamBatch};
use framefeed_corpus::Waveform;
use framefeed_pipeline::StreamOptions;
use indexmap::IndexMap;

use crate::sources::Additions;
use crate::{Config, CorpusConfig, Format, StreamConfig};

/// Computes what a config's streams make of one utterance, as [`Reader::compute`](crate::Reader::compute) does, but
/// opens no corpus, noise or tokenizer. [`Builder::open_preprocessor`](crate::Builder::open_preprocessor) makes one.
///
/// ```
/// use framefeed::{Builder, Config, Waveform};
///
/// let config = r#"
///     corpora.train = { format = "nemo", path = "not/on/this/machine.json" }
///     streams.audio = { audio.rate = 16000, features.bins = 40, deltas = 2 }
/// "#;
/// let preprocessor = Builder::from(Config::parse(config, "", &[""; 0])?).open_preprocessor()?;
/// let stream = preprocessor.compute("audio", &Waveform::mono(vec![0.0; 8000], 8000))?;
/// assert_eq!(stream.matrix::<f32>()?.dim(), (100, 120));
/// # Ok::<(), framefeed::Error>(())
/// ```
pub struct Preprocessor {
    /// A stream that cannot be computed has the reason, which matters only if it is asked for.
    streams: IndexMap<String, Result<StreamOptions>>,
}

impl Preprocessor {
    pub(crate) fn new(config: &Config, additions: &Additions) -> Result<Self> {
        additions.check_names(config)?;
        let config = &Config { augment: false, ..config.clone() };
        let mut streams = IndexMap::new();
        for (name, own) in &config.streams {
            let table = completed(config, name);
            if own.format == Format::Audio || table.as_ref().map_or(true, StreamConfig::asks_for_audio) {
                streams.insert(
                    name.clone(),
                    table.and_then(|table| additions.without_corpus(config, name, &table)),
                );
            }
        }
        match streams.first() {
            _ if streams.values().any(Result::is_ok) => Ok(Self { streams }),
            Some((_, Err(error))) => Err(error.clone()),
            _ => Err(Error::config("the config has no stream with `audio` or `features`")),
        }
    }

    /// The names of the streams of audio.
    pub fn streams(&self) -> impl Iterator<Item = &str> {
        self.streams.keys().map(String::as_str)
    }

    /// The stream called `stream`, as a packed minibatch of just this utterance would have it in validation.
    pub fn compute(&self, stream: &str, audio: &Waveform<'_>) -> Result<StreamBatch> {
        self.compute_for(b"", stream, audio)
    }

    /// The same for an utterance with a key, by which its speaker's statistics are found. Your own steps get it too.
    pub fn compute_for(&self, key: &[u8], stream: &str, audio: &Waveform<'_>) -> Result<StreamBatch> {
        let Some(options) = self.streams.get(stream) else {
            let names: Vec<_> = self.streams().collect();
            return Err(Error::config(format!(
                "there is no stream `{stream}` with `audio` or `features`; those are {names:?}"
            )));
        };
        options.as_ref().map_err(Error::clone)?.compute(key, stream, audio)
    }
}

/// A stream with the rate and the level that it takes from others of the same audio. One that names no field may be
/// of the corpus's audio or of a field of its own name, and if that matters, only the corpus could tell.
fn completed(config: &Config, name: &str) -> Result<StreamConfig> {
    let field = |name: &str| {
        let own = &config.streams[name];
        let field = config.field_of(config.corpora.values().next().unwrap_or(&CorpusConfig::default()), name);
        (own.format == Format::Supplied && own.target.is_none()).then_some(field)
    };
    let is_same = |other: &str| {
        config.name_the_same_audio(name, other) || field(name).is_some_and(|own| Some(own) == field(other))
    };
    let is_audio =
        |name: &str| field(name).is_some_and(|own| own == "audio" || config.streams[name].asks_for_audio());
    let is_open = |name: &str| config.streams[name].field.is_none();
    let may_be_same = |other: &str| {
        is_same(other) || (is_audio(name) && is_audio(other) && (is_open(name) || is_open(other)))
    };
    let (own, otherwise) =
        (config.completed_stream(name, is_same)?, config.completed_stream(name, may_be_same)?);
    if own == otherwise {
        return Ok(own);
    }
    let message = format!(
        "stream `{name}`: without the corpus, nothing tells whether it takes another stream's rate or level"
    );
    Err(Error::config(message).note("give each stream of audio its `field`"))
}

impl std::fmt::Debug for Preprocessor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Preprocessor").field(&self.streams.keys()).finish()
    }
}
