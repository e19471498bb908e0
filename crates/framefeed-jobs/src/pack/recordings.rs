//! Packs examples as their corpus lists them, with their supervisions, so that they can be cut and joined again.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Mutex;

use framefeed::{Bytes, Channel, Config, Deserializer, Error, ErrorKind, Result, Storage, StreamInfo};
use framefeed_audio::{AudioInput, BareSamples, SampleType};
use framefeed_core::bstr::ByteSlice;
use framefeed_core::sync::lock;
use framefeed_core::{Example, Field};
use framefeed_corpus::{Clip, FieldStream, SPEAKER_SCOPE, read_text_file};
use framefeed_manifest::TRACKS_SUFFIX;
use rayon::prelude::*;
use serde_json::{Map, Value};

use super::coding::{AudioCoding, Depth, Written};
use super::sample::{AudioFile, PackedSample, numbers_as_json};
use crate::recordings::{RecordingAudio, Recordings};

pub(super) struct RecordingPacker<'a> {
    config: &'a Config,
    recordings: &'a Recordings,
    streams: Vec<StreamInfo>,
    coding: AudioCoding,
    /// Where compressed recordings wait for their shard.
    scratch: PathBuf,
}

impl<'a> RecordingPacker<'a> {
    pub(super) fn new(
        config: &'a Config,
        recordings: &'a Recordings,
        coding: AudioCoding,
        scratch: PathBuf,
    ) -> Result<Self> {
        let (corpora, streams) = (&recordings.corpora, recordings.corpora.streams());
        if (0..streams.len()).all(|stream| corpora.clip_reader(stream).is_none()) {
            return Err(
                Error::config("no stream is audio").note("`framefeed convert` rewrites stored features")
            );
        }
        let is_joined =
            |stream| corpora.field_of(0, stream).is_none() && text_of(&**corpora, 0, stream).is_none();
        let inner = (0..streams.len()).filter(|&own| corpora.holds_arrays(own) || is_joined(own));
        let outer = recordings.others.iter().filter(|own| text_of(&**own.deserializer(), 0, 0).is_none());
        for stream in inner.map(|own| streams[own].clone()).chain(outer.flat_map(|own| own.streams())) {
            log::warn!(
                "stream `{}` is left out, since it is no field of audio, text or numbers",
                stream.name
            );
        }
        Ok(Self { config, recordings, streams, coding, scratch })
    }

    pub(super) fn read(&self, key: &[u8]) -> Result<PackedSample> {
        let corpora = &self.recordings.corpora;
        let sequence = corpora.find(key).expect("the key is one of theirs");
        let example = corpora.example(sequence)?;
        self.refuse_turns_of_one_channel(&example)?;
        Ok(PackedSample {
            audio: self.files(key, sequence, &example)?,
            fields: self.fields(key, sequence, &example)?,
            supervisions: Some(example.supervisions),
            regions: example.regions,
        })
    }

    /// A file is copied with all its channels, and the others would be read with the turns of this one.
    fn refuse_turns_of_one_channel(&self, example: &Example<'_, Clip>) -> Result<()> {
        let picks =
            self.config.streams.values().any(|own| matches!(own.audio.channel, Some(Channel::One(_))));
        let has_all_channels = example.tracks.iter().any(|track| track.clip.channel.is_none());
        if picks && has_all_channels && example.supervisions.iter().any(|own| own.field("channel").is_some())
        {
            return Err(Error::config(
                "audio.channel leaves only that channel's turns, but a shard would hold every channel",
            )
            .note("list each channel as a row, with a `channel` column, and it is packed by itself")
            .for_key(&example.key));
        }
        Ok(())
    }

    /// A file for each field of audio, and one more for the tracks of a mixture if a stream keeps those apart.
    fn files(
        &self,
        key: &[u8],
        sequence: usize,
        example: &Example<'_, Clip>,
    ) -> Result<Vec<(String, AudioFile)>> {
        let (streams, mut files) = (self.recordings.audio_streams(sequence), Vec::new());
        let field_of = |stream| self.recordings.corpora.field_of(sequence, stream).expect("it reads a field");
        for &stream in &streams {
            let (audio, field) = (self.recordings.audio(sequence, example, stream)?, field_of(stream));
            let of_sum = streams.iter().copied().find(|&other| other != stream && field_of(other) == field);
            let of_sum = of_sum.map(|other| &self.streams[other]);
            let name = match audio.reader.separate_tracks() {
                None | Some(1) => field.into(),
                Some(_) if of_sum.is_some() && audio.clip.num_tracks() == 1 => continue,
                // A reader makes the mixture of its tracks again.
                Some(_)
                    if of_sum
                        .is_some_and(|sum| sum.dim() > 1 || sum.rate() != self.streams[stream].rate()) =>
                {
                    let message = format!(
                        "`{}` has the tracks of `{field}` at another rate or with fewer channels than their sum",
                        self.streams[stream].name
                    );
                    return Err(Error::config(message).note("a shard keeps them in one form"));
                }
                Some(_) => format!("{field}{TRACKS_SUFFIX}"),
            };
            files.push((name, self.file(key, audio, stream)?));
        }
        Ok(files)
    }

    /// Each field that the example has itself, under its own name and that of its stream. The others are in its
    /// supervisions.
    fn fields(&self, key: &[u8], sequence: usize, example: &Example<'_, Clip>) -> Result<Map<String, Value>> {
        let (corpora, mut fields, mut aliases) = (&self.recordings.corpora, Map::new(), Vec::new());
        let value_of = |field: &str| match example.field(field) {
            Ok(Field::Value(value)) => Ok(Some(value.clone())),
            Ok(Field::File(file)) => read_text_file(corpora.io(), file).map(Some),
            _ => Ok(None),
        };
        for field in corpora.field_streams().flat_map(FieldStream::other_fields) {
            if let Some(value) = value_of(field)? {
                fields.insert(field.into(), value.text()?.into());
            }
        }
        for (number, stream) in self.streams.iter().enumerate() {
            let Some(field) = corpora.field_of(sequence, number) else {
                let text = text_of(&**corpora, sequence, number).transpose()?;
                fields.extend(text.map(|text| (stream.name.clone(), text)));
                continue;
            };
            let Some(value) = value_of(field)? else { continue };
            let value = match stream.storage {
                _ if self.is_read_as_numbers_and_text(sequence, field) => as_written(field, value.text()?)?,
                Storage::Dense => numbers_as_json(value.numbers()?),
                _ => value.text()?.into(),
            };
            let table = self.config.streams.get(&stream.name);
            let names = table.into_iter().flat_map(|own| [&*stream.name, own.own_field(&stream.name)]);
            aliases.extend(names.map(|name| (name, value.clone())));
            fields.insert(field.into(), value);
        }
        for (name, value) in aliases {
            fields.entry(name).or_insert(value);
        }
        // In turns alone, a short name such as `19` would be taken to hold only within its recording.
        if let ([only], None, Err(_)) =
            (&example.supervisions[..], &self.config.windows, example.field(SPEAKER_SCOPE))
        {
            only.speaker().into_iter().for_each(|name| _ = fields.entry("speaker").or_insert(name.into()));
        }
        for other in self.recordings.others.iter().map(|source| &**source.deserializer()) {
            let text = other.find(key).and_then(|own| text_of(other, own, 0)).transpose()?;
            fields.extend(text.map(|text| (other.streams().swap_remove(0).name, text)));
        }
        Ok(fields)
    }

    fn is_read_as_numbers_and_text(&self, sequence: usize, field: &str) -> bool {
        let corpora = &self.recordings.corpora;
        let readers = || {
            let all = self.streams.iter().enumerate();
            all.filter(|&(number, _)| corpora.field_of(sequence, number) == Some(field))
                .map(|(_, stream)| stream.storage)
        };
        readers().any(|own| own == Storage::Dense)
            && (readers().any(|own| own != Storage::Dense)
                || corpora.field_streams().flat_map(FieldStream::other_fields).any(|own| own == field))
    }

    /// The recording's own file, or else one of its stream. All of it is decoded first, to find any damage.
    fn file(&self, key: &[u8], audio: RecordingAudio, stream: usize) -> Result<AudioFile> {
        let original = audio.reader.whole_file(&audio.clip)?.filter(|_| self.coding.copies());
        let is_copied = original.is_some();
        let depth_of = |own: Vec<f32>| if is_copied { Depth::default() } else { self.coding.depth_of(&own) };
        let blocks = audio.blocks();
        let outcomes: Vec<_> = blocks.par_iter().map(|block| audio.decode(block).map(depth_of)).collect();
        // Damage costs a reader only the windows that have it, and so must not cost the whole recording here.
        let may_have_damage = original.is_some()
            && self.config.windows.is_some()
            && !self.config.strict
            && outcomes.iter().any(Result::is_ok);
        let mut depth = Depth::default();
        for (block, outcome) in blocks.iter().zip(outcomes) {
            match outcome {
                Err(fault) if may_have_damage && fault.is_skippable() => {
                    let [start, end] = [block.start, block.end].map(|own| audio.seconds(own));
                    log::warn!("copied with damage between {start} and {end} s: {}", fault.for_key(key));
                }
                outcome => depth = depth.max(outcome?),
            }
        }
        if let Some(original) = original {
            return Ok(AudioFile(original));
        }
        let (rate, channels) = (audio.reader.rate(), self.streams[stream].dim());
        let fits = match self.coding.written(depth) {
            Written::Wav { has_16_bits } => has_16_bits,
            Written::Compressed(how) => {
                let mut file = BufWriter::new(tempfile::tempfile_in(&self.scratch)?);
                how.write(
                    (rate, channels, audio.len),
                    blocks.iter().map(|block| audio.decode(block)),
                    &mut file,
                )?;
                let size = file.stream_position()?;
                let file = Mutex::new(file.into_inner().map_err(std::io::Error::from)?);
                return Ok(AudioFile(Box::new(ScratchFile { file, size })));
            }
        };
        let sample_type = if fits { SampleType::I16 } else { SampleType::F32 };
        let form = BareSamples { sample_type, rate, channels, is_planar: false };
        let wav = form.as_wav(DecodedSamples { audio, form }).map_err(|error| match error.kind() {
            ErrorKind::Limit if !fits => error.note("--pcm16 halves it"),
            _ => error,
        });
        Ok(AudioFile(Box::new(wav?)))
    }
}

/// Numbers as JSON that is spelt as they are, since a template would not get its `2` back from `2.0`.
fn as_written(field: &str, text: &str) -> Result<Value> {
    let numbers =
        text.parse::<Value>().ok().filter(|own| serde_json::to_string(own).is_ok_and(|own| own == text));
    numbers.ok_or_else(|| {
        Error::config(format!(
            "`{field}` is read as numbers and as text, and a shard cannot keep {text:?} as both"
        ))
        .note("pack without its stream of numbers, and give that stream a `dim` when reading the shards")
    })
}

/// The text that a stream with files of its own is made from. `None` if it is not of text.
fn text_of(source: &dyn Deserializer, sequence: usize, stream: usize) -> Option<Result<Value>> {
    let original = (!source.streams()[stream].is_waveform()).then(|| source.original(sequence, stream))??;
    Some(original.map(|text| text.to_str_lossy().into()))
}

/// A file without a name, which keeps a long recording out of memory.
struct ScratchFile {
    file: Mutex<File>,
    size: u64,
}

impl AudioInput for ScratchFile {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let (mut file, mut bytes) = (lock(&self.file), vec![0; (range.end - range.start) as usize]);
        file.seek(SeekFrom::Start(range.start))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

/// The samples of a WAV file, which are decoded as they are read.
struct DecodedSamples {
    audio: RecordingAudio,
    form: BareSamples,
}

impl DecodedSamples {
    fn row_bytes(&self) -> u64 {
        (self.form.sample_type.size() * self.form.channels) as u64
    }
}

impl AudioInput for DecodedSamples {
    fn size(&self) -> u64 {
        self.audio.len * self.row_bytes()
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        let rows = range.start / self.row_bytes()..range.end.div_ceil(self.row_bytes());
        let samples = self.audio.decode(&rows)?.into_iter();
        let bytes: Bytes = match self.form.sample_type {
            SampleType::I16 => {
                samples.flat_map(|own| ((own * 32768.0).round_ties_even() as i16).to_le_bytes()).collect()
            }
            _ => samples.flat_map(f32::to_le_bytes).collect(),
        };
        let first = rows.start * self.row_bytes();
        bytes.read(range.start - first..range.end - first)
    }
}
