//! `[[guard]]`: finds and masks the text in which a detector or a pattern fires, in plain text and in JSON.
//!
//! Masked JSON keeps its shape and all its members. A scan records which guards fired, and never what they found.

pub mod media;
mod unmaskable;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
};

use regex::Regex;
use serde::Serialize;
use serde_json::Value;
use strum::{EnumString, VariantNames};

use super::matcher::{Glob, Side, ToolName, ToolPattern};
use crate::{
    call::Arguments,
    detect::{Care, Detector, label_of_item, label_of_member},
    effort,
};

/// A mask can part a value from the word that hid it, so masked text is searched again.
const MOST_PASSES: usize = 4;
/// Detectors read only this much of a name with its value, because every item of an array repeats the name.
const MOST_LABEL: usize = 64;

/// A hit is a place in a text, and the name of the detector or pattern that fired there.
type Hit<'a> = (Range<usize>, &'a str);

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
    pub scope: Option<Arc<crate::policy::team::Scope>>,
    pub detectors: Vec<Detector>,
    pub patterns: Vec<(String, Regex)>,
    pub masks: bool,
}

/// A scan applies some guards to some text, and records which of them fired.
pub struct Scan<'a> {
    guards: Vec<&'a Guard>,
    /// In content, unlike in a call's arguments, media pass unread and detectors read each value with its name.
    is_content: bool,
    /// Each entry is a guard's id and a detector's name.
    pub fired: BTreeSet<(&'a Arc<str>, &'a str)>,
}

impl Guard {
    /// A tool that is not known counts as one of the guard's tools.
    pub fn applies(&self, stage: Stage, agent: &str, tool: Option<&ToolName>) -> bool {
        let names = |tool| self.tools.is_empty() || self.tools.iter().any(|it| it.matches(tool, Side::Strict));
        self.stages.contains(&stage)
            && (self.agents.is_empty() || self.agents.iter().any(|glob| glob.matches(agent)))
            && self.scope.as_ref().is_none_or(|scope| scope.has(agent))
            && tool.is_none_or(names)
    }

    /// `name` is the name that the text stands under in JSON.
    fn detect(&self, text: &str, name: Option<&str>) -> impl Iterator<Item = Hit<'_>> {
        self.detectors.iter().flat_map(move |detector| {
            let is_whole = name.is_some_and(|name| detector.fires_under(name, text));
            let ranges = if is_whole { std::iter::once(0..text.len()).collect() } else { detector.find(text) };
            ranges.into_iter().map(|range| (range, (*detector).into()))
        })
    }

    /// Finds what detectors know only by the words before it, as in `"phone": "4155550123"`.
    fn detect_after(&self, name: &str, text: &str) -> Vec<Hit<'_>> {
        let name = name.get(name.ceil_char_boundary(name.len().saturating_sub(MOST_LABEL))..).unwrap_or_default();
        let label = format!("\"{name}\": \"");
        let in_text = |range: Range<usize>| Some(range.start.checked_sub(label.len())?..range.end - label.len());
        let member = format!("{label}{text}\"");
        self.detect(&member, None).filter_map(|(range, detector)| Some((in_text(range)?, detector))).collect()
    }

    fn match_patterns(&self, text: &str) -> impl Iterator<Item = Hit<'_>> {
        self.patterns.iter().flat_map(move |(name, regex)| regex.find_iter(text).map(|it| (it.range(), &**name)))
    }
}

impl<'a> Scan<'a> {
    pub fn new(guards: impl Iterator<Item = &'a Guard>) -> Self {
        Self { guards: guards.collect(), is_content: false, fired: BTreeSet::new() }
    }

    pub fn of_content(guards: impl Iterator<Item = &'a Guard>) -> Self {
        Self { is_content: true, ..Self::new(guards) }
    }

    pub fn ids(&self) -> Vec<Arc<str>> {
        self.fired.iter().map(|(id, _)| Arc::clone(id)).collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn detected(&self) -> BTreeSet<&'a str> {
        self.fired.iter().map(|(_, name)| *name).collect()
    }

    /// Returns a clause such as "Guard `no-pii` found `email`, `ssn`".
    pub fn summary(&self) -> String {
        let detected: Vec<_> = self.detected().into_iter().collect();
        format!("Guard `{}` found `{}`", self.ids().join("`, `"), detected.join("`, `"))
    }

    /// Returns the masked text, or `None` if no guard fires.
    pub fn text(&mut self, text: &str, name: Option<&str>) -> Option<String> {
        let mut masked = self.mask_once(text, name)?;
        for _ in 1..MOST_PASSES {
            let Some(again) = self.mask_once(&masked, None) else { break };
            masked = again;
        }
        Some(masked)
    }

    /// Collects what `find` gives for each guard, and records the guards that fired.
    fn search(&mut self, text: &str, find: impl Fn(&'a Guard) -> Vec<Hit<'a>>) -> Vec<Hit<'a>> {
        let mut hits = Vec::new();
        for guard in self.guards.iter().take_while(|_| effort::spend(text.len(), effort::REQUEST_BYTE)) {
            for (range, detector) in find(guard) {
                // Masked text is searched again, for instance after an edit, and must not fire on its own masks.
                if !range.is_empty() && !self.is_in_mask(text, &range) {
                    self.fired.insert((&guard.id, detector));
                    hits.push((range, detector));
                }
            }
        }
        hits
    }

    fn mask_once(&mut self, text: &str, name: Option<&str>) -> Option<String> {
        let label = name.filter(|name| self.is_content && !name.is_empty());
        let mut hits = self.search(text, |guard| {
            let mut hits = label.map(|label| guard.detect_after(label, text)).unwrap_or_default();
            hits.extend(guard.detect(text, name).chain(guard.match_patterns(text)));
            hits
        });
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

    /// Masks every name, string and number in an object. Returns `None` if no guard fires.
    pub fn arguments(&mut self, members: &Arguments) -> Option<Arguments> {
        if self.guards.is_empty() {
            return None;
        }
        let mut masked = members.clone();
        self.members(&mut masked).then_some(masked)
    }

    fn members(&mut self, members: &mut Arguments) -> bool {
        let labelled = members.keys().map(|name| (name, label_of_member(members, name)));
        let other_labels = labelled.filter(|(name, label)| name != label);
        let labels: BTreeMap<_, _> = other_labels.map(|(name, label)| (name.clone(), label.to_owned())).collect();
        let (mut has_masked_value, mut masked_names) = (false, Vec::new());
        for (name, value) in members.iter_mut() {
            if !(self.is_content && media::is_media(name, value)) {
                masked_names.extend(self.text(name, None).map(|mask| (name.clone(), mask)));
                has_masked_value |= self.value(value, labels.get(name).unwrap_or(name));
            }
        }
        rename(members, &masked_names);
        has_masked_value || !masked_names.is_empty()
    }

    /// Masks a value that stands under `name`, and returns whether a guard fired. A masked number becomes a string.
    ///
    /// It works in place, since a copy of a large result would double its memory.
    pub fn value(&mut self, value: &mut Value, name: &str) -> bool {
        let masked = match value {
            Value::Null | Value::Bool(_) => None,
            Value::String(text) => self.text(text, Some(name)),
            Value::Number(number) => self.text(number.as_str(), Some(name)),
            Value::Object(members) => return self.members(members),
            Value::Array(items) => return self.items(items, name),
        };
        masked.map(|masked| *value = masked.into()).is_some()
    }

    fn items(&mut self, items: &mut [Value], name: &str) -> bool {
        let mut has_fired = false;
        // The last comes first, since an item's label is the item before it as that was sent.
        for place in (0..items.len()).rev() {
            let label = label_of_item(items, place, Care::Guard).map(String::from);
            has_fired |= items.get_mut(place).is_some_and(|item| self.value(item, label.as_deref().unwrap_or(name)));
        }
        has_fired
    }
}

/// Two names can have one mask, and neither value may be lost.
fn rename(members: &mut Arguments, masked_names: &[(String, String)]) {
    let mut twins = 1;
    for (name, mask) in masked_names {
        let mut unique = mask.clone();
        while members.contains_key(&unique) {
            twins += 1;
            unique = format!("{mask} {twins}");
        }
        let value = members.get_mut(name).map(Value::take);
        members.insert(unique, value.unwrap_or_default());
    }
    for (name, _) in masked_names {
        members.remove(name);
    }
}
