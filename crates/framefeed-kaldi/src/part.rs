//! The rows and columns of an object that a script asks for.

use std::ops::Range;

use crate::Header;

/// A part of an object, row-major.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct ObjectPart {
    pub(crate) rows: Range<u32>,
    pub(crate) columns: Range<u32>,
}

impl ObjectPart {
    pub(crate) fn all(header: &Header) -> Self {
        Self { rows: 0..header.rows, columns: 0..header.columns }
    }

    pub(crate) fn rows(&self) -> Range<usize> {
        self.rows.start as usize..self.rows.end as usize
    }

    pub(crate) fn columns(&self) -> Range<usize> {
        self.columns.start as usize..self.columns.end as usize
    }

    pub(crate) fn of<T: Copy>(&self, values: &[T], width: usize) -> Vec<T> {
        self.rows().flat_map(|row| &values[row * width..][self.columns()]).copied().collect()
    }
}
