//! Azure's blob storage, by the variables of its command and of its libraries.

use framefeed_core::{Error, Result};
use reqsign_azure_storage::{
    AzureCliCredentialProvider, ClientCertificateCredentialProvider, ClientSecretCredentialProvider,
    Credential, EnvCredentialProvider, ImdsCredentialProvider, RequestSigner,
    WorkloadIdentityCredentialProvider,
};
use reqsign_core::{Context, ProvideCredential};

use super::context::Surroundings;
use super::customer_key::CustomerKey;
use super::endpoint::Endpoint;
use super::signing::{MACHINE, Signing};
use crate::listing::Listing;
use crate::options::Variables;

const VERSION: &str = "2023-11-03";
/// Every emulator has this account and this key, which Microsoft publishes.
const EMULATOR: [(&str, &str); 2] = [
    ("AZURE_STORAGE_ACCOUNT_NAME", "devstoreaccount1"),
    (
        "AZURE_STORAGE_ACCOUNT_KEY",
        "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==",
    ),
];
/// The variable for each setting of a connection string.
const SETTINGS: [(&str, &str); 6] = [
    ("AccountName", "AZURE_STORAGE_ACCOUNT_NAME"),
    ("AccountKey", "AZURE_STORAGE_ACCOUNT_KEY"),
    ("SharedAccessSignature", "AZURE_STORAGE_SAS_TOKEN"),
    ("BlobEndpoint", "AZURE_STORAGE_ENDPOINT"),
    ("EndpointSuffix", "AZURE_STORAGE_ENDPOINT_SUFFIX"),
    ("UseDevelopmentStorage", "AZURE_STORAGE_USE_EMULATOR"),
];

/// Gives each setting its one variable.
fn complete(variables: &mut Variables) {
    variables.add_aliases(&[
        ("AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT"),
        ("AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_KEY"),
        ("AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_ACCESS_KEY"),
        ("AZURE_STORAGE_SAS_TOKEN", "AZURE_STORAGE_SAS_KEY"),
        ("AZURE_STORAGE_BEARER_TOKEN", "AZURE_STORAGE_TOKEN"),
        ("AZURE_STORAGE_ENDPOINT", "AZURE_STORAGE_SERVICE_ENDPOINT"),
        ("AZURE_STORAGE_ENDPOINT", "AZURE_ENDPOINT"),
        ("AZURE_CLIENT_ID", "AZURE_STORAGE_CLIENT_ID"),
        ("AZURE_CLIENT_SECRET", "AZURE_STORAGE_CLIENT_SECRET"),
        ("AZURE_TENANT_ID", "AZURE_STORAGE_TENANT_ID"),
        ("AZURE_AUTHORITY_HOST", "AZURE_STORAGE_AUTHORITY_HOST"),
        ("AZURE_IMDS_ENDPOINT", "AZURE_MSI_ENDPOINT"),
    ]);
    // A connection string for another account than the one that is named must not lend it its key or its address.
    let text = variables.get("AZURE_STORAGE_CONNECTION_STRING").unwrap_or_default().to_owned();
    let setting = |wanted: &str| {
        let mut pairs = text.split(';').filter_map(|pair| pair.split_once('='));
        pairs
            .find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted))
            .map(|(_, value)| value.trim().to_owned())
    };
    let accounts = variables.get("AZURE_STORAGE_ACCOUNT_NAME").zip(setting("AccountName"));
    if accounts.is_none_or(|(named, own)| named == own) {
        SETTINGS.iter().for_each(|(name, variable)| variables.set_default(variable, setting(name)));
    }
    if variables.is_true("AZURE_STORAGE_USE_EMULATOR") {
        let has_token = variables.first(&["AZURE_STORAGE_SAS_TOKEN", "AZURE_STORAGE_BEARER_TOKEN"]).is_some();
        for (name, value) in &EMULATOR[..if has_token { 1 } else { 2 }] {
            variables.set_default(name, Some(value.to_string()));
        }
        let host = variables.get("AZURITE_BLOB_STORAGE_URL").unwrap_or("http://127.0.0.1:10000");
        let account = variables.get("AZURE_STORAGE_ACCOUNT_NAME").unwrap_or_default();
        variables
            .set_default("AZURE_STORAGE_ENDPOINT", Some(format!("{}/{account}", host.trim_end_matches('/'))));
    }
}

pub(super) fn endpoint(container: &str, mut surroundings: Surroundings) -> Result<Endpoint> {
    complete(&mut surroundings.variables);
    let variables = &surroundings.variables;
    let suffix = variables.get("AZURE_STORAGE_ENDPOINT_SUFFIX").unwrap_or("core.windows.net");
    let base = match (variables.get("AZURE_STORAGE_ENDPOINT"), variables.get("AZURE_STORAGE_ACCOUNT_NAME")) {
        (Some(endpoint), _) => format!("{}/{container}", endpoint.trim_end_matches('/')),
        (None, Some(account)) => format!("https://{account}.blob.{suffix}/{container}"),
        (None, None) => {
            return Err(Error::config("no account is named")
                .note("set AZURE_STORAGE_ACCOUNT or AZURE_STORAGE_CONNECTION_STRING"));
        }
    };
    let mut endpoint = Endpoint::new(&base, Some(Listing::Azure), &surroundings)?;
    endpoint.add_header("x-ms-version", VERSION)?;
    CustomerKey::AZURE.add_to(&mut endpoint, variables)?;
    if !surroundings.is_anonymous && !variables.is_true("AZURE_SKIP_SIGNATURE") {
        endpoint.signing = Some(signing(&surroundings));
    }
    Ok(endpoint)
}

fn signing(surroundings: &Surroundings) -> Signing {
    let (variables, scheme) = (&surroundings.variables, RequestSigner::new());
    let has = |names: &[&str]| variables.first(names).is_some();
    if has(&["AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_SAS_TOKEN", "AZURE_STORAGE_BEARER_TOKEN"]) {
        Signing::new("the account's key or token", EnvCredentialProvider::new(), scheme, surroundings)
    } else if has(&["AZURE_FEDERATED_TOKEN_FILE"]) {
        Signing::new("the workload identity", WorkloadIdentityCredentialProvider::new(), scheme, surroundings)
    } else if has(&["AZURE_CLIENT_SECRET"]) {
        Signing::new("the service principal", ClientSecretCredentialProvider::new(), scheme, surroundings)
    } else if has(&["AZURE_CLIENT_CERTIFICATE_PATH"]) {
        Signing::new(
            "the service principal",
            ClientCertificateCredentialProvider::new(),
            scheme,
            surroundings,
        )
    } else if variables.is_true("AZURE_USE_AZURE_CLI") {
        Signing::new("`az login`", AzureCliCredentialProvider::new(), scheme, surroundings)
    } else if variables
        .path("AZURE_CONFIG_DIR", ".azure")
        .is_some_and(|own| own.join("azureProfile.json").exists())
    {
        Signing::new("the machine's identity or `az login`", MachineOrCommand, scheme, surroundings)
    } else {
        Signing::new(MACHINE, ImdsCredentialProvider::new(), scheme, surroundings)
    }
}

/// Azure's libraries prefer a managed identity to the command's login, and only asking tells whether there is one.
#[derive(Debug)]
struct MachineOrCommand;

impl ProvideCredential for MachineOrCommand {
    type Credential = Credential;

    async fn provide_credential(&self, context: &Context) -> reqsign_core::Result<Option<Credential>> {
        match ImdsCredentialProvider::new().provide_credential(context).await {
            Ok(Some(credential)) => Ok(Some(credential)),
            _ => AzureCliCredentialProvider::new().provide_credential(context).await,
        }
    }
}
