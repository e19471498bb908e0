//! Signs requests with the credentials of one source, which are fetched again before they expire.
//!
//! Each provider chooses the source that is configured, so that one which fails is an error. A chain of sources would
//! go on to the next, and read under the machine's identity.

use std::pin::Pin;
use std::time::{Duration, Instant};

use framefeed_core::sync::lock;
use http::request::Parts;
use reqsign_core::{ProvideCredential, SignRequest, Signer, SigningCredential};

use super::context::Surroundings;
use crate::faults::{Failure, unavailable, without_secrets};

/// A failure to get credentials stands for so long, so that the requests which have waited for them do not each try.
const FAILURE_STANDS: Duration = Duration::from_secs(1);

/// What a machine's own identity is called in messages. It is the last resort, so nothing else is configured.
pub(super) const MACHINE: &str = "the machine's own identity";

type Signed<'a> = Pin<Box<dyn Future<Output = reqsign_core::Result<()>> + Send + 'a>>;

trait Sign: Send + Sync {
    fn sign<'a>(&'a self, head: &'a mut Parts) -> Signed<'a>;
}

impl<K: SigningCredential> Sign for Signer<K> {
    fn sign<'a>(&'a self, head: &'a mut Parts) -> Signed<'a> {
        Box::pin(Signer::sign(self, head, None))
    }
}

pub(super) struct Signing {
    signer: Box<dyn Sign>,
    /// The source as messages name it.
    source: String,
    surroundings: Surroundings,
    /// It is locked while credentials are fetched.
    failed: tokio::sync::Mutex<Option<(Instant, Failure)>>,
}

impl Signing {
    pub(super) fn new<K: SigningCredential>(
        source: impl Into<String>,
        provider: impl ProvideCredential<Credential = K>,
        scheme: impl SignRequest<Credential = K>,
        surroundings: &Surroundings,
    ) -> Self {
        Self {
            signer: Box::new(Signer::new(surroundings.context(), provider, scheme)),
            source: source.into(),
            surroundings: surroundings.clone(),
            failed: Default::default(),
        }
    }

    pub(super) async fn sign(&self, head: &mut Parts) -> Result<(), Failure> {
        let mut failed = self.failed.lock().await;
        if let Some((_, failure)) = failed.clone().filter(|(at, _)| at.elapsed() < FAILURE_STANDS) {
            return Err(failure);
        }
        let Err(error) = self.signer.sign(head).await else { return Ok(()) };
        let failure = self.explain(&error);
        *failed = Some((Instant::now(), failure.clone()));
        Err(failure)
    }

    fn explain(&self, error: &reqsign_core::Error) -> Failure {
        let said = without_secrets(&error.to_string(), &self.surroundings.variables);
        let message = |cause: String| {
            let start = format!("no credentials come from {}: {said}", self.source);
            let hint = match &*self.source {
                MACHINE => "; set the store's credentials, or for a public bucket storage.anonymous",
                _ => "",
            };
            if cause.is_empty() { format!("{start}{hint}") } else { format!("{start} ({cause}){hint}") }
        };
        match lock(&self.surroundings.last_failure).take() {
            Some(Failure::Busy(cause, asked)) => Failure::Busy(message(cause), asked),
            Some(Failure::Unreachable(cause)) => Failure::Unreachable(message(cause)),
            Some(Failure::Refused(refusal)) => unavailable(message(refusal.to_string())).into(),
            Some(Failure::Final(error)) => unavailable(message(error.to_string())).into(),
            None => unavailable(message(String::new())).into(),
        }
    }
}
