//! Resolves paths by their text alone, and never looks at the disk. What the text does not show stays unknown.

use std::{fmt, sync::Arc};

use super::wild::{self, DEEP, HOME, NAME, ONE, STAR, UNKNOWN, WORKSPACE};
use crate::call::Caller;

/// No system opens a longer path. One is taken as unknown, which keeps the cost of an operation bounded.
pub const LONGEST: usize = 4096;
/// As a call's `cwd`, it says that relative paths may lead anywhere.
pub const UNKNOWN_CWD: &str = "?";
const MOST_FOLDERS_LEFT: usize = 16;

/// An absolute path with no `.`, `..` or empty name, which is empty for the root. A folder that the call does not
/// locate is a first name of its own, `HOME` or `WORKSPACE`, and an unknown folder starts with `DEEP`.
///
/// It also keeps the folders from which a `..` led, since the text is wrong about them if they are links.
#[derive(Clone, Debug, Default, Eq)]
pub struct Path(String, Vec<Arc<str>>);

impl PartialEq for Path {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

/// The folders that a call says it runs among.
#[derive(Clone, Default)]
pub struct Folders {
    pub cwd: Path,
    pub workspace: Path,
    pub home: Path,
}

impl Folders {
    pub fn of(caller: &Caller) -> Self {
        let unsaid = |marker: char| Path(String::from_iter(['/', marker]), Vec::new());
        let mut folders = Self { cwd: unsaid(WORKSPACE), workspace: unsaid(WORKSPACE), home: unsaid(HOME) };
        if caller.home.starts_with('/') {
            folders.home = folders.named(&caller.home);
        }
        let has_workspace = caller.workspace.starts_with(['/', '~']);
        if has_workspace {
            folders.workspace = folders.named(&caller.workspace);
            folders.cwd = folders.workspace.clone();
        }
        if caller.cwd == UNKNOWN_CWD {
            return Self { cwd: Path::unknown(), ..folders };
        }
        folders.cwd = folders.named(&caller.cwd);
        if !has_workspace && folders.cwd.first() != Some(WORKSPACE) {
            folders.workspace = folders.named(&caller.workspace);
        }
        folders
    }

    /// Resolves a path that no shell has seen.
    pub fn named(&self, text: &str) -> Path {
        if wild::is_reserved(text) { Path::unknown() } else { self.resolve(&self.cwd, text, true) }
    }

    /// `tilde` says whether the program expands a `~` that the shell has left alone.
    pub fn resolve(&self, folder: &Path, text: &str, tilde: bool) -> Path {
        match text.strip_prefix('~').filter(|_| tilde) {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => self.home.join(rest.trim_start_matches('/')),
            // Office keeps its lock files under such names.
            Some(rest) if !rest.starts_with('$') => {
                let (user, rest) = rest.split_once('/').unwrap_or((rest, ""));
                if user == self.home.name() { self.home.join(rest) } else { Path::unknown().join(rest) }
            }
            _ if text.is_ascii() || !text.contains(HOME) => folder.join(text),
            _ => match text.strip_prefix(HOME).filter(|rest| rest.is_empty() || rest.starts_with('/')) {
                Some(rest) => self.home.join(&rest.trim_start_matches('/').replace(HOME, &UNKNOWN.to_string())),
                None if self.home.first() == Some(HOME) || text.len() > LONGEST => Path::unknown(),
                None => folder.join(&text.replace(HOME, &self.home.0)),
            },
        }
    }
}

impl Path {
    pub fn unknown() -> Self {
        Self(format!("/{DEEP}"), Vec::new())
    }

    pub fn is_unknown(&self) -> bool {
        self.0.chars().all(|character| matches!(character, '/' | DEEP | NAME)) && self.first() == Some(DEEP)
    }

    /// Returns true if nothing is known of the folder in which it starts.
    pub fn may_be_anywhere(&self) -> bool {
        self.first() == Some(DEEP)
    }

    pub fn is_located(&self) -> bool {
        is_located(&self.0)
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    /// Returns the first character of the path's first name.
    pub fn first(&self) -> Option<char> {
        self.0.chars().nth(1)
    }

    /// Returns what follows the folder, with its leading slash, if this is that folder or lies in it.
    pub fn below(&self, folder: &Self) -> Option<&str> {
        let rest = self.0.strip_prefix(&folder.0).filter(|_| wild::is_known(&folder.0))?;
        (rest.is_empty() || rest.starts_with('/')).then_some(rest)
    }

    pub fn folders_left(&self) -> impl Iterator<Item = &str> {
        self.1.iter().map(AsRef::as_ref)
    }

    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    pub fn join(&self, text: &str) -> Self {
        if text.len() + self.0.len() > LONGEST {
            return Self::unknown();
        }
        if let Some((_, after)) = text.rsplit_once(UNKNOWN) {
            // It may hold slashes and `..`, so only what follows it says anything.
            let only_dots = after.split('/').next().unwrap_or_default().chars().all(|c| c == '.');
            let rest = if only_dots { after.trim_start_matches('.') } else { &format!("{NAME}{after}") };
            return Self::unknown().join(rest.trim_start_matches('/'));
        }
        let mut path = Self(String::with_capacity(self.0.len() + text.len() + 1), Vec::new());
        if !text.starts_with('/') {
            path.1.clone_from(&self.1);
            path.0.push_str(&self.0);
        }
        let mut names = text.split('/').filter(|name| !matches!(*name, "" | ".")).peekable();
        while let Some(name) = names.next() {
            if name == ".." {
                path.leave();
            } else if names.peek().is_some() && may_be_parent(name) {
                path = Self::unknown();
            } else {
                path.enter(name);
            }
        }
        path
    }

    fn enter(&mut self, name: &str) {
        // These are links to folders that the text does not show.
        if matches!(name, "root" | "cwd") && self.0.starts_with("/proc/") {
            *self = Self::unknown();
            return;
        }
        self.0.push('/');
        if name.chars().eq([STAR, STAR]) {
            self.0.push(DEEP);
        } else {
            self.0.push_str(name);
        }
    }

    fn leave(&mut self) {
        if self.name().starts_with([DEEP, HOME, WORKSPACE]) || self.1.len() == MOST_FOLDERS_LEFT {
            *self = Self::unknown();
        } else {
            let is_below = |left: &Arc<str>| {
                left.strip_prefix(&self.0).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            };
            if !self.1.last().is_some_and(is_below) {
                self.1.push(self.0.as_str().into());
            }
            self.0.truncate(self.0.rfind('/').unwrap_or(0));
        }
    }

    /// Returns true for a stream or a sink, which keeps nothing that is written to it.
    pub fn is_stream(&self) -> bool {
        const STREAMS: [&str; 8] = ["null", "stdin", "stdout", "stderr", "tty", "fd/1", "fd/2", "fd/63"];
        self.0.strip_prefix("/dev/").is_some_and(|name| STREAMS.contains(&name))
    }
}

/// Returns false if the path starts in a folder that the call does not locate.
pub fn is_located(path: &str) -> bool {
    !path.trim_start_matches('/').starts_with([DEEP, HOME, WORKSPACE])
}

/// Older shells expand `.*` and `.?` to `..` too.
fn may_be_parent(name: &str) -> bool {
    name.strip_prefix('.').is_some_and(|rest| {
        !wild::is_known(rest) && matches!(rest.replace([STAR, NAME], "").replace(ONE, ".").as_str(), "" | ".")
    })
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.first() {
            None => f.write_str("/"),
            Some(HOME | WORKSPACE | DEEP) => f.write_str(&wild::shown(self.0.trim_start_matches('/'))),
            Some(_) => f.write_str(&wild::shown(&self.0)),
        }
    }
}
