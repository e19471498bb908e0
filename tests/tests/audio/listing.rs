//! Which files are read, under which keys, at which rate and with which channel.

use framefeed::{ErrorKind, Rate};
use framefeed_dsp::{Filter, Resampler};

use super::*;

const SCRIPT: &str = "streams.x.path='wav.scp'";
const SEGMENTS: &str = "streams.x.segments='segments'";

pub fn resampled(samples: &[f32], from: u32, to: u32, filter: Filter, len: usize) -> Vec<f32> {
    let mut out = vec![0.0; len];
    Resampler::new(from, to, filter).unwrap().resample(samples, &mut out);
    out
}

#[test]
fn a_folder_gives_its_audio_whatever_the_names_and_nothing_else() {
    let folder = empty();
    for (name, value) in [("b/two.mp3", 0.5), ("a.WAV", 0.25), ("c/no extension", 0.125), ("._a.WAV", 1.0)] {
        folder.write(&format!("wav/{name}"), wav(&[value], RATE, 1));
    }
    folder.write("wav/a.txt", "a transcript");
    let expected = [("wav/a", 0.25), ("wav/b/two", 0.5), ("wav/c/no extension", 0.125)];
    let expected = expected.map(|(key, value)| (key.to_owned(), vec![value]));
    assert_eq!(read(&folder, &["strict=true"]), expected);
    assert_eq!(read(&folder, &["streams.x.path='./wav/'"]), expected);
    assert_eq!(read(&folder, &["streams.x.path=['wav/*.WAV','wav/b']"]), expected[..2]);
    assert_eq!(read(&folder, &["streams.x.path='wav/c/no extension'"]), expected[2..]);

    folder.write("text/a.txt", "a transcript");
    assert_says(corpus(&folder, &["streams.x.path='text'"]).unwrap_err(), &["text", "no audio"]);
}

#[test]
fn an_empty_script_or_file_of_segments_is_named() {
    let folder = utterances(1);
    for (script, segments, words) in [
        ("", "u a 0 0.001\n", "wav.scp: found no audio"),
        ("a wav/0.wav\n", "\n", "segments: found no segments"),
    ] {
        folder.write("wav.scp", script);
        folder.write("segments", segments);
        assert_says(corpus(&folder, &[SCRIPT, SEGMENTS]).unwrap_err(), &[words]);
    }
}

#[test]
fn a_script_names_files_and_places_in_archives_however_it_was_saved() {
    let folder = empty();
    let (one, two) = (wav(&[0.25, 0.5], RATE, 1), wav(&[0.75], RATE, 1));
    folder.write("d/with space.wav", &one);
    folder.write("d/bare.wav", &two);
    folder.write("x.ark", [b"k ", &one[..], b"e AUDIO\x01", &[two.len() as u8], &two].concat());
    let script = format!("a d/with space.wav\nk\tx.ark:2\n\ne x.ark:{} \nd\\bare.wav", one.len() + 4);
    let expected =
        [("a", vec![0.25, 0.5]), ("k", vec![0.25, 0.5]), ("e", vec![0.75]), ("d/bare", vec![0.75])];
    let utf16: Vec<u8> = format!("\u{FEFF}{script}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in
        [script.clone().into_bytes(), format!("\u{FEFF}{}", script.replace('\n', "\r\n")).into_bytes(), utf16]
    {
        folder.write("wav.scp", saved);
        assert_eq!(
            read(&folder, &[SCRIPT, "strict=true"]),
            expected.clone().map(|(key, values)| (key.to_owned(), values))
        );
    }
}

#[test]
fn a_list_of_paths_may_have_spaces_and_quotes() {
    let folder = empty();
    ["a.wav", "my calls/b c.wav", "my calls/d.wav"]
        .iter()
        .for_each(|name| folder.write(name, wav(&[0.5], RATE, 1)));
    folder.write("wav.scp", "a.wav\nmy calls/b c.wav\n\"my calls/d.wav\"\n");
    let keys: Vec<_> = read(&folder, &[SCRIPT, "strict=true"]).into_iter().map(|(key, _)| key).collect();
    assert_eq!(keys, ["a", "my calls/b c", "my calls/d"]);
}

#[test]
fn the_channel_is_the_configs_then_the_segments_then_the_kaldi_confs() {
    let folder = empty();
    folder.write("r.wav", wav(&noise(1, 1600), RATE, 2));
    folder.write("wav.scp", "r r.wav\n");
    folder.write("segments", "own r 0 -1 1\nopen r 0 -1\n");
    folder.write("fbank.conf", "--sample-frequency=8000\n--dither=0\n--channel=0\n");
    let conf = [SCRIPT, SEGMENTS, "streams.x.features={preset='kaldi',kaldi_conf='fbank.conf'}"];
    let [left, right] = [0, 1].map(|channel| {
        read(&folder, &[&conf[..], &[&format!("streams.x.audio.channel={channel}")]].concat())
    });
    assert_ne!(left, right);
    assert_eq!(read(&folder, &conf), [right[0].clone(), left[1].clone()]);
}

#[test]
fn an_utterance_that_cannot_be_used_does_not_set_the_rate() {
    let folder = utterances(1);
    folder.write("fast.wav", wav(&[0.5; 100], 16_000, 1));
    folder.write("wav.scp", "fast fast.wav\ngood wav/0.wav\n");
    folder.write("segments", "late fast 5 6\ngood good 0 -1\n");
    assert_eq!(read(&folder, &[SCRIPT, SEGMENTS]), [("good".to_owned(), noise(0, 800))]);
}

#[test]
fn segments_are_cut_as_kaldi_cuts_them() {
    let (folder, left, right) = (empty(), noise(1, 16_000), noise(2, 16_000));
    let stereo: Vec<f32> = left.iter().zip(&right).flat_map(|(&left, &right)| [left, right]).collect();
    folder.write("r.wav", wav(&stereo, RATE, 2));
    folder.write("wav.scp", "r r.wav\nunused missing.wav\n");
    let lines = [
        "rounded r 0.00007 1.005 0",
        "to-end r 1.5 -1 1",
        "clamped r 1.75 2.4",
        "beyond r 1.75 2.6",
        "late r 2.1 2.2",
        "backwards r 1 0.5",
        "unknown q 0 1",
        "third r 0 1 2",
        "comma r 0,5 1",
        "short r 0",
    ];
    folder.write("segments", lines.join("\n") + "\n");
    let mixed: Vec<f32> = stereo[28_000..].chunks(2).map(|pair| (pair[0] + pair[1]) / 2.0).collect();
    let expected = [("rounded", &left[1..8040]), ("to-end", &right[12_000..]), ("clamped", &mixed)];
    assert_eq!(
        read(&folder, &[SCRIPT, SEGMENTS]),
        expected.map(|(key, values)| (key.to_owned(), values.to_vec()))
    );

    let opened = corpus(&folder, &[SCRIPT, SEGMENTS]).unwrap();
    let causes = [
        "only 2.000 s",
        "only 2.000 s",
        "start < end",
        "no recording",
        "channel 2",
        "decimal point",
        "3 words",
    ];
    assert_eq!(opened.report().skipped.len(), causes.len());
    for ((skipped, cause), line) in opened.report().skipped.iter().zip(causes).zip(&lines[3..]) {
        assert_says(skipped, &[cause, line.split(' ').next().unwrap()]);
    }
    assert_eq!(read(&folder, &[SCRIPT, SEGMENTS, "streams.x.audio.channel='all'"])[1].1, stereo[24_000..]);
}

#[test]
fn a_resampled_segment_is_that_stretch_of_the_whole() {
    let folder = empty();
    folder.write("r.wav", wav(&noise(1, 2 * 22_050), 22_050, 2));
    folder.write("segments", "a r 0 0.2\nb r 0.3337 0.61\nc r 0.9 -1\n");
    for (line, filter) in
        [("r r.wav", "kaldi"), ("r r.wav", "sharp"), ("r sox r.wav -r 8k - speed 0.9 |", "kaldi")]
    {
        folder.write("wav.scp", line);
        let form = format!("streams.x.audio={{rate=16000,channel='all',resampler='{filter}'}}");
        let whole = read(&folder, &[SCRIPT, &form]).remove(0).1;
        let parts = read(&folder, &[SCRIPT, SEGMENTS, &form]);
        assert_eq!(parts.len(), 3);
        for ((_, part), range) in parts.iter().zip([0..3200, 5339..9760, 14_400..whole.len() / 2]) {
            assert_close(part, &whole[2 * range.start..2 * range.end]);
        }
    }
}

#[test]
fn another_rate_is_an_error_unless_a_rate_is_asked_for() {
    let folder = utterances(1);
    let fast = noise(7, 1601);
    folder.write("wav/fast.wav", wav(&fast, 16_000, 1));
    assert_says(corpus(&folder, &[]).unwrap_err(), &["8000 Hz and 16000 Hz", "audio.rate"]);
    assert_eq!(corpus(&folder, &["streams.x.path='wav/0.wav'"]).unwrap().rate(), Rate::new(8000, 1));
    assert_eq!(
        read(&folder, &["streams.x.audio.rate=8000"])[1].1,
        resampled(&fast, 16_000, 8000, Filter::Kaldi, 801)
    );

    let whisper =
        corpus(&folder, &["streams.x.features={preset='whisper',pad_seconds=0}", "strict=true"]).unwrap();
    assert_eq!(whisper.lengths().unwrap().all(), [10, 10]);
    let conf = ["streams.x.features={preset='kaldi',kaldi_conf='fbank.conf'}"];
    folder.write("fbank.conf", "--sample-frequency=8000\n");
    assert_says(&corpus(&folder, &conf).unwrap().report().skipped[0], &["16000 Hz, expected 8000"]);
    folder.write("fbank.conf", "--sample-frequency=8000\r\n--allow-downsample\r\n");
    assert_eq!(corpus(&folder, &conf).unwrap().lengths().unwrap().all(), [8, 8]);
    folder.write("fbank.conf", "\n--num-mel-bin=3\n");
    assert_says(corpus(&folder, &conf).unwrap_err(), &["fbank.conf, line 2", "num-mel-bin"]);
}

#[test]
fn a_chunk_is_a_quarter_of_an_hour_at_any_rate() {
    for rate in [2, 50] {
        let folder = empty();
        (0..5).for_each(|number| {
            folder.write(&format!("wav/{number}.wav"), wav(&vec![0.0; 500 * rate], rate as u32, 1))
        });
        assert_eq!(corpus(&folder, &[]).unwrap().num_chunks(), 3);
    }
}

#[test]
fn the_index_cache_notices_a_new_file_and_other_options() {
    let (folder, cache) = (utterances(2), "index_cache='cache'");
    assert_eq!(read(&folder, &[cache]), read(&folder, &[]));
    folder.write("wav/deep/new.wav", wav(&[0.5], RATE, 1));
    assert_eq!(read(&folder, &[cache]).len(), 3);
    assert_eq!(read(&folder, &[cache, "streams.x.audio.rate=4000"])[0].1.len(), 400);
}

#[test]
fn a_bad_table_is_an_error_of_the_config() {
    let folder = utterances(1);
    for (settings, words) in [
        (&["streams.x.audio.channel='left'"][..], "\"mix\" or \"all\""),
        (&["streams.x.audio.channel='all'", FBANK], "one channel"),
        (&["streams.x.audio.rate=0"], "audio.rate"),
        (&["streams.x.features.bins=0"], "bins"),
        (&["streams.x.format='htk'", FBANK], "`features` does not apply"),
        (&["batch={size=3,seconds=3}"], "only one of"),
        (&["batch.seconds=-1"], "above 0"),
        (&["batch.seconds=1e9"], "limit"),
        (&["batch.seconds=1e30"], "limit"),
        (&["streams.x.features.window_ms=0.01"], "the files' own, 8000 Hz"),
    ] {
        let error = folder.read(settings).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config, "{error}");
        assert_says(error, &[words]);
    }
}

/// The bytes that this thread has read from files so far.
#[cfg(target_os = "linux")]
fn bytes_read() -> usize {
    let counts = std::fs::read_to_string("/proc/thread-self/io").unwrap();
    counts.split_whitespace().nth(1).unwrap().parse().unwrap()
}

#[cfg(target_os = "linux")]
#[test]
fn a_cut_recording_is_walked_once_for_all_its_segments() {
    use framefeed_corpus::{AudioOptions, Clip, ClipReader, ClipSpan};

    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/framefeed-audio/tests/fixtures/vbr.mp3");
    let (folder, long) = (Folder::empty(), std::fs::read(fixture).unwrap().repeat(50));
    folder.write("cut.mp3", &long[..long.len() - 7]);
    let options = AudioOptions::default();
    let reader = ClipReader::new(&Clip::new(fixture), &options).unwrap();
    let before = bytes_read();
    for second in 0..20 {
        let mut clip = Clip::new(folder.path("cut.mp3"));
        clip.span = ClipSpan::Rounded(second.into(), 1.0);
        assert_eq!(reader.length(&clip).unwrap_err().kind(), ErrorKind::Truncated);
        assert!(clip.survey(&options.io).is_err());
    }
    assert!(bytes_read() - before < 2 * long.len());
}
