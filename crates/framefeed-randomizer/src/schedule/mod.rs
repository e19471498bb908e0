//! Sweeps that differ: mixed corpora, lengths that vary or are cropped, and scattered windows.
//!
//! Each corpus is an endless run of *passes*, and each pass has all its sequences once, in an order of its own.
//! A window takes the next stretch of every run, as long as that corpus's share asks. In a [`Schedule`], where a
//! stretch starts is a product, not a sum over earlier windows, so any sweep is reached at once. Once the corpora
//! have changed, or if the weights follow the steps, a [`Course`] carries those starts from window to window.

mod course;
mod ledger;
mod mix;
mod passes;
mod place;
mod recipe;
mod roster;
mod route;
mod ruler;
mod stairs;
mod sweeps;
mod track;

pub(crate) use self::course::{Course, Mark};
pub(crate) use self::ledger::{AttachedLedger, Ledger, Standing, WindowSource};
pub(crate) use self::mix::WeightHistory;
pub(crate) use self::place::CorpusPlace;
pub use self::recipe::{Amount, MixPart, Recipe, Variety};
pub use self::roster::Roster;
pub(crate) use self::route::{Route, Turn};
pub use self::sweeps::Schedule;
