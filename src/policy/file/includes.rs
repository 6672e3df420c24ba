//! Follows `include` to every file of a policy.

use std::{
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
};

use super::{
    keys::DOCUMENT,
    node::Node,
    problem::{Place, Problems, Source},
    rules::{self, WrittenRule},
};

const MOST_FILES: usize = 1024;
const MOST_DEPTH: usize = 32;

/// Where policy files come from.
pub trait Files {
    /// The same for every path that leads to one file.
    fn identity(&mut self, path: &Path) -> PathBuf;
    fn read(&mut self, path: &Path) -> io::Result<String>;
    /// Sorted, and without hidden files.
    fn glob(&mut self, folder: &Path, pattern: &str) -> io::Result<Vec<PathBuf>>;
}

pub struct Document {
    identity: PathBuf,
    pub root: Node,
    pub rules: Vec<WrittenRule>,
    /// The positions of all that it includes, directly or not.
    pub below: BTreeSet<usize>,
}

/// Reads each file once. A file comes after all that it includes.
pub struct Includes<'a> {
    files: &'a mut dyn Files,
    problems: &'a mut Problems,
    documents: Vec<Document>,
    open: Vec<PathBuf>,
}

impl<'a> Includes<'a> {
    pub fn new(files: &'a mut dyn Files, problems: &'a mut Problems) -> Self {
        Self { files, problems, documents: vec![], open: vec![] }
    }

    pub fn of_file(mut self, path: &Path) -> Vec<Document> {
        self.file(path, None);
        self.documents
    }

    pub fn of_text(mut self, name: &str, text: &str) -> Vec<Document> {
        self.document(Path::new(name), name.into(), text);
        self.documents
    }

    fn file(&mut self, path: &Path, included_at: Option<&Place>) -> Option<usize> {
        let identity = self.files.identity(path);
        if let Some(position) = self.documents.iter().position(|document| document.identity == identity) {
            return Some(position);
        }
        let name = path.display();
        let message = if self.open.contains(&identity) {
            format!("`{name}` includes itself, through a cycle of includes")
        } else if self.documents.len() >= MOST_FILES || self.open.len() >= MOST_DEPTH {
            format!("`{name}` is past the limit of {MOST_FILES} files, included {MOST_DEPTH} deep")
        } else {
            match self.files.read(path) {
                Ok(text) => return self.document(path, identity, &text),
                Err(error) => format!("cannot read `{name}`: {error}"),
            }
        };
        match included_at {
            Some(place) => self.problems.error(place, message),
            None => self.problems.error_nowhere(message),
        };
        None
    }

    fn document(&mut self, path: &Path, identity: PathBuf, text: &str) -> Option<usize> {
        let source = Source::new(&path.to_string_lossy(), text);
        let root = Node::parse(&source, self.problems)?;
        if root.entries().is_empty() {
            // A file that is being written looks like this, and must not switch its rules off.
            self.problems
                .error_nowhere(format!("`{}` is empty", source.name))
                .help("if it is meant to be, write `version = 1` in it");
        }
        if let Some(version) = root.get("version").filter(|version| version.count().is_some_and(|number| number != 1)) {
            self.problems.error(&version.place, "this askfirst reads only `version = 1`").help("upgrade askfirst");
            return None;
        }
        DOCUMENT.check("policy", &root, self.problems);

        self.open.push(identity.clone());
        let mut below = BTreeSet::new();
        for item in root.items_of("include") {
            for position in self.include(path.parent().unwrap_or(path), item) {
                below.extend(self.documents.get(position).iter().flat_map(|document| &document.below));
                below.insert(position);
            }
        }
        self.open.pop();
        let rules = rules::read(&root, self.problems);
        self.documents.push(Document { identity, root, rules, below });
        Some(self.documents.len() - 1)
    }

    fn include(&mut self, folder: &Path, item: &Node) -> Vec<usize> {
        let Some(name) = item.text() else { return vec![] };
        if !name.contains(['*', '?', '[']) {
            return self.file(&folder.join(name), Some(&item.place)).into_iter().collect();
        }
        let Some(mut paths) = self.problems.check(&item.place, self.files.glob(folder, name)) else { return vec![] };
        paths.retain(|path| Some(&self.files.identity(path)) != self.open.last());
        if paths.is_empty() {
            self.problems.error(&item.place, format!("`{name}` matches no file")).help("correct it, or remove it");
        }
        paths.iter().filter_map(|path| self.file(path, Some(&item.place))).collect()
    }
}
