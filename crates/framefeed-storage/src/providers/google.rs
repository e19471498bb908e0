//! Google Cloud Storage, by its application default credentials.

use framefeed_core::Result;
use reqsign_google::{
    FileCredentialProvider, RequestSigner, StaticCredentialProvider, TokenCredentialProvider,
    VmMetadataCredentialProvider,
};

use super::context::Surroundings;
use super::endpoint::Endpoint;
use super::signing::{MACHINE, Signing};
use crate::listing::Listing;

const ENDPOINT: &str = "https://storage.googleapis.com";
const FILES: [&str; 3] =
    ["GOOGLE_SERVICE_ACCOUNT", "GOOGLE_SERVICE_ACCOUNT_PATH", "GOOGLE_APPLICATION_CREDENTIALS"];

pub(super) fn endpoint(bucket: &str, surroundings: Surroundings) -> Result<Endpoint> {
    let variables = &surroundings.variables;
    let emulator = variables.get("STORAGE_EMULATOR_HOST");
    let host = variables.get("GOOGLE_BASE_URL").or(emulator).unwrap_or(ENDPOINT).trim_end_matches('/');
    let scheme = if emulator.is_some() && !host.contains("://") { "http://" } else { "" };
    let mut endpoint = Endpoint::new(&format!("{scheme}{host}/{bucket}"), Some(Listing::S3), &surroundings)?;
    // Otherwise Google unpacks an object that it keeps gzipped, and tells neither its size nor of a cut.
    endpoint.add_header("accept-encoding", "gzip")?;
    if !surroundings.is_anonymous && emulator.is_none() && !variables.is_true("GOOGLE_SKIP_SIGNATURE") {
        endpoint.signing = Some(signing(surroundings));
    }
    Ok(endpoint)
}

fn signing(mut surroundings: Surroundings) -> Signing {
    let (variables, scheme) = (surroundings.variables.clone(), RequestSigner::new("storage"));
    let gcloud = variables.get("CLOUDSDK_CONFIG").map(Into::into);
    let gcloud = gcloud.or_else(|| Some(variables.path("APPDATA", ".config")?.join("gcloud")));
    let saved =
        gcloud.map(|folder| folder.join("application_default_credentials.json")).filter(|file| file.exists());
    if let Some(token) = variables.get("GOOGLE_BEARER_TOKEN") {
        Signing::new("GOOGLE_BEARER_TOKEN", TokenCredentialProvider::new(token), scheme, &surroundings)
    } else if let Some(key) = variables.get("GOOGLE_SERVICE_ACCOUNT_KEY") {
        surroundings.replaced_hosts.extend(token_service(key));
        Signing::new("GOOGLE_SERVICE_ACCOUNT_KEY", StaticCredentialProvider::new(key), scheme, &surroundings)
    } else if let Some(file) = variables.first(&FILES).or(saved.as_deref().and_then(|file| file.to_str())) {
        surroundings
            .replaced_hosts
            .extend(std::fs::read_to_string(file).ok().and_then(|key| token_service(&key)));
        // Some put the key itself where the name of its file belongs, so the name is not repeated.
        Signing::new("Google's file of credentials", FileCredentialProvider::new(file), scheme, &surroundings)
    } else {
        Signing::new(MACHINE, VmMetadataCredentialProvider::new(), scheme, &surroundings)
    }
}

/// A key can name its own service for tokens, such as a private endpoint, in place of the usual host.
fn token_service(key: &str) -> Option<(&'static str, String)> {
    let key: serde_json::Value = serde_json::from_str(key).ok()?;
    Some(("oauth2.googleapis.com", key["token_uri"].as_str()?.strip_suffix("/token")?.into()))
}
