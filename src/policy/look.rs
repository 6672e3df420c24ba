//! Asks a client which protected files a call's wildcards and searches would open, and lets those files decide.
//!
//! A finding counts only for the very look that it answers, so one that was made under other rules changes nothing.
//!
//! A look does not cover Git's history, a missing folder, what follows a command that may make files, or the folders
//! past `MOST_LOOKS`. Those are judged by their text. A search that prints only names or counts meets only the rules
//! that are anchored below its folder.

use std::collections::BTreeSet;

use super::{
    Policy,
    matcher::{ComparedPath, Fit, Matchers, PathPattern, Side, literal_regex},
};
use crate::{
    call::{Digest, Finding},
    operation::{
        Access, Action, Certainty, Folders, Operation, Path, Traversal,
        wild::{self, DEEP, STAR},
    },
};

/// The reads past either bound are judged by their text.
const MOST_LOOKS: usize = 16;
const MOST_READS: usize = 256;
/// A finding with more files than this counts as unfinished.
const MOST_FILES: usize = 1000;

/// What a client is to look for below one folder. The contract explains the fields.
pub struct Look {
    pub folder: String,
    pub depth: Option<u32>,
    pub opened: String,
    pub protected: String,
    pub traversal: Traversal,
}

impl Look {
    pub fn id(&self) -> String {
        let Traversal { texts, follows_links, skips_hidden, skips_ignored, shows_contents: _ } = &self.traversal;
        let settings = format!("{} {follows_links} {skips_hidden} {skips_ignored}", self.depth.unwrap_or_default());
        let parts = [&self.folder, &self.opened, &self.protected, &settings].into_iter().chain(texts);
        Digest::of(parts.map(String::as_str)).0.iter().take(16).map(|byte| format!("{byte:02x}")).collect()
    }
}

/// One operation that a look would settle.
struct Read<'a> {
    position: usize,
    /// The files that it stands for, with holes.
    files: Path,
    traversal: &'a Traversal,
    patterns: Vec<&'a PathPattern>,
    /// The program may be given these files by name, and then it skips none of them.
    may_be_named: bool,
}

impl Read<'_> {
    /// Splits the files' path into the folder that is known, and the names after it.
    fn split(&self) -> (&str, &str) {
        let text = self.files.text();
        let known = text.split(wild::is_hole).next().unwrap_or_default();
        text.split_at(known.rfind('/').unwrap_or_default())
    }
}

impl Policy {
    pub(super) fn looks(&self, folders: &Folders, operations: &[Operation]) -> Vec<Look> {
        self.reads(folders, operations).iter().map(|reads| look(reads, folders)).collect()
    }

    /// Adds a read of each file that was found, and marks the operations that those reads stand in for.
    pub(super) fn add_findings(&self, findings: &[Finding], folders: &Folders, operations: &mut Vec<Operation>) {
        if findings.is_empty() {
            return;
        }
        let (mut settled, mut added) = (Vec::new(), Vec::new());
        let read = |path, certainty| Operation::new(Action::File(Access::Read, path), certainty);
        for reads in self.reads(folders, operations) {
            let id = look(&reads, folders).id();
            let Some(finding) = findings.iter().find(|finding| finding.look_id == id) else { continue };
            let certainties = reads.iter().filter_map(|it| operations.get(it.position)).map(|it| it.certainty);
            let certainty = certainties.min().unwrap_or(Certainty::Implied).max(Certainty::Implied);
            added.extend(finding.files.iter().take(MOST_FILES).map(|file| read(folders.named(file), certainty)));
            if finding.complete && finding.files.len() <= MOST_FILES {
                settled.extend(reads.iter().map(|it| it.position));
            } else {
                added.extend(reads.into_iter().map(|it| read(it.files, Certainty::Suspected)));
            }
        }
        for (position, operation) in operations.iter_mut().enumerate() {
            operation.was_looked_at = settled.contains(&position);
        }
        operations.append(&mut added);
    }

    /// Returns the reads that may open a protected file, in groups that one look serves.
    fn reads<'a>(&'a self, folders: &Folders, operations: &'a [Operation]) -> Vec<Vec<Read<'a>>> {
        let mut groups: Vec<Vec<Read>> = Vec::new();
        let traversals = before_changes(operations).filter(|(_, operation)| operation.traversal.is_some());
        for read in traversals.take(MOST_READS).filter_map(|(at, operation)| self.read_at(at, operation, folders)) {
            let is_alike = |other: &Read| other.traversal == read.traversal && other.split().0 == read.split().0;
            match groups.iter_mut().find(|group| group.iter().all(is_alike)) {
                Some(group) => group.push(read),
                None => groups.push(vec![read]),
            }
        }
        groups.truncate(MOST_LOOKS);
        groups
    }

    fn read_at<'a>(&'a self, position: usize, operation: &'a Operation, folders: &Folders) -> Option<Read<'a>> {
        let (traversal, path) = (operation.traversal.as_deref()?, operation.path().filter(|it| it.is_located())?);
        let name = if let Action::Search { name, .. } = &operation.action { Some(name) } else { None };
        let files = name.map_or_else(|| path.clone(), |name| path.join(&format!("{DEEP}/{name}")));
        let compared = match name.filter(|_| !traversal.shows_contents) {
            Some(name) => ComparedPath::below(path, name, folders, Side::Strict),
            None => ComparedPath::new(&files, Access::Read, folders, Side::Strict),
        };
        let patterns: Vec<_> = self.protected().filter(|pattern| pattern.fit(&compared) != Fit::No).collect();
        let may_be_named = match name {
            Some(_) => !wild::is_known(path.text()),
            None => operation.certainty != Certainty::Suspected,
        };
        (files.is_located() && !patterns.is_empty()).then_some(Read {
            position,
            files,
            traversal,
            patterns,
            may_be_named,
        })
    }

    /// Returns every `read` pattern whose match can restrict a call.
    fn protected(&self) -> impl Iterator<Item = &PathPattern> {
        let labels = self.labels.iter().flat_map(|label| label.exact.iter().chain([&label.loose]));
        let selectors = self.limits.iter().map(|limit| &limit.selector).chain(labels);
        let of_selectors = selectors.flat_map(|selector| selector.unless.iter().chain([&selector.matchers]));
        let of_rules = self.rules.all().flat_map(|rule| rule.unless.iter().chain([&rule.matchers]));
        let strict = of_rules.chain(of_selectors).filter(|matchers: &&Matchers| matchers.side == Side::Strict);
        strict.flat_map(|matchers| &matchers.operations).flat_map(|operations| operations.read.iter())
    }
}

/// A command that is not read-only may make files, so the disk says nothing of what the commands after it read.
fn before_changes(operations: &[Operation]) -> impl Iterator<Item = (usize, &Operation)> {
    let mut may_have_changed = false;
    let mut is_unchanged = true;
    operations.iter().enumerate().take_while(move |(_, operation)| {
        if let Some(command) = operation.command().filter(|_| operation.certainty == Certainty::Own) {
            is_unchanged = !may_have_changed;
            may_have_changed |= !command.is_read_only;
        }
        is_unchanged
    })
}

fn look(reads: &[Read], folders: &Folders) -> Look {
    let (folder, mut traversal) = reads.first().map(|it| (it.split().0, it.traversal.clone())).unwrap_or_default();
    let below = || reads.iter().map(|read| read.split().1);
    let patterns = || reads.iter().flat_map(|read| &read.patterns);
    // The shell expands a wildcard to links, to ignored files and, after a dot, to hidden ones.
    let is_expanded = below().any(|names| names.split(DEEP).next().is_some_and(|start| start.len() > 1));
    traversal.follows_links |= is_expanded;
    // A program's settings can bring back the files that it skips, and that must not open a folder that a rule names.
    if is_expanded || reads.iter().any(|read| read.may_be_named) || !patterns().all(|pattern| pattern.starts_anywhere())
    {
        (traversal.skips_hidden, traversal.skips_ignored) = (false, false);
    }
    let levels = |names: &str| u32::try_from(names.matches('/').count()).ok().filter(|_| !names.contains(DEEP));
    Look {
        folder: if folder.is_empty() { "/" } else { folder }.into(),
        depth: below().map(levels).try_fold(0, |deepest, levels| Some(levels?.max(deepest))),
        opened: any_of(reads.iter().map(|read| regex_of(&read.files))),
        protected: any_of(patterns().map(|pattern| pattern.regex(folders))),
        traversal,
    }
}

fn any_of(choices: impl Iterator<Item = String>) -> String {
    format!("^(?:{})$", Vec::from_iter(choices.collect::<BTreeSet<_>>()).join("|"))
}

fn regex_of(files: &Path) -> String {
    let name = |name: &str| match name.strip_prefix(STAR) {
        _ if name.starts_with(DEEP) => "(?:/.*)?".to_owned(),
        Some(rest) => format!("/(?:[^/.][^/]*)?{}", literal_regex(rest)),
        None => format!("/{}", literal_regex(name)),
    };
    files.text().split('/').skip(1).map(name).collect()
}
