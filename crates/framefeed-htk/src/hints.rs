//! The likely causes of a script's line that does not work.

use bstr::ByteSlice;
use framefeed_core::{Error, ErrorKind, quoted};
use framefeed_io::keys;

/// Whether a line is a source and a target, as in the scripts that HCopy takes, rather than one file.
///
/// ```
/// # use framefeed_htk::is_hcopy_line;
/// assert!(is_hcopy_line(b"/data/u.wav\t/data/u.mfc"));
/// assert!(!is_hcopy_line(b"/my data/u.mfc") && !is_hcopy_line(b"u.wav raw.ark:4"));
/// assert!(!is_hcopy_line(b"speaker.u1 u1.feats"));
/// ```
pub fn is_hcopy_line(line: &[u8]) -> bool {
    const KALDI_TARGETS: [&[u8]; 8] = [b"ark", b"mat", b"vec", b"txt", b"gz", b"wav", b"flac", b"sph"];
    const AUDIO: [&[u8]; 8] = [b"wav", b"sph", b"flac", b"raw", b"pcm", b"wv1", b"au", b"aiff"];
    let mut words =
        line.fields_with(|c| c.is_ascii_whitespace()).map(|word| word.trim_with(|c| matches!(c, '"' | '\'')));
    let [Some(source), Some(target), None] = std::array::from_fn(|_| words.next()) else { return false };
    let [Some(from), Some(to)] =
        [source, target].map(|word| extension(word).filter(|extension| is_usual(extension)))
    else {
        return false;
    };
    // A Kaldi key may have a dot too.
    let is_file =
        source.find_byteset(br"/\").is_some() || AUDIO.iter().any(|audio| from.eq_ignore_ascii_case(audio));
    is_file && !KALDI_TARGETS.contains(&to)
}

fn extension(name: &[u8]) -> Option<&[u8]> {
    keys::basename(name)
        .rsplit_once_str(".")
        .filter(|(stem, _)| !stem.is_empty())
        .map(|(_, extension)| extension)
}

fn is_usual(extension: &[u8]) -> bool {
    extension.first().is_some_and(u8::is_ascii_alphabetic) && extension.iter().all(u8::is_ascii_alphanumeric)
}

/// Adds the likely cause to the error for a file that cannot be opened.
pub(crate) fn for_missing_file(error: Error, path: &[u8]) -> Error {
    // The script's folder, which stands before the line, may have spaces of its own.
    let is_hcopy = keys::tails(path).any(is_hcopy_line);
    match error.kind() {
        ErrorKind::Io if is_hcopy => error.note(
            "a line names one file, but this looks like a script of HCopy: keep only its second column",
        ),
        ErrorKind::Io if path.contains_str(":/") => error.note("`replace_prefix` maps a drive to a folder"),
        ErrorKind::Io if keys::basename(path).contains(&b' ') || path.contains(&b'\t') => {
            error.note("a line names one file: this may be a script of HCopy or of Kaldi")
        }
        _ => error,
    }
}

/// Adds the likely cause to the warning for a logical name whose key is taken.
pub(crate) fn for_repeated_key(warning: Error, name: &[u8]) -> Error {
    match extension(name).filter(|extension| !is_usual(extension)) {
        Some(rest) => warning.note(format_args!(
            "{} was taken for an extension: add a real one, such as .mfc, to each name",
            quoted(&[b".", rest].concat())
        )),
        None => warning,
    }
}
