//! The matchers of a rule or of its `unless`.

mod command_pattern;
mod condition;
mod email;
mod glob;
mod host_pattern;
mod operations;
mod path_pattern;
pub mod regex;
mod table_pattern;
mod tool_name;
mod wildcard;

use std::{cell::Cell, sync::Arc};

pub use command_pattern::CommandPattern;
pub use condition::{ArgumentMatcher, Condition, Reference};
pub use glob::Glob;
pub use host_pattern::HostPattern;
pub use operations::OperationMatchers;
pub use path_pattern::PathPattern;
pub use regex::{Clue, LazyRegex};
pub use table_pattern::TablePattern;
pub use tool_name::{ToolName, ToolPattern};

use super::{Effect, Labels, tools::Tier};
use crate::{
    call::{Call, Risk},
    operation::{Certainty, Folders, Operation},
};

/// Whether something matches. `min` is "and", and `max` is "or".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    No,
    /// It cannot be told.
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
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

    /// What cannot be told never helps to permit.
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
    /// Set once a match has depended on them.
    pub needs_labels: Cell<bool>,
}

impl<'a> MatchContext<'a> {
    /// With no folder and no label known.
    pub fn new(call: &'a Call, name: ToolName<'a>, tier: Tier) -> Self {
        let (folders, needs_labels) = Default::default();
        Self { call, name, tier, folders, open: &[], labels: Labels::NONE, needs_labels }
    }
}

/// An empty list stands for a matcher that is not written.
pub struct Matchers {
    pub side: Side,
    pub tools: Vec<ToolPattern>,
    pub agents: Vec<Glob>,
    pub users: Vec<Glob>,
    pub risks: Vec<Risk>,
    pub arguments: Vec<ArgumentMatcher>,
    pub after: Vec<Arc<str>>,
    pub operations: Option<Box<OperationMatchers>>,
    /// A bound on a number that is absent cannot be told, for a tool that `tools` names with no wildcard.
    pub doubts_absent_numbers: bool,
}

impl Matchers {
    pub fn new(side: Side) -> Self {
        Self {
            side,
            tools: vec![],
            agents: vec![],
            users: vec![],
            risks: vec![],
            arguments: vec![],
            after: vec![],
            operations: None,
            doubts_absent_numbers: false,
        }
    }

    pub fn concerns_open(&self, context: &MatchContext) -> bool {
        self.arguments.iter().any(|argument| argument.path.enters(context.open))
    }

    /// Whether they are strict, and name this program.
    pub fn restrict(&self, program: &str) -> bool {
        let mut patterns = self.operations.iter().flat_map(|operations| operations.for_program(program));
        self.side == Side::Strict && patterns.any(|pattern| !pattern.is_catch_all() && pattern.names(program))
    }

    /// With no operation matcher, what merely comes with another operation is not its concern.
    pub fn fit(&self, context: &MatchContext, operation: &Operation) -> Fit {
        let fit = match &self.operations {
            Some(operations) => operations.fit(operation, &context.folders, self.side),
            None => (operation.certainty == Certainty::Own || self.side == Side::Permissive).into(),
        };
        if fit == Fit::No { fit } else { fit.min(self.fit_call(context)) }
    }

    pub fn fit_call(&self, context: &MatchContext) -> Fit {
        let caller = &context.call.caller;
        let named = |globs: &[Glob], name| globs.is_empty() || globs.iter().any(|glob| glob.matches(name));
        let applies = (self.tools.is_empty() || self.tools.iter().any(|tool| tool.matches(&context.name, self.side)))
            && named(&self.agents, &caller.agent)
            && named(&self.users, &caller.user)
            && self.fits_tier(context.tier);
        if !applies {
            return Fit::No;
        }
        let fit = self.side.settle(Fit::all(self.fit_arguments(context).map(|(_, fit)| fit)));
        if fit == Fit::No || self.after.is_empty() {
            return fit;
        }
        context.needs_labels.set(true);
        fit.min(self.after.iter().any(|label| context.labels.has(label, self.side)).into())
    }

    pub fn fit_arguments(&self, context: &MatchContext) -> impl Iterator<Item = (&ArgumentMatcher, Fit)> {
        let is_named = |tool: &ToolPattern| tool.is_literal() && tool.matches(&context.name, self.side);
        let has_defaults = self.doubts_absent_numbers && !self.arguments.is_empty() && self.tools.iter().any(is_named);
        self.arguments.iter().map(move |argument| (argument, argument.fit(context, self.side, has_defaults)))
    }

    /// Raising a risk must neither escape a strict rule nor earn a permissive one.
    fn fits_tier(&self, tier: Tier) -> bool {
        let is_named = |risk| self.risks.contains(&risk);
        self.risks.is_empty()
            || if self.side == Side::Strict { tier.all().any(is_named) } else { tier.all().all(is_named) }
    }
}
