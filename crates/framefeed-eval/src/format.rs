//! Tells the two formats apart.

use framefeed_core::{Error, ErrorKind, Result, limits};
use framefeed_io::files;
use prost::Message;

use crate::refusal::{MAX_FILE, unsupported};

#[derive(PartialEq, Eq)]
pub enum ModelFormat {
    Cntk,
    Onnx,
}

/// Neither format has a signature, and both may start with the same bytes. Only ONNX has a field 7.
#[derive(Message)]
struct Outline {
    #[prost(message, optional, tag = "7")]
    graph: Option<()>,
}

impl ModelFormat {
    pub fn of(bytes: &[u8]) -> Result<Self> {
        if bytes.is_empty() {
            return Err(Error::new(ErrorKind::Empty, "the model is empty"));
        }
        if bytes.starts_with(b"B\0C\0N\0\0\0") {
            let remedy = "load the model in CNTK 2 and save it again";
            return Err(unsupported("version 1 of CNTK's format").note(remedy));
        }
        if bytes.starts_with(b"ktnc") {
            return Err(unsupported("CNTK's layout for models over 2 GB"));
        }
        limits::check("the model's size in bytes", bytes.len() as u64, MAX_FILE)?;
        let outline = Outline::decode(bytes).map_err(|error| match files::recognize(bytes) {
            Some(kind) => {
                Error::new(ErrorKind::WrongKind, format!("this is {kind}, not a CNTK or ONNX model"))
            }
            None => Error::malformed(format!("this is no CNTK or ONNX model, or it is cut short: {error}")),
        })?;
        Ok(if outline.graph.is_some() { Self::Onnx } else { Self::Cntk })
    }
}
