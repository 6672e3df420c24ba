//! Makes, lists and revokes grants. A new grant answers the pending approvals that it covers.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use super::{Check, Engine, Error, commit::Change, error::ensure, in_advance, in_turn, keeping_turn, sessions};
use crate::{
    call::{Call, Subject},
    model::{Approval, Grant, Principal, Release, State, Terms, line::Line},
    policy::{ActivePolicy, Approvers, Audience, Judgement, Pattern},
    store::{Page, Query},
    text::quoted,
    time::Timestamp,
};

const MOST_GRANTS: u64 = 100_000;
const COUNT_LASTS: Duration = Duration::from_secs(60);
/// The stores give no more than this for one key.
const MOST_WITH_KEY: usize = 256;
const RELEASED_PAGE: usize = 64;
const MOST_PAGES_PASSED: usize = 100;

/// A grant that a reviewer wants to make.
pub struct NewGrant {
    /// A call that it is to let through. With a pattern, only the caller and the tool count.
    pub call: Call,
    pub pattern: Option<Pattern>,
    pub terms: Terms,
    /// The ask rules that it answers too.
    pub rule_ids: BTreeSet<Arc<str>>,
}

impl Engine {
    pub async fn grants(&self, principal: &Principal, query: Query) -> Result<Page<Grant>, Error> {
        let (reviewer, policy) = (self.admit_reviewer(principal)?, self.policy.load_full());
        let mut page = Page { items: Vec::new(), next: Some(query.after) };
        // An empty page would read as the end of the list.
        for _ in 0..MOST_PAGES_PASSED {
            let Some(after) = page.next.filter(|_| page.items.is_empty()) else { break };
            let query = Query { after, ..query.clone() };
            page = self.read(move |tx| tx.list_grants(&query)).await?;
            page.items.retain(|grant| self.may_see(&reviewer, &grant.audience(&policy)));
        }
        Ok(page)
    }

    pub async fn create_grant(self: &Arc<Self>, principal: &Principal, new: NewGrant) -> Result<Grant, Error> {
        let (reviewers, active) = (Approvers::from_iter([self.admit_granter(principal)?]), self.active_policy());
        let NewGrant { mut call, pattern, terms, rule_ids } = new;
        if let Some(id) = rule_ids.iter().find(|id| !active.policy.has_strict_rule(id)) {
            return Err(Error::Invalid(format!("the policy has no rule {} that asks", quoted(id))));
        }
        if let Some(pattern) = &pattern {
            pattern.check().map_err(Error::Invalid)?;
            ensure(
                rule_ids.is_empty(),
                "a grant with a pattern is judged like an allow rule, so it answers no ask rule",
            )?;
        }
        call.note_arguments = active.policy.note_arguments(&call);
        let subject = Subject::Call(call.clone().into());
        let (judged, judging) = (subject.clone(), active.clone());
        let judgement = in_turn(0, move || judging.judge(&judged)).await?;
        let (audience, masked) = (audience_of(&active, &call, &judgement, &rule_ids), judgement.redact(&subject));
        let grant = self.commit(move |_, change| {
            let (reviewers, now) = (reviewers.clone(), change.now());
            change.add_grant(match pattern.clone() {
                Some(pattern) => Grant::similar(&call, pattern, terms, reviewers, now),
                None => Grant {
                    rule_ids: rule_ids.clone(),
                    audience: audience.clone(),
                    arguments: masked.call().map(|call| Grant::shown_arguments(call, terms)).unwrap_or_default(),
                    ..Grant::new(&call, terms, reviewers, now)
                },
            })
        });
        let grant = grant.await?;
        self.release(vec![grant.clone()]).await;
        Ok(grant)
    }

    pub async fn revoke_grant(self: &Arc<Self>, principal: &Principal, id: String) -> Result<(), Error> {
        let reviewer = self.admit_granter(principal)?;
        self.commit(move |engine, change| {
            let is_shown = |grant: &Grant| engine.may_see(&reviewer, &grant.audience(&engine.policy.load()));
            let grant = change.tx.drop_grant(&id)?.filter(is_shown).ok_or_else(|| Error::no_such("grant", &id))?;
            change.log(Line::grant("revoked", &grant, vec![reviewer.name.clone()]))
        })
        .await
    }

    /// Answers the pending approvals that these new grants cover. If that fails, they stay for people to answer.
    pub(super) async fn release(self: &Arc<Self>, grants: Vec<Grant>) {
        if grants.is_empty() {
            return;
        }
        let engine = self.clone();
        // The task goes on if the reviewer hangs up.
        let task = tokio::spawn(keeping_turn(async move { engine.release_covered(&grants).await }));
        if let Ok(Err(error)) = task.await {
            tracing::warn!("a new grant has not answered the requests that wait: {error}");
        }
    }

    async fn release_covered(self: &Arc<Self>, grants: &[Grant]) -> Result<(), Error> {
        let shared = |name: fn(&Grant) -> &String| {
            let first = grants.first().map(name).filter(|first| grants.iter().all(|grant| name(grant) == *first));
            first.cloned().unwrap_or_default()
        };
        let scope = Query { agent: shared(|it| &it.agent), session: shared(|it| &it.session), ..Query::default() };
        let may_be_covered = |approval: &Approval| {
            let keys = |call: &Arc<Call>| {
                [Grant::keys(call, approval.judgement.arguments.as_deref()), Grant::pattern_keys(&call.caller)].concat()
            };
            approval
                .subject
                .call()
                .is_some_and(|call| keys(call).iter().any(|key| grants.iter().any(|it| it.key == *key)))
        };
        let mut next = Some(0);
        while let Some(after) = next {
            let query = Query { after, size: RELEASED_PAGE, ..scope.clone() };
            let page = self.load(move |tx| tx.list_approvals(&query)).await?;
            next = page.next;
            for Approval { id, subject, .. } in page.items.into_iter().filter(may_be_covered) {
                let active = self.active_policy();
                let check = in_turn(0, move || Check::new(subject.clone(), active.clone())).await?;
                self.commit(move |_, change| change.release(&id, &check)).await?;
            }
        }
        Ok(())
    }
}

/// The people who would be asked about the call, and about these rules.
fn audience_of(active: &ActivePolicy, call: &Call, judgement: &Judgement, rule_ids: &BTreeSet<Arc<str>>) -> Audience {
    let asked = active.policy.routes.of(judgement);
    let of_rules = active.policy.routes.of_rules(rule_ids).into_iter().filter(|_| !rule_ids.is_empty());
    Audience::of(asked.iter().chain(of_rules), &call.caller.user)
}

impl Change<'_> {
    /// The same grant again is the one that there is, with the later end and with all its uses.
    pub fn add_grant(&mut self, mut grant: Grant) -> Result<Grant, Error> {
        let others = self.tx.grants_with_key(grant.key)?;
        if let Some(same) = others.iter().find(|other| other.is_same_as(&grant)) {
            grant.id.clone_from(&same.id);
            if same.expire_time > grant.expire_time {
                (grant.expire_time, grant.terms.lifetime) = (same.expire_time, same.terms.lifetime);
            }
            self.tx.drop_grant(&same.id)?;
        } else if others.len() >= MOST_WITH_KEY {
            return Err(Error::Full(format!("this session or project has {MOST_WITH_KEY} such grants; revoke some")));
        } else if !self.has_room_for_a_grant()? {
            return Err(Error::Full(format!("there are {MOST_GRANTS} grants, which is the limit; revoke some")));
        }
        self.tx.save_grant(&grant)?;
        self.log(Line::grant("created", &grant, grant.approvers.reviewers.clone()))?;
        Ok(grant)
    }

    /// Counting takes long, so the last count goes on with each new grant until it reaches the limit, or until other
    /// daemons may have added many.
    fn has_room_for_a_grant(&mut self) -> Result<bool, Error> {
        let (now, Some(engine)) = (self.now(), self.engine) else { return Ok(self.tx.grant_count()? < MOST_GRANTS) };
        let is_good = |(time, count): &(Timestamp, u64)| {
            *count < MOST_GRANTS && (!engine.store.is_shared || time.until(now) < COUNT_LASTS)
        };
        let known = engine.grants_counted.lock().filter(is_good);
        let (time, count) = known.map_or_else(|| self.tx.grant_count().map(|count| (now, count)), Ok)?;
        *engine.grants_counted.lock() = Some((time, count + 1));
        Ok(count < MOST_GRANTS)
    }

    /// A request that someone has edited is no longer the call that the grant covers.
    fn release(&mut self, id: &str, check: &Check) -> Result<(), Error> {
        sessions::lock(self.tx, &check.active.policy, check.subject.caller())?;
        let (Some(mut approval), Subject::Call(call)) = (self.tx.approval(id)?, &check.subject) else { return Ok(()) };
        let check = check.in_session(self.tx)?;
        // The collection holds the yes against what was shown, so that must still be what the policy asks.
        let is_waiting =
            approval.state == State::Pending && approval.revision == 0 && self.now() < approval.expire_time();
        if !is_waiting || check.judgement.ask_reasons != approval.judgement.ask_reasons {
            return Ok(());
        }
        let Some(grant) = in_advance::use_grants(self.tx, &check.active, call, &check.judgement)? else {
            return Ok(());
        };
        approval.release(Release { grant_id: grant.id, approvers: grant.approvers }, self.now());
        self.update(&approval, State::Pending)
    }
}
