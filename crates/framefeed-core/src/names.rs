//! What a stream's class ids stand for.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use crate::{Error, ErrorKind, Result};

/// The names of a stream's classes: its states, its speakers or its tokens.
pub trait ClassNames: Send + Sync {
    /// The name of a class, if it has one.
    fn name(&self, class: u32) -> Option<String>;

    /// The text that some ids spell. By default it is their names, with a space between them.
    fn decode(&self, classes: &[u32]) -> Result<String> {
        let name = |&class: &u32| {
            let unnamed = || Error::new(ErrorKind::UnknownLabel, format!("class {class} has no name"));
            self.name(class).ok_or_else(unnamed)
        };
        Ok(classes.iter().map(name).collect::<Result<Vec<_>>>()?.join(" "))
    }
}

/// Names whose ids are one higher, since class 0 is CTC's blank. Decoding leaves the blanks out.
#[derive(Clone, Debug)]
pub struct AfterBlank<N>(pub N);

impl<N: ClassNames> ClassNames for AfterBlank<N> {
    fn name(&self, class: u32) -> Option<String> {
        class.checked_sub(1).map_or_else(|| Some("<blank>".into()), |class| self.0.name(class))
    }

    fn decode(&self, classes: &[u32]) -> Result<String> {
        self.0.decode(&classes.iter().filter_map(|class| class.checked_sub(1)).collect::<Vec<_>>())
    }
}

impl<N: ClassNames + ?Sized> ClassNames for &N {
    fn name(&self, class: u32) -> Option<String> {
        (**self).name(class)
    }

    fn decode(&self, classes: &[u32]) -> Result<String> {
        (**self).decode(classes)
    }
}

/// Names as part of a stream's description. They are no part of its form, so all compare equal.
#[derive(Default)]
pub(crate) struct SharedNames(pub(crate) AssertUnwindSafe<Option<Arc<dyn ClassNames>>>);

impl Clone for SharedNames {
    fn clone(&self) -> Self {
        Self(AssertUnwindSafe(self.0.0.clone()))
    }
}

impl PartialEq for SharedNames {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for SharedNames {}

impl fmt::Debug for SharedNames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() { "Some(..)" } else { "None" })
    }
}
