//! `[[guard]]`: rejects or masks text in which a detector or a pattern fires.

use std::{borrow::Cow, collections::BTreeSet, ops::Range, sync::Arc};

use regex::Regex;
use serde::Serialize;
use serde_json::Value;
use strum::{EnumString, VariantNames};

use super::matcher::{Glob, Side, ToolName, ToolPattern};
use crate::{
    call::Arguments,
    detect::{Care, Detector, label_of_item, label_of_member},
};

/// A mask can part a value from the word that hid it, so masked text is searched again.
const MOST_PASSES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Stage {
    Input,
    Output,
    Arguments,
    Result,
}

pub struct Guard {
    pub id: Arc<str>,
    pub stages: Vec<Stage>,
    pub tools: Vec<ToolPattern>,
    pub agents: Vec<Glob>,
    pub detectors: Vec<Detector>,
    pub patterns: Vec<(String, Regex)>,
    pub masks: bool,
}

/// One pass of some guards over some text, and what fired in it.
pub struct Scan<'a> {
    guards: Vec<&'a Guard>,
    /// The guard's id and the detector's name. Never what they found.
    pub fired: BTreeSet<(&'a Arc<str>, &'a str)>,
}

impl Guard {
    /// Where the tool is not known, it may be one of the guard's.
    pub fn applies(&self, stage: Stage, agent: &str, tool: Option<&ToolName>) -> bool {
        let names = |tool| self.tools.is_empty() || self.tools.iter().any(|it| it.matches(tool, Side::Strict));
        self.stages.contains(&stage)
            && (self.agents.is_empty() || self.agents.iter().any(|glob| glob.matches(agent)))
            && tool.is_none_or(names)
    }

    /// `name` is that of the argument that holds the text.
    fn find(&self, text: &str, name: Option<&str>) -> impl Iterator<Item = (Range<usize>, &str)> {
        let built_in = self.detectors.iter().flat_map(move |detector| {
            let is_whole = name.is_some_and(|name| detector.fires_under(name, text));
            let ranges = if is_whole { std::iter::once(0..text.len()).collect() } else { detector.find(text) };
            ranges.into_iter().map(|range| (range, (*detector).into()))
        });
        let own = self.patterns.iter().flat_map(|(name, regex)| regex.find_iter(text).map(|it| (it.range(), &**name)));
        built_in.chain(own)
    }
}

impl<'a> Scan<'a> {
    pub fn new(guards: impl Iterator<Item = &'a Guard>) -> Self {
        Self { guards: guards.collect(), fired: BTreeSet::new() }
    }

    pub fn ids(&self) -> Vec<Arc<str>> {
        self.fired.iter().map(|(id, _)| Arc::clone(id)).collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn detected(&self) -> BTreeSet<&'a str> {
        self.fired.iter().map(|(_, name)| *name).collect()
    }

    /// Such as "Guard `no-pii` found `email`, `ssn`".
    pub fn summary(&self) -> String {
        let detected: Vec<_> = self.detected().into_iter().collect();
        format!("Guard `{}` found `{}`", self.ids().join("`, `"), detected.join("`, `"))
    }

    /// The text with all that fires masked. Nothing if that leaves it as it is.
    pub fn text(&mut self, text: &str, name: Option<&str>) -> Option<String> {
        let mut masked = self.pass(text, name)?;
        for _ in 1..MOST_PASSES {
            let Some(again) = self.pass(&masked, None) else { break };
            masked = again;
        }
        Some(masked)
    }

    fn pass(&mut self, text: &str, name: Option<&str>) -> Option<String> {
        let mut hits = Vec::new();
        for guard in &self.guards {
            for (range, detector) in guard.find(text, name) {
                // What has been masked once is judged again after an edit.
                if !range.is_empty() && !self.is_in_mask(text, &range) {
                    self.fired.insert((&guard.id, detector));
                    hits.push((range, detector));
                }
            }
        }
        if hits.is_empty() {
            return None;
        }
        hits.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
        let (mut masked, mut done) = (String::with_capacity(text.len()), 0);
        for (range, detector) in hits {
            if let Some(between) = text.get(done..range.start) {
                masked.extend([between, "[", &detector.to_uppercase(), "]"]);
            }
            done = done.max(range.end);
        }
        Some(masked + text.get(done..).unwrap_or_default())
    }

    fn is_in_mask(&self, text: &str, range: &Range<usize>) -> bool {
        const MOST_NAME: usize = 128;
        let bytes = text.as_bytes();
        let open = (0..=range.start).rev().take(MOST_NAME).find(|place| bytes.get(*place) == Some(&b'['));
        let close = open.and_then(|_| (range.end - 1..).take(MOST_NAME).find(|place| bytes.get(*place) == Some(&b']')));
        let Some(name) = open.zip(close).and_then(|(open, close)| text.get(open + 1..close)) else { return false };
        self.guards.iter().any(|guard| {
            let mut built_in = guard.detectors.iter().map(<&str>::from);
            guard.patterns.iter().any(|(own, _)| own.to_uppercase() == name)
                || built_in.any(|it: &str| it.to_uppercase() == name)
        })
    }

    /// The same for every name, text and number in a call's arguments.
    pub fn arguments(&mut self, arguments: &Arguments) -> Option<Arguments> {
        if self.guards.is_empty() {
            return None;
        }
        let (mut changed, mut twins) = (Cow::Borrowed(arguments), 1);
        for (name, value) in arguments {
            let (new_name, new_value) = (self.text(name, None), self.value(value, label_of_member(arguments, name)));
            if new_name.is_none() && new_value.is_none() {
                continue;
            }
            let changed = changed.to_mut();
            changed.remove(name);
            let masked_name = new_name.unwrap_or_else(|| name.clone());
            let mut new_name = masked_name.clone();
            // Two names can have one mask, and neither value may be lost.
            while changed.contains_key(&new_name) {
                twins += 1;
                new_name = format!("{masked_name} {twins}");
            }
            changed.insert(new_name, new_value.unwrap_or_else(|| value.clone()));
        }
        if let Cow::Owned(changed) = changed { Some(changed) } else { None }
    }

    fn value(&mut self, value: &Value, name: &str) -> Option<Value> {
        match value {
            Value::Null | Value::Bool(_) => None,
            Value::String(text) => self.text(text, Some(name)).map(Value::String),
            Value::Number(number) => self.text(number.as_str(), Some(name)).map(Value::String),
            Value::Object(object) => self.arguments(object).map(Value::Object),
            Value::Array(items) => {
                let label = |place| label_of_item(items, place, Care::Guard).unwrap_or(name);
                let masked: Vec<_> = items.iter().enumerate().map(|(place, it)| self.value(it, label(place))).collect();
                let or_same = |(masked, item): (Option<Value>, &Value)| masked.unwrap_or_else(|| item.clone());
                masked.iter().any(Option::is_some).then(|| masked.into_iter().zip(items).map(or_same).collect())
            }
        }
    }
}
