//! The transition model that starts Kaldi's `final.mdl`, whatever acoustic model follows it.
//!
//! A *topology* gives the states of each phone and their transitions. A *tuple* is a phone, one of its states, and
//! that state's pdfs. Transition ids count the transitions of all the tuples in order, from 1.

use std::collections::HashMap;

use framefeed_core::{Error, ErrorKind, Place, Result, limits, quoted};
use framefeed_io::files::parse_word;

use crate::header::BINARY;
use crate::text;

/// Ids index a table, so they are limited; real models have under a million.
pub(crate) const MAX_ID: u64 = 1 << 24;

const START: &str = "<TransitionModel>";

pub(crate) fn is_model(bytes: &[u8]) -> bool {
    bytes.strip_prefix(BINARY).unwrap_or(bytes).trim_ascii_start().starts_with(START.as_bytes())
}

/// The pdf of each transition id, starting with that of id 1.
pub(crate) fn pdfs(bytes: &[u8]) -> Result<Vec<u32>> {
    let rest = bytes.strip_prefix(BINARY);
    let mut model = ModelCursor { rest: rest.unwrap_or(bytes), is_binary: rest.is_some() };
    model.pdfs().map_err(|error| {
        let offset = (bytes.len() - model.rest.len()) as u64;
        error.context("in the transition model").at_place(Place::Offset(offset))
    })
}

/// For each transition out of a state, whether it is a self-loop.
type HmmState = Vec<bool>;

#[derive(Default)]
struct Topology {
    /// The states of each entry.
    entries: Vec<Vec<HmmState>>,
    entry_of_phone: HashMap<u32, usize>,
}

struct ModelCursor<'a> {
    rest: &'a [u8],
    is_binary: bool,
}

impl<'a> ModelCursor<'a> {
    fn pdfs(&mut self) -> Result<Vec<u32>> {
        self.expect(START)?;
        self.expect("<Topology>")?;
        let topology = if self.is_binary { self.binary_topology()? } else { self.text_topology()? };
        self.expect("</Topology>")?;

        // Only the tuples of chain models have a pdf of their own for the self-loop.
        let has_two_pdfs = self.accept("<Tuples>");
        if !has_two_pdfs {
            self.expect("<Triples>")?;
        }
        let mut pdfs = Vec::new();
        for _ in 0..self.natural()? {
            let (phone, state, forward) = (self.natural()?, self.natural()?, self.natural()?);
            let self_loop = if has_two_pdfs { self.natural()? } else { forward };
            limits::check("the pdf", forward.max(self_loop).into(), MAX_ID)?;
            let entry = topology.entry_of_phone.get(&phone).and_then(|&entry| topology.entries.get(entry));
            let transitions = entry.and_then(|states| states.get(state as usize)).ok_or_else(|| {
                Error::malformed(format!("the topology has no state {state} of phone {phone}"))
            })?;
            limits::check("the number of transition ids", (pdfs.len() + transitions.len()) as u64, MAX_ID)?;
            pdfs.extend(
                transitions.iter().map(|&is_self_loop| if is_self_loop { self_loop } else { forward }),
            );
        }
        self.expect(if has_two_pdfs { "</Tuples>" } else { "</Triples>" })?;
        if pdfs.is_empty() {
            return Err(Error::new(ErrorKind::Empty, "there are no transitions"));
        }
        Ok(pdfs)
    }

    fn binary_topology(&mut self) -> Result<Topology> {
        let mut topology = Topology::default();
        // The list of phones tells nothing that the table after it does not.
        for _ in 0..self.natural()? {
            self.bytes::<4>()?;
        }
        for phone in 0..self.natural()? {
            if let Ok(entry) = usize::try_from(i32::from_le_bytes(self.bytes()?)) {
                topology.entry_of_phone.insert(phone, entry);
            }
        }
        let has_two_classes = ModelCursor { ..*self }.integer()? == -1;
        if has_two_classes {
            self.integer()?;
        }
        for _ in 0..self.natural()? {
            let mut states = Vec::new();
            for number in 0..self.natural()? {
                for _pdf_class in 0..=u8::from(has_two_classes) {
                    self.integer()?;
                }
                states.push((0..self.natural()?).map(|_| self.is_self_loop(number)).collect::<Result<_>>()?);
            }
            topology.entries.push(states);
        }
        Ok(topology)
    }

    fn text_topology(&mut self) -> Result<Topology> {
        let mut topology = Topology::default();
        while self.accept("<TopologyEntry>") {
            self.expect("<ForPhones>")?;
            while !self.accept("</ForPhones>") {
                topology.entry_of_phone.insert(self.natural()?, topology.entries.len());
            }
            let mut states = Vec::new();
            while self.accept("<State>") {
                states.push(self.text_state(states.len())?);
            }
            self.expect("</TopologyEntry>")?;
            topology.entries.push(states);
        }
        Ok(topology)
    }

    fn text_state(&mut self, expected: usize) -> Result<HmmState> {
        let number = self.natural()?;
        if number as usize != expected {
            return Err(Error::malformed(format!("found state {number}, expected state {expected}")));
        }
        while ["<PdfClass>", "<ForwardPdfClass>", "<SelfLoopPdfClass>"].iter().any(|name| self.accept(name)) {
            self.integer()?;
        }
        let mut transitions = Vec::new();
        while self.accept("<Transition>") {
            transitions.push(self.is_self_loop(number)?);
        }
        self.expect("</State>").map(|()| transitions)
    }

    /// Reads a transition out of `state`: its target and its probability.
    fn is_self_loop(&mut self, state: u32) -> Result<bool> {
        let target = self.natural()?;
        match self.is_binary {
            false => _ = self.word(),
            true => match self.bytes()? {
                [4] => _ = self.bytes::<4>()?,
                [8] => _ = self.bytes::<8>()?,
                [size] => return Err(Error::malformed(format!("found a float of {size} bytes"))),
            },
        }
        Ok(target == state)
    }

    fn bytes<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(cut_short)?;
        self.rest = rest;
        Ok(*bytes)
    }

    /// The next word, which is empty at the end of the file. One space after it is read too.
    fn word(&mut self) -> &'a [u8] {
        let rest = self.rest.trim_ascii_start();
        let word = text::first_word(rest);
        self.rest = rest.get(word.len() + 1..).unwrap_or_default();
        word
    }

    /// Reads the next word only if it is `token`.
    fn accept(&mut self, token: &str) -> bool {
        let mut ahead = ModelCursor { ..*self };
        let is_next = ahead.word() == token.as_bytes();
        if is_next {
            *self = ahead;
        }
        is_next
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.accept(token) { Ok(()) } else { Err(unexpected(ModelCursor { ..*self }.word(), token)) }
    }

    fn integer(&mut self) -> Result<i32> {
        if !self.is_binary {
            let word = self.word();
            return parse_word(word).ok_or_else(|| unexpected(word, "an integer"));
        }
        match self.bytes::<5>()? {
            [4, value @ ..] => Ok(i32::from_le_bytes(value)),
            other => Err(unexpected(&other, "an integer of 4 bytes")),
        }
    }

    fn natural(&mut self) -> Result<u32> {
        let value = self.integer()?;
        u32::try_from(value).map_err(|_| Error::malformed(format!("found {value}, expected 0 or more")))
    }
}

fn cut_short() -> Error {
    Error::new(ErrorKind::Truncated, "the file is cut short")
}

fn unexpected(found: &[u8], expected: &str) -> Error {
    match found {
        [] => cut_short(),
        _ => Error::malformed(format!("found {}, expected {expected}", quoted(found))),
    }
}
