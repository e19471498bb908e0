//! Turns every outcome, a panic included, into a status.

use framefeed_core::Error;

use super::text::cut_to_fit;
use crate::safe::{Failure, Outcome};
use crate::*;

/// A model that was in use during a panic is poisoned, so nothing sees its state afterwards.
pub(crate) fn guard(call: impl FnOnce() -> Outcome) -> Outcome {
    Error::catch_panic(|| Ok(call()))?
}

pub(crate) fn status_of(call: impl FnOnce() -> Outcome) -> CNTK_StatusCode {
    let (value, description) = match guard(call) {
        Ok(()) => (CNTK_SUCCESS, String::new()),
        Err(Failure::InvalidHandle) => {
            (CNTK_ERROR_INVALID_HANDLE, "the model's handle is null, released or unknown".to_owned())
        }
        Err(Failure::NullPointer(what)) => (CNTK_ERROR_NULL_POINTER, format!("{what} is null")),
        Err(Failure::Misaligned(what)) => {
            (CNTK_ERROR_INVALID_INPUT, format!("{what} is not aligned for its type"))
        }
        // CNTK gives this for a caller's mistakes too, and programs test for it.
        Err(Failure::Other(error)) => (CNTK_ERROR_INTERNAL_ERROR, error.to_string()),
    };
    CNTK_StatusCode { value, description: cut_to_fit(&description) }
}

#[cfg(test)]
mod tests {
    use framefeed_eval::{Device, load};

    use super::super::text::name;
    use super::*;
    use crate::safe::models;

    #[test]
    fn a_panic_is_a_status_and_retires_the_model() {
        let model =
            models::insert(load("../framefeed-eval/tests/fixtures/models/dnn.cntk", Device::Cpu).unwrap());
        for expected in ["a fault in the evaluator", "load the model again"] {
            let status = status_of(|| models::with(model, |_| panic!("a fault in the evaluator")));
            // SAFETY: a description ends with a zero.
            let description = unsafe { name(status.description.as_ptr()) }.unwrap();
            assert!(
                status.value == CNTK_ERROR_INTERNAL_ERROR && description.contains(expected),
                "{description}"
            );
        }
        CNTK_ReleaseModel(model);
        assert!(matches!(models::with(model, |_| Ok(())), Err(Failure::InvalidHandle)));
    }
}
