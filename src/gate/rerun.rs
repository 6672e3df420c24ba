//! The gate at a recorded time, with answers that people have already given.

use super::{
    Answer,
    settle::{Judged, Step},
};
use crate::{
    call::Call,
    history,
    policy::{Effect, Judgement},
    store::{Stored, Tx},
};

pub struct Rerun<'a> {
    pub tx: &'a mut dyn Tx,
    pub judged: Judged,
}

/// What a person had said yes to before the call was made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InAdvance {
    Grant,
    Plan,
}

impl Rerun<'_> {
    /// Also gives what a person would be shown, if one would be asked.
    pub fn check(&mut self, in_advance: Option<InAdvance>) -> Stored<(Answer, Option<Judgement>)> {
        if let Some(answer) = self.judged.final_answer() {
            let policy = &self.judged.active.policy;
            self.judged.subject.call().map_or(Ok(()), |call| history::keep(self.tx, policy, call))?;
            return Ok((answer, None));
        }
        if let Some(yes) = in_advance.filter(|_| !self.judged.is_in_shadow()) {
            let judgement = self.weigh(None, None)?;
            if judgement.can_be_answered_in_advance() && (yes == InAdvance::Plan || judgement.effect == Effect::Ask) {
                self.count(&judgement, yes == InAdvance::Plan)?;
                let cause = judgement.cause;
                return Ok((Answer::overruling(judgement, Effect::Allow, cause, String::new()), None));
            }
        }
        Ok(match self.judged.settle(self.tx, None)?.0 {
            Step::Answer(answer) => (answer, None),
            Step::Wait(approval) => (approval.as_ref().into(), None),
            Step::Ask(judgement) => (judgement.clone().into(), Some(judgement)),
        })
    }

    /// The judgement at this moment's labels and counts. It records nothing.
    pub fn weigh(&mut self, shown: Option<&Judgement>, revised: Option<&Call>) -> Stored<Judgement> {
        let Judged { subject, active, .. } = &self.judged;
        let mut judgement = self.judged.in_session(self.tx)?.judgement.clone();
        if let Some(call) = subject.call() {
            if let Some(revised) = revised.filter(|_| judgement.effect != Effect::Deny) {
                judgement = history::in_session(self.tx, active, &call.caller)?.judge_revised(revised);
            }
            history::weigh(self.tx, &active.policy, call, &mut judgement, shown)?;
        }
        Ok(judgement)
    }

    /// For a subject that goes ahead.
    pub fn count(&mut self, judgement: &Judgement, was_seen: bool) -> Stored<()> {
        let Judged { subject, active, .. } = &self.judged;
        subject.call().map_or(Ok(()), |call| history::record(self.tx, &active.policy, call, judgement, was_seen))
    }
}
