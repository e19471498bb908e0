//! The logistic function, exact far from zero.

use tract_onnx::prelude::TractResult;
use tract_onnx::tract_core::tract_linalg::Func;

/// Values that stay in the first cache through the three passes.
const BLOCK: usize = 2048;

/// tract's own sigmoid never falls below 5e-7, which would spoil a logarithm taken of it.
pub fn apply(values: &mut [f32]) -> TractResult<()> {
    let exp = Func::Exp.ew_f32()?;
    for block in values.chunks_mut(BLOCK) {
        block.iter_mut().for_each(|x| *x = -*x);
        exp.run(block)?;
        block.iter_mut().for_each(|x| *x = 1.0 / (1.0 + *x));
    }
    Ok(())
}
