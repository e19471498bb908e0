//! The Hugging Face Hub. Its files are those of a web server, and its own API lists them.

use std::path::PathBuf;

use framefeed_core::Result;

use super::context::Surroundings;
use super::endpoint::Endpoint;
use crate::address::Repository;
use crate::listing::Listing;
use crate::options::Variables;

const ENDPOINT: &str = "https://huggingface.co";

pub(super) fn endpoint(repository: &Repository, surroundings: &Surroundings) -> Result<Endpoint> {
    let (Repository { kind, name, revision }, variables) = (repository, &surroundings.variables);
    let host = variables.get("HF_ENDPOINT").unwrap_or(ENDPOINT).trim_end_matches('/');
    let folder = if kind == "models" { String::new() } else { format!("{kind}/") };
    let listing = Listing::Hub(format!("{host}/api/{kind}/{name}/tree/{revision}"));
    let mut endpoint =
        Endpoint::new(&format!("{host}/{folder}{name}/resolve/{revision}"), Some(listing), surroundings)?;
    let sends_token = !surroundings.is_anonymous && !variables.is_true("HF_HUB_DISABLE_IMPLICIT_TOKEN");
    if let Some(token) = token(variables).filter(|token| sends_token && !token.trim().is_empty()) {
        endpoint.add_header("authorization", &format!("Bearer {}", token.trim()))?;
    }
    Ok(endpoint)
}

/// The token in the variables, or else the one that `hf auth login` has saved.
fn token(variables: &Variables) -> Option<String> {
    let path = |name| variables.get(name).map(|path| variables.expand_home(path));
    let file =
        || -> Option<PathBuf> { path("HF_TOKEN_PATH").or_else(|| Some(variables.hub_home()?.join("token"))) };
    let set = variables.first(&["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"]).map(String::from);
    set.or_else(|| std::fs::read_to_string(file()?).ok())
}
