//! Hugging Face's `tokenizer.json`, by way of its own library.

use std::panic::catch_unwind;

use framefeed_core::{ClassNames, Error, ErrorKind, Result};
use tokenizers::{ModelWrapper, Tokenizer};

use super::{Model, unnamed};

pub(super) struct HuggingFace(Tokenizer);

impl HuggingFace {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        // The library panics on some damaged tables.
        let parsed =
            catch_unwind(|| Tokenizer::from_bytes(bytes)).unwrap_or_else(|_| Err("it is damaged".into()));
        let mut tokenizer = parsed.map_err(|error| {
            Error::new(ErrorKind::WrongKind, format!("expected a tokenizer.json: {error}"))
        })?;
        // A file keeps the settings of its last use. These would cut a transcript, pad it, or vary it by chance.
        tokenizer.with_padding(None).with_truncation(None).map_err(Error::external)?;
        if let ModelWrapper::BPE(model) = tokenizer.get_model()
            && model.dropout.is_some()
        {
            let mut model = model.clone();
            model.dropout = None;
            tokenizer.with_model(model);
        }
        Ok(Self(tokenizer))
    }
}

impl Model for HuggingFace {
    fn classes(&self) -> Option<usize> {
        Some(self.0.get_vocab(true).into_values().max().map_or(0, |last| last as usize + 1))
    }

    fn class(&self, name: &str) -> Option<u32> {
        self.0.token_to_id(name)
    }

    fn encode(&self, text: &str, ids: &mut Vec<u32>) -> Result<()> {
        ids.extend(self.0.encode_fast(text, false).map_err(Error::external)?.get_ids());
        Ok(())
    }
}

impl ClassNames for HuggingFace {
    fn name(&self, class: u32) -> Option<String> {
        self.0.id_to_token(class)
    }

    fn decode(&self, classes: &[u32]) -> Result<String> {
        match classes.iter().find(|&&class| self.name(class).is_none()) {
            Some(&class) => Err(unnamed(class)),
            None => self.0.decode(classes, true).map_err(Error::external),
        }
    }
}
