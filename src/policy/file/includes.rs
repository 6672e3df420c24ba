//! Follows `include` to every file of a policy. Each file is read once, and comes after all the files that it includes.

use std::{
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    entries::Entries,
    keys::{DOCUMENT, PolicyKeys, TeamKeys},
    node::Node,
    presets::Preset,
    problem::{Location, Problems, Source},
    rules::{self, WrittenRule},
    teams,
};
use crate::{
    call::OfferedTool,
    operation::Limits,
    policy::{matcher::Glob, team::Scope, write::literal_glob},
};

const MOST_FILES: usize = 1024;
const MOST_DEPTH: usize = 32;

/// What the matchers of a file take from outside it.
#[derive(Default)]
pub struct Surroundings {
    /// These two are the globs that `@policy` and `@state` stand for.
    pub policy: Vec<String>,
    pub state: Vec<String>,
    pub scope: Option<Arc<Scope>>,
}

/// The source of policy files, and of all else that a policy takes from its surroundings.
pub trait Files {
    fn limits(&self) -> Limits;
    /// Returns where the channels' secrets are, or `None` if the policy is only being tried.
    fn environment(&self) -> Option<super::Environment>;
    fn state_folder(&self) -> Option<PathBuf>;
    /// Returns the tools that exist, if the policy is to be held against them.
    fn offered_tools(&self) -> &[OfferedTool] {
        &[]
    }
    /// Returns every absolute name of a path: as it is given, and with its links followed.
    fn names(&self, path: &Path) -> Vec<PathBuf>;
    /// Returns a name that is the same for every path that leads to one file.
    fn identity(&mut self, path: &Path) -> PathBuf;
    fn read(&mut self, path: &Path) -> io::Result<String>;
    /// Returns the matching paths in order, without hidden files.
    fn glob(&mut self, folder: &Path, pattern: &str) -> io::Result<Vec<PathBuf>>;
}

/// One file of a policy, parsed and compiled.
pub struct Document {
    identity: PathBuf,
    pub is_preset: bool,
    /// A file that several teams include is a document for each of them.
    pub scope: Option<Arc<Scope>>,
    pub root: Node,
    pub rules: Vec<WrittenRule>,
    pub entries: Entries,
    /// The positions of all the files that it includes, directly or not.
    pub below: BTreeSet<usize>,
}

impl Document {
    pub fn team(&self) -> Option<&Arc<str>> {
        self.scope.as_ref().map(|scope| &scope.team)
    }

    pub fn has_scope(&self, scope: Option<&Arc<Scope>>) -> bool {
        self.scope.as_ref().map(Arc::as_ptr) == scope.map(Arc::as_ptr)
    }
}

struct Includes<'a> {
    files: &'a mut dyn Files,
    problems: &'a mut Problems,
    documents: Vec<Document>,
    open: Vec<PathBuf>,
    own: Surroundings,
}

/// Reads the file at `path`, or else the built-in policy, and all that it includes.
pub fn read(path: Option<&Path>, files: &mut dyn Files, problems: &mut Problems) -> Vec<Document> {
    let mut includes = Includes { files, problems, documents: vec![], open: vec![], own: Surroundings::default() };
    match path {
        Some(path) => includes.file(path, None),
        None => Preset::named("recommended").ok().and_then(|preset| includes.preset(preset)),
    };
    includes.own.state = includes.files.state_folder().map(|folder| includes.globs(&folder, "/**")).unwrap_or_default();
    teams::qualify_names(&mut includes.documents, includes.problems);
    for document in &mut includes.documents {
        includes.own.scope.clone_from(&document.scope);
        let keys = PolicyKeys::of(&document.root);
        document.rules = rules::read(&keys, &includes.own, includes.problems);
        document.entries = Entries::read(&keys, &includes.own, includes.problems);
    }
    includes.documents
}

impl Includes<'_> {
    fn globs(&self, path: &Path, ending: &str) -> Vec<String> {
        let glob = |name: &PathBuf| literal_glob(&name.to_string_lossy()) + ending;
        self.files.names(path).iter().map(glob).collect()
    }

    fn known(&self, identity: &Path) -> Option<usize> {
        self.documents.iter().position(|it| it.identity == identity && it.has_scope(self.own.scope.as_ref()))
    }

    fn preset(&mut self, preset: &Preset) -> Option<usize> {
        let name = PathBuf::from(format!("preset:{}", preset.name));
        let position = self.known(&name).or_else(|| self.document(&name, name.clone(), preset.text))?;
        self.documents.get_mut(position)?.is_preset = true;
        Some(position)
    }

    fn file(&mut self, path: &Path, included_at: Option<&Location>) -> Option<usize> {
        let identity = self.files.identity(path);
        if let Some(position) = self.known(&identity) {
            return Some(position);
        }
        self.own.policy.extend(self.globs(path, ""));
        let name = path.display();
        let message = if self.open.contains(&identity) {
            format!("`{name}` includes itself, through a cycle of includes")
        } else if self.documents.len() + self.open.len() >= MOST_FILES || self.open.len() >= MOST_DEPTH {
            format!("`{name}` is past the limit of {MOST_FILES} files, included {MOST_DEPTH} deep")
        } else {
            match self.files.read(path) {
                Ok(text) => return self.document(path, identity, &text),
                Err(error) => format!("cannot read `{name}`: {error}"),
            }
        };
        match included_at {
            Some(location) => self.problems.error(location, message),
            None => self.problems.error_nowhere(message),
        };
        None
    }

    fn document(&mut self, path: &Path, identity: PathBuf, text: &str) -> Option<usize> {
        let source = Source::new(&path.to_string_lossy(), text);
        let root = Node::parse(&source, self.problems)?;
        if root.entries().is_empty() {
            // A file that is being written looks like this, and must not switch its rules off.
            let help = "if it is meant to be, write `version = 1` in it";
            self.problems.error_nowhere(format!("`{}` is empty", source.name)).help(help);
        }
        let PolicyKeys { version, include, .. } = PolicyKeys::of(&root);
        if version.count().is_some_and(|number| number != 1) {
            self.problems.error(&version.location, "this askfirst reads only `version = 1`").help("upgrade askfirst");
            return None;
        }
        DOCUMENT.check("policy", &root, self.problems);

        self.open.push(identity.clone());
        let mut below = BTreeSet::new();
        for item in include.items() {
            for position in self.include(path.parent().unwrap_or(path), item) {
                below.extend(self.documents.get(position).iter().flat_map(|document| &document.below));
                below.insert(position);
            }
        }
        self.open.pop();
        let entries = Entries::default();
        self.documents.push(Document {
            identity,
            is_preset: false,
            scope: self.own.scope.clone(),
            root,
            rules: vec![],
            entries,
            below,
        });
        Some(self.documents.len() - 1)
    }

    /// What a team includes stays that team's, and can only be confined further.
    fn team(&mut self, folder: &Path, TeamKeys { path, agents }: TeamKeys<&Node>) -> Vec<usize> {
        let Some(written) = path.text() else { return vec![] };
        let outer = self.own.scope.clone();
        let name = written.trim_start_matches("./").trim_end_matches(".toml");
        if outer.is_none() && self.documents.iter().any(|it| it.team().is_some_and(|team| **team == *name)) {
            self.problems
                .error(&path.location, format!("there is a team `{name}` already"))
                .help("list all its agents in one place");
            return vec![];
        }
        let (team, mut all) = outer.as_ref().map_or((name.into(), vec![]), |it| (it.team.clone(), it.agents.clone()));
        all.push(agents.compile(self.problems, Glob::new));
        self.own.scope = Some(Scope { team, agents: all }.into());
        let positions = self.include(folder, path);
        self.own.scope = outer;
        positions
    }

    fn include(&mut self, folder: &Path, item: &Node) -> Vec<usize> {
        if item.is_table() {
            return self.team(folder, TeamKeys::of(item));
        }
        let Some(name) = item.text() else { return vec![] };
        if let Some(name) = name.strip_prefix("preset:") {
            let preset = self.problems.check(&item.location, Preset::named(name));
            return Vec::from_iter(preset.and_then(|preset| self.preset(preset)));
        }
        if !name.contains(['*', '?', '[']) {
            return self.file(&folder.join(name), Some(&item.location)).into_iter().collect();
        }
        // A new file that the glob matches would become part of the policy.
        let fixed = name.split(['*', '?', '[']).next().and_then(|start| start.rfind('/')).map_or(0, |slash| slash + 1);
        let (inner, pattern) = name.split_at(fixed);
        let pattern = if pattern.contains("..") { "**" } else { pattern };
        self.own.policy.extend(self.globs(&folder.join(inner).join("."), &format!("/{pattern}")));
        let Some(mut paths) = self.problems.check(&item.location, self.files.glob(folder, name)) else { return vec![] };
        paths.retain(|path| Some(&self.files.identity(path)) != self.open.last());
        if paths.is_empty() {
            self.problems.error(&item.location, format!("`{name}` matches no file")).help("correct it, or remove it");
        }
        paths.iter().filter_map(|path| self.file(path, Some(&item.location))).collect()
    }
}
