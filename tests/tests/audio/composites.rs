//! Clips that are made of other clips, and stretches of long ones.

use std::sync::Arc;

use framefeed_audio::float_wav_bytes;
use framefeed_core::{Samples, Track};
use framefeed_corpus::{AudioOptions, Clip, ClipReader, ClipSpan, MixedTrack};
use framefeed_tests::Folder;

const RATE: u32 = 2000;

/// A clip of noise that grows louder.
fn noise(folder: &Folder, name: &str, seconds: u32) -> Clip {
    let (len, mut state) = (seconds * RATE, u32::from(name.as_bytes()[0]));
    let sample = |n| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        ((state >> 8) as f32 / (1 << 24) as f32 - 0.5) * (0.1 + n as f32 / len as f32)
    };
    folder.write(name, float_wav_bytes(&(0..len).map(sample).collect::<Vec<_>>(), RATE, 1).unwrap());
    Clip::new(folder.path(name))
}

fn reader(first: &Clip, options: &AudioOptions) -> Arc<ClipReader> {
    ClipReader::new(first, options).unwrap().into()
}

fn stretch(reader: &Arc<ClipReader>, clip: &Clip, start: f64, seconds: f64) -> Vec<f32> {
    let track = Track { start, seconds, ..Track::new("audio", clip.clone()) };
    match reader.open(&[&track]).unwrap().into_samples().unwrap() {
        Samples::Dense(samples) => samples.to_vec(),
        _ => unreachable!("it is audio"),
    }
}

#[test]
fn a_window_of_audio_too_long_to_hold_equals_that_stretch_of_the_whole() {
    let folder = Folder::empty();
    let (long, short) = (noise(&folder, "long.wav", 560), noise(&folder, "short.wav", 1));
    let below = MixedTrack { snr_db: Some(3.0), ..MixedTrack::new(short.clone(), 539.5) };
    let response = Clip { span: ClipSpan::Rounded(0.0, 0.01), ..short };
    let cut = |clip| Clip { span: ClipSpan::Rounded(3.0, 550.0), ..clip };
    let reader = reader(&long, &AudioOptions::default());
    for clip in [
        Clip::mixed(vec![MixedTrack::new(long.clone(), 0.0), below]),
        cut(long.clone().reverberated(response, true)),
        cut(long.clone().at_tempo(0.9).unwrap()),
    ] {
        let whole = stretch(&reader, &clip, 0.0, f64::INFINITY);
        for start in [0, 540, 548] {
            let (window, expected) =
                (stretch(&reader, &clip, start.into(), 2.0), &whole[(start * RATE) as usize..]);
            assert_eq!(window.len(), 2 * RATE as usize);
            assert!(window.iter().zip(expected).all(|(own, other)| (own - other).abs() < 1e-5), "{clip:?}");
        }
    }
}

#[test]
fn a_clip_may_be_longer_than_a_sequence_if_only_a_stretch_is_read() {
    let folder = Folder::empty();
    let short = noise(&folder, "short.wav", 1);
    let (reader, hours) = (reader(&short, &AudioOptions::default()), 36_000.0);
    let long = Clip::mixed(vec![MixedTrack::new(short.clone(), hours)]);
    assert_eq!(reader.stretch_of(&long).unwrap().end, hours + 1.0);
    assert!(reader.length(&long).unwrap_err().to_string().contains("short.wav"));
    let last = Track { start: hours, seconds: 30.0, ..Track::new("audio", long.clone()) };
    assert_eq!(reader.length_of_tracks(&[&last], false, |_, _| {}).unwrap(), RATE);
    assert_eq!(stretch(&reader, &long, hours, 30.0), stretch(&reader, &short, 0.0, 1.0));
}

#[test]
fn a_mixture_may_have_more_tracks_than_there_can_be_open_files() {
    let folder = Folder::empty();
    let part = Clip { span: ClipSpan::Rounded(0.5, 0.001), ..noise(&folder, "short.wav", 1) };
    let mixture =
        Clip::mixed((0..3000).map(|n| MixedTrack::new(part.clone(), f64::from(n) / 1000.0)).collect());
    let reader = reader(&part, &AudioOptions::default());
    let _open = reader.open(&[&Track::new("audio", mixture.clone())]).unwrap();
    #[cfg(target_os = "linux")]
    assert!(std::fs::read_dir("/proc/self/fd").unwrap().count() < 3000);
    assert_eq!(stretch(&reader, &mixture, 0.0, 3.0), stretch(&reader, &part, 0.0, 1.0).repeat(3000));
}

#[test]
fn each_track_has_a_channel_and_absent_ones_are_silent() {
    let folder = Folder::empty();
    let (one, other) = (noise(&folder, "a.wav", 1), noise(&folder, "b.wav", 1));
    let below = MixedTrack { snr_db: Some(6.0), ..MixedTrack::new(other, 0.5) };
    let padding = MixedTrack::new(Clip::silence(RATE, 2.0), 0.0);
    let mixture = Clip::mixed(vec![padding, MixedTrack::new(one.clone(), 0.0), below]);
    let plain = reader(&one, &AudioOptions::default());
    let apart = reader(&one, &AudioOptions::default().tracks(true).least_tracks(3));

    let (tracks, sum) = (stretch(&apart, &mixture, 0.0, 2.0), stretch(&plain, &mixture, 0.0, 2.0));
    assert_eq!(tracks.chunks(3).map(|row| row[0] + row[1]).collect::<Vec<_>>(), sum);
    let channel = |number: usize| tracks[number..].iter().step_by(3).copied().collect::<Vec<_>>();
    assert_eq!(channel(0), [stretch(&plain, &one, 0.0, 1.0), vec![0.0; 2000]].concat());
    assert_eq!((&channel(1)[..1000], channel(2)), (&[0.0; 1000][..], vec![0.0; 4000]));
    assert_eq!(
        stretch(&apart, &one, 0.0, 1.0),
        tracks[..6000].chunks(3).flat_map(|row| [row[0], 0.0, 0.0]).collect::<Vec<_>>()
    );
}
