//! Text to class ids, and back.

mod affix;
#[cfg(feature = "tokenizers")]
mod hugging_face;
mod languages;
mod listed;
mod location;
mod model;
mod options;
mod plain;
#[cfg(feature = "sentencepiece")]
mod sentencepiece;
mod specials;
mod text_tokenizer;
mod unit;
mod whisper;

pub use self::options::{Token, TokenizerKind, TokenizerOptions};
pub use self::plain::{needs_states, own_id};
pub use self::text_tokenizer::Tokenizer;
pub use self::unit::Unit;
pub use self::whisper::WhisperTokenizer;
