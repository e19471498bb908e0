//! Writes a corpus as WebDataset shards with their index.

mod recordings;
mod sample;
mod utterances;

use std::path::{Path, PathBuf};

use framefeed::{
    Builder, Config, Corpus, Error, ErrorKind, Io, LoadedChunk, Result, Source, StreamConfig, Verify,
};
use framefeed_io::files;
use framefeed_manifest::ShardWriter;
use rayon::prelude::*;

use self::recordings::RecordingPacker;
use self::sample::PackedSample;
use self::utterances::UtterancePacker;
use crate::job::{Job, JobConfig, JobPart, Progress};
use crate::recordings::{Recordings, as_recorded, has_supervisions};
use crate::staging::Staging;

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
    /// Whether audio that cannot be copied is rounded to 16 bits, even if that changes it.
    pub pcm16: bool,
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
}

fn shard_name(number: usize) -> PathBuf {
    format!("shard-{number:06}.tar").into()
}

/// Shards that are still hidden, numbered from 0. Dropping this removes them.
pub struct StagedShards {
    staging: Staging,
    size: u64,
    open: Option<ShardWriter>,
    count: usize,
    utterances: usize,
}

impl StagedShards {
    fn within(folder: &Path, size: u64) -> Result<Self> {
        if files::remote::url(folder).is_some() {
            return Err(Error::config("framefeed writes only local files: upload the shards afterwards")
                .in_file(folder));
        }
        std::fs::create_dir_all(folder).map_err(|error| Error::from(error).in_file(folder))?;
        let staging = Staging::beside(&folder.join(shard_name(0)))?;
        let is_shard = |path: &PathBuf| {
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"shard-"))
        };
        match Io::default().list(folder)?.into_iter().find(is_shard) {
            Some(shard) => {
                Err(Error::config("the folder has shards already: remove them, or name another")
                    .in_file(shard))
            }
            None => Ok(Self { staging, size, open: None, count: 0, utterances: 0 }),
        }
    }

    fn append(&mut self, key: &[u8], sample: PackedSample) -> Result<()> {
        self.open.take_if(|shard| shard.size() >= self.size).map_or(Ok(()), ShardWriter::finish)?;
        let shard = match self.open.take() {
            Some(shard) => shard,
            None => ShardWriter::create(self.staging.path_for(&shard_name(self.count)))
                .inspect(|_| self.count += 1)?,
        };
        self.utterances += 1;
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
        for chunk in 0..corpus.num_chunks() {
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
    type Partial = StagedShards;
    type Merged = PackedShards;

    fn run(&self, part: JobPart, progress: &dyn Progress) -> Result<StagedShards> {
        let mut shards = StagedShards::within(&self.folder, self.shard_bytes)?;
        let config = self.config.of_part(part);
        let (has_twins, config) = (reads_audio_twice(&config), as_recorded(config));
        // Examples that are composed anew need their speakers, and tracks their mixture.
        let is_composed = config.concatenate.is_some() || config.overlap.is_some();
        // So does a stream that is made of several fields, each under its own name.
        let needs_example = |own: &StreamConfig| own.audio.tracks || own.may_name_fields();
        let is_supervised = has_supervisions(&config)
            || is_composed
            || has_twins
            || config.streams.values().any(needs_example);
        if let Some(recordings) = is_supervised.then(|| Recordings::open(&config)).transpose()?.flatten() {
            // The streams' options and `verify` are for the examples that are made of the recordings.
            let options = config.corpus_options().verify(Verify::default());
            let corpus = Corpus::open(vec![Source::shared(recordings.corpora.clone())], &options)?;
            let packer = RecordingPacker::new(&config, &recordings, self.pcm16)?;
            shards.append_all(&corpus, progress, |_, chunk, sequence| {
                let key = corpus.key(chunk, sequence);
                corpus.unless_changed(packer.read(&key)).map_err(|error| error.for_key(&key))
            })?;
        } else {
            let corpus = Builder::from(config).open_corpus()?;
            let packer = UtterancePacker::new(&corpus, self.pcm16)?;
            shards.append_all(&corpus, progress, |loaded, chunk, sequence| {
                packer.read(loaded, chunk, sequence)
            })?;
        }
        Ok(shards)
    }

    fn merge(&self, parts: Vec<StagedShards>) -> Result<PackedShards> {
        let mut shards = 0_usize;
        for (part, number) in parts.iter().flat_map(|part| (0..part.count).map(move |number| (part, number)))
        {
            part.staging.publish_as(&shard_name(number), &self.folder.join(shard_name(shards)))?;
            shards += 1;
        }
        let last = shards
            .checked_sub(1)
            .ok_or_else(|| Error::new(ErrorKind::Empty, "no utterance could be packed"))?;
        let pattern = self.folder.join(format!("shard-{{000000..{last:06}}}.tar"));
        Ok(PackedShards { pattern, shards, utterances: parts.iter().map(|part| part.utterances).sum() })
    }
}
