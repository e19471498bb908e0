//! Compiles the expression of `select.where`, which is in the Common Expression Language (CEL).
//!
//! The crate `cel` parses it. Its interpreter is not used, since that needs each field's type beforehand and a map
//! of owned values for each row, where a table has only text and there may be millions of rows.

use std::cmp::Ordering;

use cel::common::ast::{CallExpr, Expr, IdedExpr, LiteralValue, operators as op};
use cel::parser::PrattParser;
use cel::parser::pratt_parser::{Lexer, TokenKind};
use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, Result, limits};

use super::condition::{Condition, Term};
use super::operand::Number;

const MAX_BYTES: u64 = 1 << 20;
/// The parser limits only how deep brackets go. A chain of operators makes as deep a tree, which is dropped by recursion.
const MAX_OPERATORS: u64 = 2000;
const MAX_DEPTH: u16 = 32;

const KNOWN: &str = "an expression has == != < <= > >= && || ! + - * / %, `in [...]`, size(text), and \
                     text.contains(), .startsWith() and .endsWith(); `prepare` can do anything else";

/// A compiled expression.
pub(super) struct Expression {
    pub(super) condition: Condition,
    /// The fields that it names, but for `key` and `duration`.
    pub(super) fields: Vec<String>,
    pub(super) reads_duration: bool,
}

impl Expression {
    pub(super) fn compile(text: &str) -> Result<Self> {
        check_tokens(text)?;
        let parser = PrattParser::new().max_recursion_depth(MAX_DEPTH).enable_variadic_operator_asts(true);
        let tree = parser.parse(text).map_err(|all| match all.errors.first() {
            Some(first) if first.pos.0 > 0 => {
                let message = first.msg.trim_start_matches("Syntax error: ").replace("<EOF>", "the end");
                Error::config(format!("{message}, at column {}", first.pos.1))
            }
            _ => too_deep(),
        })?;
        let mut compiler = Compiler::default();
        let condition = compiler.condition(&tree, 0)?;
        Ok(Self { condition, fields: compiler.fields, reads_duration: compiler.durations > 0 })
    }
}

/// Refuses what is too large to be parsed safely, and tells how to write what other languages spell otherwise.
fn check_tokens(text: &str) -> Result<()> {
    limits::check("the length of the expression", text.len() as u64, MAX_BYTES)?;
    let (mut lexer, mut operators) = (Lexer::new(text), 0);
    loop {
        let token = lexer.lex();
        let advice = match (token.kind, text.get(token.start..token.end).unwrap_or_default()) {
            (TokenKind::TokEnd, _) => return Ok(()),
            (TokenKind::TokQuestion, _) => return Err(unsupported("?")),
            (TokenKind::TokEqual, _) => "write == in place of =",
            (_, "and" | "AND" | "&") => "write && for `and`",
            (_, "or" | "OR" | "|") => "write || for `or`",
            (_, "not" | "NOT") => "write ! for `not`, as in !(speaker in [1, 2])",
            (TokenKind::TokError, _)
                if text.get(token.start..).is_some_and(|rest| rest.starts_with(is_foreign)) =>
            {
                "put a text in straight quotes, and a field with other characters than ASCII's as fields[\"name\"]"
            }
            (TokenKind::TokError, _) => return Ok(()),
            (_, written) => {
                operators +=
                    u64::from(written.starts_with(|char| ".[({+-*/%<>=!".contains(char)) || written == "in");
                limits::check("the number of operators", operators, MAX_OPERATORS)
                    .map_err(|error| error.note("`in [...]` takes a long list"))?;
                continue;
            }
        };
        return Err(Error::config(advice));
    }
}

fn is_foreign(char: char) -> bool {
    !char.is_ascii()
}

fn too_deep() -> Error {
    Error::config(format!("the expression is nested more than {MAX_DEPTH} deep"))
}

fn unsupported(name: &str) -> Error {
    Error::config(format!("`{}` is not supported here", name.trim_matches(['_', '@']))).note(KNOWN)
}

/// What a term is known to be before any utterance is seen. A field can be any of them.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Flag,
    Number,
    Text,
}

impl Kind {
    fn of(term: &Term) -> Option<Self> {
        match term {
            Term::Field(_) | Term::Key | Term::Null => None,
            Term::Flag(_) => Some(Self::Flag),
            Term::Text(_) => Some(Self::Text),
            Term::Duration | Term::Number(_) | Term::Size(_) | Term::Arithmetic(..) => Some(Self::Number),
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Flag => "true or false",
            Self::Number => "a number",
            Self::Text => "a text",
        }
    }

    fn expect(self, term: Term) -> Result<Term> {
        match Self::of(&term) {
            Some(other) if other != self => {
                Err(Error::config(format!("found {}, expected {}", other.noun(), self.noun())))
            }
            _ => Ok(term),
        }
    }
}

/// A number in quotes is that number, where its digits are not meant to be compared one by one.
fn unquoted(term: Term) -> Term {
    match &term {
        Term::Text(text)
            if let Some(number) = Number::parse(text.as_bytes()).filter(|own| own.real().is_finite()) =>
        {
            Term::Number(number)
        }
        _ => term,
    }
}

/// Refuses two terms that can never be compared.
fn comparable([one, other]: [Term; 2]) -> Result<[Term; 2]> {
    match Kind::of(&one) {
        Some(kind) => Ok([one, kind.expect(other)?]),
        None => Ok([one, other]),
    }
}

fn is_condition(call: &CallExpr) -> bool {
    let logic = [op::LOGICAL_AND, op::LOGICAL_OR, op::LOGICAL_NOT, op::EQUALS, op::NOT_EQUALS, op::IN];
    logic.contains(&&*call.func_name) || ordering(call).is_some() || test_of_texts(call).is_some()
}

fn ordering(call: &CallExpr) -> Option<fn(Ordering) -> bool> {
    Some(match &*call.func_name {
        op::LESS => Ordering::is_lt,
        op::LESS_EQUALS => Ordering::is_le,
        op::GREATER => Ordering::is_gt,
        op::GREATER_EQUALS => Ordering::is_ge,
        _ => return None,
    })
}

type TestOfTexts = fn(&[u8], &[u8]) -> bool;

fn test_of_texts(call: &CallExpr) -> Option<TestOfTexts> {
    Some(match &*call.func_name {
        "contains" => |text, part| text.contains_str(part),
        "startsWith" => <[u8]>::starts_with,
        "endsWith" => <[u8]>::ends_with,
        _ => return None,
    })
}

fn arithmetic(call: &CallExpr) -> Option<fn(f64, f64) -> f64> {
    Some(match &*call.func_name {
        op::ADD => |one, other| one + other,
        op::SUBSTRACT => |one, other| one - other,
        op::MULTIPLY => |one, other| one * other,
        op::DIVIDE => |one, other| one / other,
        op::MODULO => |one, other| one % other,
        _ => return None,
    })
}

/// A call's arguments, with what stands before its dot as the first.
fn arguments<const N: usize>(call: &CallExpr) -> Result<[&IdedExpr; N]> {
    let all: Vec<_> = call.target.as_deref().into_iter().chain(&call.args).collect();
    all.try_into().map_err(|all: Vec<_>| {
        Error::config(format!("`{}` is given {} values, expected {N}", call.func_name, all.len()))
    })
}

/// The name that `a.b.c` spells.
fn dotted_name(mut tree: &IdedExpr) -> Option<String> {
    let mut words = Vec::new();
    while let Expr::Select(select) = &tree.expr {
        words.push(Some(&*select.field).filter(|_| !select.test)?);
        tree = &select.operand;
    }
    let Expr::Ident(first) = &tree.expr else { return None };
    Some(words.into_iter().rfold(first.clone(), |name, word| name + "." + word))
}

#[derive(Default)]
struct Compiler {
    fields: Vec<String>,
    /// The times that `duration` has been named so far.
    durations: usize,
}

impl Compiler {
    fn condition(&mut self, tree: &IdedExpr, depth: u16) -> Result<Condition> {
        let call = match &tree.expr {
            _ if depth > MAX_DEPTH => return Err(too_deep()),
            Expr::Call(call) if is_condition(call) => call,
            _ => return Kind::Flag.expect(self.term(tree, depth)?).map(Condition::Is),
        };
        let depth = depth + 1;
        Ok(match &*call.func_name {
            op::LOGICAL_AND => Condition::All(self.conditions(&call.args, depth)?),
            op::LOGICAL_OR => Condition::Any(self.conditions(&call.args, depth)?),
            op::LOGICAL_NOT => Condition::Not(self.condition(arguments::<1>(call)?[0], depth)?.into()),
            op::IN => self.among(arguments(call)?, depth)?,
            op::EQUALS => Condition::Equal(comparable(self.terms(call, depth)?)?),
            op::NOT_EQUALS => Condition::Not(Condition::Equal(comparable(self.terms(call, depth)?)?).into()),
            _ if let Some(test) = test_of_texts(call) => {
                let [text, part] = self.terms(call, depth)?.map(|term| Kind::Text.expect(term));
                Condition::Texts(test, [text?, part?])
            }
            _ => {
                let terms = comparable(self.terms(call, depth)?.map(unquoted))?;
                if terms.iter().any(|term| matches!(term, Term::Flag(_) | Term::Null)) {
                    return Err(Error::config("true, false and null go only with == and !="));
                }
                Condition::Ordered(ordering(call).expect("no other condition is left"), terms)
            }
        })
    }

    /// Those on the duration come last, since that may cost the header of a file.
    fn conditions(&mut self, trees: &[IdedExpr], depth: u16) -> Result<Vec<Condition>> {
        let (mut first, mut last) = (Vec::new(), Vec::new());
        for tree in trees {
            let (before, condition) = (self.durations, self.condition(tree, depth)?);
            if self.durations > before { &mut last } else { &mut first }.push(condition);
        }
        Ok(first.into_iter().chain(last).collect())
    }

    fn among(&mut self, [item, list]: [&IdedExpr; 2], depth: u16) -> Result<Condition> {
        let Expr::List(list) = &list.expr else {
            let error = Error::config("expected a list in square brackets after `in`");
            return Err(error.note("text.contains(\"part\") looks within a text"));
        };
        let (mut texts, mut numbers) = (Vec::new(), Vec::new());
        for element in &list.elements {
            match self.term(element, depth)? {
                Term::Text(text) => texts.push(text),
                Term::Null => texts.push(String::new()),
                Term::Number(number) => numbers.push(number),
                _ => return Err(Error::config("a list can hold only texts, numbers and null")),
            }
        }
        texts.sort_unstable();
        // Whole numbers that one float stands for are put in their own order.
        let whole = |number: &Number| if let Number::Whole(whole) = *number { whole } else { 0 };
        numbers.sort_by(|one, other| one.real().total_cmp(&other.real()).then(whole(one).cmp(&whole(other))));
        Ok(Condition::Among(self.term(item, depth)?, texts, numbers))
    }

    fn terms(&mut self, call: &CallExpr, depth: u16) -> Result<[Term; 2]> {
        let [one, other] = arguments(call)?;
        Ok([self.term(one, depth)?, self.term(other, depth)?])
    }

    fn term(&mut self, tree: &IdedExpr, depth: u16) -> Result<Term> {
        match &tree.expr {
            _ if depth > MAX_DEPTH => Err(too_deep()),
            Expr::Literal(LiteralValue::Null) => Ok(Term::Null),
            Expr::Literal(LiteralValue::Boolean(flag)) => Ok(Term::Flag(*flag.inner())),
            Expr::Literal(LiteralValue::Int(whole)) => Ok(Term::Number(Number::Whole(*whole.inner()))),
            Expr::Literal(LiteralValue::Double(real)) => Ok(Term::Number(Number::Real(*real.inner()))),
            Expr::Literal(LiteralValue::String(text)) => Ok(Term::Text(text.inner().into())),
            Expr::Call(call) => self.call(call, depth + 1),
            _ => match dotted_name(tree).as_deref() {
                // An expression that Python has formatted has these.
                Some("True") => Ok(Term::Flag(true)),
                Some("False") => Ok(Term::Flag(false)),
                Some("None") => Ok(Term::Null),
                Some(name) => Ok(self.named(name)),
                None => Err(Error::config("expected a field, a text or a number").note(KNOWN)),
            },
        }
    }

    fn call(&mut self, call: &CallExpr, depth: u16) -> Result<Term> {
        match &*call.func_name {
            _ if is_condition(call) => {
                let error = Error::config("found a condition, expected a value");
                Err(error.note("a range is written as 1 < duration && duration < 9"))
            }
            _ if let Some(operator) = arithmetic(call) => {
                let [one, other] = self.terms(call, depth)?.map(|term| Kind::Number.expect(term));
                Ok(Term::Arithmetic(operator, [one?, other?].into()))
            }
            op::NEGATE => {
                let term = Kind::Number.expect(self.term(arguments::<1>(call)?[0], depth)?)?;
                Ok(Term::Arithmetic(|one, other| one - other, [Term::Number(Number::Whole(0)), term].into()))
            }
            "size" => Ok(Term::Size(Kind::Text.expect(self.term(arguments::<1>(call)?[0], depth)?)?.into())),
            op::INDEX => match arguments(call)?.map(|own| &own.expr) {
                [Expr::Ident(all), Expr::Literal(LiteralValue::String(name))] if all == "fields" => {
                    Ok(self.named(name.inner()))
                }
                _ => {
                    Err(Error::config("square brackets can only name a field, as in fields[\"speaker id\"]"))
                }
            },
            other => Err(unsupported(other)),
        }
    }

    fn named(&mut self, name: &str) -> Term {
        match name {
            "key" => Term::Key,
            "duration" => {
                self.durations += 1;
                Term::Duration
            }
            _ => Term::Field(self.fields.iter().position(|own| own == name).unwrap_or_else(|| {
                self.fields.push(name.into());
                self.fields.len() - 1
            })),
        }
    }
}
