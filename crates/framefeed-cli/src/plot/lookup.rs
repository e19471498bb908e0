//! Finds and reads the sequence to draw.

use std::collections::BTreeSet;

use framefeed::{Config, Corpus, Error, ErrorKind, KeyMatch, Result, Samples, Source, StreamInfo};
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
    pub(super) fn find(config: &Config, sources: &[Source], asked: &[u8]) -> Result<(Self, Corpus)> {
        let corpus = Corpus::survey_with(sources.to_vec(), &config.corpus_options())?;
        let key = full_key(&corpus, asked)?;
        let Some(cause) =
            corpus.report().skipped.iter().find(|skipped| skipped.key().is_some_and(|of| *of == key))
        else {
            let streams = read(&corpus, |own| own == key).unwrap_or(Ok(Vec::new()))?;
            return Ok((Self { key, streams }, corpus));
        };
        let by_basename = config.streams.values().any(|stream| stream.key == KeyMatch::Basename);
        let mut streams = Vec::new();
        for alone in sources.iter().filter_map(|source| Corpus::survey(vec![source.clone()]).ok()) {
            let same_basename = |own: &[u8]| by_basename && keys::basename(own) == keys::basename(&key);
            let found = tails(&key).find_map(|tail| read(&alone, |own| own == tail));
            streams.extend(found.or_else(|| read(&alone, same_basename)).transpose()?.unwrap_or_default());
        }
        if streams.is_empty() {
            return Err(cause.clone());
        }
        log::warn!("a reader would skip this sequence: {cause}");
        Ok((Self { key, streams }, corpus))
    }
}

/// The waveforms that the sequence's features are computed from.
pub(super) fn waveforms(config: &Config, key: &[u8]) -> Result<Vec<(StreamInfo, Samples)>> {
    let mut all = Vec::new();
    for (name, _) in config.streams.iter().filter(|(_, stream)| stream.features.is_some()) {
        let alone = Corpus::survey(vec![Source::shared(config.open_stream(name)?.deserializer)])?;
        let found = read(&alone, |own| own == key).or_else(|| read(&alone, |own| keys::basename(own) == key));
        all.extend(found.transpose()?.unwrap_or_default());
    }
    Ok(all)
}

fn read(corpus: &Corpus, is_key: impl Fn(&[u8]) -> bool) -> Option<Result<Vec<(StreamInfo, Samples)>>> {
    let (chunk, sequence) = places(corpus).find(|&(chunk, sequence)| is_key(&corpus.key(chunk, sequence)))?;
    let samples = corpus.load_chunk(chunk).and_then(|loaded| loaded.read(sequence));
    Some(samples.map(|samples| corpus.stored_streams().cloned().zip(samples).collect()))
}

/// The one key that is `asked`, or that ends with it, with or without an extension.
fn full_key(corpus: &Corpus, asked: &[u8]) -> Result<BString> {
    let all = || {
        let skipped = corpus.report().skipped.iter().filter_map(|skipped| Some(skipped.key()?.into()));
        places(corpus).map(|(chunk, sequence)| corpus.key(chunk, sequence)).chain(skipped)
    };
    for name in [asked, &keys::from_name(asked)] {
        if all().any(|key| **key == *name) {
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
