//! Standard output for results; standard error for warnings and progress.

use std::io::Write;
use std::sync::{Mutex, OnceLock};

use framefeed::Error;
pub(crate) use framefeed_core::counted;
use framefeed_core::sync::lock;
use framefeed_core::{printable, urls};
use framefeed_jobs::Progress;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle, WeakProgressBar};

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

/// A text that cannot act on the terminal, and that has no secret of a URL in it.
pub(crate) fn harmless(text: &str) -> String {
    printable(&String::from_utf8_lossy(&urls::without_secrets(text.as_bytes()))).into()
}

/// As `println!`, but a closed pipe is no panic, and the text is made harmless.
macro_rules! say {
    ($($text:tt)*) => {
        std::io::Write::write_fmt(&mut std::io::stdout(), format_args!("{}\n", $crate::output::harmless(&format!($($text)*))))?
    };
}
pub(crate) use say;

/// The progress bar that was started last.
static BAR: Mutex<Option<WeakProgressBar>> = Mutex::new(None);

/// Standard error, with the progress bar kept below what is written.
struct AboveBar;

impl Write for AboveBar {
    fn write(&mut self, text: &[u8]) -> std::io::Result<usize> {
        let write = || std::io::stderr().write_all(text).map(|()| text.len());
        let bar = lock(&BAR).as_ref().and_then(WeakProgressBar::upgrade);
        bar.map_or_else(write, |bar| bar.suspend(write))
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

pub(crate) fn log_to_standard_error() {
    let mut logger = env_logger::Builder::from_env(
        env_logger::Env::new().filter_or("FRAMEFEED_LOG", "warn,framefeed=info"),
    );
    // A tokenizer tells the sizes of its tables.
    logger.filter_module("tk_encode", log::LevelFilter::Warn);
    logger.target(env_logger::Target::Pipe(Box::new(AboveBar))).format(|out, record| {
        let level = if record.level() == log::Level::Warn { "warning" } else { "note" };
        writeln!(out, "{level}: {}", harmless(&record.args().to_string()))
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
    *lock(&BAR) = Some(bar.downgrade());
    bar.with_style(ProgressStyle::with_template(&template).expect("a valid template"))
        .with_finish(ProgressFinish::AndClear)
}

/// Shows a job's progress from when its work starts until this is dropped.
#[derive(Default)]
pub(crate) struct JobBar(OnceLock<ProgressBar>);

impl Progress for JobBar {
    fn start(&self, total: Option<u64>, unit: &str) {
        self.0.get_or_init(|| progress(total, unit));
    }

    fn advance(&self, done: u64) {
        self.0.get().inspect(|bar| bar.inc(done));
    }
}
