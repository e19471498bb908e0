//! Google Cloud Storage: its sources of credentials against a mock, and its objects against an emulator.

use std::process::Command;

use framefeed_core::Result;
use serde_json::json;

use crate::mock::{DATA, Emulator, Mock, assert_fails, io_with, openssl, part};

#[test]
fn each_source_gives_its_token_and_none_falls_to_the_machines() {
    let mock = Mock::start(|request| match request.target.split(['/', '?']).nth(1).unwrap() {
        "speech" => request.serve("", DATA),
        "denied" => request.reply(400, "", r#"{"error": "invalid_grant"}"#),
        name => {
            let kind = "urn:ietf:params:oauth:token-type:access_token";
            let token = json!({"access_token": name, "expires_in": 3600, "token_type": "Bearer", "issued_token_type": kind});
            request.reply(200, "", token.to_string())
        }
    });
    let home = tempfile::tempdir().unwrap();
    let [folder, subject, saved] = ["", "subject", "application_default_credentials.json"]
        .map(|name| home.path().join(name).display().to_string());
    let token = |variable| -> Result<String> {
        let own = [
            ("GOOGLE_BASE_URL", &*mock.url),
            ("GCE_METADATA_HOST", &mock.url[7..]),
            ("CLOUDSDK_CONFIG", &folder),
        ];
        part(&io_with(&[&own[..], &[variable]].concat()), "gs://speech/a")?;
        Ok(mock.take().pop().unwrap().header("authorization").replace("Bearer ", ""))
    };
    assert_eq!(token(("", "")).unwrap(), "computeMetadata");
    assert_eq!(token(("GOOGLE_BEARER_TOKEN", "set")).unwrap(), "set");
    assert_fails(
        token(("GOOGLE_APPLICATION_CREDENTIALS", &saved)),
        &["application_default_credentials.json"],
    );

    openssl(home.path(), "genrsa -out key.pem 2048");
    let (key, service) = (std::fs::read_to_string(home.path().join("key.pem")).unwrap(), &mock.url);
    for (name, mut file) in [
        ("service_account", json!({"private_key": key, "client_email": "reader@lab.invalid"})),
        ("authorized_user", json!({"client_id": "a", "client_secret": "hush", "refresh_token": "hush"})),
    ] {
        (file["type"], file["token_uri"]) = (name.into(), format!("{service}/{name}/token").into());
        std::fs::write(&saved, file.to_string()).unwrap();
        let io = io_with(&[("GOOGLE_BASE_URL", service), ("GOOGLE_APPLICATION_CREDENTIALS", &saved)]);
        (0..3).for_each(|_| assert_eq!(part(&io, "gs://speech/a").unwrap(), "234"));
        let requests = mock.take();
        assert_eq!((requests.len(), requests[6].header("authorization")), (7, &*format!("Bearer {name}")));
    }

    std::fs::write(&subject, "hush").unwrap();
    let federated = |service| {
        let kind = "urn:ietf:params:oauth:token-type:jwt";
        let (url, source) = (format!("{}/{service}", mock.url), json!({"file": subject}));
        let account = json!({"type": "external_account", "audience": "lab", "subject_token_type": kind, "token_url": url, "credential_source": source});
        std::fs::write(&saved, account.to_string()).unwrap();
        token(("", ""))
    };
    assert_eq!(federated("federated").unwrap(), "federated");
    assert_fails(federated("denied"), &["400"]);
    assert!(mock.take().iter().all(|request| request.target == "/denied"));
    assert_eq!(token(("GOOGLE_SKIP_SIGNATURE", "true")).unwrap(), "");
}

#[test]
#[ignore = "needs gcp-storage-emulator"]
fn objects_are_read_from_an_emulator() {
    let folder = tempfile::tempdir().unwrap();
    let emulator = Emulator::start(|target, port| {
        let mut command = Command::new("python3");
        command.args(["-m", "gcp_storage_emulator", "start", "--host=127.0.0.1", "--in-memory", "--quiet"]);
        command.args(["--default-bucket=speech", "--port", port]).current_dir(&folder);
        command.env("PYTHONPATH", target.join("gcs-emulator"));
        command
    });
    let upload = |name, bytes| {
        let target = format!("/upload/storage/v1/b/speech/o?uploadType=media&name={name}");
        emulator.send("POST", &target, "Content-Type: application/octet-stream\r\n", bytes)
    };
    upload("set%2Fa%20b", DATA);
    let io = io_with(&[("STORAGE_EMULATOR_HOST", &emulator.address)]);
    let file = io.stamp("gs://speech/set/a b");
    assert_eq!((file.read().unwrap(), file.read_range(2..5).unwrap()), (DATA.into(), "234".into()));
    assert!(io.read_object("gs://speech/none".into()).unwrap_err().message().contains("no such object"));
    upload("set%2Fa%20b", b"another version");
    assert!(file.read_range(2..5).unwrap_err().message().contains("has changed"));
}
