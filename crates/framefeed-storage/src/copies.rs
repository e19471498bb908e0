//! Keeps whole objects whose store cannot serve ranges of them, such as those that it keeps gzipped.

use std::collections::VecDeque;
use std::sync::Mutex;

use framefeed_core::Bytes;
use framefeed_core::sync::lock;
use framefeed_io::files::remote::Object;

const MAX_COPIES: usize = 4096;
/// The latest copy is kept whatever its size. All but small ones lie in the temporary folder.
const MAX_BYTES: u64 = 4 << 30;

/// The copy that was used last comes first.
#[derive(Default)]
pub(crate) struct Copies(Mutex<VecDeque<(String, Object, Bytes)>>);

impl Copies {
    pub(crate) fn get(&self, key: &str) -> Option<(Object, Bytes)> {
        let mut copies = lock(&self.0);
        let place = copies.iter().position(|(own, ..)| own == key)?;
        let (key, object, bytes) = copies.remove(place)?;
        copies.push_front((key, object, bytes.clone()));
        Some((object, bytes))
    }

    pub(crate) fn put(&self, key: &str, object: Object, bytes: Bytes) {
        let (mut copies, mut total) = (lock(&self.0), object.size);
        copies.truncate(MAX_COPIES - 1);
        copies.retain(|(own, object, _)| {
            total += object.size;
            own != key && total <= MAX_BYTES
        });
        copies.push_front((key.into(), object, bytes));
    }
}
