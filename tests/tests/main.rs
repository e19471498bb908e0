//! The tests that span crates, in one program, since each program is linked on its own.

mod audio;
mod corpora;
mod fuzz_seeds;
mod gone_stores;
mod hazards;
mod manifests;
mod pipeline;
mod shared_data;
mod storage;
