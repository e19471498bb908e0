//! The registry of formats. Each has one entry: its keys, how to recognise it and how to open it.
//!
//! Configs, Python's sources and the commands all go through it. To add a format, give it a [`Format`],
//! an entry, and a module here that maps a [`StreamConfig`] to its crate's options.

pub(crate) mod audio;
#[cfg(feature = "ctf")]
mod cntk;
#[cfg(feature = "htk")]
mod htk;
mod intervals;
mod kaldi;
mod mlf;
#[cfg(feature = "npy")]
mod npy;
mod opening;
mod probe;

use framefeed_core::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

pub use self::opening::Opened;
pub(crate) use self::opening::Request;
use self::probe::Verdict;
pub use self::probe::{FileKind, Probe};
use crate::{Config, StreamConfig};

/// The format of a stream's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Format {
    /// HTK features, by way of a script or a glob.
    Htk,
    /// Labels in MLFs or in single label files.
    Mlf,
    /// Labels in CNTK's binary MLFs.
    MlfBinary,
    /// Kaldi matrices, in archives or by way of a script.
    Kaldi,
    /// Kaldi's integer alignments.
    KaldiAlignment,
    /// CNTK's text format.
    Ctf,
    /// CNTK's binary format.
    Cbf,
    /// NumPy's arrays, in files of their own or in archives.
    Npy,
    /// Audio files, folders of them, or a `wav.scp`.
    Audio,
    /// No files: the stream is that of a [`Source`](crate::Source) which is given in code. In a config
    /// it is a table without `format` and `path`.
    #[serde(skip_deserializing)]
    Supplied,
    /// Timed labels in Praat's TextGrids.
    #[serde(rename = "textgrid")]
    TextGrid,
    /// Timed labels in CTM files.
    Ctm,
    /// Lines of a key and a value, as in Kaldi's `text` and `utt2spk`.
    Text,
}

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

struct Driver {
    recognize: fn(&Probe) -> Option<Verdict>,
    open: fn(&Request<'_>) -> Result<Opened>,
}

/// The driver of a format, if the build has its cargo feature.
macro_rules! driver {
    ($feature:literal, $recognize:expr, $open:expr) => {
        if cfg!(feature = $feature) { Some(Driver { recognize: $recognize, open: $open }) } else { None }
    };
    // Only the feature brings the format's crate.
    (optional $feature:literal, $recognize:expr, $open:expr) => {{
        #[cfg(feature = $feature)]
        let driver = Some(Driver { recognize: $recognize, open: $open });
        #[cfg(not(feature = $feature))]
        let driver = None;
        driver
    }};
}

struct Entry {
    format: Format,
    /// The keys that it takes, of those that not every format does.
    keys: &'static [Key],
    driver: Option<Driver>,
}

const INTERVAL_KEYS: &[Key] =
    keys![path, dim, states, tier, phone_boundaries, fill, frame_period, ignore_times, reserve_blank];

/// Of a stream that is a field of a corpus.
const FIELD_KEYS: &[Key] = keys![
    field,
    target,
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

/// Among equally sure verdicts on a file, the earlier entry's counts.
const REGISTRY: &[Entry] = &[
    Entry {
        format: Format::Audio,
        keys: keys![path, root, replace_prefix, segments, audio, augment, features],
        driver: driver!("audio", audio::recognize, crate::corpora::open_audio),
    },
    Entry {
        format: Format::Ctf,
        keys: keys![path, dim, field, sparse, skip_sequence_ids, frame_period],
        driver: driver!(optional "ctf", cntk::recognize_text, cntk::open_text),
    },
    Entry {
        format: Format::Cbf,
        keys: keys![path, dim, field, sparse, frame_period],
        driver: driver!(optional "ctf", cntk::recognize_binary, cntk::open_binary),
    },
    Entry {
        format: Format::TextGrid,
        keys: INTERVAL_KEYS,
        driver: driver!("text", intervals::recognize_textgrid, intervals::open),
    },
    Entry {
        format: Format::Ctm,
        keys: INTERVAL_KEYS,
        driver: driver!("text", intervals::recognize_ctm, intervals::open),
    },
    Entry {
        format: Format::Kaldi,
        keys: keys![path, dim, root, replace_prefix, renamed_keys, frame_period],
        driver: driver!("kaldi", kaldi::recognize, kaldi::open_features),
    },
    Entry {
        format: Format::KaldiAlignment,
        keys: keys![path, dim, root, replace_prefix, renamed_keys, map],
        // From outside, alignments look like features.
        driver: driver!("kaldi", |_| None, kaldi::open_alignments),
    },
    Entry {
        format: Format::Mlf,
        keys: keys![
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
        ],
        driver: driver!("mlf", mlf::recognize_text, mlf::open_text),
    },
    Entry {
        format: Format::MlfBinary,
        keys: keys![path, dim],
        driver: driver!("mlf", mlf::recognize_binary, mlf::open_binary),
    },
    Entry {
        format: Format::Htk,
        keys: keys![path, dim, root, replace_prefix],
        driver: driver!(optional "htk", htk::recognize, htk::open),
    },
    Entry {
        format: Format::Npy,
        keys: keys![path, dim, frame_period],
        driver: driver!(optional "npy", npy::recognize, npy::open),
    },
    Entry {
        format: Format::Text,
        keys: keys![path, dim, frame_period, tokenizer, states, unknown, prefix, suffix, reserve_blank],
        // Any file of words looks so.
        driver: driver!("manifest", |_| None, crate::corpora::open_text),
    },
    Entry { format: Format::Supplied, keys: keys![frame_period], driver: None },
];

impl Format {
    fn entry(self) -> &'static Entry {
        REGISTRY.iter().find(|entry| entry.format == self).expect("every format has an entry")
    }

    /// Whether a stream of this format takes `key`, which is one that not every format does.
    pub fn takes(self, key: &str) -> bool {
        self.entry().keys.iter().any(|(name, _)| *name == key)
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
        let Some(driver) = &self.entry().driver else {
            let name = request.name();
            return Err(Error::config(match self {
                Self::Supplied => {
                    format!("`streams.{name}`: missing key `format`, and no source has such a stream")
                }
                _ => format!("stream `{name}`: this build leaves out the format \"{self}\""),
            }));
        };
        (driver.open)(request).map_err(|error| self.suggest_another(error))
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
        self.serialize(f)
    }
}

impl Probe {
    /// The format that takes this file as its `path`, and which of that format's files it is.
    pub fn recognize(&self) -> Option<(Format, FileKind)> {
        let verdicts = REGISTRY
            .iter()
            .filter_map(|entry| Some((entry.format, (entry.driver.as_ref()?.recognize)(self)?)));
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
        let mut keys = REGISTRY.iter().flat_map(|entry| entry.keys).chain(FIELD_KEYS);
        keys.find(|(name, is_set)| is_set(self) && !is_taken(name)).map(|(name, _)| *name)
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
