//! What one reviewer's vote does to an approval. After an error the approval is as it was.

use std::{sync::Arc, time::Duration};

use serde_json::Value;

use super::{
    Engine, Error, ReviewItem, Settings,
    access::only_reads,
    commit::Change,
    error::{check_reason, ensure},
    sessions,
};
use crate::{
    call::{Arguments, Call, JsonError, Subject, canonical, check_values, parse_object, parse_value},
    model::{Approval, Grant, NewVote, Principal, Receipt, State, Terms, Vote, line::Line},
    policy::{ActivePolicy, Approvers, AskReason, Audience, Effect, MOST_PATTERNS, Pattern, Person},
    text::quoted,
};

const REFUSAL_IS_SHOWN: Duration = Duration::from_secs(7 * 86_400);

impl Engine {
    pub async fn vote(self: &Arc<Self>, principal: &Principal, vote: NewVote) -> Result<ReviewItem, Error> {
        let (item, grants) = self.cast(principal, vote).await?;
        self.release(grants).await;
        Ok(item)
    }

    /// Each vote counts or fails by itself. Their grants answer other approvals only afterwards, so that none of these
    /// votes comes too late.
    pub async fn vote_on_all(
        self: &Arc<Self>,
        principal: &Principal,
        votes: Vec<NewVote>,
    ) -> Vec<Result<State, Error>> {
        let (mut states, mut all_grants) = (Vec::new(), Vec::new());
        for vote in votes {
            states.push(self.cast(principal, vote).await.map(|(item, grants)| {
                all_grants.extend(grants);
                item.approval.state
            }));
        }
        self.release(all_grants).await;
        states
    }

    async fn cast(self: &Arc<Self>, principal: &Principal, vote: NewVote) -> Result<(ReviewItem, Vec<Grant>), Error> {
        let reviewer = self.admit_person(principal)?;
        self.settings.json.admit([&vote.values_json, &vote.result_json])?;
        let vote = Arc::new(vote);
        self.load_and_commit(move |engine, change| {
            let id = &vote.approval_id;
            let mut approval = change.tx.approval(id)?.ok_or_else(|| Error::no_such("approval", id))?;
            let active = &engine.active_policy();
            if approval.catch_up(change.now()) | approval.reroute(&active.policy, change.now()) {
                change.log(Line::approval(&approval))?;
            }
            let grants = Voting { change, active, settings: &engine.settings, reviewer: &reviewer, vote: &vote }
                .cast(&mut approval)?;
            Ok((engine.item(approval, &reviewer), grants))
        })
        .await
    }

    /// Gives the approval if a vote on this revision would count, which saves a person from writing a reason in vain.
    pub async fn approval_to_vote_on(&self, principal: &Principal, id: &str, revision: u32) -> Result<Approval, Error> {
        let reviewer = self.admit_person(principal)?;
        let approval = self.item(self.stored_approval(id).await?, &reviewer).approval;
        check_voter(&approval, &reviewer, revision, &self.active_policy())?;
        Ok(approval)
    }
}

pub fn check_voter(approval: &Approval, reviewer: &Person, revision: u32, active: &ActivePolicy) -> Result<(), Error> {
    let reviewers = &active.policy.reviewers;
    if approval.state != State::Pending {
        Err(Error::Ended(approval.state))
    } else if active.overrides.freeze(approval.subject.caller()).is_some() {
        // The freeze is about to cancel it.
        Err(Error::Ended(State::Cancelled))
    } else if !approval.is_for(reviewer, reviewers) {
        if reviewers.is_auditor(reviewer) {
            return Err(only_reads(reviewer));
        }
        if approval.routes.iter().any(|route| reviewers.is_member(route, reviewer)) {
            return Err(Error::Forbidden("this request is your own, so another reviewer must answer it".into()));
        }
        let members: Vec<_> = approval.routes.iter().flat_map(|route| route.members()).map(|it| quoted(it)).collect();
        let who = if members.is_empty() { "the policy's reviewers".to_owned() } else { members.join(", ") };
        Err(Error::Forbidden(format!("{} is not on this approval's route; ask {who}", quoted(&reviewer.name))))
    } else if revision != approval.revision {
        Err(Error::Stale(approval.revision))
    } else if approval.has_vote_of(reviewer, reviewers) {
        Err(Error::SecondVote)
    } else {
        Ok(())
    }
}

struct Voting<'a, 'tx> {
    change: &'a mut Change<'tx>,
    active: &'a ActivePolicy,
    settings: &'a Settings,
    reviewer: &'a Person,
    vote: &'a NewVote,
}

impl Voting<'_, '_> {
    /// Returns the grants that the vote has made.
    fn cast(&mut self, approval: &mut Approval) -> Result<Vec<Grant>, Error> {
        let NewVote { approve, reason, remember, revision, .. } = self.vote;
        check_voter(approval, self.reviewer, *revision, self.active)?;
        self.check_form(approval)?;
        self.check_rights(approval)?;
        let patterns = self.patterns(approval)?;
        let shown = approval.judgement.ask_reasons.clone();
        if *approve {
            self.revise(approval)?;
            // An editor knows what they wrote, but not that it passes a limit. They vote once they have seen that.
            if approval.judgement.ask_reasons.difference(&shown).any(|reason| matches!(reason, AskReason::Limit(_))) {
                self.change.save(approval, State::Pending)?;
                return Ok(Vec::new());
            }
        }
        // A yes to one exact call covers all that asks about it. A yes to a whole tool covers only the rules that the
        // reviewer saw ask, and so none that their own edit brought in.
        let is_covered = |id: &&Arc<str>| {
            remember.is_some_and(|terms| !terms.any_arguments || shown.contains(&AskReason::Rule(Arc::clone(id))))
        };
        let vote = Vote {
            reviewer: self.reviewer.name.clone(),
            groups: self.active.policy.reviewers.groups(self.reviewer).into_iter().map(Into::into).collect(),
            claims: self.reviewer.claims.clone(),
            approved: *approve,
            is_uncounted: false,
            reason: reason.clone(),
            remember: *remember,
            remembered_rules: approval.judgement.asking_rules().filter(is_covered).cloned().collect(),
            patterns,
            time: self.change.now(),
        };
        approval.votes.push(vote.clone());
        approval.count_votes(&self.active.policy.reviewers, vote.time);
        let grants = if approval.state == State::Approved { self.grants(approval)? } else { Vec::new() };
        approval.is_remembered = (approval.state == State::Approved).then_some(!grants.is_empty());
        self.change.save(approval, State::Pending)?;
        self.change.log(Line::vote(approval, &vote))?;
        if approval.state == State::Refused {
            let (key, end) = (Receipt::key_of_refusal(&approval.subject), vote.time + REFUSAL_IS_SHOWN);
            self.change.tx.save_receipt(key, &Receipt::Refused(vote), end)?;
        }
        grants.into_iter().map(|grant| self.change.add_grant(grant)).collect()
    }

    /// Returns the patterns that the vote would grant.
    fn patterns(&self, approval: &Approval) -> Result<Vec<Pattern>, Error> {
        let NewVote { remember, patterns, values_json, .. } = self.vote;
        let Some(terms) = remember.filter(|terms| terms.similar) else {
            return ensure(patterns.is_empty(), "patterns go with remembering similar calls").map(|()| Vec::new());
        };
        ensure(!terms.any_arguments, "remember similar calls or any call of the tool, not both")?;
        ensure(
            !approval.similar.is_empty(),
            "no pattern can stand for this call, since a rule asks about it, it cannot be read, it runs whatever it is given \
             or it works outside the workspace; remember the exact call",
        )?;
        ensure(!patterns.is_empty() || values_json.is_empty(), "name the patterns for a call that you edit")?;
        ensure(patterns.len() <= MOST_PATTERNS, &format!("a vote grants at most {MOST_PATTERNS} patterns"))?;
        patterns.iter().try_for_each(Pattern::check).map_err(Error::Invalid)?;
        Ok(if patterns.is_empty() { approval.similar.clone() } else { patterns.clone() })
    }

    /// A requester confirms a call and fills in its fields. They must not set its price, or let later calls through.
    fn check_rights(&self, approval: &Approval) -> Result<(), Error> {
        let NewVote { approve, values_json, remember, .. } = self.vote;
        let is_member = approval.routes.iter().any(|route| {
            let reviewers = &self.active.policy.reviewers;
            reviewers.is_member(route, self.reviewer) && reviewers.is_on(route, self.reviewer, approval.user())
        });
        let edits = !values_json.is_empty() && approval.judgement.fields.is_empty();
        if !is_member && (edits || remember.is_some()) {
            return Err(Error::Forbidden(
                "a requester can confirm a call, but cannot edit it or have it remembered".into(),
            ));
        }
        let needs_user = *approve && approval.routes.iter().any(|route| route.excludes_requester);
        if needs_user && approval.user().trim().is_empty() {
            let advice = "refuse it, and have the agent send a `user`";
            return Err(Error::Forbidden(format!(
                "its route has `self_approval = false`, and it names no user; {advice}"
            )));
        }
        Ok(())
    }

    fn check_form(&self, approval: &Approval) -> Result<(), Error> {
        let NewVote { approve, reason, values_json, result_json, remember, .. } = self.vote;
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
    fn revise(&mut self, approval: &mut Approval) -> Result<(), Error> {
        let before = (approval.judgement.arguments.clone(), approval.result.clone());
        let lacks_values = approval.revision == 0 && !approval.judgement.fields.is_empty();
        if !self.vote.result_json.is_empty() {
            let result =
                parse_value(&self.vote.result_json, self.settings.json.depth).map_err(unreadable("the result"))?;
            approval.result = Some(canonical(&result).into());
        }
        if lacks_values || !self.vote.values_json.is_empty() {
            let values =
                parse_object(&self.vote.values_json, self.settings.json.depth).map_err(unreadable("the values"))?;
            match approval.subject.clone() {
                Subject::Call(call) => self.edit(approval, &call, values, lacks_values)?,
                _ => approval.result = Some(canonical(&filled_in(approval, values)?).into()),
            }
        }
        if lacks_values || before != (approval.judgement.arguments.clone(), approval.result.clone()) {
            approval.revise(&self.reviewer.name, self.change.now());
            self.change.log(Line::edit(approval, &self.reviewer.name))?;
        }
        Ok(())
    }

    fn edit(&mut self, approval: &mut Approval, sent: &Call, values: Arguments, is_first: bool) -> Result<(), Error> {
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
        let json = call.arguments_json();
        ensure(
            json.len() <= self.settings.max_request_bytes,
            "the changed arguments are larger than a request may be (--max-request-size)",
        )?;
        self.settings.json.admit([&json])?;
        let mut judgement =
            approval.judge_revised(&*sessions::with_labels(self.change.tx, self.active, &call.caller)?, &call);
        sessions::weigh(self.change.tx, &self.active.policy, &call, &mut judgement, Some(&approval.judgement))?;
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
                !judgement.is_external() || !self.vote.result_json.is_empty(),
                "supply the result for the changed arguments",
            )?;
            // This stands for what the agent sent, which an edit does not change.
            judgement.redacted = approval.judgement.redacted.take();
            approval.ask_about(judgement, &self.active.policy, self.change.now());
            approval.offer_similar(self.active);
        }
        Ok(())
    }

    /// Only those who chose to remember count as approvers of a grant, and it holds what they all agreed to.
    fn grants(&self, approval: &Approval) -> Result<Vec<Grant>, Error> {
        let remembering = || approval.votes.iter().filter_map(|vote| Some((vote.person(), vote.remember?)));
        let approvers: Approvers = remembering().map(|(person, _)| person).collect();
        let audience = Audience::of(&approval.routes, approval.user());
        let terms = remembering().map(|(_, terms)| terms).reduce(Terms::within);
        let agreed = terms
            .filter(|_| self.active.policy.reviewers.satisfy(approval.routes.clone(), &approvers, approval.user()));
        let Some((terms, sent)) = agreed.zip(approval.subject.call().map(Arc::as_ref)) else { return Ok(Vec::new()) };
        let call = approval.running(sent).map_err(unreadable("the stored arguments"))?;
        let votes = || approval.votes.iter().filter(|vote| vote.remember.is_some());
        if terms.similar {
            let first = votes().take(1).flat_map(|vote| &vote.patterns);
            let agreed = first.filter(|pattern| votes().all(|vote| vote.patterns.contains(pattern))).cloned();
            let now = self.change.now();
            return Ok(agreed
                .map(|it| Grant {
                    audience: audience.clone(),
                    ..Grant::similar(&call, it, terms, approvers.clone(), now)
                })
                .collect());
        }
        let is_agreed = |id: &&Arc<str>| votes().all(|vote| vote.remembered_rules.contains(*id));
        let rule_ids = approval.judgement.asking_rules().filter(is_agreed).cloned().collect();
        Ok(vec![Grant { rule_ids, audience, ..Grant::remembering(&call, terms, approvers, self.change.now()) }])
    }
}

fn filled_in(approval: &Approval, values: Arguments) -> Result<Arguments, Error> {
    check_values(&approval.judgement.fields, values).map_err(Error::Invalid)
}

fn unreadable(what: &str) -> impl Fn(JsonError) -> Error {
    move |error| Error::Invalid(format!("{what} cannot be read: {error}"))
}
