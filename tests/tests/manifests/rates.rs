//! A stream's rate is asked for, stated by the manifest, or shared by all files. It is never the first file's.

use framefeed::ErrorKind;

use super::*;

/// Its header says that it was encoded from 16 kHz, at which libsndfile reads 48,001 samples.
const OPUS: &[u8] = include_bytes!("../../../crates/framefeed-audio/tests/fixtures/silk.opus");

fn second_at(rate: u32) -> Vec<u8> {
    float_wav_bytes(&vec![0.25; rate as usize], rate, 1).unwrap()
}

fn lengths(folder: &Folder, settings: &[&str]) -> Result<Vec<u32>> {
    let all = batches(folder, settings)?;
    Ok(all.iter().flat_map(|batch| batch.stream("audio").unwrap().lengths().to_vec()).collect())
}

fn corpus(format: &str, path: &str) -> Folder {
    let folder = Folder::empty();
    let corpus = format!("[corpora.x]\nformat = '{format}'\npath = '{path}'");
    folder.write("train.toml", format!("order.shuffle = false\n{corpus}\n[streams.audio]\n"));
    folder
}

fn lhotse(file: &str, rate: u32, seconds: f64) -> String {
    let source = format!(r#"{{"type": "file", "channels": [0], "source": "{file}"}}"#);
    format!(r#"{{"id": "{file}", "sources": [{source}], "sampling_rate": {rate}, "duration": {seconds}}}"#)
        + "\n"
}

/// Of 40 files, the one with this number has 2 kHz and all others have 4 kHz.
fn with_an_odd_file(format: &str, path: &str, odd: usize) -> Folder {
    let (folder, rate) = (corpus(format, path), |number| if number == odd { 2000 } else { 4000 });
    let name = |number| format!("set/{number:02}.wav");
    let lines = |line: &dyn Fn(usize) -> String| (0..40).map(line).collect::<String>();
    let mut tar = framefeed_manifest::ShardWriter::create(folder.path("set.tar")).unwrap();
    for number in 0..40 {
        folder.write(&name(number), second_at(rate(number)));
        let audio = [("audio", framefeed::Bytes::from(second_at(rate(number))))];
        tar.append(number.to_string().as_bytes(), &audio, Default::default()).unwrap();
    }
    tar.finish().unwrap();
    folder.write(
        "nemo.json",
        lines(&|at| format!("{{\"audio_filepath\": \"{}\", \"duration\": 1}}\n", name(at))),
    );
    folder.write("table.csv", "audio,duration\n".to_owned() + &lines(&|at| name(at) + ",1\n"));
    folder.write("data/wav.scp", lines(&|at| format!("u{at:02} {}\n", name(at))));
    folder.write("recordings.jsonl", lines(&|at| lhotse(&name(at), rate(at), 1.0)));
    folder
}

#[test]
fn files_of_two_rates_need_a_rate_in_every_format_wherever_the_odd_one_is() {
    for (format, path) in [
        ("folder", "set"),
        ("nemo", "nemo.json"),
        ("table", "table.csv"),
        ("kaldi-dir", "data"),
        ("lhotse", "recordings.jsonl"),
        ("webdataset", "set.tar"),
    ] {
        for odd in [0, 1, 39] {
            let folder = with_an_odd_file(format, path, odd);
            let error = lengths(&folder, &[]).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Config, "{format}");
            assert_says(error, &["2000 Hz and 4000 Hz", "audio.rate"]);
            assert_eq!(lengths(&folder, &["streams.audio.audio.rate=4000"]).unwrap(), [4000; 40]);
            let starter = framefeed::starter_config(&folder.path(path), folder.path("x").parent());
            assert_says(starter.unwrap().unwrap(), &["rate = 4000"]);
        }
    }
}

#[test]
fn corpora_of_two_rates_are_refused_when_they_are_opened() {
    let folder = corpus("table", "one.csv");
    for (name, rate) in [("one", 2000), ("two", 4000)] {
        folder.write(&format!("{name}.wav"), second_at(rate));
        folder.write(&format!("{name}.csv"), format!("audio,duration\n{name}.wav,1\n"));
    }
    let both = "corpora.y={format='table',path='two.csv'}";
    assert_says(refusal(&folder, &[both]), &["2000 Hz and 4000 Hz", "audio.rate"]);
    assert_eq!(lengths(&folder, &[both, "streams.audio.audio.rate=3000"]).unwrap(), [3000; 2]);
}

#[test]
fn the_rate_that_lhotse_states_is_the_streams() {
    let folder = corpus("lhotse", "recordings.jsonl");
    folder.write("a.wav", second_at(4000));
    folder.write("b.opus", OPUS);
    folder.write("recordings.jsonl", lhotse("a.wav", 8000, 1.0) + &lhotse("b.opus", 8000, 3.0));
    assert_eq!(lengths(&folder, &[]).unwrap(), [8000, 24_001]);
}

#[test]
fn opus_has_the_rate_that_it_was_encoded_from() {
    let folder = corpus("folder", "set");
    folder.write("set/a.opus", OPUS);
    folder.write("set/b.wav", second_at(16_000));
    assert_eq!(lengths(&folder, &[]).unwrap(), [48_001, 16_000]);
    assert_eq!(lengths(&folder, &["streams.audio.audio.rate=48000"]).unwrap(), [144_003, 48_000]);
    folder.write("train.toml", "order.shuffle = false\n[streams.audio]\nformat = 'audio'\npath = 'set'\n");
    assert_eq!(lengths(&folder, &[]).unwrap(), [48_001, 16_000]);
}

#[test]
fn times_in_samples_of_opus_count_at_its_own_rate_or_the_tables() {
    let folder = corpus("table", "table.csv");
    folder.write("a.opus", OPUS);
    let samples = |table: &str| {
        folder.write("table.csv", table);
        let all = batches(&folder, &["streams.audio.audio.rate=16000", "strict=true"]).unwrap();
        all[0].stream("audio").unwrap().matrix::<f32>().unwrap().iter().copied().collect::<Vec<_>>()
    };
    let expected = samples("wav,start,end\na.opus,1,2.5\n");
    assert_eq!(expected.len(), 24_000);
    assert_eq!(samples("duration,wav,start,stop\n1.5,a.opus,16000,40000\n"), expected);
    assert_eq!(samples("duration,wav,start,stop,sample_rate\n1.5,a.opus,48000,120000,48000\n"), expected);
}
