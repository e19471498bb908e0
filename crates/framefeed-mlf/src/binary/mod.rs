//! CNTK's binary MLFs: class ids as runs of frames, without names or times.

mod deserializer;
mod records;
mod writer;

pub use deserializer::BinaryMlfDeserializer;
pub use records::{BinaryRecord, BinaryRecords};
pub use writer::BinaryMlfWriter;

/// The longest key that CNTK reads.
const MAX_KEY: usize = 256;
const HEADER_LEN: usize = 5;

/// The version of a binary MLF, which decides how keys are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum BinaryMlfVersion {
    /// A key is a 32-bit number, and reads as its decimal text.
    V1,
    /// A key is up to 256 bytes.
    #[default]
    V2,
}

impl BinaryMlfVersion {
    /// The version's number in the header.
    pub fn number(self) -> u8 {
        match self {
            Self::V1 => 1,
            Self::V2 => 2,
        }
    }

    fn header(self) -> [u8; HEADER_LEN] {
        [b'M', b'L', b'F', self.number(), 0]
    }

    /// The version of the header that `bytes` start with.
    fn of_header(bytes: &[u8]) -> Option<Self> {
        [Self::V1, Self::V2].into_iter().find(|version| bytes.starts_with(&version.header()))
    }
}
