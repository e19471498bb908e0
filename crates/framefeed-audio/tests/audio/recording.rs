//! What holds for every format: ranges, channels, and telling formats apart.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use framefeed_audio::{AudioInput, Channel, Container, Recording, float_wav_bytes, recognize};
use framefeed_core::{Bytes, ErrorKind};

use crate::checks::*;
use crate::fixtures::FIXTURES;

#[test]
fn channels_are_picked_and_mixed() {
    let three = float_wav_bytes(&[0.5, 0.25, -1.0, 0.0, 0.125, 0.75], 8000, 3).unwrap();
    for file in ["stereo.flac", "stereo-crc.mp3", "surround.opus", "mono.flac"]
        .map(fixture)
        .into_iter()
        .chain([three])
    {
        let ((info, all), file, mut got) = (decode(&file).unwrap(), Bytes::from(file), vec![9.0]);
        let (recording, rows) = (Recording::open(&file).unwrap(), all.chunks(info.channels).skip(1));
        recording.read(&file, 1..info.len, Channel::Mix, &mut got).unwrap();
        let means = rows.clone().map(|row| row.iter().sum::<f32>() / row.len() as f32);
        assert_eq!(got, means.collect::<Vec<_>>());
        for channel in 0..info.channels {
            recording.read(&file, 1..info.len, Channel::One(channel), &mut got).unwrap();
            assert_eq!(got, rows.clone().map(|row| row[channel]).collect::<Vec<_>>());
        }
    }
}

#[test]
fn memory_of_the_exact_size_gets_the_same_samples() {
    let cancelling =
        Vec::from_iter((0..4000).flat_map(|at| [1.0, -1.0].map(|sign| sign * (at % 7) as f32 / 8.0)));
    let cancelling = float_wav_bytes(&cancelling, 8000, 2).unwrap();
    for file in FIXTURES.iter().map(|(name, ..)| fixture(name)).chain([cancelling]).map(Bytes::from) {
        let recording = Recording::open(&file).unwrap();
        let range = 3..recording.info().len;
        for channel in [Channel::Mix, Channel::All, Channel::One(recording.info().channels - 1)] {
            let expected = recording.read_audibly(&file, range.clone(), channel).unwrap();
            let mut got = vec![9.0; expected.len()];
            recording.read_audibly_into(&file, range.clone(), channel, &mut got).unwrap();
            assert!(got == expected, "{recording:?}, {channel:?}");
            let error = recording.read_audibly_into(&file, range.clone(), channel, &mut got[1..]);
            assert_eq!(error.unwrap_err().kind(), ErrorKind::Dimension);
        }
    }
}

#[test]
fn a_range_or_channel_outside_the_recording_is_refused() {
    let (file, mut out) = (Bytes::from(fixture("stereo.flac")), vec![1.0]);
    let recording = Recording::open(&file).unwrap();
    let error = recording.read(&file, 7000..7002, Channel::Mix, &mut out).unwrap_err();
    assert_eq!(format!("{error:?}"), "Range: samples 7000..7002 were asked for, but the recording has 7001");
    let error = recording.read(&file, 0..1, Channel::One(2), &mut out).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Dimension);
    recording.read(&file, 7001..7001, Channel::Mix, &mut out).unwrap();
    assert_eq!(out, []);
}

#[test]
fn a_file_that_shrinks_after_opening_is_an_error() {
    let wav = float_wav_bytes(&[0.5; 100], 8000, 1).unwrap();
    for file in ["mono.flac", "vbr.mp3", "silk.opus", "stereo.m4a"].map(fixture).into_iter().chain([wav]) {
        let (file, mut out) = (Bytes::from(file), Vec::new());
        let recording = Recording::open(&file).unwrap();
        let half = file.slice(..file.len() / 2);
        let error = recording.read(&half, 0..recording.info().len, Channel::Mix, &mut out).unwrap_err();
        assert_eq!((error.kind(), out.len()), (ErrorKind::Truncated, 0), "{error}");
    }
}

#[test]
fn recordings_are_small_and_can_be_shared() {
    fn shared(recording: impl Send + Sync) -> impl Send + Sync {
        recording
    }
    for name in ["mono.flac", "vbr.mp3", "celt.opus", "noise.m4a"] {
        let recording = Recording::open(&Bytes::from(fixture(name))).unwrap();
        assert!((1..600).contains(&recording.heap_bytes()), "{name}");
        shared(recording);
    }
}

#[test]
fn a_read_stays_within_its_extent() {
    let wav = float_wav_bytes(&[0.5; 9000], 8000, 1).unwrap();
    for file in FIXTURES.iter().map(|(name, ..)| fixture(name)).chain([wav]) {
        let (file, mut expected, mut got) = (Bytes::from(file), Vec::new(), Vec::new());
        let recording = Recording::open(&file).unwrap();
        let range = recording.info().len / 3..recording.info().len / 2;
        let extent = recording.extent(&file, range.clone()).unwrap();
        let blanked = file.iter().zip(0..).map(|(&byte, at)| if extent.contains(&at) { byte } else { 0 });
        recording.read(&file, range.clone(), Channel::All, &mut expected).unwrap();
        recording.read(&Bytes::from_iter(blanked), range, Channel::All, &mut got).unwrap();
        assert_eq!(got, expected);
    }
}

#[test]
fn a_thinned_seek_table_gives_the_same_samples() {
    for file in [
        fixture("bare.mp3").repeat(20),
        fixture("silk.opus"),
        fixture("flac.mka").repeat(8),
        fixture("mono.aac").repeat(4),
    ]
    .map(Bytes::from)
    {
        let (recording, mut expected, mut got) = (Recording::open(&file).unwrap(), Vec::new(), Vec::new());
        let thinned = recording.thinned(48).unwrap();
        assert!(thinned.heap_bytes() < recording.heap_bytes());
        for start in (1..9).map(|ninth| ninth * recording.info().len / 9) {
            recording.read(&file, start..start + 500, Channel::All, &mut expected).unwrap();
            thinned.read(&file, start..start + 500, Channel::All, &mut got).unwrap();
            assert_eq!(got, expected);
        }
    }
}

/// Counts the bytes that are read of a file.
struct Counted(Bytes, AtomicU64);

impl AudioInput for Counted {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read(&self, range: Range<u64>) -> framefeed_core::Result<Bytes> {
        self.1.fetch_add(range.end - range.start, Ordering::Relaxed);
        self.0.read(range)
    }
}

#[test]
fn a_saved_seek_table_gives_the_same_recording() {
    let joined = [
        ["bare.mp3", "vbr.mp3"],
        ["silk.opus", "celt.opus"],
        ["mono.aac"; 2],
        ["opus.webm"; 2],
        ["dash.m4a"; 2],
    ];
    let joined = joined.map(|names| (names[0], names.map(fixture).concat()));
    for (name, file) in FIXTURES.iter().map(|&(name, ..)| (name, fixture(name))).chain(joined) {
        let (file, mut expected, mut got) = (Bytes::from(file), Vec::new(), Vec::new());
        let walked = Recording::open(&file).unwrap();
        let Some(table) = walked.seek_table() else {
            let tells_itself =
                [".flac", ".wav", ".aiff", ".m4a", "video.mp4"].iter().any(|end| name.ends_with(end));
            assert!(tells_itself && !["dash.m4a", "fragments.m4a"].contains(&name), "{name}");
            continue;
        };
        let restored = Recording::open_with_seek_table(&file, &table).unwrap();
        let facts = |own: &Recording| {
            (*own.info(), own.in_sox(), own.opus_rate(), own.may_be_cut(), own.seek_table())
        };
        assert_eq!(facts(&restored), facts(&walked), "{name}");
        for start in [0, walked.info().len / 2, walked.info().len - 500] {
            let range = start..start + 500;
            assert_eq!(
                restored.extent(&file, range.clone()).unwrap(),
                walked.extent(&file, range.clone()).unwrap()
            );
            walked.read(&file, range.clone(), Channel::All, &mut expected).unwrap();
            restored.read(&file, range, Channel::All, &mut got).unwrap();
            assert_eq!(got, expected, "{name}");
        }
    }
}

#[test]
fn a_seek_table_spares_the_walk_unless_it_is_damaged() {
    for name in ["bare.mp3", "mono.aac", "opus.webm", "dash.m4a"] {
        let file = Counted(fixture(name).repeat(60).into(), AtomicU64::new(0));
        let walked = Recording::open(&file.0).unwrap();
        let mut table = walked.seek_table().unwrap();
        Recording::open_with_seek_table(&file, &table).unwrap();
        assert!(file.1.load(Ordering::Relaxed) < file.size() / 10, "{name}");
        table[40] ^= 1;
        assert_eq!(Recording::open_with_seek_table(&file, &table).unwrap().info(), walked.info());
    }
}

#[test]
fn other_files_are_not_taken_for_audio() {
    let mut random = Random(4);
    let noise: Vec<u8> = (0..4092).map(|_| random.below(256) as u8).collect();
    let one_mp3_header = [b"\xFF\xFB\x90\xC0".as_slice(), &noise].concat();
    let htk = b"\0\0\0\x64\0\x01\x86\xA0\0\x9C\0\x07";
    let others: [&[u8]; 8] = [
        b"",
        htk,
        b"utt \0BFM \x04",
        b"ID3 /data/a.wav\n",
        b"\xFF\xFEu\0t\0",
        b"the ftyp",
        b"RIFF\0\0\0\0AVI ",
        &one_mp3_header,
    ];
    for head in others {
        assert_eq!(recognize(head), None);
    }
    refused(htk, ErrorKind::WrongKind, "expected WAV, FLAC, MP3, Ogg, M4A, WebM, AIFF, ADTS or SPHERE audio");
    refused(b"", ErrorKind::Empty, "the file is empty");
}

#[test]
fn the_format_behind_an_id3_tag_is_found() {
    let flac = fixture("mono.flac");
    assert_eq!(recognize(&[id3v2(50), flac.clone()].concat()[..4096]), Some(Container::Flac));
    assert_eq!(recognize(&id3v2(9000)[..4096]), Some(Container::Mp3));
    assert_eq!(decode(&[id3v2(9000), id3v2(7), flac.clone()].concat()).unwrap(), decode(&flac).unwrap());
    refused(&id3v2(9000)[..5000], ErrorKind::Truncated, "inside an ID3 tag");
}

#[test]
fn foreign_formats_are_named() {
    let cases: [(&[u8], &str); 4] =
        [(b"#!AMR", "AMR"), (b"ADIF", "ADIF"), (b"\xFF\xFD\x90\x04", "MP2"), (b"caff", "CAF")];
    for (head, name) in cases {
        refused(head, ErrorKind::WrongKind, name);
        refused(&[&id3v2(20), head].concat(), ErrorKind::WrongKind, name);
    }
}
