use bstr::ByteSlice;

const SIGNATURES: [(&[u8], &str); 12] = [
    (b"RIFF", "WAV audio"),
    (b"RIFX", "WAV audio"),
    (b"NIST_1A", "NIST SPHERE audio"),
    (b"fLaC", "FLAC audio"),
    (b"OggS", "Ogg audio"),
    (b"\x1F\x8B\x08", "gzip data"),
    (b"\x93NUMPY", "a NumPy array"),
    (b"PK\x03\x04", "a zip or npz archive"),
    (b"#!MLF!#", "a text MLF"),
    (b"MLF\x01\0", "a binary MLF"),
    (b"MLF\x02\0", "a binary MLF"),
    (b"nib_ktnc", "a CBF file"),
];

/// What a file is, if its first bytes tell: for the error when it is not what was asked for.
pub fn recognize(start: &[u8]) -> Option<&'static str> {
    if let Some(&(_, name)) = SIGNATURES.iter().find(|(signature, _)| start.starts_with(signature)) {
        return Some(name);
    }
    let key = &start[..start[..start.len().min(256)].find(b" \0B")?];
    (!key.is_empty() && key.iter().all(u8::is_ascii_graphic)).then_some("a binary Kaldi archive")
}
