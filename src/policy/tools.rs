//! `[tools]`: what the policy knows of a tool before any rule. An entry that matches only loosely never helps to allow.

use super::{
    index::Index,
    matcher::{Side, ToolName, ToolPattern},
};
use crate::{
    call::{ArgumentPath, Call, Field, Risk},
    operation::{ArgumentKind, Certainty, TypedArgument},
};

/// One entry of `[tools]`.
pub struct ToolEntry {
    pub pattern: ToolPattern,
    pub risk: Option<Risk>,
    pub arguments: Vec<TypedArgument>,
    pub input: Vec<Field>,
    pub external: Option<bool>,
}

/// What all the entries that match one tool add up to.
pub struct Tool<'a> {
    pub tier: Tier,
    /// Each typed argument, with how certain its kind is.
    pub typed: Vec<(&'a TypedArgument, Certainty)>,
    /// The names of the arguments that are only words for people.
    pub notes: Vec<&'a str>,
    /// The arguments in which decimal text is a number.
    pub numbers: Vec<&'a ArgumentPath>,
    pub input: &'a [Field],
    pub external: bool,
    /// It has a typed path or command.
    pub uses_folders: bool,
}

/// A call's risk, at each step that may raise it.
#[derive(Clone, Copy, Debug)]
pub struct Tier {
    /// The risk from the entries that match exactly, then after loose matches, then after the request's `min_risk`.
    stages: [Risk; 3],
    /// The risk after an operator's requirement too.
    pub raised: Risk,
    /// The risk before any team has described the tool.
    pub by_root: Risk,
}

impl Tier {
    /// Returns each tier that the call has had, in rising order. Raising the risk never escapes what a lower one
    /// demands.
    pub fn all(self) -> impl Iterator<Item = Risk> {
        self.stages.into_iter().chain([self.raised])
    }
}

/// All entries of `[tools]`, indexed by name.
pub struct Tools {
    entries: Vec<ToolEntry>,
    index: Index,
}

impl Tools {
    pub fn new(entries: Vec<ToolEntry>) -> Self {
        let mut index = Index::default();
        for (position, entry) in entries.iter().enumerate() {
            index.insert(position, entry.pattern.keys());
        }
        Self { entries, index }
    }

    pub fn entries(&self) -> &[ToolEntry] {
        &self.entries
    }

    /// Returns the kinds of argument that a tool may have, if a strict rule matches it by this name with no wildcard.
    pub fn kinds_of(&self, tool: &ToolPattern) -> impl Iterator<Item = ArgumentKind> {
        let entries = self.entries.iter().filter(|entry| entry.pattern.may_name(tool));
        entries.flat_map(|entry| &entry.arguments).map(|argument| argument.kind)
    }

    /// Returns the risk of a tool with this very name, if an entry may match it.
    pub fn risk_of(&self, tool: &ToolPattern) -> Option<Risk> {
        let call = Call { tool: tool.text().into(), ..Call::default() };
        let name = ToolName::of(&call);
        self.matching(&name).next().map(|_| self.look_up(&name, [].into_iter(), None, None).tier.raised)
    }

    pub fn describe_arguments_of(&self, name: &ToolName) -> bool {
        self.matching(name).any(|entry| !entry.arguments.is_empty() || !entry.input.is_empty())
    }

    fn matching<'a>(&'a self, name: &ToolName) -> impl Iterator<Item = &'a ToolEntry> {
        let candidates = self.index.candidates(name.key()).filter_map(|position| self.entries.get(position));
        candidates.filter(|entry| entry.pattern.matches(name, Side::Strict))
    }

    /// `teams` describe a tool that these entries do not match. Of any other, they can only raise the risk.
    pub fn look_up<'a>(
        &'a self,
        name: &ToolName,
        teams: impl Iterator<Item = &'a Self>,
        min_risk: Option<Risk>,
        required: Option<Risk>,
    ) -> Tool<'a> {
        let mut typed: Vec<(&TypedArgument, Certainty)> = Vec::new();
        let (mut most_specific, mut floor, mut external, mut input) = (None, None, None, None);
        let (mut own, mut of_teams) = (self.matching(name).peekable(), teams.flat_map(|tools| tools.matching(name)));
        let is_roots = own.peek().is_some();
        if is_roots {
            floor = of_teams.by_ref().filter_map(|entry| entry.risk).max();
        }
        for entry in own.chain(of_teams) {
            let certainty = if entry.pattern.matches(name, Side::Permissive) {
                // Between equally specific entries, the higher risk wins.
                most_specific = most_specific.max(entry.risk.map(|risk| (entry.pattern.specificity(), risk)));
                Certainty::Own
            } else {
                floor = floor.max(entry.risk);
                Certainty::Implied
            };
            let is_exact = certainty == Certainty::Own;
            let rank = Some((is_exact, entry.pattern.specificity()));
            external = external.max(rank.zip(entry.external.filter(|external| *external || is_exact)));
            if !entry.input.is_empty() && rank > input.map(|(rank, _)| rank) {
                input = rank.zip(Some(entry.input.as_slice()));
            }
            for argument in &entry.arguments {
                match typed.iter_mut().find(|(known, _)| *known == argument) {
                    Some((_, most_certain)) => *most_certain = certainty.min(*most_certain),
                    None => typed.push((argument, certainty)),
                }
            }
        }
        let notes: Vec<_> = typed.extract_if(.., |(argument, _)| argument.kind == ArgumentKind::Note).collect();
        let is_only_note = |name: &&str| !typed.iter().any(|(other, _)| other.path.enters(&[(*name).to_owned()]));
        let notes = notes.iter().filter(|(_, certainty)| *certainty == Certainty::Own);
        let notes = notes.filter_map(|(argument, _)| argument.path.top_level()).filter(is_only_note).collect();
        let numbers = typed.extract_if(.., |(argument, _)| argument.kind == ArgumentKind::Number);
        let numbers = numbers.filter(|(_, certainty)| *certainty == Certainty::Own).map(|(it, _)| &it.path).collect();
        let listed = most_specific.map_or(Risk::High, |(_, risk)| risk);
        let at_least = |floor: Option<Risk>| floor.map_or(listed, |floor| floor.max(listed));
        let stages = [None, floor, floor.max(min_risk)].map(at_least);
        Tool {
            tier: Tier {
                stages,
                raised: at_least(floor.max(min_risk).max(required)),
                by_root: if is_roots { listed } else { Risk::High },
            },
            uses_folders: typed.iter().any(|(argument, _)| argument.kind.uses_folders()),
            typed,
            notes,
            numbers,
            input: input.map_or(&[], |(_, fields)| fields),
            external: external.is_some_and(|(_, external)| external),
        }
    }
}
