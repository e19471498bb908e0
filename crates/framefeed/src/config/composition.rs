//! What a config's `[windows]`, `[concatenate]` or `[overlap]` asks of its corpora.

use framefeed_core::{Error, Result};
use framefeed_corpus::{Composition, ConcatenateConfig, WindowRules};
use framefeed_randomizer::Mode;

use super::{Config, CorpusConfig, Evaluate};
use crate::Format;

impl Config {
    /// How the rows of one of its corpora become examples, if not one each.
    pub(crate) fn composition(&self, corpus: &CorpusConfig) -> Option<Composition> {
        let windows = self.windows.clone().map(|config| {
            let may_vary = self.augment && self.batch.mode == Mode::Sequences;
            Composition::Windows(WindowRules { config, speeds: self.example_speeds().into(), may_vary })
        });
        // An evaluation scores each utterance by itself, under its own key.
        let concatenate = self.concatenate.clone().filter(|_| self.evaluate == Evaluate::No);
        let with_field = |mut own: ConcatenateConfig| {
            own.by = own.by.map(|by| self.field_of(corpus, &by));
            Composition::Concatenate(own)
        };
        windows.or(concatenate.map(with_field)).or(self.overlap.clone().map(Composition::Overlap))
    }

    /// Whether an example is other than one row of a corpus.
    pub(crate) fn composes(&self) -> bool {
        self.windows.is_some()
            || self.overlap.is_some()
            || (self.concatenate.is_some() && self.evaluate == Evaluate::No)
    }

    /// The same config with its stream of audio files written as the corpus that it is short for, if it needs one to
    /// cut or join. Any other stream must then read that corpus too.
    pub(crate) fn with_audio_as_corpus(&self) -> Option<Self> {
        let with_files = self.streams.iter().filter(|(_, stream)| stream.format != Format::Supplied);
        let [(name, stream)] = Vec::from_iter(with_files)[..] else { return None };
        if !(self.composes() || self.concatenate.is_some())
            || !self.corpora.is_empty()
            || stream.format != Format::Audio
            || stream.segments.is_some()
        {
            return None;
        }
        let mut config = self.clone();
        let own = &mut config.streams[name];
        let (path, root, replace_prefix) =
            (std::mem::take(&mut own.path), own.root.take(), own.replace_prefix.take());
        let corpus =
            CorpusConfig { format: Some(Format::Audio), path, root, replace_prefix, ..Default::default() };
        (own.format, own.field) = (Format::Supplied, Some("audio".into()));
        config.corpora.insert(name.clone(), corpus);
        Some(config)
    }

    pub(super) fn validate_composition(&self) -> Result<()> {
        let with_regions = self.corpora.iter().find(|(_, corpus)| !corpus.regions.is_empty());
        if let (Some((name, _)), None) = (with_regions, &self.windows) {
            return Err(Error::config(format!("corpus `{name}`: `regions` needs [windows]"))
                .note("without those, an example is all of its row"));
        }
        let tables = [
            ("[windows]", self.windows.as_ref().map(|own| own.validate())),
            ("[concatenate]", self.concatenate.as_ref().map(|own| own.validate())),
            ("[overlap]", self.overlap.as_ref().map(|own| own.validate())),
        ];
        let mut set = tables.into_iter().filter_map(|(name, checked)| Some((name, checked?)));
        match (set.next(), set.next()) {
            (Some((one, _)), Some((other, _))) => {
                Err(Error::config(format!("set only one of {one} and {other}")))
            }
            (Some((name, _)), None) if self.corpora.is_empty() => {
                Err(Error::config(format!("{name} needs [corpora]"))
                    .note("`framefeed init PATH` writes a config with those"))
            }
            (Some((_, checked)), None) => checked,
            (None, _) => Ok(()),
        }
    }
}
