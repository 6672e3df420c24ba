//! What one reviewer's answer does to an approval.

use std::sync::Arc;

use serde_json::Value;

use super::{
    Approval, Grant, JsonLimits, ReviewError, State, Terms, Vote,
    error::{check_reason, ensure},
};
use crate::{
    call::{Arguments, Call, JsonError, Subject, canonical, check_values, parse_object, parse_value},
    history,
    policy::{ActivePolicy, Approvers, AskReason, Effect},
    store::Tx,
    text::quoted,
};

#[derive(Clone, Default)]
pub struct Ballot {
    pub approval_id: String,
    pub approve: bool,
    pub reason: String,
    /// A merge patch on the arguments, or the values of the fields. Empty for none.
    pub values_json: String,
    pub result_json: String,
    pub remember: Option<Terms>,
    /// The one that the reviewer saw.
    pub revision: u32,
}

pub struct Casting<'a> {
    pub tx: &'a mut dyn Tx,
    pub active: &'a ActivePolicy,
    pub limits: JsonLimits,
    pub reviewer: &'a str,
    pub ballot: &'a Ballot,
}

impl Casting<'_> {
    /// Changes `approval` and stores nothing. Returns the grant that its reviewers have now agreed to.
    pub fn cast(&mut self, approval: &mut Approval) -> Result<Option<Grant>, ReviewError> {
        let Ballot { approve, reason, remember, .. } = self.ballot;
        let now = self.tx.now();
        self.check_voter(approval)?;
        self.check_form(approval)?;
        let shown = approval.judgement.ask_reasons.clone();
        if *approve {
            self.revise(approval)?;
            // An editor knows what they wrote, but not that it passes a limit. They vote once they have seen that.
            if approval
                .judgement
                .ask_reasons
                .difference(&shown)
                .any(|ask_reason| matches!(ask_reason, AskReason::Limit(_)))
            {
                return Ok(None);
            }
        }
        // A yes to one exact call covers all that asks about it. A yes to a whole tool covers only the rules that the
        // reviewer saw ask, and so none that their own edit brought in.
        let is_covered = |id: &&Arc<str>| {
            remember.is_some_and(|terms| !terms.any_arguments || shown.contains(&AskReason::Rule(Arc::clone(id))))
        };
        let remembered_rules = approval.judgement.asking_rules().filter(is_covered).cloned().collect();
        let reviewer = self.reviewer.to_owned();
        approval.votes.push(Vote {
            reviewer,
            approved: *approve,
            reason: reason.clone(),
            remember: *remember,
            remembered_rules,
            time: now,
        });
        let reviewers = &self.active.policy.reviewers;
        if !approve {
            approval.end(State::Refused, now);
        } else if reviewers.satisfy(approval.routes.clone(), &approval.approvers()) {
            approval.end(State::Approved, now);
            return self.grant(approval);
        }
        Ok(None)
    }

    fn check_voter(&self, approval: &Approval) -> Result<(), ReviewError> {
        if approval.state != State::Pending {
            Err(ReviewError::Ended(approval.state))
        } else if !approval.is_for(self.reviewer, &self.active.policy.reviewers) {
            let members: Vec<_> =
                approval.routes.iter().flat_map(|route| route.members()).map(|it| quoted(it)).collect();
            let who = if members.is_empty() { "the policy's reviewers".to_owned() } else { members.join(", ") };
            Err(ReviewError::Forbidden(format!("{} is not on this approval's route; ask {who}", quoted(self.reviewer))))
        } else if self.ballot.revision != approval.revision {
            Err(ReviewError::Stale(approval.revision))
        } else if approval.has_vote_of(self.reviewer) {
            Err(ReviewError::SecondVote)
        } else {
            Ok(())
        }
    }

    fn check_form(&self, approval: &Approval) -> Result<(), ReviewError> {
        let Ballot { approve, reason, values_json, result_json, remember, .. } = self.ballot;
        let (has_values, has_result) = (!values_json.is_empty(), !result_json.is_empty());
        let is_external = approval.judgement.is_external();
        check_reason(reason)?;
        if !approve {
            return ensure(!has_values && !has_result && remember.is_none(), "a refusal takes only a reason");
        }
        ensure(is_external || !has_result, "only an external tool takes a result")?;
        ensure(
            !is_external || has_result || approval.result.is_some(),
            "this tool is external: do its work, and supply the result as JSON",
        )?;
        ensure(
            !has_values || !matches!(approval.subject, Subject::Plan(_)),
            "a plan cannot be edited; refuse it, and say what to change",
        )?;
        ensure(
            remember.is_none() || approval.can_be_remembered(),
            "a plan, a question, and a tool with `input` or `external` cannot be remembered",
        )
    }

    /// A change to what would be approved starts a new revision, for which no earlier vote counts.
    fn revise(&mut self, approval: &mut Approval) -> Result<(), ReviewError> {
        let before = (approval.judgement.arguments.clone(), approval.result.clone());
        let lacks_values = approval.revision == 0 && !approval.judgement.fields.is_empty();
        if !self.ballot.result_json.is_empty() {
            let result = parse_value(&self.ballot.result_json, self.limits.depth).map_err(unreadable("the result"))?;
            approval.result = Some(canonical(&result).into());
        }
        if lacks_values || !self.ballot.values_json.is_empty() {
            let values = parse_object(&self.ballot.values_json, self.limits.depth).map_err(unreadable("the values"))?;
            match approval.subject.clone() {
                Subject::Call(call) => self.edit(approval, &call, values, lacks_values)?,
                _ => approval.result = Some(canonical(&filled_in(approval, values)?).into()),
            }
        }
        if lacks_values || before != (approval.judgement.arguments.clone(), approval.result.clone()) {
            approval.revision = approval.revision.saturating_add(1);
            approval.votes.clear();
        }
        Ok(())
    }

    fn edit(
        &mut self,
        approval: &mut Approval,
        sent: &Call,
        values: Arguments,
        is_first: bool,
    ) -> Result<(), ReviewError> {
        let mut call = approval.running(sent).map_err(unreadable("the stored arguments"))?;
        if approval.judgement.fields.is_empty() {
            let mut arguments = Value::Object(std::mem::take(&mut call.arguments));
            json_patch::merge(&mut arguments, &values.into());
            if let Value::Object(patched) = arguments {
                call.arguments = patched;
            }
        } else {
            call.arguments.retain(|name, _| approval.judgement.fields.iter().all(|field| field.name != *name));
            call.arguments.extend(filled_in(approval, values)?);
        }
        ensure(
            call.arguments_json().len() <= self.limits.bytes,
            "the changed arguments are larger than a request may be (--max-request-size)",
        )?;
        let mut judgement = approval.judge_revised(&*history::in_session(self.tx, self.active, &call.caller)?, &call);
        history::weigh(self.tx, &self.active.policy, &call, &mut judgement, Some(&approval.judgement))?;
        ensure(judgement.effect != Effect::Deny, &format!("the policy denies the changed call: {}", judgement.reason))?;
        if is_first || judgement.arguments != approval.judgement.arguments {
            let may_be_denied = judgement.warning().is_some();
            ensure(!may_be_denied, &format!("the policy may deny the changed call: {}", judgement.reason))?;
            ensure(
                judgement.fields == approval.judgement.fields
                    && judgement.is_external() == approval.judgement.is_external(),
                "the policy has changed how this tool is answered; refuse this request, so that the agent can ask again",
            )?;
            // A result belongs to the arguments that it was worked out for.
            ensure(
                !judgement.is_external() || !self.ballot.result_json.is_empty(),
                "supply the result for the changed arguments",
            )?;
            // This stands for what the agent sent, which an edit does not change.
            judgement.redacted = approval.judgement.redacted.take();
            approval.ask_about(judgement, &self.active.policy, self.tx.now());
        }
        Ok(())
    }

    /// Only those who chose to remember stand behind a grant.
    fn grant(&self, approval: &Approval) -> Result<Option<Grant>, ReviewError> {
        let remembering = || approval.votes.iter().filter_map(|vote| Some((&vote.reviewer, vote.remember?)));
        let reviewers = remembering().map(|(reviewer, _)| reviewer.clone()).collect();
        let approvers = Approvers { reviewers, escalated: vec![] };
        let terms = remembering().map(|(_, terms)| terms).reduce(Terms::within);
        let agreed = terms.filter(|_| self.active.policy.reviewers.satisfy(approval.routes.clone(), &approvers));
        let Some((terms, sent)) = agreed.zip(approval.subject.call().map(Arc::as_ref)) else { return Ok(None) };
        let call = approval.running(sent).map_err(unreadable("the stored arguments"))?;
        let votes = || approval.votes.iter().filter(|vote| vote.remember.is_some());
        let is_agreed = |id: &&Arc<str>| votes().all(|vote| vote.remembered_rules.contains(*id));
        let rule_ids = approval.judgement.asking_rules().filter(is_agreed).cloned().collect();
        Ok(Some(Grant { rule_ids, ..Grant::remembering(&call, terms, approvers.reviewers, self.tx.now()) }))
    }
}

fn filled_in(approval: &Approval, values: Arguments) -> Result<Arguments, ReviewError> {
    check_values(&approval.judgement.fields, values).map_err(ReviewError::Invalid)
}

fn unreadable(what: &str) -> impl Fn(JsonError) -> ReviewError {
    move |error| ReviewError::Invalid(format!("{what} cannot be read: {error}"))
}
