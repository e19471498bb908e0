//! The functions and variables as they are saved, and what a reference to one stands for.
//!
//! Blocks, placeholders and `Combine` compute nothing: each only gives another name to a value.

use std::collections::{HashMap, HashSet};

use framefeed_core::{Error, ErrorKind, Result, limits, quoted};

use super::container::Dictionary;
use super::operation::{Function, no_such_output};
use crate::refusal::MAX_OPERATIONS;

const COMBINE: u64 = 44;
const BLOCK: u64 = 57;
pub const INPUT: u64 = 0;
const PLACEHOLDER: u64 = 4;
/// Names that one value may go through. This also ends a circle of names.
const MAX_ALIASES: usize = 256;

/// What a uid refers to.
#[derive(Clone, Copy)]
pub enum Reference<'a> {
    /// An input, a parameter or a constant, with its uid.
    Variable(&'a str, &'a Dictionary),
    /// An output of a function, by its number.
    Output(&'a Function<'a>, usize),
}

pub struct Saved<'a> {
    root: &'a str,
    functions: HashMap<&'a str, Function<'a>>,
    variables: HashMap<&'a str, &'a Dictionary>,
    /// The outer uid that each placeholder of a block stands for.
    bindings: HashMap<&'a str, &'a str>,
}

impl<'a> Saved<'a> {
    pub fn index(top: &'a Dictionary) -> Result<Self> {
        if top.optional("type")? != Some("CompositeFunction") {
            return Err(Error::new(
                ErrorKind::WrongKind,
                "this is no CNTK or ONNX model, or it is cut short",
            ));
        }
        let mut saved = Self {
            root: top.get("root")?,
            functions: HashMap::new(),
            variables: HashMap::new(),
            bindings: HashMap::new(),
        };
        for variable in top.get::<Vec<&Dictionary>>("inputs")? {
            if variable.get::<u64>("kind")? != PLACEHOLDER {
                insert_new(&mut saved.variables, variable.get("uid")?, variable)?;
            }
        }
        let functions: Vec<&Dictionary> = top.get("primitive_functions")?;
        limits::check("the number of operations", functions.len() as u64, MAX_OPERATIONS)?;
        functions.into_iter().try_for_each(|function| saved.add_function(function))?;
        Ok(saved)
    }

    fn add_function(&mut self, saved: &'a Dictionary) -> Result<()> {
        let (uid, code) = (saved.get("uid")?, saved.get("op")?);
        if code == BLOCK {
            let inner: Vec<&str> = saved.get("block_function_composite_arguments_map_keys")?;
            let outer: Vec<&str> = saved.get("block_function_composite_arguments_map_values")?;
            if inner.len() != outer.len() {
                return Err(Error::malformed("a block does not bind each of its arguments"));
            }
            for (inner, outer) in inner.into_iter().zip(outer) {
                insert_new(&mut self.bindings, inner, outer)?;
            }
        }
        let name = saved.optional("name")?.unwrap_or_default();
        insert_new(
            &mut self.functions,
            uid,
            Function { uid, name, code, inputs: saved.get("inputs")?, saved },
        )
    }

    /// The inputs that `outputs` depend on, in the order of CNTK's C API.
    pub fn arguments<'s>(&'s self, outputs: &[Reference<'s>]) -> Result<Vec<Reference<'s>>> {
        let mut arguments = self.reached_from(outputs)?;
        arguments.retain(|reference| match reference {
            Reference::Variable(_, saved) => matches!(saved.get("kind"), Ok(INPUT)),
            Reference::Output(..) => false,
        });
        Ok(arguments)
    }

    /// The `outputs` and all that they depend on: depth first, with blocks closed.
    pub fn reached_from<'s>(&'s self, outputs: &[Reference<'s>]) -> Result<Vec<Reference<'s>>> {
        let (mut reached, mut seen) = (Vec::new(), HashSet::new());
        let mut stack: Vec<_> = outputs.iter().rev().copied().collect();
        while let Some(reference) = stack.pop() {
            if !seen.insert(reference.uid()) {
                continue;
            }
            reached.push(reference);
            if let Reference::Output(function, _) = reference {
                for uid in function.inputs.iter().rev() {
                    stack.push(self.reference(uid)?);
                }
            }
        }
        Ok(reached)
    }

    /// The model's outputs, with blocks closed so that they have their names.
    pub fn outputs(&self) -> Result<Vec<Reference<'_>>> {
        let root = self.function(self.root)?;
        let mut inner = root;
        for _ in 0..MAX_ALIASES {
            match inner.code {
                BLOCK => inner = self.inner_root(inner)?,
                COMBINE if root.code == COMBINE => {
                    return root.inputs.iter().map(|uid| self.reference(uid)).collect();
                }
                COMBINE => {
                    return Ok((0..inner.inputs.len())
                        .map(|number| Reference::Output(root, number))
                        .collect());
                }
                _ => return Ok(vec![Reference::Output(root, 0)]),
            }
        }
        Err(too_many_aliases(root.uid))
    }

    /// What `uid` refers to, seen from inside any block whose placeholder it is.
    pub fn reference<'s>(&'s self, mut uid: &'s str) -> Result<Reference<'s>> {
        for _ in 0..MAX_ALIASES {
            if let Some(outer) = self.bindings.get(uid) {
                uid = outer;
            } else if let Some(variable) = self.variables.get(uid) {
                return Ok(Reference::Variable(uid, variable));
            } else {
                let (function, number) = uid.rsplit_once("_Output_").ok_or_else(|| undefined(uid))?;
                return Ok(Reference::Output(
                    self.function(function)?,
                    number.parse().map_err(|_| undefined(uid))?,
                ));
            }
        }
        Err(too_many_aliases(uid))
    }

    /// Follows `reference` to the variable, or the function that computes it.
    pub fn origin<'s>(&'s self, mut reference: Reference<'s>) -> Result<Reference<'s>> {
        for _ in 0..MAX_ALIASES {
            let Reference::Output(function, number) = reference else { return Ok(reference) };
            reference = match (function.code, number) {
                (BLOCK, _) => Reference::Output(self.inner_root(function)?, number),
                (COMBINE, _) if number < function.inputs.len() => self.reference(function.inputs[number])?,
                (code, 0) if code != COMBINE => return Ok(reference),
                // Only operations that are refused have a second output, and they are to be refused by name.
                _ => return Err(no_such_output(function, number)),
            };
        }
        Err(too_many_aliases(reference.uid()))
    }

    fn function(&self, uid: &str) -> Result<&Function<'a>> {
        self.functions.get(uid).ok_or_else(|| undefined(uid))
    }

    fn inner_root(&self, block: &Function<'_>) -> Result<&Function<'a>> {
        self.function(block.saved.get::<&Dictionary>("block_function_composite")?.get("root")?)
    }
}

impl<'a> Reference<'a> {
    pub fn uid(self) -> &'a str {
        match self {
            Self::Variable(uid, _) | Self::Output(&Function { uid, .. }, _) => uid,
        }
    }

    pub fn name(self) -> Result<&'a str> {
        match self {
            Self::Variable(_, saved) => Ok(saved.optional("name")?.unwrap_or_default()),
            Self::Output(function, _) => Ok(function.name),
        }
    }
}

fn insert_new<'a, T>(map: &mut HashMap<&'a str, T>, uid: &'a str, value: T) -> Result<()> {
    match map.insert(uid, value) {
        None => Ok(()),
        Some(_) => Err(Error::malformed(format!("{} is defined twice", quoted(uid.as_bytes())))),
    }
}

fn undefined(uid: &str) -> Error {
    Error::malformed(format!("{} is used but not defined", quoted(uid.as_bytes())))
}

fn too_many_aliases(uid: &str) -> Error {
    let uid = quoted(uid.as_bytes());
    Error::new(
        ErrorKind::Limit,
        format!("{uid} stands for itself, or lies in blocks over {MAX_ALIASES} deep"),
    )
}
