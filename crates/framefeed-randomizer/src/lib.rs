//! The plan: which samples go in which minibatch, for which rank.
//!
//! A [`Plan`] is a pure function of the sequence [`Lengths`], the [`Order`], the [`Batching`] and
//! the [`Rank`]. It does no I/O and knows no file format. It yields [`PlannedBatch`]es, and its
//! [`Position`] after any of them restores it exactly. A [`State`] is a position as users store it.
//! A [`Schedule`] makes the sweeps differ: it mixes corpora, varies and crops lengths, and scatters windows.
//!
//! ```
//! use framefeed_randomizer::{Batching, Lengths, Order, Plan, Rank};
//! use std::sync::Arc;
//!
//! let lengths = Arc::new(Lengths::from_chunks([[3, 2, 5, 1, 2]]));
//! let order = Order::default().shuffle(false);
//! let plan = Plan::new(lengths, order, Batching::sequences(6), Rank::ONLY)?;
//!
//! let mut batches = Vec::new();
//! for batch in plan {
//!     batches.push(batch?.pieces().iter().map(|piece| piece.sequence).collect::<Vec<_>>());
//! }
//! assert_eq!(batches, [vec![0, 1], vec![2, 3], vec![4]]);
//! # Ok::<(), framefeed_core::Error>(())
//! ```
#![forbid(unsafe_code)]

mod bounds;
mod bucket;
mod catalog;
mod course_window;
mod cut;
mod dealer;
mod fingerprint;
mod frame_order;
mod lanes;
mod lengths;
mod options;
mod piece;
mod plan;
mod planned;
mod position;
mod random;
mod resume;
mod schedule;
mod slots;
mod speakers;
mod state;
mod tiles;
mod walk;
mod window;
mod window_id;

pub use catalog::{Catalog, needs_index};
pub use fingerprint::Fingerprint;
pub use lengths::Lengths;
pub use options::{Batching, Mode, Order, Rank, Split};
pub use piece::{Piece, WindowSequence};
pub use plan::Plan;
pub use planned::{Grid, PlannedBatch};
pub use position::Position;
pub use random::Random;
pub use resume::Resumption;
pub use schedule::{Amount, MixPart, Recipe, Roster, Schedule, Variety};
pub use state::State;
pub use window::Window;
pub use window_id::{ChunkShare, WindowId};
