//! Files from real encoders have their exact lengths, and decode as FFmpeg decodes them.

use framefeed_audio::{HEAD_BYTES, recognize};

use crate::checks::*;

/// Name, description, and the largest difference from FFmpeg.
pub const FIXTURES: [(&str, &str, f32); 40] = [
    ("mono.flac", "FLAC, 16-bit FLAC, 16000 Hz, 1 x 20011", 0.0),
    ("stereo.flac", "FLAC, 16-bit FLAC, 44100 Hz, 2 x 7001", 0.0),
    ("24-bit.flac", "FLAC, 24-bit FLAC, 8000 Hz, 2 x 2503", 0.0),
    ("vbr.mp3", "MP3, MP3, 48000 Hz, 1 x 60001", 1e-5),
    ("stereo-crc.mp3", "MP3, MP3, 44100 Hz, 2 x 30011", 1e-5),
    ("mpeg2.mp3", "MP3, MP3, 22050 Hz, 2 x 30011", 1e-5),
    // Nothing records the delay, so all 72 frames count.
    ("bare.mp3", "MP3, MP3, 8000 Hz, 1 x 41472", 1e-5),
    ("stereo.ogg", "Ogg, Vorbis, 44100 Hz, 2 x 100003", 1e-5),
    ("uncoupled.ogg", "Ogg, Vorbis, 48000 Hz, 2 x 20011", 1e-5),
    ("quad.ogg", "Ogg, Vorbis, 48000 Hz, 4 x 20011", 1e-5),
    ("surround.ogg", "Ogg, Vorbis, 44100 Hz, 6 x 20011", 1e-5),
    ("silk.opus", "Ogg, Opus, 48000 Hz, 1 x 144003", 5e-5),
    // These come from `rare_streams.py`.
    ("mixed.mp3", "MP3, MP3, 44100 Hz, 2 x 27648", 1e-5),
    ("mixed-mpeg2.mp3", "MP3, MP3, 16000 Hz, 2 x 23040", 1e-5),
    ("first.ogg", "Ogg, Vorbis, 8000 Hz, 2 x 4624", 1e-6),
    ("restless.opus", "Ogg, Opus, 48000 Hz, 2 x 127200", 1e-4),
    ("pauses.opus", "Ogg, Opus, 48000 Hz, 1 x 203520", 1e-4),
    ("hybrid.opus", "Ogg, Opus, 48000 Hz, 1 x 24001", 5e-5),
    ("celt.opus", "Ogg, Opus, 48000 Hz, 2 x 120011", 2e-5),
    ("surround.opus", "Ogg, Opus, 48000 Hz, 6 x 9001", 2e-5),
    ("stereo.m4a", "M4A, AAC, 44100 Hz, 2 x 20011", 1e-5),
    // Decoders choose their own noise.
    ("noise.m4a", "M4A, AAC, 32000 Hz, 1 x 150001", 3e-2),
    ("alac.m4a", "M4A, 16-bit ALAC, 16000 Hz, 2 x 9001", 0.0),
    ("seven.m4a", "M4A, 16-bit ALAC, 8000 Hz, 7 x 601", 0.0),
    ("eight.m4a", "M4A, 16-bit ALAC, 8000 Hz, 8 x 601", 0.0),
    ("fragments.m4a", "M4A, AAC, 16000 Hz, 1 x 40009", 1e-5),
    ("opus.mp4", "M4A, Opus, 48000 Hz, 1 x 24001", 2e-5),
    ("opus.webm", "WebM, Opus, 48000 Hz, 1 x 120011", 2e-5),
    ("flac.mka", "Matroska, 16-bit FLAC, 8000 Hz, 1 x 9001", 0.0),
    ("pcm.mka", "Matroska, 16-bit PCM, 8000 Hz, 1 x 4001", 0.0),
    // These do not record all of the encoder's delay and padding.
    ("dash.m4a", "M4A, AAC, 16000 Hz, 1 x 21035", 1e-5),
    ("video.mp4", "M4A, AAC, 16000 Hz, 1 x 21035", 1e-5),
    ("opus-fragments.mp4", "M4A, Opus, 48000 Hz, 1 x 9480", 2e-5),
    ("mono.aac", "ADTS, AAC, 16000 Hz, 1 x 41984", 1e-5),
    ("live.webm", "WebM, Vorbis, 16000 Hz, 1 x 40448", 1e-5),
    ("mp3.mka", "Matroska, MP3, 16000 Hz, 1 x 41114", 1e-5),
    ("ima.wav", "WAV, IMA ADPCM, 8000 Hz, 2 x 4068", 0.0),
    ("microsoft.wav", "WAV, Microsoft ADPCM, 8000 Hz, 1 x 10180", 0.0),
    ("gsm.wav", "WAV, GSM, 8000 Hz, 1 x 48320", 0.0),
    // Each block's header has only the high bits of its first sample, and FFmpeg carries the others over.
    ("ima.aiff", "AIFF, IMA ADPCM, 8000 Hz, 2 x 4032", 6e-3),
];

#[test]
fn each_decodes_as_ffmpeg_does() {
    for (name, description, tolerance) in FIXTURES {
        let file = fixture(name);
        let (info, samples) = decode(&file).unwrap();
        let found =
            format!("{}, {}, {} Hz, {} x {}", info.container, info.codec, info.rate, info.channels, info.len);
        assert_eq!(found, description);
        assert_eq!(recognize(&file[..file.len().min(HEAD_BYTES)]), Some(info.container));

        let got: Vec<f32> = samples.into_iter().step_by(101).collect();
        let expected = fixture(&format!("{name}.f32"));
        let expected: Vec<f32> =
            expected.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
        let apart = largest_difference(&got, &expected[..got.len()]);
        assert!(apart <= tolerance, "{name} differs by {apart}");
    }
}

#[test]
fn segments_equal_the_whole() {
    for (name, ..) in FIXTURES {
        // SILK's predictors run on integers, and never quite forget where they started.
        let tolerance = match name {
            "silk.opus" | "restless.opus" | "pauses.opus" => 5e-3,
            "celt.opus" | "opus.webm" => 1e-6,
            _ => 0.0,
        };
        assert_segments_equal_the_whole(&fixture(name), tolerance);
    }
}
