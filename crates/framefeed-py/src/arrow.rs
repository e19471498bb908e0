//! Hands a corpus's table to any library of data frames, through Arrow's C stream interface.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::Arc;

use framefeed::{ColumnValues, FieldColumn, FieldTable};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

const NULLABLE: i64 = 2;

/// The three structs are laid out as in Arrow's `abi.h`. A consumer takes one over by copying it and clearing
/// `release`, so dropping one releases it only if that is still set.
#[repr(C)]
struct ArrowSchema {
    format: *const c_char,
    name: *const c_char,
    metadata: *const c_char,
    flags: i64,
    n_children: i64,
    children: *mut *mut Self,
    dictionary: *mut Self,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private_data: *mut c_void,
}

#[repr(C)]
struct ArrowArray {
    length: i64,
    null_count: i64,
    offset: i64,
    n_buffers: i64,
    n_children: i64,
    buffers: *mut *const c_void,
    children: *mut *mut Self,
    dictionary: *mut Self,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private_data: *mut c_void,
}

#[repr(C)]
struct ArrowArrayStream {
    get_schema: unsafe extern "C" fn(*mut Self, *mut ArrowSchema) -> c_int,
    get_next: unsafe extern "C" fn(*mut Self, *mut ArrowArray) -> c_int,
    get_last_error: unsafe extern "C" fn(*mut Self) -> *const c_char,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private_data: *mut c_void,
}

/// What the pointers of a schema point to.
struct SchemaData {
    name: CString,
    children: Box<[Box<ArrowSchema>]>,
}

/// What the pointers of an array point to.
struct ArrayData {
    buffers: Vec<*const c_void>,
    children: Box<[Box<ArrowArray>]>,
    _table: Arc<FieldTable>,
}

/// The table is one batch.
struct StreamData {
    table: Arc<FieldTable>,
    is_delivered: bool,
}

macro_rules! released_with {
    ($($exported:ty: $data:ty),*) => {$(
        impl $exported {
            /// # Safety
            ///
            /// `own` must be one that this module has made, or a copy of it, and not have been released.
            unsafe extern "C" fn release(own: *mut Self) {
                // SAFETY: its `private_data` is a box of this type, and clearing `release` marks that as freed.
                unsafe {
                    drop(Box::from_raw((*own).private_data.cast::<$data>()));
                    (*own).release = None;
                }
            }
        }

        impl Drop for $exported {
            fn drop(&mut self) {
                if let Some(release) = self.release {
                    // SAFETY: it has been neither released nor taken over.
                    unsafe { release(self) }
                }
            }
        }

        // SAFETY: it owns all that it points to, and that is only read.
        unsafe impl Send for $exported {}
    )*};
}

released_with!(ArrowSchema: SchemaData, ArrowArray: ArrayData, ArrowArrayStream: StreamData);

impl ArrowSchema {
    fn new(format: &'static CStr, name: &str, children: impl IntoIterator<Item = Self>) -> Self {
        let name = CString::new(name.replace('\0', "")).expect("it has no NUL");
        let children = children.into_iter().map(Box::new).collect();
        let data = Box::leak(Box::new(SchemaData { name, children }));
        Self {
            format: format.as_ptr(),
            name: data.name.as_ptr(),
            metadata: null(),
            flags: NULLABLE,
            n_children: data.children.len() as i64,
            children: data.children.as_mut_ptr().cast(),
            dictionary: null_mut(),
            release: Some(Self::release),
            private_data: std::ptr::from_mut(data).cast(),
        }
    }

    fn of_table(table: &FieldTable) -> Self {
        let of_column = |column: &FieldColumn| match column.values {
            ColumnValues::Texts { .. } => Self::new(c"U", &column.name, []),
            ColumnValues::Flags(_) => Self::new(c"b", &column.name, []),
            ColumnValues::Integers(_) => Self::new(c"l", &column.name, []),
            ColumnValues::Numbers(_) => Self::new(c"g", &column.name, []),
            ColumnValues::Lists { .. } => Self::new(c"+L", &column.name, [Self::new(c"g", "item", [])]),
        };
        Self::new(c"+s", "", table.columns().iter().map(of_column))
    }
}

impl ArrowArray {
    /// `buffers` point into the `table`.
    fn new(
        table: &Arc<FieldTable>,
        [length, null_count]: [usize; 2],
        buffers: Vec<*const c_void>,
        children: impl IntoIterator<Item = Self>,
    ) -> Self {
        let children = children.into_iter().map(Box::new).collect();
        let data = Box::leak(Box::new(ArrayData { buffers, children, _table: table.clone() }));
        Self {
            length: length as i64,
            null_count: null_count as i64,
            offset: 0,
            n_buffers: data.buffers.len() as i64,
            n_children: data.children.len() as i64,
            buffers: data.buffers.as_mut_ptr(),
            children: data.children.as_mut_ptr().cast(),
            dictionary: null_mut(),
            release: Some(Self::release),
            private_data: std::ptr::from_mut(data).cast(),
        }
    }

    fn of_column(table: &Arc<FieldTable>, column: &FieldColumn) -> Self {
        let (mut buffers, mut items) = (vec![column.is_given.as_ptr().cast()], None);
        match &column.values {
            ColumnValues::Texts { ends, text } => {
                buffers.extend([ends.as_ptr().cast(), text.as_ptr().cast::<c_void>()])
            }
            ColumnValues::Flags(bits) => buffers.push(bits.as_ptr().cast()),
            ColumnValues::Integers(values) => buffers.push(values.as_ptr().cast()),
            ColumnValues::Numbers(values) => buffers.push(values.as_ptr().cast()),
            ColumnValues::Lists { ends, numbers } => {
                buffers.push(ends.as_ptr().cast());
                items = Some(Self::new(table, [numbers.len(), 0], vec![null(), numbers.as_ptr().cast()], []));
            }
        }
        Self::new(table, [table.num_rows(), column.num_missing], buffers, items)
    }

    fn of_table(table: &Arc<FieldTable>) -> Self {
        let columns = table.columns().iter().map(|column| Self::of_column(table, column));
        Self::new(table, [table.num_rows(), 0], vec![null()], columns)
    }
}

/// # Safety
///
/// Here and in the next two, `stream` must be one that has not been released, and `out` must be writable.
unsafe extern "C" fn get_schema(stream: *mut ArrowArrayStream, out: *mut ArrowSchema) -> c_int {
    // SAFETY: the caller's contract.
    unsafe { out.write(ArrowSchema::of_table(&(*(*stream).private_data.cast::<StreamData>()).table)) };
    0
}

unsafe extern "C" fn get_next(stream: *mut ArrowArrayStream, out: *mut ArrowArray) -> c_int {
    // SAFETY: the caller's contract. An array of zeros has no `release`, and so marks the end.
    unsafe {
        let data = &mut *(*stream).private_data.cast::<StreamData>();
        let is_at_end = std::mem::replace(&mut data.is_delivered, true);
        out.write(if is_at_end { std::mem::zeroed() } else { ArrowArray::of_table(&data.table) });
    }
    0
}

unsafe extern "C" fn get_last_error(_: *mut ArrowArrayStream) -> *const c_char {
    null()
}

/// A corpus's keys, durations and fields, for `pyarrow.table`, `polars.DataFrame`, DuckDB and the like.
#[pyclass(frozen, module = "framefeed._native")]
pub struct CorpusTable(pub Arc<FieldTable>);

#[pymethods]
impl CorpusTable {
    #[getter]
    fn column_names(&self) -> Vec<&str> {
        self.0.columns().iter().map(|column| &*column.name).collect()
    }

    fn __len__(&self) -> usize {
        self.0.num_rows()
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        PyCapsule::new_with_value(py, ArrowSchema::of_table(&self.0), c"arrow_schema")
    }

    /// The protocol lets a producer pass over the `requested_schema`.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        let private_data =
            Box::into_raw(Box::new(StreamData { table: self.0.clone(), is_delivered: false })).cast();
        let release = Some(ArrowArrayStream::release as _);
        let stream = ArrowArrayStream { get_schema, get_next, get_last_error, release, private_data };
        PyCapsule::new_with_value(py, stream, c"arrow_array_stream")
    }

    fn __repr__(&self) -> String {
        format!("<framefeed.CorpusTable of {} rows: {}>", self.__len__(), self.column_names().join(", "))
    }
}
