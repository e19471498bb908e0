//! A clip at another tempo, by Lhotse's rules. Any stretch of it equals that stretch of the whole.

use std::ops::Range;

use framefeed_core::Result;
use framefeed_dsp::Tempo;

use super::header::AudioShape;
use super::meter::{blocks, is_held};
use super::open_clip::{Access, MadeAudio, OpenClip, read_within, within};
use super::span::perturbed;

pub(super) struct TempoChange {
    original: OpenClip,
    factor: f64,
    tempo: Tempo,
    /// The samples of the original that are changed, and those that they become.
    input: Range<u64>,
    output: Range<u64>,
}

impl TempoChange {
    pub(super) fn new(original: OpenClip, factor: f64) -> Self {
        let AudioShape { rate, channels, len } = original.shape();
        let tempo = Tempo::new(factor, rate, channels);
        Self { original, factor, tempo, input: 0..len, output: 0..perturbed(len, factor) }
    }

    /// Some samples of the result, counted from the first that the change gives.
    fn own(&self, wanted: &Range<u64>) -> Range<u64> {
        let heard = within(wanted, &self.output);
        heard.start - self.output.start..heard.end - self.output.start
    }

    /// Whether the splices are found anew, from the start up to the samples that are wanted.
    fn starts_anew(&self, own: &Range<u64>) -> bool {
        is_held(&self.own(&self.output), self.original.shape().channels, own)
    }

    /// The samples of the original that some of its `own` are made of.
    fn input_for(&self, own: Range<u64>) -> Range<u64> {
        let needed = self.tempo.input_for(own);
        within(&(self.input.start + needed.start..self.input.start + needed.end), &self.input)
    }

    /// Those samples, and the place of the first among all that are changed.
    fn read_for(&self, access: &Access, own: Range<u64>) -> Result<(Vec<f32>, u64)> {
        let input = self.input_for(own);
        Ok((self.original.read(access, input.clone(), None)?, input.start - self.input.start))
    }

    fn all_splices(&self, access: &Access) -> Result<Vec<i64>> {
        let mut splices = Vec::new();
        for block in blocks(self.own(&self.output), self.original.shape().channels) {
            let (input, first) = self.read_for(access, block.clone())?;
            self.tempo.find_splices(&mut splices, block.end, &input, first);
        }
        Ok(splices)
    }
}

impl MadeAudio for TempoChange {
    fn shape(&self) -> AudioShape {
        AudioShape { len: perturbed(self.original.len(), self.factor), ..self.original.shape() }
    }

    fn confine(&mut self, samples: Range<u64>) {
        let [start, len] =
            [samples.start, samples.end - samples.start].map(|own| perturbed(own, self.factor.recip()));
        (self.input, self.output) = (within(&(start..start + len), &(0..self.original.len())), samples);
        self.original.confine(self.input.clone());
    }

    fn fetch(&self, access: &Access, wanted: Range<u64>) -> Result<()> {
        let own = self.own(&wanted);
        self.original.fetch(access, self.input_for(if self.starts_anew(&own) { 0..own.end } else { own }))
    }

    fn read(&self, access: &Access, wanted: Range<u64>, _: Option<usize>) -> Result<Vec<f32>> {
        read_within(wanted, &self.output, self.original.shape().channels, |heard| {
            let own = self.own(&heard);
            if self.starts_anew(&own) {
                let ((input, first), mut splices) = (self.read_for(access, 0..own.end)?, Vec::new());
                self.tempo.find_splices(&mut splices, own.end, &input, first);
                return Ok(self.tempo.render(&splices, own, &input, first));
            }
            let what = format!("splices at {} for {:?}", self.factor, self.output);
            let splices =
                access.remembered(&what, (&self.original, &self.input), || self.all_splices(access))?;
            let (input, first) = self.read_for(access, own.clone())?;
            Ok(self.tempo.render(&splices.0, own, &input, first))
        })
    }
}
