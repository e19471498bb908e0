//! The output of `convert` and `stats`, and what `dump` printed of it.

use std::path::Path;

use framefeed_core::bstr::ByteSlice;
use framefeed_htk::{HtkWriter, ParameterKind};
use serde_json::json;

use super::{framefeed, json_lines, releases};

const KEYS: [&str; 3] = ["a/one", "a/two", "b/three"];
const WRITTEN: [&str; 11] = [
    "convert source.scp -o htk.chunk --archives 2",
    "convert source.scp -o squeezed.chunk --kind USER_C_K",
    "convert source.scp -o files --to htk-files",
    "convert source.scp -o kaldi.ark --archives 2",
    "convert source.scp -o text.ark --text",
    "convert source.scp -o compressed.ark --compress",
    "convert source.scp -o arrays.npz",
    "convert source.mlf -o labels.mlfbin",
    "convert source.mlf -o ali.ark",
    "convert source.mlf -o ali-text.ark --text",
    "stats source.toml -o source.stats",
];
/// Kaldi's scripts have absolute paths, so they are stored as if written in this folder.
const FOLDER: &str = "/corpus";
const STREAMS: [&str; 13] = [
    "format='htk',path='htk.scp'",
    "format='htk',path='squeezed.scp'",
    "format='htk',path='files.scp'",
    "format='kaldi',path='kaldi.scp',replace_prefix=['/corpus','.']",
    "format='kaldi',path='kaldi.*.ark'",
    "format='kaldi',path='text.scp',replace_prefix=['/corpus','.']",
    "format='kaldi',path='compressed.scp',replace_prefix=['/corpus','.']",
    "format='mlf-binary',path='labels.mlfbin'",
    "format='kaldi-alignment',path='ali.scp',replace_prefix=['/corpus','.']",
    "format='kaldi-alignment',path='ali-text.ark'",
    "format='htk',path='htk.scp',normalize={stats='source.stats',stream='features'}",
    "format='htk',path='htk.scp',masks={time=2,time_width=4,frequency=1,frequency_width=2}",
    "format='htk',path='files/**/*.htk',key='basename'",
];

fn dump(folder: &Path, stream: &str) -> String {
    framefeed(folder, &format!("dump source.toml --set order.sweeps=2 --set streams.stored={{{stream}}}"))
}

pub fn record(folder: &Path) {
    let write = |name: &str, text: &[u8]| std::fs::write(folder.join(name), text).unwrap();
    let mut archive =
        HtkWriter::create(folder.join("source.chunk"), 3, 100_000, ParameterKind::USER).unwrap();
    let (mut script, mut mlf) = (String::new(), String::from("#!MLF!#\n"));
    for (key, frames) in KEYS.into_iter().zip([9, 12, 10]) {
        let values: Vec<_> = (0..3 * frames).map(|at| (at * frames % 17) as f32 / 3.0 - 2.0).collect();
        let range = archive.append(&values).unwrap();
        script += &format!("{key}.mfc=source.chunk[{},{}]\n", range.start, range.end - 1);
        mlf += &format!("\"{key}.lab\"\n0 400000 a {}\n400000 {frames}00000 b 3\n.\n", frames % 3);
    }
    archive.finish().unwrap();
    write("source.scp", script.as_bytes());
    write("source.mlf", mlf.as_bytes());
    write(
        "source.toml",
        b"strict = true\nstreams.features = { format = 'htk', path = 'source.scp' }\n\
          streams.labels = { format = 'mlf', path = 'source.mlf' }\n",
    );

    let real = folder.canonicalize().unwrap();
    for command in WRITTEN {
        for script in framefeed(folder, command).lines().filter(|name| name.ends_with(".scp")) {
            write(
                script,
                &std::fs::read(folder.join(script)).unwrap().replace(real.to_str().unwrap(), FOLDER),
            );
        }
    }
    let line = |stream| format!("{}\n", json!({ "stream": stream, "dump": dump(folder, stream) }));
    write("dumps.jsonl", STREAMS.map(line).concat().as_bytes());
}

#[test]
fn converted_corpora_and_statistics_give_the_same_batches() {
    for release in releases() {
        for case in json_lines(release.join("dumps.jsonl")) {
            let stream = case["stream"].as_str().unwrap();
            assert_eq!(dump(&release, stream), case["dump"].as_str().unwrap(), "{stream}");
        }
    }
}

#[test]
fn an_npz_archive_converts_back_to_its_source() {
    for release in releases() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::copy(release.join("arrays.npz"), folder.path().join("arrays.npz")).unwrap();
        framefeed(folder.path(), "convert arrays.npz -o back.chunk");
        let [back, source] = [folder.path().join("back.chunk"), release.join("source.chunk")];
        assert_eq!(std::fs::read(back).unwrap(), std::fs::read(source).unwrap());
    }
}
