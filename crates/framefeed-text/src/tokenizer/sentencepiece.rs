//! SentencePiece models, by way of the library that trains them.

use foldhash::HashMap;
use framefeed_core::{ClassNames, Error, ErrorKind, Result};
use prost::Message;
use sentencepiece::SentencePieceProcessor;

use super::model::{TokenModel, unnamed};
use super::specials::looks_special;

/// The kind of a piece such as `</s>`, which no text becomes.
const CONTROL: i32 = 3;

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
    #[prost(int32, tag = "3")]
    kind: i32,
}

pub(super) struct SentencePiece {
    processor: SentencePieceProcessor,
    pieces: Vec<SpmPiece>,
    classes: HashMap<String, u32>,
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
        let classes = pieces.iter().map(|piece| piece.name.clone()).zip(0..).collect();
        Ok(Self { processor, pieces, classes })
    }
}

impl TokenModel for SentencePiece {
    fn classes(&self) -> Option<usize> {
        Some(self.pieces.len())
    }

    fn class(&self, name: &str) -> Option<u32> {
        self.classes.get(name).copied()
    }

    fn encode(&self, text: &str, ids: &mut Vec<u32>) -> Result<()> {
        ids.extend(self.processor.encode(text).map_err(Error::external)?.iter().map(|piece| piece.id));
        Ok(())
    }

    fn specials(&self) -> Vec<u32> {
        let is_special = |(piece, _): &(&SpmPiece, u32)| piece.kind == CONTROL || looks_special(&piece.name);
        self.pieces.iter().zip(0..).filter(is_special).map(|(_, id)| id).collect()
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
