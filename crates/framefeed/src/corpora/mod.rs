//! From a config's `[corpora]`, `[select]` and `evaluate` to the deserializers that they stand for.

mod evaluated_times;
mod evaluation;
mod fields;
mod listed;
mod mix;
mod opening;
mod own_files;
mod prompts;
mod reading;
mod select;
mod starter;
mod targets;
mod tested_fields;

pub(crate) use self::evaluation::replace_corpora;
pub(crate) use self::mix::Mix;
pub(crate) use self::opening::open_alone;
pub(crate) use self::own_files::{open_audio, open_text};
pub(crate) use self::select::select;
pub(crate) use self::starter::config_of_path;
pub use self::starter::starter_config;
