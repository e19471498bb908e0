//! A Kaldi recipe's `fbank.conf` or `mfcc.conf`: one `--name=value` a line.

use super::{Edges, Finish, FrontEndOptions, Log, Preset, Window};
use crate::error::refuse;
use crate::{Error, Result};

const ONLY_MFCC: [&str; 2] = ["num-ceps", "cepstral-lifter"];
const ONLY_FBANK: [&str; 2] = ["use-log-fbank", "use-power"];
/// The characters of a line that a message quotes.
const QUOTED: usize = 60;

impl FrontEndOptions {
    /// Takes the options that are not yet set from the text of a Kaldi conf, and clears `kaldi_conf`.
    ///
    /// What the text leaves out has Kaldi's default, so the rate is 16,000 Hz and the dither 1. Without a
    /// preset, the features are MFCC if the text has an option of MFCC's or the name of the file in
    /// `kaldi_conf` contains `mfcc`, and filter banks if not.
    pub fn with_kaldi_conf(mut self, text: &str) -> Result<Self> {
        let lines = parse(text)?;
        let file_name =
            self.kaldi_conf.take().and_then(|path| Some(path.file_name()?.to_string_lossy().to_lowercase()));
        let has_any = |names: [&str; 2]| lines.iter().any(|line| names.contains(&&*line.name));
        let is_mfcc = match self.preset {
            Some(Preset::Kaldi) => false,
            Some(Preset::KaldiMfcc) => true,
            Some(_) => refuse!("`kaldi_conf` needs the preset \"kaldi\" or \"kaldi-mfcc\""),
            None => has_any(ONLY_MFCC) || file_name.is_some_and(|name| name.contains("mfcc")),
        };

        let preset = if is_mfcc { Preset::KaldiMfcc } else { Preset::Kaldi };
        let mut conf = FrontEndOptions::new(preset).sample_rate(16_000).dither(1.0);
        for line in &lines {
            let outcome = line.set(&mut conf, is_mfcc).and_then(|()| conf.check_limits());
            outcome
                .map_err(|error| Error::new(format!("{}: {error}", quote(line.text))).at_line(line.number))?;
        }

        // A size that is given in one way overrides the conf's in the other way too.
        conf.window_ms.take_if(|_| self.window_samples.is_some());
        conf.shift_ms.take_if(|_| self.shift_samples.is_some());
        conf.round_to_power_of_two.take_if(|_| self.fft_size.is_some());
        macro_rules! fill_in {
            ($($key:ident)*) => { $(self.$key = self.$key.or(conf.$key);)* };
        }
        fill_in!(
            preset sample_rate allow_downsample allow_upsample channel min_seconds window_ms shift_ms
            round_to_power_of_two edges dither remove_dc preemphasis window blackman_coeff power bins low_hz
            high_hz log ceps lifter energy raw_energy energy_floor htk_compat finish
        );
        Ok(self)
    }
}

struct ConfLine<'a> {
    number: u64,
    text: &'a str,
    /// In lower case, with hyphens.
    name: String,
    value: Option<&'a str>,
}

fn parse(text: &str) -> Result<Vec<ConfLine<'_>>> {
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.trim_end().split('\r'));
    let lines = (1..).zip(lines.map(|line| line.split('#').next().unwrap_or_default().trim()));
    let parse_line = |(number, text)| {
        let Some(option) = str::strip_prefix(text, "--") else {
            return Err(Error::new(format!("expected `--name=value`, found {}", quote(text))).at_line(number));
        };
        let (name, value) =
            option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value.trim())));
        Ok(ConfLine { number, text, name: name.trim().to_ascii_lowercase().replace('_', "-"), value })
    };
    lines.filter(|(_, text)| !text.is_empty()).map(parse_line).collect()
}

fn quote(text: &str) -> String {
    let start: String = text.chars().take(QUOTED).collect();
    format!("`{}{}`", start.escape_debug(), if start.len() < text.len() { "…" } else { "" })
}

impl ConfLine<'_> {
    fn set(&self, conf: &mut FrontEndOptions, is_mfcc: bool) -> Result<()> {
        match &*self.name {
            name if !is_mfcc && ONLY_MFCC.contains(&name) => refuse!("it needs the preset \"kaldi-mfcc\""),
            name if is_mfcc && ONLY_FBANK.contains(&name) => refuse!("it needs the preset \"kaldi\""),

            "sample-frequency" => conf.sample_rate = Some(self.whole_number(1)?),
            "allow-downsample" => conf.allow_downsample = Some(self.flag()?),
            "allow-upsample" => conf.allow_upsample = Some(self.flag()?),
            "channel" if self.number()? == -1.0 => conf.channel = None,
            "channel" => conf.channel = Some(self.whole_number(0)? as usize),
            "min-duration" => conf.min_seconds = Some(self.number()?),
            "frame-length" => conf.window_ms = Some(self.number()?),
            "frame-shift" => conf.shift_ms = Some(self.number()?),
            "round-to-power-of-two" => conf.round_to_power_of_two = Some(self.flag()?),
            "snip-edges" => conf.edges = Some(if self.flag()? { Edges::Snip } else { Edges::Mirror }),
            "dither" => conf.dither = Some(self.number()?),
            "remove-dc-offset" => conf.remove_dc = Some(self.flag()?),
            "preemphasis-coefficient" => conf.preemphasis = Some(self.number()?),
            "window-type" => conf.window = Some(self.window()?),
            "blackman-coeff" => conf.blackman_coeff = Some(self.number()?),
            "use-power" => conf.power = Some(self.flag()?),
            "num-mel-bins" => conf.bins = Some(self.whole_number(1)? as usize),
            "low-freq" => conf.low_hz = Some(self.number()?),
            "high-freq" => conf.high_hz = Some(self.number()?),
            "use-log-fbank" => conf.log = Some(if self.flag()? { Log::Ln } else { Log::None }),
            "num-ceps" => conf.ceps = Some(self.whole_number(1)? as usize),
            "cepstral-lifter" => conf.lifter = Some(self.number()?),
            "use-energy" => conf.energy = Some(self.flag()?),
            "raw-energy" => conf.raw_energy = Some(self.flag()?),
            "energy-floor" => conf.energy_floor = Some(self.number()?.max(0.0)),
            "htk-compat" => conf.htk_compat = Some(self.flag()?),
            "subtract-mean" => conf.finish = Some(if self.flag()? { Finish::Mean } else { Finish::None }),

            // Without a warp, Kaldi does not use these either.
            "vtln-low" | "vtln-high" => _ = self.number()?,
            "vtln-warp" if self.number()? == 1.0 => {}
            "vtln-map" | "utt2spk" if self.value == Some("") => {}
            "vtln-warp" | "vtln-map" | "utt2spk" => {
                refuse!("vocal tract length normalisation (VTLN) is not supported")
            }
            "debug-mel" if !self.flag()? => {}
            "output-format" if self.value == Some("kaldi") => {}
            "debug-mel"
            | "output-format"
            | "write-utt2dur"
            | "max-feature-vectors"
            | "verbose"
            | "print-args"
            | "help" => refuse!("it steers Kaldi's program and not the features; remove it"),
            "config" => refuse!("a conf cannot include another; copy that one's lines here"),
            _ => {
                refuse!("Kaldi's compute-{}-feats has no such option", if is_mfcc { "mfcc" } else { "fbank" })
            }
        }
        Ok(())
    }

    fn flag(&self) -> Result<bool> {
        match self.value.map(str::to_ascii_lowercase).as_deref() {
            None | Some("true" | "t" | "1") => Ok(true),
            Some("false" | "f" | "0") => Ok(false),
            Some(_) => refuse!("expected true or false"),
        }
    }

    fn number(&self) -> Result<f64> {
        match self.value.map(str::parse::<f64>) {
            Some(Ok(number)) if number.is_finite() => Ok(number),
            _ => refuse!("expected a number"),
        }
    }

    fn whole_number(&self, least: u32) -> Result<u32> {
        let number = self.number()?;
        if number.fract() != 0.0 || number < f64::from(least) {
            refuse!("expected a whole number, {least} or more");
        }
        if number > f64::from(u32::MAX) {
            refuse!("the number is too large");
        }
        Ok(number as u32)
    }

    fn window(&self) -> Result<Window> {
        Ok(match self.value {
            Some("povey") => Window::Povey,
            Some("hanning") => Window::Hanning,
            Some("hamming") => Window::Hamming,
            Some("sine") => Window::Sine,
            Some("rectangular") => Window::Rectangular,
            Some("blackman") => Window::Blackman,
            _ => refuse!("expected povey, hanning, hamming, sine, rectangular or blackman"),
        })
    }
}
