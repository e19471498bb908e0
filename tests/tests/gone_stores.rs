//! A store whose whole bucket goes away in mid-run. The proxy gives every reply itself.

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use framefeed::{ErrorKind, Result};
use framefeed_audio::wav_bytes;
use framefeed_storage::StorageOptions;
use framefeed_tests::Folder;
use framefeed_tests::proxy::{Action, Proxy};

/// The number of utterances that are read of 40 below `start`. Once the reader is open, each request about the last
/// of them gets a 404 with these lines in its head and this body.
fn read(start: &str, offset: &str, has_disk: bool, [head, body]: [&'static str; 2]) -> Result<usize> {
    // At this rate and length, every byte of the file is ASCII.
    let audio = String::from_utf8(wav_bytes(&[0.0; 8], 257, 1)?).unwrap();
    let (unused, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), Folder::empty());
    let (proxy, is_open) = (Proxy::before(unused.local_addr().unwrap()), Arc::new(AtomicBool::new(false)));
    let refuses = is_open.clone();
    proxy.set(move |request, _| {
        let facts = "ETag: \"1\"\r\nLast-Modified: Mon, 01 Jan 2024 00:00:00 GMT\r\n";
        let asked = request.lines().find_map(|line| line.strip_prefix("range: bytes=")?.split_once('-'));
        let asked = asked.map(|(first, last)| [first, last].map(|byte| byte.parse::<usize>().unwrap()));
        match request.contains("u39") && refuses.load(Ordering::SeqCst) {
            true => Action::Reply("404 Not Found", head.into(), body.into()),
            false if let Some([first, last]) = asked => {
                let range = format!("{facts}Content-Range: bytes {first}-{last}/{}\r\n", audio.len());
                Action::Reply("206 Partial Content", range, audio[first..=last].into())
            }
            false => Action::Reply("200 OK", facts.into(), audio.clone()),
        }
    });
    let line =
        |number| format!("{{\"audio_filepath\": \"{start}/u{number}.wav\", \"duration\": 0.02{offset}}}\n");
    folder.write("nemo.json", (0..40).map(line).collect::<String>());
    folder.write("train.toml", "[corpora.x]\nformat = 'nemo'\npath = 'nemo.json'\n[streams.audio]\n");
    let mut options = StorageOptions::default().variables(proxy.variables_with(&[]));
    options.cache = has_disk.then(|| folder.path("disk"));
    let reader = folder.builder(&[])?.storage(options).open()?;
    is_open.store(true, Ordering::SeqCst);
    reader.map(|batch| Ok(batch?.num_sequences())).sum()
}

/// A process has one store, so this is one test.
#[test]
fn a_missing_object_is_skipped_and_a_missing_bucket_is_an_outage() {
    for (start, missing, gone) in [
        (
            "s3://speech",
            ["", "<Error><Code>NoSuchKey</Code></Error>"],
            ["", "<Error><Code>NoSuchBucket</Code></Error>"],
        ),
        (
            "s3://speech",
            ["", "<Error><Code>BlobNotFound</Code></Error>"],
            ["", "<Error><Code>ContainerNotFound</Code></Error>"],
        ),
        (
            "hf://datasets/lab/speech",
            ["X-Error-Code: EntryNotFound\r\n", ""],
            ["X-Error-Code: RepoNotFound\r\n", ""],
        ),
    ] {
        for (offset, has_disk) in [("", false), ("", true), (", \"offset\": 0.008", false)] {
            assert_eq!(
                read(start, offset, has_disk, missing).unwrap(),
                39,
                "{missing:?} {offset} {has_disk}"
            );
            let error = read(start, offset, has_disk, gone).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Unavailable, "{error}");
        }
    }
}
