//! MP3: counts the frames, remembers where some start, and decodes from any of them.

mod stream;
mod summary;
mod sync;
mod walk;

pub(crate) use stream::restore;
pub(crate) use sync::{starts_inside_frame, starts_with_frames};
pub(crate) use walk::open;
