//! Serves TextGrids and CTM files as class ids, by the rules that hold for an MLF's labels.

mod deserializer;
mod framer;
mod listing;

pub use self::deserializer::IntervalDeserializer;
pub use self::listing::IntervalFormat;
