//! Runs the fuzz targets, each for a time and under a cap on memory.

use std::path::PathBuf;
use std::sync::Mutex;

use crate::shell::{Outcome, cargo, command, copy, cores, names_in, root, run};

const SECONDS: &str = "120";
/// What a legal input of a few kilobytes may ask for stays well below this.
const MEMORY: [&str; 2] = ["-rss_limit_mb=2048", "-malloc_limit_mb=2048"];
const MODELS: &str = "crates/framefeed-eval/tests/fixtures";

/// The arguments are `--seconds N`, and the targets to run; by default all.
pub(crate) fn fuzz(arguments: &[&str]) -> Outcome {
    let (seconds, chosen) = match arguments {
        ["--seconds", seconds, chosen @ ..] if seconds.parse::<u32>().is_ok_and(|seconds| seconds > 0) => {
            (*seconds, chosen)
        }
        chosen => (SECONDS, chosen),
    };
    let all = names_in(&root().join("fuzz/seeds"))?;
    if let Some(unknown) = chosen.iter().find(|&name| !all.iter().any(|target| target == name)) {
        return Err(format!("{unknown:?} is no fuzz target; expected `--seconds N` or one of {all:?}"));
    }
    if !cargo("fuzz --version").output().is_ok_and(|output| output.status.success()) {
        return Err("this needs `cargo install --locked cargo-fuzz`".into());
    }
    copy_lock()?;
    // Sanitizers need a nightly compiler, and the parsers have no `unsafe` for them to watch.
    let mut build = cargo("fuzz build --dev --sanitizer none --target-dir target/fuzz");
    run(build.env("CARGO_PROFILE_DEV_OPT_LEVEL", "1").env("CARGO_INCREMENTAL", "0"))?;

    let waiting =
        Mutex::new(all.iter().filter(|target| chosen.is_empty() || chosen.contains(&target.as_str())));
    let next = || waiting.lock().expect("no thread panics").next();
    let work =
        || std::iter::from_fn(next).filter_map(|target| search(target, seconds).err()).collect::<Vec<_>>();
    let findings: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..cores()).map(|_| scope.spawn(work)).collect();
        threads.into_iter().flat_map(|thread| thread.join().expect("no thread panics")).collect()
    });
    if findings.is_empty() { Ok(()) } else { Err(findings.join("\n")) }
}

/// Gives the fuzzer the workspace's versions of all that both depend on.
pub(crate) fn copy_lock() -> Outcome {
    copy(&root().join("Cargo.lock"), &root().join("fuzz/Cargo.lock"))
}

/// Inputs that reach new code are kept between runs. The log and any finding lie beside them.
fn search(target: &str, seconds: &str) -> Outcome {
    let folder = root().join("target/fuzz/runs").join(target);
    let (corpus, log) = (folder.join("corpus"), folder.join("log"));
    let output = std::fs::create_dir_all(&corpus).and_then(|()| std::fs::File::create(&log));
    let mut fuzzer = command(program()?, "-timeout=20 -close_fd_mask=3 -print_final_stats=1");
    fuzzer
        .args(MEMORY)
        .arg(format!("-max_total_time={seconds}"))
        .arg(format!("-artifact_prefix={}/", folder.display()));
    fuzzer.arg(corpus).arg(format!("fuzz/seeds/{target}")).args((target == "model").then_some(MODELS));
    fuzzer.env("FRAMEFEED_FUZZ_TARGET", target);
    // With one thread, what an input covers does not depend on timing.
    fuzzer.env("RAYON_NUM_THREADS", "1").stderr(output.map_err(|error| error.to_string())?);
    run(&mut fuzzer).map_err(|_| format!("{target} has found a fault: see {}", log.display()))
}

/// cargo-fuzz builds into a folder that is named after the platform.
fn program() -> Result<PathBuf, String> {
    let platforms = root().join("target/fuzz").read_dir().map_err(|error| error.to_string())?;
    let mut programs = platforms.flatten().map(|platform| platform.path().join("debug/framefeed-fuzz"));
    programs.find(|program| program.is_file()).ok_or("the fuzzer was not built".into())
}
