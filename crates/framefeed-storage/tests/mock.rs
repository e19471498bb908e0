//! A web server on loopback whose replies a test decides, with or without TLS.

use std::fmt::Debug;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};

use framefeed_core::Result;
use framefeed_core::sync::lock;
use framefeed_io::Io;
use framefeed_storage::{ObjectStores, StorageOptions};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

pub const DATA: &[u8] = b"0123456789";

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub method: String,
    pub target: String,
    pub head: String,
    pub body: String,
}

impl Request {
    /// Empty if there is no such header.
    pub fn header(&self, name: &str) -> &str {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
    }

    /// `lines` are those of the head, each with its end.
    pub fn reply(&self, status: u16, lines: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
        let body = body.as_ref();
        let head = format!("HTTP/1.1 {status} X\r\n{lines}Content-Length: {}\r\n\r\n", body.len());
        [head.as_bytes(), if self.method == "HEAD" { b"" } else { body }].concat()
    }

    /// The reply of a store that has this object.
    pub fn serve(&self, lines: &str, object: &[u8]) -> Vec<u8> {
        let lines = format!("{lines}ETag: \"{}\"\r\n", object.len());
        let Some(range) = self.header("range").strip_prefix("bytes=").and_then(|range| range.split_once('-'))
        else {
            return self.reply(200, &lines, object);
        };
        let [first, last] = <[_; 2]>::from(range).map(|byte| byte.parse::<usize>().unwrap());
        match object.get(first..object.len().min(last + 1)) {
            None | Some([]) => self.reply(416, "", ""),
            Some(part) => {
                let last = first + part.len() - 1;
                self.reply(
                    206,
                    &format!("{lines}Content-Range: bytes {first}-{last}/{}\r\n", object.len()),
                    part,
                )
            }
        }
    }
}

type Rule = dyn Fn(&Request) -> Vec<u8> + Send + Sync;

/// It serves until the process ends.
pub struct Mock {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Mock {
    pub fn start(rule: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static) -> Self {
        Self::with_tls(None, Arc::new(rule))
    }

    pub fn with_tls(tls: Option<Arc<ServerConfig>>, rule: Arc<Rule>) -> Self {
        let (listener, requests) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<_>>::default());
        let url =
            format!("http{}://{}", if tls.is_some() { "s" } else { "" }, listener.local_addr().unwrap());
        let seen = requests.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (tls, rule, seen) = (tls.clone(), rule.clone(), seen.clone());
                std::thread::spawn(move || match tls {
                    Some(tls) => {
                        serve(StreamOwned::new(ServerConnection::new(tls).unwrap(), client), &*rule, &seen)
                    }
                    None => serve(client, &*rule, &seen),
                });
            }
        });
        Self { url, requests }
    }

    /// The requests since it was last asked.
    pub fn take(&self) -> Vec<Request> {
        std::mem::take(&mut lock(&self.requests))
    }
}

fn serve(client: impl Read + Write, rule: &Rule, seen: &Mutex<Vec<Request>>) -> std::io::Result<()> {
    let mut client = BufReader::new(client);
    loop {
        let mut request = Request::default();
        while !request.head.ends_with("\r\n\r\n") {
            if client.read_line(&mut request.head)? == 0 {
                return Ok(());
            }
        }
        [request.method, request.target] =
            [0, 1].map(|word| request.head.split(' ').nth(word).unwrap().into());
        let len = request.header("content-length").parse().unwrap_or(0);
        client.by_ref().take(len).read_to_string(&mut request.body)?;
        lock(seen).push(request.clone());
        client.get_mut().write_all(&rule(&request)).and_then(|()| client.get_mut().flush())?;
    }
}

pub fn io_with(variables: &[(&str, &str)]) -> Io {
    let options = StorageOptions::default().variables(variables.iter().copied().collect());
    Io::default().with_store(ObjectStores::new(options))
}

/// The third to fifth byte of an object, after a look at its size.
pub fn part(io: &Io, url: &str) -> Result<String> {
    Ok(String::from_utf8_lossy(&io.stamp(url).read_range(2..5)?).into())
}

#[track_caller]
pub fn assert_fails(outcome: Result<impl Debug>, parts: &[&str]) {
    let error = outcome.unwrap_err().to_string();
    assert!(parts.iter().all(|part| error.contains(part)) && !error.contains("hush"), "{error}");
}

/// The paths of the objects below a folder, from that folder.
pub fn names(io: &Io, folder: &str) -> Vec<String> {
    let paths = io.walk(folder.as_ref(), &mut Vec::new()).unwrap();
    paths.iter().map(|path| path.strip_prefix(folder).unwrap().display().to_string()).collect()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(bytes).and_then(|()| packed.finish()).unwrap()
}

pub fn openssl(folder: &Path, arguments: &str) {
    let output = Command::new("openssl").args(arguments.split_whitespace()).current_dir(folder).output();
    assert!(output.as_ref().is_ok_and(|output| output.status.success()), "openssl: {output:?}");
}

/// An installed server, which stops when this is dropped.
pub struct Emulator {
    pub address: String,
    process: Child,
}

impl Emulator {
    /// `command` is given the folder `target` and a port of 127.0.0.1.
    pub fn start(command: impl FnOnce(&Path, &str) -> Command) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let target = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target");
        let process = command(&target, &port.to_string()).stdout(std::process::Stdio::null()).spawn();
        let mut emulator =
            Self { address: format!("127.0.0.1:{port}"), process: process.expect("`.ci/run` installs it") };
        while std::net::TcpStream::connect(&emulator.address).is_err() {
            assert!(emulator.process.try_wait().unwrap().is_none(), "the emulator has ended");
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        emulator
    }

    /// Makes a request that must succeed.
    pub fn send(&self, method: &str, target: &str, lines: &str, body: &[u8]) {
        let (mut server, mut reply) = (std::net::TcpStream::connect(&self.address).unwrap(), Vec::new());
        let head = format!(
            "{method} {target} HTTP/1.0\r\nHost: {}\r\n{lines}Content-Length: {}\r\n\r\n",
            self.address,
            body.len()
        );
        server
            .write_all(&[head.as_bytes(), body].concat())
            .and_then(|()| server.read_to_end(&mut reply))
            .unwrap();
        assert!(reply[9] == b'2', "{}", String::from_utf8_lossy(&reply));
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
