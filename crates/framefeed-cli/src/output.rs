//! Standard output for results; standard error for warnings and progress.

use std::io::Write;

use framefeed::Error;
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};

/// Why a command stopped.
pub(crate) enum Failure {
    Error(Error),
    /// Whatever reads the output, such as `head`, has had enough.
    OutputClosed,
}

pub(crate) type Outcome = Result<(), Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// Only for errors of standard output; those of files come as an [`Error`] that names them.
impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::BrokenPipe => Self::OutputClosed,
            _ => Self::Error(Error::from(error).context("cannot write the output")),
        }
    }
}

/// As `println!`, but a closed pipe is no panic, and text from files cannot act on the terminal.
macro_rules! say {
    ($($text:tt)*) => {
        std::io::Write::write_fmt(&mut std::io::stdout(), format_args!("{}\n", framefeed::printable(&format!($($text)*))))?
    };
}
pub(crate) use say;

pub(crate) fn log_to_standard_error() {
    let mut logger = env_logger::Builder::from_env(env_logger::Env::new().filter_or("FRAMEFEED_LOG", "info"));
    logger.format(|out, record| {
        let level = if record.level() == log::Level::Warn { "warning" } else { "note" };
        writeln!(out, "{level}: {}", framefeed::printable(&record.args().to_string()))
    });
    // A front end that has its own logger keeps it.
    _ = logger.try_init();
}

/// A progress bar that shows only on a terminal, and is cleared when it is dropped.
pub(crate) fn progress(total: Option<u64>, unit: &str) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (
            ProgressBar::new(total),
            format!("{{wide_bar}} {{human_pos}}/{{human_len}} {unit}, {{eta}} left"),
        ),
        None => (ProgressBar::no_length(), format!("{{spinner}} {{human_pos}} {unit}")),
    };
    bar.with_style(ProgressStyle::with_template(&template).expect("a valid template"))
        .with_finish(ProgressFinish::AndClear)
}

/// A number and its noun, such as `1 frame` or `1,200 frames`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count as u64), if count == 1 { "" } else { "s" })
}
