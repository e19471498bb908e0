//! Puts the corpora of files and those that are given in code into one source, with their weights.

use std::borrow::Cow;
use std::sync::Arc;

use framefeed_core::{Error, Result};
use framefeed_io::Deserializer;
use framefeed_manifest::ManifestDeserializer;
use framefeed_pipeline::{Chain, Source};
use framefeed_randomizer::MixPart;

use crate::{Config, CorpusConfig, Opened};

type Named = (String, Arc<dyn Deserializer>);

pub(crate) struct Mix<'a> {
    /// The config without the corpora that are given in code.
    pub(crate) of_files: Cow<'a, Config>,
    in_code: &'a [Named],
    /// Of those.
    parts: Vec<MixPart>,
}

impl<'a> Mix<'a> {
    pub(crate) fn new(config: &'a Config, in_code: &'a [Named]) -> Result<Self> {
        let (mut of_files, mut parts) = (Cow::Borrowed(config), Vec::new());
        for (name, deserializer) in in_code {
            let table = of_files.to_mut().corpora.shift_remove(name).unwrap_or_default();
            if table != (CorpusConfig { weight: table.weight, repeat: table.repeat, ..Default::default() }) {
                let message =
                    format!("corpus `{name}`: with a source of your own, it takes only `weight` or `repeat`");
                return Err(Error::config(message));
            }
            parts.push(MixPart::new(name, deserializer.num_chunks(), table.amount()));
        }
        if !in_code.is_empty() && !of_files.corpora.is_empty() && config.select.is_some() {
            return Err(Error::config("[select] cannot serve both corpora of files and sources of your own")
                .note("give the corpora of files a `select` of their own"));
        }
        Ok(Self { of_files, in_code, parts })
    }

    /// The source, if all the corpora are given in code.
    pub(crate) fn without_files(&self) -> Result<Option<Source>> {
        let has_all = self.of_files.corpora.is_empty() && !self.in_code.is_empty();
        has_all
            .then(|| Ok(Source::new(Chain::new(self.in_code.into())?).parts(self.parts.clone())))
            .transpose()
    }

    /// The source, given the corpora of files. They come first.
    pub(crate) fn with_files(&self, files: &Opened) -> Result<Source> {
        let chunks =
            files.as_format::<ManifestDeserializer>().expect("they have manifests").chunks_of_parts();
        let own = self.of_files.corpora.iter().zip(chunks);
        let own = own.map(|((name, corpus), chunks)| MixPart::new(name, chunks, corpus.amount()));
        let parts: Vec<_> = own.chain(self.parts.clone()).collect();
        if self.in_code.is_empty() {
            return Ok(Source::shared(files.deserializer.clone()).parts(parts));
        }
        let first = (parts[0].name.clone(), files.deserializer.clone());
        Ok(Source::new(Chain::new([&[first], self.in_code].concat())?).parts(parts))
    }
}
