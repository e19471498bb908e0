//! The command, run as a user runs it.

mod audio;
mod augment;
mod check;
mod convert;
mod corpora;
mod device;
mod eval;
mod full_disk;
mod info;
mod listen;
mod long;
mod parts;
mod plot;
mod released;
mod run;
mod safety;
mod shards;
mod tiny_corpus;
mod vocab;
