//! A real object store on loopback: SeaweedFS, which `.ci/run` installs in `target/seaweedfs`.

use framefeed::Io;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// The server's one bucket.
pub const BUCKET: &str = "corpora";
/// The only keys that it takes.
pub const KEYS: [(&str, &str); 2] =
    [("AWS_ACCESS_KEY_ID", "id-of-the-tests"), ("AWS_SECRET_ACCESS_KEY", "secret-of-the-tests")];

/// The shell outlives this process by a moment, however that ends, to stop the server and remove its files.
const KEEPER: &str = r#""$@" >log 2>&1 </dev/null & echo $! >pid; read _; kill -9 $!; wait; rm -rf "$PWD""#;

/// It stops when this is dropped, or the process ends.
pub struct Server {
    /// Where it speaks S3.
    pub s3: SocketAddr,
    /// Where it is a plain web server, with the bucket at `/buckets/corpora`.
    pub web: SocketAddr,
    folder: PathBuf,
    keeper: Child,
}

/// Ports below those that clients are given, each of which is also free at 10,000 more.
fn free_ports() -> [u16; 4] {
    let is_free = |port: u16| TcpListener::bind(("127.0.0.1", port)).is_ok();
    let mut ports = (12_000 + (std::process::id() % 1000) as u16 * 8..22_000)
        .filter(|&port| is_free(port) && is_free(port + 10_000));
    [(); 4].map(|()| ports.next().expect("a free port"))
}

fn request(address: SocketAddr, method: &str, path: &str, body: &[u8]) -> std::io::Result<String> {
    let (mut connection, mut reply) = (TcpStream::connect(address)?, String::new());
    let head = format!(
        "{method} {path} HTTP/1.0\r\nContent-Type: application/octet-stream\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    connection.set_read_timeout(Some(Duration::from_secs(120)))?;
    connection.write_all(head.as_bytes()).and_then(|()| connection.write_all(body))?;
    connection.read_to_string(&mut reply).map(|_| reply)
}

fn is_success(reply: &str) -> bool {
    reply.split(' ').nth(1).is_some_and(|status| status.starts_with('2'))
}

impl Server {
    /// Waits until it takes objects.
    pub fn start() -> Self {
        let program = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/seaweedfs/bin/weed");
        assert!(
            program.exists(),
            "this needs `micromamba create -y -p target/seaweedfs -c conda-forge seaweedfs`"
        );
        let (folder, [master, volume, web, s3]) =
            (tempfile::tempdir().expect("a folder").keep(), free_ports());
        let arguments = format!(
            "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.port={master} -volume.port={volume} \
             -filer.port={web} -s3 -s3.port={s3} -s3.port.iceberg=0 -master.volumeSizeLimitMB=1024 -volume.max=32"
        );
        let mut keeper = Command::new("sh");
        keeper
            .args(["-c", KEEPER, "sh"])
            .arg(program)
            .args(arguments.split_whitespace())
            .current_dir(&folder);
        keeper
            .env_clear()
            .envs(KEYS)
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", &folder)
            .env("TMPDIR", &folder);
        let keeper = keeper
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("a shell");
        let server =
            Self { s3: ([127, 0, 0, 1], s3).into(), web: ([127, 0, 0, 1], web).into(), folder, keeper };

        let started = Instant::now();
        let takes_objects = || {
            request(server.web, "PUT", &format!("/buckets/{BUCKET}/ready"), &[1; 9999])
                .is_ok_and(|reply| is_success(&reply))
        };
        while !(TcpStream::connect(server.s3).is_ok() && takes_objects()) {
            assert!(
                started.elapsed().as_secs() < 120,
                "{:?}",
                std::fs::read_to_string(server.folder.join("log"))
            );
            std::thread::sleep(Duration::from_millis(100));
        }
        server
    }

    /// Makes or replaces an object.
    pub fn put(&self, key: &str, bytes: &[u8]) {
        let escaped = |byte| if byte == b'/' { "/".into() } else { format!("%{byte:02X}") };
        let path = format!("/buckets/{BUCKET}/{}", String::from_iter(key.bytes().map(escaped)));
        let put = || request(self.web, "PUT", &path, bytes).expect("a reply");
        // A server that has just started sometimes drops the connection between its own parts.
        let mut reply = put();
        for _ in 0..20 {
            if !is_success(&reply) {
                std::thread::sleep(Duration::from_millis(250));
                reply = put();
            }
        }
        assert!(is_success(&reply), "{key}: {reply}");
    }

    /// Copies all the files in and below a folder to the keys below `start`.
    pub fn put_folder(&self, start: &str, folder: &Path) {
        for path in Io::default().walk(folder, &mut Vec::new()).expect("a folder") {
            let name = path.strip_prefix(folder).expect("it is below");
            self.put(&format!("{start}/{}", name.display()), &Io::default().read(&path).expect("a file"));
        }
    }

    /// The number of its process.
    pub fn process(&self) -> String {
        std::fs::read_to_string(self.folder.join("pid")).expect("it has started").trim().into()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.keeper.wait();
    }
}
