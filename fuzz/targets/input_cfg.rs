//! NeMo's `input_cfg`, and `b.yaml` for a group of it. It can name the manifest `a.json`.

use framefeed_audio::wav_bytes;
use framefeed_core::bstr::ByteSlice;

use super::support::{Folder, parts};

pub fn run(input: &[u8]) {
    // Its paths are not moved, so it must name nothing outside its folder. Escapes, tags and UTF-16 could hide that.
    if input.find_byteset(b"/\\!\0").is_some() || input.contains_str("..") {
        return;
    }
    let [top, group] = parts(input);
    let audio = wav_bytes(&[0.25; 400], 8000, 1).expect("a valid form");
    let line = br#"{"audio_filepath": "a.wav", "duration": 0.05, "text": "x", "answer": "y"}"#;
    let folder = Folder::with(&[("a.yaml", top), ("b.yaml", group), ("a.json", line), ("a.wav", &audio)]);
    _ = framefeed::Config::load(folder.path("a.yaml"));
}
