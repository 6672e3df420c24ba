//! Loads a policy from disk, and remembers what it read so that a change can be seen.

use std::{
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Read},
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use crate::{
    gate::load_policy,
    operation::Limits,
    policy::{
        Policy,
        file::{Environment, Files, Problems},
    },
};

#[derive(Clone)]
pub struct PolicySource {
    /// Nothing for the built-in policy.
    pub path: Option<PathBuf>,
    pub max_bytes: u64,
    pub limits: Limits,
    pub state_folder: Option<PathBuf>,
    /// Whether its channels will be used.
    pub needs_secrets: bool,
}

pub struct Load {
    pub policy: Option<Arc<Policy>>,
    pub tests: usize,
    pub problems: Problems,
    pub seen: Seen,
}

/// The reads that a load made, and a hash of what they gave.
#[derive(Clone, PartialEq)]
pub struct Seen {
    reads: Vec<Reading>,
    content: u64,
}

#[derive(Clone, PartialEq)]
enum Reading {
    File(PathBuf),
    Glob(PathBuf, String),
}

impl PolicySource {
    pub fn load(&self) -> Load {
        let (mut disk, mut problems) = (self.disk(), Problems::default());
        let (policy, tests) = load_policy(self.path.as_deref(), &mut disk, &mut problems).unzip();
        Load { policy, tests: tests.unwrap_or(0), problems, seen: disk.seen() }
    }

    /// Repeats the same reads. Content is compared, not times, so renames and swapped links are seen too.
    pub fn look_again(&self, seen: &Seen) -> Seen {
        let mut disk = self.disk();
        for reading in &seen.reads {
            match reading {
                Reading::File(path) => drop(disk.read(path)),
                Reading::Glob(folder, pattern) => drop(disk.glob(folder, pattern)),
            }
        }
        disk.seen()
    }

    fn disk(&self) -> Disk<'_> {
        Disk { source: self, bytes_read: 0, reads: vec![], content: DefaultHasher::new() }
    }
}

struct Disk<'a> {
    source: &'a PolicySource,
    bytes_read: u64,
    reads: Vec<Reading>,
    content: DefaultHasher,
}

impl Disk<'_> {
    fn seen(self) -> Seen {
        Seen { reads: self.reads, content: self.content.finish() }
    }

    fn note<T: Hash>(&mut self, reading: Reading, result: io::Result<T>) -> io::Result<T> {
        self.reads.push(reading);
        result.as_ref().map_err(io::Error::kind).hash(&mut self.content);
        result
    }

    fn text(&mut self, path: &Path) -> io::Result<String> {
        let mut bytes = Vec::new();
        let room = self.source.max_bytes.saturating_sub(self.bytes_read);
        self.bytes_read += File::open(path)?.take(room.saturating_add(1)).read_to_end(&mut bytes)? as u64;
        if self.bytes_read > self.source.max_bytes {
            let limit = bytesize::ByteSize(self.source.max_bytes);
            return Err(io::Error::other(format!(
                "the policy is larger than the limit of {limit} (--max-policy-size)"
            )));
        }
        String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8 text; save it as UTF-8"))
    }
}

impl Files for Disk<'_> {
    fn limits(&self) -> Limits {
        self.source.limits
    }

    fn environment(&self) -> Option<Environment> {
        self.source.needs_secrets.then_some(|name| std::env::var(name).ok())
    }

    fn state_folder(&self) -> Option<PathBuf> {
        self.source.state_folder.clone()
    }

    fn names(&self, path: &Path) -> Vec<PathBuf> {
        let written =
            std::path::absolute(path).ok().filter(|path| !path.components().any(|part| part == Component::ParentDir));
        let in_real_folder =
            || Some(fs::canonicalize(std::path::absolute(path).ok()?.parent()?).ok()?.join(path.file_name()?));
        let mut names: Vec<_> =
            [written, in_real_folder(), fs::canonicalize(path).ok()].into_iter().flatten().collect();
        names.dedup();
        names
    }

    fn identity(&mut self, path: &Path) -> PathBuf {
        fs::canonicalize(path).unwrap_or_else(|_| path.into())
    }

    fn read(&mut self, path: &Path) -> io::Result<String> {
        let text = self.text(path);
        self.note(Reading::File(path.into()), text)
    }

    fn glob(&mut self, folder: &Path, pattern: &str) -> io::Result<Vec<PathBuf>> {
        let whole = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
        // Hidden names are editors' scratch files, and a ConfigMap's copies.
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let paths = glob::glob_with(&whole.to_string_lossy(), options).map_err(|error| io::Error::other(error.msg));
        let paths = paths.and_then(|paths| paths.take(4096).map(|path| path.map_err(io::Error::other)).collect());
        self.note(Reading::Glob(folder.into(), pattern.into()), paths)
    }
}
