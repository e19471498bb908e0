//! Writes to a mock of S3's protocol, which Google's shares.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::mock::{Mock, Request, assert_fails, io_with};

const KEYS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "id"), ("AWS_SECRET_ACCESS_KEY", "secret")];

fn large() -> framefeed_core::Bytes {
    ["a".repeat(8 << 20), "b".repeat(8 << 20), "c".into()].concat().into()
}

fn as_a_store(request: &Request) -> Vec<u8> {
    match &*request.method {
        "POST" if request.target.contains("uploads") => {
            request.reply(200, "", "<R><UploadId>x&amp;y</UploadId></R>")
        }
        _ => request.reply(200, &format!("ETag: \"{}\"\r\n", request.body.get(..1).unwrap_or_default()), ""),
    }
}

#[test]
fn a_large_object_goes_up_in_blocks_and_each_request_is_tried_again() {
    let tries = AtomicUsize::new(0);
    let mock = Mock::start(move |request| match request.body.starts_with(['b', '<']) {
        true if tries.fetch_add(1, Ordering::Relaxed).is_multiple_of(2) => {
            match request.body.starts_with('b') {
                true => request.reply(503, "", ""),
                false => request.reply(200, "", "<Error><Code>InternalError</Code></Error>"),
            }
        }
        _ => as_a_store(request),
    });
    let s3 = io_with(&[KEYS[0], KEYS[1], ("AWS_ENDPOINT_URL", &mock.url)]);
    let google = io_with(&[("GOOGLE_BASE_URL", &mock.url), ("GOOGLE_BEARER_TOKEN", "token")]);
    for (io, url) in [(s3, "s3://speech/a b"), (google, "gs://speech/a b")] {
        io.write(Path::new(url), large()).unwrap();
        let requests = mock.take();
        assert!(
            requests.iter().all(
                |own| !own.header("authorization").is_empty() && own.target.starts_with("/speech/a%20b?")
            )
        );
        let block = |number| {
            format!(
                "<Part><PartNumber>{number}</PartNumber><ETag>\"{}\"</ETag></Part>",
                &"-abc"[number..=number]
            )
        };
        let last = requests.last().unwrap();
        assert!(requests.len() == 7 && last.target.ends_with("?uploadId=x%26y"), "{url}");
        assert!(last.body.contains(&[1, 2, 3].map(block).concat()), "{}", last.body);
        let of_c = requests.iter().find(|own| own.body == "c").unwrap();
        assert_eq!(of_c.header("content-md5"), "SooI8J03tzeVZJA4QItfMw==");
    }
}

#[test]
fn an_upload_that_fails_is_ended_and_a_web_server_takes_none() {
    let mock = Mock::start(|request| match &*request.method {
        "PUT" if request.body.starts_with('c') => request.reply(403, "", "<Code>AccessDenied</Code>"),
        _ => as_a_store(request),
    });
    let io = io_with(&[KEYS[0], KEYS[1], ("AWS_ENDPOINT_URL", &mock.url)]);
    assert_fails(
        io.write("s3://speech/a".as_ref(), large()),
        &["s3://speech/a", "cannot write", "AccessDenied"],
    );
    assert!(mock.take().iter().any(|own| own.method == "DELETE" && own.target.contains("uploadId")));
    assert_fails(io.write(format!("{}/a", mock.url).as_ref(), large()), &["only s3://"]);
}
