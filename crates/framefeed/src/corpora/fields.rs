//! What a config says of the fields that its streams read.

use std::path::{Path, PathBuf};

use framefeed_core::Result;
use framefeed_corpus::NO_FIELD;
use framefeed_io::files::remote;
use framefeed_manifest::{LANGUAGE_NAMES, SPEAKER_NAMES};

use crate::config::{Config, CorpusConfig, StreamConfig, Target, names_transcript};
use crate::formats::Format;

impl Config {
    /// Whether the corpora serve the stream with this number, unless a source that is given in code does.
    pub(crate) fn is_of_corpora(&self, number: usize) -> bool {
        !self.corpora.is_empty() && self.streams[number].format == Format::Supplied
    }

    /// Whether a stream tells what is said, rather than who says it or the like.
    pub(crate) fn is_transcript(&self, name: &str, stream: &StreamConfig) -> bool {
        let fields = self.corpora.values().map(|corpus| self.field_of(corpus, name));
        let files = stream
            .path
            .iter()
            .filter_map(|path| Some(remote::without_query(path).file_stem()?.to_str()?.to_owned()));
        let field = stream.own_field(name);
        let holds_names =
            SPEAKER_NAMES.iter().chain(&LANGUAGE_NAMES).any(|usual| field.eq_ignore_ascii_case(usual));
        match stream.tokenizer.as_deref() {
            _ if stream.target.is_some() => stream.target == Some(Target::Whisper),
            _ if field == NO_FIELD => false,
            _ if stream.separator.is_some() => !holds_names,
            Some("label") => false,
            None | Some("none" | "ids") => {
                stream.ignore_times
                    || fields.chain(files).chain([name.into()]).any(|own| names_transcript(&own))
            }
            Some(_) => true,
        }
    }

    /// How this config would write the path of a file that has been found.
    pub(super) fn path_to(&self, found: &Path) -> Result<PathBuf> {
        Ok(match found.strip_prefix(&self.base) {
            _ if remote::url(found).is_some() => found.into(),
            Ok(below) => Path::new(".").join(below),
            Err(_) => std::path::absolute(found)?,
        })
    }

    /// The name of a stream's field in a corpus.
    pub fn field_of(&self, corpus: &CorpusConfig, stream: &str) -> String {
        let own = corpus.streams.get(stream).and_then(|own| own.field.as_deref());
        own.or_else(|| Some(self.streams.get(stream)?.own_field(stream))).unwrap_or(stream).into()
    }
}
