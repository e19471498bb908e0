//! A packet's samples depend neither on the packets that are transformed with it, nor on the processor.

use std::sync::Arc;

use framefeed_codecs::Decoder;
use framefeed_codecs::aac::AacDecoder;
use framefeed_codecs::mp3::Mp3Decoder;
use framefeed_codecs::opus::OpusDecoder;
use framefeed_codecs::vorbis::{VorbisDecoder, VorbisSetup};
use framefeed_dsp::InstructionSet;

/// The fuzzer's seeds are the packets of short files, with a mark between each two.
fn packets(name: &str) -> Vec<Vec<u8>> {
    let seed =
        std::fs::read(format!("{}/../../fuzz/seeds/packets/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let marks = (1..seed.len()).filter(|&at| seed[at..].starts_with(b"====")).chain([seed.len()]);
    marks.scan(1, |start, end| Some(seed[std::mem::replace(start, end + 4)..end].to_vec())).collect()
}

fn decoded(mut decoder: impl Decoder, packets: &[Vec<u8>], batch: usize) -> [Vec<f32>; 2] {
    let mut planes = [Vec::new(), Vec::new()];
    for (number, packet) in packets.iter().enumerate() {
        decoder.push(packet).unwrap();
        if decoder.is_full() || (packets.len() - 1 - number).is_multiple_of(batch) {
            decoder.synthesize();
            (0..2).for_each(|channel| planes[channel].extend(decoder.plane(channel)));
        }
    }
    assert_eq!(decoder.synthesize(), 0);
    planes
}

fn assert_always_the_same<D: Decoder>(packets: &[Vec<u8>], new: impl Fn(InstructionSet) -> D) {
    let expected = decoded(new(InstructionSet::default()), packets, usize::MAX);
    assert!(expected[1].iter().any(|sample| sample.abs() > 0.01));
    for set in InstructionSet::available() {
        let own = decoded(new(set), packets, usize::MAX);
        let tolerance = if set.name() == "portable" { 2e-6 } else { 0.0 };
        let mut pairs = own.iter().flatten().zip(expected.iter().flatten());
        assert!(
            own[0].len() == expected[0].len() && pairs.all(|(a, b)| (a - b).abs() <= tolerance),
            "{set:?}"
        );
        for batch in [1, 3] {
            assert!(decoded(new(set), packets, batch) == own, "{set:?}, in batches of {batch}");
        }
    }
}

#[test]
fn in_mp3() {
    assert_always_the_same(&packets("mp3"), |set| Mp3Decoder::new(2, set));
}

#[test]
fn in_aac() {
    assert_always_the_same(&packets("aac"), |set| AacDecoder::new(45_000, 2, set));
}

#[test]
fn in_vorbis() {
    let packets = packets("vorbis");
    let setup = Arc::new(VorbisSetup::read(&packets[0], 2, [256, 2048]).unwrap());
    assert_always_the_same(&packets[1..], |set| VorbisDecoder::new(setup.clone(), set));
}

#[test]
fn in_opus() {
    assert_always_the_same(&packets("opus"), |set| OpusDecoder::new(1, 1, &[0, 1], 0, set).unwrap());
}

#[test]
fn a_lost_frame_of_celt_goes_on_from_the_one_before() {
    let (mut packets, new) =
        (packets("celt"), || OpusDecoder::new(1, 1, &[0, 1], 0, Default::default()).unwrap());
    let [whole, _] = decoded(new(), &packets, usize::MAX);
    packets[4].truncate(1);
    let [patched, _] = decoded(new(), &packets, usize::MAX);
    assert!(decoded(new(), &packets, 1)[0] == patched);
    let (mut signal, mut error) = (0.0, 0.0);
    for (right, made_up) in whole.iter().zip(&patched).skip(4 * 960).take(240) {
        (signal, error) = (signal + right * right, error + (right - made_up).powi(2));
    }
    assert!(patched[..4 * 960] == whole[..4 * 960] && error < signal / 2.0, "{error} beside {signal}");
}
