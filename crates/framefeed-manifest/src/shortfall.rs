//! Estimates how many utterances a corpus has lost with its empty or damaged files, which cannot tell that.

use framefeed_core::{Error, ErrorKind};

use crate::Manifest;

impl Manifest {
    /// The warning of that number, unless it is no more than one for each such file.
    pub(crate) fn shortfall(&self) -> Option<Error> {
        let (damaged, sound): (Vec<_>, Vec<_>) = self.listings.iter().partition(|listing| {
            listing.len() == 0 || listing.warnings().iter().any(|own| own.kind() == ErrorKind::Empty)
        });
        let mut sizes: Vec<_> = sound.iter().map(|listing| listing.len()).collect();
        sizes.sort_unstable();
        // With no sound file to go by, the damage is as likely to lie before the middle as after it.
        let missing_from =
            |len: usize| sizes.get(sizes.len() / 2).map_or(len, |usual| usual.saturating_sub(len));
        let missing: usize = damaged.iter().map(|listing| missing_from(listing.len())).sum();
        let first = damaged.first().filter(|_| missing > damaged.len())?.files().pop()?;
        let message = format!(
            "{} of the corpus's {} files are empty or damaged, such as this, which may have cost about {missing} \
             utterances",
            damaged.len(),
            self.listings.len()
        );
        let warning = Error::new(ErrorKind::MissingKey, message).in_file(first.path());
        Some(warning.with_shortfall(missing, missing + self.len()))
    }
}
