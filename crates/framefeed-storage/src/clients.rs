//! Builds the client for a bucket from the variables and files that the store's own tools go by.

use std::time::Duration;

use configparser::ini::Ini;
use framefeed_core::{Error, Result};
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::http::HttpBuilder;
use object_store::{BackoffConfig, ClientOptions, ObjectStore, RetryConfig};

use crate::address::StoreRoot;
use crate::{StorageOptions, Variables, faults, hub};

/// With one of these, S3's credentials come from elsewhere than the machine's metadata service.
const AWS_CREDENTIALS: [&str; 4] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
];

/// Adds what stands in the files of each store's tools, and their other names for variables.
pub(crate) fn complete(mut variables: Variables) -> Variables {
    let profile = variables.get("AWS_PROFILE").unwrap_or("default").to_owned();
    let in_config = if profile == "default" { profile.clone() } else { format!("profile {profile}") };
    for (name, usual, section) in [
        ("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials", profile),
        ("AWS_CONFIG_FILE", ".aws/config", in_config),
    ] {
        let mut file = Ini::new_cs();
        _ = variables.path(name, usual).map(|path| file.load(path));
        // A profile's token must not be paired with keys from elsewhere.
        if AWS_CREDENTIALS.iter().all(|name| variables.get(name).is_none()) {
            for key in ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"] {
                variables.set_default(&key.to_uppercase(), file.get(&section, key));
            }
        }
        variables.set_default("AWS_DEFAULT_REGION", file.get(&section, "region"));
        variables.set_default(
            "AWS_ENDPOINT_URL",
            file.get(&section, "endpoint_url").filter(|_| variables.get("AWS_ENDPOINT").is_none()),
        );
    }
    for (ours, theirs) in [
        ("AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT"),
        ("AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_KEY"),
    ] {
        variables.set_default(ours, variables.get(theirs).map(String::from));
    }
    hub::add_saved_token(&mut variables);
    variables
}

/// The variables that start with one of `starts`, as a builder's keys.
fn settings<'a, K: std::str::FromStr>(
    variables: &'a Variables,
    starts: &'a [&str],
) -> impl Iterator<Item = (K, &'a str)> {
    let own = variables.iter().filter(|(name, _)| starts.iter().any(|start| name.starts_with(start)));
    own.filter_map(|(name, value)| Some((name.to_ascii_lowercase().parse().ok()?, value)))
}

fn s3(
    bucket: &str,
    variables: &Variables,
    options: &StorageOptions,
    client: ClientOptions,
) -> AmazonS3Builder {
    let start = AmazonS3Builder::new().with_client_options(client);
    let builder =
        settings(variables, &["AWS_"]).fold(start, |builder, (key, value)| builder.with_config(key, value));
    // object_store ignores this variable, and would ask the metadata service all the same.
    let has_no_service =
        variables.get("AWS_EC2_METADATA_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let has_none = has_no_service && AWS_CREDENTIALS.iter().all(|name| variables.get(name).is_none());
    (if options.anonymous || has_none { builder.with_skip_signature(true) } else { builder })
        .with_bucket_name(bucket)
}

pub(crate) fn build(
    root: &StoreRoot,
    variables: &Variables,
    options: &StorageOptions,
    retries: usize,
) -> Result<Box<dyn ObjectStore>> {
    let timeout = Duration::from_secs(options.timeout_seconds);
    let is_plain = |start: &str| {
        variables.iter().any(|(name, value)| {
            name.starts_with(start) && name.contains("ENDPOINT") && value.starts_with("http://")
        })
    };
    let client = |allows_http| {
        let timed = ClientOptions::new().with_timeout_disabled().with_read_timeout(timeout);
        timed.with_connect_timeout(timeout.min(Duration::from_secs(10))).with_allow_http(allows_http)
    };
    let retry = RetryConfig {
        backoff: BackoffConfig::default(),
        max_retries: retries,
        retry_timeout: Duration::from_secs(86_400),
    };
    let web = |url: String, client: ClientOptions| {
        HttpBuilder::new()
            .with_client_options(client.with_allow_http(url.starts_with("http://")))
            .with_url(url)
            .with_retry(retry.clone())
            .build()
    };
    let built: object_store::Result<Box<dyn ObjectStore>> = match root {
        StoreRoot::S3(bucket) => s3(bucket, variables, options, client(is_plain("AWS_")))
            .with_retry(retry)
            .build()
            .map(|own| Box::new(own) as _),
        StoreRoot::Google(bucket) => {
            let start = GoogleCloudStorageBuilder::new()
                .with_client_options(client(false))
                .with_skip_signature(options.anonymous);
            let builder = settings(variables, &["GOOGLE_"])
                .fold(start, |builder, (key, value)| builder.with_config(key, value));
            builder.with_bucket_name(bucket).with_retry(retry).build().map(|own| Box::new(own) as _)
        }
        StoreRoot::Azure(container) => {
            let start = MicrosoftAzureBuilder::new()
                .with_client_options(client(is_plain("AZURE_")))
                .with_skip_signature(options.anonymous);
            let builder = settings(variables, &["AZURE_", "IDENTITY_"])
                .fold(start, |builder, (key, value)| builder.with_config(key, value));
            builder.with_container_name(container).with_retry(retry).build().map(|own| Box::new(own) as _)
        }
        StoreRoot::Web(origin) => web(origin.clone(), client(false)).map(|own| Box::new(own) as _),
        StoreRoot::Hub(repository) => {
            let headers = hub::headers(variables.get("HF_TOKEN").filter(|_| !options.anonymous))?;
            web(repository.base(variables), client(false).with_default_headers(headers))
                .map(|own| Box::new(own) as _)
        }
    };
    built.map_err(|error| {
        Error::config(format!("the store cannot be set up: {}", faults::cause(&error, variables)))
    })
}

#[cfg(test)]
mod tests {
    use object_store::aws::AmazonS3ConfigKey as Key;

    use super::*;

    fn value_of(key: Key, variables: &[(&str, &str)]) -> Option<String> {
        let variables = complete(variables.iter().copied().collect());
        s3("bucket", &variables, &StorageOptions::default(), ClientOptions::new()).get_config_value(&key)
    }

    #[test]
    fn with_the_metadata_service_disabled_and_no_keys_nothing_is_signed() {
        let disabled = ("AWS_EC2_METADATA_DISABLED", "True");
        assert_eq!(value_of(Key::SkipSignature, &[disabled]).unwrap(), "true");
        assert_eq!(value_of(Key::SkipSignature, &[disabled, ("AWS_ACCESS_KEY_ID", "id")]).unwrap(), "false");
        assert_eq!(value_of(Key::SkipSignature, &[]).unwrap(), "false");
    }

    #[test]
    fn a_profile_gives_what_the_variables_do_not() {
        let home = tempfile::tempdir().unwrap();
        std::fs::create_dir(home.path().join(".aws")).unwrap();
        let keys = "[default]\r\naws_access_key_id = no\r\n[lab]\r\naws_access_key_id = id\r\naws_session_token = a/b==\r\n";
        std::fs::write(home.path().join(".aws/credentials"), keys).unwrap();
        std::fs::write(
            home.path().join(".aws/config"),
            "[profile lab]\nregion=eu-west-1\nendpoint_url = http://127.0.0.1:1\n",
        )
        .unwrap();
        let lab = [("HOME", home.path().to_str().unwrap()), ("AWS_PROFILE", "lab")];
        for (key, expected) in [
            (Key::AccessKeyId, "id"),
            (Key::Token, "a/b=="),
            (Key::Region, "eu-west-1"),
            (Key::Endpoint, "http://127.0.0.1:1"),
        ] {
            assert_eq!(value_of(key, &lab).unwrap(), expected);
        }
        assert_eq!(value_of(Key::Token, &[lab[0], lab[1], ("AWS_ACCESS_KEY_ID", "own")]), None);
    }
}
