use std::collections::HashSet;
use std::fmt::Display;
use std::path::PathBuf;

use bstr::ByteVec;
use derive_setters::Setters;
use framefeed_core::{DenseSamples, Dtype, Error, ErrorKind, Result, limits};
use framefeed_io::files::{self, AtomicFile};

use crate::archive::is_key_byte;
use crate::header::BINARY;
use crate::{Kind, percentiles};

/// How an [`ArkWriter`] writes.
#[derive(Clone, Debug, Default, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct ArkOptions {
    /// A script to write as well. Default: none.
    #[setters(into)]
    pub script: Option<PathBuf>,
    /// The archive's path as the script gives it. Default: as the writer was given it.
    #[setters(into)]
    pub listed_as: Option<PathBuf>,
    /// Whether to write text, with as many digits as it takes to read the same values back.
    pub text: bool,
    /// Whether to write matrices as `CM`, which keeps about one byte of each value.
    pub compress: bool,
}

/// Writes an archive, and perhaps its script. They appear only on [`finish`](Self::finish).
#[derive(Debug)]
pub struct ArkWriter {
    archive: AtomicFile,
    script: Option<AtomicFile>,
    listed_as: Vec<u8>,
    text: bool,
    compress: bool,
    written: u64,
    keys: HashSet<Vec<u8>>,
}

impl ArkWriter {
    /// Starts the archive that will be at `path`.
    pub fn create(path: impl Into<PathBuf>, options: &ArkOptions) -> Result<Self> {
        let (path, &ArkOptions { text, compress, .. }) = (path.into(), options);
        if text && compress {
            return Err(Error::config("a text archive cannot be compressed"));
        }
        if options.script.as_ref() == Some(&path) {
            return Err(Error::config("the archive and its script need different names").in_file(path));
        }
        let listed_as = Vec::from_path_lossy(options.listed_as.as_ref().unwrap_or(&path)).into_owned();
        if options.script.is_some() && listed_as.iter().any(u8::is_ascii_control) {
            return Err(Error::config("a script cannot list a path with a control character").in_file(path));
        }
        let script = options.script.as_ref().map(AtomicFile::create).transpose()?;
        let archive = AtomicFile::create(path)?;
        Ok(Self { archive, script, listed_as, text, compress, written: 0, keys: HashSet::new() })
    }

    /// Adds a matrix: `DM` if the samples are stored as `f64`, and otherwise `FM`.
    pub fn append_matrix(&mut self, key: &[u8], samples: &DenseSamples) -> Result<()> {
        if !self.compress || samples.is_empty() {
            return self.append_floats(key, Kind::Matrix, samples);
        }
        let mut object = [BINARY, b"CM "].concat();
        percentiles::compress(&samples.to_vec(), samples.dim(), &mut object)
            .map_err(|error| error.for_key(key))?;
        self.append(key, &object)
    }

    /// Adds all the values of `samples` as one vector: `DV` or `FV`.
    pub fn append_vector(&mut self, key: &[u8], samples: &DenseSamples) -> Result<()> {
        let len = samples.len() as u64 * samples.dim() as u64;
        limits::check("the vector's length", len, limits::MAX_DENSE_DIM as u64)?;
        self.append_floats(key, Kind::Vector, samples)
    }

    /// Adds a list of integers, such as an alignment.
    pub fn append_integers(&mut self, key: &[u8], integers: &[i32]) -> Result<()> {
        let len = limits::sequence_length(integers.len() as u64)? as i32;
        let object = if self.text {
            (spaced(integers) + "\n").into_bytes()
        } else {
            BINARY
                .iter()
                .copied()
                .chain([len].iter().chain(integers).flat_map(|&value| sized(value)))
                .collect()
        };
        self.append(key, &object)
    }

    /// Gives the files their names: the archive first, so that the script never points to nothing.
    pub fn finish(self) -> Result<()> {
        self.archive.commit()?;
        self.script.map_or(Ok(()), AtomicFile::commit)
    }

    fn append_floats(&mut self, key: &[u8], kind: Kind, samples: &DenseSamples) -> Result<()> {
        // Kaldi insists that a matrix without rows has no columns.
        let (rows, columns) = (samples.len(), if samples.is_empty() { 0 } else { samples.dim() });
        let double = samples.precision() == Dtype::F64;
        if self.text {
            let text = match double {
                true => bracketed(kind, &samples.to_vec_f64(), columns),
                false => bracketed(kind, &samples.to_vec(), columns),
            };
            return self.append(key, text.as_bytes());
        }
        let (letter, shape) = match kind {
            Kind::Matrix => (b'M', &[rows, columns][..]),
            _ => (b'V', &[rows * columns][..]),
        };
        let mut object = [BINARY, &[if double { b'D' } else { b'F' }, letter, b' ']].concat();
        object.extend(shape.iter().flat_map(|&count| sized(count as i32)));
        match double {
            true => object.extend(samples.to_vec_f64().into_iter().flat_map(f64::to_le_bytes)),
            false => object.extend(samples.to_vec().into_iter().flat_map(f32::to_le_bytes)),
        }
        self.append(key, &object)
    }

    fn append(&mut self, key: &[u8], object: &[u8]) -> Result<()> {
        self.claim(key).map_err(|error| error.for_key(key).in_file(self.archive.path()))?;
        [key, b" ", object].into_iter().try_for_each(|bytes| self.archive.append(bytes))?;
        let offset = self.written + key.len() as u64 + 1;
        self.written = offset + object.len() as u64;
        let Some(script) = &mut self.script else { return Ok(()) };
        let line = [key, b" ", &self.listed_as, format!(":{offset}\n").as_bytes()].concat();
        limits::check("the length of the script's line", line.len() as u64, limits::MAX_LINE as u64)?;
        script.append(&line)
    }

    fn claim(&mut self, key: &[u8]) -> Result<()> {
        limits::check("the key's length", key.len() as u64, limits::MAX_LINE as u64)?;
        if !files::reads_back_as_a_line(key) || key == b"[" || !key.iter().all(|&byte| is_key_byte(byte)) {
            return Err(Error::malformed(
                "a Kaldi key cannot be empty or `[`, or hold spaces or control characters, or start with a byte order mark",
            ));
        }
        if !self.keys.insert(key.to_owned()) {
            return Err(Error::new(ErrorKind::RepeatedKey, "the archive already has this key"));
        }
        Ok(())
    }
}

fn sized(value: i32) -> [u8; 5] {
    let [a, b, c, d] = value.to_le_bytes();
    [4, a, b, c, d]
}

fn spaced(values: &[impl Display]) -> String {
    values.iter().map(|value| format!("{value} ")).collect()
}

fn bracketed(kind: Kind, values: &[impl Display], columns: usize) -> String {
    if kind == Kind::Vector || values.is_empty() {
        return format!(" [ {}]\n", spaced(values));
    }
    let rows: String = values.chunks(columns).map(|row| format!("\n  {}", spaced(row))).collect();
    format!(" [{rows}]\n")
}
