use std::io::Write;
use std::path::{Path, PathBuf};

use framefeed_core::{Error, ErrorKind, Result};
use framefeed_io::Deserializer;
use framefeed_io::files::InputFiles;
use framefeed_kaldi::{KaldiDeserializer, KaldiOptions};

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path().join(name), bytes).unwrap();
        self.path().join(name)
    }

    pub fn options(&self, path: &str) -> KaldiOptions {
        KaldiOptions::default().files(InputFiles::new(self.path(), path))
    }

    pub fn open(&self, path: &str) -> Result<KaldiDeserializer> {
        KaldiDeserializer::open("features", &self.options(path))
    }
}

pub fn int(value: i32) -> Vec<u8> {
    [&[4][..], &value.to_le_bytes()].concat()
}

pub fn floats(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub fn doubles(values: &[f64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub fn binary(key: &str, token: &str, counts: &[i32], data: &[u8]) -> Vec<u8> {
    let counts: Vec<u8> = counts.iter().flat_map(|&count| int(count)).collect();
    [key.as_bytes(), b" \0B", token.as_bytes(), &counts, data].concat()
}

pub fn matrix(key: &str, columns: i32, values: &[f32]) -> Vec<u8> {
    binary(key, "FM ", &[values.len() as i32 / columns, columns], &floats(values))
}

pub fn compressed(key: &str, token: &str, scale: [f32; 2], shape: [i32; 2], data: &[u8]) -> Vec<u8> {
    binary(key, token, &[], &[&floats(&scale), shape.map(i32::to_le_bytes).as_flattened(), data].concat())
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// The values of every usable sequence.
pub fn values(features: &KaldiDeserializer) -> Vec<Vec<f32>> {
    let index = features.index().unwrap();
    let usable = (0..index.len()).filter(|&sequence| index.fault(sequence).is_none());
    usable.map(|sequence| features.read(sequence).unwrap().to_vec()).collect()
}

pub fn fault(deserializer: &impl Deserializer, key: &str) -> Error {
    let index = deserializer.index().unwrap();
    index.fault(index.find(key.as_bytes()).expect("the key is listed")).expect("it has a fault").clone()
}

#[track_caller]
pub fn assert_says(error: impl Into<Option<Error>>, kind: ErrorKind, parts: &[&str]) {
    let error = error.into().expect("an error");
    assert_eq!(error.kind(), kind, "{error}");
    for part in parts {
        assert!(error.to_string().contains(part), "{part:?} is not in: {error}");
    }
}
