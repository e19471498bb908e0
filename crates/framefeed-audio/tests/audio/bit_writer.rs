//! Writes bits, most significant first, for the tests' encoders.

#[derive(Default)]
pub struct BitWriter {
    pub bytes: Vec<u8>,
    free: u32,
}

impl BitWriter {
    pub fn put(&mut self, value: i64, len: u32) {
        for bit in (0..len).rev() {
            if self.free == 0 {
                self.bytes.push(0);
                self.free = 8;
            }
            self.free -= 1;
            *self.bytes.last_mut().unwrap() |= ((value >> bit & 1) as u8) << self.free;
        }
    }

    pub fn rice(&mut self, value: i64, low_bits: u32) {
        (0..value >> low_bits).for_each(|_| self.put(0, 1));
        self.put(1, 1);
        self.put(value, low_bits);
    }

    pub fn signed_rice(&mut self, value: i64, low_bits: u32) {
        self.rice(value << 1 ^ value >> 63, low_bits);
    }
}

/// A checksum of `width` bits, as FLAC and Ogg compute theirs.
pub fn crc(bytes: &[u8], polynomial: u32, width: u32) -> u32 {
    let step = |crc: u32, _| crc << 1 ^ if crc >> 31 == 1 { polynomial << (32 - width) } else { 0 };
    bytes.iter().fold(0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte) << 24, step)) >> (32 - width)
}
