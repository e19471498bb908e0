//! The forms of a line in a list that the key `transcripts` names.

use std::io::Write;

use framefeed_core::Result;
use framefeed_core::bstr::ByteSlice;
use framefeed_io::files::Lines;

/// Festival's `( name "text" )`, as CMU Arctic has it.
fn festival(line: &[u8]) -> Option<(&[u8], Vec<u8>)> {
    let (name, quoted) = line.strip_prefix(b"(")?.strip_suffix(b")")?.trim_ascii().split_once_str(" ")?;
    Some((name, quoted.trim_ascii().strip_prefix(b"\"")?.strip_suffix(b"\"")?.replace("\\\"", "\"")))
}

/// Sphinx's `<s> text </s> (name)`.
fn sphinx(line: &[u8]) -> Option<(&[u8], Vec<u8>)> {
    let (text, name) = line.strip_prefix(b"<s>")?.strip_suffix(b")")?.rsplit_once_str("(")?;
    Some((name, text.trim_ascii().strip_suffix(b"</s>")?.trim_ascii().into()))
}

/// The name ends at a space, a tab or a colon. A single word between two tabs, such as a speaker, is passed over.
fn plain(line: &[u8]) -> (&[u8], Vec<u8>) {
    let Some(end) = line.find_byteset(b" \t:") else { return (line, Vec::new()) };
    let rest = &line[end + 1..];
    let after_word = rest.split_once_str("\t").filter(|(word, _)| word.is_ascii() && !word.contains(&b' '));
    (&line[..end], after_word.map_or(rest, |(_, text)| text).into())
}

/// Writes each line of a list as a name, a space and a text.
pub(super) fn write_as_keyed(list: &[u8], out: &mut dyn Write) -> Result<()> {
    for line in Lines::new(list).map(|line| line.text) {
        let (name, text) = festival(line).or_else(|| sphinx(line)).unwrap_or_else(|| plain(line));
        [name, b" ", &text, b"\n"].iter().try_for_each(|part| out.write_all(part))?;
    }
    Ok(())
}
