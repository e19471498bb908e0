//! Writes a corpus as WebDataset shards with their index.

use std::path::{Path, PathBuf};

use framefeed::{
    Alignment, Builder, Bytes, Corpus, DenseSamples, Error, ErrorKind, Io, LoadedChunk, Result, Samples,
    Storage, StreamInfo,
};
use framefeed_audio::{float_wav_bytes, wav_bytes};
use framefeed_core::bstr::ByteSlice;
use framefeed_io::files;
use framefeed_manifest::ShardWriter;
use rayon::prelude::*;
use serde_json::{Map, Value};

use crate::job::{Job, JobConfig, JobPart, Progress};
use crate::staging::Staging;

/// The utterances that are read at once.
const ROUND: usize = 128;

/// Writes a corpus's audio, texts and numbers as WebDataset shards, each with its index.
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
    /// The number of utterances in them.
    pub utterances: usize,
}

/// What a stream becomes.
#[derive(Clone, Copy, PartialEq)]
enum PackedAs {
    Audio,
    Text,
    Numbers,
    LeftOut,
}

impl PackedAs {
    fn of(stream: &StreamInfo, has_original: bool) -> Self {
        match (stream.storage, stream.alignment) {
            _ if stream.is_waveform() => Self::Audio,
            _ if has_original => Self::Text,
            (Storage::Dense, Alignment::Free) if stream.is_annotation => Self::Numbers,
            _ => Self::LeftOut,
        }
    }
}

struct Packer<'a> {
    corpus: &'a Corpus,
    streams: Vec<(&'a StreamInfo, PackedAs)>,
    pcm16: bool,
}

type Utterance<'a> = (Vec<(&'a str, Bytes)>, Map<String, Value>);

impl<'a> Packer<'a> {
    fn new(corpus: &'a Corpus, pcm16: bool) -> Result<Self> {
        let first = corpus.lengths().expect("every format has an index").chunk_of(0);
        let field = |(number, stream)| {
            (
                stream,
                PackedAs::of(stream, !stream.is_waveform() && corpus.original(first, 0, number).is_some()),
            )
        };
        let streams: Vec<_> = corpus.untouched_streams().enumerate().map(field).collect();
        if !streams.iter().any(|(_, field)| *field == PackedAs::Audio) {
            return Err(
                Error::config("no stream is audio").note("`framefeed convert` rewrites stored features")
            );
        }
        for (stream, _) in streams.iter().filter(|(_, field)| *field == PackedAs::LeftOut) {
            log::warn!(
                "stream `{}` is left out, since it is no audio, text or number; its own files can still be joined by key",
                stream.name
            );
        }
        Ok(Self { corpus, streams, pcm16 })
    }

    fn wav(&self, samples: &DenseSamples, stream: &StreamInfo) -> Result<Bytes> {
        let (values, rate) = (samples.to_vec(), stream.rate().map_or(0, |rate| rate.hertz().round() as u32));
        let fits = |value: &f32| f32::from((value * 32768.0) as i16) == value * 32768.0;
        let write = if self.pcm16 || values.iter().all(fits) { wav_bytes } else { float_wav_bytes };
        write(&values, rate, stream.dim()).map(Bytes::from)
    }

    /// All its audio is decoded, so that none that is damaged gets into a shard.
    fn read(&self, loaded: &LoadedChunk<'_>, chunk: usize, sequence: usize) -> Result<Utterance<'a>> {
        let (mut audio, mut fields) = (Vec::new(), Map::new());
        for (number, (&(stream, field), samples)) in
            self.streams.iter().zip(loaded.read_untouched(sequence)?).enumerate()
        {
            let original = self.corpus.original(chunk, sequence, number).transpose()?;
            let value = match (field, original, &samples) {
                (PackedAs::Audio, original, Samples::Dense(waveform)) => {
                    audio.push((&*stream.name, original.map_or_else(|| self.wav(waveform, stream), Ok)?));
                    continue;
                }
                (PackedAs::Text, Some(text), _) => text.to_str_lossy().into(),
                (PackedAs::Numbers, _, Samples::Dense(numbers)) if numbers.len() != 1 => {
                    let message = format!("stream `{}` is an array, which a shard cannot hold", stream.name);
                    return Err(Error::config(message).note("leave it out of the config"));
                }
                (PackedAs::Numbers, _, Samples::Dense(numbers)) if stream.dim() == 1 => {
                    numbers.to_vec_f64()[0].into()
                }
                (PackedAs::Numbers, _, Samples::Dense(numbers)) => numbers.to_vec_f64().into(),
                (PackedAs::LeftOut, ..) => continue,
                _ => {
                    return Err(Error::config(format!(
                        "stream `{}` is a text in one corpus, but not in all",
                        stream.name
                    )));
                }
            };
            fields.insert(stream.name.clone(), value);
        }
        Ok((audio, fields))
    }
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

    fn append(&mut self, key: &[u8], (audio, fields): Utterance<'_>) -> Result<()> {
        self.open.take_if(|shard| shard.size() >= self.size).map_or(Ok(()), ShardWriter::finish)?;
        let shard = match self.open.take() {
            Some(shard) => shard,
            None => ShardWriter::create(self.staging.path_for(&shard_name(self.count)))
                .inspect(|_| self.count += 1)?,
        };
        self.utterances += 1;
        self.open.insert(shard).append(key, &audio, fields)
    }
}

impl Job for PackJob {
    type Partial = StagedShards;
    type Merged = PackedShards;

    fn run(&self, part: JobPart, progress: &dyn Progress) -> Result<StagedShards> {
        let mut shards = StagedShards::within(&self.folder, self.shard_bytes)?;
        let corpus = Builder::from(self.config.of_part(part)).open_corpus()?;
        let packer = Packer::new(&corpus, self.pcm16)?;
        progress.start(corpus.lengths().map(|lengths| lengths.all().len() as u64), "utterances");
        for chunk in 0..corpus.num_chunks() {
            let loaded = corpus.load_chunk(chunk)?;
            for round in Vec::from_iter(0..loaded.num_sequences()).chunks(ROUND) {
                let read: Vec<_> =
                    round.par_iter().map(|&sequence| packer.read(&loaded, chunk, sequence)).collect();
                for (&sequence, utterance) in round.iter().zip(read) {
                    match utterance {
                        Err(error) => corpus.skip(chunk, sequence, error)?,
                        Ok(utterance) => shards.append(&corpus.key(chunk, sequence), utterance)?,
                    }
                    progress.advance(1);
                }
            }
        }
        shards.open.take().map_or(Ok(()), ShardWriter::finish).map(|()| shards)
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
