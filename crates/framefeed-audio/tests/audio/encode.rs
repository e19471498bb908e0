//! What is written reads back: FLAC exactly, and Opus with its length and its timing.

use framefeed_audio::{Compression, Recording};
use framefeed_core::{Bytes, Result};

use crate::checks::*;

fn written(compression: Compression, rate: u32, channels: usize, samples: &[f32]) -> Result<Vec<u8>> {
    let (mut file, pieces) = (Vec::new(), samples.chunks(5000 * channels).map(|piece| Ok(piece.to_vec())));
    compression.write((rate, channels, (samples.len() / channels) as u64), pieces, &mut file).map(|()| file)
}

#[test]
fn flac_keeps_every_sample() {
    let (speech, deep, mut random) =
        (samples(&fixture("mono.flac")), samples(&fixture("24-bit.flac")), Random(1));
    let noise = Vec::from_iter((0..9000).map(|_| random.signed(16) as f32 / 32768.0));
    let steps = Vec::from_iter((0..9000).map(|at| [-1.0, 32767.0 / 32768.0][at / 700 % 2]));
    // The long silence takes the frames' numbers past one byte and past two.
    let sparse = [&speech[..], &vec![0.0; 2100 * 4096], &speech].concat();
    for (own, channels) in
        [(&speech[..], 1), (&speech[..1], 1), (&speech[..8208], 2), (&noise, 3), (&steps, 8), (&sparse, 1)]
    {
        assert!(samples(&written(Compression::Flac16, 11_025, channels, own).unwrap()) == own, "{channels}");
    }
    assert!(samples(&written(Compression::Flac24, 8000, 2, &deep).unwrap()) == deep);
    let own = written(Compression::Flac16, 16_000, 1, &speech).unwrap();
    assert!(own.len() < fixture("mono.flac").len() * 11 / 10, "{}", own.len());
    assert_segments_equal_the_whole(&own, 0.0);
}

#[test]
fn opus_keeps_the_length_and_the_timing() {
    let (info, stereo) = decode(&fixture("celt.opus")).unwrap();
    let file = written(Compression::Opus(96_000), info.rate, 2, &stereo).unwrap();
    let power = |values: &mut dyn Iterator<Item = f32>| values.map(|value| value * value).sum::<f32>();
    let error = power(&mut samples(&file).iter().zip(&stereo).map(|(got, own)| got - own));
    assert!(decode(&file).unwrap().0.len == info.len && error < power(&mut stereo.iter().copied()) / 100.0);
    for len in [1, 320, 8000, 8001, 15_999] {
        let file = Bytes::from(written(Compression::Opus(255_000), 16_000, 1, &stereo[..len]).unwrap());
        let recording = Recording::open(&file).unwrap();
        assert_eq!(
            (samples(&file).len(), recording.opus_rate(), recording.may_be_cut()),
            (3 * len, Some(16_000), false)
        );
    }
}

#[test]
fn what_a_codec_cannot_hold_is_named() {
    let message = |compression, rate, channels| {
        written(compression, rate, channels, &[0.0; 90]).unwrap_err().to_string()
    };
    assert!(message(Compression::Opus(32_000), 44_100, 1).contains("at 44100 Hz"));
    assert!(message(Compression::Opus(32_000), 16_000, 3).contains("3 channel(s)"));
    assert!(message(Compression::Flac16, 16_000, 9).contains("channels in FLAC"));
}
