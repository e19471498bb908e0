//! HTK output, and its lines of a script.

use std::ops::Range;
use std::path::{Path, PathBuf};

use framefeed::{DenseSamples, Error, Result};
use framefeed_core::bstr::ByteVec;
use framefeed_htk::{HtkWriter, ParameterKind, ScriptLine};
use framefeed_io::files;

use super::file_names::{new_file, relative_path};

/// A key is a name without its extension, so every name needs one.
const EXTENSION: &str = ".htk";

#[derive(Clone, Copy)]
pub(super) struct HtkForm {
    dim: usize,
    period: u32,
    kind: ParameterKind,
}

impl HtkForm {
    pub(super) fn new(dim: usize, period: Option<u32>, kind: Option<ParameterKind>) -> Self {
        Self { dim, period: period.unwrap_or(100_000), kind: kind.unwrap_or(ParameterKind::USER) }
    }

    fn create(self, path: PathBuf) -> Result<HtkWriter> {
        HtkWriter::create(path, self.dim, self.period, self.kind)
    }
}

/// Every line has a name and a range, since CNTK reads no other form.
fn script_line(key: &[u8], path: &[u8], frames: Range<u32>) -> Result<Vec<u8>> {
    if frames.is_empty() {
        return Err(Error::malformed("an HTK script cannot hold an utterance of no frames"));
    }
    let range = format!("[{},{}]\n", frames.start, frames.end - 1);
    let line = [key, EXTENSION.as_bytes(), b"=", path, range.as_bytes()].concat();
    let one_line = files::reads_back_as_a_line(&line[..line.len() - 1]);
    if !one_line || !ScriptLine::parse(&line).is_ok_and(|read| read.key() == key && read.path == path) {
        let message = "an HTK script cannot hold this key: it would be read back as another";
        return Err(Error::malformed(message).note("it is too long, or has `=`, `\\`, `//`, a line break, or a leading `./`, space or byte order mark"));
    }
    Ok(line)
}

pub(super) struct HtkArchive {
    writer: HtkWriter,
    listed_as: Vec<u8>,
    lines: Vec<u8>,
}

impl HtkArchive {
    pub(super) fn create(path: PathBuf, listed_as: &Path, form: HtkForm) -> Result<Self> {
        let listed_as = Vec::from_path_lossy(listed_as).into_owned();
        Ok(Self { writer: form.create(path)?, listed_as, lines: Vec::new() })
    }

    pub(super) fn append(&mut self, key: &[u8], samples: &DenseSamples) -> Result<()> {
        let frames = self.writer.append(&samples.to_vec())?;
        self.lines.extend(script_line(key, &self.listed_as, frames)?);
        Ok(())
    }

    pub(super) fn finish(self) -> Result<Vec<u8>> {
        self.writer.finish().map(|()| self.lines)
    }
}

/// One file for each utterance, in a folder that holds nothing else.
pub(super) struct HtkFolder {
    folder: PathBuf,
    listed_as: Vec<u8>,
    form: HtkForm,
    lines: Vec<u8>,
}

impl HtkFolder {
    pub(super) fn new(folder: PathBuf, listed_as: &Path, form: HtkForm) -> Self {
        Self { folder, listed_as: Vec::from_path_lossy(listed_as).into_owned(), form, lines: Vec::new() }
    }

    pub(super) fn append(&mut self, key: &[u8], samples: &DenseSamples) -> Result<()> {
        let name = relative_path(key) + EXTENSION;
        let listed_as = [&self.listed_as[..], b"/", name.as_bytes()].concat();
        self.lines.extend(script_line(key, &listed_as, 0..samples.len() as u32)?);
        let mut writer = self.form.create(new_file(&self.folder, &name)?)?;
        writer.append(&samples.to_vec())?;
        writer.finish()
    }

    pub(super) fn finish(self) -> Vec<u8> {
        self.lines
    }
}
