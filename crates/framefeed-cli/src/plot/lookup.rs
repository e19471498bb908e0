//! Finds and reads the sequence to draw.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use framefeed::{
    Config, Corpus, Error, ErrorKind, KeyMatch, Rendition, Result, Samples, Sound, Source, StreamInfo,
};
use framefeed_core::bstr::BString;
use framefeed_core::quoted;
use framefeed_io::keys;
use framefeed_io::keys::tails;

use crate::places::places;

pub(super) struct Sequence {
    pub(super) key: BString,
    pub(super) streams: Vec<(StreamInfo, Samples)>,
}

impl Sequence {
    /// The sequence that `asked` names, and its corpus.
    ///
    /// One that a reader would skip is just what a user wants to see, so of that come the streams
    /// that can be read, each at its own length.
    pub(super) fn find(config: &Config, sources: &[Source], asked: &[u8]) -> Result<(Self, Arc<Corpus>)> {
        let corpus = Arc::new(Corpus::survey_with(sources.to_vec(), &config.corpus_options())?);
        let key = full_key(&corpus, asked)?;
        let Some(cause) =
            corpus.report().skipped.iter().find(|skipped| skipped.key().is_some_and(|of| *of == key))
        else {
            let streams = read(&corpus, corpus.number(&key)?)?;
            return Ok((Self { key, streams }, corpus));
        };
        let by_basename = config.streams.values().any(|stream| stream.key == KeyMatch::Basename);
        let mut streams = Vec::new();
        for alone in sources.iter().filter_map(|source| Corpus::survey(vec![source.clone()]).ok()) {
            let has_basename = |(chunk, own)| keys::basename(&alone.key(chunk, own)) == keys::basename(&key);
            let found = tails(&key).find_map(|tail| alone.find(tail));
            let found = found.or_else(|| places(&alone).position(has_basename).filter(|_| by_basename));
            streams.extend(found.map(|number| read(&alone, number)).transpose()?.unwrap_or_default());
        }
        if streams.is_empty() {
            return Err(cause.clone());
        }
        log::warn!("a reader would skip this sequence: {cause}");
        Ok((Self { key, streams }, corpus))
    }
}

/// The audio behind each stream of features, in the form of a stream of that name.
pub(super) fn waveforms(corpus: &Corpus, rendition: &Rendition) -> Result<Vec<(StreamInfo, Samples)>> {
    let streams = Vec::from_iter(corpus.streams());
    let with_form = |Sound { stream, samples, rate, .. }| {
        (StreamInfo::dense(&streams[stream].name, [samples.dim()]).at_rate(rate), samples.into())
    };
    Ok(corpus.sounds(rendition)?.into_iter().map(with_form).collect())
}

/// The waveforms of the sequence with this number, and then its streams as they are stored.
fn read(corpus: &Corpus, number: usize) -> Result<Vec<(StreamInfo, Samples)>> {
    let (chunk, sequence) = corpus.place(number).expect("it has been found");
    let stored = corpus.stored_streams().cloned().zip(corpus.load_chunk(chunk)?.read(sequence)?);
    Ok(waveforms(corpus, &corpus.plain_rendition(chunk, sequence))?.into_iter().chain(stored).collect())
}

/// The one key that is `asked`, or that ends with it, with or without an extension.
fn full_key(corpus: &Corpus, asked: &[u8]) -> Result<BString> {
    let skipped = || corpus.report().skipped.iter().filter_map(|skipped| skipped.key().map(Cow::Borrowed));
    let all = || places(corpus).map(|(chunk, sequence)| corpus.key(chunk, sequence)).chain(skipped());
    for name in [asked, &keys::from_name(asked)] {
        if corpus.find(name).is_some() || skipped().any(|key| **key == *name) {
            return Ok(name.into());
        }
        let ending: BTreeSet<_> = all().filter(|key| tails(key).any(|tail| tail == name)).collect();
        match &ending.iter().take(2).collect::<Vec<_>>()[..] {
            [] => {}
            [only] => return Ok(only.to_vec().into()),
            several => {
                let (first, second) = (quoted(several[0]), quoted(several[1]));
                let message = format!("{} keys end so, such as {first} and {second}", ending.len());
                return Err(Error::config(message).for_key(asked).note("give the whole key"));
            }
        }
    }
    let error = Error::new(ErrorKind::MissingKey, "the corpus has no such sequence").for_key(asked);
    Err(match all().next() {
        Some(first) => error.note(format_args!("its first key is {}", quoted(&first))),
        None => error,
    })
}
