//! A corpus with no manifest: its utterances are those of one of its stored streams.

use std::borrow::Cow;
use std::sync::Arc;

use framefeed_core::{ErrorKind, Location, Place, Result};
use framefeed_corpus::Clip;
use framefeed_io::files::StampedFile;
use framefeed_io::{Deserializer, Index};

use crate::audio_paths::AudioPaths;
use crate::listing::{Listing, Record};
use crate::value::Value;

pub(crate) struct KeysOf(pub(crate) Arc<dyn Deserializer>);

impl Listing for KeysOf {
    fn len(&self) -> usize {
        self.0.index().map_or(0, Index::len)
    }

    fn record(&self, row: usize) -> Result<Box<dyn Record + '_>> {
        let index = self.0.index().expect("it has rows");
        let is_repeated = index.fault(row).is_some_and(|fault| fault.kind() == ErrorKind::RepeatedKey);
        Ok(Box::new(Key { key: index.key(row), is_repeated }))
    }

    fn locate(&self, row: usize) -> Location {
        self.0.locate(row).unwrap_or_else(|| Location::new("", Place::File))
    }

    fn files(&self) -> Vec<StampedFile> {
        Vec::new()
    }

    fn audio_field(&self) -> Option<&str> {
        None
    }
}

struct Key<'a> {
    key: &'a [u8],
    is_repeated: bool,
}

impl Record for Key<'_> {
    fn key(&self) -> Result<Cow<'_, [u8]>> {
        Ok(self.key.into())
    }

    fn value(&self, _: &str) -> Result<Option<Value<'_>>> {
        Ok(None)
    }

    fn clip(&self, _: &str, _: &AudioPaths) -> Result<Option<Clip>> {
        Ok(None)
    }

    fn fields(&self) -> Vec<String> {
        Vec::new()
    }

    fn is_left_out(&self) -> bool {
        self.is_repeated
    }
}
