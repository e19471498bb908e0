//! S3's regions and sources of credentials. One mock is every service of AWS, the machine's metadata included.

use std::sync::atomic::{AtomicUsize, Ordering};

use framefeed_core::Result;
use framefeed_io::Io;
use tempfile::TempDir;

use crate::mock::{DATA, Mock, Request, assert_fails, io_with, names, part};

const LATER: &str = "2100-01-01T00:00:00Z";
/// The file in which the AWS tools keep the token of the session `lab`. Its name is the SHA-1 of that.
const SSO_CACHE: &str = ".aws/sso/cache/3953f9ddf975ab5097ee468d99555c5b441169bf.json";

/// The id of the key that has signed a request.
fn signer(request: &Request) -> &str {
    request.header("authorization").split(['=', '/']).nth(1).unwrap_or_default().trim_start_matches('_')
}

/// Each service gives a key whose id tells where it is from.
fn amazon(request: &Request) -> Vec<u8> {
    let json = |id: &str| {
        format!(
            r#"{{"Code": "Success", "AccessKeyId": "{id}", "SecretAccessKey": "hush", "Token": "hush", "Expiration": "{LATER}"}}"#
        )
    };
    let assumed = |action: &str, id: &str| {
        format!(
            "<{action}Response><{action}Result><Credentials><AccessKeyId>{id:_>16}</AccessKeyId><SecretAccessKey>hush\
             </SecretAccessKey><SessionToken>hush</SessionToken><Expiration>{LATER}</Expiration></Credentials>\
             </{action}Result></{action}Response>"
        )
    };
    let asks = |what| request.target.contains(what) || request.body.contains(what);
    let body = match request.target.split('?').next().unwrap() {
        _ if asks("forbidden") => {
            return request.reply(403, "", "<Error><Code>AccessDenied</Code>hush</Error>");
        }
        "/speech/a" => return request.serve("", DATA),
        "/latest/api/token" | "/latest/meta-data/iam/security-credentials/" => "role".into(),
        "/latest/meta-data/iam/security-credentials/role" => json("machine"),
        "/container" => json("container"),
        "/token" => r#"{"accessToken": "renewed", "expiresIn": 3600, "tokenType": "Bearer"}"#.into(),
        "/federation/credentials" => format!(
            r#"{{"roleCredentials": {{"accessKeyId": "sso-{}", "secretAccessKey": "hush", "sessionToken": "hush", "expiration": 4102444800000}}}}"#,
            request.header("x-amz-sso_bearer_token")
        ),
        _ if asks("AssumeRoleWithWebIdentity") => assumed("AssumeRoleWithWebIdentity", "web"),
        _ => assumed("AssumeRole", &format!("role_of_{}", signer(request).replace(['#', ';', '-'], "_"))),
    };
    request.reply(200, "", body)
}

struct Machine {
    mock: Mock,
    home: TempDir,
}

impl Machine {
    fn new(mock: Mock) -> Self {
        Self { mock, home: tempfile::tempdir().unwrap() }
    }

    /// `HOME` and `URL` in a text stand for the home folder and the mock.
    fn fill(&self, text: &str) -> String {
        text.replace("HOME", self.home.path().to_str().unwrap()).replace("URL", &self.mock.url)
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.home.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap())
            .and_then(|()| std::fs::write(path, self.fill(text)))
            .unwrap();
    }

    fn io(&self, variables: &[(&str, &str)]) -> Io {
        let all =
            [("HOME", "HOME"), ("AWS_ENDPOINT_URL", "URL"), ("AWS_EC2_METADATA_SERVICE_ENDPOINT", "URL")];
        let filled: Vec<_> =
            all.iter().chain(variables).map(|&(name, value)| (name, self.fill(value))).collect();
        io_with(&Vec::from_iter(filled.iter().map(|(name, value)| (*name, &**value))))
    }

    /// The id of the key that an object is read with. The machine's role may be asked for only if it is that one.
    #[track_caller]
    fn identity(&self, variables: &[(&str, &str)]) -> Result<String> {
        let (outcome, requests) = (part(&self.io(variables), "s3://speech/a"), self.mock.take());
        let id = outcome.map(|_| signer(requests.last().unwrap()).to_owned());
        let asked = requests.iter().filter(|request| request.target.ends_with("credentials/role")).count();
        assert_eq!(asked, usize::from(id.as_ref().is_ok_and(|id| id.ends_with("machine"))), "{id:?}");
        id
    }

    fn with_profiles() -> Self {
        let machine = Self::new(Mock::start(amazon));
        machine.write(
            ".aws/credentials",
            "\u{feff}# keys\r\n[keys]\r\n  aws_access_key_id = own#1;\r\n  aws_secret_access_key = hush\r\n[half]\r\naws_access_key_id = a\r\n",
        );
        let role = "role_arn = arn:aws:iam::123456789012:role/reader";
        machine.write(
            ".aws/config",
            &format!(
                "[profile plain]\n[other]\nregion = eu-west-1\n\
                 [profile role]\n{role}\nsource_profile = keys\n\
                 [profile machines-role]\n{role}\ncredential_source = Ec2InstanceMetadata\n\
                 [profile web]\n{role}\nweb_identity_token_file = HOME/web\n\
                 [profile sso]\nsso_session = lab\nsso_account_id = 123456789012\nsso_role_name = reader\n\
                 [sso-session lab]\nsso_region = eu-west-1\nsso_start_url = URL/start\n\
                 [profile ssos-role]\n{role}\nsource_profile = sso\n\
                 [profile process]\ncredential_process = cat \"HOME/process.json\"\n\
                 [profile failing]\ncredential_process = false\n\
                 [profile forbidden]\n{role}-forbidden\nsource_profile = keys\n\
                 [profile orphan]\n{role}\nsource_profile = kyes\n\
                 [profile rootless]\n{role}\n"
            ),
        );
        machine.write("web", "hush");
        machine
            .write("process.json", r#"{"Version": 1, "AccessKeyId": "process", "SecretAccessKey": "hush"}"#);
        machine
    }

    fn sign_on(&self, expiry: &str) {
        let client =
            format!(r#""clientId": "a", "clientSecret": "hush", "registrationExpiresAt": "{LATER}""#);
        let start = r#""region": "eu-west-1", "startUrl": "URL/start""#;
        self.write(
            SSO_CACHE,
            &format!(r#"{{"accessToken": "saved", "expiresAt": "{expiry}", "refreshToken": "hush", {client}, {start}}}"#),
        );
    }
}

#[test]
fn each_source_gives_its_credentials() {
    let machine = Machine::with_profiles();
    machine.sign_on(LATER);
    for (profile, expected) in [
        ("keys", "own#1;"),
        ("plain", "machine"),
        ("role", "role_of_own_1_"),
        ("machines-role", "role_of_machine"),
        ("web", "web"),
        ("sso", "sso-saved"),
        ("ssos-role", "role_of_sso_saved"),
        ("process", "process"),
    ] {
        assert_eq!(machine.identity(&[("AWS_PROFILE", profile)]).unwrap(), expected);
    }
    machine.sign_on("2020-01-01T00:00:00Z");
    assert_eq!(machine.identity(&[("AWS_PROFILE", "sso")]).unwrap(), "sso-renewed");
    let role = ("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/reader");
    for (variables, expected) in [
        (
            &[("AWS_PROFILE", "keys"), ("AWS_ACCESS_KEY_ID", "set"), ("AWS_SECRET_ACCESS_KEY", "hush")][..],
            "set",
        ),
        (&[("AWS_WEB_IDENTITY_TOKEN_FILE", "HOME/web"), role], "web"),
        (&[("AWS_CONTAINER_CREDENTIALS_FULL_URI", "URL/container")], "container"),
        (&[("AWS_EC2_METADATA_DISABLED", "true")], ""),
        (&[], "machine"),
    ] {
        assert_eq!(machine.identity(variables).unwrap(), expected);
    }
}

#[test]
fn a_source_that_fails_is_named_and_never_falls_to_the_machines_role() {
    let machine = Machine::with_profiles();
    for (profile, cause) in [
        ("kyes", "no AWS profile"),
        ("other", "no AWS profile"),
        ("half", "must set both"),
        ("sso", "aws sso login"),
        ("failing", "credential_process"),
        ("forbidden", "AccessDenied"),
        ("orphan", "kyes"),
        ("rootless", "source_profile"),
    ] {
        assert_fails(machine.identity(&[("AWS_PROFILE", profile)]), &[profile, cause]);
    }
    for (variable, cause) in [
        (("AWS_ACCESS_KEY_ID", "set"), "must set both"),
        (("AWS_WEB_IDENTITY_TOKEN_FILE", "HOME/none"), "web identity"),
        (("AWS_CONTAINER_CREDENTIALS_FULL_URI", "URL/forbidden"), "container"),
        (("AWS_EC2_METADATA_SERVICE_ENDPOINT", "URL/forbidden"), "storage.anonymous"),
    ] {
        assert_fails(machine.identity(&[variable]), &[cause]);
    }
}

#[test]
fn credentials_that_expire_are_fetched_again_and_their_service_may_stumble() {
    let count = AtomicUsize::new(0);
    let machine = Machine::new(Mock::start(move |request| match &*request.target {
        "/container" if count.fetch_add(1, Ordering::SeqCst) == 1 => request.reply(503, "", ""),
        "/container" => {
            let soon = reqsign_core::time::Timestamp::now() + std::time::Duration::from_secs(60);
            let keys = format!(r#""AccessKeyId": "{count:?}", "SecretAccessKey": "hush", "Token": "hush""#);
            request.reply(200, "", format!(r#"{{{keys}, "Expiration": "{}"}}"#, soon.format_rfc3339_zulu()))
        }
        _ if signer(request) == "old" => request.reply(400, "", "<Error><Code>ExpiredToken</Code></Error>"),
        _ => request.serve("", DATA),
    }));
    assert_eq!(machine.identity(&[("AWS_CONTAINER_CREDENTIALS_FULL_URI", "URL/container")]).unwrap(), "3");

    let io = machine.io(&[]);
    for (id, works) in [("old", false), ("new", true)] {
        machine.write(
            ".aws/credentials",
            &format!("[default]\naws_access_key_id={id}\naws_secret_access_key=hush"),
        );
        assert_eq!(part(&io, "s3://speech/a").is_ok(), works);
    }
}

#[test]
fn a_wrong_region_is_put_right_or_named() {
    const KEYS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "set"), ("AWS_SECRET_ACCESS_KEY", "hush")];
    for (status, lines, body) in [
        (301, "x-amz-bucket-region: eu-west-1\r\n", ""),
        (400, "", "<Error><Code>AuthorizationHeaderMalformed</Code><Region>eu-west-1</Region></Error>"),
    ] {
        let machine = Machine::new(Mock::start(move |request| {
            let is_right =
                request.header("authorization").contains("/eu-west-1/") && request.target == "/speech/a";
            if is_right { request.serve("", DATA) } else { request.reply(status, lines, body) }
        }));
        assert_eq!(part(&machine.io(&KEYS), "s3://speech/a").unwrap(), "234");
        assert_fails(part(&machine.io(&KEYS), "s3://other/a"), &["region eu-west-1"]);
    }
}

#[test]
fn a_listing_has_all_its_pages_and_each_key_can_be_read() {
    let machine = Machine::new(Mock::start(|request| {
        let page = |key: &str, next: &str| {
            let next = format!("<NextContinuationToken>{next}</NextContinuationToken>");
            let item = format!("<Contents><Key>{key}</Key><Size>10</Size></Contents>");
            request.reply(200, "", format!("<ListBucketResult>{item}{next}</ListBucketResult>"))
        };
        match request.target.split_once('?') {
            Some((_, query)) if query.ends_with("continuation-token=a%2B%3D") => page("set//b&amp;c", ""),
            Some(_) => page("set/a", "a+="),
            None if request.target == "/speech/set//b%26c" => request.serve("", DATA),
            None => request.reply(404, "", ""),
        }
    }));
    let io = machine.io(&[("AWS_EC2_METADATA_DISABLED", "true")]);
    assert_eq!(names(&io, "s3://speech/set"), ["%2F/b&c", "a"]);
    assert_eq!(part(&io, "s3://speech/set/%2F/b&c").unwrap(), "234");
}
