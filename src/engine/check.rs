//! What agents ask: judges a subject, and logs every decision before it is given.

use std::sync::Arc;

use tokio::time::Instant;

use super::{
    Check, Engine, Error,
    commit::Change,
    error::ensure,
    retries::Retry,
    sessions,
    settle::Progress,
    turns::take_turn,
    waiting::{Answer, Pending, Step},
    withdrawal::Withdrawal,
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

/// What one transaction makes of a check.
pub(super) enum Settlement {
    /// The decision has been logged.
    Decided(Decision),
    /// An earlier request with the same id got this.
    Repeated(Decision),
    Pending(Pending),
}

/// A request in the form in which it came. Parsed, it can take far more memory, so it is read again each time.
pub struct Request<T> {
    pub bytes: usize,
    pub read: Arc<dyn Fn() -> Result<T, Error> + Send + Sync>,
}

impl Engine {
    /// Decides on a subject. It waits for people until `deadline`, or else for as long as the approval is pending.
    pub async fn check(
        self: &Arc<Self>,
        principal: &Principal,
        request: Request<Subject>,
        deadline: Option<Instant>,
        observation: &mut Observation<'_>,
    ) -> Result<Decision, Error> {
        let mut withdrawal = Withdrawal::default();
        // Each part is boxed, so that a check that waits does not carry the state of the other.
        let first = Box::pin(self.first_step(principal, &request, deadline, &mut withdrawal, observation)).await;
        let answer = match first {
            Ok(Step::Answered(answer)) => Ok(answer),
            Ok(Step::Waiting(waiting)) => Box::pin(self.wait(&request, waiting, observation)).await,
            Err(error) => Err(error),
        };
        withdrawal.call_off();
        let Answer { decision, is_repeat } = answer.inspect_err(|error| self.count_failure(error))?;
        if !is_repeat {
            observation.decided(&decision);
        }
        Ok(decision)
    }

    async fn first_step(
        self: &Arc<Self>,
        principal: &Principal,
        request: &Request<Subject>,
        deadline: Option<Instant>,
        withdrawal: &mut Withdrawal,
        observation: &mut Observation<'_>,
    ) -> Result<Step, Error> {
        let agent = self.admit_agent(principal)?.0;
        let (engine, bytes, read) = (self.clone(), request.bytes, request.read.clone());
        // The policy is taken when the turn has come, since a freeze may come first.
        let judge = move || match (read()?, engine.active_policy()) {
            (Subject::Question(question), active) if !active.policy.routes.has(&question.route) => {
                Err(Error::Invalid(format!("the policy has no route {}", quoted(&question.route))))
            }
            (subject, active) => Ok(Check::new(subject, active).with_identity()),
        };
        let (check, turn) = take_turn(bytes, judge).await?;
        let check = check?;
        check_name(agent, check.subject.caller())?;
        observation.concerns(&check.subject);
        *withdrawal = Withdrawal::of(self, &check.subject);
        turn.finish(self.clone().decide(check, bytes, deadline, withdrawal.clone())).await
    }

    async fn decide(
        self: Arc<Self>,
        mut check: Check,
        bytes: usize,
        deadline: Option<Instant>,
        withdrawal: Withdrawal,
    ) -> Result<Step, Error> {
        check.passed = self.handovers.take(&check, clock::now);
        let decision = check.final_decision();
        let earlier_id = self.requests.earlier_id(&check, decision.as_ref())?;
        let Some(decision) = decision else {
            return Box::pin(self.first_look(check, bytes, deadline, withdrawal)).await;
        };
        if let Some(id) = earlier_id {
            let decision = Decision { id, policy_version: check.active.policy.version.clone(), ..decision };
            return Ok(Step::Answered(Answer { decision, is_repeat: true }));
        }
        if check.subject.call().is_some_and(|call| sessions::is_remembered(&check.active.policy, call)) {
            self.recent.note_activity(sessions::keys(&check.active.policy, check.subject.caller()));
        }
        let decision = self.log_decision(&check, decision, None).await?;
        self.requests.answered(&check, &decision);
        if !decision.is_plain_allow() {
            self.unsaved.add(|| check.record(&decision, clock::now()));
        }
        Ok(self.conclude(&check, decision))
    }

    /// Keeps what later checks need to know of a decision that has been logged.
    pub(super) fn conclude(&self, check: &Check, decision: Decision) -> Step {
        if decision.verdict != Verdict::Pending
            && let Subject::Call(call) = check.judgement.redact(&check.subject)
        {
            self.recent.add(&call, decision.verdict);
        }
        self.handovers.keep(check, &decision, clock::now);
        Step::Answered(Answer { decision, is_repeat: false })
    }

    /// Applies the guards to a text. Returns the id under which the log has the verdict, and the policy's version.
    pub async fn screen(
        self: &Arc<Self>,
        principal: &Principal,
        Request { bytes, read }: Request<Content>,
        observation: &mut Observation<'_>,
    ) -> Result<(String, Arc<str>, Screening), Error> {
        let (agent, active) = self.admit_agent(principal)?;
        let (id, version) = (self.decision_ids.make(None), active.policy.version.clone());
        let (screened, turn) = take_turn(bytes, move || read().map(|mut it| (active.screen(&mut it), it))).await?;
        let (screening, content) = screened?;
        check_name(agent, &content.source.caller)?;
        observation.comes_from(&content.source);
        let engine = self.clone();
        let logged = turn.finish(async move {
            engine.audit.write(&Line::content(&id, &content, &screening, &version))?;
            if Verdict::from(&screening) != Verdict::Allow {
                engine.unsaved.add(|| Record::of_content(&id, &content, &screening, &version, clock::now()));
            }
            Ok((id, version, screening))
        });
        let (id, version, screening) = logged.await.inspect_err(|error| self.count_failure(error))?;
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
    pub(super) async fn log_decision(
        &self,
        check: &Check,
        mut decision: Decision,
        settled: Option<Settled>,
    ) -> Result<Decision, Error> {
        let json = self.with_line(check, &mut decision, settled, |line| audit::encode(&line))?;
        self.audit.queue(json)?.finish_with_others().await?;
        Ok(decision)
    }

    pub(super) fn settle(
        &self,
        change: &mut Change,
        check: &Check,
        awaited: Option<&str>,
    ) -> Result<Settlement, Error> {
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
