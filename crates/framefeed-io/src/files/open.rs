//! Opens and reads whole files, and never waits for ever on a named pipe.

use std::fs::{File, Metadata};
use std::io::Read;
use std::path::Path;

use bytes::Bytes;

use super::mapping::{self, WORTH_MAPPING};
use super::stamp::not_regular;
use super::stamped::StampedFile;
use framefeed_core::{Error, ErrorKind, Result, limits};

/// A pipe cannot be mapped, so all that it gives is held on the heap.
const MAX_PIPED: u64 = 1 << 32;

pub(crate) fn read_local(path: &Path) -> Result<Bytes> {
    open(path)
        .and_then(|(file, metadata)| contents(file, &metadata, None))
        .map_err(|error| error.in_file(path))
}

pub(super) fn open(path: &Path) -> Result<(File, Metadata)> {
    let mut options = File::options();
    // Otherwise opening a named pipe waits for a writer. It has no effect on a regular file.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, rustix::fs::OFlags::NONBLOCK.bits() as i32);
    let file = options.read(true).open(path)?;
    let metadata = file.metadata()?;
    Ok((file, metadata))
}

pub(super) fn contents(mut file: File, metadata: &Metadata, stamped: Option<&StampedFile>) -> Result<Bytes> {
    #[cfg(unix)]
    if std::os::unix::fs::FileTypeExt::is_fifo(&metadata.file_type()) {
        return drain(file);
    }
    if !metadata.is_file() {
        // `/dev/null` may stand for an empty file; other devices never end.
        return if file.read(&mut [0]).is_ok_and(|len| len == 0) {
            Ok(Bytes::new())
        } else {
            Err(not_regular())
        };
    }
    if metadata.len() >= WORTH_MAPPING
        && let Some(bytes) = mapping::map(&file, 0..metadata.len(), stamped)?
    {
        return Ok(bytes);
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    stamped.map_or(Ok(()), |stamped| stamped.check_open(&file))?;
    Ok(bytes.into())
}

/// A writer gets a moment to turn up. One that has done so may take as long as it likes.
#[cfg(unix)]
fn drain(pipe: File) -> Result<Bytes> {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    let moment = Timespec { tv_sec: 2, tv_nsec: 0 };
    rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&pipe, PollFlags::IN)], Some(&moment)))
        .and_then(|_| rustix::fs::fcntl_setfl(&pipe, rustix::fs::OFlags::empty()))
        .map_err(std::io::Error::from)?;
    let mut bytes = Vec::new();
    if pipe.take(MAX_PIPED + 1).read_to_end(&mut bytes)? == 0 {
        return Err(Error::new(ErrorKind::Io, "this is a pipe, and nothing writes to it"));
    }
    limits::check("the size of a pipe's contents", bytes.len() as u64, MAX_PIPED)?;
    Ok(bytes.into())
}
