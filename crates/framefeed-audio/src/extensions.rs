//! The names that audio files have.

use std::path::Path;

use framefeed_core::urls::without_query;

/// A file with such a name is meant to be audio, so it is an error if it is not. The commonest come first.
pub const AUDIO_EXTENSIONS: [&str; 27] = [
    "wav", "flac", "mp3", "opus", "ogg", "m4a", "webm", "sph", "aac", "adts", "aif", "aifc", "aiff", "amr",
    "au", "caf", "m4b", "mka", "mkv", "mp4", "nist", "oga", "rf64", "weba", "wma", "wv1", "wv2",
];

/// Whether a file's name says that it is audio.
pub fn has_audio_extension(path: &Path) -> bool {
    without_query(path)
        .extension()
        .is_some_and(|own| AUDIO_EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known)))
}
