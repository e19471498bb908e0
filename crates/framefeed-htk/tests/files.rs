//! Feature files and script lines: what is read, and each way that one can be malformed.

use framefeed_core::{ByteOrder, ErrorKind};
use framefeed_htk::*;
use framefeed_io::Deserializer;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn hex(text: &str) -> Vec<u8> {
    let digits = text.replace(' ', "");
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()).collect()
}

fn written(values: &[f32], dim: usize, period: u32, kind: &str, order: ByteOrder) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    let mut writer = HtkWriter::with_byte_order(&path, dim, period, kind.parse().unwrap(), order).unwrap();
    writer.append(values).unwrap();
    writer.finish().unwrap();
    std::fs::read(path).unwrap()
}

fn values(bytes: Vec<u8>) -> Vec<f32> {
    HtkFile::parse(bytes).unwrap().samples().unwrap().to_vec()
}

#[track_caller]
fn refused(bytes: Vec<u8>, kind: ErrorKind, words: &str) {
    let error = HtkFile::parse(bytes).and_then(|file| file.samples()).unwrap_err();
    assert!(error.kind() == kind && error.message().contains(words), "{error:?}");
}

const PLAIN: &str = "00000002 000186a0 0004 0009 3f800000 40000000";
const CHECKSUMMED: &str = "00000002 000186a0 0004 1009 3f800000 40000000 73c2";
const COMPRESSED: &str = "00000006 000186a0 0002 1409 477ffe00 47bffe80 8001 7fff 16bb";

#[test]
fn reads_and_writes_the_bytes_that_htk_writes() {
    for (kind, bytes) in [("USER", PLAIN), ("USER_K", CHECKSUMMED), ("USER_C_K", COMPRESSED)] {
        assert_eq!(written(&[1.0, 2.0], 1, 100_000, kind, ByteOrder::Big), hex(bytes));
        assert_eq!(values(hex(bytes)), [1.0, 2.0]);
    }
}

#[test]
fn reads_rare_kinds_and_stray_bytes() {
    assert_eq!(values(hex("00000002 000186a0 0002 0005 7fff 8001")), [1.0, -1.0]);
    assert_eq!(values(hex("00000001 000186a0 0004 000c 3f800000")), [1.0]);
    assert_eq!(values(hex(&format!("00000001 000186a0 0004 000c {} 3f800000", "ab".repeat(16)))), [1.0]);
    assert_eq!(values(hex("02000000 a0860100 0400 0910 0000803f 00000040 c273")), [1.0, 2.0]);
    for stray in ["0a", "0d0a"] {
        assert_eq!(values(hex(&format!("{CHECKSUMMED}{stray}"))), [1.0, 2.0]);
    }
}

#[test]
fn a_cut_file_is_refused_at_every_length() {
    for whole in [PLAIN, CHECKSUMMED, COMPRESSED].map(hex) {
        (0..whole.len())
            .for_each(|len| refused(whole[..len].to_vec(), ErrorKind::Truncated, &format!("{len} bytes")));
    }
}

#[test]
fn frames_past_the_header_count_are_refused() {
    refused(hex(&format!("{PLAIN} 40400000")), ErrorKind::Malformed, "longer than its header");
}

#[test]
fn a_wrong_checksum_is_refused() {
    refused(hex(&CHECKSUMMED.replace("3f80", "3f81")), ErrorKind::Checksum, "0x73c2");
}

#[test]
fn other_kinds_of_file_are_named() {
    refused(b"RIFF\x24\x08\0\0WAVEfmt \x10\0\0\0".to_vec(), ErrorKind::WrongKind, "WAV audio");
    refused(b"utt1 \0BFM \x04\x01\0\0\0\x04\x01\0\0\0".to_vec(), ErrorKind::WrongKind, "Kaldi");
    refused(b"0.5 0.25 0.125\n1 2 3\n".to_vec(), ErrorKind::WrongKind, "text");
    refused(hex("00000002 00000271 0002 0000 0001 0002"), ErrorKind::WrongKind, "WAVEFORM");
}

#[test]
fn impossible_headers_are_refused() {
    refused(hex("7fffffff 000186a0 fffc 0009 3f800000"), ErrorKind::Truncated, "2147483647 frames");
    refused(hex("00000002 000186a0 0000 0009"), ErrorKind::Malformed, "0 bytes");
    refused(hex("00000005 000186a0 0002 0409 00000000 00000000 0001"), ErrorKind::NotFinite, "scale of 0");
}

#[test]
fn every_form_of_script_line_is_read() {
    let lines = [
        ("d/u.mfc", "d/u", "d/u.mfc", None),
        ("u.mfc=x.chunk", "u", "x.chunk", None),
        ("./s.1/u[3,4]", "s.1/u", "./s.1/u", Some(3..5)),
        (" u.a.mfc\t= x y.chunk [ 0 , 0 ]", "u.a", "x y.chunk", Some(0..1)),
        (r#""C:\my data\u.mfc""#, "C:/my data/u", r"C:\my data\u.mfc", None),
        (".../take[2]/u[1].mfc", "take[2]/u[1]", ".../take[2]/u[1].mfc", None),
    ];
    for (text, key, path, frames) in lines {
        let line = ScriptLine::parse(text.as_bytes()).unwrap();
        assert_eq!((&line.key()[..], line.path, line.frames), (key.as_bytes(), path.as_bytes(), frames));
    }
}

#[test]
fn bad_ranges_are_refused() {
    for range in
        ["[a,b]", "[0,1", "[5]", "[2,1]", "[-1,3]", "[0,1] x", "[0,4294967295]", "[0,99999999999]", "[0.5,1]"]
    {
        let error = ScriptLine::parse(format!("u=x{range}").as_bytes()).unwrap_err();
        assert_eq!((error.kind(), error.key().unwrap()), (ErrorKind::Range, "u".into()), "{range}");
    }
}

#[test]
fn a_file_that_changes_after_opening_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("u.mfc");
    std::fs::write(&path, hex(PLAIN)).unwrap();
    let features =
        HtkDeserializer::open("x", &framefeed_io::files::InputFiles::new(folder.path(), "*.mfc"), None)
            .unwrap();
    assert_eq!(features.index().unwrap().key(0), b"u");
    std::fs::write(&path, &hex(PLAIN)[..16]).unwrap();
    assert!(features.read(0).unwrap_err().message().contains("has changed"));
}

#[test]
fn an_unfinished_writer_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer =
        HtkWriter::create(folder.path().join("u"), 1, 1, ParameterKind::USER.compressed()).unwrap();
    writer.append(&[f32::NAN]).unwrap();
    assert_eq!(writer.finish().unwrap_err().kind(), ErrorKind::NotFinite);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn what_is_written_reads_back(
        (dim, frames) in (1..70usize, 0..20usize),
        pool in prop::collection::vec(-50.0..50.0f32, 1400),
        period in prop::sample::select(vec![0, 50_000, 65_536, 100_000]),
        kind in prop::sample::select(vec!["MFCC_E_D", "FBANK_K", "PLP_C", "USER_C_K", "LPC", "ANON"]),
        order in prop::sample::select(vec![ByteOrder::Big, ByteOrder::Little]),
    ) {
        let original = &pool[..dim * frames];
        let file = HtkFile::parse(written(original, dim, period, kind, order)).unwrap();
        let (header, read) = (file.header(), file.samples().unwrap().to_vec());
        prop_assert_eq!(read.len(), original.len());
        if frames > 0 {
            prop_assert_eq!((header.dim, header.period, header.kind.to_string(), header.byte_order), (dim, period, kind.into(), order));
        }
        let tolerance = if header.kind.is_compressed() { 100.0 / 65534.0 } else { 0.0 };
        prop_assert!(read.iter().zip(original).all(|(read, original)| (read - original).abs() <= tolerance));
    }

    #[test]
    fn damage_gives_an_error_or_the_announced_frames(at in 0..26usize, byte: u8, base in prop::sample::select(vec![PLAIN, COMPRESSED])) {
        let mut bytes = hex(base);
        let at = at % bytes.len();
        bytes[at] = byte;
        if let Ok(file) = HtkFile::parse(bytes) && let Ok(samples) = file.samples() {
            prop_assert_eq!(samples.to_vec().len(), file.header().frames as usize * file.header().dim);
        }
    }

    #[test]
    fn script_lines_read_back(name in "[a-z][a-z0-9/_-]{0,9}[a-z]", path in "[a-z][a-z. ]{0,9}[a-z]", first in 0..9999u32, len in 1..99u32) {
        let text = format!("{name}.mfc={path}[{first},{}]", first + len - 1);
        let line = ScriptLine::parse(text.as_bytes()).unwrap();
        prop_assert_eq!((line.name, line.path, line.frames), (&text.as_bytes()[..name.len() + 4], path.as_bytes(), Some(first..first + len)));
    }

    #[test]
    fn any_script_line_has_a_path_or_an_error(text in r#"[a=\[\],0-9" \\/.]{0,12}"#) {
        prop_assert!(ScriptLine::parse(text.as_bytes()).map_or(true, |line| !line.path.is_empty()));
    }
}
