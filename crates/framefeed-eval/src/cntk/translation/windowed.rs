//! Convolution and pooling within a sample. To ONNX, the frames are the batch.

use framefeed_core::Result;

use super::Translator;
use super::builder::Wire;
use crate::cntk::fact::{Varies, size};
use crate::cntk::windows::{Convolution, Pooling, Span};
use crate::onnx::proto::Attribute;
use crate::refusal::unsupported;

/// The shape of a sample with `channels` maps, and some length from each span.
fn maps(spans: &[Span], length: impl Fn(&Span) -> usize, channels: usize) -> Vec<usize> {
    spans.iter().map(length).chain([channels]).collect()
}

fn placement(spans: &[Span]) -> Vec<Attribute> {
    let each = |length: fn(&Span) -> usize| spans.iter().rev().map(length);
    let pads = each(|span| span.before.max(0) as usize).chain(each(|span| span.after.max(0) as usize));
    vec![
        Attribute::of_sizes("kernel_shape", each(|span| span.kernel)),
        Attribute::of_sizes("strides", each(|span| span.stride)),
        Attribute::of_sizes("pads", pads),
    ]
}

impl Translator<'_> {
    pub(super) fn convolution(&mut self, id: usize, convolution: &Convolution) -> Result<Wire> {
        let inputs = &self.graph.nodes[id].inputs;
        let (weights, operand) = (inputs[0], inputs[1]);
        if self.facts[weights].varies == Varies::ByFrame {
            return Err(unsupported("Convolution with weights that vary by frame"));
        }
        let spans = convolution.spans(&self.facts[weights].shape, &self.facts[operand].shape);
        let (spans, filters) = spans.expect("the shapes were checked");
        // CNTK's windows may slide over the channels too, which are then one more axis of a single map.
        let (spans, channels) = match spans.split_last() {
            Some((last, others)) if last.takes_all() && !others.is_empty() => (others, last.input),
            _ if convolution.groups > 1 => return Err(unsupported("Convolution of a vector in groups")),
            _ => (&spans[..], 1),
        };
        let kernel = maps(spans, |span| span.kernel, channels / convolution.groups);
        let weights = self.timeless(weights, [filters].into_iter().chain(kernel.into_iter().rev()).collect());
        let operand = self.covered(operand, spans, channels);
        let mut attributes = placement(spans);
        attributes.push(Attribute::of_sizes("dilations", spans.iter().rev().map(|span| span.dilation)));
        attributes.push(Attribute::of_int("group", convolution.groups as i64));
        let result = self.onnx.with("Conv", &[operand, weights], attributes);
        Ok(self.finish(result, &maps(spans, |span| span.output, filters), id))
    }

    pub(super) fn pooling(&mut self, id: usize, pooling: &Pooling) -> Wire {
        let operand = self.graph.nodes[id].inputs[0];
        let spans = pooling.spans(&self.facts[operand].shape).expect("the shapes were checked");
        let channels = size(&self.facts[operand].shape[spans.len()..]);
        let (operand, mut attributes) = (self.covered(operand, &spans, channels), placement(&spans));
        if pooling.averages {
            attributes.push(Attribute::of_int("count_include_pad", pooling.counts_padding.into()));
        }
        let result =
            self.onnx.with(if pooling.averages { "AveragePool" } else { "MaxPool" }, &[operand], attributes);
        self.finish(result, &maps(&spans, |span| span.output, channels), id)
    }

    /// A node as maps, less the cells at their edges that no window reaches.
    fn covered(&mut self, id: usize, spans: &[Span], channels: usize) -> Wire {
        let mut wire = self.shaped(id, &maps(spans, |span| span.input, channels));
        for (axis, span) in (2..).zip(spans.iter().rev()).filter(|(_, span)| span.before < 0) {
            wire = self.onnx.slice(wire, axis, -span.before, span.input as i64 + span.after.min(0));
        }
        wire
    }
}
