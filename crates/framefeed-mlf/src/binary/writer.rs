use std::path::PathBuf;

use framefeed_core::{Error, ErrorKind, Result, Segment, limits};
use framefeed_io::files::AtomicFile;

use super::{BinaryMlfVersion, MAX_KEY};

/// Writes a binary MLF. The file appears only on [`finish`](Self::finish).
///
/// ```
/// use framefeed_core::Segment;
/// use framefeed_mlf::{BinaryMlfVersion, BinaryMlfWriter, BinaryRecords};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("train.mlfbin");
/// let segments = [Segment { end: 3, class: 7 }, Segment { end: 5, class: 2 }];
/// let mut writer = BinaryMlfWriter::create(&path, BinaryMlfVersion::V2)?;
/// writer.write(b"speaker/one", &segments)?;
/// writer.finish()?;
///
/// let bytes = std::fs::read(&path)?;
/// let record = BinaryRecords::new(&bytes)?.next().unwrap()?;
/// assert_eq!((&*record.key, record.segments()?), (&b"speaker/one"[..], segments.to_vec()));
/// # Ok::<(), framefeed_core::Error>(())
/// ```
#[derive(Debug)]
pub struct BinaryMlfWriter {
    file: AtomicFile,
    version: BinaryMlfVersion,
}

impl BinaryMlfWriter {
    /// Starts a binary MLF.
    pub fn create(path: impl Into<PathBuf>, version: BinaryMlfVersion) -> Result<Self> {
        let mut file = AtomicFile::create(path)?;
        file.append(&version.header())?;
        Ok(Self { file, version })
    }

    /// Adds an utterance. A segment of more than 65,535 frames becomes several runs.
    ///
    /// What the format cannot hold is an error, and nothing of that utterance is written: a class
    /// id above 65,535, more than 65,535 runs, or a key that the version has no room for.
    pub fn write(&mut self, key: &[u8], segments: &[Segment]) -> Result<()> {
        let record = record_bytes(self.version, key, segments);
        self.file.append(&record.map_err(|error| error.in_file(self.file.path()).for_key(key))?)
    }

    /// Completes the file and gives it its name.
    pub fn finish(self) -> Result<()> {
        self.file.commit()
    }
}

fn record_bytes(version: BinaryMlfVersion, key: &[u8], segments: &[Segment]) -> Result<Vec<u8>> {
    let frames = limits::sequence_length(segments.last().map_or(0, |last| last.end).into())?;
    let runs = runs(segments)?;
    fits("the number of runs", runs.len(), u16::MAX.into())?;

    let mut bytes = key_bytes(version, key)?;
    bytes.extend(frames.to_le_bytes());
    bytes.extend((runs.len() as u16).to_le_bytes());
    bytes.extend(runs.iter().flatten().flat_map(|number| number.to_le_bytes()));
    if frames == 0 && BinaryMlfVersion::of_header(&bytes).is_some() {
        return Err(Error::new(ErrorKind::Ambiguous, "without frames, this key would read as a header"));
    }
    Ok(bytes)
}

fn key_bytes(version: BinaryMlfVersion, key: &[u8]) -> Result<Vec<u8>> {
    if version == BinaryMlfVersion::V2 {
        fits("the key's length", key.len(), MAX_KEY)?;
        return Ok([&(key.len() as u16).to_le_bytes(), key].concat());
    }
    let number = str::from_utf8(key).ok().and_then(|text| text.parse::<u32>().ok());
    let number = number.filter(|number| number.to_string().as_bytes() == key).ok_or_else(|| {
        Error::malformed(format!(
            "in version 1 a key must be a number up to {} without leading zeros",
            u32::MAX
        ))
        .note("version 2 holds any key")
    })?;
    Ok(number.to_le_bytes().into())
}

/// The class id and the frames of each run.
fn runs(segments: &[Segment]) -> Result<Vec<[u16; 2]>> {
    let (mut runs, mut start) = (Vec::with_capacity(segments.len()), 0);
    for &Segment { end, class } in segments {
        if end <= start {
            return Err(Error::malformed(format!("a segment ends at frame {end}, expected after {start}")));
        }
        fits("a class id", class as usize, u16::MAX.into())?;
        // The last end has been checked; an earlier one past the limit must not fill the memory.
        limits::sequence_length(end.into())?;
        while start < end {
            let frames = u16::try_from(end - start).unwrap_or(u16::MAX);
            runs.push([class as u16, frames]);
            start += u32::from(frames);
        }
    }
    Ok(runs)
}

fn fits(what: &str, value: usize, limit: usize) -> Result<()> {
    limits::check(what, value as u64, limit as u64).map_err(|error| error.note("a binary MLF holds no more"))
}
