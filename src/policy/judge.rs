//! Judges a call: each operation gets the strictest rule that matches it, and the call its strictest operation.

use std::borrow::Cow;

use serde_json::Value;

use super::{
    AskReason, Cause, Effect, Judgement, Labels, Look, Override, Overrides, Policy, Shadow,
    judgement::SessionEffects,
    matcher::{Fit, MatchContext, OperationMatchers, Side, ToolName},
    matches::{Match, Source, sum_up},
    prepare::Preparation,
    rule::Rule,
    tools::Tool,
};
use crate::{
    call::{ArgumentPath, Call, Edit, Risk, strict_decimal},
    effort,
    operation::{self, Access, Action, Certainty, Command, Folders, Operation, Summary, program_name},
    time::Timestamp,
};

/// Places in one call at which an unknown program may start a restricted command. More make it unreadable.
const MOST_SUSPECTS: usize = 64;
/// Each suspect is a copy of the words that follow it.
const MOST_SUSPECTED_WORDS: usize = 20_000;

/// What bears on a judgement besides the policy and the call.
#[derive(Clone, Copy, Default)]
pub struct Situation<'a> {
    pub overrides: Option<&'a Overrides>,
    /// The labels that the session carries.
    pub labels: Option<&'a Labels>,
    /// Top-level arguments whose values are not known yet.
    pub open: &'a [String],
    /// The values of the tool's `input` come from a person, not from the model.
    pub is_filled_in: bool,
    /// A person will see the call, even if it is allowed.
    pub is_shown: bool,
    /// Without it, an expression that looks at `now` cannot be told.
    pub now: Option<Timestamp>,
    /// The teams' rewrites and descriptions of tools are left out.
    pub is_roots_view: bool,
}

/// A call as it would run, read into operations.
pub struct Reading<'a> {
    pub context: MatchContext<'a>,
    pub operations: Vec<Operation>,
    tool: Tool<'a>,
    requirement: Option<&'a Override>,
    preparation: Preparation,
}

impl Reading<'_> {
    /// Whether the call can succeed though a command in it fails or never runs, as in `npm test || true`. Only one plain
    /// command cannot, alone or after a `cd`.
    pub(super) fn can_hide_a_failure(&self) -> bool {
        let is_plain = |script: &str| {
            let script = script.trim().replace("2>&1", "");
            let mut before = script.rsplit("&&").skip(1);
            let has_control = script.replace("&&", "").contains([';', '|', '&', '\n', '!', '`', '(', '\\']);
            !has_control && before.all(|command| command.trim_start().starts_with("cd "))
        };
        let arguments =
            self.context.call.arguments.iter().filter(|(name, _)| !self.tool.notes.contains(&name.as_str()));
        let mut values: Vec<_> = arguments.map(|(_, value)| value).collect();
        let runs_commands = self.operations.iter().any(|operation| operation.command().is_some());
        while let Some(value) = values.pop().filter(|_| runs_commands) {
            match value {
                Value::String(text) if !is_plain(text) => return true,
                Value::Array(items) => values.extend(items),
                Value::Object(members) => values.extend(members.values()),
                _ => {}
            }
        }
        false
    }
}

impl Policy {
    pub fn judge(&self, call: &Call, situation: Situation) -> Judgement {
        self.read(call, situation, |reading| {
            let mut judgement = sum_up(reading, self.matches(reading, false));
            if self.rules.has_shadows {
                let Judgement { effect, rule_ids, .. } = sum_up(reading, self.matches(reading, true));
                judgement.shadow = (effect != judgement.effect).then_some(Shadow { effect, rule_ids });
            }
            judgement.warn_first();
            reading.add_other_ask_reasons(&mut judgement);
            reading.preparation.add_to(&mut judgement);
            judgement.teams = self.team_names(&call.caller.agent);
            judgement.lower_tiers = self.lower_tiers(&reading.context);
            if judgement.effect == Effect::Ask || situation.is_shown {
                judgement.operations = Some(reading.summaries());
            }
            judgement.session_effects = self.session_effects(reading);
            if !situation.is_roots_view && self.is_changed_by_a_team(&reading.context, &reading.preparation) {
                self.add_roots_view(&mut judgement, self.judge(call, Situation { is_roots_view: true, ..situation }));
                judgement.operations.get_or_insert_with(|| reading.summaries());
            }
            judgement
        })
    }

    /// This comes last, when every matcher that may look at the labels has had its turn.
    fn session_effects(&self, reading: &Reading) -> SessionEffects {
        let limits = self.limits.iter().filter(|limit| limit.selector.picks(reading));
        let (labels, on_success) = Labels::earned_by(reading, &self.labels);
        SessionEffects {
            charges: limits.filter_map(|limit| limit.charge(&reading.context, &reading.tool.notes)).collect(),
            labels,
            on_success,
            needs_labels: reading.context.needs_labels.get(),
            ignores_folders: !reading.tool.uses_folders,
            is_overridden: reading.requirement.is_some(),
            note_arguments: reading
                .tool
                .notes
                .iter()
                .filter(|name| reading.context.call.arguments.contains_key(**name))
                .map(|name| (*name).into())
                .collect(),
        }
    }

    /// The names of the call's arguments that are only words for people.
    pub fn note_arguments(&self, call: &Call) -> Vec<String> {
        self.tool(&ToolName::of(call), &call.caller.agent, None, None).notes.into_iter().map(Into::into).collect()
    }

    /// What the call does, for a reviewer.
    pub fn operations(&self, call: &Call) -> Vec<Summary> {
        self.read(call, Situation::default(), |reading| reading.summaries())
    }

    /// The paths at which a link would change what the call does, and the places where the files that exist would.
    pub fn paths(&self, call: &Call) -> (Vec<String>, Vec<Look>) {
        self.read(call, Situation::default(), |Reading { context, operations, .. }| {
            (operation::links::wanted(&context.folders, operations), self.looks(&context.folders, operations))
        })
    }

    pub(super) fn read<T>(&self, sent: &Call, situation: Situation, then: impl FnOnce(&Reading) -> T) -> T {
        let name = ToolName::of(sent);
        let requirement = situation.overrides.and_then(|overrides| overrides.requirement(&name, &sent.caller));
        let teams = self.teams_of(&sent.caller.agent).filter(|_| !situation.is_roots_view).map(|team| &team.tools);
        let mut tool = self.tools.look_up(&name, teams, sent.min_risk, requirement.and_then(|it| it.risk));
        let unfilled = if situation.is_filled_in { &[] } else { tool.input };
        let mut open = Cow::Borrowed(situation.open);
        unfilled.iter().for_each(|field| open.to_mut().push(field.name.clone()));
        let as_sent = MatchContext { open: &open, now: situation.now, ..MatchContext::new(sent, name, tool.tier) };
        let (mut call, preparation) = self.prepare(&as_sent, unfilled, situation.is_roots_view);

        let folders = if tool.typed.is_empty() { Folders::default() } else { Folders::of(&call.caller) };
        let unknown: Vec<_> = tool.typed.extract_if(.., |(argument, _)| argument.path.enters(&open)).collect();
        let mut operations = operation::read_call(&call.arguments, &tool.typed, &folders, self.reading_limits);
        let not_known = unknown.iter().map(|(argument, _)| format!("`{}` is not known yet", argument.path));
        operations.extend(not_known.map(Operation::unreadable));
        operation::links::follow(&call.links, &folders, &mut operations);
        self.add_findings(&call.findings, &folders, &mut operations);
        if !unknown.is_empty() {
            operations.retain(|operation| !matches!(operation.action, Action::Call));
        }
        self.add_suspects(&mut operations);
        read_numbers(&mut call, &tool.numbers);
        let context =
            MatchContext { call: &call, folders, labels: situation.labels.unwrap_or(Labels::NONE), ..as_sent };
        then(&Reading { context, operations, tool, requirement, preparation })
    }

    pub(super) fn by_tier(&self, context: &MatchContext) -> Effect {
        let autonomy = self.agent(&context.call.caller.agent).autonomy;
        let least = if self.is_denied_by_root(context) { Effect::Deny } else { Effect::Allow };
        context.tier.all().map(|risk| autonomy.effect(risk)).fold(least, Effect::max)
    }

    /// No rule of a team's decides a call of a tier that the root denies.
    pub(super) fn is_denied_by_root(&self, MatchContext { call, tier, .. }: &MatchContext) -> bool {
        let denies = |risk| self.root_settings(&call.caller.agent).autonomy.effect(risk) == Effect::Deny;
        !self.teams.is_empty() && tier.all().chain([tier.by_root]).any(denies)
    }

    fn lower_tiers(&self, context: &MatchContext) -> Vec<(Risk, Effect)> {
        let autonomy = self.agent(&context.call.caller.agent).autonomy;
        let of_root = Some(context.tier.by_root).filter(|risk| context.tier.all().all(|own| own != *risk));
        let lower = context.tier.all().chain(of_root).filter(|risk| *risk < context.tier.raised);
        lower.map(|risk| (risk, autonomy.effect(risk))).collect()
    }

    fn restricts(&self, program: &str) -> bool {
        let mut selectors = self.limits.iter().map(|it| &it.selector).chain(self.labels.iter().map(|it| &it.loose));
        self.rules.restrict(program) || selectors.any(|selector| selector.matchers.restrict(program))
    }

    fn add_suspects(&self, operations: &mut Vec<Operation>) {
        let commands = operations.iter().filter_map(Operation::command);
        let is_restricted =
            |words: &&[operation::Word]| words.first().is_some_and(|word| self.restricts(&program_name(&word.text)));
        let suspects = commands.flat_map(|command| command.suspects()).filter(is_restricted).take(MOST_SUSPECTS + 1);
        let suspect = |words| Operation::new(Action::Run(Command::suspected(words).into()), Certainty::Suspected);
        let mut words = 0;
        let is_affordable = |suspect: &&[operation::Word]| {
            words += suspect.len();
            words <= MOST_SUSPECTED_WORDS
        };
        let mut suspects: Vec<_> = suspects.take_while(is_affordable).map(suspect).collect();
        if suspects.len() > MOST_SUSPECTS || words > MOST_SUSPECTED_WORDS {
            suspects.push(Operation::unreadable("too many of its words may be commands"));
        }
        operations.append(&mut suspects);
    }

    pub(super) fn matches<'a>(
        &'a self,
        Reading { context, operations, .. }: &'a Reading,
        with_shadows: bool,
    ) -> Vec<Match<'a>> {
        let mut matches = Vec::with_capacity(operations.len());
        if let Some(pattern) =
            self.blocked_patterns_of(&context.call.caller.agent).find_map(|it| it.find(&context.call.arguments))
        {
            matches.push(Match { effect: Effect::Deny, source: Source::Pattern(pattern), operation: None });
        }
        let with_fit =
            |rule: &'a Rule| Some((rule, rule.matchers.fit_call(context))).filter(|(_, fit)| *fit != Fit::No);
        let whole_call: Vec<_> = self.rules.for_call(context).filter_map(with_fit).collect();
        // "Allow `cat` unless it reads /etc" is about the command, though the read is an operation apart.
        let withdraws = |rule: &Rule, operation: &Operation| {
            // A rule on paths alone is held against each file of a file command apart.
            let is_judged_apart = || {
                operation.is_of_file_command
                    && rule.matchers.operations.as_ref().is_some_and(|it| it.run.all().is_empty())
            };
            operation.certainty != Certainty::Own && !is_judged_apart() && rule.excepts(context, operation)
        };
        let excepting = self.rules.excepting(&context.name);
        let withdrawn: Vec<_> = excepting.filter(|rule| operations.iter().any(|it| withdraws(rule, it))).collect();
        let is_denied_by_root = self.is_denied_by_root(context);
        let is_active = |rule: &Rule| {
            (with_shadows || !rule.is_shadow)
                && !(is_denied_by_root && rule.matchers.scope.is_some() && rule.effect != Effect::Deny)
        };
        let by_tier = self.by_tier(context);
        // No rule has decided this command, so each of its files needs an allow in its place.
        let mut file_command = None;
        let is_below = |operation: &Operation| matches!(operation.action, Action::File(Access::WriteBelow, _));

        for (position, operation) in operations.iter().enumerate() {
            let is_own = operation.certainty == Certainty::Own;
            let unreadable = matches!(operation.action, Action::Unreadable(_));
            let mut add = |effect, source| matches.push(Match { effect, source, operation: Some(position) });
            let may_apply = |rule: &Rule| {
                let can_allow = || is_own && !unreadable && !withdrawn.iter().any(|it| std::ptr::eq(*it, rule));
                is_active(rule) && (rule.matchers.side == Side::Strict || can_allow())
            };
            let picking = self.rules.for_action(&context.name, &operation.action).filter(|rule| may_apply(rule));
            let steps = operation.steps_to_match();
            let picking = picking.take_while(|_| effort::spend(steps, effort::STEP));
            let picking = picking.map(|rule| (rule, rule.matchers.fit(context, operation)));
            let mut is_decided = !is_own;
            for (rule, fit) in whole_call.iter().copied().filter(|(rule, _)| is_own && may_apply(rule)).chain(picking) {
                if fit == Fit::No || rule.excepts(context, operation) {
                    continue;
                }
                let is_certain = fit == Fit::Yes && !rule.may_except_later(context, operation);
                is_decided |= is_certain;
                if is_certain {
                    add(rule.effect, Source::Rule(rule))
                } else {
                    add(Effect::Ask, Source::PossibleRule(rule))
                }
            }
            if !is_decided && operation.command().is_some_and(|command| command.only_changes_files) {
                file_command = Some(operation);
                continue;
            }
            if let Some(command) = file_command.filter(|_| operation.is_of_file_command && !is_below(operation)) {
                // What a copied or moved folder holds comes next.
                let below = operations.get(position + 1).filter(|it| is_below(it));
                let applies = |rule: &Rule| {
                    is_active(rule)
                        && ![command, operation].into_iter().chain(below).any(|it| rule.excepts(context, it))
                };
                match self.allowing_file(context, operation, applies) {
                    Some(rule) => add(Effect::Allow, Source::Rule(rule)),
                    None => is_decided = false,
                }
            }
            if unreadable {
                add(Effect::Ask, Source::Unreadable);
            }
            if (!is_decided && !unreadable) || (unreadable && by_tier == Effect::Deny) {
                add(by_tier, Source::Tier);
            }
        }
        matches
    }

    /// Finds a rule that allows what a file command does to one file. What may be written may also be copied.
    fn allowing_file(
        &self,
        context: &MatchContext,
        file: &Operation,
        applies: impl Fn(&Rule) -> bool,
    ) -> Option<&Rule> {
        let Action::File(access, path) = &file.action else { return None };
        [*access].into_iter().chain((*access == Access::Read).then_some(Access::Write)).find_map(|access| {
            let own = Operation::new(Action::File(access, path.clone()), Certainty::Own);
            let allows = |rule: &&Rule| {
                // An allow to write was not given with `rm` in mind.
                let is_meant =
                    |it: &OperationMatchers| access != Access::Delete || it.names_delete(path, &context.folders);
                rule.effect == Effect::Allow
                    && rule.matchers.fit(context, &own) == Fit::Yes
                    && rule.matchers.operations.as_deref().is_some_and(is_meant)
                    && applies(rule)
            };
            self.rules.for_action(&context.name, &own.action).find(allows)
        })
    }
}

/// The call runs as it was sent. Only what judges it sees the numbers.
fn read_numbers(call: &mut Cow<Call>, paths: &[&ArgumentPath]) {
    let read = |value: &mut serde_json::Value| {
        value.as_str().and_then(strict_decimal).into_iter().for_each(|number| *value = number.into());
        Ok(())
    };
    for path in paths {
        // What it does not reach stays text, which cannot be compared.
        let _ = path.edit(&mut call.to_mut().arguments, &Edit::Map(&read));
    }
}

impl Reading<'_> {
    /// The reasons to ask that hold whatever the rules allow.
    fn add_other_ask_reasons(&self, judgement: &mut Judgement) {
        if let Some(requirement) = self.requirement {
            let reason = requirement.sentence("An operator requires approval for this tool");
            judgement.also_ask(AskReason::Operator, Cause::Operator, &reason, None);
        }
        if !self.tool.input.is_empty() {
            judgement.also_ask(AskReason::Input, Cause::Rule, "A person fills in some of this tool's arguments.", None);
            judgement.fields = self.tool.input.to_vec();
        }
        if self.tool.external {
            judgement.also_ask(AskReason::External, Cause::Rule, "A person or a worker does this tool's work.", None);
        }
        if self.context.call.require_approval {
            judgement.also_ask(AskReason::Requested, Cause::Requested, "The agent's program asked for approval.", None);
        }
    }

    fn summaries(&self) -> Vec<Summary> {
        const MOST_SHOWN: usize = 200;
        let is_telling = |operation: &&Operation| !operation.is_guess() && !matches!(operation.action, Action::Call);
        let mut telling = self.operations.iter().filter(is_telling);
        let mut summaries = Vec::new();
        for summary in telling.by_ref().take(MOST_SHOWN).map(|operation| Summary::of(&operation.action)) {
            if !summaries.contains(&summary) {
                summaries.push(summary);
            }
        }
        if let more @ 1.. = telling.count() {
            summaries.push(Summary::More(more));
        }
        summaries
    }
}
