//! The evaluator on tract.
//!
//! Each model becomes a tract graph whose state is explicit: what one piece of a sequence leaves for the
//! next is an extra output, and comes back as an extra input. So the model is immutable and shared, and
//! all that an evaluator owns is a few small tensors.

mod fault;
mod literal;
mod model;
mod onnx;
mod port;
#[cfg(target_arch = "x86_64")]
mod product;
mod session;
mod sigmoid;

use framefeed_core::{ErrorKind, Result};

use self::model::Model;
use self::session::Session;
use crate::source::Source;
use crate::{Evaluator, Options};

pub fn load(Source { model, declared }: Source, options: &Options) -> Result<Box<dyn Evaluator>> {
    let model = fault::contain(ErrorKind::Malformed, || {
        Model::optimize(match declared {
            Some(declared) => onnx::of_declared(model, declared)?,
            None => onnx::of_unknown(model, options.batch_axis)?,
        })
    });
    let lacks_it = |kind| kind == ErrorKind::WrongKind;
    let model = model.map_err(|error| match lacks_it(error.kind()) {
        true => error.note("that is on tract; ONNX Runtime, once it is installed, runs any ONNX model"),
        false => error,
    })?;
    Ok(Box::new(Session::new(model)))
}
