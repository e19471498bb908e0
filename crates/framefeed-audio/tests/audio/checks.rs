//! Decodes files in memory, and states what is expected of them.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use framefeed_audio::{AudioInfo, AudioInput, Channel, Recording};
use framefeed_core::{Bytes, Error, ErrorKind, Result};

pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// All channels of a whole file.
pub fn decode(file: &[u8]) -> Result<(AudioInfo, Vec<f32>)> {
    let (file, mut samples) = (Bytes::copy_from_slice(file), Vec::new());
    let recording = Recording::open(&file)?;
    recording.read(&file, 0..recording.info().len, Channel::All, &mut samples)?;
    Ok((*recording.info(), samples))
}

#[track_caller]
pub fn samples(file: &[u8]) -> Vec<f32> {
    decode(file).unwrap().1
}

#[track_caller]
pub fn refused(file: &[u8], kind: ErrorKind, words: &str) -> Error {
    let error = decode(file).map(|(info, _)| info).unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
    error
}

pub fn largest_difference(a: &[f32], b: &[f32]) -> f32 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
}

#[track_caller]
pub fn assert_segments_equal_the_whole(file: &[u8], tolerance: f32) {
    let ((AudioInfo { len, channels, .. }, whole), file) =
        (decode(file).unwrap(), Bytes::copy_from_slice(file));
    let (recording, mut random, mut segment) = (Recording::open(&file).unwrap(), Random(len), Vec::new());
    let starts = [len - 1, 0].into_iter().chain((0..12).map(|_| random.below(len as usize) as u64));
    for (start, most) in starts.zip([1, 1, 700, 5000].into_iter().cycle()) {
        let range = start..len.min(start + most);
        recording.read(&file, range.clone(), Channel::All, &mut segment).unwrap();
        let apart =
            largest_difference(&segment, &whole[start as usize * channels..range.end as usize * channels]);
        assert!(apart <= tolerance, "{range:?} differs by {apart}");
    }
}

pub fn find(file: &[u8], pattern: &[u8]) -> usize {
    file.windows(pattern.len()).position(|window| window == pattern).unwrap()
}

pub fn patched(file: &[u8], offset: usize, bytes: &[u8]) -> Vec<u8> {
    [&file[..offset], bytes, &file[offset + bytes.len()..]].concat()
}

pub fn may_be_cut(file: &[u8]) -> bool {
    Recording::open(&Bytes::copy_from_slice(file)).unwrap().may_be_cut()
}

pub fn on_two_channels(mono: &[f32]) -> Vec<f32> {
    mono.iter().flat_map(|&sample| [sample; 2]).collect()
}

/// Each kind of tag that can end a file.
pub fn trailing_tags() -> [Vec<u8>; 5] {
    let ape = |has_header: bool| {
        let part = |flags: u32| {
            [b"APETAGEX".to_vec(), [2000, 52, 1, flags, 0, 0].map(u32::to_le_bytes).concat()].concat()
        };
        let header = if has_header { part(0xA000_0000) } else { Vec::new() };
        [header, vec![7; 20], part(u32::from(has_header) << 31)].concat()
    };
    let (lyrics, extended) =
        (b"LYRICSBEGINwords000016LYRICS200", [b"TAG+".as_slice(), &[b'x'; 223]].concat());
    [
        id3v1(),
        ape(true),
        [ape(false), id3v1()].concat(),
        [&lyrics[..], &id3v1()].concat(),
        [extended, id3v1()].concat(),
    ]
}

pub fn id3v2(len: usize) -> Vec<u8> {
    let size = [21, 14, 7, 0].map(|shift| (len >> shift & 0x7F) as u8);
    [b"ID3\x04\0\0".as_slice(), &size, &vec![0xFF; len]].concat()
}

pub fn id3v1() -> Vec<u8> {
    [b"TAG".as_slice(), &[b'x'; 125]].concat()
}

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 32) as usize % bound
    }

    pub fn signed(&mut self, bits: u32) -> i32 {
        self.below(1 << bits) as i32 - (1 << bits >> 1)
    }
}

/// An input that counts the bytes read from it.
pub struct Counted(Bytes, AtomicU64);

impl Counted {
    pub fn new(file: Vec<u8>) -> Self {
        Self(file.into(), AtomicU64::new(0))
    }

    /// The bytes read since the last call.
    pub fn take(&self) -> u64 {
        self.1.swap(0, Ordering::Relaxed)
    }
}

impl AudioInput for Counted {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.1.fetch_add(range.end - range.start, Ordering::Relaxed);
        Ok(self.0.slice(range.start as usize..range.end as usize))
    }
}
