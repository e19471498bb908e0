//! Makes one Kaldi archive of those of several parts, for a long run that has divided itself.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;

use framefeed::{Error, Result};
use framefeed_core::bstr::ByteSlice;
use framefeed_io::files::parse_word;

/// Writes a part's lines of the script, for an archive that comes after so many bytes.
pub(super) fn write_shifted(lines: &[u8], bytes: u64, script: &mut dyn Write) -> Result<()> {
    for line in lines.lines() {
        let place =
            line.rsplit_once_str(":").and_then(|(start, offset)| Some((start, parse_word::<u64>(offset)?)));
        let (start, offset) = place.ok_or_else(|| Error::malformed("a part's script is damaged"))?;
        script.write_all(start).and_then(|()| writeln!(script, ":{}", offset.saturating_add(bytes)))?;
    }
    Ok(())
}

/// Moves an archive behind the first so many `bytes` of another, unless an earlier try has. The disk thus never holds
/// more than one part twice.
pub(super) fn append(archive: &Path, to: &Path, bytes: u64) -> Result<()> {
    let append = || {
        let mut all = File::options().write(true).open(to)?;
        if all.metadata()?.len() < bytes {
            return Err(std::io::Error::other("the archive of an earlier part is gone"));
        }
        all.set_len(bytes).and_then(|()| all.seek(SeekFrom::End(0)))?;
        std::io::copy(&mut File::open(archive)?, &mut all)?;
        all.sync_all().and_then(|()| std::fs::remove_file(archive))
    };
    if archive.exists() { append().map_err(|error| Error::from(error).in_file(to)) } else { Ok(()) }
}
