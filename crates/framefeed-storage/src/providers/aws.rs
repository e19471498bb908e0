//! S3, by the variables and the profiles of the AWS tools.

use std::sync::Arc;

use framefeed_core::{Error, Result};
use reqsign_aws_v4::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential, DefaultCredentialProvider,
    ECSCredentialProvider, EnvCredentialProvider, IMDSv2CredentialProvider, ProcessCredentialProvider,
    Profile, ProfileCredentialProvider, RequestSigner, S3ExpressSessionConfig, SSOCredentialProvider,
    SharedConfig,
};
use reqsign_core::ProvideCredentialDyn;

use super::aws_files;
use super::context::Surroundings;
use super::customer_key::CustomerKey;
use super::endpoint::Endpoint;
use super::signing::{MACHINE, Signing};
use crate::listing::Listing;
use crate::options::Variables;

const KEYS: [&str; 2] = ["aws_access_key_id", "aws_secret_access_key"];
const SSO: [&str; 3] = ["sso_session", "sso_start_url", "sso_account_id"];
const ROLE: [&str; 4] = ["role_arn", "source_profile", "credential_source", "web_identity_token_file"];

type Source = Arc<dyn ProvideCredentialDyn<Credential = Credential>>;

/// The chosen profile, and the section of the config that has its endpoint for each service.
struct Settings {
    variables: Variables,
    profile: Profile,
    services: Profile,
}

/// A value among the indented lines below a key.
fn nested<'a>(block: Option<&'a str>, key: &str) -> Option<&'a str> {
    let mut pairs = block?.lines().filter_map(|line| line.split_once('='));
    pairs.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim())
}

impl Settings {
    async fn load(surroundings: &Surroundings) -> Result<Self> {
        let (context, variables) = (surroundings.context(), surroundings.variables.clone());
        let fault = |error: reqsign_core::Error| {
            Error::config(error.to_string())
                .note("in ~/.aws/config or ~/.aws/credentials, unless variables name other files")
        };
        let profile = SharedConfig::new().load(&context).await.map_err(fault)?;
        // Sections of the file of credentials go by their plain names, so the config is read as that file.
        let services = SharedConfig::new()
            .with_credentials_file(variables.get("AWS_CONFIG_FILE").unwrap_or("~/.aws/config"))
            .with_profile(format!("services {}", profile.get("services").unwrap_or_default()));
        let settings = Self { services: services.load(&context).await.map_err(fault)?, variables, profile };
        let name = settings.profile.name();
        if name != "default" && !aws_files::has_profile(name, &settings.variables) {
            return Err(Error::config(format!("there is no AWS profile {name:?}"))
                .note("AWS_PROFILE names it; `aws configure list-profiles` tells which there are"));
        }
        Ok(settings)
    }

    fn has(&self, keys: &[&str]) -> bool {
        keys.iter().any(|key| self.profile.get(key).is_some())
    }

    /// The variable `AWS_` and this name, or else the profile's key.
    fn get(&self, key: &str) -> Option<&str> {
        self.variables.get(&format!("AWS_{}", key.to_uppercase())).or(self.profile.get(key))
    }

    fn is_true(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    fn endpoint_of(&self, service: &str) -> Option<&str> {
        let own = format!("AWS_ENDPOINT_URL_{}", service.to_uppercase());
        let in_profile =
            || nested(self.services.get(service), "endpoint_url").or(self.profile.get("endpoint_url"));
        let endpoint = self.variables.first(&[&own, "AWS_ENDPOINT_URL"]).or_else(in_profile);
        endpoint.filter(|_| !self.is_true("ignore_configured_endpoint_urls"))
    }

    /// The address of a bucket, and the service that its requests are signed for.
    fn address(&self, bucket: &str, region: &str) -> (String, &'static str) {
        let style = nested(self.profile.get("s3"), "addressing_style");
        if let Some(endpoint) = self.variables.get("AWS_ENDPOINT").or(self.endpoint_of("s3")) {
            let endpoint = endpoint.trim_end_matches('/');
            let base = match style {
                _ if self.variables.is_true("AWS_VIRTUAL_HOSTED_STYLE_REQUEST") => endpoint.into(),
                Some("virtual") => endpoint.replacen("://", &format!("://{bucket}."), 1),
                _ => format!("{endpoint}/{bucket}"),
            };
            return (base, "s3");
        }
        if let Ok(express) = S3ExpressSessionConfig::from_bucket(bucket, region) {
            return (express.endpoint().trim_end_matches('/').into(), "s3express");
        }
        let fips = if self.is_true("use_fips_endpoint") { "-fips" } else { "" };
        let stack = if self.is_true("use_dualstack_endpoint") { ".dualstack" } else { "" };
        let country = if region.starts_with("cn-") { ".cn" } else { "" };
        let host = format!("s3{fips}{stack}.{region}.amazonaws.com{country}");
        // Amazon's certificates do not cover a name with more dots.
        let fits_host =
            bucket.bytes().all(|own| own.is_ascii_lowercase() || own.is_ascii_digit() || own == b'-');
        match fits_host && style != Some("path") {
            true => (format!("https://{bucket}.{host}"), "s3"),
            false => (format!("https://{host}/{bucket}"), "s3"),
        }
    }

    /// The first source that is configured, in the order of boto3, and its name.
    fn source(&self) -> Result<Option<(String, Source)>> {
        let variables = &self.variables;
        let in_variables = KEYS.map(|key| variables.get(&key.to_uppercase()).is_some());
        let in_profile = KEYS.map(|key| self.profile.get(key).is_some_and(|value| !value.is_empty()));
        let profile = format!("the AWS profile {:?}", self.profile.name());
        let half =
            |place: &str| Error::config(format!("{place} must set both {}, or neither", KEYS.join(" and ")));
        let container = ["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"];
        Ok(Some(if in_variables == [true; 2] {
            ("the variables".into(), Arc::new(EnvCredentialProvider::new()) as Source)
        } else if in_variables[0] {
            return Err(half("the variables"));
        } else if self.has(&ROLE) {
            if !self.has(&["role_arn"]) {
                return Err(Error::config(format!("{profile} has no role_arn")));
            }
            (format!("the role of {profile}"), Arc::new(DefaultCredentialProvider::new()))
        } else if variables.get("AWS_WEB_IDENTITY_TOKEN_FILE").is_some() {
            ("the web identity".into(), Arc::new(AssumeRoleWithWebIdentityCredentialProvider::new()))
        } else if self.has(&SSO) {
            (format!("the single sign-on of {profile}"), Arc::new(SSOCredentialProvider::new()))
        } else if in_profile == [true; 2] {
            (profile, Arc::new(ProfileCredentialProvider::new()))
        } else if self.has(&KEYS) {
            return Err(half(&profile));
        } else if let Some(command) = self.profile.get("credential_process") {
            let process = ProcessCredentialProvider::new().with_command(command);
            (format!("the credential_process of {profile}"), Arc::new(process))
        } else if self.has(&["login_session"]) {
            return Err(Error::config(format!("{profile} has a session of `aws login`, which is not read"))
                .note("use a profile whose credential_process is `aws configure export-credentials --profile NAME`"));
        } else if variables.first(&container).is_some() {
            ("the container's role".into(), Arc::new(ECSCredentialProvider::new()))
        } else if variables.is_true("AWS_EC2_METADATA_DISABLED") {
            return Ok(None);
        } else {
            let machine = IMDSv2CredentialProvider::new();
            let has_old_service = variables.is_true("AWS_IMDSV1_FALLBACK");
            (MACHINE.into(), Arc::new(if has_old_service { machine.with_imdsv1_fallback() } else { machine }))
        }))
    }
}

pub(super) async fn endpoint(
    bucket: &str,
    mut surroundings: Surroundings,
    region: Option<&str>,
) -> Result<Endpoint> {
    surroundings.variables.add_aliases(&[
        ("AWS_PROFILE", "AWS_DEFAULT_PROFILE"),
        ("AWS_SESSION_TOKEN", "AWS_TOKEN"),
        ("AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_METADATA_ENDPOINT"),
    ]);
    let settings = Settings::load(&surroundings).await?;
    for (key, name) in [
        ("ec2_metadata_service_endpoint", "AWS_EC2_METADATA_SERVICE_ENDPOINT"),
        ("ec2_metadata_service_endpoint_mode", "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE"),
    ] {
        surroundings.variables.set_default(name, settings.profile.get(key).map(String::from));
    }
    surroundings.certificates = settings.get("ca_bundle").map(String::from).or(surroundings.certificates);
    for (host, service) in [("sts.", "sts"), ("portal.sso.", "sso"), ("oidc.", "sso_oidc")] {
        surroundings
            .replaced_hosts
            .extend(settings.endpoint_of(service).map(|endpoint| (host, endpoint.into())));
    }

    let configured = settings.profile.region().unwrap_or("us-east-1");
    // A role cannot be assumed without a region.
    surroundings.variables.set_default("AWS_REGION", Some(configured.into()));
    let region = region.unwrap_or(configured);
    let (base, service) = settings.address(bucket, region);
    let mut endpoint = Endpoint::new(&base, Some(Listing::S3), &surroundings)?;
    endpoint.region = Some(region.into());
    CustomerKey::S3.add_to(&mut endpoint, &surroundings.variables)?;
    if settings.variables.is_true("AWS_REQUEST_PAYER") || settings.get("request_payer") == Some("requester") {
        endpoint.add_header("x-amz-request-payer", "requester")?;
    }
    if !surroundings.is_anonymous && !settings.variables.is_true("AWS_SKIP_SIGNATURE") {
        let scheme = RequestSigner::new(service, region);
        endpoint.signing =
            settings.source()?.map(|(name, source)| Signing::new(name, source, scheme, &surroundings));
    }
    Ok(endpoint)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::StorageOptions;

    /// Setting an endpoint up makes no request.
    fn set_up(bucket: &str, config: &str, variables: &[(&str, &str)]) -> Endpoint {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, config).unwrap();
        let variables = variables.iter().copied().chain([("AWS_CONFIG_FILE", file.path().to_str().unwrap())]);
        let surroundings = Surroundings::new(variables.collect(), &StorageOptions::default());
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(endpoint(bucket, surroundings, None)).unwrap()
    }

    const DISABLED: (&str, &str) = ("AWS_EC2_METADATA_DISABLED", "True");

    #[test]
    fn with_the_metadata_service_disabled_and_no_keys_nothing_is_signed() {
        assert!(!set_up("b", "", &[DISABLED]).is_signed());
        assert!(
            set_up("b", "", &[DISABLED, ("AWS_ACCESS_KEY_ID", "a"), ("AWS_SECRET_ACCESS_KEY", "b")])
                .is_signed()
        );
        assert!(set_up("b", "", &[("AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://127.0.0.1:1")]).is_signed());
    }

    #[test]
    fn the_address_follows_the_variables_and_then_the_profile() {
        let services =
            "endpoint_url = http://a\nservices = lab\n[services lab]\ns3 =\n  endpoint_url = http://own";
        for (bucket, config, variable, base) in [
            ("b", "", DISABLED, "https://b.s3.us-east-1.amazonaws.com"),
            ("b.c", "region=eu-west-1", DISABLED, "https://s3.eu-west-1.amazonaws.com/b.c"),
            (
                "b",
                "region=eu-west-1",
                ("AWS_REGION", "cn-north-1"),
                "https://b.s3.cn-north-1.amazonaws.com.cn",
            ),
            (
                "b--use1-az4--x-s3",
                "",
                DISABLED,
                "https://b--use1-az4--x-s3.s3express-use1-az4.us-east-1.amazonaws.com",
            ),
            ("b", "endpoint_url = http://a/\ns3 =\n  addressing_style = virtual", DISABLED, "http://b.a"),
            ("b", services, DISABLED, "http://own/b"),
            ("b", services, ("AWS_ENDPOINT_URL", "http://all"), "http://all/b"),
            (
                "b",
                services,
                ("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "true"),
                "https://b.s3.us-east-1.amazonaws.com",
            ),
        ] {
            assert_eq!(set_up(bucket, &format!("[default]\r\n{config}"), &[DISABLED, variable]).base, base);
        }
    }
}
