//! How the formats that store both matrices and vectors read the latter.

use serde::Serialize;

/// What a vector means in a stream of features.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub enum Vectors {
    /// It is an object of the wrong kind.
    #[default]
    Refused,
    /// It is one sample, as an i-vector is.
    OneSample,
    /// It has one value for each frame, as weights and voice activity do.
    OneValueAFrame,
}
