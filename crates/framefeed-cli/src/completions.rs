use std::io::Write;

use clap::{Args, Command};
use clap_complete::Shell;

use crate::output::Outcome;

/// Print the script with which a shell completes this command's arguments
#[derive(Args)]
#[command(after_help = "Example:\n  source <(framefeed completions bash)")]
pub(crate) struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub(crate) fn run(self, mut command: Command) -> Outcome {
        // `generate` panics if it cannot write, as to a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "framefeed", &mut script);
        Ok(std::io::stdout().write_all(&script)?)
    }
}
