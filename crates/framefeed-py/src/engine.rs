//! Hides from a [`Run`](crate::run::Run) whether its batches are on the host or on a device.

use std::sync::Arc;
use std::time::Duration;

use framefeed::{Builder, Corpus, Device, Epochs, Position, Reader, ReaderOptions, Result, State};

use crate::batch::Batch;

pub type Seek<'a> = &'a dyn Fn(&mut Reader) -> Result<()>;

/// The methods are those of [`Epochs`] and of its reader.
pub trait Engine: Send {
    fn corpus(&self) -> &Corpus;
    fn options(&self) -> &ReaderOptions;
    fn position(&self) -> &Position;
    fn placeholder_lengths(&self) -> Vec<u32>;
    fn must_grow_at(&self, position: &Position) -> bool;
    fn grow_from(&mut self, state: &State) -> Result<()>;
    fn restore(&mut self, state: &State) -> Result<()>;
    fn retry_from(&mut self, state: &State) -> Result<()>;
    fn seek(&mut self, seek: Seek<'_>) -> Result<()>;
    fn set_batch_size(&mut self, size: usize) -> Result<()>;
    fn batches_in_epoch(&mut self, epoch: u64) -> Result<u64>;
    fn batches_after(&self, state: &State) -> Result<u64>;
    fn largest_batches(&mut self) -> Result<Vec<Batch>>;
    fn wait(&mut self, timeout: Duration) -> Result<bool>;
    fn next(&mut self) -> Result<Option<Batch>>;
}

pub fn open(corpus: Arc<Corpus>, builder: &Builder) -> Result<Box<dyn Engine>> {
    Ok(match builder.config().device {
        Device::Cpu => Box::new(Epochs::new(Reader::new(corpus, builder.reader_options()?)?)?),
        _ => Box::new(Epochs::new(builder.read_on(corpus, &builder.gpu()?)?)?),
    })
}

impl<B: Into<Batch> + Send + 'static> Engine for Epochs<B> {
    fn corpus(&self) -> &Corpus {
        self.reader().corpus()
    }

    fn options(&self) -> &ReaderOptions {
        self.reader().options()
    }

    fn position(&self) -> &Position {
        self.reader().position()
    }

    fn placeholder_lengths(&self) -> Vec<u32> {
        self.reader().placeholder_lengths()
    }

    fn must_grow_at(&self, position: &Position) -> bool {
        self.must_grow_at(position)
    }

    fn grow_from(&mut self, state: &State) -> Result<()> {
        self.grow_from(state)
    }

    fn restore(&mut self, state: &State) -> Result<()> {
        self.restore(state)
    }

    fn retry_from(&mut self, state: &State) -> Result<()> {
        self.retry_from(state)
    }

    fn seek(&mut self, seek: Seek<'_>) -> Result<()> {
        self.seek(seek)
    }

    fn set_batch_size(&mut self, size: usize) -> Result<()> {
        self.set_batch_size(size)
    }

    fn batches_in_epoch(&mut self, epoch: u64) -> Result<u64> {
        self.batches_in_epoch(epoch)
    }

    fn batches_after(&self, state: &State) -> Result<u64> {
        self.batches_after(state)
    }

    fn largest_batches(&mut self) -> Result<Vec<Batch>> {
        Ok(self.largest_batches()?.into_iter().map(Into::into).collect())
    }

    fn wait(&mut self, timeout: Duration) -> Result<bool> {
        self.wait(timeout)
    }

    fn next(&mut self) -> Result<Option<Batch>> {
        Ok(Iterator::next(self).transpose()?.map(Into::into))
    }
}
