//! Judges a call: each operation gets the strictest rule that matches it, and the call its strictest operation.

use super::{
    Cause, Effect, Ground, Judgement, Policy,
    finding::{Finding, Source, sum_up},
    matcher::{Fit, Side, Subject, ToolName},
    rule::Rule,
};
use crate::{
    call::Call,
    operation::{self, Action, Command, Folders, Operation, Standing, program_name},
};

/// Places in one call at which an unknown program may start a restricted command. More make it unreadable.
const MOST_SUSPECTS: usize = 64;
/// Each suspect is a copy of the words that follow it.
const MOST_SUSPECTED_WORDS: usize = 20_000;

/// A call, read into operations.
pub struct Reading<'a> {
    pub subject: Subject<'a>,
    pub operations: Vec<Operation>,
}

impl Policy {
    pub fn judge(&self, call: &Call) -> Judgement {
        let reading = self.read(call);
        self.conclude(&reading, self.findings(&reading))
    }

    pub(super) fn conclude(&self, reading: &Reading, findings: Vec<Finding>) -> Judgement {
        let mut judgement = sum_up(reading, findings);
        if reading.subject.call.require_approval {
            judgement.also_ask(Ground::Requested, Cause::Requested, "The agent's program asked for approval.", None);
        }
        if judgement.effect == Effect::Ask {
            judgement.operations = Some(reading.describe());
        }
        judgement
    }

    /// What the call does, for a reviewer.
    pub fn describe(&self, call: &Call) -> Vec<String> {
        self.read(call).describe()
    }

    pub(super) fn read<'a>(&self, call: &'a Call) -> Reading<'a> {
        let name = ToolName::of(call);
        let (tier, typed) = self.tools.look_up(&name, call.min_risk);
        let folders = if typed.is_empty() { Folders::default() } else { Folders::of(&call.caller) };
        let mut operations = operation::read_call(&call.arguments, &typed, &folders, self.limits);
        self.add_suspects(&mut operations);
        Reading { subject: Subject { call, name, tier, folders }, operations }
    }

    fn add_suspects(&self, operations: &mut Vec<Operation>) {
        let commands =
            operations.iter().filter_map(|it| if let Action::Run(command) = &it.action { Some(command) } else { None });
        let is_restricted = |words: &&[operation::Word]| {
            words.first().is_some_and(|word| self.rules.restrict(&program_name(&word.text)))
        };
        let suspects = commands.flat_map(|command| command.suspects()).filter(is_restricted).take(MOST_SUSPECTS + 1);
        let suspect =
            |words| Operation { action: Action::Run(Command::suspected(words).into()), standing: Standing::Suspected };
        let mut words = 0;
        let is_affordable = |suspect: &&[operation::Word]| {
            words += suspect.len();
            words <= MOST_SUSPECTED_WORDS
        };
        let mut suspects: Vec<_> = suspects.take_while(is_affordable).map(suspect).collect();
        if suspects.len() > MOST_SUSPECTS || words > MOST_SUSPECTED_WORDS {
            let action = Action::Unreadable("too many of its words may be commands".into());
            suspects.push(Operation { action, standing: Standing::Own });
        }
        operations.append(&mut suspects);
    }

    pub(super) fn findings<'a>(&'a self, Reading { subject, operations }: &'a Reading) -> Vec<Finding<'a>> {
        let mut findings = Vec::with_capacity(operations.len());
        if let Some(pattern) = self.blocked_patterns.find(&subject.call.arguments) {
            findings.push(Finding { effect: Effect::Deny, source: Source::Pattern(pattern), operation: None });
        }
        let with_fit =
            |rule: &'a Rule| Some((rule, rule.matchers.fit_call(subject))).filter(|(_, fit)| *fit != Fit::No);
        let whole_call: Vec<_> = self.rules.for_tool(&subject.name).filter_map(with_fit).collect();
        // "Allow `cat` unless it reads /etc" is about the command, though the read is an operation apart.
        let implied = || operations.iter().filter(|operation| operation.standing != Standing::Own);
        let withdrawn: Vec<_> =
            self.rules.excepting(&subject.name).filter(|rule| implied().any(|it| rule.excepts(subject, it))).collect();
        let autonomy = self.agent(&subject.call.caller.agent).autonomy;
        let by_tier = autonomy.effect(subject.tier.listed).max(autonomy.effect(subject.tier.raised));

        for (position, operation) in operations.iter().enumerate() {
            let is_own = operation.standing == Standing::Own;
            let unreadable = matches!(operation.action, Action::Unreadable(_));
            let mut add = |effect, source| findings.push(Finding { effect, source, operation: Some(position) });
            let may_apply = |rule: &Rule| {
                rule.matchers.side == Side::Strict
                    || (is_own && !unreadable && !withdrawn.iter().any(|it| std::ptr::eq(*it, rule)))
            };
            let picking = self.rules.for_action(&subject.name, &operation.action).filter(|rule| may_apply(rule));
            let picking = picking.map(|rule| (rule, rule.matchers.fit(subject, operation)));
            let mut is_decided = !is_own;
            for (rule, fit) in whole_call.iter().copied().filter(|(rule, _)| is_own && may_apply(rule)).chain(picking) {
                if fit == Fit::No || rule.excepts(subject, operation) {
                    continue;
                }
                is_decided |= fit == Fit::Yes;
                if fit == Fit::Yes {
                    add(rule.effect, Source::Rule(rule))
                } else {
                    add(Effect::Ask, Source::PossibleRule(rule))
                }
            }
            if unreadable {
                add(Effect::Ask, Source::Unreadable);
            }
            if (!is_decided && !unreadable) || (unreadable && by_tier == Effect::Deny) {
                add(by_tier, Source::Tier);
            }
        }
        findings
    }
}

impl Reading<'_> {
    fn describe(&self) -> Vec<String> {
        const MOST_SHOWN: usize = 200;
        let is_telling = |operation: &&Operation| {
            operation.standing != Standing::Suspected && !matches!(operation.action, Action::Call)
        };
        let mut telling = self.operations.iter().filter(is_telling);
        let mut lines = Vec::new();
        for line in telling.by_ref().take(MOST_SHOWN).map(ToString::to_string) {
            if !lines.contains(&line) {
                lines.push(line);
            }
        }
        lines.extend(Some(telling.count()).filter(|more| *more > 0).map(|more| format!("does {more} more things")));
        lines
    }
}
