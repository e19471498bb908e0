use std::fmt::Write as _;
use std::io::{BufWriter, Write};

use clap::Args;
use framefeed::{
    Builder, Config, Device, Element, Minibatch, Reader, Result, Storage, StreamBatch, Supervision,
};
use framefeed_core::{printable, with_element};
use serde_json::{Value, json};

use crate::arguments::RunArguments;
use crate::output::Outcome;

/// Print one JSON line for each minibatch, to compare two pipelines or two runs
#[derive(Args)]
#[command(
    after_help = "Example:\n  framefeed dump train.toml --set batch.size=256 --stop-after 10 --save-state state.json"
)]
pub(crate) struct Dump {
    #[command(flatten)]
    run: RunArguments,
    /// Also print the sweep, the epoch, the samples and the sequences over all ranks, and each stream's layout
    #[arg(long)]
    details: bool,
}

impl Dump {
    pub(crate) fn run(self) -> Outcome {
        let builder = self.run.builder()?;
        let config = builder.config();
        match config.device {
            Device::Cpu => self.print(config, self.run.start(&builder, Builder::open)?, Ok),
            _ => {
                self.print(config, self.run.start(&builder, Builder::open_device)?, |batch| batch.download())
            }
        }
    }

    fn print<B: Send + 'static>(
        &self,
        config: &Config,
        mut reader: Reader<B>,
        to_host: fn(B) -> Result<Minibatch>,
    ) -> Outcome {
        let has_epochs = reader.options().order.has_own_epochs();
        let is_mixed = reader.corpus_shares().len() > 1;
        let is_cropped = config.batch.crop.is_some() || config.batch.crop_seconds.is_some();
        let is_excerpted = is_cropped || config.windows.is_some();
        let mut out = BufWriter::new(std::io::stdout().lock());
        let printed: Outcome = reader.by_ref().take(self.run.max_batches()).try_for_each(|batch| {
            let batch = to_host(batch?)?;
            let mut line = self.describe(&batch, has_epochs, is_mixed)?;
            if (is_excerpted || self.details) && !batch.starts().is_empty() {
                line["starts"] = batch.starts().into();
            }
            Ok(writeln!(out, "{}", printable(&line.to_string()))?)
        });
        self.run.save_state_after(printed.and_then(|()| Ok(out.flush()?)), &reader)
    }

    fn describe(&self, batch: &Minibatch, has_epochs: bool, is_mixed: bool) -> Result<Value> {
        let keys: Vec<String> = batch.keys().map(|key| key_text(&key)).collect();
        let mut line = json!({ "keys": keys, "end_of_sweep": batch.end_of_sweep() });
        if is_mixed {
            line["corpora"] = batch.corpora().collect();
        }
        if has_epochs || self.details {
            line["end_of_epoch"] = batch.end_of_epoch().into();
        }
        if self.details {
            let step = batch.step();
            (line["sweep"], line["epoch"]) = (step.sweep.into(), step.epoch.into());
            line["total_samples"] = step.total_samples.into();
            line["total_sequences"] = step.total_sequences.into();
            line["first"] = batch.origins().iter().map(|origin| origin.first).collect();
        }
        for stream in batch.streams() {
            let (name, mut entry) = (&stream.info().name, json!({ "lengths": stream.lengths() }));
            match stream.info().storage {
                Storage::Text => entry["text"] = batch.strings(name)?.into(),
                Storage::Spans => {
                    let lists = batch.spans(name)?.iter();
                    entry["spans"] = lists.map(|list| Value::from_iter(list.iter().map(span))).collect();
                }
                _ => entry["crc32"] = with_element!(stream.info().dtype, T => checksums::<T>(stream))?.into(),
            }
            if let Some(total) = batch.total_samples_of(name) {
                entry["total_samples"] = total.into();
            }
            if self.details {
                let layout = stream.layout();
                let placements = || (0..batch.num_sequences()).map(|sequence| layout.placement(sequence));
                entry["shape"] = [layout.shape(), stream.info().shape.clone()].concat().into();
                entry["rows"] = placements().map(|at| at.row).collect();
                entry["steps"] = placements().map(|at| at.step).collect();
                entry["starts"] = placements().map(|at| at.starts()).collect();
                entry["ends"] = placements().map(|at| at.ends()).collect();
            }
            line["streams"][name] = entry;
        }
        Ok(line)
    }
}

fn span(own: &Supervision) -> Value {
    let fields = Value::from_iter(own.fields.iter().cloned());
    let mut entry = json!({ "start": own.start, "end": own.end, "fields": fields });
    for (kind, parts) in &own.alignment {
        entry["alignment"][kind] = parts.iter().map(span).collect();
    }
    entry
}

/// A key for JSON, which is Unicode: a byte that is not UTF-8 becomes `\xNN`.
pub(crate) fn key_text(key: &[u8]) -> String {
    let mut text = String::new();
    for chunk in key.utf8_chunks() {
        text.push_str(chunk.valid());
        chunk.invalid().iter().for_each(|byte| _ = write!(text, "\\x{byte:02X}"));
    }
    text
}

/// The CRC-32 of each sequence, over the bytes that the README of this crate defines.
fn checksums<T: Element>(stream: &StreamBatch) -> Result<Vec<u32>> {
    let as_f32 = |value: &T| (value.to_f64() as f32).to_le_bytes();
    if stream.info().storage == Storage::Dense {
        let matrix = stream.matrix::<T>()?;
        return Ok(checksums_of(stream, |words, _, cell| words.extend(matrix.row(cell).iter().map(as_f32))));
    }
    let matrix = stream.sparse::<T>()?;
    Ok(checksums_of(stream, |words, sample, cell| {
        for at in matrix.indptr().outer_inds_sz(cell) {
            words.extend([
                sample.to_le_bytes(),
                matrix.indices()[at].to_le_bytes(),
                as_f32(&matrix.data()[at]),
            ]);
        }
    }))
}

/// `add_sample` appends the words of a sample, given its number in its sequence and its cell.
fn checksums_of(stream: &StreamBatch, add_sample: impl Fn(&mut Vec<[u8; 4]>, u32, usize)) -> Vec<u32> {
    let mut words = Vec::new();
    let of_sequence = |sequence| {
        words.clear();
        stream
            .layout()
            .cells(sequence)
            .zip(0..)
            .for_each(|(cell, sample)| add_sample(&mut words, sample, cell));
        crc32fast::hash(words.as_flattened())
    };
    (0..stream.lengths().len()).map(of_sequence).collect()
}
