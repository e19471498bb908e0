//! What a server needs: the audio and the features of training, for one utterance and without a corpus.

mod audio;
mod features;
mod online;
mod preprocessor;

pub use audio::{LoadOptions, load, resample};
pub use features::Features;
pub use online::OnlineFeatures;
pub use preprocessor::Preprocessor;
