//! Files whose bytes cannot be used as they lie: gzipped ones, and UTF-16 text.

use std::io::{self, Read, Write};

use flate2::bufread::MultiGzDecoder;
use framefeed_core::{Bytes, Error, ErrorKind, Result, limits};
use framefeed_io::Io;
use framefeed_io::files::StampedFile;

const GZIP: &[u8] = b"\x1F\x8B";
/// Larger contents go to a temporary file and are mapped, so that the heap does not grow with them.
const MAX_ON_HEAP: u64 = 256 << 10;
const MAX_INFLATED: u64 = 1 << 36;

pub(crate) fn is_packed(start: &[u8]) -> bool {
    [GZIP, b"\xFF\xFE", b"\xFE\xFF"].iter().any(|mark| start.starts_with(mark))
}

pub(crate) fn unpack(file: &StampedFile) -> Result<Bytes> {
    let stored = file.read()?;
    if !stored.starts_with(GZIP) {
        return file.read_text();
    }
    let mut inflated = MultiGzDecoder::new(&stored[..]);
    let mut next_block = |block: &mut Vec<u8>| {
        block.clear();
        inflated.by_ref().take(MAX_ON_HEAP).read_to_end(block).map(|len| len as u64).map_err(damaged)
    };
    let mut block = Vec::new();
    if next_block(&mut block)? < MAX_ON_HEAP {
        block.shrink_to_fit();
        return Ok(block.into());
    }
    let no_room = |error: io::Error| {
        let folder = std::env::temp_dir();
        Error::from(error).context(format_args!("cannot unpack this into {}", folder.display()))
    };
    let (mut spill, mut size) = (tempfile::NamedTempFile::new().map_err(no_room)?, 0);
    while !block.is_empty() {
        size += block.len() as u64;
        limits::check("the unpacked size", size, MAX_INFLATED)?;
        spill.write_all(&block).map_err(no_room)?;
        next_block(&mut block)?;
    }
    // The mapping outlives the file's name.
    Io::default().read(spill.path())
}

fn damaged(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => {
            Error::new(ErrorKind::Truncated, "the file is cut short: its gzip data has no end")
        }
        _ => Error::malformed(format!("the gzip data is damaged: {error}")),
    }
}
