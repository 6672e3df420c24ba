//! A small world of calls and policies, and what each policy means, stated apart from the daemon's code.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::support::*;

pub const MAX_ACTIONS: u32 = 4;
/// All but the last are in the group `finance`.
pub const PEOPLE: [&str; 4] = ["treasury", "controller", "payroll", "support"];

pub type People = BTreeSet<&'static str>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Act {
    pub session: &'static str,
    pub tool: &'static str,
    pub n: u8,
}

impl Act {
    pub fn random(rng: &mut Rng) -> Self {
        let tool = rng.choice(["lookup", "ship", "ship", "pay", "pay"]).unwrap();
        Self { session: rng.choice(["s1", "s2"]).unwrap(), tool, n: rng.u8(..4) }
    }

    pub fn call(self) -> Call {
        call(self.tool).args(json!({"n": self.n})).session(self.session)
    }

    pub fn is_free(self) -> bool {
        self.tool == "lookup"
    }
}

#[derive(Debug)]
pub struct Rules {
    pub edition: u32,
    denied: u8,
    /// `pay` goes to `finance` from this `n` up, so an edit can cross into the route and out of it.
    routed_from: u8,
    quorum: usize,
    departed: Option<&'static str>,
}

impl Rules {
    pub fn random(rng: &mut Rng, edition: u32) -> Self {
        let (quorum, departed) = (rng.choice([1, 2, 2]).unwrap(), rng.choice(PEOPLE).filter(|_| rng.bool()));
        Self { edition, denied: rng.u8(..6), routed_from: rng.u8(..3), quorum, departed }
    }

    pub fn policy(&self) -> String {
        let Self { edition, denied, routed_from, quorum, departed } = self;
        let entry = |name| if name == "support" { reviewers(name) } else { reviewers(&format!("{name}:finance")) };
        let people: String = PEOPLE.into_iter().filter(|name| Some(*name) != *departed).map(entry).collect();
        format!(
            "# Edition {edition}
            max_actions = {MAX_ACTIONS}
            allowed_tools = ['lookup']
            rule = [
                {{ id = 'denied', effect = 'deny', args.n = {{ equals = {denied} }} }},
                {{ id = 'dear', effect = 'ask', tools = ['pay'], args.n = {{ gte = {routed_from} }}, route = 'payments' }},
                {{ id = 'rush', effect = 'ask', tools = ['rush'], route = 'brief' }},
            ]
            approval.timeout = '1h'
            routes.payments = {{ reviewers = ['finance'], quorum = {quorum} }}
            routes.brief = {{ timeout = '50ms' }}
            {people}"
        )
    }

    pub fn denies(&self, act: Act) -> bool {
        act.n == self.denied
    }

    fn is_routed(&self, act: Act) -> bool {
        act.tool == "pay" && act.n >= self.routed_from
    }

    pub fn quorum_for(&self, act: Act) -> usize {
        if self.is_routed(act) { self.quorum } else { 1 }
    }

    #[track_caller]
    pub fn assert_may_approve(&self, people: &People, act: Act) {
        assert!(!self.denies(act), "{act:?} got round a deny in {self:?}");
        let counts = |name: &&&str| Some(**name) != self.departed && !(self.is_routed(act) && **name == "support");
        assert!(
            people.iter().filter(counts).count() >= self.quorum_for(act),
            "{people:?} cannot pass {act:?} in {self:?}"
        );
    }
}
