//! One module for each way to list utterances.

pub(crate) mod audio_files;
pub(crate) mod folder;
pub(crate) mod kaldi_dir;
pub(crate) mod lhotse;
pub(crate) mod nemo;
pub(crate) mod saved_dataset;
pub(crate) mod shards;
pub(crate) mod table;
pub(crate) mod text;
