//! The commands on audio.

use std::process::Command;

use crate::tiny_corpus::TinyCorpus;
use framefeed_audio::{float_wav_bytes, wav_bytes};
use serde_json::{Value, json};

/// `a.toml` reads half a second each of a tone, of a clipped one and of silence, and one file with a NaN.
fn corpus() -> TinyCorpus {
    let corpus = TinyCorpus::new();
    let tone = |gain: f32, len: usize| (0..len).map(|at| gain * (at as f32 * 0.3).sin()).collect::<Vec<_>>();
    corpus.append("wav/a.wav", wav_bytes(&tone(0.5, 8000), 16_000, 1).unwrap());
    corpus.append("wav/loud.wav", wav_bytes(&tone(3.0, 8000), 8000, 2).unwrap());
    corpus.append("wav/quiet.wav", wav_bytes(&tone(0.0, 8000), 16_000, 1).unwrap());
    let floats = float_wav_bytes(&tone(0.5, 8000), 16_000, 1).unwrap();
    corpus.append("wav/z.wav", [&floats[..floats.len() - 4], &f32::NAN.to_le_bytes()].concat());
    corpus.append(
        "a.toml",
        "[streams.x]\nformat = 'audio'\npath = 'wav'\naudio.rate = 16000\nfeatures.bins = 8\n",
    );
    corpus
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn extract_writes_what_a_reader_gives_and_replaces_no_input() {
    let corpus = corpus();
    corpus.append("a.toml", "deltas = 1\n[order]\nshuffle = false\n");
    let computed = corpus.run("dump a.toml").assert(0, &["z.wav"]).stdout;
    for (output, format, path) in
        [("f.ark", "kaldi", "f.scp"), ("g.chunk", "htk", "g.scp"), ("h.npz", "npy", "h*.npz")]
    {
        corpus
            .run(&format!("extract a.toml -o {output} --archives 2 --set order={{sweeps=3}}"))
            .assert(0, &["z.wav"]);
        let stored = corpus.run(&format!("dump a.toml --set streams.x={{format='{format}',path='{path}'}}"));
        assert_eq!(stored.assert(0, &[]).stdout, computed, "{format}");
    }
    corpus.run("extract a.toml -o i.ark --set strict=true").assert(1, &["z.wav"]);
    assert!(!corpus.0.path().join("i.ark").exists());
    corpus.run("extract a.toml -o i.ark --stream y").assert(2, &["no stream `y`"]);
    corpus.run("extract a.toml -o i.mlfbin").assert(2, &["not to mlf-binary"]);
    corpus.append("fbank.conf", "--dither=0\n");
    for input in ["wav/a.wav", "fbank.conf"] {
        let conf = "--set streams.x.features={preset='kaldi',kaldi_conf='fbank.conf'}";
        corpus
            .run(&format!("extract a.toml -o {input} --to npz --force {conf}"))
            .assert(2, &["this is an input"]);
    }
}

#[test]
fn extract_writes_labels_too() {
    let corpus = TinyCorpus::new();
    corpus.add("u", &[0.0; 6], &[("zh", 1), ("ah", 2)]);
    corpus.run("extract train.toml --stream labels -o y.ark --text").assert(0, &[]);
    assert_eq!(std::fs::read_to_string(corpus.0.path().join("y.ark")).unwrap().trim_end(), "u 2 1 1");
}

#[test]
fn check_tells_hours_rates_channels_clipping_and_silence() {
    let corpus = corpus();
    let report = parsed(&corpus.run("check a.toml --json").assert(1, &[]).stdout);
    let expected = json!({
        "hours": 1.5 / 3600.0, "rates": { "8000": 1, "16000": 3 }, "channels": { "1": 3, "2": 1 },
        "clipped": { "count": 1, "keys": ["wav/loud"] }, "silent": { "count": 1, "keys": ["wav/quiet"] },
    });
    assert_eq!(report["corpus"]["streams"][0]["audio"], expected);
    assert_eq!(report["problems"][0]["examples"][0]["key"], "wav/z");
    corpus
        .run("check a.toml")
        .assert(1, &["8000 Hz (1), 16000 Hz (3)", "clipped  1: wav/loud", "10 ms a frame"]);
}

#[test]
fn info_decodes_a_file_whatever_its_name() {
    let corpus = corpus();
    std::fs::rename(corpus.0.path().join("wav/loud.wav"), corpus.0.path().join("loud.mfc")).unwrap();
    corpus
        .run("info loud.mfc")
        .assert(0, &["WAV audio", "8000 Hz", "channels:    2", "4000 (0.500 s)", "clipped"]);
    corpus.run("info wav/z.wav").assert(1, &["z.wav", "NaN"]);
    corpus.append("wav.scp", "a wav/a.wav\nb sox wav/a.wav -t wav - speed 0.9 |\n");
    corpus
        .run("info wav.scp")
        .assert(0, &["audio script", "entries:     2", "files:       1", "commands:    1"]);
    corpus.append("other/wav.scp", "a wav-reverberate a.wav - |\n");
    corpus.run("info other/wav.scp").assert(1, &["line 1", "\"wav-reverberate\" is unknown"]);
}

#[test]
fn convert_refuses_audio_but_not_features_that_kept_its_names() {
    let corpus = corpus();
    corpus.append("wav.scp", "a wav/a.wav\n");
    corpus.append("list.scp", "wav/a.wav\n");
    for input in ["wav.scp", "list.scp", "wav/a.wav"] {
        corpus.run(&format!("convert {input} -o out.ark")).assert(1, &["audio", "framefeed extract"]);
    }
    corpus.add("u", &[0.5; 6], &[]);
    std::fs::rename(corpus.0.path().join("u.fbank"), corpus.0.path().join("wav/a.wav")).unwrap();
    corpus.run("convert list.scp -o out.ark").assert(0, &[]);
}

#[test]
fn extract_tells_when_htk_cannot_hold_the_period() {
    let corpus = corpus();
    corpus.run("extract a.toml -o a.chunk --set streams.x.audio.rate=22050").assert(0, &["is rounded"]);
    assert!(!corpus.run("extract a.toml -o b.chunk").assert(0, &[]).stderr.contains("rounded"));
}

#[test]
fn plot_draws_the_waveform_above_its_features() {
    let corpus = corpus();
    let height = |settings: &str| {
        corpus.run(&format!("plot a.toml a -o a.png --frames 5:30{settings}")).assert(0, &[]);
        let file = std::io::Cursor::new(std::fs::read(corpus.0.path().join("a.png")).unwrap());
        png::Decoder::new(file).read_info().unwrap().info().height
    };
    let (caption, features) = (24, 64);
    assert_eq!(height(""), height(" --set streams.x={format='audio',path='wav/a.wav'}") + caption + features);
}

#[test]
fn bench_and_the_demo_tell_the_seconds_of_audio() {
    let corpus = corpus();
    assert_eq!(parsed(&corpus.run("bench a.toml --json").stdout)["audio_s"], 1.5);
    corpus.run("demo d").assert(0, &["made-up audio", ", 80] of f32", "× real time"]);
    corpus.run("check d/audio/audio.toml").assert(0, &["clipped  none", "silent   none"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_device_gets_what_the_cpu_does_also_around_a_skipped_utterance() {
    let corpus = corpus();
    std::fs::copy(corpus.0.path().join("wav/z.wav"), corpus.0.path().join("wav/b.wav")).unwrap();
    corpus.append("a.toml", "features.dither = 0.01\ncontext = [2, 2]\n[order]\nsweeps = 2\n");
    for batch in [
        "{mode='frames',size=32}",
        "{size=100,layout='padded'}",
        "{size=1}",
        "{mode='bptt',slots=2,truncation=20}",
    ] {
        let arguments = format!("dump a.toml --details --set batch={batch}");
        let mut command = Command::new(env!("CARGO_BIN_EXE_framefeed"));
        command.current_dir(corpus.0.path()).env("LD_LIBRARY_PATH", framefeed_simulated_driver::FOLDER);
        let on_device = command.args(arguments.split(' ')).args(["--device", "cuda"]).output().unwrap();
        assert_eq!(
            String::from_utf8_lossy(&on_device.stdout),
            corpus.run(&arguments).assert(0, &["wav/a"]).stdout,
            "{batch}"
        );
    }
}

#[cfg(unix)]
#[test]
fn more_audio_files_than_descriptors_are_read() {
    const FILES: usize = 200_000;
    let corpus = TinyCorpus::new();
    let name = |file: usize| format!("wav/{}/{file}.wav", file / 1000);
    for file in 0..FILES {
        // Links are files of their own to a reader, and take no room.
        if file % 1000 == 0 {
            corpus.append(&name(file), wav_bytes(&[0.5; 8], 8000, 1).unwrap());
        } else {
            let [first, link] = [file - file % 1000, file].map(|file| corpus.0.path().join(name(file)));
            std::fs::hard_link(first, link).unwrap();
        }
    }
    corpus.append("a.toml", "strict = true\nstreams.x = { format = 'audio', path = 'wav' }");
    let limited = ["-c", "ulimit -n 256 && exec \"$@\"", "sh", env!("CARGO_BIN_EXE_framefeed")];
    let output = Command::new("sh")
        .current_dir(corpus.0.path())
        .args(limited)
        .args(["bench", "a.toml", "--json"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(parsed(&String::from_utf8_lossy(&output.stdout))["frames"], 8 * FILES);
}
