//! Counts asks and their answers. An ask is an approval, however often its call is sent.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::SystemTime,
};

use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::suggest::{Candidates, Key, SeenCall};
use crate::{gate::Verdict, policy::Shadow, review::State};

const MOST_ROWS: usize = 5_000;
const MOST_APPROVALS: usize = 50_000;
const LONGEST_NAME: usize = 200;

#[derive(Deserialize)]
struct Entry {
    time: String,
    event: String,
    approval_id: Option<String>,
    state: Option<State>,
    verdict: Option<Verdict>,
    call: Option<SeenCall>,
    plan: Option<IgnoredAny>,
    question: Option<IgnoredAny>,
    plan_step: Option<usize>,
    shadow: Option<Shadow>,
    #[serde(default)]
    rule_ids: Vec<String>,
    #[serde(default)]
    revision: u32,
}

#[derive(Default, Serialize)]
pub struct Tally {
    pub asks: u64,
    pub approved: u64,
    /// Among the approved.
    pub edited: u64,
    pub refused: u64,
    pub expired: u64,
    pub cancelled: u64,
    /// Milliseconds to a person's answer, cut to two digits so that there are few.
    #[serde(skip)]
    waits: BTreeMap<u64, u64>,
}

impl Tally {
    /// In milliseconds.
    pub fn wait(&self, percentile: u64) -> Option<u64> {
        let (rank, mut seen) = (((self.approved + self.refused) * percentile).div_ceil(100), 0);
        self.waits.iter().find_map(|(wait, count)| {
            seen += count;
            (seen >= rank).then_some(*wait)
        })
    }

    fn end(&mut self, state: State, is_edited: bool, wait: u64) {
        match state {
            State::Pending => {}
            State::Approved => self.approved += 1,
            State::Refused => self.refused += 1,
            State::Expired => self.expired += 1,
            State::Cancelled => self.cancelled += 1,
        }
        self.edited += u64::from(is_edited && state == State::Approved);
        if matches!(state, State::Approved | State::Refused) {
            let step = 10_u64.pow(wait.max(1).ilog10().saturating_sub(1));
            *self.waits.entry(wait / step * step).or_default() += 1;
        }
    }
}

struct Open {
    time: SystemTime,
    tool: String,
    rules: Vec<String>,
    candidate: Option<Key>,
}

#[derive(Default)]
pub struct Stats {
    pub total: Tally,
    pub rules: BTreeMap<String, Tally>,
    pub tools: BTreeMap<String, Tally>,
    /// For each rule, how often it would have had each effect.
    pub shadow: BTreeMap<String, BTreeMap<String, u64>>,
    pub candidates: Candidates,
    pub unreadable_lines: u64,
    open: BTreeMap<String, Open>,
    /// Approvals whose shadow has been counted.
    shadowed: BTreeSet<String>,
}

impl Stats {
    pub fn add(&mut self, line: &[u8], since: SystemTime) {
        let entry = serde_json::from_slice::<Entry>(line).ok();
        match entry.and_then(|entry| Some((humantime::parse_rfc3339(&entry.time).ok()?, entry))) {
            None => self.unreadable_lines += 1,
            Some((time, _)) if time < since => {}
            Some((time, entry)) => match (entry.event.as_str(), entry.state) {
                ("approval", Some(State::Pending)) => self.open(time, entry),
                ("approval" | "vote", Some(state)) if state != State::Pending => self.end(time, state, &entry),
                _ => self.count_shadow(entry),
            },
        }
    }

    fn open(&mut self, time: SystemTime, entry: Entry) {
        let tool = match &entry.call {
            Some(call) => short(&call.name()),
            None if entry.plan.is_some() => "(plan)".into(),
            None if entry.question.is_some() => "(question)".into(),
            // An escalation.
            None => return,
        };
        let Some(id) = entry.approval_id else { return };
        let candidate = entry.call.and_then(|call| self.candidates.asked(call, &entry.rule_ids));
        let open = Open { time, tool, rules: rule_names(&entry.rule_ids), candidate };
        self.tally(&open, |tally| tally.asks += 1);
        if self.open.len() >= MOST_APPROVALS
            && let Some((_, Open { candidate: Some(key), .. })) = self.open.pop_first()
        {
            // Its answer will not be seen, and may be a no.
            self.candidates.answered(key, false);
        }
        self.open.insert(short(&id), open);
    }

    fn end(&mut self, time: SystemTime, state: State, entry: &Entry) {
        let Some(open) = entry.approval_id.as_ref().and_then(|id| self.open.remove(id)) else { return };
        let wait = time.duration_since(open.time).unwrap_or_default().as_millis().try_into().unwrap_or(u64::MAX);
        self.tally(&open, |tally| tally.end(state, entry.revision > 0, wait));
        if let Some(key) = open.candidate.filter(|_| state != State::Cancelled) {
            self.candidates.answered(key, state == State::Approved && entry.revision == 0);
        }
    }

    fn tally(&mut self, open: &Open, change: impl Fn(&mut Tally)) {
        change(&mut self.total);
        change(row(&mut self.tools, &open.tool));
        open.rules.iter().for_each(|rule| change(row(&mut self.rules, rule)));
    }

    fn count_shadow(&mut self, entry: Entry) {
        let Some(shadow) = entry.shadow.filter(|_| entry.verdict.is_some()) else { return };
        if let Some(id) = entry.approval_id.filter(|_| entry.plan_step.is_none()) {
            if self.shadowed.len() >= MOST_APPROVALS {
                self.shadowed.pop_first();
            }
            if !self.shadowed.insert(short(&id)) {
                return;
            }
        }
        for rule in rule_names(&shadow.rule_ids) {
            *row(&mut self.shadow, &rule).entry(shadow.effect.to_string()).or_default() += 1;
        }
    }
}

fn short(name: &str) -> String {
    name.chars().take(LONGEST_NAME).collect()
}

fn rule_names(ids: &[impl AsRef<str>]) -> Vec<String> {
    let names: BTreeSet<_> = ids.iter().map(|id| short(id.as_ref())).collect();
    if names.is_empty() { vec!["(no rule)".into()] } else { names.into_iter().collect() }
}

fn row<'a, T: Default>(rows: &'a mut BTreeMap<String, T>, name: &str) -> &'a mut T {
    let name = if rows.len() < MOST_ROWS || rows.contains_key(name) { name } else { "(others)" };
    rows.entry(name.to_owned()).or_default()
}
