//! A `wav.scp` with its pipes, its `segments`, and the audio `a.wav`.

use super::support::{Folder, may_escape, parts};
use framefeed_audio::wav_bytes;

pub fn run(input: &[u8]) {
    let [script, segments] = parts(input);
    // Quotes could hide a `..`.
    let unquoted: Vec<u8> = script.iter().copied().filter(|byte| !b"\"'".contains(byte)).collect();
    if may_escape(&unquoted) {
        return;
    }
    let audio = wav_bytes(&[0.25; 400], 8000, 2).expect("a valid form");
    let folder = Folder::with(&[("wav.scp", script), ("segments", segments), ("a.wav", &audio)]);
    for keys in ["audio.channel='all'", "segments='segments', audio.rate=6000"] {
        folder.read(&[&format!("{keys}, format='audio', path='wav.scp', replace_prefix=['', '.']")]);
    }
}
