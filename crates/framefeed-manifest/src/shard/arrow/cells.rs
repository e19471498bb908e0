//! Finds the audio among the values of a row.

use std::ops::Range;

use framefeed_audio::{SampleType, recognize};
use framefeed_core::Result;
use serde_json::Value;

use super::batch::{ArrowBytes, Values};
use super::schema::{Column, ColumnType, IntType};
use crate::shard::columns::{AudioValue, Cell, CellAudio, SampleList, holds_samples};

/// What a row has in one of the file's `columns`.
pub(super) fn cell<'a>(
    file: &ArrowBytes,
    values: &Values<'a>,
    row: u64,
    columns: &[Column],
) -> Result<Cell<'a>> {
    let column = &*values.column.name;
    let beside = || columns.iter().chain(&values.column.children).map(|own| &*own.name);
    let is_struct = values.column.kind == ColumnType::Struct && !values.is_null(file, row)?;
    let members = values.children.iter().filter(|_| is_struct).map(|own| (Some(&*own.column.name), own));
    for (member, own) in members.chain([(None, values)]) {
        let audio = match own.place_of_binary(file, row)? {
            Some(bytes) if member.is_none_or(|name| name == "bytes") => {
                audio_file(file, bytes, member.is_some())?
            }
            None if holds_samples(column, member, beside()) => {
                samples(file, own, row)?.map(CellAudio::Samples)
            }
            _ => None,
        };
        if audio.is_some() {
            let json = if member.is_some() { values.members(file, row, member)? } else { Value::Null };
            return Ok(Cell { column, json, audio });
        }
    }
    Ok(Cell { column, json: values.json(file, row)?, audio: None })
}

/// A binary value is audio if it `is_meant` to be, or if it starts as audio does.
fn audio_file(file: &ArrowBytes, bytes: Range<u64>, is_meant: bool) -> Result<Option<CellAudio>> {
    let head = file.head_of(&bytes)?;
    let value = AudioValue { head: &head, file: file.reader.file(), piece: None, bytes };
    (is_meant || recognize(&head).is_some()).then(|| value.into_audio()).transpose()
}

/// `None` unless the row is a list of samples or of equally long lists of them, with no nulls.
fn samples(file: &ArrowBytes, list: &Values<'_>, row: u64) -> Result<Option<SampleList>> {
    let Some(mut items) = list.items(file, row)?.filter(|items| !items.is_empty()) else { return Ok(None) };
    let (mut values, mut lists) = (&list.children[0], 1);
    if let Some(first) = values.items(file, items.start)? {
        let (len, mut end) = (first.end - first.start, first.start);
        lists = items.end - items.start;
        file.spend(lists)?;
        for inner in items {
            match values.items(file, inner)? {
                Some(own) if own.start == end && own.end - own.start == len => end = own.end,
                _ => return Ok(None),
            }
        }
        (values, items) = (&values.children[0], first.start..end);
    }
    let sample_type = match values.column.kind {
        ColumnType::Float(4) => SampleType::F32,
        ColumnType::Float(8) => SampleType::F64,
        ColumnType::Int(IntType { size: 2, is_signed: true }) => SampleType::I16,
        _ => return Ok(None),
    };
    let bytes = values.place_of_numbers(items.clone(), sample_type.size())?;
    let is_whole = !items.is_empty() && !values.has_null_in(file, items)?;
    Ok(is_whole.then_some(SampleList { piece: None, bytes, sample_type, lists: lists as usize }))
}
