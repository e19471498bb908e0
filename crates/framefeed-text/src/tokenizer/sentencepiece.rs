//! SentencePiece models, by way of the library that trains them.

use framefeed_core::{ClassNames, Error, ErrorKind, Result};
use prost::Message;
use sentencepiece::SentencePieceProcessor;

use super::model::{TokenModel, unnamed};

/// The part of a model's file that names its pieces, which the binding does not tell.
#[derive(Message)]
struct Pieces {
    #[prost(message, repeated, tag = "1")]
    pieces: Vec<SpmPiece>,
}

#[derive(Message)]
struct SpmPiece {
    #[prost(string, tag = "1")]
    name: String,
}

pub(super) struct SentencePiece {
    processor: SentencePieceProcessor,
    pieces: Vec<SpmPiece>,
}

impl SentencePiece {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        let refusal = |cause: &dyn std::fmt::Display| {
            Error::new(
                ErrorKind::WrongKind,
                format!("expected a SentencePiece model or a tokenizer.json: {cause}"),
            )
            .note("a list of tokens is `states`, with tokenizer = \"chars\" or \"words\"")
        };
        let Pieces { pieces } = Pieces::decode(bytes).map_err(|error| refusal(&error))?;
        let processor =
            SentencePieceProcessor::from_serialized_proto(bytes).map_err(|error| refusal(&error))?;
        Ok(Self { processor, pieces })
    }
}

impl TokenModel for SentencePiece {
    fn classes(&self) -> Option<usize> {
        Some(self.pieces.len())
    }

    fn class(&self, name: &str) -> Option<u32> {
        self.pieces.iter().position(|piece| piece.name == name).map(|class| class as u32)
    }

    fn encode(&self, text: &str, ids: &mut Vec<u32>) -> Result<()> {
        ids.extend(self.processor.encode(text).map_err(Error::external)?.iter().map(|piece| piece.id));
        Ok(())
    }
}

impl ClassNames for SentencePiece {
    fn name(&self, class: u32) -> Option<String> {
        Some(self.pieces.get(class as usize)?.name.clone())
    }

    fn decode(&self, classes: &[u32]) -> Result<String> {
        match classes.iter().find(|&&class| class as usize >= self.pieces.len()) {
            Some(&class) => Err(unnamed(class)),
            None => self.processor.decode_piece_ids(classes).map_err(Error::external),
        }
    }
}
