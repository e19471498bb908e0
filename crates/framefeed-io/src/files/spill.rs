//! Text that is not in its file as it is needed. It goes to a temporary file, so that it takes no heap.

use std::io::{self, BufWriter, Read, Write};
use std::sync::mpsc;

use bytes::Bytes;
use flate2::bufread::MultiGzDecoder;
use tempfile::{SpooledData, SpooledTempFile};

use super::mapping;
use framefeed_core::{Error, ErrorKind, Result, limits};

/// Fewer bytes than this stay on the heap.
const SMALL: usize = 1 << 16;
/// Manifests shrink to a thirtieth or so. Past this ratio and this size, a file would only fill the disk.
const MAX_RATIO: u64 = 500;
const ANY_RATIO_UP_TO: u64 = 64 << 20;

/// The bytes that `write` gives, mapped from a file without a name in the system's temporary folder.
pub fn spill(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Bytes> {
    let mut file = BufWriter::with_capacity(1 << 18, Temporary(SpooledTempFile::new(SMALL)));
    write(&mut file)?;
    match file.into_inner().map_err(io::IntoInnerError::into_error)?.0.into_inner() {
        SpooledData::InMemory(bytes) => Ok(bytes.into_inner().into()),
        SpooledData::OnDisk(file) => mapping::map(&file, 0..file.metadata()?.len(), None)?
            .ok_or_else(|| Error::new(ErrorKind::Limit, "too many files are mapped")),
    }
}

/// Tells a full disk from a fault of what is being copied.
struct Temporary(SpooledTempFile);

impl Write for Temporary {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).map_err(|error| {
            let folder = std::env::temp_dir();
            io::Error::other(format!(
                "cannot unpack it into {}, which TMPDIR sets: {error}",
                folder.display()
            ))
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// What gzipped bytes hold, [spilled](spill).
pub fn gunzip(packed: &[u8]) -> Result<Bytes> {
    spill(|out| unzip(packed, out))
}

/// Writing takes about as long as unpacking, so a thread of its own unpacks.
fn unzip(packed: &[u8], out: &mut dyn Write) -> Result<()> {
    const BLOCK: usize = 1 << 20;
    let most = (packed.len() as u64).saturating_mul(MAX_RATIO).max(ANY_RATIO_UP_TO);
    std::thread::scope(|scope| {
        let (to_writer, full) = mpsc::sync_channel(2);
        let (to_unpacker, empty) = mpsc::channel::<Vec<u8>>();
        let unpack = move || {
            let mut unpacked = MultiGzDecoder::new(packed);
            loop {
                let mut block = empty.try_recv().unwrap_or_default();
                block.resize(BLOCK, 0);
                let len = unpacked.read(&mut block);
                let is_last = !matches!(len, Ok(1..));
                if to_writer.send(len.map(|len| (block, len))).is_err() || is_last {
                    return;
                }
            }
        };
        std::thread::Builder::new().name("framefeed-gunzip".into()).spawn_scoped(scope, unpack)?;
        let mut size = 0;
        for block in full {
            let (block, len) = block.map_err(|error| {
                Error::malformed(format!("the gzipped data is damaged or cut short: {error}"))
            })?;
            size += len as u64;
            limits::check("the unpacked size in bytes", size, most)?;
            out.write_all(&block[..len])?;
            _ = to_unpacker.send(block);
        }
        Ok(())
    })
}
