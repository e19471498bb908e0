//! Lets any path of framefeed's be a URL: `s3://`, `gs://`, `az://`, `https://` or `hf://`.
//!
//! [`install`] makes [`ObjectStores`] the process's [`Store`]. The crate `framefeed` does so by itself when it
//! has the feature `storage`. Credentials come from each store's usual variables.
//!
//! ```no_run
//! use framefeed_storage::{StorageOptions, install};
//!
//! install(Some(StorageOptions::default().anonymous(true)))?;
//! let list = framefeed_io::files::read_text("s3://bucket/train.list".as_ref())?;
//! # Ok::<(), framefeed_core::Error>(())
//! ```
#![forbid(unsafe_code)]

mod address;
mod bucket;
mod clients;
mod disk;
mod faults;
mod hub;
mod options;
mod requests;
mod session;

use std::any::Any;
use std::sync::{Arc, Mutex, Once};

use framefeed_core::sync::lock;
use framefeed_core::{Bytes, Result};
use framefeed_io::files::remote::{self, Object, Store, Wanted};

pub use self::options::{StorageOptions, Variables};
use self::session::Session;

/// Makes these the options of the process's store. With `None` it keeps those that it has. Either way it looks at
/// the environment again. It makes no request.
pub fn install(options: Option<StorageOptions>) -> Result<()> {
    static INSTALLED: Mutex<Option<(StorageOptions, Variables)>> = Mutex::new(None);
    let mut installed = lock(&INSTALLED);
    let options = options.or_else(|| Some(installed.as_ref()?.0.clone())).unwrap_or_default();
    let wanted = (options.clone(), options.variables.clone().unwrap_or_else(Variables::of_process));
    if installed.as_ref() != Some(&wanted) {
        remote::set_store(Arc::new(ObjectStores::new(options.variables(wanted.1.clone()))?));
        *installed = Some(wanted);
    }
    Ok(())
}

/// All the stores that URLs can name. It connects to each when it is first asked for something there.
pub struct ObjectStores {
    options: StorageOptions,
    session: Mutex<Option<Arc<Session>>>,
}

impl ObjectStores {
    /// Refuses options that are out of range.
    pub fn new(options: StorageOptions) -> Result<Self> {
        options.validate().map(|()| Self { options, session: Mutex::default() })
    }

    fn session(&self) -> Result<Arc<Session>> {
        let mut session = lock(&self.session);
        // A forked process has none of its parent's threads, and must leave its connections alone.
        std::mem::forget(session.take_if(|session| session.is_inherited()));
        match &*session {
            Some(session) => Ok(session.clone()),
            None => Ok(session.insert(Arc::new(Session::start(&self.options)?)).clone()),
        }
    }
}

impl Drop for ObjectStores {
    fn drop(&mut self) {
        std::mem::forget(lock(&self.session).take_if(|session| session.is_inherited()));
    }
}

impl Store for ObjectStores {
    fn head(&self, url: &str) -> Result<Option<Object>> {
        static WARNING: Once = Once::new();
        let object = self.session()?.ask(url, |bucket, key| async move { bucket.head(&key).await })?;
        if object.is_some_and(|object| object.version == 0) {
            WARNING.call_once(|| {
                log::warn!(
                    "{url} has no ETag and no date, so it is not cached, and a change to it may go unseen"
                )
            });
        }
        Ok(object)
    }

    fn list(&self, url: &str) -> Result<Option<Vec<String>>> {
        self.session()?.ask(url, |bucket, key| async move { bucket.list(&key).await })
    }

    fn get(&self, wanted: &Wanted) -> Result<(Object, Bytes)> {
        self.session()?.get(wanted)
    }

    fn fetch(&self, wanted: Vec<Wanted>) -> Box<dyn Any + Send + Sync> {
        Box::new(self.session().map(|session| session.fetch(wanted)).ok())
    }
}
