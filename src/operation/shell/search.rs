//! Works out from a command's flags whether it reads whole folders, and which files in them.

use super::{
    programs::{Program, Role, Trait},
    tree::Word,
};
use crate::operation::{
    search::Search,
    wild::{HOME, UNKNOWN},
};

/// Returns which files the command reads below a folder, or `None` if it is not recursive.
pub fn of(program: &Program, parts: &[(Role, &Word)]) -> Option<Search> {
    let has = |wanted| parts.iter().any(|(role, _)| *role == wanted);
    let mut search = Search::default();
    search.reads_hidden = !program.is(Trait::SkipsHidden) || has(Role::Hidden);
    let mut is_recursive = program.is(Trait::Recursive) || has(Role::Recursive) || has(Role::Hidden);
    let mut has_filter = false;
    for (role, word) in parts {
        match role {
            Role::Filter => search.filter(&word.text),
            Role::FileType => search.file_type(&word.text),
            // GNU grep reads every file that no filter names, unless its first filter is an `--include`.
            Role::Exclusion | Role::ExclusionFile if !has_filter => search.open_filter(),
            Role::Directories => is_recursive |= !matches!(&*word.text, "read" | "skip"),
            _ => {}
        }
        has_filter |= *role == Role::Filter;
    }
    // Git compares two folders on disk when one of them is outside the repository.
    let revisions = || parts.iter().filter(|(role, _)| *role == Role::Revision).map(|(_, word)| &word.text);
    let is_outside =
        |path: &String| path.starts_with(['/', '~', HOME, UNKNOWN]) || path.split('/').any(|it| it == "..");
    search.reads_hidden |= revisions().count() == 2 && revisions().any(is_outside);
    search.reads_hidden &= !has(Role::NamesOnly);
    is_recursive.then_some(search)
}
