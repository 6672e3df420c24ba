//! Matches a call against the matchers of a rule or of its `unless`. What may or may not match never helps to allow.

mod command_pattern;
mod condition;
mod email;
mod glob;
mod host_pattern;
mod operations;
mod path_pattern;
mod path_patterns;
pub mod regex;
mod table_pattern;
mod tool_name;
mod wildcard;

use std::{
    cell::{Cell, RefCell},
    sync::Arc,
};

use foldhash::HashMap;

pub use command_pattern::CommandPattern;
pub use condition::{ArgumentMatcher, Condition, ContextMatcher, Reference};
pub use glob::{Glob, SPECIAL};
pub use host_pattern::{HostPattern, plain_host};
pub use operations::{CommandPatterns, OperationMatchers};
pub use path_pattern::{ComparedPath, PathPattern, literal_regex, plain_file};
pub use path_patterns::PathPatterns;
pub use regex::{LazyRegex, RequiredText};
pub use table_pattern::TablePattern;
pub use tool_name::{ToolName, ToolPattern, joined_tool_name};

use super::{
    Effect, Labels,
    expression::{Budget, Expression, Facts},
    team::Scope,
    tools::Tier,
};
use crate::{
    call::{ArgumentPath, Call, Risk},
    operation::{Access, Certainty, Folders, Operation, wild::WORKSPACE},
    time::Timestamp,
};

/// The result of a match. `min` is "and", and `max` is "or".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    No,
    /// The call does not show enough to tell.
    Maybe,
    Yes,
}

impl From<bool> for Fit {
    fn from(matches: bool) -> Self {
        if matches { Self::Yes } else { Self::No }
    }
}

impl Fit {
    pub fn all(fits: impl IntoIterator<Item = Self>) -> Self {
        fits.into_iter().try_fold(Self::Yes, |all, fit| (fit != Self::No).then(|| all.min(fit))).unwrap_or(Self::No)
    }

    pub fn any(fits: impl IntoIterator<Item = Self>) -> Self {
        fits.into_iter().try_fold(Self::No, |any, fit| (fit != Self::Yes).then(|| any.max(fit))).unwrap_or(Self::Yes)
    }
}

/// What a match would do to the call. Strict matchers match loosely; permissive ones match exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Side {
    #[default]
    Strict,
    Permissive,
}

impl Side {
    pub fn of(effect: Effect) -> Self {
        if effect == Effect::Allow { Self::Permissive } else { Self::Strict }
    }

    pub fn flipped(self) -> Self {
        if self == Self::Strict { Self::Permissive } else { Self::Strict }
    }

    /// Turns a permissive `Maybe` into `No`, so that it never helps to allow.
    pub fn settle(self, fit: Fit) -> Fit {
        if self == Self::Permissive && fit == Fit::Maybe { Fit::No } else { fit }
    }
}

/// A call, with what every rule needs worked out once.
pub struct MatchContext<'a> {
    pub call: &'a Call,
    pub name: ToolName<'a>,
    pub tier: Tier,
    pub folders: Folders,
    /// Top-level arguments whose values are not known yet.
    pub open: &'a [String],
    pub labels: &'a Labels,
    /// This is set once a match has depended on the labels.
    pub needs_labels: Cell<bool>,
    pub now: Option<Timestamp>,
    pub evaluated: Evaluated,
}

/// The expressions that have been evaluated for a call, by their addresses, since each operation would ask again.
#[derive(Default)]
pub struct Evaluated {
    fits: RefCell<Option<HashMap<usize, Fit>>>,
    budget: Budget,
}

impl<'a> MatchContext<'a> {
    /// Makes a context in which no folder and no label is known.
    pub fn new(call: &'a Call, name: ToolName<'a>, tier: Tier) -> Self {
        Self {
            call,
            name,
            tier,
            folders: Folders::default(),
            open: &[],
            labels: Labels::NONE,
            needs_labels: false.into(),
            now: None,
            evaluated: Evaluated::default(),
        }
    }

    pub fn facts(&self) -> Facts<'a> {
        Facts { call: self.call, now: self.now }
    }

    pub fn fit_of(&self, expression: &Expression) -> Fit {
        let evaluate = || match expression.holds(self.facts(), &self.evaluated.budget) {
            _ if expression.reads.arguments.iter().any(|path| path.enters(self.open)) => Fit::Maybe,
            holds => holds.map_or(Fit::Maybe, Fit::from),
        };
        let address = std::ptr::from_ref(expression).addr();
        *self.evaluated.fits.borrow_mut().get_or_insert_default().entry(address).or_insert_with(evaluate)
    }
}

/// The matchers of a rule or of one `unless`, which must all match. An empty list is a matcher that is not written.
///
/// Code that must know of every matcher destructures this without `..`, so that a new field stops it from compiling.
/// A new matcher that reads arguments also belongs in `argument_paths` and `has_conditions`.
#[derive(Default)]
pub struct Matchers {
    pub side: Side,
    pub tools: Vec<ToolPattern>,
    pub agents: Vec<Glob>,
    pub users: Vec<Glob>,
    pub risks: Vec<Risk>,
    pub arguments: Vec<ArgumentMatcher>,
    pub context: Vec<ContextMatcher>,
    pub workspaces: Vec<PathPattern>,
    pub when: Option<Box<Expression>>,
    /// The agents to which the matchers' file is confined.
    pub scope: Option<Arc<Scope>>,
    pub after: Vec<Arc<str>>,
    pub operations: Option<Box<OperationMatchers>>,
    /// A tool that `tools` names with no wildcard may have a default for an absent number, so a bound on it may match.
    pub has_defaults: bool,
}

impl Matchers {
    pub fn concerns_open(&self, context: &MatchContext) -> bool {
        self.argument_paths().any(|path| path.enters(context.open))
    }

    pub fn argument_paths(&self) -> impl Iterator<Item = &ArgumentPath> {
        self.arguments.iter().map(|it| &it.path).chain(self.when.iter().flat_map(|it| &it.reads.arguments))
    }

    /// Returns true if a match depends on more than who calls which tool.
    pub fn has_conditions(&self) -> bool {
        !(self.arguments.is_empty() && self.context.is_empty() && self.workspaces.is_empty() && self.when.is_none())
    }

    /// Returns true if the matchers are strict, and name this program.
    pub fn restrict(&self, program: &str) -> bool {
        let mut patterns = self.operations.iter().flat_map(|operations| operations.run.for_program(program));
        self.side == Side::Strict && patterns.any(|pattern| !pattern.is_catch_all() && pattern.names(program))
    }

    /// Strict matchers with no operation matcher ignore an operation that merely comes with another.
    pub fn fit(&self, context: &MatchContext, operation: &Operation) -> Fit {
        let fit = match &self.operations {
            Some(operations) => operations.fit(operation, &context.folders, self.side),
            None => (operation.certainty == Certainty::Own || self.side == Side::Permissive).into(),
        };
        if fit == Fit::No { fit } else { fit.min(self.fit_call(context)) }
    }

    pub fn fit_call(&self, context: &MatchContext) -> Fit {
        let fit = self.fit_caller(context);
        let fit = match &self.when {
            Some(expression) if fit != Fit::No => fit.min(context.fit_of(expression)),
            _ => fit,
        };
        let Self { side, after, .. } = self;
        let fit = side.settle(fit);
        if fit == Fit::No || after.is_empty() {
            return fit;
        }
        context.needs_labels.set(true);
        fit.min(after.iter().any(|label| context.labels.has(label, *side)).into())
    }

    /// Matches all of the call that is quick to match.
    pub fn fit_caller(&self, context: &MatchContext) -> Fit {
        // `fit` matches the operations, and `fit_call` the expression and the labels.
        let Self {
            side,
            tools,
            agents,
            users,
            risks,
            scope,
            arguments,
            context: facts,
            workspaces: _,
            when: _,
            after: _,
            operations: _,
            has_defaults: _,
        } = self;
        let caller = &context.call.caller;
        let named = |globs: &[Glob], name| globs.is_empty() || globs.iter().any(|glob| glob.matches(name));
        let applies = (tools.is_empty() || tools.iter().any(|tool| tool.matches(&context.name, *side)))
            && named(agents, &caller.agent)
            && named(users, &caller.user)
            && scope.as_ref().is_none_or(|scope| scope.has(&caller.agent))
            && (risks.is_empty() || self.fits_tier(context.tier));
        if !applies {
            return Fit::No;
        }
        let of_arguments =
            if arguments.is_empty() { Fit::Yes } else { Fit::all(self.fit_arguments(context).map(|(_, fit)| fit)) };
        let of_facts = facts.iter().map(|fact| fact.fit(caller, *side, self.has_defaults));
        Fit::all([of_arguments].into_iter().chain(of_facts).chain(std::iter::once_with(|| self.fit_workspace(context))))
    }

    pub fn fit_workspace(&self, context: &MatchContext) -> Fit {
        if self.workspaces.is_empty() {
            return Fit::Yes;
        }
        let folders = Folders::of(&context.call.caller);
        if folders.workspace.first() == Some(WORKSPACE) {
            return Fit::Maybe;
        }
        PathPattern::any_fit(
            &self.workspaces,
            &ComparedPath::new(&folders.workspace, Access::Read, &folders, self.side),
        )
    }

    pub fn fit_arguments(&self, context: &MatchContext) -> impl Iterator<Item = (&ArgumentMatcher, Fit)> {
        let is_named = |tool: &ToolPattern| tool.is_literal() && tool.matches(&context.name, self.side);
        let has_defaults = self.has_defaults && self.tools.iter().any(is_named);
        self.arguments.iter().map(move |argument| (argument, argument.fit(context, self.side, has_defaults)))
    }

    /// Raising a risk must neither escape a strict rule nor earn a permissive one.
    fn fits_tier(&self, tier: Tier) -> bool {
        let is_named = |risk| self.risks.contains(&risk);
        // Nor must a team's own risk for a tool change what the root says of it.
        let mut risks = tier.all().chain(self.scope.is_none().then_some(tier.by_root));
        if self.side == Side::Strict { risks.any(is_named) } else { risks.all(is_named) }
    }
}
