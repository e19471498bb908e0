//! Finds the address of a store and the credentials for it, by the variables and files that its own tools go by.

mod aws;
pub(crate) mod aws_files;
mod azure;
mod context;
mod cryptography;
mod customer_key;
mod endpoint;
mod google;
mod hub;
mod signing;

use framefeed_core::Result;

use self::context::Surroundings;
pub(crate) use self::endpoint::{Endpoint, Payload};
use crate::address::StoreRoot;
use crate::options::{StorageOptions, Variables};

/// It makes no request. `region` replaces the one that is configured.
pub(crate) async fn endpoint(
    root: &StoreRoot,
    variables: &Variables,
    options: &StorageOptions,
    region: Option<&str>,
) -> Result<Endpoint> {
    let surroundings = Surroundings::new(variables.clone(), options);
    let endpoint = match root {
        StoreRoot::S3(bucket) => aws::endpoint(bucket, surroundings, region).await,
        StoreRoot::Google(bucket) => google::endpoint(bucket, surroundings),
        StoreRoot::Azure(container) => azure::endpoint(container, surroundings),
        StoreRoot::Web(origin) => Endpoint::new(origin, None, &surroundings),
        StoreRoot::Hub(repository) => hub::endpoint(repository, &surroundings),
    };
    endpoint.map_err(|error| error.context("the store cannot be set up").fatal())
}
