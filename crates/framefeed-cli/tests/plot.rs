//! `framefeed plot`.

use std::io::Cursor;

use crate::tiny_corpus::TinyCorpus;

type Row = Vec<[u8; 3]>;

const DARKEST: [u8; 3] = [68, 1, 84];
const NOT_FINITE: [u8; 3] = [255, 0, 0];
const ABSENT: [u8; 3] = [200; 3];

/// 25 low frames, then 75 high ones.
fn step() -> Vec<f32> {
    [vec![0.0; 2 * 25], vec![1.0; 2 * 75]].concat()
}

#[track_caller]
fn plot(corpus: &TinyCorpus, arguments: &str, messages: &[&str]) -> Vec<Row> {
    plot_of(corpus, &format!("train.toml {arguments}"), messages)
}

#[track_caller]
fn plot_of(corpus: &TinyCorpus, arguments: &str, messages: &[&str]) -> Vec<Row> {
    corpus.run(&format!("plot -o out.png {arguments}")).assert(0, messages);
    let file = std::fs::read(corpus.0.path().join("out.png")).unwrap();
    let mut reader = png::Decoder::new(Cursor::new(file)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let line = reader.next_frame(&mut pixels).unwrap().line_size;
    pixels.chunks(line).map(|row| row.as_chunks().0.to_vec()).collect()
}

/// The most pixels of `colour` that stand side by side.
fn widest(rows: &[Row], colour: [u8; 3]) -> usize {
    let runs = rows.iter().flat_map(|row| row.chunk_by(|a, b| a == b));
    runs.filter(|run| run[0] == colour).map(<[_]>::len).max().unwrap_or(0)
}

/// The width of the first label's box.
fn first_label(rows: &[Row]) -> usize {
    let pastel = |&&[red, _, blue]: &&[u8; 3]| red > 150 && blue > red;
    widest(rows, *rows.iter().flatten().find(pastel).expect("a label"))
}

#[test]
fn features_and_labels_share_the_time_axis() {
    let corpus = TinyCorpus::new();
    corpus.add("right", &step(), &[("sil", 25), ("ah", 75)]);
    corpus.add("shifted", &step(), &[("sil", 40), ("ah", 60)]);
    // The margins take 160 pixels, which leaves 10 a frame.
    for (arguments, widths) in
        [("right", (250, 250)), ("shifted", (250, 400)), ("shifted --frames 20:69", (100, 400))]
    {
        let rows = plot(&corpus, &format!("{arguments} --width 1160"), &[]);
        assert_eq!(rows[0].len(), 1160);
        assert_eq!((widest(&rows, DARKEST), first_label(&rows)), widths, "{arguments}");
    }
}

#[test]
fn labels_are_drawn_with_their_names() {
    let [ah, oh] = ["ah", "oh"].map(|name| {
        let corpus = TinyCorpus::new();
        corpus.add("u", &step(), &[(name, 100)]);
        corpus.append("own.list", name);
        plot(&corpus, "u --set streams.labels.states='own.list'", &[])
    });
    assert!(ah != oh && ah.len() == oh.len());
}

#[test]
fn a_sequence_that_a_reader_skips_is_drawn_with_a_warning() {
    let corpus = TinyCorpus::new();
    corpus.add("short-labels", &step(), &[("sil", 90)]);
    corpus.add("no-labels", &step(), &[]);
    let rows = plot(&corpus, "short-labels --width 1160", &["90 frames, expected 100"]);
    assert_eq!((first_label(&rows), widest(&rows, ABSENT)), (900, 99));
    assert_eq!(widest(&plot(&corpus, "no-labels --width 1160", &["no entry"]), DARKEST), 250);
}

#[test]
fn the_streams_of_a_skipped_sequence_are_matched_as_the_config_says() {
    let corpus = TinyCorpus::new();
    corpus.add("features/u", &step(), &[]);
    corpus.append("train.mlf", "\"labels/u.lab\"\n0 4500000 sil\n.\n");
    let rows = plot(&corpus, "u --width 1160 --set streams.features.key='basename'", &["90 frames"]);
    assert_eq!(first_label(&rows), 900);
}

#[test]
fn odd_values_are_drawn() {
    let corpus = TinyCorpus::new();
    let cases = [
        ([f32::NAN; 2], true),
        ([f32::INFINITY, 1.0], true),
        ([f32::MAX, f32::MIN], false),
        ([f32::MAX; 2], false),
        ([0.0, 1e-45], false),
        ([0.0; 2], false),
    ];
    for (number, (frame, red)) in cases.into_iter().enumerate() {
        corpus.add(&format!("u{number}"), &frame, &[("sil", 1)]);
        assert_eq!(
            widest(&plot(&corpus, &format!("u{number} --width 400"), &[]), NOT_FINITE) > 0,
            red,
            "{frame:?}"
        );
    }
}

#[test]
fn the_end_of_a_key_is_enough_unless_keys_share_it() {
    let corpus = TinyCorpus::new();
    for key in ["a/one", "a/two", "b/two"] {
        corpus.add(key, &step(), &[("sil", 100)]);
    }
    assert!(plot(&corpus, "one.fbank", &[]) == plot(&corpus, "a/one", &[]));
    corpus.run("plot train.toml two -o x.png").assert(2, &["\"a/two\" and \"b/two\""]);
    corpus.run("plot train.toml three -o x.png").assert(1, &["\"three\"", "its first key is \"a/one\""]);
}

#[test]
fn a_window_shows_its_turns_and_where_they_overlap() {
    const OVERLAP: [u8; 3] = [255, 205, 205];
    let corpus = crate::long::meetings();
    // The margins leave 100 pixels a second. Two speak from 3 to 4 s, and from 22 to 24 s.
    let overlap =
        |key: &str| widest(&plot_of(&corpus, &format!("meetings.toml {key} --width 1160"), &[]), OVERLAP);
    assert_eq!(["m1", "m1@0", "m1@10", "m1@20", "m1@27.5"].map(overlap), [100, 100, 0, 200, 200]);
    assert_eq!(overlap("m1@20 --frames 300:799"), 200);
    corpus.run("plot meetings.toml m3@0 -o x.png").assert(1, &["no such example", "its first is"]);
    corpus.run("plot meetings.toml m1@40 -o x.png --set windows.start=random --sweep 3").assert(0, &[]);
}

#[test]
fn a_concatenation_and_a_mixture_are_found_by_their_keys_and_by_an_utterance() {
    let corpus = crate::long::utterances();
    for table in ["concatenate.seconds=6", crate::long::OVERLAP] {
        let dumped = corpus
            .run(&format!("dump utterances.toml --set {table} --epoch 1 --set order.sweeps=2"))
            .assert(0, &[]);
        let batch: serde_json::Value = serde_json::from_str(dumped.stdout.lines().next().unwrap()).unwrap();
        let key = batch["keys"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|key| key.as_str())
            .find(|key| key.contains('+'))
            .unwrap();
        let picture = |key: &str| {
            plot_of(&corpus, &format!("utterances.toml {key} --set {table} --sweep 1 --width 400"), &[])
        };
        assert!(picture(key) == picture(key.split('+').next().unwrap()), "{key}");
        let with_features =
            picture(&format!("{key} --set streams.audio.features={{preset='lhotse',bins=8}}"));
        assert!(with_features.len() > picture(key).len(), "the waveform stays above its features");
    }
}

#[test]
fn bad_usage_writes_nothing() {
    let corpus = TinyCorpus::new();
    corpus.add("u", &step(), &[("sil", 100)]);
    let files = || corpus.0.path().read_dir().unwrap().count();
    let before = files();
    corpus.run("plot train.toml u -o train.mlf").assert(2, &[".png"]);
    corpus.run("plot train.toml u -o x.png --frames 100:200").assert(2, &["only 100"]);
    corpus.run("plot train.toml u -o x.png --frames 9:3").assert(2, &["100:399"]);
    corpus.run("plot train.toml u -o x.png --width 5").assert(2, &["400"]);
    assert_eq!(files(), before);
}
