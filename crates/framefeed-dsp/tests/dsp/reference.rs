//! A front end in `f64`, step by step, with no thought for speed. It shares no table with the crate.

use std::f64::consts::{PI, TAU};

use toml::Table;

const KALDI: &str = "scale = 32768, window_samples = 400, shift_samples = 160, fft_size = 512, \
    edges = 'snip', drop_last = false, pad_seconds = 0, remove_dc = true, preemphasis = 0.97, \
    preemphasis_scope = 'frame', window = 'povey', blackman_coeff = 0.42, power = true, bins = 23, \
    low_hz = 20, high_hz = 0, mel_scale = 'htk', triangles = 'mel', slaney_norm = false, log = 'ln', \
    log_guard = 'max', log_epsilon = 1.1920928955078125e-7, ceps = 0, lifter = 22, energy = false, \
    raw_energy = true, energy_floor = 0, htk_compat = false, finish = 'none', clamp_db = 80, \
    magnitude_epsilon = 0, mel = true, stack = 1, pad_frames = 0, mean = -4.2677393, std = 4.5689974";
const CENTRED: &str = "scale = 1, edges = 'reflect', remove_dc = false, preemphasis = 0, \
    preemphasis_scope = 'signal', window = 'periodic', low_hz = 0, mel_scale = 'slaney', triangles = 'hz', \
    slaney_norm = true, log_epsilon = 1e-10";
const NEMO: &str = "window_samples = 320, preemphasis = 0.97, window = 'hanning', bins = 64, \
    log_guard = 'add', log_epsilon = 5.9604644775390625e-8, finish = 'standardize'";
const WHISPER: &str =
    "fft_size = 400, pad_seconds = 30, drop_last = true, bins = 80, log = 'log10', finish = 'whisper'";
const TORCHAUDIO: &str =
    "shift_samples = 200, fft_size = 400, bins = 128, mel_scale = 'htk', slaney_norm = false, log = 'none'";
const LIBROSA: &str =
    "window_samples = 2048, shift_samples = 512, fft_size = 2048, edges = 'zero', bins = 128, log = 'none'";
const VITS: &str = "window_samples = 1024, shift_samples = 256, fft_size = 1024, edges = 'same', power = false, \
    magnitude_epsilon = 1e-6, bins = 80, log_epsilon = 1e-5";
const VOCOS: &str =
    "edges = 'reflect', magnitude_epsilon = 0, bins = 100, mel_scale = 'htk', slaney_norm = false";

/// Each preset at its own rate, or else at 16 kHz, as its differences from Kaldi.
pub const PRESETS: [(&str, &[&str]); 17] = [
    ("kaldi", &[]),
    ("kaldi-mfcc", &["ceps = 13, energy = true"]),
    ("lhotse", &["scale = 1, edges = 'mirror', bins = 80, high_hz = -400"]),
    ("whisper", &[CENTRED, WHISPER]),
    ("nemo", &[CENTRED, NEMO, "edges = 'zero', drop_last = true"]),
    ("nemo-2.4", &[CENTRED, NEMO]),
    ("espnet", &[CENTRED, "window_samples = 512, shift_samples = 128, bins = 80"]),
    ("torchaudio", &[CENTRED, TORCHAUDIO]),
    ("librosa", &[CENTRED, LIBROSA]),
    ("hifigan", &[CENTRED, VITS, "magnitude_epsilon = 1e-9, high_hz = 8000"]),
    ("vits", &[CENTRED, VITS]),
    ("vits-linear", &[CENTRED, VITS, "mel = false, log = 'none'"]),
    ("bigvgan", &[CENTRED, VITS, "magnitude_epsilon = 1e-9, bins = 100"]),
    ("vocos", &[CENTRED, VITS, VOCOS, "log_epsilon = 1e-7"]),
    ("f5", &[CENTRED, VITS, VOCOS]),
    ("w2v-bert", &["bins = 80, finish = 'w2v-bert', stack = 2"]),
    ("ast", &["scale = 1, window = 'hanning', bins = 128, pad_frames = 1024, finish = 'ast'"]),
];

pub struct Reference {
    keys: Table,
    rate: f64,
}

impl Reference {
    /// Sizes must be given in samples.
    pub fn new(preset: &str, overrides: &str, rate: u32) -> Self {
        let (_, differences) = PRESETS.iter().find(|(name, _)| *name == preset).unwrap();
        let mut keys = Table::from_iter([("preset".into(), preset.into())]);
        for layer in [&[KALDI], *differences, &[overrides]].concat() {
            keys.extend(layer.replace(", ", "\n").parse::<Table>().unwrap());
        }
        Self { keys, rate: rate.into() }
    }

    pub fn is_linear(&self) -> bool {
        self.word("log") == "none"
    }

    /// `None` if the audio is too short.
    pub fn features(&self, samples: &[f32]) -> Option<Vec<Vec<f64>>> {
        let filters = self.filters();
        let size = self.size("fft_size") as usize;
        let circle: Vec<_> = (0..size).map(|step| (TAU * step as f64 / size as f64).sin_cos()).collect();
        let frames = self.frames(samples).filter(|frames| !frames.is_empty() && !samples.is_empty())?;
        let rows =
            self.finish(frames.into_iter().map(|frame| self.row(frame, &circle, &filters)).collect())?;
        let mut rows: Vec<_> = rows.chunks_exact(self.size("stack") as usize).map(<[_]>::concat).collect();
        let padding = vec![0.0; rows.first()?.len()];
        rows.resize(rows.len().max(self.size("pad_frames") as usize), padding);
        if self.word("finish") == "ast" {
            let (mean, std) = (self.number("mean"), self.number("std"));
            rows.iter_mut().flatten().for_each(|value| *value = (*value - mean) / (2.0 * std));
        }
        Some(rows)
    }

    fn frames(&self, samples: &[f32]) -> Option<Vec<Vec<f64>>> {
        let mut signal: Vec<_> =
            samples.iter().map(|&sample| f64::from(sample) * self.number("scale")).collect();
        signal.resize(signal.len().max((self.number("pad_seconds") * self.rate).round() as usize), 0.0);
        if self.word("preemphasis_scope") == "signal" {
            let share = self.number("preemphasis");
            (1..signal.len()).rev().for_each(|index| signal[index] -= share * signal[index - 1]);
        }
        let (len, edges) = (signal.len() as i64, self.word("edges"));
        let [window, shift, size] = ["window_samples", "shift_samples", "fft_size"].map(|key| self.size(key));
        let (count, first) = match edges {
            _ if len == 0 => return None,
            "snip" if len < window => return None,
            "reflect" if len <= size / 2 => return None,
            "same" if len <= (size - shift) / 2 => return None,
            "same" => {
                let pad = (size - shift) / 2;
                (1 + (len + 2 * pad - size).div_euclid(shift), (size - window) / 2 - pad)
            }
            "snip" => (1 + (len - window) / shift, 0),
            "mirror" if self.word("preset") == "lhotse" => {
                ((len + shift / 2) / shift, -((window - shift) >> 1))
            }
            "mirror" => ((len + shift / 2) / shift, shift / 2 - window / 2),
            _ => (1 + (len + size / 2 * 2 - size) / shift, (size - window) / 2 - size / 2),
        };
        let sample = |mut index: i64| {
            while !(0..len).contains(&index) {
                index = match edges {
                    "mirror" if index < 0 => -index - 1,
                    "mirror" => 2 * len - 1 - index,
                    "reflect" | "same" if index < 0 => -index,
                    "reflect" | "same" => 2 * len - 2 - index,
                    _ => return 0.0,
                };
            }
            signal[index as usize]
        };
        let frame = |frame| (0..window).map(|index| sample(first + frame * shift + index)).collect();
        Some((0..count - i64::from(self.flag("drop_last"))).map(frame).collect())
    }

    fn row(&self, mut frame: Vec<f64>, circle: &[(f64, f64)], filters: &[Vec<f64>]) -> Vec<f64> {
        let floor = self.number("energy_floor").max(f32::EPSILON.into());
        let log_energy = |frame: &[f64]| dot(frame, frame).max(floor).ln();
        if self.flag("remove_dc") {
            let mean = frame.iter().sum::<f64>() / frame.len() as f64;
            frame.iter_mut().for_each(|sample| *sample -= mean);
        }
        let raw_energy = log_energy(&frame);
        if self.word("preemphasis_scope") == "frame" {
            let share = self.number("preemphasis");
            (0..frame.len()).rev().for_each(|index| frame[index] -= share * frame[index.saturating_sub(1)]);
        }
        self.taper(&mut frame);
        let energy = if self.flag("raw_energy") { raw_energy } else { log_energy(&frame) };

        let (is_power, epsilon) = (self.flag("power"), self.number("magnitude_epsilon"));
        let bin = |bin| {
            let (mut re, mut im, mut step) = (0.0f64, 0.0f64, 0);
            for sample in &frame {
                (re, im) = (re + sample * circle[step].1, im + sample * circle[step].0);
                step += bin;
                step -= if step < circle.len() { 0 } else { circle.len() };
            }
            if is_power { re * re + im * im } else { (re * re + im * im + epsilon).sqrt() }
        };
        let spectrum: Vec<_> = (0..=circle.len() / 2).map(bin).collect();
        let sums = if self.flag("mel") {
            filters.iter().map(|filter| dot(filter, &spectrum)).collect()
        } else {
            spectrum
        };
        let mut row: Vec<_> = sums.into_iter().map(|sum| self.log(sum)).collect();

        let is_cepstral = self.size("ceps") > 0;
        if is_cepstral {
            row = (0..self.size("ceps")).map(|order| self.cepstrum(order as f64, &row)).collect();
        }
        match (self.flag("energy"), is_cepstral) {
            (true, true) => row[0] = energy,
            (true, false) => row.insert(0, energy),
            (false, true) if self.flag("htk_compat") => row[0] *= 2f64.sqrt(),
            (false, _) => {}
        }
        if self.flag("htk_compat") && (self.flag("energy") || is_cepstral) {
            row.rotate_left(1);
        }
        row
    }

    fn taper(&self, frame: &mut [f64]) {
        let (len, name, blackman) = (frame.len() as f64, self.word("window"), self.number("blackman_coeff"));
        for (index, sample) in frame.iter_mut().enumerate() {
            let angle = TAU * index as f64 / (len - 1.0);
            *sample *= match name {
                "hanning" => 0.5 - 0.5 * angle.cos(),
                "povey" => (0.5 - 0.5 * angle.cos()).powf(0.85),
                "hamming" => 0.54 - 0.46 * angle.cos(),
                "sine" => (angle / 2.0).sin(),
                "blackman" => blackman - 0.5 * angle.cos() + (0.5 - blackman) * (2.0 * angle).cos(),
                "periodic" => 0.5 - 0.5 * (TAU * index as f64 / len).cos(),
                _ => 1.0,
            };
        }
    }

    fn filters(&self) -> Vec<Vec<f64>> {
        let is_htk = self.word("mel_scale") == "htk";
        let mel = |hz: f64| match is_htk {
            true => 1127.0 * (1.0 + hz / 700.0).ln(),
            false if hz < 1000.0 => 3.0 * hz / 200.0,
            false => 15.0 + 27.0 * (hz / 1000.0).ln() / 6.4f64.ln(),
        };
        let hz = |mel: f64| match is_htk {
            true => 700.0 * ((mel / 1127.0).exp() - 1.0),
            false if mel < 15.0 => 200.0 * mel / 3.0,
            false => 1000.0 * ((mel - 15.0) * 6.4f64.ln() / 27.0).exp(),
        };
        let high = self.number("high_hz") + if self.number("high_hz") <= 0.0 { self.rate / 2.0 } else { 0.0 };
        let (low, high, size) = (mel(self.number("low_hz")), mel(high), self.size("fft_size"));
        let in_mel = self.word("triangles") == "mel";
        let filter = |filter| {
            let edges = [0, 1, 2]
                .map(|edge| low + (high - low) * (filter + edge) as f64 / (self.number("bins") + 1.0));
            let height = if self.flag("slaney_norm") { 2.0 / (hz(edges[2]) - hz(edges[0])) } else { 1.0 };
            let [left, centre, right] = if in_mel { edges } else { edges.map(hz) };
            let places = (0..=size / 2).map(|bin| bin as f64 * self.rate / size as f64);
            let places = places.map(|place| if in_mel { mel(place) } else { place });
            let weight =
                |place: f64| ((place - left) / (centre - left)).min((right - place) / (right - centre));
            places.map(|place| height * weight(place).max(0.0)).collect()
        };
        (0..self.size("bins")).map(filter).collect()
    }

    fn log(&self, value: f64) -> f64 {
        let epsilon = self.number("log_epsilon");
        let guarded = if self.word("log_guard") == "add" { value + epsilon } else { value.max(epsilon) };
        match self.word("log") {
            "ln" => guarded.ln(),
            "log10" => guarded.log10(),
            "db" => 10.0 * guarded.log10(),
            _ => value,
        }
    }

    fn cepstrum(&self, order: f64, logs: &[f64]) -> f64 {
        let (bins, lifter) = (logs.len() as f64, self.number("lifter"));
        let cosines: Vec<_> =
            (0..logs.len()).map(|bin| (PI * order * (bin as f64 + 0.5) / bins).cos()).collect();
        let lift = if lifter == 0.0 { 1.0 } else { 1.0 + lifter / 2.0 * (PI * order / lifter).sin() };
        lift * (if order == 0.0 { 1.0 } else { 2.0 } / bins).sqrt() * dot(logs, &cosines)
    }

    fn finish(&self, mut rows: Vec<Vec<f64>>) -> Option<Vec<Vec<f64>>> {
        let (finish, count) = (self.word("finish"), rows.len() as f64);
        if finish == "clamp" || finish == "whisper" {
            let range = self.log(10f64.powf(self.number("clamp_db") / 10.0));
            let floor = rows.concat().into_iter().fold(f64::MIN, f64::max) - range;
            for value in rows.iter_mut().flatten() {
                *value = if finish == "whisper" { (value.max(floor) + 4.0) / 4.0 } else { value.max(floor) };
            }
        } else if finish != "none" && finish != "ast" {
            for column in 0..rows[0].len() {
                let mean = rows.iter().map(|row| row[column]).sum::<f64>() / count;
                let variance =
                    rows.iter().map(|row| (row[column] - mean).powi(2)).sum::<f64>() / (count - 1.0);
                let deviation = match finish {
                    "standardize" => variance.sqrt() + 1e-5,
                    "w2v-bert" => (variance + 1e-7).sqrt(),
                    _ => 1.0,
                };
                rows.iter_mut().for_each(|row| row[column] = (row[column] - mean) / deviation);
            }
        }
        (finish != "standardize" || count > 1.0).then_some(rows)
    }

    fn number(&self, key: &str) -> f64 {
        self.keys[key].as_float().unwrap_or_else(|| self.size(key) as f64)
    }

    fn size(&self, key: &str) -> i64 {
        self.keys[key].as_integer().unwrap()
    }

    fn word(&self, key: &str) -> &str {
        self.keys[key].as_str().unwrap()
    }

    fn flag(&self, key: &str) -> bool {
        self.keys[key].as_bool().unwrap()
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
