//! The gate with its state in memory and no person: for `eval` and for a policy's own tests.

use std::{path::Path, sync::Arc};

use super::{
    Answer,
    settle::{Settlement, Step, is_final},
};
use crate::{
    call::Call,
    policy::{
        Policy,
        file::{self, Example, Files, Problems},
    },
    store::{StoreError, Stored, sqlite::Sqlite},
};

pub struct Offline<'a> {
    policy: &'a Policy,
    /// Made when first needed.
    store: Option<Sqlite>,
}

impl<'a> Offline<'a> {
    pub fn new(policy: &'a Policy) -> Self {
        Self { policy, store: None }
    }

    /// A call that asks is left unanswered.
    pub fn check(&mut self, call: &Call) -> Stored<Answer> {
        let judgement = self.policy.judge(call);
        if is_final(self.policy, call, &judgement) {
            return Ok(judgement.into());
        }
        let store = match &mut self.store {
            Some(store) => store,
            none => none.insert(Sqlite::in_memory().map_err(|error| StoreError(error.to_string()))?),
        };
        let mut settlement = Settlement { tx: &mut store.tx(), policy: self.policy, call, changed: vec![] };
        Ok(match settlement.settle(judgement, None)? {
            Step::Answer(answer) => answer,
            Step::Wait(approval) => approval.as_ref().into(),
            Step::Ask(judgement) => judgement.into(),
        })
    }

    fn try_example(mut self, example: &Example) -> Stored<Answer> {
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
        for example @ Example { name, place, expect, .. } in examples {
            tests += 1;
            let answer = problems.check(place, Offline::new(policy).try_example(example))?;
            if answer.effect() != *expect {
                let message = format!("the test \"{name}\" expects `{expect}` and gets `{}`", answer.effect());
                problems.error(place, message).help(answer.reason);
            }
        }
    }
    (!problems.has_errors()).then_some((compiled.policy, tests))
}
