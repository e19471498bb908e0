//! What the scan of a tar, its writer and its own index agree on.

use framefeed_core::bstr::ByteSlice;
use framefeed_io::keys;

/// The unit in which a tar is laid out, in bytes.
pub(super) const BLOCK: u64 = 512;

/// The name without a leading `./`, and the length of its key. `None` for a member that WebDataset passes over,
/// or that is hidden, as macOS's `._a.wav` is.
pub(super) fn split_name(name: &[u8]) -> Option<(&[u8], usize)> {
    let name = name.strip_prefix(b"./").unwrap_or(name);
    let (last, first) = (keys::basename(name), name.split_str("/").next()?);
    let is_private = first.starts_with(b"__") && (first.ends_with(b"__") || first == b"__MACOSX");
    let dot = last.find_byte(b'.').filter(|&dot| dot > 0 && !is_private)?;
    Some((name, name.len() - last.len() + dot))
}
