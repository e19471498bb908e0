//! Tells a file's format from its first bytes. The extension counts only where they leave a doubt.

use std::path::Path;

use framefeed::bstr::ByteSlice;
use framefeed::files::{self, Lines};
use framefeed::{Error, ErrorKind, Result, htk, mlf, quoted};

pub(super) const GZIP: &[u8] = b"\x1F\x8B\x08";
const SNIFFED: usize = 1024;

pub(super) enum FileKind {
    HtkFeatures,
    HtkScript,
    HcopyScript,
    Mlf,
    LabelFile,
    BinaryMlf,
    StateList,
    KaldiArchive,
    KaldiObject,
    KaldiScript,
    Ctf,
    Cbf,
    Npz,
    Json,
}

/// `None` if the file is text.
pub(super) fn binary(bytes: &[u8]) -> Result<Option<FileKind>> {
    let (start, size) = (&bytes[..bytes.len().min(SNIFFED)], bytes.len() as u64);
    let header = htk::Header::parse(start, size);
    let is_text = !start.contains(&0) || start.starts_with(b"\xFF\xFE") || start.starts_with(b"\xFE\xFF");
    let known = files::recognize(start);
    Ok(Some(match start {
        // HTK files have no signature, so a frame count can look like any other's.
        _ if header.as_ref().is_ok_and(|header| header.file_size() == size) => FileKind::HtkFeatures,
        [b'M', b'L', b'F', version, 0, ..] if *version != b' ' => FileKind::BinaryMlf,
        [0, b'B', ..] => FileKind::KaldiObject,
        _ if start.starts_with(b"nib_ktnc") => FileKind::Cbf,
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => FileKind::Npz,
        _ if start.starts_with(GZIP) => FileKind::KaldiArchive,
        _ if is_text => return Ok(None),
        _ if known.is_some_and(|known| known.contains("Kaldi")) => FileKind::KaldiArchive,
        _ => match (known, header) {
            (Some(known), _) => return Err(unsupported(known)),
            (None, Ok(_)) => FileKind::HtkFeatures,
            (None, Err(error)) => return Err(unsupported("binary data").note(error.message())),
        },
    }))
}

pub(super) fn text(text: &[u8], path: &Path) -> Result<FileKind> {
    let line = Lines::new(text).next().ok_or_else(|| Error::new(ErrorKind::Empty, "the file is empty"))?.text;
    let words: Vec<_> =
        line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).take(SNIFFED).collect();
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_number = |word: &[u8]| word.to_str().is_ok_and(|word| word.parse::<f64>().is_ok());
    let is_integer = |word: &&[u8]| word.to_str().is_ok_and(|word| word.parse::<i32>().is_ok());
    let is_path = |word: &[u8]| word.find_byteset(br"/\.:").is_some();
    let has_field = |word: &&[u8]| word.split_once_str("|").is_some_and(|(_, field)| !field.is_empty());
    let is_script_line = htk::ScriptLine::parse(line).is_ok();
    let is_esps = mlf::parse_labels(&text[..text.len().min(SNIFFED)])
        .is_err_and(|error| error.kind() == ErrorKind::WrongKind);
    Ok(match (&words[..], &*extension) {
        _ if line.starts_with(b"#!MLF!#") && !matches!(&*extension, "scp" | "ark") => FileKind::Mlf,
        (_, "mlf") => FileKind::Mlf,
        (_, "lab" | "rec") => FileKind::LabelFile,
        (_, "toml") => return Err(unsupported("a TOML file").note("`framefeed check` takes a config")),
        _ if line.starts_with(b"{") => FileKind::Json,
        // The header of an ESPS file, which the parser names.
        ([b"#"] | [b"separator" | b"signal" | b"nfields", _], _) if is_esps => FileKind::LabelFile,
        ([b"[", ..], _) => FileKind::KaldiObject,
        ([_, b"[", ..], _) => FileKind::KaldiArchive,
        _ if words.iter().take(2).any(has_field) => FileKind::Ctf,
        ([_, _, ..], _) if line.ends_with(b"|") => FileKind::KaldiScript,
        ([_, ids @ ..], _) if !ids.is_empty() && ids.iter().all(is_integer) => FileKind::KaldiArchive,
        ([start, end, name, ..], _) if is_number(start) && is_number(end) && !is_number(name) => {
            FileKind::LabelFile
        }
        ([name, ..], _) if name.contains(&b'=') && is_script_line => FileKind::HtkScript,
        ([_, b"=", ..], "scp") => FileKind::HtkScript,
        _ if htk::is_hcopy_line(line) => FileKind::HcopyScript,
        ([key, place], _) if is_path(place) && !is_number(place) && !matches!(key, [b'"' | b'\'', ..]) => {
            FileKind::KaldiScript
        }
        (_, "scp") => FileKind::HtkScript,
        (_, "ark") => FileKind::KaldiArchive,
        ([word], _) if is_path(word) && !is_number(word) && is_script_line => FileKind::HtkScript,
        ([name], _) if !is_number(name) && name.find_byteset(",=").is_none() => FileKind::StateList,
        _ => return Err(unsupported(&format!("text that starts with {}", quoted(line)))),
    })
}

pub(super) fn unsupported(found: &str) -> Error {
    Error::new(ErrorKind::WrongKind, format!("expected a format that framefeed reads, but this is {found}"))
}
