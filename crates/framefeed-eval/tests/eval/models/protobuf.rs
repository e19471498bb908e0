//! Writes protocol buffers field by field.

use prost::encoding::{bytes, uint64};

pub type Encoded = Vec<u8>;

pub fn field(tag: u32, content: Encoded) -> Encoded {
    let mut message = Vec::new();
    bytes::encode(tag, &content, &mut message);
    message
}

pub fn number(tag: u32, value: u64) -> Encoded {
    let mut message = Vec::new();
    uint64::encode(tag, &value, &mut message);
    message
}
