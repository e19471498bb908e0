//! A model of either format, as the ONNX model that ONNX Runtime loads.

use framefeed_core::{Bytes, Error, Result};
use prost::Message;

use crate::cntk::{self, Translation};
use crate::format::ModelFormat;
use crate::onnx::converted::{Declared, forget_if_edited};
use crate::onnx::proto::Model;

pub struct ModelSource {
    pub model: Model,
    /// What it tells about itself, if it comes from CNTK's format. Otherwise trial runs must find out.
    pub declared: Option<Declared>,
}

impl ModelSource {
    pub fn read(bytes: Bytes) -> Result<Self> {
        if ModelFormat::of(&bytes)? == ModelFormat::Onnx {
            let damaged = |error| Error::malformed(format!("the ONNX model is damaged: {error}"));
            let mut model = Model::decode(bytes).map_err(damaged)?;
            forget_if_edited(&mut model);
            model.hide_final_states();
            return Ok(Self { declared: Declared::take_from(&mut model)?, model });
        }
        let Translation { mut model, names, sparse } = cntk::translate(bytes)?;
        let mut declared = Declared::take_from(&mut model)?;
        if let Some(Declared { arguments, outputs, .. }) = &mut declared {
            arguments.iter_mut().zip(sparse).for_each(|(argument, is_sparse)| argument.is_sparse = is_sparse);
            arguments.iter_mut().chain(outputs).zip(names).for_each(|(variable, name)| variable.name = name);
        }
        Ok(Self { model, declared })
    }
}
