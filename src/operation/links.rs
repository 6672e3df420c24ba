//! Adds what a call does at the far end of the symbolic links that its client has found.

use std::collections::{BTreeMap, BTreeSet};

use super::{Access, Action, Certainty, Folders, MOST_OPERATIONS, Operation, Path, path, wild};
use crate::{call::Link, text::quoted};

/// Returns the paths for the client to resolve.
pub fn wanted(folders: &Folders, operations: &[Operation]) -> Vec<String> {
    let touched = files(operations).flat_map(|(_, path)| path.folders_left().chain([path.text()]));
    let mut texts: BTreeSet<_> = touched.collect();
    if !texts.is_empty() {
        texts.extend([folders.workspace.text(), folders.home.text()]);
    }
    texts
        .into_iter()
        .filter(|text| !text.is_empty() && path::is_located(text))
        .map(wild::shown)
        .map(Into::into)
        .collect()
}

/// It only adds operations, so a link can make a call stricter and never looser.
pub fn follow(links: &[Link], folders: &Folders, operations: &mut Vec<Operation>) {
    if links.is_empty() {
        return;
    }
    let mut known = Links { targets: BTreeMap::new(), folders };
    links.iter().for_each(|link| known.targets.entry(&link.path).or_default().push(&link.target));
    let unreadable = |why: String| Operation::unreadable(why);
    let mut added = Vec::new();
    for (operation, path) in files(operations) {
        let Operation { action, certainty, .. } = operation;
        for left in path.folders_left() {
            if known.of(left).first().is_some_and(|target| known.by_folder(target).as_deref() != Some(left)) {
                added.push(unreadable(format!("`..` leaves {}, which is behind a link", quoted(&wild::shown(left)))));
            }
        }
        for target in known.of(path.text()) {
            if !target.starts_with('/') || wild::is_reserved(target) {
                added.push(unreadable(format!("it is not clear where {} leads", quoted(&path.to_string()))));
                continue;
            }
            // Deleting a link usually leaves its target alone.
            let may_stay = matches!(action, Action::File(Access::Delete, _))
                && target.rsplit('/').next() != Some(&wild::shown(path.name()));
            let certainty = if may_stay { Certainty::Suspected } else { *certainty };
            let mut add = |text: &str, certainty| {
                let real = with_holes_of(path, text);
                let action = match action {
                    _ if real == *path => return,
                    Action::File(access, _) => Action::File(*access, real),
                    Action::Search { name, .. } => Action::Search { folder: real, name: name.clone() },
                    _ => return,
                };
                added.push(Operation { action, certainty, traversal: operation.traversal.clone(), ..*operation });
            };
            let by_folder = known.by_folder(target);
            if let Some(text) = &by_folder {
                add(text, certainty);
            }
            add(target, if by_folder.is_some() { certainty.max(Certainty::Implied) } else { certainty });
        }
        if added.len() > MOST_OPERATIONS {
            added = vec![unreadable("it passes through too many links".into())];
            break;
        }
    }
    operations.append(&mut added);
}

fn files(operations: &[Operation]) -> impl Iterator<Item = (&Operation, &Path)> {
    operations.iter().filter_map(|operation| Some((operation, operation.path()?)))
}

struct Links<'a> {
    targets: BTreeMap<&'a str, Vec<&'a str>>,
    folders: &'a Folders,
}

impl Links<'_> {
    fn of(&self, path: &str) -> &[&str] {
        self.targets.get(wild::shown(path).as_ref()).map_or(&[], Vec::as_slice)
    }

    /// Returns the target's name below the workspace or the home, if that folder is itself behind a link.
    fn by_folder(&self, target: &str) -> Option<String> {
        [&self.folders.workspace, &self.folders.home].into_iter().find_map(|folder| {
            let real = self.of(folder.text()).first().filter(|real| !real.is_empty())?;
            let rest = target.strip_prefix(real).filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
            Some(format!("{}{rest}", folder.text()))
        })
    }
}

/// The last names of a target are often the path's own, with its holes written as `*` and `?`.
fn with_holes_of(path: &Path, target: &str) -> Path {
    let mut names: Vec<_> = target.split('/').collect();
    for (name, own) in names.iter_mut().rev().zip(path.text().rsplit('/')) {
        if *name != wild::shown(own) {
            break;
        }
        *name = own;
    }
    Path::default().join(&names.join("/"))
}
