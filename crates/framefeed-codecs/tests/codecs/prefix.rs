use framefeed_codecs::{BitOrder, PrefixCode};

#[test]
fn words_of_every_length_are_found_in_both_orders() {
    // A word is some ones and then a zero, so 32 ones start none.
    let words = (1..=32).map(|len| (len, 100 + len));
    let [high, low] =
        [BitOrder::HighFirst, BitOrder::LowFirst].map(|order| PrefixCode::new(words.clone(), order).unwrap());
    for (len, value) in words {
        for rest in [0, u64::MAX >> len] {
            let bits = ((1u64 << len) - 2) << (64 - len) | rest;
            let early = bits & !(u64::MAX >> PrefixCode::FIRST_BITS);
            assert_eq!(high.high_first(early, bits), (value, len));
            assert_eq!(low.low_first(early.reverse_bits(), bits.reverse_bits()), (value, len));
        }
    }
    assert_eq!((high.high_first(u64::MAX, u64::MAX).1, low.low_first(u64::MAX, u64::MAX).1), (0, 0));
}

#[test]
fn each_word_takes_the_lowest_bits_that_are_free() {
    let lengths = [2, 4, 4, 4, 4, 2, 3, 3];
    let code = PrefixCode::new(lengths.into_iter().zip(0..), BitOrder::HighFirst).unwrap();
    for (word, value) in [0b00u64, 0b0100, 0b0101, 0b0110, 0b0111, 0b10, 0b110, 0b111].into_iter().zip(0..) {
        let bits = word << (64 - lengths[value as usize]);
        assert_eq!(code.high_first(bits, bits).0, value);
    }
    assert!(PrefixCode::new([(1, 0), (2, 1), (1, 2)], BitOrder::HighFirst).is_none());
}
