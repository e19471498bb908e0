//! Azure: its identities against a mock, and its keys, signatures and listings against Azurite.

use std::process::Command;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqsign_core::hash::base64_encode;
use ring::hmac;

use crate::mock::{DATA, Emulator, Mock, assert_fails, io_with, names, part};

const KEY: &[u8] = b"the key of the tests";

#[test]
fn each_identity_gives_its_token_and_none_falls_to_the_machines() {
    let mock = Mock::start(|request| match request.target.split(['/', '?']).nth(1).unwrap() {
        "speech" => request.serve("", DATA),
        "denied" => request.reply(401, "", r#"{"error": "invalid_client"}"#),
        name => {
            let token =
                format!(r#"{{"access_token": "{name}", "expires_in": 3600, "expires_on": "4102444800"}}"#);
            request.reply(200, "", token)
        }
    });
    let (machine, file) = (format!("{}/machine", mock.url), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, "hush").unwrap();
    let token = |variables: &[_]| {
        let own = [
            ("AZURE_STORAGE_ENDPOINT", &*mock.url),
            ("AZURE_AUTHORITY_HOST", &mock.url),
            ("AZURE_IMDS_ENDPOINT", &machine),
            ("AZURE_CLIENT_ID", "client"),
        ];
        part(&io_with(&[&own[..], variables].concat()), "az://speech/a")?;
        Ok(mock.take().pop().unwrap().header("authorization").replace("Bearer ", ""))
    };
    let (secret, federated) = (("AZURE_CLIENT_SECRET", "hush"), file.path().to_str().unwrap());
    assert_eq!(token(&[]).unwrap(), "machine");
    assert_eq!(token(&[("AZURE_TENANT_ID", "lab"), secret]).unwrap(), "lab");
    assert_eq!(
        token(&[("AZURE_TENANT_ID", "pod"), ("AZURE_FEDERATED_TOKEN_FILE", federated)]).unwrap(),
        "pod"
    );
    assert_fails(token(&[("AZURE_TENANT_ID", "denied"), secret]), &["service principal", "401"]);
    assert!(mock.take().iter().all(|request| request.target.starts_with("/denied")));
}

/// A shared access signature for all of the account `lab`.
fn signature() -> String {
    let signed = "lab\nrwdlc\nb\nsco\n\n2100-01-01T00:00:00Z\n\n\n2018-11-09\n";
    let signature =
        base64_encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, KEY), signed.as_bytes()).as_ref());
    let signature = utf8_percent_encode(&signature, NON_ALPHANUMERIC);
    format!("sv=2018-11-09&ss=b&srt=sco&sp=rwdlc&se=2100-01-01T00:00:00Z&sig={signature}")
}

#[test]
#[ignore = "needs Azurite"]
fn azurite_is_listed_and_read_with_keys_and_signatures() {
    let (key, signature, folder) = (base64_encode(KEY), signature(), tempfile::tempdir().unwrap());
    let azurite = Emulator::start(|target, port| {
        let mut command = Command::new(target.join("azurite/node_modules/.bin/azurite-blob"));
        command.args([
            "--blobHost",
            "127.0.0.1",
            "--blobPort",
            port,
            "--inMemoryPersistence",
            "--disableTelemetry",
        ]);
        command.env("AZURITE_ACCOUNTS", format!("lab:{key}")).current_dir(&folder);
        command
    });
    azurite.send("PUT", &format!("/lab/speech?restype=container&{signature}"), "", b"");
    let put = |name: &str, bytes| {
        let target = format!("/lab/speech/set/{}?{signature}", utf8_percent_encode(name, NON_ALPHANUMERIC));
        azurite.send("PUT", &target, "x-ms-blob-type: BlockBlob\r\n", bytes)
    };
    let all = ["a", "b/c d+é&.wav", "empty"];
    all.into_iter().zip([DATA, DATA, b""]).for_each(|(name, bytes)| put(name, bytes));

    let endpoint = format!("http://{}/lab", azurite.address);
    let connection =
        format!("DefaultEndpointsProtocol=http;AccountName=lab;AccountKey={key};BlobEndpoint={endpoint};");
    let with = |variable| {
        io_with(&[("AZURE_STORAGE_ENDPOINT", &endpoint), ("AZURE_STORAGE_ACCOUNT", "lab"), variable])
    };
    for io in [
        with(("AZURE_STORAGE_KEY", &key)),
        with(("AZURE_STORAGE_SAS_TOKEN", &signature)),
        io_with(&[("AZURE_STORAGE_CONNECTION_STRING", &connection)]),
    ] {
        assert_eq!(names(&io, "az://speech/set"), all);
        assert_eq!(part(&io, "az://speech/set/b/c d+é&.wav").unwrap(), "234");
        assert!(io.read("az://speech/set/empty".as_ref()).unwrap().is_empty());
        assert_fails(part(&io, "az://speech/set/none"), &["no such object"]);
        let url = std::path::Path::new("az://speech/out/a é");
        for len in [0, 10, 17 << 20] {
            let bytes = Vec::from_iter((0..len).map(|at: usize| (at % 251) as u8));
            io.write(url, bytes.clone().into()).unwrap();
            assert!(io.read(url).unwrap() == bytes);
        }
        (0..2).for_each(|_| io.remove(url).unwrap());
        assert!(!io.is_file(url));
        assert_fails(part(&io, "az://other/set/a"), &["no such bucket, container"]);
    }
    assert_fails(part(&with(("AZURE_STORAGE_KEY", "hush")), "az://speech/set/a"), &["refuses", "403"]);

    let presigned = io_with(&[]).stamp(format!("{endpoint}/speech/set/a?{signature}"));
    assert_eq!(presigned.read().unwrap(), DATA);
    put("a", b"9876543210");
    assert!(presigned.read().unwrap_err().message().contains("has changed"));
}
