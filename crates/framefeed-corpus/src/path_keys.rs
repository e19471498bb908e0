//! The key that an example gets from the path of its audio, if it has none of its own.

use framefeed_audio::has_audio_extension;
use framefeed_core::bstr::ByteSlice;
use framefeed_core::urls::MEMORY;
use framefeed_io::files::remote;
use framefeed_io::keys;

/// SpeechBrain's stand-ins for the folder of a corpus.
const PLACEHOLDERS: [&str; 4] = ["$data_root/", "{data_root}/", "$data_folder/", "{data_folder}/"];

/// A path as written, less any stand-in for its corpus's folder.
pub fn without_placeholder(written: &[u8]) -> &[u8] {
    let rest = PLACEHOLDERS.iter().find_map(|placeholder| written.strip_prefix(placeholder.as_bytes()));
    rest.map_or(written, |rest| rest.trim_start_with(|char| char == '/'))
}

/// Whether a path as written has the extension of audio.
pub fn names_audio(written: &[u8]) -> bool {
    has_audio_extension(&written.to_path_lossy())
}

/// The key of an utterance that has none of its own: its path less the extension, and where in the file it starts.
pub fn key_of(written: &[u8], start: Option<f64>) -> Vec<u8> {
    let written = &*remote::without_secrets(without_placeholder(written));
    // What stands before the name of a file in memory only tells it from its namesakes.
    let in_memory = written.strip_prefix(MEMORY.as_bytes()).and_then(|rest| rest.split_once_str("/"));
    let written = in_memory.map_or(written, |(_, name)| name);
    let mut key = if names_audio(written) { keys::from_name(written) } else { written.replace("\\", "/") };
    key.extend(
        start.filter(|&start| start != 0.0).into_iter().flat_map(|start| format!("@{start}").into_bytes()),
    );
    key
}
