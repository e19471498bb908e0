//! The options of a front end, as a config gives them.

mod choices;
mod fields;
mod kaldi_conf;
mod limits;
mod preset;
mod resolve;
mod settings;

pub use choices::{Edges, Finish, Log, LogGuard, MelScale, Preset, Scope, Triangles, Window};
pub use fields::FrontEndOptions;
pub(crate) use settings::Settings;
