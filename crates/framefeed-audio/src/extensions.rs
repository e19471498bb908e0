//! The names that audio files have.

use std::path::Path;

/// A file with such a name is meant to be audio, so it is an error if it is not.
const EXTENSIONS: [&str; 22] = [
    "aac", "aif", "aiff", "amr", "au", "caf", "flac", "m4a", "m4b", "mp3", "mp4", "nist", "oga", "ogg",
    "opus", "rf64", "sph", "wav", "webm", "wma", "wv1", "wv2",
];

/// Whether a file's name says that it is audio.
pub fn has_audio_extension(path: &Path) -> bool {
    path.extension().is_some_and(|own| EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known)))
}
