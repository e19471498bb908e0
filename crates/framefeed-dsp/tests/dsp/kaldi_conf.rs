//! Reading a Kaldi recipe's file of options.

use framefeed_dsp::{FrontEndOptions, Preset};

use crate::options;

fn read(keys: &str, text: &str) -> FrontEndOptions {
    options(keys).with_kaldi_conf(text).unwrap()
}

#[test]
fn what_is_left_out_has_kaldi_s_default() {
    let expected = FrontEndOptions::new(Preset::Kaldi).sample_rate(16_000).dither(1.0);
    assert_eq!(read("preset = 'kaldi', kaldi_conf = 'fbank.conf'", ""), expected);
}

#[test]
fn each_option_sets_its_key() {
    let shared = "--sample-frequency=8000.0 --allow-downsample --allow-upsample=false --min-duration=0.5 \
        --frame-length=20 --frame-shift=12.5 --round-to-power-of-two=false --snip-edges=false --dither=0.1 \
        --remove-dc-offset=false --preemphasis-coefficient=0.9 --window-type=blackman --blackman-coeff=0.4 \
        --num-mel-bins=40 --low-freq=40 --high-freq=-200 --use-energy=true --raw-energy=false \
        --energy-floor=1 --htk-compat=true --subtract-mean=true --vtln-warp=1.0 --vtln-low=100 \
        --vtln-high=-500 --vtln-map= --debug-mel=false --output-format=kaldi --channel=-1";
    let keys = "sample_rate = 8000, allow_downsample = true, allow_upsample = false, min_seconds = 0.5, \
        window_ms = 20, shift_ms = 12.5, round_to_power_of_two = false, edges = 'mirror', dither = 0.1, \
        remove_dc = false, preemphasis = 0.9, window = 'blackman', blackman_coeff = 0.4, bins = 40, \
        low_hz = 40, high_hz = -200, energy = true, raw_energy = false, energy_floor = 1, htk_compat = true, \
        finish = 'mean'";
    for (preset, own, own_keys) in [
        ("preset = 'kaldi'", "--use-log-fbank=false --use-power=false", "log = 'none', power = false"),
        ("preset = 'kaldi-mfcc'", "--num-ceps=20 --cepstral-lifter=0", "ceps = 20, lifter = 0"),
    ] {
        let text = format!("{shared} {own}").replace(' ', "\n");
        assert_eq!(read(preset, &text), options(&format!("{preset}, {keys}, {own_keys}")));
    }
    for window in ["povey", "hanning", "hamming", "sine", "rectangular"] {
        assert_eq!(read("", &format!("--window-type={window}")), read(&format!("window = '{window}'"), ""));
    }
}

#[test]
fn spelling_and_spacing_do_not_matter() {
    let clean = read("", "--num-mel-bins=80\n--use-energy=true\n--snip-edges=false\n");
    for text in [
        "\u{feff}# wide\r\n\r\n--num-mel-bins=80 \t\r\n  --use-energy # too\r\n--snip-edges=F",
        "--NUM_MEL_BINS=23\r--Num_Mel-Bins = 80\r--use-energy=1\r--snip-edges=0\r",
    ] {
        assert_eq!(read("", text), clean);
    }
}

#[test]
fn keys_win_over_the_file() {
    let text = "--num-mel-bins=40\n--frame-length=20\n--frame-shift=5\n--round-to-power-of-two=false";
    let keys = "preset = 'kaldi', sample_rate = 8000, dither = 0, bins = 64, window_samples = 300, \
                shift_samples = 99, fft_size = 320";
    assert_eq!(read(keys, text), options(keys));
}

#[test]
fn without_a_preset_the_file_tells_mfcc_from_fbank() {
    assert_eq!(read("kaldi_conf = 'mfcc/fbank.conf'", "").preset, Some(Preset::Kaldi));
    assert_eq!(read("kaldi_conf = 'conf/mfcc_hires.conf'", "").preset, Some(Preset::KaldiMfcc));
    assert_eq!(read("", "--num-ceps=20").preset, Some(Preset::KaldiMfcc));
}

#[test]
fn the_rate_and_the_channel_are_reported() {
    let rules = |options: FrontEndOptions| {
        (options.required_rate(), [8000, 16_000, 48_000].map(|rate| options.may_resample(rate)))
    };
    assert_eq!(rules(options("")), (None, [false; 3]));
    assert_eq!(rules(options("preset = 'whisper'")), (Some(16_000), [true; 3]));
    assert_eq!(rules(read("", "")), (Some(16_000), [false, true, false]));
    assert_eq!(rules(read("", "--allow-upsample")), (Some(16_000), [true, true, false]));
    assert_eq!(
        rules(read("", "--sample-frequency=11025\n--allow-downsample")),
        (Some(11_025), [false, true, true])
    );
    let channels = ["", "--channel=1", "--channel=1\n--channel=-1"].map(|text| read("", text).channel());
    assert_eq!(channels, [None, Some(1), None]);
}

#[test]
fn an_error_gives_its_line() {
    for (preset, line, words) in [
        (Preset::Kaldi, "num-mel-bins=80", "expected `--name=value`"),
        (Preset::Kaldi, "--num-bins=80", "compute-fbank-feats has no such option"),
        (Preset::Kaldi, "--num-ceps=13", "needs the preset \"kaldi-mfcc\""),
        (Preset::KaldiMfcc, "--use-power=false", "needs the preset \"kaldi\""),
        (Preset::KaldiMfcc, "--num-ceps=0", "1 or more"),
        (Preset::Kaldi, "--num-mel-bins=2.5", "expected a whole number"),
        (Preset::Kaldi, "--num-mel-bins=99999", "expected 1 to 1024"),
        (Preset::Kaldi, "--num-mel-bins=1e30", "too large"),
        (Preset::Kaldi, "--channel=-2", "0 or more"),
        (Preset::Kaldi, "--dither", "expected a number"),
        (Preset::Kaldi, "--dither=nan", "expected a number"),
        (Preset::Kaldi, "--dither=0 --use-energy=true", "expected a number"),
        (Preset::Kaldi, "--dither=-1", "`dither` is -1"),
        (Preset::Kaldi, "--use-energy=yes", "expected true or false"),
        (Preset::Kaldi, "--use-energy=", "expected true or false"),
        (Preset::Kaldi, "--window-type=hann", "expected povey, hanning"),
        (Preset::Kaldi, "--vtln-warp=0.9", "VTLN"),
        (Preset::Kaldi, "--vtln-map=ark:warps", "VTLN"),
        (Preset::Kaldi, "--output-format=htk", "remove it"),
        (Preset::Kaldi, "--config=other.conf", "cannot include"),
    ] {
        let error =
            FrontEndOptions::new(preset).with_kaldi_conf(&format!("# a\r\n\r\n{line}\r\n")).unwrap_err();
        assert!(error.to_string().contains(line) && error.to_string().contains(words), "{error}");
        assert_eq!(error.line(), Some(3));
    }
    let error = FrontEndOptions::new(Preset::Whisper).with_kaldi_conf("").unwrap_err();
    assert!(error.to_string().contains("needs the preset") && error.line().is_none());
    assert!(options("").with_kaldi_conf(&"é".repeat(10_000)).unwrap_err().to_string().len() < 200);
}
