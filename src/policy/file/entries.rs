//! What a file lists besides its rules, and the merging of all that has an id.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use super::{changes, includes::OwnPaths, memory, merge::Merge, node::Node, problem::Problems};
use crate::{
    policy::{guard::Guard, label::Label, limit::Limit, rewrite::Rewrite},
    text::{closest, quoted},
};

const KINDS_WITH_IDS: [&str; 4] = ["rule", "limit", "rewrite", "guard"];
/// What decisions report for settings that have no id.
const RESERVED_IDS: [&str; 4] = ["allowed_tools", "blocked_tools", "blocked_patterns", "max_actions"];

#[derive(Default)]
pub struct Entries {
    pub limits: Vec<Arc<Limit>>,
    pub labels: Vec<Arc<Label>>,
    pub rewrites: Vec<Arc<Rewrite>>,
    pub guards: Vec<Arc<Guard>>,
}

impl Entries {
    pub fn read(document: &Node, own: &OwnPaths, problems: &mut Problems) -> Self {
        let each = |key| document.items_of(key).iter();
        Self {
            limits: each("limit").filter_map(|node| memory::limit(node, own, problems)).map(Arc::new).collect(),
            labels: each("label").filter_map(|node| memory::label(node, own, problems)).map(Arc::new).collect(),
            rewrites: each("rewrite").filter_map(|node| changes::rewrite(node, own, problems)).map(Arc::new).collect(),
            guards: each("guard").filter_map(|node| changes::guard(node, problems)).map(Arc::new).collect(),
        }
    }
}

impl<'a> Merge<'a, '_> {
    /// Refuses an id that is reserved or repeated, and returns those that `disable` switches off.
    pub(super) fn disabled_ids(&mut self) -> BTreeSet<&'a str> {
        let mut by_id: HashMap<&str, (usize, &Node)> = HashMap::new();
        let mut disabled = BTreeSet::new();
        for (file, document) in self.files() {
            let included = || by_id.iter().filter(|(_, (file, _))| document.below.contains(file)).map(|(id, _)| *id);
            for (id, item) in document.root.items_of("disable").iter().filter_map(|item| Some((item.text()?, item))) {
                if by_id.get(id).is_some_and(|(file, _)| document.below.contains(file)) {
                    disabled.insert(id);
                    continue;
                }
                let problem = self.problems.error(&item.location, format!("no included rule has the id `{id}`"));
                if let Some(meant) = closest(id, included()) {
                    problem.help(format!("did you mean `{meant}`?"));
                }
            }
            for kind in KINDS_WITH_IDS {
                let ids = document.root.items_of(kind).iter().filter_map(|table| table.get("id"));
                for (id, node) in ids.filter_map(|node| Some((node.text()?, node))) {
                    if id.trim().is_empty() || RESERVED_IDS.contains(&id) {
                        let message = format!("{} cannot be a {kind}'s id", quoted(id));
                        self.problems.error(&node.location, message).help("choose another");
                    } else if let Some((_, first)) = by_id.insert(id, (file, node)) {
                        let message = format!("the id `{id}` is also used at {}", first.location.origin());
                        self.problems.error(&node.location, message).help(format!("give each {kind} its own"));
                    }
                }
            }
        }
        disabled
    }

    pub(super) fn entries(&mut self, disabled: &BTreeSet<&str>) -> Entries {
        let mut all = Entries::default();
        let is_on = |id: &str| !disabled.contains(id);
        for Entries { limits, labels, rewrites, guards } in self.files().iter().map(|(_, file)| &file.entries) {
            all.limits.extend(limits.iter().filter(|it| is_on(&it.id)).cloned());
            all.labels.extend(labels.iter().cloned());
            all.rewrites.extend(rewrites.iter().filter(|it| is_on(&it.id)).cloned());
            all.guards.extend(guards.iter().filter(|it| is_on(&it.id)).cloned());
        }
        // A misspelt label would silently switch its rule off.
        for table in self.in_force(&["rule", "limit", "label"], disabled) {
            for after in [table].into_iter().chain(table.items_of("unless")).flat_map(|it| it.items_of("after")) {
                let names = || all.labels.iter().map(|label| &*label.name);
                if after.text().is_some_and(|name| names().all(|known| known != name)) {
                    self.unknown(after, "label", names(), "add a `[[label]]` with this name");
                }
            }
        }
        all
    }

    /// The tables of these kinds that are not switched off.
    pub(super) fn in_force(&self, kinds: &[&str], disabled: &BTreeSet<&str>) -> Vec<&'a Node> {
        let tables = self.top.nodes().flat_map(|root| kinds.iter().flat_map(|kind| root.items_of(kind)));
        tables.filter(|table| table.text_of("id").is_none_or(|id| !disabled.contains(id))).collect()
    }
}
