//! Checks and opens a config's `[corpora.NAME]` and `[select]`.

use std::sync::Arc;

use framefeed_core::{Error, Result};
use framefeed_corpus::Selection;
use framefeed_io::files::InputFiles;
use framefeed_manifest::{Manifest, ManifestOptions, TableOptions};

use super::weight::Weight;
use super::{Config, CorpusConfig, Evaluate, ListedKeys, SelectConfig, StreamConfig};
use crate::formats::Format;

impl CorpusConfig {
    /// Opens its manifest as a corpus of `config`, if it has a format. Its fields are those that `prepare` gives.
    pub fn open_manifest(&self, config: &Config) -> Result<Option<Manifest>> {
        config.prepared(self.open_unprepared(config)?)
    }

    pub(crate) fn open_unprepared(&self, config: &Config) -> Result<Option<Manifest>> {
        self.format.map(|format| format.open_manifest(&self.options(config))).transpose()
    }

    /// As [`open_manifest`](Self::open_manifest) without `prepare`, but a key that the corpus cannot be read without is guessed as
    /// `framefeed init` would, and set: a table's `columns`, a folder's `transcripts`, or the `root` of a list of shards.
    pub fn open_by_guess(&mut self, config: &Config) -> Result<Option<Manifest>> {
        let mut options = self.options(config);
        let manifest = self.format.map(|format| format.open_by_guess(&mut options)).transpose()?;
        (self.columns, self.transcripts, self.root) =
            (options.table.columns, options.transcripts, options.files.root);
        Ok(manifest)
    }

    /// The files by which a job divides it. `None` if every part needs all of it.
    pub fn inputs(&self, config: &Config) -> Result<Option<Vec<framefeed_manifest::Input>>> {
        let is_plain = self.supervisions.is_empty()
            && self.regions.is_empty()
            && self.streams.values().all(|own| own.format.is_none());
        self.format.filter(|_| is_plain).map_or(Ok(None), |format| format.inputs(&self.options(config)))
    }

    fn options(&self, config: &Config) -> ManifestOptions {
        let (paths, root, replace_prefix) =
            (self.path.clone(), self.root.clone(), self.replace_prefix.clone());
        let files = InputFiles { paths, base: config.base.clone(), root, replace_prefix, io: config.io() };
        let (extension, transcripts) = (self.extension.clone(), self.transcripts.clone());
        let (supervisions, tiers, regions) =
            (self.supervisions.clone(), self.tiers.clone(), self.regions.clone());
        let (speaker_scope, table, tags) = (self.speaker_scope, self.table(), self.tags.clone());
        ManifestOptions {
            files,
            extension,
            transcripts,
            supervisions,
            tiers,
            regions,
            portion: self.portion.clone(),
            speaker_scope,
            table,
            tags,
        }
    }

    /// The keys that it sets, of those that not every format takes.
    fn special_keys(&self) -> impl Iterator<Item = &'static str> {
        macro_rules! set {
            ($($key:ident),*) => { [$(self.$key.is_some().then_some(stringify!($key))),*] };
        }
        set![extension, transcripts, id, start, end, duration, channel, time_unit, columns, quotes]
            .into_iter()
            .flatten()
    }

    fn table(&self) -> TableOptions {
        let [id, start, end, duration, channel] =
            [&self.id, &self.start, &self.end, &self.duration, &self.channel].map(Clone::clone);
        let (time_unit, columns, quotes) = (self.time_unit, self.columns.clone(), self.quotes);
        TableOptions { id, start, end, duration, channel, time_unit, columns, quotes }
    }

    fn validate(&self, config: &Config) -> Result<()> {
        if [&self.weight, &self.utterance_weight].contains(&&Some(Weight::ByStep(Vec::new()))) {
            return Err(Error::config("a weight that is a list needs at least one [step, weight]"));
        }
        if self.amounts().count() > 1 {
            return Err(Error::config("set only one of `weight`, `utterance_weight` and `repeat`"));
        }
        if self.format.is_none() && self.path.is_empty() && !self.tags.is_empty() {
            return Err(Error::config("`tags` needs a corpus with a `format`, since only that has fields"));
        }
        if self.format.is_none()
            && self.path.is_empty()
            && !(self.supervisions.is_empty() && self.regions.is_empty())
        {
            return Err(Error::config("`supervisions` and `regions` need a corpus with a `format`")
                .note("format = \"folder\" reads a folder of audio"));
        }
        if self.supervisions.is_empty() && !self.tiers.is_empty() {
            return Err(Error::config("`tiers` applies only to the TextGrids in `supervisions`"));
        }
        match (self.format, &self.path[..]) {
            (Some(_), []) => return Err(Error::config("missing key `path`")),
            (None, [_, ..]) => {
                return Err(Error::config("missing key `format`").note("`framefeed init` tells it"));
            }
            _ => Format::check_for_corpus(self.format, self.special_keys())?,
        }
        for (name, source) in &self.streams {
            let in_stream = |error: Error| error.context(format_args!("stream `{name}`"));
            if config.streams.get(name).is_none_or(|stream| stream.format != Format::Supplied) {
                return Err(in_stream(Error::config("the config has no such stream without a `format`")));
            }
            match source.format {
                Some(format) if format.has_fields() => {
                    return Err(in_stream(Error::config(format!(
                        "format = \"{format}\" cannot be part of a corpus"
                    ))));
                }
                Some(_) if source.path.is_empty() => {
                    return Err(in_stream(Error::config("missing key `path`")));
                }
                _ => {}
            }
            let alone = self.stream(name, &StreamConfig::supplied());
            alone.validate_among(&[alone.format]).map_err(in_stream)?;
        }
        self.select.iter().try_for_each(SelectConfig::validate)
    }
}

impl Config {
    /// A corpus's manifest after `prepare`, if there is such a function.
    pub(crate) fn prepared(&self, manifest: Option<Manifest>) -> Result<Option<Manifest>> {
        match (manifest, &self.prepare) {
            (Some(manifest), Some(prepare)) => manifest.prepared(prepare).map(Some),
            (manifest, _) => Ok(manifest),
        }
    }

    /// Reads the lists of one of its `select` tables: that of the corpus with this name, or else its own.
    pub(crate) fn open_selection(
        &self,
        select: &SelectConfig,
        corpus: Option<&str>,
    ) -> Result<Arc<Selection>> {
        let table = match corpus {
            None => "select".into(),
            Some(Evaluate::CORPUS) if self.evaluate != Evaluate::No => "evaluate.select".into(),
            Some(name) => format!("corpora.{name}.select"),
        };
        Selection::open(select, &table, &self.base, self.io()).map(Arc::new)
    }

    /// The lists of `select.keys` and `select.exclude`.
    pub(crate) fn key_lists(&self) -> impl Iterator<Item = &ListedKeys> {
        let selects = self.corpora.values().flat_map(|corpus| &corpus.select).chain(&self.select);
        selects.flat_map(|select| [&select.keys, &select.exclude]).flatten()
    }

    pub(super) fn validate_corpora(&self) -> Result<()> {
        for (name, corpus) in &self.corpora {
            corpus.validate(self).map_err(|error| error.context(format_args!("corpus `{name}`")))?;
        }
        self.select.iter().try_for_each(SelectConfig::validate)
    }

    /// The format in which each corpus has a stream that names none. A field's is `Supplied`.
    pub(super) fn formats_in_corpora(&self, name: &str, stream: &StreamConfig) -> Vec<Format> {
        let corpora = self.corpora.values().filter(|_| stream.format == Format::Supplied);
        corpora
            .map(|corpus| corpus.streams.get(name).and_then(|own| own.format).unwrap_or(Format::Supplied))
            .collect()
    }
}
