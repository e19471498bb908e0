//! The `framefeed` command, as a function that any front end can call.
#![forbid(unsafe_code)]

mod arguments;
mod bench;
mod check;
mod completions;
mod convert;
mod demo;
mod dump;
mod eval;
mod extract;
mod index;
mod info;
mod init;
mod jobs;
mod listen;
mod meaning;
mod named_files;
mod output;
mod pack;
mod places;
mod plot;
mod stats;
mod vocab;

use std::ffi::OsString;
use std::io::Write;

use clap::{CommandFactory, Parser, Subcommand};
use framefeed::ErrorKind;
use framefeed_jobs::Functions;

pub use crate::jobs::JobCommand;
use crate::output::{Failure, Outcome};

/// Turns speech corpora into shuffled minibatches.
///
/// Results go to standard output; warnings and progress go to standard error.
/// Exit status: 0, 1 for bad data or a failed write, 2 for bad usage or a bad config.
#[derive(Parser)]
#[command(name = "framefeed", version, verbatim_doc_comment, after_help = "Example:\n  framefeed demo")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Demo),
    Init(init::Init),
    Info(info::Info),
    Check(check::Check),
    Listen(listen::Listen),
    Plot(plot::Plot),
    Vocab(vocab::Vocab),
    Dump(dump::Dump),
    Bench(bench::Bench),
    Stats(stats::Stats),
    Convert(convert::Convert),
    Extract(extract::Extract),
    Index(index::Index),
    Pack(pack::Pack),
    Merge(jobs::Merge),
    Eval(eval::Eval),
    Completions(completions::Completions),
}

/// Runs the command with these arguments, the first being its name, and returns its exit status.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let outcome = match Cli::try_parse_from(arguments) {
        Ok(cli) => execute(cli.command),
        Err(usage) if usage.use_stderr() => {
            _ = usage.print();
            return 2;
        }
        Err(help) => help.print().map_err(Failure::from),
    };
    match outcome.and_then(|()| Ok(std::io::stdout().flush()?)) {
        Ok(()) | Err(Failure::OutputClosed) => 0,
        Err(Failure::Error(error)) => {
            _ = writeln!(std::io::stderr(), "error: {error}");
            if error.kind() == ErrorKind::Config { 2 } else { 1 }
        }
    }
}

fn execute(command: Command) -> Outcome {
    output::log_to_standard_error();
    match command {
        Command::Demo(demo) => demo.run(),
        Command::Init(init) => init.run(),
        Command::Info(info) => info.run(),
        Command::Check(check) => check.run(),
        Command::Listen(listen) => listen.run(),
        Command::Plot(plot) => plot.run(),
        Command::Vocab(vocab) => vocab.run(),
        Command::Dump(dump) => dump.run(),
        Command::Bench(bench) => bench.run(),
        Command::Stats(stats) => stats.job(Functions::default())?.run(),
        Command::Convert(convert) => convert.run(),
        Command::Extract(extract) => extract.job(Functions::default())?.run(),
        Command::Index(index) => index.run(),
        Command::Pack(pack) => pack.job(Functions::default())?.run(),
        Command::Merge(merge) => merge.run(),
        Command::Eval(eval) => eval.run(),
        Command::Completions(completions) => completions.run(Cli::command()),
    }
}
