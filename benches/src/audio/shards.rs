//! The `fbank` workload from shards: on disk, in a store that is 30 ms away, and beside the `webdataset` package.

use std::cell::RefCell;
use std::fmt::Write as _;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use framefeed::Io;
use framefeed_tests::proxy::{Action, Proxy};
use framefeed_tests::server::{BUCKET, Server};

use super::corpus::{clips, kept};
use super::{FBANK, speed};
use crate::Bench;
use crate::corpus::THREADS;
use crate::timing::{Contender, Timing, framefeed_command, medians, output_of, table, timing_of};

/// With fewer, the first requests would be much of a sweep.
const COPIES: usize = 4;
const DELAY: Duration = Duration::from_millis(30);

fn sweep(folder: &Path, name: &str, format: &str, path: &str) -> Result<Command> {
    let (config, mut command) = (folder.join(format!("{name}.toml")), framefeed_command("bench")?);
    let start = format!(
        "strict = true\nindex_cache = 'index'\nbatch = {{ seconds = 200, bucket = true, layout = 'padded' }}\nprefetch.threads = {THREADS}"
    );
    let streams = format!("[streams.audio]\n{FBANK}\n[streams.text]");
    std::fs::write(
        &config,
        format!("{start}\n[corpora.train]\nformat = '{format}'\npath = '{path}'\n{streams}\n"),
    )?;
    command.arg(config).arg("--json");
    Ok(command)
}

/// A table of the clips, the same as shards, and those gzipped. Each is about a chunk, so that there are many.
fn write(folder: &Path, clips: &Path) -> Result<()> {
    let (mut table, files) = ("id,path,text\n".to_owned(), Io::default().list(&clips.join("flac"))?);
    for (number, file) in files.iter().cycle().take(COPIES * files.len()).enumerate() {
        writeln!(table, "{number},\"{}\",the words of utterance {number}", file.display())?;
    }
    std::fs::write(folder.join("files.csv"), table)?;
    for (name, megabytes) in [("tar", "128"), ("gz", "16")] {
        output_of(
            framefeed_command("pack")?
                .arg(folder.join("files.csv"))
                .args(["--size-mb", megabytes, "-o"])
                .arg(folder.join(name)),
        )?;
    }
    output_of(Command::new("gzip").arg("-1").args(Io::default().list(&folder.join("gz"))?)).map(drop)
}

/// The seconds that a process has computed, by Linux's count in hundredths.
fn processor_time(process: &str) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/stat"))?;
    let fields = status.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
    Ok(fields.map(str::parse::<f64>).sum::<Result<f64, _>>()? / 100.0)
}

pub fn all(bench: &Bench) -> Result<()> {
    let clips = clips(bench)?;
    let folder = &kept(clips.join("shards"), |folder| write(folder, &clips))?;
    let server = Server::start();
    ["tar", "gz"].iter().for_each(|name| server.put_folder(name, &folder.join(name)));
    let proxy = Proxy::before(server.s3);
    proxy.set(|_, _| Action::Delay(DELAY));
    let remote = |name: &str| -> Result<Command> {
        let mut command = sweep(folder, "remote", "webdataset", &format!("s3://{BUCKET}/{name}/*"))?;
        command.envs(proxy.variables());
        Ok(command)
    };

    let (serving, tars) = (RefCell::new(Vec::new()), folder.join("tar"));
    let from_server = || -> Result<Timing> {
        let spent = || Ok::<_, anyhow::Error>(processor_time(&server.process())? + processor_time("self")?);
        let (before, timing) = (spent()?, timing_of(&mut remote("tar")?)?);
        serving.borrow_mut().push(spent()? - before);
        Ok(timing)
    };
    let local = |format, path| Contender::new(move || timing_of(&mut sweep(folder, "local", format, path)?));
    let mut contenders = vec![
        local("table", "files.csv"),
        local("webdataset", "tar/*"),
        Contender::new(from_server),
        local("webdataset", "gz/*"),
    ];
    contenders.iter().try_for_each(Contender::warm_up)?;
    contenders.extend(bench.peers.iter().map(|peers| peers.webdataset(&tars)));
    let mut times = medians(&contenders, bench.runs)?;
    let mut serving = serving.take();
    serving.sort_by(f64::total_cmp);
    let cores = std::thread::available_parallelism()?.get();
    // With cores to spare, the server takes nothing from the reader.
    let taken = if cores > THREADS { 0.0 } else { serving[serving.len() / 2] / cores as f64 };
    times.insert(3, Timing { total_s: times[2].total_s - taken, ..times[2] });

    table("Filter banks from shards", &["source", "multiples of real time", "time beside local tars"]);
    let names = [
        "separate files",
        "local tars",
        "tars in a store, 30 ms away",
        "the same, less the server's processor time",
        "local gzipped tars",
        "local tars, by `webdataset`",
    ];
    for (name, timing) in names.iter().zip(&times) {
        println!("| {name} | {:.0} | {:.2}× |", speed(timing), speed(&times[1]) / speed(timing));
    }

    table("What eight ranks fetch in a sweep", &["shards", "requests", "bytes beside the corpus's"]);
    for name in ["tar", "gz"] {
        output_of(remote(name)?.args(["--stop-after", "0"]))?;
        proxy.take();
        for rank in 0..8 {
            output_of(remote(name)?.args(["--world", "8", "--rank", &rank.to_string()]))?;
        }
        let (shards, (requests, bytes)) = (Io::default().list(&folder.join(name))?, proxy.take());
        let size: u64 = shards.iter().filter_map(|shard| Some(shard.metadata().ok()?.len())).sum();
        println!("| {} × {name} | {} | {:.3}× |", shards.len(), requests.len(), bytes as f64 / size as f64);
    }
    Ok(())
}
