//! `when`: an expression in CEL, compiled at load and evaluated against a call.
//!
//! The `cel` crate parses it. The evaluation is ours, because that crate's rounds decimal numbers, has no bound on its
//! work, and needs a copy of the arguments.

mod compile;
mod evaluate;
mod functions;
mod number;
mod value;

use std::{cell::Cell, ops::Range, sync::Arc};

pub use self::evaluate::Facts;
use self::{compile::Compiler, evaluate::Evaluation, functions::Function, value::Value};
use super::matcher::LazyRegex;
use crate::{call::ArgumentPath, effort};

/// All of a call's expressions together get this many steps. One is about the work of evaluating one node.
const MOST_STEPS: usize = 2_000_000;

pub struct Expression {
    root: Node,
    pub reads: Reads,
}

/// What an expression looks at.
#[derive(Default)]
pub struct Reads {
    /// A path of `*` stands for arguments that it does not name.
    pub arguments: Vec<ArgumentPath>,
    pub context: bool,
    pub time: bool,
}

/// What is wrong with an expression, and at which of its bytes.
pub struct Mistake {
    pub message: String,
    pub span: Range<usize>,
}

/// Why an expression has no value, as the end of a sentence.
pub type Doubt = String;

/// Counts work in steps, and never by a clock, so that the same call always gets the same answer.
#[derive(Default)]
pub struct Budget(Cell<usize>);

impl Budget {
    fn spend(&self, steps: usize) -> Result<(), Doubt> {
        self.0.set(self.0.get().saturating_add(steps));
        let may_go_on = self.0.get() <= MOST_STEPS && effort::spend(steps, effort::STEP);
        if may_go_on { Ok(()) } else { Err("the arguments are too large for it".into()) }
    }
}

enum Node {
    Constant(Value<'static>),
    Variable(Variable),
    /// The variable of the loop at this depth.
    Item(usize),
    /// `explain` shows this value under this name, and a doubt about it has the name too.
    Named(Arc<str>, Box<Node>),
    Member(Box<[Node; 2]>),
    Has(Box<[Node; 2]>),
    Call(Function, Vec<Node>),
    Matches(Box<Node>, LazyRegex),
    /// `||` is decided by a `true`, and `&&` by a `false`.
    Either(bool, Box<[Node; 2]>),
    Choice(Box<[Node; 3]>),
    Loop(Loop, Box<Node>, Box<Node>),
    List(Vec<Node>),
    Map(Vec<[Node; 2]>),
    /// An empty name is an absent one.
    NotEmpty(Box<Node>),
}

#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
enum Variable {
    Args,
    Context,
    Tool,
    Server,
    Agent,
    User,
    Workspace,
    Now,
}

#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
enum Loop {
    All,
    Exists,
    ExistsOne,
    Filter,
    Map,
}

impl Expression {
    pub fn compile(text: &str) -> Result<Self, Mistake> {
        Compiler::compile(text)
    }

    pub fn holds(&self, facts: Facts, budget: &Budget) -> Result<bool, Doubt> {
        Evaluation::new(facts, budget, false).truth(&self.root)
    }

    /// Also returns the first values that it saw, each as `name = value`.
    pub fn trace(&self, facts: Facts) -> (Result<bool, Doubt>, Vec<String>) {
        let budget = Budget::default();
        let mut evaluation = Evaluation::new(facts, &budget, true);
        (evaluation.truth(&self.root), evaluation.seen.unwrap_or_default())
    }
}
