//! Parses a run of whole sequences, for all streams in one pass.

use framefeed_core::{Error, Place, Result, limits};
use framefeed_io::files::Lines;

use super::CtfStream;
use super::column::CtfColumn;
use super::line::{CtfLine, Grouper};
use crate::fields;

/// Where a sequence starts in the text that was parsed.
#[derive(Clone, Copy)]
pub(super) struct Start<'a> {
    pub(super) id: Option<&'a [u8]>,
    pub(super) offset: usize,
    pub(super) line: u64,
}

pub(super) struct Parser<'a> {
    pub(super) columns: Vec<CtfColumn<'a>>,
    /// The samples of the current sequence in each stream.
    lengths: Vec<u32>,
    fault: Option<Error>,
}

impl<'a> Parser<'a> {
    pub(super) fn new(streams: &'a [CtfStream]) -> Self {
        Self {
            columns: streams.iter().map(CtfColumn::new).collect(),
            lengths: vec![0; streams.len()],
            fault: None,
        }
    }

    /// Parses `text`, and gives `each` the lengths of every sequence or the first fault in it. A
    /// faulty sequence leaves nothing in the columns. Returns the number of lines.
    pub(super) fn parse<'t>(
        &mut self,
        text: &'t [u8],
        by_id: bool,
        mut each: impl FnMut(Start<'t>, Result<&[u32]>),
    ) -> u64 {
        let (mut lines, mut grouper, mut current) = (Lines::new(text), Grouper::new(by_id), None);
        for numbered in lines.by_ref() {
            let line = CtfLine::new(numbered.text);
            if line.is_comment() {
                continue;
            }
            if grouper.starts(&line) {
                let offset = numbered.text.as_ptr().addr() - text.as_ptr().addr();
                if let Some(finished) =
                    current.replace(Start { id: line.id(), offset, line: numbered.number })
                {
                    self.end_sequence(finished, &mut each);
                }
            }
            if let Err(error) = self.read_line(&line, numbered.number) {
                self.fault.get_or_insert(error.at_place(Place::Line(numbered.number)));
            }
        }
        if let Some(last) = current {
            self.end_sequence(last, &mut each);
        }
        lines.passed()
    }

    fn read_line(&mut self, line: &CtfLine<'_>, number: u64) -> Result<()> {
        line.check()?;
        for (field, values) in line.samples() {
            if field.is_empty() {
                return Err(Error::malformed("expected a field's name or `#` straight after `|`"));
            }
            let streams = self.columns.iter_mut().zip(&mut self.lengths);
            for (column, len) in streams.filter(|(column, _)| column.stream.field.as_bytes() == field) {
                let pushed = if std::mem::replace(&mut column.last_line, number) == number {
                    Err(Error::malformed("found two samples on the line, expected at most one"))
                } else {
                    limits::sequence_length(u64::from(*len) + 1).and_then(|_| column.push(values))
                };
                pushed.map_err(|error| error.context(format_args!("field {:?}", column.stream.field)))?;
                *len += 1;
            }
        }
        Ok(())
    }

    fn end_sequence<'t>(&mut self, start: Start<'t>, each: &mut impl FnMut(Start<'t>, Result<&[u32]>)) {
        let absent = || {
            let column = &self.columns[self.lengths.iter().position(|&len| len == 0)?];
            Some(fields::absent(&column.stream.field).at_place(Place::Line(start.line)))
        };
        match self.fault.take().or_else(absent) {
            None => each(start, Ok(&self.lengths)),
            Some(fault) => {
                for (column, &len) in self.columns.iter_mut().zip(&self.lengths) {
                    column.truncate(column.rows - len as usize);
                }
                each(start, Err(fault));
            }
        }
        self.lengths.fill(0);
    }
}
