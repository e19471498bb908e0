//! Writes a corpus as WebDataset shards with their index.

mod coding;
mod recordings;
mod sample;
mod utterances;

use std::path::{Path, PathBuf};

use framefeed::{Config, Corpus, Error, ErrorKind, Io, LoadedChunk, Result, Source, StreamConfig, Verify};
use framefeed_manifest::ShardWriter;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::coding::{AudioCoding, PackedCodec};
use self::recordings::RecordingPacker;
use self::sample::PackedSample;
use self::utterances::UtterancePacker;
use crate::job::{Job, JobConfig, Progress, Staged, Work};
use crate::product::Product;
use crate::recordings::{Recordings, as_recorded, has_supervisions};
use crate::staging::{Staging, give_name, refuse_stores};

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

/// What a [`PackJob`] has written.
#[derive(Clone, Debug)]
pub struct PackedShards {
    /// The pattern that names all the shards.
    pub pattern: PathBuf,
    /// The number of shards.
    pub shards: usize,
    /// The number of utterances or recordings in them.
    pub utterances: usize,
    /// Whether they are whole recordings, as under `[windows]`.
    pub are_recordings: bool,
}

fn shard_name(number: usize) -> PathBuf {
    format!("shard-{number:06}.tar").into()
}

/// Complete shards that are still hidden, numbered from 0.
#[derive(Serialize, Deserialize)]
pub(crate) struct StagedShards {
    folder: PathBuf,
    count: usize,
    utterances: usize,
    are_recordings: bool,
}

impl StagedShards {
    pub(crate) fn check_targets(&self) -> Result<()> {
        std::fs::create_dir_all(&self.folder).map_err(|error| Error::from(error).in_file(&self.folder))?;
        let is_shard = |path: &PathBuf| {
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"shard-"))
        };
        match Io::default().list(&self.folder)?.into_iter().find(is_shard) {
            Some(shard) => {
                Err(Error::config("the folder has shards already: remove them, or name another")
                    .in_file(shard))
            }
            None => Ok(()),
        }
    }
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
        refuse_stores(&job.folder)?;
        let are_recordings = job.config.config.windows.is_some();
        let staged =
            StagedShards { folder: work.lasting_path(&job.folder)?, count: 0, utterances: 0, are_recordings };
        staged.check_targets()?;
        Ok(Self {
            staging: work.staging(&job.folder.join(shard_name(0)))?,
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

impl Job for PackJob {
    fn name(&self) -> &'static str {
        "pack"
    }

    fn config(&self) -> &JobConfig {
        &self.config
    }

    fn output(&self) -> Option<&Path> {
        Some(&self.folder)
    }

    fn options(&self) -> String {
        format!("{:?}", (self.shard_bytes, self.coding))
    }

    fn run(&self, work: &Work<'_>) -> Result<Staged> {
        let (mut shards, config, progress) =
            (Packing::start(self, work)?, self.config.config.clone(), work.progress);
        let (has_twins, config) = (reads_audio_twice(&config), as_recorded(config));
        // Examples that are composed anew need their speakers, and tracks their mixture.
        let is_composed = config.concatenate.is_some() || config.overlap.is_some();
        // So does a stream that is made of several fields, each under its own name.
        let needs_example = |own: &StreamConfig| own.audio.tracks || own.may_name_fields();
        let is_supervised = has_supervisions(&config)
            || is_composed
            || has_twins
            || config.streams.values().any(needs_example);
        let corpus;
        if let Some(recordings) = is_supervised.then(|| Recordings::open(&config)).transpose()?.flatten() {
            // The streams' options and `verify` are for the examples that are made of the recordings.
            let options = config.corpus_options().verify(Verify::default()).part(work.part);
            corpus = Corpus::open(vec![Source::shared(recordings.corpora.clone())], &options)?;
            (work.admit)(&corpus)?;
            let packer =
                RecordingPacker::new(&config, &recordings, self.coding, shards.staging.folder().into())?;
            shards.append_all(&corpus, progress, |_, chunk, sequence| {
                let key = corpus.key(chunk, sequence);
                corpus.unless_changed(packer.read(&key)).map_err(|error| error.for_key(&key))
            })?;
        } else {
            corpus = work.open(&self.config.functions.builder(config))?;
            if let Some(packer) = UtterancePacker::new(&corpus, self.coding)? {
                shards.append_all(&corpus, progress, |loaded, chunk, sequence| {
                    packer.read(loaded, chunk, sequence)
                })?;
            }
        }
        Ok(Staged::new(&corpus, Some(shards.staging), Product::Shards(shards.staged)))
    }
}

/// Numbers the shards of all the `parts` in one row.
pub(crate) fn publish(parts: &[(&Path, &StagedShards)]) -> Result<PackedShards> {
    let (&StagedShards { ref folder, are_recordings, .. }, mut shards) = (parts[0].1, 0_usize);
    for staged in
        parts.iter().flat_map(|(hidden, own)| (0..own.count).map(|number| hidden.join(shard_name(number))))
    {
        give_name(&staged, &folder.join(shard_name(shards)))?;
        shards += 1;
    }
    let last =
        shards.checked_sub(1).ok_or_else(|| Error::new(ErrorKind::Empty, "no utterance could be packed"))?;
    let pattern = folder.join(format!("shard-{{000000..{last:06}}}.tar"));
    Ok(PackedShards {
        pattern,
        shards,
        utterances: parts.iter().map(|(_, own)| own.utterances).sum(),
        are_recordings,
    })
}
