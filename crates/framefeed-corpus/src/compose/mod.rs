//! Makes examples out of examples: windows of a recording, utterances in a row, and talkers over each other.

mod config;
mod read_field;
mod take;
mod windows;

pub use self::config::{
    Composition, ConcatenateConfig, OverlapConfig, WindowRules, WindowStart, WindowsConfig,
};
pub(crate) use self::read_field::{FieldRole, FilterBySeconds, LabelLimits, ReadField};
pub(crate) use self::take::{PlacedExample, concatenated, kin_in_field, kin_of, kin_value, overlapped};
pub use self::take::{Take, TakePart};
pub(crate) use self::windows::{WindowTable, Windows};
