//! What the header of a clip's file shows before a stream has its form.

use framefeed_core::Result;
use framefeed_io::Io;
use framefeed_io::files::remote;

use super::clip::Clip;
use super::header::HeaderFacts;
use super::open_clip::{Access, Origin};
use super::opener::Form;
use super::reach::Need;
use super::route::Route;
use framefeed_audio::{AudioInput, Container};

/// The facts of one clip. A sample of them stands for a corpus.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Survey {
    /// The rate at which it is read, unless another is asked for.
    pub rate: u32,
    /// Its channels, before any is picked.
    pub channels: usize,
    /// How long it lasts.
    pub seconds: f64,
    /// If it is a whole file with a declared length: those seconds, and the true ones.
    pub declared_and_true_seconds: Option<(f64, f64)>,
    /// The size of its file, if all of that had to be read to find its length.
    pub walked_bytes: u64,
}

impl Clip {
    /// Reads the header of its file.
    pub fn read_header(&self, io: &Io) -> Result<HeaderFacts> {
        remote::refuse_misplaced_secrets(&self.path)?;
        Ok(Access::new(io, false).origin(self, Form::Part(None), Need::Header)?.0)
    }

    /// Reads the header, unless the clip's shard has told what it says.
    pub fn survey(&self, io: &Io) -> Result<Survey> {
        // A sample must weigh the same in every opening, so it reads its files itself.
        let io = &io.clone().with_findings(None);
        let (stored, origin) = Access::new(io, false).origin(self, Form::Part(None), Need::Header)?;
        let walked_bytes = match origin {
            Origin::File(recording, input) => {
                let is_walked = matches!(
                    recording.0.info().container,
                    Container::Mp3 | Container::Ogg | Container::Adts | Container::WebM | Container::Matroska
                );
                if is_walked { input.size() } else { 0 }
            }
            _ => 0,
        };
        let Route { own_rate, shape, .. } = self.route(stored)?;
        // A stretch that its file does not have is skipped, and so has no say.
        let own = self.span.samples(shape, self.file_rate_of(stored))?;
        let declared = self.declared.filter(|_| self.is_whole_file());
        let declared = declared.map(|declared| declared.seconds(self.file_rate_of(stored)));
        let seconds = (own.end - own.start) as f64 / f64::from(shape.rate);
        Ok(Survey {
            rate: own_rate,
            channels: shape.channels,
            seconds,
            declared_and_true_seconds: declared.zip(Some(seconds)),
            walked_bytes,
        })
    }
}
