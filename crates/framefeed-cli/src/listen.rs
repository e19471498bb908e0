//! Writes a page on which a few batches can be heard and seen.

use std::path::PathBuf;

use clap::Args;
use framefeed::{Batching, Builder, Device, Error, Mode};
use framefeed_io::files;
use framefeed_jobs::refuse_to_replace;
use framefeed_view::{BatchView, Limits, page};

use crate::arguments::ConfigArguments;
use crate::output::{Outcome, counted, say};

/// Write a web page with the first batches as training gets them: audio, spectrograms, turns and text
///
/// The audio has its speed, noise, room, crop and mixture, and the features their masks. The page is one file, with no
/// script.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  framefeed listen train.toml -o page.html\n  framefeed listen train.toml -o clean.html --set augment=false"
)]
pub(crate) struct Listen {
    #[command(flatten)]
    config: ConfigArguments,
    /// The page to write
    #[arg(short, long, value_name = "FILE.html")]
    output: PathBuf,
    /// The batches to show
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    batches: u16,
    /// The most examples to show of each batch; the others are only named
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..))]
    examples: u16,
    /// The most seconds to show of each example
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = clap::value_parser!(u16).range(1..))]
    seconds: u16,
    /// The sweep whose first batches are shown
    #[arg(long, value_name = "N", default_value_t = 0)]
    sweep: u64,
}

impl Listen {
    pub(crate) fn run(self) -> Outcome {
        let is_html = |extension: &std::ffi::OsStr| {
            ["html", "htm"].iter().any(|own| extension.eq_ignore_ascii_case(own))
        };
        if !self.output.extension().is_some_and(is_html) {
            return Err(Error::config("the page's name must end in .html").in_file(self.output).into());
        }
        let mut config = self.config.load()?;
        if config.batch.mode != Mode::Sequences {
            log::info!("batches of frames or pieces cannot be heard, so the page has whole sequences");
            config.batch = Batching::default().max_sequences(self.examples.into());
        }
        (config.order.sweeps, config.order.max_samples, config.order.endless) =
            (Some(self.sweep.saturating_add(1)), None, false);
        let mut reader = Builder::from(config.clone()).device(Device::Cpu).open()?;
        let corpus = reader.corpus().clone();
        refuse_to_replace(&[&self.output], self.config.input_files(&config, &corpus))?;

        reader.seek_sweep(self.sweep)?;
        let (limits, mut batches) = (Limits::new(self.examples.into(), self.seconds.into()), Vec::new());
        for (batch, number) in reader.take(self.batches.into()).zip(1..) {
            batches.push((format!("Batch {number}"), BatchView::of(&batch?, &limits)?));
        }
        let title = format!("{}, sweep {}", self.config.config.display(), self.sweep);
        let html = page(&title, &corpus, &batches, &limits);
        files::write_atomically(&self.output, html.as_bytes())?;
        let shown = batches.iter().map(|(_, batch)| batch.samples.len()).sum();
        say!(
            "wrote {} to {} ({:.1} MB)",
            counted(shown, "example"),
            self.output.display(),
            html.len() as f64 / 1e6
        );
        Ok(())
    }
}
