//! Follows symbolic links. A link that cannot be followed is reported.
//!
//! Links are followed in folders, to files that do not exist yet, and through `*` and `?`. What lies below `**`, or
//! below a folder that is read whole, is looked at only where a rule could match there. A `..` after a link, a loop
//! and a wildcard in a very large folder cannot be followed.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use crate::{api::proto::Link, text::composed};

/// Linux has the same limit.
const MOST_HOPS: usize = 40;
/// All the wildcards of one call may be tried on this many entries.
const MOST_ENTRIES: usize = 20_000;

/// Returns the paths that lead elsewhere, in a fixed order. A target that cannot be told is empty.
pub fn resolve(paths: &[String]) -> Vec<Link> {
    let (mut links, mut entries_left) = (Vec::new(), MOST_ENTRIES);
    for path in paths {
        let mut add = |name: &Path| {
            let target = real(name).unwrap_or_default();
            if target != name {
                links.push(Link { path: path.clone(), target: target.to_str().unwrap_or_default().into() });
            }
        };
        add(Path::new(path));
        // What lies below a `**` is not looked at, as with a folder that is read whole.
        if path.contains(['*', '?']) && !path.contains("**") {
            match matches(path, &mut entries_left) {
                Some(names) => names.iter().for_each(|name| add(name)),
                None => links.push(Link { path: path.clone(), target: String::new() }),
            }
        }
    }
    links
}

/// Returns `None` if there are too many entries. The library's own walk has no bound, and skips names that are not UTF-8.
fn matches(glob: &str, entries_left: &mut usize) -> Option<Vec<PathBuf>> {
    let mut paths = vec![PathBuf::from("/")];
    for name in glob.split('/').filter(|name| !name.is_empty()) {
        if !name.contains(['*', '?']) {
            paths.iter_mut().for_each(|path| path.push(name));
            continue;
        }
        let (pattern, mut matching) = (glob::Pattern::new(&name.replace('[', "[[]")).ok()?, Vec::new());
        for entry in paths.iter().flat_map(fs::read_dir).flatten().flatten() {
            *entries_left = entries_left.checked_sub(1)?;
            matching.extend(pattern.matches(&entry.file_name().to_string_lossy()).then(|| entry.path()));
        }
        paths = matching;
    }
    paths.sort();
    Some(paths)
}

/// Unlike `fs::canonicalize`, this takes a file that does not exist yet, also at the end of a link.
fn real(path: &Path) -> Option<PathBuf> {
    let (mut done, mut rest, mut hops) = (PathBuf::new(), path.to_owned(), 0);
    loop {
        let mut components = rest.components();
        let Some(first) = components.next() else { return Some(done) };
        let mut remaining = components.as_path().to_owned();
        match first {
            Component::CurDir => {}
            Component::ParentDir => drop(done.pop()),
            name => done.push(name),
        }
        done = equivalent(&done).unwrap_or(done);
        // Links in /proc differ from one process to the next.
        if let Some(target) = fs::read_link(&done).ok().filter(|_| !done.starts_with("/proc")) {
            hops += 1;
            if hops > MOST_HOPS {
                return None;
            }
            done.pop();
            remaining = target.join(remaining);
        }
        rest = remaining;
    }
}

/// Where a name is missing, some tools open one that differs only in how its accents are encoded.
fn equivalent(path: &Path) -> Option<PathBuf> {
    let name = path.file_name()?.to_str().filter(|name| !name.is_ascii() && path.symlink_metadata().is_err())?;
    let mut entries = fs::read_dir(path.parent()?).ok()?.flatten().take(MOST_ENTRIES);
    entries.find(|entry| composed(&entry.file_name().to_string_lossy()) == composed(name)).map(|entry| entry.path())
}
