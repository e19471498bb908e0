//! The registry. Each format has one entry: its name, its keys, how to recognise it and how to open it.

use std::path::{Path, PathBuf};

use framefeed_core::{Error, ErrorKind, Result};
use framefeed_io::files;
use framefeed_manifest::inputs::{self, Inputs};
use framefeed_manifest::recognize::{self, Candidate, Recognized};
use framefeed_manifest::{Manifest, ManifestOptions};
use serde::{Deserialize, Deserializer};

#[cfg(feature = "ctf")]
use super::cntk;
use super::format::Format;
#[cfg(feature = "htk")]
use super::htk;
#[cfg(feature = "npy")]
use super::npy;
use super::opening::{Opened, Request};
use super::probe::{Evidence, FileKind, Probe, Verdict};
use super::{audio, intervals, kaldi, mlf};
use crate::config::{Config, StreamConfig};

/// A key of a stream's table, and whether a table sets it.
type Key = (&'static str, fn(&StreamConfig) -> bool);

macro_rules! keys {
    ($($key:ident),*) => {
        &[$((stringify!($key), |stream| !is_default(&stream.$key))),*]
    };
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// How a format serves a stream from its files.
struct ForStreams {
    /// The keys that it takes, of those that not every format does.
    keys: &'static [Key],
    open: fn(&Request<'_>) -> Result<Opened>,
}

/// How a format lists the utterances of a corpus.
struct ForCorpora {
    /// The keys that it takes, of those that not every format does.
    keys: &'static [&'static str],
    recognize: fn(&Candidate<'_>) -> Recognized,
    open: fn(&ManifestOptions) -> Result<Manifest>,
    inputs: fn(&ManifestOptions) -> Inputs,
}

struct FormatEntry {
    format: Format,
    /// The value of the key `format`.
    name: &'static str,
    /// Whether the build has its cargo feature.
    is_built: bool,
    /// The extensions that suggest it where a file's contents tell nothing, and those of its files in a folder.
    extensions: &'static [&'static str],
    /// Tells one of its files by its start.
    recognize: fn(&Probe) -> Option<Verdict>,
    streams: Option<ForStreams>,
    corpora: Option<ForCorpora>,
}

/// What an entry does not state.
const PLAIN: FormatEntry = FormatEntry {
    format: Format::Supplied,
    name: "supplied",
    is_built: true,
    extensions: &[],
    recognize: |_| None,
    streams: None,
    corpora: None,
};

/// The entry of a format of streams. With `optional`, only its feature brings its crate.
macro_rules! streams {
    ($format:ident, $name:literal, $feature:literal, $keys:expr, $recognize:expr, $open:expr) => {
        FormatEntry {
            format: Format::$format,
            name: $name,
            is_built: cfg!(feature = $feature),
            recognize: $recognize,
            streams: Some(ForStreams { keys: $keys, open: $open }),
            ..PLAIN
        }
    };
    (optional $format:ident, $name:literal, $feature:literal, $keys:expr, $recognize:expr, $open:expr) => {{
        #[cfg(feature = $feature)]
        let entry = streams!($format, $name, $feature, $keys, $recognize, $open);
        #[cfg(not(feature = $feature))]
        let entry = streams!($format, $name, $feature, $keys, |_| None, |_| Err(Format::$format.left_out()));
        entry
    }};
}

const fn corpora(
    format: Format,
    name: &'static str,
    keys: &'static [&'static str],
    recognize: fn(&Candidate<'_>) -> Recognized,
    open: fn(&ManifestOptions) -> Result<Manifest>,
    inputs: fn(&ManifestOptions) -> Inputs,
) -> FormatEntry {
    let corpora = Some(ForCorpora { keys, recognize, open, inputs });
    FormatEntry { format, name, is_built: cfg!(feature = "manifest"), corpora, ..PLAIN }
}

/// The verdict on a shard with a signature at this offset.
fn shard(probe: &Probe, offset: usize, signature: &[u8]) -> Option<Verdict> {
    probe.start().get(offset..)?.starts_with(signature).then_some((Evidence::Proof, FileKind::Shard))
}

const TABLE_KEYS: &[&str] =
    &["extension", "id", "start", "end", "duration", "channel", "time_unit", "columns", "quotes"];

const MLF_KEYS: &[Key] = keys![
    path,
    dim,
    root,
    replace_prefix,
    states,
    phone_boundaries,
    fill,
    frame_period,
    time_unit,
    sample_rate,
    ignore_times,
    reserve_blank
];

const INTERVAL_KEYS: &[Key] =
    keys![path, dim, states, tier, phone_boundaries, fill, frame_period, ignore_times, reserve_blank];

/// The keys of a stream that is a field of a corpus.
const FIELD_KEYS: &[Key] = keys![
    field,
    target,
    speakers,
    frame_ms,
    timestamps,
    previous_text,
    separator,
    clean,
    template,
    prompt,
    inputs,
    placeholder,
    min_per_second,
    max_per_second,
    audio,
    augment,
    features,
    dim,
    frame_period,
    tokenizer,
    states,
    unknown,
    prefix,
    suffix,
    reserve_blank
];

/// Among equally sure verdicts on a file, and among the corpora that a path may be, the earlier entry counts.
const REGISTRY: &[FormatEntry] = &[
    FormatEntry {
        corpora: Some(ForCorpora {
            keys: &[],
            recognize: |_| Ok(None),
            open: |own| Manifest::of_audio_files(own, None),
            inputs: inputs::audio,
        }),
        ..streams!(
            Audio,
            "audio",
            "audio",
            keys![path, root, replace_prefix, segments, audio, augment, features],
            audio::recognize,
            crate::corpora::open_audio
        )
    },
    streams!(optional Ctf, "ctf", "ctf", keys![path, dim, field, sparse, skip_sequence_ids, frame_period],
        cntk::recognize_text, cntk::open_text),
    streams!(optional Cbf, "cbf", "ctf", keys![path, dim, field, sparse, frame_period],
        cntk::recognize_binary, cntk::open_binary),
    FormatEntry {
        extensions: &["textgrid"],
        ..streams!(
            TextGrid,
            "textgrid",
            "text",
            INTERVAL_KEYS,
            intervals::recognize_textgrid,
            intervals::open
        )
    },
    FormatEntry {
        extensions: &["ctm"],
        ..streams!(Ctm, "ctm", "text", INTERVAL_KEYS, intervals::recognize_ctm, intervals::open)
    },
    FormatEntry {
        extensions: &["ark", "gz"],
        ..streams!(
            Kaldi,
            "kaldi",
            "kaldi",
            keys![path, dim, root, replace_prefix, renamed_keys, frame_period],
            kaldi::recognize,
            kaldi::open_features
        )
    },
    // From outside, alignments look like features.
    streams!(
        KaldiAlignment,
        "kaldi-alignment",
        "kaldi",
        keys![path, dim, root, replace_prefix, renamed_keys, map],
        |_| None,
        kaldi::open_alignments
    ),
    FormatEntry {
        extensions: &["lab", "rec"],
        ..streams!(Mlf, "mlf", "mlf", MLF_KEYS, mlf::recognize_text, mlf::open_text)
    },
    streams!(MlfBinary, "mlf-binary", "mlf", keys![path, dim], mlf::recognize_binary, mlf::open_binary),
    streams!(optional Htk, "htk", "htk", keys![path, dim, root, replace_prefix], htk::recognize, htk::open),
    FormatEntry {
        extensions: &["npy", "npz"],
        ..streams!(optional Npy, "npy", "npy", keys![path, dim, frame_period], npy::recognize, npy::open)
    },
    // Any file of words looks like this format, so none is taken for it.
    FormatEntry {
        streams: Some(ForStreams {
            keys: keys![
                path,
                dim,
                frame_period,
                clean,
                tokenizer,
                states,
                unknown,
                prefix,
                suffix,
                reserve_blank
            ],
            open: crate::corpora::open_text,
        }),
        ..corpora(Format::Text, "text", &[], |_| Ok(None), Manifest::text, inputs::none)
    },
    corpora(
        Format::KaldiDir,
        "kaldi-dir",
        &[],
        recognize::kaldi_dir,
        Manifest::kaldi_dir,
        inputs::kaldi_dirs,
    ),
    FormatEntry {
        recognize: |probe| shard(probe, 257, b"ustar"),
        ..corpora(
            Format::Webdataset,
            "webdataset",
            &["extension"],
            recognize::webdataset,
            Manifest::webdataset,
            inputs::tars,
        )
    },
    FormatEntry {
        recognize: |probe| shard(probe, 0, b"PAR1"),
        ..corpora(
            Format::Parquet,
            "parquet",
            &["extension"],
            recognize::parquet,
            Manifest::parquet,
            inputs::shards,
        )
    },
    FormatEntry {
        recognize: |probe| shard(probe, 0, b"ARROW1"),
        ..corpora(Format::Arrow, "arrow", &["extension"], recognize::arrow, Manifest::arrow, inputs::arrow)
    },
    corpora(Format::Nemo, "nemo", &["extension", "channel"], recognize::nemo, Manifest::nemo, inputs::lists),
    corpora(Format::Lhotse, "lhotse", &[], recognize::lhotse, Manifest::lhotse, inputs::cuts),
    corpora(Format::Table, "table", TABLE_KEYS, recognize::table, Manifest::table, inputs::lists),
    corpora(
        Format::Librispeech,
        "librispeech",
        &[],
        recognize::librispeech,
        Manifest::librispeech,
        inputs::folders,
    ),
    corpora(Format::Folder, "folder", &["transcripts"], recognize::folder, Manifest::folder, inputs::folders),
    FormatEntry { streams: Some(ForStreams { keys: keys![frame_period], open: no_source }), ..PLAIN },
];

fn no_source(request: &Request<'_>) -> Result<Opened> {
    let name = request.name();
    Err(Error::config(format!("`streams.{name}`: missing key `format`, and no source has such a stream")))
}

/// The entries that a config can name.
fn named() -> impl Iterator<Item = &'static FormatEntry> {
    REGISTRY.iter().filter(|entry| entry.format != Format::Supplied)
}

/// The names of the formats that `fit`, for a message.
fn names(fit: impl Fn(&FormatEntry) -> bool) -> String {
    Vec::from_iter(named().filter(|entry| fit(entry)).map(|entry| format!("{:?}", entry.name))).join(", ")
}

/// The format of the corpus that `candidate` is, and the paths that it is to open.
pub(super) fn recognize_corpus(candidate: &Candidate<'_>) -> Result<Option<(Format, Vec<PathBuf>)>> {
    let ask = |entry: &FormatEntry| {
        Some((entry.corpora.as_ref()?.recognize)(candidate).transpose()?.map(|paths| (entry.format, paths)))
    };
    REGISTRY.iter().find_map(ask).transpose()
}

impl Format {
    fn entry(self) -> &'static FormatEntry {
        REGISTRY.iter().find(|entry| entry.format == self).expect("every format has an entry")
    }

    fn left_out(self) -> Error {
        Error::config(format!("this build leaves out the format \"{self}\""))
    }

    fn for_streams(self) -> Result<&'static ForStreams> {
        self.entry().streams.as_ref().ok_or_else(|| {
            Error::config(format!("format = \"{self}\" is that of a corpus, and not of one stream"))
                .note("it belongs in [corpora.NAME], whose fields the streams without a `format` read")
        })
    }

    fn for_corpora(self) -> Result<&'static ForCorpora> {
        self.entry().corpora.as_ref().ok_or_else(|| {
            Error::config(format!("format = \"{self}\" is that of one stream, and not of a corpus"))
                .note(format_args!("a corpus is one of {}", names(|entry| entry.corpora.is_some())))
        })
    }

    /// Fails unless a stream can have this format.
    pub(crate) fn check_for_stream(self) -> Result<()> {
        self.for_streams().map(drop)
    }

    /// Fails unless a corpus can have this format, with these `keys` of those that not every format takes.
    pub(crate) fn check_for_corpus<'a>(
        format: Option<Self>,
        keys: impl IntoIterator<Item = &'a str>,
    ) -> Result<()> {
        let own = format.map(Self::for_corpora).transpose()?.map_or(&[][..], |own| own.keys);
        let Some(key) = keys.into_iter().find(|key| !own.contains(key)) else { return Ok(()) };
        let takers = names(|entry| entry.corpora.as_ref().is_some_and(|other| other.keys.contains(&key)));
        Err(Error::config(format!("`{key}` applies only to format = {takers}")))
    }

    /// Whether a stream of this format takes `key`, which is one that not every format does.
    pub fn takes(self, key: &str) -> bool {
        self.entry().streams.iter().flat_map(|own| own.keys).any(|(name, _)| *name == key)
    }

    /// Whether a file has an extension that suggests this format.
    pub fn is_suggested_by(self, path: &Path) -> bool {
        files::has_extension(path, self.entry().extensions)
    }

    /// The first of `among` that some of a folder's `files` suggest.
    pub fn of_files(files: &[PathBuf], among: &[Self]) -> Option<Self> {
        among.iter().copied().find(|format| files.iter().any(|file| format.is_suggested_by(file)))
    }

    /// Opens the listings of a corpus of this format.
    pub fn open_manifest(self, options: &ManifestOptions) -> Result<Manifest> {
        let open = self.for_corpora()?.open;
        if self.entry().is_built { open(options) } else { Err(self.left_out()) }
    }

    pub(crate) fn inputs(self, options: &ManifestOptions) -> Inputs {
        (self.for_corpora()?.inputs)(options)
    }

    /// Whether one file holds several streams, each in a field.
    pub(crate) fn has_fields(self) -> bool {
        self.takes("field")
    }

    /// Whether its times are turned into frames at another stream's rate.
    pub(crate) fn follows_rate(self) -> bool {
        self.takes("ignore_times")
    }

    pub(crate) fn open(self, request: &Request<'_>) -> Result<Opened> {
        if !self.entry().is_built {
            return Err(self.left_out().context(format_args!("stream `{}`", request.name())));
        }
        (self.for_streams()?.open)(request).map_err(|error| self.suggest_another(error))
    }

    /// Timed labels come in several formats, which are easily taken for each other.
    fn suggest_another(self, error: Error) -> Error {
        let file = error.location().filter(|at| error.kind() == ErrorKind::WrongKind && at.path.is_file());
        match file.and_then(|at| Probe::new(&at.path).ok()?.recognize()) {
            Some((found, kind)) if found != self && found.follows_rate() && kind != FileKind::StateList => {
                error.note(format_args!("it looks like format = \"{found}\""))
            }
            _ => error,
        }
    }
}

impl std::fmt::Display for Format {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.entry().name)
    }
}

impl<'de> Deserialize<'de> for Format {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        named().find(|entry| entry.name == name).map(|entry| entry.format).ok_or_else(|| {
            let (streams, corpora) =
                (names(|entry| entry.streams.is_some()), names(|entry| entry.corpora.is_some()));
            serde::de::Error::custom(format!(
                "unknown format `{name}`; a stream is one of {streams}; a corpus is one of {corpora}"
            ))
        })
    }
}

impl Probe {
    /// The format that takes this file as its `path`, and which of that format's files it is.
    pub fn recognize(&self) -> Option<(Format, FileKind)> {
        let verdicts = REGISTRY
            .iter()
            .filter_map(|entry| Some((entry.format, (entry.recognize)(self).filter(|_| entry.is_built)?)));
        verdicts.min_by_key(|(_, (evidence, _))| *evidence).map(|(format, (_, kind))| (format, kind))
    }
}

impl StreamConfig {
    /// The first key that is set, but that the format would ignore.
    pub(crate) fn foreign_key(&self, in_corpora: &[Format]) -> Option<&'static str> {
        let takes = |format: Format, key| match format {
            Format::Supplied => FIELD_KEYS.iter().any(|(name, _)| *name == key),
            stored => stored.takes(key) && (key != "path" || stored == self.format),
        };
        let is_taken = |key| self.format.takes(key) || in_corpora.iter().any(|&format| takes(format, key));
        let mut keys =
            REGISTRY.iter().flat_map(|entry| &entry.streams).flat_map(|own| own.keys).chain(FIELD_KEYS);
        keys.find(|(name, is_set)| is_set(self) && !is_taken(name)).map(|(name, _)| *name)
    }

    /// The keys that it sets, of those that a field of a corpus takes.
    pub(crate) fn field_keys(&self) -> impl Iterator<Item = &'static str> {
        FIELD_KEYS.iter().filter(|(_, is_set)| is_set(self)).map(|(name, _)| *name)
    }
}

impl Config {
    /// Opens the files of the stream called `name` by themselves, with none of its transforms.
    pub fn open_stream(&self, name: &str) -> Result<Opened> {
        let number = self.streams.get_index_of(name);
        let number = number.ok_or_else(|| Error::config(format!("there is no stream `{name}`")))?;
        if self.is_of_corpora(number) {
            return crate::corpora::open_alone(self, number);
        }
        self.streams[number].format.open(&Request::new(self, &[number]))
    }
}
