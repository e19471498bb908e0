//! The Hugging Face Hub, which links to another host for the bytes of its files.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use framefeed_io::files::side_by_side;

use crate::mock::{DATA, Mock, assert_fails, io_with, part};

const FILE: &str = "hf://datasets/lab/speech/a b.tar";

#[test]
fn a_file_is_resolved_once_for_each_link_and_the_token_stays_on_the_hub() {
    let (valid, issued) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let current = valid.clone();
    let files = Mock::start(move |request| {
        let is_valid = request.target == format!("/a?hush={}", current.load(Ordering::SeqCst));
        if is_valid && request.method == "GET" { request.serve("", DATA) } else { request.reply(403, "", "") }
    });
    let (host, latest) = (files.url.clone(), issued.clone());
    let hub = Mock::start(move |request| match &*request.target {
        _ if request.header("authorization") != "Bearer token" => request.reply(401, "", ""),
        "/datasets/lab/speech/resolve/main/a%20b.tar" => request.reply(307, "Location: /renamed\r\n", ""),
        _ => {
            request.reply(302, &format!("Location: {host}/a?hush={}\r\n", latest.load(Ordering::SeqCst)), "")
        }
    });
    let file = io_with(&[("HF_ENDPOINT", &hub.url), ("HF_TOKEN", "token")]).stamp(FILE);
    for number in 0..3 {
        [&valid, &issued].iter().for_each(|own| own.store(number, Ordering::SeqCst));
        side_by_side(&[(); 40], 8, |()| assert_eq!(file.read_range(2..5).unwrap(), b"234"[..]));
        assert_eq!(hub.take().len(), 2);
    }
    assert!(files.take().iter().all(|request| request.header("authorization").is_empty()));

    valid.store(9, Ordering::SeqCst);
    assert_fails(file.read_range(2..5).map(|_| String::new()), &["403"]);
    assert_eq!(hub.take().len(), 2);
}

#[test]
fn the_token_is_found_and_withheld_as_by_the_hubs_own_library() {
    let (hub, home) = (Mock::start(|request| request.serve("", DATA)), tempfile::tempdir().unwrap());
    std::fs::create_dir_all(home.path().join(".cache/huggingface")).unwrap();
    std::fs::write(home.path().join(".cache/huggingface/token"), "saved\r\n").unwrap();
    for (variable, expected) in [
        (("HF_HUB_DISABLE_IMPLICIT_TOKEN", "0"), "Bearer saved"),
        (("HF_HUB_DISABLE_IMPLICIT_TOKEN", "yes"), ""),
        (("HUGGING_FACE_HUB_TOKEN", "set"), "Bearer set"),
        (("HF_TOKEN_PATH", "~/.cache/huggingface/token"), "Bearer saved"),
        (("HF_HOME", "~/other"), ""),
    ] {
        part(&io_with(&[("HF_ENDPOINT", &hub.url), ("HOME", home.path().to_str().unwrap()), variable]), FILE)
            .unwrap();
        assert!(hub.take().iter().all(|request| request.header("authorization") == expected), "{variable:?}");
    }
}

#[test]
fn a_gated_repository_is_named_as_such() {
    let hub = Mock::start(|request| request.reply(401, "X-Error-Code: GatedRepo\r\n", ""));
    assert_fails(part(&io_with(&[("HF_ENDPOINT", &hub.url)]), FILE), &["GatedRepo", "token"]);
}

const TOKENIZER: &str = "hf://lab/asr/tokenizer.json";

#[test]
fn a_copy_is_fetched_once_for_each_version_and_serves_offline() {
    let (version, home) = (Arc::new(AtomicUsize::new(1)), tempfile::tempdir().unwrap());
    let served = version.clone();
    let hub = Mock::start(move |request| match served.load(Ordering::SeqCst) {
        _ if request.target != "/lab/asr/resolve/main/tokenizer.json" => request.reply(404, "", ""),
        0 => request.reply(403, "", ""),
        version => request.serve("", "x".repeat(version).as_bytes()),
    });
    let copy = |url, offline| {
        let home = home.path().to_str().unwrap();
        let io = io_with(&[("HF_ENDPOINT", &hub.url), ("HF_HOME", home), ("HF_HUB_OFFLINE", offline)]);
        let copy = io.local_copy(url).inspect(|_| assert!(!io.has_used_store()));
        copy.map(|copy| copy.map_or("none".into(), |copy| std::fs::read_to_string(copy).unwrap()))
    };
    assert_fails(copy(TOKENIZER, "1"), &["HF_HUB_OFFLINE"]);
    for (served, offline, expected, requests) in
        [(1, "", "x", 2), (1, "", "x", 1), (2, "1", "x", 0), (2, "", "xx", 2), (0, "", "xx", 1)]
    {
        version.store(served, Ordering::SeqCst);
        assert_eq!((&*copy(TOKENIZER, offline).unwrap(), hub.take().len()), (expected, requests));
    }
    assert_eq!(copy("hf://lab/asr/other.json", "").unwrap(), "none");
    assert_fails(copy("hf://lab/asr@../a", ""), &["within a repository"]);
}

#[test]
fn a_file_in_the_cache_of_the_hubs_own_library_costs_no_request() {
    let (hub, home) = (Mock::start(|request| request.serve("", DATA)), tempfile::tempdir().unwrap());
    let model = home.path().join(".cache/huggingface/hub/models--lab--asr");
    let file = model.join("snapshots/abc/tokenizer.json");
    for (path, text) in [(&file, "{}"), (&model.join("refs/main"), "abc")] {
        std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, text)).unwrap();
    }
    let [home, cache] = [home.path(), model.parent().unwrap()].map(|path| path.to_str().unwrap());
    for variable in [("HOME", home), ("HF_HUB_CACHE", cache)] {
        for url in [TOKENIZER, "hf://lab/asr@abc/tokenizer.json"] {
            let copy = io_with(&[("HF_ENDPOINT", &hub.url), variable]).local_copy(url).unwrap();
            assert_eq!((copy.as_ref(), hub.take().len()), (Some(&file), 0));
        }
    }
    // Where no copy can be kept, it is read from the Hub.
    let io = io_with(&[("HF_ENDPOINT", &hub.url), ("HF_HOME", file.to_str().unwrap())]);
    assert_eq!(io.local_copy(TOKENIZER).unwrap(), Some(TOKENIZER.into()));
}
