//! Merges a file and all that it includes into one policy.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use strum::VariantNames;

use super::{
    Environment,
    entries::Entries,
    includes::Document,
    node::{Entry, Node},
    problem::Problems,
    rules::WrittenRule,
};
use crate::{
    call::{Digest, Risk},
    operation::Limits,
    policy::{
        AgentSettings, Effect, Policy, active::PlanSettings, blocked_patterns::BlockedPatterns, effect::Autonomy,
        index::Rules,
    },
};

const DEFAULT_MAX_STEPS: u64 = 50;

/// One table or value as several files write it: each file's position, and what it says.
#[derive(Clone, Default)]
pub struct Layers<'a>(Vec<(usize, &'a Node)>);

impl<'a> Layers<'a> {
    pub fn get(&self, key: &str) -> Self {
        Self(self.0.iter().filter_map(|(file, table)| Some((*file, table.get(key)?))).collect())
    }

    /// The entries of a table whose keys the user chooses, each with one location where its key is written.
    pub fn named(&self) -> impl Iterator<Item = (&'a Entry, Self)> + use<'a> {
        let mut by_name = BTreeMap::new();
        for (file, table) in &self.0 {
            for entry in table.entries() {
                by_name.entry(&entry.key).or_insert((entry, Self::default())).1.0.push((*file, &entry.node));
            }
        }
        by_name.into_values()
    }

    pub fn nodes(&self) -> impl Iterator<Item = &'a Node> + use<'a, '_> {
        self.0.iter().map(|(_, node)| *node)
    }

    /// Lists add up.
    pub fn items(&self) -> impl Iterator<Item = &'a Node> + use<'a, '_> {
        self.nodes().flat_map(Node::items)
    }
}

pub struct Merge<'a, 'p> {
    documents: &'a [Document],
    pub top: Layers<'a>,
    /// False for an included file, which is merged on its own to run its tests.
    pub is_whole: bool,
    pub environment: Option<Environment>,
    pub problems: &'p mut Problems,
}

impl<'a, 'p> Merge<'a, 'p> {
    /// For the document at `position`.
    pub fn new(documents: &'a [Document], position: usize, problems: &'p mut Problems) -> Self {
        let below = documents.get(position).into_iter().flat_map(|document| &document.below);
        let top = below.chain([&position]).filter_map(|file| Some((*file, &documents.get(*file)?.root))).collect();
        Self { documents, top: Layers(top), is_whole: position + 1 == documents.len(), environment: None, problems }
    }

    pub fn with(self, environment: Option<Environment>) -> Self {
        Self { environment, ..self }
    }

    /// The policy, and its rules as they are written.
    pub fn finish(mut self, reading_limits: Limits) -> Option<(Policy, Vec<&'a WrittenRule>)> {
        let top = self.top.clone();
        let everyone = self.agent(&top, &AgentSettings::default());
        let agents: HashMap<_, _> =
            top.get("agents").named().map(|(name, agent)| (name.key.clone(), self.agent(&agent, &everyone))).collect();
        let approval = top.get("approval");
        let unattended = self.single(&approval.get("unattended"), Node::choice);
        if let Some((Effect::Allow, node)) = unattended {
            self.problems.warning(&node.location, "`unattended = \"allow\"` says yes to every ask, with no person");
        }
        let is_shadow = self.is_shadow();
        let disabled = self.disabled_ids();
        let written = self.files().into_iter().flat_map(|(_, document)| &document.rules);
        let rules: Vec<_> = written.filter(|written| !disabled.contains(&*written.rule.id)).collect();
        let Entries { limits, labels, rewrites, guards } = self.entries(&disabled);
        let reviewers = self.reviewers(&agents.values().filter_map(|agent| agent.token).collect::<Vec<_>>());
        let routed = |table: &'a Node| Some((Arc::from(table.text_of("id")?), table.get("route")?));
        let routed: Vec<_> = self.in_force(&["rule", "limit"], &disabled).into_iter().filter_map(routed).collect();
        let tools = self.tools();
        if self.is_whole {
            self.refuse_dead_denies(&tools, &disabled);
        }
        let plans = top.get("plans");
        let texts = top.0.iter().map(|(_, root)| root.location.source.text.as_str());
        let policy = Policy {
            version: hex::encode(Digest::of(texts).0.first_chunk::<8>()?).into(),
            routes: self.routes(&reviewers, &routed),
            reviewers,
            channels: self.channels(),
            plans: PlanSettings {
                always_ask: self.value(&plans.get("always_ask"), Node::flag).unwrap_or(false),
                max_steps: self.value(&plans.get("max_steps"), Node::count).unwrap_or(DEFAULT_MAX_STEPS),
            },
            unattended: unattended.map(|(effect, _)| effect),
            everyone,
            agents,
            tools,
            rules: Rules::new(rules.iter().map(|written| written.rule.clone()).collect()),
            blocked_patterns: self.blocked_patterns()?,
            limits,
            labels,
            rewrites,
            guards,
            is_shadow,
            reading_limits,
        };
        Some((policy, rules))
    }

    /// Shadow mode switches every rule off, so a file that is only included must not choose it.
    fn is_shadow(&mut self) -> bool {
        let mut is_shadow = false;
        for (file, node) in self.top.get("mode").0.into_iter().filter(|(_, node)| node.text() == Some("shadow")) {
            if file + 1 == self.documents.len() {
                is_shadow = true;
                self.problems
                    .warning(&node.location, "`shadow` mode allows everything, and only logs what would have happened");
            } else {
                let help = "move it to the file that the daemon is given, or write `shadow = true` in single rules";
                self.problems.error(&node.location, "only the root file may set `mode = \"shadow\"`").help(help);
            }
        }
        is_shadow
    }

    /// Each with its position, and after all that it includes.
    pub fn files(&self) -> Vec<(usize, &'a Document)> {
        self.top.0.iter().filter_map(|(file, _)| Some((*file, self.documents.get(*file)?))).collect()
    }

    pub fn value<T: PartialEq>(&mut self, layers: &Layers<'a>, read: impl Fn(&'a Node) -> Option<T>) -> Option<T> {
        self.single(layers, read).map(|(value, _)| value)
    }

    /// A file overrides what it includes. Files that do not override each other must agree.
    pub fn single<T: PartialEq>(
        &mut self,
        layers: &Layers<'a>,
        read: impl Fn(&'a Node) -> Option<T>,
    ) -> Option<(T, &'a Node)> {
        let claims: Vec<_> = layers.0.iter().filter_map(|(file, node)| Some((*file, read(node)?, *node))).collect();
        let setters: Vec<_> = claims.iter().filter_map(|(file, ..)| self.documents.get(*file)).collect();
        let mut certainty =
            claims.into_iter().filter(|(file, ..)| !setters.iter().any(|above| above.below.contains(file)));
        let (_, value, node) = certainty.next()?;
        for (.., other) in certainty.filter(|(_, other, _)| *other != value) {
            let message = format!("two included files disagree: this differs from {}", node.location.origin());
            self.problems
                .error(&other.location, message)
                .help("make them agree, or set the value in the file that includes both");
        }
        Some((value, node))
    }

    fn agent(&mut self, table: &Layers<'a>, inherited: &AgentSettings) -> AgentSettings {
        let autonomy = self.single(&table.get("autonomy"), |node| autonomy(node, inherited.autonomy));
        if let Some((Autonomy::FULL, node)) = autonomy {
            self.problems
                .warning(&node.location, "`full` autonomy runs every tool without asking, unless a rule objects");
        }
        let token = self.single(&table.get("token_sha256"), Node::text);
        AgentSettings {
            autonomy: autonomy.map_or(inherited.autonomy, |(autonomy, _)| autonomy),
            max_actions: self.value(&table.get("max_actions"), Node::count).or(inherited.max_actions),
            token: token.and_then(|(hash, node)| self.problems.check(&node.location, hash.parse())),
        }
    }

    fn blocked_patterns(&mut self) -> Option<BlockedPatterns> {
        let pattern = |text: &str| super::rules::not_empty(text.trim()).map(|_| text.to_owned());
        let lists = self.top.get("blocked_patterns");
        let patterns = lists.items().flat_map(|item| item.compile(self.problems, pattern)).collect();
        let too_many = |error| _ = self.problems.error_nowhere(format!("`blocked_patterns` is too large: {error}"));
        BlockedPatterns::new(patterns).map_err(too_many).ok()
    }
}

/// A tier that the policy denies to all is denied to each agent too.
fn autonomy(node: &Node, inherited: Autonomy) -> Option<Autonomy> {
    let mut autonomy = node.text().map_or(Some(inherited), Autonomy::level)?;
    for ((effect, tier), global) in autonomy.0.iter_mut().zip(Risk::VARIANTS).zip(inherited.0) {
        *effect =
            if global == Effect::Deny { global } else { node.get(tier).and_then(Node::choice).unwrap_or(*effect) };
    }
    Some(autonomy)
}
