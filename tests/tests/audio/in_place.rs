//! A plain waveform of integers is decoded into its batch, and must equal one that is copied there.

use std::ops::Range;
use std::sync::Arc;

use framefeed::{
    Alignment, AudioDecoder, Chunk, DenseSamples, Deserializer, Index, Indexed, RawSamples, Samples, Source,
    StreamInfo,
};
use framefeed_audio::wav_bytes;
use framefeed_tests::{drain, keys, values};

use super::*;

const LAYOUTS: [&str; 3] = ["batch.layout='packed'", "batch.layout='padded'", "batch.layout='time-major'"];

/// The number of sequences. Doubles are always copied, so they show what the batches must hold.
#[track_caller]
fn read_both_ways(folder: &Folder, settings: &[&str]) -> usize {
    let mut count = 0;
    for layout in LAYOUTS {
        let read = |dtype| folder.read(&[settings, &[layout, dtype]].concat()).unwrap();
        let batches = read("streams.x.dtype='f32'");
        assert!(batches == read("streams.x.dtype='f64'"), "{layout} {settings:?}");
        count = keys(&batches).len();
    }
    count
}

fn write(folder: &Folder, name: &str, len: usize, channels: usize) {
    folder.write(name, wav_bytes(&noise(len as u64, len * channels), RATE, channels).unwrap());
}

#[test]
fn whatever_is_done_to_a_waveform_still_is() {
    let folder = empty();
    (0..5).for_each(|number| write(&folder, &format!("wav/{number}.wav"), 1000 - 100 * number, 2));
    for setting in [
        "strict=true",
        "streams.x.audio.channel='all'",
        "streams.x.audio.channel=1",
        "streams.x.audio.rate=16000",
        "streams.x.audio.normalize=true",
        "streams.x.context=[1,0]",
        "streams.y={format='audio',path='wav'}",
        "batch.crop_seconds=0.1",
    ] {
        assert_eq!(read_both_ways(&folder, &["batch.max_sequences=2", setting]), 5);
    }
}

#[test]
fn one_that_proves_damaged_leaves_the_others_whole() {
    let flac = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/framefeed-audio/tests/fixtures/mono.flac");
    let flac = std::fs::read(flac).unwrap();
    for damaged in 0..3 {
        let folder = empty();
        for number in 0..3 {
            let mut bytes = flac.clone();
            bytes[flac.len() * 2 / 3] ^= u8::from(number == damaged);
            folder.write(&format!("wav/{number}.flac"), bytes);
        }
        assert!(corpus(&folder, &[]).unwrap().report().skipped.is_empty());
        assert_eq!(read_both_ways(&folder, &["max_errors=1"]), 2);
        let error = |dtype| folder.read(&["strict=true", dtype]).unwrap_err().to_string();
        assert_eq!(error("streams.x.dtype='f32'"), error("streams.x.dtype='f64'"));
    }
}

/// Three pairs of aligned ramps that are declared to have 100 samples. The second `y` has only 90.
struct Pairs(Index);

struct PairChunk;

/// A ramp of so many samples, which can only be decoded in place.
struct Ramp(u32);

impl Deserializer for Pairs {
    fn streams(&self) -> Vec<StreamInfo> {
        let stream = |name| StreamInfo::dense(name, [1]).alignment(Alignment::Frames);
        Vec::from(["x", "y"].map(|name| stream(name).indexed(Indexed::AsDeclared)))
    }

    fn num_chunks(&self) -> usize {
        1
    }

    fn load_chunk(self: Arc<Self>, _: usize) -> Result<Box<dyn Chunk>> {
        Ok(Box::new(PairChunk))
    }

    fn index(&self) -> Option<&Index> {
        Some(&self.0)
    }

    fn decodes(&self) -> bool {
        true
    }
}

impl Chunk for PairChunk {
    fn num_sequences(&self) -> usize {
        3
    }

    fn sequence(&self, _: usize) -> Result<Vec<Samples>> {
        panic!("a reader opens its sequences")
    }

    fn open(&self, number: usize) -> Result<Vec<RawSamples>> {
        let copied = |len| RawSamples::audio(len, move |_| DenseSamples::from_f32(Ramp(len).values(), 1));
        let x = if number < 2 { RawSamples::from_decoder(100, Ramp(100)) } else { copied(100) };
        Ok(vec![x, copied(if number == 1 { 90 } else { 100 })])
    }
}

impl Ramp {
    fn values(&self) -> Vec<f32> {
        (1..=self.0).map(|at| at as f32).collect()
    }
}

impl AudioDecoder for Ramp {
    fn decode(&self, _: Range<u32>) -> Result<DenseSamples> {
        panic!("a plain waveform is decoded into its batch")
    }

    fn decode_into(&self, out: &mut [f32]) -> Option<Result<()>> {
        out.copy_from_slice(&self.values());
        Some(Ok(()))
    }
}

#[test]
fn one_that_is_then_cut_to_fit_another_stream_keeps_its_start() {
    let mut index = Index::new(2);
    [b"a", b"b", b"c"].into_iter().for_each(|key| index.push(key, &[100, 100]));
    index.end_chunk();
    let (pairs, folder) = (Arc::new(Pairs(index)), Folder::empty());
    let config =
        "order.shuffle = false\nlength_tolerance = 10\nbatch.max_sequences = 3\nstreams = { x = {}, y = {} }";
    folder.write("train.toml", config);
    for layout in &LAYOUTS[..2] {
        let builder = folder.builder(&[layout]).unwrap().source(Source::shared(pairs.clone()));
        let batches = drain(&mut builder.open().unwrap()).unwrap();
        let expected = [100, 90, 100].into_iter().flat_map(|len| Ramp(len).values()).map(f64::from);
        assert_eq!(values(&batches, 0), Vec::from_iter(expected), "{layout}");
    }
}
