//! Helpers for the tests that span crates.
#![forbid(unsafe_code)]

pub mod proxy;
pub mod server;

use std::path::PathBuf;

use framefeed::{
    Builder, Config, Element, Io, Minibatch, Placement, Prefetch, Reader, Result, Step, Storage, StreamBatch,
};
use framefeed_core::with_element;
use framefeed_htk::HtkWriter;

/// A temporary folder of files.
pub struct Folder(tempfile::TempDir);

/// Features from `train.scp` and labels from `train.mlf`, in file order.
pub const CONFIG: &str = r#"
[streams.features]
format = "htk"
path = "train.scp"

[streams.labels]
format = "mlf"
path = "train.mlf"
states = "states.list"

[order]
shuffle = false
"#;

impl Folder {
    /// An empty folder, whose name would be a glob if it were read as one.
    pub fn empty() -> Self {
        Self(tempfile::Builder::new().prefix("[a] *").tempdir().expect("a temporary folder"))
    }

    /// The utterances `d/u`, with the frames 1, 2, 3 labelled a, b, b, and `d/v`, with 4, 5 labelled b, a.
    pub fn two_utterances() -> Self {
        let folder = Self::empty();
        folder.features("d/u.mfc", 1, "USER_K", &[1.0, 2.0, 3.0]);
        folder.features("d/v.mfc", 1, "USER_K", &[4.0, 5.0]);
        folder.write("train.scp", "d/u.mfc\nd/v.mfc\n");
        folder.write("states.list", "a\nb\n");
        folder.write(
            "train.mlf",
            "#!MLF!#\n\"d/u.lab\"\n0 100000 a\n100000 300000 b\n.\n\"d/v.lab\"\n0 100000 b\n100000 200000 a\n.\n",
        );
        folder.write("train.toml", CONFIG);
        folder
    }

    /// The path of a file, whose folder is made.
    pub fn path(&self, name: &str) -> PathBuf {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().expect("a parent")).expect("a folder");
        path
    }

    /// Writes a file.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).expect("a written file");
    }

    /// Rewrites a file.
    pub fn edit(&self, name: &str, change: impl FnOnce(Vec<u8>) -> Vec<u8>) {
        self.write(name, change(std::fs::read(self.path(name)).expect("a file")));
    }

    /// Writes an HTK file with a period of 10 ms.
    pub fn features(&self, name: &str, dim: usize, kind: &str, values: &[f32]) {
        let write = || {
            let mut writer = HtkWriter::create(self.path(name), dim, 100_000, kind.parse()?)?;
            writer.append(values)?;
            writer.finish()
        };
        write().expect("written features");
    }

    /// The builder for `train.toml` with these settings.
    pub fn builder(&self, settings: &[&str]) -> Result<Builder> {
        Config::load_with(self.path("train.toml"), settings).map(Builder::from)
    }

    /// All the minibatches of `train.toml` with these settings.
    pub fn read(&self, settings: &[&str]) -> Result<Vec<Seen>> {
        read_every_way(&self.builder(settings)?)
    }
}

/// One sequence of a minibatch.
#[derive(Clone, Debug, PartialEq)]
pub struct Sequence {
    /// The key.
    pub key: String,
    /// The number of its first sample.
    pub first: usize,
    /// For each stream, the values of each sample; a sparse one is written out in full.
    pub streams: Vec<Vec<Vec<f64>>>,
    /// Its place in the first stream.
    pub placement: Placement,
}

/// A minibatch as plain data.
#[derive(Clone, Debug, PartialEq)]
pub struct Seen {
    /// The sequences.
    pub sequences: Vec<Sequence>,
    /// The step.
    pub step: Step,
}

fn cells<T: Element>(stream: &StreamBatch) -> Vec<Vec<f64>> {
    if stream.info().storage.is_list() {
        return vec![Vec::new(); stream.layout().num_cells()];
    }
    if stream.info().storage == Storage::Dense {
        let matrix = stream.matrix::<T>().expect("a dense stream");
        return matrix.outer_iter().map(|row| row.iter().map(|value| value.to_f64()).collect()).collect();
    }
    let mut cells = vec![vec![0.0; stream.info().dim()]; stream.layout().num_cells()];
    let matrix = stream.sparse::<T>().expect("a sparse stream");
    matrix.iter().for_each(|(value, (row, column))| cells[row as usize][column as usize] = value.to_f64());
    for (cell, &id) in cells.iter().zip(stream.class_ids().unwrap_or_default()) {
        assert_eq!(
            cell.iter().position(|&value| value != 0.0).unwrap_or(0),
            id as usize,
            "ids and one-hot rows agree"
        );
    }
    cells
}

/// Copies a minibatch, and checks that its gaps hold zeros.
pub fn see(batch: &Minibatch) -> Seen {
    let streams: Vec<_> = batch
        .streams()
        .iter()
        .map(|stream| with_element!(stream.info().dtype, T => cells::<T>(stream)))
        .collect();
    for (stream, cells) in batch.streams().iter().zip(&streams) {
        let mask = stream.layout().mask();
        assert_eq!(
            mask.iter().filter(|&&full| full).count(),
            stream.layout().num_samples(),
            "no sequences overlap"
        );
        assert!(
            mask.iter().zip(cells).all(|(&full, cell)| full || cell.iter().all(|&value| value == 0.0)),
            "gaps are zeroed"
        );
    }
    let sequences = batch.keys().zip(batch.origins()).enumerate().map(|(at, (key, origin))| {
        let samples = |(stream, cells): (&StreamBatch, &Vec<Vec<f64>>)| {
            stream.layout().cells(at).map(|cell| cells[cell].clone()).collect()
        };
        Sequence {
            key: key.to_string(),
            first: origin.first as usize,
            streams: batch.streams().iter().zip(&streams).map(samples).collect(),
            placement: batch.streams()[0].layout().placement(at),
        }
    });
    Seen { sequences: sequences.collect(), step: batch.step() }
}

/// The rest of a reader's minibatches.
pub fn drain(reader: &mut Reader) -> Result<Vec<Seen>> {
    reader.map(|batch| Ok(see(&batch?))).collect()
}

/// All the minibatches, which must be the same at several thread counts and prefetch depths.
pub fn read_every_way(builder: &Builder) -> Result<Vec<Seen>> {
    let read = |threads, depth| {
        drain(&mut builder.clone().prefetch(Prefetch::default().threads(threads).depth(depth)).open()?)
    };
    let first = read(1, 1)?;
    for (threads, depth) in [(3, 9), (5, 2)] {
        assert_eq!(read(threads, depth)?, first, "{threads} threads, depth {depth}");
    }
    Ok(first)
}

/// All the values of one stream, in the order delivered.
pub fn values(batches: &[Seen], stream: usize) -> Vec<f64> {
    batches
        .iter()
        .flat_map(|batch| &batch.sequences)
        .flat_map(|sequence| sequence.streams[stream].concat())
        .collect()
}

/// All the keys, in the order delivered.
pub fn keys(batches: &[Seen]) -> Vec<&str> {
    batches.iter().flat_map(|batch| &batch.sequences).map(|sequence| &*sequence.key).collect()
}

/// The entries of an index cache, with the times at which they were written.
pub fn cache_entries(folder: &std::path::Path) -> std::collections::BTreeMap<PathBuf, std::time::SystemTime> {
    let entries = Io::default().list(folder).expect("a folder").into_iter();
    let entries = entries.filter(|path| framefeed_io::files::has_extension(path, &["index"]));
    entries
        .map(|path| (path.clone(), path.metadata().and_then(|file| file.modified()).expect("a file")))
        .collect()
}
