//! The routes that send an ask to some of the reviewers.
//!
//! The default route applies if no route applies by risk and some reason to ask names no route. Beside other routes it
//! is left out if any one reviewer satisfies it, unless they let the requester answer where it would not. A prose step
//! of a plan takes the default route, and a step with `input` or `external` meets its routes when its call is made.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{AskReason, Judgement, team::owns};
use crate::call::Risk;

pub const DEFAULT_ROUTE: &str = "default";
/// A route's member that stands for the request's `user`.
pub const REQUESTER: &str = "@requester";

/// Who must approve, and where they are told. An approval stores its routes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Route {
    pub name: Arc<str>,
    /// Names and groups. Empty takes any reviewer.
    pub reviewers: Vec<String>,
    pub quorum: usize,
    pub timeout: Duration,
    pub channels: Vec<Arc<str>>,
    pub escalation: Option<Escalation>,
    pub escalated: bool,
    /// Where it takes any reviewer, those of these teams count too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub teams: Vec<Arc<str>>,
    /// The request's `user` does not count on it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub excludes_requester: bool,
}

/// Who else is asked if a route stays silent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Escalation {
    pub after: Duration,
    pub channels: Vec<Arc<str>>,
    pub reviewers: Vec<String>,
}

pub struct Routes {
    pub(super) default: Route,
    pub(super) named: BTreeMap<Arc<str>, (Route, Vec<Risk>)>,
    /// From the id of a rule to the name of its route.
    pub(super) by_rule: HashMap<Arc<str>, Arc<str>>,
}

impl Route {
    /// The names and groups that count now. If there are none, any reviewer counts.
    pub fn members(&self) -> impl Iterator<Item = &String> {
        let added = self.escalation.iter().filter(|_| self.escalated && !self.reviewers.is_empty());
        self.reviewers.iter().chain(added.flat_map(|escalation| &escalation.reviewers))
    }

    /// Whether the request's `user` counts on it, now or once it has escalated.
    pub fn takes_requester(&self) -> bool {
        let later = self.escalation.iter().flat_map(|escalation| &escalation.reviewers);
        self.reviewers.iter().chain(later).any(|member| member == REQUESTER)
    }
}

impl Routes {
    pub fn has(&self, name: &str) -> bool {
        name.is_empty() || name == DEFAULT_ROUTE || self.named.contains_key(name)
    }

    /// The routes that must all be satisfied to answer what `judgement` asks. There are none if it does not ask.
    pub fn of(&self, judgement: &Judgement) -> Vec<Route> {
        let (mut names, mut default_asks_for_more) = (BTreeSet::new(), false);
        // A step that will need an approval of its own meets its routes then.
        let is_put_off = |step: &&Judgement| step.ask_reasons.iter().any(AskReason::needs_own_approval);
        let steps = judgement.steps.iter().filter(|step| !is_put_off(step));
        for (ask_reason, risk) in [judgement].into_iter().chain(steps).flat_map(Judgement::asks) {
            let by_risk = || self.named.iter().filter(|(_, (_, risks))| risks.contains(&risk)).map(|(name, _)| &**name);
            let own = match ask_reason {
                AskReason::Question(route) => Some(&**route),
                AskReason::Plan => Some(DEFAULT_ROUTE),
                _ => {
                    names.extend(by_risk());
                    let by_rule = ask_reason.rule_id().and_then(|id| self.by_rule.get(id));
                    by_rule.map(|name| &**name).or_else(|| by_risk().next())
                }
            };
            let name = own.filter(|name| self.named.contains_key(*name)).unwrap_or(DEFAULT_ROUTE);
            default_asks_for_more |= name == DEFAULT_ROUTE && *ask_reason != AskReason::Input;
            names.insert(name);
        }
        if names.is_empty() && judgement.steps.iter().any(|step| is_put_off(&step)) {
            names.insert(DEFAULT_ROUTE);
        }
        let may_answer =
            |team: &&Arc<str>| judgement.with_steps().flat_map(|it| &it.ask_reasons).all(|it| is_up_to(team, it));
        let teams: Vec<_> = judgement.teams.iter().filter(may_answer).cloned().collect();
        // Whoever satisfies another route would satisfy this one, and a second person is not what it is for. A requester
        // is no reviewer, and stands in for one only to fill in fields.
        let is_as_strict = |route: &Route| match route.takes_requester() {
            true => !default_asks_for_more,
            false => route.excludes_requester || !self.default.excludes_requester,
        };
        let stands_in = |name: &&str| {
            self.named.get(*name).is_some_and(|(route, _)| is_as_strict(route))
                && judgement.teams.iter().all(|it| !owns(it, name) || teams.contains(it))
        };
        if names.iter().any(stands_in) && self.default.reviewers.is_empty() && self.default.quorum == 1 {
            names.remove(DEFAULT_ROUTE);
        }
        let route = |name| self.named.get(name).map_or(&self.default, |(route, _)| route).clone();
        names.into_iter().map(|name| Route { teams: teams.clone(), ..route(name) }).collect()
    }

    /// The routes that these rules name, or else the default one.
    pub fn of_rules(&self, ids: &BTreeSet<Arc<str>>) -> Vec<&Route> {
        let named = ids.iter().filter_map(|id| Some(&self.named.get(self.by_rule.get(id)?)?.0));
        Some(Vec::from_iter(named)).filter(|routes| !routes.is_empty()).unwrap_or_else(|| vec![&self.default])
    }

    pub fn take_requesters(&self) -> bool {
        self.named.values().map(|(route, _)| route).chain([&self.default]).any(Route::takes_requester)
    }
}

/// A team's people may answer what the team could have allowed, and not what the root asks about.
fn is_up_to(team: &str, reason: &AskReason) -> bool {
    let is_roots = matches!(reason, AskReason::Unreadable | AskReason::MaxActions | AskReason::Operator);
    !is_roots && reason.rule_id().is_none_or(|id| owns(team, id))
}
