use std::path::PathBuf;

use framefeed_core::sync::ReadOnce;

use framefeed_core::{Bytes, Error, Location, Result, Samples, StreamInfo};
use framefeed_io::files::{Found, StampedFile};
use framefeed_io::{Deserializer, chunks_from_index};

use super::parser::Parser;
use super::scan::CtfScan;
use super::{CtfOptions, CtfStream};

/// The streams of CTF files, all parsed in one pass.
///
/// A sequence's key is its id. Without ids, it is the sequence's number, from 0 and through all
/// the files. Opening checks every value, and keeps up to [`keep_bytes`](field@CtfOptions::keep_bytes).
pub struct CtfDeserializer {
    streams: Vec<CtfStream>,
    sources: Vec<Found>,
    scan: CtfScan,
    texts: Vec<ReadOnce<Bytes>>,
}

impl CtfDeserializer {
    /// Checks and indexes the files. Fields that no stream names are passed over.
    ///
    /// A sequence that cannot be used is a fault in the [index](Deserializer::index). A file that is not CTF, or that
    /// lacks a stream's field altogether, is an error.
    pub fn open(streams: &[CtfStream], options: &CtfOptions) -> Result<Self> {
        if streams.is_empty() {
            return Err(Error::config("a CTF deserializer needs at least one stream"));
        }
        streams.iter().try_for_each(CtfStream::validate)?;
        let sources = options.files.find()?;
        let scan: CtfScan = options.files.io.get_or_scan_stamped(
            &("ctf", &sources, streams, options.skip_sequence_ids),
            || CtfScan::new(&sources, streams, options),
            |scan| scan.files.iter().map(|file| file.stamped.clone()).collect(),
        )?;
        let texts = sources.iter().map(|_| ReadOnce::default()).collect();
        Ok(Self { streams: streams.to_vec(), sources, scan, texts })
    }

    /// The samples of a sequence of the [index](Deserializer::index): one entry for each stream.
    pub fn read(&self, sequence: usize) -> Result<Vec<Samples>> {
        let index = &self.scan.index;
        index.check_usable(sequence)?;
        let samples = self.scan.kept(sequence).unwrap_or_else(|| self.parse_again(sequence));
        samples.map_err(|error| error.at(self.locate(sequence)).for_key(index.key(sequence)))
    }

    fn parse_again(&self, sequence: usize) -> Result<Vec<Samples>> {
        let (number, range) = self.scan.extent(sequence);
        let (file, lengths) = (&self.scan.files[number], self.scan.index.lengths(sequence));
        let text = self.texts[number].get_or_read(|| file.stamped.read_text());
        let text = text.as_ref().map_err(Clone::clone)?;

        let (mut parser, mut unchanged) = (Parser::new(&self.streams), None);
        if text.len() == file.size {
            parser.parse(&text[range], file.by_id, |_, found| {
                unchanged = Some(unchanged.is_none() && found.is_ok_and(|found| found == lengths));
            });
        }
        if unchanged != Some(true) {
            return Err(Error::malformed("the file has changed since it was opened"));
        }
        parser
            .columns
            .into_iter()
            .zip(lengths)
            .map(|(column, &len)| column.finish()?.slice(0..len as usize))
            .collect()
    }
}

impl Deserializer for CtfDeserializer {
    chunks_from_index!(scan.index, std::convert::identity);

    fn streams(&self) -> Vec<StreamInfo> {
        self.streams.iter().map(CtfStream::info).collect()
    }

    fn locate(&self, sequence: usize) -> Option<Location> {
        Some(self.scan.locate(sequence, &self.sources))
    }

    fn reads(&self, file: &StampedFile) -> bool {
        self.scan.files.iter().any(|own| own.stamped == *file)
    }

    fn input_files(&self) -> Vec<PathBuf> {
        self.sources.iter().map(|source| source.path.clone()).collect()
    }
}
