//! The headers that open objects which are encrypted under a key that the customer holds.

use framefeed_core::{Error, Result};
use reqsign_core::hash::{base64_decode, base64_encode};
use ring::digest::{SHA256, digest};

use super::endpoint::Endpoint;
use crate::options::Variables;

/// Both stores want the cipher's name, the key and a digest of the key.
pub(super) struct CustomerKey {
    variable: &'static str,
    headers: [&'static str; 3],
    digest: fn(&[u8]) -> Vec<u8>,
}

impl CustomerKey {
    pub(super) const S3: Self = Self {
        variable: "AWS_SSE_CUSTOMER_KEY_BASE64",
        headers: [
            "x-amz-server-side-encryption-customer-algorithm",
            "x-amz-server-side-encryption-customer-key",
            "x-amz-server-side-encryption-customer-key-md5",
        ],
        digest: |key| md5::compute(key).to_vec(),
    };
    pub(super) const AZURE: Self = Self {
        variable: "AZURE_STORAGE_ENCRYPTION_KEY",
        headers: ["x-ms-encryption-algorithm", "x-ms-encryption-key", "x-ms-encryption-key-sha256"],
        digest: |key| digest(&SHA256, key).as_ref().to_vec(),
    };

    /// Makes the endpoint send the key, if one is set.
    pub(super) fn add_to(&self, endpoint: &mut Endpoint, variables: &Variables) -> Result<()> {
        let Some(text) = variables.get(self.variable).map(str::trim) else { return Ok(()) };
        let key = base64_decode(text).ok().filter(|key| key.len() == 32);
        let key = key.ok_or_else(|| Error::config(format!("{} is not 32 bytes in base64", self.variable)))?;
        let values = ["AES256", text, &base64_encode(&(self.digest)(&key))];
        self.headers
            .into_iter()
            .zip(values)
            .try_for_each(|(name, value)| endpoint.add_object_header(name, value))
    }
}
