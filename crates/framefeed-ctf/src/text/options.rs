use derive_setters::Setters;
use framefeed_core::{Dtype, Error, Result, StreamInfo};
use framefeed_io::files::InputFiles;
use serde::Serialize;

/// Which files a [`CtfDeserializer`](crate::CtfDeserializer) reads, and how.
#[derive(Clone, Debug, Setters)]
#[non_exhaustive]
pub struct CtfOptions {
    /// CTF files, or globs of them. They are read as one corpus.
    pub files: InputFiles,
    /// Whether every line is a sequence, whatever its id.
    pub skip_sequence_ids: bool,
    /// The bytes of parsed values that are kept from opening. Sequences that do not fit are parsed
    /// again when they are read. Default: 256 MiB.
    pub keep_bytes: usize,
}

impl CtfOptions {
    /// Reads `files`, with every other option at its default.
    pub fn new(files: InputFiles) -> Self {
        Self { files, skip_sequence_ids: false, keep_bytes: 256 << 20 }
    }
}

/// A stream to read from a CTF file, which itself declares nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Setters)]
#[non_exhaustive]
pub struct CtfStream {
    /// The name by which a minibatch gives the stream.
    #[setters(skip)]
    pub name: String,
    /// Its name in the file, after `|`, which CNTK calls an alias. Default: `name`.
    #[setters(into)]
    pub field: String,
    /// The values of a dense sample, or the columns of a sparse one.
    #[setters(skip)]
    pub dim: usize,
    /// Whether samples are written as `index:value` pairs.
    #[setters(skip)]
    pub sparse: bool,
    /// The type of the values. They are parsed as `f64` for `F64`, and as `f32` for the others.
    pub dtype: Dtype,
}

impl CtfStream {
    /// A stream with `dim` values in each sample.
    pub fn dense(name: impl Into<String>, dim: usize) -> Self {
        let name = name.into();
        Self { field: name.clone(), name, dim, sparse: false, dtype: Dtype::F32 }
    }

    /// A stream of `index:value` pairs, with indices below `dim`.
    pub fn sparse(name: impl Into<String>, dim: usize) -> Self {
        Self { sparse: true, ..Self::dense(name, dim) }
    }

    pub(super) fn info(&self) -> StreamInfo {
        let make = if self.sparse { StreamInfo::sparse } else { StreamInfo::dense };
        make(&self.name, [self.dim]).dtype(self.dtype)
    }

    pub(super) fn validate(&self) -> Result<()> {
        let Self { name, field, .. } = self;
        if field.is_empty() || field.starts_with('#') || field.contains(|c| c == '|' || c <= ' ') {
            return Err(Error::config(format!(
                "stream `{name}`: the field is {field:?}, expected a word without `|` or a leading `#`"
            )));
        }
        self.info().validate()
    }
}
