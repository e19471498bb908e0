//! Puts the corpora of files and those that are given in code into one source, with their weights.

use std::borrow::Cow;

use framefeed_core::{Error, Result};
use framefeed_corpus::{Corpora, FieldReading, FieldStream};
use framefeed_pipeline::{Source, StreamOptions};

use super::opening::{self, NamedDeserializer};
use super::prompts;
use crate::config::{Config, CorpusConfig};
use crate::rates::TimedStream;

pub(crate) struct Mix<'a> {
    /// The config without the corpora that are given in code.
    pub(crate) of_files: Cow<'a, Config>,
    in_code: &'a [NamedDeserializer],
    /// The table of each corpus that is given in code, which says only how much of it a sweep has.
    shares: Vec<CorpusConfig>,
}

impl<'a> Mix<'a> {
    pub(crate) fn new(config: &'a Config, in_code: &'a [NamedDeserializer]) -> Result<Self> {
        let (mut of_files, mut shares) = (Cow::Borrowed(config), Vec::new());
        for (name, _) in in_code {
            let table = of_files.to_mut().corpora.shift_remove(name).unwrap_or_default();
            let mut rest = table.clone();
            rest.clear_share();
            if rest != CorpusConfig::default() {
                let message =
                    format!("corpus `{name}`: with a source of your own, it takes only `weight` or `repeat`");
                return Err(Error::config(message));
            }
            shares.push(table);
        }
        if !in_code.is_empty() && !of_files.corpora.is_empty() && config.select.is_some() {
            return Err(Error::config("[select] cannot serve both corpora of files and sources of your own")
                .note("give the corpora of files a `select` of their own"));
        }
        Ok(Self { of_files, in_code, shares })
    }

    /// The source, if all the corpora are given in code. Its streams are those of the first.
    pub(crate) fn without_files(&self) -> Result<Option<Source>> {
        let Some((_, first)) = self.in_code.first().filter(|_| self.of_files.corpora.is_empty()) else {
            return Ok(None);
        };
        let streams =
            first.streams().into_iter().map(|stream| FieldStream::new(stream.name, FieldReading::Joined));
        let corpora = opening::concatenate(&self.of_files, streams.collect(), Vec::new(), self.in_code)?;
        Ok(Some(self.source(corpora)))
    }

    /// The source, if some corpora are of files. See [`opening::open`] for the arguments.
    pub(crate) fn with_files(
        &self,
        numbers: &[usize],
        options: &mut [StreamOptions],
        in_time: &mut Vec<TimedStream>,
    ) -> Result<Option<Source>> {
        if self.of_files.corpora.is_empty() {
            return Ok(None);
        }
        let corpora = opening::open(&self.of_files, self.in_code, numbers, options, in_time)?;
        let inputs = prompts::options_of_inputs(&corpora, |place| &options[numbers[place]]);
        Ok(Some(
            inputs.into_iter().fold(self.source(corpora), |source, (name, own)| source.stream(name, own)),
        ))
    }

    fn source(&self, corpora: Corpora) -> Source {
        let parts = corpora.chunks_of_parts().zip(self.of_files.corpora.values().chain(&self.shares));
        let parts = parts.map(|((name, chunks), table)| table.part(name, chunks)).collect();
        Source::of_corpora(corpora).parts(parts)
    }
}
