//! A manifest in any format, and for a Kaldi directory its `segments` and `text`. The audio is `a.wav`.

use super::support::{Folder, may_escape, parts};
use framefeed_audio::wav_bytes;
use framefeed_core::bstr::ByteSlice;

pub fn run(input: &[u8]) {
    // Quotes, escapes, gzip and UTF-16 could hide a `..`, and the rest name files elsewhere.
    let bare: Vec<u8> = input.iter().copied().filter(|byte| !b"\"'".contains(byte)).collect();
    let hides = ["\\u00", "~", "text_filepath", "\0", "\x1F"].iter().any(|sign| bare.contains_str(sign));
    if hides || may_escape(&bare) {
        return;
    }
    let [list, second, text] = parts(input);
    let audio = wav_bytes(&[0.25; 400], 8000, 2).expect("a valid form");
    let files = [("wav.scp", list), ("segments", second), ("text", text), ("a.wav", &audio)];
    let folder = Folder::with(&files);
    for corpus in [
        "format='table', path='wav.scp'",
        "format='nemo', path='wav.scp'",
        "format='lhotse', path=['wav.scp', 'segments']",
        "format='kaldi-dir', path='.'",
    ] {
        let streams = "streams = { audio.audio.rate = 8000, text = {}, label = { field = 'text', tokenizer = 'label', states = ['x'], unknown = 'x' } }";
        folder.read_config(&format!("corpora.x = {{ {corpus}, replace_prefix=['', '.'] }}\n{streams}"));
    }
    // The second part is also a template and a prompt.
    let template =
        String::from_utf8_lossy(second).replace(|char: char| char == '\'' || char.is_control(), "");
    let table = format!(
        "corpora.x = {{ format='table', path='wav.scp', replace_prefix=['', '.'] }}\nstreams.labels = {{ template = \
         '{template}', prompt = '{template}', tokenizer = 'words', states = ['x', '<|en|>', '<|de|>'], unknown = 'x' }}"
    );
    if framefeed::Config::parse(&table, "", &[] as &[&str]).is_ok() {
        folder.read_config(&table);
    }
    // `init` moves no paths, so it gets only input that can name nothing outside its folder.
    if input.find_byteset(b"/\\").is_none() {
        let beside =
            Folder::with(&[("a.wav", &audio), ("a.csv", list), ("train.txt", second), ("text", text)]);
        _ = framefeed::starter_config(&beside.path(""), None);
        for name in ["a.csv", "train.txt"] {
            _ = framefeed::Config::load(beside.path(name));
        }
        beside
            .read_config("corpora.x = { format='folder', path='.', transcripts='text' }\nstreams.text = {}");
        beside.read_config(
            "corpora.x = { format='table', path='a.csv' }\nstreams.text = {}\n\
             select = { part=[0, 0.5], split='train', exclude='train.txt' }",
        );
    }
    for keys in ["tokenizer='ids'", "tokenizer='label'", "dim=2"] {
        folder.read(&[&format!("format='text', path='text', {keys}")]);
    }
}
