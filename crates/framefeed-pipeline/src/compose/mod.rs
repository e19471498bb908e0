//! Decides which utterances make an example each time that it comes, from the index and the seed alone.
//!
//! An example is planned as the sequence that *leads* it. Under `[overlap]` each sequence leads one, whose other
//! [`talkers`] come from all over its corpus. Under `[concatenate]` the sequences of a shuffle window are divided by
//! [`packing`], and only the first of each row stays in the plan. A stream with `other_of` draws among the same
//! sorted lists as the talkers do, but from the leader's own kin.

pub(crate) mod packing;
pub(crate) mod talkers;
