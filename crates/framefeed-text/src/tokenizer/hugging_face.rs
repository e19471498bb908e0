//! Hugging Face's `tokenizer.json`, by way of its own library.

use std::panic::catch_unwind;

use framefeed_core::{ClassNames, Error, ErrorKind, Result};
use serde_json::Value;
use tokenizers::{DecodeOptions, EncodeOptions, Tokenizer};

use super::model::{TokenModel, unnamed};
use super::specials::looks_special;

pub(super) struct HuggingFace(Tokenizer);

impl HuggingFace {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        let parse = || {
            let mut file: Value = serde_json::from_slice(bytes)?;
            // A file keeps the settings of its last use. These would cut a transcript, pad it, or vary it by chance.
            for setting in ["/truncation", "/padding", "/model/dropout"] {
                file.pointer_mut(setting).map(Value::take);
            }
            tokenizers::from_str(&file.to_string())
        };
        // The library panics on some damaged tables.
        let parsed = catch_unwind(parse).unwrap_or_else(|_| Err("it is damaged".into()));
        parsed
            .map(Self)
            .map_err(|error| Error::new(ErrorKind::WrongKind, format!("expected a tokenizer.json: {error}")))
    }

    fn encode_with(&self, options: &EncodeOptions, text: &str, ids: &mut Vec<u32>) -> Result<()> {
        let mut tokens = Vec::new();
        self.0.encode_into(text, options, &mut tokens).map_err(Error::external)?;
        ids.extend(tokens.into_iter().map(u32::from));
        Ok(())
    }
}

impl TokenModel for HuggingFace {
    fn classes(&self) -> Option<usize> {
        Some(self.0.get_vocab(true).map(|(_, id)| id as usize + 1).max().unwrap_or(0))
    }

    fn class(&self, name: &str) -> Option<u32> {
        self.0.token_to_id(name)
    }

    fn encode(&self, text: &str, ids: &mut Vec<u32>) -> Result<()> {
        self.encode_with(&EncodeOptions::no_specials(), text, ids)
    }

    fn encode_as_text(&self, text: &str, ids: &mut Vec<u32>) -> Result<()> {
        self.encode_with(&EncodeOptions::no_specials().with_encode_special_tokens(true), text, ids)
    }

    fn specials(&self) -> Vec<u32> {
        let added = self.0.get_added_vocabulary().get_added_tokens_decoder();
        added.filter(|(_, token)| token.special || looks_special(&token.content)).map(|(id, _)| id).collect()
    }
}

impl ClassNames for HuggingFace {
    fn name(&self, class: u32) -> Option<String> {
        self.0.id_to_token(class)
    }

    fn decode(&self, classes: &[u32]) -> Result<String> {
        match classes.iter().find(|&&class| self.name(class).is_none()) {
            Some(&class) => Err(unnamed(class)),
            None => self.0.decode(classes, &DecodeOptions::default()).map_err(Error::external),
        }
    }
}
