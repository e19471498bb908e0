//! The range coder. Its symbols start at the front of a frame, and plain bits at the back.

/// The range is kept above this.
const LEAST_RANGE: u32 = 1 << 23;

/// Past either end it reads zeros, so any bytes are a frame.
#[derive(Clone, Copy)]
pub(super) struct RangeDecoder<'a> {
    pub bytes: &'a [u8],
    /// The bytes that have been taken from the front.
    front: usize,
    /// The bits that have been taken from the back.
    back: usize,
    pub range: u32,
    /// The distance of the coded number from the top of the range.
    value: u32,
    /// The last byte, whose lowest bit is still to be used.
    last: u8,
}

impl<'a> RangeDecoder<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let last = bytes.first().copied().unwrap_or(0);
        let mut decoder =
            Self { bytes, front: 1, back: 0, range: 128, value: 127 - u32::from(last >> 1), last };
        decoder.widen();
        decoder
    }

    #[inline(always)]
    fn widen(&mut self) {
        while self.range <= LEAST_RANGE {
            let next = self.bytes.get(self.front).copied().unwrap_or(0);
            self.value = (self.value << 8 | u32::from(!(self.last << 7 | next >> 1))) & (u32::MAX >> 1);
            (self.range, self.front, self.last) = (self.range << 8, self.front + 1, next);
        }
    }

    /// Keeps the part of the range that lies between two distances from its top.
    #[inline(always)]
    fn narrow(&mut self, near: u32, far: u32) {
        (self.value, self.range) = (self.value - near, far - near);
        self.widen();
    }

    /// The bits that have been used, rounded up.
    #[inline(always)]
    pub fn used(&self) -> i32 {
        (8 * self.front + self.back) as i32 - self.range.ilog2() as i32
    }

    /// The same in eighths of a bit.
    #[inline(always)]
    pub fn used_eighths(&self) -> i32 {
        /// Where the logarithm of the range's first 16 bits reaches each next eighth.
        const STEPS: [u32; 8] = [35733, 38967, 42495, 46340, 50535, 55109, 60097, 65535];
        let leading = self.range >> (self.range.ilog2() - 15);
        let guess = leading >> 12 & 7;
        8 * self.used() - (guess + u32::from(leading > STEPS[guess as usize])) as i32
    }

    /// The bits of the frame that have not been used. They are below zero if it was too short.
    #[inline(always)]
    pub fn left(&self) -> i32 {
        8 * self.bytes.len() as i32 - self.used()
    }

    pub fn use_up(&mut self) {
        self.back += self.left().max(0) as usize;
    }

    /// A flag that is set with a chance of one in 2 to the power of `bits`.
    #[inline(always)]
    pub fn flag(&mut self, bits: u32) -> bool {
        let border = self.range >> bits;
        let is_set = self.value < border;
        let (near, far) = if is_set { (0, border) } else { (border, self.range) };
        self.narrow(near, far);
        is_set
    }

    /// A flag that is set with this `chance` in 256. No branch depends on it, so it suits one that is hard to guess.
    #[inline(always)]
    pub fn toss(&mut self, chance: u8) -> bool {
        let border = (self.range >> 8) * u32::from(chance);
        let is_set = self.value < border;
        let (near, far) = std::hint::select_unpredictable(is_set, (0, border), (border, self.range));
        self.narrow(near, far);
        is_set
    }

    /// A symbol whose `odds` are the chances, in 256ths, that it is above 0, above 1, and so on. They end with 0.
    #[inline(always)]
    pub fn symbol(&mut self, odds: &[u8]) -> usize {
        self.symbol_of(odds, 8)
    }

    /// As [`symbol`](Self::symbol), with chances of so many `bits`.
    #[inline(always)]
    pub fn symbol_of(&mut self, odds: &[u8], bits: u32) -> usize {
        let (unit, mut far, mut symbol) = (self.range >> bits, self.range, 0);
        while self.value < unit * u32::from(odds[symbol]) {
            (far, symbol) = (unit * u32::from(odds[symbol]), symbol + 1);
        }
        self.narrow(unit * u32::from(odds[symbol]), far);
        symbol
    }

    /// A symbol that has some of `total` equal shares. `find` gets the share that is coded, and gives the symbol, its
    /// first share and its number of shares.
    #[inline(always)]
    pub fn by_shares<T>(&mut self, total: u32, find: impl FnOnce(u32) -> (T, u32, u32)) -> T {
        let unit = self.range / total;
        let (symbol, first, count) = find(total - total.min(self.value / unit + 1));
        let near = unit * (total - first - count);
        self.narrow(near, if first > 0 { near + unit * count } else { self.range });
        symbol
    }

    /// Any number below `count`, which is at least 2.
    #[inline(always)]
    pub fn below(&mut self, count: u32) -> u32 {
        let plain = (count - 1).ilog2().saturating_sub(7);
        let high = self.by_shares(((count - 1) >> plain) + 1, |share| (share, share, 1));
        (high << plain | self.plain(plain)).min(count - 1)
    }

    /// A number of up to 24 plain bits.
    #[inline(always)]
    pub fn plain(&mut self, len: u32) -> u32 {
        let before = &self.bytes[..self.bytes.len().saturating_sub(self.back / 8)];
        let word = match before.last_chunk() {
            Some(&bytes) => u32::from_be_bytes(bytes),
            None => before.iter().fold(0, |word, &byte| word << 8 | u32::from(byte)),
        };
        let value = word >> (self.back % 8) & ((1 << len) - 1);
        self.back += len as usize;
        value
    }
}
