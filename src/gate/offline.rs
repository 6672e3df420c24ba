//! The gate with its state in memory and no person: for `eval`, `explain` and a policy's own tests.

use std::{path::Path, sync::Arc};

use super::{
    Answer,
    settle::{Judged, Step},
};
use crate::{
    call::{Call, Subject},
    policy::{
        ActivePolicy, Policy,
        file::{self, Example, Files, Problems},
    },
    store::{StoreError, Stored, sqlite::Sqlite},
};

pub struct Offline {
    active: ActivePolicy,
    /// Made when first needed.
    store: Option<Sqlite>,
}

impl Offline {
    pub fn new(policy: &Arc<Policy>) -> Self {
        Self { active: ActivePolicy::new(policy.clone(), Arc::default()), store: None }
    }

    /// A call that asks is left unanswered.
    pub fn check(&mut self, call: &Call) -> Stored<Answer> {
        let judged = Judged::new(Subject::Call(call.clone().into()), self.active.clone());
        if let Some(answer) = judged.final_answer() {
            return Ok(answer);
        }
        let store = match &mut self.store {
            Some(store) => store,
            none => none.insert(Sqlite::in_memory().map_err(|error| StoreError(error.to_string()))?),
        };
        Ok(match judged.settle(&mut store.tx(), None)?.0 {
            Step::Answer(answer) => answer,
            Step::Wait(approval) => approval.as_ref().into(),
            Step::Ask(judgement) => judgement.into(),
        })
    }

    fn try_example(mut self, example: &Example) -> Stored<Answer> {
        // Tests say what the policy would do, so that they also hold in shadow mode.
        self.active.enforces = true;
        example.before.iter().try_for_each(|call| self.check(call).map(drop))?;
        self.check(&example.call)
    }
}

/// Compiles a policy and runs its tests, of which it also gives the number. Nothing comes of one that fails either.
pub fn load_policy(
    path: Option<&Path>,
    files: &mut dyn Files,
    problems: &mut Problems,
) -> Option<(Arc<Policy>, usize)> {
    let compiled = file::compile(path, files, problems)?;
    let mut tests = 0;
    for (policy, examples) in &compiled.suites {
        for example @ Example { name, location, expect, .. } in examples {
            tests += 1;
            let answer = problems.check(location, Offline::new(policy).try_example(example))?;
            if answer.effect() != *expect {
                let message = format!("the test \"{name}\" expects `{expect}` and gets `{}`", answer.effect());
                problems.error(location, message).help(answer.reason);
            }
        }
    }
    (!problems.has_errors()).then_some((compiled.policy, tests))
}
