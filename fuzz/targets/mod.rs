//! A fuzz target for each parser. The fuzzer compiles this module, and so do the tests, which run its seeds.

mod arrow;
mod audio;
mod binary_mlf;
mod cbf;
mod condition;
mod config;
mod ctf;
mod htk_file;
mod htk_script;
mod info;
mod input_cfg;
mod intervals;
mod kaldi_archive;
mod kaldi_conf;
mod kaldi_model;
mod kaldi_script;
mod manifest;
mod mlf;
mod model;
mod npz;
mod packets;
mod parts;
mod priors;
mod state;
mod statistics;
mod store_reply;
mod stored_array;
mod support;
mod tar;
mod timed_text;
mod wav_scp;

/// Feeds one input to a parser.
pub type Target = fn(&[u8]);

/// Each target has its seeds in the folder of its name.
pub const TARGETS: &[(&str, Target)] = &[
    ("arrow", arrow::run),
    ("audio", audio::run),
    ("binary_mlf", binary_mlf::run),
    ("cbf", cbf::run),
    ("condition", condition::run),
    ("config", config::run),
    ("ctf", ctf::run),
    ("htk_file", htk_file::run),
    ("htk_script", htk_script::run),
    ("info", info::run),
    ("input_cfg", input_cfg::run),
    ("intervals", intervals::run),
    ("kaldi_archive", kaldi_archive::run),
    ("kaldi_conf", kaldi_conf::run),
    ("kaldi_model", kaldi_model::run),
    ("kaldi_script", kaldi_script::run),
    ("manifest", manifest::run),
    ("mlf", mlf::run),
    ("model", model::run),
    ("npz", npz::run),
    ("packets", packets::run),
    ("parts", parts::run),
    ("priors", priors::run),
    ("state", state::run),
    ("statistics", statistics::run),
    ("stored_array", stored_array::run),
    ("store_reply", store_reply::run),
    ("tar", tar::run),
    ("timed_text", timed_text::run),
    ("wav_scp", wav_scp::run),
];
