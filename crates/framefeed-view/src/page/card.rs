//! One example: its key, its text, and each stream that runs in time over one axis.

use framefeed_core::{Alignment, DenseSamples, Rate, Result, Samples, StreamInfo, Supervision, counted};
use framefeed_pipeline::{Corpus, ExampleFacts, Rendition, Sound};

use super::lanes::{self, Axis};
use super::limits::Limits;
use super::markup::{folded, key, lane, name, notice};
use super::player::{CHANNELS, Player};
use super::words;
use crate::picture::{HeatMap, Turns};

/// A dense stream with at least this rate is audio.
const LOWEST_HERTZ: f64 = 1000.0;

pub(super) struct Card<'a> {
    pub(super) key: &'a [u8],
    pub(super) corpus_name: Option<&'a str>,
    /// The second of its recording at which it starts.
    pub(super) start: f64,
    /// Whether its samples follow each other in time, as shuffled frames do not.
    pub(super) is_in_time: bool,
    pub(super) rendition: Option<&'a Rendition>,
    /// One for each stream of the corpus.
    pub(super) streams: &'a [Option<Samples>],
}

/// A card while it is being written.
struct Draft {
    axis: Axis,
    /// The HTML of what has no times, of what has, and of what comes beneath the axis.
    texts: String,
    timed: String,
    notes: String,
    /// What has a player already, since features often come beside their own audio.
    played: Vec<Player>,
    has_text: bool,
    has_turns: bool,
}

impl Card<'_> {
    /// What cannot be shown is told in its place, since the rest may show why.
    pub(super) fn html(&self, corpus: &Corpus, limits: &Limits) -> String {
        let mut notes = String::new();
        let facts = self.rendition.map(|own| corpus.describe(own)).transpose();
        let facts =
            facts.map_err(|cause| notes += &notice("Its fields cannot be read", cause)).ok().flatten();
        let sounds = self.rendition.map(|own| corpus.sounds(own)).transpose();
        let sounds =
            sounds.map_err(|cause| notes += &notice("Its audio cannot be read again", cause)).ok().flatten();
        let (facts, sounds) = (facts.unwrap_or_default(), sounds.unwrap_or_default());

        let (axis, (texts, timed, played)) = (self.axis(corpus, &sounds, limits), Default::default());
        let mut draft = Draft { axis, texts, timed, notes, played, has_text: false, has_turns: false };
        // Audio comes first, so that it is the features beside it which do without a player.
        let mut streams = Vec::from_iter(corpus.streams().zip(self.streams).enumerate());
        streams.sort_by_key(|(_, (info, samples))| self.audio_of(info, samples).is_none());
        for (number, (info, samples)) in streams {
            let drawn = match self.audio_of(info, samples) {
                Some((audio, rate)) => draft.add_audio(&info.name, audio, rate),
                None => draft.add(info, samples.as_ref(), sounds.iter().find(|sound| sound.stream == number)),
            };
            drawn.unwrap_or_else(|cause| {
                draft.notes += &notice(&format!("{} cannot be shown", name(&info.name)), cause)
            });
        }
        draft.add_facts(&facts);

        let ticks = if axis.is_in_seconds { axis.ticks() } else { String::new() };
        let Draft { texts, timed, notes, .. } = draft;
        format!(
            "<section class=\"ff-card\">{}{texts}{timed}{ticks}{notes}</section>\n",
            self.header(corpus, axis, &facts)
        )
    }

    fn audio_of<'s>(
        &self,
        info: &StreamInfo,
        samples: &'s Option<Samples>,
    ) -> Option<(&'s DenseSamples, Rate)> {
        let Some(Samples::Dense(audio)) = samples else { return None };
        let is_audible =
            |rate: &Rate| rate.hertz() >= LOWEST_HERTZ && (info.is_waveform() || info.dim() == 1);
        Some((audio, info.rate().filter(is_audible).filter(|_| self.is_in_time && !info.is_annotation)?))
    }

    fn axis(&self, corpus: &Corpus, sounds: &[Sound], limits: &Limits) -> Axis {
        let streams = || corpus.streams().zip(self.streams).filter(|_| self.is_in_time);
        let heard = streams().filter_map(|(info, samples)| self.audio_of(info, samples));
        let heard = Vec::from_iter(heard.chain(sounds.iter().map(|sound| (&sound.samples, sound.rate))));
        // Turns and activity are rounded to their own grids, so audio knows better.
        let measured = streams().filter(|(info, _)| heard.is_empty() || !info.is_annotation);
        let lengths = measured.filter_map(|(info, samples)| match samples.as_ref()? {
            Samples::Spans(turns) => {
                turns.iter().map(|turn| turn.end).filter(|end| end.is_finite()).reduce(f64::max)
            }
            samples => Some(info.rate()?.seconds(samples.len() as u64)),
        });
        let lengths = lengths.chain(heard.iter().map(|(audio, rate)| rate.seconds(audio.len() as u64)));
        let Some(whole) = lengths.reduce(f64::max).filter(|&seconds| seconds > 0.0) else {
            return Axis { whole: 1.0, shown: 1.0, is_in_seconds: false };
        };
        let each_second = heard.iter().map(|(audio, rate)| rate.hertz() * audio.dim().min(CHANNELS) as f64);
        let affordable = limits.audio_samples as f64 / each_second.sum::<f64>().max(1.0);
        Axis { whole, shown: whole.min(limits.seconds).min(affordable), is_in_seconds: true }
    }

    fn header(&self, corpus: &Corpus, axis: Axis, facts: &ExampleFacts) -> String {
        let ratios = Vec::from_iter(facts.snr_db.iter().map(|ratio| format!("{ratio:.1}")));
        let speaker = if let [only] = &facts.supervisions[..] { only.speaker() } else { None };
        let streams = Vec::from_iter(corpus.streams());
        let names_streams =
            streams.iter().filter(|own| own.rate().is_some() && !own.is_annotation).count() > 1;
        let effects = facts.effects.iter().map(|(stream, effect)| match names_streams {
            true => format!("{}: {}", name(&streams[*stream].name), name(effect)),
            false => name(effect),
        });
        let chips = [
            self.corpus_name.map(name),
            speaker.map(|speaker| format!("speaker {}", name(speaker))),
            axis.is_in_seconds.then(|| format!("{:.2} s", axis.whole)),
            (axis.shown < axis.whole).then(|| format!("only the first {:.1} s are shown", axis.shown)),
            (self.start > 0.0).then(|| format!("from {:.2} s", self.start)),
            facts.speed.map(|speed| format!("speed {speed}")),
            (!ratios.is_empty()).then(|| format!("mixed at {} dB", ratios.join(", "))),
        ];
        let chips = chips
            .into_iter()
            .flatten()
            .chain(effects)
            .map(|chip| format!(" <span class=\"ff-chip\">{chip}</span>"));
        format!(
            "<div class=\"ff-head\"><span class=\"ff-key\">{}</span>{}</div>\n",
            key(self.key),
            String::from_iter(chips)
        )
    }
}

impl Draft {
    fn add_audio(&mut self, stream: &str, audio: &DenseSamples, rate: Rate) -> Result<()> {
        for (channel, player) in Player::all_of(audio, rate, self.axis.shown).into_iter().enumerate() {
            let (percent, mut details) = (self.axis.percent(player.seconds()), player.details());
            if audio.dim() > 1 {
                details = format!("channel {channel} of {}, {details}", audio.dim());
            }
            let map = player.spectrogram().map(|frames| HeatMap::new(&frames, 0..frames.len(), true));
            let image = map.map(|map| lanes::image(&map, percent, "spectrogram")).transpose()?;
            let content = player.controls()? + &player.waveform(percent)? + &image.unwrap_or_default();
            self.timed += &lane(stream, &details, &content);
            self.played.push(player);
        }
        Ok(())
    }

    /// Adds a stream that is no audio. `sound` is the audio that it was computed from.
    fn add(&mut self, info: &StreamInfo, samples: Option<&Samples>, sound: Option<&Sound>) -> Result<()> {
        let (axis, stream) = (self.axis, &*info.name);
        match samples {
            Some(Samples::Text(said)) => {
                self.texts += &lane(stream, "", &words::paragraph(said));
                self.has_text = true;
            }
            Some(Samples::Spans(turns)) => self.add_turns(stream, turns),
            Some(Samples::Classes(tokens)) if info.alignment == Alignment::Free => {
                self.texts += &words::tokens(info, tokens);
                self.has_text |= tokens.len() > 1;
            }
            Some(Samples::Classes(labels)) => {
                self.timed += &lane(stream, &counted(labels.len(), "frame"), &axis.labels(info, labels));
            }
            Some(Samples::Dense(sample)) if sample.len() <= 1 && sound.is_none() => {
                self.texts += &words::numbers(info, sample)
            }
            Some(Samples::Dense(frames)) if let Some(rate) = rate_of_activity(info, frames) => {
                let details =
                    format!("{} × {}", counted(frames.len(), "frame"), counted(frames.dim(), "speaker"));
                let turns = Turns::of_activity(frames, rate.seconds(1), 0.0..axis.shown);
                self.timed += &lane(stream, &details, &axis.turns(&turns));
            }
            Some(Samples::Dense(frames)) => {
                let (mut details, mut content) = axis.features(info, frames)?;
                let players = sound.map(|sound| Player::all_of(&sound.samples, sound.rate, axis.shown));
                if let Some(player) =
                    players.into_iter().flatten().next().filter(|own| !self.played.contains(own))
                {
                    details += &format!(", of audio at {}", player.details());
                    content =
                        player.controls()? + &player.waveform(axis.percent(player.seconds()))? + &content;
                    self.played.push(player);
                }
                self.timed += &lane(stream, &details, &content);
            }
            Some(Samples::Sparse(_)) | None => self.texts += &lane(stream, "sparse, and not drawn", ""),
        }
        Ok(())
    }

    fn add_turns(&mut self, stream: &str, turns: &[Supervision]) {
        let (axis, count) = (self.axis, counted(turns.len(), "turn"));
        let content =
            axis.turns(&Turns::new(turns, 0.0..axis.shown)) + &axis.words(turns).unwrap_or_default();
        self.timed += &lane(stream, &count, &content);
        if !turns.is_empty() {
            self.notes += &folded(&format!("{count} as a list"), &lanes::transcript(turns));
        }
        self.has_turns = true;
    }

    /// Adds what the corpus knows and no stream has shown.
    fn add_facts(&mut self, facts: &ExampleFacts) {
        // A front end, or a rounded time, loses a little at the edges.
        const SLACK: f64 = 0.05;
        match &facts.supervisions[..] {
            _ if self.has_turns => {}
            [] => {}
            [all] if all.start < SLACK && all.end > self.axis.whole - SLACK && all.words().is_empty() => {
                let said = all.text().filter(|_| !self.has_text);
                self.texts.extend(said.map(|said| {
                    lane("text", "of the whole utterance; no stream reads it", &words::paragraph(said))
                }));
            }
            turns if self.axis.is_in_seconds => self.add_turns("supervisions", turns),
            _ => {}
        }
        if !facts.fields.is_empty() {
            self.notes += &words::fields(&facts.fields);
        }
    }
}

/// The rate of a stream that tells who speaks in each frame. `None` for any other.
fn rate_of_activity(info: &StreamInfo, frames: &DenseSamples) -> Option<Rate> {
    info.rate()
        .filter(|_| info.is_annotation && frames.values().iter().all(|value| [0.0, 1.0].contains(value)))
}
