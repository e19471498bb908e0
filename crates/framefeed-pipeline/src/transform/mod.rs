//! What can be done to dense samples: normalise, deltas, masks, and the user's own transforms.

pub(crate) mod activity;
pub(crate) mod custom;
pub(crate) mod deltas;
pub(crate) mod frames;
pub(crate) mod masks;
pub(crate) mod moments;
pub(crate) mod normalize;
pub(crate) mod placeholder;
pub(crate) mod prepared;
pub(crate) mod speed_classes;
pub(crate) mod warp;
