//! The one reader of audio: from a clip, wherever its bytes are, to the waveform of a stream.

mod alone;
mod clip;
mod clip_reader;
mod composite;
mod effect;
mod file;
mod header;
mod held;
mod member;
mod meter;
mod open_audio;
mod open_clip;
mod opener;
mod options;
mod reach;
mod reverberation;
mod route;
mod shared_file;
mod span;
mod stack;
mod survey;
mod tempo;
mod tracks;
mod waveform;

pub use self::alone::AudioFile;
pub use self::clip::{Clip, Composite, Declared, MixedTrack};
pub use self::clip_reader::{ClipReader, Inspection};
pub use self::effect::{Effect, MAX_EFFECTS, TrimPoint};
pub use self::file::OpenFile;
pub use self::header::HeaderFacts;
pub use self::member::{Archive, ShardMember};
pub(crate) use self::open_audio::SharedFields;
pub use self::options::{AudioOptions, mixed_rates};
pub use self::span::ClipSpan;
pub use self::survey::Survey;
pub use self::waveform::Waveform;
