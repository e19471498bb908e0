//! MP3: summaries, tags, and each way a stream can be wrong.

use framefeed_audio::{Channel, Recording};
use framefeed_core::ErrorKind;

use crate::checks::*;

/// Every frame of `bare.mp3` has this many bytes.
const FRAME: usize = 72;

#[test]
fn tags_at_either_end_change_nothing() {
    let tails = [&trailing_tags()[..], &[vec![0; 33]]].concat();
    for file in ["bare.mp3", "stereo-crc.mp3"].map(fixture) {
        for tail in &tails {
            let tagged = [&id3v2(5000)[..], &[0; 21], &file, tail].concat();
            assert!(decode(&tagged).unwrap() == decode(&file).unwrap());
        }
    }
}

#[test]
fn without_the_lame_extension_nothing_is_trimmed() {
    let file = fixture("vbr.mp3");
    let plain = samples(&patched(&file, find(&file, b"LAME"), b"none"));
    assert_eq!(plain.len(), 54 * 1152);
    assert_eq!(plain[1105..][..60001], samples(&file));
}

#[test]
fn a_vbri_frame_is_not_audio_and_its_count_is_checked() {
    let bare = fixture("bare.mp3");
    let file = |frames: u32| {
        let fields = [b"VBRI\0\x01\0\0\0\0\0\0\0\0".as_slice(), &frames.to_be_bytes()].concat();
        [patched(&patched(&[0; FRAME], 0, &bare[..4]), 36, &fields), bare.clone()].concat()
    };
    assert_eq!(samples(&file(72)), samples(&bare));
    refused(&file(73), ErrorKind::Truncated, "after 72 of the 73 MP3 frames");
}

#[test]
fn a_stale_frame_count_gives_way_to_the_frames() {
    let file = fixture("vbr.mp3");
    for frames in [0, 20, 55, u32::MAX] {
        assert_eq!(samples(&patched(&file, find(&file, b"Xing") + 8, &frames.to_be_bytes())), samples(&file));
    }
}

/// A summary that declares so many `frames`, for those of `bare.mp3`.
fn summary(frames: u32) -> Vec<u8> {
    let fields = [b"Xing\0\0\0\x01".as_slice(), &frames.to_be_bytes()].concat();
    patched(&patched(&[0; FRAME], 0, &fixture("bare.mp3")[..4]), 13, &fields)
}

#[test]
fn a_download_that_stopped_is_refused_if_a_summary_shows_it() {
    let file = [summary(72), fixture("bare.mp3")].concat();
    for before in [&[][..], &file, &fixture("bare.mp3")] {
        for part in
            [&file[..11 * FRAME], &file[..11 * FRAME + 30], &[&file[..11 * FRAME + 30], &id3v1()].concat()]
        {
            refused(&[before, part].concat(), ErrorKind::Truncated, "after 10 of the 72 MP3 frames");
        }
    }
    for second in [&file[..40], &id3v2(50)[..30], &[&id3v2(50), &file[..9]].concat()] {
        refused(&[&file, second].concat(), ErrorKind::Truncated, "joined to another");
    }
    // The tag shows that the end has arrived.
    assert_eq!(samples(&[&file[..11 * FRAME], &id3v1()].concat()), samples(&file)[..10 * 576]);
}

#[test]
fn a_recorded_stream_may_end_inside_a_frame() {
    let file = fixture("bare.mp3");
    for (extra, tag) in [1, 2, 4, 30, 71].into_iter().zip(trailing_tags()) {
        let part = &file[..10 * FRAME + extra];
        for part in [part, &[part, &tag].concat()] {
            assert!(samples(part) == samples(&file)[..10 * 576] && may_be_cut(part), "{extra}");
        }
    }
    assert!(!may_be_cut(&file));
    refused(&file[..30], ErrorKind::Truncated, "inside an MP3 frame");
}

#[test]
fn a_recorded_stream_may_start_inside_a_frame() {
    let file = fixture("bare.mp3");
    let expected = samples(&file[11 * FRAME..]);
    for lost in 1..FRAME {
        assert!(samples(&file[10 * FRAME + lost..]) == expected, "{lost}");
    }
    for start in [&id3v2(40)[..], b"\xFF\xFB\x90\xC0"] {
        assert!(samples(&[start, &file[10 * FRAME + 9..]].concat()) == expected);
    }
    let after_another = samples(&[&summary(72), &file, &file[10 * FRAME + 9..]].concat());
    assert!(after_another == [samples(&file), expected].concat());
}

#[test]
fn joined_files_keep_the_timeline_of_ffmpeg() {
    let file = fixture("vbr.mp3");
    let untrimmed = samples(&patched(&file, find(&file, b"LAME"), b"none"));
    let joined = file.repeat(2);
    assert!(samples(&joined) == [&untrimmed[1105..], &[0.0; 1152], &untrimmed].concat());
    assert_segments_equal_the_whole(&joined, 0.0);
    for tag in trailing_tags().into_iter().chain([[id3v1(), id3v2(5000), vec![0; 9]].concat()]) {
        assert!(samples(&[&file[..], &tag, &file].concat()) == [&untrimmed[1105..], &untrimmed].concat());
    }
}

#[test]
fn tags_between_the_frames_of_one_stream_change_nothing() {
    let file = fixture("bare.mp3");
    for tag in trailing_tags().into_iter().chain([id3v2(63)]) {
        let tagged = [&file[..40 * FRAME], &tag, &file[40 * FRAME..]].concat();
        assert!(samples(&tagged) == samples(&file));
        assert_segments_equal_the_whole(&tagged, 0.0);
    }
}

#[test]
fn frames_that_were_spliced_spoil_only_their_seam() {
    let (file, whole) = (fixture("bare.mp3"), samples(&fixture("bare.mp3")));
    for (end, start) in (5..30).map(|end| (end, 70 - 2 * end)) {
        let spliced = [&file[..end * FRAME], &file[start * FRAME..]].concat();
        let got = samples(&spliced);
        assert!(
            got[..end * 576] == whole[..end * 576] && got[(end + 8) * 576..] == whole[(start + 8) * 576..]
        );
        assert_segments_equal_the_whole(&spliced, 0.0);
    }
}

#[test]
fn channels_may_change_from_one_frame_to_the_next() {
    let mono = fixture("bare.mp3");
    let stereo = silence([0xFF, 0xE3, 0x88, 0x00], 576, &[]);
    let file = [&mono[..], &stereo, &mono].concat();
    let widened = on_two_channels(&samples(&mono));
    // The last blocks of mono fade out in the silence, as they do before silence of mono.
    let quiet = silence([0xFF, 0xE3, 0x88, 0xC0], 576, &[]);
    assert!(samples(&file) == on_two_channels(&samples(&[&mono[..], &quiet, &mono].concat())));
    assert!(samples(&file).starts_with(&widened) && samples(&file).ends_with(&widened));
    assert_segments_equal_the_whole(&file, 0.0);
    refused(
        &patched(&mono, 10 * FRAME + 3, &[0]),
        ErrorKind::Malformed,
        "to 8000 Hz with 2 channel(s) for one frame",
    );
}

#[test]
fn a_broken_header_does_not_shorten_the_recording() {
    let file = patched(&fixture("bare.mp3"), 10 * FRAME, b"junk");
    refused(&file, ErrorKind::Malformed, "offset 720: expected an MP3 frame");
}

#[test]
fn zeros_in_place_of_frames_are_refused() {
    let file = fixture("bare.mp3");
    refused(
        &patched(&file, 10 * FRAME, &[0; FRAME]),
        ErrorKind::Malformed,
        "offset 720: expected an MP3 frame",
    );
    refused(&patched(&file, 10 * FRAME, &[0; 62 * FRAME]), ErrorKind::Malformed, "but found zeros");
}

#[test]
fn data_that_is_not_in_the_reservoir_is_not_replaced_by_silence() {
    let file = patched(&fixture("bare.mp3"), 10 * FRAME + 4, &[255, 0x7F]);
    refused(&file, ErrorKind::Malformed, "offset 720: the MP3 frame is damaged");
}

#[test]
fn a_stream_cut_out_of_another_is_read() {
    let file = fixture("bare.mp3");
    let (whole, rest) = (samples(&file), samples(&file[10 * FRAME..]));
    assert_eq!(rest[8 * 576..], whole[18 * 576..]);
    assert_segments_equal_the_whole(&file[10 * FRAME..30 * FRAME], 0.0);
}

#[test]
fn a_part_of_a_lower_rate_is_resampled() {
    let (slow, fast) = (fixture("bare.mp3"), fixture("vbr.mp3"));
    let joined = [&fast[..], &slow].concat();
    let ((info, got), own) = (decode(&joined).unwrap(), samples(&slow));
    assert_eq!((info.rate, info.len), (48_000, 54 * 1152 - 1105 + 6 * 41472));
    let every_sixth: Vec<f32> = got[got.len() - 6 * own.len()..].iter().copied().step_by(6).collect();
    assert!(largest_difference(&every_sixth, &own) < 0.01);
    assert_segments_equal_the_whole(&joined, 0.0);
}

#[test]
fn a_free_bit_rate_is_named() {
    refused(&silence([0xFF, 0xFB, 0x00, 0xC0], 417, &[]), ErrorKind::WrongKind, "free bit rate");
}

#[test]
fn a_tag_alone_has_no_samples() {
    refused(&id3v2(30), ErrorKind::Empty, "no samples");
}

#[test]
fn a_segment_reads_little() {
    let (input, mut out) = (Counted::new(fixture("bare.mp3").repeat(50)), Vec::new());
    let recording = Recording::open(&input).unwrap();
    input.take();
    recording.read(&input, 1_000_000..1_008_000, Channel::Mix, &mut out).unwrap();
    assert!(input.take() <= 96 * FRAME as u64);
    assert_eq!(out, samples(&fixture("bare.mp3"))[1_000_000 % 41472..][..8000]);
}

/// Three silent frames of the `header`, the last with these bits set, counted from its start.
fn silence(header: [u8; 4], size: usize, bits: &[usize]) -> Vec<u8> {
    let mut file = patched(&vec![0; size], 0, &header).repeat(3);
    bits.iter().for_each(|bit| file[2 * size + bit / 8] |= 0x80 >> (bit % 8));
    file
}

#[test]
fn mixed_blocks_at_8_khz_are_refused_by_name() {
    // These bits switch the window of each channel.
    for switch in [80, 143] {
        let (header, short, mixed) = ([0xFF, 0xE3, 0x88, 0x00], switch + 1, switch + 3);
        let file = silence(header, 576, &[switch, short, mixed]);
        refused(&file, ErrorKind::WrongKind, "offset 1152: MP3 with mixed blocks at 8 kHz");
        // Without the switch, that bit belongs to the number of a Huffman table.
        for bits in [&[switch, short][..], &[mixed]] {
            assert!(samples(&silence(header, 576, bits)).iter().all(|&sample| sample == 0.0));
        }
    }
}
