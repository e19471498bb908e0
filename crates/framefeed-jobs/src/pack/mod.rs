//! Writes a corpus as WebDataset shards with their index.

mod coding;
mod publish;
mod recordings;
mod sample;
mod utterances;

use std::path::PathBuf;

use framefeed::{Config, Corpus, Error, LoadedChunk, Result, Source, StreamConfig, Verify};
use framefeed_manifest::ShardWriter;
use rayon::prelude::*;

pub use self::coding::{AudioCoding, PackedCodec};
pub use self::publish::PackedShards;
pub(crate) use self::publish::{StagedShards, publish};
use self::publish::{refuse_shards_in, shard_name};
use self::recordings::RecordingPacker;
use self::sample::PackedSample;
use self::utterances::UtterancePacker;
use crate::job::{Dividing, Job, JobConfig, Manner, Progress};
use crate::product::Product;
use crate::recordings::{Recordings, as_recorded, has_supervisions};
use crate::staging::Staging;
use crate::targets::is_in_store;
use crate::work::{Staged, Work};

/// The utterances that are read at once.
const ROUND: usize = 128;

/// Writes a corpus's audio, texts, numbers and supervisions as WebDataset shards, each with its index.
#[derive(Clone, Debug)]
pub struct PackJob {
    /// The corpus and its streams.
    pub config: JobConfig,
    /// The folder for the shards.
    pub folder: PathBuf,
    /// Another shard starts after this many bytes.
    pub shard_bytes: u64,
    /// How the audio is written.
    pub coding: AudioCoding,
}

/// Fills one shard after another.
struct Packing {
    staging: Staging,
    size: u64,
    open: Option<ShardWriter>,
    staged: StagedShards,
}

impl Packing {
    fn start(job: &PackJob, work: &Work<'_>) -> Result<Self> {
        let are_recordings = job.config.config.windows.is_some();
        let staged = StagedShards {
            folder: work.lasting_path(&job.folder)?,
            part: work.part,
            count: 0,
            utterances: 0,
            are_recordings,
        };
        Ok(Self {
            staging: work.overseer.staging(&job.folder.join(shard_name(0)))?,
            size: job.shard_bytes,
            open: None,
            staged,
        })
    }

    fn append(&mut self, key: &[u8], sample: PackedSample) -> Result<()> {
        self.open.take_if(|shard| shard.size() >= self.size).map_or(Ok(()), ShardWriter::finish)?;
        let shard = match self.open.take() {
            Some(shard) => shard,
            None => ShardWriter::create(self.staging.path_for(&shard_name(self.staged.count)))
                .inspect(|_| self.staged.count += 1)?,
        };
        self.staged.utterances += 1;
        let (shard, PackedSample { audio, fields, supervisions, regions }) =
            (self.open.insert(shard), sample);
        let (names, files): (Vec<_>, Vec<_>) = audio.into_iter().unzip();
        shard.append(key, &Vec::from_iter(names.iter().map(String::as_str).zip(files)), fields)?;
        supervisions.map_or(Ok(()), |all| shard.append_supervisions(&all, regions.as_deref()))
    }

    /// Appends what `read` makes of each sequence of a loaded chunk, in their order.
    fn append_all(
        &mut self,
        corpus: &Corpus,
        progress: &dyn Progress,
        read: impl Fn(&LoadedChunk<'_>, usize, usize) -> Result<PackedSample> + Sync,
    ) -> Result<()> {
        progress.start(corpus.lengths().map(|lengths| lengths.all().len() as u64), "utterances");
        for chunk in corpus.used_chunks() {
            let loaded = corpus.load_chunk(chunk)?;
            for round in Vec::from_iter(0..loaded.num_sequences()).chunks(ROUND) {
                let samples: Vec<_> =
                    round.par_iter().map(|&sequence| read(&loaded, chunk, sequence)).collect();
                for (&sequence, sample) in round.iter().zip(samples) {
                    match sample {
                        Err(error) => corpus.skip(chunk, sequence, error)?,
                        Ok(sample) => self.append(&corpus.key(chunk, sequence), sample)?,
                    }
                    progress.advance(1);
                }
            }
        }
        self.open.take().map_or(Ok(()), ShardWriter::finish)
    }
}

/// Whether a field of audio serves several streams, or another utterance. It is then packed once, under its own name.
fn reads_audio_twice(config: &Config) -> bool {
    let are_twins = |(name, one): (&String, &StreamConfig), (other_name, other): (&String, &StreamConfig)| {
        let fields = |corpus| [name, other_name].map(|name| config.field_of(corpus, name));
        name != other_name
            && one.audio.channel == other.audio.channel
            && config
                .corpora
                .values()
                .map(fields)
                .any(|[own, other]| own == other && (own == "audio" || one.features.is_some()))
    };
    config
        .streams
        .iter()
        .any(|one| one.1.other_of.is_some() || config.streams.iter().any(|other| are_twins(one, other)))
}

/// Whether it is not enough to pack each stream.
fn packs_examples(config: &Config) -> bool {
    // Examples that are composed anew need their speakers, and tracks their mixture.
    let is_composed = config.concatenate.is_some() || config.overlap.is_some();
    // So does a stream that is made of several fields, each under its own name.
    let needs_example = |own: &StreamConfig| own.audio.tracks || own.may_name_fields();
    has_supervisions(config)
        || is_composed
        || reads_audio_twice(config)
        || config.streams.values().any(needs_example)
}

impl Job for PackJob {
    fn name(&self) -> &'static str {
        "pack"
    }

    fn config(&self) -> &JobConfig {
        &self.config
    }

    fn output(&self) -> Option<PathBuf> {
        Some(self.folder.clone())
    }

    fn manner(&self) -> Manner {
        let dividing =
            if packs_examples(&self.config.config) { Dividing::ByHours } else { Dividing::AsIndexed };
        Manner { dividing, fills_folder: true, writes_bulk: true, divides_unseen: true }
    }

    fn options(&self) -> String {
        format!("{:?}", (self.shard_bytes, self.coding))
    }

    fn run(&self, work: &Work<'_>) -> Result<Staged> {
        // In a store, the shards of a job that has begun are its own, and it may begin at any moment.
        let has_begun = || Ok::<_, Error>(is_in_store(&self.folder) && work.overseer.has_started()?);
        if !has_begun()?
            && let Err(refusal) = refuse_shards_in(work.io(), &self.folder)
            && !has_begun()?
        {
            return Err(refusal);
        }
        let (is_supervised, config, progress) =
            (packs_examples(&work.config), as_recorded(work.config.clone()), work.progress);
        let (corpus, mut shards);
        if let Some(recordings) = is_supervised.then(|| Recordings::open(&config)).transpose()?.flatten() {
            // The streams' options and `verify` are for the examples that are made of the recordings.
            let options = config.corpus_options().verify(Verify::default()).part(work.part);
            corpus = work.admit(Corpus::open(vec![Source::shared(recordings.corpora.clone())], &options)?)?;
            shards = Packing::start(self, work)?;
            let packer =
                RecordingPacker::new(&config, &recordings, self.coding, shards.staging.folder().into())?;
            shards.append_all(&corpus, progress, |_, chunk, sequence| {
                let key = corpus.key(chunk, sequence);
                corpus.unless_changed(packer.read(&key)).map_err(|error| error.for_key(&key))
            })?;
        } else {
            corpus = work.open(&self.config.functions.builder(config))?;
            shards = Packing::start(self, work)?;
            if let Some(packer) = UtterancePacker::new(&corpus, self.coding)? {
                shards.append_all(&corpus, progress, |loaded, chunk, sequence| {
                    packer.read(loaded, chunk, sequence)
                })?;
            }
        }
        Ok(Staged::new(Some(shards.staging), Product::Shards(shards.staged)).of_corpus(&corpus))
    }
}
