//! From the lines of an entry to segments of class ids.

use std::sync::Arc;

use framefeed_core::{AfterBlank, Error, Result, Segment, StreamInfo, limits, quoted, simd};
use framefeed_io::files::Line;
use framefeed_text::quoting::LineField;

use crate::doubts::{Doubt, Doubts};
use crate::plain_line::plain_line;
use crate::structure::{BodyLine, Structure, at_line};
use crate::timing::{self, LengthDoubt, TimeUnit, Timed, UNKNOWN};
use crate::{StateList, line};

/// How far ahead the text is prefetched, since the hardware's own prefetcher stops at each page's end.
const FETCH_AHEAD: usize = 2048;

/// How labels become classes.
pub(crate) struct Rules {
    /// Without a list, the fourth column is the class.
    pub(crate) states: Option<StateList>,
    /// 1 if class 0 is reserved for CTC's blank.
    pub(crate) first_class: u32,
    pub(crate) fill: Option<u32>,
    pub(crate) period: f64,
    pub(crate) unit: TimeUnit,
    /// The rate at which [`TimeUnit::Samples`] count.
    pub(crate) sample_rate: u32,
    pub(crate) ignore_times: bool,
}

impl Rules {
    /// A stream of `dim` classes, with the names in the state list.
    pub(crate) fn stream(&self, name: impl Into<String>, dim: usize) -> StreamInfo {
        let stream = StreamInfo::classes(name, dim);
        match (&self.states, self.first_class) {
            (None, _) => stream,
            (Some(list), 0) => stream.named(Arc::new(list.clone())),
            (Some(list), _) => stream.named(Arc::new(AfterBlank(list.clone()))),
        }
    }
}

/// What an entry turned out to be.
#[derive(Default)]
pub(crate) struct Classified {
    /// Why it cannot be used. It then has no segments.
    pub(crate) fault: Option<Error>,
    /// The first line with times that count, and the first without.
    pub(crate) first_timed: Option<u32>,
    pub(crate) first_untimed: Option<u32>,
    pub(crate) unit: Option<TimeUnit>,
    pub(crate) length_doubt: Option<LengthDoubt>,
    pub(crate) doubts: Doubts,
}

/// Reads entries, reusing its buffers.
pub(crate) struct Classifier<'r> {
    rules: &'r Rules,
    labels: Vec<Timed>,
    /// The line and the text of each label without a class.
    unknown: Vec<(u32, Vec<u8>)>,
}

impl<'r> Classifier<'r> {
    pub(crate) fn new(rules: &'r Rules) -> Self {
        Self { rules, labels: Vec::new(), unknown: Vec::new() }
    }

    /// Reads an entry's body, and appends the segments of its first transcription.
    ///
    /// An error means that the rest of the file cannot be read.
    pub(crate) fn read(
        &mut self,
        structure: &mut Structure<'_>,
        segments: &mut Vec<Segment>,
    ) -> Result<Classified> {
        self.labels.clear();
        self.unknown.clear();
        let mut entry = Classified::default();
        loop {
            self.read_plain_lines(structure, &mut entry);
            match structure.body_line()? {
                Some(BodyLine::Label(line)) => {
                    if let Err(fault) = self.read_line(line, &mut entry, &mut structure.doubts) {
                        entry.fault.get_or_insert(at_line(fault, line.number));
                    }
                }
                Some(BodyLine::Alternative) => {
                    while structure.body_line()?.is_some() {}
                    break;
                }
                None => break,
            }
        }
        entry.doubts = std::mem::take(&mut structure.doubts);
        let before = segments.len();
        if entry.fault.is_none() {
            entry.fault = self.convert(&mut entry, segments).err();
        }
        if entry.fault.is_some() {
            segments.truncate(before);
        }
        Ok(entry)
    }

    fn read_plain_lines(&mut self, structure: &mut Structure<'_>, entry: &mut Classified) {
        let Some(states) = &self.rules.states else { return };
        let (text, first_line) = (structure.lines.rest(), structure.lines.passed() as u32 + 1);
        let (mut rest, mut line) = (text, first_line);
        while let Some(plain) = plain_line(rest)
            && let Some(class) = states.class_at(&rest[plain.name.start..], plain.name.len())
        {
            rest.get(FETCH_AHEAD).into_iter().for_each(simd::prefetch_value);
            let (start, end) = (plain.start, plain.end);
            self.labels.push(Timed { start, end, class: class + self.rules.first_class, line });
            (rest, line) = (&rest[plain.len..], line + 1);
        }
        structure.lines.advance(text.len() - rest.len(), (line - first_line).into());
        if line > first_line && !self.rules.ignore_times {
            entry.first_timed.get_or_insert(first_line);
        }
    }

    fn read_line(
        &mut self,
        Line { number, text }: Line<'_>,
        entry: &mut Classified,
        doubts: &mut Doubts,
    ) -> Result<()> {
        let line = number as u32;
        let mut fields = line::fields(text)?;
        let (start, end) = match (fields.start, fields.end) {
            (Some(start), Some(end)) if !self.rules.ignore_times => {
                entry.first_timed.get_or_insert(line);
                (start, end)
            }
            (Some(_), None) if !self.rules.ignore_times => {
                let message = format!("found {}, expected two times before the name, or none", quoted(text));
                return Err(Error::malformed(message));
            }
            _ => {
                entry.first_untimed.get_or_insert(line);
                if line::has_several_words(text)? {
                    doubts.note(Doubt::SeveralWords, number);
                }
                (0.0, 0.0)
            }
        };
        let class = match &self.rules.states {
            Some(states) => listed_class(states, text, fields.name, |doubt| doubts.note(doubt, number)),
            None => Some(written_class(&mut fields.rest).ok_or_else(|| {
                let message = format!("found {}, expected `start end name id`", quoted(text));
                Error::malformed(message).note("labels without class ids need `states`, a state list")
            })?),
        };
        if class.is_none() {
            self.unknown.push((line, fields.name.name().into_owned()));
        }
        self.labels.push(Timed {
            start,
            end,
            class: class.map_or(UNKNOWN, |class| class + self.rules.first_class),
            line,
        });
        Ok(())
    }

    fn convert(&self, entry: &mut Classified, segments: &mut Vec<Segment>) -> Result<()> {
        let rules = self.rules;
        match (entry.first_timed, entry.first_untimed) {
            (Some(_), Some(line)) => Err(at_line(missing_times(), line.into())),
            (Some(first), None) => {
                entry.unit = rules.unit.of(&self.labels, rules.period)?;
                let frame_length =
                    entry.unit.unwrap_or_default().frame_length(rules.period, rules.sample_rate);
                let dropped = timing::to_segments(
                    &self.labels,
                    frame_length,
                    rules.fill,
                    |line| self.unknown_label(line),
                    segments,
                )?;
                let (guessed, most_dropped) = (rules.unit == TimeUnit::Auto, 2 * dropped > self.labels.len());
                if guessed && most_dropped {
                    entry.doubts.note(Doubt::DroppedLabels, first.into());
                }
                let is_lost = |label: &Timed| Some(label.class) != rules.fill;
                entry.length_doubt = match entry.unit {
                    _ if self.labels.iter().all(|label| label.start == label.end) => {
                        self.labels.iter().any(is_lost).then_some(LengthDoubt::NoDuration)
                    }
                    Some(TimeUnit::Frames) if guessed => Some(LengthDoubt::GuessedFrames),
                    Some(_) if guessed => Some(LengthDoubt::GuessedHundredNanoseconds),
                    _ => most_dropped.then_some(LengthDoubt::MostDropped),
                };
                Ok(())
            }
            (None, _) => {
                if let Some(&(line, _)) = self.unknown.first() {
                    return Err(at_line(self.unknown_label(line), line.into()));
                }
                limits::sequence_length(self.labels.len() as u64)?;
                segments.extend(
                    self.labels.iter().zip(1..).map(|(label, end)| Segment { end, class: label.class }),
                );
                Ok(())
            }
        }
    }

    fn unknown_label(&self, line: u32) -> Error {
        let name = self.unknown.iter().find(|(at, _)| *at == line).map_or(&[][..], |(_, name)| name);
        let states = self.rules.states.as_ref().expect("only a state list can lack a label");
        states.unknown(name)
    }
}

pub(crate) fn missing_times() -> Error {
    Error::malformed("this label has no times, but others have").note("`ignore_times` reads all without")
}

/// The class of the label `name` on `line`. The closest spelling in the list counts.
fn listed_class(
    states: &StateList,
    line: &[u8],
    name: LineField<'_>,
    mut note: impl FnMut(Doubt),
) -> Option<u32> {
    let spaced = line::spaced_name(line);
    if let Some(class) = spaced.and_then(|whole| states.class(whole)) {
        return Some(class);
    }
    if spaced.is_some() {
        note(Doubt::SpacedName);
    }
    let as_written = states.class(name.raw);
    let class = as_written.or_else(|| states.class(&name.name()))?;
    let is_meant = match as_written {
        Some(_) => states.meant_class(name.raw).is_some(),
        None => !name.has_stray_backslash() && states.meant_class(&name.name()).is_some(),
    };
    if !is_meant {
        note(Doubt::StrayBackslash);
    }
    Some(class)
}

fn written_class<'a>(rest: &mut impl Iterator<Item = LineField<'a>>) -> Option<u32> {
    let id = rest.next().filter(|id| !id.is_quoted() && rest.next().is_none())?;
    str::from_utf8(id.raw).ok()?.parse().ok().filter(|&id| id < UNKNOWN - 1)
}
