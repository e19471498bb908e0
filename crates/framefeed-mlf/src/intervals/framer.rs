//! Gives the timed labels of other formats the treatment that an MLF's get.

use framefeed_core::{Alignment, ClassSamples, Error, ErrorKind, Result, Segment, StreamInfo};
use framefeed_text::{Interval, StateList};

use crate::MlfOptions;
use crate::classify::Rules;
use crate::structure::at_line;
use crate::timing::{self, Timed, UNKNOWN};

/// Turns [`Interval`]s into a class id for each frame.
pub(super) struct Framer {
    rules: Rules,
    phone_boundaries: bool,
    stream: StreamInfo,
}

impl Framer {
    /// Makes one for a stream called `name`. Of `options` it takes the state list, which it needs, and all that is about
    /// classes and frames.
    pub(super) fn new(name: impl Into<String>, options: &MlfOptions) -> Result<Self> {
        if options.states.is_none() {
            let error =
                Error::config(format!("stream `{}` needs `states`, a list of its labels", name.into()));
            return Err(error.note("`framefeed vocab` writes one"));
        }
        let rules = options.rules()?;
        let listed = rules.states.as_ref().map_or(0, StateList::len) + rules.first_class as usize;
        let dim = options.dim.unwrap_or(listed);
        if dim < listed {
            return Err(Error::config(format!("dim is {dim}, but the state list makes {listed} classes")));
        }
        let stream = rules.stream(name, dim);
        let stream = match rules.ignore_times {
            true => stream,
            false => stream
                .alignment(rules.fill.map_or(Alignment::Frames, Alignment::Filled))
                .at_rate(options.rate()?),
        };
        stream.validate().map(|()| Self { rules, phone_boundaries: options.phone_boundaries, stream })
    }

    /// The stream that it makes.
    pub(super) fn stream(&self) -> &StreamInfo {
        &self.stream
    }

    /// The state list.
    pub(super) fn states(&self) -> &StateList {
        self.rules.states.as_ref().expect("checked when it was made")
    }

    /// The labels of an utterance, whose `intervals` are in the order of time.
    pub(super) fn frames(&self, intervals: &[Interval<'_>]) -> Result<ClassSamples> {
        let (rules, mut segments) = (&self.rules, Vec::with_capacity(intervals.len()));
        if rules.ignore_times {
            for (interval, end) in intervals.iter().filter(|interval| !interval.name.is_empty()).zip(1..) {
                let class = self.class(interval).ok_or_else(|| self.unknown(interval))?;
                segments.push(Segment { end, class });
            }
        } else {
            let labels: Vec<_> =
                intervals.iter().map(|interval| self.timed(interval)).collect::<Result<_>>()?;
            let unknown = |line: u32| {
                let at = labels.iter().position(|label| (label.line, label.class) == (line, UNKNOWN));
                self.unknown(&intervals[at.expect("one of the labels")])
            };
            timing::to_segments(&labels, rules.period, rules.fill, unknown, &mut segments)?;
        }
        ClassSamples::from_segments(segments, self.phone_boundaries)
    }

    fn timed(&self, interval: &Interval<'_>) -> Result<Timed> {
        let &Interval { start, end, line, .. } = interval;
        // In whole units of 100 ns, a start plus a duration equals the next start.
        let [first, last] = [start, end].map(|seconds| (seconds * 1e7).round());
        if !(0.0 <= first && first <= last) {
            let message = format!("the label runs from {start} to {end} seconds, expected 0 ≤ start ≤ end");
            return Err(at_line(Error::malformed(message), line));
        }
        Ok(Timed {
            start: first,
            end: last,
            class: self.class(interval).unwrap_or(UNKNOWN),
            line: line as u32,
        })
    }

    fn class(&self, interval: &Interval<'_>) -> Option<u32> {
        if interval.name.is_empty() {
            return self.rules.fill;
        }
        Some(self.states().meant_class(&interval.name)? + self.rules.first_class)
    }

    fn unknown(&self, interval: &Interval<'_>) -> Error {
        let (Interval { start, end, name, line, .. }, states) = (interval, self.states());
        let error = match name.is_empty() {
            true => Error::new(
                ErrorKind::UnknownLabel,
                format!("the interval from {start} to {end} seconds has no label"),
            )
            .note("`fill` names a label for gaps"),
            false => states.unknown(name),
        };
        at_line(error, *line)
    }
}
