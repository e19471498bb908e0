//! Shows examples and batches to people.
//!
//! - A [`BatchView`] is HTML with a player, a spectrogram, the turns and the text of each example, within [`Limits`].
//! - A [`page`] is a whole document of those, which needs no other file and has no script.
//! - A [`picture::Figure`] is a PNG of one sequence.
//!
//! ```
//! # use std::sync::Arc;
//! # use framefeed_core::{DenseSamples, StreamInfo};
//! # use framefeed_pipeline::{Corpus, CorpusOptions, InMemory, Source};
//! use framefeed_view::{BatchView, Limits};
//!
//! # let mut data = InMemory::new(vec![StreamInfo::dense("x", [1])]);
//! # data.push(b"<one>", vec![DenseSamples::from_f32(vec![5.0, 6.0], 1)?.into()])?;
//! # let corpus = Arc::new(Corpus::open(vec![Source::new(data)], &CorpusOptions::default())?);
//! let example = corpus.example("<one>")?;
//! let html = BatchView::of(&example.batch, &Limits::NOTEBOOK)?.html(&corpus, None, &Limits::NOTEBOOK);
//! assert!(html.contains("&lt;one&gt;"));
//! # Ok::<(), framefeed_core::Error>(())
//! ```
#![forbid(unsafe_code)]

mod page;
pub mod picture;
mod samples;
pub mod speech;

pub use page::{BatchView, Limits, page};
pub use samples::{class_name, samples_of};
