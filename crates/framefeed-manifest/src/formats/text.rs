//! One file of `key value` lines.

use std::borrow::Cow;

use framefeed_core::value::Value;
use framefeed_core::{Error, Location, Result};
use framefeed_corpus::Clip;
use framefeed_io::files::StampedFile;

use crate::audio_paths::AudioPaths;
use crate::keyed_lines::KeyedLines;
use crate::listing::{Listing, Record};

pub(crate) struct TextListing(pub(crate) KeyedLines);

impl Listing for TextListing {
    fn len(&self) -> usize {
        self.0.rows.len()
    }

    fn record(&self, row: usize) -> Result<Box<dyn Record + '_>> {
        Ok(Box::new(TextRow { key: self.0.key(row), value: self.0.value(row) }))
    }

    fn locate(&self, row: usize) -> Location {
        self.0.rows.locate(row)
    }

    fn files(&self) -> Vec<StampedFile> {
        vec![self.0.rows.file.clone()]
    }

    fn warnings(&self) -> Vec<Error> {
        self.0.warnings.clone()
    }

    fn audio_field(&self) -> Option<&str> {
        None
    }
}

struct TextRow<'a> {
    key: &'a [u8],
    value: &'a [u8],
}

impl Record for TextRow<'_> {
    fn key(&self) -> Result<Cow<'_, [u8]>> {
        Ok(self.key.into())
    }

    fn value(&self, _: &str) -> Result<Option<Value<'_>>> {
        Ok(Some(Value::plain(self.value)))
    }

    fn clip(&self, _: &str, _: &AudioPaths) -> Result<Option<Clip>> {
        Ok(None)
    }

    fn fields(&self) -> Vec<String> {
        vec!["text".into()]
    }
}
