//! What the fuzz targets share. Any error is a right answer; a panic, an abort or a hang is a finding.

use std::path::PathBuf;
use std::sync::Arc;

use framefeed::{Builder, Config, Corpus, Result, Samples};
use framefeed_core::bstr::ByteSlice;
use framefeed_randomizer::{Catalog, Lengths, MixPart, Plan, Recipe, Roster, WindowId};

/// Divides an input into files.
const SEPARATOR: &str = "\n====\n";
/// Larger sequences are legal, and decoding them would only slow the search.
const MOST_DECODED: usize = 1 << 16;

/// The `N` parts of an input; those that it lacks are empty.
pub fn parts<const N: usize>(input: &[u8]) -> [&[u8]; N] {
    let mut parts = input.splitn_str(N, SEPARATOR);
    std::array::from_fn(|_| parts.next().unwrap_or_default())
}

/// Whether paths in `text` could lead out of the [`Folder`], even once a leading `/` is replaced.
pub fn may_escape(text: &[u8]) -> bool {
    text.replace("...", "").contains_str("..")
}

/// A temporary folder for one input's files.
pub struct Folder(tempfile::TempDir);

impl Folder {
    /// A folder with these files.
    pub fn with(files: &[(&str, &[u8])]) -> Self {
        let folder = Self(tempfile::tempdir().expect("a temporary folder"));
        files
            .iter()
            .for_each(|(name, bytes)| std::fs::write(folder.path(name), bytes).expect("a written file"));
        folder
    }

    /// The path of a file.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Reads every sequence of the corpus that has these `streams`, each the inside of a TOML table.
    pub fn read(&self, streams: &[&str]) {
        let table = |(number, keys)| format!("streams.s{number} = {{ {keys} }}\n");
        let text: String = streams.iter().enumerate().map(table).collect();
        self.read_config(&text);
    }

    /// Reads every sequence of the corpus that a config describes.
    pub fn read_config(&self, text: &str) {
        let config = Config::parse(text, self.0.path(), &[] as &[&str]).expect("the target's own config");
        let Ok(corpus) = Builder::from(config).open_sources().and_then(Corpus::survey) else { return };
        for chunk in (0..corpus.num_chunks()).filter_map(|chunk| corpus.load_chunk(chunk).ok()) {
            let sequences = (0..chunk.num_sequences()).filter_map(|sequence| chunk.read(sequence).ok());
            sequences.flatten().for_each(|samples| decode(&samples));
        }
    }

    /// Runs the command, and gives its exit status. A word that starts with `@` names a file here.
    pub fn run(&self, arguments: &str) -> u8 {
        let word = |word: &str| word.strip_prefix('@').map_or(word.into(), |name| self.path(name));
        framefeed_cli::run(["framefeed"].into_iter().chain(arguments.split(' ')).map(word))
    }
}

/// Decodes every value.
pub fn decode(samples: &Samples) {
    match samples {
        Samples::Dense(dense) if dense.len() * dense.dim() <= MOST_DECODED => drop(dense.to_vec()),
        Samples::Classes(labels) if labels.len() <= MOST_DECODED => drop(labels.to_vec()),
        Samples::Sparse(sparse) => {
            let all = 0..sparse.len();
            sparse.read_values(all.clone(), &mut vec![0.0_f32; sparse.indices(all).len()]);
        }
        _ => {}
    }
}

/// A small corpus with an empty chunk, whose lengths the plan knows up front or not.
pub struct SmallCorpus {
    lengths: Arc<Lengths>,
    indexed: bool,
    roster: Option<Arc<Roster>>,
}

impl Catalog for SmallCorpus {
    type Data = ();

    fn num_chunks(&self) -> usize {
        self.lengths.num_chunks()
    }

    fn lengths(&self) -> Option<&Arc<Lengths>> {
        self.indexed.then_some(&self.lengths)
    }

    fn roster(&self) -> Option<&Arc<Roster>> {
        self.roster.as_ref()
    }

    fn open(&self, _: &WindowId, _: Option<WindowId>) -> Result<()> {
        Ok(())
    }

    fn chunk_lengths(&self, window: &WindowId, (): &(), slot: usize) -> Result<&[u32]> {
        Ok(self.lengths.chunk(window.chunks[slot] as usize))
    }
}

/// Plans some batches with the config's options, for several ranks, from where `place` leads.
pub fn plan(config: &Config, place: impl Fn(&mut Plan<SmallCorpus>) -> Result<()>) {
    let lengths =
        Arc::new(Lengths::from_chunks([&[9, 1, 40][..], &[], &[7; 30], &[300, 2]].map(<[u32]>::to_vec)));
    for (indexed, rank, world) in [(true, 0, 1), (true, 1, 2), (false, 1, 2), (true, 4, 5)] {
        let parts = ["a", "b"].map(|name| MixPart::new(name, 2, Default::default()));
        let roster =
            indexed.then(|| Arc::new(Roster::new(Recipe::new(lengths.clone()).parts(parts.into()), false)));
        let (corpus, rank) =
            (SmallCorpus { lengths: lengths.clone(), indexed, roster }, framefeed::Rank::new(rank, world));
        let plan =
            Plan::new(corpus, config.order.clone(), config.batch.clone(), rank.expect("a rank of its world"));
        if let Ok(plan) = plan.and_then(|mut plan| place(&mut plan).map(|()| plan)) {
            plan.take(4)
                .map_while(Result::ok)
                .for_each(|batch| _ = batch.position_after().epoch(&config.order));
        }
    }
}
