//! `framefeed listen`.

use base64::Engine;
use framefeed::{Builder, Config};
use framefeed_audio::wav_bytes;

use crate::tiny_corpus::TinyCorpus;

const AUGMENT: &str = "augment = { speed = [0.8, 1.25], gain_db = [-6, -3], noise.path = 'noise' }";

/// Four tones of 0.5 to 2 seconds in a table, with these streams.
fn tones(streams: &str) -> TinyCorpus {
    let corpus = TinyCorpus::new();
    corpus.append("all.csv", "id,audio,speaker,text\n");
    for number in 1..5 {
        let tone: Vec<_> =
            (0..4000 * number).map(|at| 0.3 * (at as f32 * 0.1 * number as f32).sin()).collect();
        corpus.append(&format!("{number}.wav"), wav_bytes(&tone, 8000, 1).unwrap());
        corpus.append("all.csv", format!("u{number},{number}.wav,s{number},word {number}\n"));
    }
    corpus.append("noise/hum.wav", wav_bytes(&[0.5, 0.1, -0.4].repeat(1000), 8000, 1).unwrap());
    corpus.append("a.toml", format!("[corpora.x]\nformat = 'table'\npath = 'all.csv'\n{streams}"));
    corpus
}

#[track_caller]
fn listen(corpus: &TinyCorpus, arguments: &str) -> String {
    corpus.run(&format!("listen -o page.html {arguments}")).assert(0, &["wrote"]);
    let page = std::fs::read_to_string(corpus.0.path().join("page.html")).unwrap();
    assert!(!page.contains("class=\"ff-notice\""), "something could not be shown");
    page
}

/// The files of this kind that a page holds.
fn files(page: &str, kind: &str) -> Vec<Vec<u8>> {
    let decoded =
        |rest: &str| base64::engine::general_purpose::STANDARD.decode(rest.split('"').next().unwrap());
    page.split(&format!("src=\"data:{kind};base64,")).skip(1).map(|rest| decoded(rest).unwrap()).collect()
}

#[test]
fn the_page_plays_what_training_gets_whether_or_not_a_stream_has_the_audio() {
    let corpus = tones(&format!("[streams.audio]\n{AUGMENT}\n"));
    for setting in ["order.seed=5", "overlap.talkers=2", "concatenate.seconds=4"] {
        let config = Config::load_with(corpus.0.path().join("a.toml"), &[setting, "order.sweeps=2"]).unwrap();
        let mut reader = Builder::from(config).open().unwrap();
        reader.seek_sweep(1).unwrap();
        let mut expected = Vec::new();
        for batch in reader.map(Result::unwrap) {
            let audio = batch.stream("audio").unwrap();
            let all = audio.matrix::<f32>().unwrap();
            let own = |number| Vec::from_iter(audio.layout().cells(number).map(|cell| all[[cell, 0]]));
            expected
                .extend((0..batch.num_sequences()).map(|number| wav_bytes(&own(number), 8000, 1).unwrap()));
        }
        for features in ["", " --set streams.audio.features={preset='lhotse',bins=8}"] {
            let page = listen(&corpus, &format!("a.toml --sweep 1 --set {setting}{features}"));
            assert!(files(&page, "audio/wav") == expected, "{setting}{features}");
            assert_eq!(files(&page, "image/png").len(), expected.len());
            assert!(["speed ", "noise hum at 1", "gain -", "word 3"].iter().all(|part| page.contains(part)));
        }
    }
}

#[test]
fn features_are_drawn_with_their_masks_and_tokens_are_spelled() {
    let tokens = "[streams.text]\ntokenizer = 'words'\nstates = ['word', '1', '2', '3', '4']\n";
    let corpus = tones(&format!("[streams.audio]\nfeatures = {{ preset = 'lhotse', bins = 20 }}\n{tokens}"));
    let plain = listen(&corpus, "a.toml");
    let masked = listen(&corpus, "a.toml --set streams.audio.masks={time=3} --set batch.layout=time-major");
    assert!(files(&plain, "audio/wav") == files(&masked, "audio/wav"));
    assert!(files(&plain, "image/png") != files(&masked, "image/png"));
    assert!(masked.contains(">word 3</p>") && masked.contains("<bdi title=\"4\">4</bdi>"));
}

#[test]
fn text_stays_text() {
    const HOSTILE: &str = "<script>'\"&amp;\u{202E}\u{1b}";
    const SHOWN: &str = "&lt;script&gt;&#x27;&quot;&amp;amp;\\u202e\\u001b";
    let streams =
        "[streams.'<script>']\nfield = 'audio'\n[streams.text]\n[streams.turns]\ntarget = 'supervisions'\n";
    let corpus = tones(streams);
    let cell = format!("\"{}\"", HOSTILE.replace('"', "\"\""));
    corpus.append("all.csv", format!("{cell},1.wav,{cell},{cell}\nweb,1.wav,s,https://host/a?sig=secret\n"));
    let page = listen(&corpus, "a.toml");
    assert!(!page.contains("<script") && !page.contains(['\u{202E}', '\u{1b}']) && !page.contains("secret"));
    assert!(
        page.contains(&format!("<bdi>{SHOWN}</bdi>"))
            && page.contains(&format!("title=\"{SHOWN}: {SHOWN}\""))
    );
}

#[test]
fn a_page_is_bounded_and_shows_turns_labels_and_tracks() {
    let page =
        listen(&crate::long::meetings(), "meetings.toml --set order.shuffle=false --examples 2 --seconds 4");
    assert_eq!(Vec::from_iter(files(&page, "audio/wav").iter().map(Vec::len)), [44 + 2 * 4 * 8000; 2]);
    for part in ["ann: good morning", "ff-overlap\"", "only the first 4.0 s", "7 more examples", "m2@15"] {
        assert!(page.contains(part), "{part}");
    }
    let page = listen(
        &crate::long::utterances(),
        &format!("utterances.toml --examples 1 --set {}", crate::long::OVERLAP),
    );
    assert!(files(&page, "audio/wav").len() == 3 && page.contains("mixed at"));

    let stored = TinyCorpus::new();
    stored.add("u", &[0.0, 1.0, f32::MAX, 3.0, 4.0, 5.0], &[("sil", 1), ("ah", 2)]);
    assert!(listen(&stored, "train.toml --set batch.mode=frames").contains(">ah</span>"));
}

#[test]
fn a_failure_leaves_the_page_that_was_there() {
    let corpus = tones("[streams.audio]\n");
    let page = listen(&corpus, "a.toml");
    corpus.run("listen a.toml -o all.csv").assert(2, &[".html"]);
    corpus.append("all.csv", "gone,gone.wav,s,t\n");
    corpus.run("listen a.toml -o page.html --set strict=true").assert(1, &["gone"]);
    assert!(std::fs::read_to_string(corpus.0.path().join("page.html")).unwrap() == page);
}
