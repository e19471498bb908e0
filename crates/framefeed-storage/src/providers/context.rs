//! Gives the sources of credentials their variables, files, programs and connections.

use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use framefeed_core::sync::lock;
use framefeed_core::{Bytes, Error, Result};
use reqsign_core::{CommandExecute, CommandOutput, Context, FileRead, HttpSend, Sleep, StaticEnv};
use reqwest::{Certificate, Client, ClientBuilder};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::aws_files;
use super::cryptography::Ring;
use crate::faults::{Failure, innermost};
use crate::options::{StorageOptions, Variables};
use crate::replies;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A machine's metadata service answers at once, and a machine without one may not refuse the connection.
const LOCAL_CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_CREDENTIALS: u64 = 1 << 20;

/// How the latest request for credentials has failed. The sources themselves do not tell whether that may pass.
pub(super) type LastFailure = Arc<Mutex<Option<Failure>>>;

#[derive(Clone, Debug)]
pub(super) struct Surroundings {
    pub(super) variables: Variables,
    pub(super) is_anonymous: bool,
    /// A file of certificates that are trusted beside the system's.
    pub(super) certificates: Option<String>,
    /// The starts of hosts that give credentials, and the endpoints that replace them.
    pub(super) replaced_hosts: Vec<(&'static str, String)>,
    pub(super) last_failure: LastFailure,
    timeout: Duration,
}

impl Surroundings {
    pub(super) fn new(variables: Variables, options: &StorageOptions) -> Self {
        Self {
            certificates: variables.get("SSL_CERT_FILE").map(String::from),
            variables,
            is_anonymous: options.anonymous,
            replaced_hosts: Vec::new(),
            last_failure: LastFailure::default(),
            timeout: Duration::from_secs(options.timeout_seconds),
        }
    }

    fn client_builder(&self, connect_timeout: Duration) -> ClientBuilder {
        // A program that has chosen its own provider keeps it.
        #[allow(
            deprecated,
            reason = "ring lacks only post-quantum key exchange, and compiles in a fraction of the time"
        )]
        let provider = rustls::crypto::ring::default_provider();
        _ = provider.install_default();
        // Ranges are fetched side by side, which is faster on connections of their own than with HTTP/2.
        let builder = Client::builder().http1_only().redirect(reqwest::redirect::Policy::none());
        builder
            .user_agent(concat!("framefeed/", env!("CARGO_PKG_VERSION")))
            .read_timeout(self.timeout)
            .connect_timeout(self.timeout.min(connect_timeout))
    }

    pub(super) fn client(&self) -> Result<Client> {
        let read = |path: &String| {
            let all = CertificateDer::pem_file_iter(path).map_err(|error| {
                Error::config(format!("the certificates in {path} cannot be read: {error}"))
            })?;
            // A system's bundle can have old certificates that rustls refuses, and they must not cost the others.
            let usable = all.flatten().filter(|own| RootCertStore::empty().add(own.clone()).is_ok());
            Ok::<_, Error>(Vec::from_iter(usable.flat_map(|own| Certificate::from_der(&own))))
        };
        let certificates = self.certificates.as_ref().map(read).transpose()?.unwrap_or_default();
        let client = self.client_builder(CONNECT_TIMEOUT).tls_certs_merge(certificates).build();
        client.map_err(|error| Error::config(innermost(&error)))
    }

    pub(super) fn context(&self) -> Context {
        let envs = self.variables.iter().map(|(name, value)| (name.into(), value.into())).collect();
        Context::new()
            .with_env(StaticEnv { home_dir: self.variables.home(), envs })
            .with_http_send(self.clone())
            .with_file_read(self.clone())
            .with_command_execute(Machine)
            .with_sleep(Machine)
            .with_crypto(Ring)
    }

    /// Such requests are hours apart, so each has a client of its own.
    async fn ask(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, Failure> {
        let (head, body) = request.into_parts();
        let host = head.uri.host().unwrap_or_default();
        let url = head.uri.to_string();
        let replaces =
            |(start, endpoint): &&(&str, String)| host.starts_with(start) && !url.starts_with(endpoint);
        let url = match self.replaced_hosts.iter().find(replaces) {
            Some((_, endpoint)) => {
                let rest = head.uri.path_and_query().map_or("", |rest| rest.as_str());
                format!("{}{rest}", endpoint.trim_end_matches('/'))
            }
            None => url,
        };
        // Only services on the machine itself go without TLS, and a proxy would answer for another machine.
        let client = match url.starts_with("http://") {
            true => self.client_builder(LOCAL_CONNECT_TIMEOUT).no_proxy().tls_certs_only([]).build()?,
            false => self.client()?,
        };
        let reply = client.request(head.method, url).headers(head.headers).body(body).send().await?;
        let (status, headers) = (reply.status(), reply.headers().clone());
        let mut reply = http::Response::new(replies::body(reply, MAX_CREDENTIALS).await?);
        (*reply.status_mut(), *reply.headers_mut()) = (status, headers);
        Ok(reply)
    }
}

impl HttpSend for Surroundings {
    async fn http_send(&self, request: http::Request<Bytes>) -> reqsign_core::Result<http::Response<Bytes>> {
        let outcome = self.ask(request).await;
        *lock(&self.last_failure) = match &outcome {
            Ok(reply) if reply.status().is_success() => None,
            Ok(reply) => Some(replies::failure(reply.status(), reply.headers(), reply.body())),
            Err(failure) => Some(failure.clone()),
        };
        outcome.map_err(|_| reqsign_core::Error::unexpected("their service does not answer"))
    }
}

#[derive(Debug)]
struct Machine;

/// The message names the file or the program, and the source stays, since it tells that one is missing.
fn about(name: &str, error: std::io::Error) -> reqsign_core::Error {
    reqsign_core::Error::config_invalid(format!("{name}: {error}")).with_source(error)
}

impl FileRead for Surroundings {
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        aws_files::read(path.as_ref(), &self.variables).map_err(|error| about(path, error))
    }
}

impl CommandExecute for Machine {
    async fn command_execute(
        &self,
        program: &str,
        arguments: &[&str],
    ) -> reqsign_core::Result<CommandOutput> {
        let mut command = Command::new(program);
        // The program may ask the user for a code.
        command.args(arguments).stdin(Stdio::inherit()).stderr(Stdio::inherit());
        let output =
            tokio::task::spawn_blocking(move || command.output()).await.map_err(std::io::Error::other)?;
        let output = output.map_err(|error| about(program, error))?;
        Ok(CommandOutput {
            status: output.status.code().unwrap_or(-1),
            stdout: output.stdout,
            stderr: output.stderr,
        })
    }
}

impl Sleep for Machine {
    async fn sleep(&self, time: Duration) -> reqsign_core::Result<()> {
        tokio::time::sleep(time).await;
        Ok(())
    }
}
