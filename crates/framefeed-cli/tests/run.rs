//! `demo`, `dump`, `bench` and `stats`, run as a user runs them.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

/// The exit status, standard output and standard error.
fn framefeed(folder: &Path, arguments: &str) -> (i32, String, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_framefeed"))
        .current_dir(folder)
        .args(arguments.split(' '))
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

fn printed(folder: &Path, arguments: &str) -> String {
    let (status, output, errors) = framefeed(folder, arguments);
    assert_eq!((status, &*errors), (0, ""));
    output
}

fn demo() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    assert!(printed(folder.path(), "demo .").contains("[256, 440]"));
    folder
}

#[test]
fn dump_prints_the_documented_checksums() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| std::fs::write(folder.path().join(name), bytes).unwrap();
    write("x", b"\0\0\0\x01\0\x01\x86\xA0\0\x04\0\x09\x3F\x80\0\0");
    write("x.scp", b"caf\xE9=x");
    write("x.mlf", b"#!MLF!#\n\"caf\xE9.lab\"\n0 100000 a 2\n.");
    write(
        "x.toml",
        b"streams.x = { format = 'htk', path = 'x.scp' }\nstreams.y = { format = 'mlf', path = 'x.mlf' }",
    );
    let (dense, sparse) =
        (crc32fast::hash(b"\0\0\x80\x3F"), crc32fast::hash(b"\0\0\0\0\x02\0\0\0\0\0\x80\x3F"));
    let streams = serde_json::json!({ "x": { "lengths": [1], "crc32": [dense] }, "y": { "lengths": [1], "crc32": [sparse] } });
    let expected = serde_json::json!({ "keys": ["caf\\xE9"], "end_of_sweep": true, "streams": streams });
    assert_eq!(printed(folder.path(), "dump x.toml"), format!("{expected}\n"));
    assert!(
        printed(folder.path(), "dump x.toml --rank 1 --world 2")
            .starts_with(r#"{"keys":[],"end_of_sweep":true"#)
    );
}

#[test]
fn dump_resumes_from_a_saved_state() {
    let folder = demo();
    let dump = |more: &str| {
        printed(
            folder.path(),
            &format!("dump demo.toml --set order.max_samples=3000 --rank 1 --world 2{more}"),
        )
    };
    assert_eq!(dump(" --stop-after 2 --save-state s.json") + &dump(" --load-state s.json"), dump(""));
    let (status, _, errors) =
        framefeed(folder.path(), "dump demo.toml --load-state s.json --set order.seed=5");
    assert!(status == 1 && errors.contains("s.json") && errors.contains("order.seed"), "{errors}");
}

#[test]
fn bench_and_stats_count_every_frame() {
    let folder = demo();
    let normalized = "--set streams.features.normalize={stats='s',variance=true}";
    printed(folder.path(), &format!("stats demo.toml -o s {normalized}"));
    let statistics: Value = printed(folder.path(), "stats demo.toml").parse().unwrap();
    let speed: Value =
        printed(folder.path(), &format!("bench demo.toml --json {normalized}")).parse().unwrap();
    assert_eq!(speed["frames"], statistics["streams"]["labels"]["samples"]);
    assert!(
        speed["frames"].as_u64() >= Some(60_000) && speed["first_s"].as_f64() <= speed["total_s"].as_f64()
    );
}

#[test]
fn the_exit_status_tells_bad_data_from_bad_usage() {
    let folder = demo();
    std::fs::write(folder.path().join("0001.chunk"), b"cut").unwrap();
    let (status, _, warnings) = framefeed(folder.path(), "bench demo.toml --set max_errors=60");
    assert!(
        status == 0 && warnings.starts_with("warning: skipped") && warnings.contains("spk0001/utt00000"),
        "{warnings}"
    );
    let runs = [
        ("bench demo.toml", 1),
        ("bench demo.toml --set strict=true", 1),
        ("dump none.toml", 2),
        ("dump demo.toml --set batch.sise=1", 2),
        ("dump demo.toml --rank 1", 2),
        ("dump", 2),
        ("demo ..", 2),
    ];
    runs.iter().for_each(|&(arguments, status)| {
        assert_eq!(framefeed(folder.path(), arguments).0, status, "{arguments}")
    });
}

#[cfg(unix)]
#[test]
fn more_files_than_descriptors_or_mappings_are_read() {
    const FILES: usize = 200_000;
    let folder = tempfile::tempdir().unwrap();
    let (mut script, mut mlf) = (String::new(), String::from("#!MLF!#\n"));
    let path = |file: usize| folder.path().join(format!("{file}.mfc"));
    for file in 0..FILES {
        // Links are files of their own to a reader, and take no room.
        if file % 1000 == 0 {
            std::fs::write(path(file), b"\0\0\0\x01\0\x01\x86\xA0\0\x04\0\x09\x3F\x80\0\0").unwrap();
        } else {
            std::fs::hard_link(path(file - file % 1000), path(file)).unwrap();
        }
        script += &format!("{file}.mfc\n");
        mlf += &format!("\"*/{file}.lab\"\n0 100000 a 0\n.\n");
    }
    let config = "strict = true\nstreams.x = { format = 'htk', path = 'x.scp' }\nstreams.y = { format = 'mlf', path = 'x.mlf' }";
    for (name, text) in [("x.scp", &*script), ("x.mlf", &mlf), ("x.toml", config)] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    for mode in ["batch.mode=frames", "batch.mode=sequences"] {
        let limited = ["-c", "ulimit -n 256 && exec \"$@\"", "sh", env!("CARGO_BIN_EXE_framefeed")];
        let output = Command::new("sh")
            .current_dir(&folder)
            .args(limited)
            .args(["bench", "x.toml", "--json", "--set", mode])
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap()["frames"], FILES);
    }
}
