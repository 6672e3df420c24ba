//! Turns the call that was sent into the one that would run, which is the one that is judged. It applies rewrites and
//! masks, and drops the arguments that a person is to fill in.

use std::{borrow::Cow, sync::Arc};

use super::{
    Cause, Judgement, Policy, Stage,
    guard::{Guard, Scan},
    matcher::{Fit, MatchContext},
    rewrite::disagreement,
};
use crate::{
    call::{Call, Field, canonical},
    text::fold,
};

/// What preparing a call did.
#[derive(Default)]
pub struct Preparation {
    /// The canonical arguments, if they differ from the ones that were sent.
    changed: Option<Arc<str>>,
    /// The arguments that were sent, with what guards found in them masked.
    redacted: Option<Arc<str>>,
    /// The rewrites and guards that changed something.
    ids: Vec<Arc<str>>,
    refusal: Option<(Cause, Vec<Arc<str>>, String)>,
}

impl Policy {
    /// `unfilled` holds the fields for which the model's values are dropped.
    pub(super) fn prepare<'a>(&self, sent: &MatchContext<'a>, unfilled: &[Field]) -> (Cow<'a, Call>, Preparation) {
        let (mut call, mut done) = (Cow::Borrowed(sent.call), Preparation::default());
        self.rewrite(sent, &mut call, &mut done);
        for field in unfilled {
            call.to_mut().arguments.retain(|name, _| fold(name) != fold(&field.name));
        }
        if !self.guards.is_empty() {
            self.guard(sent, &mut call, &mut done);
        }
        if matches!(&call, Cow::Owned(call) if call.arguments != sent.call.arguments) {
            done.changed = Some(call.arguments_json().into());
        }
        (call, done)
    }

    /// Each rewrite is matched against the call as it was sent, so that their order does not matter.
    fn rewrite(&self, sent: &MatchContext, call: &mut Cow<Call>, done: &mut Preparation) {
        let matching: Vec<_> = self.rewrites.iter().filter(|it| it.matchers.fit_call(sent) != Fit::No).collect();
        for (position, rewrite) in matching.iter().enumerate() {
            for other in matching.iter().take(position) {
                if let Some(path) = disagreement(&rewrite.changes, &other.changes) {
                    let reason = format!("The rewrites `{}` and `{}` disagree about `{path}`.", other.id, rewrite.id);
                    done.refusal = Some((Cause::Rule, vec![other.id.clone(), rewrite.id.clone()], reason));
                    return;
                }
            }
            let before = call.arguments.clone();
            if let Err(reason) = rewrite.apply(call.to_mut()) {
                done.refusal = Some((Cause::Rule, vec![rewrite.id.clone()], reason));
                return;
            }
            done.ids.extend((call.arguments != before).then(|| rewrite.id.clone()));
        }
    }

    fn guard(&self, sent: &MatchContext, call: &mut Cow<Call>, done: &mut Preparation) {
        let applies = |guard: &&Guard| guard.applies(Stage::Arguments, &sent.call.caller.agent, Some(&sent.name));
        let guards = || self.guards.iter().map(Arc::as_ref).filter(applies);
        let mut masking = Scan::new(guards().filter(|guard| guard.masks));
        let mut denying = Scan::new(guards().filter(|guard| !guard.masks));
        if let Some(masked) = masking.arguments(&call.arguments) {
            call.to_mut().arguments = masked;
            done.ids.extend(masking.ids());
        }
        if denying.arguments(&call.arguments).is_some() {
            let reason = format!("{} in the arguments, so the call is denied.", denying.summary());
            done.refusal = Some((Cause::Guard, denying.ids(), reason));
        }
        if matches!(call, Cow::Owned(_)) || done.refusal.is_some() {
            done.redacted = Scan::new(guards()).arguments(&sent.call.arguments).map(|it| canonical(&it).into());
        }
    }
}

impl Preparation {
    pub fn add_to(&self, judgement: &mut Judgement) {
        if let Some((cause, ids, reason)) = &self.refusal {
            judgement.deny(*cause, reason.clone(), ids.clone());
        } else if !self.ids.is_empty() {
            judgement.reason = format!("{} `{}` changed the arguments.", judgement.reason, self.ids.join("`, `"));
            judgement.rule_ids.extend(self.ids.iter().cloned());
        }
        judgement.arguments = self.changed.clone();
        judgement.redacted = self.redacted.clone();
    }
}
