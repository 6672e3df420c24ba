//! What agents ask: judges a subject, waits for people, and logs every decision before it is given.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep, sleep_until};

use super::{
    Check, Engine, Error,
    blocking::{run_blocking, run_blocking_if_large},
    clearing::Withdrawal,
    commit::Change,
    error::ensure,
    retries::Retry,
    sessions,
    settle::Progress,
};
use crate::{
    audit,
    call::{Caller, Subject},
    clock,
    model::{
        Approval, Decision, Principal, Receipt, Record, State, Verdict,
        line::{Basis, Line, Settled},
    },
    policy::{ActivePolicy, Content, Judgement, Overrides, Screening},
    store::Tx,
    telemetry::{ErrorSource, Observation},
    text::quoted,
};

/// A waiting call looks at the store this often, in case an announcement was lost.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);
const SLEEP_WITHOUT_STORE: Duration = Duration::from_secs(2);

/// What one transaction makes of a check.
enum Settlement {
    /// The decision has been logged.
    Decided(Decision),
    /// An earlier request with the same id got this.
    Repeated(Decision),
    Pending(Pending),
}

struct Pending {
    decision: Decision,
    settled: Settled,
    expire_time: Instant,
}

impl Engine {
    /// Decides on the subject that `read` gives, in a request of this many bytes. It waits for people until `deadline`, or
    /// else for as long as the approval is pending.
    pub async fn check(
        self: &Arc<Self>,
        principal: &Principal,
        bytes: usize,
        read: impl FnOnce() -> Result<Subject, Error> + Send + 'static,
        deadline: Option<Instant>,
        observation: &mut Observation<'_>,
    ) -> Result<Decision, Error> {
        let (agent, active) = self.admit_agent(principal)?;
        let judge = move || match read()? {
            Subject::Question(question) if !active.policy.routes.has(&question.route) => {
                Err(Error::Invalid(format!("the policy has no route {}", quoted(&question.route))))
            }
            subject => Ok(Check::new(subject, active).with_identity()),
        };
        let mut check = run_blocking_if_large(bytes, judge).await??;
        check_name(agent, check.subject.caller())?;
        observation.concerns(&check.subject);
        check.passed = self.handovers.take(&check, clock::now);
        let decision = check.final_decision();
        let earlier_id = self.requests.earlier_id(&check, decision.as_ref())?;
        let answer = match (decision, earlier_id) {
            (Some(decision), Some(id)) => {
                Ok((Decision { id, policy_version: check.active.policy.version.clone(), ..decision }, true))
            }
            (Some(decision), None) => {
                if check.subject.call().is_some_and(|call| sessions::is_remembered(&check.active.policy, call)) {
                    self.recent.note_activity(sessions::keys(&check.active.policy, check.subject.caller()));
                }
                self.log_decision(&check, decision, None).await.map(|decision| {
                    self.requests.answered(&check, &decision);
                    if !decision.is_plain_allow() {
                        self.unsaved.add(|| check.record(&decision, clock::now()));
                    }
                    (decision, false)
                })
            }
            // This is boxed, so that a check that needs no store does not carry its state.
            (None, _) => {
                let mut withdrawal = Withdrawal::default();
                let answer = Box::pin(self.wait(principal, &mut check, deadline, &mut withdrawal, observation)).await;
                withdrawal.call_off();
                answer
            }
        };
        let (decision, is_repeat) = answer.inspect_err(|error| self.count_failure(error))?;
        if is_repeat {
            return Ok(decision);
        }
        if decision.verdict != Verdict::Pending
            && let Subject::Call(call) = check.judgement.redact(&check.subject)
        {
            self.recent.add(&call, decision.verdict);
        }
        self.handovers.keep(&check, &decision, clock::now);
        observation.decided(&decision);
        Ok(decision)
    }

    /// Applies the guards to a text. Returns the id under which the log has the verdict, and the policy's version.
    pub async fn screen(
        &self,
        principal: &Principal,
        content: Content,
        observation: &mut Observation<'_>,
    ) -> Result<(String, Arc<str>, Screening), Error> {
        let (agent, active) = self.admit_agent(principal)?;
        check_name(agent, &content.source.caller)?;
        observation.comes_from(&content.source);
        let (id, version) = (self.decision_ids.make(None), active.policy.version.clone());
        let screened = run_blocking_if_large(content.text.len(), move || (active.screen(&content), content));
        let (screening, content) = screened.await?;
        let logged = self.audit.write(&Line::content(&id, &content, &screening, &version)).map_err(Error::from);
        logged.inspect_err(|error| self.count_failure(error))?;
        if Verdict::from(&screening) != Verdict::Allow {
            self.unsaved.add(|| Record::of_content(&id, &content, &screening, &version, clock::now()));
        }
        observation.screened(&id, &version, &screening);
        Ok((id, version, screening))
    }

    pub fn count_too_large(&self) {
        self.metrics.failed(ErrorSource::Size);
    }

    pub(super) fn count_failure(&self, error: &Error) {
        if let Some(source) = error.source_of_failure() {
            self.metrics.failed(source);
        }
    }

    /// Logs a decision that changed nothing. Checks that arrive together share the write.
    async fn log_decision(
        &self,
        check: &Check,
        mut decision: Decision,
        settled: Option<Settled>,
    ) -> Result<Decision, Error> {
        let json = self.with_line(check, &mut decision, settled, |line| audit::encode(&line))?;
        self.audit.queue(json)?.finish_with_others().await?;
        Ok(decision)
    }

    /// Leaves in `check` the judgement that the decision rests on. This also returns whether the decision is a repeat.
    async fn wait(
        self: &Arc<Self>,
        principal: &Principal,
        check: &mut Check,
        deadline: Option<Instant>,
        withdrawal: &mut Withdrawal,
        observation: &mut Observation<'_>,
    ) -> Result<(Decision, bool), Error> {
        // Listening starts before the store is read, so that no change falls between the two.
        let mut waiter = self.notifier.waiter(check.subject.digest());
        let mut last: Option<Pending> = None;
        loop {
            let active = self.active_policy();
            if !active.is(&check.active) {
                let subject = check.subject.clone();
                *check = run_blocking(move || Check::new(subject, active)).await?;
            }
            let (copy, awaited) = (check.clone(), last.as_ref().and_then(|last| last.decision.approval_id.clone()));
            let settlement = self.commit(move |engine, change| engine.settle(change, &copy, awaited.as_deref())).await;
            let (pending, pause) = match (settlement, last) {
                (Ok(Settlement::Decided(decision)), _) => return Ok((decision, false)),
                (Ok(Settlement::Repeated(decision)), _) => return Ok((decision, true)),
                (Ok(Settlement::Pending(pending)), _) => {
                    let time_left = pending.expire_time.saturating_duration_since(Instant::now());
                    (pending, time_left.min(LONGEST_SLEEP))
                }
                (Err(Error::Store(_) | Error::NoRoomInLog(_)), Some(last)) if Instant::now() < last.expire_time => {
                    (last, SLEEP_WITHOUT_STORE)
                }
                (Err(error), _) => return Err(error),
            };
            let may_wait = deadline.is_none_or(|deadline| Instant::now() < deadline);
            let looks_again = match waiter.as_mut().filter(|_| may_wait) {
                None => false,
                Some(waiter) => {
                    observation.waits_for(pending.decision.approval_id.as_deref());
                    withdrawal.set(self, principal, &check.subject, &pending.decision);
                    tokio::select! {
                        biased;
                        () = self.stopping.cancelled() => false,
                        () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => false,
                        () = waiter.changed() => true,
                        () = sleep(pause) => true,
                    }
                }
            };
            if !looks_again {
                return Ok((self.log_decision(check, pending.decision, Some(pending.settled)).await?, false));
            }
            last = Some(pending);
        }
    }

    fn settle(&self, change: &mut Change, check: &Check, awaited: Option<&str>) -> Result<Settlement, Error> {
        let progress = match change.retry(check)? {
            Retry::Repeat(decision) => return Ok(Settlement::Repeated(*decision)),
            Retry::Denied(judgement) => Progress::Decided((*judgement).into()),
            Retry::New => check.settle(change, awaited)?,
        };
        let approval = match progress {
            Progress::Decided(mut decision) => {
                let settled = self.audit.settled(change.now());
                self.with_line(check, &mut decision, Some(settled), |line| change.log(line))?;
                change.keep_answer(check, Some(&decision))?;
                change.await_report(&decision)?;
                if !decision.is_plain_allow() {
                    change.record_decision(check, &decision)?;
                }
                return Ok(Settlement::Decided(decision));
            }
            Progress::Waiting(approval) => *approval,
            Progress::MustAsk(judgement) => {
                // A freeze that this check has not seen yet has already cancelled the approvals that it found.
                let overrides: Arc<Overrides> = Arc::new(change.tx.overrides()?.into_iter().collect());
                if overrides.freeze(check.subject.caller()).is_some() {
                    let frozen = Check::new(check.subject.clone(), ActivePolicy { overrides, ..check.active.clone() });
                    return self.settle(change, &frozen, None);
                }
                self.open_approval(change, check, judgement)?
            }
        };
        if awaited.is_none() {
            change.keep_answer(check, None)?;
        }
        Ok(Settlement::Pending(Pending {
            decision: (&approval).into(),
            settled: self.audit.settled(change.now()),
            expire_time: Instant::now() + change.now().until(approval.expire_time()),
        }))
    }

    fn open_approval(&self, change: &mut Change, check: &Check, judgement: Judgement) -> Result<Approval, Error> {
        let (caller, now) = (check.subject.caller(), change.now());
        let mut approval = Approval::new(check.subject.clone(), judgement.clone(), now);
        approval.before = self.recent.of(caller);
        if let Some(Receipt::Refused(vote)) = change.tx.receipt(Receipt::key_of_refusal(&check.subject))? {
            approval.refused_before = Some(vote);
        }
        approval.ask_about(judgement, &check.active.policy, now);
        approval.offer_similar(&check.active);
        change.save(&approval, State::Pending)?;
        self.check_backlog(change.tx, caller)?;
        let (subject, settled) = (&approval.judgement.redact(&approval.subject), Some(self.audit.settled(now)));
        let basis = Basis { subject, active: &check.active, judgement: &check.judgement, settled };
        change.log(Line::opening(&basis, &approval))?;
        Ok(approval)
    }

    /// Gives the decision its id and its policy's version, and hands its audit line to `write`.
    fn with_line<T>(
        &self,
        check: &Check,
        decision: &mut Decision,
        settled: Option<Settled>,
        write: impl FnOnce(Line) -> T,
    ) -> T {
        let Check { subject, active, judgement, .. } = check;
        decision.id = self.decision_ids.make(subject.call().filter(|_| decision.lets_run()).map(|call| &call.caller));
        decision.policy_version = active.policy.version.clone();
        write(Line::decision(&Basis { subject: &judgement.redact(subject), active, judgement, settled }, decision))
    }

    fn check_backlog(&self, tx: &mut dyn Tx, caller: &Caller) -> Result<(), Error> {
        let full = |limit: String| {
            Error::Full(format!("too many approvals are pending: {limit}; wait until some are answered"))
        };
        let super::Settings { max_pending_per_session, max_pending, max_pending_bytes, .. } = self.settings;
        if tx.pending_in_session(caller.session_digest())? > max_pending_per_session {
            return Err(full(format!(
                "the limit for one session is {max_pending_per_session} (--max-pending-per-session)"
            )));
        }
        let backlog = tx.pending_roughly()?;
        if backlog.count > max_pending {
            Err(full(format!("the limit in all is {max_pending} (--max-pending)")))
        } else if backlog.bytes > max_pending_bytes {
            Err(full(format!("the limit in all is {max_pending_bytes} bytes (--max-pending-size)")))
        } else {
            Ok(())
        }
    }
}

fn check_name(agent: &str, caller: &Caller) -> Result<(), Error> {
    ensure(caller.agent == agent, "an agent can ask only in its own name")
}
