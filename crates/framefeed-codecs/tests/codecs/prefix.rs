use framefeed_codecs::{BitOrder, Codeword, PrefixCode};

#[test]
fn words_of_every_length_are_found_in_both_orders() {
    // A word is some ones and then a zero, so 32 ones start none.
    let words = (1..=32).map(|len| Codeword { bits: ((1u64 << len) - 2) as u32, len, value: 100 + len });
    let [high, low] =
        [BitOrder::HighFirst, BitOrder::LowFirst].map(|order| PrefixCode::new(words.clone(), 5, order));
    for word in words {
        for rest in [0, u64::MAX >> word.len] {
            let bits = u64::from(word.bits) << (64 - word.len) | rest;
            assert_eq!(high.high_first(bits), (word.value, word.len));
            assert_eq!(low.low_first(bits.reverse_bits()), (word.value, word.len));
        }
    }
    assert_eq!((high.high_first(u64::MAX).1, low.low_first(u64::MAX).1), (0, 0));
}
