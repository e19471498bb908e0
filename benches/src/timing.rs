//! Runs contenders in turn, so that a slow spell of the machine falls on all of them.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::corpus::{Corpus, THREADS, Workload};

/// What `framefeed bench --json` and the peers' scripts print.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Timing {
    pub frames: u64,
    pub batches: u64,
    pub audio_s: Option<f64>,
    pub first_s: f64,
    pub total_s: f64,
    pub padding: f64,
}

pub struct Contender<'a> {
    run: Box<dyn Fn() -> Result<Timing> + 'a>,
    max_runs: usize,
}

impl<'a> Contender<'a> {
    pub fn new(run: impl Fn() -> Result<Timing> + 'a) -> Self {
        Self { run: Box::new(run), max_runs: usize::MAX }
    }

    /// A contender that takes so long that three runs must do.
    pub fn slow(run: impl Fn() -> Result<Timing> + 'a) -> Self {
        Self { max_runs: 3, ..Self::new(run) }
    }

    pub fn warm_up(&self) -> Result<()> {
        (self.run)().map(drop)
    }

    /// `framefeed bench` in a process of its own, with these further arguments.
    pub fn framefeed(corpus: &'a Corpus, workload: Workload, arguments: &'a [&'a str]) -> Self {
        Self::new(move || framefeed(corpus, workload, arguments))
    }
}

/// The median of each contender's times. The first is run once before, to warm the page cache.
pub fn medians(contenders: &[Contender<'_>], runs: usize) -> Result<Vec<Timing>> {
    contenders[0].warm_up()?;
    let mut timings = vec![Vec::new(); contenders.len()];
    for round in 0..runs {
        for (contender, timings) in
            contenders.iter().zip(&mut timings).filter(|(contender, _)| round < contender.max_runs)
        {
            timings.push((contender.run)()?);
        }
    }
    let median = |timings: &[Timing], field: fn(&Timing) -> f64| {
        let mut values: Vec<f64> = timings.iter().map(field).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    };
    let summary = |runs: &Vec<Timing>| Timing {
        first_s: median(runs, |run| run.first_s),
        total_s: median(runs, |run| run.total_s),
        ..runs[0]
    };
    Ok(timings.iter().map(summary).collect())
}

/// The `framefeed` command that was built beside this program.
pub fn framefeed_command(name: &str) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?.with_file_name("framefeed"));
    command.env("RAYON_NUM_THREADS", THREADS.to_string()).arg(name);
    Ok(command)
}

pub fn framefeed(corpus: &Corpus, workload: Workload, arguments: &[&str]) -> Result<Timing> {
    let settings = workload.settings.iter().flat_map(|setting| ["--set", setting]);
    timing_of(framefeed_command("bench")?.arg(&corpus.config).arg("--json").args(settings).args(arguments))
}

pub fn timing_of(command: &mut Command) -> Result<Timing> {
    let printed = output_of(command)?;
    serde_json::from_str(printed.lines().last().unwrap_or_default())
        .with_context(|| format!("{command:?} printed {printed:?}"))
}

pub fn output_of(command: &mut Command) -> Result<String> {
    let output =
        command.stdin(Stdio::null()).output().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// Runs a script that prints the rows of a table itself.
pub fn print_rows(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}

/// Starts a Markdown table, so that the results can go into the docs as they are.
pub fn table(title: &str, columns: &[&str]) {
    println!("\n### {title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}
