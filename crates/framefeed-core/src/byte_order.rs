//! The order of the bytes in a file.

use serde::{Deserialize, Serialize};

/// The order of the bytes in a stored number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ByteOrder {
    /// Most significant byte first.
    Big,
    /// Least significant byte first.
    Little,
}

impl ByteOrder {
    /// This machine's order.
    pub const NATIVE: Self = if cfg!(target_endian = "big") { Self::Big } else { Self::Little };

    /// Turns the bytes of a number from this order into the machine's, or back.
    #[inline(always)]
    pub fn to_native<const N: usize>(self, mut bytes: [u8; N]) -> [u8; N] {
        if self != Self::NATIVE {
            bytes.reverse();
        }
        bytes
    }
}
