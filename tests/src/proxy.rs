//! Stands between a client and a server on loopback, to delay, spoil and count requests that have no body.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use framefeed_core::sync::lock;
use framefeed_storage::Variables;

use crate::server::KEYS;

/// What becomes of a request.
pub enum Action {
    /// It goes on as it is.
    Pass,
    /// It goes on after a while.
    Delay(Duration),
    /// Its reply stops after so many bytes, and the connection is closed.
    Cut(u64),
    /// The connection is closed at once.
    Close,
    /// It gets no reply.
    Ignore,
    /// This request goes on in its place.
    Replace(String),
    /// The proxy replies with this status, these further lines of the head, and this body.
    Reply(&'static str, String, String),
}

type Rule = dyn Fn(&str, usize) -> Action + Send + Sync;

#[derive(Default)]
struct Shared {
    rule: Mutex<Option<Arc<Rule>>>,
    requests: Mutex<Vec<String>>,
    bytes: AtomicU64,
}

/// It serves until the process ends.
pub struct Proxy {
    /// Where it listens.
    pub address: SocketAddr,
    shared: Arc<Shared>,
}

impl Proxy {
    /// At first it passes everything.
    pub fn before(server: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
        let proxy = Self { address: listener.local_addr().expect("a port"), shared: Arc::default() };
        let shared = proxy.shared.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let shared = shared.clone();
                std::thread::spawn(move || {
                    TcpStream::connect(server).and_then(|server| serve(&client, &server, &shared))
                });
            }
        });
        proxy
    }

    /// `rule` is given the head of each request, and the number of those before it.
    pub fn set(&self, rule: impl Fn(&str, usize) -> Action + Send + Sync + 'static) {
        *lock(&self.shared.rule) = Some(Arc::new(rule));
    }

    /// The heads of the requests, and the bytes of the server's replies, since it was last asked.
    pub fn take(&self) -> (Vec<String>, u64) {
        (std::mem::take(&mut lock(&self.shared.requests)), self.shared.bytes.swap(0, Ordering::Relaxed))
    }

    /// The variables that send a client of S3 or of the Hub here, and nowhere else.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let endpoints =
            ["AWS_ENDPOINT_URL", "HF_ENDPOINT"].map(|name| (name, format!("http://{}", self.address)));
        let others = KEYS.into_iter().chain([("AWS_EC2_METADATA_DISABLED", "true")]);
        endpoints.into_iter().chain(others.map(|(name, value)| (name, value.into()))).collect()
    }

    /// Those variables, with some replaced or added.
    pub fn variables_with(&self, others: &[(&'static str, &str)]) -> Variables {
        self.variables().into_iter().chain(others.iter().map(|&(name, value)| (name, value.into()))).collect()
    }
}

fn serve(client: &TcpStream, server: &TcpStream, shared: &Shared) -> std::io::Result<()> {
    [client, server].iter().try_for_each(|end| end.set_nodelay(true))?;
    let allowed = AtomicU64::new(u64::MAX);
    let close = || [client, server].map(|end| end.shutdown(Shutdown::Both));
    std::thread::scope(|scope| {
        scope.spawn(|| (pass_replies(server, client, &allowed, shared), close()));
        (pass_requests(client, server, &allowed, shared), close()).0
    })
}

fn pass_replies(
    mut server: &TcpStream,
    mut client: &TcpStream,
    allowed: &AtomicU64,
    shared: &Shared,
) -> std::io::Result<()> {
    let mut buffer = vec![0; 1 << 18];
    loop {
        let len = server.read(&mut buffer)? as u64;
        let passed = len.min(allowed.load(Ordering::Relaxed));
        allowed.fetch_sub(passed, Ordering::Relaxed);
        shared.bytes.fetch_add(passed, Ordering::Relaxed);
        client.write_all(&buffer[..passed as usize])?;
        if len == 0 || passed < len {
            return Ok(());
        }
    }
}

fn pass_requests(
    mut client: &TcpStream,
    mut server: &TcpStream,
    allowed: &AtomicU64,
    shared: &Shared,
) -> std::io::Result<()> {
    let mut lines = BufReader::new(client);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if lines.read_line(&mut head)? == 0 {
                return Ok(());
            }
        }
        let mut requests = lock(&shared.requests);
        let (number, rule) = (requests.len(), lock(&shared.rule).clone());
        requests.push(head.clone());
        drop(requests);
        allowed.store(u64::MAX, Ordering::Relaxed);
        match rule.map_or(Action::Pass, |rule| rule(&head, number)) {
            Action::Pass => {}
            Action::Delay(time) => std::thread::sleep(time),
            Action::Cut(bytes) => allowed.store(bytes, Ordering::Relaxed),
            Action::Close => return Ok(()),
            Action::Ignore => continue,
            Action::Replace(other) => head = other,
            Action::Reply(status, lines, body) => {
                let sent = if head.starts_with("HEAD") { "" } else { &body };
                client.write_all(
                    format!("HTTP/1.1 {status}\r\n{lines}Content-Length: {}\r\n\r\n{sent}", body.len())
                        .as_bytes(),
                )?;
                continue;
            }
        }
        server.write_all(head.as_bytes())?;
    }
}
