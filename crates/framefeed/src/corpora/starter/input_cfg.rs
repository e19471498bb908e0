//! The corpora and the streams of a first config that stands for NeMo's `input_cfg`.

use std::collections::HashSet;
use std::path::Path;

use framefeed_core::{Error, Result};
use framefeed_io::Io;
use framefeed_io::files::InputFiles;
use framefeed_manifest::{
    InputCorpus, LANGUAGE_NAMES, Manifest, ManifestOptions, SPEAKER_NAMES, WeightedInput, read_input_cfg,
};
use indexmap::IndexSet;
use toml::Value;

use super::annotations::TOKENS;
use super::writing::{corpus_table, key};
use crate::formats::Format;

/// One corpus of the config.
pub(super) struct MixedCorpus {
    format: Format,
    options: ManifestOptions,
    pub(super) manifest: Manifest,
    /// Its share of the utterances.
    pub(super) share: f64,
    text_field: Option<String>,
    lang_field: Option<String>,
}

/// Opens each corpus that the file names. `open` may mend the options with which it does.
pub(super) fn corpora(
    io: &Io,
    path: &Path,
    open: impl Fn(Format, &mut ManifestOptions) -> Result<Manifest>,
) -> Result<Vec<MixedCorpus>> {
    let mut all = Vec::<MixedCorpus>::new();
    for WeightedInput { corpora, share, tags, text_field, lang_field, .. } in read_input_cfg(io, path)? {
        let first = all.len();
        for corpus in corpora {
            let (format, listing, root) = match corpus {
                InputCorpus::Nemo(manifests, tars) => (Format::Nemo, manifests, tars),
                InputCorpus::Lhotse(cuts) => (Format::Lhotse, cuts, None),
            };
            let files = InputFiles { root, io: io.clone(), ..InputFiles::new("", listing) };
            let mut options = ManifestOptions { tags: tags.clone(), ..files.into() };
            let manifest = open(format, &mut options)
                .map_err(|error| error.note(format_args!("listed in {}", path.display())))?;
            let (text_field, lang_field) = (text_field.clone(), lang_field.clone());
            all.push(MixedCorpus { format, options, manifest, share, text_field, lang_field });
        }
        let total: usize = all[first..].iter().map(|own| own.manifest.len()).sum();
        all[first..].iter_mut().for_each(|own| own.share *= own.manifest.len() as f64 / total as f64);
    }
    Ok(all)
}

impl MixedCorpus {
    /// Its field for a stream other than the transcript, if all its utterances have one.
    fn field_for(&self, stream: &str) -> Option<String> {
        let (names, stated) = match stream {
            "language" => (&LANGUAGE_NAMES[..], self.lang_field.clone()),
            "speaker" => (&SPEAKER_NAMES[..], None),
            _ => (std::slice::from_ref(&stream), None),
        };
        let tag = names.iter().find(|&&name| self.options.tags.names().any(|tag| tag == name));
        let is_complete = |field: &String| {
            self.manifest.coverage(field).is_ok_and(|own| own.present > 0 && own.absent == 0)
        };
        let own = || stated.or_else(|| self.manifest.field_among(names)).filter(is_complete);
        tag.map(|&tag| tag.into()).or_else(own)
    }
}

/// A name for each corpus: the last part of its path that tells them all apart, or else that with a number.
fn names(corpora: &[MixedCorpus]) -> Vec<String> {
    let at_depth = |depth: usize| -> Vec<String> {
        let part = |corpus: &MixedCorpus| {
            let name =
                corpus.options.files.paths[0].iter().nth_back(depth).unwrap_or_default().to_string_lossy();
            let stem = name.split(['.', '{']).next().and_then(|name| name.split("_OP_").next());
            stem.unwrap_or_default().trim_end_matches('_').into()
        };
        corpora.iter().map(part).collect()
    };
    let are_distinct = |names: &Vec<String>| HashSet::<&String>::from_iter(names).len() == names.len();
    let numbered = || at_depth(0).iter().zip(1..).map(|(name, number)| format!("{name}-{number}")).collect();
    (0..8).map(at_depth).find(are_distinct).unwrap_or_else(numbered)
}

/// The tables of the corpora, and those of the streams besides the audio.
pub(super) fn tables(corpora: &[MixedCorpus], folder: Option<&Path>) -> Result<(Vec<String>, Vec<String>)> {
    let transcript = |corpus: &MixedCorpus| match &corpus.text_field {
        Some(field) => Ok(Some(field.clone())),
        None => corpus.manifest.transcript_field(),
    };
    let transcripts = corpora.iter().map(transcript).collect::<Result<Vec<_>>>()?;
    let (mut tables, mut fields) = (Vec::new(), Vec::new());
    if transcripts.iter().any(Option::is_some) {
        tables.push(format!("[streams.text]\n{TOKENS}"));
        fields.push(("text", transcripts));
    }
    let tags = corpora.iter().flat_map(|corpus| corpus.options.tags.names());
    let others: IndexSet<_> = ["speaker", "language"].into_iter().chain(tags).collect();
    for stream in others.into_iter().filter(|stream| !["audio", "text"].contains(stream)) {
        let own: Vec<_> = corpora.iter().map(|corpus| corpus.field_for(stream)).collect();
        match own.iter().filter(|field| field.is_none()).count() {
            0 => {
                tables.push(format!("[streams.{}]\n", key(stream)));
                fields.push((stream, own));
            }
            lacking if lacking < corpora.len() => {
                log::warn!(
                    "the config leaves out the stream `{stream}`, since {lacking} of the corpora lack it"
                );
                tables.push(format!("# {lacking} of the corpora lack this:\n# [streams.{}]\n", key(stream)));
            }
            _ => {}
        }
    }

    let table = |(place, (corpus, name)): (usize, (&MixedCorpus, String))| {
        let mut table = corpus_table(&name, corpus.format, &corpus.options, folder)?;
        if corpora.len() > 1 {
            // The last digits of a product are only noise.
            let share: f64 = format!("{:.11e}", corpus.share).parse().map_err(Error::external)?;
            table += &format!("utterance_weight = {}\n", Value::from(share));
        }
        if !corpus.options.tags.is_empty() {
            let tags = Value::try_from(&corpus.options.tags);
            table +=
                &format!("tags = {}\n", tags.map_err(|error| Error::config(format!("`tags`: {error}")))?);
        }
        for (stream, own) in &fields {
            if let Some(field) = own[place].as_deref().filter(|field| field != stream) {
                table += &format!("streams.{}.field = {}\n", key(stream), Value::from(field));
            }
        }
        Ok(table)
    };
    Ok((corpora.iter().zip(names(corpora)).enumerate().map(table).collect::<Result<_>>()?, tables))
}
