//! The benchmark corpus, and the workloads on it.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use framefeed::synthetic::Synthetic;

const CONFIG: &str = r#"
[streams.features]
format = "htk"
path = "train.scp"

[streams.labels]
format = "mlf"
path = "train.mlf"
states = "states.list"

[prefetch]
threads = 2
"#;

/// The threads of framefeed and of the floor.
pub const THREADS: usize = 2;
pub const CONTEXT: usize = 5;

#[derive(Clone, Copy)]
pub struct Workload {
    pub name: &'static str,
    pub settings: &'static [&'static str],
}

pub const FRAMES: Workload = Workload {
    name: "frames",
    settings: &["batch.mode=frames", "batch.size=1024", "streams.features.context=[5,5]"],
};
pub const SEQUENCES: Workload = Workload { name: "sequences", settings: &["batch.size=16384"] };
pub const SPLICED: Workload =
    Workload { name: "spliced", settings: &["batch.size=16384", "streams.features.context=[5,5]"] };
pub const WORKLOADS: [Workload; 3] = [FRAMES, SEQUENCES, SPLICED];

pub struct Corpus {
    pub folder: PathBuf,
    pub config: PathBuf,
}

impl Corpus {
    /// Writes the corpus, unless an earlier run has.
    pub fn of_hours(parent: &Path, hours: usize) -> Result<Self> {
        let folder = parent.join(format!("{hours}-hours"));
        let config = folder.join("train.toml");
        if !config.exists() {
            eprintln!("writing {hours} hours to {}", folder.display());
            Synthetic::benchmark(hours).write(&folder)?;
            std::fs::write(&config, CONFIG)?;
        }
        Ok(Self { folder, config })
    }

    /// Drops the corpus from the page cache.
    pub fn evict(&self) -> Result<()> {
        for entry in self.folder.read_dir()? {
            let file = File::open(entry?.path())?;
            #[cfg(target_os = "linux")]
            rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed)?;
            anyhow::ensure!(cfg!(target_os = "linux"), "evicting {file:?} from the page cache needs Linux");
        }
        Ok(())
    }
}
