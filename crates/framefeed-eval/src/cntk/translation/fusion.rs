//! Recognises a loop that is an LSTM or a GRU by what it computes, whatever its blocks are called.

use super::cells::{Cell, Direction};
use super::cycle::Loop;
use crate::cntk::fact::{Fact, Varies};
use crate::cntk::graph::{Graph, Kind};
use crate::cntk::operation::Operation;
use crate::cntk::pointwise::Pointwise;
use crate::cntk::shapes::slice_range;
use crate::cntk::stack::CellKind;

/// The sums and slices between a gate and its terms. CNTK's layers have four.
const MAX_DEPTH: usize = 8;

pub struct Fused {
    pub cell: Cell,
    /// The node that it runs over.
    pub input: usize,
    /// The nodes that its states start as.
    pub initial: Vec<usize>,
}

/// One term of a gate. The gate takes the weights' outputs from `first` on.
#[derive(Clone, Copy)]
struct Term {
    weights: usize,
    first: usize,
    operand: usize,
}

/// What a gate sums before its activation.
#[derive(Default)]
struct Sum {
    input: Option<Term>,
    state: Option<Term>,
    peephole: Option<Term>,
    bias: Option<Term>,
}

struct Matcher<'a> {
    graph: &'a Graph,
    facts: &'a [Fact],
    cycle: &'a Loop<'a>,
    hidden: usize,
}

pub fn recognize(graph: &Graph, facts: &[Fact], cycle: &Loop<'_>) -> Option<Fused> {
    let output = graph.origin(*cycle.exits.first()?);
    let is_plain = cycle.exits.iter().all(|&id| graph.origin(id) == output)
        && cycle.delays.iter().all(|&(id, offset)| offset == 1 && facts[id].shape == facts[output].shape);
    let (&[hidden], true) = (&facts[output].shape[..], is_plain) else { return None };
    let matcher = Matcher { graph, facts, cycle, hidden };
    match cycle.delays.len() {
        1 => matcher.gru(output),
        2 => matcher.lstm(output),
        _ => None,
    }
}

impl Matcher<'_> {
    /// h = output × tanh(c), where c = forget × last c + input × candidate.
    fn lstm(&self, h: usize) -> Option<Fused> {
        let (output, c) = self.either_way(h, Pointwise::TIMES, |gate, other| {
            Some((self.gate(gate, Pointwise::Sigmoid)?, self.operands(other, Pointwise::TANH)?[0]))
        })?;
        let (last_h, last_c) = (self.delay_of(h)?, self.delay_of(c)?);
        let (forget, input, candidate) = self.either_way(c, Pointwise::PLUS, |kept, added| {
            let forget = self.gate(self.factor_of(kept, last_c)?, Pointwise::Sigmoid)?;
            let (input, candidate) = self.either_way(added, Pointwise::TIMES, |gate, other| {
                Some((self.gate(gate, Pointwise::Sigmoid)?, self.gate(other, Pointwise::TANH)?))
            })?;
            Some((forget, input, candidate))
        })?;
        let gates = [input, output, forget, candidate];
        let peeps_at = gates.each_ref().map(|gate| gate.peephole.map(|term| term.operand));
        let fits = [[None; 4], [Some(last_c), Some(c), Some(last_c), None]].contains(&peeps_at)
            && gates.iter().all(|gate| gate.state.is_some_and(|term| term.operand == last_h));
        self.fuse(CellKind::Lstm, Some(&gates).filter(|_| fits)?, &[last_h, last_c])
    }

    /// h = (1 - update) × candidate + update × last h, where the candidate sees reset × last h.
    fn gru(&self, h: usize) -> Option<Fused> {
        let last_h = self.delay_of(h)?;
        let (update, candidate) = self.either_way(h, Pointwise::PLUS, |kept, added| {
            let update = self.factor_of(kept, last_h)?;
            let candidate = self.either_way(added, Pointwise::TIMES, |rest, other| {
                let [one, taken] = self.operands(rest, Pointwise::MINUS)?[..] else { return None };
                self.gate(other, Pointwise::TANH)
                    .filter(|_| taken == update && self.graph.floats(one) == Some(vec![1.0]))
            })?;
            Some((self.gate(update, Pointwise::Sigmoid)?, candidate))
        })?;
        let reset = self.gate(self.factor_of(candidate.state?.operand, last_h)?, Pointwise::Sigmoid)?;
        let gates = [update, reset, candidate];
        let fits = gates.iter().all(|gate| gate.peephole.is_none())
            && gates[..2].iter().all(|gate| gate.state.is_some_and(|term| term.operand == last_h));
        self.fuse(CellKind::Gru, Some(&gates).filter(|_| fits)?, &[last_h])
    }

    /// `gates` and `delays` are in ONNX's order.
    fn fuse(&self, kind: CellKind, gates: &[Sum], delays: &[usize]) -> Option<Fused> {
        let direction = if self.cycle.runs_backwards { Direction::Reverse } else { Direction::Forward };
        let (mut cell, input) = (Cell::new(kind, direction, self.hidden), gates[0].input?.operand);
        for gate in gates {
            cell.input_weights.extend(self.rows(gate.input.filter(|term| term.operand == input)?)?);
            cell.state_weights.extend(self.rows(gate.state?)?);
            cell.biases.extend(gate.bias.map_or(Some(vec![0.0; self.hidden]), |term| self.rows(term))?);
            cell.peepholes.extend(gate.peephole.map_or(Some(Vec::new()), |term| self.rows(term))?);
        }
        cell.biases.resize(2 * cell.biases.len(), 0.0);
        Some(Fused {
            cell,
            input,
            initial: delays.iter().map(|&id| self.graph.nodes[id].inputs[1]).collect(),
        })
    }

    /// The weights of each of a gate's units in turn, if they are constants.
    fn rows(&self, term: Term) -> Option<Vec<f32>> {
        let (values, outputs) = (self.graph.floats(term.weights)?, self.facts[term.weights].shape[0]);
        let units = term.first..term.first + self.hidden;
        Some(units.flat_map(|unit| values[unit..].iter().step_by(outputs).copied()).collect())
    }

    fn delay_of(&self, id: usize) -> Option<usize> {
        let mut delays = self.cycle.delays.iter().map(|&(delay, _)| delay);
        delays.find(|&delay| self.graph.origin(self.graph.nodes[delay].inputs[0]) == id)
    }

    /// The operands of a node that is this function, with a value for each unit.
    fn operands(&self, id: usize, function: Pointwise) -> Option<Vec<usize>> {
        let node = &self.graph.nodes[id];
        let is_it = matches!(node.kind, Kind::Operation(Operation::Pointwise(found)) if found == function);
        (is_it && self.facts[id].shape == [self.hidden])
            .then(|| node.inputs.iter().map(|&input| self.graph.origin(input)).collect())
    }

    fn either_way<T>(
        &self,
        id: usize,
        function: Pointwise,
        fit: impl Fn(usize, usize) -> Option<T>,
    ) -> Option<T> {
        let [one, other] = self.operands(id, function)?[..] else { return None };
        fit(one, other).or_else(|| fit(other, one))
    }

    /// What `known` is multiplied by to give `product`.
    fn factor_of(&self, product: usize, known: usize) -> Option<usize> {
        self.either_way(product, Pointwise::TIMES, |one, other| (one == known).then_some(other))
    }

    fn gate(&self, id: usize, activation: Pointwise) -> Option<Sum> {
        let mut sum = Sum::default();
        self.collect(self.operands(id, activation)?[0], 0, MAX_DEPTH, &mut sum).map(|()| sum)
    }

    /// Adds the terms of a vector's elements from `first` on. Fails if one is of another form, or a second of its kind.
    fn collect(&self, id: usize, first: usize, depth: usize, sum: &mut Sum) -> Option<()> {
        let (id, depth) = (self.graph.origin(id), depth.checked_sub(1)?);
        let (node, shape) = (&self.graph.nodes[id], &self.facts[id].shape);
        let term = |weights, operand| Term { weights, first, operand: self.graph.origin(operand) };
        let (place, term) = match (&node.kind, &node.inputs[..]) {
            _ if shape.len() != 1 => return None,
            (Kind::Constant(..), _) => (&mut sum.bias, term(id, id)),
            (Kind::Operation(Operation::Slice(ranges)), &[whole]) => {
                let [(0, begin, end)] = ranges[..] else { return None };
                return self.collect(
                    whole,
                    first + slice_range(self.facts[whole].size(), begin, end)?.start,
                    depth,
                    sum,
                );
            }
            (Kind::Operation(Operation::Times { output_rank: 1 }), &[weights, operand]) => {
                let Fact { shape, varies: Varies::ByFrame } = &self.facts[operand] else { return None };
                let place =
                    if self.cycle.inside.contains(&operand) { &mut sum.state } else { &mut sum.input };
                (place, (shape.len() == 1).then(|| term(weights, operand))?)
            }
            (_, inputs) if inputs.iter().any(|&input| self.facts[input].shape != *shape) => return None,
            (Kind::Operation(Operation::Pointwise(Pointwise::PLUS)), inputs) => {
                return inputs.iter().try_for_each(|&input| self.collect(input, first, depth, sum));
            }
            _ => {
                let is_constant = |id: usize| self.facts[id].varies == Varies::Never;
                let peephole = |weights, state| is_constant(weights).then(|| term(weights, state));
                (&mut sum.peephole, self.either_way(id, Pointwise::TIMES, peephole)?)
            }
        };
        place.replace(term).is_none().then_some(())
    }
}
