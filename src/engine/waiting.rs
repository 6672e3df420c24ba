//! Holds a check while people are asked, and looks at the store whenever its approval or the policy changes.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::Semaphore,
    time::{Instant, sleep_until, timeout},
};

use super::{
    Check, Engine, Error,
    check::{Request, Settlement},
    commit::Change,
    handover::Passed,
    notifier::Waiter,
    turns::take_turn,
    withdrawal::Withdrawal,
};
use crate::{
    call::Subject,
    model::{Decision, line::Settled},
    policy::ActivePolicy,
    store::{self, StoreError},
    telemetry::Observation,
};

/// A waiting call looks at the store this often, in case an announcement was lost.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);
const SLEEP_WITHOUT_STORE: Duration = Duration::from_secs(2);

const MOST_AWAKE: usize = 256;

/// Bounds the checks that are in parsed form, since thousands may come or wake at once.
pub struct Awake {
    at_store: Semaphore,
    /// These only write their line, and a slow store must not hold them past their deadlines.
    at_end: Semaphore,
}

impl Default for Awake {
    fn default() -> Self {
        Self { at_store: Semaphore::new(MOST_AWAKE), at_end: Semaphore::new(MOST_AWAKE) }
    }
}

/// How far a check has come.
#[expect(clippy::large_enum_variant, reason = "nearly every step is an answer, which a box would slow")]
pub enum Step {
    Answered(Answer),
    Waiting(Box<Waiting>),
}

/// A decision that has been logged.
pub struct Answer {
    pub decision: Decision,
    /// An earlier request with the same id got it.
    pub is_repeat: bool,
}

pub struct Pending {
    pub decision: Decision,
    pub settled: Settled,
    pub expire_time: Instant,
}

/// What a check keeps while it waits. Its subject is no part of that, since many may wait and each may be large.
pub struct Waiting {
    /// This is absent if there is no room to wait.
    waiter: Option<Waiter>,
    deadline: Option<Instant>,
    /// The policy that judged it last.
    active: ActivePolicy,
    passed: Option<Arc<Passed>>,
    /// These two stay as the first policy set them, so that the call's digest stays.
    note_arguments: Vec<String>,
    ignores_folders: bool,
    withdrawal: Withdrawal,
    /// This is absent until the check has had its first look at the store.
    pending: Option<Pending>,
    next_look: Instant,
}

impl Waiting {
    fn new(check: &Check, waiter: Option<Waiter>, deadline: Option<Instant>, withdrawal: Withdrawal) -> Box<Self> {
        let call = check.subject.call();
        Box::new(Self {
            waiter,
            deadline,
            active: check.active.clone(),
            passed: check.passed.clone(),
            note_arguments: call.map(|call| call.note_arguments.clone()).unwrap_or_default(),
            ignores_folders: call.is_some_and(|call| call.ignores_folders),
            withdrawal,
            pending: None,
            next_look: Instant::now(),
        })
    }

    fn approval_id(&self) -> Option<&str> {
        self.pending.as_ref()?.decision.approval_id.as_deref()
    }

    /// Returns what reads the request and judges it again, by the policy that `in_force` gives at that time.
    fn judge<F: Fn() -> ActivePolicy>(
        &self,
        request: &Request<Subject>,
        in_force: F,
    ) -> impl Fn() -> Result<Check, Error> + use<F> {
        let (read, earlier, passed) = (request.read.clone(), self.active.clone(), self.passed.clone());
        let (note_arguments, ignores_folders) = (self.note_arguments.clone(), self.ignores_folders);
        move || {
            let (mut subject, active) = (read()?, in_force());
            if let Subject::Call(call) = &mut subject {
                let call = Arc::make_mut(call);
                (call.note_arguments, call.ignores_folders) = (note_arguments.clone(), ignores_folders);
            }
            Ok(Check { passed: passed.clone().filter(|_| active.is(&earlier)), ..Check::new(subject, active) })
        }
    }
}

impl Engine {
    pub(super) async fn first_look(
        self: &Arc<Self>,
        mut check: Check,
        bytes: usize,
        deadline: Option<Instant>,
        withdrawal: Withdrawal,
    ) -> Result<Step, Error> {
        // Listening starts before the policy and the store are read, so that no change falls between the two.
        let (waiter, active) = (self.notifier.waiter(check.subject.digest(), bytes), self.active_policy());
        if !active.is(&check.active) {
            check = Check::new(check.subject, active);
        }
        let waiting = Waiting::new(&check, waiter, deadline, withdrawal);
        let Ok(_awake) = self.awake.at_store.try_acquire() else { return Ok(Step::Waiting(waiting)) };
        self.look_at_store(check, waiting).await
    }

    pub(super) async fn wait(
        self: &Arc<Self>,
        request: &Request<Subject>,
        mut waiting: Box<Waiting>,
        observation: &mut Observation<'_>,
    ) -> Result<Answer, Error> {
        loop {
            if let Some(id) = waiting.approval_id() {
                observation.waits_for(id);
            }
            let looks_again = waiting.pending.is_none() || self.sleep(&mut waiting).await;
            let awake = if looks_again { &self.awake.at_store } else { &self.awake.at_end };
            let Ok(_awake) = timeout(store::LONGEST_WAIT, awake.acquire()).await else {
                waiting.next_look = Instant::now();
                if looks_again && waiting.pending.as_ref().is_some_and(|it| waiting.next_look < it.expire_time) {
                    continue;
                }
                return Err(StoreError("too many checks wait for it".into()).into());
            };
            match Box::pin(self.wake(request, waiting, looks_again)).await? {
                Step::Waiting(still) => waiting = still,
                Step::Answered(answer) => return Ok(answer),
            }
        }
    }

    /// Returns false if the wait is over.
    async fn sleep(&self, Waiting { waiter, deadline, next_look, .. }: &mut Waiting) -> bool {
        let Some(waiter) = waiter else { return false };
        tokio::select! {
            biased;
            () = self.stopping.cancelled() => false,
            () = sleep_until(deadline.map_or(*next_look, |deadline| deadline.min(*next_look))) => {
                deadline.is_none_or(|deadline| Instant::now() < deadline)
            }
            () = waiter.changed() => true,
        }
    }

    async fn wake(
        self: &Arc<Self>,
        request: &Request<Subject>,
        mut waiting: Box<Waiting>,
        looks_again: bool,
    ) -> Result<Step, Error> {
        // A wait that is over is logged with the judgement that it rested on.
        let (engine, earlier) = (self.clone(), waiting.active.clone());
        let in_force = move || if looks_again { engine.active_policy() } else { earlier.clone() };
        let (check, turn) = take_turn(request.bytes, waiting.judge(request, in_force)).await?;
        let (engine, check) = (self.clone(), check?);
        (waiting.active, waiting.passed) = (check.active.clone(), check.passed.clone());
        let rest = async move {
            match waiting.pending.take_if(|_| !looks_again) {
                Some(pending) => engine.answer_pending(&check, pending).await,
                None => engine.look_at_store(check, waiting).await,
            }
        };
        turn.finish(rest).await
    }

    async fn look_at_store(self: &Arc<Self>, check: Check, mut waiting: Box<Waiting>) -> Result<Step, Error> {
        let check = Arc::new(check);
        let (shared, awaited) = (check.clone(), waiting.approval_id().map(str::to_owned));
        let withdrawal = waiting.withdrawal.clone();
        let settle = move |engine: &Engine, change: &mut Change| {
            let settlement = engine.settle(change, &shared, awaited.as_deref())?;
            if let Settlement::Pending(pending) = &settlement {
                withdrawal.set(pending.decision.approval_id.as_deref());
            }
            Ok(settlement)
        };
        let settlement = self.commit(settle).await;
        let (pending, next_look) = match (settlement, waiting.pending.take()) {
            (Ok(Settlement::Decided(decision)), _) => return Ok(self.conclude(&check, decision)),
            (Ok(Settlement::Repeated(decision)), _) => return Ok(Step::Answered(Answer { decision, is_repeat: true })),
            (Ok(Settlement::Pending(pending)), _) => {
                let next_look = pending.expire_time.min(Instant::now() + LONGEST_SLEEP);
                (pending, next_look)
            }
            (Err(Error::Store(_) | Error::NoRoomInLog(_)), Some(last)) if Instant::now() < last.expire_time => {
                (last, Instant::now() + SLEEP_WITHOUT_STORE)
            }
            (Err(error), _) => return Err(error),
        };
        if waiting.waiter.is_none() || waiting.deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            return self.answer_pending(&check, pending).await;
        }
        (waiting.pending, waiting.next_look) = (Some(pending), next_look);
        Ok(Step::Waiting(waiting))
    }

    async fn answer_pending(&self, check: &Check, Pending { decision, settled, .. }: Pending) -> Result<Step, Error> {
        Ok(self.conclude(check, self.log_decision(check, decision, Some(settled)).await?))
    }
}
