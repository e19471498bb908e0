//! `framefeed pack`: writes a corpus as WebDataset shards with their index.

use std::path::{Path, PathBuf};

use clap::Args;
use framefeed::audio::{float_wav_bytes, wav_bytes};
use framefeed::bstr::ByteSlice;
use framefeed::manifest::ShardWriter;
use framefeed::{
    Alignment, Builder, Bytes, Corpus, DenseSamples, Error, LoadedChunk, Result, Samples, Storage,
    StreamInfo, files,
};
use rayon::prelude::*;
use serde_json::{Map, Value};

use crate::arguments::ConfigArguments;
use crate::extract::is_waveform;
use crate::output::{Outcome, counted, progress, say};

const EXAMPLES: &str = "Examples:
  framefeed pack train.toml -o shards/
  framefeed pack LibriSpeech/train-clean-100 -o shards/ --size-mb 1024";

/// The utterances that are read at once.
const ROUND: usize = 128;

/// Write a corpus's audio, texts and numbers as WebDataset shards, each with its index
///
/// Each stream becomes the field of its name, but audio that is alone becomes `audio`. Whole audio files are
/// copied as they are; segments and pipes become WAV. The shards appear only once all are complete.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Pack {
    #[command(flatten)]
    config: ConfigArguments,
    /// The folder for the shards
    #[arg(short, long, value_name = "FOLDER")]
    output: PathBuf,
    /// Start another shard after this many MiB
    #[arg(long, value_name = "N", default_value_t = 512, value_parser = clap::value_parser!(u32).range(1..))]
    size_mb: u32,
    /// Round to 16 bits the audio that cannot be copied [default: floats where 16 bits would change it]
    #[arg(long)]
    pcm16: bool,
}

/// What a stream becomes.
#[derive(Clone, Copy, PartialEq)]
enum Field {
    Audio,
    Text,
    Numbers,
    LeftOut,
}

impl Field {
    fn of(stream: &StreamInfo, has_original: bool) -> Self {
        match (stream.storage, stream.alignment) {
            _ if is_waveform(stream) => Self::Audio,
            _ if has_original => Self::Text,
            (Storage::Dense, Alignment::Free) if stream.is_annotation => Self::Numbers,
            _ => Self::LeftOut,
        }
    }
}

struct Packer<'a> {
    corpus: &'a Corpus,
    streams: Vec<(&'a StreamInfo, Field)>,
    pcm16: bool,
}

type Utterance<'a> = (Vec<(&'a str, Bytes)>, Map<String, Value>);

impl<'a> Packer<'a> {
    fn new(corpus: &'a Corpus, pcm16: bool) -> Result<Self> {
        let first = corpus.lengths().expect("every format has an index").chunk_of(0);
        let field = |(number, stream)| {
            (stream, Field::of(stream, !is_waveform(stream) && corpus.original(first, 0, number).is_some()))
        };
        let streams: Vec<_> = corpus.untouched_streams().enumerate().map(field).collect();
        if !streams.iter().any(|(_, field)| *field == Field::Audio) {
            return Err(
                Error::config("no stream is audio").note("`framefeed convert` rewrites stored features")
            );
        }
        for (stream, _) in streams.iter().filter(|(_, field)| *field == Field::LeftOut) {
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
                (Field::Audio, original, Samples::Dense(waveform)) => {
                    audio.push((&*stream.name, original.map_or_else(|| self.wav(waveform, stream), Ok)?));
                    continue;
                }
                (Field::Text, Some(text), _) => text.to_str_lossy().into(),
                (Field::Numbers, _, Samples::Dense(numbers)) if stream.dim() == 1 => {
                    numbers.to_vec_f64()[0].into()
                }
                (Field::Numbers, _, Samples::Dense(numbers)) => numbers.to_vec_f64().into(),
                (Field::LeftOut, ..) => continue,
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

/// Shards in a hidden folder.
struct Shards {
    hidden: tempfile::TempDir,
    size: u64,
    open: Option<ShardWriter>,
    count: usize,
}

impl Shards {
    fn name(number: usize) -> String {
        format!("shard-{number:06}.tar")
    }

    fn beside(folder: &Path, size: u64) -> Result<Self> {
        if files::remote::url(folder).is_some() {
            return Err(Error::config("framefeed writes only local files: upload the shards afterwards")
                .in_file(folder));
        }
        let hidden = std::fs::create_dir_all(folder)
            .and_then(|()| tempfile::Builder::new().prefix(".framefeed-").tempdir_in(folder));
        let hidden = hidden.map_err(|error| Error::from(error).in_file(folder))?;
        let is_shard = |path: &PathBuf| {
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"shard-"))
        };
        match files::list(folder)?.into_iter().find(is_shard) {
            Some(shard) => {
                Err(Error::config("the folder has shards already: remove them, or name another")
                    .in_file(shard))
            }
            None => Ok(Self { hidden, size, open: None, count: 0 }),
        }
    }

    fn append(&mut self, key: &[u8], (audio, fields): Utterance<'_>) -> Result<()> {
        self.open.take_if(|shard| shard.size() >= self.size).map_or(Ok(()), ShardWriter::finish)?;
        let shard = match self.open.take() {
            Some(shard) => shard,
            None => ShardWriter::create(self.hidden.path().join(Self::name(self.count)))
                .inspect(|_| self.count += 1)?,
        };
        self.open.insert(shard).append(key, &audio, fields)
    }

    /// Gives the pattern for them all.
    fn publish(self, folder: &Path) -> Result<PathBuf> {
        self.open.map_or(Ok(()), ShardWriter::finish)?;
        for name in (0..self.count).map(Self::name) {
            std::fs::rename(self.hidden.path().join(&name), folder.join(&name))
                .map_err(|error| Error::from(error).in_file(folder))?;
        }
        Ok(folder.join(format!("shard-{{000000..{:06}}}.tar", self.count - 1)))
    }
}

impl Pack {
    pub(crate) fn run(self) -> Outcome {
        let config = self.config.load()?;
        let mut shards = Shards::beside(&self.output, u64::from(self.size_mb) << 20)?;
        let corpus = Builder::from(config).open_corpus()?;
        let packer = Packer::new(&corpus, self.pcm16)?;
        let total = corpus.lengths().map_or(0, |lengths| lengths.all().len());
        let (bar, mut skipped) = (progress(Some(total as u64), "utterances"), 0);
        for chunk in 0..corpus.num_chunks() {
            let loaded = corpus.load_chunk(chunk)?;
            for round in Vec::from_iter(0..loaded.num_sequences()).chunks(ROUND) {
                let read: Vec<_> =
                    round.par_iter().map(|&sequence| packer.read(&loaded, chunk, sequence)).collect();
                for (&sequence, utterance) in round.iter().zip(read) {
                    match utterance {
                        Err(error) => {
                            bar.suspend(|| corpus.skip(chunk, sequence, error))?;
                            skipped += 1;
                        }
                        Ok(utterance) => shards.append(&corpus.key(chunk, sequence), utterance)?,
                    }
                    bar.inc(1);
                }
            }
        }
        drop(bar);
        log::info!(
            "packed {} into {}",
            counted(total - skipped, "utterance"),
            counted(shards.count, "shard")
        );
        say!("{}", shards.publish(&self.output)?.display());
        Ok(())
    }
}
