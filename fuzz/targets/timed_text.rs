//! A file of timed text in any format, as the supervisions and the regions of `a.wav` and `a.b.wav`.

use super::support::Folder;
use framefeed_audio::wav_bytes;

pub fn run(input: &[u8]) {
    let audio = wav_bytes(&[0.25; 16_000], 8000, 2).expect("a valid form");
    let names = ["a.rttm", "a.stm", "a.ctm", "a.srt", "a.TextGrid", "a.uem"];
    let mut files = vec![
        ("a.wav", &audio[..]),
        ("a.b.wav", &audio),
        ("cut.csv", b"audio,start,end,channel\na.wav,0.25,0.75,B\n"),
    ];
    files.extend(names.map(|name| (name, input)));
    let folder = Folder::with(&files);
    let streams = "streams = { audio = {}, turns.target = 'supervisions' }";
    for name in &names[..5] {
        for corpus in ["format='folder', path='.'", "format='table', path='cut.csv'"] {
            folder.read_config(&format!("corpora.x = {{ {corpus}, supervisions='{name}' }}\n{streams}"));
        }
    }
    let regions = "corpora.x = { format='folder', path='.', regions='a.uem' }\nwindows.seconds = 0.5";
    folder.read_config(&format!("{regions}\n{streams}"));
}
