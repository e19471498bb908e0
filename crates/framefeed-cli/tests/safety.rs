//! No command loses a file or a state, aborts, or writes to the terminal what a file tells it to.

use std::process::{Command, Stdio};

use crate::tiny_corpus::TinyCorpus;

fn corpus() -> TinyCorpus {
    let corpus = TinyCorpus::new();
    corpus.add("u", &[1.0, 2.0, 3.0, 5.0], &[("sil", 1), ("ah", 1)]);
    corpus
}

#[cfg(unix)]
#[test]
fn no_output_replaces_a_file_that_the_config_reads() {
    let corpus = corpus();
    let path = |name: &str| corpus.0.path().join(name);
    corpus.append("cmvn.ark", "s [\n 4 7 2\n 10 29 0 ]\n");
    corpus.append("cmvn.scp", "s cmvn.ark:2\n");
    corpus.append("utt2spk", "u s\n");
    let config =
        "train.toml --set streams.features.normalize={per='speaker',stats='cmvn.scp',utt2spk='utt2spk'}";
    for input in
        ["train.toml", "train.scp", "u.fbank", "train.mlf", "states.list", "cmvn.scp", "cmvn.ark", "utt2spk"]
    {
        let before = std::fs::read(path(input)).unwrap();
        std::os::unix::fs::symlink(input, path("link.png")).unwrap();
        for command in [
            format!("stats {config} -o {input}"),
            format!("dump {config} --save-state ./{input}"),
            format!("bench {config} --save-state link.png"),
            format!("plot {config} u -o link.png"),
        ] {
            corpus.run(&command).assert(2, &["this is an input"]);
        }
        assert_eq!(std::fs::read(path(input)).unwrap(), before);
        std::fs::remove_file(path("link.png")).unwrap();
    }
}

#[test]
fn statistics_and_a_state_may_replace_their_earlier_versions() {
    let corpus = corpus();
    let config = "train.toml --set streams.features.normalize.stats=s";
    for _ in 0..2 {
        corpus.run(&format!("stats {config} -o s")).assert(0, &[]);
    }
    corpus.run(&format!("dump {config} --save-state s")).assert(2, &["this is an input"]);
    corpus.run("dump train.toml --stop-after 0 --save-state state").assert(0, &[]);
    corpus.run("dump train.toml --load-state state --save-state state").assert(0, &["\"u\""]);
    assert_eq!(corpus.run("dump train.toml --load-state state").assert(0, &[]).stdout, "");
}

#[test]
fn a_closed_pipe_fails_a_dump_only_if_it_was_to_save_a_state() {
    let corpus = corpus();
    let dump = |more: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_framefeed"));
        command
            .current_dir(corpus.0.path())
            .args(["dump", "train.toml", "--set", "order.endless=true"])
            .args(more);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        drop(child.stdout.take());
        let output = child.wait_with_output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    };
    assert_eq!(dump(&[]), (0, String::new()));
    let (status, message) = dump(&["--save-state", "state"]);
    assert!(status == 1 && message.contains("no state was saved"), "{message}");
    assert!(!corpus.0.path().join("state").exists());
}

#[test]
fn nothing_from_a_file_acts_on_the_terminal() {
    let corpus = corpus();
    corpus.append("train.scp", "b\u{9B}=gone\x1B]0;x\x07.mfc\nc\u{9B}\x7F=u.fbank\n");
    corpus.append("train.mlf", "\"c\u{9B}\x7F.lab\"\n0 100000 z\u{9B}\x1B\n.\n");
    corpus.append("states.list", "y\x1B[2J\nz\u{9B}\x1B\n");
    for command in [
        "check train.toml",
        "check train.toml --json",
        "dump train.toml",
        "vocab train.mlf",
        "info train.scp",
    ] {
        let run = corpus.run(command);
        let all = run.stdout + &run.stderr;
        assert!(
            !all.is_empty() && !all.contains(|c: char| c.is_control() && c != '\n'),
            "{command}: {all:?}"
        );
    }
    let line: serde_json::Value =
        corpus.run("dump train.toml --set order.shuffle=false").stdout.parse().unwrap();
    assert_eq!(line["keys"][1], "c\u{9B}\x7F");
}

#[cfg(target_os = "linux")]
#[test]
fn what_would_not_fit_in_memory_is_refused() {
    let corpus = corpus();
    corpus.append("ali.txt", "u 0 50331650\n");
    corpus.append(
        "long.mlf",
        (0..64).map(|key| format!("\"{key}.lab\"\n0 6000000000000 a 0\n.\n")).collect::<String>(),
    );
    let long = "train.toml --set streams={y={format='mlf',path='long.mlf'}} --set batch.mode=frames";
    for (arguments, status, words) in [
        ("stats train.toml --set streams={y={format='kaldi-alignment',path='ali.txt'}}", 1, "limit"),
        ("dump train.toml --set batch={mode='bptt',truncation=1,slots=16777216}", 2, "limit"),
        (
            "dump train.toml --set batch={mode='frames',size=999999} --set order={endless=true,cross_sweeps=true}",
            2,
            "limit",
        ),
        (&format!("bench {long} --set batch.size=60000000"), 1, "memory limit"),
        (&format!("bench {long} --stop-after 1"), 0, ""),
    ] {
        let limited = ["-c", "ulimit -d 2000000 && exec \"$@\"", "sh", env!("CARGO_BIN_EXE_framefeed")];
        let output = Command::new("sh")
            .current_dir(corpus.0.path())
            .args(limited)
            .args(arguments.split(' '))
            .output()
            .unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(status) && message.contains(words), "{arguments}: {message}");
    }
}

#[test]
fn a_converted_key_reads_back_the_same_or_is_refused() {
    let keys = ["#!MLF!#", "RIFF", "OggS", "PK", "MLF", "{", "'u'", "a.b", "\u{FEFF}u", "[", " u"];
    for (number, key) in keys.into_iter().enumerate() {
        let corpus = TinyCorpus::new();
        let mut archive = zip::ZipWriter::new(std::fs::File::create(corpus.0.path().join("in.npz")).unwrap());
        archive.start_file(format!("{key}.npy"), zip::write::SimpleFileOptions::default()).unwrap();
        let header = b"{'descr': '<f4', 'fortran_order': False, 'shape': (1, 1), }\n";
        let array = [&b"\x93NUMPY\x01\0"[..], &[header.len() as u8, 0], header, &[0; 4]].concat();
        std::io::Write::write_all(&mut archive, &array).unwrap();
        archive.finish().unwrap();
        for (output, format, paths) in [
            ("o.chunk", "htk", &["o.scp"][..]),
            ("o.ark", "kaldi", &["o.scp", "o.ark"]),
            ("o.ark --text", "kaldi", &["o.scp", "o.ark"]),
        ] {
            let converted = corpus.run(&format!("convert in.npz --force -o {output}"));
            if number >= 8 && converted.status != 0 {
                converted.assert(1, &["key"]);
                continue;
            }
            converted.assert(0, &[]);
            for path in paths {
                let dump = corpus
                    .run(&format!("dump train.toml --set streams={{x={{format='{format}',path='{path}'}}}}"));
                let line: serde_json::Value = dump.assert(0, &[]).stdout.parse().unwrap();
                assert_eq!(line["keys"][0], key, "{output}");
                corpus.run(&format!("convert {path} --force -o back.npz")).assert(0, &[]);
            }
        }
    }
}

#[test]
fn a_key_too_long_for_a_line_of_the_script_is_refused() {
    let corpus = TinyCorpus::new();
    corpus.append("in.ark", "k".repeat(65_530) + " [\n1 ]\n");
    corpus.run("convert in.ark -o o.chunk").assert(1, &["too long"]);
    corpus.run("convert in.ark -o o.ark").assert(1, &["limit"]);
}
