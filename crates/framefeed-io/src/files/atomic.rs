use std::fs::File;
use std::io::{BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use framefeed_core::{Error, ErrorKind, Result};

/// The disk is set to work after each so many bytes, so that the commit has little left to wait for.
const WRITTEN_AHEAD: u64 = 8 << 20;

/// A file that appears under its name only when [committed](Self::commit), whole.
///
/// Until then it has a hidden name in the same folder, and dropping it removes it. So a kill or a
/// full disk leaves no half file, and a reader that has mapped the old file keeps its bytes.
#[derive(Debug)]
pub struct AtomicFile {
    file: BufWriter<File>,
    /// The bytes since the disk was last set to work.
    unsent: u64,
    temporary: TempPath,
    path: PathBuf,
}

impl AtomicFile {
    /// Starts the file that will replace `path`.
    pub fn create(path: impl Into<PathBuf>) -> Result<Self> {
        let path = path.into();
        if super::remote::url(&path).is_some() {
            return Err(Error::config("framefeed writes only local files").in_file(path));
        }
        if path.metadata().is_ok_and(|existing| !existing.is_file()) {
            return Err(
                Error::new(ErrorKind::Io, "cannot replace this: it is not a regular file").in_file(path)
            );
        }
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // It is opened as any new file is, so that the umask sets its permissions.
        let file = tempfile::Builder::new()
            .prefix(".framefeed-")
            .make_in(folder, |temporary| File::create_new(temporary))
            .map_err(|error| Error::from(error).in_file(&path))?;
        let (file, temporary) = file.into_parts();
        Ok(Self { file: BufWriter::with_capacity(1 << 18, file), unsent: 0, temporary, path })
    }

    /// The name that the file will have.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes `bytes`; an error names the file.
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.write_all(bytes).map_err(|error| Error::from(error).in_file(&self.path))
    }

    /// On Linux this advice starts to write the pages, and drops none that are still dirty.
    fn start_writing_back(&mut self) -> std::io::Result<()> {
        let _len = std::mem::take(&mut self.unsent);
        #[cfg(target_os = "linux")]
        {
            let start = self.file.stream_position()?.saturating_sub(_len);
            _ = rustix::fs::fadvise(
                self.file.get_ref(),
                start,
                _len.try_into().ok(),
                rustix::fs::Advice::DontNeed,
            );
        }
        Ok(())
    }

    /// Flushes the file to the disk and gives it its name.
    pub fn commit(self) -> Result<()> {
        let commit = || -> std::io::Result<()> {
            self.file.into_inner()?.sync_all()?;
            Ok(self.temporary.persist(&self.path)?)
        };
        commit().map_err(|error| Error::from(error).in_file(&self.path))
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if self.unsent >= WRITTEN_AHEAD {
            self.start_writing_back()?;
        }
        self.file.write(bytes).inspect(|&len| self.unsent += len as u64)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.file.flush()
    }
}

impl Seek for AtomicFile {
    fn seek(&mut self, position: SeekFrom) -> std::io::Result<u64> {
        self.file.seek(position)
    }
}

/// Replaces the file at `path` with `bytes`, as an [`AtomicFile`] does.
pub fn write_atomically(path: impl Into<PathBuf>, bytes: &[u8]) -> Result<()> {
    let mut file = AtomicFile::create(path)?;
    file.append(bytes)?;
    file.commit()
}
