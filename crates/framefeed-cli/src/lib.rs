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
mod merge;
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
use framefeed_jobs::{Functions, JobResult};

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
    Merge(merge::Merge),
    Eval(Box<eval::Eval>),
    Completions(completions::Completions),
}

/// Runs the command with these arguments, the first being its name, and returns its exit status.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let arguments = Vec::from_iter(arguments.into_iter().map(Into::into));
    let outcome = match Cli::try_parse_from(&arguments) {
        Ok(cli) => execute(cli.command, &arguments),
        Err(usage) if usage.use_stderr() => {
            _ = usage.print();
            return 2;
        }
        Err(help) => help.print().map_err(Failure::from),
    };
    status_of(outcome)
}

/// Prints the result of a job that an engine has run, as its command would, and returns the exit status.
pub fn show_result(result: JobResult) -> u8 {
    status_of(jobs::show(result, true))
}

fn status_of(outcome: Outcome) -> u8 {
    match outcome.and_then(|()| Ok(std::io::stdout().flush()?)) {
        Ok(()) | Err(Failure::OutputClosed) => 0,
        Err(Failure::Error(error)) => {
            _ = writeln!(std::io::stderr(), "error: {error}");
            if error.kind() == ErrorKind::Config { 2 } else { 1 }
        }
    }
}

fn execute(command: Command, arguments: &[OsString]) -> Outcome {
    output::log_to_standard_error();
    match command {
        Command::Demo(demo) => demo.run(),
        Command::Init(init) => init.run(),
        Command::Info(info) => info.run(),
        Command::Listen(listen) => listen.run(),
        Command::Plot(plot) => plot.run(),
        Command::Vocab(vocab) => vocab.run(),
        Command::Dump(dump) => dump.run(),
        Command::Bench(bench) => bench.run(),
        Command::Convert(convert) => convert.run(),
        Command::Merge(merge) => merge.run(),
        Command::Check(_)
        | Command::Eval(_)
        | Command::Extract(_)
        | Command::Index(_)
        | Command::Pack(_)
        | Command::Stats(_) => JobCommand::of(command, arguments, Functions::default())?.run(),
        Command::Completions(completions) => completions.run(Cli::command()),
    }
}
