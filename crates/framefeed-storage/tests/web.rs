//! Web servers, with TLS and with their usual quirks.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::mock::{DATA, Mock, Request, assert_fails, gzip, io_with, openssl, part};

#[test]
#[allow(deprecated, reason = "the clients use ring too")]
fn https_needs_a_certificate_that_is_trusted_and_for_the_host() {
    let folder = tempfile::tempdir().unwrap();
    let plain = Mock::start(|request| request.serve("", DATA));
    let start = |name: &str, host: &str| {
        let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test";
        let uses = format!("-addext basicConstraints=CA:FALSE -addext subjectAltName={host}");
        openssl(folder.path(), &format!("{new} {uses} -keyout {name}.key -out {name}.pem"));
        let (file, elsewhere) = (folder.path().join(name).with_extension("pem"), plain.url.clone());
        let key = PrivateKeyDer::from_pem_file(file.with_extension("key")).unwrap();
        _ = rustls::crypto::ring::default_provider().install_default();
        let tls = rustls::ServerConfig::builder().with_no_client_auth();
        let tls = tls.with_single_cert(vec![CertificateDer::from_pem_file(&file).unwrap()], key).unwrap();
        let rule = move |request: &Request| match &*request.target {
            "/down" => request.reply(302, &format!("Location: {elsewhere}/a\r\n"), ""),
            _ => request.serve("", DATA),
        };
        (Mock::with_tls(Some(tls.into()), Arc::new(rule)).url, file.display().to_string())
    };
    let ((url, own), (other_url, other)) =
        (start("own", "IP:127.0.0.1"), start("other", "DNS:other.invalid"));
    let trusting = |file: &str| io_with(&[("SSL_CERT_FILE", file)]);
    assert_eq!(part(&trusting(&own), &format!("{url}/a")).unwrap(), "234");
    let s3 = [("AWS_ENDPOINT_URL", &*url), ("AWS_CA_BUNDLE", &own), ("AWS_EC2_METADATA_DISABLED", "true")];
    assert_eq!(part(&io_with(&s3), "s3://speech/a").unwrap(), "234");
    assert_fails(part(&io_with(&[]), &format!("{url}/a")), &["certificate", "SSL_CERT_FILE"]);
    assert_fails(part(&trusting(&other), &format!("{other_url}/a")), &["certificate"]);
    assert_fails(part(&trusting(&own), &format!("{url}/down")), &["without TLS"]);
    assert!(plain.take().is_empty());
}

#[test]
fn a_server_that_refuses_head_is_asked_for_a_byte() {
    for status in [400, 403, 404, 405, 501] {
        let server = Mock::start(move |request| match (&*request.method, &*request.target) {
            ("HEAD", _) => request.reply(status, "", ""),
            (_, "/a") => request.serve("", DATA),
            (_, "/empty") => request.serve("", b""),
            _ => request.reply(404, "", ""),
        });
        let (io, url) = (io_with(&[]), |name| format!("{}/{name}", server.url));
        assert_eq!(part(&io, &url("a")).unwrap(), "234");
        assert!(io.read(url("empty").as_ref()).unwrap().is_empty());
        assert_fails(part(&io, &url("b")), &["no such object"]);
        assert_eq!(server.take().iter().filter(|request| request.method == "HEAD").count(), 1);
    }
}

#[test]
fn a_file_that_is_gzipped_or_has_no_length_or_no_ranges_is_fetched_whole() {
    let long = DATA.repeat(100);
    let packed = gzip(&long);
    let served = packed.clone();
    let server = Mock::start(move |request| match &*request.target {
        "/a" | "/a.gz" => request.serve("Content-Encoding: gzip\r\n", &served),
        "/whole" => request.reply(200, "ETag: \"1\"\r\n", DATA),
        _ => {
            let body = if request.method == "GET" { "a\r\n0123456789\r\n0\r\n\r\n" } else { "" };
            format!("HTTP/1.1 200 OK\r\nETag: \"1\"\r\nTransfer-Encoding: chunked\r\n\r\n{body}").into()
        }
    });
    let (io, url) = (io_with(&[]), |name| format!("{}/{name}", server.url));
    for name in ["a", "whole", "chunked"] {
        let file = io.stamp(url(name));
        assert_eq!(file.read_range(2..5).unwrap(), b"234"[..]);
        server.take();
        assert_eq!(file.read_range(7..10).unwrap(), b"789"[..]);
        assert!(server.take().is_empty());
    }
    assert_eq!(io.read(url("a").as_ref()).unwrap(), long);
    assert_eq!(
        io.read_object(url("a")).unwrap(),
        (io.stamp(url("a")).object().unwrap().unwrap(), long.into())
    );
    assert_eq!(io.read(url("a.gz").as_ref()).unwrap(), packed);
}

#[test]
fn a_reply_with_other_bytes_than_were_asked_for_is_never_delivered() {
    let server = Mock::start(|request| match (&*request.method, &*request.target) {
        (_, "/round") => request.reply(302, "Location: /round\r\n", ""),
        ("HEAD", _) => request.serve("", DATA),
        (_, "/shifted") => request.reply(206, "ETag: \"10\"\r\nContent-Range: bytes 0-2/10\r\n", "012"),
        _ => request.serve("", b"another version"),
    });
    for (name, cause) in [("shifted", "another range"), ("new", "has changed"), ("round", "redirects")] {
        assert_fails(part(&io_with(&[]), &format!("{}/{name}", server.url)), &[cause]);
    }
}

#[test]
fn a_wrong_address_costs_a_few_tries_and_a_busy_server_more() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    assert_fails(part(&io_with(&[]), &format!("http://{closed}/a?sig=hush")), &["unavailable", "refused"]);
    let count = AtomicUsize::new(0);
    let server = Mock::start(move |request| match count.fetch_add(1, Ordering::SeqCst) {
        0 => request.reply(429, "Retry-After: 0\r\n", ""),
        1 => request.reply(500, "", ""),
        3 => request.reply(400, "", "<Error><Code>RequestTimeout</Code></Error>"),
        _ => request.serve("", DATA),
    });
    assert_eq!(part(&io_with(&[]), &format!("{}/a", server.url)).unwrap(), "234");
    assert_eq!(server.take().len(), 5);
}

#[test]
fn a_presigned_url_is_sent_as_it_is_and_only_with_get() {
    const SIGNED: &str = "/a//b%2Bc.wav?X-Amz-Credential=id%2Fs3&X-Amz-Signature=hush+%3D";
    let server = Mock::start(|request| match (&*request.method, &*request.target) {
        ("GET", SIGNED) => request.serve("", DATA),
        _ => request.reply(403, "", format!("<Error><Code>AccessDenied</Code>{}</Error>", request.target)),
    });
    let io = io_with(&[]);
    assert_eq!(part(&io, &format!("{}{SIGNED}", server.url)).unwrap(), "234");
    assert_eq!(server.take().len(), 2);
    assert!(!io.is_file(format!("{}/a/beside.txt", server.url).as_ref()));
    assert_fails(part(&io, &format!("{}/a.wav?sig=hush", server.url)), &["a.wav: ", "403", "expired"]);
}
