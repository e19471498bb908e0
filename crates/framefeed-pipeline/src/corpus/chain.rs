//! Several deserializers with the same streams, read as one.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use framefeed_core::{Error, Indexed, Location, Result, Samples, StreamInfo};
use framefeed_io::files::StampedFile;
use framefeed_io::{Chunk, Deserializer, Index, Pick};

use super::needs_index;

/// The chunks of several deserializers, one after the other. [`Source::parts`](crate::Source::parts) mixes them.
pub struct Chain {
    streams: Vec<StreamInfo>,
    links: Vec<Link>,
    index: Index,
}

struct Link {
    deserializer: Arc<dyn Deserializer>,
    /// For each stream of the chain, its number in this deserializer.
    places: Arc<[usize]>,
    first_chunk: usize,
    first_sequence: usize,
}

impl Chain {
    /// Each deserializer comes with a name, and needs an index. If one has a key that an earlier one has too, all
    /// its keys become `NAME/KEY`.
    pub fn new(named: Vec<(String, Arc<dyn Deserializer>)>) -> Result<Self> {
        let mut streams =
            named.first().ok_or_else(|| Error::config("a chain needs a deserializer"))?.1.streams();
        let knows_streams = named.iter().all(|(_, own)| own.index().is_some_and(Index::has_stream_lengths));
        let mut index = if knows_streams { Index::new } else { Index::of_sequence_lengths }(streams.len());
        let mut links = Vec::new();
        for (name, deserializer) in named {
            let in_corpus = |error: Error| error.context(format_args!("corpus `{name}`"));
            let places = unite(&mut streams, &deserializer.streams()).map_err(in_corpus)?;
            let own = deserializer.index().ok_or_else(|| in_corpus(needs_index("reading corpora as one")))?;
            let (first_chunk, first_sequence) = (index.num_chunks(), index.len());
            append(&mut index, own, &name, &places);
            index.count_filtered(own.num_filtered());
            links.push(Link { deserializer, places, first_chunk, first_sequence });
        }
        index.shrink_to_fit();
        Ok(Self { streams, links, index })
    }

    fn link_of_chunk(&self, chunk: usize) -> (&Link, usize) {
        let link = &self.links[self.links.partition_point(|link| link.first_chunk <= chunk) - 1];
        (link, chunk - link.first_chunk)
    }

    fn link_of(&self, sequence: usize) -> (&Link, usize) {
        let link = &self.links[self.links.partition_point(|link| link.first_sequence <= sequence) - 1];
        (link, sequence - link.first_sequence)
    }
}

/// Finds each of `streams` among a deserializer's `own`, and adds to them what those tell.
fn unite(streams: &mut [StreamInfo], own: &[StreamInfo]) -> Result<Arc<[usize]>> {
    let names = |streams: &[StreamInfo]| streams.iter().map(|own| own.name.clone()).collect::<Vec<_>>();
    let (found, expected) = (names(own), names(streams));
    if found.iter().collect::<HashSet<_>>() != expected.iter().collect() || found.len() != expected.len() {
        return Err(Error::config(format!(
            "its streams are {found:?}, but the first corpus has {expected:?}"
        )));
    }
    let place = |stream: &mut StreamInfo| {
        let place = found.iter().position(|name| *name == stream.name).expect("the names are the same");
        let other = &own[place];
        let rate = stream.rate().or(other.rate());
        let shown = |info: &StreamInfo| {
            let storage = if info.is_strings() { "Strings".into() } else { format!("{:?}", info.storage) };
            let rate = info.rate().or(rate).map(|rate| format!(" at {rate}"));
            format!("{} of the shape {:?}{}", storage.to_lowercase(), info.shape, rate.unwrap_or_default())
        };
        if shown(other) != shown(stream) {
            let (name, found, expected) = (&stream.name, shown(other), shown(stream));
            return Err(Error::config(format!(
                "stream `{name}` is {found}, but {expected} in the first corpus"
            )));
        }
        *stream = rate.into_iter().fold(stream.clone(), StreamInfo::at_rate);
        if stream.indexed != Indexed::Not && other.indexed != Indexed::Exactly {
            stream.indexed = other.indexed;
        }
        Ok(place)
    };
    streams.iter_mut().map(place).collect()
}

fn append(index: &mut Index, own: &Index, name: &str, places: &[usize]) {
    let mut prefix = Vec::new();
    let keyed = |prefix: &[u8], sequence| [prefix, own.key(sequence)].concat();
    while (0..own.len()).any(|sequence| index.find(&keyed(&prefix, sequence)).is_some()) {
        prefix.extend([name.as_bytes(), b"/"].concat());
    }
    for chunk in 0..own.num_chunks() {
        for sequence in own.chunk(chunk) {
            let lengths: Vec<_> = places.iter().map(|&place| own.lengths(sequence)[place]).collect();
            match own.fault(sequence) {
                Some(fault) => index.push_fault(&keyed(&prefix, sequence), fault.clone()),
                None => index.push(&keyed(&prefix, sequence), &lengths),
            }
        }
        index.end_chunk();
    }
    own.warnings().iter().for_each(|warning| index.warn(warning.clone()));
}

impl Deserializer for Chain {
    fn streams(&self) -> Vec<StreamInfo> {
        self.streams.clone()
    }

    fn num_chunks(&self) -> usize {
        self.index.num_chunks()
    }

    fn load_chunk(self: Arc<Self>, chunk: usize) -> Result<Box<dyn Chunk>> {
        let (link, chunk) = self.link_of_chunk(chunk);
        let own = link.deserializer.clone().load_chunk(chunk)?;
        Ok(if link.places.is_sorted() { own } else { Box::new(Reordered(own, link.places.clone())) })
    }

    fn index(&self) -> Option<&Index> {
        Some(&self.index)
    }

    fn locate(&self, sequence: usize) -> Option<Location> {
        let (link, sequence) = self.link_of(sequence);
        link.deserializer.locate(sequence)
    }

    fn read_ahead(&self, chunk: usize) {
        let (link, chunk) = self.link_of_chunk(chunk);
        link.deserializer.read_ahead(chunk);
    }

    fn read_ahead_sequences(&self, sequences: &[usize]) {
        let places: Vec<_> = sequences.iter().map(|&sequence| self.link_of(sequence)).collect();
        for run in places.chunk_by(|one, other| std::ptr::eq(one.0, other.0)) {
            run[0].0.deserializer.read_ahead_sequences(&run.iter().map(|place| place.1).collect::<Vec<_>>());
        }
    }

    fn decodes(&self) -> bool {
        self.links.iter().any(|link| link.deserializer.decodes())
    }

    fn is_scattered(&self) -> bool {
        self.links.iter().all(|link| link.deserializer.is_scattered())
    }

    fn has_pieces(&self) -> bool {
        self.links.iter().any(|link| link.deserializer.has_pieces())
    }

    fn reads(&self, file: &StampedFile) -> bool {
        self.links.iter().any(|link| link.deserializer.reads(file))
    }

    fn input_files(&self) -> Vec<PathBuf> {
        self.links.iter().flat_map(|link| link.deserializer.input_files()).collect()
    }
}

/// A chunk whose streams are in another order than the chain's.
struct Reordered(Box<dyn Chunk>, Arc<[usize]>);

impl Reordered {
    /// A wrong number of streams is left for the reader to tell.
    fn ordered(&self, own: Vec<Samples>) -> Vec<Samples> {
        if own.len() == self.1.len() { self.1.iter().map(|&place| own[place].clone()).collect() } else { own }
    }
}

impl Chunk for Reordered {
    fn num_sequences(&self) -> usize {
        self.0.num_sequences()
    }

    fn sequence(&self, sequence: usize) -> Result<Vec<Samples>> {
        self.0.sequence(sequence).map(|own| self.ordered(own))
    }

    fn excerpt(&self, sequence: usize, pick: &Pick<'_>) -> Result<Vec<Samples>> {
        let pick =
            |own, len| self.1.iter().position(|&place| place == own).map_or(0..len, |at| pick(at, len));
        self.0.excerpt(sequence, &pick).map(|own| self.ordered(own))
    }

    fn as_rows(&self) -> Option<Vec<Samples>> {
        self.0.as_rows().map(|own| self.ordered(own))
    }
}
