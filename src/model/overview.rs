//! Counts of the stored decisions: over time, by how long people took, and by what asks.

use std::{collections::HashMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Record, State, Verdict, record::RecordKind};
use crate::time::Timestamp;

/// Agents choose their tools' names, so there may be any number. Those first met after this many are not ranked.
const MOST_NAMES: usize = 10_000;
const MOST_RULES: usize = 8;
/// With fewer asks, "always" says nothing.
const FEWEST_FOR_ALWAYS: u64 = 3;

/// The little of a record that an overview counts. The store keeps it apart, so that counting reads no record.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Brief {
    /// The answer, the milliseconds until it, the tool unless it was a plan or a question, and the rules that asked.
    Ask(Answer, Option<u64>, Option<String>, Vec<Arc<str>>),
    Denial,
    Other,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Yes,
    Revised,
    /// It was refused, or ended with no answer.
    No,
}

impl Record {
    pub fn brief(&self) -> Brief {
        let Some(ask) = &self.ask else {
            return if self.verdict == Verdict::Deny { Brief::Denial } else { Brief::Other };
        };
        let answer = match ask.state {
            State::Approved if ask.is_revised => Answer::Revised,
            State::Approved => Answer::Yes,
            _ => Answer::No,
        };
        let tool = (self.kind == RecordKind::Call).then(|| self.tool.clone());
        Brief::Ask(answer, ask.millis_to_answer, tool, ask.rule_ids.iter().take(MOST_RULES).cloned().collect())
    }
}

pub struct Overview {
    /// In order of time. Each lasts until the next starts.
    pub periods: Vec<Period>,
    pub millis_to_answer: Vec<u64>,
    pub all: Asks,
    pub by_tool: Ranking,
    pub by_rule: Ranking,
}

pub struct Period {
    pub start: Timestamp,
    pub asks: u64,
    pub denials: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Asks {
    pub count: u64,
    pub yeses: u64,
    revised: u64,
}

#[derive(Default)]
pub struct Ranking(HashMap<String, Asks>);

impl Overview {
    pub fn new(starts: impl IntoIterator<Item = Timestamp>) -> Self {
        let periods = starts.into_iter().map(|start| Period { start, asks: 0, denials: 0 }).collect();
        let (millis_to_answer, all, by_tool, by_rule) = Default::default();
        Self { periods, millis_to_answer, all, by_tool, by_rule }
    }

    pub fn add(&mut self, time: Timestamp, brief: Brief) {
        let started = self.periods.partition_point(|period| period.start <= time);
        let Some(period) = started.checked_sub(1).and_then(|at| self.periods.get_mut(at)) else { return };
        match brief {
            Brief::Ask(answer, millis, tool, rule_ids) => {
                period.asks += 1;
                self.all.add(answer);
                self.millis_to_answer.extend(millis);
                tool.iter().for_each(|tool| self.by_tool.add(tool, answer));
                rule_ids.iter().for_each(|id| self.by_rule.add(id, answer));
            }
            Brief::Denial => period.denials += 1,
            Brief::Other => {}
        }
    }
}

impl Asks {
    fn add(&mut self, answer: Answer) {
        self.count += 1;
        self.yeses += u64::from(answer != Answer::No);
        self.revised += u64::from(answer == Answer::Revised);
    }

    /// It is rounded down, so that 100 means every one.
    pub fn percent_of_yeses(&self) -> u64 {
        (100 * self.yeses).checked_div(self.count).unwrap_or(0)
    }

    pub fn are_always_approved(&self) -> bool {
        self.count >= FEWEST_FOR_ALWAYS && self.yeses == self.count && self.revised == 0
    }
}

impl Ranking {
    fn add(&mut self, name: &str, answer: Answer) {
        if self.0.len() < MOST_NAMES && !self.0.contains_key(name) {
            self.0.insert(name.to_owned(), Asks::default());
        }
        self.0.get_mut(name).into_iter().for_each(|asks| asks.add(answer));
    }

    /// Those that ask most come first.
    pub fn top(&self, count: usize) -> Vec<(&str, Asks)> {
        let mut all: Vec<_> = self.0.iter().map(|(name, asks)| (name.as_str(), *asks)).collect();
        all.sort_by_key(|(name, asks)| (std::cmp::Reverse(asks.count), *name));
        all.truncate(count);
        all
    }
}
